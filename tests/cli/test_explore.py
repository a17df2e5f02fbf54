"""`mrtr explore`: consent, its reports and its files."""

import json
import shlex
import shutil
import signal
import subprocess
import sys
from threading import Event
from xml.etree import ElementTree

import pytest
from click.testing import CliRunner

from inspector.cli import main
from tests.support.commands import started
from tests.support.processes import ROOT
from tests.support.scripted import asks, done, error, form, scripted, tool


def handle(request):
    if not (answer := request.params.get("inputResponses", {}).get("go")):
        return asks(go=form("Go?"))
    crashes = answer["action"] == "cancel" and request.params["name"] == "order"
    return error(-32603, "Internal error") if crashes else done(f"You chose to {answer['action']}.")


@pytest.fixture
def server():
    with scripted([tool("order", gift={"type": "boolean"}), tool("peek")]) as started:
        started.on("tools/call", handle)
        yield started


def mrtr(*args):
    return CliRunner().invoke(main, list(map(str, args)), catch_exceptions=False)


def test_nothing_is_called_without_consent_or_with_wrong_usage(server):
    for flags, problem in (
        ((), "add --yes"),
        (("--yes", "--args-for", "peek={}"), "not among those to call"),
        (("--yes", "--args-for", "order"), "NAME={"),
        (("--yes", "--effects", "peak"), "Did you mean “peek”?"),
        (("--yes", "--workers", "2", "--setup", "true"), "--workers cannot go"),
    ):
        result = mrtr("explore", "order", "-t", server.url, *flags)
        assert (result.exit_code, problem in result.stderr) == (2, True), result.stderr
    assert server.received("tools/call") == []


def test_consent_says_whose_data_is_used_and_a_copy_is_suggested_when_it_runs_out(tmp_path):
    script = shutil.copy(ROOT / "tests/servers/ledger.py", tmp_path)
    naming = ("--cwd", tmp_path, "--env", "ONE_LEFT=1", "--", sys.executable, script)
    in_copy = " ".join(mrtr("explore", "pay", "--copy", *naming).stderr.split())
    assert "works in a scratch copy" in in_copy and "is not isolated" in in_copy
    said = mrtr("explore", "pay", "--yes", "--budget", "8", *naming).stderr
    assert "your own data. With --copy" in said and "is reset when it runs out" in said


def test_the_reports_and_the_files(server, tmp_path):
    suite, junit = tmp_path / "suite.mrtr.json", tmp_path / "report.xml"
    flags = ("--all", "--yes", "-t", server.url, "--args-for", 'order={"gift": true}')
    result = mrtr("explore", *flags, "--json", "--save", suite, "--junit", junit)
    report = json.loads(result.stdout)
    assert (result.exit_code, server.received("tools/call")[0].params["arguments"]) == (1, {"gift": True})
    (finding,), (order, peek) = report["findings"], report["maps"]
    assert (finding["name"], finding["rule"], finding["detail"]) == (
        "order",
        "decline-crashes",
        "call → go (cancel)",
    )
    assert (order["complete"], peek["effectsWatched"], len(order["steps"]), len(order["edges"])) == (
        True,
        False,
        1,
        4,
    )
    assert "cancel" in mrtr("show", finding["evidence"]).stdout
    assert "The bug is still there" in mrtr(*shlex.split(finding["command"])[1:]).stdout
    assert ElementTree.parse(junit).find(".//testcase[failure]").get("name").startswith("decline-crashes")
    assert "1 failed" in mrtr("replay", suite, "-t", server.url).stdout
    assert mrtr("export", order["id"], "--format", "svg").stdout.lstrip().startswith("<svg")
    text = mrtr("explore", "peek", "--yes", "-t", server.url, "--covered-by", suite, "--budget", "2")
    # Those two runs are the good run and its repeat, so nothing was tested.
    assert text.exit_code == 1
    for words in ("cover 2 of the arrows", "data was not watched", "The budget of 2 runs ended"):
        assert words in " ".join(text.stdout.split())


def test_check_takes_arguments_by_name(server):
    mrtr("check", "--all", "--yes", "--budget", "1", "-t", server.url, "--args-for", 'order={"gift": false}')
    assert [each.params["arguments"] for each in server.received("tools/call")[::2]] == [{"gift": False}, {}]


@pytest.mark.parametrize("command", [("explore", "--yes"), ("check", "--yes"), ("call", "--auto")])
def test_an_unfinished_run_never_replaces_a_file(server, tmp_path, command):
    (suite := tmp_path / "suite.mrtr.json").write_text("earlier")
    replies = [asks(go=form("Go?")), done()] * 2 if command[0] != "call" else []
    server.on("tools/call", *replies, lambda _: [Event()])
    with started(*command, "order", "-t", server.url, "--save", suite, stderr=subprocess.PIPE) as process:
        server.received("tools/call", len(replies) + 1)
        process.send_signal(signal.SIGINT)
        assert "was left as it is" in " ".join(process.communicate()[1].split())
    assert (process.returncode, suite.read_text()) == (130, "earlier")
