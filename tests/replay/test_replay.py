import json
import sys
from dataclasses import replace

import pytest

from inspector.answers.source import AnswerSource, Given
from inspector.app.sharing import export_trace
from inspector.files.foreign.reading import read_recording
from inspector.protocol.drafts import retry
from inspector.protocol.model import HeadersEdit, ServerEdit, StateEdit
from inspector.protocol.reading import outcome, sent
from inspector.protocol.summary import reply_text
from inspector.protocol.wire.jsontext import ABSENT
from inspector.replay.replay import Replay
from inspector.replay.script import edited_state
from inspector.replay.updating import updated
from tests.support import warm
from tests.support.processes import raw_stdio, running
from tests.support.records import accept, recording, tool_call
from tests.support.scripted import asks, done, error, form, http

pytestmark = pytest.mark.anyio

NAME, AGE = form("Name?", name="string"), form("Age?", age="integer")
WIZARD = (asks("one", name=NAME), asks("two", age=AGE), done("Welcome"))


def from_file(conversation):
    return read_recording("trace", export_trace([conversation]))[0]


async def replayed(client, original, **settings):
    replay = Replay(client.store, original, **settings)
    return [await replay.branch(client.session, branch) for branch in original.branches()]


async def wizard(client, name="wizard"):
    first = await client.call(name)
    return await client.answer(await client.answer(first, name="Ada"), age=36)


@pytest.fixture
async def original(server, client):
    server.on("tools/call", *WIZARD)
    return from_file(client.conversation(await wizard(client, "echo")))


async def test_a_trace_passes_on_a_new_process_over_stdio_and_on_another_revision(sdk_wizard_url, tmp_path):
    async with recording(tmp_path, sdk_wizard_url) as client:
        last = await wizard(client, "resolve_wizard")
        second = client.conversation(last).parent(last)
        await client.send(retry(second, {outcome(second).asks[0].key: {"action": "decline"}}))
        await client.answer(second, StateEdit(outcome(second).state[:-4]), age=36)
        original = from_file(client.conversation(last))
    script = "tests/servers/sdk_wizard.py"
    with running(sys.executable, script, "--port", "0") as restarted:
        for settings, tampered in (
            ({"url": restarted.url}, "passed"),
            ({"command": warm.python(script, "--stdio")}, "passed"),
            ({"url": restarted.url, "protocol": "2025-06-18"}, "skipped"),
        ):
            async with recording(tmp_path, **settings) as client:
                results = await replayed(client, original)
                assert [each.status for each in results] == ["passed", "passed", tampered], results[
                    0
                ].differences
                assert reply_text(results[0].live.leaf) == "Welcome, Ada! You are 36 years old."
                assert client.store.history.replays_of(original.id)[0].branches == 3


@pytest.mark.parametrize(
    "replies",
    [
        (asks("x", who=NAME), asks("y", age=AGE), done("Welcome")),
        (asks(age=AGE, name=NAME), done("Welcome")),
        (asks(age=AGE), asks(name=NAME), done("Welcome")),
    ],
)
async def test_renamed_keys_and_regrouped_asks_are_notes(server, client, original, replies):
    server.on("tools/call", *replies)
    (result,) = await replayed(client, original)
    assert result.status == "passed"
    assert len(list(result.verdict.notes)) == 1
    answers = [each for round in result.live.rounds[1:] for each in sent(round).responses.values()]
    assert sorted(map(json.dumps, answers)) == sorted(map(json.dumps, [accept(name="Ada"), accept(age=36)]))


async def test_ids_state_meta_and_state_only_rounds_do_not_count(server, client, original):
    first, second, last = WIZARD
    server.on(
        "tools/call",
        asks("idle"),
        first,
        asks("idle"),
        second,
        last | {"_meta": {"took": 3}, "isError": False},
    )
    (result,) = await replayed(client, original)
    assert (result.status, list(result.verdict.notes)) == ("passed", [])


