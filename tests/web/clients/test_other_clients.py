"""Written replies, mocks and the proxy's snippets, without a browser."""

import asyncio
import html
import json
import os
import re
import shlex
import socket
import sys
import tomllib
from pathlib import Path

import httpx
import mcp_types as types
import pytest
from mcp import Client, StdioServerParameters

from inspector.app.sharing import export_trace
from inspector.protocol.model import Server
from inspector.protocol.reading import outcome
from tests.support.certificates import PLAIN_HTTP

pytestmark = pytest.mark.anyio

FIRST, SECOND, THIRD, FOURTH = (letter * 10 for letter in "abcd")
HERE = f"/conversations/{FIRST}"
ODD_NAME = '-it\'s "$(odd)" \\ <b> \x7f 😀'


def shown(response, id):
    return html.unescape(re.search(rf'id="{id}"[^>]*>\n?(.*?)</(pre|textarea)>', response.text, re.S)[1])


async def call_wizard(server, **person):
    asked = []

    async def fill_in(context, params):
        asked.append(params.message)
        content = {key: person[key] for key in params.requested_schema["properties"]}
        return types.ElicitResult(action="accept", content=content)

    async with Client(server, elicitation_callback=fill_in) as client:
        return asked, (await client.call_tool("wizard")).content[0].text


@pytest.fixture
async def wizard(bench, user, sdk_wizard_url):
    """Gives the rounds of a call that waits at its first question."""
    saved = await bench.store.servers.save(Server("mine", sdk_wizard_url))
    await user.post(f"/servers/{saved.id}/call?kind=tool&name=wizard", data={"do": "send", "draft": FIRST})
    async with asyncio.timeout(30):
        while bench.jobs.at(FIRST):
            await asyncio.sleep(0.01)
    yield lambda: bench.store.conversations.get(FIRST).rounds
    await bench.mocks.close()


async def test_text_that_is_not_json_is_kept_and_saved_once(user, wizard):
    url, typed = f"{HERE}/rounds/{FIRST}/reply/this", {"draft": SECOND, "reply": "{</textarea>"}
    assert "What is your name?" in shown(await user.get(url), "reply")
    refused = await user.post(url, data=typed | {"do": "send"})
    assert "Not JSON" in refused.text
    assert (shown(refused, "reply"), len(wizard())) == (typed["reply"], 1)
    for saved in await asyncio.gather(*(user.post(url, data=typed | {"do": "as_it_is"}) for _ in range(2))):
        assert "never went over a wire" in saved.text
    _, edited = wizard()
    assert (edited.parent_id, edited.frames[-1].text) == (None, typed["reply"])


@pytest.mark.parametrize(
    ("start", "status"), [("question", "input_required"), ("error", "error"), ("result", "complete")]
)
async def test_quick_starts_break_no_rule(user, wizard, start, status):
    url = f"{HERE}/rounds/{FIRST}/reply/this"
    text = shown(await user.post(url, data={"do": f"start.{start}"}), "reply")
    assert "Findings 0" in (await user.post(url, data={"do": "send", "reply": text})).text
    assert outcome(wizard()[1]).status == status


async def test_a_written_flow_is_served_and_outlasts_an_edit_of_its_question(bench, user, wizard):
    url = shown(await user.post(f"{HERE}/mock"), "url")
    edit, follow = f"{HERE}/rounds/{FIRST}/reply/this", f"{HERE}/rounds/{SECOND}/reply/next"
    question = shown(await user.post(edit, data={"do": "start.question"}), "reply")
    page = await user.post(edit, data={"do": "send", "draft": SECOND, "reply": question})
    answer = {
        "answers-0-action": "accept",
        "answers-0-as": "0/0",
        "answers-0-0-as": "0/0",
        "answers-0-0": "red",
    }
    await user.post(follow, data=answer | {"do": "send", "draft": THIRD, "reply": shown(page, "reply")})
    assert await call_wizard(url, color="red") == (["What is your favorite color?"], "Done.")
    again = {"do": "send", "draft": FOURTH, "reply": question.replace("favorite", "worst")}
    await user.post(f"{HERE}/rounds/{SECOND}/reply/this", data=again)
    assert await call_wizard(url, color="red") == (["What is your worst color?"], "Done.")
    trace = export_trace([bench.store.conversations.get(FIRST)])
    assert "never went over a wire" in (await user.post("/import", files={"files": ("a.json", trace)})).text


async def test_a_mock_explains_its_port_and_stops_with_its_conversation(bench, user, wizard):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        assert (
            "already in use" in (await user.post(f"{HERE}/mock", data={"port": taken.getsockname()[1]})).text
        )
    for port in ("70000", "-1", "²"):
        assert "A port is a number" in (await user.post(f"{HERE}/mock", data={"port": port})).text
    for ending in ("mock/stop", "delete"):
        pages = await asyncio.gather(*(user.post(f"{HERE}/mock") for _ in range(2)))
        (url,) = {shown(page, "url") for page in pages}
        assert "Running mocks" in (await user.get("/history")).text
        assert "Running mocks" not in (await user.post(f"{HERE}/{ending}")).text
        async with httpx.AsyncClient(**PLAIN_HTTP) as client:
            with pytest.raises(httpx.ConnectError):
                await client.get(url)


async def test_a_pasted_config_records_from_another_folder_and_path(bench, user, tmp_path, monkeypatch):
    python = Path(sys.executable)
    monkeypatch.setenv("PATH", f"{python.parent}{os.pathsep}{os.environ['PATH']}")
    command = (python.name, "-m", "inspector.playground", "--stdio")
    saved = await bench.store.servers.save(
        Server(ODD_NAME, command=command, env=(("TOKEN", "hunter2hunter2"),))
    )
    here = f"/servers/{saved.id}/record"
    pages = [await user.get(here, params={"client": client}) for client in ("json", "vscode", "codex")]
    assert not any("hunter2" in page.text for page in pages)
    plain, vscode, codex = (shown(page, "config") for page in pages)
    (entry,) = tomllib.loads(codex)["mcp_servers"].values()
    for servers in (json.loads(plain)["mcpServers"], json.loads(vscode)["servers"]):
        assert list(servers.values()) == [{"type": "stdio"} | entry]
    over_http = shown(await user.get(here, params={"over": "http", "port": 8123}), "command")
    assert shlex.split(over_http) == [entry["command"], *entry["args"], "--port", "8123"]
    project = tmp_path / "project"
    project.mkdir()
    (project / "inspector.py").write_text("raise SystemExit(1)")
    monkeypatch.setenv("PATH", str(project))
    _, result = await call_wizard(StdioServerParameters(**entry, cwd=project), name="Ada", age=36)
    assert result.startswith("Welcome, Ada!")
    (listed,) = bench.store.history.page().conversations
    recorded = bench.store.conversations.get(listed.id)
    assert (len(recorded.rounds), recorded.connections[0].server_id) == (3, saved.id)


async def test_a_name_that_a_client_would_expand_gets_no_config(bench, user):
    saved = await bench.store.servers.save(Server("${env:HOME}", command=("true",)))
    page = (await user.get(f"/servers/{saved.id}/record")).text
    assert "Rename it" in page
    assert 'id="config"' not in page
