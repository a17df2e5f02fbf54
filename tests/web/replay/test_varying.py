import asyncio
import re
import sys
from html import unescape
from itertools import count
from pathlib import Path

import pytest

from inspector.app.sharing import export_trace
from inspector.client import user_commands
from inspector.files.foreign.reading import read_recording
from inspector.protocol.model import Server
from tests.support.pages import Driver, page_once, words
from tests.support.processes import raw_stdio
from tests.support.scripted import asks, done, form, tool

pytestmark = pytest.mark.anyio


def orders(server, verb="placed"):
    ids = (f"ord_{number:06x}ab" for number in count(len(server.requests) * 1000))
    server.on("tools/call", lambda _: done(f"Order {next(ids)} {verb}"))


async def test_a_click_lets_one_word_vary_and_another_takes_it_back(driver, server, user):
    orders(server)
    original = await driver.record()
    replay = await driver.replay(original)
    assert "look like ids or times" in await driver.page(replay)
    page = await user.get(f"/compare?a={replay.id}")
    action = unescape(re.search(r'hx-post="(/compare/ignored[^"]*)"', page.text)[1])
    page = await user.post(
        action, data={"vary": unescape(re.search(r'name="vary" value="([^"]*)"', page.text)[1])}
    )
    assert "No differences" in words(page)
    assert "passed echo" in await driver.page(replay)
    orders(server, "lost")
    assert "differs echo" in await driver.page(await driver.replay(original))
    assert "1 difference" in words(await user.post(action, data={"exact": "order"}))


async def test_the_form_learns(driver, server):
    orders(server)
    replay = await driver.replay(await driver.record(), {"do": "learn"})
    assert "passed echo no differences Compare What varies order ord_{hex 8}, was" in await driver.page(
        replay
    )


async def test_ticked_calls_become_a_scenario_with_links(driver, server, user, tmp_path):
    made, fault = [], []

    def reply(request):
        if request.params["name"] == "create":
            made.append(f"ord_{len(made):06}ab")
            return done(f"Order {made[-1]} {'lost' if fault else 'placed'}")
        given = request.params.get("inputResponses", {}).get("which", {}).get("content")
        return (
            done(f"Paid {given['order'] in made[-1:]}")
            if given
            else asks(which=form("Which?", order="string"))
        )

    server.on("tools/call", reply)
    listed = [{"name": name, "inputSchema": {"type": "object"}} for name in ("create", "pay")]
    server.on("tools/list", {"resultType": "complete", "tools": listed})
    create = await driver.record(name="create")
    pay = await driver.record({"order": made[0]}, name="pay")
    url = (await user.post("/scenarios", data={f"call.{pay.id}": "on", f"call.{create.id}": "on"})).url.path
    assert "Scenarios: create → pay" in words(await user.get("/history"))

    async def pressed(button):
        fields = {"server": driver.saved.id, "do": button, "setup": f"echo once >> {tmp_path}/log"}
        await user.post(f"{url}/replay", data=fields)
        await driver.idle()
        return words(await user.get(url))

    learned = await pressed("learn")
    assert ("goes to pay" in learned, "comes from create" in learned, learned.count("passed")) == (
        True,
        True,
        2,
    )
    fault.append(True)
    assert "blocked blocked by “create”" in await pressed("send")
    assert (tmp_path / "log").read_text().count("once") == 3


async def redacted(driver, recorded):
    return await driver.imported(read_recording("trace", export_trace([recorded]))[0])


async def scenario_of(user, *calls):
    return (await user.post("/scenarios", data={f"call.{call.id}": "on" for call in calls})).url.path


async def replayed(driver, url, **fields):
    await driver.user.post(f"{url}/replay", data={"server": driver.saved.id, "do": "send"} | fields)
    await driver.idle()
    return words(await driver.user.get(url))


async def called(driver, name, **typed):
    url = f"/servers/{driver.saved.id}/call?kind=tool&name={name}"
    await driver.user.post(f"/servers/{driver.saved.id}/connect")
    await driver.user.post(url, data=(fields := await driver.fields(url, **typed)))
    return await driver.settled(fields["draft"])


@pytest.fixture
def login(server):
    def reply(request):
        answered = request.params.get("inputResponses")
        return (
            done(f"Session s{len(server.requests):07}")
            if answered
            else asks(q=form("Who?", password="string"))
        )

    server.on("tools/call", reply)


async def test_the_form_learns_with_a_filled_in_secret(driver, login):
    original = await redacted(driver, await driver.record({"password": "hunter2-hunter2"}))
    replay = await driver.replay(original, {"do": "learn", "server": driver.saved.id}, password="other-one")
    assert re.search("passed .* What varies session", await driver.page(replay))


async def test_the_form_learns_with_a_changed_argument(driver, server):
    server.on("tools/list", {"tools": [tool("echo", note={"type": "string"})]})
    orders(server)
    replay = await driver.replay(await called(driver, "echo", note="one"), {"do": "learn"}, note="two")
    assert re.search("passed .* What varies order", await driver.page(replay))
    assert server.received("tools/call")[-1].params["arguments"] == {"note": "two"}


