"""What a report writes to the project, checking again, and the project's traces."""

import re
import tomllib
from dataclasses import replace
from pathlib import Path

import pytest

from inspector.app.project import find_project
from inspector.check.report import stored_summary
from inspector.protocol.model import Server, new_id
from inspector.web import urls
from inspector.web.project.servers import server_of
from tests.support.pages import Driver, checked, words
from tests.support.scripted import asks, done, error, form, scripted, tool

pytestmark = pytest.mark.anyio


class Shop:
    """`pay` crashes on the actions in `crashes_on`. `reopen` needs a shelf that nothing tells of."""

    def __init__(self):
        self.crashes_on = {"decline"}

    def __call__(self, request):
        if request.params["name"] == "reopen" and request.params["arguments"].get("shelf") != "Q7":
            return done("No such shelf", isError=True)
        action = request.params.get("inputResponses", {}).get("go", {}).get("action")
        if action in self.crashes_on and request.params["name"] == "pay":
            return error(-32603, "KeyError: content")(request)
        return done("Done" if action == "accept" else "Stopped") if action else asks(go=form("Go on?"))


@pytest.fixture
def shop():
    return Shop()


@pytest.fixture
def tools():
    return [tool("pay"), tool("reopen", shelf={"type": "string"})]


@pytest.fixture
def server(shop, tools):
    with scripted(tools=tools) as started:
        started.on("tools/call", shop)
        yield started


@pytest.fixture
async def driver(bench, user, server, tmp_path, monkeypatch):
    (tmp_path / "shop").mkdir()
    monkeypatch.chdir(tmp_path / "shop")
    monkeypatch.delenv("MRTR_PROJECT", raising=False)
    saved = await bench.store.servers.save(Server("mine", server.url))
    await bench.connect(saved)
    return Driver(bench, user, saved)


@pytest.fixture
async def check(driver):
    consent = await driver.user.get("/checks/new", params={"server": driver.saved.id})
    return await checked(driver, consent, command="explore", budget="12")


def crash_in(driver, check):
    (crash,) = (fault for _, fault in stored_summary(driver.store, check).faults if fault.fails(strict=True))
    return f"/checks/{check}/findings/{crash.id}"


async def again(driver, check):
    page = await driver.user.post(f"/checks/{check}/again", data={"draft": new_id()})
    await driver.idle()
    return await driver.user.get(page.url)


def id_of(page):
    return page.url.path.rpartition("/")[2]


async def test_an_accepted_finding_is_written_down_and_listed_apart(driver, user, check, server):
    finding = crash_in(driver, check)
    assert (await user.post(f"{finding}/accept", data={"reason": " "})).status_code == 400
    assert not Path("mrtr.toml").exists()
    page = await user.post(f"{finding}/accept", data={"reason": "It is <b>meant</b>."})
    assert f"Made {Path('mrtr.toml').absolute()}" in page.text
    written = tomllib.loads(Path("mrtr.toml").read_text())
    assert written["target"] == server.url and written["accept"][0]["reason"] == "It is <b>meant</b>."
    for shown in (page, await again(driver, check)):
        assert "Accepted accepted" in words(shown) and "1 error" not in words(shown)
        assert "It is &lt;b&gt;meant" in shown.text
    assert "error" not in words(await user.get("/history"))
    assert "1 error" in words(await user.post(f"{finding}/withdraw"))
    assert not find_project().accepted


async def test_another_servers_project_file_is_left_alone(driver, user, check):
    Path("mrtr.toml").write_text(theirs := 'command = "python other.py"\n')
    refused = await user.post(f"{crash_in(driver, check)}/accept", data={"reason": "Fine"})
    assert "the project of another server" in refused.text and Path("mrtr.toml").read_text() == theirs
    Path("mrtr.toml").write_text("budgte = 3")
    assert "Did you mean “budget”?" in words(await user.get(urls.check(check)))


