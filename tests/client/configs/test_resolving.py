import json
import os
import sys
from pathlib import Path

import pytest

from inspector.client.configs.reading import read_config
from inspector.client.configs.resolving import resolve
from inspector.client.configs.variables import supplying
from inspector.client.sessions import Sessions
from inspector.errors import InputError, UnreachableError
from inspector.flags import with_flags
from inspector.limits import Limits
from inspector.protocol.model import Server
from inspector.secrets.credentials import address_of
from tests.support.scripted import scripted


def server_of(**members):
    return read_config("f", json.dumps({"a": members}).encode())[0].server


def test_every_form(monkeypatch, tmp_path):
    for name, value in {"V": "${W}", "EMPTY": "", "MRTR_INPUT_API_KEY": "from-env"}.items():
        monkeypatch.setenv(name, value)
    expected = {
        "${V}": "${W}",
        "$V": "${W}",
        "${env:V}": "${W}",
        "${V:-x}": "${W}",
        "${EMPTY}": "",
        "${EMPTY:-x}": "x",
        "${env:NEVER_SET:-a:b}": "a:b",
        "$${V}": "${V}",
        "${input:api-key}": "from-env",
        "${input:typed}": "typed",
        "${workspaceFolder}${/}x": f"{tmp_path}{os.sep}x",
        "${workspaceFolderBasename}": tmp_path.name,
        "${userHome}": str(Path.home()),
    }
    server = server_of(command="run", args=list(expected))
    resolved = resolve(supplying(server, {"input:typed": "typed", "workspaceFolder": str(tmp_path)}))
    assert (resolved.command[1:], resolved.cwd) == (tuple(expected.values()), str(tmp_path))


def test_a_typed_server_keeps_its_dollars():
    assert resolve(Server("a", command=("run", "${HOME}"))).command == ("run", "${HOME}")


def test_env_file_is_read_on_connect_and_env_wins(tmp_path):
    server = server_of(command="run", envFile=".env", env={"B": "own"})
    server = supplying(server, {"workspaceFolder": str(tmp_path)})
    with pytest.raises(InputError, match=r"\.env does not exist"):
        resolve(server)
    (tmp_path / ".env").write_bytes('export A="x ${HOME}" # note\r\nB=file\r\n'.encode("utf-16"))
    assert dict(resolve(server).env) == {"A": "x ${HOME}", "B": "own"}


def test_all_unset_ones_are_named():
    with pytest.raises(InputError) as raised:
        resolve(server_of(command="${workspaceFolder}/run", args=["${NEVER_SET}", "${input:key}"]))
    for said in ("--workspace FOLDER", "${NEVER_SET} is not set", "MRTR_INPUT_KEY", "--set input:key=VALUE"):
        assert said in with_flags(raised.value)


@pytest.mark.parametrize(
    ("members", "said"),
    [({"url": "${V}"}, "not an http"), ({"url": "http://x", "headers": {"A": "${V}"}}, "control character")],
)
def test_an_unusable_value_is_refused_and_not_shown(monkeypatch, members, said):
    monkeypatch.setenv("V", "hunter2\nB: c")
    with pytest.raises(InputError, match=said) as raised:
        resolve(server_of(**members))
    assert "hunter2" not in str(raised.value)


def test_a_secret_default_is_not_shown():
    assert "sk-123" not in address_of(server_of(command="run", args=["${API_KEY:-sk-123}"]))


@pytest.mark.anyio
@pytest.mark.parametrize("value", ["acme", "x9", "k3y-77", "a-long-tenant-name-1"])
async def test_a_value_in_the_url_is_sent_and_not_recorded(monkeypatch, value):
    with scripted() as real:
        monkeypatch.setenv("BASE", real.url)
        monkeypatch.setenv("TENANT", value)
        async with Sessions(Limits()) as sessions:
            connection = (await sessions.get(server_of(url="${BASE}?t=${TENANT}"))).connection
        assert real.requests[0].path == f"/mcp?t={value}"
    assert connection.address == "http://${BASE}?t=${TENANT}"
    assert value not in repr(connection.frames)
    assert real.url not in repr(connection.frames)


@pytest.mark.anyio
async def test_a_value_in_an_argument_is_passed_and_not_recorded(monkeypatch):
    monkeypatch.setenv("V", "k3y-77")
    script = "import sys; sys.exit(f'{sys.argv[1]} is {len(sys.argv[1])} long')"
    async with Sessions(Limits()) as sessions:
        with pytest.raises(UnreachableError, match=r"\[secret:V.secret\] is 6 long") as raised:
            await sessions.get(server_of(command=sys.executable, args=["-c", script, "${V}"]))
    assert "k3y-77" not in f"{raised.value} {raised.value.frames}"
