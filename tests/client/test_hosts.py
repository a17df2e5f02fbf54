"""Servers that the inspector starts over HTTP, or runs in a scratch copy."""

import json
import os
import shlex
import shutil
import signal
import socket
import sqlite3
import subprocess
import sys
import tempfile
import venv
from contextlib import closing, contextmanager
from dataclasses import replace
from pathlib import Path

import pytest

from inspector import connect
from inspector.client.own_sessions import OwnSessions
from inspector.client.scratch import Scratch
from inspector.client.sessions import Sessions
from inspector.client.user_commands import run_setup
from inspector.errors import InputError, UnreachableError
from inspector.limits import Limits
from inspector.protocol.model import Call, Server
from inspector.protocol.reading import outcome_of
from inspector.protocol.tracebacks import raised_in
from inspector.secrets.credentials import masker_for
from inspector.web.servers.form import ServerForm
from tests.support.processes import ROOT, has_ended, start

pytestmark = pytest.mark.anyio


@pytest.fixture(autouse=True)
def copies(tmp_path, monkeypatch):
    (folder := tmp_path / "copies").mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(folder))
    return folder


@pytest.fixture
def project(tmp_path):
    (folder := tmp_path / "above" / "project").mkdir(parents=True)
    shutil.copy(ROOT / "tests/servers/raw_notes.py", folder / "server.py")
    (folder / "notes.txt").write_text("a")
    return folder


@pytest.fixture
def over_stdio(project):
    return Server("notes", command=(sys.executable, str(project / "server.py")), cwd=str(project), copy=True)


@pytest.fixture
def over_http(project):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        port = str(listener.getsockname()[1])
    url = f"http://127.0.0.1:{port}/mcp"
    return Server("notes", url, start=(sys.executable, "server.py", port), cwd=str(project))


async def frames_of(session, tool):
    return await session.ask(Call("tools/call", {"name": tool, "arguments": {}}))


async def call(session, tool):
    return json.loads(outcome_of(await frames_of(session, tool)).result["content"][0]["text"])


@contextmanager
def copied(server):
    scratch = Scratch(server, restorable=True)
    try:
        scratch.fill()
        yield scratch
    finally:
        scratch.remove()


def output_of(server):
    env = os.environ | dict(server.env)
    return subprocess.check_output(server.command, cwd=server.cwd, env=env, text=True).strip()


async def test_a_started_server_logs_crashes_and_ends_as_on_stdio(over_http, project):
    async with Sessions(Limits()) as sessions:
        session = await sessions.get(over_http)
        assert session.folder == project
        crashed = await frames_of(session, "crash")
        assert "no such note" in raised_in(crashed).exception
        assert any(frame.stderr and "Serving tools/call" in frame.text for frame in crashed)
        died = (await frames_of(session, "die"))[-1].text
        assert "exited with code 3" in died
        assert "Out of ink" in died
        session = await sessions.get(over_http)
        pids = [(await call(session, "read"))["pid"], await call(session, "spawn")]
    assert all(map(has_ended, pids))


async def test_own_sessions_share_one_process_until_a_restart(over_http):
    async with Sessions(Limits()) as sessions:
        usual = await sessions.get(over_http)
        async with OwnSessions(usual.server, Limits()) as own:
            first = await own.start()
            pid = (await call(first, "read"))["pid"]
            second = await own.move(first, "new connection")
            assert (await call(second, "read"))["pid"] == pid
            assert (await call(await sessions.get(over_http), "read"))["pid"] == pid
            assert not own.obstacle("restart", second.connection)
            assert (await call(await own.move(second, "restart"), "read"))["pid"] != pid
        assert (await call(await sessions.get(over_http), "read"))["notes"] == "a"


@pytest.mark.parametrize(
    ("code", "seconds", "cause"),
    [
        ("print('No config'); exit(4)", 60, r"(?s)exited with code 4.*No config.*foreground"),
        ("import signal; signal.pause()", 0.2, r"(?s)did not listen on port \d+.*raise the timeout"),
    ],
)
async def test_a_start_that_fails_says_why(over_http, code, seconds, cause):
    async with Sessions(Limits(silence_seconds=seconds)) as sessions:
        with pytest.raises(UnreachableError, match=cause):
            await sessions.get(replace(over_http, start=(sys.executable, "-c", code)))


