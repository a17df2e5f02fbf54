"""Starting and cancelling a replay."""

from fastapi import Request, Response

from inspector.errors import InputError, InspectorError
from inspector.web import urls
from inspector.web.posted import Posted
from inspector.web.rendering import page, see
from inspector.web.replay.form import ReplayForm
from inspector.web.replay.starting import start_replay
from inspector.web.routing import Router
from inspector.web.workbench import Bench, Workbench

router = Router(prefix="/conversations/{conversation_id}/replay")


@router.get("")
async def replay_form(request: Request, bench: Bench, conversation_id: str) -> Response:
    return _form_page(request, bench, ReplayForm(bench.store.conversations.get(conversation_id)))


@router.post("")
async def replay(request: Request, bench: Bench, posted: Posted, conversation_id: str) -> Response:
    form = ReplayForm(bench.store.conversations.get(conversation_id))
    form.read(posted)
    try:
        if posted.get("do") in ("send", "force", "verbatim") and await _started(bench, form):
            return see(urls.conversation(form.id))
    except InspectorError as error:
        form.problem = error
    return _form_page(request, bench, form)


@router.post("/cancel")
async def cancel(bench: Bench, conversation_id: str) -> Response:
    await bench.jobs.stop(conversation_id)
    return see(urls.conversation(conversation_id))


async def _started(bench: Workbench, form: ReplayForm) -> bool:
    if not (server := bench.store.servers.find(form.server_id)):
        raise InputError("Choose the server to replay on.")
    if not form.chosen:
        raise InputError("Choose at least one branch.")
    session = await bench.connect(server)
    if bench.store.conversations.find(form.id):
        return True
    if plan := form.plan(session.restore):
        await start_replay(bench, server, form.conversation, plan, form.id).settle()
    return plan is not None


def _form_page(request: Request, bench: Workbench, form: ReplayForm) -> Response:
    conversation = form.conversation
    return page(
        request,
        "replay/form.html",
        server=bench.store.servers.find(form.server_id),
        conversation_id=conversation.id,
        conversation=conversation,
        form=form,
        imported=not all(each.server_id for each in conversation.connections),
    )
