"""`mrtr check`."""

import asyncio
from dataclasses import replace

import click

from inspector.check.check import BUDGET, Check, Plan
from inspector.check.report import Report
from inspector.check.stored import save_report
from inspector.cli.answering import Answering
from inspector.cli.check.plans import Wanted, ask_consent, plans_for
from inspector.cli.check.results import Checked, checks_json, exit_code, junit_cases
from inspector.cli.check.text import end_progress, note_progress, say_checks
from inspector.cli.choosing import CommandChoices
from inspector.cli.exits import Exit
from inspector.cli.files import prepare_outputs, write_file
from inspector.cli.junit import Case, junit_xml
from inspector.cli.loading import load_trace
from inspector.cli.options import data_dir, data_dir_option, json_object, json_option
from inspector.cli.reports import note_connection
from inspector.cli.server import ServerOptions, server_options
from inspector.cli.signing_in import OfferingSessions
from inspector.cli.terminal import note, say_json
from inspector.client.session import Session
from inspector.client.transports.addresses import checked_url
from inspector.errors import InputError, UnreachableError
from inspector.files.exporting import export_trace
from inspector.flags import with_flags
from inspector.protocol.catalog import Kind, catalog
from inspector.protocol.model import Round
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
@click.option(
    "--answer",
    "answers",
    metavar="KEY=JSON",
    multiple=True,
    help="A whole answer in the good run; also KEY=accept.",
)
@click.option("--set", "fields", metavar="FIELD=VALUE", multiple=True, help="Fill this field in any form.")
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
    second: str | None,
    identity_headers: tuple[str, ...],
    identity_server: str | None,
    budget: int | None,
    yes: bool,
    strict: bool,
    junit: str | None,
    save: str | None,
    as_json: bool,
) -> None:
    """Find the mistakes that only a second try shows.

    It makes one good run of each tool, then runs it many times more, with one thing varied each time.
    """
    if prompt and resource:
        raise click.UsageError("Use --prompt or --resource, not both.")
    if trace is not None and (everything or prompt or resource or arguments is not None):
        raise click.UsageError("--from gives the call, so leave out --all, --args, --prompt and --resource.")
    if trace is None and bool(names) == everything:
        raise click.UsageError("Name what to check in one way: NAME..., --all or --from TRACE.")
    if arguments is not None and len(names) != 1:
        raise click.UsageError("--args goes with a single NAME.")
    if second is not None:
        checked_url(second)
    prepare_outputs({"--junit": junit, "--save": save}, [trace] if trace else [])
    kind: Kind = "prompt" if prompt else "resource" if resource else "tool"
    recordings, headers = [] if trace is None else load_trace(trace), parse_lines(identity_headers)
    wanted = Wanted(names, kind, arguments, recordings, second, budget, headers, identity_server)
    answering = Answering(answers, fields, auto=True, attended=False)
    choices = CommandChoices(answering)

    with Store(data_dir()) as store:
        run = _Run(store, options, choices)
        checks = run.finish(wanted, yes)
    if as_json:
        say_json(checks_json(checks) | ({"error": {"message": run.error}} if run.error else {}))
    elif checks:
        say_checks(checks)
    if run.error:
        note(("Error: ", "bad"), run.error)
    elif answering.unused:
        note(("Not used: ", "ask"), ", ".join(answering.unused))
    if exit_code(checks, strict) is Exit.OK and exit_code(checks, strict=True) is not Exit.OK:
        note(("Warnings do not change the exit code. To fail on them, add --strict.", "faint"))
    if junit:
        cases = list(junit_cases(checks, strict)) or [Case("mrtr check", "connect", "error", run.error)]
        write_file(junit, junit_xml("mrtr check", cases))
    if save and (recorded := [each.conversation for each in checks if each.conversation]):
        write_file(save, export_trace(recorded, also=sorted(text for _, text in choices.secrets)))
    click.get_current_context().exit(run.cut_short or exit_code(checks, strict))


class _Run:
    """However it ends, what was found until then is kept."""

    def __init__(self, store: Store, options: ServerOptions, choices: CommandChoices) -> None:
        self._store = store
        self._options = options
        self._choices = choices
        self._checks: list[Check] = []
        self.cut_short: Exit | None = None
        self.error = ""

    def finish(self, wanted: Wanted, consent: bool) -> list[Checked]:
        try:
            asyncio.run(self._run(wanted, consent))
        except KeyboardInterrupt:
            self.cut_short, self.error = Exit.INTERRUPTED, "The check was stopped before its end."
        except UnreachableError as error:
            self.cut_short, self.error = Exit.UNREACHABLE, with_flags(error)
        finally:
            end_progress()
        reports = [each.report for each in self._checks]
        _keep_list_findings_once(reports)
        return [
            Checked(each, self._store.conversations.find(each.conversation_id), self.error)
            for each in reports
        ]

    async def _run(self, wanted: Wanted, consent: bool) -> None:
        server = self._options.server(self._store)
        if wanted.second and server.command:
            raise InputError("--second is for a URL. For a command, a second process is started anyway.")
        saved = None if wanted.identity_server is None else self._store.servers.named(wanted.identity_server)
        async with OfferingSessions(self._options.limits(), self._store.folder) as sessions:
            session = await sessions.get(server)
            note_connection(session.connection)
            plans = plans_for(wanted, session, self._choices, saved)
            ask_consent(plans, catalog(session.connection), consent)
            self._checks = list(map(self._check_of, plans))
            for number, plan in enumerate(plans):
                while (good := await self._good_run(number, session)) and await sessions.mended(server, good):
                    self._checks[number] = self._check_of(plan)

    async def _good_run(self, number: int, session: Session) -> Round | None:
        """Runs one check, and gives the last round of its good run."""
        check = self._checks[number]
        self._choices.begin_branch(session)
        try:
            await check.run(session)
        finally:
            if recorded := self._store.conversations.find(check.report.conversation_id):
                await save_report(self._store, check.report)
        return recorded.leaves()[0] if recorded else None

    def _check_of(self, plan: Plan) -> Check:
        made: Check = Check(self._store, plan, lambda result: note_progress(made.report, result))
        return made


def _keep_list_findings_once(reports: list[Report]) -> None:
    """They are about the server, and every tool's good run has them."""
    for report in reports[1:]:
        if report.results:
            good = report.results[0]
            report.results[0] = replace(good, findings=tuple(each for each in good.findings if each.round_id))
