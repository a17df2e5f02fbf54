import json
import re
from dataclasses import fields, replace
from pathlib import Path

import jsonschema
import pytest
from pydantic.json_schema import GenerateJsonSchema

from inspector.errors import InputError
from inspector.files.foreign.reading import read_recording
from inspector.files.traces import files
from inspector.files.traces.files import write_trace
from inspector.files.traces.reading import EDIT_VALUES, TRACE
from inspector.limits import JSON_DEPTH
from inspector.lint import round_findings
from inspector.protocol.model import Frame, HeadersEdit, Http, StateEdit, failure_frame
from inspector.protocol.summary import reply_text
from inspector.protocol.wire.jsontext import parse
from tests.support.records import conversation_of
from tests.support.scripted import asks, done

DOCS = Path(__file__).parents[2] / "docs"
SCHEMA = json.loads((DOCS / "trace.schema.json").read_text())
DEEPEST = b"[" * JSON_DEPTH + b"]" * JSON_DEPTH


def sample(*frames, **changes):
    conversation = conversation_of(asks(state="é\r\n"), done("Zoë 🙂"))
    first, last = conversation.rounds
    return replace(conversation, rounds=(first, replace(last, frames=(*last.frames, *frames), **changes)))


def through_a_file(conversation):
    data = write_trace([conversation])
    jsonschema.validate(json.loads(data), SCHEMA)
    (back,) = read_recording("a.mrtr.json", data)
    assert write_trace([back]) == data
    return back


class Untitled(GenerateJsonSchema):
    def field_title_should_be_set(self, schema):
        return False

    def sort(self, value, parent_key=None):
        return value


def json_schema():
    schema = Untitled().generate(TRACE)
    rounds = schema["properties"]["conversations"]["items"]["properties"]["rounds"]
    rounds["items"]["properties"]["edits"]["items"]["allOf"] = [
        {
            "if": {"properties": {"kind": {"const": kind}}},
            "then": {"properties": {"value": Untitled().generate(value)}, "required": ["value"]},
        }
        for kind, value in EDIT_VALUES.items()
    ]
    return {"$schema": Untitled.schema_dialect, "title": "MRTR Inspector trace"} | schema


def test_the_published_schema_is_current():
    jsonschema.Draft202012Validator.check_schema(SCHEMA)
    assert json_schema() == SCHEMA, "write json_schema() to docs/trace.schema.json"


def test_the_documented_example_is_a_trace():
    example = re.search(r"```json(.*?)```", (DOCS / "trace-format.md").read_text(), re.DOTALL)[1]
    (conversation,) = read_recording("example", example.encode())
    assert reply_text(conversation.rounds[0]) == "Hello"
    assert not round_findings(conversation, conversation.rounds[0])


def test_every_field_of_a_frame_is_in_the_format():
    assert {each.name for each in fields(Frame)} - {"body"} <= SCHEMA["$defs"]["frame"]["properties"].keys()


@pytest.mark.parametrize(
    ("body", "member"),
    [
        (b'{"n":123456789012345678901234567890,"f":1.50,"e":1e400}', "json"),
        (b'"\\ud800"', "json"),
        (b"null", "json"),
        pytest.param(DEEPEST, "json", id="deepest"),
        pytest.param(b"[" + DEEPEST + b"]", "text", id="too-deep"),
        (b'[{"a":1, "a":2}]', "text"),
        (b"", "text"),
        (b"<html>\r\n\0", "text"),
        (b"\xff\xfe", "base64"),
    ],
)
def test_a_body_survives(body, member):
    conversation = sample(Frame("server", body))
    written = json.loads(write_trace([conversation]))["conversations"][0]["rounds"][1]["frames"][-1]
    assert written.keys() == {"sender", "at", member}
    assert through_a_file(conversation).rounds[1].frames[-1].body == body


