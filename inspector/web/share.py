"""The pages for export and import."""

import asyncio
import hashlib
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Annotated

from fastapi import APIRouter, Query, Request, Response
from fastapi.responses import PlainTextResponse
from starlette.datastructures import UploadFile

from inspector.app.reports import Reports, reports_of, written
from inspector.app.sharing import (
    EXPORTS,
    FORMATS,
    file_name,
    import_files,
    prepared,
    read_configs,
    stored_for_export,
)
from inspector.errors import InputError
from inspector.limits import IMPORT_BYTES, MIB
from inspector.protocol.model import Conversation, Round
from inspector.protocol.summary import branch_choices, clip
from inspector.secrets.marks import NAMELESS
from inspector.secrets.redaction import Hidden, Redaction, typed_values
from inspector.web import urls
from inspector.web.configs import to_preview
from inspector.web.posted import Posted
from inspector.web.rendering import fragment, page, see
from inspector.web.workbench import Bench, Workbench

# The preview of a file.

_ROWS = 100
_BOXES = 500
_EXCERPT = 30_000


@dataclass(frozen=True)
class TypedValue:
    """An argument or an answer that no rule hides, with its box in the preview."""

    field: str
    text: str
    # The name of the box. It is a digest, as a browser would change the line breaks in the value itself.
    box: str
    ticked: bool


def typed_value(field: str, text: str, posted: Mapping[str, str]) -> TypedValue:
    box = "hide." + hashlib.sha256(ascii((field, text)).encode()).hexdigest()[:16]
    return TypedValue(field, text, box, box in posted)


@dataclass(frozen=True)
class Preview:
    """What the export page shows of the file, or why there is none."""

    problem: str = ""
    name: str = ""
    purpose: str = ""
    size: int = 0
    rounds: int = 0
    redacted: bool = True
    hidden: list[Hidden] = field(default_factory=list)
    more_hidden: int = 0
    typed: list[TypedValue] = field(default_factory=list)
    more_typed: int = 0
    unmatched: list[str] = field(default_factory=list)
    excerpt: str = ""
    clipped: bool = False


def preview(
    ready: Redaction, reports: Reports, format: str, redacted: bool, typed: list[TypedValue]
) -> Preview:
    """Writes the file in memory, and returns what the export page shows of it."""
    try:
        data = written(format, ready, reports)
    except InputError as error:
        return Preview(str(error))
    # The style sheet would fill the whole excerpt.
    start = data.find(b"<body>") if format == "html" else 0
    gone = {hidden.value for hidden in ready.hidden if hidden.everywhere}
    offered = [value for value in typed if value.ticked or value.text not in gone]
    # A ticked box that was not drawn again would not be posted again.
    boxes = [value for at, value in enumerate(offered) if at < _BOXES or value.ticked]
    return Preview(
        name=download_name(ready, format),
        purpose=EXPORTS[format].purpose,
        size=len(data),
        rounds=sum(len(conversation.rounds) for conversation in ready.conversations),
        redacted=redacted,
        hidden=[replace(hidden, value=clip(hidden.value, 40)) for hidden in ready.hidden[:_ROWS]],
        more_hidden=len(ready.hidden[_ROWS:]),
        typed=boxes,
        more_typed=len(offered) - len(boxes),
        unmatched=ready.unmatched,
        excerpt=data[start : start + _EXCERPT].decode(errors="ignore"),
        clipped=start > 0 or len(data) > _EXCERPT,
    )


def download_name(ready: Redaction, format: str) -> str:
    return file_name(ready.conversations[0], format, len(ready.conversations) - 1)


# Export. The texts that the user wants hidden are always posted, so that they are in no URL.

router = APIRouter()
_BRANCHES = 200


@router.get("/export")
async def export_page(
    request: Request,
    bench: Bench,
    ids: Annotated[list[str] | None, Query(alias="id")] = None,
    round: str = "",
) -> Response:
    chosen = [bench.store.conversations.get(conversation_id) for conversation_id in dict.fromkeys(ids or ())]
    only = chosen[0].newest_leaf(chosen[0].round(round)) if chosen and round else None
    preset = {f"branch.{only.conversation_id}": only.id} if only else {}
    branches = {conversation.id: _branch_choices(conversation, only) for conversation in chosen}
    return page(
        request,
        "share/page.html",
        conversation_id=chosen[0].id if chosen else "",
        chosen=chosen,
        branches=branches,
        only=only.id if only else "",
        others=[listed for listed in bench.store.history.page().conversations if listed.id not in branches],
        formats=EXPORTS
        if any(bench.store.reports.check(conversation.id) for conversation in chosen)
        else FORMATS,
        preview=await _preview(bench, {f"conversation.{chosen_id}": "on" for chosen_id in branches} | preset),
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
    """Reads the export form. Returns the redacted conversations, the format and the typed values."""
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


# Import. A client's config goes on to its preview.


@router.post("/import")
async def import_(request: Request, bench: Bench) -> Response:
    files = []
    async with request.form() as form:
        for upload in form.getlist("files"):
            if isinstance(upload, UploadFile) and upload.filename:
                if (upload.size or 0) > IMPORT_BYTES:
                    raise InputError(
                        f"{upload.filename} is larger than the limit of {IMPORT_BYTES // MIB} MiB."
                    )
                files.append((upload.filename, await upload.read()))
    if not files:
        raise InputError("Choose a file to import.")
    servers, traces = await asyncio.to_thread(read_configs, files)
    imported = await import_files(bench.store, traces)
    if servers:
        return to_preview(request, servers, len(imported))
    return see(urls.conversation(imported[0].id) if len(imported) == 1 else "/history")
