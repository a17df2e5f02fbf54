"""A secret goes in at one place, and is echoed in disguise at another. No export may hold a part of it."""

import asyncio
import base64
import html
import json
import re
import string
import textwrap
from dataclasses import replace
from urllib.parse import quote, quote_plus

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from inspector.app.sharing import FORMATS, prepared
from inspector.protocol.model import Frame
from inspector.strings import decode_base64
from tests.support.records import recording
from tests.support.scripted import asks, done, error, form, scripted

PIECE = 10
ENTRANCES = ("named answer", "described answer", "requested answer", "argument", "header", "environment")
ECHOES = ("state", "question", "result", "structured", "error", "stderr", "stderr lines", "notes")
DISGUISES = {
    "plain": str,
    "json": json.dumps,
    "json twice": lambda text: json.dumps(json.dumps({"got": text})),
    "repr": repr,
    "html": html.escape,
    "url": lambda text: quote(text, safe=""),
    "query": quote_plus,
    "hex": lambda text: text.encode().hex(),
    "base64": lambda text: base64.b64encode(text.encode()).decode(),
    "base64 of more": lambda text: base64.urlsafe_b64encode(f"user:{text};".encode()).decode().rstrip("="),
    "wrapped": lambda text: "\n        ".join(textwrap.wrap(f"ERROR bad value {text}", 28)),
    "boxed": lambda text: "\n".join(f"| {line:<24} |" for line in textwrap.wrap(f"refused {text}", 24)),
    "shortened": lambda text: f"input_value='{text[:15]}...{text[-14:]}'",
    "shortened and wrapped": lambda text: f"got {text[:15]}\n    ...{text[-14:-5]}\n    {text[-5:]}",
}


@st.composite
def secrets(draw):
    letters = draw(st.randoms(use_true_random=True)).choices(string.ascii_letters + string.digits, k=36)
    return "".join((*letters[:18], draw(st.sampled_from(["", "-", "+/=", "<&>", "'", "%"])), *letters[18:]))


def parts_in(data, secret):
    runs = [run[skip:] for run in re.findall(rb"[\w+/-]{8,}", data) for skip in range(4)]
    data += b"".join(decode_base64(run[: len(run) // 4 * 4].decode()) for run in runs)
    parts = (secret[at : at + PIECE].encode() for at in range(len(secret) - PIECE + 1))
    return [part for part in parts if part in data or part.hex().encode() in data]


async def recorded(server, secret, entrance, echo, told):
    name, field, message = {
        "named answer": ("apiKey", {}, "Go on?"),
        "described answer": ("value", {"description": "Your password"}, "Go on?"),
        "requested answer": ("value", {}, "Enter your access token"),
    }.get(entrance, ("colour", {}, "Go on?"))

    def at(place):
        return told if echo == place else "nothing"

    server.on(
        "tools/call",
        asks(first=form(message, **{name: {"type": "string", **field}})),
        asks(at("state"), second=form(at("question"))),
        error(-32000, told)
        if echo == "error"
        else done(at("result"), structuredContent={"a": at("structured")}),
    )
    settings = {"header": {"headers": (("X-Team", secret),)}, "environment": {"env": (("SETTING", secret),)}}
    async with recording(None, server.url, **settings.get(entrance, {})) as client:
        first = await client.call(**({"password": secret} if entrance == "argument" else {}))
        second = await client.answer(first, **{name: secret if "answer" in entrance else "red"})
        conversation = client.conversation(await client.answer(second))
        # As the transport and the store hand them over: masked, but not yet redacted.
        masker = client.session._board.masker
    lines = told.splitlines(keepends=True) if echo == "stderr lines" else [at("stderr")]
    log = [masker.hide_frame(Frame("server", line.encode(), stderr=True)) for line in lines]
    *earlier, last = conversation.rounds
    rounds = (*earlier, replace(last, frames=(*last.frames, *log)))
    return replace(conversation, rounds=rounds, notes=masker.hide_text(at("notes")))


@pytest.fixture(scope="module")
def server():
    with scripted() as started:
        yield started


@settings(max_examples=80)
@given(secrets(), st.sampled_from(ENTRANCES), st.sampled_from(ECHOES), st.sampled_from(sorted(DISGUISES)))
@example("0UAqFzWsDK4FrUMp48Y3tT3QDgAL47D1qXIa", "named answer", "stderr lines", "wrapped")
@example("0UAqFzWsDK4FrUMp48Y3tT3QDgAL47D1qXIa", "environment", "stderr lines", "boxed")
def test_no_export_holds_a_part_of_it(server, secret, entrance, echo, disguise):
    told = DISGUISES[disguise](secret)
    assert parts_in(told.encode(), secret)
    safe = prepared([asyncio.run(recorded(server, secret, entrance, echo, told))], True).conversations
    for name, format in FORMATS.items():
        assert parts_in(format.write(safe), secret) == [], name
