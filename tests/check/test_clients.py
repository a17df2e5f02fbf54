"""The table of clients, through the command and the library."""

import json
import re
from dataclasses import replace
from xml.etree import ElementTree

import pytest

import inspector
from inspector.check.report import Cell, Report, Summary
from inspector.client.profiles.files import Profiles
from tests.support.scripted import asks, done, error, form

pytestmark = pytest.mark.usefixtures("short_pauses")

QUICK = ("--yes", "--budget", 1)
SOME = [
    "claude-code",
    "claude-code-vscode",
    "codex",
    "codex-0.151",
    "cursor",
    "goose",
    "python-sdk",
    "vscode",
    "zed",
]
# The status in each of those, by its first letter.
EXPECTED = {
    "wizard": "wfwfuwwwf",
    "all_fields": "wfffufwwf",
    "summarize": "ffffffwwf",
    "close_support_ticket": "wfwwuwwwf",
}


def test_the_playgrounds_table(mrtr, playground_url):
    printed = mrtr(
        "check", *EXPECTED, "-t", playground_url, *QUICK, "--json", "--clients", ",".join(SOME), code=1
    )
    tables = {check["name"]: check["clients"] for check in json.loads(printed.stdout)["checks"]}
    assert {
        name: "".join(each["status"][0] for each in cells.values()) for name, cells in tables.items()
    } == EXPECTED
    for cell in (cell for cells in tables.values() for cell in cells.values()):
        assert cell["evidence"] and cell["facts"] and (cell["sources"] or cell["status"] == "unknown")
        assert bool(cell["remedy"]) == (cell["status"] != "works")
    assert "“age” (integer)" in tables["wizard"]["codex-0.151"]["message"]
    assert "cannot show “age”" in mrtr("show", tables["wizard"]["codex-0.151"]["evidence"]).stdout


def needs(count):
    def reply(request):
        made = int(request.params.get("requestState", 0))
        return asks(str(made + 1)) if made < count else done()

    return reply


def test_only_a_named_client_fails_the_check_and_alike_clients_share_a_run(mrtr, server, tmp_path):
    server.on("tools/call", needs(10))
    junit, markdown = tmp_path / "junit.xml", tmp_path / "clients.md"
    check = ("check", "echo", "-t", server.url, *QUICK, "--junit", junit)

    cells = json.loads(mrtr(*check, "--json", "--markdown", markdown, "--clients").stdout)["checks"][0][
        "clients"
    ]

    assert list(cells) == Profiles(None).names
    assert (cells["codex"]["status"], cells["codex"]["facts"]) == ("fails", ["max_retries"])
    assert cells["python-sdk"]["status"] == "works"
    assert cells["python-sdk"]["evidence"] == cells["typescript-sdk-auto"]["evidence"]
    assert cells["claude-code"]["evidence"] == cells["claude-code-vscode"]["evidence"]
    assert not ElementTree.parse(junit).findall(".//failure")
    assert (
        "| Codex 0.177.3 | fails |" in markdown.read_text()
        and "not the client itself" in markdown.read_text()
    )

    said = mrtr(*check, "--clients", "codex,python-sdk", code=1).stdout
    assert "Codex answers at most 9 rounds" in said and "a client that you named: codex." in said
    assert [each.get("name") for each in ElementTree.parse(junit).findall(".//failure/..")] == [
        "client codex"
    ]


@pytest.mark.parametrize(
    ("without_forms", "status"),
    [
        (done("Booked for the usual name."), "degraded"),
        (done("Call again with the argument name.", isError=True), "degraded"),
        (done("It went wrong.", isError=True), "fails"),
        (asks("s", name=form("Name?", name="string")), "fails"),
    ],
)
def test_a_fallback_or_guidance_is_degraded(server, tmp_path, without_forms, status):
    def reply(request):
        if "elicitation" not in request.params["_meta"]["io.modelcontextprotocol/clientCapabilities"]:
            return without_forms
        return (
            done("Booked.")
            if "inputResponses" in request.params
            else asks("s", name=form("Name?", name="string"))
        )

    server.on("tools/call", reply)
    with inspector.connect(server.url) as connected:
        report = connected.check("echo", budget=1, clients=["claude-ai"])
    assert (report.clients["claude-ai"].status, report.passed) == (status, status != "fails")
    assert f"| claude.ai | {status} |" in report.markdown
    exported = report.conversation.save(tmp_path / "check.html").read_text("utf-8")
    assert re.search(rf">claude\.ai[^<]*</a></td>\s*<td><span[^>]*>{status}<", exported)


