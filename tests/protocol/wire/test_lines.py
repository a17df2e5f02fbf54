from hypothesis import given
from hypothesis import strategies as st

from inspector.protocol.wire.streams import LineReader
from tests.protocol.wire.chunking import chunks

lines = st.text("a \ré\u2028\x85\x0b", max_size=6).map(lambda text: text.rstrip("\r").encode())


@given(st.lists(st.tuples(lines, st.sampled_from([b"\n", b"\r\n"]))), lines, st.lists(st.integers(0, 60)))
def test_lines_survive_any_chunking(ended, rest, cuts):
    stream, reader = b"".join(line + end for line, end in ended) + rest, LineReader()
    read = [line for chunk in chunks(stream, cuts) for line in reader.feed(chunk)]
    assert read == [line for line, _ in ended]
    assert (reader.held, reader.flush(), reader.held) == (len(rest), rest, 0)
