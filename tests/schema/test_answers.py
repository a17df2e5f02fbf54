import pytest

from inspector.errors import InputError
from inspector.protocol.model import Ask
from inspector.protocol.wire.jsontext import ABSENT, dump
from inspector.schema.answers import answer_problems, defaults, example_answer, typed

SCHEMA = {
    "properties": {
        "name": {"type": "string", "default": None},
        "age": {"type": "integer", "default": 0},
        "ok": {"type": "boolean"},
        "size": {"oneOf": [{"const": "s", "title": "Small"}, {"const": "l", "title": "Large"}]},
        "tags": {"type": "array", "items": {"enum": ["a", "b"]}},
    }
}


def sampling(mode):
    tool = {"name": "t", "inputSchema": {"properties": {"n": {"type": "integer"}}, "required": ["n"]}}
    return Ask("k", "sampling/createMessage", {"tools": [tool], "toolChoice": {"mode": mode}})


@pytest.mark.parametrize(
    "ask",
    [
        Ask("k", "elicitation/create", {"requestedSchema": SCHEMA}),
        Ask("k", "roots/list", {}),
        *map(sampling, ("auto", "required", "none")),
    ],
)
def test_example_answer_is_valid(ask):
    assert answer_problems(ask, example_answer(ask)) == []
    assert answer_problems(ask, {})


def test_no_example_consents_to_a_url():
    assert example_answer(Ask("k", "elicitation/create", {"mode": "url"})) is ABSENT


@pytest.mark.parametrize(
    ("made_for", "asked", "word"), [("required", "none", "forbids"), ("none", "required", "requires")]
)
def test_tool_choice_is_checked(made_for, asked, word):
    (problem,) = answer_problems(sampling(asked), example_answer(sampling(made_for)))
    assert word in problem.message


def test_defaults_skip_null():
    assert defaults(SCHEMA) == {"age": 0}


@pytest.mark.parametrize(
    ("name", "text", "json"),
    [
        ("name", "36", '"36"'),
        ("age", "9223372036854775801", "9223372036854775801"),
        ("ok", "False", "false"),
        ("size", "Large", '"l"'),
        ("tags", "a, b", '["a","b"]'),
        ("tags", '["b"]', '["b"]'),
        ("tags", "", "[]"),
    ],
)
def test_text_is_typed_by_the_schema(name, text, json):
    assert dump(typed(SCHEMA, name, text)) == json


@pytest.mark.parametrize(
    ("name", "text"), [("age", "1.5"), ("ok", "2"), ("tags", "c"), ("tags", "["), ("x", "")]
)
def test_wrong_text_names_the_field(name, text):
    with pytest.raises(InputError, match=f"“{name}”"):
        typed(SCHEMA, name, text)


def test_a_url_answer_has_no_content_and_media_is_base64():
    url = Ask("key", "elicitation/create", {"mode": "url"})
    assert [each.path for each in answer_problems(url, {"action": "accept", "content": {}})] == [("content",)]
    image = {"type": "image", "data": "not base64!", "mimeType": "image/png"}
    reply = {"role": "assistant", "model": "m", "content": image}
    found = answer_problems(Ask("key", "sampling/createMessage", {}), reply)
    assert [each.path for each in found] == [("content", "data")]
