"""The export page, and conversations as files to download. What the user adds to hide is only ever posted."""

import asyncio
from collections.abc import Mapping
from typing import Annotated

from fastapi import APIRouter, Query, Request, Response
from fastapi.responses import PlainTextResponse

from inspector.app.exporting import EXPORTS, FORMATS, prepared, stored_for_export
from inspector.app.report_files import reports_of, written
from inspector.errors import InputError
from inspector.protocol.model import Conversation, Round
from inspector.protocol.summary import branch_choices
from inspector.secrets.marks import NAMELESS
from inspector.secrets.redaction import Redaction, typed_values
from inspector.web.posted import Posted
from inspector.web.rendering import fragment, page
from inspector.web.share.view import Preview, TypedValue, download_name, preview, typed_value
from inspector.web.workbench import Bench, Workbench

router = APIRouter()
_BRANCHES = 200


@router.get("/export")
async def export_page(
    request: Request,
    bench: Bench,
    ids: Annotated[list[str] | None, Query(alias="id")] = None,
    round: str = "",
) -> Response:
    chosen = [bench.store.conversations.get(each) for each in dict.fromkeys(ids or ())]
    only = chosen[0].newest_leaf(chosen[0].round(round)) if chosen and round else None
    preset = {f"branch.{only.conversation_id}": only.id} if only else {}
    branches = {each.id: _branch_choices(each, only) for each in chosen}
    return page(
        request,
        "share/page.html",
        conversation_id=chosen[0].id if chosen else "",
        chosen=chosen,
        branches=branches,
        only=only.id if only else "",
        others=[each for each in bench.store.history.page().conversations if each.id not in branches],
        formats=EXPORTS if any(bench.store.reports.check(each.id) for each in chosen) else FORMATS,
        preview=await _preview(bench, {f"conversation.{each}": "on" for each in branches} | preset),
    )


@router.post("/export/preview")
async def export_preview(bench: Bench, posted: Posted) -> Response:
    return fragment("share/preview.html", preview=await _preview(bench, posted))


@router.post("/export")
async def download(bench: Bench, posted: Posted) -> Response:
    try:
        return await _file(bench, posted)
    except InputError as error:
        return PlainTextResponse(str(error).encode(errors="backslashreplace"), 400)


@router.get("/conversations/{conversation_id}/export")
async def download_trace(bench: Bench, conversation_id: str, format: str = "trace") -> Response:
    return await _file(bench, {f"conversation.{conversation_id}": "on", "format": format})


def _branch_choices(conversation: Conversation, only: Round | None) -> list[tuple[str, str]]:
    leaves = conversation.leaves()
    offered = [leaf for leaf in leaves[:-_BRANCHES] if leaf is only] + leaves[-_BRANCHES:]
    return [(leaf.id, label) for leaf, label in branch_choices(conversation, offered)]


async def _preview(bench: Workbench, posted: Mapping[str, str]) -> Preview:
    try:
        ready, format, typed = await _choices(bench, posted)
    except InputError as error:
        return Preview(str(error))
    return await asyncio.to_thread(
        preview, ready, reports_of(bench.store, ready.conversations), format, "keep" not in posted, typed
    )


async def _file(bench: Workbench, posted: Mapping[str, str]) -> Response:
    ready, format, _ = await _choices(bench, posted)
    data = await asyncio.to_thread(written, format, ready, reports_of(bench.store, ready.conversations))
    headers = {"Content-Disposition": f'attachment; filename="{download_name(ready, format)}"'}
    return Response(data, media_type="application/octet-stream", headers=headers)


async def _choices(bench: Workbench, posted: Mapping[str, str]) -> tuple[Redaction, str, list[TypedValue]]:
    if (format := posted.get("format", "trace")) not in EXPORTS:
        raise InputError(f"The format must be one of: {', '.join(EXPORTS)}.")
    conversations = []
    for name in posted:
        if name.startswith("conversation."):
            whole = stored_for_export(bench.store, name.removeprefix("conversation."))
            leaf = posted.get(f"branch.{whole.id}")
            conversations.append(whole.branch(whole.round(leaf)).alone() if leaf else whole)
    if not conversations:
        raise InputError("Choose a conversation to export.")
    terms = [line.strip() for line in posted.get("terms", "").splitlines()]
    typed = [
        typed_value(field, text, posted)
        for field, text in await asyncio.to_thread(typed_values, conversations)
    ]
    ticked = [(value.field or NAMELESS, value.text) for value in typed if value.ticked]
    ready = await asyncio.to_thread(prepared, conversations, "keep" not in posted, terms=terms, named=ticked)
    return ready, format, typed
