"""A check's conversation, exported and replayed."""

import pytest

from inspector.answers.source import AnswerSource, Given
from inspector.app.sharing import export_trace
from inspector.files.foreign.reading import read_recording
from inspector.protocol.model import (
    ArgumentsEdit,
    CapabilitiesEdit,
    PreconditionEdit,
    RawEdit,
    RevisionEdit,
    Server,
)
from inspector.protocol.reading import outcome
from inspector.protocol.summary import edit_label
from inspector.replay.replay import Replay
from tests.support.checks import booking, checked, one_question
from tests.support.records import recording
from tests.support.scripted import asks, done, form, scripted, tool

pytestmark = pytest.mark.anyio

CONDITIONS = (CapabilitiesEdit, RevisionEdit, PreconditionEdit)


async def trace_of_check(client, name="book", **settings):
    report = await checked(client, name, skipped_tries={"explore"}, **settings)
    return read_recording("trace", export_trace([client.store.conversations.get(report.conversation_id)]))[0]


def condition(branch):
    edits = (edit for round in branch.rounds for edit in round.edits if isinstance(edit, CONDITIONS))
    return next(
        ("capabilities" if isinstance(edit, CapabilitiesEdit) else edit_label(edit) for edit in edits), "none"
    )


async def statuses(client, trace, only=None):
    """By the condition that each branch needs."""
    replay, found = Replay(client.store, trace), {}
    for branch in trace.branches():
        if only is None or condition(branch) in only:
            found.setdefault(condition(branch), set()).add(
                (await replay.branch(client.session, branch)).status
            )
    return found


@pytest.fixture(scope="module")
async def trace():
    shared = {}
    with booking("", shared) as server, booking("", shared) as second:
        async with recording(None, server.url) as client:
            instance, identity = (
                Server("second", second.url),
                Server("other", server.url, (("X-User", "other"),)),
            )
            return await trace_of_check(client, second=instance, identity=identity)


async def test_it_passes_on_a_new_server_and_skips_what_needs_a_second_one(trace):
    with booking() as server:
        async with recording(None, server.url) as client:
            assert await statuses(client, trace) == {
                **{each: {"passed"} for each in ("none", "capabilities", "second use", "new connection")},
                "second instance": {"skipped"},
                "second identity": {"skipped"},
            }


@pytest.mark.parametrize(
    ("fault", "needed"),
    [("asks anyway", "capabilities"), ("reusable", "second use"), ("one connection", "new connection")],
)
async def test_it_notices_a_fault_that_only_its_condition_shows(trace, fault, needed):
    with booking(fault) as server:
        async with recording(None, server.url) as client:
            found = await statuses(client, trace, [needed])
    # A question that comes in place of the recorded refusal has no recorded answer.
    assert found[needed] <= {"differs", "unanswered"}


@pytest.mark.parametrize("name", ["portable", "in_memory"])
async def test_a_restart_is_made_again_and_is_skipped_over_http(name):
    needed = ["restart", "second instance"]
    async with recording(None, command=one_question()) as client:
        trace = await trace_of_check(client, name, tries={"restart", "second-instance"})
        # The recorded refusal of `in_memory` comes again only from a new process.
        assert await statuses(client, trace, needed) == {each: {"passed"} for each in needed}
    with scripted([name]) as server:
        server.on("tools/call", outcome(trace.rounds[0]).result)
        async with recording(None, server.url) as client:
            assert await statuses(client, trace, needed) == {each: {"skipped"} for each in needed}


async def test_other_revisions_are_used_again_or_skipped(playground_url):
    legacy = ["2025-11-25", "2025-06-18"]
    async with recording(None, playground_url) as client:
        trace = await trace_of_check(client, "confirm")
        replay = Replay(client.store, trace)
        replayed = [await replay.branch(client.session, each) for each in trace.branches()]
    assert {each.status for each in replayed} == {"passed"}
    assert {each.live.connection.revision for each in replayed} == {"2026-07-28", *legacy}
    with booking() as server:
        async with recording(None, server.url) as client:
            assert await statuses(client, trace, legacy) == {each: {"skipped"} for each in legacy}


