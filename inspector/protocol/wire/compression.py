"""Undoes Content-Encoding in small pieces, so that a limit is met before the memory is used."""

import zlib
from collections.abc import Iterator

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
        """Raises zlib.error."""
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
