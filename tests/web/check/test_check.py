import asyncio
import re
import threading
from dataclasses import replace
from html import unescape
from types import SimpleNamespace

import pytest

from inspector.check.judging import identity, judge
from inspector.check.report import GOOD_RUN, Report, Result
from inspector.check.stored import save_report, stored_report
from inspector.check.trial import Trial
from inspector.files.foreign.reading import read_recording
from inspector.lint.rule import Breach
from inspector.lint.tries import INTERNAL_ERROR
from inspector.protocol.model import Frame, Server
from inspector.web.check.view import report_view
from tests.support import checks
from tests.support.checks import booking
from tests.support.pages import Driver, agreed, checked, words
from tests.support.records import conversation_of, recording
from tests.support.scripted import asks, done, error, form, scripted, tool

pytestmark = pytest.mark.anyio

NAME = asks("one", name=form("Name?", name="string"))


def crashes_on_decline(request):
    answer = request.params.get("inputResponses", {}).get("name")
    if not answer or request.params.get("requestState") != "one":
        return NAME
    return error(-32603, "KeyError: content")(request) if answer["action"] == "decline" else done(str(answer))


@pytest.fixture
def server():
    hinted = {"peek": {"readOnlyHint": True}, "add": {"destructiveHint": False}}
    tools = [
        tool("echo", city={"type": "string"}),
        *(tool(n) | {"annotations": a} for n, a in hinted.items()),
    ]
    with scripted(tools=tools) as started:
        started.on("tools/call", crashes_on_decline)
        yield started


@pytest.fixture
async def driver(bench, user, server):
    saved = await bench.store.servers.save(Server("mine", server.url))
    await bench.connect(saved)
    return Driver(bench, user, saved)


async def consent(driver, name="echo", **typed):
    url = f"/servers/{driver.saved.id}/call?kind=tool&name={name}"
    return await driver.user.post(url, data=await driver.fields(url, **typed) | {"do": "check"})


def calls(server, name):
    return [each.params for each in server.received("tools/call") if each.params["name"] == name]


async def listed(user):
    return words(await user.get("/history"))


@pytest.mark.parametrize(
    ("name", "hint"),
    [("echo", "Destructive. The tool gives no hint"), ("peek", "Read-only."), ("add", "Not destructive.")],
)
async def test_consent_shows_the_hint_and_runs_nothing(driver, server, name, hint):
    text = words(await consent(driver, name))
    assert hint in text
    assert ("Also call peek" in text) == (name != "peek")
    assert server.received("tools/call") == []


async def test_a_double_click_checks_once_and_the_evidence_exports_alone(driver, server, user):
    action, fields = await agreed(driver, await consent(driver, city="Paris"))
    await asyncio.gather(user.post(action, data=fields), user.post(action, data=fields))
    conversation = await driver.settled(fields["draft"])
    await user.post(action, data=fields)
    assert len(server.received("tools/call")) == len(conversation.rounds)
    assert calls(server, "echo")[0]["arguments"] == {"city": "Paris"}
    assert calls(server, "peek")

    report = await user.get(f"/checks/{conversation.id}")
    assert "decline-crashes" in words(report)
    assert "it needs the URL of a second instance" in words(report)
    assert re.search(r'Check of echo city: "Paris" \d+ (error|warning)', await listed(user))
    evidence = await user.get(re.search(r'href="([^"]*)" title="Decline', report.text)[1])
    assert "Decline: name, round 1" in words(evidence)
    assert "decline-crashes" in words(evidence)
    assert f'href="/checks/{conversation.id}">Report' in evidence.text

    export = unescape(re.search(r'href="([^"]*)">Export this branch', evidence.text)[1])
    (alone,) = read_recording(
        "evidence", (await user.post("/export", data=await driver.fields(export))).content
    )
    assert len(alone.rounds) == 2
    assert "decline" in alone.rounds[1].frames[0].text


async def test_a_recording_is_the_good_run_and_the_choices_are_kept(driver, server, user):
    recorded = await driver.record({"name": "Ada"})
    step = await user.get(f"/checks/new?of={recorded.id}:{recorded.rounds[-1].id}")
    assert re.search(r"run about \d\d times", words(step))
    with scripted() as second:
        second.on("tools/call", crashes_on_decline)
        check_id = await checked(driver, step, other="", second=second.url)
        assert [each["inputResponses"]["name"]["content"] for each in calls(second, "echo")] == [
            {"name": "Ada"}
        ]
    assert calls(server, "peek") == []
    assert stored_report(driver.store, check_id).had_good_run

    small = await checked(driver, step, budget="2")
    assert len(driver.store.conversations.get(small).children(None)) == 2
    assert "the budget of 2 runs is used up" in words(await user.get(f"/checks/{small}"))


async def test_an_imported_recording_needs_a_server_chosen(driver, user):
    recorded = await driver.record({"name": "Ada"})
    foreign = tuple(replace(each, server_id="") for each in recorded.connections)
    imported = await driver.imported(replace(recorded, connections=foreign))
    of = f"?of={imported.id}:{imported.rounds[-1].id}"
    assert "Run the check" not in words(await user.get(f"/checks/new{of}"))
    assert "Run the check" in words(await user.post(f"/checks/connect{of}", data={"server": driver.saved.id}))


