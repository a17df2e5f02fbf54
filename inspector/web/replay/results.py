"""Keeps the results of replays that have no conversation to show them: a finding's, and a project's traces'.

They are kept in memory until the inspector stops. The rounds and the checks behind them are stored as usual.
"""

from dataclasses import dataclass, field
from typing import NamedTuple

from inspector.app.events import BranchJudged, Event
from inspector.app.replaying import ReplayRequest, replay
from inspector.client.recording import RoundListener
from inspector.errors import InspectorError
from inspector.protocol.summary import Badge
from inspector.replay.faults import faults_of
from inspector.replay.verdicts import BADGES, Replayed
from inspector.web import urls
from inspector.web.jobs import watching
from inspector.web.workbench import Workbench


class BranchResult(NamedTuple):
    """How one branch came out, and where to see why."""

    badge: Badge
    label: str
    sentence: str
    url: str


@dataclass
class Results:
    """How the replay of one file or conversation is going, or came out."""

    job_id: str
    branches: list[BranchResult] = field(default_factory=list)
    # Why it could not be replayed.
    problem: InspectorError | None = None
    has_ended: bool = False

    def badge(self, bench: Workbench) -> Badge:
        if not self.has_ended:
            return Badge("running" if bench.jobs.is_replaying_or_checking(self.job_id) else "stopped", "")
        shown = [branch.badge for branch in self.branches]
        worst = next((badge for badge in BADGES.values() if badge in shown), BADGES["skipped"])
        return BADGES["broken"] if self.problem else worst


async def replay_into(
    results: Results, bench: Workbench, request: ReplayRequest, on_round: RoundListener
) -> None:
    """Replays one source, and adds each branch to the results as it is judged."""
    pass_rounds_on = watching(on_round)

    def listen(event: Event) -> None:
        pass_rounds_on(event)
        if isinstance(event, BranchJudged):
            results.branches.append(_result_of(event.result))
            bench.jobs.version += 1

    try:
        results.problem = (await replay(bench, request, listen)).error
    except InspectorError as error:
        results.problem = error
    results.has_ended = True


def _result_of(replayed: Replayed) -> BranchResult:
    verdict, faults = replayed.verdict, faults_of(replayed.original)
    if faults:
        check_id = verdict.stop.check_id if verdict.stop else ""
        label, url = "; ".join(fault.title for fault in faults), urls.check(check_id) if check_id else ""
        sentence = verdict.sentence.partition("\n")[0].replace(f": {label}", "")
        return BranchResult(BADGES[verdict.status], label, sentence, url)
    url = urls.round(replayed.live.leaf) if replayed.live else ""
    return BranchResult(BADGES[verdict.status], verdict.label, verdict.sentence, url)
