import re
from html import unescape
from itertools import count

import pytest

from tests.support.pages import words
from tests.support.scripted import asks, done, form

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
