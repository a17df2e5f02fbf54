"""The routes that ask for consent to a check, run it, show its report, and download files made from that."""

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import suppress

from fastapi import APIRouter, Request, Response

from inspector.app.checking import Check, add_clients, chosen_clients, suite_of
from inspector.app.events import CheckGrew, Event
from inspector.app.sharing import file_name, prepared, stored_for_export, write_short_trace
from inspector.check.clients import clients_markdown
from inspector.check.report import Summary, stored_report, stored_summary
from inspector.client.profiles.files import ALL
from inspector.client.recording import RoundListener
from inspector.errors import InputError, InspectorError, NotFoundError
from inspector.protocol.model import Server
from inspector.store.reports import CheckOrigin
from inspector.web import urls
from inspector.web.check.form import CheckForm, CheckTarget
from inspector.web.check.view import Progress, report_view
from inspector.web.jobs import watching
from inspector.web.posted import Posted, draft_id
from inspector.web.project.servers import checks_in_copy, project_of, synced_with_project
from inspector.web.rendering import page, see
from inspector.web.workbench import Bench, Workbench

router = APIRouter()
# A check that fails this soon is answered with its form, so that nothing typed is lost.
_WAIT_SECONDS = 1.5


@router.get("/checks/new")
async def consent(
    request: Request, bench: Bench, of: str = "", server: str = "", copy: bool = False
) -> Response:
    """Shows the consent form, or a button to connect if the server's tools are not known yet."""
    target = _check_target(bench, of, server)
    chosen = bench.store.servers.find(server or target.server_id)
    session = bench.sessions.latest(chosen) if chosen else None
    form = (
        CheckForm(target, session, bench.store, project_of(bench.store, chosen))
        if chosen and session
        else None
    )
    if form and copy:
        form.in_copy = True
    return _consent_page(request, of, target, chosen, form)


@router.post("/checks/connect")
async def connect(bench: Bench, posted: Posted, of: str = "") -> Response:
    """Connects to the chosen server, as the consent form needs its list of tools."""
    if not (server := bench.store.servers.find(posted.get("server", ""))):
        raise InputError("Choose the server to check.")
    await bench.connect(await synced_with_project(bench.store, server, project_of(bench.store, server)))
    return see(urls.with_query("/checks/new", of=of, server=server.id))


@router.post("/checks/new")
async def start(request: Request, bench: Bench, posted: Posted, server: str, of: str = "") -> Response:
    """Starts the check that was agreed to, or shows the form again with its problems."""
    target, chosen = _check_target(bench, of, server), bench.store.servers.get(server)
    chosen, form = await _form_for(bench, target, chosen)
    try:
        if agreed := form.read(posted):
            await form.remember()
            if not (form.id in bench.checks or bench.store.reports.whole_check(form.id)):
                await _run(bench, Check(bench, chosen, *agreed, form.id, form.in_copy), form.origin(of))
            return see(urls.check(form.id))
    except InspectorError as error:
        form.problems["all"] = error
    return _consent_page(request, of, target, chosen, form)


@router.post("/checks/{check_id}/again")
async def again(request: Request, bench: Bench, posted: Posted, check_id: str) -> Response:
    return await check_again(request, bench, check_id, draft_id(posted))


async def check_again(
    request: Request, bench: Workbench, check_id: str, new_id: str, only: str = "", notice: str = ""
) -> Response:
    """Repeats a check on the server as it is now, or asks again if the earlier consent does not cover it.

    `new_id` is the id of the new check, and `only` limits it to one tool.
    """
    if new_id in bench.checks or bench.store.reports.whole_check(new_id):
        return see(urls.check(new_id))
    first = summary_of(bench, check_id).reports[0]
    server, origin = bench.store.servers.get(first.server_id), bench.store.reports.origin(first.check_id)
    of = origin.of if origin and not only else ""
    try:
        target = _check_target(bench, of, server.id)
    except NotFoundError:
        origin, of, only, target = None, "", first.target, _check_target(bench, "", server.id)
    await bench.use_current_code(server)
    if (session := bench.sessions.current(server)) and not session.busy:
        # A new connection reads the lists of a URL again.
        await bench.sessions.drop(server)
    server, form = await _form_for(bench, target, server)
    if not origin or origin.status:
        form.tick_only(only)
    elif agreed := form.read_again(origin, new_id, only):
        await _run(bench, Check(bench, server, *agreed, form.id, form.in_copy), form.origin(of))
        return see(bench.with_notice(urls.check(form.id), notice, "ok"))
    return _consent_page(request, of, target, server, form)


