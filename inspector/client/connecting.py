"""Opens a session on whichever transport and revision the server has, or explains why that failed."""

import asyncio
from collections.abc import Sequence
from dataclasses import replace

from inspector.client.folders import folder_of
from inspector.client.hosts import Host
from inspector.client.lists import list_frames, read_lists
from inspector.client.profiles.conduct import declared_by, legacy_offered_by
from inspector.client.session import Session
from inspector.client.switchboard import Traffic
from inspector.client.transports import Transport
from inspector.client.transports.addresses import checked_url
from inspector.client.transports.http_process import WithProcess
from inspector.client.transports.stdio import Stdio
from inspector.errors import Setting, SignInRequiredError, TlsProblem, UnreachableError, Words
from inspector.limits import PROBE_SECONDS, Limits
from inspector.protocol import messages, negotiation
from inspector.protocol.catalog import catalog, exchanges
from inspector.protocol.model import (
    Call,
    Connection,
    Failure,
    Frame,
    Server,
    TlsFailure,
    failure_frame,
    new_id,
)
from inspector.protocol.negotiation import last_status, offered_revisions
from inspector.protocol.reading import Outcome, outcome_of, sent_in
from inspector.protocol.revisions import LEGACY, MODERN, REVISIONS
from inspector.protocol.summary import clip, clip_json
from inspector.protocol.wire.jsontext import as_object, as_text
from inspector.secrets.credentials import address_of

# Explaining a failed connection

_SIGN_IN = ("Sign in, ", Setting.SIGN_IN, ". If it takes an API key, add an Authorization header.")
_STDIO_ADVICE: dict[Failure | None, Words] = {
    "unreachable": ("Check the command and its folder. No shell runs it, so aliases and pipes do not work.",),
    "closed": ("Fix the error that its stderr shows. To see more, run the same command in a terminal.",),
    "timeout": (
        "Check that it speaks stdio, not HTTP, and flushes each line. Or raise ",
        Setting.TIMEOUT,
        ".",
    ),
}
_TLS_ADVICE: dict[TlsProblem, str] = {
    "untrusted": "If a private authority signed the certificate, give its PEM file as the server's CA file.",
    "failed": "If the server speaks plain HTTP, use http:// in the URL.",
}


class ConnectError(UnreachableError):
    """A connection that failed: what was `tried`, what was `received`, and `advice` on what to do."""

    def __init__(self, address: str, steps: Sequence[Sequence[Frame]], advice: Words = ()) -> None:
        """Takes the frames of each thing that was tried."""
        self.frames = tuple(frame for step in steps for frame in step)
        tried = list(dict.fromkeys(filter(None, map(_tried, steps))))
        # The first failure explains most, unless it only says that `server/discover` is unknown.
        decisive = next((step for step in steps if not _is_unknown_method(step)), steps[-1])
        got_further = outcome_of(steps[-1]).status == "complete" or any(frame.event for frame in steps[-1])
        decisive = steps[-1] if advice or got_further else decisive
        got, status = outcome_of(decisive), last_status(decisive)
        over_http = address.startswith(("http://", "https://"))
        self.tried = f"{', then '.join(tried)} {'to' if over_http else 'on'} {address}" if tried else address
        self.received = _received(got, status)
        self.advice = advice or _advice(decisive, got, over_http)
        super().__init__(f"Could not connect.\nTried: {self.tried}\nGot: {self.received}\n", *self.advice)


class SignInToConnectError(ConnectError, SignInRequiredError):
    """A connection that failed for want of a sign-in."""


def connect_error(address: str, steps: Sequence[Sequence[Frame]], advice: Words = ()) -> ConnectError:
    """Makes the error for a failed connection, from the frames of each thing that was tried."""
    refused = next((step for step in steps if step and step[-1].failure == "sign_in"), None)
    return (
        SignInToConnectError(address, [refused], _SIGN_IN)
        if refused
        else ConnectError(address, steps, advice)
    )


def _tried(step: Sequence[Frame]) -> str:
    method, http = sent_in(step).call.method, step[0].http if step else None
    return f"{method or 'the event stream'} by {http.method}" if http else method


def _is_unknown_method(step: Sequence[Frame]) -> bool:
    """Says whether these frames only show that the server does not know `server/discover`."""
    got = outcome_of(step)
    is_probe = sent_in(step).call.method == "server/discover"
    return is_probe and got.status == "error" and not offered_revisions(got)


def _received(got: Outcome, status: int) -> str:
    if got.status == "error":
        error = f"{clip_json(got.error.get('code'), 20)}: {clip(as_text(got.error.get('message')), 300)}"
        return f"HTTP {status} with the error {error}" if status else f"The error {error}"
    return got.problem or f"A result that names no revision to use: {clip_json(got.result, 300)}"


