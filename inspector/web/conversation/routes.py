"""Reading a conversation."""

from fastapi import Request, Response

from inspector.errors import InputError, NotFoundError
from inspector.protocol.model import Frame
from inspector.protocol.reading import outcome
from inspector.protocol.wire.jsontext import Invalid
from inspector.web import urls
from inspector.web.conversation.page import Showing, conversation_page
from inspector.web.conversation.round_form import RoundForm
from inspector.web.json_tree import JsonTree
from inspector.web.rendering import fragment
from inspector.web.routing import Router
from inspector.web.workbench import Bench, Workbench

router = Router(prefix="/conversations/{conversation_id}")


@router.get("")
async def newest_round(request: Request, bench: Bench, conversation_id: str) -> Response:
    conversation = bench.store.conversations.get(conversation_id)
    return conversation_page(request, conversation, conversation.rounds[-1])


@router.get("/rounds/{round_id}")
async def one_round(
    request: Request,
    bench: Bench,
    conversation_id: str,
    round_id: str,
    pane: str = "wire",
    start: int = 0,
    follow: bool = False,
) -> Response:
    conversation = bench.store.conversations.get(conversation_id)
    return conversation_page(
        request, conversation, conversation.round(round_id), Showing(pane, start, follow)
    )


@router.get("/rounds/{round_id}/edit")
async def edit_round(request: Request, bench: Bench, conversation_id: str, round_id: str) -> Response:
    conversation = bench.store.conversations.get(conversation_id)
    round = conversation.round(round_id)
    return conversation_page(request, conversation, round, form=RoundForm(conversation, round, True, "edit"))


@router.get("/rounds/{round_id}/edit-state")
async def edit_state(request: Request, bench: Bench, conversation_id: str, round_id: str) -> Response:
    conversation = bench.store.conversations.get(conversation_id)
    round = conversation.round(round_id)
    if not outcome(round).waiting:
        raise InputError("This round does not need input, so no request follows it.")
    form = RoundForm(conversation, round, False, "edit")
    form.open_state()
    return conversation_page(request, conversation, round, Showing("state"), form)


@router.get("/rounds/{round_id}/frames/{index}")
async def frame_bytes(bench: Bench, conversation_id: str, round_id: str, index: int) -> Response:
    headers = {"Content-Disposition": 'attachment; filename="message.json"'}
    body = _frame(bench, conversation_id, round_id, index).body
    return Response(body, media_type="application/octet-stream", headers=headers)


@router.get("/rounds/{round_id}/frames/{index}/json")
async def frame_part(
    bench: Bench, conversation_id: str, round_id: str, index: int, place: str = "", start: int | None = None
) -> Response:
    value = _frame(bench, conversation_id, round_id, index).json
    if isinstance(value, Invalid):
        raise NotFoundError("That message is not JSON.")
    tree = JsonTree(f"{urls.conversation(conversation_id)}/rounds/{round_id}/frames/{index}/json")
    return fragment("json_part.html", lines=tree.part(value, place, start))


def _frame(bench: Workbench, conversation_id: str, round_id: str, index: int) -> Frame:
    frames = bench.store.conversations.get(conversation_id).round(round_id).frames
    if not 0 <= index < len(frames):
        raise NotFoundError("The round has no such message.")
    return frames[index]
