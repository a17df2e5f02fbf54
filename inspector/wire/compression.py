"""Undoes Content-Encoding in small pieces, so that a limit is met before the memory is used."""

import zlib
from collections.abc import Iterator

_PIECE_BYTES = 64 * 1024


class Inflater:
    def __init__(self, content_encoding: str) -> None:
        """Any other encoding is left as it is, and so is a body that is encoded twice."""
        is_known = content_encoding.strip().lower() in ("gzip", "deflate")
        self._state = zlib.decompressobj(zlib.MAX_WBITS | 32) if is_known else None

    def feed(self, chunk: bytes) -> Iterator[bytes]:
        """Raises zlib.error."""
        if self._state is None:
            yield chunk
            return
        while not self._state.eof and (piece := self._state.decompress(chunk, _PIECE_BYTES)):
            yield piece
            chunk = self._state.unconsumed_tail
