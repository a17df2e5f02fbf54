"""The spans of a TypeScript server on PostgreSQL."""

import os
import shutil
import socket
import subprocess
import tempfile

import pytest

import inspector
from inspector.client.changes.spans import expect_spans
from inspector.protocol.model import Server
from tests.interop.peers import HERE, NODE, POSTGRES
from tests.support.payments import payment_api
from tests.support.processes import running

SHOP = [NODE, str(HERE / "typescript_shop.mjs")]
CHARGE = ["SQL orders: INSERT INTO orders VALUES ($1)", "POST localhost/v1/charges: POST /v1/charges"]


@pytest.fixture(scope="module")
def env():
    # PostgreSQL refuses to run as root.
    user = "nobody" if os.getuid() == 0 else None
    with tempfile.TemporaryDirectory() as folder, payment_api() as payments:
        if user:
            shutil.chown(folder, user)

        def run(program, *arguments):
            subprocess.run([POSTGRES / program, "-D", "data", *arguments], user=user, cwd=folder, check=True)

        run("initdb", "--no-sync", "--auth=trust", "--username=shop")
        run("pg_ctl", "start", "--log=log", "-o", f"-F -h '' -k {folder}")
        try:
            yield {"PGHOST": folder, "PGUSER": "shop", "PGDATABASE": "postgres", "PAYMENTS": payments}
        finally:
            run("pg_ctl", "stop", "--mode=immediate")


@pytest.fixture(params=["stdio", "http/protobuf", "http/json"])
def shop(request, env, tmp_path, monkeypatch):
    if request.param == "stdio":
        with inspector.connect([*SHOP, "--stdio"], cwd=tmp_path, env=env, spans=True) as server:
            yield server
        return
    with socket.create_server(("127.0.0.1", 0)) as free:
        monkeypatch.setenv("MRTR_SPANS_PORT", str(free.getsockname()[1]))
    export = {"OTEL_EXPORTER_OTLP_PROTOCOL": request.param, "OTEL_EXPORTER_OTLP_COMPRESSION": "gzip"}
    with (
        running(*SHOP, env=env | expect_spans(Server("shop")) | export) as process,
        inspector.connect(process.url, spans=True) as server,
    ):
        yield server


def test_a_round_has_its_sql_and_its_calls_but_not_what_was_rolled_back(shop):
    for _ in range(3):
        asked = shop.call("pay")
        assert asked.changes == ()
        assert [f"{change.target}: {change.summary}" for change in asked.accept().changes] == CHARGE


@pytest.mark.parametrize("shop", ["http/protobuf"], indirect=True)
def test_check_catches_the_early_charge(shop):
    errors = [finding.message for finding in shop.check("pay_early").findings if finding.severity == "error"]
    assert any("SQL orders" in message for message in errors), errors
