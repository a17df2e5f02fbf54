"""How a replay went, branch by branch, and what a paused one needs."""

from collections.abc import Sequence
from dataclasses import dataclass

from inspector.answers.matching import Recorded, match_round, nearest, recorded_asks
from inspector.protocol.model import Branch, Conversation, Round
from inspector.protocol.reading import outcome
from inspector.protocol.summary import (
    Badge,
    answer_brief,
    branch_label,
    branch_numbers,
    clip,
    question,
    short_ending,
)
from inspector.protocol.wire.jsontext import ABSENT, JsonObject, dump
from inspector.replay.comparison import compare_branches
from inspector.replay.replay import lost_reply
from inspector.secrets.marks import marks_in
from inspector.web import urls
from inspector.web.replay.starting import Plan, repeated_by
from inspector.web.wording import counted
from inspector.web.workbench import Workbench


@dataclass(frozen=True)
class Verdict:
    # Of the branch in the original.
    number: int
    label: str
    badge: Badge
    text: str = ""
    url: str = ""
    compare_url: str = ""
    shown: bool = False


@dataclass(frozen=True)
class Gap:
    """An ask that the recording cannot answer."""

    key: str
    redacted: tuple[str, ...]
    # Key, question and answer of the recorded asks that are most like it.
    nearest: list[tuple[str, str, str]]


@dataclass(frozen=True)
class Pause:
    gaps: list[Gap]
    # What the recording does answer in that round.
    known: JsonObject


@dataclass(frozen=True)
class ReplayView:
    # None once it has been deleted.
    original: Conversation | None
    verdicts: list[Verdict]
    running: bool
    pause: Pause | None

    @property
    def finished(self) -> int:
        return sum(each.badge.text not in ("running", "queued") for each in self.verdicts)


def replay_view(bench: Workbench, replay: Conversation, leaf: Round) -> ReplayView:
    original = bench.store.conversations.find(replay.replay_of)
    plan, running = Plan.load(bench.store, replay.id), bench.jobs.runs_many(replay.id)
    verdicts, begun, pause = [], set(), None
    numbers = branch_numbers(original) if original else {}
    for live in replay.branches():
        if not (recorded := repeated_by(original, live.rounds[0])):
            continue
        begun.add(recorded.leaf.id)
        needs = _pause(recorded, live.rounds, plan) if outcome(live.leaf).asks else None
        if bench.jobs.at(live.leaf.id) or outcome(live.leaf).status == "running":
            judged = Badge("running", ""), f"round {len(live.rounds)}"
        elif reason := plan.skipped.get(recorded.leaf.id):
            judged = Badge("skipped", ""), reason
        else:
            judged = _judged(recorded, live, needs)
        pause = needs if live.leaf is leaf else pause
        compare_url = urls.compare(recorded.leaf, live.leaf)
        number, label = numbers[recorded.leaf.id], branch_label(recorded)
        verdicts.append(
            Verdict(number, label, *judged, urls.round(live.leaf), compare_url, live.leaf is leaf)
        )
    for round in original.rounds if original else ():
        if original and round.id in plan.leaves and round.id not in begun:
            reason = plan.skipped.get(
                round.id, "" if running else "The replay was stopped before this branch."
            )
            badge = Badge("skipped" if reason else "queued", "")
            verdicts.append(Verdict(numbers[round.id], branch_label(original.branch(round)), badge, reason))
    return ReplayView(original, sorted(verdicts, key=lambda each: each.number), running, pause)


def _judged(recorded: Branch, live: Branch, needs: Pause | None) -> tuple[Badge, str]:
    got = outcome(live.leaf)
    unanswered = bool(needs and needs.gaps)
    # A server's own request can still be answered after its call broke off, by a re-run.
    answerable = got.waiting or (unanswered and got.failure == "interrupted")
    if answerable and (unanswered or not (outcome(recorded.leaf).asks or outcome(recorded.leaf).waiting)):
        why = "asks what the recording cannot answer" if unanswered else "needs input"
        return Badge("waiting", "ask"), f"round {len(live.rounds)} {why}"
    if lost_reply(live.leaf):
        return Badge("broken", "bad"), short_ending(live.leaf)
    comparison = compare_branches(recorded, live)
    if not comparison.differences:
        notes = f", {counted(len(comparison.notes), 'note')}" if comparison.notes else ""
        return Badge("passed", "ok"), comparison.verdict + notes
    if got.failure in ("cancelled", "interrupted") and not (got.asks and outcome(recorded.leaf).asks):
        return Badge("skipped", ""), got.problem
    return Badge("differs", "bad"), comparison.verdict


def _pause(branch: Branch, live: Sequence[Round], plan: Plan) -> Pause:
    recorded = recorded_asks(branch.rounds)
    unused, found = list(recorded), dict[str, Recorded]()
    for round in live:
        found = match_round(outcome(round).asks, unused, branch.conversation.ignored)
    gaps, known = [], {}
    for ask in outcome(live[-1]).asks:
        if ask.key not in found:
            gaps.append(Gap(ask.key, (), [_described(each) for each in nearest(ask, unused or recorded)]))
        elif (response := plan.answer(ask, found[ask.key])) is not ABSENT:
            known[ask.key] = response
            gaps += [Gap(ask.key, names, [])] if (names := marks_in(dump(response))) else []
    return Pause(gaps, known)


def _described(recorded: Recorded) -> tuple[str, str, str]:
    answer = "no answer" if recorded.response is ABSENT else clip(answer_brief(recorded.response), 200)
    return clip(recorded.ask.key, 80), clip(question(recorded.ask), 200), answer
