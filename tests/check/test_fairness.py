"""Tools that look faulty and are sound, and faults that look like success."""

from dataclasses import replace
from itertools import count

import pytest

from inspector.answers.source import AnswerSource, Given
from inspector.check.tries.clients import compatibility
from inspector.protocol.reading import outcome
from tests.support.checks import checked, checked_together, fired, one_question, problems, verdicts
from tests.support.records import recording
from tests.support.scripted import asks, done, error, form, scripted

pytestmark = pytest.mark.anyio

CITY = form("Which city?", city="string")
NOES = {"decline", "cancel", "choice"}


@pytest.fixture
def server():
    with scripted(["book", "hold"]) as server:
        yield server


@pytest.fixture
async def client(server):
    async with recording(None, server.url) as client:
        yield client


@pytest.fixture
def check(server, client):
    """Checks a tool that is given its answers, which are None in round 1, and its state."""

    async def run(tool, **settings):
        def reply(request):
            if "_meta" not in request.params:
                return error(-32602, "No _meta", 400)
            if "elicitation" not in request.params["_meta"]["io.modelcontextprotocol/clientCapabilities"]:
                return error(-32021, "Needs forms", 400, requiredCapabilities={"elicitation": {}})
            return tool(request.params.get("inputResponses"), request.params.get("requestState"))

        server.on("tools/call", reply)
        # Most of these tools keep no state, so they do take a yes in advance.
        return await checked(client, skipped_tries={"explore", "yes-first"}, **settings)

    return run


def given(answers, key="q"):
    answer = (answers or {}).get(key, {})
    return answer.get("action"), answer.get("content", {})


def tries_with(report, rule):
    return {name for name, broken in fired(report) if broken == rule}


async def test_a_no_is_not_blamed_for_the_yes_that_check_sent_next(check):
    def insists(answers, _):
        action, content = given(answers)
        if action in ("decline", "cancel"):
            return done("Stopped")
        return done("Signed up") if content.get("ok") is True else asks(q=form("Confirm", ok="boolean"))

    assert problems(await check(insists)) == set()


@pytest.mark.parametrize(
    ("end", "rules"),
    [(done("Booked"), set()), (error(-32603, "Oops"), {"internal-error", "decline-crashes"})],
)
async def test_a_decline_is_not_blamed_for_the_answer_to_a_fallback_question(check, end, rules):
    def falls_back(answers, _):
        action, content = given(answers)
        if given(answers, "zip")[0]:
            return end
        if action in ("decline", "cancel"):
            return asks(zip=form("Your postcode, then?", code="string"))
        return done("Booked") if isinstance(content.get("city"), str) else asks(q=CITY)

    assert problems(await check(falls_back)) == rules


@pytest.mark.parametrize("default", [False, True])
async def test_a_loop_that_moves_on_is_sound(check, default):
    def adds(answers, state):
        action, content = given(answers)
        if state not in (None, "zero", "some"):
            return error(-32602, "Invalid state")
        if action in ("decline", "cancel") or content.get("more") is False:
            return done("Added" if action == "accept" else "Stopped")
        question = form("Add another?", more={"type": "boolean", "default": default})
        return asks("some" if content.get("more") is True else state or "zero", q=question)

    report = await check(adds)
    assert report.had_good_run and problems(report) == set()


@pytest.mark.parametrize(("stock", "asks_first"), [(1, False), (1, True), (2, True)])
async def test_a_tool_that_uses_something_up_is_called_not_repeatable(check, stock, asks_first):
    left = [stock]

    def redeems(answers, _):
        action = given(answers)[0]
        if action is None and (left[0] or asks_first):
            return asks(q=form("Use the voucher?"))
        if action in ("decline", "cancel"):
            return done("Stopped")
        left[0], had = max(left[0] - 1, 0), left[0]
        return done("Used") if had else done("None left", isError=True)

    report = await check(redeems)
    assert problems(report) == set()
    assert tries_with(report, "not-repeatable") == ({"repeat"} if stock == 1 else set())
    assert verdicts(report, "extra-key") == {"not judged"}
    assert stock > 1 or (report.coverage == "mostly not judged" and "more test data" in report.shortfall)