async def test_a_left_out_answer_is_replayed_as_the_empty_map_that_it_was():
    with scripted(["book"]) as server:
        question = asks(q=form("Sure?"))
        server.on("tools/call", lambda request: done() if "inputResponses" in request.params else question)
        async with recording(None, server.url) as client:
            assert await statuses(client, await trace_of_check(client), ["none"]) == {"none": {"passed"}}


def test_a_tool_that_works_once_replays_with_the_setup_that_it_was_checked_with(mrtr, server, tmp_path):
    used, trace = tmp_path / "used", tmp_path / "once.mrtr.json"

    def redeem(request):
        answer = request.params.get("inputResponses", {}).get("sure")
        if used.exists() or not answer:
            return done("Used up") if used.exists() else asks(sure=form("Redeem it?"))
        used.touch()
        return done(f"You chose to {answer['action']}")

    server.on("tools/call", redeem)
    flags = ("--setup", f"rm -f {used}", "-t", server.url)
    mrtr("check", "echo", "--yes", "--budget", 2, "--save", trace, *flags)
    assert "2 branches: 2 passed." in mrtr("replay", trace, *flags).stdout


async def test_the_data_that_another_tool_showed_is_not_saved():
    paid = []

    def reply(request):
        if request.params["name"] == "orders":
            return done("Orders:" + " one more" * len(paid))
        if "inputResponses" not in request.params:
            return asks(state="s", sure=form("Pay?"))
        paid.append(request)
        return done("Paid")

    with scripted(["pay", tool("orders") | {"annotations": {"readOnlyHint": True}}]) as server:
        server.on("tools/call", reply)
        async with recording(None, server.url) as client:
            runs = client.store.conversations.get((await checked(client, "pay")).conversation_id)
    assert "orders" in {request.params["name"] for request in server.received("tools/call")}
    assert not any("Orders" in frame.text for round in runs.rounds for frame in round.frames)


def test_wrong_and_early_answers_to_secret_fields_are_replayed_as_they_were(mrtr, server, tmp_path):
    question, refusal = form("Sign in"), "Wrong"
    fields = {"password": {"type": "string", "maxLength": 12}, "pin": {"type": "integer", "maximum": 9999}}
    question["params"]["requestedSchema"]["properties"] = fields

    def reply(request):
        if not (answer := request.params.get("inputResponses", {}).get("who")):
            return asks(who=question)
        return done("Welcome" if answer.get("content") == {"password": "planted1", "pin": 4711} else refusal)

    server.on("tools/call", reply)
    trace, given = tmp_path / "login.mrtr.json", ("--set", "password=planted1", "--set", "pin=4711")
    mrtr("check", "echo", "--yes", "--skip-try", "capability", "--save", trace, "-t", server.url, *given)
    assert "planted1" not in trace.read_text()
    refusal = "Denied"
    mrtr("replay", trace, "-t", server.url, "--update", *given)
    assert "skipped" not in mrtr("replay", trace, "-t", server.url, *given).stdout
    assert "An answer that it adds is redacted" in mrtr("replay", trace, "-t", server.url, code=1).stdout


@pytest.mark.parametrize(("key", "altered"), [("planted1", "skipped"), ("example", "passed")])
async def test_the_tries_of_a_secret_argument_are_replayed_or_skipped(key, altered):
    def reply(request):
        if request.params["arguments"] != {"api_key": key}:
            return done("Refused")
        return done() if "inputResponses" in request.params else asks(state="s", sure=form("Sure?"))

    schema = {"type": "object", "properties": {"api_key": {"type": "string", "examples": [key]}}}
    with scripted([{"name": "book", "inputSchema": schema | {"required": ["api_key"]}}]) as server:
        server.on("tools/call", reply)
        async with recording(None, server.url) as client:
            trace = await trace_of_check(client)
            replay = Replay(client.store, trace, AnswerSource(Given(fields={"api_key": key})))
            edited = (b for b in trace.branches() if b.leaf.edit(ArgumentsEdit) or b.leaf.edit(RawEdit))
            found = [(await replay.branch(client.session, each)).status for each in edited]
    assert found == [altered, "passed"]
