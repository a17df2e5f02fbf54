import pytest

from inspector.protocol.wire.jsontext import dump
from inspector.schema.examples import example
from inspector.schema.validation import problems


@pytest.mark.parametrize(
    "schema",
    [
        *({"type": "string", "format": name} for name in ("email", "uri", "date", "date-time")),
        {"type": "string", "minLength": 20},
        {"type": "string", "maxLength": 2},
        {"type": "string", "pattern": r"^[A-Z]{3}-\d+$", "minLength": 8},
        {"type": "integer", "exclusiveMinimum": 10, "multipleOf": 5},
        {"type": "integer", "exclusiveMaximum": 0},
        {"type": "number", "exclusiveMinimum": 0, "exclusiveMaximum": 1},
        {"type": "number", "minimum": 0.0, "maximum": 0.5},
        {"type": "array", "items": {"enum": ["a", "b"]}, "minItems": 2, "uniqueItems": True},
        {"type": "array", "prefixItems": [{"type": "integer"}, {"type": "boolean"}], "minItems": 2},
        {"properties": {"next": {"anyOf": [{"$ref": "#"}, {"type": "null"}]}}, "required": ["next"]},
        {"allOf": [{"properties": {"a": {"type": "integer"}}, "required": ["a"]}, {"required": ["b"]}]},
    ],
)
def test_example_is_valid(schema):
    assert problems(schema, example(schema)) == []


def test_default_comes_first():
    assert example({"type": "boolean", "default": False, "examples": [True]}) is False


def test_example_is_bounded():
    assert len(dump(example({"type": "array", "minItems": 10**9, "items": {"$ref": "#"}}))) < 50_000
