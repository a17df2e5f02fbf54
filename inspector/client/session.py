"""A live connection: turns requests and drafts into messages, and ends them properly."""

import asyncio
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from copy import copy
from dataclasses import replace
from itertools import count
from pathlib import Path
from typing import TYPE_CHECKING

from inspector.client.profiles.conduct import limits_of, treatment
from inspector.client.recording import Recording
from inspector.client.switchboard import Exchange, Switchboard, Traffic, Unsent
from inspector.client.transports import Listener, Transport
from inspector.errors import InputError
from inspector.limits import JSON_DEPTH, Limits
from inspector.protocol import messages, tasks
from inspector.protocol.drafts import state_to_send
from inspector.protocol.messages import Outgoing
from inspector.protocol.model import (
    Ask,
    Call,
    Connection,
    Draft,
    Edit,
    Frame,
    HeadersEdit,
    RawEdit,
    Server,
    edit_from_json,
    edit_to_json,
    failure_frame,
    new_id,
)
from inspector.protocol.reading import sent
from inspector.protocol.revisions import LEGACY, METHOD_NOT_FOUND
from inspector.protocol.wire.headers import check_header
from inspector.protocol.wire.jsontext import ABSENT, Json, JsonObject, as_object, dump, parse
from inspector.secrets.credentials import masker_for
from inspector.secrets.judging import looks_secret
from inspector.secrets.marks import has_mark
from inspector.secrets.masking import Masker
from inspector.secrets.names import header_secrets
from inspector.secrets.search import labels_within

if TYPE_CHECKING:
    from inspector.client.changes.watch import Watch

_LARGEST_ID = 2**31
_NOT_CANCELLED = ("initialize", "server/discover", *tasks.METHODS)