@pytest.mark.parametrize(
    ("replies", "verdict", "pointer"),
    [
        (
            (WIZARD[0], asks(age=form("How old?", age="integer")), WIZARD[2]),
            "round 2 asks a different question",
            "/result/inputRequests/age/params/message",
        ),
        ((*WIZARD[:2], done("Hello")), "round 3 ends with a different result", "/result/content/0/text"),
        ((*WIZARD[:2], error(-32602, "Oops")), "round 3 ends with an error, not a result", ""),
        ((WIZARD[0], WIZARD[2]), "the question of round 2 is no longer asked", ""),
    ],
)
async def test_a_change_fails_with_a_verdict_and_can_be_accepted(
    server, client, original, replies, verdict, pointer
):
    server.on("tools/call", *replies)
    (result,) = results = await replayed(client, original)
    (difference,) = result.differences
    assert (result.status, difference.sentence, difference.pointer) == ("differs", verdict, pointer)
    accepted = from_file(updated(original, results))
    assert (accepted.id, accepted.replay_of) == (original.id, "")
    for trace in (accepted, *([replace(original, ignored=(pointer,))] if pointer else [])):
        server.on("tools/call", *replies)
        assert [each.status for each in await replayed(client, from_file(trace))] == ["passed"]


async def test_a_new_question_stops_with_the_nearest_candidates(server, client, original):
    server.on("tools/call", asks(years=form("Age in years?", years="integer")))
    (result,) = await replayed(client, original)
    assert result.status == "unanswered"
    assert [each.ask.key for each in result.misses[0].nearest] == ["age", "name"]
    assert len(result.live.rounds) == 1


async def test_look_alikes_with_new_keys_are_ambiguous(server, client):
    server.on("tools/call", asks(first=NAME, last=NAME), done())
    responses = {"first": accept(name="Ada"), "last": accept(name="Lovelace")}
    original = client.conversation(await client.send(retry(await client.call(), responses)))
    server.on("tools/call", asks(last=NAME, given=NAME), done(), asks(a=NAME, b=NAME))
    (one_renamed,), (both_renamed,) = await replayed(client, original), await replayed(client, original)
    assert sent(one_renamed.live.leaf).responses == {"last": responses["last"], "given": responses["first"]}
    assert both_renamed.status == "unanswered"


async def test_a_changed_answer_lets_the_later_ones_flow_on(playground_url, tmp_path):
    grace = AnswerSource(Given(fields={"name": "Grace"}))
    async with recording(tmp_path, playground_url, protocol="2025-11-25") as client:
        (result,) = await replayed(client, client.conversation(await wizard(client)), source=grace)
    assert reply_text(result.live.leaf) == "Welcome, Grace! You are 36 years old."
    assert list(result.verdict.notes) == ["round 2 sends a different answer"]


async def test_a_branch_that_ends_at_a_question_passes_and_leaves_no_call_open(tmp_path):
    async with recording(tmp_path, command=raw_stdio("legacy")) as client:
        first = await client.call("wizard")
    async with recording(tmp_path, command=raw_stdio("legacy")) as client:
        assert [each.status for each in await replayed(client, client.conversation(first))] == ["passed"]
        assert client.session.held == {}


async def test_redacted_values_are_asked_for_and_compare_as_equal(server, client):
    typed = AnswerSource(Given(fields={"password": "other-password"}))
    question = asks(login=form("Password?", password="string"))
    server.on(
        "tools/call",
        question,
        done("Hello hunter2-hunter2!"),
        question,
        question,
        done("Hello other-password!"),
    )
    original = from_file(
        client.conversation(await client.answer(await client.call(), password="hunter2-hunter2"))
    )
    (stopped,), (passed,) = (
        await replayed(client, original),
        await replayed(client, original, source=typed),
    )
    assert (stopped.misses[0].lacking, passed.status) == (("password",), "passed")
    secret_argument = from_file(client.conversation(await client.call(apiKey="abcd-efgh")))
    (branch,) = secret_argument.branches()
    assert Replay(client.store, secret_argument).redacted_arguments(client.session, branch) == ("apiKey",)
    assert not any(b"[secret:" in request.body for request in server.requests)


