"""Profiles as files: those that ship, the user's own, and drafts from a recording."""

import json
from dataclasses import fields, replace
from datetime import date

import pytest

from inspector.client.profiles.drafting import as_toml, drafted
from inspector.client.profiles.files import Profiles
from inspector.client.profiles.wording import basis, fact_lines
from inspector.errors import InputError
from inspector.files.foreign.reading import read_recording
from inspector.files.traces.files import write_trace
from inspector.protocol.model import Facts
from tests.docs.test_reference import first_cells, sections_of
from tests.support.records import conversation_of

SOURCE = '[[sources]]\nkind = "report"\nwhere = "a user"\nread = 2026-01-02\n[sources.facts]\n'


def own(folder, name, text):
    (folder / "clients").mkdir(exist_ok=True)
    (folder / "clients" / f"{name}.toml").write_text(text)
    return Profiles(folder)


def test_every_shipped_fact_has_a_dated_source_and_a_wording():
    for profile in Profiles(None).all():
        assert {"revision", "capabilities"} <= profile.facts.known.keys()
        assert sum(bool(line.source) for line in fact_lines(profile)) == len(profile.facts.known)
        for source in profile.sources:
            assert source.where and date.fromisoformat(source.read) and "://" not in source.where


def test_the_manual_has_every_fact_and_says_which_profiles_were_run():
    facts = sections_of("trace-format.md")["Client profiles"]
    assert {each.strip("`") for each in first_cells(facts)[1:]} == {each.name for each in fields(Facts)}
    run, read = sections_of("contributing.md")["Other implementations"].split("only read")
    for profile in Profiles(None).all():
        assert f"`{profile.name}`" in (run if basis(profile) == "run" else read)


def test_a_users_file_replaces_or_extends_a_shipped_one(tmp_path):
    own(tmp_path, "zed", f"{SOURCE}max_retries = 1")
    known = own(tmp_path, "codex", f'extends = "codex"\n{SOURCE}max_retries = 2')
    assert known.named("zed").facts == Facts(max_retries=1)
    codex = known.named("codex")
    assert codex.facts == replace(Profiles(None).named("codex").facts, max_retries=2)
    assert (codex.source_of("max_retries").where, codex.source_of("revision").kind) == ("a user", "run")
    assert Profiles(None).named(str(tmp_path / "clients/codex.toml")) == codex


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("title = ", "is not TOML"),
        ("title = “Ours”", "left double quotation mark"),
        (f"{SOURCE}max_retrys = 1", "“max_retrys” does not belong here"),
        (f"{SOURCE}max_retries = -1", "max_retries takes a number from 0"),
        (f"{SOURCE}request_seconds = nan", "request_seconds takes a number from 0"),
        (f'{SOURCE}revision = "2027"', "revision takes one of"),
        (f'{SOURCE}fields.date = "shown"', "'date'"),
        ("[[sources]]\n[sources.facts]", "missing required field `kind`"),
        ('extends = "mine"', "it extends itself"),
        ('extends = "codx"', "Did you mean “codex”"),
        ("extends = 1", "extends takes the name"),
    ],
)
def test_a_bad_file_is_refused_with_its_cause(tmp_path, text, said):
    known = own(tmp_path, "mine", text)
    with pytest.raises(InputError, match=said):
        known.named("mine")
    assert known.named("zed").title == "Zed"


def test_unattended_is_not_guessed():
    assert Profiles(None).named("codex:unattended").facts.forms == "decline"
    with pytest.raises(InputError, match="with no person is not known"):
        Profiles(None).named("cursor:unattended")


def test_a_trace_carries_its_profile_in_version_2():
    plain = conversation_of({"content": []})
    assert json.loads(write_trace([plain]))["version"] == 1
    for profile in Profiles(None).all():
        data = write_trace([replace(plain, connections=(replace(plain.connections[0], profile=profile),))])
        assert json.loads(data)["version"] == 2
        assert read_recording("a.mrtr.json", data)[0].connections[0].profile == profile
    with pytest.raises(InputError, match=r"profile.*“colour” does not belong"):
        read_recording("a.mrtr.json", data.replace(b'"title"', b'"colour"'))


def traffic(*answered):
    """A client's call on 2026-07-28, with a round for each (field, content)."""
    meta = {
        "io.modelcontextprotocol/protocolVersion": "2026-07-28",
        "io.modelcontextprotocol/clientInfo": {"name": 'My "Editor"', "version": "3.1"},
        "io.modelcontextprotocol/clientCapabilities": {
            "elicitation": {},
            "extensions": {"a.b/c": {"d": [1]}},
        },
    }
    messages, carried = [], {}
    for number, (field, content) in enumerate([*answered, ({}, {})]):
        schema = {"type": "object", "properties": {"f": field}, "required": ["f"]}
        ask = {"method": "elicitation/create", "params": {"message": "?", "requestedSchema": schema}}
        result = {"resultType": "input_required", "requestState": f"s{number}", "inputRequests": {"q": ask}}
        params = {"name": "t", "_meta": meta} | carried
        messages += [
            {"id": number, "method": "tools/call", "params": params},
            {"id": number, "result": result},
        ]
        carried = {
            "requestState": f"s{number}",
            "inputResponses": {"q": {"action": "accept", "content": content}},
        }
    return read_recording(
        "log", "\n".join(json.dumps({"jsonrpc": "2.0"} | each) for each in messages).encode()
    )


def test_a_draft_holds_only_what_the_client_was_seen_to_do(tmp_path):
    recorded = traffic(
        ({"type": "string"}, {"f": "x"}),
        ({"type": "integer"}, {}),
        ({"type": "array", "items": {"enum": ["a"]}}, {"f": "a"}),
        ({"type": "boolean", "default": True}, {"f": True}),
    )
    draft = drafted(recorded, "a log")
    assert (draft.name, draft.version) == ("my-editor", "3.1")
    assert draft.facts == Facts(
        revision="2026-07-28",
        capabilities={"elicitation": {}, "extensions": {"a.b/c": {"d": [1]}}},
        retries_seen=4,
        fields={"string": "shown", "integer": "empty-accept", "multi-select": "text"},
    )
    assert own(tmp_path, draft.name, as_toml(draft)).named(draft.name) == draft
    with pytest.raises(InputError, match="no other client's traffic"):
        drafted([conversation_of({"content": []})], "ours")


@pytest.mark.parametrize(("layout", "encoding"), [("{}", "utf-16"), ("```toml\r\n{}\r\n```", "utf-8-sig")])
def test_a_file_from_powershell_or_a_chat(tmp_path, layout, encoding):
    (path := tmp_path / "ours.toml").write_bytes(layout.format('title = "Åse"').encode(encoding))
    assert Profiles(None).named(str(path)).title == "Åse"
