"""Progress and logs before a question, then a result with every kind of content."""

import asyncio
import base64
import io
import json
import math
import struct
import wave
import zlib

import mcp_types as types

from inspector.playground import asks
from inspector.playground.examples import documents
from inspector.playground.rounds import Call, InputRequired, require_declared, tool
from inspector.playground.state import is_retry

# A small picture and a short sound, as base64.


def bar_chart_png(bars: int) -> str:
    """Rising blue bars on white."""
    width, height = 240, 80
    blue, white = bytes([59, 110, 220]), bytes([255, 255, 255])

    def pixel(x: int, y: int) -> bytes:
        bar, offset = divmod(x * bars / width, 1)
        return blue if 0.1 <= offset < 0.9 and height - y <= height * (bar + 1) / bars else white

    rows = b"".join(b"\0" + b"".join(pixel(x, y) for x in range(width)) for y in range(height))
    header = struct.pack(">IIBBBBB", width, height, 8, 2, 0, 0, 0)
    chunks = _chunk(b"IHDR", header) + _chunk(b"IDAT", zlib.compress(rows)) + _chunk(b"IEND", b"")
    return base64.b64encode(b"\x89PNG\r\n\x1a\n" + chunks).decode()


def _chunk(kind: bytes, data: bytes) -> bytes:
    return struct.pack(">I", len(data)) + kind + data + struct.pack(">I", zlib.crc32(kind + data))


def chime_wav() -> str:
    """A quarter of a second of a fading tone."""
    rate, frames, pitch = 8000, 2000, 660
    samples = bytes(
        round(128 + 60 * (1 - frame / frames) * math.sin(math.tau * pitch * frame / rate))
        for frame in range(frames)
    )
    file = io.BytesIO()
    with wave.open(file, "wb") as sound:
        sound.setnchannels(1)
        sound.setsampwidth(1)
        sound.setframerate(rate)
        sound.writeframes(samples)
    return base64.b64encode(file.getvalue()).decode()


# Progress and logs before a question, then a result with every kind of content.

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
        types.ImageContent(data=bar_chart_png(steps), mime_type="image/png"),
        types.AudioContent(data=chime_wav(), mime_type="audio/wav"),
        types.EmbeddedResource(resource=table),
        types.ResourceLink(uri=vault.uri, name=vault.name, mime_type=vault.mime_type),
        types.TextContent(text=json.dumps(structured, ensure_ascii=False)),
    ]
    known = [block for block in blocks if _ADDED_IN.get(block.type, "") <= revision]
    return types.CallToolResult(content=known, structured_content=structured)
