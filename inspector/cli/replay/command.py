"""`mrtr replay`."""

import asyncio
from pathlib import Path

import click

from inspector.cli.answering import Answering
from inspector.cli.choosing import CommandChoices
from inspector.cli.exits import Exit
from inspector.cli.files import prepare_outputs, write_file
from inspector.cli.junit import junit_xml
from inspector.cli.options import data_dir, data_dir_option, json_option
from inspector.cli.replay.differences import ignore_option
from inspector.cli.replay.suite import Suite
from inspector.cli.replay.verdicts import exit_code, junit_case, totals, verdicts_json
from inspector.cli.server import ServerOptions, server_options
from inspector.cli.sources import Source, load_sources
from inspector.cli.terminal import note, say, say_json
from inspector.store import Store


@click.command()
@click.argument("traces", metavar="TRACE...", nargs=-1, required=True)
@click.option(
    "--answer",
    "answers",
    metavar="KEY=JSON",
    multiple=True,
    help="A whole answer; also KEY=accept, decline or cancel.",
)
@click.option(
    "--set",
    "fields",
    metavar="FIELD=VALUE",
    multiple=True,
    help="Fill or change this field in any form, or give a redacted value.",
)
@click.option("--auto", is_flag=True, help="Make up the answers that the recording lacks.")
@ignore_option
@click.option(
    "--max-rounds",
    type=click.IntRange(1),
    help="Stop a branch after this many rounds. Default: 100 more than the longest recorded.",
)
@click.option("--update", is_flag=True, help="Accept what differs: rewrite those trace files.")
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
    auto: bool,
    ignored: tuple[str, ...],
    max_rounds: int | None,
    update: bool,
    junit: str | None,
    watch: tuple[Path, ...],
    as_json: bool,
) -> None:
    """Run recorded answers again, and report what has changed.

    TRACE is a file, a folder of *.mrtr.json files, or a stored conversation's id.
    """
    if watch and update:
        raise click.UsageError("--update cannot go with --watch: every save would be accepted unseen.")
    prepare_outputs({"--junit": junit}, traces)
    answering, sources = Answering(answers, fields, auto), load_sources(traces)

    async def once(store: Store, sources: list[Source]) -> Exit:
        suite = Suite(store, options, CommandChoices(answering), quiet=as_json)
        await suite.run(sources, ignored, max_rounds)
        for source in sources if update else ():
            suite.update(source, ignored)
        verdicts = suite.verdicts
        if as_json:
            say_json(verdicts_json(verdicts) | ({"error": {"message": suite.error}} if suite.error else {}))
        else:
            say((totals(verdicts), "strong"))
        if answering.unused and not suite.error:
            note(("Not used: ", "ask"), ", ".join(answering.unused))
        if not update and any(each.status == "differs" for each in verdicts):
            note(
                ("If that is intended, accept it with --update, or leave a path out with --ignore.", "faint")
            )
        if junit:
            write_file(junit, junit_xml("mrtr replay", list(map(junit_case, verdicts))))
        return exit_code(verdicts)

    with Store(data_dir()) as store:
        options.server(store)
        if not watch:
            click.get_current_context().exit(asyncio.run(once(store, sources)))
        from inspector.cli.replay.watching import on_every_save

        async def with_fresh_traces() -> None:
            await once(store, [each.reread() for each in sources])

        asyncio.run(on_every_save(watch, [Path(junit)] if junit else [], with_fresh_traces))
