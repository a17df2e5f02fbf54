import copy
import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from inspector.limits import JSON_DEPTH
from inspector.protocol.wire.jsontext import Invalid, dump, dump_start, parse, same

numbers = st.from_regex(r"-?(0|[1-9][0-9]{0,30})(\.[0-9]{1,25})?([eE][+-]?[0-9]{1,4})?", fullmatch=True)
strings = st.text(max_size=8).map(lambda text: json.dumps(text, ensure_ascii=False))
keys = st.sampled_from(['"a"', '"b"', '""'])
compact_json = st.recursive(
    numbers | strings | st.sampled_from(["true", "false", "null"]),
    lambda inner: (
        st.lists(inner).map(lambda items: f"[{','.join(items)}]")
        | st.lists(st.tuples(keys, inner).map(":".join)).map(lambda pairs: f"{{{','.join(pairs)}}}")
    ),
    max_leaves=10,
)


@settings(max_examples=60)
@given(compact_json)
def test_numbers_and_repeated_keys_keep_their_spelling(text):
    assert dump(parse(text)) == text
    assert dump(parse(dump(parse(text), 2))) == text
    assert dump(copy.deepcopy(parse(text))) == text


@given(compact_json, st.integers(1, 60), st.sampled_from([None, 2]))
def test_the_start_of_a_dump(text, length, indent):
    assert dump_start(parse(text), length, indent) == dump(parse(text), indent)[:length]


def test_the_rest_of_a_dump_is_not_written():
    assert dump_start(["long enough", object()], 6) == '["long'


@pytest.mark.parametrize("text", ["9223372036854775801", "9" * 5000, "-0", "1e400", r'"\ud800"'], ids=len)
def test_values_that_other_parsers_change(text):
    assert dump(parse(text.encode())).encode() == text.encode()


@given(st.binary() | st.text('[]{}",:\\1e-'))
def test_anything_is_json_or_has_a_problem(source):
    value = parse(source)
    assert value.problem if isinstance(value, Invalid) else json.loads(dump(value)) == json.loads(source)


@pytest.mark.parametrize(
    ("source", "problem"),
    [(b'{"n":', "line 1, column 6"), (b"NaN", "NaN"), (b'"\xff"', "not UTF-8 at byte 1")],
)
def test_invalid_text_names_its_problem(source, problem):
    assert problem in parse(source).problem


def test_nesting_limit():
    assert isinstance(parse("[" * JSON_DEPTH + "]" * JSON_DEPTH), list)
    for depth in (JSON_DEPTH + 1, 100_000):
        assert "limit of 200 levels" in parse("[" * depth + "]" * depth).problem


@pytest.mark.parametrize(
    ("left", "right", "expected"),
    [
        ('{"a":1,"b":2}', '{"b":2,"a":1}', True),
        ("1.50", "1.5", True),
        ("1e2", "100", True),
        ("[true]", "[1]", False),
        ("1e400", "2e400", False),
        ("0.1", "0.10000000000000000001", False),
        ("1e99999999999999999999999", "2e99999999999999999999999", False),
    ],
)
def test_same(left, right, expected):
    assert same(parse(left), parse(right)) is expected