@router.get("/checks/{check_id}")
async def report(request: Request, bench: Bench, check_id: str, finding: str = "") -> Response:
    return _report_page(request, bench, check_id, f"finding-{finding}" if finding else "")


@router.get("/explorations/{check_id}")
async def report_at_its_map(request: Request, bench: Bench, check_id: str) -> Response:
    return _report_page(request, bench, check_id, f"tool-{check_id}")


@router.post("/checks/{check_id}/stop")
async def stop(bench: Bench, check_id: str) -> Response:
    """Stops the check. The event stream updates the page, so that unfolded sections stay open."""
    await bench.jobs.stop(summary_of(bench, check_id).reports[0].check_id)
    return Response(status_code=204)


@router.get("/checks/{check_id}/suite")
@router.get("/explorations/{check_id}/suite")
async def suite(bench: Bench, check_id: str) -> Response:
    """Downloads a trace with the few branches that take every arrow of the map."""
    reports = [report for report in summary_of(bench, check_id).reports if report.suite]
    if not reports:
        raise InputError("This check found no path through a tool, so there is nothing to save as tests.")
    runs = [stored_for_export(bench.store, report.conversation_id) for report in reports]
    safe = await asyncio.to_thread(lambda: prepared(list(map(suite_of, runs, reports))).conversations)
    headers = {"Content-Disposition": f'attachment; filename="{file_name(safe[0], others=len(safe) - 1)}"'}
    return Response(write_short_trace(safe), media_type="application/octet-stream", headers=headers)


@router.post("/checks/{check_id}/clients")
async def run_as_clients(bench: Bench, check_id: str) -> Response:
    """Adds the table of clients for the one tool whose conversation has that id."""
    summary, report = ended_summary(bench, check_id), stored_report(bench.store, check_id)
    if not (report and report.had_good_run and report.results):
        raise InputError(
            "The check never got this tool to complete, so there is no run to repeat as each client."
        )
    connection = bench.store.conversations.branch(check_id, report.results[0].evidence).connection
    server = bench.store.servers.get(connection.server_id)
    chosen = chosen_clients([ALL], bench.store.folder, connection.profile)
    progress = Progress(summary, f"{report.target}: running as each client")
    in_copy = checks_in_copy(bench.store, server, project_of(bench.store, server))
    await _begin(
        bench, progress, lambda on_round: add_clients(bench, server, report, chosen, on_round, in_copy)
    )
    return see(urls.exploration(check_id))


@router.get("/checks/{check_id}/clients.md")
async def markdown(bench: Bench, check_id: str) -> Response:
    """Downloads the table of clients as Markdown."""
    reports = summary_of(bench, check_id).reports
    if not any(report.clients for report in reports):
        raise NotFoundError("This check has no table of clients.")
    headers = {"Content-Disposition": 'attachment; filename="clients.md"'}
    return Response(clients_markdown(reports), headers=headers, media_type="text/markdown")


def _check_target(bench: Workbench, of: str, server_id: str) -> CheckTarget:
    """Returns what is to be checked.

    `of` is CONVERSATION:ROUND, or the key of a call that was typed and not sent, or empty for all tools.
    """
    conversation_id, recorded, round_id = of.partition(":")
    if recorded:
        conversation = bench.store.conversations.get(conversation_id)
        return CheckTarget.on_branch(bench.store, conversation.branch(conversation.round(round_id)))
    if not of:
        return CheckTarget(bench.store.servers.get(server_id).id, urls.server(server_id))
    if of not in bench.typed_calls:
        raise NotFoundError("Those arguments are no longer known. Start again from the tool's page.")
    return bench.typed_calls[of]