async def test_given_arguments_are_written_down_and_reach_the_tool(driver, user, check):
    url = re.search(r'href="([^"]*)">Give arguments', (await user.get(urls.check(check))).text)[1]
    page = await user.post(url, data=await driver.fields(url, shelf="Q7"))
    await driver.idle()
    assert find_project().arguments("reopen") == {"shelf": "Q7"}
    (report,) = stored_summary(driver.store, id_of(page)).reports
    assert (report.target, report.coverage, report.budget) == ("reopen", "tested", 12)
    assert "2 of 2 tools tested" in words(await again(driver, check))


async def test_check_again_tells_what_is_new_and_what_is_gone(driver, user, check, shop, server, tools):
    shop.crashes_on = set()
    mended = await again(driver, check)
    assert "0 new, 1 gone" in words(mended) and "Gone since the last check" in words(mended)
    shop.crashes_on = {"decline"}
    broken = await again(driver, id_of(mended))
    assert "1 new, 0 gone" in words(broken)
    server.on("tools/call", done("Closed", isError=True))
    assert "nothing gone" in words(await again(driver, id_of(broken))), "What was not tested is not gone."

    server.on("tools/list", {"tools": [*tools, tool("wipe")], "resultType": "complete"})
    sent = len(server.received("tools/call"))
    asked = await user.post(f"/checks/{check}/again")
    assert "the server has added: wipe" in words(asked) and 'name="budget" value="12"' in asked.text
    assert len(server.received("tools/call")) == sent


async def test_a_saved_finding_fails_until_it_is_fixed(driver, user, check, shop):
    finding, traces = crash_in(driver, check), urls.traces(driver.saved.id)
    assert "KeyError: content" in (await user.get(f"{finding}.md")).text
    await user.post(f"{finding}/save")
    (file,) = Path("traces").iterdir()
    file.write_text(edited := file.read_text() + "\n")
    assert "exists already" in (await user.post(f"{finding}/save")).text and file.read_text() == edited
    Path("traces/a-torn.mrtr.json").write_text("{")
    assert (await user.post(f"{traces}/replay", data={"file": "../mrtr.toml"})).status_code == 404
    await user.post(f"{traces}/replay")
    await driver.idle()
    assert "2 files · 1 broken · 1 failed" in words(await user.get(traces))

    opened = await user.post(f"{traces}/open", data={"file": file.name})
    assert "decline-crashes" in opened.text.partition('class="card round on"')[2].partition("</section>")[0]
    imported = driver.store.conversations.get(id_of(opened))
    shop.crashes_on = set()
    _, page = await driver.post_replay(imported, {"server": driver.saved.id})
    await driver.idle()
    assert re.search("passed .* The bug is gone", words(await user.get(page.url)))
    assert re.search(
        "Replay of a finding in pay passed .* pay: .* finding", words(await user.get("/history"))
    )
    assert "0 new, 1 gone" in words(await again(driver, check)), "A replay is not the last check."


async def test_a_projects_server_is_saved_once_and_follows_its_file(driver, user):
    Path("mrtr.toml").write_text('command = "python one.py"')
    first = await server_of(driver.store, find_project())
    Path("mrtr.toml").write_text('command = "python two.py"')
    assert await server_of(driver.store, find_project()) == replace(first, command=("python", "two.py"))
    assert "python two.py Nothing runs until you ask" in words(await user.get(urls.server(first.id)))


async def test_checks_are_single_rows_that_are_deleted_together(driver, user, check, monkeypatch):
    call, kept = await driver.record(name="reopen"), await driver.record(name="reopen")
    history = driver.store.history
    for text in ("", "Exploration"):
        pages = [history.page(text, size=1, whole_checks=True)]
        while pages[-1].older:
            pages.append(history.page(text, pages[-1].older, size=1, whole_checks=True))
        assert [len(page.conversations[0].of_check) for page in pages] == ([2] if text else [0, 0, 2])
    assert "Exploration of mine 1 error 2 tools" in words(await user.get("/history"))

    erase, erased = driver.store.database.erase, []
    monkeypatch.setattr(driver.store.database, "erase", lambda change: erased.append(change) or erase(change))
    await user.post("/history/delete", data={f"call.{check}": "on", f"call.{call.id}": "on"})
    assert [listed.id for listed in history.page().conversations] == [kept.id] and len(erased) == 1
    assert not driver.store.reports.whole_check(check) and not driver.store.reports.origin(check)
