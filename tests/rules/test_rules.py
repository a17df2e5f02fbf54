from dataclasses import replace

import pytest

from inspector.rules import CONNECTION_RULES, ROUND_RULES, connection_findings, round_findings
from tests.support.records import connection_of, conversation_of, exchange
from tests.support.scripted import asks, done, tool


@pytest.mark.parametrize(
    ("result", "expected"),
    [
        (done(), []),
        (asks(state=""), []),
        ({"content": []}, [("result-type-missing", "/result")]),
        (asks(state={"step": 1}), [("state-not-string", "/result/requestState")]),
        (asks(state=None), [("state-not-string", "/result/requestState")]),
    ],
)
def test_rounds(result, expected):
    conversation = conversation_of(result)
    (round,) = conversation.rounds
    found = round_findings(conversation, round)
    assert [(finding.rule, finding.pointer) for finding in found] == expected
    assert all(finding.round_id == round.id for finding in found)


def test_earlier_revisions_have_no_result_type():
    conversation = conversation_of({"content": []})
    earlier = replace(
        conversation, connections=(replace(conversation.connections[0], revision="2025-11-25"),)
    )
    assert round_findings(earlier, earlier.rounds[0]) == []


@pytest.mark.parametrize(
    ("pages", "expected"),
    [
        ([{"tools": [tool("a")], "nextCursor": ""}, {"tools": []}], []),
        ([{"tools": {}}], ["list-failed"]),
        ([{"tools": [7]}], ["list-entry-malformed"]),
        ([{"tools": [], "nextCursor": "p"}] * 2, ["list-cursor-repeated"]),
        ([{"tools": [tool("a", n={"type": "number", "x-mcp-header": "N"})]}], ["tool-header-invalid"]),
    ],
)
def test_lists(pages, expected):
    frames = [
        frame for number, page in enumerate(pages) for frame in exchange("tools/list", {}, page, number)
    ]
    assert [finding.rule for finding in connection_findings(connection_of(*frames))] == expected


def test_names_are_unique():
    names = [rule.name for rule in (*ROUND_RULES, *CONNECTION_RULES)]
    assert len(set(names)) == len(names)
