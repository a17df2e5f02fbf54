"""`mrtr check`."""

import asyncio

import click

from inspector.answers.source import AnswerSource
from inspector.app.check_plans import CheckSettings, plans_for
from inspector.app.checking import Checks, outcome_of_checks
from inspector.app.client_table import add_clients, chosen_clients, refuse_if_acting
from inspector.app.exporting import export_runs
from inspector.app.purposes import PURPOSES
from inspector.app.servers import ServerOptions
from inspector.app.workspace import Workspace
from inspector.check.clients.markdown import clients_markdown
from inspector.check.plan import BUDGET
from inspector.cli.answering import answer_option, given, set_option, then_option, unused_flags
from inspector.cli.check.choosing import Chosen, choosing_options
from inspector.cli.check.clients import also_run_as, clients_option, markdown_option, say_clients
from inspector.cli.check.consent import also_called, ask_consent
from inspector.cli.check.options import running_options
from inspector.cli.check.results import checks_json, junit_cases
from inspector.cli.check.text import STRICT_HINT, end_progress, note_progress, say_checks
from inspector.cli.exits import EXITS, Exit
from inspector.cli.files import prepare_outputs
from inspector.cli.junit import Case, hiding, junit_xml
from inspector.cli.live import show_long_waits
from inspector.cli.options import data_dir
from inspector.cli.prompts import SignInAtTerminal
from inspector.cli.reports import note_connection
from inspector.cli.server import named_server
from inspector.cli.terminal import note, say_json
from inspector.client.transports.addresses import checked_url
from inspector.errors import UnreachableError
from inspector.files.disk import write_file
from inspector.flags import with_flags
from inspector.lines import counted
from inspector.protocol.catalog import catalog
from inspector.protocol.wire.headers import parse_lines
from inspector.store import Store


@click.command(short_help=PURPOSES["check"])
@choosing_options
@answer_option
@set_option
@then_option
@click.option(
    "--state-lifetime",
    "lifetime",
    metavar="SECONDS",
    type=float,
    help="Also wait this long, and try the expired state.",
)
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
@clients_option
@markdown_option
@running_options(saved="with every try")
def check(
    options: ServerOptions,
    chosen: Chosen,
    answers: tuple[str, ...],
    fields: tuple[str, ...],
    then: tuple[str, ...],
    lifetime: float | None,
    second: str | None,
    identity_headers: tuple[str, ...],
    identity_server: str | None,
    budget: int | None,
    client_names: list[str],
    markdown: str | None,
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
    if second is not None:
        checked_url(second)
    if markdown and not client_names:
        raise click.UsageError("--markdown writes the table of clients, so add --clients.")
    clients = chosen_clients(client_names, data_dir())
    prepare_outputs({"--junit": junit, "--save": save, "--markdown": markdown}, chosen.inputs)
    recordings = chosen.recordings()
    source, headers = AnswerSource(given(answers, fields, then), examples=True), parse_lines(identity_headers)
    running: Checks | None = None

    async def run(store: Store) -> None:
        nonlocal running
        server = named_server(options, store)
        refuse_if_acting(server.profile, clients)
        saved = None if identity_server is None else store.servers.named(identity_server)
        async with Workspace(store, options.limits(max_rounds), SignInAtTerminal()) as workspace:
            session = await workspace.connect(server)
            note_connection(session.connection)
            settings = CheckSettings(
                source, budget, second, headers, saved, data=chosen.data, lifetime=lifetime
            )
            plans = plans_for(session, chosen.subjects(session, recordings, source), settings)
            ask_consent(
                "check",
                plans,
                catalog(session.connection),
                yes,
                [*also_called(plans, catalog(session.connection)), *also_run_as(clients)],
            )
            running = Checks(workspace, server, plans)
            await running.run(note_progress)
            for plan, checked in zip(plans, running.results, strict=True):
                await add_clients(workspace, server, checked.report, clients, plan.setup)

    show_long_waits()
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
        checks = running.redacted() if running else []
        if as_json:
            say_json(checks_json(checks) | ({"error": {"message": error}} if error else {}))
        elif checks:
            say_checks(checks, error)
            say_clients([checked.report for checked in checks])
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
            note(STRICT_HINT)
        if junit:
            cases = list(junit_cases(reports, strict, error)) or [
                Case("mrtr check", "connect", "error", error)
            ]
            write_file(junit, junit_xml("mrtr check", hiding(source.secrets, cases)))
        if cut_short and (save or markdown):
            note(f"The check did not finish, so {save or markdown} was left as it is.")
            save = markdown = None
        if markdown and any(report.clients for report in reports):
            write_file(markdown, clients_markdown(reports).encode())
        if save and (recorded := [checked.conversation for checked in checks if checked.conversation]):
            write_file(save, export_runs(recorded, also=sorted(text for _, text in source.secrets)))
        click.get_current_context().exit(cut_short or EXITS[outcome_of_checks(reports, strict)])
