import asyncio
import re
import sys
import threading
from dataclasses import replace
from html import unescape

import pytest

from inspector.app.scenarios import save_scenario
from inspector.check.report import GOOD_RUN, Report, TryResult, save_reports, stored_report, stored_summary
from inspector.files.foreign.reading import read_recording
from inspector.protocol.model import Server
from inspector.web import urls
from tests.support.pages import Driver, agreed, checked, page_once, words
from tests.support.processes import ROOT
from tests.support.scripted import asks, done, error, form, scripted, tool

pytestmark = pytest.mark.anyio

NAME = asks("one", name=form("Name?", name="string"))


def crashes_on_decline(request):
    if request.params["name"] != "echo":
        return done("Nothing") if request.params["name"] == "peek" else done("No such shelf", isError=True)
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


async def of_server(driver):
    page = await driver.user.get(urls.server(driver.saved.id))
    return await driver.user.get(link(page, r'href="([^"]*)"[^>]*>Check<'))


def link(page, pattern):
    return unescape(re.search(pattern, page.text)[1])


async def test_consent_names_all_that_may_be_called_and_runs_nothing(driver, server):
    whole, one = words(await of_server(driver)), words(await consent(driver))
    for row in ("echo destructive It gives no hint", "peek read-only", "add not destructive"):
        assert row in whole
    assert "to see what changes: peek" in one and "may be sent to: peek" in one and " add " not in one
    assert server.received("tools/call") == []


async def test_only_what_is_ticked_is_called(driver, server, user):
    action, fields = await agreed(driver, await of_server(driver), budget="5")
    assert "have changed" in words(await user.post(action, data=fields | {"reads": "of another list"}))
    for name in ("call.add", "call.peek", "reads"):
        del fields[name]
    await user.post(action, data=fields)
    await driver.idle()
    assert {request.params["name"] for request in server.received("tools/call")} == {"echo"}
    del fields["call.echo"]
    assert "Tick what is to be checked" in words(await user.post(action, data=fields))


async def test_a_whole_server_has_one_report_that_leads_to_its_evidence(driver, server, user):
    action, fields = await agreed(driver, await of_server(driver))
    await asyncio.gather(user.post(action, data=fields), user.post(action, data=fields))
    await driver.idle()
    sent = len(server.received("tools/call"))
    report = await user.post(action, data=fields)
    assert len(server.received("tools/call")) == sent, "A second click checks nothing again."
    assert (await listed(user)).count("Check of") == 1

    text, (echo, _, add) = words(report), stored_summary(driver.store, fields["draft"]).reports
    crash = next(fault for fault in echo.faults if fault.finding.rule == "decline-crashes")
    parts = ("1 of 2 tools tested", crash.why, "What happened", crash.finding.remedy, "Not tested add")
    assert [text.index(part) for part in parts] == sorted(text.index(part) for part in parts)
    assert add.shortfall in text and "No such shelf" in add.shortfall
    assert "1 of 2 tools tested" in words(await user.get(urls.check(add.conversation_id)))

    story = report.text.partition(f'id="finding-{crash.id}"')[2].partition("class=guilty")[2]
    evidence = await user.get(re.search(r'href="([^"]*)"', story)[1])
    assert crash.finding.message in words(evidence)
    back = await user.get(link(evidence, r'href="([^"]*finding=[^"]*)">Report'))
    assert re.search(f'id="finding-{crash.id}"[^>]* open', back.text)
    export = link(evidence, r'href="([^"]*)">Export this branch')
    (alone,) = read_recording("one", (await user.post("/export", data=await driver.fields(export))).content)
    assert len(alone.rounds) == 2 and "decline" in alone.rounds[1].frames[0].text

    file = (await user.get(f"/conversations/{echo.conversation_id}/export?format=html")).text
    assert crash.why in unescape(file) and "class=guilty" in file and "flow-step" in file
    assert set(re.findall(r'href="#([^"]*)"', file)) <= set(re.findall(r' id="([^"]*)"', file))


async def test_valid_input_only_gives_a_map_whose_arrows_open_their_faults(driver, server, user):
    made = await checked(driver, await consent(driver, city="Paris"), command="explore", setup="true")
    assert calls(server, "echo")[0]["arguments"] == {"city": "Paris"}
    assert all(call.get("requestState", "one") == "one" for call in calls(server, "echo"))
    page = await user.get(f"/explorations/{made}")
    assert re.search(f'id="tool-{made}"[^>]* open', page.text)
    faulty = await user.get(link(page, r'flow-faulty[^"]*" href="([^"]*)"'), params={"pane": "findings"})
    assert "decline-crashes" in faulty.text.partition("<aside")[2]
    suite = read_recording("suite", (await user.get(f"/explorations/{made}/suite")).content)
    assert len(suite[0].branches()) == len(stored_report(driver.store, made).suite) >= 3
    assert "<svg" in (await user.get(f"/conversations/{made}/export?format=svg")).text
    assert 'name="setup" value="true"' in (await consent(driver)).text


