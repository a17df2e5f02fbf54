"""Runs `mrtr check` and `mrtr explore`: asks for consent, runs the engine, and writes what it found."""

import asyncio
import shlex
from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any

import click

from inspector.app.check_plans import chosen_clients, plan_for
from inspector.app.checking import Check, suite_of
from inspector.app.exporting import export_runs, export_trace
from inspector.app.purposes import PURPOSES
from inspector.app.replaying import ReplayReport, ReplayRequest, replay
from inspector.app.report_files import report_format, written_report
from inspector.app.servers import ServerOptions
from inspector.app.sources import Source, load_sources
from inspector.app.workspace import Workspace
from inspector.check.clients.markdown import clients_markdown
from inspector.check.clients.running import ChosenClients
from inspector.check.plan import Harm, Plan, harm_of
from inspector.check.report import Summary
from inspector.cli import prompts
from inspector.cli.answering import unused_flags
from inspector.cli.check.options import Flags, options_of
from inspector.cli.check.results import junit_cases, summary_json
from inspector.cli.check.text import Progress, say_summary
from inspector.cli.exits import EXITS, Exit
from inspector.cli.files import prepare_outputs
from inspector.cli.junit import Case, hiding, junit_xml
from inspector.cli.live import show_long_waits
from inspector.cli.options import data_dir
from inspector.cli.replay.verdicts import junit_case, report_json, show_branch
from inspector.cli.reports import note_connection
from inspector.cli.server import named_server
from inspector.cli.terminal import note, say, say_json, wrapped
from inspector.errors import InputError, UnreachableError
from inspector.files.disk import write_file
from inspector.flags import with_flags
from inspector.lines import Line, Part, counted
from inspector.protocol.catalog import Catalog, catalog
from inspector.protocol.model import Call, Server
from inspector.protocol.reading import call_of
from inspector.protocol.summary import clip
from inspector.protocol.wire.jsontext import as_object
from inspector.secrets.credentials import address_of, start_of
from inspector.store import Store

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
        _print_results(flags, summary, replayed, _naming(server), error)
        if server.program and not server.copy and any(report.lacked_data for report in summary.reports):
            note(*wrapped(("With --copy, the data in the server's folder is reset when it runs out.",)))
        _write_files(flags, summary, replayed, _naming(server), error, store)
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
    """Names everything that may be called."""
    total = counted(plan.budget * len(plan.subjects), "run")
    yield ((f"This {_NOUNS[plan.command]} makes real calls: at most {total}.", "strong"),)
    for call in (subject.call for subject in plan.subjects):
        arguments = as_object(call.arguments)
        shown = f" with {clip(', '.join(arguments), 60)}" if arguments else ""
        yield f"  {clip(call.target, 80)}{shown}: at most {plan.budget}; ", _hint(call, offered)
    yield ("  Arguments and answers vary, to the limits of their schemas. So do those that you gave.",)
    if readers := ", ".join(clip(reader.name, 80) for reader in plan.readers(offered)):
        purpose = "find arguments" if plan.probe else "find arguments and to see changes"
        yield (f"  These read-only tools and resources are read, to {purpose}: {readers}.",)
    if plan.command == "check" and any(plan.other_tools(subject.call, offered) for subject in plan.subjects):
        yield ("  A tool's state may also be sent to the other tools above.",)
    earlier = (call_of(trace, trace.rounds[0]) for subject in plan.subjects for trace in subject.earlier)
    for call in {(call.method, call.target): call for call in earlier}.values():
        yield f"  The scenario's {clip(call.target, 80)} is called before a run: ", _hint(call, offered)
    if plan.second:
        yield (f"  Retries also go to {plan.second.url}, with the same headers.",)
    if plan.identity:
        yield ("  Some of the runs are made as the second identity.",)
    if clients.profiles:
        table = counted(len(clients.profiles), "client")
        yield (f"  Besides, the table of {table} takes up to {clients.most_runs} more runs of each.",)
    if plan.probe and isinstance(plan.probe.source, Call):
        yield f"  Around each round, {clip(plan.probe.name, 80)} is read: ", _hint(plan.probe.source, offered)
    elif plan.probe:
        yield ("  Your effects command runs around each round.",)
    if plan.setup:
        yield ("  Your setup command runs before each run.",)


def _whose_data(server: Server) -> Iterator[Line]:
    """Says whether the calls are made in a scratch copy, for a server that can have one."""
    outside = "Data outside the folder, such as a database server or an API, is not isolated."
    if server.copy:
        yield (f"  It works in a scratch copy of the server's folder. {outside}",)
    elif server.program:
        yield (f"  It works on your own data. With --copy, the server's folder stays untouched. {outside}",)


def _hint(call: Call, offered: Catalog) -> Part:
    if call.method != "tools/call":
        return "a prompt" if call.method == "prompts/get" else "a resource"
    return _HARMS[harm_of(offered.entry_for(call))]


def _ask_consent() -> None:
    if not prompts.possible():
        raise InputError("Nothing was called. To agree to these calls, add --yes.")
    try:
        reply = prompts.read_line("Go ahead? [y/N] ")
    except EOFError:
        reply = ""
    if reply.strip().lower() not in ("y", "yes"):
        raise InputError("Nothing was called, as you did not agree.")


def _naming(server: Server) -> str:
    """Names the server at the end of a command, without its credentials. A project's needs no name."""
    if server.project:
        return ""
    flags = "--copy " if server.copy else ""
    if server.command and not server.id:
        return f"{flags}-- {address_of(server)}"
    flags += f"--start {shlex.quote(start_of(server))} " if server.start else ""
    return f"{flags}-t {shlex.quote(server.name if server.id else address_of(server))}"


def _print_results(
    flags: Flags, summary: Summary, replayed: ReplayReport | None, naming: str, error: str
) -> None:
    if flags.as_json:
        members = summary_json(summary, naming) | {"replay": replayed and report_json(replayed)}
        say_json(members | ({"error": {"message": error}} if error else {}))
    else:
        if summary.reports:
            say_summary(summary, naming, flags.verbose, finished=not error)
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
    flags: Flags, summary: Summary, replayed: ReplayReport | None, naming: str, error: str, store: Store
) -> None:
    if flags.junit:
        title = f"mrtr {flags.command}"
        cases = list(junit_cases(summary, flags.strict, naming, error)) or [
            Case(title, "connect", "error", error)
        ]
        replays = map(junit_case, replayed.branches if replayed else ())
        write_file(flags.junit, junit_xml(title, hiding(flags.source.secrets, [*replays, *cases])))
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