@pytest.mark.parametrize(
    ("after_yes", "after_no", "ignored"),
    [
        ("Bought card GC-KXQ{letter}PW", "Bought card GC-KXQ{letter}PW", True),
        ("Order o{number} placed", "Order o{number} placed", True),
        ("Order {number} placed in 1.{number}ms", "Order {number} placed in 1.{number}ms", True),
        ('{{"orderId": {number}}}', '{{"orderId": {number}}}', True),
        ("Order: o{number}", "Order: none", False),
        ("Deleted {number} files", "Deleted 0 files", False),
        ("Sent as GC-KXQ{letter}PW", "Kept as GC-KXQ{letter}PW", False),
    ],
)
async def test_two_good_runs_show_what_is_new_in_every_result(check, after_yes, after_no, ignored):
    numbers = count(1)

    def buys(answers, _):
        if not (action := given(answers)[0]):
            return asks(q=form("Buy it?"))
        number = next(numbers)
        return done(
            (after_yes if action == "accept" else after_no).format(number=number, letter=chr(64 + number))
        )

    assert tries_with(await check(buys, tries=NOES), "decline-ignored") == (
        {"decline", "cancel"} if ignored else set()
    )


@pytest.mark.parametrize(
    ("question", "ignored"),
    [
        (form("Delete 3 files?"), True),
        (form("Send it?", ok={"type": "boolean", "default": False}), True),
        (form("Are you sure?", answer={"type": "string", "enum": ["ja", "nein"]}), True),
        (form("Your order", note="string", gift="boolean"), False),
        (CITY, False),
    ],
)
async def test_a_question_that_carries_only_yes_or_no_must_matter(check, question, ignored):
    report = await check(
        lambda answers, _: done("Done") if given(answers)[0] else asks(q=question), tries=NOES
    )
    assert ("decline" in tries_with(report, "decline-ignored")) == ignored


async def test_an_unticked_box_with_no_change_to_show_for_it_is_only_a_warning(check):
    replies = {None: asks(q=form("Want our newsletter?", subscribe="boolean")), "accept": done("Signed up")}
    report = await check(lambda answers, _: replies.get(given(answers)[0], done("Stopped")), tries=NOES)
    assert verdicts(report, "choice") == {"warning"}


async def test_a_confirmation_that_may_be_left_out(check):
    def deletes(answers, _):
        if answers is None:
            return asks(q=form("Delete it?"))
        return done("Kept" if given(answers)[0] in ("decline", "cancel") else "Deleted")

    assert problems(await check(deletes)) == {"missing-answer-ignored"}


@pytest.mark.parametrize(("ending", "crashes"), [("'book'.", True), ("'book': You said no.", False)])
async def test_the_csharp_sdks_text_for_an_unhandled_exception(check, ending, crashes):
    failed = done(f"An error occurred invoking {ending}", isError=True)
    replies = {None: asks(q=form("Book it?")), "accept": done("Booked")}
    report = await check(lambda answers, _: replies.get(given(answers)[0], failed), tries=NOES)
    assert problems(report) == ({"decline-crashes"} if crashes else set())


async def test_the_only_limit_on_rounds_is_the_sessions_and_it_is_named(check, client):
    def long(_, state):
        number = int(state or 0) + 1
        return done() if number == 35 else asks(str(number), q=form(f"Step {number}?"))

    assert (await check(long, budget=1)).had_good_run
    client.session.limits = replace(client.session.limits, unattended_rounds=4)
    report = await check(long)
    assert "limit of 4 rounds" in report.results[0].sentence


async def test_a_revision_that_does_not_connect_is_reported_once_for_the_server(server, client):
    server.on("tools/call", done())
    first, second = await checked_together(client, "book", "hold", tries={"revision"})
    assert {fault.finding.rule for fault in second.faults} == set()
    assert [fault.also_in for fault in first.faults if fault.finding.rule == "revision-fails"] == [
        ["hold"]
    ] * 2
    assert first.compatibility == second.compatibility


