"""Replays a conversation: each branch from round 1, into a new conversation that is linked to it."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

from inspector.answers.source import AnswerSource, Miss
from inspector.client.changes.watch import own_watch
from inspector.client.own_sessions import STARTING_EDITS, OwnSessions
from inspector.client.recording import RoundListener
from inspector.client.runner import Runner
from inspector.client.sealing import session_key
from inspector.client.session import Session
from inspector.errors import InputError, UnreachableError
from inspector.protocol.model import Branch, BranchId, Conversation, PreconditionEdit, new_id
from inspector.replay.links import Links
from inspector.replay.script import Script
from inspector.replay.stored import save_verdict
from inspector.replay.verdicts import Replayed, Stop, judge
from inspector.store import Store


class Replay:
    """One replay of one conversation. Each branch that it is given is run, judged and stored."""

    def __init__(
        self,
        store: Store,
        original: Conversation,
        source: AnswerSource | None = None,
        ignored: Sequence[str] = (),
        on_round: RoundListener | None = None,
        max_rounds: int | None = None,
        links: Links | None = None,
        as_recorded: bool = True,
    ) -> None:
        # The id of the conversation that the replay is stored as, once it has a round.
        self.id = new_id()
        self._store = store
        self._original = original
        self._source = source or AnswerSource()
        self._ignored = tuple(dict.fromkeys(ignored))
        self._on_round = on_round
        self._max_rounds = max_rounds
        self._links = links or Links()
        self._as_recorded = as_recorded

    def redacted_arguments(self, session: Session, branch: Branch) -> tuple[str, ...]:
        """Returns the labels of the redacted arguments that still lack a value.

        A branch that has any must not be run.
        """
        self._source.begin(session.connection, session.restore)
        first = Script(branch, session.connection, self._source).first()
        return self._source.redacted_in(first.call.params) if first else ()

    async def branch(self, session: Session, branch: Branch, attended: bool = False) -> Replayed:
        """Replays one branch, and returns its verdict.

        When `attended`, a call that stopped at a question stays open for a person to answer.
        """
        if obstacle := self._links.obstacle(branch.conversation):
            return await self.conclude(branch, None, Stop("blocked", obstacle))
        kinds = {type(edit) for round in branch.rounds for edit in round.edits}
        # A branch runs as the client that it was recorded as, unless the server names another.
        recorded = branch.connection.profile if self._as_recorded else None
        server = replace(session.server, profile=session.server.profile or recorded)
        if server == session.server and not kinds & {PreconditionEdit, *STARTING_EDITS}:
            return await self._run(session, branch, None, attended)
        async with OwnSessions(server, session.limits, shares_data=True) as own_sessions:
            try:
                own = await own_sessions.start(branch.rounds[0].edits)
            except UnreachableError:
                reason = "The server does not connect as this branch needs it to."
                return await self.conclude(branch, None, Stop("skipped", reason))
            return await self._run(own, branch, own_sessions, attended=False)

    async def conclude(
        self, branch: Branch, live: Branch | None, stop: Stop, misses: Sequence[Miss] = ()
    ) -> Replayed:
        """Decides the branch's verdict, and stores it."""
        result = judge(branch, live, stop, misses).hiding(self._source.secrets)
        self._links.take(result)
        await save_verdict(self._store, self.id, result.verdict)
        return result

    async def _run(
        self, session: Session, branch: Branch, own_sessions: OwnSessions | None, attended: bool
    ) -> Replayed:
        """Sends a branch's rounds on this session, and concludes it."""
        self._source.begin(session.connection, session.restore)
        values = self._links.values(branch.conversation)
        script = Script(
            branch,
            session.connection,
            self._source,
            self._ignored,
            own_sessions,
            values,
            session_key(session),
        )
        begun = self._store.conversations.find(self.id) is not None
        if (first := script.first(self.id if begun else "")) is None:
            return await self.conclude(branch, None, Stop("skipped", script.skipped))
        first = replace(
            first,
            id=new_id() if begun else self.id,
            name=f"Replay of {self._original.name}",
            replays=BranchId(self._original.id, branch.leaf.id),
        )
        move = own_sessions.move if own_sessions else None
        watch_for = partial(own_watch, is_wanted=any(round.observed for round in branch.rounds))
        runner = Runner(self._store, session, self._on_round, move, watch_for)
        try:
            run = await runner.run(first, script, self._max_rounds)
        except InputError as error:
            if not attended:
                raise
            return await self.conclude(branch, None, Stop("skipped", str(error)))
        finally:
            if self._ignored and not begun:
                # The ignored paths are stored with the replay, so they also hold in Compare and in an export.
                await self._store.history.set_ignored(self.id, self._ignored)
            if not begun and (inherited := self._links.inherited(branch.conversation)):
                await self._store.history.set_varies(self.id, inherited)
        if not (attended and script.misses):
            await runner.abandon(run.last)
        conversation = self._store.conversations.get(self.id)
        live = conversation.branch(conversation.round(run.last.id))
        return await self.conclude(branch, live, script.stop(run.capped), script.misses)
