import pytest
from hypothesis import given
from hypothesis import strategies as st

from inspector.protocol.model import Frame, Round
from inspector.protocol.reading import outcome, outcome_of
from inspector.protocol.summary import badge, reply_text, request_text
from tests.support.records import conversation_of, exchange
from tests.support.scripted import asks, done, form

QUESTION = asks(name=form("Who?", name="string"))


@pytest.mark.parametrize(
    ("result", "status", "words"),
    [
        (QUESTION | {"_meta": {}, "content": [{"type": "text", "text": "Done"}]}, "input_required", "Who?"),
        (QUESTION | done(), "complete", "Done"),
        ({"inputRequests": QUESTION["inputRequests"]}, "complete", "complete"),
        (done(content=[], structuredContent={"n": 1}), "complete", '{"n":1}'),
        (asks(state=""), "input_required", "state only"),
        (asks(), "malformed", "neither inputRequests nor requestState"),
        (asks() | {"inputRequests": [1]}, "malformed", "not a map"),
        ({"resultType": "later"}, "malformed", '"later" is unknown'),
    ],
)
def test_the_result_type_decides(result, status, words):
    (round,) = conversation_of(result).rounds
    assert outcome(round).status == status
    assert words in reply_text(round)


@pytest.mark.parametrize(
    ("body", "status", "problem"),
    [
        (b'{"jsonrpc":"2.0","id":null,"error":{"code":-32700}}', "error", ""),
        (b'{"jsonrpc":"2.0","id":"1","result":{}}', "malformed", "another request's id"),
        (b'{"jsonrpc":"2.0","id":1,"result":[]}', "malformed", "result is not an object"),
        (b'{"error":"no route"}', "malformed", "no route"),
    ],
)
def test_odd_responses(body, status, problem):
    got = outcome_of([exchange("tools/call", {}, {})[0], Frame("server", body)])
    assert got.status == status
    assert problem in got.problem


NAMES = "method params messages content text type action arguments roots"
anything = st.recursive(
    st.sampled_from([None, True, 1, "", "accept", "sampling/createMessage", "elicitation/create"]),
    lambda inner: (
        st.lists(inner, max_size=2) | st.dictionaries(st.sampled_from(NAMES.split()), inner, max_size=4)
    ),
    max_leaves=12,
)


@given(anything, anything, st.sampled_from(["complete", "input_required"]))
def test_any_type_anywhere_can_be_summarized(params, value, result_type):
    result = {"resultType": result_type, "inputRequests": {"k": value}, "content": value, "messages": value}
    round = Round("r", "c", "parent", "n", exchange("tools/call", {"inputResponses": params}, result))
    assert outcome(round).status == result_type
    assert all(isinstance(text, str) for text in (request_text(round), reply_text(round), badge(round).text))
