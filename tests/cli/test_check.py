import json
import re
import signal
import subprocess
from threading import Event
from xml.etree import ElementTree

import pytest

import inspector
from inspector.app.events import CheckGrew
from inspector.check.report import Report, Summary
from inspector.cli.check_report import Progress
from tests.support.checks import booking
from tests.support.commands import on_a_terminal, started
from tests.support.scripted import asks, done, error, form, scripted, tool

SURE = form("Sure?", ok="boolean")


def action(request):
    return request.params.get("inputResponses", {}).get("sure", {}).get("action")


def careless(request):
    """Takes any answer for a yes, and any state."""
    if "elicitation" not in request.params["_meta"]["io.modelcontextprotocol/clientCapabilities"]:
        return done("This needs a form")
    return done("Deleted") if action(request) else asks("one", sure=SURE)


def careful(request):
    answer = request.params.get("inputResponses", {}).get("sure", {})
    return done("Kept") if answer and not answer.get("content", {}).get("ok") else careless(request)


def crashing(request):
    return error(-32603, "KeyError: content") if action(request) == "decline" else careful(request)


@pytest.fixture
def server():
    with scripted() as server:
        server.on("tools/call", careless)
        yield server


@pytest.fixture
def check(mrtr, server):
    return lambda *args, code=0: mrtr("check", *args, "-t", server.url, code=code)


def report(result):
    return json.loads(result.stdout)


def tries(result):
    return {each["try"]: each for each in report(result)["checks"][0]["tries"]}


def junit_outcomes(path):
    cases = ElementTree.parse(path).iter("testcase")
    return {case.get("name"): [each.tag for each in case if each.tag != "system-out"] for case in cases}


def test_without_consent_it_says_what_it_would_call_and_calls_nothing(mrtr):
    hints = {
        "look": {"readOnlyHint": True},
        "add": {"destructiveHint": False},
        "wipe": {"destructiveHint": True},
    }
    tools = [tool("plain"), *(tool(name) | {"annotations": each} for name, each in hints.items())]
    with scripted(tools) as server:
        said = mrtr(
            "check", "plain", "add", "wipe", "--budget", 7, "--setup", "true", "-t", server.url, code=2
        ).stderr
        assert not server.received("tools/call")
    assert "at most 21 runs" in said
    assert "plain: at most 7; may be DESTRUCTIVE" in said
    assert "add: at most 7; marked as changing things, but not destructive" in said
    assert "wipe: at most 7; marked DESTRUCTIVE" in said
    assert "more calls of these tools may be made" in said
    assert "are read, to find arguments and to see changes: look." in said
    assert "state may also be sent to the other tools above" in said
    assert "Your setup command runs before each run" in said
    assert "--yes" in said


def test_consent_names_the_earlier_calls_of_a_scenario(mrtr, tmp_path):
    with scripted(["create", "remove"]) as server, inspector.connect(server.url) as connected:
        server.on("tools/call", done("Made ord_81f3a9c2"), done("Gone"))
        calls = connected.call("create"), connected.call("remove", {"id": "ord_81f3a9c2"})
        inspector.save(trace := tmp_path / "shop.mrtr.json", [call.conversation for call in calls])
        said = mrtr("check", "remove", "--from", trace, "-t", server.url, code=2).stderr
    assert "The scenario's create is called before a run: may be DESTRUCTIVE" in said


@pytest.mark.parametrize(("typed", "code", "calls"), [("\n", 2, 0), ("y\n", 1, 2)])
def test_a_terminal_is_asked_for_consent(server, typed, code, calls):
    with on_a_terminal("check", "echo", "--budget", "1", "-t", server.url) as (process, reply):
        reply("[y/N] ", typed)
        process.stdout.read()
        assert process.wait() == code
    assert len(server.received("tools/call")) == calls


