"""Whole conversations, driven by the official SDK's client."""

import base64
import io
import json
import wave

import pytest

from tests.support.sdk_client import connect

pytestmark = [pytest.mark.anyio, pytest.mark.filterwarnings("ignore::mcp.MCPDeprecationWarning")]


@pytest.mark.parametrize(
    ("tool", "arguments", "text"),
    [
        ("wizard", {}, "Welcome, Ada! You are 36 years old."),
        ("answer", {"question": "What?"}, "You answered: A bridge"),
        ("deferred", {"steps": 2}, "Completed step 2"),
        ("close_support_ticket", {"ticketId": 7}, "Closed ticket 7: completed"),
        ("close_support_ticket", {"ticketId": 7, "closeReason": "spam"}, "Closed ticket 7: spam"),
        ("confirm", {}, "Confirmed."),
        ("all_fields", {}, '{"nickname": "Ada", "seats": 2, "rating": 3.5, "subscribe": true'),
        ("summarize", {}, "Short."),
        ("summarize", {"useTools": True}, "3 words"),
        ("list_roots", {}, '{"roots": ["file:///project"]}'),
        ("plan_release", {}, "Release 2.0: Short.\nRoots: file:///project"),
        ("transfer", {"to": "Bo", "amount": 5, "region": "us"}, "Sent 5.00 to Bo in us. Receipt "),
    ],
)
async def test_tool_runs_to_its_result(playground_url, tool, arguments, text):
    async with connect(playground_url) as client:
        await client.list_tools()
        result = await client.call_tool(tool, arguments)
    assert not result.is_error
    assert result.content[0].text.startswith(text)


@pytest.mark.parametrize("tool", ["wizard", "resolve_wizard"])
async def test_usual_sdk_server_runs_the_same_wizard(sdk_wizard_url, tool):
    async with connect(sdk_wizard_url) as client:
        first = await client.session.call_tool(tool, allow_input_required=True)
        result = await client.call_tool(tool)
    assert first.request_state.startswith("v1.")
    assert result.content[0].text == "Welcome, Ada! You are 36 years old."


async def test_prompt_resource_and_template_ask_first(playground_url):
    async with connect(playground_url) as client:
        prompt = await client.get_prompt("release_notes", {"version": "2.0"})
        report = await client.read_resource("vault://report")
        greeting = await client.read_resource("greeting://people/Zo%C3%AB")
    assert prompt.messages[0].content.text == "Write release notes for 2.0, aimed at users."
    assert report.contents[0].text.endswith("Opened for: audit")
    assert (report.ttl_ms, report.cache_scope) == (0, "private")
    assert greeting.contents[0].text == "Bonjour, Zoë!"


async def test_slow_report_works_once_and_returns_every_kind_of_content(playground_url):
    progress, logs = [], []

    async def on_progress(done, total, message):
        progress.append((done, total))

    async def on_log(params):
        logs.append(params.data)

    async with connect(playground_url, logging_callback=on_log, log_level="info") as client:
        assert client.server_capabilities.logging is not None
        result = await client.call_tool("slow_report", {"steps": 2, "delay": 0}, None, on_progress)
    assert progress == [(1, 2), (2, 2)]
    assert logs == ["Reading part 1", "Reading part 2"]
    kinds = [block.type for block in result.content]
    assert kinds == ["text", "image", "audio", "resource", "resource_link", "text"]
    assert json.loads(result.content[-1].text) == result.structured_content == {"title": "Q3", "steps": 2}
    assert base64.b64decode(result.content[1].data).startswith(b"\x89PNG")
    with wave.open(io.BytesIO(base64.b64decode(result.content[2].data))) as sound:
        assert sound.getnframes() == 2000
