"""Small schemas that stand for a great deal of work, and what the inspector does with each."""

from contextlib import contextmanager
from unittest.mock import patch

from inspector.check import invalid
from inspector.protocol.model import Ask
from inspector.protocol.wire.jsontext import dump, parse
from inspector.schema import shapes, validation
from inspector.schema.answers import example_answer
from inspector.schema.validation import problems
from tests.faults.capped import run
from tests.support.forms import answers

BAIT = "a" * 80 + "!"


def ref(name):
    return {"$ref": f"#/$defs/{name}"}


def fields(count, each):
    names = [f"f{number}" for number in range(count)]
    return {"type": "object", "properties": dict.fromkeys(names, each), "required": names}


def shared(count, definition):
    return fields(count, ref("it")) | {"$defs": {"it": definition}}


def doubling(keyword, count=1):
    levels = {str(n): {keyword: [ref(n + 1)] * 2} for n in range(40)}
    return fields(count, ref(0)) | {"$defs": levels | {"40": {"type": "boolean"}}}


def text(**keywords):
    return fields(1, {"type": "string", **keywords})


SCHEMAS = {
    "a reference to itself": lambda: shared(1, ref("it")),
    "a tree with no leaves": lambda: fields(20, {"$ref": "#"}),
    "lists of lists for ever": lambda: shared(1, {"type": "array", "minItems": 10**9, "items": ref("it")}),
    "doubling allOf": lambda: doubling("allOf"),
    "doubling anyOf": lambda: doubling("anyOf"),
    "doubling oneOf in many fields": lambda: doubling("oneOf", 250),
    "a huge union": lambda: fields(1, {"oneOf": [{"const": n} for n in range(5000)]}),
    "a product of unions": lambda: (
        {"allOf": [{"anyOf": [ref("it")] * 30}] * 30} | shared(1, fields(3000, {}))
    ),
    "a huge list of types": lambda: shared(250, {"type": ["string", "number"] * 10_000}),
    "a shared huge enum": lambda: shared(250, {"enum": list(range(5000))}),
    "a shared long enum": lambda: shared(250, {"enum": ["x" * 200 + str(n) for n in range(1000)]}),
    "a shared long default": lambda: shared(1000, {"type": "string", "default": "x" * 100_000}),
    "a shared long const": lambda: shared(250, {"const": "x" * 100_000}),
    "a shared long description": lambda: shared(250, {"type": "string", "description": "x" * 100_000}),
    "a shared long title": lambda: shared(250, {"type": "string", "title": "x" * 100_000}),
    "a shared default in a form": lambda: shared(250, {"type": "string", "default": "x" * 100_000}),
    "failures that quote a long enum": lambda: (
        fields(1, {"anyOf": [ref("it")] * 15_000}) | {"$defs": {"it": {"enum": ["x" * 500_000]}}}
    ),
    "references into a long list": lambda: (
        fields(250, {"anyOf": [ref("it/0")] * 20}) | {"$defs": {"it": [{}] * 50_000}}
    ),
    "rows of a long const": lambda: fields(
        1, {"type": "array", "minItems": 500, "items": {"const": "x" * 100_000}}
    ),
    "a long title on every tick": lambda: fields(
        1, {"title": "x" * 100_000, "items": {"enum": list(range(999))}}
    ),
    "a slow pattern": lambda: text(pattern="^(a|aa)+$", default=BAIT),
    "slow patterns in many fields": lambda: shared(
        250, {"type": "string", "pattern": "^(a|aa)+$", "default": BAIT}
    ),
    "nested counts": lambda: text(pattern="((a{999}){999}){999}"),
    "nested counts with spaces": lambda: text(pattern="(?x)((a{999}) {999}) {999}"),
    "counts with spaces inside": lambda: text(pattern="(?x)((a{9 9 9}){ 999}){ 999}"),
    "counts behind comments": lambda: text(pattern="((a{999})(?#){999})(?#){999}"),
    "nested pluses": lambda: text(pattern="(?:" * 40 + "ab" + ")+" * 40),
    "nested open counts": lambda: text(pattern="(?:" * 40 + "ab" + "){1,}" * 40),
    "a pattern that calls itself": lambda: text(pattern="(?R)"),
    "a long pattern": lambda: text(pattern="(a|b)" * 100_000),
    "a huge minLength": lambda: shared(250, {"type": "string", "minLength": 10**12}),
    "endless numbers": lambda: fields(
        1, parse('{"type":"number","minimum":1.%s,"multipleOf":1e-999999999}' % ("1" * 5000))
    ),
    "endless counts": lambda: fields(
        1, parse('{"type":"array","minItems":1e999,"items":{"type":"string","minLength":1e999}}')
    ),
}


@contextmanager
def hurried():
    """Budgets that run out sooner show the same, and keep the suite quick."""
    with (
        patch.object(validation, "STEPS", 600),
        patch.object(shapes, "CHARACTERS", 300_000),
        patch.object(invalid, "SEARCH_SECONDS", 0.02),
    ):
        yield


def drawn(name, budgets=hurried):
    """The size of the example answer and of the form, and what the form says when it is sent."""
    ask = Ask("a", "elicitation/create", {"message": "?", "requestedSchema": SCHEMAS[name]()})
    with budgets():
        page = answers(ask)
        sizes = len(dump(example_answer(ask))), len(page.html)
        return max(sizes), page.post("force").form.ready


def validated(name, budgets=hurried):
    with budgets():
        return [each.message for each in problems(SCHEMAS[name](), {f"f{n}": BAIT for n in range(250)})]


def hurried_command(*arguments):
    with hurried():
        return run(arguments)
