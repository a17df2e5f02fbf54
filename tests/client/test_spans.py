"""What a server's OpenTelemetry spans show of each round."""

import gzip
import json
import re
import socket
import sys
import sysconfig
from pathlib import Path

import httpx
import pytest

import inspector
from inspector.client.changes.otlp import LARGEST_EXPORT, Span, receiver_on
from inspector.client.changes.spans import changes_in, expect_spans
from inspector.protocol.model import Server
from tests.support.billing import serious
from tests.support.payments import payment_api
from tests.support.processes import ROOT, running
from tests.support.scripted import done

INSTRUMENT = str(Path(sysconfig.get_path("scripts"), "opentelemetry-instrument"))
SHOP = [INSTRUMENT, sys.executable, str(ROOT / "tests/servers/traced_shop.py")]
CHARGE = [("SQL orders", "added"), ("POST localhost/v1/charges", "added")]


@pytest.fixture(scope="module")
def payments():
    with payment_api() as url:
        yield url


@pytest.fixture
def shop(payments, tmp_path):
    (folder := tmp_path / "shop").mkdir()
    settings = {"cwd": folder, "env": {"PAYMENTS": payments}, "spans": True}
    return lambda **more: inspector.connect([*SHOP, "--stdio"], **settings, **more)


@pytest.fixture
def port(monkeypatch):
    with socket.create_server(("127.0.0.1", 0)) as free:
        number = free.getsockname()[1]
    monkeypatch.setenv("MRTR_SPANS_PORT", str(number))
    return number


def work(round):
    return [(change.target, change.kind) for change in round.changes]


def test_each_round_has_its_own_work_and_replays(shop, tmp_path, mrtr):
    with shop() as server:
        for _ in range(3):
            asked = server.call("pay")
            paid = asked.accept()
            assert work(asked) == [("SQL holds", "added")]
            assert work(paid) == [("SQL holds", "removed"), *CHARGE]
    trace = paid.conversation.save(tmp_path / "pay.mrtr.json")
    text = trace.read_text()
    assert "POST /v1/charges?key" in text and "SELECT 1 FROM holds" in text
    assert "planted" not in text and "/v1/hours" not in text
    with payment_api() as moved:
        replayed = mrtr(
            "replay", trace, "--cwd", tmp_path / "shop", "--env", f"PAYMENTS={moved}", "--", *SHOP, "--stdio"
        )
    assert "not compared" not in replayed.output, replayed.output


def test_a_request_that_lasts_two_rounds_is_split_between_them(shop):
    with shop(protocol="2025-11-25") as server:
        asked = server.call("pay_on_any_revision")
        assert work(asked) == [("PUT localhost/v1/holds/#", "changed")]
        assert work(asked.accept()) == CHARGE


def test_check_catches_a_charge_before_the_question_and_spares_a_released_hold(port, payments):
    env = expect_spans(Server("shop")) | {"PAYMENTS": payments}
    with running(*SHOP, env=env) as shop, inspector.connect(shop.url, spans=True) as server:
        early, sound = (server.check(tool) for tool in ("pay_early", "pay"))
    errors = [finding for finding in early.findings if finding.severity == "error"]
    assert any("POST localhost/v1/charges" in finding.message for finding in errors), serious(early)
    assert "error" not in dict(serious(sound)), sound.findings


def test_a_server_that_runs_by_itself_is_told_where_to_send_and_shows_its_exception(
    server, port, payments, mrtr
):
    server.on("tools/call", done())
    silent = mrtr("call", "echo", "--spans", "-t", server.url).stderr
    assert all(word in silent for word in ("No span has arrived", "Python", "Node", ".NET", f":{port}"))
    variables = dict(re.findall(r"(OTEL_\w+)=(\S+?)\.?(?=\s)", silent))
    with running(*SHOP, env=variables | {"PAYMENTS": payments}) as shop:
        printed = mrtr("call", "stumble", "--spans", "-t", shop.url, code=1).stderr
    assert re.search(r"The server raised: KeyError: 'price'\s+File .*traced_shop.py.*in stumble", printed)
    assert "failed: POST localhost/v1/refused: POST /v1/refused (refused with 402)" in printed
    assert "failed: SQL orders: UPDATE orders SET hold = ? (rolled back)" in printed
    assert "failed: SQL missing" in printed and "changed: nothing" in printed
    assert "No span" not in printed and "planted" not in printed


def test_only_spans_add_a_traceparent(server, port):
    seen = []
    server.on("tools/call", lambda request: seen.append(request) or done())
    for spans in (False, True):
        with inspector.connect(server.url, changes=True, spans=spans) as connected:
            connected.call("echo")
    assert ["traceparent" in request.params["_meta"] for request in seen] == [False, True]


