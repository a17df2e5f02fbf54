import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from inspector.protocol.model import Ask
from inspector.protocol.wire.jsontext import ABSENT, dump, same
from tests.support.forms import answers, arguments

TEXTS = st.text('a \n\r\0<&"é\u2028', max_size=4)
NUMBERS = st.integers() | st.floats(allow_nan=False, allow_infinity=False)
LEAVES = st.none() | st.booleans() | NUMBERS | TEXTS
ANYTHING = st.recursive(LEAVES, lambda inner: st.lists(inner) | st.dictionaries(TEXTS, inner), max_leaves=5)
KEYWORDS = st.sampled_from(
    [
        "type",
        "properties",
        "items",
        "required",
        "enum",
        "const",
        "default",
        "anyOf",
        "oneOf",
        "allOf",
        "$ref",
        "$id",
        "title",
        "format",
        "pattern",
        "minimum",
        "minItems",
        "minLength",
        "multipleOf",
        "name",
        "inputSchema",
        "content",
        "role",
        "text",
    ]
)
NONSENSE = st.recursive(
    LEAVES | st.sampled_from(["#", "object", "array", "string", "number"]),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(KEYWORDS, inner, max_size=4),
    max_leaves=12,
)


@st.composite
def schema_and_value(draw, depth=3):
    kind = draw(st.sampled_from(["object", "array", "union"] * bool(depth) + ["plain", "enum", "multi"]))
    if kind == "plain":
        name, values = draw(
            st.sampled_from([("string", TEXTS), ("number", NUMBERS), ("boolean", st.booleans())])
        )
        schema, value = {"type": name, "default": draw(values)}, draw(values)
    elif kind in ("enum", "multi"):
        schema = {"enum": draw(st.lists(LEAVES, min_size=1, max_size=3))}
        value = draw(st.sampled_from(schema["enum"]))
        if kind == "multi":
            schema, value = {"items": schema}, draw(st.permutations(schema["enum"]))
    elif kind == "object":
        members = draw(st.dictionaries(TEXTS, schema_and_value(depth - 1), min_size=1, max_size=3))
        keys = st.lists(st.sampled_from(list(members)), unique=True)
        schema = {"properties": {key: each[0] for key, each in members.items()}, "required": draw(keys)}
        value = {key: members[key][1] for key in draw(keys)}
    else:
        inner, item = draw(schema_and_value(depth - 1))
        schema, value = {"items": inner}, [item] * draw(st.integers(0, 2))
        if kind == "union":
            schema, value = {"anyOf": [draw(schema_and_value(depth - 1))[0], inner]}, item
    return schema, draw(ANYTHING) if draw(st.integers(0, 7)) == 7 else value


@settings(max_examples=200)
@given(schema_and_value(), st.booleans())
def test_value_to_form_to_value_is_the_identity(case, required):
    schema, value = case
    page = arguments({"v": schema}, ["v"] * required, {"v": value})
    for do in ("redraw", "json", "fields", "force"):
        assert dump(page.post(do).form.value) == dump({"v": value})
    assert page.form.ready


def use_a_switch(page, draw):
    """Changes one field's mode, or presses one of the buttons that draw the form again."""
    control = draw(st.sampled_from(page.having(tag="button") + page.having(**{"class": "mode"})))
    if control["tag"] == "button":
        return page.post(control["value"])
    control["value"] = draw(st.sampled_from(control["options"]))["value"]
    return page.post("redraw")


@settings(max_examples=150)
@given(schema_and_value(depth=2), st.booleans(), st.booleans(), st.booleans(), st.data())
def test_any_sequence_of_a_forms_own_switches_renders(case, required, nullable, filled, data):
    schema, value = case
    if nullable:
        schema = {"anyOf": [schema, {"type": "null"}], "default": None}
    page = arguments({"v": schema}, ["v"] * required, {"v": value} if filled else ABSENT)
    for _ in range(6):
        shown = dump(use_a_switch(page, data.draw).form.value)
        assert dump(page.post("redraw").form.value) == shown


@pytest.mark.parametrize("away", ["null", "left out", "JSON"])
@pytest.mark.parametrize(
    ("schema", "mode"), [({"enum": ["red"]}, "choice"), ({"type": "boolean"}, "boolean")]
)
def test_a_blank_choice_comes_back_as_its_dropdown(schema, mode, away):
    page = arguments({"v": {"anyOf": [schema, {"type": "null"}], "default": None}})
    assert page.send_as("v", away).send_as("v", mode).control("v")["tag"] == "select"
    assert page.sent() == {}


@settings(max_examples=100)
@given(NONSENSE)
def test_malformed_asks_can_still_be_answered(junk):
    tools = [junk, {"name": "t", "inputSchema": junk}]
    page = answers(
        Ask("a", "elicitation/create", {"requestedSchema": junk, "message": junk}),
        Ask("b", "elicitation/create", {"requestedSchema": {"properties": {"p": junk}}}),
        Ask("c", "elicitation/create", {"mode": "url", "url": junk}),
        Ask(
            "d",
            "sampling/createMessage",
            {"messages": junk, "tools": tools, "toolChoice": {"mode": "required"}},
        ),
    )
    filled = page.post("examples").form.value
    assert page.post("force").form.ready
    assert list(filled) == list("abcd")
    assert same(page.form.value, filled)
