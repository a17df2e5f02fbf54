"""Runs a check's call as each client. Clients that would behave alike share one run."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from inspector.check.baseline import Baseline
from inspector.check.clients.cells import Cell
from inspector.check.clients.judging import cell, finishes, judge, notes_along
from inspector.check.executor import Executor, NotMadeError
from inspector.check.moves import Script
from inspector.client.diagnosis import ConnectError
from inspector.client.profiles.conduct import Note, treatment
from inspector.errors import InputError, UnreachableError
from inspector.protocol.capabilities import SWITCHES, declares
from inspector.protocol.model import Branch, Profile
from inspector.protocol.reading import outcome
from inspector.protocol.revisions import MODERN
from inspector.protocol.summary import clip
from inspector.protocol.wire.jsontext import as_object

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
        """Gives the most runs that the table takes of each call."""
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
    return [replace(each, named=each.name in chosen.named) for each in cells]


class _Table:
    def __init__(self, executor: Executor, script: Script, good: Branch) -> None:
        self._executor, self._script, self._good = executor, script, good
        self._made: list[Branch] = []

    async def cells(self, profiles: Sequence[Profile]) -> list[Cell]:
        found = [await self._cell(profile) for profile in profiles]
        # A refusal is put down to the client only if the inspector's own run still works.
        if all(finishes(each, self._good) for each in self._made) or await self._still_works():
            return found
        return [
            each
            if each.status == "works"
            else replace(_unknown(profile, _UNREPEATABLE), evidence=each.evidence)
            for profile, each in zip(profiles, found, strict=True)
        ]

    async def _cell(self, profile: Profile) -> Cell:
        if lacking := [name for name in ("revision", "capabilities") if name not in profile.facts.known]:
            return _unknown(profile, f"The profile gives no {lacking[0]}.")
        if not (branch := next((each for each in self._made if _would_make(profile, each)), None)):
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
    """Whether this client would have sent what the one that made the branch did."""
    maker = branch.connection.profile
    return maker is not None and _conduct(profile, branch) == _conduct(maker, branch)


def _conduct(profile: Profile, branch: Branch) -> list[object]:
    facts, declared = profile.facts, profile.facts.capabilities or {}
    fell_back = facts.revision == MODERN != branch.connection.revision
    asks = (ask for round in branch.rounds for ask in outcome(round).asks)
    treated = (treatment(profile, branch.connection, ask) for ask in asks)
    return [
        (facts.revision, fell_back and facts.legacy_revision),
        [declares(declared, switch) for switch in SWITCHES],
        set(as_object(declared.get("extensions"))),
        [None if each.how in ("shown", "unknown") else each for each in treated],
        [number for number, note in notes_along(profile, branch) if note.effect == "stopped"],
    ]


def _unconnected(profile: Profile, error: Exception) -> Cell:
    refusal = error if isinstance(error, ConnectError) else None
    said = clip(refusal.received if refusal else str(error), 200)
    if not (refusal and any(each.sender == "server" and "error" in each.message for each in refusal.frames)):
        return replace(_unknown(profile, "The run could not be made."), ending=said)
    sentence = f"{profile.title} speaks {profile.facts.revision}, and the server does not connect."
    why = Note("stopped", "revision", sentence, "Serve that revision too.")
    return replace(cell(profile, "fails", why), ending=said)
