"""What a server sees when the inspector acts as a client, and what each round says of it."""

import json
import sys
from datetime import timedelta
from threading import Event

import pytest

from inspector.answers.source import AnswerSource, Given
from inspector.client.profiles.conduct import giving_up
from inspector.client.profiles.files import Profiles
from inspector.client.profiles.wording import round_notes
from inspector.client.runner import Runner
from inspector.errors import InputError
from inspector.protocol.model import AnswersEdit, Draft, Facts, FactSource, Profile
from inspector.protocol.reading import outcome, sent
from inspector.protocol.summary import result_text
from tests.support.processes import ROOT
from tests.support.records import accept, recording, tool_call
from tests.support.scripted import asks, done, error, form, scripted, tool
from tests.support.tasks import script, script_core, task

pytestmark = [pytest.mark.anyio, pytest.mark.usefixtures("short_pauses")]

QUESTIONS = (sys.executable, "-S", str(ROOT / "tests/servers/questions.py"))


def acting_as(name, *flags, **settings):
    return recording(None, command=(*QUESTIONS, *flags), profile=Profiles(None).named(name), **settings)


async def run(client, *steps):
    """The server's report, or None; and the effect and the fact of each note that is more than told."""
    draft = Draft(tool_call("ask", steps=list(steps)))
    last = (await Runner(client.store, client.session).run(draft, AnswerSource(examples=True))).last
    conversation, got = client.conversation(last), outcome(last)
    notes = [note for round in conversation.rounds for note in round_notes(conversation, round)]
    report = json.loads(result_text(got.result)) if got.status == "complete" and not got.tool_failed else None
    return report, [(note.effect, note.fact) for note in notes if note.effect != "told"]


async def test_codex():
    async with acting_as("codex") as client:
        report, notes = await run(client, "multi-select", "roots", "integer")
        assert report["capabilities"] == client.session.connection.profile.facts.capabilities
        assert (
            report["answers"][:2] == [{"action": "decline"}, {"roots": []}]
            and report["answers"][2]["content"]
        )
        assert notes == [("refused", "fields"), ("changed", "empty_roots")]
        assert (await run(client, *["string"] * 9))[0]
        assert await run(client, *["string"] * 9, "wait") == (None, [("stopped", "max_retries")])
        assert await run(client, "sampling") == (None, [("stopped", "capabilities")])
        assert await run(client, "url") == (None, [("stopped", "needs_elicitation_id")])


async def test_an_older_server_gets_the_clients_older_revision_and_no_cap():
    async with acting_as("codex", "--legacy") as client:
        report, _ = await run(client, *["string"] * 10)
        assert (report["revision"], len(report["answers"])) == ("2025-06-18", 10)
        assert await run(client, "sampling") == (None, [("refused", "capabilities")])


@pytest.mark.parametrize(
    ("name", "step", "answers", "note"),
    [
        ("codex-0.151", "integer", [accept()], ("changed", "fields")),
        ("goose", "multi-select", [accept(**{"multi-select": "a"})], ("changed", "fields")),
        ("claude-code-vscode", "string", [{"action": "decline"}], ("refused", "forms")),
        ("cursor", "enum", [accept(enum="a")], ("unknown", "fields")),
        ("zed", "string", None, ("stopped", "capabilities")),
        ("claude-ai", "wait", None, ("stopped", "max_state_only")),
        ("go-sdk", "wait", None, ("stopped", "needs_input_requests")),
    ],
)
async def test_a_quirk(name, step, answers, note):
    async with acting_as(name) as client:
        report, notes = await run(client, step)
    assert (report and report["answers"], notes) == (answers, [note])


async def test_settings_hold_over_the_profile():
    async with acting_as("zed", protocol="2025-06-18", capabilities={"roots": {}}) as client:
        report, _ = await run(client, "roots")
    assert (report["revision"], report["capabilities"]) == ("2025-06-18", {"roots": {}})


