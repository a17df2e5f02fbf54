"""The routes that show a conversation, its edit forms and its frames."""

from fastapi import APIRouter, Request, Response

from inspector.errors import InputError, NotFoundError
from inspector.protocol.model import Frame
from inspector.protocol.reading import outcome
from inspector.replay.faults import is_only_findings
from inspector.web import urls
from inspector.web.conversation.page import Showing, conversation_page, faults_by_round
from inspector.web.conversation.round_form import RoundForm
from inspector.web.json_tree import as_download, json_part
from inspector.web.workbench import Bench, Workbench

router = APIRouter(prefix="/conversations/{conversation_id}")


@router.get("")
async def newest_round(request: Request, bench: Bench, conversation_id: str) -> Response:
    """Shows the conversation at its newest round, or at its first finding if it holds only findings."""
    conversation = bench.store.conversations.get(conversation_id)
    if is_only_findings(conversation) and not bench.store.reports.check(conversation_id):
        return conversation_page(
            request, conversation, conversation.round(next(iter(faults_by_round(conversation))))
        )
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
    return conversation_page(
        request, conversation, round, form=RoundForm(bench, conversation, round, True, "edit")
    )


@router.get("/rounds/{round_id}/edit-state")
async def edit_state(request: Request, bench: Bench, conversation_id: str, round_id: str) -> Response:
    conversation = bench.store.conversations.get(conversation_id)
    round = conversation.round(round_id)
    if not outcome(round).waiting:
        raise InputError("This round does not need input, so no request follows it.")
    form = RoundForm(bench, conversation, round, False, "edit")
    form.open_state()
    return conversation_page(request, conversation, round, Showing("state"), form)


@router.get("/rounds/{round_id}/frames/{index}")
async def frame_bytes(bench: Bench, conversation_id: str, round_id: str, index: int) -> Response:
    return as_download(_frame(bench, conversation_id, round_id, index))


@router.get("/rounds/{round_id}/frames/{index}/json")
async def frame_part(
    bench: Bench, conversation_id: str, round_id: str, index: int, place: str = "", start: int | None = None
) -> Response:
    url = f"{urls.round_at(conversation_id, round_id)}/frames/{index}"
    return json_part(_frame(bench, conversation_id, round_id, index), url, place, start)


def _frame(bench: Workbench, conversation_id: str, round_id: str, index: int) -> Frame:
    frames = bench.store.conversations.get(conversation_id).round(round_id).frames
    if not 0 <= index < len(frames):
        raise NotFoundError("The round has no such message.")
    return frames[index]
