import pytest

from inspector.errors import InputError
from inspector.protocol.wire.headers import encode_value, overlay, parse_lines


@pytest.mark.parametrize(
    ("value", "encoded"),
    [
        ("eu north", "eu north"),
        ("", ""),
        ("é", "=?base64?w6k=?="),
        (" a", "=?base64?IGE=?="),
        ("a\t", "=?base64?YQk=?="),
        ("a\n", "=?base64?YQo=?="),
        ("=?base64?a?=", "=?base64?PT9iYXNlNjQ/YT89?="),
    ],
)
def test_values_that_http_cannot_carry_are_encoded(value, encoded):
    assert encode_value(value) == encoded


def test_typed_lines():
    assert parse_lines(["A: b: c\r", " ", "Empty:"]) == (("A", "b: c"), ("Empty", ""))


@pytest.mark.parametrize("line", ["Bearer hunter2", "Two words: hunter2", "A: hunter2\0"])
def test_a_bad_line_is_refused_without_repeating_it(line):
    with pytest.raises(InputError, match=r"(?i)header") as refused:
        parse_lines([line])
    assert "hunter2" not in str(refused.value)


def test_overlay_ignores_case():
    assert overlay([("A", "1"), ("B", "2"), ("C", "3")], {"a": "9", "b": None}) == (("C", "3"), ("a", "9"))
