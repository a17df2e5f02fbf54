"""The same wizard on each SDK, native and legacy, over HTTP and stdio."""

import sys
from dataclasses import dataclass

import pytest

from inspector.protocol.negotiation import mode
from inspector.protocol.reading import outcome
from inspector.protocol.revisions import MODERN
from inspector.protocol.summary import reply_text
from tests.interop.peers import FASTMCP_PYTHON, HERE, NODE
from tests.support.processes import ROOT, running
from tests.support.records import recording

pytestmark = pytest.mark.anyio


@dataclass(frozen=True)
class Peer:
    # It prints its URL, or serves stdio when it is given --stdio.
    command: tuple
    native_tool: str = "wizard"
    legacy_tool: str = "wizard"


PEERS = {
    "mcp": Peer((sys.executable, ROOT / "tests/servers/sdk_wizard.py"), legacy_tool="resolve_wizard"),
    "fastmcp": Peer((FASTMCP_PYTHON, HERE / "fastmcp_wizard.py"), legacy_tool="elicit_wizard"),
    "typescript": Peer((NODE, HERE / "typescript_wizard.mjs")),
}


@pytest.fixture(scope="module", params=PEERS)
def peer(request):
    return PEERS[request.param]


@pytest.fixture(scope="module")
def url(peer):
    with running(*peer.command) as server:
        yield server.url


@pytest.mark.parametrize("protocol", ["auto", "2025-11-25", "2025-06-18"])
@pytest.mark.parametrize("transport", ["http", "stdio"])
async def test_the_wizard(peer, url, transport, protocol, tmp_path):
    native = protocol == "auto"
    where = {"url": url} if transport == "http" else {"command": (*map(str, peer.command), "--stdio")}
    async with recording(tmp_path, protocol=protocol, **where) as client:
        connection = client.session.connection
        assert (connection.transport, connection.revision) == (transport, MODERN if native else protocol)
        assert mode(connection) == ("native MRTR" if native else "legacy, stateful")

        first = await client.call(peer.native_tool if native else peer.legacy_tool)
        assert [ask.message for ask in outcome(first).asks] == ["What is your name?"], reply_text(first)
        second = await client.answer(first, name="Ada")
        assert [ask.message for ask in outcome(second).asks] == ["Hello, Ada. How old are you?"]
        last = await client.answer(second, age=36)

        assert reply_text(last) == "Welcome, Ada! You are 36 years old."
        assert [outcome(round).by_reply for round in (first, second)] == [not native] * 2
        assert len(client.conversation(last).path(last)) == 3
