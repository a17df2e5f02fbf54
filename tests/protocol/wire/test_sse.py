from hypothesis import given, settings
from hypothesis import strategies as st

from inspector.protocol.wire.streams import Event, EventReader
from tests.protocol.wire.chunking import chunks

lines = st.text("ab :é\u2028\x85", max_size=6).map(str.encode)


@settings(max_examples=200)
@given(
    st.lists(st.lists(lines, min_size=1, max_size=3), min_size=1, max_size=4),
    st.sampled_from([b"\r", b"\n", b"\r\n"]),
    st.sampled_from([b"", b"\xef\xbb\xbf"]),
    st.lists(st.integers(0, 150), max_size=30),
)
def test_events_survive_any_line_ending_and_chunking(events, end, bom, cuts):
    stream = bom + b"".join(
        b"".join(b"data: " + line + end + b": comment" + end for line in event) + end for event in events
    )
    reader = EventReader()
    read = [event for chunk in chunks(stream, cuts) for event in reader.feed(chunk)]
    assert [event.data for event in read] == [b"\n".join(event) for event in events]
    assert reader.held == 0


@given(
    st.lists(
        st.sampled_from([b"data", b"id", b":", b" ", b"\r", b"\n", b"\xef\xbb\xbf", b"\xff"]), min_size=10
    ),
    st.lists(st.integers(0, 60)),
)
def test_chunking_changes_nothing_in_a_malformed_stream(pieces, cuts):
    stream, whole, reader = b"".join(pieces), EventReader(), EventReader()
    assert [event for chunk in chunks(stream, cuts) for event in reader.feed(chunk)] == whole.feed(stream)
    assert reader.unfinished == whole.unfinished


def test_fields_and_empty_data():
    assert EventReader().feed(b": hi\n\nid: 7\ndata\n\nevent:message\nother: x\ndata:  x\n\n") == [
        Event(b"", (("id", "7"),)),
        Event(b" x", (("event", "message"),)),
    ]


def test_an_unfinished_event_is_held_back():
    reader = EventReader()
    assert reader.feed(b'data: {"a":1}\n') == []
    assert reader.unfinished == b'{"a":1}'
