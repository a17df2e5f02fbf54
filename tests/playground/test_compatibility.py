"""Each revision on each kind of connection, driven by the official SDK's client."""

import asyncio

import httpx
import mcp_types as types
import pytest
from mcp import Client, MCPError, StdioServerParameters
from mcp.client.sse import sse_client
from mcp.types import ElicitResult

from tests.support import warm
from tests.support.certificates import PLAIN_HTTP
from tests.support.processes import ROOT
from tests.support.sdk_client import connect, fill_in, list_roots, sample

pytestmark = [pytest.mark.anyio, pytest.mark.filterwarnings("ignore::mcp.MCPDeprecationWarning")]

WELCOME = "Welcome, Ada! You are 36 years old."
LEGACY = ["2025-11-25", "2025-06-18", "2025-03-26", "2024-11-05"]


def stdio(*arguments, program=("-m", "inspector.playground")):
    command, *args = warm.python(*program, "--stdio", *arguments)
    return StdioServerParameters(command=command, args=args, cwd=ROOT)


async def said(client, tool, **arguments):
    return (await client.call_tool(tool, arguments)).content[0].text


async def runs_native_rounds(client):
    assert client.protocol_version == "2026-07-28"
    first = await client.session.call_tool("wizard", allow_input_required=True)
    assert list(first.input_requests) == ["name"]
    assert await said(client, "wizard") == WELCOME


async def cannot_ask_directly(client):
    result = await client.call_tool("ask_directly")
    assert result.is_error
    assert "not supported in stateless mode" in result.content[0].text


async def tool_names(client):
    return [tool.name for tool in (await client.session.list_tools()).tools]


async def test_modern_and_stateful_is_native():
    async with connect(stdio()) as client:
        await runs_native_rounds(client)
        first = await client.session.call_tool("connect_account", allow_input_required=True)
        async with httpx.AsyncClient(**PLAIN_HTTP) as http:
            assert "Connect</button>" in (await http.get(first.input_requests["account"].params.url)).text
        # As on the C# SDK, a request in mid-call becomes a round, whose state works once.
        asked = await client.session.call_tool("ask_directly", allow_input_required=True)
        color = {"color": ElicitResult(action="accept", content={"color": "red"})}
        retry = {"input_responses": color, "request_state": asked.request_state}
        assert "is red" in (await client.session.call_tool("ask_directly", **retry)).content[0].text
        with pytest.raises(MCPError, match="requestState"):
            await client.session.call_tool("ask_directly", **retry)


async def test_modern_and_stateless_is_native(stateless_url):
    async with connect(stateless_url) as client:
        await runs_native_rounds(client)
        await cannot_ask_directly(client)


@pytest.mark.parametrize("transport", ["http", "sse", "stdio"])
async def test_legacy_and_stateful_is_resolved_after_a_fallback(stateful_url, transport):
    server = stdio("--mode", "stateful") if transport == "stdio" else stateful_url
    if transport == "sse":
        server = sse_client(stateful_url.replace("/mcp", "/sse"))
    async with connect(server) as client:
        assert client.protocol_version == "2025-11-25"
        assert await said(client, "wizard") == WELCOME
        assert await said(client, "close_support_ticket", ticketId=7) == "Closed ticket 7: completed"
        assert await said(client, "summarize", useTools=True) == "3 words"
        assert await said(client, "ask_directly") == "Your favorite color is r."
        assert (await client.get_prompt("release_notes")).messages[0].content.text.endswith("at users.")
        assert (await client.read_resource("greeting://people/Bo")).contents[0].text == "Bonjour, Bo!"


@pytest.mark.parametrize("transport", ["http", "stdio"])
async def test_legacy_and_stateless_gets_guidance_or_an_error(stateless_url, transport):
    server = stateless_url if transport == "http" else stdio("--mode", "stateless")
    async with connect(server, mode="legacy") as client:
        assert not client.server_capabilities.tools.list_changed
        assert "2026-07-28" in await said(client, "wizard")
        assert "Resend with `closeReason`" in await said(client, "close_support_ticket", ticketId=7)
        assert await said(client, "close_support_ticket", ticketId=7, closeReason="x") == "Closed ticket 7: x"
        await cannot_ask_directly(client)
        with pytest.raises(MCPError, match="a stateless connection on 2025-11-25 cannot carry"):
            await client.call_tool("confirm")


