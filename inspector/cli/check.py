"""`mrtr check` and `mrtr explore`, which are one command with different phases.

It reads the flags, asks for consent, runs the engine, and writes out what was found. A new flag needs only
this file: an option in `_SHARED` or `_CHECK_ONLY`, a member of `Flags`, and its use in `Flags.settings`.
"""

import asyncio
import shlex
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

import click

from inspector.answers.source import AnswerSource
from inspector.app.checking import (
    Check,
    CheckSettings,
    DataAccess,
    chosen_clients,
    listed_subjects,
    plan_for,
    project_settings,
    recorded_subjects,
    suite_of,
)
from inspector.app.project import Project
from inspector.app.purposes import PURPOSES
from inspector.app.replaying import ReplayReport, ReplayRequest, replay
from inspector.app.reports import report_format, written_report
from inspector.app.servers import ServerOptions
from inspector.app.sharing import export_runs, export_trace
from inspector.app.sources import Source, load_sources, load_trace
from inspector.app.workspace import Workspace
from inspector.check.clients import ChosenClients, clients_markdown
from inspector.check.plan import BUDGET, Harm, Plan, Subject, harm_of
from inspector.check.report import Command, Summary
from inspector.cli import prompts
from inspector.cli.answering import answer_option, given, set_option, then_option, unused_flags
from inspector.cli.check_report import Progress, junit_cases, say_summary, summary_json
from inspector.cli.exits import EXITS, Exit
from inspector.cli.files import history_store, prepare_outputs
from inspector.cli.live import show_long_waits
from inspector.cli.options import (
    data_dir,
    data_dir_option,
    json_object,
    json_option,
    kind_of,
    max_rounds_option,
    with_options,
)
from inspector.cli.replay import junit_case, report_json, show_branch
from inspector.cli.reports import Case, junit_xml, masked_cases, note_connection
from inspector.cli.server import current_project, is_given, named_server, server_options
from inspector.cli.terminal import note, say, say_json, wrapped
from inspector.client.profiles.files import ALL
from inspector.client.session import Session
from inspector.client.transports.addresses import checked_url
from inspector.errors import InputError, UnreachableError
from inspector.files.disk import write_file
from inspector.flags import with_flags
from inspector.lines import Line, Part, counted
from inspector.protocol.catalog import Catalog, catalog
from inspector.protocol.model import Call, Conversation, Server
from inspector.protocol.reading import call_of
from inspector.protocol.summary import clip
from inspector.protocol.wire.headers import parse_lines
from inspector.protocol.wire.jsontext import JsonObject, as_object
from inspector.secrets.credentials import address_of, start_of
from inspector.store import Store

# The flags.


_FILE = click.Path(dir_okay=False)


