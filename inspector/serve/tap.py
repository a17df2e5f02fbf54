"""Stores another client's traffic as rounds. Whatever goes wrong here, the traffic goes on."""

import asyncio
from collections import Counter
from collections.abc import AsyncIterator, Callable, Hashable, Iterable
from contextlib import ExitStack, asynccontextmanager
from dataclasses import dataclass
from pathlib import Path

from starlette.requests import Request
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from inspector.errors import InspectorError, NotFoundError
from inspector.flags import with_flags
from inspector.limits import MESSAGE_BYTES, MIB, ROUND_BYTES, ROUND_FRAMES
from inspector.protocol.model import Bearer, Connection, Frame, Http, Server, failure_frame
from inspector.protocol.observing import Growth, Linker, Sighting
from inspector.protocol.reading import sent
from inspector.protocol.wire.headers import from_bytes
from inspector.protocol.wire.jsontext import ABSENT
from inspector.protocol.wire.streams import EventReader, Inflater
from inspector.secrets.credentials import address_of
from inspector.secrets.judging import looks_secret
from inspector.secrets.marks import has_mark
from inspector.secrets.masking import Masker
from inspector.secrets.names import header_secrets, url_secrets
from inspector.serve.listening import OWN_FAILURE
from inspector.store import Store

_BACKLOG = 100_000


@dataclass
class _Unstored:
    """A round that waits to be stored. However often it grows meanwhile, it is written once."""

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
        """Records a frame that passed the proxy. It must have been masked."""
        self.guarded(lambda: self._see(sighting))

    def end(self, why: Frame, exchange: Hashable = ABSENT, session: Hashable = ABSENT) -> None:
        """Ends the live rounds of one exchange, of one session, or all, with a failure frame."""
        self.guarded(lambda: self._keep(self._linker.end(why, exchange, session)))

    def guarded(self, work: Callable[[], object]) -> None:
        """Runs a step of the recording, and reports a failure instead of raising it."""
        try:
            work()
        except Exception as error:
            self.failed(error)

    def failed(self, error: Exception) -> None:
        """Tells the user, once for each cause, that some traffic is not recorded."""
        said = with_flags(error) if isinstance(error, InspectorError) else type(error).__name__
        if said not in self._complaints:
            self._complaints.add(said)
            self._complain(f"Some traffic is not recorded. {said}")

    async def store_in(self, store: Store | None) -> None:
        """Writes the queued rounds to the store until the tap is closed."""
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
        for round in (growth.round for growth in grown if growth.round.live):
            if len(round.frames) >= ROUND_FRAMES or self._live_bytes.get(round.id, 0) > ROUND_BYTES:
                most = f"{ROUND_FRAMES:,} messages or {ROUND_BYTES // MIB} MiB"
                sentence = f"A request passed the limit of {most}. The rest is passed on, and not recorded."
                self.end(failure_frame("limit", sentence), sighting.exchange)

    def _keep(self, grown: list[Growth]) -> None:
        """Queues the rounds that have grown for storing."""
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
    """Gives a tap that records into the data folder. `over` is the transport that the client uses."""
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
    """Returns the id of the saved server at this address, so that the page can branch and replay on it.

    If there is none, the server is saved, without credentials.
    """
    where = (server.url, server.command, server.cwd)
    for saved in store.servers.all():
        if (saved.url, saved.command, saved.cwd) == where:
            return saved.id
    bare = Server(
        store.servers.free_name(server.name),
        server.url,
        (),
        server.ca_file,
        command=server.command,
        cwd=server.cwd,
    )
    return (await store.servers.save(bare)).id


# Watching the requests and responses of an ASGI app, without changing them.

_CREDENTIALS = 64
_TOO_LARGE = "The reply was passed on, but is too large to record."


def tapped(app: ASGIApp, tap: Tap, configured: Masker, endpoints: set[str], bearer: Bearer | None) -> ASGIApp:
    """Wraps an app so that its traffic is recorded.

    `endpoints` collects the addresses for posting, by which HTTP+SSE names its sessions.
    """
    credentials = _Credentials(configured, bearer)

    async def watching(scope: Scope, receive: Receive, send: Send) -> None:
        exchange = _Exchange(Request(scope), tap, credentials, endpoints)

        async def watched_receive() -> Message:
            message = await receive()
            tap.guarded(lambda: exchange.from_client(message))
            return message

        async def watched_send(message: Message) -> None:
            # Before it is sent, so that a round is known by the time its retry comes.
            tap.guarded(lambda: exchange.from_server(message))
            await send(message)

        try:
            await app(scope, watched_receive, watched_send)
        finally:
            # Only the proxy's own end cancels a request, and the tap gives that as the cause.
            if not ((task := asyncio.current_task()) and task.cancelling()):
                tap.guarded(exchange.close)

    return watching


def target_of(scope: Scope) -> str:
    """Returns a request's path with its query."""
    query = scope["query_string"].decode("latin-1")
    return f"{scope['path']}?{query}" if query else str(scope["path"])


