import json
from pathlib import Path

import pytest

from inspector.app.sharing import export_trace
from inspector.client.configs.reading import is_config, read_config
from inspector.client.configs.variables import variables_of
from inspector.errors import InputError
from tests.support.records import conversation_of
from tests.support.scripted import done

URL = "http://127.0.0.1:1/mcp"
ENTRY = '"a": {"command": "run", "args": ["é 😀", "http://x/* y */"]}'
PLAIN = f'{{"mcpServers": {{{ENTRY}}}}}'


def read(config, name="f"):
    text = config if isinstance(config, str | bytes) else json.dumps(config)
    data = text.encode() if isinstance(text, str) else text
    assert is_config(name, data)
    return read_config(name, data)


def entry(**members):
    (found,) = read({"mcpServers": {"a": members}})
    return found


def names(found):
    return [each.name for each in variables_of(found.server)]


@pytest.mark.parametrize(
    "data",
    [
        *(PLAIN.encode(encoding) for encoding in ("utf-8-sig", "utf-16", "utf-16-be")),
        f'// C:\\Users\r\n{{/* "servers" */ "mcpServers": {{{ENTRY} // last\n}}}}',
        PLAIN.replace("]}", ",],},").replace("😀", "\\ud83d\\ude00"),
        ENTRY,
        f"// mine\n{ENTRY}, // more",
        f"{{{ENTRY}}}",
        PLAIN[1:-1],
        f"```json\n{PLAIN}\n```\n",
    ],
)
def test_the_ways_people_save_and_paste(data):
    assert [(each.name, each.server.command) for each in read(data)] == [
        ("a", ("run", "é 😀", "http://x/* y */"))
    ]


@pytest.mark.parametrize(
    "kind", [None, "HTTP", "streamableHttp", "Streamable_HTTP", "streamable-http", "SSE"]
)
def test_type_may_be_missing_or_oddly_cased(kind):
    assert entry(type=kind, url=URL).server.url == URL
    assert entry(type=kind and "STDIO", command="run").server.command == ("run",)


def test_args_stay_a_list_with_their_spelling():
    (found,) = read('"a": {"command": "/My Apps/run", "args": ["a b; c", "", 1.10, true], "env": {"N": 80}}')
    assert (found.server.command, found.server.env) == (
        ("/My Apps/run", "a b; c", "", "1.10", "true"),
        (("N", "80"),),
    )


def test_claude():
    remote = {"url": "${BASE:-http://localhost}/mcp", "headers": {"X-Key": "${KEY}"}}
    local = {"command": "sh", "args": ["-c", "echo $HOME ${1}"], "env": {"PASSWORD": "pa$word"}}
    top, inner = read({"mcpServers": {"a": remote}, "projects": {"/code": {"mcpServers": {"b": local}}}})
    assert [(each.name, each.default) for each in variables_of(top.server)] == [
        ("BASE", "http://localhost"),
        ("KEY", None),
    ]
    assert (inner.server.cwd, inner.server.env, names(inner)) == ("/code", (("PASSWORD", "pa$word"),), [])
    assert "stays as it is" in inner.notes[0]


@pytest.mark.parametrize("in_settings", [False, True])
def test_vs_code(in_settings):
    config = {
        "inputs": [{"id": "api-key", "description": "Your key", "password": True}],
        "servers": {
            "a": {"url": URL, "headers": {"X-Key": "${input:api-key}"}},
            "b": {"command": "${workspaceFolder}/run", "args": ["${env:V}"], "envFile": "/absent/.env"},
        },
    }
    remote, local = read({"mcp": config} if in_settings else config, "settings.json")
    assert remote.server.inputs == (("input:api-key", "Your key", None, True),)
    assert (names(remote), names(local)) == (["input:api-key"], ["workspaceFolder", "V"])
    assert local.server.env_file == "/absent/.env"


@pytest.mark.parametrize("key", ["url", "serverUrl"])
def test_cursor_and_windsurf(key):
    found = entry(**{key: URL}, headers={"A": "${env:V}", "B": "${userHome}"})
    assert (found.server.url, names(found)) == (URL, ["V", "userHome"])


def test_gemini():
    assert names(entry(httpUrl="http://$host/${PATH_PART}")) == ["host", "PATH_PART"]
    assert names(entry(url=URL, headers={"Authorization": "Bearer $TOKEN"})) == ["TOKEN"]
    (found,) = read({"mcpServers": {"a": {"command": "$dir/run"}}}, ".gemini/settings.json")
    assert names(found) == ["dir"]


def test_codex():
    remote, local = read(f"""model = "x"
        [mcp_servers.a]
        url = "{URL}"
        bearer_token_env_var = "TOKEN"
        http_headers = {{ X-Plain = "${{NOT}}" }}
        env_http_headers = {{ X-Team = "TEAM" }}
        [mcp_servers.b]
        command = "run"
        enabled = false
        startup_timeout_sec = 20
        [mcp_servers.b.env]
        PORT = 80""")
    assert names(remote) == ["TEAM", "TOKEN"]
    assert (local.server.env, local.switched_off) == ((("PORT", "80"),), True)
    assert "Ignored: startup_timeout_sec." in local.notes


def test_another_inspectors_file():
    found = read(Path(__file__).with_name("inspector-server-config.json").read_bytes())
    assert [each.server.protocol for each in found] == ["2026-07-28", "auto", "2026-07-28", "2026-07-28"]
    assert found[0].notes == ("Ignored: roots.",)