@dataclass(frozen=True)
class Flags:
    """The values of the command's flags. The members with defaults are flags that only `check` has."""

    command: Command
    # The project file, if there is one, with the server flags laid over it.
    project: Project
    names: tuple[str, ...]
    everything: bool
    arguments: JsonObject | None
    arguments_for: dict[str, JsonObject]
    prompt: bool
    resource: bool
    trace: str | None
    answers: tuple[str, ...]
    fields: tuple[str, ...]
    setup: str | None
    budget: int
    seed: int
    workers: int
    covered_by: tuple[str, ...]
    tries: tuple[str, ...]
    skipped_tries: tuple[str, ...]
    max_rounds: int
    yes: bool
    strict: bool
    verbose: bool
    junit: str | None
    report: str | None
    save: str | None
    as_json: bool
    then: tuple[str, ...] = ()
    lifetime: float | None = None
    second: str | None = None
    identity_headers: tuple[str, ...] = ()
    identity_server: str | None = None
    client_names: Sequence[str] = ()
    markdown: str | None = None

    def __post_init__(self) -> None:
        kind_of(self.prompt, self.resource)
        listed = self.everything or self.prompt or self.resource or self.arguments_for
        if self.trace is not None and (listed or self.arguments is not None):
            flags = "--all, --args, --args-for, --prompt and --resource"
            raise click.UsageError(f"--from gives the call, so leave out {flags}.")
        if self.names and self.everything:
            raise click.UsageError(f"Name what to {self.command} in one way: NAME..., --all or --from TRACE.")
        if self.arguments is not None and (len(self.names) != 1 or self.arguments_for):
            raise click.UsageError(
                "--args goes with a single NAME. For several, use --args-for NAME=JSON alone."
            )
        if "" in (self.server.effects, self.server.effects_command, self.setup):
            raise click.UsageError("--effects, --effects-command and --setup cannot be empty.")
        if self.markdown and not self.client_names:
            raise click.UsageError("--markdown writes the table of clients, so add --clients.")
        if self.second is not None:
            checked_url(self.second)
        if self.report:
            report_format(self.report)

    @classmethod
    def of(cls, command: Command, values: dict[str, Any]) -> "Flags":
        """Builds the flags from click's values.

        The project file fills in `--strict`, `--max-rounds` and `--clients` if they were not given. Its other
        settings are applied by `settings`.
        """
        project = current_project()
        in_file: dict[str, Any] = {
            "strict": project.strict,
            "max_rounds": project.max_rounds,
            "client_names": project.client_names,
        }
        unsaid = {
            name: value for name, value in in_file.items() if value and name in values and not is_given(name)
        }
        return cls(command, project, **values | unsaid)

    @property
    def server(self) -> ServerOptions:
        return self.project.server

    @cached_property
    def traces(self) -> list[str]:
        """Returns the project's trace files, which a `mrtr check` that names nothing replays first."""
        is_narrowed = self.names or self.everything or self.prompt or self.resource or self.trace is not None
        return [] if is_narrowed or self.command != "check" else self.project.trace_files()

    @property
    def inputs(self) -> list[str]:
        """Returns the recordings that are read, which no output may overwrite."""
        return [*filter(None, [self.trace]), *self.covered_by]

    @property
    def outputs(self) -> dict[str, str | None]:
        return {
            "--junit": self.junit,
            "--report": self.report,
            "--save": self.save,
            "--markdown": self.markdown,
        }

    @cached_property
    def source(self) -> AnswerSource:
        return AnswerSource(given(self.answers, self.fields, self.then), examples=True)

    def settings(self, store: Store) -> CheckSettings:
        """Returns the project's check settings, overridden by the flags that were given."""
        sources = load_sources(self.covered_by, history_store)
        members = {
            "budget": self.budget,
            "seed": self.seed,
            "workers": self.workers,
            "second": self.second,
            "identity_headers": parse_lines(self.identity_headers),
            "identity_server": None
            if self.identity_server is None
            else store.servers.named(self.identity_server),
            "lifetime": self.lifetime,
            "tries": self.tries,
            "skipped_tries": self.skipped_tries,
        }
        return project_settings(
            self.project,
            store.servers,
            command=self.command,
            answers=self.source,
            data=DataAccess(
                self.server.effects or "", self.server.effects_command or "", self.setup or self.project.setup
            ),
            covered_by=[trace for source in sources for trace in source.conversations] if sources else None,
            **{name: value for name, value in members.items() if is_given(name)},
        )

    def recordings(self) -> list[Conversation]:
        """Loads the conversations that `--from` names."""
        return [] if self.trace is None else load_trace(self.trace, history_store)

    def subjects(self, session: Session, recordings: Sequence[Conversation]) -> list[Subject]:
        """Returns the calls to check: the recorded ones with `--from`, or else the listed ones."""
        if recordings:
            return recorded_subjects(session, recordings, self.names, self.source)
        arguments = self.arguments_for if self.arguments is None else {self.names[0]: self.arguments}
        kind = kind_of(self.prompt, self.resource)
        return listed_subjects(catalog(session.connection), kind, self.names, arguments, self.project)