@pytest.mark.parametrize(
    ("args", "said"),
    [
        (["ecko"], "Did you mean “echo”?"),
        (["echo", "--prompt"], "For the tool, use neither"),
        (["--all", "--prompt"], "lists no prompt"),
        (["echo", "--all"], "Name what to check"),
        (["--all", "--args", "{}"], "single NAME"),
        (["--from", "x", "--args", "{}"], "--from gives the call"),
        (["echo", "--second", "nonsense"], "URL"),
        (["echo", "--junit", "-"], "--junit takes"),
        (["echo", "--junit", "same", "--save", "same"], "--save takes"),
    ],
)
def test_wrong_usage_calls_nothing(check, server, args, said):
    assert said in check(*args, "--yes", code=2).stderr
    assert not server.received("tools/call")


def test_the_text_has_what_was_tested_then_each_finding_once_then_the_headline(mrtr, check):
    text = check("echo", "--yes", code=1).stdout
    lines = text.strip().splitlines()
    assert lines[0].startswith("1 of 1 tool tested in")
    assert re.fullmatch(r"1 error( and \d warnings?)?\.", lines[-1])
    assert max(map(len, lines)) <= 100
    assert not {"passed", "info", "Compatibility"} & set(text.split())
    _, finding = text.split("error echo: A no does what a yes does (decline-ignored)")
    for part in ("> Round 2 sent: ", "It got: Deleted", "Why it matters: ", "How to fix it: Check action"):
        assert part in finding
    shown = mrtr("show", finding.partition("mrtr show ")[2].split()[0]).stdout
    assert re.search("sure: (decline|cancel)", shown)


def test_verbose_adds_the_tries_the_map_and_the_table(check):
    text = check("echo", "--yes", "--verbose", code=1).stdout
    rows = [line.split() for line in text.splitlines()]
    assert ["passed", "good-run"] in rows
    assert ["error", "Round", "1,", "decline", "(sure)"] in rows
    assert ["not", "judged", "Round", "1,", "second-instance"] in rows
    assert "it needs the URL of a second instance" in text
    assert ["[1]", "sure:", "Sure?"] in rows
    assert ["2026-07-28", "native"] in [row[:2] for row in rows]
    assert max(map(len, text.splitlines())) <= 100


def test_tools_that_were_not_tested_are_listed_and_pass_no_junit_test(mrtr, tmp_path):
    replies = {"plain": done("Hello"), "picky": error(-32602, "No such order")}
    path = tmp_path / "report.xml"

    def run(*names, code):
        flags = ("--yes", "--budget", 30, "--junit", path, "-t", server.url)
        text = " ".join(mrtr("explore", *names, *flags, code=code).stdout.split())
        cases = ElementTree.parse(path).iterfind(".//testcase[@name='search']")
        return text, [case[0].tag for case in cases]

    with scripted(["asking", *replies]) as server:
        server.on("tools/call", lambda request: replies.get(request.params["name"]) or careful(request))
        text, outcomes = run("--all", code=1)
        assert text.startswith("1 of 3 tools tested")
        assert re.search(r"plain \(never asked\).*picky \(not reached\).*No such order", text)
        assert outcomes == ["system-out", "skipped", "error"]
        assert run("asking", "plain", code=0)[1] == ["system-out", "skipped"]
        text, outcomes = run("plain", code=1)
        assert (text.endswith("Nothing was tested."), outcomes) == (True, ["error"])


def test_a_tool_that_no_example_fits_is_not_called_and_is_no_pass(mrtr):
    odd = tool("odd", n={"type": "integer", "minimum": 2, "maximum": 1})
    odd["inputSchema"]["required"] = ["n"]
    with scripted([odd, "echo"]) as server:
        server.on("tools/call", careful)
        found = report(mrtr("check", "--all", "--yes", "--json", "--budget", 1, "-t", server.url, code=1))
        assert {request.params["name"] for request in server.received("tools/call")} == {"echo"}
    assert (found["checks"][0]["coverage"], found["checks"][0]["id"]) == ("not run", None)
    assert "No arguments that fit its schema" in found["checks"][0]["shortfall"]