async def test_edits_are_made_again_to_the_live_state(server, client):
    def issuing(nonce):
        return lambda request: (
            done()
            if "requestState" in request.params or request.params["arguments"].get("n") == 2
            else asks(json.dumps({"nonce": nonce, "role": "user"}), name=NAME)
        )

    server.on("tools/call", issuing(1))
    first = await client.call()
    answers = {"name": accept(name="Ada")}
    for draft in (
        replace(retry(first, answers), edits=(StateEdit('{"nonce": 1, "role": "admin"}'),)),
        replace(retry(first, answers), call=tool_call(n=2), edits=(StateEdit(ABSENT),)),
        replace(retry(first, {"extra": 1}), edits=(HeadersEdit({"X-Try": "1"}),)),
        replace(retry(first, answers), edits=(ServerEdit("other"),)),
    ):
        await client.send(draft)
    server.on("tools/call", issuing(2))
    results = await replayed(client, from_file(client.conversation(first)))
    assert [each.status for each in results] == ["passed", "passed", "passed", "skipped"]
    state, dropped, extra = (sent(each.live.leaf) for each in results[:3])
    assert state.state == '{"nonce": 2, "role": "admin"}'
    assert (dropped.state, dropped.call.arguments) == (ABSENT, {"n": 2})
    assert extra.responses == {"extra": 1}
    assert results[2].live.leaf.frames[0].http.header("X-Try") == "1"


@pytest.mark.parametrize(
    ("issued", "edited", "live", "wanted"),
    [
        ("v1.AAAABBBB", "v1.AAAABBBX", "v1.CCCCDDDDDD", "v1.CCCCDDDDDX"),
        ("v1.AAAABBBB", "v1.AAAABBBX", "v1.CCCCDDDX", "v1.CCCCDDDA"),
        ("v1.AAAABBBB", "v1.AAAABB", "v1.CCCCDDDD", "v1.CCCCDD"),
        ("v1.AAAABBBB", "garbage", "v1.CCCCDDDD", "garbage"),
        ('{"a":[1,2,3],"n":1}', '{"a":[1],"n":1}', '{"a":[1,2,3],"n":2}', '{"a":[1],"n":2}'),
    ],
)
def test_the_same_edit_on_other_state(issued, edited, live, wanted):
    assert edited_state(issued, edited, live) == wanted


async def test_answers_follow_their_questions_when_keys_shift(server, client):
    backup, mail = form("Keep a backup?", ok="boolean"), form("Send mail?", ok="boolean")
    server.on("tools/call", asks(q1=backup, q2=mail), done(), asks(q1=form("Mail?", ok="boolean"), q2=backup))
    last = await client.send(retry(await client.call(), {"q1": accept(ok=True), "q2": accept(ok=False)}))
    (result,) = await replayed(client, client.conversation(last))
    assert [miss.ask.key for miss in result.misses] == ["q1"]


@pytest.mark.parametrize(
    "live",
    [
        form("Comment?", comment="string"),
        {
            "method": "elicitation/create",
            "params": {"mode": "url", "message": "Go", "url": "https://b.example/"},
        },
    ],
)
async def test_an_answer_goes_to_no_other_form_and_consent_to_no_other_site(server, client, live):
    recorded = NAME if "url" not in live["params"] else json.loads(json.dumps(live).replace("b.ex", "a.ex"))
    server.on("tools/call", asks(q=recorded), done(), asks(q=live))
    original = client.conversation(await client.answer(await client.call(), name="Ada"))
    (result,) = await replayed(client, original, ignored=["/inputRequests/*/params/url"])
    assert result.status == "unanswered"


@pytest.mark.parametrize(("live", "status"), [([], "broken"), (WIZARD[1], "differs")])
async def test_a_recording_that_stops_early_does_not_pass_whatever_happens(server, client, live, status):
    server.on("tools/call", *WIZARD[:2], live)
    original = client.conversation(await client.answer(await client.call(), name="Ada"))
    assert [each.status for each in await replayed(client, original)] == [status]


async def test_an_earlier_rounds_state_is_the_live_one_and_no_state_is_a_skip(server, client):
    server.on("tools/call", *WIZARD)
    second = await client.answer(await client.call(), name="Ada")
    original = client.conversation(await client.answer(second, StateEdit("one"), age=36))
    server.on(
        "tools/call",
        asks("first", name=NAME),
        asks("second", age=AGE),
        WIZARD[2],
        asks(name=NAME),
        asks(age=AGE),
    )
    (stale,), (stateless,) = await replayed(client, original), await replayed(client, original)
    assert (sent(stale.live.leaf).state, stateless.status) == ("first", "skipped")


@pytest.mark.parametrize(("reply", "status"), [([], "broken"), (http(b"No", 400, "text/plain"), "passed")])
async def test_a_crash_that_comes_again_is_no_pass_but_a_refusal_is(server, client, reply, status):
    server.on("tools/call", reply, reply)
    original = from_file(client.conversation(await client.call()))
    assert [each.status for each in await replayed(client, original)] == [status]
