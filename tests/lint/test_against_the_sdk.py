"""Wherever the official Python client fails or hangs on a damaged reply, a finding names the place."""

import json
import logging
import os
import random
from copy import deepcopy

import anyio
import mcp_types as types
import pytest
from mcp import Client

from inspector.client.connecting import ConnectError
from inspector.lint import connection_findings, round_findings
from inspector.protocol.model import Call, Draft
from inspector.protocol.reading import outcome
from tests.support.records import recording
from tests.support.scripted import SSE_HEAD, asks, done, form, http, scripted

pytestmark = pytest.mark.anyio

SEED = 12
# For each sound reply. `MRTR_DAMAGES=100000` tries them all.
DAMAGES = int(os.environ.get("MRTR_DAMAGES", "7"))
GONE = object()
ODD = (GONE, None, True, -1, 1.5, "x", [], ["x"], [7], {}, {"x": 7})

HINTS = {"resultType": "complete", "ttlMs": 0, "cacheScope": "private"}
ICONS = [{"src": "https://example.com/a.png", "mimeType": "image/png", "sizes": ["any"], "theme": "dark"}]
NAMED = {"name": "t", "title": "T", "description": "D", "icons": ICONS}
META = {"_meta": {"io.modelcontextprotocol/serverInfo": NAMED | {"version": "1"}}}
NOTES = {"annotations": {"audience": ["user"], "priority": 1, "lastModified": "2026-01-02T03:04:05Z"}}
TEXT = {"type": "text", "text": "Hi", "_meta": {}} | NOTES
BLOB = {"uri": "file:///a", "mimeType": "image/png", "blob": "AAAA", "_meta": {}}
RESOURCE = {"uri": "file:///a", "mimeType": "text/plain", "size": 1} | NAMED | NOTES
BLOCKS = [
    TEXT,
    {"type": "image", "data": "AAAA", "mimeType": "image/png"},
    {"type": "resource_link"} | RESOURCE,
    {"type": "resource", "resource": BLOB},
]
OUTPUT = {
    "type": "object",
    "properties": {
        "n": {"$ref": "#/$defs/N"},
        "all": {"type": "array", "items": {"enum": [1]}, "maxItems": 2},
    },
    "required": ["n"],
    "$defs": {"N": {"anyOf": [{"type": "integer", "minimum": 0}]}},
}
TOOL = NAMED | {"inputSchema": {"type": "object", "properties": {}}, "annotations": {"readOnlyHint": True}}
STRUCTURED = done(structuredContent={"n": 1, "all": [1]})
FORM = form(
    "?",
    name={"type": "string", "title": "Name", "minLength": 1, "format": "email"},
    age={"type": "integer", "minimum": 0, "default": 1},
    tags={"type": "array", "items": {"type": "string", "enum": ["a"]}},
)
FORM["params"]["requestedSchema"]["required"] = ["name"]
URL = {
    "method": "elicitation/create",
    "params": {"mode": "url", "message": "?", "url": "https://example.com/"},
}
SAMPLING = {
    "messages": [
        {"role": "user", "content": TEXT},
        {"role": "assistant", "content": [{"type": "tool_use", "id": "1", "name": "t", "input": {}}]},
        {
            "role": "user",
            "content": [{"type": "tool_result", "toolUseId": "1", "content": [], "isError": False}],
        },
    ],
    "maxTokens": 9,
    "systemPrompt": "S",
    "modelPreferences": {"hints": [{"name": "m"}], "costPriority": 1},
    "tools": [TOOL],
    "toolChoice": {"mode": "auto"},
}
GREETING = {"supportedVersions": ["2026-07-28"], "instructions": "I"} | {
    "capabilities": {"tools": {"listChanged": False}, "prompts": {}, "resources": {}, "logging": {}}
}

# The replies of a sound server, by method.
USUAL = {
    "server/discover": HINTS | GREETING,
    "tools/list": HINTS | {"tools": [TOOL]},
    "prompts/list": HINTS | {"prompts": [NAMED | {"arguments": [{"name": "a", "required": False}]}]},
    "resources/list": HINTS | {"resources": [RESOURCE]},
    "resources/templates/list": HINTS | {"resourceTemplates": [NAMED | {"uriTemplate": "file:///{a}"}]},
    "tools/call": STRUCTURED,
    "prompts/get": {
        "resultType": "complete",
        "description": "D",
        "messages": [{"role": "user", "content": TEXT}],
    },
    "resources/read": HINTS | {"contents": [BLOB, {"uri": "file:///b", "text": "B"}]},
}
SOUND = {method: (method, result) for method, result in USUAL.items()} | {
    "blocks": ("tools/call", done(content=BLOCKS, isError=False) | META),
    "form": ("tools/call", asks("s", q=FORM)),
    "url and roots": ("tools/call", asks(q=URL, r={"method": "roots/list", "params": {"_meta": {}}})),
    "sampling": ("tools/call", asks(q={"method": "sampling/createMessage", "params": SAMPLING})),
    "output schema": (
        "tools/list",
        HINTS | {"tools": [{"name": "t", "inputSchema": {"type": "object"}, "outputSchema": OUTPUT}]},
    ),
}
CALLS = {"prompts/get": {"name": "t"}, "resources/read": {"uri": "file:///a"}, "tools/call": {"name": "t"}}


def places(value, path=()):
    inside = value.items() if isinstance(value, dict) else enumerate(value) if isinstance(value, list) else ()
    for step, item in inside:
        yield (*path, step)
        yield from places(item, (*path, step))


