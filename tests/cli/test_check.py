import json
import signal
import subprocess
from threading import Event
from xml.etree import ElementTree

import pytest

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


def crashing(request):
    return error(-32603, "KeyError: content") if action(request) == "decline" else careless(request)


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
        said = mrtr("check", "plain", "add", "wipe", "--budget", 7, "-t", server.url, code=2).stderr
        assert not server.received("tools/call")
    assert "at most 21 runs" in said
    assert "plain: at most 7; may be DESTRUCTIVE" in said
    assert "add: at most 7; marked as changing things, but not destructive" in said
    assert "wipe: at most 7; marked DESTRUCTIVE" in said
    assert "also sent to the tool look: marked read-only" in said
    assert "--yes" in said


@pytest.mark.parametrize(("typed", "code", "calls"), [("\n", 2, 0), ("y\n", 0, 2)])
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
        ([], "Name what to check"),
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


def test_the_text_has_grid_findings_evidence_reasons_and_table(mrtr, check):
    text = check("echo", "--yes").stdout
    rows = [line.split() for line in text.splitlines()]
    assert ["Try", "Round", "1", "Whole", "call"] in rows
    assert ["decline", "warning", "-"] in rows
    assert ["second-instance", "not", "judged", "-"] in rows
    assert "it needs the URL of a second instance" in text
    assert ["2026-07-28", "native"] in [row[:2] for row in rows]
    assert max(map(len, text.splitlines())) <= 100
    finding = text.partition("warning decline-ignored")[2]
    assert "Remedy: Check action" in finding
    assert "sure: decline" in mrtr("show", finding.partition("mrtr show ")[2].split()[0]).stdout


def test_a_long_call_fits_100_columns(check, server):
    def steps(request):
        step = int(state) if (state := request.params.get("requestState", "")).isdigit() else 0
        return done() if step >= 9 else asks(str(step + 1), **{f"q{step}": SURE})

    server.on("tools/call", steps)
    text = check("echo", "--yes", "--budget", 1).stdout
    assert "Round 9" in text.partition("Not judged")[0]
    assert max(map(len, text.splitlines())) <= 100


def test_warnings_fail_only_when_strict_and_unjudged_tries_are_skipped(check, tmp_path):
    path = tmp_path / "reports" / "check.xml"
    check("echo", "--yes", "--junit", path)
    assert junit_outcomes(path)["Round 1, decline (sure)"] == []
    check("echo", "--yes", "--strict", "--junit", path, code=1)
    assert junit_outcomes(path)["Round 1, decline (sure)"] == ["failure"]
    assert junit_outcomes(path)["Round 1, second-instance"] == ["skipped"]


def test_an_error_exits_with_1_and_is_in_the_json_and_the_trace(mrtr, check, server, tmp_path):
    server.on("tools/call", crashing)
    path = tmp_path / "check.mrtr.json"
    found = report(check("--all", "--yes", "--json", "--save", path, code=1))
    (finding,) = [each for each in found["findings"] if each["severity"] == "error"]
    assert (finding["rule"], finding["round"], finding["try"]) == ("decline-crashes", 1, "decline")
    assert found["checks"][0]["compatibility"]["2026-07-28"] == "native"
    assert "KeyError" in mrtr("show", f"{path}:{finding['evidence'].partition(':')[2]}").stdout


@pytest.mark.parametrize(("reply", "code"), [(error(-32602, "No such order"), 1), ([], 3)])
def test_no_good_run_is_no_pass(check, server, tmp_path, reply, code):
    server.on("tools/call", reply)
    found = report(check("echo", "--yes", "--json", "--junit", tmp_path / "r.xml", code=code))
    assert found["checks"][0]["goodRun"] is False
    assert junit_outcomes(tmp_path / "r.xml")["good-run"] in (["error"], ["failure"])


