"""Search, and keeping the stored conversations in order."""

from collections.abc import Mapping
from dataclasses import replace

from fastapi import APIRouter, Request, Response

from inspector.errors import InputError
from inspector.protocol.catalog import catalog
from inspector.schema.posting import typed_text
from inspector.web import urls
from inspector.web.history.glimpses import glimpse_view
from inspector.web.history.view import rows
from inspector.web.posted import Posted, ticked
from inspector.web.rendering import back_or, page, see
from inspector.web.workbench import Bench, Workbench

router = APIRouter()
_ENTRIES_WITH_HISTORY = 20


@router.get("/history")
async def history(
    request: Request, bench: Bench, q: str = "", before: int | None = None, on: str = ""
) -> Response:
    """`on` is the id of the server whose tools are searched: the one that the header shows."""
    server = bench.store.servers.find(on) or bench.last_server()
    session = server and bench.sessions.latest(server)
    words = q.lower().split()
    entries = [
        entry
        for entry in (catalog(session.connection).entries if session and words and before is None else ())
        if all(word in f"{entry.name} {entry.description}".lower() for word in words)
    ]
    found = bench.store.history.page(q, before, whole_checks=True)
    glimpses = {listed.id: glimpse_view(bench.store, listed, q) for listed in found.conversations}
    return page(
        request,
        "history/page.html",
        server=server,
        query=q,
        scenarios=bench.store.scenarios.all(),
        found=found,
        rows=[replace(row, notes=glimpses[row.id].notes) for row in rows(bench, found.conversations)],
        glimpses=glimpses,
        before=before,
        entries=entries[:_ENTRIES_WITH_HISTORY],
        more_entries=len(entries[_ENTRIES_WITH_HISTORY:]),
    )


@router.post("/conversations/{conversation_id}/describe")
async def describe(request: Request, bench: Bench, posted: Posted, conversation_id: str) -> Response:
    """Stores only what was edited in the form, as another tab may have saved since it was drawn."""
    stored = bench.store.conversations.get(conversation_id)
    name = stored.name if posted.get("name") == posted.get("name.was") else posted.get("name", "")
    notes, drawn = typed_text(posted, "notes"), typed_text(posted, "notes.was")
    if notes == drawn:
        notes = stored.notes
    elif stored.notes.splitlines() != drawn.splitlines() and stored.notes not in notes:
        # Both tabs have edited the notes, so both versions are kept.
        notes = f"{stored.notes}\n\n{notes}".strip()
    await bench.store.history.describe(conversation_id, name, notes)
    return back_or(request, urls.conversation(conversation_id))


@router.post("/conversations/{conversation_id}/delete")
async def delete(bench: Bench, posted: Posted, conversation_id: str) -> Response:
    return await _delete(bench, posted, [conversation_id])


@router.post("/history/delete")
async def delete_ticked(bench: Bench, posted: Posted) -> Response:
    if not (chosen := ticked(posted, "call.")):
        raise InputError("Tick the rows that are to be deleted.")
    return await _delete(bench, posted, chosen)


async def _delete(bench: Workbench, posted: Mapping[str, str], chosen: list[str]) -> Response:
    """Deletes these conversations, and all of any check that one of them belongs to."""
    history = bench.store.history
    doomed = history.with_whole_checks(chosen)
    for conversation_id in doomed:
        await bench.jobs.stop(conversation_id)
    for conversation_id in chosen:
        if conversation := bench.store.conversations.find(conversation_id):
            await bench.cancel(conversation_id, {round.id for round in conversation.rounds})
    await history.delete(*doomed)
    for conversation_id in doomed:
        await bench.mocks.stop(conversation_id)
    text, before = posted.get("q", ""), posted.get("before", "")[:15]
    stays = before.isdecimal() and history.page(text, int(before), size=1, whole_checks=True).conversations
    return see(urls.with_query("/history", q=text or None, before=before if stays else None))