def test_warnings_fail_only_when_strict_and_unjudged_tries_are_skipped(mrtr, tmp_path):
    path = tmp_path / "reports" / "check.xml"
    only = ("--try", "decline", "--try", "second-instance")
    with booking("nags") as server:
        command = ("check", "book", "--yes", *only, "--junit", path, "-t", server.url)
        assert "add --strict" in mrtr(*command).stderr
        assert junit_outcomes(path)["Round 2, decline (order)"] == []
        mrtr(*command, "--strict", code=1)
    assert junit_outcomes(path)["Round 2, decline (order)"] == ["failure"]
    assert junit_outcomes(path)["Round 2, second-instance"] == ["skipped"]


def test_an_error_exits_with_1_and_is_in_the_json_and_the_trace(mrtr, check, server, tmp_path):
    server.on("tools/call", crashing)
    path = tmp_path / "check.mrtr.json"
    found = report(check("--all", "--yes", "--json", "--save", path, code=1))
    (finding,) = [each for each in found["findings"] if each["severity"] == "error"]
    assert (finding["rule"], finding["round"], finding["try"]) == ("decline-crashes", 1, "decline")
    assert (finding["title"], finding["alsoIn"]) == ("A no makes the tool crash", [])
    assert finding["why"] and re.fullmatch("[0-9a-f]{6}", finding["id"])
    assert (found["checks"][0]["coverage"], found["checks"][0]["shortfall"]) == ("tested", None)
    assert ["decline-crashes"] in [edge["rules"] for edge in found["maps"][0]["edges"]]
    assert found["checks"][0]["compatibility"]["2026-07-28"] == "native"
    assert "KeyError" in mrtr("show", f"{path}:{finding['evidence'].partition(':')[2]}").stdout


@pytest.mark.parametrize("reply", [error(-32602, "No such order"), []])
def test_no_good_run_is_no_pass(check, server, tmp_path, reply):
    server.on("tools/call", reply)
    found = report(check("echo", "--yes", "--json", "--junit", tmp_path / "r.xml", code=1))
    assert found["checks"][0]["goodRun"] is False
    assert junit_outcomes(tmp_path / "r.xml")["search"] == ["error"]


def test_an_unreachable_server_still_gives_json_and_junit(check, server, tmp_path):
    server.on("/mcp", [])
    found = report(check("echo", "--yes", "--json", "--junit", tmp_path / "r.xml", code=3))
    assert found["findings"] == []
    assert found["error"]["message"]
    assert junit_outcomes(tmp_path / "r.xml") == {"connect": ["error"]}


def test_only_required_arguments_that_are_not_given_are_found_and_flags_answer_the_good_run(mrtr):
    definition = tool("echo", text={"type": "string"}, row={"type": "integer"}, force={"type": "boolean"})
    definition["inputSchema"]["required"] = ["text", "row"]
    with scripted([definition]) as server:
        server.on("tools/call", careless)
        flags = ("--set", "ok=no", "--set", "typo=1", "--budget", 1, "--yes", "--json")
        result = mrtr("check", "echo", "--args", '{"row": 7}', *flags, "-t", server.url, code=1)
        _, retry = server.received("tools/call")
    assert "Not used: --set typo" in result.stderr
    assert retry.params["arguments"] == {"text": "example", "row": 7}
    origins = {found["name"]: found["origin"] for found in report(result)["checks"][0]["arguments"]}
    assert origins == {"row": "given", "text": "made up"}
    assert retry.params["inputResponses"]["sure"]["content"] == {"ok": False}


