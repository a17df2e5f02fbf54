"""What becomes of a mark: it is asked for, compared, revealed or given up, and never sent."""

import json
from dataclasses import replace

import pytest

from inspector.errors import InputError
from inspector.protocol.model import Server
from inspector.protocol.summary import reply_text
from inspector.secrets.redaction import redacted
from tests.support.pages import words
from tests.support.scripted import asks, done, form

pytestmark = pytest.mark.anyio

LOGIN = asks(login=form("Sign in", password="string"))


async def test_no_draft_with_a_mark_is_sent(client, server):
    server.on("tools/call", LOGIN, done())
    with pytest.raises(InputError, match="Give a value for: password"):
        await client.answer(await client.call(), password="my [secret:password]")
    with pytest.raises(InputError, match="Give a value for: pin"):
        await client.call(pin="[secret:pin]")
    assert len(server.received("tools/call")) == 1


async def test_running_a_redacted_branch_again_asks_for_the_value(driver, server, user):
    server.on("tools/call", LOGIN, done())
    trace = await driver.imported(redacted(await driver.record({"password": "Hunter2Hunter2"})))
    url = f"/conversations/{trace.id}/rounds/{trace.rounds[-1].id}/rerun"
    page = await user.post(url, data={"draft": "b" * 10, "server": driver.saved.id})
    assert page.url.path.endswith("/replay")
    assert "password" in words(page)
    assert len(server.received("tools/call")) == 2


@pytest.mark.parametrize(("said", "status"), [("Other9Other9", "passed"), ("no way", "differs")])
def test_a_mark_matches_the_value_given_for_it(mrtr, server, tmp_path, said, status):
    server.on("tools/call", LOGIN, done("Got Hunter2Hunter2"), LOGIN, done(f"Got {said}"))
    trace = tmp_path / "login.mrtr.json"
    mrtr("call", "echo", "-t", server.url, "--set", "password=Hunter2Hunter2", "--save", trace)
    flags = ("-t", server.url, "--set", "password=Other9Other9", "--json")
    report = json.loads(mrtr("replay", trace, *flags, code=int(status == "differs")).stdout)
    assert report["branches"][0]["status"] == status


def test_a_setting_can_be_called_no_secret(mrtr, server):
    server.on("tools/call", done("Read orders_2024"))
    call = ("call", "echo", "-t", server.url, "-H", "X-Db: orders_2024")
    assert mrtr(*call).stdout == "Read [secret:X-Db]\n"
    assert mrtr(*call, "--not-secret", "X-Db").stdout == "Read orders_2024\n"
    assert "names no header or variable" in mrtr(*call, "--not-secret", "X-Bd", code=2).stderr


async def test_the_page_reveals_a_setting_and_stops_hiding_it(driver, server, user):
    server.on("tools/call", done("Read orders_2024"))
    settings = Server("mine", server.url, (("X-Db", "orders_2024"),))
    await driver.store.servers.save(replace(settings, id=driver.saved.id))
    assert "settings are hidden here: X-Db" in await driver.page(await driver.record())
    url = f"/servers/{driver.saved.id}/hidden"
    assert "orders_2024" not in (await user.get(url)).text
    assert "orders_2024" in words(await user.post(url, data={"reveal": "X-Db"}))
    await user.post(url, data={"show": "X-Db"})
    assert reply_text((await driver.record()).rounds[0]) == "Read orders_2024"
    await user.post(url, data={"hide": "X-Db"})
    assert reply_text((await driver.record()).rounds[0]) == "Read [secret:X-Db]"


async def test_history_lists_no_password(driver, server, user):
    server.on("tools/call", LOGIN, done())
    await driver.record({"password": "Hunter2Hunter2"})
    assert "answered password: [secret:password] complete" in words(await user.get("/history"))
