"""Server-sent events, read from bytes so that U+2028 and split characters cannot confuse it."""

from dataclasses import dataclass

_BOM = b"\xef\xbb\xbf"


@dataclass(frozen=True)
class Event:
    """One server-sent event: its data, and its other fields, such as `event` and `id`."""

    data: bytes
    fields: tuple[tuple[str, str], ...] = ()


class EventReader:
    """Cuts a stream of bytes into server-sent events, wherever its chunks happen to end."""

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
        """What a stream that ends here would lose."""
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
