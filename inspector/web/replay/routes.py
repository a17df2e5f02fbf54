"""Starting and cancelling a replay."""

from fastapi import Request, Response

from inspector.answers.source import AnswerSource
from inspector.app import replaying
from inspector.app.replaying import ReplayRequest, original_of
from inspector.app.sources import Source
from inspector.client.recording import Watcher
from inspector.errors import InputError, InspectorError
from inspector.web import urls
from inspector.web.jobs import watching
from inspector.web.posted import Posted
from inspector.web.rendering import page, see
from inspector.web.replay.form import ReplayForm
from inspector.web.routing import Router
from inspector.web.workbench import Bench, Workbench

router = Router(prefix="/conversations/{conversation_id}/replay")


@router.get("")
async def replay_form(
    request: Request, bench: Bench, conversation_id: str, branch: str = "", server: str = ""
) -> Response:
    form = _form(bench, conversation_id)
    form.server_id = server or form.server_id
    form.chosen = [each.leaf for each in form.branches if each.leaf == branch] or form.chosen
    return _form_page(request, bench, form)


@router.post("")
async def replay(request: Request, bench: Bench, posted: Posted, conversation_id: str) -> Response:
    form = _form(bench, conversation_id)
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
    if (given := form.changes(session.restore)) is None:
        return False
    sources = [Source(form.conversation.id, [form.conversation], stored=True)]
    wanted = ReplayRequest(
        server,
        sources,
        AnswerSource(given),
        form.ignored,
        leaves=set(map(form.conversation.round, form.chosen)),
        attended=True,
        id=form.id,
    )

    async def work(watcher: Watcher) -> None:
        report = await replaying.replay(bench, wanted, watching(watcher))
        if not bench.store.conversations.find(form.id):
            reasons = dict.fromkeys(branch.replayed.verdict.sentence for branch in report.branches)
            raise report.error or InputError(" ".join(("Nothing was replayed.", *reasons)))

    await bench.jobs.begin(form.id, work).settle()
    return True


def _form(bench: Workbench, conversation_id: str) -> ReplayForm:
    """Pressed on a replay, it offers the original, on that replay's server."""
    pressed_on = bench.store.conversations.get(conversation_id)
    form = ReplayForm(original_of(bench.store, pressed_on))
    form.ignored = pressed_on.ignored if pressed_on.id != form.conversation.id else ()
    form.server_id = pressed_on.connection(pressed_on.rounds[-1]).server_id or form.server_id
    return form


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