@pytest.mark.parametrize(("named", "badge"), [(True, "1 error"), (False, "no faults")])
def test_a_failure_in_a_named_client_shows_in_the_badge(named, badge):
    cell = Cell("codex", "Codex", "fails", "It gives up.", named=named)
    report = Report("echo", "id", runs=5, complete=True, asked=True, had_good_run=True, clients=[cell])
    assert report.badge.text == Summary([report, replace(report, clients=[])]).badge.text == badge


def test_a_tool_that_works_once_is_not_held_against_a_client(server):
    server.on("tools/call", done(), error(-32602, "Already booked"))
    with inspector.connect(server.url) as connected:
        report = connected.check("echo", budget=1, clients="codex")
    assert report.clients["codex"].status == "unknown" and "not repeatable" in report.clients["codex"].message


def test_a_replay_acts_as_the_recorded_client(mrtr, playground_url, tmp_path):
    trace, where = tmp_path / "a.mrtr.json", ("-t", playground_url)
    called = mrtr("call", "wizard", *where, "--as", "zed", "--json", "--save", trace, code=1)
    assert json.loads(called.stdout)["rounds"][0]["as"]["model"] == "Zed 1.31.0"
    assert "model of Zed" in mrtr("replay", trace, *where, "--json").stdout
    mrtr("replay", trace, *where, "--as", "python-sdk", code=1)
    assert "not one as Zed" in mrtr("check", "wizard", *where, "--as", "zed", "--clients", code=2).stderr


def test_history_tells_a_call_that_was_given_up_from_one_that_waits(mrtr, server):
    server.on("tools/call", asks(pick={"method": "sampling/createMessage", "params": {}}))
    for client in ("codex", "python-sdk", "none"):
        mrtr("call", "echo", "-t", server.url, "--as", client, code=1)
    *waiting, given_up = mrtr("history").stdout.splitlines()[1:]
    assert ["waiting" in line for line in waiting] == [True, True] and "given up" in given_up


def test_the_librarys_keyword(playground_url):
    with inspector.connect(playground_url, as_client="codex-0.151") as connected:
        again = connected.call("wizard").accept(name="Ada").accept(age=36)
    assert again.status == "input_required" and "cannot show “age”" in again.client_notes[0]


def test_the_list_and_a_draft(mrtr, tmp_path):
    listed = {each["name"]: each for each in json.loads(mrtr("clients", "--json").stdout)["clients"]}
    assert (listed["codex"]["facts"]["max_retries"], listed["cursor"]["facts"]["fields"]) == (9, None)
    assert listed["codex"]["sources"]["max_retries"]["kind"] == "run"
    assert "unknown" in mrtr("clients", "cursor").stdout and "2025-11-25" in mrtr("clients").stdout

    offer = {"protocolVersion": "2025-06-18", "capabilities": {"roots": {}}, "clientInfo": {"name": "Ed"}}
    messages = [
        {"id": 1, "method": "initialize", "params": offer},
        {"id": 1, "result": {"protocolVersion": "2025-03-26", "capabilities": {}}},
        {"id": 2, "method": "tools/call", "params": {"name": "echo"}},
        {"id": 2, "result": {"content": []}},
    ]
    (tmp_path / "log").write_text("\n".join(json.dumps({"jsonrpc": "2.0"} | each) for each in messages))
    mrtr("clients", "learn", tmp_path / "log", "-o", tmp_path / "ed.toml")
    learned = Profiles(None).named(str(tmp_path / "ed.toml"))
    assert learned.facts.known == {"revision": "2025-06-18", "capabilities": {"roots": {}}}
