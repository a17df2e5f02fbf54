import json
import sys

import pytest

from inspector.app.sharing import export_trace
from inspector.store import Store
from tests.support.records import conversation_of
from tests.support.scripted import done, scripted

URL = "http://127.0.0.1:1/mcp"


@pytest.fixture
def config(tmp_path):
    def write(at="config.json", /, **servers):
        (path := tmp_path / at).parent.mkdir(exist_ok=True)
        path.write_text(json.dumps({"servers": servers}))
        return path

    return write


def outcomes(result):
    return [(each["name"], each["status"]) for each in json.loads(result.stdout)["servers"]]


def test_importing_runs_nothing_and_expands_nothing(mrtr, config, tmp_path, monkeypatch, isolated_data_dir):
    monkeypatch.setenv("V", "from-the-environment")
    arguments = ["-c", f"open({str(tmp_path / 'ran')!r}, 'w')", "${V}", "--token", "hunter2"]
    file = config(".vscode/mcp.json", a={"command": sys.executable, "args": arguments, "envFile": "absent"})
    said = mrtr("import", file).stdout
    for text in ("${V} is read from the environment variable V", "file absent", f"folder: {tmp_path}\n"):
        assert text in said
    assert "hunter2" not in said
    assert not (tmp_path / "ran").exists()
    with Store(isolated_data_dir) as store:
        assert store.servers.named("a").command[1:] == tuple(arguments)


def test_again_makes_no_duplicate_and_a_clash_loses_nothing(mrtr, config):
    first, second = config(a={"url": URL}), config("2.json", a={"url": f"{URL}2"}, playground={"url": URL})
    assert outcomes(mrtr("import", first, first, "--json")) == [("a", "new"), ("a", "known")]
    for outcome in ("renamed", "known"):
        assert outcomes(mrtr("import", second, "--json")) == [("a (2)", outcome), ("playground (2)", outcome)]
    third = config("3.json", a={"url": f"{URL}3"}, playground={"url": f"{URL}3"})
    replaced = mrtr("import", third, "--replace", "--json")
    assert outcomes(replaced) == [("a", "replaced"), ("playground (3)", "renamed")]


def test_exit_codes_with_traces_alongside(mrtr, config, tmp_path):
    (trace := tmp_path / "t.mrtr.json").write_bytes(export_trace([conversation_of(done())]))
    (cut := tmp_path / "cut.json").write_bytes(trace.read_bytes()[:-20])
    file = config(bad={}, good={"url": URL})
    assert "cut off" in mrtr("import", file, cut, code=2).stderr
    assert "no server here uses" in mrtr("import", file, trace, "--set", "typo=1", code=2).stderr
    result = mrtr("import", file, trace, "--json", code=1)
    assert outcomes(result) == [("bad", "error"), ("good", "new")]
    bad, good = json.loads(result.stdout)["servers"]
    assert (bad.keys() - good.keys(), list(bad["error"]), good["envFile"]) == ({"error"}, ["message"], None)
    assert [each["new"] for each in json.loads(result.stdout)["conversations"]] == [True]


def test_values_reach_the_server_and_no_recording(mrtr, tmp_path, monkeypatch, isolated_data_dir):
    with scripted() as server:
        server.on("tools/call", done("Hello tok-from-env-1"))
        (file := tmp_path / "config.toml").write_text(
            f'[mcp_servers.a]\nurl = "{server.url}"\nbearer_token_env_var = "CODEX_T"'
        )
        mrtr("import", file)
        assert "${CODEX_T} is not set" in mrtr("call", "echo", "-t", "a", code=2).stderr
        assert server.requests == []
        monkeypatch.setenv("CODEX_T", "tok-from-env-1")
        mrtr("call", "echo", "-t", "a")
        assert server.requests[-1].headers["Authorization"] == "Bearer tok-from-env-1"
    assert not any(b"tok-from-env-1" in each.read_bytes() for each in isolated_data_dir.glob("*.*"))


def test_an_input_can_be_supplied_later_and_stays_out_of_exports(mrtr, config):
    with scripted() as server:
        server.on("tools/call", done())
        host = server.url.split("/")[2]
        file = config(a={"url": "http://${input:host}/mcp"})
        mrtr("import", file)
        assert outcomes(mrtr("import", file, "--set", f"input:host={host}", "--json")) == [("a", "known")]
        stored = json.loads(mrtr("call", "echo", "-t", "a", "--json").stdout)["id"]
    assert f"//{host}" not in mrtr("export", stored).stdout
    assert host not in mrtr("export", stored, "--no-redact").stdout
