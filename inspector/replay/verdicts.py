"""Decides how a replayed branch came out. Every front end shows this decision, and makes none of its own."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Literal, TypeAlias

from inspector.answers.source import Miss
from inspector.client.profiles.wording import caveat
from inspector.lines import counted
from inspector.protocol.derived import derived
from inspector.protocol.model import Branch, Placeholder, Round
from inspector.protocol.negotiation import last_status
from inspector.protocol.reading import outcome
from inspector.protocol.rejection import crashed, deliberate
from inspector.protocol.summary import Badge, branch_label, clip, reply_text
from inspector.protocol.wire.jsontext import ABSENT, Json, dump, parse
from inspector.replay.comparison import SAME, Comparison, Difference, Row, compare_branches
from inspector.secrets.credentials import masker_for_given
from inspector.secrets.redaction import hider

# The worst comes first. `broken`: no reply came, or the server crashed just as it did in the recording.
# `failed`: the bug that the branch stands for is still there.
Status: TypeAlias = Literal["broken", "failed", "differs", "unanswered", "blocked", "skipped", "passed"]

# The worst comes first here too.
BADGES: dict[Status, Badge] = {
    "broken": Badge("broken", "bad"),
    "failed": Badge("failed", "bad"),
    "differs": Badge("differs", "bad"),
    "unanswered": Badge("unanswered", "ask"),
    "blocked": Badge("blocked", "ask"),
    "skipped": Badge("skipped", ""),
    "passed": Badge("passed", "ok"),
}

_LOST = ("unreachable", "closed", "timeout", "limit")


@dataclass(frozen=True)
class Stop:
    """Why a replay sent no more rounds, which its frames do not show."""

    # `ended`: the call or the recording was over. `capped`: the limit on rounds was reached.
    # `found`, `accepted` and `mended`: the branch stands for a bug, which a check has looked for again.
    cause: Literal[
        "ended", "capped", "unanswered", "skipped", "unreachable", "blocked", "found", "accepted", "mended"
    ]
    reason: str = ""
    # The check that looked for the bug.
    check_id: str = ""


@dataclass(frozen=True)
class Verdict:
    """How one branch came out, with what that was decided from. This is what is stored."""

    recorded_leaf: str
    # Empty when nothing was sent.
    live_leaf: str = ""
    label: str = ""
    status: Status = "skipped"
    sentence: str = ""
    # Changes that do not count as differences.
    notes: tuple[str, ...] = ()
    # None when no run recorded why it stopped: the rounds were imported, or a person sent the last of them.
    stop: Stop | None = None
    ignored: tuple[str, ...] = ()
    # How many frames the live leaf had.
    frames: int = 0
    varies: tuple[Placeholder, ...] = ()

    @property
    def capped(self) -> bool:
        return self.stop is not None and self.stop.cause == "capped"


@dataclass(frozen=True)
class Replayed:
    """A verdict, with the branches and the details behind it."""

    verdict: Verdict
    original: Branch
    live: Branch | None = None
    differences: tuple[Difference, ...] = ()
    misses: tuple[Miss, ...] = ()
    comparison: Comparison | None = None

    @property
    def status(self) -> Status:
        return self.verdict.status

    def hiding(self, secrets: Iterable[tuple[str, str]]) -> "Replayed":
        """Returns this result with its secrets hidden, for showing in logs and reports.

        `secrets` are the labels and values that the user gave in place of redacted ones. Whatever an export
        would hide is hidden too.
        """
        masker = masker_for_given(secrets)
        quotes = self.status != "passed" or self.verdict.notes
        hide = hider([self.original.alone(), self.live.alone()] if self.live and quotes else [])

        def hidden(value: Json) -> Json:
            if value is not ABSENT and masker.secrets:
                value = parse(masker.hide(dump(value).encode()))
            return hide(value)

        def hidden_text(text: str) -> str:
            return str(hide(masker.hide_text(text)))

        def hidden_row(row: Row) -> Row:
            return replace(row, before=row.before and replace(row.before, text=hidden_text(row.before.text)))

        compared = self.comparison
        texts = (label_for_logs(self.original), self.verdict.sentence, *self.verdict.notes)
        label, sentence, *notes = map(hidden_text, texts)
        return replace(
            self,
            comparison=compared and replace(compared, rows=tuple(map(hidden_row, compared.rows))),
            verdict=replace(self.verdict, label=label, sentence=sentence, notes=tuple(notes)),
            differences=tuple(
                replace(difference, before=hidden(difference.before), after=hidden(difference.after))
                for difference in self.differences
            ),
            misses=tuple(
                replace(miss, ask=replace(miss.ask, params=hidden(miss.ask.params))) for miss in self.misses
            ),
        )


@derived
def label_for_logs(branch: Branch) -> str:
    """Returns a branch's label without secrets, as a stored conversation still has typed passwords."""
    return str(hider([branch.alone()])(branch_label(branch)))


