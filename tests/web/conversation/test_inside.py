"""What the page shows of a round's inside, for a server that keeps its data in SQLite."""

import asyncio
import re
import shutil
import sqlite3
import sys
from contextlib import closing
from dataclasses import replace
from datetime import timedelta
from html import unescape

import pytest

from inspector.check.report import stored_summary
from inspector.protocol.model import DataChange, Frame, Observation, Server
from inspector.web import urls
from tests.support.pages import Driver, checked, words
from tests.support.processes import ROOT
from tests.support.tab import text_of

pytestmark = pytest.mark.anyio

CRASH = (
    b"Traceback (most recent call last):\n  File \"shop.py\", line 7, in pay\n    boom()\nKeyError: 'card'"
)


@pytest.fixture
async def driver(bench, user, tmp_path):
    (folder := tmp_path / "shop").mkdir()
    command = (sys.executable, str(shutil.copy(ROOT / "tests/servers/ledger.py", folder)))
    server = Server("shop", command=command, cwd=str(folder), env=(("BUG", "early"),))
    return Driver(bench, user, await bench.store.servers.save(server))


async def pane(user, round):
    page = await user.get(urls.round(round, pane="inside"))
    return " ".join(unescape(re.sub(r"<[^>]*>", " ", page.text.partition("<aside")[2])).split())


async def paid(driver):
    conversation = await driver.record({}, name="pay")
    async with asyncio.timeout(30):
        await driver.bench.sessions.current(driver.store.servers.get(driver.saved.id)).watch.settled()
    return driver.store.conversations.get(conversation.id)


async def test_one_click_watches_later_rounds_and_a_replay_shows_the_changes_that_differ(driver, user):
    (unwatched,) = (await driver.record(name="pay")).rounds
    assert "not watched" in await pane(user, unwatched)
    assert "Changed nothing" not in (await user.get(urls.round(unwatched))).text
    here = urls.round(unwatched, pane="inside")
    back = await user.post(f"{urls.server(driver.saved.id)}/changes", headers={"HX-Current-URL": here})
    assert "those of this round are not known" in text_of(back.text)

    conversation = await paid(driver)
    assert re.search(r"3 changes: [\w., ]*shop.db charges.* Round 2", await driver.page(conversation))
    assert re.search(r'added shop.db charges .*"cents":1250', await pane(user, conversation.rounds[0]))
    assert "passed" in await driver.page(await driver.replay(conversation))

    await driver.store.servers.save(replace(driver.store.servers.get(driver.saved.id), env=()))
    replay = await driver.replay(conversation)
    assert "round 1 changes something else in the server" in await driver.page(replay)
    compared = words(await user.get(urls.compare(conversation.rounds[-1], replay.rounds[-1])))
    assert compared.count("/changes/shop.db charges") == 2


async def test_calls_and_log_lines_are_in_order_and_stay_text(driver, user):
    conversation = await driver.record(name="pay")
    (round,) = conversation.rounds
    began = round.frames[0].at
    logs = [
        Frame("server", text, began + timedelta(milliseconds=after), stderr=True)
        for after, text in ((2, b"<b>charging</b>"), (9, CRASH))
    ]
    seen = (
        DataChange("file", "shop.db charges", "added a row", "added"),
        DataChange("span", "POST bank.test/pay", "201", "changed", 5),
        DataChange("span", "GET bank.test/rates", "200", "read", 1),
    )

    async def stored(observed):
        rounds = (replace(round, frames=(*round.frames, *logs), observed=observed),)
        return await driver.imported(replace(conversation, rounds=rounds))

    text = await pane(user, (await stored(Observation(("file", "span"), seen))).rounds[0])
    parts = ("read GET", "<b>charging</b>", "changed POST", "Traceback", "root exception KeyError", "a row")
    assert [text.index(part) for part in parts] == sorted(text.index(part) for part in parts)
    assert "Changed nothing" in await driver.page(await stored(Observation(("span",), seen[2:])))
    blind = await driver.page(await stored(Observation((), (), ("Nothing can be watched.",))))
    assert "Nothing can be watched." in blind and "Changed nothing" not in blind


async def test_a_check_in_a_copy_leaves_the_data_and_leads_to_the_guilty_row(driver, user, tmp_path):
    session = await driver.bench.connect(driver.saved)
    url = f"/servers/{driver.saved.id}/call?kind=tool&name=pay"
    step = await user.post(url, data=await driver.fields(url) | {"do": "check"})
    assert "Work in a scratch copy" in words(step) and "is not isolated" in words(step)
    check_id = await checked(driver, step, copy="on", command="explore", budget="8")
    report = await user.get(urls.check(check_id))
    guilty = re.search(r'class=guilty><td><a href="([^"]*pane=inside)"', report.text)[1]
    assert "shop.db charges" in (await user.get(unescape(guilty))).text.partition("<aside")[2]

    assert "real calls in a scratch copy" in words(report)
    await user.post(f"{urls.check(check_id)}/clients")
    await driver.idle()
    assert stored_summary(driver.store, check_id).reports[0].clients
    with closing(sqlite3.connect(tmp_path / "shop/shop.db")) as db:
        assert db.execute("SELECT * FROM audit").fetchall() == []
    assert driver.bench.sessions.current(driver.store.servers.get(driver.saved.id)) is session


async def test_a_report_whose_data_ran_out_suggests_a_copy(driver, user):
    await driver.bench.connect(
        await driver.store.servers.save(replace(driver.saved, env=(("ONE_LEFT", "1"),)))
    )
    step = await user.get(urls.with_query("/checks/new", server=driver.saved.id))
    assert "copy" not in await driver.fields(step.url)
    report = await user.get(urls.check(await checked(driver, step, command="explore", budget="8")))
    suggested = unescape(re.search(r'href="([^"]*)">Check in a scratch copy', report.text)[1])
    assert "copy" in await driver.fields(suggested)
