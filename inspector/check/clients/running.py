"""Runs a check's call as each client. Clients that would behave alike share one run."""

from collections.abc import Sequence
from dataclasses import replace

from inspector.answers.source import AnswerSource
from inspector.check.answerer import Answerer
from inspector.check.clients.cells import Cell
from inspector.check.clients.judging import cell, finishes, judge, notes_along
from inspector.check.probe import reset
from inspector.check.report import Report
from inspector.client.diagnosis import ConnectError
from inspector.client.own_sessions import OwnSessions
from inspector.client.profiles.conduct import Note, treatment
from inspector.client.recording import Watcher
from inspector.client.runner import Runner
from inspector.client.session import Session
from inspector.errors import InputError, UnreachableError
from inspector.protocol.capabilities import SWITCHES, declares
from inspector.protocol.model import Branch, Draft, Profile, Server
from inspector.protocol.reading import call_of, outcome
from inspector.protocol.revisions import MODERN
from inspector.protocol.summary import clip
from inspector.protocol.wire.jsontext import as_object
from inspector.store import Store

_UNREPEATABLE = "The tool is not repeatable, so this run says nothing about the client."


class ClientRuns:
    """The runs of one table. The good run gives their answers, and each becomes a branch beside it."""

    def __init__(
        self, store: Store, session: Session, report: Report, setup: str = "", watcher: Watcher | None = None
    ) -> None:
        self._store, self._session, self._report = store, session, report
        self._setup, self._watcher = setup, watcher
        self._made: list[Branch] = []

    async def cells(self, profiles: Sequence[Profile]) -> list[Cell]:
        """Makes at most one run for each, and one more."""
        if not self._report.had_good_run:
            return [_unknown(each, "The check had no good run to compare with.") for each in profiles]
        good = self._store.conversations.branch(
            self._report.conversation_id, self._report.results[0].evidence
        )
        found = [await self._cell(profile, good) for profile in profiles]
        # A refusal is put down to the client only if the inspector's own run still works.
        if all(finishes(each, good) for each in self._made) or await self._still_works(good):
            return found
        return [
            each
            if each.status == "works"
            else replace(_unknown(profile, _UNREPEATABLE), evidence=each.evidence)
            for profile, each in zip(profiles, found, strict=True)
        ]

    async def _cell(self, profile: Profile, good: Branch) -> Cell:
        if lacking := [name for name in ("revision", "capabilities") if name not in profile.facts.known]:
            return _unknown(profile, f"The profile gives no {lacking[0]}.")
        if not (branch := next((each for each in self._made if _would_make(profile, each)), None)):
            server = replace(self._session.server, profile=profile, protocol="auto", capabilities=None)
            try:
                self._made.append(branch := await self._run(server, good))
            except (UnreachableError, InputError) as error:
                return _unconnected(profile, error)
        return judge(profile, branch, good)

    async def _still_works(self, good: Branch) -> bool:
        try:
            return finishes(await self._run(replace(self._session.server, profile=None), good), good)
        except (UnreachableError, InputError):
            return False

    async def _run(self, server: Server, good: Branch) -> Branch:
        await reset(self._setup, self._session)
        async with OwnSessions(server, self._session.limits) as sessions:
            session = await sessions.start()
            runner = Runner(self._store, session, self._watcher)
            first = Draft(call_of(good.conversation, good.rounds[0]), good.conversation.id)
            run = await runner.run(first, Answerer(good, session, AnswerSource()))
            branch = self._store.conversations.branch(good.conversation.id, run.last.id)
            await runner.abandon(run.last)
        return branch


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
