import zlib

import pytest

from inspector.protocol.wire.streams import Inflater

TEXT = b"Hello. " * 20_000


@pytest.mark.parametrize(
    ("encoding", "bits"), [("gzip", 31), ("deflate", 15), ("Deflate", -15), ("deflate", 31)]
)
@pytest.mark.parametrize("size", [1, 10_000])
def test_each_encoding_in_any_chunks(encoding, bits, size):
    packed, inflater = zlib.compress(TEXT, wbits=bits), Inflater(encoding)
    chunks = (packed[start : start + size] for start in range(0, len(packed), size))
    assert b"".join(piece for chunk in chunks for piece in inflater.feed(chunk)) == TEXT
