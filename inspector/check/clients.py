"""The table of clients: runs one call as each client would, and judges how it came out."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace

from inspector.answers.varying.wording import words_of
from inspector.check.baseline import Baseline, ends_alike
from inspector.check.executor import Executor, NotMadeError
from inspector.check.moves import Script
from inspector.check.report import Cell, ClientStatus, Report
from inspector.check.runs import recorded_run
from inspector.check.tries.clients import compatibility
from inspector.client.connecting import ConnectError
from inspector.client.profiles.conduct import Note, field_kinds, treatment, undeclared
from inspector.client.profiles.wording import CAVEAT, citation, notes_on
from inspector.errors import InputError, UnreachableError
from inspector.lines import inert
from inspector.protocol.capabilities import SWITCHES, declares
from inspector.protocol.model import Ask, Branch, Profile
from inspector.protocol.reading import outcome
from inspector.protocol.rejection import crashed
from inspector.protocol.revisions import MODERN
from inspector.protocol.summary import clip, reply_text
from inspector.protocol.wire.jsontext import as_object

# Judging one client.

_ANOTHER_WAY = "Offer another way, such as an argument, and say so in the result."


def cell(
    profile: Profile, status: ClientStatus, why: Note, evidence: str = "", also: Sequence[str] = ()
) -> Cell:
    """Returns a cell of the table, with the sources of the profile's facts that it rests on."""
    facts = tuple(dict.fromkeys(filter(None, (why.fact, *also))))
    sources = tuple(dict.fromkeys(citation(source) for source in map(profile.source_of, facts) if source))
    return Cell(profile.name, profile.label, status, why.sentence, why.remedy, evidence, facts, sources)


def notes_along(profile: Profile, branch: Branch) -> list[tuple[int, Note]]:
    """Returns what the client does at each round of a branch, each note with its round's number."""
    paths = (branch.rounds[:number] for number in range(1, len(branch.rounds) + 1))
    return [(len(path), note) for path in paths for note in notes_on(profile, branch.connection, path)]


def judge(profile: Profile, branch: Branch, good: Branch) -> Cell:
    """Returns the cell for a branch that was run as this client, by comparing it with the good run."""
    notes = [note for _, note in notes_along(profile, branch)]
    status, why = _verdict(profile, branch, good, notes)
    relied_on = _relied_on(profile, branch) if status in ("works", "degraded") else ()
    return replace(cell(profile, status, why, branch.leaf.id, relied_on), ending=_ending(branch))


def _verdict(profile: Profile, branch: Branch, good: Branch, notes: list[Note]) -> tuple[ClientStatus, Note]:
    """Returns whether the call works in this client, and the note that says why."""

    def first(*effects: str) -> Note | None:
        return next((note for note in notes if note.effect in effects), None)

    got, altered = outcome(branch.leaf), first("changed", "refused")
    if stop := first("hidden", "stopped"):
        # An answer that never arrives also uses the rounds up.
        return "fails", altered if altered and stop.fact == "max_retries" else stop
    if got.lost and not got.crash:
        return "unknown", Note("unknown", "", "The run did not end.")
    cause = altered or _difference(profile, branch, good)
    finished = finishes(branch, good)
    as_good = finished and ends_alike(recorded_run(branch), recorded_run(good))
    guides = (
        got.status == "complete"
        and compatibility(branch, good, bool(_asks(good)) and not as_good) == "guidance"
    )
    guides |= got.tool_failed and not crashed(branch.leaf) and _names_a_field(branch, good)
    declined = any(note.effect == "refused" and note.fact in ("forms", "fields") for note in notes)
    if not (guides or as_good) and (declined or not finished):
        return "fails", cause
    if doubt := first("unknown"):
        advice = "Record the client with mrtr proxy, and draft a profile with mrtr clients learn."
        return "unknown", Note("unknown", doubt.fact, doubt.sentence, advice)
    if guides or altered or not _asked(good) <= _asked(branch):
        # A server that tells the client what to do has done all that the remedy asks.
        return "degraded", replace(cause, remedy="") if guides else cause
    how = "It gets as far as the URL" if _at_url(branch) else "It gets to the end"
    return "works", Note("told", "", f"{how}, on {branch.connection.revision}.")


def _names_a_field(branch: Branch, good: Branch) -> bool:
    """Says whether the reply names something that the good run was asked for, and so tells how to give it."""
    fields = {name for round in good.rounds for ask in outcome(round).asks for name in ask.properties}
    return bool(fields & set(words_of(reply_text(branch.leaf))))


