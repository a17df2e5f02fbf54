"""Different values get different marks, so that a replay tells them apart."""

import re

import pytest

from inspector.replay.pairing import compare
from inspector.secrets.redaction import redacted
from tests.support.records import conversation_of
from tests.support.scripted import asks, done, form, scripted


def test_a_wrong_and_a_right_pin_are_each_given_and_kept_apart(mrtr, tmp_path):
    right, word = ["4711"], ["Open"]

    def unlock(request):
        pin = request.params.get("inputResponses", {}).get("lock", {}).get("content", {}).get("pin")
        question = form(f"{pin} is wrong." if pin else "Unlock", pin="string")
        return done(f"{word[0]} with {pin}") if pin in right else asks(lock=question)

    with scripted(["unlock"]) as server:
        server.on("tools/call", unlock)
        trace, in_turn = tmp_path / "t.mrtr.json", ("--set", "pin=1111", "--then", "pin=4711")
        mrtr("call", "unlock", "-t", server.url, *in_turn, "--save", trace)
        replay, by_mark = ("replay", trace, "-t", server.url), ("--set", "pin=1111", "--set", "pin.2=4711")
        assert "--set pin.2=VALUE" in mrtr(*replay, "--set", "pin=1111", code=1).stdout
        mrtr(*replay, *by_mark)
        mrtr(*replay, *in_turn)
        word[0] = "In"
        mrtr(*replay, *by_mark, "--update")
        assert "In with [secret:pin.2]" in trace.read_text()
        mrtr(*replay, *by_mark)


@pytest.mark.parametrize("wording", ['{"pin": "%s"}', "pin=%s", "pin: %s", '{"pin": "Bearer %s"}'])
def test_a_given_value_that_the_server_repeats_must_be_the_same(mrtr, tmp_path, wording):
    instead = []

    def unlock(request):
        return done(wording % (instead[0] if instead else request.params["arguments"]["pin"]))

    with scripted(["unlock"]) as server:
        server.on("tools/call", unlock)
        trace = tmp_path / "t.mrtr.json"
        mrtr("call", "unlock", "-t", server.url, "--args", '{"pin": "4711"}', "--save", trace)
        replay = ("replay", trace, "-t", server.url, "--set", "pin=5822")
        mrtr(*replay)
        instead.append("9933")
        assert not re.search("5822|9933", mrtr(*replay, code=1).stdout.replace(server.url, ""))
        # If the server is meant to issue a value of its own, an update gives that value its own mark.
        mrtr(*replay, "--update")
        assert "[secret:pin.2]" in trace.read_text()
        instead[0] = "7744"
        mrtr(*replay)


@pytest.mark.parametrize(
    ("live", "is_same"),
    [
        ("token=new1 token=new2 again new1", True),
        ("token=new1 token=new2 again new2", False),
        ("token=new1 token=new1 again new1", False),
        ("token= token=new2 again ", False),
    ],
)
def test_marks_without_a_value_stand_for_one_value_each(live, is_same):
    recorded = redacted(conversation_of(done("token=old1 token=old2 again old1")))
    (comparison,) = compare([recorded], [conversation_of(done(live))])
    assert (not comparison.differences) == is_same


@pytest.mark.parametrize(
    ("recorded", "live", "is_same"),
    [
        ("Use [secret:token]", "Use abc.def.ghi", True),
        ("Use [secret:token]", "Use another account", False),
        # As older traces have it, with one mark for two values.
        ("token=[secret:token] token=[secret:token]", "token=new1 token=new2", True),
    ],
)
def test_a_mark_without_a_number(recorded, live, is_same):
    (comparison,) = compare([conversation_of(done(recorded))], [conversation_of(done(live))])
    assert (not comparison.differences) == is_same
