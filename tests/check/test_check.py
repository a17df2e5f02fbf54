"""Running a check, and what it must not call a pass or a fault."""

import asyncio
import threading
from dataclasses import replace

import pytest

from inspector.check.check import Check
from inspector.check.plan import other_tool_for
from inspector.protocol.catalog import catalog
from inspector.protocol.model import Server
from inspector.protocol.reading import sent
from tests.support.checks import booking, checked, plan_for, problems, verdicts
from tests.support.records import accept, recording, tool_call
from tests.support.scripted import asks, done, error, form, http, scripted, tool

pytestmark = pytest.mark.anyio

SEATS = form(
    "Seats?", seats={"type": "integer", "default": 2, "maximum": 8}, sure={"type": "boolean", "default": True}
)


@pytest.fixture
def server():
    with booking() as server:
        yield server


@pytest.fixture
async def client(server):
    async with recording(None, server.url) as client:
        yield client


def one_round(retried, question=SEATS):
    """`retried` takes the answer and the state."""

    def reply(request):
        if "inputResponses" not in request.params:
            return asks("asked", q=question)
        return retried(request.params["inputResponses"].get("q", {}), request.params.get("requestState"))

    return reply


def is_good(answer, state):
    return (answer, state) == (accept(seats=2, sure=True), "asked")


@pytest.mark.parametrize("budget", [1, 5, 12])
async def test_the_budget_bounds_the_runs_and_leaves_the_rest_not_judged(server, client, budget):
    report = await checked(client, budget=budget)
    left = [result for result in report.results if "budget of" in result.sentence]
    assert left and {(result.verdict, result.evidence) for result in left} == {("not judged", "")}
    assert len(report.results) == report.planned
    assert budget - 1 <= len(client.store.conversations.get(report.conversation_id).leaves()) <= budget


@pytest.mark.parametrize("finished", [0, 3])
async def test_stop_leaves_the_rest_not_judged(server, client, finished):
    def hang_once_enough_are_done(_=None):
        if len(check.report.results) == finished:
            server.on("tools/call", lambda _: hanging.set() or [threading.Event()])

    hanging = threading.Event()
    check = Check(client.store, plan_for(client), hang_once_enough_are_done)
    hang_once_enough_are_done()
    task = asyncio.create_task(check.run(client.session))
    assert await asyncio.to_thread(hanging.wait, 30)
    task.cancel()
    with pytest.raises(asyncio.CancelledError):
        await task
    results = check.report.results
    assert len(results) == check.report.planned > finished
    assert [each.verdict for each in results] == ["passed"] * finished + ["not judged"] * (
        len(results) - finished
    )


async def test_a_recording_gives_the_answers_and_the_number_of_runs(client):
    second = await client.answer(await client.call("book", row=7), name="Grace")
    last = await client.answer(second, seats=5, window=True)
    branch = client.conversation(last).branch(last)
    plan = replace(plan_for(client, recording=branch), call=tool_call("book", row=7))
    report = await Check(client.store, plan).run(client.session)
    conversation = client.store.conversations.get(report.conversation_id)
    good = conversation.path(conversation.round(report.results[0].evidence))
    assert [sent(each).responses for each in good[1:]] == [sent(each).responses for each in branch.rounds[1:]]
    assert problems(report) == set()
    assert len(conversation.leaves()) <= plan.runs < plan.budget


async def test_a_second_instance_gets_the_retry_or_the_try_is_not_judged(client):
    assert verdicts(await checked(client), "second-instance") == {"not judged"}
    with booking() as second:
        report = await checked(client, second=Server("second", second.url))
        assert ["requestState" in each.params for each in second.received("tools/call")] == [True, True]
        assert verdicts(report, "second-instance") == {"warning"}
        second.on("server/discover", http("Down", 503, "text/plain"))
        report = await checked(client, second=Server("second", second.url))
        assert verdicts(report, "second-instance") == {"not judged"}


