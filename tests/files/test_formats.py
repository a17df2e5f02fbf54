import json
import re
from dataclasses import replace
from datetime import UTC, datetime
from html.parser import HTMLParser
from typing import get_args

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from inspector.app.sharing import FORMATS, export_trace, import_files, prepared
from inspector.errors import InputError
from inspector.files.foreign.reading import read_recording
from inspector.protocol.model import (
    Connection,
    Conversation,
    Failure,
    Frame,
    Http,
    RawEdit,
    Round,
    StateEdit,
)
from inspector.protocol.summary import reply_text, request_text
from inspector.protocol.wire.jsontext import dump
from inspector.store import Store
from tests.support.records import conversation_of, recording
from tests.support.scripted import asks, done, form

MARKUP = '</pre></title><img src=x onerror=a()>; end\n%%{init}%% #35; $$x$$ `&lt;\ud800"'


def export(format, *conversations):
    return FORMATS[format].write(prepared(conversations).conversations)


def saying(text):
    conversation = conversation_of(
        asks(state=text, q=form(text)), done(text), name=text, arguments={"a": text}
    )
    connection = replace(conversation.connections[0], server_name=text, address=text)
    return replace(conversation, notes=text, connections=(connection,))


class Page(HTMLParser):
    def __init__(self, data):
        super().__init__()
        self.tags, self.text = [], ""
        self.feed(data.decode())

    def handle_starttag(self, tag, attributes):
        self.tags.append((tag, [name for name, _ in attributes]))

    def handle_data(self, data):
        self.text += data


def test_markup_stays_text_in_html():
    page = Page(data := export("html", saying(MARKUP)))
    assert page.tags == Page(export("html", saying("plain"))).tags
    assert MARKUP.partition("\ud800")[0] in page.text
    assert not {"script", "link", "img"} & {tag for tag, _ in page.tags}
    assert b"default-src 'none'" in data


def test_syntax_stays_text_in_mermaid():
    lines = export("mermaid", saying(MARKUP)).decode().splitlines()
    assert len(lines) == len(export("mermaid", saying("plain")).splitlines()) == 8
    for line in lines[2:]:
        assert re.fullmatch(r"(#\d+;|[\w .,?!/“”…·])+", re.split(": | as ", line, maxsplit=1)[1])
    assert "#60;img src#61;x" in lines[-1]


@pytest.mark.anyio
@pytest.mark.parametrize(
    ("path", "revision"), [("/mcp", "auto"), ("/mcp", "2025-11-25"), ("/sse", "2024-11-05")]
)
async def test_har_imports_as_the_same_rounds(tmp_path, playground_url, path, revision):
    async with recording(tmp_path / "a", playground_url.replace("/mcp", path), protocol=revision) as client:
        first = await client.call("wizard")
        for name in ("Ada", "Grace") if revision == "auto" else ("Ada",):
            await client.answer(await client.answer(first, name=name), age=36)
        original = client.conversation(first)
    entries = json.loads(data := export("har", original))["log"]["entries"]
    posted = {entry["request"].get("postData", {}).get("text") for entry in entries}
    assert {round.frames[0].text for round in original.rounds} <= posted
    with Store(tmp_path / "b") as store:
        (imported,) = await import_files(store, [("wizard.har", data)])
        back = store.conversations.get(imported.id)

    def told(conversation):
        return [
            [(request_text(each), reply_text(each)) for each in branch.rounds]
            for branch in conversation.branches()
        ]

    assert told(back) == told(original)


def test_har_makes_up_no_http():
    with pytest.raises(InputError, match="ran over stdio"):
        export("har", conversation_of(done()))


TEXT = st.text(max_size=8)
VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False, allow_infinity=False) | TEXT,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(TEXT, inner, max_size=3),
    max_leaves=5,
)
HEADERS = st.lists(st.tuples(st.sampled_from(["id", "X-A", "Cookie"]), TEXT), max_size=2).map(tuple)
MESSAGES = st.one_of(
    VALUES,
    VALUES.map(lambda value: {"id": 1, "method": "tools/call", "params": {"arguments": {"pin": value}}}),
    VALUES.map(lambda value: {"id": 1, "result": asks(state=value, q=form("Who?"))}),
)
FRAMES = st.builds(
    Frame,
    st.sampled_from(["client", "server", "inspector"]),
    st.binary(max_size=12).map(lambda body: b"!" + body)
    | st.just(b"")
    | MESSAGES.map(lambda value: dump(value).encode()),
    st.datetimes(datetime(1971, 1, 1), datetime(2999, 1, 1), timezones=st.just(UTC)),
    st.none() | st.builds(Http, TEXT, TEXT, st.integers(0, 999), HEADERS),
    st.none() | HEADERS,
    st.sampled_from([None] * 12 + list(get_args(Failure))),
    st.sampled_from([False, False, False, True]),
)
EDITS = st.just(StateEdit()) | st.builds(StateEdit, VALUES) | st.builds(RawEdit, TEXT)


@st.composite
def trees(draw):
    rounds = []
    for number in range(draw(st.integers(1, 7))):
        parent = draw(st.sampled_from([None, *(each.id for each in rounds)]))
        frames, edits = draw(st.lists(FRAMES, min_size=1, max_size=3)), draw(st.lists(EDITS, max_size=1))
        on, guessed = draw(st.sampled_from("ab")), draw(st.booleans())
        rounds.append(Round(f"r{number}", "tree", parent, on, tuple(frames), tuple(edits), guessed=guessed))
    used = dict.fromkeys(each.connection_id for each in rounds)
    connections = tuple(Connection(each, draw(TEXT), "http", each, draw(TEXT), {}) for each in used)
    return Conversation("tree", draw(TEXT), tuple(rounds), connections, draw(TEXT))


def facts(conversation):
    rounds = [
        vars(round) | {"connection_id": vars(conversation.connection(round)) | {"id": ""}}
        for round in conversation.rounds
    ]
    return conversation.id, conversation.name, conversation.notes, rounds


@settings(max_examples=60)
@given(trees())
def test_any_tree_survives_export_and_import(tree):
    (back,) = read_recording("tree", export_trace([tree], redact=False))
    assert facts(back) == facts(tree)
    (safe,) = read_recording("tree", export_trace([tree]))
    assert [(each.id, each.parent_id) for each in safe.rounds] == [
        (each.id, each.parent_id) for each in tree.rounds
    ]
    assert (
        export("html", tree).count(b"<b>Round ") == export("mermaid", tree).count(b"C->>") == len(tree.rounds)
    )


def test_html_has_one_subtitle_across_a_restart_and_an_index_of_whole_branches():
    recorded = conversation_of(asks(state="s"), done("2 pizzas"), arguments={"who": "Ada"})
    after = replace(recorded.connections[0], id="after")
    again = replace(recorded.rounds[1], id="again", connection_id=after.id)
    both = replace(recorded, rounds=(*recorded.rounds, again), connections=(*recorded.connections, after))
    html = export("html", both).decode()
    assert html.count("handmade · http") == 1
    index = re.sub(r"<[^>]*>", " ", re.search(r"<nav.*</nav>", html, re.DOTALL)[0])
    assert " ".join(index.split()).endswith("Branch 2 echo → “Ada” 2 pizzas complete")