def finishes(branch: Branch, good: Branch) -> bool:
    """Says whether a branch gets as far as the good run: to a result, or to a URL if that stops at one."""
    got = outcome(branch.leaf)
    return (_at_url(branch) and _at_url(good)) or (got.status == "complete" and not got.tool_failed)


def _difference(profile: Profile, branch: Branch, good: Branch) -> Note:
    """Returns the likeliest reason why the server treated this client otherwise than the inspector."""
    for ask in _asks(good):
        if lacking := undeclared(branch.connection, ask):
            return Note("told", "capabilities", f"{profile.title} does not declare {lacking}.", _ANOTHER_WAY)
    if (revision := branch.connection.revision) != good.connection.revision:
        remedy = "Make the tool work without MRTR too: with requests of the server's own, or arguments."
        return Note(
            "told", "revision", f"{profile.title} speaks {revision}, where the call goes another way.", remedy
        )
    return Note("told", "capabilities", f"{profile.title} declares less than the inspector.", _ANOTHER_WAY)


def _ending(branch: Branch) -> str:
    """Says how a branch ended, in the server's words."""
    got = outcome(branch.leaf)
    did = "The server still asked" if got.asks else "The call ended"
    return "" if got.state_only else f"{did}: “{clip(reply_text(branch.leaf), 160)}”"


def _relied_on(profile: Profile, branch: Branch) -> list[str]:
    """Returns the names of the profile's facts that a good verdict on this branch depends on."""
    retried = any(outcome(round).waiting and not outcome(round).once for round in branch.rounds)
    used = {
        "revision": True,
        "capabilities": True,
        "max_retries": retried,
        "retries_seen": retried,
        "fields": any(ask.kind == "form" for ask in _asks(branch)),
    }
    return [fact for fact, is_used in used.items() if is_used and fact in profile.facts.known]


def _at_url(branch: Branch) -> bool:
    return any(ask.kind == "url" for ask in outcome(branch.leaf).asks)


def _asks(branch: Branch) -> list[Ask]:
    return [ask for round in branch.rounds for ask in outcome(round).asks]


def _asked(branch: Branch) -> set[tuple[str, str]]:
    """Returns the kinds of ask and of field in a branch.

    Keys, wording and the split into rounds are left out, as they differ between revisions.
    """
    return {(ask.kind, name) for ask in _asks(branch) for name in field_kinds(ask)}


# Running the call as each client.

_UNREPEATABLE = "The tool is not repeatable, so this run says nothing about the client."
_STICKY = (
    "Behind a load balancer it needs sticky sessions, as its questions and answers belong to one session."
)


@dataclass(frozen=True)
class ChosenClients:
    """The clients of a table."""

    profiles: Sequence[Profile] = ()
    # Only a failure in one of these is an error.
    named: frozenset[str] = frozenset()

    @property
    def most_runs(self) -> int:
        """Returns the most runs that the table takes of each call."""
        return len(self.profiles) + 1


async def run_as_clients(
    chosen: ChosenClients, executor: Executor, good: Baseline | Branch | None
) -> list[Cell]:
    """Makes the good run as each client, outside the budget. A branch gives its answers as a recording."""
    if good is None:
        cells = [
            _unknown(profile, "The check had no good run to compare with.") for profile in chosen.profiles
        ]
    else:
        script, branch = (good.script, good.yes.branch) if isinstance(good, Baseline) else ((), good)
        with executor.beyond_budget():
            cells = await _Table(executor, script, branch).cells(chosen.profiles)
    return [replace(found, named=found.name in chosen.named) for found in cells]


