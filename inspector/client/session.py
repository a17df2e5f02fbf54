"""A live connection. Every frame passes through here, to be timed, counted and masked."""

import asyncio
from collections.abc import AsyncGenerator
from contextlib import aclosing
from dataclasses import replace
from itertools import count

from inspector.errors import InputError
from inspector.limits import JSON_DEPTH, MIB, ROUND_BYTES, ROUND_FRAMES, Limits
from inspector.model import Call, Connection, Draft, Edit, Frame, Server, failure_frame
from inspector.protocol import messages
from inspector.protocol.masking import Masker, has_mark, header_secrets, looks_secret, url_secrets
from inspector.protocol.messages import Outgoing
from inspector.protocol.reading import sent
from inspector.transports import Transport
from inspector.wire.headers import check_header
from inspector.wire.jsontext import Json, as_object, dump, parse


class Session:
    def __init__(self, server: Server, transport: Transport, connection: Connection, limits: Limits) -> None:
        self.server = server
        self.connection = connection
        self.limits = limits
        self.masker = masker_for(server)
        self._transport = transport
        self._ids = count(1)

    async def close(self) -> None:
        await self._transport.close()

    async def ask(self, call: Call, limits: Limits | None = None) -> list[Frame]:
        """A request that is not a round, such as a list."""
        body = dump(messages.request(self.connection, next(self._ids), call)).encode()
        return [frame async for frame in self._exchange(self._outgoing(body, call), limits or self.limits)]

    def send(self, draft: Draft) -> AsyncGenerator[Frame, None]:
        """Yields the client's frame before it is sent, then all that follows."""
        # A retry needs a new id, also when its parent was sent on an earlier connection.
        taken = sent(draft.parent).id if draft.parent else None
        request_id = next(candidate for candidate in self._ids if candidate != taken)
        outgoing = self._outgoing(messages.draft_body(self.connection, request_id, draft), draft.call)
        changes = next((as_object(edit.value) for edit in draft.edits if edit.kind == "headers"), {})
        restored = tuple((name, self._header_value(name, value)) for name, value in changes.items())
        if typed := tuple((name, value) for name, value in restored if value and looks_secret(name)):
            self.masker = Masker(dict.fromkeys((*self.masker.secrets, *header_secrets(typed))))
        return self._exchange(replace(outgoing, header_edits=restored), self.limits)

    def hide_edit(self, edit: Edit) -> Edit:
        if edit.kind == "headers":
            changes = [
                (name, self._header_value(name, value)) for name, value in as_object(edit.value).items()
            ]
            return Edit(
                "headers", {name: value and self.masker.hide_header(name, value) for name, value in changes}
            )
        return replace(edit, value=self._hide_value(edit.value))

    def _header_value(self, name: str, edited: Json) -> str | None:
        """What an edit of this header puts on the wire."""
        if edited is None:
            return None
        text = edited if isinstance(edited, str) else dump(edited)
        check_header(name, text)
        value = self.masker.restore_text(text)
        if has_mark(value):
            raise InputError(f"The credential in the header {name} was not recorded. Type it again.")
        return value

    def _hide_value(self, value: object) -> object:
        if not isinstance(value, str | dict | list):
            return value
        # An edit wraps what was typed in a level of its own.
        return parse(self.masker.hide(dump(value).encode()), JSON_DEPTH + 1)

    def _outgoing(self, body: bytes, call: Call) -> Outgoing:
        return messages.outgoing(self.connection, self.masker.restore(body), call)

    async def _exchange(self, outgoing: Outgoing, limits: Limits) -> AsyncGenerator[Frame, None]:
        clock = asyncio.get_running_loop().time
        deadline, size = clock() + limits.request_seconds, 0
        async with aclosing(self._transport.exchange(outgoing)) as frames:
            for _ in range(ROUND_FRAMES):
                try:
                    async with asyncio.timeout_at(min(deadline, clock() + limits.silence_seconds)):
                        frame = await anext(frames, None)
                except TimeoutError:
                    yield _timed_out(limits, overall=clock() >= deadline)
                    return
                if frame is None:
                    return
                yield self.masker.hide_frame(frame)
                if (size := size + len(frame.body)) > ROUND_BYTES:
                    break
                # A stream that never pauses would never meet the timeout above.
                if clock() >= deadline:
                    yield _timed_out(limits, overall=True)
                    return
        most = f"{ROUND_FRAMES:,} messages or {ROUND_BYTES // MIB} MiB"
        yield failure_frame("limit", f"The server sent more than the limit of {most} for one request.")


def masker_for(server: Server) -> Masker:
    return Masker((*header_secrets(server.headers), *url_secrets(server.url)))


def _timed_out(limits: Limits, overall: bool) -> Frame:
    if overall:
        return failure_frame(
            "timeout", f"The request took more than the limit of {limits.request_seconds:g} s in all."
        )
    return failure_frame("timeout", f"The server was silent for the limit of {limits.silence_seconds:g} s.")
