"""Reads streams of bytes: lines, server-sent events and compressed bodies."""

import zlib
from collections.abc import Iterator
from dataclasses import dataclass


class LineReader:
    """Cuts a stream of bytes into lines, at line feeds only, and holds the unfinished one."""

    def __init__(self) -> None:
        self._rest = bytearray()

    @property
    def held(self) -> int:
        return len(self._rest)

    def feed(self, chunk: bytes) -> list[bytes]:
        *ended, rest = chunk.split(b"\n")
        if ended:
            ended[0] = self.flush() + ended[0]
        self._rest += rest
        return [line.removesuffix(b"\r") for line in ended]

    def flush(self) -> bytes:
        """Returns the line that has no end yet, and forgets it."""
        rest, self._rest = bytes(self._rest), bytearray()
        return rest


_BOM = b"\xef\xbb\xbf"


@dataclass(frozen=True)
class Event:
    """One server-sent event: its data, and its other fields, such as `event` and `id`."""

    data: bytes
    fields: tuple[tuple[str, str], ...] = ()


class EventReader:
    """Cuts a stream of bytes into server-sent events, wherever its chunks happen to end.

    It reads bytes, so that U+2028 and split characters cannot confuse it.
    """

    def __init__(self) -> None:
        self._line = bytearray()
        # Each line ends in a line feed.
        self._data = bytearray()
        self._fields: dict[str, str] = {}
        self._after_cr = False
        self._at_start = True

    @property
    def held(self) -> int:
        """How many bytes of an unfinished event are in memory."""
        return len(self._line) + len(self._data)

    @property
    def unfinished(self) -> bytes:
        """The bytes of the event that has not ended yet."""
        return bytes(self._data + self._line).rstrip(b"\n")

    def feed(self, chunk: bytes) -> list[Event]:
        if not chunk:
            return []
        if self._after_cr:
            chunk = chunk.removeprefix(b"\n")
        self._after_cr = chunk.endswith(b"\r")
        ended = chunk.splitlines()
        rest = ended.pop() if ended and not chunk.endswith((b"\r", b"\n")) else b""
        events = []
        for piece in ended:
            line = bytes(self._line) + piece
            self._line.clear()
            if self._at_start:
                line, self._at_start = line.removeprefix(_BOM), False
            if line:
                self._take(line)
            elif self._data or self._fields:
                events.append(Event(bytes(self._data[:-1]), tuple(self._fields.items())))
                self._data, self._fields = bytearray(), {}
        self._line += rest
        return events

    def _take(self, line: bytes) -> None:
        name, _, value = line.partition(b":")
        value = value.removeprefix(b" ")
        if name == b"data":
            self._data += value + b"\n"
        elif name in (b"event", b"id", b"retry"):
            self._fields[name.decode()] = value.decode(errors="replace")


_PIECE_BYTES = 64 * 1024
_GZIP_START = 0x1F


class Inflater:
    """Expands a gzip or deflate body in pieces, so that a size limit can stop it."""

    def __init__(self, content_encoding: str) -> None:
        """Any other encoding is left as it is, and so is a body that is encoded twice."""
        encoding = content_encoding.strip().lower()
        self._state = zlib.decompressobj(zlib.MAX_WBITS | 32) if encoding in ("gzip", "deflate") else None
        self._may_lack_header = encoding == "deflate"

    def feed(self, chunk: bytes) -> Iterator[bytes]:
        """Yields the expanded pieces of the next chunk. Raises zlib.error for damaged data."""
        if self._state is None:
            yield chunk
            return
        if self._may_lack_header and chunk:
            self._may_lack_header = False
            # Some servers send bare deflate data. A zlib header has the method 8 in its low bits.
            if chunk[0] & 0x0F != zlib.DEFLATED and chunk[0] != _GZIP_START:
                self._state = zlib.decompressobj(-zlib.MAX_WBITS)
        while not self._state.eof and (piece := self._state.decompress(chunk, _PIECE_BYTES)):
            yield piece
            chunk = self._state.unconsumed_tail
