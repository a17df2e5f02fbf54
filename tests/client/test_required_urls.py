"""Error -32042 of 2025-11-25, from the official SDK: visit a URL, then call again."""

import pytest
from mcp.server.mcpserver import MCPServer
from mcp.shared.exceptions import UrlElicitationRequiredError
from mcp.types import ElicitRequestURLParams

import inspector
from inspector.client.profiles.wording import round_notes
from inspector.files.traces.files import write_trace
from inspector.protocol.model import Server
from inspector.protocol.revisions import META_CAPABILITIES
from inspector.serve.mock_replies.mock import Mock
from tests.support.mocks import META, send, text
from tests.support.scripted import error

VISIT = ElicitRequestURLParams(
    message="Connect your drive", url="https://example.com/go", elicitation_id="e1"
)


@pytest.fixture(scope="module")
def drive():
    calls, sdk = [], MCPServer("drive")

    @sdk.tool()
    def files() -> str:
        calls.append(None)
        if len(calls) % 2:
            raise UrlElicitationRequiredError([VISIT])
        return "3 files"

    with inspector.connect(sdk, protocol="2025-11-25") as server:
        yield server


def test_it_is_a_round_whose_accept_calls_again_and_whose_decline_sends_nothing(drive):
    first = drive.call("files")
    assert (first.status, first.ask.kind, first.ask.message) == ("input_required", "url", VISIT.message)
    with pytest.raises(inspector.InputError, match="a no is not sent"):
        first.decline()
    last = first.accept()
    assert (last.text, last.conversation.findings) == ("3 files", ())
    assert "inputResponses" not in str(last.conversation._tree.recorded.rounds[-1].frames[0].message)
    assert drive.replay(last.conversation).passed
    assert b'"version": 2,' in write_trace([last.conversation._tree.recorded])


def test_whether_a_client_that_declares_urls_calls_again_is_not_guessed(drive):
    with inspector.connect(drive.address, as_client="codex-0.151") as server:
        last = server.call("files").accept()
    recorded = last.conversation._tree.recorded
    (doubt,) = (each for each in round_notes(recorded, recorded.rounds[0]) if each.effect != "told")
    assert (last.text, doubt.effect, "-32042" in doubt.text) == ("3 files", "unknown", True)


def test_the_mock_serves_it_as_a_native_round(drive):
    mock = Mock([drive.call("files").accept().conversation._tree.recorded])
    call = {"name": "files", "_meta": META | {META_CAPABILITIES: {"elicitation": {"url": {}}}}}
    asked = send(mock, **call)
    assert asked["inputRequests"]["input-1"]["params"] == {
        "mode": "url",
        "message": VISIT.message,
        "url": VISIT.url,
    }
    answers = {"input-1": {"action": "accept"}}
    assert text(send(mock, **call, requestState=asked["requestState"], inputResponses=answers)) == "3 files"


def test_the_command_needs_consent(mrtr, drive):
    call = ("call", "files", "-t", drive.address, "--protocol", "2025-11-25")
    assert mrtr(*call, "--answer", "url-1=accept").stdout == "3 files\n"
    assert "--answer url-1=accept" in mrtr(*call, "--auto", code=1).stderr
    assert drive.call("files").text == "3 files"


@pytest.mark.anyio
async def test_the_page_offers_the_url(driver, drive):
    driver.saved = await driver.store.servers.save(Server("drive", drive.address, protocol="2025-11-25"))
    asking = await driver.record(name="files")
    assert "example.com" in await driver.page(asking)
    assert "3 files" in await driver.page(await driver.answer(asking))


def test_on_the_new_revision_it_stays_an_error(server):
    server.on("tools/call", error(-32042, "Visit", elicitations=[VISIT.model_dump(by_alias=True)]))
    with inspector.connect(server.url) as connected:
        assert connected.call("echo").status == "error"
