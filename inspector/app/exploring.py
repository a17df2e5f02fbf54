"""Plans explorations, runs those that the user has agreed to, and keeps their maps."""

import time
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Literal

from inspector.answers.source import AnswerSource
from inspector.app.check_plans import Subject
from inspector.app.events import Listener, RoundGrew, RunMade, unheard
from inspector.app.evidence import mark_what_varies
from inspector.app.exporting import branches_through
from inspector.app.probing import DataAccess
from inspector.app.quoting import for_logs
from inspector.app.workspace import Workspace
from inspector.client.session import Session
from inspector.errors import InputError, Setting
from inspector.explore.explore import Exploration
from inspector.explore.report import Map
from inspector.explore.stored import save_map
from inspector.explore.walking import BUDGET, Plan
from inspector.protocol.catalog import catalog
from inspector.protocol.model import Branch, Call, Conversation, Round, Server, new_id
from inspector.protocol.reading import call_of
from inspector.replay.repeats import with_what_varies

MOST_WORKERS = 32
_SAVING_SECONDS = 0.4


@dataclass(frozen=True)
class ExploreSettings:
    """How the subjects are explored."""

    answers: AnswerSource = field(default_factory=lambda: AnswerSource(examples=True))
    # The most runs of each.
    budget: int = BUDGET
    seed: int = 0
    workers: int = 1
    data: DataAccess = field(default_factory=DataAccess)
    # The user's traces, whose edges are marked. None for no comparison.
    covered_by: Sequence[Conversation] | None = None

    def __post_init__(self) -> None:
        if not (isinstance(self.budget, int) and self.budget >= 1):
            raise InputError("The budget must be a whole number, and at least 1.")
        if not isinstance(self.seed, int):
            raise InputError("The seed must be a whole number.")
        if not (isinstance(self.workers, int) and 1 <= self.workers <= MOST_WORKERS):
            raise InputError(Setting.WORKERS, f" takes a whole number from 1 to {MOST_WORKERS}.")
        if self.workers > 1 and self.data != DataAccess():
            why = "runs in parallel would change each other's data"
            raise InputError(Setting.WORKERS, f" cannot go with a probe or a setup command: {why}.")


def exploration_plans(session: Session, subjects: Sequence[Subject], settings: ExploreSettings) -> list[Plan]:
    """Sends nothing."""
    probe = settings.data.probe(catalog(session.connection))
    return [
        Plan(
            subject.call,
            subject.recording,
            settings.answers,
            settings.budget,
            settings.seed,
            settings.workers,
            probe,
            settings.data.setup,
            None if settings.covered_by is None else _branches_of(subject.call, settings.covered_by),
        )
        for subject in subjects
    ]


class Explorations:
    """The explorations of one request. However `run` ends, `maps` has what was found until then."""

    def __init__(
        self, workspace: Workspace, server: Server, plans: Sequence[Plan], first_id: str = ""
    ) -> None:
        self._workspace = workspace
        self._server = server
        self._plans = plans
        self.maps = [_blank(plan) for plan in plans]
        self.maps[0].conversation_id = first_id or self.maps[0].conversation_id

    def redacted(self) -> list[Map]:
        """`maps` for output, which may end up in a CI log."""
        return [
            for_logs(self._workspace.store, found, found.conversation_id, found.shown_by, plan.answers)
            for plan, found in zip(self._plans, self.maps, strict=True)
        ]

    async def run(self, listener: Listener = unheard) -> None:
        for at, found in enumerate(self.maps):
            await self._workspace.run_signed_in(
                self._server, found.conversation_id, partial(self._explore, at, listener)
            )

    async def _explore(self, at: int, listener: Listener, session: Session) -> Round | None:
        """Gives the round that lacked a sign-in, if one did."""
        plan, map_id = self._plans[at], self.maps[at].conversation_id
        found = self.maps[at] = replace(_blank(plan), conversation_id=map_id)
        store, saved = self._workspace.store, -_SAVING_SECONDS

        async def tell() -> None:
            nonlocal saved
            listener(RunMade(found))
            if time.monotonic() - saved >= _SAVING_SECONDS:
                exploration.refresh()
                await save_map(store, found)
                saved = time.monotonic()

        exploration = Exploration(
            store, plan, found, tell, lambda round, frames: listener(RoundGrew(round, frames))
        )
        try:
            await save_map(store, found)
            await exploration.run(session)
        finally:
            await save_map(store, found)
            await store.reports.drop_unused(found.conversation_id)
            if plan.setup:
                await store.history.note_fresh_data(found.conversation_id)
        if found.faults:
            await mark_what_varies(store, found.conversation_id)
        return exploration.refused


def suite_of(runs: Conversation, found: Map) -> Conversation:
    """A few branches that together take every edge. The other runs show which ids and times vary."""
    if not found.suite:
        raise InputError("This exploration has no arrow to save.")
    return branches_through(with_what_varies(runs), found.suite)


def outcome_of_maps(maps: Sequence[Map], strict: bool) -> Literal["passed", "failed", "unreachable"]:
    """Warnings fail only when `strict`. A budget that ends first is no failure."""
    if any(found.unreachable for found in maps):
        return "unreachable"
    faulty = any(fault.fails(strict) for found in maps for fault in found.faults)
    return "failed" if faulty or any(found.slips or not found.runs for found in maps) else "passed"


def _blank(plan: Plan) -> Map:
    return Map(
        plan.call.target, new_id(), plan.budget, plan.seed, probe=plan.probe.name if plan.probe else ""
    )


def _branches_of(call: Call, traces: Sequence[Conversation]) -> tuple[Branch, ...]:
    branches = (branch for each in traces for branch in each.branches())
    called = ((branch, call_of(branch.conversation, branch.rounds[0])) for branch in branches)
    return tuple(branch for branch, own in called if (own.method, own.target) == (call.method, call.target))
