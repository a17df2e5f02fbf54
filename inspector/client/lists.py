"""Reads a server's lists, and reads them again when it says that they changed."""

import asyncio
from dataclasses import replace

from inspector.client.session import Session
from inspector.errors import InputError
from inspector.limits import LIST_PAGES
from inspector.protocol.catalog import LISTINGS, catalog, exchanges
from inspector.protocol.model import Call, Connection, Frame, new_id, now
from inspector.protocol.reading import outcome_of, sent_in
from inspector.protocol.revisions import ACKNOWLEDGED, LEGACY, LISTEN
from inspector.protocol.wire.jsontext import JsonObject, as_list, as_object, as_text, is_number

_DEBOUNCE_SECONDS = 0.2
_FIRST_RELISTEN_SECONDS = 1.0
_LONGEST_RELISTEN_SECONDS = 30.0


async def read_lists(session: Session) -> Connection:
    """Reads the server's lists, and returns a connection that holds them.

    If they have changed, it becomes the session's connection. Earlier rounds keep the one that they ran on.
    """
    before = session.connection
    frames = [frame for group in exchanges(before.frames) if not _is_list(group) for frame in group]
    for listing in LISTINGS:
        if listing.capability in catalog(before).capabilities:
            frames += await read_pages(session, listing.method)
    after = replace(before, id=new_id(), frames=tuple(frames))
    # A server that is down for a moment keeps the lists that it had.
    changed = catalog(after) != catalog(before) and _failed_lists(after) <= _failed_lists(before)
    if session.connection is before and (changed or not catalog(before).entries):
        session.connection = after
    return after


def list_frames(connection: Connection) -> list[Frame]:
    return [frame for group in exchanges(connection.frames) if _is_list(group) for frame in group]


def _is_list(frames: list[Frame]) -> bool:
    return any(listing.method == sent_in(frames).call.method for listing in LISTINGS)


def _failed_lists(connection: Connection) -> set[str]:
    return {problem.method for problem in catalog(connection).problems if problem.kind in ("failed", "limit")}


def may_be_stale(connection: Connection) -> bool:
    """Says whether a list has outlived its `ttlMs`. One that gives none may change at any time."""
    lasting = (outcome_of(frames).result.get("ttlMs", 0) for frames in exchanges(connection.frames))
    shortest = min((ms if is_number(ms) else 0 for ms in lasting), default=0)
    return bool(connection.frames and (now() - connection.frames[-1].at).total_seconds() * 1000 > shortest)


async def keep_lists_current(session: Session) -> None:
    """Reads the lists again each time the server says that they changed, until it is cancelled."""
    async with asyncio.TaskGroup() as tasks:
        tasks.create_task(_subscribe(session))
        while not session.failure:
            await session.lists_changed.wait()
            await asyncio.sleep(_DEBOUNCE_SECONDS)
            session.lists_changed.clear()
            await read_lists(session)


async def _subscribe(session: Session) -> None:
    """Keeps a `subscriptions/listen` open for changes to the lists. Legacy servers send those unasked."""
    offered = catalog(session.connection).capabilities
    names = dict.fromkeys(listing.capability for listing in LISTINGS)
    wanted = {f"{name}ListChanged": True for name in names if as_object(offered.get(name)).get("listChanged")}
    pause, missed = _FIRST_RELISTEN_SECONDS, False
    while wanted and session.connection.revision not in LEGACY and not session.failure:
        exchange, latest = (
            await session.begin(Call(LISTEN, {"notifications": wanted}), None),
            [],
        )
        try:
            while frames := await exchange.take():
                latest = frames
                if any(frame.message.get("method") == ACKNOWLEDGED for frame in frames):
                    pause = _FIRST_RELISTEN_SECONDS
                    # The stream broke, perhaps for a restart, and changes since then went unheard.
                    if missed:
                        session.lists_changed.set()
        finally:
            session.finish(exchange)
        if any("error" in frame.message for frame in latest):
            return
        await asyncio.sleep(pause)
        pause, missed = min(pause * 2, _LONGEST_RELISTEN_SECONDS), True


async def read_pages(session: Session, method: str) -> list[Frame]:
    """Requests every page of a list, and returns all their frames."""
    frames: list[Frame] = []
    params: JsonObject = {}
    cursors = set()
    for _ in range(LIST_PAGES):
        page = await session.ask(Call(method, params))
        frames += page
        # An empty string is a cursor like any other.
        cursor = outcome_of(page).result.get("nextCursor")
        if not isinstance(cursor, str) or cursor in cursors:
            break
        cursors.add(cursor)
        params = {"cursor": cursor}
    return frames


def lists_tasks(connection: Connection) -> bool:
    """Says whether the server offers `tasks/list`."""
    return connection.revision in LEGACY and "list" in as_object(
        catalog(connection).capabilities.get("tasks")
    )


async def read_tasks(session: Session) -> list[JsonObject]:
    """Returns the tasks that the server lets this client see."""
    if not lists_tasks(session.connection):
        raise InputError("The server does not declare tasks/list, which only revision 2025-11-25 has.")
    found: list[JsonObject] = []
    for got in map(outcome_of, exchanges(await read_pages(session, "tasks/list"))):
        if not isinstance(got.result.get("tasks"), list):
            reason = as_text(got.error.get("message")) or got.problem or "it has no tasks array."
            raise InputError(f"tasks/list failed: {reason}")
        found += map(as_object, as_list(got.result["tasks"]))
    return found