class _Table:
    """Runs one call as each client. Clients that would behave alike share one run."""

    def __init__(self, executor: Executor, script: Script, good: Branch) -> None:
        self._executor, self._script, self._good = executor, script, good
        self._made: list[Branch] = []

    async def cells(self, profiles: Sequence[Profile]) -> list[Cell]:
        found = [await self._cell(profile) for profile in profiles]
        # A refusal is put down to the client only if the inspector's own run still works.
        if all(finishes(branch, self._good) for branch in self._made) or await self._still_works():
            return found
        return [
            judged
            if judged.status == "works"
            else replace(_unknown(profile, _UNREPEATABLE), evidence=judged.evidence)
            for profile, judged in zip(profiles, found, strict=True)
        ]

    async def _cell(self, profile: Profile) -> Cell:
        if lacking := [name for name in ("revision", "capabilities") if name not in profile.facts.known]:
            return _unknown(profile, f"The profile gives no {lacking[0]}.")
        if not (branch := next((made for made in self._made if _would_make(profile, made)), None)):
            try:
                self._made.append(branch := await self._run(profile))
            except NotMadeError as reason:
                return _unknown(profile, f"The run could not be made, as {reason}.")
            except (UnreachableError, InputError) as error:
                return _unconnected(profile, error)
        found = judge(profile, branch, self._good)
        if self._executor.shared.plan.second and any(outcome(round).by_reply for round in branch.rounds):
            return replace(found, reason=f"{found.reason} {_STICKY}")
        return found

    async def _still_works(self) -> bool:
        try:
            return finishes(await self._run(None), self._good)
        except (UnreachableError, InputError, NotMadeError):
            return False

    async def _run(self, profile: Profile | None) -> Branch:
        run = await self._executor.start(self._script, profile=profile, watched=False)
        await self._executor.end(run)
        await self._executor.keep(run)
        return run.branch


def _unknown(profile: Profile, reason: str) -> Cell:
    return cell(profile, "unknown", Note("unknown", "", reason))


def _would_make(profile: Profile, branch: Branch) -> bool:
    """Says whether this client would have sent what the one that made the branch did."""
    maker = branch.connection.profile
    return maker is not None and _conduct(profile, branch) == _conduct(maker, branch)


def _conduct(profile: Profile, branch: Branch) -> list[object]:
    """Returns all that a client would do along a branch, for comparison with another client."""
    facts, declared = profile.facts, profile.facts.capabilities or {}
    fell_back = facts.revision == MODERN != branch.connection.revision
    asks = (ask for round in branch.rounds for ask in outcome(round).asks)
    treated = (treatment(profile, branch.connection, ask) for ask in asks)
    return [
        (facts.revision, fell_back and facts.legacy_revision),
        [declares(declared, switch) for switch in SWITCHES],
        set(as_object(declared.get("extensions"))),
        [None if handling.how in ("shown", "unknown") else handling for handling in treated],
        [number for number, note in notes_along(profile, branch) if note.effect == "stopped"],
    ]


def _unconnected(profile: Profile, error: Exception) -> Cell:
    """Returns the cell for a client that could not connect. It fails only if the server refused it."""
    refusal = error if isinstance(error, ConnectError) else None
    said = clip(refusal.received if refusal else str(error), 200)
    if not (
        refusal and any(frame.sender == "server" and "error" in frame.message for frame in refusal.frames)
    ):
        return replace(_unknown(profile, "The run could not be made."), ending=said)
    sentence = f"{profile.title} speaks {profile.facts.revision}, and the server does not connect."
    why = Note("stopped", "revision", sentence, "Serve that revision too.")
    return replace(cell(profile, "fails", why), ending=said)


# The table as Markdown.


def clients_markdown(reports: Sequence[Report]) -> str:
    """Returns the table of clients as Markdown, for a server's README."""
    tabled = [report for report in reports if report.clients]
    labels = {cell.name: cell.label for report in tabled for cell in report.clients}
    lines = [_row("Client", *(report.target for report in tabled)), "|---" * (len(tabled) + 1) + "|"]
    for name, label in labels.items():
        statuses = ({cell.name: cell.status for cell in report.clients} for report in tabled)
        lines.append(_row(label, *(by_client.get(name, "unknown") for by_client in statuses)))
    degraded = "“Degraded” means that the tool asks less, or says what to do instead."
    lines += ["", f"Made by MRTR Inspector. {CAVEAT} {degraded}", ""]
    lines += [
        f"- **{_text(report.target)}** in {_text(cell.label)}, {cell.status}: {_text(cell.reason)}"
        for report in tabled
        for cell in report.clients
        if cell.status != "works"
    ]
    return "\n".join(lines).rstrip() + "\n"


def _row(*cells: str) -> str:
    return f"| {' | '.join(map(_text, cells))} |"


def _text(text: str) -> str:
    """Escapes outside text for one line of Markdown."""
    return re.sub(r"[\\`*_\[\]<>|&~$@#]|:(?=//)", r"\\\g<0>", " ".join(inert(text).split()))
