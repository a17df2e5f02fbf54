"""Stores another client's traffic as rounds. Whatever goes wrong here, the traffic goes on."""

import asyncio
from collections.abc import AsyncIterator, Callable, Hashable
from contextlib import ExitStack, asynccontextmanager
from dataclasses import dataclass
from pathlib import Path

from inspector.errors import InspectorError, NotFoundError
from inspector.flags import with_flags
from inspector.limits import MIB, ROUND_BYTES, ROUND_FRAMES
from inspector.protocol.model import Connection, Frame, Server, failure_frame
from inspector.protocol.observing.linker import Growth, Linker, Sighting
from inspector.protocol.reading import sent
from inspector.protocol.wire.jsontext import ABSENT
from inspector.secrets.credentials import address_of
from inspector.secrets.marks import has_mark
from inspector.secrets.masking import Masker
from inspector.store import Store

_BACKLOG = 100_000


@dataclass
class _Unstored:
    """However often a round grows while it waits, it is written once."""

    latest: Growth
    frames_stored: int


class Tap:
    """Links the frames that pass a proxy into rounds, and stores them in the background."""

    def __init__(self, template: Connection, complain: Callable[[str], None]) -> None:
        self._linker = Linker(template)
        self._complain = complain
        self._complaints: set[str] = set()
        self._queue: asyncio.Queue[str | None] = asyncio.Queue()
        # Both by round id.
        self._unstored: dict[str, _Unstored] = {}
        self._live_bytes: dict[str, int] = {}

    def see(self, sighting: Sighting) -> None:
        """Takes frames that have been masked."""
        self.guarded(lambda: self._see(sighting))

    def end(self, why: Frame, exchange: Hashable = ABSENT, session: Hashable = ABSENT) -> None:
        self.guarded(lambda: self._keep(self._linker.end(why, exchange, session)))

    def guarded(self, work: Callable[[], object]) -> None:
        try:
            work()
        except Exception as error:
            self.failed(error)

    def failed(self, error: Exception) -> None:
        said = with_flags(error) if isinstance(error, InspectorError) else type(error).__name__
        if said not in self._complaints:
            self._complaints.add(said)
            self._complain(f"Some traffic is not recorded. {said}")

    async def store_in(self, store: Store | None) -> None:
        while round_id := await self._queue.get():
            unstored = self._unstored.pop(round_id)
            round = unstored.latest.round
            try:
                if store and not unstored.frames_stored:
                    title = None if round.parent_id else sent(round).call.target
                    await store.recorder.begin(round, unstored.latest.connection, title)
                elif store:
                    await store.recorder.extend(round, round.frames[unstored.frames_stored :])
            except NotFoundError:
                self.failed(InspectorError("The start of its call is not in the history."))
            except Exception as error:
                self.failed(error)

    def close(self) -> None:
        self.end(failure_frame("interrupted", "The proxy stopped before the call ended."))
        self._queue.put_nowait(None)

    def _see(self, sighting: Sighting) -> None:
        self._keep(grown := self._linker.see(sighting))
        for round in (each.round for each in grown if each.round.live):
            if len(round.frames) >= ROUND_FRAMES or self._live_bytes.get(round.id, 0) > ROUND_BYTES:
                most = f"{ROUND_FRAMES:,} messages or {ROUND_BYTES // MIB} MiB"
                sentence = f"A request passed the limit of {most}. The rest is passed on, and not recorded."
                self.end(failure_frame("limit", sentence), sighting.exchange)

    def _keep(self, grown: list[Growth]) -> None:
        for growth in grown:
            round = growth.round
            size = self._live_bytes.pop(round.id, 0) + sum(len(frame.body) for frame in growth.frames)
            if round.live:
                self._live_bytes[round.id] = size
            if round.id in self._unstored:
                self._unstored[round.id].latest = growth
            elif growth.begins and len(self._unstored) > _BACKLOG:
                self.failed(InspectorError("The database cannot keep up."))
            else:
                self._unstored[round.id] = _Unstored(growth, len(round.frames) - len(growth.frames))
                self._queue.put_nowait(round.id)


@asynccontextmanager
async def tapping(
    folder: Path | None, server: Server, over: str, masker: Masker, complain: Callable[[str], None]
) -> AsyncIterator[Tap]:
    """`over` is the transport that the client uses."""
    with ExitStack() as stack:
        store, server_id, problem = None, server.id, None
        address = masker.hide_text(address_of(server))
        # A name that was made from the command may hold the start of a secret.
        name = server.name if server.id or address == address_of(server) else "recorded server"
        try:
            store = stack.enter_context(Store(folder))
            server_id = server_id or ("" if has_mark(address) else await _remembered(store, server))
        except InspectorError as error:
            problem = error
        tap = Tap(Connection("", name, over, address, "", {}, (), server_id), complain)
        if problem:
            tap.failed(problem)
        storing = asyncio.create_task(tap.store_in(store))
        try:
            yield tap
        finally:
            tap.close()
            await asyncio.wait([storing])


async def _remembered(store: Store, server: Server) -> str:
    """Saved without credentials, so that the page can branch and replay against it."""
    where = (server.url, server.command, server.cwd)
    if known := next(
        (each for each in store.servers.all() if (each.url, each.command, each.cwd) == where), None
    ):
        return known.id
    bare = Server(
        store.servers.free_name(server.name),
        server.url,
        (),
        server.ca_file,
        command=server.command,
        cwd=server.cwd,
    )
    return (await store.servers.save(bare)).id