def test_a_port_that_is_taken_is_refused_and_sent_nothing(mrtr):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        url = f"http://127.0.0.1:{taken.getsockname()[1]}/mcp"
        assert "already listens" in mrtr("list", "-t", url, "--start", "python server.py", code=3).stderr
        with taken.accept()[0] as probe:
            assert probe.recv(1) == b""
    assert "add --start" in mrtr("list", "-t", url, "--copy", code=2).stderr
    assert "--start is for a URL" in mrtr("list", "--start", "a", "--", "b", code=2).stderr


@pytest.mark.parametrize("transport", ["over_stdio", "over_http"])
async def test_a_copy_keeps_its_data_and_a_check_has_its_own(transport, request, project, copies):
    server = replace(request.getfixturevalue(transport), copy=True)
    async with Sessions(Limits()) as sessions:
        usual = await sessions.get(server)
        assert (await call(usual, "add"))["cwd"] == str(usual.folder)
        assert raised_in(await frames_of(usual, "crash")).place.path == str(project / "server.py")
        assert [folder.stat().st_mode & 0o777 for folder in copies.iterdir()] == [0o700]
        async with OwnSessions(usual.server, Limits()) as own:
            await call(first := await own.start(), "add")
            restarted = await own.move(first, "restart")
            assert (await call(restarted, "add"))["notes"] == "axx"
            (restarted.folder / "made").mkdir()
            await own.reset()
            assert (await call(await own.start(), "read"))["notes"] == "a"
            assert not (restarted.folder / "made").exists()
            if server.start:
                with pytest.raises(InputError, match="A check is using the address"):
                    await sessions.get(server)
            else:
                assert (await call(usual, "read"))["notes"] == "ax"
        code = project / "server.py"
        code.write_text(code.read_text().replace('"first"', '"second"'))
        await sessions.drop(server)
        seen = await call(await sessions.get(server), "read")
        assert (seen["notes"], seen["version"]) == ("ax", "second")
    assert (project / "notes.txt").read_text() == "a"
    assert not list(copies.iterdir())


def test_replay_runs_its_setup_in_the_copy(over_stdio, project, mrtr, tmp_path, monkeypatch):
    monkeypatch.chdir(project)
    trace = tmp_path / "add.mrtr.json"
    with connect(over_stdio.command, copy=True) as server:
        server.call("add").conversation.save(trace)
    setup = "printf b > notes.txt"
    assert "bx" in mrtr("replay", trace, "--copy", "--setup", setup, "--", *over_stdio.command, code=1).output
    assert (project / "notes.txt").read_text() == "a"


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_ends_the_process_and_removes_the_copy(over_http, copies, number):
    code = "import os, signal, sys; open(sys.argv[1], 'w').write(str(os.getpid())); signal.pause()"
    os.mkfifo(pipe := copies.parent / "pid")
    flags = ("--copy", "--cwd", over_http.cwd, "--start", shlex.join([sys.executable, "-c", code, str(pipe)]))
    argv = (sys.executable, "-m", "inspector", "list", "-t", over_http.url, *flags)
    with start(argv, cold=True, cwd=ROOT, env=os.environ | {"TMPDIR": str(copies)}) as inspector:
        pid = int(pipe.read_text())
        assert list(copies.iterdir())
        inspector.send_signal(number)
    assert has_ended(pid)
    assert not list(copies.iterdir())


def test_paths_and_links_lead_into_the_copy(over_stdio, project):
    (shared := project.parent / "shared").mkdir()
    (shared / "stock.txt").write_text("a")
    (shared / "back").symlink_to(project / "notes.txt")
    (project / "shared").symlink_to("../shared")
    (project / "absolute").symlink_to(project / "notes.txt")
    (project / ".git").mkdir()
    words = (f"--db={project}/a.db", "../project/notes.txt", "../shared", f"{project}-old", "notes.txt")
    server = replace(over_stdio, command=("run", *words), env=(("DB", f"sqlite:///{project}/a.db"),))
    with copied(server) as scratch:
        copy, moved = scratch.folder, scratch.moved(server)
        assert moved.command[1:] == (f"--db={copy}/a.db", f"{copy}/notes.txt", str(shared), *words[3:])
        assert dict(moved.env)["DB"] == f"sqlite:///{copy}/a.db"
        for name in ("absolute", "shared/back", "shared/stock.txt"):
            (copy / name).write_text(name)
        assert (copy / "notes.txt").read_text() == "shared/back"
        assert not (copy / ".git").exists()
    assert (project / "notes.txt").read_text() == (shared / "stock.txt").read_text() == "a"