async def test_without_a_good_run_nothing_is_tried(server, client):
    server.on("tools/call", error(-32602, "No such row"))
    report = await checked(client)
    assert ([each.verdict for each in report.results], report.had_good_run) == (["not judged"], False)
    assert len(server.received("tools/call")) == 1


@pytest.mark.parametrize(
    "reply",
    [http("Slow down", 429, "text/plain"), error(-32000, "Sign in", 401), http("<p>Busy", 503, "text/html")],
    ids=["429", "401", "503"],
)
async def test_a_request_that_never_reached_the_tool_is_not_judged(server, client, reply):
    server.on("tools/call", one_round(lambda *got: done("Booked") if is_good(*got) else reply))
    report = await checked(client)
    for name in ("decline", "wrong-type", "choice", "state-missing", "state-altered"):
        assert verdicts(report, name) == {"not judged"}, name


@pytest.mark.parametrize(
    ("reply", "verdict"),
    [
        (done("Booked 9 seats for you"), "warning"),
        (done("Seats must be 8 or fewer"), "passed"),
        (done("Sorry, too many"), "not judged"),
        (asks("asked", other=form("Card?", kind="string")), "not judged"),
        (http("<p>Hello", 200, "text/html"), "error"),
    ],
)
async def test_an_invalid_answer_is_judged_only_by_a_clear_reply(server, client, reply, verdict):
    def retried(answer, _):
        return reply if answer.get("content", {}).get("seats") == 9 else done("Booked 2 seats for you")

    server.on("tools/call", one_round(retried))
    assert verdicts(await checked(client), "out-of-range") == {verdict}


@pytest.mark.parametrize(
    "field", [{"type": "boolean", "default": False}, {"type": "string", "default": "all"}]
)
async def test_a_decline_may_end_as_a_no_or_the_default_does(server, client, field):
    server.on("tools/call", one_round(lambda *_: done("Left as it was"), form("Change it?", change=field)))
    assert verdicts(await checked(client), "decline") == {"not judged"}


async def test_a_decline_that_differs_only_in_a_number_does_not_pass(server, client):
    server.on("tools/call", one_round(lambda *_: done(f"Booked as {len(server.requests)}")))
    assert verdicts(await checked(client), "decline") == {"not judged"}


async def test_a_quiz_that_reuses_its_key_and_form_is_no_loop(server, client):
    def quiz(request):
        number = int(request.params.get("requestState", "q0")[1:2]) + 1
        return done() if number > 5 else asks(f"q{number}", q=form(f"Question {number}?", answer="string"))

    server.on("tools/call", quiz)
    report = await checked(client, budget=4)
    assert report.had_good_run and verdicts(report, "good-run") == {"passed"}
    assert any(each.name == "decline" and each.evidence for each in report.results)
    assert not problems(report) & {"never-finishes", "decline-loops"}


async def test_another_tool_that_fails_anyway_is_not_judged(server, client):
    book = one_round(lambda *_: done())
    server.on(
        "tools/call", lambda request: book if request.params["name"] == "book" else error(-32603, "Oops")
    )
    assert verdicts(await checked(client, other="peek"), "other-tool") == {"not judged"}


async def test_a_second_use_is_not_judged_when_the_first_fails(server, client):
    replies = iter([done()])
    server.on("tools/call", one_round(lambda *_: next(replies, error(-32602, "Sold out"))))
    assert verdicts(await checked(client), "used-twice") == {"not judged"}


async def test_state_goes_only_to_a_tool_that_is_read_only_or_also_checked():
    reader = tool("read") | {"annotations": {"readOnlyHint": True}}
    for tools, also, expected in (([], [], None), ([], ["wipe"], "wipe"), ([reader], ["wipe"], "read")):
        with scripted(["book", "wipe", *tools]) as server:
            async with recording(None, server.url) as client:
                other = other_tool_for(tool_call("book"), catalog(client.session.connection), also)
        assert (other and other.name) == expected
