"""`mrtr replay` and `mrtr diff`, and how they print each branch. The JSON is public."""

import asyncio
from collections.abc import Iterator
from dataclasses import replace
from itertools import groupby
from pathlib import Path

import click

from inspector.answers.source import AnswerSource
from inspector.app import replaying
from inspector.app.comparing import WithoutSecrets
from inspector.app.events import BranchBegan, BranchJudged, Connected, Event
from inspector.app.purposes import PURPOSES
from inspector.app.replaying import (
    BranchResult,
    Learned,
    LearnReport,
    ReplayReport,
    ReplayRequest,
    check_pointers,
)
from inspector.app.servers import ServerOptions
from inspector.app.sources import load_sources, load_trace
from inspector.app.workspace import Workspace
from inspector.cli.answering import advice_for, answer_option, given, set_option, then_option, unused_flags
from inspector.cli.exits import EXITS, Exit
from inspector.cli.files import history_store, prepare_outputs
from inspector.cli.live import show_long_waits
from inspector.cli.options import data_dir, data_dir_option, json_object, json_option
from inspector.cli.prompts import SignInAtTerminal, person
from inspector.cli.reports import Case, Outcome, junit_xml, note_connection
from inspector.cli.server import current_project, named_server, server_options
from inspector.cli.terminal import note, say, say_json
from inspector.files.disk import write_file
from inspector.files.traces.writing import placeholder_json
from inspector.flags import with_flags
from inspector.lines import Line, plain
from inspector.protocol.model import Ask
from inspector.protocol.summary import branch_label, question
from inspector.protocol.wire.jsontext import ABSENT, JsonObject
from inspector.replay.comparison import Comparison, Difference
from inspector.replay.lines import difference_lines, is_learnable, verdict_lines
from inspector.replay.pairing import compare
from inspector.replay.updating import can_be_accepted
from inspector.replay.verdicts import BADGES, Replayed, label_for_logs
from inspector.store import Store

# A branch's verdict as text, JSON and JUnit.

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
    help="Do not compare this JSON path or anything below it. * stands for any one step.",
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
    """Yields the lines that explain a branch's verdict, and what to do about it."""
    yield from verdict_lines(result, advice_for)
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
    """Yields the lines that say what `--learn` wrote into each trace."""
    if not isinstance(report, LearnReport) or report.error:
        return
    for trace, learned in groupby(report.learned, lambda entry: entry.trace):
        yield (("Learned, and written into ", "strong"), trace)
        yield from ((f"  {entry}",) for entry in learned)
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


# `mrtr replay`.


