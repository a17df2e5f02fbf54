"""Stands between a client and a stdio server, and passes every byte on as it comes."""

import asyncio
import os
import select
import threading
from contextlib import suppress

from inspector.client.transports.stdio import Stdio
from inspector.errors import UnreachableError
from inspector.limits import MESSAGE_BYTES
from inspector.protocol.model import Frame, Server
from inspector.protocol.observing.linker import Sighting
from inspector.protocol.wire.lines import LineReader
from inspector.secrets.masking import Masker
from inspector.serve.tap import Tap

_CHUNK_BYTES = 1 << 16


class _PassingOn(Stdio):
    # The client has the reply at once, and its next request must not be seen first.
    waits_for_logs = False

    def pipe_data_received(self, fd: int, data: bytes) -> None:
        unwritten = memoryview(data)
        # A client that has gone closes our input too, and that ends the server.
        with suppress(OSError):
            while unwritten:
                try:
                    unwritten = unwritten[os.write(fd, unwritten) :]
                except BlockingIOError:
                    select.select([], [fd], [])
        super().pipe_data_received(fd, data)

    def line_too_long(self) -> None:
        """It has been passed on, and is only not recorded."""


def _read_input() -> bytes:
    while True:
        try:
            return os.read(0, _CHUNK_BYTES)
        except BlockingIOError:
            select.select([0], [], [])


async def wrap(server: Server, tap: Tap, masker: Masker) -> int:
    """Until the server ends. Gives its exit code."""
    stdio, lines, ended = _PassingOn(server), LineReader(), asyncio.Event()

    def see(frame: Frame) -> None:
        tap.guarded(lambda: tap.see(Sighting(masker.hide_frame(frame))))

    def from_server(frame: Frame) -> None:
        if frame.failure:
            ended.set()
            tap.guarded(lambda: tap.end(masker.hide_frame(frame)))
        else:
            see(frame)

    def from_client(data: bytes) -> None:
        if not data:
            stdio.end_input()
            return
        stdio.write(data)
        for line in filter(bytes.strip, lines.feed(data)):
            see(Frame("client", line))
        if lines.held > MESSAGE_BYTES:
            lines.flush()

    if failed := await stdio.open(from_server):
        raise UnreachableError(failed[-1].text)
    loop = asyncio.get_running_loop()

    def read() -> None:
        # A thread, because an event loop cannot wait on every kind of input, nor at all on Windows.
        with suppress(OSError, RuntimeError):
            while data := _read_input():
                loop.call_soon_threadsafe(from_client, data)
        with suppress(RuntimeError):
            loop.call_soon_threadsafe(from_client, b"")

    threading.Thread(target=read, daemon=True).start()
    try:
        await ended.wait()
    finally:
        await stdio.close()
    return stdio.exit_code if stdio.exit_code >= 0 else 128 - stdio.exit_code