@pytest.mark.parametrize("revision", ["2026-07-28", "2099-01-01"])
def test_stateful_mode_lists_only_legacy_revisions(stateful_url, revision):
    request = {"jsonrpc": "2.0", "id": "a", "method": "server/discover"}
    reply = httpx.post(
        stateful_url,
        json=request,
        headers={"MCP-Protocol-Version": revision},
        **PLAIN_HTTP,
    )
    error = reply.json()["error"]
    assert (reply.status_code, reply.json()["id"], error["code"]) == (400, "a", -32022)
    assert error["data"] == {"supported": LEGACY, "requested": revision}


def test_the_older_transport_needs_sessions_and_a_local_origin(stateless_url, stateful_url):
    with httpx.Client(**PLAIN_HTTP, headers={"Origin": "https://example.com"}) as http:
        assert http.get(stateless_url.replace("/mcp", "/sse")).status_code == 404
        assert http.get(stateful_url.replace("/mcp", "/sse")).status_code == 403
        assert http.post(stateful_url, headers={"MCP-Protocol-Version": "2026-07-28"}).status_code == 403


async def test_the_resolver_stops_after_ten_rounds(stateful_url):
    asked = []

    async def never_presses_connect(context, params):
        asked.append(params.elicitation_id)
        return types.ElicitResult(action="accept")

    async with Client(stateful_url, elicitation_callback=never_presses_connect) as client:
        assert await said(client, "deferred", steps=10) == "Completed step 10"
        with pytest.raises(MCPError, match="after 10 rounds"):
            await client.call_tool("connect_account")
    assert len(set(asked)) == len(asked) == 10


async def test_the_asks_of_one_round_are_open_at_once(stateful_url):
    all_three = asyncio.Barrier(3)

    def held(callback):
        async def answer(*arguments):
            await all_three.wait()
            return await callback(*arguments)

        return answer

    async with Client(
        stateful_url,
        elicitation_callback=held(fill_in),
        sampling_callback=held(sample),
        list_roots_callback=held(list_roots),
        read_timeout_seconds=30,
    ) as client:
        assert await said(client, "plan_release") == "Release 2.0: Short.\nRoots: file:///project"


async def test_an_undeclared_or_failed_ask_is_named(stateful_url):
    async def refuse(context):
        return types.ErrorData(code=-1, message="No roots today")

    async with Client(stateful_url, list_roots_callback=refuse) as client:
        with pytest.raises(MCPError, match=r"did not declare .*: elicitation\.form"):
            await client.call_tool("wizard")
        with pytest.raises(MCPError, match="answered roots/list with error -1: No roots today"):
            await client.call_tool("list_roots")


async def test_a_modern_listener_hears_of_the_extra_tool(stateless_url):
    async with connect(stateless_url) as client, client.listen(tools_list_changed=True) as events:
        for listed in (True, False):
            await client.call_tool("toggle_extra_tool")
            await anext(events)
            assert ("extra_tool" in await tool_names(client)) == listed
        with pytest.raises(MCPError, match="Unknown tool"):
            await client.call_tool("extra_tool")


async def test_a_legacy_session_hears_of_another_clients_toggle(stateful_url):
    heard = asyncio.Queue()
    events = sse_client(stateful_url.replace("/mcp", "/sse"))
    async with connect(events, message_handler=heard.put) as client, connect(stateful_url) as other:
        assert client.server_capabilities.tools.list_changed
        for listed in (True, False):
            await other.call_tool("toggle_extra_tool")
            assert (await heard.get()).method == "notifications/tools/list_changed"
            assert ("extra_tool" in await tool_names(client)) == listed


async def test_the_usual_sdk_server_speaks_stdio():
    async with connect(stdio(program=["tests/servers/sdk_wizard.py"])) as client:
        assert await said(client, "resolve_wizard") == WELCOME