def ignored_in(*branches: Branch) -> tuple[str, ...]:
    """Returns the paths that the conversations of these branches ignore."""
    return tuple(sorted({path for branch in branches for path in branch.conversation.ignored}))


def judge(recorded: Branch, live: Branch | None, stop: Stop, misses: Sequence[Miss] = ()) -> Replayed:
    """Decides the verdict on a replayed branch, by comparing it with the recorded one.

    `live` is None when nothing was sent. The paths that either conversation ignores are left out.
    """
    verdict = Verdict(recorded.leaf.id, label=branch_label(recorded), sentence=stop.reason, stop=stop)
    if live is None:
        unsent: dict[str, Status] = {
            "unreachable": "broken",
            "blocked": "blocked",
            "found": "failed",
            "accepted": "passed",
            "mended": "passed",
        }
        status = unsent.get(stop.cause, "skipped")
        return Replayed(replace(verdict, status=status), recorded)
    verdict = replace(
        verdict, live_leaf=live.leaf.id, ignored=ignored_in(recorded, live), frames=len(live.leaf.frames)
    )
    verdict = replace(verdict, varies=recorded.conversation.varies)
    if stop.cause == "skipped":
        return Replayed(verdict, recorded, live)
    comparison, number = compare_branches(recorded, live), len(live.rounds)
    differences = comparison.differences
    if stop.cause in ("unanswered", "capped"):
        # That it stopped early says nothing about the server.
        differences = [found for row in comparison.rows if row.kind != "ending" for found in row.differences]
        why = (
            f"was the last: the limit of {counted(number, 'round')} was reached"
            if stop.cause == "capped"
            else stop.reason or "has a question that the recording cannot answer"
        )
        differences.append(Difference(f"round {number} {why}", number))
        status = "differs" if stop.cause == "capped" else "unanswered"
    else:
        status = _status_at_the_end(live, differs=bool(differences))
    first = differences[0].sentence if differences else SAME
    sentence = outcome(live.leaf).problem if status in ("broken", "skipped") else first
    if status == "broken" and not sentence:
        sentence = f"round {number} crashes, as it did in the recording: {clip(reply_text(live.leaf), 200)}"
    acted = [caveat(profile)] if (profile := live.connection.profile) else []
    verdict = replace(verdict, status=status, sentence=sentence, notes=(*comparison.notes, *acted))
    counting = () if status == "skipped" else tuple(differences)
    return Replayed(verdict, recorded, live, counting, tuple(misses), comparison)


def was_stopped(round: Round) -> bool:
    """Says whether a round was ended by a person or by the inspector, and not by the server."""
    return outcome(round).failure in ("cancelled", "interrupted") and not outcome(round).server_cancelled


def ends_in_crash(branch: Branch) -> bool:
    """Says whether the server's code failed at the end of the branch. Such an ending is never right."""
    return crashed(branch.leaf) and not deliberate(branch.leaf)


def _status_at_the_end(live: Branch, differs: bool) -> Status:
    """Returns the status of a replay that was not cut short by a missing answer or a limit."""
    got = outcome(live.leaf)
    if not differs:
        # A bare 4xx is a refusal and not a lost reply, and a branch may be there to test it.
        if got.status == "failed" and last_status(live.leaf.frames) // 100 == 4:
            return "passed"
        return "broken" if got.failure in _LOST or ends_in_crash(live) else "passed"
    if was_stopped(live.leaf):
        # A call that waits at a question is cancelled once the recording has no more to say.
        return "differs" if got.asks else "skipped"
    return "broken" if got.status == "failed" else "differs"
