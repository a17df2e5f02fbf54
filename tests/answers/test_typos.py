import json
from xml.etree import ElementTree

import pytest

import inspector
from inspector.answers.source import mistyped
from tests.support.scripted import asks, done, form

AGE = form("Age?", age="integer")


def sent(server, key):
    retries = server.received("tools/call")[1:]
    return [request.params["inputResponses"][key].get("content") for request in retries]


@pytest.mark.parametrize(
    ("wanted", "given", "typo"),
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
def test_what_counts_as_a_typo(wanted, given, typo):
    assert mistyped(wanted, [given]) == (given if typo else None)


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


def answering_once(**requests):
    return lambda request: done() if "inputResponses" in request.params else asks(**requests)


def answers_received(server):
    return [
        each.params["inputResponses"]
        for each in server.received("tools/call")
        if "inputResponses" in each.params
    ]


@pytest.mark.parametrize("command", ["check", "explore"])
def test_check_and_explore_answer_nothing_after_a_mistyped_refusal(mrtr, server, tmp_path, command):
    server.on("tools/call", answering_once(confirm=form("Buy?", amount="integer")))
    junit = tmp_path / "report.xml"
    result = mrtr(
        command, "echo", "-t", server.url, "--yes", "--answer=confrim=decline", "--junit", junit, code=1
    )
    said = "The server asks for “confirm”, and “confrim” was given."
    assert said in " ".join(result.stdout.split())
    assert said in ElementTree.parse(junit).find(".//error").get("message")
    assert answers_received(server) == []


@pytest.mark.parametrize("method", ["check", "explore"])
def test_the_library_answers_nothing_after_a_typo(server, method):
    server.on("tools/call", answering_once(confirm=form("Buy?")))
    with inspector.connect(server.url) as connected:
        report = getattr(connected, method)("echo", answers={"confrim": {"action": "decline"}})
    with pytest.raises(inspector.FindingsError, match="“confrim” was given"):
        report.raise_for_findings()
    assert answers_received(server) == []


@pytest.mark.parametrize("command", ["check", "explore"])
@pytest.mark.parametrize(
    "flag", ["--set=items=pens", '--answer=picks={"action":"accept","content":{"items":"pens"}}']
)
def test_check_and_explore_keep_a_near_value_for_a_later_round(mrtr, server, command, flag):
    first, later = form("One?", item="string"), form("Many?", items="string")
    server.on("tools/call", asks(pick=first), asks(picks=later), done())
    mrtr(command, "echo", "-t", server.url, "--yes", flag, "--budget", 1, code=1)
    assert answers_received(server)[-1]["picks"]["content"] == {"items": "pens"}


def test_a_name_that_the_same_round_asks_for_is_no_typo(mrtr, server):
    server.on(
        "tools/call", answering_once(one=form("One?", item="string"), many=form("Many?", items="string"))
    )
    mrtr("call", "echo", "-t", server.url, "--auto", "--set", "items=pens")
    assert answers_received(server)[0]["many"]["content"] == {"items": "pens"}


@pytest.mark.parametrize(
    ("command", "code"), [(["replay"], 0), (["check", "--yes", "--budget", 1, "--from"], 1)]
)
def test_a_name_that_the_recording_asks_for_later_is_no_typo(mrtr, server, tmp_path, command, code):
    server.on(
        "tools/call",
        *[asks(one=form("One?", item="string")), asks(many=form("Many?", items="string")), done()] * 2,
    )
    mrtr("call", "echo", "-t", server.url, "--auto", "--save", trace := tmp_path / "t.mrtr.json")
    mrtr(*command, trace, "-t", server.url, "--set", "items=pens", code=code)
    assert answers_received(server)[-1]["many"]["content"] == {"items": "pens"}
