import json

import pytest

from inspector.answers.slips import mistyped
from tests.support.scripted import asks, done, form

AGE = form("Age?", age="integer")


def sent(server, key):
    retries = server.received("tools/call")[1:]
    return [request.params["inputResponses"][key].get("content") for request in retries]


@pytest.mark.parametrize(
    ("wanted", "given", "slip"),
    [
        ("confirm", "confrim", True),
        ("confirm", "Confirm", True),
        ("user_name", "userName", True),
        ("name", "nam", True),
        ("step1", "step2", False),
        ("age", "ago", False),
        ("confirm", "consent", False),
    ],
)
def test_what_counts_as_a_slip(wanted, given, slip):
    assert mistyped(wanted, [given]) == (given if slip else None)


@pytest.mark.parametrize("flag", [("--answer", "confrim=decline"), ("--set", "amuont=1")])
def test_a_mistyped_name_is_not_answered_by_an_example(mrtr, server, flag):
    server.on("tools/call", asks(confirm=form("Buy?", amount="integer")), done("Bought"))
    result = mrtr("call", "echo", "-t", server.url, "--auto", *flag, code=1)
    assert f"names “{flag[1].partition('=')[0]}”. Nothing was answered." in result.stderr
    assert len(server.received("tools/call")) == 1


def test_a_mistyped_key_is_not_answered_by_the_recording(mrtr, server, tmp_path):
    server.on("tools/call", asks(confirm=form("Buy?")), done("Bought"), asks(confirm=form("Buy?")), done())
    mrtr("call", "echo", "-t", server.url, "--auto", "--save", trace := tmp_path / "buy.mrtr.json")
    result = mrtr("replay", trace, "-t", server.url, "--answer", "confrim=decline", "--json", code=1)
    assert json.loads(result.stdout)["branches"][0]["status"] == "unanswered"
    assert len(server.received("tools/call")) == 3


def test_a_value_that_is_asked_for_again_and_again_stops_unless_a_limit_is_given(mrtr, server):
    server.on("tools/call", asks(age=AGE))
    result = mrtr("call", "echo", "-t", server.url, "--set", "age=5", code=1)
    assert "got the same answer 3 times" in result.stderr
    assert sent(server, "age") == [{"age": 5}] * 3
    server.requests.clear()
    mrtr("call", "echo", "-t", server.url, "--set", "age=5", "--max-rounds", 12, code=1)
    assert len(server.received("tools/call")) == 12


def test_the_last_value_wins_and_says_so(mrtr, server):
    server.on("tools/call", asks(age=AGE), done())
    result = mrtr("call", "echo", "-t", server.url, "--set", "age=5", "--set", "age=36")
    assert "the last one wins" in result.stderr
    assert sent(server, "age") == [{"age": 36}]


def test_then_answers_the_next_times(mrtr, server):
    server.on("tools/call", *[asks(age=AGE)] * 4, done())
    mrtr("call", "echo", "-t", server.url, "--set", "age=5", "--then", "age=6", "--then", "age=36")
    assert [content["age"] for content in sent(server, "age")] == [5, 6, 36, 36]