def _advice(step: Sequence[Frame], got: Outcome, over_http: bool) -> Words:
    if offered := ", ".join(offered_revisions(got)):
        if set(offered_revisions(got)) & set(REVISIONS):
            return (f"The server speaks {clip(offered, 200)}. Pin one of those, or use auto.",)
        return (f"The server speaks {clip(offered, 200)}. The inspector speaks {', '.join(REVISIONS)}.",)
    if not over_http:
        return _STDIO_ADVICE.get(got.failure, ("Check that this command starts an MCP server on stdio.",))
    tls = next((frame.cause for frame in step if isinstance(frame, TlsFailure)), None)
    return (_TLS_ADVICE[tls] if tls else _http_advice(got, last_status(step)),)


def _http_advice(got: Outcome, status: int) -> str:
    if got.failure == "unreachable" and status in (401, 403):
        return "Check the server's OAuth settings, and its authorization server."
    if got.failure == "unreachable":
        return "Check that the server is running, and that the host and port are right."
    if got.failure == "timeout":
        return "The server took the connection and did not answer. Look at its log, or for a paused debugger."
    if status in (401, 403):
        return "The server wants credentials, or refuses these. Add or correct its Authorization header."
    if 300 <= status < 400:
        return (
            "Only 307 and 308 within one origin are followed. If you trust the new address, use it instead."
        )
    if status in (404, 405) and got.status != "error":
        return "Check the URL's path: MCP endpoints usually end in /mcp."
    if status >= 500:
        return "The server or a gateway in front of it failed. Look at its log."
    return "Check that this is an MCP endpoint."


# Opening a session

_FOR_OPTIONAL_REQUESTS = Limits(silence_seconds=2)
_PINNED = "You pinned this revision."
_DISCOVERED = "The server lists this revision."


async def connect(server: Server, limits: Limits, traffic: Traffic | None = None) -> Session:
    """Opens a session and reads the server's lists. Raises `ConnectError` if nothing that it tries works."""
    if not server.command:
        checked_url(server.url)
    attempt = _Attempt(server, await Host.of(server).place(server), limits, traffic or Traffic(keeps=False))
    chosen = None
    try:
        session = await attempt.greet()
        await read_lists(session)
        if session.failure:
            raise connect_error(address_of(server), [[session.failure]])
        # Some servers greet anyone, and list nothing without a sign-in.
        refused = [
            frames for frames in exchanges(session.connection.frames) if frames[-1].failure == "sign_in"
        ]
        if refused and not catalog(session.connection).entries:
            raise connect_error(address_of(server), refused)
        chosen = session
    finally:
        for opened in attempt.sessions:
            if opened is not chosen:
                await opened.close()
    return chosen


