import socket
from threading import Event

import pytest

from inspector.client import connecting, lists
from inspector.client.connecting import ConnectError
from inspector.client.sessions import Sessions
from inspector.errors import InputError
from inspector.flags import with_flags
from inspector.limits import Limits
from inspector.lint import connection_findings
from inspector.protocol.catalog import catalog
from inspector.protocol.model import PLAYGROUND_ID, Server
from inspector.protocol.revisions import META_CAPABILITIES
from tests.support.scripted import error, http, redirect, tool

pytestmark = pytest.mark.anyio

HINTS = {"resultType": "complete", "ttlMs": 0, "cacheScope": "private"}


async def connection_to(url, **settings):
    async with Sessions(Limits()) as sessions:
        return (await sessions.get(Server("test", url, **settings))).connection


def names_and_rules(connection):
    return [entry.name for entry in catalog(connection).entries], [
        each.rule for each in connection_findings(connection)
    ]


async def test_the_playground_starts_on_demand_and_lists_every_kind():
    playground = Server("playground", id=PLAYGROUND_ID)
    async with Sessions(Limits()) as sessions:
        session = await sessions.get(playground)
        assert await sessions.get(playground) is session
    assert sessions.current(playground) is None
    assert {entry.kind for entry in catalog(session.connection).entries} == {
        "tool",
        "prompt",
        "resource",
        "template",
    }
    assert connection_findings(session.connection) == []


async def test_changed_settings_make_a_new_connection(server):
    async with Sessions(Limits()) as sessions:
        for capabilities in ({"roots": {}}, {"roots": {}}, {}):
            await sessions.get(Server("test", server.url, capabilities=capabilities))
    declared = [request.params["_meta"][META_CAPABILITIES] for request in server.received("server/discover")]
    assert declared == [{"roots": {}}, {}]


@pytest.mark.parametrize("protocol", ["auto", "2026-07-28"])
async def test_a_refusal_that_lists_our_revision_is_retried_once(server, protocol):
    refusal = error(-32022, "Unsupported", 400, supported=["2026-07-28"])
    server.on(
        "server/discover", refusal, {"supportedVersions": ["2026-07-28"], "capabilities": {"tools": {}}}
    )
    connection = await connection_to(server.url, protocol=protocol)
    assert connection.revision == "2026-07-28"
    assert catalog(connection).find("tool", "echo")
    server.on("server/discover", refusal)
    with pytest.raises(ConnectError, match="-32022"):
        await connection_to(server.url, protocol=protocol)
    assert len(server.received("server/discover")) == 4


async def test_paging_continues_on_an_empty_cursor_and_stops_on_a_repeat(server):
    pages = [
        HINTS | {"tools": [tool(name)], "nextCursor": cursor}
        for name, cursor in (("a", ""), ("b", "p"), ("c", "p"))
    ]
    server.on("tools/list", *pages)
    assert names_and_rules(await connection_to(server.url)) == (["a", "b", "c"], ["list-cursor-repeated"])
    assert [request.params.get("cursor") for request in server.received("tools/list")] == [None, "", "p"]


async def test_the_limit_on_pages(server, monkeypatch):
    monkeypatch.setattr(lists, "LIST_PAGES", 4)
    server.on("tools/list", lambda request: HINTS | {"tools": [], "nextCursor": str(request.message["id"])})
    (finding,) = connection_findings(await connection_to(server.url))
    assert "limit of 4 pages" in finding.message


async def test_bad_entries_leave_the_others(server):
    entries = [
        tool("a"),
        None,
        {"name": 7},
        tool("bad", n={"x-mcp-header": ""}),
        {"name": "b", "inputSchema": 1},
    ]
    server.on("tools/list", HINTS | {"tools": entries})
    rules = [
        "list-entry-malformed",
        "list-entry-malformed",
        "tool-header-invalid",
        "tool-input-schema-invalid",
    ]
    assert names_and_rules(await connection_to(server.url)) == (["a", "b"], rules)


async def test_a_failed_page_keeps_the_earlier_ones(server):
    server.on("tools/list", HINTS | {"tools": [tool("a")], "nextCursor": "p"}, [])
    assert names_and_rules(await connection_to(server.url)) == (["a"], ["list-failed"])


@pytest.mark.parametrize(
    ("reply", "received", "advice"),
    [
        (http("Not Found", 404, "text/plain"), "HTTP 404", "end in /mcp"),
        (http({"error": "invalid_token"}, 401), "invalid_token", "Authorization"),
        (http("<h1>Bad gateway</h1>", 502, "text/html"), "Bad gateway", "its log"),
        (redirect("/login", 302), "/login", "307 and 308"),
        (error(-32022, "Unsupported", 400, supported=["2099-01-01"]), "-32022", "speaks 2099-01-01"),
        ({"supportedVersions": 7}, "no revision", "MCP endpoint"),
        (b"SSH-2.0\r\n\r\n", "connection broke", "MCP endpoint"),
        ([Event()], "silent", "did not answer"),
    ],
    ids=range(8),
)
async def test_a_failed_connection_is_explained(server, monkeypatch, reply, received, advice):
    if received == "silent":
        monkeypatch.setattr(connecting, "PROBE_SECONDS", 0.05)
    server.on("server/discover", reply)
    with pytest.raises(ConnectError) as failed:
        await connection_to(f"{server.url}?token=hunter22")
    assert failed.value.tried.startswith("server/discover by POST")
    assert failed.value.tried.endswith(f" to {server.url}?token=[secret:token]")
    assert received in failed.value.received
    assert advice in with_flags(failed.value.advice)


async def test_a_server_that_is_down():
    with socket.socket() as not_listening:
        not_listening.bind(("127.0.0.1", 0))
        with pytest.raises(ConnectError, match=r"(?s)connection refused.*server is running"):
            await connection_to(f"http://127.0.0.1:{not_listening.getsockname()[1]}/mcp")


async def test_https_to_a_plain_server(server):
    with pytest.raises(ConnectError, match="use http://"):
        await connection_to(server.url.replace("http:", "https:"))


@pytest.mark.parametrize("url", ["", "mcp", "file:///mcp", "http://", "http://[", "http://127.0.0.1:99999"])
async def test_a_bad_url(url):
    with pytest.raises(InputError, match="URL"):
        await connection_to(url)
