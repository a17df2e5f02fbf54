"""Recordings as other tools write them."""

import json
from datetime import UTC, datetime, timedelta
from pathlib import Path

from tests.support.records import accept

URL = "http://127.0.0.1:8000/mcp"
SAMPLES = Path(__file__).parent.parent / "files/foreign"


def sample(kind):
    return (SAMPLES / f"inspector-{kind}-export.json").read_bytes()


def rpc(request_id=None, method=None, **members):
    named = {"id": request_id, "method": method}
    return {"jsonrpc": "2.0"} | {key: value for key, value in named.items() if value is not None} | members


def question(request_id, field):
    schema = {"type": "object", "properties": {field: {"type": "string"}}}
    return rpc(request_id, "elicitation/create", params={"message": f"{field}?", "requestedSchema": schema})


def result(request_id, text):
    return rpc(request_id, result={"content": [{"type": "text", "text": text}]})


def call(request_id, **params):
    return rpc(request_id, "tools/call", params={"name": "wizard", **params})


# Both sides use the id 1, as they do in real sessions.
LEGACY = [
    ("client", rpc(0, "initialize", params={"capabilities": {}, "clientInfo": {"name": "editor"}})),
    ("server", rpc(0, result={"protocolVersion": "2025-06-18", "serverInfo": {"name": "old"}})),
    ("client", call(1)),
    ("server", question(0, "name")),
    ("client", rpc(0, result=accept(name="Zoë"))),
    ("server", question(1, "city")),
    ("client", rpc(1, result=accept(city="Oslo"))),
    ("server", result(1, "Welcome")),
]


def lines(messages):
    return "".join(json.dumps(each, ensure_ascii=False) + "\n" for each in messages).encode()


def events(*messages):
    return "".join(f"event: message\r\ndata: {json.dumps(each)}\r\n\r\n" for each in messages)


def entry(second, sent, got="", *, seconds=0.1, status=200, url=URL, headers=(), answered=()):
    """Text that is not empty is an event stream."""
    kind = "text/event-stream" if got and isinstance(got, str) else "application/json"
    request = {"method": "POST" if sent else "GET", "url": url, "headers": _listed(headers)}
    return {
        "startedDateTime": (datetime(2026, 8, 1, tzinfo=UTC) + timedelta(seconds=second)).isoformat(),
        "time": seconds * 1000,
        "request": request | ({"postData": {"text": json.dumps(sent)}} if sent else {}),
        "response": {
            "status": status,
            "headers": _listed(answered),
            "content": {"mimeType": kind, "text": got if isinstance(got, str) else json.dumps(got)},
        },
    }


def _listed(headers):
    return [{"name": name, "value": value} for name, value in dict(headers).items()]


def har(*entries):
    return json.dumps({"log": {"version": "1.2", "entries": entries}}, indent=1).encode()


def legacy_entries(questions_on="post", session="s1"):
    hello, greeting, asked, first, name, second, city, done = (message for _, message in LEGACY)
    if questions_on == "sse":
        stream = f"event: endpoint\ndata: /messages?s={session}\n\n" + events(greeting, first, second, done)
        posts = enumerate((hello, asked, name, city), 1)
        url = f"http://127.0.0.1:8000/messages?s={session}"
        return [entry(0, None, stream, seconds=60), *(entry(n, m, status=202, url=url) for n, m in posts)]
    inside = {"headers": {"Mcp-Session-Id": session}}
    on_post = questions_on == "post"
    return [
        entry(0, hello, greeting, answered={"mcp-session-id": session}),
        entry(1, None, ": open\n\n" if on_post else events(first, second), seconds=60, **inside),
        entry(2, asked, events(first, second, done) if on_post else done, seconds=9, **inside),
        entry(5, name, status=202, **inside),
        entry(8, city, status=202, **inside),
    ]


def every_kind():
    return {
        "network": sample("network"),
        "protocol": sample("protocol"),
        "har": har(*legacy_entries("get")),
        "lines": lines(message for _, message in LEGACY),
    }