def _by_name(ctx: click.Context, option: click.Parameter, pairs: tuple[str, ...]) -> dict[str, JsonObject]:
    """Parses the `NAME=JSON` values of `--args-for`."""
    found = {}
    for pair in pairs:
        # A resource's URI may hold an equals sign of its own.
        name, separator, text = pair.partition("={") if "={" in pair else pair.partition("=")
        if not (name and separator):
            raise click.BadParameter("""write it like 'NAME={"name": "value"}'.""")
        if name in found:
            raise click.BadParameter(f"“{name}” is given twice.")
        found[name] = json_object(ctx, option, separator[1:] + text) or {}
    return found


def _client_names(_ctx: click.Context, _option: click.Parameter, text: str | None) -> list[str]:
    """Splits the value of `--clients` at commas. An empty list stands for all clients."""
    return [] if text is None else [name.strip() for name in text.split(",") if name.strip()] or [ALL]


_SHARED = (
    click.argument("names", metavar="[NAME]...", nargs=-1),
    click.option(
        "--all",
        "everything",
        is_flag=True,
        help="Take every tool (or prompt, or resource), and do not replay the project's traces.",
    ),
    click.option(
        "--args",
        "arguments",
        metavar="JSON",
        callback=json_object,
        help="Some or all of the arguments. Values for the others are found automatically.",
    ),
    click.option(
        "--args-for",
        "arguments_for",
        metavar="NAME=JSON",
        multiple=True,
        callback=_by_name,
        help="The arguments for one of several names.",
    ),
    click.option("--prompt", is_flag=True, help="NAME is a prompt."),
    click.option("--resource", is_flag=True, help="NAME is a resource's URI, or a template."),
    click.option("--from", "trace", metavar="TRACE", help="Take the call and its answers from a recording."),
    answer_option,
    set_option,
    click.option("--setup", metavar="CMD", help="Reset the server's data with this command before each run."),
    click.option(
        "--budget",
        metavar="N",
        type=click.IntRange(1),
        default=BUDGET,
        help=f"The most runs of each tool. Default: {BUDGET}.",
    ),
    click.option(
        "--seed", metavar="N", type=int, default=0, help="The same seed gives the same runs. Default: 0."
    ),
    click.option(
        "--workers",
        metavar="N",
        type=int,
        default=1,
        help="Make up to 32 runs at once. Not with a probe or --setup. Default: 1.",
    ),
    click.option(
        "--covered-by", metavar="TRACE", multiple=True, help="Mark which arrows of the map these traces take."
    ),
    click.option("--try", "tries", metavar="NAME", multiple=True, help="Make only this try."),
    click.option("--skip-try", "skipped_tries", metavar="NAME", multiple=True, help="Leave this try out."),
    max_rounds_option,
    click.option("--yes", is_flag=True, help="Agree to the calls without being asked."),
    click.option("--strict/--no-strict", help="Exit with 1 on warnings too."),
    click.option(
        "--verbose", is_flag=True, help="Also print every try, each map and the info-level findings."
    ),
    click.option("--junit", metavar="FILE", type=_FILE, help="Also write a JUnit report."),
    click.option(
        "--report",
        metavar="FILE",
        type=_FILE,
        help="Also write the report: as HTML for .html, or as Markdown for .md or no suffix.",
    ),
    click.option(
        "--save", metavar="FILE", type=_FILE, help="Also write the runs as a trace file, to replay."
    ),
    json_option,
)
_CHECK_ONLY = (
    then_option,
    click.option(
        "--state-lifetime",
        "lifetime",
        metavar="SECONDS",
        type=float,
        help="Also wait this long, up to 3600, for each tool's state to expire, and then send it.",
    ),
    click.option(
        "--second", metavar="URL", help="A second instance of the server. It gets the same headers."
    ),
    click.option(
        "--as-header",
        "identity_headers",
        metavar="'NAME: VALUE'",
        multiple=True,
        help="A second identity, such as another user's Authorization.",
    ),
    click.option(
        "--as-server",
        "identity_server",
        metavar="NAME",
        help="A second identity: a saved server with the same URL.",
    ),
    click.option(
        "--clients",
        "client_names",
        metavar="[NAME,...]",
        is_flag=False,
        flag_value=ALL,
        callback=_client_names,
        help="Also run as each known client, or as these, on top of the budget. Put it after the tool names.",
    ),
    click.option("--markdown", metavar="FILE", type=_FILE, help="Write the table of clients for a README."),
)


