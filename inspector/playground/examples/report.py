"""Progress and logs before a question, then a result with every kind of content."""

import asyncio
import json

import mcp_types as types

from inspector.playground import asks
from inspector.playground.asking import require_declared
from inspector.playground.examples import documents, media
from inspector.playground.rounds import Call, InputRequired, tool
from inspector.playground.state import is_retry

_TITLE_FORM = asks.form(
    "The report is ready. What should it be called?",
    {"title": {"type": "string", "title": "Title", "minLength": 1, "default": "Weekly report"}},
)

# A client may reject a whole result for one kind of content that came after its revision.
_ADDED_IN = {"audio": "2025-03-26", "resource_link": "2025-06-18"}


@tool(
    "Sends progress and logs, asks for a title, and returns every kind of content.",
    {
        "steps": {"type": "integer", "description": "Steps", "minimum": 1, "maximum": 100, "default": 5},
        "delay": {
            "type": "number",
            "description": "Seconds per step",
            "minimum": 0,
            "maximum": 60,
            "default": 0.5,
        },
    },
    refusal="Report discarded.",
)
async def slow_report(call: Call) -> types.CallToolResult:
    steps, marker = call.arguments["steps"], "report-ready"
    # The state says that the slow part is done, so a retry does not repeat it.
    if not is_retry(call.state, marker):
        # Once progress has begun the response, an error can no longer set the HTTP status.
        require_declared(call.context, [_TITLE_FORM])
        await _work(call, steps)
    elif given := call.accepted("title", _TITLE_FORM):
        return _report(given["title"], steps, call.context.protocol_version)
    raise InputRequired({"title": _TITLE_FORM}, marker)


async def _work(call: Call, steps: int) -> None:
    session = call.context.session
    for step in range(1, steps + 1):
        await session.report_progress(step, steps, f"Step {step} of {steps}")
        await session.send_log_message("info", f"Reading part {step}", "slow_report", call.context.request_id)
        await asyncio.sleep(call.arguments["delay"])


def _report(title: str, steps: int, revision: str) -> types.CallToolResult:
    table = types.TextResourceContents(
        uri="report://steps.csv",
        mime_type="text/csv",
        text="step,status\n" + "".join(f"{step},done\n" for step in range(1, steps + 1)),
    )
    vault = documents.VAULT_REPORT.listing
    structured = {"title": title, "steps": steps}
    blocks: list[types.ContentBlock] = [
        types.TextContent(text=f"{title}: {steps} steps done."),
        types.ImageContent(data=media.bar_chart_png(steps), mime_type="image/png"),
        types.AudioContent(data=media.chime_wav(), mime_type="audio/wav"),
        types.EmbeddedResource(resource=table),
        types.ResourceLink(uri=vault.uri, name=vault.name, mime_type=vault.mime_type),
        types.TextContent(text=json.dumps(structured, ensure_ascii=False)),
    ]
    known = [block for block in blocks if _ADDED_IN.get(block.type, "") <= revision]
    return types.CallToolResult(content=known, structured_content=structured)
