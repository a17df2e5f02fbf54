"""What each round did inside a server: watched, stored, exported and replayed."""

import json
import sqlite3
import sys
import time
from contextlib import closing
from unittest.mock import Mock

import pytest

import inspector
from inspector.client.changes import probes, readings
from inspector.client.changes.readings import Comparer
from inspector.client.configs.resolving import default_name, resolve
from inspector.protocol.model import Server
from inspector.secrets.credentials import masker_for
from tests.support.billing import billing, serious
from tests.support.processes import ROOT
from tests.support.scripted import asks, done, form, scripted, tool

LEDGER = (sys.executable, "-S", str(ROOT / "tests/servers/ledger.py"))


@pytest.fixture
def ledger(tmp_path):
    (folder := tmp_path / "server").mkdir()
    return lambda changes=True, **env: inspector.connect(list(LEDGER), cwd=folder, env=env, changes=changes)


def lines(round):
    return [f"{change.target}: {change.summary}" for change in round.changes]


def written(server, **texts):
    arguments = {name: text and text[::-1] for name, text in texts.items()}
    return server.call("write", arguments)


@pytest.mark.parametrize("journal", ["DELETE", "WAL"])
def test_sqlite_is_seen_by_table_and_row_and_is_never_locked(ledger, journal):
    with ledger(JOURNAL=journal) as server:
        for number in range(1, 6):
            asked = server.call("pay")
            paid = asked.accept()
            assert [(change.target, change.kind) for change in paid.changes] == [
                ("server.log", "added"),
                ("shop.db charges", "added"),
                ("shop.db holds", "removed"),
                ("shop.db audit", "added"),
            ]
            assert (
                lines(paid)[1].startswith(f'shop.db charges: added {{"id":{number},')
                and "1250" in lines(paid)[1]
            )
            assert [change.target for change in asked.changes] == ["shop.db holds", "shop.db audit"]


def test_json_is_seen_by_path_and_other_files_as_a_whole(ledger, tmp_path):
    with ledger() as server:
        assert lines(written(server, **{"a.json": '{"stock": {"tea": 3}}', "out/mail_17.txt": "Hi"})) == [
            'a.json: added {"stock":{"tea":3}}',
            "out/mail_#.txt: added 2 bytes (out/mail_17.txt)",
        ]
        assert lines(written(server, **{"a.json": '{"stock": {"tea": 2}}'})) == ["a.json /stock/tea: 3 → 2"]
        assert lines(written(server, **{"a.json": '{ "stock":{"tea":2} }', "out/mail_17.txt": "Hi"})) == []
        assert lines(written(server, **{"a.json": "{broken"})) == ["a.json: changed the file"]
        assert lines(written(server, **{"out/mail_17.txt": None}))[0].endswith(
            "removed the file (out/mail_17.txt)"
        )
        assert (
            lines(written(server, **{".git/HEAD": "x", "node_modules/a.json": "{}", "__pycache__/a": "x"}))
            == []
        )
        (tmp_path / "server/edited.txt").write_text("By the user, between two calls")
        assert lines(written(server)) == []


def test_secrets_in_changed_files_reach_no_export_and_no_store(ledger, tmp_path):
    files = {
        ".env": "DATABASE=planted-one",
        "credentials.json": '{"github": "planted-two"}',
        "config.json": '{"api_keys": {"stripe": "planted-three"}, "users": [{"password": "planted-four"}]}',
    }
    with ledger() as server:
        first = written(server, **files)
        again = written(
            server, **{name: text.replace("planted", "planted-anew") for name, text in files.items()}
        )
    assert len(first.changes) == 3 and len(again.changes) >= 3
    assert "planted" not in f"{first.changes} {again.changes}"
    assert "planted" not in again.conversation.save(tmp_path / "a.html").read_text()


def test_a_probe_parses_only_new_readings_and_writes_out_only_the_rows_that_differ(monkeypatch):
    rows = [{"id": number} for number in range(1000)]

    def handle(request):
        if request.params["name"] == "rows":
            return done(json.dumps(rows))
        if "inputResponses" not in request.params:
            return asks(q=form("Which?", name="string"))
        rows[10] = {"id": 10, "name": "Ada"}
        del rows[500]
        return done("Done")

    monkeypatch.setattr(probes, "parse", parse := Mock(wraps=probes.parse))
    monkeypatch.setattr(readings, "dump", dump := Mock(wraps=readings.dump))
    with scripted() as server:
        server.on("tools/list", {"resultType": "complete", "tools": [tool("edit"), tool("rows")]})
        server.on("tools/call", handle)
        with inspector.connect(server.url, effects="rows") as connected:
            last = connected.call("edit").accept(name="Ada")
    assert lines(last) == ["rows: name null → “Ada” in 10", 'rows: removed {"id":500}']
    assert parse.call_count == 2 and dump.call_count < 50


def test_a_typed_password_that_the_server_stores_is_redacted(tmp_path):
    kept = []

    def handle(request):
        if request.params["name"] == "notes":
            return done(json.dumps(kept))
        if "inputResponses" not in request.params:
            return asks(q=form("Sign in", password="string"))
        kept.append({"note": request.params["inputResponses"]["q"]["content"]["password"]})
        return done()

    with scripted(["login", tool("notes") | {"annotations": {"readOnlyHint": True}}]) as server:
        server.on("tools/call", handle)
        with inspector.connect(server.url, changes=True) as connected:
            last = connected.call("login").accept(password="planted-typed-1")
    assert "planted-typed-1" in last.changes[0].summary
    for name in ("a.mrtr.json", "a.html", "a.md"):
        text = last.conversation.save(tmp_path / name).read_text()
        assert "planted" not in text and "notes: added" in text.replace(
            '", "kind": "added", "summary": "', ": "
        )