@pytest.mark.parametrize(
    ("bad", "said"),
    [
        ([], "must be an object"),
        ({}, "neither"),
        ({"command": "x", "url": URL}, "both"),
        ({"type": "ws", "url": URL}, "“ws” is not supported"),
        ({"type": "stdio", "url": URL}, "no “command”"),
        ({"command": "x", "args": "a b"}, "must be a list"),
        ({"command": "x", "args": [{}]}, "Entry 1 of “args”"),
        ({"command": 5}, "must be a string"),
        ({"command": "x\0"}, "NUL"),
        ({"command": "\ud800"}, "half of"),
        ({"command": "x", "env": ["A=b"]}, "must be an object"),
        ({"url": "http://[x"}, "must look like"),
        ({"url": URL, "headers": {"A": "b\nc"}}, "control character"),
        ({"url": URL, "bearer_token_env_var": "sk-123"}, "not a value"),
    ],
)
def test_a_bad_entry_says_why_and_leaves_the_others(bad, said):
    broken, good = read({"mcpServers": {"bad": bad, "good": {"url": URL}}})
    assert said in broken.error
    assert (broken.server, good.server.url) == (None, URL)


def test_a_repeated_name_is_pointed_out():
    assert "twice" in read(f"{ENTRY}, {ENTRY}")[0].notes[0]


@pytest.mark.parametrize(
    ("data", "said"),
    [
        (PLAIN[:-9], "cut off or is not JSON: on line 1"),
        (PLAIN.replace("run", "C:\\Users\\me"), "single backslash"),
        (PLAIN.replace("😀", "").encode("cp1252"), "Save it as UTF-8"),
        ('{"mcpServers": {"a": ' + "[" * 100_000, "nested too deeply"),
        ('{"mcpServers": {}}', "lists no servers"),
        ("[mcp_servers.a]\nurl =", "is not TOML"),
    ],
    ids=range(6),
)
def test_a_broken_file(data, said):
    with pytest.raises(InputError, match=said):
        read(data)


def test_traces_are_not_configs():
    trace = export_trace([conversation_of(done(), arguments=json.loads(PLAIN))])
    har = json.dumps({"log": {"entries": [{"request": {"url": URL, "text": PLAIN}}]}}).encode()
    lines = json.dumps({"params": {"url": URL}}).encode() + b"\n"
    assert not any(is_config("f", data) for data in (trace, trace[:-20], har, lines * 2, b"", b"\xff"))


GOOSE = """\
GOOSE_MODE: auto
extensions:
  developer: {enabled: true, type: builtin, name: developer}
  a:
    enabled: false
    type: stdio
    cmd: run
    args: [1.10]
    envs: {LEVEL: no}
    env_keys: [KEY]
  b: {enabled: true, type: streamable_http, uri: "http://127.0.0.1:1/mcp", description: null}
"""


def test_goose():
    local, remote = read(GOOSE.replace("\n", "\r\n"))
    assert (local.server.command, local.switched_off) == (("run", "1.10"), True)
    assert (dict(local.server.env)["LEVEL"], names(local)) == ("no", ["KEY"])
    assert (remote.server.url, remote.notes) == (URL, ())


@pytest.mark.parametrize(
    "config",
    [
        {"context_servers": {"a": {"source": "custom", "command": "run", "args": ["x"], "env": {"A": "1"}}}},
        {"context_servers": {"a": {"command": {"path": "run", "args": ["x"], "env": {"A": "1"}}}}},
        {"mcp": {"a": {"type": "local", "command": ["run", "x"], "environment": {"A": "1"}}}},
        {"mcpServers": {"a": {"type": "local", "command": "run", "args": ["x"], "env": {"A": "1"}}}},
        '"a": {"command": "run", "args": ["x"], "env": {"A": "1"}} // }\n  },\n}\n',
    ],
)
def test_zed_opencode_copilot_and_a_piece_with_its_closing_braces(config):
    (found,) = read(config)
    assert (found.server.command, found.server.env, found.notes) == (("run", "x"), (("A", "1"),), ())


def test_a_remote_server_of_opencode_has_its_variables():
    (found,) = read({"mcp": {"a": {"type": "remote", "url": URL, "headers": {"X-Key": "{env:KEY}"}}}})
    assert (found.server.url, names(found)) == (URL, ["KEY"])


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ('[mcp_servers.a]\nargs = ["\u00a0"]\ncommand\u00a0= "run"', "no-break space .* line 3, column 8"),
        ("{“mcpServers”: {“a”: {“command”: “run”}}}", "left double quotation mark .* line 1, column 2"),
        ("extensions:\n\u00a0 a: {cmd: run}", "no-break space .* line 2, column 1"),
        ("extensions:\n  a: {cmd: run", "is not YAML: .* on line 2"),
    ],
)
def test_a_broken_config_names_its_cause_and_place(text, cause):
    with pytest.raises(InputError, match=cause):
        read(text)


CONTINUE = """name: My assistant
mcpServers:
  - name: notes
    command: python
    args: ["notes.py"]
    env:
      NOTES_KEY: ${{ secrets.NOTES_KEY }}
  - name: tickets
    type: streamable-http
    url: http://127.0.0.1:8000/mcp
    apiKey: ${{ inputs.KEY }}
    requestOptions:
      headers:
        X-Team: blue
  - uses: acme/search
"""


def test_servers_that_are_listed_as_continue_does():
    notes, tickets, block = read(CONTINUE)
    assert (notes.name, notes.server.command, notes.notes) == ("notes", ("python", "notes.py"), ())
    assert notes.server.env == (("NOTES_KEY", "${env:NOTES_KEY}"),)
    assert tickets.server.headers == (("Authorization", "Bearer ${input:KEY}"), ("X-Team", "blue"))
    assert (block.name, "kept elsewhere" in block.error) == ("acme/search", True)