async def test_a_check_never_reads_all_its_runs_at_once(server, client, monkeypatch):
    server.on(
        "tools/call", lambda request: done() if "inputResponses" in request.params else asks("s", q=CITY)
    )
    monkeypatch.delattr(type(client.store.conversations), "find")
    report = await checked(client)
    last = client.store.conversations.branch(report.conversation_id, report.results[1].evidence)
    assert [outcome(each).status for each in last.conversation.rounds] == ["input_required", "complete"]


async def test_a_bare_done_does_not_tell_what_became_of_an_answer(check):
    report = await check(
        lambda answers, _: done("Done.") if given(answers)[0] else asks(q=CITY),
        tries={"decline", "wrong-type"},
    )
    assert verdicts(report, "decline") == verdicts(report, "wrong-type") == {"not judged"}


async def test_a_legacy_call_that_ends_without_waiting_for_its_roots():
    async with recording(None, command=one_question("legacy", "roots")) as client:
        report = await checked(client, "portable", budget=2)
    assert verdicts(report, "good-run") == verdicts(report, "repeat") == {"passed"}


@pytest.mark.parametrize(("shows_state", "rules"), [(False, set()), (True, {"state-unprotected"})])
async def test_state_that_is_never_read_needs_no_protection(check, shows_state, rules):
    def books(answers, state):
        if given(answers)[0] != "accept":
            return done("Stopped") if given(answers)[0] else asks("standard", q=form("Book it?"))
        return done(f"Booked a seat for you in {(shows_state and state) or 'standard'}")

    report = await check(books)
    assert problems(report) == rules
    assert bool(tries_with(report, "state-unread")) != shows_state


async def test_state_that_echoes_a_wrong_answer_is_one_fault(check):
    def trusts(answers, state):
        if given(answers, "day")[0] or given(answers)[0] in ("decline", "cancel"):
            return done()
        city = given(answers)[1].get("city")
        return asks(city, day=form("Which day?", day="string")) if city else asks(q=CITY)

    found = problems(await check(trusts, tries={"wrong-type"}))
    assert "invalid-answer-accepted" in found and "state-not-string" not in found


@pytest.mark.parametrize("spelling", ["{:d}", "{0}a{0:06x}"])
async def test_an_id_in_the_keys_is_not_another_way(check, spelling):
    drafts, issued = count(1), {}

    def notes(answers, state):
        if state is not None and state not in issued:
            return error(-32602, "Invalid requestState")
        draft, turn = issued.get(state) or (spelling.format(next(drafts)), 0)
        action, content = given(answers, f"note_{draft}")
        if action in ("decline", "cancel"):
            return done("Stopped")
        if (turn := turn + isinstance(content.get("note"), str)) == 2:
            return done("Saved both notes")
        issued[state := f"handle{len(issued)}x"] = draft, turn
        return asks(state, **{f"note_{draft}": form("A note?", note="string")})

    assert not problems(await check(notes, tries={"extra-key", "early-answer", "new-connection"})) & {
        "extra-answer-fails",
        "state-needs-connection",
    }


@pytest.mark.parametrize(
    ("reply", "kind"),
    [
        (done("This needs 2026-07-28.", isError=True), "guidance"),
        (done("Booked for 2031-05-06"), "no questions"),
    ],
)
async def test_a_date_in_a_result_is_no_guidance_and_hides_none(server, client, reply, kind):
    server.on("tools/call", done("Booked for 2031-05-05"), reply)
    reports = [await checked(client, budget=1) for _ in range(2)]
    good, other = (client.store.conversations.latest_branch(each.conversation_id) for each in reports)
    assert compatibility(other, good) == kind


@pytest.mark.parametrize(("fields", "ending"), [({}, "Paid"), ({"confirm": False}, "Kept")])
async def test_the_good_run_ticks_a_confirmation_unless_told_not_to(check, fields, ending):
    def pays(answers, _):
        if not answers:
            return asks(q=form("5 euros", confirm={"type": "boolean", "default": False}))
        return done("Paid" if given(answers)[1]["confirm"] else "Kept")

    report = await check(pays, budget=1, answers=AnswerSource(Given(fields=fields), examples=True))
    assert report.results[0].sentence == f"The server replied “{ending}”."
