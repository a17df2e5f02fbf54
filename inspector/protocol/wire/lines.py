"""Splits a stream of bytes at line feeds, and nowhere else."""


class LineReader:
    """Cuts a stream of bytes into lines, and holds the unfinished one."""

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
        """Gives up the line that has no end yet."""
        rest, self._rest = bytes(self._rest), bytearray()
        return rest