def test_a_database_is_copied_with_its_log_and_restored_without_the_servers(over_stdio, project):
    def count(folder):
        with closing(sqlite3.connect(folder / "shop.db")) as db:
            return db.execute("SELECT count(*), journal_mode FROM orders, pragma_journal_mode").fetchone()

    with closing(sqlite3.connect(project / "shop.db")) as db:
        db.executescript("PRAGMA journal_mode=WAL; CREATE TABLE orders (id); INSERT INTO orders VALUES (1);")
        db.execute("INSERT INTO orders VALUES ('not committed')")
        with copied(over_stdio) as scratch:
            code = "import os, sqlite3; db = sqlite3.connect('shop.db'); db.executescript(%r); os._exit(0)"
            adding = (sys.executable, "-c", code % "INSERT INTO orders VALUES (2)")
            subprocess.run(adding, cwd=scratch.folder, check=True)
            assert (scratch.folder / "shop.db-wal").exists()
            scratch.restore()
            assert count(scratch.folder) == (1, "wal")
    before = set(project.iterdir())
    with copied(over_stdio) as scratch:
        assert count(scratch.folder) == (1, "wal")
    assert set(project.iterdir()) == before


def test_an_editable_package_in_a_linked_environment_runs_from_the_copy(over_stdio, project):
    venv.create(project / ".venv", symlinks=True)
    (project / "src").mkdir()
    (project / "src/shop.py").write_text("print(__file__)")
    (next(project.glob(".venv/lib/*/site-packages")) / "shop.pth").write_text(str(project / "src"))
    server = replace(over_stdio, command=(".venv/bin/python", "-m", "shop"))
    with copied(server) as scratch:
        assert output_of(moved := scratch.moved(server)) == str(scratch.folder / "src/shop.py")
        assert dict(moved.env)["UV_NO_SYNC"] == "1"
    assert (project / ".venv/pyvenv.cfg").exists()


@pytest.mark.skipif(not shutil.which("node"), reason="It needs Node.")
def test_node_finds_packages_in_the_folder_and_above(over_stdio, project):
    for folder, name in ((project, "near"), (project.parent, "far")):
        (package := folder / "node_modules" / name).mkdir(parents=True)
        (package / "index.js").write_text(f"module.exports = '{name}'")
    (project / "server.mjs").write_text("import a from 'near'; import b from 'far'; console.log(a, b)")
    with copied(server := replace(over_stdio, command=("node", "server.mjs"))) as scratch:
        assert output_of(scratch.moved(server)) == "near far"


def test_a_folder_that_cannot_be_isolated_is_refused(over_stdio, project, monkeypatch, copies):
    (elsewhere := project.parent / "elsewhere").mkdir()
    (elsewhere / "up").symlink_to("..")
    monkeypatch.setenv("HOME", str(project.parent))
    monkeypatch.setattr("inspector.client.scratch.COPY_FILES", 1)
    for command, folder, cause in (
        (over_stdio.command, elsewhere, "outside the folder.*cwd="),
        (["true"], elsewhere, "The link .*up leads to"),
        (over_stdio.command, project.parent, "holds too much"),
        (over_stdio.command, project, "limit of 1 files"),
    ):
        with pytest.raises(InputError, match=cause):
            connect(command, cwd=folder, copy=True)
    assert not list(copies.iterdir())


async def test_the_form_and_the_store_keep_these_settings_and_show_no_secret(store):
    posted = {"url": "http://localhost:1/mcp", "start": "A=1 serve --token t0ken", "copy": "on"}
    saved = await store.servers.save(ServerForm(Server(""), posted | {"state_key": "k3y"}).server())
    assert (saved.start, saved.env, saved.cwd) == (
        ("serve", "--token", "t0ken"),
        (("A", "1"),),
        str(Path.cwd()),
    )
    assert (saved.copy, saved.state_key) == (True, "k3y")
    drawn = ServerForm(store.servers.get(saved.id)).typed
    assert "t0ken" not in str(drawn)
    assert "k3y" not in str(drawn)
    assert ServerForm(saved, drawn).server() == saved
    assert not ServerForm(saved, drawn | {"start": ""}).server().copy


async def test_shell_lines_and_the_users_own_commands_stay_in_the_copy(project, monkeypatch):
    monkeypatch.setenv("NOTES", str(project / "notes.txt"))
    server = Server("notes", command=("sh", "-c", f"cd {project} && python server.py"), cwd=str(project))
    scratch = Scratch(server, restorable=False)
    scratch.fill()
    assert scratch.moved(server).command[2] == f"cd {scratch.folder} && python server.py"
    await run_setup(f'rm "$NOTES" {project}/server.py', 30, masker_for(server), scratch.folder)
    assert len(list(project.iterdir())) == 2 and not list(scratch.folder.iterdir())
    scratch.remove()