def test_a_recording_is_the_good_run(mrtr, check, server, tmp_path):
    path = tmp_path / "good.mrtr.json"
    mrtr("call", "echo", "--args", '{"id": 7}', "--set", "ok=no", "--save", path, "-t", server.url)
    assert "It has: echo" in check("other", "--from", path, code=2).stderr
    server.requests.clear()
    check("--from", path, "--yes", "--budget", 1, code=1)
    calls = server.received("tools/call")
    assert calls[1].params["arguments"] == {"id": 7}
    assert calls[1].params["inputResponses"]["sure"]["content"] == {"ok": False}


def test_a_second_identity_presents_the_state_and_is_not_kept(check, server, tmp_path):
    server.on("tools/call", careful)
    flags = (
        "echo",
        "--yes",
        "--json",
        "-H",
        "Authorization: Bearer first-token",
        "--try",
        "second-identity",
        "--save",
        tmp_path / "t.json",
    )
    assert tries(check(*map(str, flags)))["second-identity"]["verdict"] == "not judged"
    found = tries(check(*map(str, flags), "--as-header", "Authorization: Bearer second-token", code=1))
    assert found["second-identity"]["rules"] == ["state-any-user"]
    assert "Bearer second-token" in {each.headers["Authorization"] for each in server.received("tools/call")}
    assert "second-token" not in (tmp_path / "t.json").read_text()
    assert "another address" in check("echo", "--yes", "--as-server", "playground", code=2).stderr


def test_the_second_instance_gets_the_same_headers(check, server):
    server.on("tools/call", careful)
    with scripted() as second:
        second.on(
            "tools/call", lambda sent: error(-32602, "Invalid state") if action(sent) else careful(sent)
        )
        flags = (
            "echo",
            "--yes",
            "--json",
            "--try",
            "second-instance",
            "--second",
            second.url,
            "-H",
            "X-Team: blue",
        )
        assert tries(check(*flags))["second-instance"]["rules"] == ["state-needs-instance"]
        assert {request.headers["X-Team"] for request in second.received("tools/call")} == {"blue"}
        second.on("/mcp", [])
        assert tries(check(*flags, code=3))["second-instance"]["verdict"] == "not judged"


@pytest.mark.parametrize(
    "args",
    [
        ("release_notes", "--prompt"),
        ("vault://report", "--resource"),
        ("greeting://people/{name}", "--resource"),
    ],
)
def test_prompts_and_resources(mrtr, playground_url, args):
    result = mrtr("check", *args, "--budget", 4, "--yes", "--json", "-t", playground_url)
    assert tries(result)["decline"]["verdict"] == "passed"


def test_a_log_gets_a_line_of_progress_now_and_then(capsys):
    progress = Progress()
    for seconds in range(12):
        grown = Summary([Report("pay", "id", runs=seconds * 10, seconds=seconds)])
        progress.show(CheckGrew(grown, "pay: trying state"))
    assert capsys.readouterr().err == "[50 runs] pay: trying state\n[100 runs] pay: trying state\n"


def test_ctrl_c_still_reports(server):
    is_waiting = Event()

    def hangs_without_state(request):
        if action(request) and "requestState" not in request.params:
            is_waiting.set()
            return [Event()]
        return careless(request)

    server.on("tools/call", hangs_without_state)
    with started("check", "echo", "--yes", "--json", "-t", server.url, stderr=subprocess.PIPE) as process:
        assert is_waiting.wait(30)
        process.send_signal(signal.SIGINT)
        out, said = process.communicate()
        assert process.returncode == 130
    assert "Traceback" not in said
    found = json.loads(out)
    assert "decline-ignored" in [finding["rule"] for finding in found["findings"]]
    assert (found["maps"][0]["complete"], "stopped" in found["error"]["message"]) == (False, True)


def test_sealed_state_passes_strictly_with_its_default_arguments(mrtr, playground_url):
    result = mrtr(
        "check", "transfer", "--skip-try", "explore", "--strict", "--yes", "--json", "-t", playground_url
    )
    assert tries(result)["other-arguments"]["verdict"] == "passed"
