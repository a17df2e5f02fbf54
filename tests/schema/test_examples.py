import pytest

from inspector.protocol.wire.jsontext import ABSENT, dump
from inspector.schema.examples import example, fitting_members, valid_example
from inspector.schema.validation import problems

TEXT = {"type": "string"}
PATTERNS = (
    r"^-?(\d+\.)?\d{2}:\d{2}:\d{2}(\.\d{1,7})?$",
    r"^\d+(\.\d+){1,3}$",
    r"^(?:GET|POST) /[^\s]*$",
    r"^#([0-9a-f]{3}){1,2}$",
    r"^\p{Lu}[\u00e0-\u00ff]\b",
    r"^(?!a)[a-z0-9]+$",
)
ONE_OF_TWO = {
    "properties": {"id": TEXT, "slug": TEXT},
    "oneOf": [{"required": ["id"]}, {"required": ["slug"]}],
}
CONDITIONAL = {
    "properties": {"mode": {"enum": ["fast", "safe"]}},
    "required": ["mode"],
    "if": {"properties": {"mode": {"const": "fast"}}},
    "then": {"properties": {"limit": {"type": "integer", "minimum": 9}}, "required": ["limit"]},
}
ARGUMENTS = (
    ONE_OF_TWO,
    CONDITIONAL,
    {"type": "object", "patternProperties": {"^x-": TEXT}, "additionalProperties": False, "minProperties": 2},
    {"type": "object", "propertyNames": {"pattern": "^[A-Z]+$"}, "minProperties": 1},
    {
        "properties": {"a": TEXT, "b": {"type": "integer"}},
        "required": ["a"],
        "dependentRequired": {"a": ["b"]},
    },
    {
        "$ref": "#/$defs/A",
        "$defs": {"A": {"properties": {"to": {"$ref": "#/$defs/B"}}, "required": ["to"]}, "B": ONE_OF_TWO},
    },
)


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
        *({"type": "string", "pattern": each} for each in PATTERNS),
        {"type": "string", "pattern": r"^(?=.*[A-Z])(?=.*\d)(?=.*[a-z]).{8,}$"},
        {"type": "string", "pattern": "^ab", "minLength": 5},
        {"type": "string", "format": "email", "pattern": r"^\w+@corp\.test$"},
        {"type": "integer", "minimum": 5, "default": 0},
        {"type": "integer", "not": {"enum": [1, 2]}},
        {"type": "array", "contains": {"const": 7}},
        {
            "type": "array",
            "items": {"type": "string", "pattern": "^[a-z0-9]{2}$"},
            "minItems": 2,
            "uniqueItems": True,
        },
        {"properties": {"inner": ONE_OF_TWO, "mode": CONDITIONAL}, "required": ["inner", "mode"]},
        {"properties": {"a": TEXT, "b": TEXT}, "maxProperties": 1},
        {"properties": {"never": {"type": "integer", "minimum": 2, "maximum": 1}}},
        *ARGUMENTS,
    ],
)
def test_example_is_valid(schema):
    assert problems(schema, example(schema)) == []


def test_default_comes_first():
    assert example({"type": "boolean", "default": False, "examples": [True]}) is False


def test_example_is_bounded():
    assert len(dump(example({"type": "array", "minItems": 10**9, "items": {"$ref": "#"}}))) < 50_000


@pytest.mark.parametrize("schema", ARGUMENTS)
def test_the_fewest_arguments_are_valid_too(schema):
    found = valid_example(schema, only_required=True)
    assert problems(schema, found) == []
    assert 0 < len(found) <= 2


def test_what_nothing_fits_has_no_valid_example():
    schema = {
        "properties": {"a": TEXT, "n": {"type": "integer", "minimum": 2, "maximum": 1}},
        "required": ["n"],
    }
    assert valid_example(schema) is ABSENT
    assert fitting_members(schema) == {"a": "example"}
