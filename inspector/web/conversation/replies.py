"""The routes for writing a server's reply by hand: in place of a round's (`this`), or after it (`next`)."""

from typing import Literal

from fastapi import APIRouter, Request, Response

from inspector.errors import InputError
from inspector.protocol.reading import outcome
from inspector.web import urls
from inspector.web.conversation.page import conversation_page
from inspector.web.conversation.reply_form import ReplyForm
from inspector.web.conversation.round_form import RoundForm
from inspector.web.posted import Posted
from inspector.web.rendering import see
from inspector.web.workbench import Bench, Workbench

router = APIRouter(prefix="/conversations/{conversation_id}/rounds/{round_id}")
Which = Literal["this", "next"]


@router.get("/reply/{which}")
async def editor(
    request: Request, bench: Bench, conversation_id: str, round_id: str, which: Which
) -> Response:
    form = _form(bench, conversation_id, round_id, which)
    return conversation_page(request, form.conversation, form.round, reply=form)


@router.post("/reply/{which}")
async def save(
    request: Request, bench: Bench, posted: Posted, conversation_id: str, round_id: str, which: Which
) -> Response:
    async with bench.saving_reply:
        form = _form(bench, conversation_id, round_id, which)
        form.read(posted)
        if all(round.id != form.id for round in form.conversation.rounds):
            if not form.ready:
                return conversation_page(request, form.conversation, form.round, reply=form)
            await bench.store.recorder.begin(form.written(), form.conversation.connection(form.round))
    return see(urls.round_at(conversation_id, form.id))


@router.get("/answer")
async def answer_to_send(request: Request, bench: Bench, conversation_id: str, round_id: str) -> Response:
    """Shows the form that sends real answers to a reply that was written by hand."""
    form = _form(bench, conversation_id, round_id, "next")
    sending = RoundForm(bench, form.conversation, form.round, resending=False)
    return conversation_page(request, form.conversation, form.round, form=sending)


def _form(bench: Workbench, conversation_id: str, round_id: str, which: Which) -> ReplyForm:
    conversation = bench.store.conversations.get(conversation_id)
    round = conversation.round(round_id)
    if which == "next" and (outcome(round).by_reply or not outcome(round).waiting):
        raise InputError("No retry follows this round, so there is no next reply to write.")
    return ReplyForm(conversation, round, following=which == "next")
