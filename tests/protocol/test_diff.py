from inspector.protocol.diff import Change, changes
from inspector.protocol.wire.jsontext import ABSENT


def test_changed_removed_and_added_values():
    before = {"same": 1, "a/b~": {"x": [1, 2]}, "gone": None}
    after = {"new": False, "a/b~": {"x": [1, 3, 4]}, "same": 1}
    assert changes(before, after) == [
        Change(("a/b~", "x", 1), 2, 3),
        Change(("a/b~", "x", 2), ABSENT, 4),
        Change(("gone",), None, ABSENT),
        Change(("new",), ABSENT, False),
    ]
    assert changes(before, after)[0].pointer == "/a~1b~0/x/1"


def test_key_order_does_not_count():
    assert changes({"a": 1, "b": [2.0]}, {"b": [2], "a": 1}) == []


def test_types_count():
    assert [change.pointer for change in changes([True, 0, {}], [1, False, []])] == ["/0", "/1", "/2"]
    assert changes(ABSENT, "x") == [Change((), ABSENT, "x")]
