import json
import re
import socket
from pathlib import Path

import click
import pytest

from inspector import __version__
from inspector.cli import COMMANDS, main
from inspector.cli.server import server_options
from inspector.sharing.exporting import export_trace
from tests.support.records import recording
from tests.support.scripted import done, error, scripted


def flags_of(command):
    return {flag for each in command.params if isinstance(each, click.Option) for flag in each.opts}


@pytest.mark.parametrize("name", COMMANDS)
def test_every_command_and_flag_is_documented(name):
    manual = (Path(__file__).parents[2] / "docs/commands.md").read_text()
    opening, *parts = manual.split("\n## ")
    sections = dict(part.split("\n", 1) for part in parts)
    flags = flags_of(main) | flags_of(main.get_command(None, name))
    text = opening + sections[f"`mrtr {name}`"]
    if flags_of(click.command()(server_options(lambda options: None))) <= flags:
        text += sections["Naming a server"]
    assert flags <= set(re.findall(r"`(--?[\w-]+)", text))


def test_version_and_a_mistyped_command(mrtr):
    assert mrtr("--version").stdout == f"mrtr {__version__}\n"
    assert "No such command" in mrtr("histroy", code=2).stderr


def test_list(mrtr, playground_url):
    assert "close_support_ticket(ticketId, closeReason?)" in mrtr("list", "-t", playground_url).stdout
    lists = json.loads(mrtr("list", "-t", playground_url, "--json").stdout)
    assert (lists["prompts"][0]["name"], lists["resources"][0]["uri"]) == ("release_notes", "vault://report")


def test_a_list_that_fails_is_not_an_empty_list(mrtr):
    with scripted() as server:
        server.on("tools/list", error(-32603, "Boom"))
        assert "tools/list failed: Boom" in mrtr("list", "-t", server.url, code=1).stderr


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
    assert stored in mrtr("history", "--search", "echo").stdout
    assert mrtr("history", "--search", "absent").stdout == ""
    assert "cannot be written" in mrtr("export", stored, "-o", tmp_path / "no/t.json", code=2).stderr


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
        (("show", "nothing"), "No stored conversation"),
        (("show", "missing.mrtr.json"), "missing.mrtr.json cannot be read"),
        (("import", __file__), "is not JSON"),
        (("history", "--data-dir", __file__), Path(__file__).name),
        (("list",), "Name a server"),
        (("-H", "A: b"), "Name a server"),
    ],
)
def test_unusable_input(mrtr, args, said):
    assert said in mrtr(*args, code=2).stderr


@pytest.mark.parametrize("command", ["playground", "ui"])
def test_a_busy_port(mrtr, command):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        assert "Cannot listen" in mrtr(command, "--port", taken.getsockname()[1], code=2).stderr