async def test_a_replay_does_not_cut_a_running_call_short(bench, user):
    saved = await bench.store.servers.save(Server("mine", command=tuple(raw_stdio("legacy"))))
    driver = Driver(bench, user, saved)
    original = await driver.record(name="ping")
    await user.post(f"/servers/{saved.id}/call?kind=tool&name=hang", data={"do": "send"})
    assert "another call is still running" in words((await driver.post_replay(original))[1])


async def test_a_scenario_asks_for_a_redacted_answer_and_names_its_branches(driver, server, user, login):
    recorded = await driver.record({"password": "hunter2-hunter2"})
    first = f"/conversations/{recorded.id}/rounds/{recorded.rounds[1].id}"
    await user.post(f"{first}/send", data=await driver.fields(f"{first}/edit"))
    url = await scenario_of(user, await redacted(driver, await driver.settled(recorded.id)))
    assert "secret.password" in await driver.fields(url)
    page = await replayed(driver, url, **{"secret.password": "other-one", "do": "learn"})
    assert re.findall(r"passed (\d) echo →", page) == ["1", "2"]
    assert (
        server.received("tools/call")[-1].params["inputResponses"]["q"]["content"]["password"] == "other-one"
    )


async def test_carrying_on_from_a_redacted_argument_has_a_field_for_it(driver, server, user):
    server.on("tools/list", {"tools": [tool("echo", apiKey={"type": "string"})]})
    server.on("tools/call", asks(q=form("Name?", name="string")), done())
    original = await redacted(driver, await called(driver, "echo", apiKey="abcd-efgh"))
    url = f"/conversations/{original.id}/rounds/{original.rounds[0].id}"
    fields = await driver.fields(url, name="Ada", apiKey="mine")
    await user.post(f"{url}/send", data=fields | {"server": driver.saved.id})
    await driver.idle()
    assert server.received("tools/call")[-1].params["arguments"] == {"apiKey": "mine"}


async def test_a_value_that_learning_cannot_place_is_linked_by_hand(driver, server, user):
    made = []

    def reply(request):
        if request.params["name"] == "create":
            made.append(len(made) + 1)
            return done(f"Bestellung {made[-1]}")
        given = request.params["arguments"]["which"]
        return done(f"Bezahlt {given}" if given == made[-1] else "Unbekannt")

    server.on("tools/list", {"tools": [tool("create"), tool("pay", which={"type": "integer"})]})
    server.on("tools/call", reply)
    url = await scenario_of(user, await called(driver, "create"), await called(driver, "pay", which="1"))
    assert "differs" in await replayed(driver, url, do="learn")
    (offer,) = re.findall(r'name="link" value="([^"]*)"', (await user.get(url)).text)
    assert 'name="link"' not in (await user.post(f"{url}/link", data={"link": unescape(offer)})).text
    assert (await replayed(driver, url)).count("passed") == 2


async def test_each_server_keeps_its_own_reset_command(driver, server, user, tmp_path):
    server.on("tools/call", done())
    other, log = await driver.store.servers.save(Server("other", server.url)), tmp_path / "log"
    original = await driver.record()
    await driver.replay(original, {"setup": f"echo first >> {log}"})
    _, redrawn = await driver.post_replay(original, {"server": other.id, "do": "redraw"})
    assert 'name="setup" class="mono" value=""' in redrawn.text
    await driver.replay(original, {"server": other.id})
    assert (log.read_text(), driver.store.settings.get(f"setup/{other.id}")) == ("first\n", "")


async def test_a_setup_that_hangs_is_named_on_every_page_and_can_be_stopped(
    driver, server, user, monkeypatch
):
    monkeypatch.setattr(user_commands, "_LONG_WAIT_SECONDS", 0.01)
    server.on("tools/call", done())
    posting = asyncio.create_task(driver.post_replay(await driver.record(), {"setup": "sleep 60"}))
    await page_once(user, "/history", "Waiting for the setup command")
    await user.post(re.search(r'hx-post="([^"]*/stop)"', (await user.get("/history")).text)[1])
    assert "Nothing was sent." in words((await posting)[1])


async def test_a_replay_runs_the_code_as_it_is_on_disk(bench, user, tmp_path):
    (script := tmp_path / "server.py").write_text(source := Path(raw_stdio()[1]).read_text())
    saved = await bench.store.servers.save(Server("mine", command=(sys.executable, str(script), "legacy")))
    driver = Driver(bench, user, saved)
    original = await driver.record({"name": "Ada"}, {"age": "36"}, name="wizard")
    # A call that waits for a person does not stand in the way.
    await driver.record(name="wizard")
    script.write_text(source.replace("Welcome", "Hi"))
    assert "differs" in await driver.page(await driver.replay(original))
