"""A valid file with a few changes is read, or refused by name. What is read can be linted and exported."""

import json
from contextlib import suppress
from functools import cache
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from inspector.app.sharing import FORMATS, prepared, read_configs
from inspector.errors import InputError
from inspector.files.foreign.reading import read_recording
from inspector.files.traces.files import write_trace
from inspector.lint import round_findings
from inspector.protocol.wire.jsontext import Invalid, dump, parse
from tests.support.foreign import every_kind, har, legacy_entries

ODD_VALUES = parse(
    r"""[null, true, 0, -1, 1.5, 1e999, 99999999999999999999, 307, "", " ", "\ud800", "\u0000", "a\nb", "²",
    "http://[", "http://a:b@c:x/?token=abcdef", "${", "${input:a}", "9999-12-31T23:59:59-23:00", "base64",
    "0001-01-01T00:00:00+23:00", "initialize", "tools/call", "tasks/get", "notifications/cancelled", "task",
    "input_required", "client", "server", "inspector", [], [[]], [null], [{}], {}, {"": {}},
    {"a": 1, "a": 2}]"""
)
ODD_BYTES = [b"", b"\n", b"\r", b'"', b"\\", b"{", b"}", b"[", b",", b"\xff", b"\0", b"/*", b"\\ud800", b"="]
CONFIG = {
    "inputs": [{"id": "key", "type": "promptString", "description": "Key", "default": "a", "password": True}],
    "servers": {
        "local": {"command": "python", "args": ["${workspaceFolder}/a.py"], "env": {"K": "${input:key}"}},
        "remote": {"type": "http", "url": "http://127.0.0.1:1/mcp", "headers": {"Authorization": "${env:T}"}},
    },
}


@cache
def valid_files():
    files = every_kind() | {"sse": har(*legacy_entries("sse"))}
    return files | {
        "trace": write_trace(read_recording("file", files["network"])[:1]),
        "legacy-trace": write_trace(read_recording("file", files["har"])),
        "config": json.dumps(CONFIG).encode(),
        "official-config": (
            Path(__file__).parents[1] / "client/configs/inspector-server-config.json"
        ).read_bytes(),
        "toml": b'[mcp_servers.a]\ncommand = "python"\nargs = ["a.py", 1]\nenv = { K = "v" }\n',
    }


def changed(value, random):
    """One part is replaced, dropped or repeated, also inside JSON that is held as text."""
    if isinstance(value, str) and isinstance(inner := parse(value), dict) and random.random() < 0.9:
        return dump(changed(inner, random))
    if not (isinstance(value, dict | list) and value):
        return random.choice(ODD_VALUES)
    keys = list(value) if isinstance(value, dict) else range(len(value))
    (key,) = random.choices(keys, [len(dump(value[key])) ** 0.5 for key in keys])
    copy, chance = value.copy(), random.random()
    if chance < 0.06:
        del copy[key]
    elif chance < 0.12:
        copy[key] = random.choice([*ODD_VALUES, *(value[each] for each in keys)])
    else:
        copy[key] = changed(value[key], random)
    return copy


def mutated(data, random):
    document = parse(data)
    if random.random() < 0.2 or not data.startswith((b"{", b"[\n")):
        at = random.randrange(len(data) + 1)
        return data[:at] + random.choice(ODD_BYTES) + data[at + random.choice([0, 1, 9, len(data)]) :]
    if isinstance(document, Invalid):
        lines = data.split(b"\n")
        at = random.randrange(len(lines))
        if not isinstance(line := parse(lines[at]), Invalid):
            lines[at] = dump(changed(line, random)).encode()
        return b"\n".join(lines)
    return dump(changed(document, random), 1).encode()


def imported(data):
    servers, others = read_configs([("file", data)])
    return servers, [each for name, content in others for each in read_recording(name, content)]


@pytest.mark.parametrize("kind", valid_files())
@settings(max_examples=12)
@given(random=st.randoms(use_true_random=True), changes=st.integers(1, 4))
def test_a_changed_file_is_read_or_refused(kind, random, changes):
    data, conversations = valid_files()[kind], []
    for _ in range(changes):
        data = mutated(data, random)
    with suppress(InputError):
        servers, conversations = imported(data)
        assert conversations or all(each.server or each.error for each in servers)
    if conversations:
        shared = prepared(conversations).conversations
        written = {name: each.write(shared) for name, each in FORMATS.items() if name != "har"}
        with suppress(InputError):
            FORMATS["har"].write(shared)
        again = read_recording("file", written["trace"])
        assert [len(each.rounds) for each in again] == [len(each.rounds) for each in conversations]
        findings = [f for each in conversations for round in each.rounds for f in round_findings(each, round)]
        assert all(each.message for each in findings)