def options_of(command: Command) -> Callable[[Callable[..., None]], Callable[..., None]]:
    """Returns the decorator that adds all the flags of that command."""
    options = (*_SHARED, *(_CHECK_ONLY if command == "check" else ()), server_options, data_dir_option)
    return lambda function: with_options(function, options)


# The commands.

_NOUNS = {"check": "check", "explore": "exploration"}
_HARMS: dict[Harm, Part] = {
    "read-only": "marked read-only",
    "additive": ("marked as changing things, but not destructive", "ask"),
    "destructive": ("marked DESTRUCTIVE", "bad"),
    "unknown": ("may be DESTRUCTIVE, as no hint says otherwise", "bad"),
}


@click.command(short_help=PURPOSES["check"])
@options_of("check")
def check(_options: ServerOptions, **values: Any) -> None:
    """Find the bugs in how a tool asks, and in what it does with the answers.

    It finds arguments that make each tool ask, then runs it many times, with one thing varied each time.
    With no NAME, it replays the project's traces and then checks every tool.
    """
    _run(Flags.of("check", values))


@click.command(short_help=PURPOSES["explore"])
@options_of("explore")
def explore(_options: ServerOptions, **values: Any) -> None:
    """Map every path of a tool, and find the faults on the way.

    It is a check that sends only valid input, and that prints each tool's map.
    """
    _run(Flags.of("explore", values))


def _run(flags: Flags) -> None:
    """Runs the check or the exploration, and exits. What was found is reported even if it is cut short."""
    prepare_outputs(flags.outputs, flags.inputs)
    recordings, progress = flags.recordings(), Progress()
    sources = load_sources(flags.traces)
    running: Check | None = None
    replayed: ReplayReport | None = None

    async def run() -> None:
        nonlocal running, replayed
        limits = flags.server.limits(flags.max_rounds)
        async with Workspace(store, limits, prompts.SignInAtTerminal()) as workspace:
            session = await workspace.connect(server)
            note_connection(session.connection)
            plan = plan_for(session, flags.subjects(session, recordings), settings)
            for line in (*_planned_calls(plan, catalog(session.connection), clients), *_whose_data(server)):
                note(*wrapped(line))
            if sources:
                note(*wrapped((_planned_replays(sources),)))
            if not flags.yes:
                _ask_consent()
            if sources:
                replayed = await _replay(workspace, server, sources, flags)
            running = Check(workspace, server, plan, clients)
            await running.run(progress.show)

    show_long_waits()
    with Store(data_dir()) as store:
        settings, server = flags.settings(store), named_server(flags.server, store)
        clients = chosen_clients(flags.client_names, data_dir(), server.profile)
        cut_short, error = None, ""
        try:
            asyncio.run(run())
        except KeyboardInterrupt:
            cut_short, error = Exit.INTERRUPTED, f"The {_NOUNS[flags.command]} was stopped before its end."
        except UnreachableError as unreachable:
            cut_short, error = Exit.UNREACHABLE, with_flags(unreachable)
        except InputError as refusal:
            if not replayed and not (running and any(report.runs for report in running.summary.reports)):
                raise
            cut_short, error = Exit.USAGE, with_flags(refusal)
        finally:
            progress.end()
        summary = running.redacted() if running else Summary([])
        _print_results(flags, summary, replayed, _server_flags(server), error)
        if server.program and not server.copy and any(report.lacked_data for report in summary.reports):
            note(*wrapped(("With --copy, the data in the server's folder is reset when it runs out.",)))
        _write_files(flags, summary, replayed, _server_flags(server), error, store)
        outcomes = (summary.outcome(flags.strict), replayed.outcome if replayed else "passed")
        click.get_current_context().exit(cut_short or max(EXITS[outcome] for outcome in outcomes))