class Session:
    """A live connection to a server, on which requests and drafts are sent. `connect` makes one."""

    def __init__(
        self, server: Server, transport: Transport, connection: Connection, limits: Limits, traffic: Traffic
    ) -> None:
        self.server = server
        self.connection = connection
        self.limits = limits
        # The folder that the server's process runs in. None for a server that the inspector did not start.
        self.folder: Path | None = None
        # By round id: the calls that stay open while a person answers the server's own requests.
        self.held: dict[str, Recording] = {}
        # How many watches want each resource, on the revisions where a session has one subscription to it.
        self.subscribed: Counter[str] = Counter()
        self._board = Switchboard(
            transport, masker_for(server), traffic, self._answer_unattended, server.bearer
        )
        self._ids = count(1)
        # It is made when the first round is to be watched.
        self.watch: Watch | None = None

    @property
    def commands_folder(self) -> Path | None:
        """Where the user's commands for the server's data run: in its copy, or else in its project."""
        return self.folder if self.server.copy else self.server.project_folder

    @property
    def failure(self) -> Frame | None:
        """Why the connection is over, once it is."""
        return self._board.failure

    @property
    def lists_changed(self) -> asyncio.Event:
        return self._board.lists_changed

    @contextmanager
    def listening(self, listener: Listener) -> Iterator[None]:
        """Has a listener get every notification, and a failure once the server has forgotten this client."""
        self._board.listeners.append(listener)
        try:
            yield
        finally:
            self._board.listeners.remove(listener)

    def declaring(self, capabilities: JsonObject) -> "Session":
        """Gives a view of this session that declares other capabilities, as each request of 2026-07-28 may.

        It shares the transport, so only the session itself is closed.
        """
        view = copy(self)
        view.connection = replace(self.connection, id=new_id(), capabilities=capabilities)
        return view

    def shares_process_with(self, other: "Session") -> bool:
        return self._board is other._board

    def renewed(self) -> None:
        """Notes that the server's session had expired, and that a new one has taken its place."""
        # A session usually expires because the server restarted, perhaps with other tools.
        self.lists_changed.set()
        self.subscribed = Counter()
        self._board.announce(failure_frame("closed", "The session expired."))

    async def open(self) -> list[Frame]:
        return await self._board.open()

    async def close(self) -> None:
        if self.watch:
            await self.watch.close()
        for exchange in self._board.exchanges:
            exchange.fail("interrupted", "The connection was closed before the call ended.")
            self.finish(exchange)
        await asyncio.gather(*(held.settled() for held in self.held.values()), return_exceptions=True)
        await self._board.close()

    async def begin(self, call: Call, limits: Limits | None) -> Exchange:
        """Sends a request that is not a round. The caller must `finish` it."""
        return await self._begin(
            self._outgoing(messages.request(self.connection, next(self._ids), call)), limits
        )

    async def ask(self, call: Call, limits: Limits | None = None) -> list[Frame]:
        """Sends a request that is not a round, such as for a list, and returns all its frames."""
        return await self.collect(await self.begin(call, limits or self.limits))

    async def notify(self, method: str) -> list[Frame]:
        return await self.collect(
            await self._begin(self._outgoing(messages.notification(method)), self.limits)
        )

    async def collect(self, exchange: Exchange, frames: list[Frame] | None = None) -> list[Frame]:
        """Waits for an exchange to end, and returns its frames.

        A given list `frames` grows as they arrive.
        """
        frames = [] if frames is None else frames
        try:
            while taken := await exchange.take():
                frames += taken
        finally:
            self.finish(exchange)
        return frames

    async def prepare(self, draft: Draft, is_watched: bool = False) -> tuple[Exchange, Unsent]:
        """Turns a draft into a request that can be stored before `send` sends it, and makes its exchange."""
        # A retry needs a new id, also when earlier rounds were sent on an earlier connection.
        taken, request_id = sent(draft.parent).id if draft.parent else None, next(self._ids)
        if type(taken) is int and request_id <= taken < _LARGEST_ID:
            self._ids = count(taken + 1)
            request_id = next(self._ids)
        body = messages.draft_body(self.connection, request_id, draft, is_watched and self.server.spans)
        outgoing = self._outgoing(body, draft.call)
        changes = edit.changes if (edit := draft.edit(HeadersEdit)) else {}
        restored = tuple((name, self._header_value(name, value)) for name, value in changes.items())
        if typed := tuple((name, value) for name, value in restored if value and looks_secret(name)):
            self._board.also_hide(header_secrets(typed))
        outgoing = replace(outgoing, header_edits=restored)
        limits = limits_of(self.connection.profile, self.limits)
        return Exchange(outgoing, limits, is_call=True), await self._board.prepare(outgoing)

    async def prepare_replies(self, asks: Sequence[Ask], responses: Json) -> list[Unsent]:
        """Turns answers to the server's own requests into responses that are ready to send."""
        bodies = (self._reply(ask, as_object(responses).get(ask.key, ABSENT)) for ask in asks)
        return [await self._board.prepare(self._outgoing(body)) for body in bodies]

    def send(self, unsent: Unsent, exchange: Exchange) -> None:
        self._board.send(unsent, exchange)

    def finish(self, exchange: Exchange) -> None:
        """Ends an exchange, so that the server waits for nothing and works on nothing that was given up."""
        if not self._board.release(exchange):
            return
        request = exchange.request
        # Over modern HTTP, closing the response has already said so.
        must_say = self._board.transport.shared or self.connection.revision in LEGACY
        cancellable = request.id is not ABSENT and request.method not in _NOT_CANCELLED
        if must_say and cancellable and not (exchange.replied or exchange.withdrawn):
            body = messages.notification("notifications/cancelled", {"requestId": request.id})
            self._board.tell(self._outgoing(body))
        if request.task_id and exchange.cancelled:
            cancel = tasks.Task(request.task_id, {}).call(tasks.CANCEL)
            self._board.tell(self._outgoing(messages.request(self.connection, next(self._ids), cancel)))
        for ask in exchange.asks.values():
            if exchange.replied:
                self._board.pass_on(exchange.questions[ask.key])
            else:
                self._answer_unattended(ask)

    @property
    def busy(self) -> bool:
        """Whether a call waits for the server. One that waits for a person's answer does not count."""
        return sum(exchange.is_call for exchange in self._board.exchanges) > len(self.held)

    @property
    def masker(self) -> Masker:
        """The masker of this server's credentials, among them the tokens that a sign-in has brought."""
        return self._board.masker

    def restore(self, text: str) -> str:
        """Fills the marks that stand for this server's credentials."""
        return self.masker.restore_text(text)

    def redacted_in(self, value: Json) -> list[str]:
        """Returns the labels of the marks in a value that cannot be filled in here, and so
        must not be sent.
        """
        labels = labels_within(self.restore(dump(value))) if value is not ABSENT else set()
        return sorted(labels - self._board.marks_of_server)

    def refuse_marks(self, draft: Draft) -> None:
        """Raises `InputError` if a draft would send a mark in place of a hidden value."""
        raw = draft.edit(RawEdit)
        if labels := self.redacted_in(raw.text if raw else [draft.call.params, draft.responses or None]):
            raise InputError(
                f"Nothing was sent, as this was redacted. Give a value for: {', '.join(labels)}."
            )
        if not raw and (labels := self.redacted_in(state_to_send(draft))):
            raise InputError(
                f"Nothing was sent, as a value in the state was hidden ({', '.join(labels)}), and is not "
                "known here. Run the call again from round 1, to get new state."
            )

    def hide_edit(self, edit: Edit) -> Edit:
        """Returns an edit with its credentials masked, as it is stored."""
        masker = self.masker
        if isinstance(edit, HeadersEdit):
            changes = [(name, self._header_value(name, value)) for name, value in edit.changes.items()]
            return HeadersEdit({name: value and masker.hide_header(name, value) for name, value in changes})
        stored = edit_to_json(edit)
        if isinstance(value := stored.get("value"), str | dict | list):
            # An edit wraps what was typed in a level of its own.
            stored["value"] = parse(masker.hide(dump(value).encode()), JSON_DEPTH + 1)
        return edit_from_json(stored)

    def _reply(self, ask: Ask, response: Json) -> bytes:
        profile = self.connection.profile
        if profile and treatment(profile, self.connection, ask).how == "error":
            return messages.reply(ask, response, "The client does not support this.", METHOD_NOT_FOUND)
        return messages.reply(ask, response)

    def _header_value(self, name: str, edited: str | None) -> str | None:
        """Returns what an edit of this header puts on the wire. None removes the header."""
        if edited is None:
            return None
        check_header(name, edited)
        value = self.masker.restore_text(edited)
        if has_mark(value):
            raise InputError(f"The credential in the header {name} was not recorded. Type it again.")
        return value

    async def _begin(self, outgoing: Outgoing, limits: Limits | None) -> Exchange:
        exchange, unsent = (
            Exchange(outgoing, limits, is_call=bool(outgoing.task_id)),
            await self._board.prepare(outgoing),
        )
        exchange.put(unsent.frame)
        self._board.send(unsent, exchange)
        return exchange

    def _answer_unattended(self, ask: Ask) -> None:
        self._board.tell(self._outgoing(messages.unattended_reply(ask)))

    def _outgoing(self, body: bytes, fallback: Call | None = None) -> Outgoing:
        """Makes a message of a body, with its marks filled in and its headers added."""
        masker = self.masker
        outgoing = messages.outgoing(self.connection, masker.restore(body), fallback, masker.hide_text)
        if self.server.spans and (parent := messages.traceparent_in(as_object(parse(body)))):
            # The TypeScript SDK ignores it in `_meta`, but Node's HTTP instrumentation reads the header.
            return replace(outgoing, headers=(*outgoing.headers, (messages.TRACEPARENT, parent)))
        return outgoing
