"""Runs an exploration: it makes the agenda's runs, keeps those that show something, and shrinks failures."""

import asyncio
from collections import deque
from collections.abc import Awaitable, Callable
from contextlib import AsyncExitStack
from dataclasses import dataclass

from inspector.check.replies import turned_away
from inspector.client.auth import needs_sign_in
from inspector.client.own_sessions import OwnSessions
from inspector.client.recording import Watcher
from inspector.client.session import Session
from inspector.errors import InspectorError, UnreachableError
from inspector.explore.agenda import Agenda, Job
from inspector.explore.atlas import Atlas
from inspector.explore.moves import Script, Slot
from inspector.explore.report import Fault, Map
from inspector.explore.shrinking import Showing, Shrinker
from inspector.explore.symptoms import Symptom, hung, symptoms
from inspector.explore.walking import Lore, Plan, Walk, Walker
from inspector.protocol.crashes import crashed
from inspector.protocol.model import Round, new_id
from inspector.protocol.reading import outcome
from inspector.protocol.summary import clip, reply_text
from inspector.store import Store

_SHRINKING_RUNS = 40
# Each run that still hangs takes the whole time limit.
_SHRINKING_RUNS_FOR_A_HANG = 3
_MOST_HANGS = 8
_MOST_FAULTS = 50


@dataclass(frozen=True)
class _Known:
    """A fault that has been reported, as later runs are compared with it."""

    symptom: Symptom
    step: str
    cause: set[tuple[str, Slot]]

    def explains(self, shown: Showing) -> bool:
        """An SDK may answer every exception in the same words, so the answers have to tell them apart."""
        if not self.symptom.resembles(shown.symptom):
            return self.symptom.includes(shown.symptom)
        if self.symptom.telling or (self.symptom.raised and shown.symptom.raised):
            return True
        return self.cause <= shown.varied if self.cause else self.step == shown.step


