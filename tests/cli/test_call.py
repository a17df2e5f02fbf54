import json
import re
from threading import Event

import pytest
import trustme

from tests.support.processes import raw_stdio
from tests.support.scripted import asks, done, error, form, http, notification, scripted

ADA = ("--set", "name=Ada", "--set", "age=36")
WELCOME = "Welcome, Ada! You are 36 years old.\n"


@pytest.mark.parametrize("server", ["playground_url", "sdk_wizard_url"])
def test_the_wizard(mrtr, request, server):
    result = mrtr("call", "wizard", "-t", request.getfixturevalue(server), *ADA, "--set", "nmae=x")
    assert result.stdout == WELCOME
    assert "Nothing asked for: --set nmae\n" in result.stderr


def test_the_playground_is_a_saved_name(mrtr):
    assert mrtr("call", "wizard", "-t", "playground", *ADA).stdout == WELCOME


def test_answer_beats_set_which_beats_auto(mrtr, playground_url):
    grace = {"action": "accept", "content": {"name": "Grace"}}
    flags = ("--answer", f"name={json.dumps(grace)}", *ADA, "--auto", "--json")
    report = json.loads(mrtr("call", "wizard", "-t", playground_url, *flags).stdout)
    assert (report["status"], report["protocol"]) == ("complete", "2026-07-28")
    assert report["result"]["content"][0]["text"] == "Welcome, Grace! You are 36 years old."
    first, second, last = report["rounds"]
    assert first.keys() == {"id", "inputRequests", "requestState"}
    assert second["inputResponses"] == {"name": grace}
    assert last.keys() == {"id", "inputResponses"}


def test_defaults_fill_what_set_leaves(mrtr):
    with scripted() as server:
        server.on(
            "tools/call", asks(q=form("?", n="integer", size={"type": "string", "default": "M"})), done()
        )
        mrtr("call", "echo", "-t", server.url, "--set", "n=7")
        assert server.received("tools/call")[1].params["inputResponses"]["q"]["content"] == {
            "n": 7,
            "size": "M",
        }


@pytest.mark.parametrize(
    "what",
    [
        ("all_fields",),
        ("plan_release",),
        ("deferred",),
        ("release_notes", "--prompt"),
        ("vault://report", "--resource"),
        ("greeting://people/{name}", "--resource", "--args", '{"name": "Ada"}'),
    ],
)
def test_auto_completes(mrtr, playground_url, what):
    report = json.loads(mrtr("call", *what, "-t", playground_url, "--auto", "--json").stdout)
    assert report["status"] == "complete"
    assert len(report["rounds"]) > 1


@pytest.mark.parametrize(
    ("flags", "reason"),
    [
        (("wizard",), "--set name=VALUE"),
        (("connect_account", "--auto"), "the page to open http://127.0.0.1"),
        (("wizard", "--auto", "--max-rounds", 1), "limit of 1 rounds"),
    ],
)
def test_it_stops_and_says_why(mrtr, playground_url, tmp_path, flags, reason):
    result = mrtr("call", *flags, "-t", playground_url, "--json", "--save", tmp_path / "t.json", code=1)
    report = json.loads(result.stdout)
    assert (report["status"], len(report["rounds"])) == ("input_required", 1)
    assert reason in result.stderr
    assert json.loads((tmp_path / "t.json").read_bytes())["conversations"][0]["id"] == report["id"]


@pytest.mark.parametrize(
    ("reply", "flags", "code", "status", "said"),
    [
        (error(-32000, "Boom"), (), 1, "error", "Boom"),
        (done("No", isError=True), (), 1, "complete", "isError"),
        ({"resultType": "odd"}, (), 1, "failed", "is unknown"),
        (http("Bad gateway", 502, "text/html"), (), 3, "failed", "HTTP 502"),
        ([Event()], ("--timeout", 1), 3, "failed", "silent for the limit of 1 s"),
        ([Event()], ("--max-time", 1), 3, "failed", "limit of 1 s in all"),
    ],
)
def test_endings(mrtr, reply, flags, code, status, said):
    with scripted() as server:
        server.on("tools/call", reply)
        result = mrtr("call", "echo", "-t", server.url, "--json", *flags, code=code)
    assert json.loads(result.stdout)["status"] == status
    assert said in result.stderr


@pytest.mark.parametrize("command", [("list",), ("call", "echo")])
def test_a_failed_connection_still_prints_json(mrtr, command):
    with scripted() as server:
        server.on("server/discover", [])
        result = mrtr(*command, "-t", server.url, "--json", code=3)
    assert "Could not connect" in json.loads(result.stdout)["error"]["message"]


def test_a_rejected_state_gets_its_likely_cause(mrtr, playground_url):
    result = mrtr("call", "transfer", "-t", playground_url, "--args", '{"expiresIn": 0}', "--auto", code=1)
    assert "which is too old for this server" in result.stderr


@pytest.mark.parametrize(
    ("flags", "said"),
    [
        (("--args", "{"), "not JSON"),
        (("--answer", "name=Ada"), "use --set"),
        (("--set", "name"), "FIELD=VALUE"),
        (("--set", "name=Ada", "--set", "age=old"), "takes a whole number"),
        (
            ("--set", "name=Ada", "--set", "age=-1"),
            "“age”: Must be at least 0. To send it anyway, use --answer",
        ),
        (("--timeout", "nan"), "above 0"),
        (("-H", "nonsense"), "Name: value"),
        (("--ca-file", "missing.pem"), "cannot be read"),
        (("--save", f"{__file__}/t.json"), "cannot be written"),
        (("--save", "-"), "a file of its own"),
        (("-t", "nobody"), "Saved: playground"),
    ],
)
def test_wrong_usage(mrtr, playground_url, flags, said):
    assert said in mrtr("call", "wizard", "-t", playground_url, *flags, code=2).stderr