def test_frames_and_edits_survive_and_a_live_round_comes_back_ended():
    head = Http(status=200, headers=(("a", " b: c"), ("a", "")))
    edits = (StateEdit(), StateEdit(None), StateEdit(parse(DEEPEST)), HeadersEdit({"A": None}))
    frames = (Frame("server", http=head, event=()), failure_frame("timeout", "12"))
    conversation = sample(*frames, edits=edits, live=True)
    back = through_a_file(conversation).rounds[1]
    assert (back.frames, back.edits, back.live) == (conversation.rounds[1].frames, edits, False)


def test_a_file_never_names_a_saved_server_or_a_stored_connection():
    conversation = sample()
    conversation = replace(
        conversation, connections=(replace(conversation.connections[0], server_id="mine"),)
    )
    assert b"mine" not in write_trace([conversation])
    (connection,) = through_a_file(conversation).connections
    assert connection.server_id == ""
    assert connection.id not in ("1", conversation.connections[0].id)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-be"])
def test_it_reads_files_as_people_save_them(encoding):
    document = json.loads(write_trace([sample()]))
    document["conversations"][0]["rounds"].reverse()
    text = json.dumps(document, indent="\t", sort_keys=True, ensure_ascii=False).replace("\n", "\r\n")
    (back,) = read_recording("a", text.encode(encoding))
    assert [reply_text(round) for round in back.rounds] == ["state only", "Zoë 🙂"]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda first, last: last.update(parent="gone"), "1/parent: no round has the id “gone”"),
        (lambda first, last: first.update(parent=last["id"]), "0/parent: the parents form a cycle"),
        (lambda first, last: last.update(id=first["id"]), "1/id: the id"),
        (lambda first, last: last.update(id="../x"), "1/id: expected an id"),
        (lambda first, last: last.update(id="x\n"), "1/id: expected an id"),
        (lambda first, last: last.update(frames=[]), "1/frames: expected an array with at least one"),
        (lambda first, last: last.update(connection=2), "1/connection: no connection has the number 2"),
        (lambda first, last: last.update(edits=[{"kind": "headers", "value": {"A": 1}}]), "1/edits/0/value"),
        (lambda first, last: last.update(edits=[{"kind": "raw"}]), "1/edits/0/value: expected a string"),
        (lambda first, last: last.update(edit=[]), "1: unknown member “edit”"),
        (lambda first, last: last.pop("parent"), "1: the member “parent” is missing"),
        (lambda first, last: last["frames"][0].update(text=""), "1/frames/0: a frame needs exactly one"),
        (lambda first, last: last["frames"][0].update(at="2026-07-28T09:30:00"), "1/frames/0/at: expected"),
        (
            lambda first, last: last["frames"][0].update(at="0001-01-01T00:00+05:00"),
            "1/frames/0/at: expected",
        ),
    ],
)
def test_an_inconsistent_file_is_refused_by_position(change, message):
    document = json.loads(write_trace([sample()]))
    change(*document["conversations"][0]["rounds"])
    with pytest.raises(InputError, match=f"^a.json, at /conversations/0/rounds/{message}"):
        read_recording("a.json", json.dumps(document).encode())


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (b"", "is empty"),
        (b'{\n"format": "mrtr-', "is cut off or is not JSON: .* line 2, column 11"),
        (b'{"mcpServers": {}}', "is not a trace file"),
        (b'{"format": "mrtr-trace", "version": 99}', "has format version 99"),
        (b"\x89PNG\r\n", "is not UTF-8 text at byte 0"),
        pytest.param(b"[" * 100_000, "is cut off .* deeper than the limit", id="deep"),
    ],
)
def test_what_is_no_trace_is_refused_by_name(data, message):
    with pytest.raises(InputError, match=f"^a.json {message}"):
        read_recording("a.json", data)


def test_a_file_past_the_limit_is_refused(monkeypatch):
    monkeypatch.setattr(files, "IMPORT_BYTES", 100)
    with pytest.raises(InputError, match="larger than the limit"):
        read_recording("a.json", write_trace([sample()]))
