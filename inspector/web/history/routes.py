"""The History page: its rows, its search, renaming and deleting."""

import re
from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import lru_cache
from typing import NamedTuple

from fastapi import APIRouter, Request, Response

from inspector.app.history import row_hider
from inspector.errors import InputError
from inspector.protocol.catalog import catalog
from inspector.protocol.summary import clip
from inspector.protocol.wire.jsontext import Json, as_object, as_text, dump, parse
from inspector.schema.fields import typed_text
from inspector.secrets.marks import PLAIN_MARK
from inspector.secrets.names import without_named
from inspector.store import Store
from inspector.store.history import Listed
from inspector.web import urls
from inspector.web.history.view import rows
from inspector.web.posted import Posted, ticked
from inspector.web.rendering import back_or, page, see
from inspector.web.workbench import Bench, Workbench

# The lines under each row: arguments, answers and search matches.

_LONGEST = 120
_AROUND_MATCH = 40
_MOST_MATCHES = 3
# The search index keeps only the start of a long text, so one of this length may end inside a secret.
_PERHAPS_CUT = 900


class Match(NamedTuple):
    """A searched word, with the text around it."""

    before: str
    word: str
    after: str


class GlimpseView(NamedTuple):
    """The lines under a conversation's name, without the secrets that an export hides."""

    notes: str
    arguments: str
    answers: str
    matches: list[Match]


@lru_cache(200)
def glimpse_view(store: Store, listed: Listed, searched: str) -> GlimpseView:
    """Returns the lines to show under a conversation's name, with matches for the `searched` words.

    The result is cached until the conversation changes, as finding its secrets means reading every round.
    """
    if not (hide := row_hider(store, listed)):
        return GlimpseView(without_named(listed.notes), "", "", [])
    glimpse = store.history.glimpse(listed.id, searched)
    arguments = _hidden(glimpse.rounds[0].arguments, hide) if glimpse.rounds else ""
    answers = dict.fromkeys(
        _answers(_hidden(round.answers, hide)) for round in glimpse.rounds if round.answers
    )
    matches = (
        _match(word, [_hidden(part, hide) for part in parts])
        for word, parts in glimpse.found_in.items()
        if word.lower() not in listed.name.lower()
    )
    return GlimpseView(
        str(hide(listed.notes)),
        clip(_members(value) if isinstance(value := parse(arguments), dict) else arguments, _LONGEST),
        clip(" · ".join(filter(None, answers)), _LONGEST),
        [match for match in matches if match][:_MOST_MATCHES],
    )


def _hidden(text: str, hide: Callable[[Json], Json]) -> str:
    """Returns indexed text without its secrets. Text that may have been cut gets an ellipsis first."""
    is_cut = len(text) >= _PERHAPS_CUT and not isinstance(parse(text), dict)
    return str(hide(f"{text}…" if is_cut else text))


def _answers(text: str) -> str:
    """Returns a round's answers in brief. Text that the index has cut is not JSON, and is left as it is."""
    responses = parse(text)
    return ", ".join(map(_answer, responses.values())) if isinstance(responses, dict) else text


def _answer(response: Json) -> str:
    content, action = as_object(response).get("content"), as_text(as_object(response).get("action"))
    return _members(content) or action or dump(response)


def _members(value: Json) -> str:
    return ", ".join(
        f"{key}: {item if PLAIN_MARK.fullmatch(as_text(item)) else dump(item)}"
        for key, item in as_object(value).items()
    )


def _match(word: str, parts: list[str]) -> Match | None:
    """Returns the word's first occurrence in the parts, with the text around it."""
    for part in parts:
        if found := re.search(re.escape(word), part, re.IGNORECASE):
            before, after = part[: found.start()], part[found.end() :]
            cut = "…" if len(before) > _AROUND_MATCH else ""
            return Match(
                cut + before[-_AROUND_MATCH:],
                found[0],
                after[:_AROUND_MATCH] + ("…" if after[_AROUND_MATCH:] else ""),
            )
    return None


# Routes.

router = APIRouter()
_ENTRIES_WITH_HISTORY = 20


@router.get("/history")
async def history(
    request: Request, bench: Bench, q: str = "", before: int | None = None, on: str = ""
) -> Response:
    """Shows a page of History, and the tools that match the search `q`.

    `on` is the id of the server whose tools are searched, which is the one that the header shows.
    """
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
    """Saves a conversation's name and notes.

    It stores only what was edited in this form, as another tab may have saved since the form was drawn.
    """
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
    to_delete = history.with_whole_checks(chosen)
    for conversation_id in to_delete:
        await bench.jobs.stop(conversation_id)
    for conversation_id in chosen:
        if conversation := bench.store.conversations.find(conversation_id):
            await bench.cancel(conversation_id, {round.id for round in conversation.rounds})
    await history.delete(*to_delete)
    for conversation_id in to_delete:
        await bench.mocks.stop(conversation_id)
    text, before = posted.get("q", ""), posted.get("before", "")[:15]
    stays = before.isdecimal() and history.page(text, int(before), size=1, whole_checks=True).conversations
    return see(urls.with_query("/history", q=text or None, before=before if stays else None))