def test_a_port_that_is_taken_or_wrong_is_named(server, monkeypatch, mrtr):
    server.on("tools/call", done())
    with socket.create_server(("127.0.0.1", 0)) as taken:
        monkeypatch.setenv("MRTR_SPANS_PORT", str(taken.getsockname()[1]))
        assert "is taken" in mrtr("call", "echo", "--spans", "-t", server.url).stderr
    monkeypatch.setenv("MRTR_SPANS_PORT", "70000")
    assert (
        "MRTR_SPANS_PORT must be a port" in mrtr("call", "echo", "--spans", "-t", server.url, code=2).stderr
    )


def test_the_receiver_reads_zipped_json_and_refuses_what_is_no_export():
    receiver = receiver_on(0)
    inbox = receiver.inbox("/own")
    span = {"traceId": "ab" * 16, "spanId": "cd" * 8, "kind": 3, "endTimeUnixNano": "2000000000", "new": 1}
    export = json.dumps({"resourceSpans": [{"scopeSpans": [{"spans": [span]}]}]}).encode()
    with httpx.Client(base_url=receiver.url, trust_env=False) as client:

        def post(body, path="/own/v1/traces", media="application/json", **headers):
            headers = {name.replace("_", "-"): value for name, value in headers.items()}
            return client.post(path, content=body, headers={"content-type": media} | headers).status_code

        assert post(iter([gzip.compress(export)]), content_encoding="gzip") == 200
        assert [post(export, path) for path in ("/v1/traces", "/own/v1/metrics", "/own/v1/logs")] == [200] * 3
        assert post(export, origin="https://site.example") == 403
        assert (post(export, "/other"), post(export, media="text/plain")) == (404, 415)
        assert post(gzip.compress(bytes(LARGEST_EXPORT + 1)), content_encoding="gzip") == 413
        for broken in (b"", b"7", b"[" * 9999, export.replace(b"abab", b"xyz"), b'{"resourceSpans": 1}'):
            assert post(broken) == 400
        assert post(export, media="application/x-protobuf") == post(export, content_encoding="gzip") == 400
    assert inbox.take() == [Span("ab" * 16, "cd" * 8, kind="client", ended=2)]


def client_spans(*attributes):
    return [Span("t", str(at), "", "client", at, at, members) for at, members in enumerate(attributes)]


def sql(text, system="postgresql"):
    return {"db.system.name": system, "db.query.text": text}


@pytest.mark.parametrize(
    ("attributes", "expected"),
    [
        (
            {
                "http.method": "DELETE",
                "http.url": "https://u:planted@api.example:8443/v1/cards/c_91?t=planted",
            },
            ["removed DELETE api.example:8443/v1/cards/#: DELETE /v1/cards/c_91?t"],
        ),
        (
            {"http.request.method": "POST", "url.full": "https://hooks.example/ada/plantedKeyOfTheWebhook12"},
            ["added POST hooks.example/#/#: POST /ada/#"],
        ),
        ({"http.method": "HEAD", "http.url": "http://[broken"}, ["read HEAD: HEAD /"]),
        (
            sql("insert into \"orders\"(a) values ('it''s; planted', $x$planted$x$, $1, 5) -- planted"),
            ['added SQL orders: insert into "orders"(a) values (?, ?, $1, 5)'],
        ),
        (
            sql('UPDATE users SET pin = 1234, a = "planted"', "mysql"),
            ["changed SQL users: UPDATE users SET pin = ?, a = ?"],
        ),
        (sql("SELECT a FROM t FOR UPDATE NOWAIT"), ["read SQL t: SELECT a FROM t FOR UPDATE NOWAIT"]),
        (sql("WITH x AS (DELETE FROM t) SELECT 1"), ["removed SQL t: WITH x AS (DELETE FROM t) SELECT 1"]),
        (sql("BEGIN; SET x = 1; PRAGMA y; CREATE TABLE IF NOT EXISTS t (a); COMMIT"), []),
        ({"db.system": "postgresql"}, []),
        ({"db.system": "mssql", "db.operation": "INSERT", "db.sql.table": "t"}, ["added SQL t: INSERT t"]),
        ({"db.system": "redis", "db.statement": "SET a planted"}, ["changed redis: SET"]),
        (
            {
                "messaging.system": "kafka",
                "messaging.operation.type": "send",
                "messaging.destination.name": "mail",
            },
            ["added kafka mail: sent a message to mail"],
        ),
    ],
)
def test_an_operation_is_named_without_its_ids_and_secrets(attributes, expected):
    changes = changes_in(client_spans(attributes), arguments={"user": "ada"})
    assert [f"{change.kind} {change}" for change in changes] == expected


def test_a_rollback_undoes_only_its_own_part():
    script = (
        "DELETE FROM a; BEGIN; DELETE FROM b; SAVEPOINT s; DELETE FROM c; ROLLBACK TO s; COMMIT; ROLLBACK"
    )
    changes = changes_in(client_spans(*map(sql, script.split(";"))))
    assert [change.kind for change in changes] == ["removed", "removed", "failed"]