@click.command(short_help=PURPOSES["replay"])
@click.argument("traces", metavar="[TRACE]...", nargs=-1)
@answer_option
@set_option
@then_option
@click.option("--auto", is_flag=True, help="Make up the answers that the recording lacks.")
@ignore_option
@click.option(
    "--max-rounds",
    type=click.IntRange(1),
    help="Stop a branch after this many rounds. Default: 100 more than the longest recorded.",
)
@click.option(
    "--update", is_flag=True, help="Accept the differences, by rewriting the trace files that differ."
)
@click.option(
    "--learn",
    is_flag=True,
    help="Replay at least twice, and note in the traces which values vary. Not with --update or --watch.",
)
@click.option(
    "--setup",
    metavar="CMD",
    default="",
    help="A shell command that resets the server's data, run before each file.",
)
@click.option(
    "--args",
    "arguments",
    metavar="JSON",
    callback=json_object,
    help="Change these arguments of a single call.",
)
@click.option("--junit", metavar="FILE", type=click.Path(dir_okay=False), help="Also write a JUnit report.")
@click.option(
    "--watch",
    metavar="PATH",
    multiple=True,
    type=click.Path(exists=True, path_type=Path),
    help="Start over whenever this file or folder changes.",
)
@json_option
@server_options
@data_dir_option
def replay(
    options: ServerOptions,
    traces: tuple[str, ...],
    answers: tuple[str, ...],
    fields: tuple[str, ...],
    then: tuple[str, ...],
    auto: bool,
    ignored: tuple[str, ...],
    max_rounds: int | None,
    update: bool,
    learn: bool,
    setup: str,
    arguments: JsonObject | None,
    junit: str | None,
    watch: tuple[Path, ...],
    as_json: bool,
) -> None:
    """Run recorded answers again, and report what has changed.

    TRACE is a file, a folder of *.mrtr.json files, or a stored conversation's id.
    Without one, it replays the traces of the project.
    """
    if watch and update:
        raise click.UsageError("--update cannot go with --watch: every save would be accepted unseen.")
    if learn and (watch or update):
        raise click.UsageError(
            f"--learn cannot go with --{'watch' if watch else 'update'}. Run it alone first."
        )
    project = current_project()
    traces = traces or tuple(project.traces_to_replay())
    prepare_outputs({"--junit": junit}, traces)
    source = AnswerSource(
        replace(given(answers, fields, then), arguments=arguments or {}), examples=auto, person=person
    )
    sources = load_sources(traces, history_store)

    def tell(event: Event) -> None:
        if isinstance(event, Connected):
            note_connection(event.connection)
        show_branch(event, as_json)

    async def once(store: Store, request: ReplayRequest) -> Exit:
        async with Workspace(store, options.limits(), SignInAtTerminal()) as workspace:
            report = await (replaying.learn if learn else replaying.replay)(workspace, request, tell)
        if report.error:
            note(("Error: ", "bad"), with_flags(report.error))
        for name, written in replaying.update(request, report).items() if update else ():
            refusal = f"{name} was not updated: --update rewrites only this inspector's trace files."
            note(f"Updated {name}" if written else (refusal, "ask"))
        if as_json:
            say_json(report_json(report))
        else:
            for line in learned_lines(report):
                say(*line)
            say((report.totals, "strong"))
        if (unused := unused_flags(source)) and not report.error:
            note(("Not used: ", "ask"), unused)
        if not (update or learn) and any(is_learnable(branch.replayed) for branch in report.branches):
            note(("Some differences look like ids or times. Let them vary with --learn.", "ask"))
        if not update and any(can_be_accepted(branch.replayed) for branch in report.branches):
            note(
                ("If that is intended, accept it with --update, or leave a path out with --ignore.", "faint")
            )
        if junit:
            write_file(junit, junit_xml("mrtr replay", list(map(junit_case, report.branches))))
        return EXITS[report.outcome]

    show_long_waits()
    with Store(data_dir()) as store:
        request = ReplayRequest(
            named_server(options, store),
            sources,
            source,
            ignored,
            max_rounds,
            setup=setup,
            purpose="update" if update else "test",
            as_recorded=options.as_client is None,
            project=project,
        )
        if not watch:
            click.get_current_context().exit(asyncio.run(once(store, request)))
        from inspector.cli.watching import on_every_save

        async def with_fresh_traces() -> None:
            fresh = [replace(s, conversations=load_trace(s.name)) if s.is_file else s for s in sources]
            await once(store, replace(request, server=named_server(options, store), sources=fresh))

        asyncio.run(on_every_save(watch, [Path(junit)] if junit else [], with_fresh_traces))


# `mrtr diff`.


@click.command()
@click.argument("first", metavar="TRACE")
@click.argument("second", metavar="TRACE")
@ignore_option
@json_option
@data_dir_option
def diff(first: str, second: str, ignored: tuple[str, ...], as_json: bool) -> None:
    """Compare two recordings. It sends nothing, and hides the secrets that an export hides.

    TRACE is a file or a stored conversation's id. TRACE:ROUND is the branch through the round with that id,
    which `mrtr show` prints.
    """
    check_pointers(ignored)
    before, after = load_trace(first, history_store), load_trace(second, history_store)
    comparisons = list(map(WithoutSecrets([*before, *after]).comparison, compare(before, after, ignored)))
    differing = sum(bool(comparison.differences) for comparison in comparisons)
    if as_json:
        branches = list(map(_as_json, comparisons))
        found = [
            difference | {"branch": branch["branch"]}
            for branch in branches
            for difference in branch["differences"]
        ]
        say_json({"differences": found, "branches": branches})
    else:
        say((f"- {first}", "bad"), "\n", (f"+ {second}", "ok"))
        for comparison in comparisons:
            say(("differs  ", "bad") if comparison.differences else ("same     ", "ok"), _label(comparison))
            for line in difference_lines(comparison.differences, comparison.notes):
                say(*line)
        say(
            (
                f"Branches that differ: {differing} of {len(comparisons)}."
                if differing
                else "No differences.",
                "strong",
            )
        )
    click.get_current_context().exit(Exit.NOT_COMPLETE if differing else Exit.OK)


def _label(comparison: Comparison) -> str:
    return next(branch_label(branch) for branch in (comparison.before, comparison.after) if branch)


def _as_json(comparison: Comparison) -> JsonObject:
    return {
        "branch": _label(comparison),
        "status": "differs" if comparison.differences else "same",
        "message": comparison.verdict,
        "differences": list(map(difference_json, comparison.differences)),
        "notes": comparison.notes,
    }
