"""Consenting to a check, its report, and stopping it."""

from fastapi import Request, Response

from inspector.app.checking import Checks
from inspector.check.plan import Plan
from inspector.check.report import UNWATCHED
from inspector.check.stored import stored_report
from inspector.client.recording import Watcher
from inspector.errors import InputError, InspectorError, NotFoundError
from inspector.protocol.model import Server
from inspector.protocol.reading import call_of
from inspector.protocol.revisions import CALL_METHODS
from inspector.web import urls
from inspector.web.check.clients import most_runs
from inspector.web.check.form import CheckForm, Pressed
from inspector.web.check.view import report_view
from inspector.web.jobs import watching
from inspector.web.posted import Posted
from inspector.web.rendering import page, see
from inspector.web.routing import Router
from inspector.web.workbench import Bench, Workbench

router = Router(prefix="/checks")


@router.get("/new")
async def consent(request: Request, bench: Bench, of: str, server: str = "") -> Response:
    subject = pressed_on(bench, of)
    chosen = bench.store.servers.find(server or subject.server_id)
    session = bench.sessions.latest(chosen) if chosen else None
    form = CheckForm(subject, session, bench.store) if session else None
    return _consent_page(request, of, subject, chosen, form)


@router.post("/connect")
async def connect(bench: Bench, posted: Posted, of: str) -> Response:
    """The consent step shows what this server says of the tool, so it has to be asked first."""
    if not (server := bench.store.servers.find(posted.get("server", ""))):
        raise InputError("Choose the server to check.")
    await bench.connect(server)
    return see(urls.with_query("/checks/new", of=of, server=server.id))


@router.post("/new")
async def start(request: Request, bench: Bench, posted: Posted, of: str, server: str) -> Response:
    subject, chosen = pressed_on(bench, of), bench.store.servers.get(server)
    session = await bench.connect(chosen)
    form = CheckForm(subject, session, bench.store)
    try:
        if plan := form.read(posted):
            await form.data.remember()
            await _start(bench, chosen, plan, form.id)
            return see(urls.check(form.id))
    except InspectorError as error:
        form.problems["all"] = error
    return _consent_page(request, of, subject, chosen, form)


@router.get("/{check_id}")
async def report(request: Request, bench: Bench, check_id: str) -> Response:
    latest = bench.store.conversations.latest_branch(check_id)
    if not (found := stored_report(bench.store, check_id)):
        raise NotFoundError(f"No report of a check is stored with “{latest.conversation.name}”.")
    # Only the good run is read, as all the runs together may be huge.
    good = found.results[0].evidence if found.results else ""
    conversation = (bench.store.conversations.branch(check_id, good) if good else latest).conversation
    connection = conversation.connection(conversation.rounds[0])
    return page(
        request,
        "check/report.html",
        server=bench.store.servers.find(connection.server_id),
        conversation_id=check_id,
        conversation=conversation,
        connection=connection,
        report=report_view(found, bench.jobs.runs_many(check_id)),
        probe=found.probe,
        unwatched=UNWATCHED,
        clients=found.clients,
        client_runs=most_runs(bench) if found.had_good_run else 0,
        remark=bench.jobs.remarks.get(latest.leaf.id, ""),
    )


@router.post("/{check_id}/stop")
async def stop(bench: Bench, check_id: str) -> Response:
    await bench.jobs.stop(check_id)
    return see(urls.check(check_id))


async def _start(bench: Workbench, server: Server, plan: Plan, check_id: str) -> None:
    """Returns once there is a report to show. A check that has begun is not begun again."""

    async def work(watcher: Watcher) -> None:
        await Checks(bench, server, [plan], check_id).run(watching(watcher))

    if not bench.store.conversations.exists(check_id):
        await bench.jobs.begin(check_id, work).first_recorded()


def pressed_on(bench: Workbench, of: str) -> Pressed:
    """`of` is CONVERSATION:ROUND, or the id of a call that was typed and not sent."""
    conversation_id, recorded, round_id = of.partition(":")
    if not recorded:
        if of not in bench.typed_calls:
            raise NotFoundError("Those arguments are no longer known. Start again from the tool's page.")
        return bench.typed_calls[of]
    conversation = bench.store.conversations.get(conversation_id)
    branch = conversation.branch(conversation.round(round_id))
    call = call_of(conversation, branch.rounds[0])
    if call.method not in CALL_METHODS:
        raise InputError("Only the call of a tool, a prompt or a resource can be checked or explored.")
    return Pressed(call, branch, server_id=branch.connection.server_id, back=urls.round(branch.leaf))


def _consent_page(
    request: Request, of: str, subject: Pressed, server: Server | None, form: CheckForm | None
) -> Response:
    return page(
        request, "check/consent.html", server=server, chosen=server, of=of, subject=subject, form=form
    )
