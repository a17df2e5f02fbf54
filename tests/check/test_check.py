"""Running a check, and what it must not call a pass or a fault."""

import asyncio
import threading

import pytest

from inspector.check.plan import Plan, Subject
from inspector.protocol.catalog import catalog
from inspector.protocol.model import Server
from inspector.protocol.reading import sent
from tests.support.checks import booking, checked, engine_for, fired, problems, verdicts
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
    assert (report.runs, report.complete, report.coverage) == (budget, False, "mostly not judged")
    assert "Raise the budget" in report.shortfall


async def test_a_check_that_is_stopped_is_not_complete(server, client):
    hanging = threading.Event()
    server.on("tools/call", lambda _: hanging.set() or [threading.Event()])
    engine, (report,) = engine_for(client, "book", reads=False)
    task = asyncio.create_task(engine.run(client.session))
    assert await asyncio.to_thread(hanging.wait, 30)
    task.cancel()
    with pytest.raises(asyncio.CancelledError):
        await task
    assert (report.complete, report.coverage, report.faults) == (False, "not reached", [])


async def test_a_recording_gives_the_answers(client):
    second = await client.answer(await client.call("book", row=7), name="Grace")
    last = await client.answer(second, seats=5, window=True)
    branch = client.conversation(last).branch(last)
    report = await checked(client, Subject(tool_call("book", row=7), branch), budget=8)
    conversation = client.store.conversations.get(report.conversation_id)
    good = conversation.path(conversation.round(report.results[0].evidence))
    assert [sent(each).responses for each in good[1:]] == [sent(each).responses for each in branch.rounds[1:]]
    assert problems(report) == set()


async def test_a_second_instance_gets_the_retry_or_the_try_is_not_judged(client):
    only = {"second-instance"}
    assert verdicts(await checked(client, tries=only), "second-instance") == {"not judged"}
    with booking() as second:
        report = await checked(client, second=Server("second", second.url), tries=only)
        assert "requestState" in second.received("tools/call")[0].params
        assert verdicts(report, "second-instance") == {"warning"}
        second.on("server/discover", http("Down", 503, "text/plain"))
        report = await checked(client, second=Server("second", second.url), tries=only)
        assert verdicts(report, "second-instance") == {"not judged"}


async def test_without_a_good_run_nothing_is_tried(server, client):
    server.on("tools/call", error(-32602, "No such row"))
    report = await checked(client)
    assert ([each.verdict for each in report.results], report.had_good_run) == (["not judged"], False)
    assert report.coverage == "not reached" and "No such row" in report.shortfall


@pytest.mark.parametrize(
    "reply",
    [http("Slow down", 429, "text/plain"), error(-32000, "Sign in", 401), http("<p>Busy", 503, "text/html")],
    ids=["429", "401", "503"],
)
async def test_a_request_that_never_reached_the_tool_is_not_judged(server, client, reply):
    server.on("tools/call", one_round(lambda *got: done("Booked") if is_good(*got) else reply))
    report = await checked(client)
    assert (report.unreachable, report.complete, problems(report)) == (True, False, set())


@pytest.mark.parametrize(
    ("reply", "verdict"),
    [
        (done("Booked 9 seats for you"), "warning"),
        (done("Seats must be 8 or fewer", isError=True), "passed"),
        (done("Sorry, too many"), "not judged"),
        (asks("asked", other=form("Card?", kind="string")), "not judged"),
        (http("<p>Hello", 200, "text/html"), "error"),
    ],
)
async def test_an_invalid_answer_is_judged_only_by_a_clear_reply(server, client, reply, verdict):
    def retried(answer, _):
        return reply if answer.get("content", {}).get("seats") == 9 else done("Booked 2 seats for you")

    server.on("tools/call", one_round(retried))
    assert verdicts(await checked(client, tries={"out-of-range"}), "out-of-range") == {verdict}


async def test_a_decline_may_end_as_the_default_does(server, client):
    field = {"type": "string", "default": "all"}
    server.on("tools/call", one_round(lambda *_: done("Left as it was"), form("Change it?", change=field)))
    assert verdicts(await checked(client, tries={"decline"}), "decline") == {"not judged"}


async def test_a_decline_that_differs_only_in_a_number_does_not_pass(server, client):
    server.on("tools/call", one_round(lambda *_: done(f"Booked as {len(server.requests)}")))
    assert verdicts(await checked(client, tries={"decline"}), "decline") == {"not judged"}


async def test_a_quiz_that_reuses_its_key_and_form_is_no_loop(server, client):
    def quiz(request):
        number = int(request.params.get("requestState", "q0")[1:2]) + 1
        return done() if number > 5 else asks(f"q{number}", q=form(f"Question {number}?", answer="string"))

    server.on("tools/call", quiz)
    report = await checked(client, budget=8)
    assert report.had_good_run and verdicts(report, "good-run") == {"passed"}
    assert any(each.name == "decline" and each.evidence for each in report.results)
    assert not problems(report) & {"never-finishes", "decline-loops"}


async def test_another_tool_that_fails_anyway_is_not_blamed(server, client):
    book = one_round(lambda *_: done())
    server.on(
        "tools/call", lambda request: book if request.params["name"] == "book" else error(-32603, "Oops")
    )
    assert not {name for name, _ in fired(await checked(client, tries={"other-tool"}))} & {"other-tool"}


async def test_a_second_use_is_not_judged_when_the_first_fails(server, client):
    replies = iter([done()])
    server.on("tools/call", one_round(lambda *_: next(replies, error(-32602, "Sold out"))))
    assert verdicts(await checked(client, tries={"used-twice"}), "used-twice") == {"not judged"}


async def test_state_goes_only_to_a_tool_that_is_read_only_or_also_checked():
    reader = tool("read") | {"annotations": {"readOnlyHint": True}}
    for tools, also, expected in (([], [], []), ([], ["wipe"], ["wipe"]), ([reader], [], ["read"])):
        with scripted(["book", "wipe", *tools]) as server:
            async with recording(None, server.url) as client:
                plan = Plan([Subject(tool_call(name)) for name in ("book", *also)])
                others = plan.other_tools(tool_call("book"), catalog(client.session.connection))
        assert [other.name for other in others] == expected
