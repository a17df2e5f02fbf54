"""`mrtr check`."""

import asyncio

import click

from inspector.answers.source import AnswerSource
from inspector.app.check_plans import CheckSettings, listed_subjects, plans_for, recorded_subjects
from inspector.app.checking import Checks, outcome_of_checks
from inspector.app.exporting import export_runs
from inspector.app.servers import ServerOptions
from inspector.app.sources import load_trace
from inspector.app.workspace import Workspace
from inspector.check.check import BUDGET
from inspector.cli.answering import answer_option, given, set_option, then_option, unused_flags
from inspector.cli.check.consent import ask_consent
from inspector.cli.check.results import checks_json, junit_cases
from inspector.cli.check.text import end_progress, note_progress, say_checks
from inspector.cli.exits import EXITS, Exit
from inspector.cli.files import history_store, prepare_outputs
from inspector.cli.junit import Case, junit_xml
from inspector.cli.options import (
    data_dir,
    data_dir_option,
    json_object,
    json_option,
    kind_of,
    max_rounds_option,
)
from inspector.cli.prompts import SignInAtTerminal
from inspector.cli.reports import note_connection
from inspector.cli.server import named_server, server_options
from inspector.cli.terminal import note, say_json
from inspector.client.transports.addresses import checked_url
from inspector.errors import UnreachableError
from inspector.files.disk import write_file
from inspector.flags import with_flags
from inspector.lines import counted
from inspector.protocol.catalog import catalog
from inspector.protocol.wire.headers import parse_lines
from inspector.protocol.wire.jsontext import JsonObject
from inspector.store import Store

_FILE = click.Path(dir_okay=False)


@click.command()
@click.argument("names", metavar="NAME...", nargs=-1)
@click.option("--all", "everything", is_flag=True, help="Check every tool, in place of NAME.")
@click.option(
    "--args",
    "arguments",
    metavar="JSON",
    callback=json_object,
    help="The arguments. Default: examples for those that are required.",
)
@click.option("--prompt", is_flag=True, help="NAME is a prompt.")
@click.option("--resource", is_flag=True, help="NAME is a resource's URI, or a template.")
@click.option("--from", "trace", metavar="TRACE", help="Take the call and its answers from a recording.")
@answer_option
@set_option
@then_option
@click.option("--second", metavar="URL", help="A second instance of the server. It gets the same headers.")
@click.option(
    "--as-header",
    "identity_headers",
    metavar="'NAME: VALUE'",
    multiple=True,
    help="A second identity, such as another user's Authorization.",
)
@click.option(
    "--as-server",
    "identity_server",
    metavar="NAME",
    help="A second identity: a saved server with the same URL.",
)
@click.option(
    "--budget", metavar="N", type=click.IntRange(1), help=f"The most runs of each tool. Default: {BUDGET}."
)
@max_rounds_option
@click.option("--yes", is_flag=True, help="Agree to the calls without being asked.")
@click.option("--strict", is_flag=True, help="Exit with 1 on warnings too.")
@click.option("--junit", metavar="FILE", type=_FILE, help="Also write a JUnit report.")
@click.option("--save", metavar="FILE", type=_FILE, help="Also write a trace file with every try.")
@json_option
@server_options
@data_dir_option
def check(
    options: ServerOptions,
    names: tuple[str, ...],
    everything: bool,
    arguments: JsonObject | None,
    prompt: bool,
    resource: bool,
    trace: str | None,
    answers: tuple[str, ...],
    fields: tuple[str, ...],
    then: tuple[str, ...],
    second: str | None,
    identity_headers: tuple[str, ...],
    identity_server: str | None,
    budget: int | None,
    max_rounds: int,
    yes: bool,
    strict: bool,
    junit: str | None,
    save: str | None,
    as_json: bool,
) -> None:
    """Find the mistakes that only a second try shows.

    It makes one good run of each tool, then runs it many times more, with one thing varied each time.
    """
    kind = kind_of(prompt, resource)
    if trace is not None and (everything or prompt or resource or arguments is not None):
        raise click.UsageError("--from gives the call, so leave out --all, --args, --prompt and --resource.")
    if trace is None and bool(names) == everything:
        raise click.UsageError("Name what to check in one way: NAME..., --all or --from TRACE.")
    if arguments is not None and len(names) != 1:
        raise click.UsageError("--args goes with a single NAME.")
    if second is not None:
        checked_url(second)
    prepare_outputs({"--junit": junit, "--save": save}, [trace] if trace else [])
    recordings = [] if trace is None else load_trace(trace, history_store)
    source, headers = AnswerSource(given(answers, fields, then), examples=True), parse_lines(identity_headers)
    running: Checks | None = None

    async def run(store: Store) -> None:
        nonlocal running
        server = named_server(options, store)
        saved = None if identity_server is None else store.servers.named(identity_server)
        async with Workspace(store, options.limits(max_rounds), SignInAtTerminal()) as workspace:
            session = await workspace.connect(server)
            note_connection(session.connection)
            subjects = (
                recorded_subjects(session, recordings, names, source)
                if recordings
                else listed_subjects(
                    catalog(session.connection),
                    kind,
                    names,
                    arguments,
                    lambda why: note((with_flags(why), "ask")),
                )
            )
            plans = plans_for(session, subjects, CheckSettings(source, budget, second, headers, saved))
            ask_consent(plans, catalog(session.connection), yes)
            running = Checks(workspace, server, plans)
            await running.run(note_progress)

    with Store(data_dir()) as store:
        cut_short, error = None, ""
        try:
            asyncio.run(run(store))
        except KeyboardInterrupt:
            cut_short, error = Exit.INTERRUPTED, "The check was stopped before its end."
        except UnreachableError as unreachable:
            cut_short, error = Exit.UNREACHABLE, with_flags(unreachable)
        finally:
            end_progress()
        checks = running.results if running else []
        if as_json:
            say_json(checks_json(checks) | ({"error": {"message": error}} if error else {}))
        elif checks:
            say_checks(checks, error)
        if error:
            note(("Error: ", "bad"), error)
        elif unused := unused_flags(source):
            note(("Not used: ", "ask"), unused)
        reports = [checked.report for checked in checks]
        if any(report.capped for report in reports):
            note(
                (
                    f"Stopped at the limit of {counted(max_rounds, 'round')}. Raise it with --max-rounds.",
                    "ask",
                )
            )
        if outcome_of_checks(reports, strict) == "passed" != outcome_of_checks(reports, strict=True):
            note(("Warnings do not change the exit code. To fail on them, add --strict.", "faint"))
        if junit:
            cases = list(junit_cases(reports, strict, error)) or [
                Case("mrtr check", "connect", "error", error)
            ]
            write_file(junit, junit_xml("mrtr check", cases))
        if save and (recorded := [checked.conversation for checked in checks if checked.conversation]):
            write_file(save, export_runs(recorded, also=sorted(text for _, text in source.secrets)))
        click.get_current_context().exit(cut_short or EXITS[outcome_of_checks(reports, strict)])
