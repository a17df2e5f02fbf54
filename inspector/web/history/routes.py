"""Search, and keeping the stored conversations in order."""

from fastapi import Request, Response

from inspector.protocol.catalog import catalog
from inspector.schema.posting import typed_text
from inspector.web import urls
from inspector.web.history.view import rows
from inspector.web.posted import Posted
from inspector.web.rendering import page, see
from inspector.web.routing import Router
from inspector.web.workbench import Bench

router = Router()
_ENTRIES_WITH_HISTORY = 20


@router.get("/history")
async def history(request: Request, bench: Bench, q: str = "", before: int | None = None) -> Response:
    server = bench.last_server()
    session = server and bench.sessions.current(server)
    words = q.lower().split()
    entries = [
        entry
        for entry in (catalog(session.connection).entries if session and words and before is None else ())
        if all(word in f"{entry.name} {entry.description}".lower() for word in words)
    ]
    found = bench.store.history.page(q, before)
    return page(
        request,
        "history/page.html",
        query=q,
        found=found,
        rows=rows(bench, found.conversations),
        first_page=before is None,
        entries=entries[:_ENTRIES_WITH_HISTORY],
        more_entries=len(entries[_ENTRIES_WITH_HISTORY:]),
    )


@router.post("/conversations/{conversation_id}/describe")
async def describe(bench: Bench, posted: Posted, conversation_id: str) -> Response:
    await bench.store.history.describe(conversation_id, posted.get("name", ""), typed_text(posted, "notes"))
    return see(urls.conversation(conversation_id))


@router.post("/conversations/{conversation_id}/delete")
async def delete(bench: Bench, posted: Posted, conversation_id: str) -> Response:
    await bench.jobs.stop(conversation_id)
    if conversation := bench.store.conversations.find(conversation_id):
        await bench.cancel(conversation_id, {round.id for round in conversation.rounds})
    await bench.store.history.delete(conversation_id)
    await bench.mocks.stop(conversation_id)
    return see(urls.with_query("/history", q=posted.get("q")))
