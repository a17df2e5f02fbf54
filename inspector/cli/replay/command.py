"""`mrtr replay`."""

import asyncio
from dataclasses import replace
from pathlib import Path

import click

from inspector.answers.source import AnswerSource
from inspector.app import learning, replaying
from inspector.app.events import Connected, Event
from inspector.app.purposes import PURPOSES
from inspector.app.replaying import ReplayRequest
from inspector.app.servers import ServerOptions
from inspector.app.sources import load_sources, load_trace
from inspector.app.workspace import Workspace
from inspector.cli.answering import answer_option, given, set_option, then_option, unused_flags
from inspector.cli.exits import EXITS, Exit
from inspector.cli.files import history_store, prepare_outputs
from inspector.cli.junit import junit_xml
from inspector.cli.live import show_long_waits
from inspector.cli.options import data_dir, data_dir_option, json_object, json_option
from inspector.cli.prompts import SignInAtTerminal, person
from inspector.cli.replay.verdicts import (
    ignore_option,
    junit_case,
    learned_lines,
    report_json,
    show_branch,
)
from inspector.cli.reports import note_connection
from inspector.cli.server import current_project, named_server, server_options
from inspector.cli.terminal import note, say, say_json
from inspector.files.disk import write_file
from inspector.flags import with_flags
from inspector.protocol.wire.jsontext import JsonObject
from inspector.replay.lines import is_learnable
from inspector.replay.updating import can_be_accepted
from inspector.store import Store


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
@click.option("--update", is_flag=True, help="Accept what differs: rewrite those trace files.")
@click.option(
    "--learn",
    is_flag=True,
    help="Replay at least twice, and write into the traces what varies. Not with --update or --watch.",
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
            report = await (learning.learn if learn else replaying.replay)(workspace, request, tell)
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
        from inspector.cli.replay.watching import on_every_save

        async def with_fresh_traces() -> None:
            fresh = [replace(s, conversations=load_trace(s.name)) if s.is_file else s for s in sources]
            await once(store, replace(request, server=named_server(options, store), sources=fresh))

        asyncio.run(on_every_save(watch, [Path(junit)] if junit else [], with_fresh_traces))
