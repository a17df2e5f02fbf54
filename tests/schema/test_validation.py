import pytest

from inspector.schema.validation import problems

DIALECT = "https://json-schema.org/draft/2020-12/schema"
SLOW, BAIT = "^(a|aa)+$", "a" * 80 + "!"
DOUBLING = {str(n): {"$schema": DIALECT, "allOf": [{"$ref": f"#/$defs/{n + 1}"}] * 2} for n in range(40)}


@pytest.mark.parametrize(
    ("schema", "good", "bad", "said"),
    [
        ({"format": "email"}, "a@b.c", "a", "Must be a valid email, such as ada@example.com."),
        ({"format": "uri"}, "urn:a", "a b", "Must be a valid uri, such as https://example.com/."),
        ({"format": "date"}, "2024-02-29", "2026-02-29", "Must be a valid date, such as 2026-01-31."),
        (
            {"format": "date-time"},
            "2026-01-01T00:00:00+01:00",
            "2026-01-01T00:00",
            "Must be a valid date-time",
        ),
        ({"multipleOf": 0.01}, 0.07, 0.075, "Must be a multiple of 0.01."),
        ({"pattern": r"^\p{L}+$"}, "é", "1", "Must match the pattern"),
        ({"items": {"required": ["a"]}}, [{"a": 1}], [{}], "0.a: A value is required."),
        (
            {"patternProperties": {"^x": {}}, "additionalProperties": False},
            {"x1": 1},
            {"y": 1},
            "y: The schema",
        ),
        ({"anyOf": [{"type": "null"}, {"minLength": 1}]}, None, "", "Must have at least 1 character."),
    ],
)
def test_a_problem_is_a_plain_sentence(schema, good, bad, said):
    assert problems(schema, good) == []
    (problem,) = problems(schema, bad)
    assert str(problem).startswith(said)
    assert not problem.unchecked


@pytest.mark.parametrize(
    ("schema", "value", "reason"),
    [
        ({"$ref": "#"}, 1, "loop"),
        ({"$ref": "other.json"}, 1, "does not contain"),
        ({"$ref": "#/$defs/0", "$defs": DOUBLING | {"40": {}}}, 1, "too much work"),
        ({"pattern": SLOW}, BAIT, "too slow"),
        ({"patternProperties": {SLOW: {}}}, {BAIT: 1}, "too slow"),
        ({"pattern": "((a{999}){999}){999}"}, "a", "too slow"),
        ({"pattern": "("}, "a", "not a regular expression"),
        ({"type": "text"}, 1, "not valid"),
        ([], 1, "not an object"),
    ],
)
def test_a_broken_schema_leaves_the_value_unchecked(schema, value, reason):
    (problem,) = problems(schema, value)
    assert problem.unchecked
    assert reason in problem.message


def test_an_unknown_dialect_is_named_and_not_guessed():
    (problem,) = problems({"$schema": "https://example.com/mine", "type": "string"}, 1)
    assert problem.unchecked
    assert "https://example.com/mine" in problem.message
