"""Servers that put markup into every string, and a way to see whether any of it came alive."""

import json
import sys
from html.parser import HTMLParser
from itertools import count

from tests.support.scripted import asks, error, form, http, notification

# It leaves attributes, comments, text boxes and CDATA. It starts with a tag, as much text is clipped.
TAGS = "<mark-up mark-up>\"' mark-up=1 --></textarea></title></style>]]><mark-up>"
MARKUP = (
    TAGS + " &amp; {{7*7}} [red]x[/red] $(touch ran) `touch ran`;\x1b]0;t\x07\x9b2J\u202e\r\nend %%{init}"
)
SCRIPT_URL = "javascript:mark-up"


def marked(place):
    return f"{place}{MARKUP}"


def described(place, **more):
    texts = {key: marked(f"{place}-{key}") for key in ("name", "title", "description")}
    return texts | {"icons": [{"src": SCRIPT_URL}], "_meta": {MARKUP: MARKUP}} | more


FIELDS = {
    marked("field"): {
        "type": "string",
        "title": marked("label"),
        "description": marked("hint"),
        "default": MARKUP,
    },
    marked("typed"): {"type": "string", "default": TAGS, "format": MARKUP, "pattern": TAGS},
    "pick": {"type": "string", "enum": [marked("enum")], "enumNames": [marked("enum-name")]},
    "titled": {"type": "string", "oneOf": [{"const": MARKUP, "title": marked("option")}]},
    "many": {"type": "array", "title": MARKUP, "items": {"type": "string", "enum": [marked("tick")]}},
    "odd": {"anyOf": [{"type": "number", "title": marked("mode")}, {"type": MARKUP}, {"type": "boolean"}]},
}
SCHEMA = {"type": "object", "properties": FIELDS}
TOOL = described("tool", inputSchema=SCHEMA, annotations={"title": MARKUP})
PROMPT = described("prompt", arguments=[described("argument")])
RESOURCE = described("resource", uri=marked("javascript:uri"), mimeType=MARKUP)
INFO = described("server", version=marked("version"), websiteUrl=SCRIPT_URL)
BLOCKS = [
    {"type": "text", "text": marked("result")},
    {"type": "image", "data": MARKUP, "mimeType": f"image/png{MARKUP}"},
    {"type": "audio", "data": "AAAA", "mimeType": f"audio/wav{MARKUP}"},
    RESOURCE | {"type": "resource_link"},
    {"type": "resource_link", "name": MARKUP, "uri": f"http://127.0.0.1/{TAGS}"},
    {"type": "resource", "resource": {"uri": SCRIPT_URL, "mimeType": "text/html", "text": MARKUP}},
    {"type": MARKUP},
]
FORM = form(marked("message"), **FIELDS)
SAMPLING = {
    "messages": [{"role": MARKUP, "content": BLOCKS}],
    "systemPrompt": marked("system"),
    "maxTokens": 1,
    "modelPreferences": {"hints": [{"name": MARKUP}]},
    "tools": [TOOL],
}
OTHER_ASKS = {
    "url": {"method": "elicitation/create", "params": {"mode": "url", "message": MARKUP, "url": SCRIPT_URL}},
    "link": {
        "method": "elicitation/create",
        "params": {"mode": "url", "message": MARKUP, "url": f"http://127.0.0.1/{marked('url')}"},
    },
    "sampling": {"method": "sampling/createMessage", "params": SAMPLING},
    "unknown": {"method": marked("method"), "params": {MARKUP: MARKUP}},
}
STATE = json.dumps({marked("state-name"): marked("state")})
TASK = {"taskId": marked("task"), "statusMessage": marked("status"), "createdAt": MARKUP, "pollIntervalMs": 1}
STDIO = (sys.executable, "-c", f"import sys; print({marked('stdout')!r}); sys.exit({marked('stderr')!r})")
# Every result differs, so that replays have something to report.
_CALLS = count()


def script(server):
    """The argument `case` picks what a call does."""
    greeting = {
        "resultType": "complete",
        "supportedVersions": ["2026-07-28", MARKUP],
        "capabilities": {"tools": {}, "prompts": {}, "resources": {}, "extensions": {MARKUP: {}}},
        "instructions": marked("instructions"),
        "_meta": {"io.modelcontextprotocol/serverInfo": INFO},
    }
    server.on("server/discover", greeting)
    templates = [described("template", uriTemplate=f"a://{{id}}/{TAGS}")]
    server.on("resources/templates/list", {"resultType": "complete", "resourceTemplates": templates})
    failed = {"status": "failed", "error": {"code": 1, "message": marked("task-error")}}
    server.on("tasks/get", {"resultType": "complete"} | TASK | failed)
    server.on("tools/call", _reply)


def _reply(request):
    match request.params.get("arguments", {}).get("case"):
        case "asks":
            return asks(MARKUP, **OTHER_ASKS)
        case "error":
            return error(-32603, marked("error"), **{MARKUP: MARKUP})
        case "page":
            return http(marked("body"), 502, f"text/html{TAGS}", X_Note=f"header{TAGS}")
        case "task":
            return {"resultType": "task", "status": "working"} | TASK
    if "inputResponses" not in request.params:
        return asks(STATE, **{marked("ask"): FORM})
    log = notification("notifications/message", level=MARKUP, logger=MARKUP, data=marked("log"))
    own = {marked("structured"): marked("x" * next(_CALLS))}
    result = {"resultType": "complete", "content": BLOCKS, "structuredContent": own}
    return [log, request.progress(1, message=marked("progress")), notification(MARKUP), result]


class Document(HTMLParser):
    """`alive` lists what the markup became other than text."""

    def __init__(self, html):
        super().__init__()
        self.alive, self.links, self.text = [], [], ""
        self.feed(html)

    def handle_starttag(self, tag, attrs):
        if "mark-up" in tag:
            self.alive.append(tag)
        for name, value in ((name, value or "") for name, value in attrs):
            is_address = name in ("href", "src", "action", "hx-get", "hx-post")
            is_code = name.startswith(("on", "hx-on")) or name in ("style", "srcdoc", "hx-vals", "hx-trigger")
            if "mark-up" in name or (is_code and "mark-up" in value):
                self.alive.append(f"<{tag} {name}>")
            if is_address and value.strip().lower().startswith("javascript:"):
                self.alive.append(f"<{tag} {name}={value}>")
            if name in ("href", "hx-get") and value.startswith("/"):
                self.links.append(value)

    def handle_data(self, data):
        self.text += data
        if self.cdata_elem in ("script", "style") and "mark-up" in data:
            self.alive.append(self.cdata_elem)
