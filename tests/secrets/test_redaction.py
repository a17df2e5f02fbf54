import base64
import json
import re
from dataclasses import replace
from unittest.mock import Mock, patch
from urllib.parse import quote

import pytest
from hypothesis import given
from hypothesis import strategies as st

from inspector.app.sharing import export_trace
from inspector.files.foreign.reading import read_recording
from inspector.protocol.model import Frame, Http, Placeholder, RawEdit, StateEdit
from inspector.protocol.reading import outcome, sent
from inspector.protocol.wire.headers import encode_value
from inspector.protocol.wire.jsontext import parse
from inspector.secrets import echoes
from inspector.secrets.redaction import redacted, redaction
from tests.support.records import accept, conversation_of, exchange
from tests.support.scripted import asks, done

MARK = "[secret:password]"
ANY_MARK = r"\[secret:password(\.\d)?\]"


def with_round(conversation, **changes):
    return replace(conversation, rounds=(replace(conversation.rounds[0], **changes),))


@pytest.mark.parametrize("secret", ["hunter2", 'pä"ss\\word<', "a much longer pass phrase", 481516])
def test_an_argument_is_hidden_wherever_it_is_echoed(secret):
    state = json.dumps({"kept": secret, "user": "ada"})
    encoded = base64.urlsafe_b64encode(state.encode()).decode().rstrip("=")
    result = done(f"Got {secret}.", plain=state, signed=f"{encoded}.c2ln", echo=secret)
    conversation = conversation_of(result, arguments={"password": secret, "user": "ada"})
    request, reply = conversation.rounds[0].frames
    request = replace(request, http=Http("POST", headers=(("Mcp-Param-P", encode_value(str(secret))),)))
    conversation = with_round(conversation, frames=(request, reply), edits=(StateEdit(state),))
    data = export_trace([replace(conversation, name=f"try {secret}", notes=f"was {secret}")])

    (back,) = read_recording("a", data)
    (round,) = back.rounds
    got, hidden = outcome(round).result, {"kept": MARK, "user": "ada"}
    assert sent(round).call.arguments == {"password": MARK, "user": "ada"}
    # Each further spelling of a secret has a numbered mark.
    assert re.fullmatch(f"Got {ANY_MARK}.{ANY_MARK}", got["content"][0]["text"] + got["echo"])
    assert json.loads(got["plain"]) == json.loads(round.edits[0].state) == hidden
    assert json.loads(base64.urlsafe_b64decode(got["signed"].removesuffix(".c2ln") + "==")) == hidden
    assert re.fullmatch(f"try {ANY_MARK}, was {ANY_MARK}", f"{back.name}, {back.notes}")
    assert round.frames[0].http.header("Mcp-Param-P") == MARK
    assert export_trace([back]) == data


def test_answers_are_hidden_by_name_however_short_and_the_rest_stays():
    responses = {"card": accept(cvv=123, floor=123), "api_key": accept(value="k")}
    frames = exchange("tools/call", {"inputResponses": responses}, asks(state='{"cvv": 123, "floor": 123}'))
    (round,) = redacted(with_round(conversation_of(done()), frames=frames)).rounds
    card = {"cvv": "[secret:cvv]", "floor": 123}
    assert sent(round).responses == {"card": accept(**card), "api_key": accept(value="[secret:api_key]")}
    assert json.loads(outcome(round).state) == card


def test_a_message_that_is_not_json_is_redacted_too():
    raw = '{"params": {"arguments": {"password": "hunter2",}'
    conversation = with_round(
        conversation_of(done()), frames=(Frame("client", raw.encode()),), edits=(RawEdit(raw),)
    )
    assert b"hunter2" not in export_trace([conversation])
    assert export_trace([conversation], redact=False).count(b"hunter2") == 2


def test_state_without_a_secret_is_untouched_and_deep_values_are_reached():
    state = '{ "a" : 1.50 }\ud800'
    deep = parse("[" * 195 + '"hunter2"' + "]" * 195)
    conversation = conversation_of(asks(state=state) | {"deep": deep}, arguments={"password": "hunter2"})
    assert outcome(redacted(conversation).rounds[0]).state == state
    assert b"hunter2" not in export_trace([conversation])


def test_nested_secret_arguments_and_echoes_in_keys_go_and_plain_words_stay():
    schema = {"properties": {"db": {"properties": {"dsn": {"type": "string", "writeOnly": True}}}}}
    result = {"structuredContent": {"hunter2abc": 1, "auth": {"status": "granted"}}}
    conversation = conversation_of(result, arguments={"db": {"dsn": "hunter2abc"}})
    listed = exchange("tools/list", {}, {"tools": [{"name": "echo", "inputSchema": schema}]})
    conversation = replace(conversation, connections=(replace(conversation.connections[0], frames=listed),))
    written = export_trace([conversation])
    assert (b"hunter2abc" in written, b"granted" in written) == (False, True)


@pytest.mark.parametrize(
    ("hidden", "varying", "left"),
    [
        ("sesame_17", Placeholder("sesame", "sesame_17", "sesame_{counter}"), ["word"]),
        ("sesame", Placeholder("order", "sesame_3f9a12bc", "sesame_{hex 8}"), []),
        ("OpenSesame", Placeholder("open_sesame", "17", "counter", ("OpenSesame",)), ["counter"]),
    ],
)
def test_what_varies_gives_no_secret_away_and_the_file_still_opens(hidden, varying, left):
    order = Placeholder("order_id", "ord_3f9a12bc", "ord_{hex 8}")
    conversation = conversation_of(done(" ".join((*varying.after, varying.was, order.was))))
    data = export_trace([replace(conversation, varies=(varying, order))], also=[hidden])

    (back,) = read_recording("a", data)
    assert b"sesame" not in data.lower()
    assert ([each.shape for each in back.varies[:-1]], back.varies[-1]) == (left, order)


def test_a_placeholder_of_a_branch_that_is_left_out_goes_with_it():
    here, gone = (
        Placeholder("ticket", was, "word") for was in ("2026-01-02T10:00:00+01:00", "at_planted1token")
    )
    conversation = replace(conversation_of(done(json.dumps({"ticket": here.was}))), varies=(here, gone))
    (back,) = read_recording("a", export_trace([conversation]))
    assert back.varies == (here,)


def test_many_values_are_spelled_out_once_each_and_their_echoes_are_still_found(monkeypatch):
    monkeypatch.setattr(echoes, "_MOST_STARTS", 10)
    monkeypatch.setattr("inspector.secrets.echoes._MOST_IN_PATTERN", 10)
    monkeypatch.setattr(echoes, "spellings", spelled := Mock(wraps=echoes.spellings))
    emails = [f"{number}.user@example.org" for number in range(50)] + ["somebody@elsewhere.test"]
    said = f"Sent to {emails[7]}, see /users?q={quote(emails[8])} and {emails[9].encode().hex()}."
    said += " Also to somebody@\nelsewhere.test"
    conversation = conversation_of(done(said, users=[{"email": email} for email in emails]))
    (safe,) = redaction([conversation], terms=["email"]).conversations
    assert outcome(safe.rounds[0]).result["content"][0]["text"] == (
        "Sent to [secret:email.8], see /users?q=[secret:email.9] and [secret:email.10]."
        " Also to [secret:email.51.0-9]\n[secret:email.51.9-23]"
    )
    assert spelled.call_count == len(emails)


@given(st.text("aZ09_.~@-", min_size=1))
def test_the_short_way_to_a_plain_values_spellings_misses_none(value):
    quick = echoes.spellings(value)
    with patch.object(echoes, "_PLAIN", re.compile("")):
        assert quick == echoes.spellings(value)
