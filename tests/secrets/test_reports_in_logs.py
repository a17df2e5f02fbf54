"""The reports of Check, Explore and Replay end up in CI logs."""

import json

import pytest

import inspector
from inspector.client.changes.readings import Comparer, described
from tests.support.scripted import asks, done, error, form, scripted, tool

GIVEN = {"arguments": {"api_key": "planted1argument", "n": 1}, "fields": {"password": "planted1answer"}}
FLAGS = ("--args", json.dumps(GIVEN["arguments"]), "--set", "password=planted1answer")


def login(request):
    """It echoes all that it has, and the last secret stands where a report cuts the text."""
    answer = request.params.get("inputResponses", {}).get("who", {})
    if not answer:
        state = json.dumps({"session_token": "planted1issued"})
        return asks(state=state, who=form("Who? planted1issued", user="string", password="string"))
    key, password = request.params["arguments"].get("api_key"), answer.get("content", {}).get("password")
    told = f"Seen {key} planted1issued {password} ".ljust(149, ".") + " planted1issued" * 9
    return done(told) if answer["action"] == "accept" else error(-32603, told)


@pytest.fixture
def server():
    with scripted([tool("login", api_key={"type": "string"}, n={"type": "integer"})]) as started:
        started.on("tools/call", login)
        yield started


@pytest.mark.parametrize(
    "command",
    [
        ["check", "--json", "--clients", "codex", "--markdown", "table.md"],
        ["explore", "--json", "--budget", 6],
        ["explore", "--budget", 6],
    ],
)
def test_no_output_shows_a_secret(mrtr, server, tmp_path, monkeypatch, command):
    monkeypatch.chdir(tmp_path)
    flags = ("login", "-t", server.url, "--yes", "--strict", "--junit", "report.xml", *FLAGS)
    result = mrtr(*command, *flags, code=1)
    assert "Seen [secret:api_key] [secret:session_token]" in result.stdout
    assert "plan" not in result.output + "".join(each.read_text() for each in tmp_path.glob("*.*"))
    if command[0] == "check":
        tries = json.loads(result.stdout)["checks"][0]["tries"]
        made_up = [each["detail"] for each in tries if each["try"] == "wrong-type"]
        assert made_up == ["user = 12345", "password = 12345"]


@pytest.mark.parametrize("method", ["check", "explore"])
def test_the_library_shows_no_secret(server, method):
    with inspector.connect(server.url) as connected:
        report = getattr(connected, method)("login", **GIVEN, budget=4)
    assert "Seen [secret:api_key] [secret:session_token]" in str(report)
    assert "plan" not in f"{report} {report.findings}"


def test_explore_does_not_close_in_on_a_pin():
    question, tried = form("Unlock"), set()
    question["params"]["requestedSchema"]["properties"] = {
        "pin": {"type": "integer", "minimum": 1000, "maximum": 9999}
    }

    def unlock(request):
        if not (answer := request.params.get("inputResponses", {}).get("lock")):
            return asks(lock=question)
        tried.add(pin := answer.get("content", {}).get("pin"))
        return done("Open" if pin == 4711 else "Wrong")

    with scripted(["unlock"]) as server:
        server.on("tools/call", unlock)
        with inspector.connect(server.url) as connected:
            connected.explore("unlock", fields={"pin": 4711}, budget=14)
    assert tried == {None, 4711}


def test_a_probe_that_gives_text_shows_no_secret():
    found = Comparer("probe", "users").changes("users\nada", "users\nada\nbob password=planted1probe")
    assert described(found).endswith("added “bob password=[secret:password]”")


def test_a_replay_that_differs_shows_no_secret(mrtr, server, tmp_path):
    server.on("tools/call", done("Welcome"), done("Welcome, token=planted1issued"))
    mrtr("call", "login", "-t", server.url, "--save", trace := tmp_path / "t.mrtr.json")
    result = mrtr("replay", trace, "-t", server.url, "--junit", junit := tmp_path / "r.xml", "--json", code=1)
    assert "Welcome, token=[secret:token]" in result.stdout
    assert "planted" not in result.output + junit.read_text()


@pytest.mark.parametrize(("flag", "code"), [("--json", 1), ("--auto", 1), ("--learn", 0)])
def test_a_replay_of_a_stored_call_shows_no_secret(mrtr, server, tmp_path, flag, code):
    asking = asks(who=form("Who?", password="string"))
    server.on("tools/call", *(each for n in "123" for each in (asking, done(f"In, token=planted{n}issued"))))
    stored = json.loads(mrtr("call", "login", "-t", server.url, *FLAGS, "--json").stdout)["id"]
    result = mrtr("replay", stored, "-t", server.url, "--junit", junit := tmp_path / "r.xml", flag, code=code)
    assert "[secret:api_key]" in result.stdout
    assert "plant" not in (result.output + junit.read_text()).replace("planted{", "")


def test_a_secret_that_an_error_shortens_is_hidden_and_still_replays(mrtr, server, tmp_path):
    key = "planted1start-and-a-long-middle-planted1ending"
    server.on("tools/call", done(f"input_value='{key[:14]}...{key[-14:]}'"))
    trace = tmp_path / "t.mrtr.json"
    mrtr("call", "login", "-t", server.url, "--args", json.dumps({"api_key": key}), "--save", trace)
    assert "planted" not in trace.read_text()
    mrtr("replay", trace, "-t", server.url, "--set", f"api_key={key}")