async def _replay(
    workspace: Workspace, server: Server, sources: Sequence[Source], flags: Flags
) -> ReplayReport:
    request = ReplayRequest(
        server,
        sources,
        setup=flags.setup or "",
        as_recorded=flags.server.as_client is None,
        project=flags.project,
    )
    return await replay(workspace, request, partial(show_branch, as_json=flags.as_json))


def _planned_replays(sources: Sequence[Source]) -> str:
    """Returns the sentence that tells the user which calls the project's traces will make."""
    calls = (call_of(call, call.rounds[0]) for source in sources for call in source.conversations)
    helpers = (
        name
        for source in sources
        for call in source.conversations
        for fault in call.faults
        for name in fault.helpers
    )
    names = ", ".join(clip(name, 80) for name in dict.fromkeys((*(call.target for call in calls), *helpers)))
    return f"  Before that, it replays the project's {counted(len(sources), 'trace')}, with calls of {names}."


def _planned_calls(plan: Plan, offered: Catalog, clients: ChosenClients) -> Iterator[Line]:
    """Yields lines that name everything that may be called, for the user to read before agreeing."""
    total = counted(plan.budget * len(plan.subjects), "run")
    yield ((f"This {_NOUNS[plan.command]} makes real calls: at most {total}.", "strong"),)
    for call in (subject.call for subject in plan.subjects):
        arguments = as_object(call.arguments)
        shown = f" with {clip(', '.join(arguments), 60)}" if arguments else ""
        yield f"  {clip(call.target, 80)}{shown}: at most {plan.budget}; ", _harm_hint(call, offered)
    yield (
        "  Arguments and answers, including those that you gave, are varied to the limits of their schemas.",
    )
    yield ("  When test data runs out, more calls of these tools may be made to find or make some.",)
    if readers := ", ".join(clip(reader.name, 80) for reader in plan.readers(offered)):
        purpose = "find arguments" if plan.probe else "find arguments and to see changes"
        yield (f"  These read-only tools and resources are read, to {purpose}: {readers}.",)
    if plan.command == "check" and any(plan.other_tools(subject.call, offered) for subject in plan.subjects):
        yield ("  A tool's state may also be sent to the other tools above.",)
    earlier = (call_of(trace, trace.rounds[0]) for subject in plan.subjects for trace in subject.earlier)
    for call in {(call.method, call.target): call for call in earlier}.values():
        yield f"  The scenario's {clip(call.target, 80)} is called before a run: ", _harm_hint(call, offered)
    if plan.second:
        yield (f"  Retries also go to {plan.second.url}, with the same headers.",)
    if plan.identity:
        yield ("  Some of the runs are made as the second identity.",)
    if clients.profiles:
        chosen = counted(len(clients.profiles), "client")
        yield (f"  Running as {chosen} adds up to {clients.most_runs} runs for each tool.",)
    if plan.probe and isinstance(plan.probe.source, Call):
        yield (
            f"  Around each round, {clip(plan.probe.name, 80)} is read: ",
            _harm_hint(plan.probe.source, offered),
        )
    elif plan.probe:
        yield ("  Your effects command runs around each round.",)
    if plan.setup:
        yield ("  Your setup command runs before each run.",)


def _whose_data(server: Server) -> Iterator[Line]:
    """Yields a line that says whether the calls change the user's own data or a scratch copy.

    There is none for a server that the inspector does not start, as that cannot have a copy.
    """
    outside = "Data outside the folder, such as a database server or an API, is not isolated."
    if server.copy:
        yield (f"  It works in a scratch copy of the server's folder. {outside}",)
    elif server.program:
        yield (f"  It works on your own data. With --copy, the server's folder stays untouched. {outside}",)


