"""How each replayed branch came out, as text, JSON and JUnit. The JSON here is public."""

from collections.abc import Iterator
from itertools import groupby

import click

from inspector.app.events import BranchBegan, BranchJudged, Event
from inspector.app.learning import Learned, LearnReport
from inspector.app.replaying import BranchResult, ReplayReport
from inspector.cli.answering import way_out
from inspector.cli.junit import Case, Outcome
from inspector.cli.terminal import note, say
from inspector.files.traces.writing import placeholder_json
from inspector.flags import with_flags
from inspector.lines import Line, plain
from inspector.protocol.model import Ask
from inspector.protocol.summary import question
from inspector.protocol.wire.jsontext import ABSENT, JsonObject
from inspector.replay.comparison import Difference
from inspector.replay.lines import verdict_lines
from inspector.replay.verdicts import BADGES, Replayed, label_for_logs

_JUNIT_OUTCOMES: dict[str, Outcome] = {
    "passed": "passed",
    "updated": "passed",
    "failed": "failure",
    "differs": "failure",
    "unanswered": "failure",
    "blocked": "skipped",
    "broken": "error",
    "skipped": "skipped",
}

ignore_option = click.option(
    "--ignore",
    "ignored",
    metavar="POINTER",
    multiple=True,
    help="Leave out this path and all below it. * stands for any one step.",
)


def show_branch(event: Event, as_json: bool) -> None:
    """Prints each branch as it begins and, unless the output is JSON, its verdict."""
    match event:
        case BranchBegan(branch, number, total):
            note((f"[{number}/{total}] {label_for_logs(branch)}", "faint"))
        case BranchJudged(trace, result) if not as_json:
            for line in (heading(trace, result), *details(result)):
                say(*line)


def heading(trace: str, result: Replayed) -> Line:
    return (f"{result.status:11}", BADGES[result.status].tone), result.verdict.label, (f"  {trace}", "faint")


def details(result: Replayed) -> Iterator[Line]:
    yield from verdict_lines(result, way_out)
    if result.verdict.capped:
        yield (("  Raise the limit with --max-rounds.", "ask"),)
    if result.live and result.status not in ("passed", "skipped"):
        yield ((f"  To see the run: mrtr show {result.live.conversation.id}", "faint"),)


def report_json(report: ReplayReport) -> JsonObject:
    branches = list(map(_branch_json, report.branches))
    differences = [
        difference | {"trace": branch["trace"], "branch": branch["branch"]}
        for branch in branches
        for difference in branch["differences"]
    ]
    error = {"error": {"message": with_flags(report.error)}} if report.error else {}
    learned = {"learned": list(map(_learned_json, report.learned))} if isinstance(report, LearnReport) else {}
    return {"differences": differences, "branches": branches} | learned | error


def learned_lines(report: ReplayReport) -> Iterator[Line]:
    if not isinstance(report, LearnReport) or report.error:
        return
    for trace, learned in groupby(report.learned, lambda each: each.trace):
        yield (("Learned, and written into ", "strong"), trace)
        yield from ((f"  {each}",) for each in learned)
    if not report.learned:
        yield ("Nothing new varies from run to run.",)


def _learned_json(learned: Learned) -> JsonObject:
    linked = {"givenBy": learned.given_by or None}
    return {"trace": learned.trace, "call": learned.call} | placeholder_json(learned.placeholder) | linked


def difference_json(difference: Difference) -> JsonObject:
    values = {"before": difference.before, "after": difference.after}
    return {"message": difference.sentence, "round": difference.round, "pointer": difference.pointer} | {
        name: value for name, value in values.items() if value is not ABSENT
    }


def junit_case(branch: BranchResult) -> Case:
    verdict, outcome = branch.replayed.verdict, _JUNIT_OUTCOMES[branch.status]
    message = "" if outcome == "passed" else verdict.sentence
    told = plain(details(branch.replayed))
    return Case(branch.source.name, verdict.label, outcome, message, told, branch.seconds)


def _branch_json(branch: BranchResult) -> JsonObject:
    result = branch.replayed
    return {
        "trace": branch.source.name,
        "branch": result.verdict.label,
        "status": branch.status,
        "id": result.live.conversation.id if result.live else None,
        "message": result.verdict.sentence,
        "differences": list(map(difference_json, result.differences)),
        "notes": list(result.verdict.notes),
        "unanswered": [
            _ask_json(miss.ask) | {"nearest": [_ask_json(recorded.ask) for recorded in miss.nearest]}
            for miss in result.misses
        ],
    }


def _ask_json(ask: Ask) -> JsonObject:
    return {"key": ask.key, "method": ask.method, "question": question(ask)}