def test_accept_takes_the_defaults_and_what_is_set(mrtr):
    with scripted() as server:
        fields = {"size": {"type": "integer", "default": 2}, "color": {"type": "string"}}
        server.on("tools/call", asks(order=form("Which?", **fields)), done())
        mrtr("call", "echo", "-t", server.url, "--answer", "order=accept", "--set", "color=red")
        sent = server.received("tools/call")[-1].params["inputResponses"]
    assert sent == {"order": {"action": "accept", "content": {"size": 2, "color": "red"}}}


def test_server_options_reach_the_wire(mrtr, tmp_path):
    ca = trustme.CA()
    ca.cert_pem.write_to_path(tmp_path / "ca.pem")
    with scripted(ca=ca) as server:
        server.on("tools/call", done())
        flags = ("--ca-file", tmp_path / "ca.pem", "-H", "X-Team: blue", "--capabilities", "{}")
        mrtr("call", "echo", "-t", server.url, *flags)
        (request,) = server.received("tools/call")
    assert request.headers["X-Team"] == "blue"
    assert request.params["_meta"]["io.modelcontextprotocol/clientCapabilities"] == {}


def test_outside_text_does_not_act_in_the_terminal(mrtr):
    text = "[/b]:smile:\x1b[2J\x9b\u202e\ud800"
    shown = r"[/b]:smile:\u001b[2J\u009b\u202e\ud800"
    with scripted(tools=["echo", text]) as server:
        server.on("tools/call", [notification("notifications/message", level="info", data=text), done(text)])
        result = mrtr("call", "echo", "-t", server.url)
        assert result.stdout == f"{shown}\n"
        assert f"info: {shown}" in result.stderr
        assert shown in mrtr("list", "-t", server.url).stdout
        printed = mrtr("call", "echo", "-t", server.url, "--json").stdout
    assert not set(printed) & set("\x1b\x9b\u202e")
    assert json.loads(printed)["result"]["content"][0]["text"] == text
    assert shown in mrtr("show", json.loads(printed)["id"]).stdout


@pytest.mark.parametrize(
    ("name", "answer", "said"),
    [
        ("connect_account", 'account={"action":"accept"}', "waits for you to finish at http://127.0.0.1"),
        ("wizard", 'name={"action":"accept","content":{"name":5}}', "refused the answer"),
    ],
)
def test_an_answer_that_cannot_help_is_sent_once(mrtr, playground_url, name, answer, said):
    report = json.loads(mrtr("call", name, "-t", playground_url, "--answer", answer, "--json", code=1).stdout)
    assert len(report["rounds"]) == 2
    assert said in report["stopped"]


def test_accept_sends_only_a_whole_answer(mrtr, playground_url):
    call = ("call", "wizard", "-t", playground_url, "--answer", "name=accept")
    assert "--set name=VALUE" in mrtr(*call, code=1).stderr
    assert "Welcome" in mrtr(*call, "--auto").stdout
    refused = mrtr("call", "list_roots", "-t", playground_url, "--answer", "roots=accept", code=2)
    assert "is not a form or a URL" in refused.stderr


@pytest.mark.parametrize("flags", [("--answer", "order=accept"), ("--set", "color=red")])
def test_an_invalid_default_is_sent_once(mrtr, server, flags):
    order = form("Order?", size="integer", color="string")
    order["params"]["requestedSchema"]["properties"]["size"] |= {"minimum": 1, "default": 0}
    order["params"]["requestedSchema"]["required"] = []
    server.on("tools/call", *[asks(order=order)] * 3)
    assert "was asked again" in mrtr("call", "echo", "-t", server.url, *flags, code=1).stderr
    assert len(server.received("tools/call")) == 2


def test_an_error_in_json_always_has_a_message(mrtr, server):
    server.on("tools/call", error(-32603, None))
    said = json.loads(mrtr("call", "echo", "-t", server.url, "--json", code=1).stdout)["error"]
    assert (said["code"], "-32603" in said["message"]) == (-32603, True)


def test_a_flood_of_log_lines_is_counted_and_not_printed(mrtr):
    printed = mrtr("call", "flood", "--args", '{"count": 1000}', "--", *raw_stdio()).stderr
    left_out = sum(int(each.replace(",", "")) for each in re.findall(r"… ([\d,]+) more", printed))
    assert 199 <= printed.count("info: again") < 300
    assert printed.count("info: again") + left_out == 1000


def test_the_cause_of_a_crash_is_said_last(mrtr):
    printed = mrtr("call", "panic", "--", *raw_stdio(), code=3).stderr
    assert 'The server raised: panic: no seats\n  File "src/main.rs", line 4\n' in printed


def test_auto_sends_no_example_that_does_not_fit(mrtr):
    impossible = form("?", n={"type": "integer", "minimum": 2, "maximum": 1})
    impossible["params"]["requestedSchema"]["required"] = ["n"]
    with scripted() as server:
        server.on("tools/call", asks(q=impossible))
        assert "No example fits n" in mrtr("call", "echo", "--auto", "-t", server.url, code=1).stderr
        assert len(server.received("tools/call")) == 1


def test_a_list_shows_the_arguments_under_a_union_or_a_combination(mrtr):
    parts = [{"properties": {name: {}}, "required": [name]} for name in ("path", "url")]
    tools = [{"name": each, "inputSchema": {"type": "object", each: parts}} for each in ("anyOf", "allOf")]
    with scripted(tools) as server:
        printed = mrtr("list", "-t", server.url).stdout
    assert "anyOf(path?, url?)" in printed
    assert "allOf(path, url)" in printed