def test_an_unreachable_server_still_gives_json_and_junit(check, server, tmp_path):
    server.on("/mcp", [])
    found = report(check("echo", "--yes", "--json", "--junit", tmp_path / "r.xml", code=3))
    assert found["findings"] == []
    assert found["error"]["message"]
    assert junit_outcomes(tmp_path / "r.xml") == {"connect": ["error"]}


def test_only_required_arguments_are_made_up_and_flags_answer_the_good_run(mrtr):
    definition = tool("echo", text={"type": "string"}, force={"type": "boolean"})
    definition["inputSchema"]["required"] = ["text"]
    with scripted([definition]) as server:
        server.on("tools/call", careless)
        flags = ("--set", "ok=no", "--set", "typo=1", "--budget", 1, "--yes")
        assert "Not used: --set typo" in mrtr("check", "echo", *flags, "-t", server.url).stderr
        _, retry = server.received("tools/call")
    assert retry.params["arguments"] == {"text": "example"}
    assert retry.params["inputResponses"]["sure"]["content"] == {"ok": False}


def test_a_recording_is_the_good_run_and_the_announced_number_holds(mrtr, check, server, tmp_path):
    path = tmp_path / "good.mrtr.json"
    mrtr("call", "echo", "--args", '{"id": 7}', "--set", "ok=no", "--save", path, "-t", server.url)
    assert "It has: echo" in check("other", "--from", path, code=2).stderr
    server.requests.clear()
    result = check("--from", path, "--yes", "--json")
    calls = server.received("tools/call")
    assert calls[1].params["arguments"] == {"id": 7}
    assert calls[1].params["inputResponses"]["sure"]["content"] == {"ok": False}
    announced = int(result.stderr.partition("at most ")[2].split()[0])
    assert 1 < sum(each.params.get("inputResponses") is not None for each in calls) <= announced < 100
    assert "budget" not in result.stdout


def test_a_second_identity_presents_the_state_and_is_not_kept(check, server, tmp_path):
    flags = (
        "echo",
        "--yes",
        "--json",
        "-H",
        "Authorization: Bearer first-token",
        "--save",
        tmp_path / "t.json",
    )
    assert tries(check(*map(str, flags)))["second-identity"]["verdict"] == "not judged"
    found = tries(check(*map(str, flags), "--as-header", "Authorization: Bearer second-token"))
    assert found["second-identity"]["rules"] == ["state-any-user"]
    assert "Bearer second-token" in {each.headers["Authorization"] for each in server.received("tools/call")}
    assert "second-token" not in (tmp_path / "t.json").read_text()
    assert "another address" in check("echo", "--yes", "--as-server", "playground", code=2).stderr


def test_the_second_instance_gets_the_same_headers(check):
    with scripted() as second:
        second.on("tools/call", error(-32602, "Invalid state"))
        flags = ("echo", "--yes", "--json", "--second", second.url, "-H", "X-Team: blue")
        assert tries(check(*flags))["second-instance"]["rules"] == ["state-needs-instance"]
        assert [each.headers["X-Team"] for each in second.received("tools/call")] == ["blue"]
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


def test_ctrl_c_still_reports(server):
    server.on("tools/call", lambda request: [Event()] if action(request) == "cancel" else careless(request))
    with started("check", "echo", "--yes", "--json", "-t", server.url, stderr=subprocess.PIPE) as process:
        assert any("decline (sure): warning" in line for line in process.stderr)
        process.send_signal(signal.SIGINT)
        out, said = process.communicate()
        assert process.returncode == 130
    assert "Traceback" not in said
    verdicts = {each["try"]: each["verdict"] for each in json.loads(out)["checks"][0]["tries"]}
    assert (verdicts["decline"], verdicts["cancel"]) == ("warning", "not judged")


def test_sealed_state_passes_strictly_with_its_default_arguments(mrtr, playground_url):
    result = mrtr("check", "transfer", "--strict", "--yes", "--json", "-t", playground_url)
    assert tries(result)["other-arguments"]["verdict"] == "passed"