class _Attempt:
    """One attempt to connect, which may try several transports and revisions."""

    def __init__(self, server: Server, placed: Server, limits: Limits, traffic: Traffic) -> None:
        """`placed` is the server as its program is started. It is never shown or recorded."""
        self.sessions: list[Session] = []
        self._server = server
        self._placed = placed
        self._limits = limits
        self._traffic = traffic
        self._probe_seconds = min(limits.silence_seconds, PROBE_SECONDS)
        # The frames of each thing that was tried.
        self._steps: list[list[Frame]] = []

    async def greet(self) -> Session:
        """Returns a session that has done its handshake: `server/discover` first, and else `initialize`."""
        pinned = self._server.protocol
        if pinned in LEGACY:
            return await self._greet_legacy(pinned, _PINNED, None)
        profile = self._server.profile
        if profile and pinned != MODERN and (offered := legacy_offered_by(profile)):
            return await self._greet_legacy(offered, f"{profile.title} offers {offered}.", None)
        if self._server.command:
            session = await self._open(Stdio(self._placed))
        else:
            # The HTTP transports load httpx, which the first page and a command's server do not need.
            from inspector.client.transports.http import StreamableHttp

            session = await self._open(StreamableHttp(self._server))
        probe_seconds = None if pinned == MODERN else self._probe_seconds
        probing, probed = await self._probe(session)
        try:
            await asyncio.wait([probing], timeout=probe_seconds)
            if any(frame.challenge for frame in probed):
                # The server has answered; it is the token that takes time.
                await asyncio.wait([probing])
            if negotiation.refuses_what_it_offers(probed):
                probing, probed = await self._probe(session)
                await asyncio.wait([probing], timeout=probe_seconds)
            revision = None if pinned == MODERN else negotiation.legacy_to_try(probed)
            if revision and not negotiation.speaks_modern(probed):
                revision = (profile and profile.facts.legacy_revision) or revision
                reusable = session if self._server.command and not session.failure else None
                legacy = await self._race(probing, probed, revision, reusable)
                if legacy:
                    return legacy
        except ConnectError:
            if not probing.done():
                probed.append(
                    failure_frame("timeout", f"The server was silent for {self._probe_seconds:g} s.")
                )
            raise self._failed() from None
        finally:
            probing.cancel()
        if not negotiation.speaks_modern(probed):
            raise self._failed()
        reason = _PINNED if pinned == MODERN else _DISCOVERED
        session.connection = replace(session.connection, revision=MODERN, reason=reason, frames=tuple(probed))
        return session

    async def _probe(self, session: Session) -> tuple[asyncio.Task[list[Frame]], list[Frame]]:
        """Sends `server/discover`.

        Returns the task that collects its frames, and the list that they go to.
        """
        probe = await session.begin(Call("server/discover", {}), self._limits)
        self._steps.append(probed := probe.drain())
        return asyncio.create_task(session.collect(probe, probed)), probed

    async def _race(
        self, probing: asyncio.Task[list[Frame]], probed: list[Frame], revision: str, reusable: Session | None
    ) -> Session | None:
        """Falls back to `initialize` and returns that session.

        Returns None if a server that was slow to start answers `server/discover` after all.
        """
        falling_back = asyncio.create_task(
            self._greet_legacy(revision, negotiation.fallback_reason(probed), reusable)
        )
        try:
            await asyncio.wait([probing, falling_back], return_when=asyncio.FIRST_COMPLETED)
            if falling_back.done() and falling_back.exception() and not reusable:
                await asyncio.wait([probing], timeout=self._probe_seconds)
            return None if negotiation.speaks_modern(probed) else await falling_back
        finally:
            falling_back.cancel()
            await asyncio.gather(falling_back, return_exceptions=True)

    async def _greet_legacy(self, revision: str, reason: str, reusable: Session | None) -> Session:
        """Returns a session that has done `initialize`: `reusable` if that works, and else a new one."""
        if reusable and await self._initialize(reusable, revision, reason):
            return reusable
        if self._server.command:
            # Some servers die of a request that comes before `initialize`, and some refuse it afterwards.
            if reusable and outcome_of(self._steps[-1]).failure == "timeout":
                raise self._failed()
            if reusable:
                await reusable.close()
            session = await self._open(Stdio(self._placed))
        else:
            from inspector.client.transports.http import SessionHttp

            session = await self._open(SessionHttp(self._server, lambda: _renew(session)))
        if await self._initialize(session, revision, reason):
            return session
        if negotiation.last_status(self._steps[-1]) in (400, 404, 405):
            from inspector.client.transports.http import HttpSse

            session = await self._open(HttpSse(self._server, self._probe_seconds))
            if await self._initialize(
                session, revision, f"{reason} The URL takes no POST, so it is HTTP+SSE."
            ):
                return session
        raise self._failed()

    async def _open(self, transport: Transport) -> Session:
        server, process = self._server, None
        if server.start:
            process = Host.of(server).process(self._placed, self._limits.silence_seconds)
            transport = WithProcess(transport, process)
        capabilities, address = declared_by(server), address_of(server)
        connection = Connection(
            new_id(),
            server.name,
            transport.name,
            address,
            MODERN,
            capabilities,
            (),
            server.id,
            profile=server.profile,
        )
        self.sessions.append(session := Session(server, transport, connection, self._limits, self._traffic))
        session.folder = folder_of(self._placed) if server.program else None
        if frames := await session.open():
            self._steps.append(frames)
            if frames[-1].failure:
                raise self._failed(*(process.advice if process else ()))
        return session

    async def _initialize(self, session: Session, revision: str, reason: str) -> bool:
        """Does the legacy handshake on a session, and says whether it worked."""
        session.connection = replace(session.connection, revision=revision, reason=reason)
        frames: list[Frame] = []
        self._steps.append(frames)
        if not await _shake_hands(session, frames):
            return False
        agreed = session.connection.revision
        if self._server.protocol in LEGACY and agreed != revision:
            raise self._failed(
                f"You pinned {revision}, but the server chose {agreed}. Pin that, or use auto."
            )
        session.connection = replace(
            session.connection, frames=tuple(frame for step in self._steps for frame in step)
        )
        return True

    def _failed(self, *advice: str | Setting) -> ConnectError:
        return connect_error(address_of(self._server), self._steps, advice)


async def _renew(session: Session) -> str:
    """Repeats the handshake of a session that has expired. Returns the problem, or an empty string."""
    before, frames = session.connection, list[Frame]()
    if not await _shake_hands(session, frames):
        return f"a new one could not be started. {outcome_of(frames).problem}".strip()
    if session.connection.revision != before.revision:
        return f"the server now speaks {session.connection.revision}."
    session.connection = replace(before, id=new_id(), frames=(*frames, *list_frames(before)))
    session.renewed()
    return ""


async def _shake_hands(session: Session, frames: list[Frame]) -> bool:
    """Sends `initialize` and what follows it, adds their frames to `frames`, and says whether it worked."""
    await session.collect(
        await session.begin(messages.initialize(session.connection), session.limits), frames
    )
    greeting = outcome_of(frames).result
    if greeting.get("protocolVersion") not in LEGACY:
        return False
    session.connection = replace(session.connection, revision=greeting["protocolVersion"])
    frames += await session.notify("notifications/initialized")
    if "logging" in as_object(greeting.get("capabilities")):
        frames += await session.ask(Call("logging/setLevel", {"level": "debug"}), _FOR_OPTIONAL_REQUESTS)
    return True