def test_a_folder_past_the_limit_is_said_not_to_be_watched(ledger, monkeypatch):
    monkeypatch.setattr("inspector.client.changes.files.MOST_FILES", 0)
    with ledger() as server, pytest.raises(inspector.InputError, match="more than 0 files"):
        assert server.call("pay").changes


def test_changes_are_never_reported_as_none_when_nothing_watched(ledger, server):
    with ledger(changes=False) as unwatched, pytest.raises(inspector.InputError, match="changes=True"):
        assert unwatched.call("pay").changes
    server.on("tools/call", done())
    with (
        inspector.connect(server.url, changes=True) as blind,
        pytest.raises(inspector.InputError, match="Nothing can"),
    ):
        assert blind.call("echo").changes


def test_the_command_prints_changes_and_history_keeps_them(mrtr, tmp_path):
    called = mrtr("call", "pay", "--auto", "--json", "--changes", "--cwd", tmp_path, "--", *LEDGER)
    printed = json.loads(called.stdout)
    (_, charge, *_) = printed["rounds"][1]["changes"]
    assert (charge["source"], charge["target"]) == ("file", "shop.db charges") and "1250" in charge["summary"]
    assert "changed: shop.db charges: added" in called.stderr
    assert "shop.db charges: added" in mrtr("show", printed["id"]).stdout


@pytest.mark.parametrize(
    ("bug", "passes"), [("", True), ("double", False), ("forgets", False), ("early", False)]
)
def test_a_replay_passes_only_if_the_server_does_the_same(ledger, tmp_path, bug, passes):
    with ledger() as server:
        trace = server.call("pay").accept().conversation.save(tmp_path / "pay.mrtr.json")
    with ledger(changes=False, BUG=bug) as server:
        report = server.replay(trace)
        assert report.passed == passes
        assert passes or "/changes/shop.db charges" in str(report)
        assert server.replay(trace, ignore=["/changes/shop.db charges"]).passed
        server.replay(trace, update=True)
        assert server.replay(trace).passed


def test_check_needs_no_probe_and_an_audit_log_and_a_released_hold_are_no_error(ledger):
    with ledger(changes=False) as sound, ledger(changes=False, BUG="early") as early:
        assert serious(sound.explore("pay")) == [("warning", "effect-every-round")]
        assert ("error", "effect-before-consent") in serious(early.explore("pay"))


def test_the_servers_readers_are_the_probe_unless_one_is_named():
    with billing() as (connected, _), inspector.connect(connected.address, effects="list_bill") as probed:
        paid = probed.call("pay", {"bill_id": "B-7000"}).accept(confirm=True)
    assert {(change.source, change.target) for change in paid.changes} == {
        ("probe", "list_bill /bill"),
        ("probe", "list_bill /payment"),
    }


def test_a_clock_that_counts_seconds_is_no_change(monkeypatch):
    monkeypatch.setattr("inspector.client.changes.watch.REST_SECONDS", 1.05)
    began = time.monotonic()

    def handle(request):
        if request.params["name"] == "status":
            return done(json.dumps({"uptime": int(time.monotonic() - began) + len(calls)}))
        calls.append(request)
        return done()

    calls = []
    with scripted(["echo", tool("status") | {"annotations": {"readOnlyHint": True}}]) as server:
        server.on("tools/call", handle)
        with inspector.connect(server.url, changes=True) as connected:
            assert connected.call("echo").changes == ()


def test_a_database_that_is_locked_or_odd_is_still_read(ledger, tmp_path):
    with closing(sqlite3.connect(tmp_path / "server/other.db", isolation_level=None)) as db:
        db.executescript("""
            CREATE TABLE "a ""b" (k TEXT PRIMARY KEY, v BLOB) WITHOUT ROWID;
            CREATE VIRTUAL TABLE words USING fts5(text);
            INSERT INTO "a ""b" VALUES ('x', x'ff00');
            BEGIN EXCLUSIVE;
        """)
        with ledger() as server:
            assert "shop.db holds" in lines(server.call("pay"))[0]


@pytest.mark.parametrize(
    ("before", "after", "name"),
    [
        ({"theme": "dark"}, {"theme": "dark", "credentials": {"stripe": "hunter2abc"}}, "credentials"),
        ([], [{"key": "smtp_password", "value": "hunter2abc"}], "smtp_password"),
        ([], [{"name": "API_TOKEN", "value": "hunter2abc"}], "API_TOKEN"),
    ],
)
def test_a_secret_is_known_by_a_name_above_it_or_beside_it(before, after, name):
    (change,) = Comparer("file", "settings.json").changes(before, after)
    assert "hunter2abc" not in change.summary and name in change.summary


def test_a_secret_that_the_command_inherits_is_hidden(monkeypatch):
    monkeypatch.setenv("SHOP_API_SECRET", "lynxMarble55123")
    monkeypatch.setenv("SHOP_KEY_FILE", "/etc/shop/key.pem")
    masker = masker_for(resolve(Server("shop", command=LEDGER)))
    assert (
        masker.hide_text("lynxMarble55123 /etc/shop/key.pem") == "[secret:SHOP_API_SECRET] /etc/shop/key.pem"
    )


def test_a_server_is_not_named_after_a_secret_that_its_command_inherits(monkeypatch):
    monkeypatch.setenv("SHOP_API_SECRET", "lynxMarble55123")
    assert default_name(Server("", command=("python", "shop.py", "lynxMarble55123"))) == "python shop.py"
