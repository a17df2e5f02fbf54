"""Schemas that are built to explode end in a small form, a small example or a named refusal."""

import json
from contextlib import nullcontext

import pytest

from inspector.limits import MIB
from inspector.protocol.wire.jsontext import ABSENT, dump
from inspector.schema.examples import example
from inspector.schema.validation import problems
from inspector.web.forms.base import ValueForm
from tests.faults.capped import capped
from tests.faults.exploding import SCHEMAS, drawn, hurried_command, shared, validated
from tests.support.scripted import asks, done, raw_result, scripted

REFUSALS = {
    "a reference to itself": "references loop",
    "doubling allOf": "too much work",
    "a huge union": "too much work",
    "failures that quote a long enum": "too much work",
    "a slow pattern": "too slow",
    "nested counts with spaces": "too slow",
    "counts with spaces inside": "too slow",
    "counts behind comments": "too slow",
    "nested pluses": "too slow",
    "nested open counts": "too slow",
    "a long pattern": "too slow",
}


@pytest.mark.parametrize("name", REFUSALS)
def test_validation_says_why_it_gave_up(name):
    assert REFUSALS[name] in capped(validated, name)[-1]


@pytest.mark.parametrize("name", [name for name in SCHEMAS if REFUSALS.get(name) != "too slow"])
def test_the_example_and_the_form_stay_small_and_can_be_sent(name):
    size, can_be_sent = capped(drawn, name)
    assert size < 8 * MIB
    assert can_be_sent


@pytest.mark.parametrize("name", ["doubling allOf", "failures that quote a long enum"])
def test_the_budgets_that_users_get_hold_too(name):
    assert REFUSALS[name] in capped(validated, name, nullcontext)[-1]
    size, can_be_sent = capped(drawn, name, nullcontext)
    assert size < 8 * MIB
    assert can_be_sent


@pytest.mark.parametrize("name", ["doubling oneOf in many fields", "nested pluses"])
def test_check_and_lint_finish(name, tmp_path):
    schema, trace = SCHEMAS[name](), tmp_path / "check.mrtr.json"
    ask = {"method": "elicitation/create", "params": {"message": "?", "requestedSchema": schema}}
    asking = raw_result(dump(asks(a=ask)))
    with scripted([{"name": "t", "inputSchema": {"type": "object"}, "outputSchema": schema}]) as server:
        server.on(
            "tools/call",
            lambda sent: done(structuredContent={}) if "inputResponses" in sent.params else asking,
        )
        command = (
            "check",
            "t",
            "--yes",
            "--budget",
            "4",
            "--try",
            "wrong-type",
            "-t",
            server.url,
            "--save",
            str(trace),
        )
        code, output = capped(hurried_command, *command, "--data-dir", str(tmp_path))
    assert code == 1, output
    code, output = capped(hurried_command, "lint", "--json", str(trace), "--data-dir", str(tmp_path))
    assert json.loads(output)["findings"]


def test_a_large_honest_schema_is_spelled_out_in_full():
    schema = shared(40, {"oneOf": [{"const": f"c{n}", "title": f"Country {n}"} for n in range(250)]})
    assert set(example(schema).values()) == {"c0"}
    form = ValueForm.initial(schema, ABSENT)
    assert [len(each.choices) for each in form.root.children] == [250] * 40


@pytest.mark.parametrize(
    ("pattern", "text"),
    [(r"^([0-9a-f]{4}:){7}[0-9a-f]{4}$", ":".join(["00ff"] * 8)), (r"^(\(\+[(+]+\))+x{1,99999}$", "(++)x")],
)
def test_an_honest_pattern_is_checked(pattern, text):
    assert problems({"pattern": pattern}, text) == []
    assert [each.unchecked for each in problems({"pattern": pattern}, "!")] == [False]
