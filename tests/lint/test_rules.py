import random
import subprocess
import sys
from dataclasses import replace

import pytest

from inspector.lint import CONNECTION_RULES, ROUND_RULES, connection_findings, round_findings, tries
from inspector.lint.rule import MOST_FINDINGS, Rule
from inspector.protocol.catalog import catalog
from inspector.protocol.drafts import retry
from inspector.protocol.model import Connection, Conversation, Draft
from inspector.protocol.reading import outcome
from inspector.protocol.revisions import REVISIONS
from inspector.protocol.wire.jsontext import Invalid, dump, parse
from inspector.schema.answers import example_answer
from inspector.schema.examples import example
from tests.lint.cases import CASES
from tests.lint.recordings import NAME, OLD, asking, call
from tests.support.processes import ROOT
from tests.support.records import recording
from tests.support.scripted import asks, done, form

LINT = (*ROUND_RULES, *CONNECTION_RULES)
ODD = parse(
    '[null, true, 0, -1, 1.5, 1e400, "", "x", "[secret:x]", "\\ud800", [], [[]], [{}], {}, {"type": []}]'
)
ODD += [10**400, "http://[", "string", "integer", "array", "url", "input_required", "date"]


def findings(subject, name=None):
    if isinstance(subject, Connection):
        found = connection_findings(subject)
    else:
        found = round_findings(subject, subject.rounds[-1])
    return [each for each in found if name in (None, each.rule)]


@pytest.mark.parametrize("name", CASES)
def test_fires(name):
    pointer, faulty, _ = CASES[name]
    assert [index for index, each in enumerate(faulty) if not findings(each, name)] == []
    assert [each.pointer for each in findings(faulty[0], name)] == [pointer]


@pytest.mark.parametrize("name", CASES)
def test_stays_quiet(name):
    assert [found for each in CASES[name][2] for found in findings(each, name)] == []


def test_every_rule_has_both_kinds_of_case():
    assert {name for name, (_, faulty, sound) in CASES.items() if faulty and sound} == {r.name for r in LINT}


def test_names_are_unique_and_all_in_the_manual():
    names = [rule.name for rule in (*LINT, *tries.RULES)]
    manual = (ROOT / "docs/rules.md").read_text(encoding="utf-8")
    assert len(set(names)) == len(names)
    assert [name for name in names if f"`{name}`" not in manual] == []


def test_capabilities_that_a_recording_does_not_show_are_not_missed():
    own = call(NAME, on=OLD, declared={})
    imported = replace(own, connections=(replace(own.connections[0], client="other"),))
    assert findings(imported) == []


def mutated(value, chance):
    if chance.random() < 0.07:
        return chance.choice(ODD)
    if isinstance(value, dict):
        return {key: mutated(item, chance) for key, item in value.items() if chance.random() > 0.02}
    return [mutated(item, chance) for item in value] if isinstance(value, list) else value


def damaged(record, chance):
    if isinstance(record, Conversation):
        parts = {
            name: tuple(damaged(each, chance) for each in getattr(record, name))
            for name in ("rounds", "connections")
        }
        return replace(record, **parts)
    frames = (
        each
        if isinstance(each.json, Invalid)
        else replace(each, body=dump(mutated(each.json, chance)).encode())
        for each in record.frames
    )
    return replace(record, frames=tuple(frames))


def test_no_json_makes_a_rule_raise(repeats=15):
    chance = random.Random(5)
    subjects = [each for _, faulty, sound in CASES.values() for each in (*faulty, *sound)]
    found = [finding for each in subjects * repeats for finding in findings(damaged(each, chance))]
    assert len({each.rule for each in found}) > 40
    assert all(each.message and each.pointer[:1] in ("", "/") for each in found)


def test_work_per_round_does_not_grow_with_depth(monkeypatch):
    long, steps, parent = call(*[asks("s", q=NAME)] * 1000), [], Conversation.parent
    monkeypatch.setattr(Conversation, "parent", lambda *given: steps.append(1) or parent(*given))
    found = [each.rule for round in reversed(long.rounds) for each in round_findings(long, round)]
    assert found == ["too-many-rounds"]
    assert len(steps) <= 4 * 1000


def test_a_huge_result_gives_few_findings():
    wide = asking(form("?", **{f"f{number}": "object" for number in range(5000)}))
    assert len(findings(wide)) == MOST_FINDINGS
    schema = {"type": "array", "items": {"type": "string"}}
    assert findings(call(done(structuredContent=list(range(5000))), output=schema)) == []


def test_a_form_does_not_load_jsonschema():
    script = (
        "import sys; from tests.lint.cases import field; from inspector.lint import round_findings;"
        "c = field({'type': 'integer', 'default': 'x'});"
        "print(len(round_findings(c, c.rounds[0])), 'jsonschema' in sys.modules)"
    )
    assert subprocess.check_output([sys.executable, "-c", script], cwd=ROOT, text=True).split() == [
        "1",
        "False",
    ]


async def run_through(client, name):
    entry = catalog(client.session.connection).find("tool", name)
    round = await client.send(Draft(entry.call(example(entry.schema))))
    while (got := outcome(round)).waiting:
        round = await client.send(retry(round, {ask.key: example_answer(ask) for ask in got.asks}))
    conversation = client.conversation(round)
    found = [finding for each in conversation.rounds for finding in round_findings(conversation, each)]
    return conversation, [*connection_findings(client.session.connection), *found]


@pytest.mark.anyio
@pytest.mark.parametrize("revision", REVISIONS)
@pytest.mark.parametrize(
    ("server", "name"),
    [("playground_url", "transfer"), ("playground_url", "all_fields"), ("sdk_wizard_url", "resolve_wizard")],
)
async def test_correct_servers_get_no_error_or_warning(urls, server, name, revision):
    async with recording(None, urls[server], protocol=revision) as client:
        conversation, found = await run_through(client, name)
    assert [each for each in found if each.severity != "info"] == []
    # Elicitation came with 2025-06-18.
    assert len(conversation.rounds) > 1 or revision < "2025-06-18"


@pytest.fixture
def urls(playground_url, sdk_wizard_url):
    return {"playground_url": playground_url, "sdk_wizard_url": sdk_wizard_url}


@pytest.mark.anyio
@pytest.mark.parametrize(
    ("name", "settings", "expected"),
    [
        ("wizard", {"protocol": OLD}, "sdk-rounds-on-legacy"),
        ("wizard", {"capabilities": {}}, "capability-undeclared"),
        ("resolve_wizard", {"capabilities": {}}, "capability-required"),
    ],
)
async def test_what_the_real_sdk_does(sdk_wizard_url, name, settings, expected):
    async with recording(None, sdk_wizard_url, **settings) as client:
        _, found = await run_through(client, name)
    assert {each.rule for each in found} == {expected}


def test_remedies_are_plain_text():
    declared = (*LINT, *(each for each in vars(tries).values() if isinstance(each, Rule)))
    assert [each.name for each in declared if "`" in each.remedy] == []
