"""`mrtr explore`."""

import asyncio
import shlex

import click

from inspector.answers.source import AnswerSource
from inspector.app.exploring import (
    Explorations,
    ExploreSettings,
    exploration_plans,
    outcome_of_maps,
    suite_of,
)
from inspector.app.exporting import export_trace
from inspector.app.purposes import PURPOSES
from inspector.app.servers import ServerOptions
from inspector.app.sources import load_sources
from inspector.app.workspace import Workspace
from inspector.cli.answering import answer_option, given, set_option, unused_flags
from inspector.cli.check.choosing import Chosen, choosing_options
from inspector.cli.check.consent import ask_consent
from inspector.cli.check.options import running_options
from inspector.cli.check.text import STRICT_HINT, end_progress
from inspector.cli.exits import EXITS, Exit
from inspector.cli.explore.results import junit_cases, maps_json
from inspector.cli.explore.text import note_progress, say_maps
from inspector.cli.files import history_store, prepare_outputs
from inspector.cli.junit import Case, hiding, junit_xml
from inspector.cli.live import show_long_waits
from inspector.cli.options import data_dir
from inspector.cli.prompts import SignInAtTerminal
from inspector.cli.reports import note_connection
from inspector.cli.server import named_server
from inspector.cli.terminal import note, say_json
from inspector.errors import InputError, UnreachableError
from inspector.explore.walking import BUDGET
from inspector.files.disk import write_file
from inspector.flags import with_flags
from inspector.lines import counted
from inspector.protocol.catalog import catalog
from inspector.protocol.model import Server
from inspector.secrets.credentials import address_of
from inspector.store import Store

_VARIED = ("  Arguments and answers vary, to the limits of their schemas. So do those that you gave.",)


@click.command(short_help=PURPOSES["explore"])
@choosing_options
@answer_option
@set_option
@click.option(
    "--budget",
    metavar="N",
    type=click.IntRange(1),
    default=BUDGET,
    help=f"The most runs of each tool. Default: {BUDGET}.",
)
@click.option(
    "--seed", metavar="N", type=int, default=0, help="The same seed gives the same runs. Default: 0."
)
@click.option("--workers", metavar="N", type=int, default=1, help="Make this many runs at once. Default: 1.")
@click.option("--covered-by", metavar="TRACE", multiple=True, help="Mark the arrows that these traces take.")
@running_options(saved="that covers every arrow")
def explore(
    options: ServerOptions,
    chosen: Chosen,
    answers: tuple[str, ...],
    fields: tuple[str, ...],
    budget: int,
    seed: int,
    workers: int,
    covered_by: tuple[str, ...],
    max_rounds: int,
    yes: bool,
    strict: bool,
    junit: str | None,
    save: str | None,
    as_json: bool,
) -> None:
    """Map every path of a tool, and find the faults on the way.

    It sends valid input, learns the tool's questions as it goes, and shrinks each failure.
    """
    prepare_outputs({"--junit": junit, "--save": save}, [*chosen.inputs, *covered_by])
    recordings, source = chosen.recordings(), AnswerSource(given(answers, fields, ()), examples=True)
    covering = [each for one in load_sources(covered_by, history_store) for each in one.conversations]
    settings = ExploreSettings(source, budget, seed, workers, chosen.data, covering if covered_by else None)
    running: Explorations | None = None

    async def run(store: Store, server: Server) -> None:
        nonlocal running
        async with Workspace(store, options.limits(max_rounds), SignInAtTerminal()) as workspace:
            session = await workspace.connect(server)
            note_connection(session.connection)
            plans = exploration_plans(session, chosen.subjects(session, recordings, source), settings)
            ask_consent("exploration", plans, catalog(session.connection), yes, [_VARIED])
            running = Explorations(workspace, server, plans)
            await running.run(note_progress)

    show_long_waits()
    with Store(data_dir()) as store:
        server, cut_short, error = named_server(options, store), None, ""
        try:
            asyncio.run(run(store, server))
        except KeyboardInterrupt:
            cut_short, error = Exit.INTERRUPTED, "The exploration was stopped before its end."
        except UnreachableError as unreachable:
            cut_short, error = Exit.UNREACHABLE, with_flags(unreachable)
        except InputError as refusal:
            if not (running and any(found.runs for found in running.maps)):
                raise
            cut_short, error = Exit.USAGE, with_flags(refusal)
        finally:
            end_progress()
        maps, naming = running.redacted() if running else [], _naming(server)
        if as_json:
            say_json(maps_json(maps, naming) | ({"error": {"message": error}} if error else {}))
        elif maps:
            say_maps(maps, naming)
        if error:
            note(("Error: ", "bad"), error)
        elif unused := unused_flags(source):
            note(("Not used: ", "ask"), unused)
        if outcome_of_maps(maps, strict) == "passed" != outcome_of_maps(maps, strict=True):
            note(STRICT_HINT)
        if junit:
            cases = list(junit_cases(maps, strict, naming, error)) or [
                Case("mrtr explore", "connect", "error", error)
            ]
            write_file(junit, junit_xml("mrtr explore", hiding(source.secrets, cases)))
        if save and cut_short:
            note(f"The exploration did not finish, so {save} was left as it is.")
        elif save and (
            suites := [
                suite_of(store.conversations.get(found.conversation_id), found)
                for found in maps
                if found.suite
            ]
        ):
            write_file(save, export_trace(suites, also=sorted(text for _, text in source.secrets)))
            note(f"Wrote {counted(sum(len(found.suite) for found in maps), 'branch')} to {save}.")
        click.get_current_context().exit(cut_short or EXITS[outcome_of_maps(maps, strict)])


def _naming(server: Server) -> str:
    """Names the server at the end of a command, without its credentials."""
    if server.command and not server.id:
        return f"-- {address_of(server)}"
    return f"-t {shlex.quote(server.name if server.id else address_of(server))}"