async def test_the_cap_counts_rounds_that_a_person_sends_one_by_one():
    async with acting_as("codex") as client:
        # The first form is declined with no person.
        round = await client.call("ask", steps=["multi-select", *["integer"] * 9])
        for _ in range(8):
            round = await client.answer(round, integer=1)
        with pytest.raises(InputError, match=r"Nothing was sent\. Codex answers at most 9 rounds"):
            await client.answer(round, integer=1)
        first = client.conversation(round).rounds[0]
        on_purpose = await client.answer(first, AnswersEdit(("q",)), integer="x")
        assert sent(on_purpose).responses == {"q": accept(integer="x")}


async def test_a_limit_on_the_whole_call_includes_typing():
    async with acting_as("goose") as client:
        round, connection = await client.call("ask", steps=["string"]), client.session.connection
    stops = [
        giving_up(connection.profile, connection, [round], round.frames[0].at + timedelta(seconds=each))
        for each in (299, 301)
    ]
    assert [stop and stop.fact for stop in stops] == [None, "call_seconds"]


async def test_limits_on_time_names_and_schemas():
    facts = Facts(request_seconds=0.2, max_name_length=6, long_names="dropped", schemas="draft-07")
    profile, never = Profile("x", "X", (FactSource("docs", "here", "2026-01-01", facts),)), Event()
    with scripted(tools=[tool("short"), tool("longer"), tool("odd", n={"exclusiveMinimum": True})]) as server:
        server.on("tools/call", done(), done(), done(), [never])
        async with recording(None, server.url, profile=profile) as client:
            found = []
            for name in ("short", "longer", "odd", "short"):
                round = await client.call(name)
                notes = round_notes(client.conversation(round), round)
                found.append([note.fact for note in notes if note.effect != "unknown"])
    assert found == [[], ["max_name_length"], ["schemas"], ["request_seconds"]]


async def test_a_client_does_not_follow_a_task_that_it_did_not_declare(server):
    script(server, task("completed", result=done()))
    async with recording(None, server.url, profile=Profiles(None).named("python-sdk")) as client:
        assert await run(client) == (None, [("stopped", "capabilities")])
    assert not server.received("tasks/get")


@pytest.mark.parametrize(("support", "doubts"), [("required", 1), ("optional", 0)])
async def test_whether_a_client_asks_for_a_required_task_is_not_guessed(server, support, doubts):
    script_core(server, support)
    async with recording(None, server.url, profile=Profiles(None).named("cursor")) as client:
        round = await client.call()
        effects = [note.effect for note in round_notes(client.conversation(round), round)]
    assert (bool(outcome(round).task), effects.count("unknown")) == (bool(doubts), doubts)


async def test_vscode_asks_for_an_optional_task(server):
    script_core(server, "optional")
    async with recording(None, server.url, profile=Profiles(None).named("vscode")) as client:
        round = await client.call()
        assert outcome(round).task
        assert {note.effect for note in round_notes(client.conversation(round), round)} == {"told"}


async def test_vscode_calls_again_once_after_a_url_in_an_error(server):
    url = {"mode": "url", "message": "Sign in", "url": "https://example.com", "elicitationId": "1"}
    script_core(server, "forbidden")
    server.on("tools/call", error(-32042, "Sign in", elicitations=[url]))
    async with recording(None, server.url, profile=Profiles(None).named("vscode")) as client:
        consent = AnswerSource(Given({"url-1": {"action": "accept"}}))
        last = (await Runner(client.store, client.session).run(Draft(tool_call()), consent)).last
        (note,) = round_notes(client.conversation(last), client.conversation(last).round(last.id))
    assert (note.effect, note.fact) == ("stopped", "max_url_retries")
    assert len(server.received("tools/call")) == 2


async def test_the_csharp_sdk_needs_titles_and_retries_on_an_older_revision(server):
    titled, untitled = (
        {"type": "string", "oneOf": [{"const": "a", **more}]} for more in ({"title": "A"}, {})
    )
    script_core(server, "forbidden")
    server.on(
        "tools/call", asks(q=form("Which?", pick=titled)), done("[1]"), asks(q=form("Which?", pick=untitled))
    )
    profile = Profiles(None).named("csharp-sdk")
    async with recording(None, server.url, profile=profile, protocol="2025-11-25") as client:
        assert await run(client) == ([1], [])
        assert await run(client) == (None, [("stopped", "needs_option_titles")])
