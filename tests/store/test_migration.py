"""A database of the first release becomes one of the current format, and nothing is lost on the way."""

import json
import shutil
import sqlite3
import stat
import subprocess
import sys
from contextlib import closing

import pytest

import inspector
from inspector.errors import StoreError
from inspector.store import Store, database
from tests.support.pages import words
from tests.support.processes import ROOT, running

RELEASE = ROOT / "tests/fixtures/release-0.1.0"
KILLED = """
import os, pathlib, signal, sqlite3, sys
from inspector.store import Store

def connect(*args, connect=sqlite3.connect, **options):
    db = connect(*args, **options)
    db.set_trace_callback(lambda sql: sql.startswith(sys.argv[2]) and os.kill(os.getpid(), signal.SIGKILL))
    return db

sqlite3.connect = connect
print("ready", flush=True)
Store(pathlib.Path(sys.argv[1]))
"""


@pytest.fixture
def released(tmp_path):
    return shutil.copy(RELEASE / "inspector.db", tmp_path)


def contents(path):
    with closing(sqlite3.connect(path)) as db:
        return db.execute("PRAGMA user_version").fetchone(), list(db.iterdump())


def as_released(name):
    return json.loads((RELEASE / name).read_text(encoding="utf-8"))


def test_a_private_backup_is_made_once(released, tmp_path):
    before, backup = contents(released), tmp_path / "inspector.format-1.db"
    with Store(tmp_path):
        assert (contents(backup), stat.S_IMODE(backup.stat().st_mode)) == (before, 0o600)
    backup.unlink()
    with Store(tmp_path):
        assert not backup.exists()


@pytest.mark.parametrize("statement", ["CREATE TABLE check_reports", "DELETE FROM settings", "COMMIT"])
def test_a_kill_in_the_middle_loses_nothing(released, tmp_path, statement):
    before = contents(released)
    with running(sys.executable, "-c", KILLED, tmp_path, statement) as opening:
        assert opening.process.wait() == -9
    assert contents(released) == contents(tmp_path / "inspector.format-1.db") == before
    with Store(tmp_path) as store:
        assert store.reports.check(as_released("check.json")["checks"][0]["id"])


def test_the_documented_way_back_works_after_a_kill(released, tmp_path):
    before = contents(released)
    upgrade = "import os, pathlib, inspector.store as s; kept = s.Store(pathlib.Path()); os._exit(9)"
    subprocess.run([sys.executable, "-c", upgrade], cwd=tmp_path)
    assert (tmp_path / "inspector.db-wal").stat().st_size
    commands = (ROOT / "docs/security.md").read_text().split("```sh")[1].partition("```")[0]
    subprocess.run(commands.replace("format-2", "format-1"), shell=True, cwd=tmp_path, check=True)
    assert contents(released) == before


def test_a_library_that_looks_a_name_up_upgrades_nothing(released, tmp_path, monkeypatch):
    before = contents(released)
    monkeypatch.setenv("MRTR_DATA_DIR", str(tmp_path))
    with pytest.raises(inspector.InputError, match="Saved: playground, broken, mine, booking"):
        inspector.connect("nowhere")
    assert (contents(released), [path.name for path in tmp_path.iterdir()]) == (before, ["inspector.db"])


def test_without_a_backup_nothing_is_migrated(released, tmp_path):
    before = contents(released)
    (tmp_path / "inspector.format-1.db").mkdir()
    with pytest.raises(StoreError, match="Cannot use"):
        Store(tmp_path)
    assert contents(released) == before


def test_a_release_that_knows_only_format_1_leaves_it_alone(released, tmp_path, monkeypatch):
    with Store(tmp_path):
        after = contents(released)
    monkeypatch.setattr(database, "MIGRATIONS", database.MIGRATIONS[:1])
    with pytest.raises(StoreError, match="has format 3, from a newer MRTR Inspector"):
        Store(tmp_path)
    assert contents(released) == after


def test_the_json_has_all_that_the_release_printed(released, mrtr, tmp_path):
    listed = json.loads(mrtr("history", "--json", "--data-dir", tmp_path).stdout)["conversations"]
    assert {each["name"]: each.pop("verdict") for each in listed} == {
        "command check": "1 warning",
        "page replay, one skipped": "skipped",
        "state edit": None,
        "command replay, differs": "differs",
        "page replay, broken": "broken",
        "page replay, paused": "unanswered",
        "page replay of a replay": "passed",
        "page replay, differs": "differs",
        "page replay, passed with another age": "passed",
        "original": None,
    }
    assert listed == as_released("history.json")["conversations"]
    shown = as_released("show.json")
    assert (
        json.loads(mrtr("show", shown["conversations"][0]["id"], "--json", "--data-dir", tmp_path).stdout)
        == shown
    )


def test_the_traces_open():
    assert [(each.name, len(each.branches)) for each in inspector.load(RELEASE)] == [
        ("Check of book", 14),
        ("original", 1),
        ("state edit", 2),
    ]


@pytest.mark.anyio
async def test_reports_and_a_pause_show_on_the_page(released, user):
    ids = {each["name"]: each["id"] for each in as_released("history.json")["conversations"]}
    report = words(await user.get(f"/checks/{ids['command check']}"))
    assert [
        each["message"] for each in as_released("check.json")["findings"] if each["message"] not in report
    ] == []
    skipped = words(await user.get(f"/conversations/{ids['page replay, one skipped']}"))
    assert "It edits the state, and the server no longer gives any." in skipped
    assert "The replay is paused" in words(await user.get(f"/conversations/{ids['page replay, paused']}"))
