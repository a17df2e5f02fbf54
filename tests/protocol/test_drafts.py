from dataclasses import replace

from inspector.protocol.drafts import retry, with_departures_noted
from inspector.protocol.model import AnswersEdit, ArgumentsEdit, Call
from tests.support.records import accept, conversation_of, tool_call
from tests.support.scripted import asks, form

(ROUND,) = conversation_of(asks(name=form("Who?")), arguments={"n": 1}).rounds
CORRECT = retry(ROUND, {"name": accept()})


def noted(**changes):
    return with_departures_noted(replace(CORRECT, **changes)).edits


def test_departures_are_noted():
    assert noted() == ()
    assert noted(responses={"extra": accept()}) == (AnswersEdit(("extra", "name")),)
    assert noted(call=tool_call(n=True)) == (ArgumentsEdit({"arguments": {"n": True}}),)
    assert noted(call=Call("tools/call", {"name": "echo"})) == (ArgumentsEdit({}),)


def test_arguments_that_were_changed_back_are_no_edit():
    assert noted(edits=(ArgumentsEdit({"arguments": {"n": 2}}),)) == ()