class _Credentials:
    """The credentials seen lately. Old ones are kept, as state may hold a token that was since refreshed."""

    def __init__(self, configured: Masker, bearer: Bearer | None) -> None:
        self._bearer = bearer
        self._configured = self._masker = configured
        self._labels: dict[tuple[str, str], str] = {}
        self._counts = Counter[str]()

    def masker(self, in_use: Iterable[tuple[str, str]]) -> Masker:
        """Returns a masker for these credentials and for those seen before."""
        own = self._bearer.secrets()[0] if self._bearer else ()
        if new := [secret for secret in dict.fromkeys((*in_use, *own)) if secret not in self._labels]:
            for name, value in new:
                self._counts[name] += 1
                self._labels[name, value] = (
                    name if self._counts[name] == 1 else f"{name}.{self._counts[name]}"
                )
            self._labels = dict(list(self._labels.items())[-_CREDENTIALS:])
            seen = ((label, value) for (_, value), label in self._labels.items())
            self._masker = Masker((*self._configured.secrets, *seen))
        return self._masker


class _Exchange:
    """Turns one HTTP request and its response into frames for the tap."""

    def __init__(self, request: Request, tap: Tap, credentials: _Credentials, endpoints: set[str]) -> None:
        self._request, self._tap, self._credentials, self._endpoints = request, tap, credentials, endpoints
        self._target = target_of(request.scope)
        self._session: Hashable = (
            self._target if self._target in endpoints else request.headers.get("mcp-session-id")
        )
        self._body, self._events = bytearray(), EventReader()
        self._greeting: Frame | None = None
        self._head: Http | None = None
        self._inflater = Inflater("")
        self._received = 0
        self._answered = self._abandoned = self._resumable = False

    def from_client(self, message: Message) -> None:
        if message["type"] == "http.disconnect":
            self._abandoned = not self._answered
            return
        self._body += message.get("body", b"")
        if message.get("more_body") or not self._body:
            return
        head = Http(
            self._request.method, str(self._request.url), headers=from_bytes(self._request.scope["headers"])
        )
        frame, self._body = Frame("client", bytes(self._body), http=head), bytearray()
        if frame.message.get("method") == "initialize" and not self._session:
            # Only the response says which session this begins.
            self._greeting = frame
        else:
            self._see(frame)

    def from_server(self, message: Message) -> None:
        if message["type"] == "http.response.start":
            self._begin(Http(status=message["status"], headers=from_bytes(message.get("headers", []))))
        elif self._head and not self._answered:
            chunk = message.get("body", b"")
            self._received += len(chunk)
            # The client may act on the last byte, before the stream says that it is over.
            self._answered = not message.get("more_body") or str(self._received) == self._head.header(
                "content-length"
            )
            self._take(chunk, self._head)

    def close(self) -> None:
        """Ends the rounds that can get no reply now that this request is over."""
        ended = failure_frame("closed", "The server's response ended with no reply.")
        why = failure_frame("cancelled", "The client closed the request.") if self._abandoned else ended
        ends_session = self._request.method == "DELETE" or (
            self._request.method == "GET" and self._session in self._endpoints
        )
        if ends_session and self._session:
            self._endpoints.discard(str(self._session))
            self._tap.end(
                failure_frame("interrupted", "The session ended before the call did."), session=self._session
            )
        # In a session, a reply can still come on another stream.
        elif not (self._session and self._head and (self._resumable or self._head.status == 202)):
            self._tap.end(why, exchange=self)

    def _begin(self, head: Http) -> None:
        self._head, self._body = head, bytearray()
        self._inflater = Inflater(head.header("content-encoding"))
        if self._greeting:
            self._session = head.header("mcp-session-id") or None
            self._see(self._greeting)
        if head.is_event_stream:
            self._see(Frame("server", http=head))

    def _take(self, chunk: bytes, head: Http) -> None:
        """Reads one chunk of the response's body."""
        for piece in self._inflater.feed(chunk):
            if max(len(self._body), self._events.held) > MESSAGE_BYTES:
                self._tap.end(failure_frame("limit", _TOO_LARGE), exchange=self)
                self._answered = True
                return
            if head.is_event_stream:
                self._take_events(piece)
            else:
                self._body += piece
        if self._answered and not head.is_event_stream:
            if head.header(OWN_FAILURE):
                self._see(failure_frame("unreachable", self._body.decode(errors="replace")))
            elif head.status != 202:
                self._see(Frame("server", bytes(self._body), http=head))

    def _take_events(self, data: bytes) -> None:
        for event in self._events.feed(data):
            self._resumable = self._resumable or "id" in dict(event.fields)
            if dict(event.fields).get("event") == "endpoint":
                self._session = endpoint = event.data.decode(errors="replace").strip()
                self._endpoints.add(endpoint)
            else:
                self._see(Frame("server", event.data, event=event.fields))

    def _see(self, frame: Frame) -> None:
        """Masks a frame and hands it to the tap."""
        named = tuple(
            header for header in from_bytes(self._request.scope["headers"]) if looks_secret(header[0])
        )
        masker = self._credentials.masker((*header_secrets(named), *url_secrets(self._target)))
        exchange = self if self._request.method == "POST" else None
        self._tap.see(Sighting(masker.hide_frame(frame), exchange, self._session, self._request.client))
