"""Replays a conversation: each branch from round 1, into a new conversation that is linked to it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal

from inspector.answers.choices import Choices
from inspector.client.own_sessions import STARTING_EDITS, OwnSessions
from inspector.client.recording import Watcher
from inspector.client.runner import Runner
from inspector.client.session import Session
from inspector.errors import InputError, UnreachableError
from inspector.protocol.model import Branch, BranchId, Conversation, PreconditionEdit, Round, new_id
from inspector.protocol.negotiation import last_status
from inspector.protocol.reading import outcome
from inspector.replay.comparison import Comparison, compare_branches
from inspector.replay.script import Miss, Script
from inspector.store import Store

_LOST = ("unreachable", "closed", "timeout", "limit")


def lost_reply(round: Round) -> bool:
    """A bare 4xx is no loss but a refusal, which a branch may be there to test."""
    return outcome(round).failure in _LOST and last_status(round.frames) // 100 != 4


@dataclass(frozen=True)
class Replayed:
    original: Branch
    # None when the branch was skipped before it began.
    comparison: Comparison | None = None
    misses: tuple[Miss, ...] = ()
    skipped: str = ""
    # It stopped at the limit on rounds.
    capped: bool = False

    @property
    def live(self) -> Branch | None:
        return self.comparison.after if self.comparison else None

    @property
    def status(self) -> Literal["passed", "differs", "unanswered", "broken", "skipped"]:
        """`unanswered`: see `misses`. `broken`: no reply came, even if the recording has none either."""
        if self.misses:
            return "unanswered"
        if self.skipped or not (self.comparison and self.live):
            return "skipped"
        if self.comparison.differences or self.capped:
            return "broken" if outcome(self.live.leaf).status == "failed" else "differs"
        return "broken" if lost_reply(self.live.leaf) else "passed"


class Replay:
    def __init__(
        self,
        store: Store,
        original: Conversation,
        choices: Choices | None = None,
        ignored: Sequence[str] = (),
        watcher: Watcher | None = None,
    ) -> None:
        # Of the conversation that the replay is stored as, once it has a round.
        self.id = new_id()
        self._store = store
        self._original = original
        self._choices = choices
        self._ignored = ignored
        self._watcher = watcher

    def check(self, session: Session, branches: Sequence[Branch]) -> None:
        """Refuses to start while an argument is redacted."""
        for branch in branches:
            script = Script(branch, session, self._choices)
            if (first := script.first()) and (names := script.redacted_in(first.call.params)):
                raise InputError(f"The call's arguments are redacted. Give a value for: {', '.join(names)}.")

    async def branch(self, session: Session, branch: Branch, attended: bool = False) -> Replayed:
        """When `attended`, a call that stopped at a question stays open for a person to answer."""
        kinds = {type(edit) for round in branch.rounds for edit in round.edits}
        if not kinds & {PreconditionEdit, *STARTING_EDITS}:
            return await self._run(session, branch, None, attended)
        async with OwnSessions(session.server, session.limits) as own_sessions:
            try:
                own = await own_sessions.start(branch.rounds[0].edits)
            except UnreachableError:
                return Replayed(branch, skipped="The server does not connect as this branch needs it to.")
            return await self._run(own, branch, own_sessions, attended=False)

    async def _run(
        self, session: Session, branch: Branch, own_sessions: OwnSessions | None, attended: bool
    ) -> Replayed:
        script = Script(branch, session, self._choices, self._ignored, own_sessions)
        begun = self._store.conversations.find(self.id) is not None
        if (first := script.first(self.id if begun else "")) is None:
            return Replayed(branch, skipped=script.skipped)
        first = replace(
            first,
            id=new_id() if begun else self.id,
            name=f"Replay of {self._original.name}",
            replays=BranchId(self._original.id, branch.leaf.id),
        )
        runner = Runner(self._store, session, self._watcher, own_sessions.move if own_sessions else None)
        run = await runner.run(first, script)
        last = run.last
        conversation = self._store.conversations.get(self.id)
        live = conversation.branch(conversation.round(last.id))
        comparison = compare_branches(branch, live, self._ignored)
        if not (attended and script.misses):
            await runner.abandon(last)
        return Replayed(branch, comparison, tuple(script.misses), script.skipped, run.capped)