async def _form_for(bench: Workbench, target: CheckTarget, saved: Server) -> tuple[Server, CheckForm]:
    """Updates the server from its project file, connects, and returns the server and its consent form."""
    project = project_of(bench.store, saved)
    server = await synced_with_project(bench.store, saved, project)
    return server, CheckForm(target, await bench.connect(server), bench.store, project)


def _consent_page(
    request: Request, of: str, target: CheckTarget, server: Server | None, form: CheckForm | None
) -> Response:
    url = urls.with_query("/checks/new", of=of, server=server.id if server else None)
    return page(
        request,
        "check/consent.html",
        server=server,
        url=url,
        chosen=server,
        of=of,
        target=target,
        form=form,
    )


async def _run(bench: Workbench, check: Check, origin: CheckOrigin) -> None:
    """Starts a check in the background. If that fails at once and leaves no report, it raises why."""
    progress = Progress(check.summary, "connecting")

    async def work(on_round: RoundListener) -> None:
        pass_rounds_on = watching(on_round)

        def listen(event: Event) -> None:
            pass_rounds_on(event)
            if isinstance(event, CheckGrew):
                progress.summary, progress.doing = event.summary, event.doing

        try:
            await check.run(listen)
        finally:
            if bench.store.reports.check(check.id):
                await bench.store.reports.save_origin(check.id, origin)

    await _begin(bench, progress, work)
    if progress.problem and not bench.store.reports.whole_check(check.id):
        bench.checks.pop(check.id, None)
        raise progress.problem


async def _begin(
    bench: Workbench, progress: Progress, work: Callable[[RoundListener], Awaitable[None]]
) -> None:
    """Starts the work as a job, and waits until there is a run to show, it has ended, or it proves slow."""

    async def noting_problems(on_round: RoundListener) -> None:
        try:
            await work(on_round)
        except InspectorError as error:
            progress.problem = error
        except Exception:
            progress.problem = InspectorError("The inspector itself failed. Its terminal says why.")
            raise

    reports = progress.summary.reports
    bench.keep_progress(reports[0].check_id, progress)
    job = bench.jobs.begin(reports[0].check_id, noting_problems)
    job.conversation_ids = {report.conversation_id for report in reports}
    with suppress(TimeoutError, InputError):
        await asyncio.wait_for(job.first_recorded(), _WAIT_SECONDS)


def summary_of(bench: Workbench, check_id: str) -> Summary:
    """Returns the summary of a check, whether it is stored or has only just started."""
    if stored := stored_summary(bench.store, check_id):
        return stored
    # A check that has stored no run has no stored report either.
    progress = bench.checks.get(check_id)
    if progress and (bench.jobs.is_replaying_or_checking(check_id) or not progress.has_runs):
        return progress.summary
    raise NotFoundError(f"No check has the id “{check_id}”. It may have been deleted.")


def ended_summary(bench: Workbench, check_id: str) -> Summary:
    """Returns the summary of a check. Raises InputError if the check is still running."""
    summary = summary_of(bench, check_id)
    if bench.jobs.is_replaying_or_checking(summary.reports[0].check_id):
        raise InputError("This check is still running. Wait for it to end, or stop it.")
    return summary


def _report_page(request: Request, bench: Workbench, check_id: str, opened: str) -> Response:
    summary = summary_of(bench, check_id)
    return page(
        request,
        "check/report.html",
        server=bench.store.servers.find(summary.reports[0].server_id),
        conversation_id=check_id if bench.store.conversations.exists(check_id) else "",
        check_id=check_id,
        view=report_view(bench, summary, check_id, opened),
    )