async def test_a_recording_is_the_good_run(driver, user):
    recorded = await driver.record({"name": "Ada"})
    with scripted() as second:
        second.on("tools/call", crashes_on_decline)
        await checked(driver, await user.get(urls.new_check(recorded.rounds[-1])), second=second.url)
        assert calls(second, "echo")[0]["inputResponses"]["name"]["content"] == {"name": "Ada"}


async def test_consent_names_the_calls_that_a_scenario_makes_first(driver, server, user):
    server.on("tools/call", done("Made ord_81f3a2"), NAME, done())
    made, used = await driver.record(name="add"), await driver.record({"name": "ord_81f3a2"})
    await save_scenario(driver.store, [made.id, used.id])
    assert "run first, also many times: add" in words(await user.get(urls.new_check(used.rounds[-1])))


async def test_a_command_is_checked_with_its_code_as_it_is_now(bench, user, tmp_path):
    script, code = tmp_path / "mine.py", (ROOT / "templates/course/one_question.py").read_text("utf-8")
    script.write_text(code, "utf-8")
    saved = await bench.store.servers.save(Server("mine", command=(sys.executable, str(script))))
    driver = Driver(bench, user, saved)
    await bench.connect(driver.saved)
    script.write_text(code.replace("Hello", "Ahoy"), "utf-8")
    made = await checked(driver, await of_server(driver), command="explore", budget="2")
    assert "Ahoy" in words(await user.get(urls.check(made)))


async def test_an_imported_recording_needs_a_server_chosen(driver, user):
    recorded = await driver.record({"name": "Ada"})
    foreign = tuple(replace(each, server_id="") for each in recorded.connections)
    imported = await driver.imported(replace(recorded, connections=foreign))
    of = f"?of={imported.id}:{imported.rounds[-1].id}"
    assert "Run the check" not in words(await user.get(f"/checks/new{of}"))
    assert "Run the check" in words(await user.post(f"/checks/connect{of}", data={"server": driver.saved.id}))


async def test_bad_choices_are_explained_and_run_nothing(driver, server, user):
    typed = {"budget": "0", "seed": "²", "second": "x", "effects": "nothing", "covered_by": "no/such.file"}
    action, fields = await agreed(driver, await consent(driver), **typed)
    text = words(await user.post(action, data=fields))
    for problem in ("budget must be", "seed must be", "The URL must", "no tool “nothing”", "no/such.file"):
        assert problem in text
    assert server.received("tools/call") == []


async def test_a_check_has_a_page_before_its_first_run_and_says_why_it_broke_off(driver, server, user):
    answered = threading.Event()
    server.on("tools/call", [answered, done("Closed today", isError=True)])
    action, fields = await agreed(driver, await consent(driver), effects="peek")
    del fields["reads"]
    page = await user.post(action, data=fields)
    assert "Checking… reading the server's data Stop" in words(page)
    answered.set()
    await driver.idle()
    text = words(await user.get(page.url))
    assert "Nothing was tested" in text and "The probe “peek” failed: Closed today" in text


@pytest.mark.parametrize("ending", ["/checks/{}/stop", "/conversations/{}/delete"])
async def test_a_running_check_is_stopped_from_any_of_its_tools(driver, server, user, ending):
    def hangs_on_cancel(request):
        return [threading.Event()] if "cancel" in str(request.params) else crashes_on_decline(request)

    server.on("tools/call", hangs_on_cancel)
    action, fields = await agreed(driver, await of_server(driver))
    await page_once(user, (await user.post(action, data=fields)).url, "echo: trying refusals")
    assert "Check of mine checking 3 tools" in await listed(user)
    last = stored_summary(driver.store, fields["draft"]).reports[-1].conversation_id
    await user.post(ending.format(last))
    after = words(await user.get(urls.check(fields["draft"])))
    assert not driver.bench.jobs.is_replaying_or_checking(fields["draft"])
    if "stop" in ending:
        assert "It was stopped before its end." in after and "No faults found" not in after
    else:
        assert driver.store.history.page().conversations == []
        assert stored_summary(driver.store, fields["draft"]) is None


async def test_a_check_that_died_with_the_inspector_is_no_pass(driver, user):
    tried = [TryResult(GOOD_RUN, "", 0, "It ended."), TryResult("decline", "", 1, "It stopped.")]
    report = Report("echo", "gone", "gone", budget=9, runs=1, results=tried, asked=True, had_good_run=True)
    report.finished = False
    await save_reports(driver.store, [report])
    text = words(await user.get("/checks/gone"))
    assert "Not finished" in text and "no faults" not in text.lower()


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