@pytest.mark.parametrize(
    ("typed", "problem"),
    [({"budget": "0"}, "whole number"), ({"budget": "²"}, "whole number"), ({"second": "x"}, "The URL must")],
)
async def test_bad_choices_are_explained_and_run_nothing(driver, server, user, typed, problem):
    action, fields = await agreed(driver, await consent(driver), **typed)
    assert problem in words(await user.post(action, data=fields))
    assert server.received("tools/call") == []


@pytest.mark.parametrize("ending", ["/checks/{}/stop", "/conversations/{}/delete"])
async def test_a_running_check_can_be_stopped_or_deleted(driver, server, user, ending):
    server.on("tools/call", NAME, done(), [threading.Event()])
    action, fields = await agreed(driver, await consent(driver))
    assert "Stop" in words(await user.post(action, data=fields))
    await asyncio.to_thread(server.received, "tools/call", 3)
    assert "Check of echo checking" in await listed(user)
    after = words(await user.post(ending.format(fields["draft"])))
    assert not driver.bench.jobs.runs_many(fields["draft"])
    if "stop" in ending:
        assert "Not tried: the check was stopped." in after
        assert re.search(r"Check of echo \d+ not judged", await listed(user))
    else:
        assert stored_report(driver.store, fields["draft"]) is None


async def test_a_check_that_died_with_the_inspector_is_no_pass(driver):
    report = Report("echo", "gone", [Result(GOOD_RUN, "", 0, "It ended.")], planned=9)
    await save_report(driver.store, report)
    assert stored_report(driver.store, "gone") == report
    assert report_view(report, running=False).broken_off
    assert vars(report.badge) == {"text": "8 not judged", "tone": ""}


async def test_addresses_that_lead_nowhere_say_so(driver, user):
    recorded = await driver.record()
    for url in ("/checks/nothing", f"/checks/{recorded.id}", "/checks/new?of=lost", "/checks/new?of=a:b"):
        assert (await user.get(url)).status_code == 404


async def test_a_finding_out_of_view_is_counted_at_the_heading(driver, server, user):
    flawed = {key: value for key, value in NAME.items() if key != "requestState"} | {"requestState": 7}
    steps = (asks(str(n), **{f"q{n}": form(f"Step {n}?", **{f"f{n}": "string"})}) for n in range(7))
    server.on("tools/call", flawed, *steps, done())
    conversation = await driver.record({"name": "Ada"}, *({f"f{n}": "x"} for n in range(7)))
    html = (await user.get(f"/conversations/{conversation.id}")).text
    assert f'id="round-{conversation.id}"' not in html
    count = html.partition('id="lint"')[2].partition("</details>")[0]
    assert "1 finding" in count
    assert f"/rounds/{conversation.id}?pane=findings" in count


async def test_lists_show_a_replays_verdict_and_follow_an_ignored_path(driver, server, user):
    server.on("tools/call", done("Order 17"), done("Order 18"))
    original = await driver.record()
    await driver.replay(original)
    assert " differs " in await listed(user)
    await driver.store.history.set_ignored(original.id, ["/result/content/0/text"])
    assert " passed " in await listed(user)


async def test_the_bad_values_of_one_field_share_a_card(tmp_path):
    with booking("trusts answers") as server:
        async with recording(tmp_path, server.url) as client:
            view = report_view(await checks.checked(client), running=False)
    assert [
        [(tried.result.round, tried.result.detail) for tried, *_ in card.seen_in] for card in view.findings
    ] == [
        [(1, "name = 12345")],
        [(2, 'seats = "not-a-number"'), (2, "seats = 9")],
        [(2, "window = 12345")],
        [(0, "2025-11-25")],
        [(0, "2025-06-18")],
    ]
    assert [sentence for *_, sentence in view.findings[1].seen_in] == [
        "",
        "It went on with seats = 9, which the form does not allow.",
    ]
    assert view.headline.startswith("4 warnings, seen in 4 of ")


def test_crashes_in_the_same_words_are_kept_apart_by_their_cause():
    def crash(name, exception=""):
        recorded = conversation_of(done("Error executing tool echo", isError=True))
        request, response = recorded.rounds[0].frames
        trace = f'Traceback (most recent call last):\n  File "/app/s.py", line 3, in f\n{exception}'
        frames = (request, Frame("server", trace.encode(), stderr=True), response)
        (branch,) = replace(recorded, rounds=(replace(recorded.rounds[0], frames=frames),)).branches()
        trial = Trial(SimpleNamespace(name=name), branch, branch, branch.leaf)
        finding = INTERNAL_ERROR.finding(Breach(judge(trial).sentence))
        return Result(
            name, "", 1, finding.message, findings=(finding,), identity=identity(trial, INTERNAL_ERROR)
        )

    def found(*results):
        return [
            each.finding.message for each in report_view(Report("echo", "c", list(results)), False).findings
        ]

    assert found(*(crash("wrong-type", each) for each in ("KeyError: 1", "KeyError: 2", "TypeError: x"))) == [
        f"It crashed: Error executing tool echo ({kind} in s.py, line 3)"
        for kind in ("KeyError", "TypeError")
    ]
    assert len(found(crash("wrong-type"), crash("out-of-range"), crash("state-missing"))) == 2
