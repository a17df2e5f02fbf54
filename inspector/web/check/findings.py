"""What a user can do from a check's report: copy, save or accept a finding, and give a tool arguments."""

from fastapi import APIRouter, Request, Response

from inspector.app.findings import finding_markdown, mark_accepted, save_as_test
from inspector.app.project import Project
from inspector.app.project_writing import accept_finding, set_arguments, withdraw_acceptance
from inspector.check.report import Fault, Report, Summary, stored_report
from inspector.errors import InputError, InspectorError, NotFoundError
from inspector.protocol.catalog import Entry, catalog
from inspector.protocol.model import Server
from inspector.protocol.wire.jsontext import ABSENT, as_object
from inspector.web import urls
from inspector.web.check.routes import check_again, ended_summary
from inspector.web.forms.base import ValueForm
from inspector.web.posted import Posted, draft_id
from inspector.web.project.servers import checks_in_copy, project_of, project_to_write, project_view
from inspector.web.rendering import page, see
from inspector.web.workbench import Bench, Workbench

router = APIRouter(prefix="/checks/{check_id}")


@router.get("/findings/{finding_id}.md")
async def markdown(bench: Bench, check_id: str, finding_id: str) -> Response:
    """Returns the finding as Markdown, to paste elsewhere."""
    text = finding_markdown(bench.store, *_finding(ended_summary(bench, check_id), finding_id))
    return Response(text, media_type="text/plain")


@router.post("/findings/{finding_id}/save")
async def save(bench: Bench, check_id: str, finding_id: str) -> Response:
    """Saves the finding as a trace in the server's project, where it serves as a test."""
    report, fault = _finding(ended_summary(bench, check_id), finding_id)
    project, made = await _project_to_write(bench, report)
    path = save_as_test(bench.store, project, report, fault)
    return see(bench.with_notice(urls.finding(check_id, finding_id), f"{made} Saved {path}.".strip(), "ok"))


@router.post("/findings/{finding_id}/accept")
async def accept(bench: Bench, posted: Posted, check_id: str, finding_id: str) -> Response:
    """Records in the project file that the finding is accepted, and why."""
    summary = ended_summary(bench, check_id)
    report, _ = _finding(summary, finding_id)
    if not posted.get("reason", "").strip():
        raise InputError("Say why the finding is accepted.")
    project, made = await _project_to_write(bench, report)
    await mark_accepted(bench.store, summary, accept_finding(project, finding_id, posted["reason"]))
    notice = (
        f"{made} The finding is accepted there." if made else f"The finding is accepted in {project.file}."
    )
    return see(bench.with_notice(urls.finding(check_id, finding_id), notice, "ok"))


@router.post("/findings/{finding_id}/withdraw")
async def withdraw(bench: Bench, check_id: str, finding_id: str) -> Response:
    """Takes a finding off the project's list of accepted ones."""
    summary = ended_summary(bench, check_id)
    project = project_of(bench.store, bench.store.servers.get(summary.reports[0].server_id))
    is_listed = finding_id in project.accepted
    await mark_accepted(
        bench.store, summary, withdraw_acceptance(project, finding_id) if is_listed else project
    )
    return see(urls.finding(check_id, finding_id))


@router.get("/arguments")
async def arguments_form(request: Request, bench: Bench, check_id: str) -> Response:
    """Shows the form for a tool's arguments. `check_id` is the id of that tool's conversation."""
    report = _report(bench, check_id)
    server = bench.store.servers.get(report.server_id)
    entry = _tool(bench, server, report)
    if not entry:
        back = f"{urls.check(check_id)}/arguments"
        return page(request, "servers/offline.html", server=server, failure=None, sign_in=None, back=back)
    written = project_of(bench.store, server).tools.get(entry.name)
    form = ValueForm.initial(entry.schema, written.arguments if written and written.arguments else ABSENT)
    return _arguments_page(request, bench, report, entry, form, draft_id({}))


@router.post("/arguments")
async def give_arguments(request: Request, bench: Bench, posted: Posted, check_id: str) -> Response:
    """Saves a tool's arguments in the project file, and checks that tool again."""
    report, new_check_id = _report(bench, check_id), draft_id(posted)
    server = bench.store.servers.get(report.server_id)
    await bench.connect(server)
    entry = _tool(bench, server, report)
    assert entry, "The server has just connected."
    form = ValueForm.posted(entry.schema, posted)
    if not form.ready:
        return _arguments_page(request, bench, report, entry, form, new_check_id)
    made = ""
    try:
        project, made = await _project_to_write(bench, report)
        set_arguments(project, entry.name, as_object(form.value))
        notice = (
            f"{made} The arguments are saved there."
            if made
            else f"The arguments are saved in {project.file}."
        )
        return await check_again(request, bench, check_id, new_check_id, entry.name, notice)
    except InspectorError as error:
        problem = InputError(f"{made} {error}") if made else error
        return _arguments_page(request, bench, report, entry, form, new_check_id, problem)


def _arguments_page(
    request: Request,
    bench: Workbench,
    report: Report,
    entry: Entry,
    form: ValueForm,
    new_check_id: str,
    problem: InspectorError | None = None,
) -> Response:
    server = bench.store.servers.get(report.server_id)
    return page(
        request,
        "check/arguments.html",
        server=server,
        entry=entry,
        report=report,
        form=form,
        draft_id=new_check_id,
        problem=problem,
        project=project_view(bench.store, server),
    )


def _tool(bench: Workbench, server: Server, report: Report) -> Entry | None:
    """Returns the tool that the report is about, or None while the server is not connected."""
    if not (session := bench.sessions.latest(server)):
        return None
    if not (entry := catalog(session.connection).find("tool", report.target)):
        raise NotFoundError(f"“{server.name}” no longer lists the tool “{report.target}”.")
    return entry


def _report(bench: Workbench, conversation_id: str) -> Report:
    if not (report := stored_report(bench.store, conversation_id)):
        raise NotFoundError("That check is not stored here. It may have been deleted.")
    return report


def _finding(summary: Summary, finding_id: str) -> tuple[Report, Fault]:
    for report, fault in summary.faults:
        if fault.id == finding_id:
            return report, fault
    raise NotFoundError(f"This check has no finding “{finding_id}”.")


async def _project_to_write(bench: Workbench, report: Report) -> tuple[Project, str]:
    server = bench.store.servers.get(report.server_id)
    in_copy = checks_in_copy(bench.store, server, project_of(bench.store, server))
    return await project_to_write(bench.store, server, bench.limits, in_copy)
