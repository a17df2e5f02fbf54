import json
import re
import socket
import subprocess
import sys
from contextlib import chdir
from pathlib import Path

import click
import pytest

from inspector import __version__
from inspector.app.sharing import export_trace
from inspector.cli import COMMANDS, main
from tests.support.records import recording
from tests.support.scripted import done, error, scripted


def test_version_and_a_mistyped_command(mrtr):
    assert mrtr("--version").stdout == f"mrtr {__version__}\n"
    assert "No such command" in mrtr("histroy", code=2).stderr


def test_help_gives_each_commands_own_summary_and_imports_no_command():
    script = (
        "import sys, inspector.cli as cli; cli.main(['--help'], standalone_mode=False); print(*sys.modules)"
    )
    words = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    for name in COMMANDS:
        command = main.get_command(click.Context(main), name)
        assert f"{name} {command.get_short_help_str(80)}" in " ".join(words)
        assert command.callback.__module__ not in words
    assert not {"httpx", "rich", "sqlite3"} & set(words)


def test_list(mrtr, playground_url):
    assert "close_support_ticket(ticketId, closeReason?)" in mrtr("list", "-t", playground_url).stdout
    lists = json.loads(mrtr("list", "-t", playground_url, "--json").stdout)
    assert (lists["prompts"][0]["name"], lists["resources"][0]["uri"]) == ("release_notes", "vault://report")


def test_a_list_that_fails_is_not_an_empty_list(mrtr):
    with scripted() as server:
        server.on("tools/list", error(-32603, "Boom"))
        assert "tools/list failed: Boom" in mrtr("list", "-t", server.url, code=1).stderr


def test_list_has_the_same_members_without_a_connection(mrtr, playground_url):
    listed = json.loads(mrtr("list", "-t", playground_url, "--json").stdout)
    failed = json.loads(mrtr("list", "--json", "--", "no-such-program", code=3).stdout)
    assert failed.keys() == listed.keys() | {"error"}


def test_call_show_and_lint_give_the_same_findings(mrtr, tmp_path):
    with scripted() as server:
        server.on("tools/list", {"resultType": "complete", "tools": [{"name": "echo"}]})
        server.on("tools/call", {"content": []})
        called = mrtr("call", "echo", "-t", server.url, "--json").stdout
    stored, findings = json.loads(called)["id"], json.loads(called)["findings"]
    assert {(each["round"], each["roundId"]) for each in findings} == {(None, None), (1, stored)}
    assert json.loads(mrtr("show", stored, "--json").stdout)["conversations"][0]["findings"] == findings
    linted = json.loads(mrtr("lint", stored, "--json", code=1).stdout)["findings"]
    assert linted == [each | {"trace": stored, "conversation": stored} for each in findings]


def test_export_and_import_between_data_folders(mrtr, tmp_path):
    with scripted() as server:
        server.on("tools/call", done())
        called = mrtr("call", "echo", "-t", server.url, "--args", '{"password": "hunter2"}', "--json")
    stored, file, other = json.loads(called.stdout)["id"], tmp_path / "t.mrtr.json", tmp_path / "other"
    mrtr("export", stored, "-o", file)
    assert b"hunter2" not in file.read_bytes()
    assert "hunter2" in mrtr("export", stored, "--no-redact").stdout
    assert json.loads(mrtr("--data-dir", other, "history", "--json").stdout) == {"conversations": []}
    assert "imported" in mrtr("--data-dir", other, "import", file).stdout
    assert "already here" in mrtr("import", file, "--data-dir", other).stdout
    (listed,) = json.loads(mrtr("history", "--json", "--data-dir", other).stdout)["conversations"]
    assert (listed["id"], listed["name"], listed["status"]) == (stored, "echo", "complete")
    assert (listed["roundCount"], listed["branchCount"]) == (1, 1)
    assert stored in mrtr("history", "--search", "echo").stdout
    assert mrtr("history", "--search", "absent").stdout == ""
    assert "cannot be written" in mrtr("export", stored, "-o", file / "t.json", code=2).stderr
    mrtr("export", stored, "-o", tmp_path / "new/bare")
    with chdir(tmp_path / "new"):
        assert stored in mrtr("export", "bare").stdout


@pytest.mark.anyio
async def test_show_draws_the_branches_of_a_file(mrtr, tmp_path, playground_url):
    async with recording(tmp_path, playground_url) as recorded:
        first = await recorded.call("wizard")
        for name in ("Ada", "Grace"):
            await recorded.answer(await recorded.answer(first, name=name), age=36)
        (tmp_path / "t.json").write_bytes(export_trace([recorded.conversation(first)]))
    shown = mrtr("show", tmp_path / "t.json").stdout
    assert re.search("├─ Round 2.*│  Round 3.*Welcome, Ada.*└─ Round 2.*Welcome, Grace", shown, re.DOTALL)
    (report,) = json.loads(mrtr("show", tmp_path / "t.json", "--json").stdout)["conversations"]
    assert [each["parent"] for each in report["rounds"]].count(first.id) == 2


@pytest.mark.parametrize(
    ("args", "said"),
    [
        (("show", "nothing"), "no file or folder “nothing”. No stored conversation"),
        (("show", "missing.mrtr.json"), "missing.mrtr.json cannot be read"),
        (("import", __file__), "is not JSON"),
        (("history", "--data-dir", __file__), Path(__file__).name),
        (("list",), "Name a server"),
        (("call", "wizard", "python", "server.py"), "goes after --"),
        (("logout",), "Give a URL"),
        (("login", "--", "python"), "has no sign-in"),
        (("logout", "playground", "--env", "A=b"), "No such option"),
        (("proxy", "--timeout", 1, "--", "python"), "No such option"),
        (("-H", "A: b"), "Name a server"),
    ],
)
def test_unusable_input(mrtr, args, said):
    assert said in mrtr(*args, code=2).stderr


@pytest.mark.parametrize("command", ["playground", "ui"])
def test_a_busy_port(mrtr, command):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        assert "Cannot listen" in mrtr(command, "--port", taken.getsockname()[1], code=2).stderr