def damaged(message, path, odd):
    holder = message = json.loads(json.dumps(message))
    for step in path[:-1]:
        holder = holder[step]
    if odd is GONE:
        del holder[path[-1]]
    else:
        holder[path[-1]] = deepcopy(odd)
    return message


async def agree(context, params):
    return types.ElicitResult(action="decline")


async def sample(context, params):
    return types.CreateMessageResult(role="assistant", model="m", content=types.TextContent(text="Hi"))


async def roots(context):
    return types.ListRootsResult(roots=[])


async def sdk_failure(url, method):
    """Empty when the official client gets through."""
    callbacks = {"elicitation_callback": agree, "sampling_callback": sample, "list_roots_callback": roots}
    try:
        with anyio.fail_after(2):
            async with Client(url, **callbacks) as client:
                steps = {
                    "prompts/list": client.list_prompts,
                    "resources/list": client.list_resources,
                    "resources/templates/list": client.list_resource_templates,
                    "prompts/get": lambda: client.get_prompt("t"),
                    "resources/read": lambda: client.read_resource("file:///a"),
                }
                await steps.get(method, lambda: client.call_tool("t"))()
    except Exception as error:
        while isinstance(error, ExceptionGroup):
            error = error.exceptions[0]
        return repr(error)[:300]
    return ""


async def our_findings(url, method):
    call = Call(method, CALLS[method]) if method in CALLS else Call("tools/call", CALLS["tools/call"])
    async with recording(None, url) as client:
        conversation = client.conversation(last := await client.send(Draft(call)))
        found = [each for round in conversation.rounds for each in round_findings(conversation, round)]
        found += connection_findings(client.session.connection)
    return [each for each in found if each.severity != "info"], outcome(last)


@pytest.fixture(scope="module")
def server():
    logging.disable()
    with scripted() as running:
        yield running
    logging.disable(logging.NOTSET)


def serve(server, method, reply):
    """A retry is always answered soundly."""
    for each, result in USUAL.items():
        server.on(each, result)
    server.on(
        method,
        lambda request: (
            USUAL[method] if request.params.keys() & {"inputResponses", "requestState"} else reply(request)
        ),
    )


def names(finding, path):
    """It points at the damaged place, into it, or at what holds it. Or at what depends on that schema."""
    at, damage = finding.pointer.split("/")[1:], [str(step).replace("/", "~1") for step in path]
    if "outputSchema" in path and finding.rule in ("output-schema-broken", "tool-schema-ref-dangling"):
        return True
    # A member's damage can show in its siblings: without `mode`, a URL ask is a form that lacks its schema.
    return bool(at) and (at == damage[: len(at)] or at[: len(damage) - 1] == damage[:-1])


@pytest.mark.parametrize("name", SOUND)
async def test_a_damaged_member(server, name):
    method, result = SOUND[name]
    serve(server, method, lambda _: result)
    assert (await sdk_failure(server.url, method), (await our_findings(server.url, method))[0]) == ("", [])
    every = [(path, odd) for path in places({"result": result}) for odd in ODD]
    random.Random(SEED).shuffle(every)
    refused, missed = 0, []
    for path, odd in every[:DAMAGES]:
        serve(
            server,
            method,
            lambda request, path=path, odd=odd: http(damaged(request.response(result), path, odd)),
        )
        if failure := await sdk_failure(server.url, method):
            refused += 1
            try:
                found, _ = await our_findings(server.url, method)
            except ConnectError:
                # We are stopped too, and quote the reply.
                assert method == "server/discover"
                continue
            if not any(names(each, path) for each in found):
                missed.append((path, odd, failure, [each.rule for each in found]))
    print(f"{name}: the SDK refused {refused} of {len(every[:DAMAGES])}")
    assert missed == []
    assert refused


def event(message, name="message"):
    return f"event: {name}\ndata: {message if isinstance(message, str) else json.dumps(message)}\n\n".encode()


def without(message, name):
    return damaged(message, (name,), GONE)


# How a sound response may be sent wrongly, and the rule that says so of a call.
CARRIED = {
    "plain text": (lambda sound: http(sound, content_type="text/plain"), "reply-content-type"),
    "status 500": (lambda sound: http(sound, 500), "result-status"),
    "status 202": (lambda sound: http(sound, 202), "result-status"),
    "no jsonrpc": (lambda sound: http(without(sound, "jsonrpc")), "message-malformed"),
    "jsonrpc 1": (lambda sound: [SSE_HEAD, event(sound | {"jsonrpc": "1.0"})], "message-malformed"),
    "no id": (lambda sound: http(without(sound, "id")), "response-id-wrong"),
    "other id": (lambda sound: http(sound | {"id": "other"}), "response-id-wrong"),
    "named event": (lambda sound: [SSE_HEAD, event(sound, "result")], "reply-event-named"),
    "other event first": (lambda sound: [SSE_HEAD, event("working"), event(sound)], "message-malformed"),
    "no body": (lambda sound: http(status=202), "response-missing"),
    "not JSON": (lambda sound: http(repr(sound)), "response-missing"),
    "bare result": (lambda sound: http(sound["result"]), "response-missing"),
    "batch": (lambda sound: http([sound]), "response-missing"),
}


@pytest.mark.parametrize("way", CARRIED)
async def test_a_sound_result_that_is_sent_wrongly(server, way):
    carry, rule = CARRIED[way]
    serve(server, "tools/call", lambda request: carry(request.response(STRUCTURED)))
    assert await sdk_failure(server.url, "tools/call")
    assert [each.rule for each in (await our_findings(server.url, "tools/call"))[0]] == [rule]