class Exploration:
    """One exploration of one call. `found` grows as it runs."""

    def __init__(
        self, store: Store, plan: Plan, found: Map, on_run: Callable[[], Awaitable[None]], watcher: Watcher
    ) -> None:
        self.found = found
        # The round at which the server wanted a sign-in.
        self.refused: Round | None = None
        self._store, self._plan, self._on_run, self._watcher = store, plan, on_run, watcher
        self._lore = Lore()
        self._atlas, self._agenda = Atlas(found), Agenda(self._lore, plan.seed)
        self._sessions: list[OwnSessions] = []
        self._unexplained = deque[Showing]()
        self._known: list[_Known] = []
        self._reported: list[tuple[Symptom, Fault]] = []
        self._kept = set[str]()
        self._hangs = 0
        self._halted = False

    async def run(self, session: Session) -> None:
        """Works on sessions of its own with this session's server. However it ends, `found` is whole."""
        async with AsyncExitStack() as stack:
            for _ in range(self._plan.workers):
                self._sessions.append(
                    await stack.enter_async_context(OwnSessions(session.server, session.limits))
                )
            try:
                while jobs := self._batch():
                    await self._make(jobs)
                    await self._explain()
                self.found.complete = self._agenda.done and not (self.found.obstacle or self.found.slips)
            except InspectorError as error:
                self.found.obstacle, self.found.unreachable = str(error), isinstance(error, UnreachableError)
                if not (self.found.unreachable and self.found.runs):
                    raise
            finally:
                self._halted = True
                await self._explain()
                self.refresh()

    def refresh(self) -> None:
        self._atlas.refresh()
        self.found.left_out = list(self._agenda.left_out.values())
        if self._plan.covering is not None:
            self._atlas.compare(self._plan.covering, self._lore.steps)

    @property
    def _runs_left(self) -> int:
        return 0 if self._halted or self.found.obstacle else self._plan.budget - self.found.runs

    def _batch(self) -> list[Job]:
        """Runs are learnt from in the order of their batch, so that timing does not steer the search."""
        jobs: list[Job] = []
        while len(jobs) < min(self._plan.workers, self._runs_left) and (job := self._agenda.take()):
            jobs.append(job)
        return jobs

    async def _make(self, jobs: list[Job]) -> list[tuple[Walk, list[Symptom]]]:
        async def walk(job: Job, sessions: OwnSessions) -> Walk:
            walker = Walker(self._plan, self._lore, await sessions.start(), job.script, job.resend)
            conversation_id = self.found.conversation_id
            return await walker.walk(conversation_id, new_id() if self.found.runs else conversation_id)

        walks = await asyncio.gather(*map(walk, jobs, self._sessions), return_exceptions=True)
        made = [
            await self._learn(job, each)
            for job, each in zip(jobs, walks, strict=True)
            if isinstance(each, Walk)
        ]
        if error := next((each for each in walks if isinstance(each, BaseException)), None):
            raise error
        return made

    async def _learn(self, job: Job, walk: Walk) -> tuple[Walk, list[Symptom]]:
        self.found.runs += 1
        self.found.slips |= {each.typed: each.slip for each in walk.slips}
        if walk.given_up:
            self._agenda.give_up(job)
            return walk, []
        if self._is_cut_off(walk.branch.leaf):
            await self._keep(walk)
            return walk, []
        if job.resend is None:
            links = self._atlas.links(walk)
            if (new := self._atlas.add(walk, links)) or job.twin:
                await self._keep(walk)
            self._agenda.learn(job, walk, links, new)
        else:
            links = list(job.links)
        shown = list(symptoms(walk, links[-1][1]))
        for each in (Showing(walk, symptom) for symptom in shown):
            self._atlas.mark(links[min(each.hop, len(links) - 1)], each.symptom.finding.rule)
            if not any(known.explains(each) for known in self._known):
                self._unexplained.append(each)
        await self._on_run()
        return walk, shown

    def _is_cut_off(self, last: Round) -> bool:
        """Whether the run says nothing about the tool. Then the later ones would not either."""
        got = outcome(last)
        self._hangs += hung(last)
        if self._hangs >= _MOST_HANGS:
            self.found.obstacle = f"It was ended after {_MOST_HANGS} runs had hung."
        gone = got.failure not in (None, "limit") and not (
            crashed(last) or hung(last) or got.server_cancelled
        )
        if not (gone or turned_away(last) or needs_sign_in(last)):
            return False
        self.refused = last if needs_sign_in(last) else None
        self.found.obstacle = f"The tool could not be reached any more: {clip(reply_text(last), 200)}"
        self.found.unreachable = True
        return True

    async def _explain(self) -> None:
        while self._unexplained and len(self._known) < _MOST_FAULTS:
            shown = self._unexplained.popleft()
            if any(known.explains(shown) for known in self._known):
                continue
            most = _SHRINKING_RUNS_FOR_A_HANG if hung(shown.walk.branch.leaf) else _SHRINKING_RUNS
            resent = any(round.edits for round in shown.walk.branch.rounds)
            shrinker = Shrinker(shown, self._rerun, 0 if resent else min(most, self._runs_left // 2))
            try:
                await shrinker.shrink(self._agenda.shortest_way(shown.step))
            finally:
                if not any(known.explains(shrinker.best) for known in self._known):
                    await self._report(shrinker.best)
                self._known.append(_Known(shrinker.best.symptom, shrinker.best.step, shrinker.cause))
        self._unexplained.clear()

    async def _rerun(self, script: Script) -> tuple[Walk, list[Symptom]] | None:
        return (await self._make([Job(script)]))[0] if self._runs_left > 0 else None

    async def _report(self, shown: Showing) -> None:
        walk, finding = shown.walk, shown.symptom.finding
        await self._keep(walk)
        number = [round.id for round in walk.branch.rounds].index(finding.round_id) + 1
        self._reported = [each for each in self._reported if not shown.symptom.includes(each[0])]
        self._reported.append((shown.symptom, Fault(finding, walk.branch.leaf.id, number, shown.path)))
        self.found.faults = [fault for _, fault in self._reported]

    async def _keep(self, walk: Walk) -> None:
        if walk.branch.leaf.id in self._kept:
            return
        conversation = walk.branch.conversation
        for round in conversation.rounds:
            title = f"Exploration of {self.found.target}" if round.id == conversation.id else None
            await self._store.recorder.begin(round, conversation.connection(round), title)
        self._kept.add(walk.branch.leaf.id)
        self._watcher(walk.branch.leaf, [])
