"""Opens a session: discovers the server and reads its lists."""

from dataclasses import replace

from inspector.client.diagnosis import ConnectError
from inspector.client.session import Session, masker_for
from inspector.limits import LIST_PAGES, PROBE_SECONDS, Limits
from inspector.model import Call, Connection, Frame, Server, new_id
from inspector.protocol.capabilities import SWITCHES, declaring
from inspector.protocol.catalog import LISTINGS, Listing
from inspector.protocol.masking import mask_url
from inspector.protocol.reading import outcome_of
from inspector.protocol.revisions import MODERN
from inspector.transports.streamable_http import StreamableHttp
from inspector.wire.jsontext import JsonObject, as_list, as_object


async def connect(server: Server, limits: Limits) -> Session:
    transport = StreamableHttp(server)
    capabilities = declaring(SWITCHES) if server.capabilities is None else server.capabilities
    address = masker_for(server).hide_text(mask_url(server.url))
    connection = Connection(
        new_id(), server.name, transport.name, address, MODERN, capabilities, (), server.id
    )
    session = Session(server, transport, connection, limits)
    try:
        probe = replace(limits, silence_seconds=min(limits.silence_seconds, PROBE_SECONDS))
        frames = await session.ask(Call("server/discover", {}), probe)
        greeting = outcome_of(frames).result
        if MODERN not in as_list(greeting.get("supportedVersions")):
            raise ConnectError(address, frames)
        for listing in LISTINGS:
            if listing.capability in as_object(greeting.get("capabilities")):
                frames += await _read_list(session, listing)
    except BaseException:
        await session.close()
        raise
    session.connection = replace(connection, frames=tuple(frames))
    return session


async def _read_list(session: Session, listing: Listing) -> list[Frame]:
    frames: list[Frame] = []
    params: JsonObject = {}
    cursors = set()
    for _ in range(LIST_PAGES):
        page = await session.ask(Call(listing.method, params))
        frames += page
        # An empty string is a cursor like any other.
        cursor = outcome_of(page).result.get("nextCursor")
        if not isinstance(cursor, str) or cursor in cursors:
            break
        cursors.add(cursor)
        params = {"cursor": cursor}
    return frames