def _harm_hint(call: Call, offered: Catalog) -> Part:
    """Returns how harmful the call may be, going by the tool's annotations."""
    if call.method != "tools/call":
        return "a prompt" if call.method == "prompts/get" else "a resource"
    return _HARMS[harm_of(offered.entry_for(call))]


def _ask_consent() -> None:
    """Asks at the terminal whether to make the calls, and raises InputError unless the user agrees."""
    if not prompts.possible():
        raise InputError("Nothing was called. To agree to these calls, add --yes.")
    try:
        reply = prompts.read_line("Go ahead? [y/N] ")
    except EOFError:
        reply = ""
    if reply.strip().lower() not in ("y", "yes"):
        raise InputError("Nothing was called, as you did not agree.")


def _server_flags(server: Server) -> str:
    """Returns the flags that name this server in a suggested command, without its credentials.

    They are empty for a project's server, which commands find by themselves.
    """
    if server.project:
        return ""
    flags = "--copy " if server.copy else ""
    if server.command and not server.id:
        return f"{flags}-- {address_of(server)}"
    flags += f"--start {shlex.quote(start_of(server))} " if server.start else ""
    return f"{flags}-t {shlex.quote(server.name if server.id else address_of(server))}"


def _print_results(
    flags: Flags, summary: Summary, replayed: ReplayReport | None, server_flags: str, error: str
) -> None:
    if flags.as_json:
        members = summary_json(summary, server_flags) | {"replay": replayed and report_json(replayed)}
        say_json(members | ({"error": {"message": error}} if error else {}))
    else:
        if summary.reports:
            say_summary(summary, server_flags, flags.verbose, finished=not error)
        if replayed:
            say(
                (
                    f"The project's traces have {replayed.totals}",
                    "strong" if replayed.outcome == "passed" else "bad",
                )
            )
    if error:
        note(("Error: ", "bad"), error)
    elif unused := unused_flags(flags.source):
        note(("Not used: ", "ask"), unused)
    if not error and summary.outcome(flags.strict) == "passed" != summary.outcome(strict=True):
        note(("Warnings do not change the exit code. To fail on them, add --strict.", "faint"))


def _write_files(
    flags: Flags, summary: Summary, replayed: ReplayReport | None, server_flags: str, error: str, store: Store
) -> None:
    """Writes the files that the flags ask for. An unfinished check writes only its reports."""
    if flags.junit:
        title = f"mrtr {flags.command}"
        cases = list(junit_cases(summary, flags.strict, server_flags, error)) or [
            Case(title, "connect", "error", error)
        ]
        replays = map(junit_case, replayed.branches if replayed else ())
        write_file(flags.junit, junit_xml(title, masked_cases(flags.source.secrets, [*replays, *cases])))
    if flags.report:
        write_file(flags.report, written_report(report_format(flags.report), summary, replayed, error))
    if error or any(report.unreachable for report in summary.reports):
        for name in filter(None, (flags.save, flags.markdown)):
            note(f"The {_NOUNS[flags.command]} did not finish, so {name} was left as it is.")
        return
    if flags.markdown and any(report.clients for report in summary.reports):
        write_file(flags.markdown, clients_markdown(summary.reports).encode())
    if flags.save:
        _save_trace(flags, flags.save, summary, store)


def _save_trace(flags: Flags, file: str, summary: Summary, store: Store) -> None:
    """Saves every try of a check, or the few branches of an exploration that take every arrow."""
    secrets = sorted(text for _, text in flags.source.secrets)
    stored = [
        (runs, report)
        for report in summary.reports
        if (runs := store.conversations.find(report.conversation_id))
    ]
    if flags.command == "check" and stored:
        write_file(file, export_runs([runs for runs, _ in stored], also=secrets))
    elif suites := [suite_of(runs, report) for runs, report in stored if report.suite]:
        write_file(file, export_trace(suites, also=secrets))
        note(f"Wrote {counted(sum(len(report.suite) for _, report in stored), 'branch')} to {file}.")
    else:
        note(f"There is no run to save, so {file} was left as it is.")
