"""Whichever front end runs a replay or a check, all of them give the same verdict."""

import json
import re
import subprocess
from xml.etree import ElementTree

import pytest

import inspector
from inspector.limits import Limits
from inspector.protocol.model import Server
from tests.support import warm
from tests.support.checks import booking
from tests.support.pages import Driver, checked, words
from tests.support.scripted import asks, done, error, form

pytestmark = pytest.mark.anyio

NAME = form("Name?", name="string")
TEXT = "/result/content/0/text"
JUNIT = {"passed": [], "differs": ["failure"], "skipped": ["skipped"]}


@pytest.fixture
def command(tmp_path):
    """Runs on the page's data folder, in a process of its own: this thread already has an event loop."""

    def run(*args, code=0):
        ran = subprocess.run(warm.mrtr(*args, "--data-dir", tmp_path), capture_output=True, text=True)
        assert ran.returncode == code, ran.stdout + ran.stderr
        return ran.stdout

    return run


def greeted(first):
    return first.accept(name="Ada")


def forged(first):
    return first.answer({"name": inspector.accept(name="Ada")}, state="forged")


@pytest.mark.parametrize(
    ("record", "replies", "flags", "keywords", "status", "code"),
    [
        (greeted, (asks("s", name=NAME), done("New")), ("--ignore", TEXT), {"ignore": TEXT}, "passed", 0),
        (forged, (asks(name=NAME),), (), {}, "skipped", 1),
        (greeted, (asks("s", name=NAME),), ("--max-rounds", 1), {"max_rounds": 1}, "differs", 1),
    ],
    ids=["an ignored path", "no state to edit", "a limit of one round"],
)
async def test_a_replay(
    driver, user, server, command, tmp_path, record, replies, flags, keywords, status, code
):
    server.on("tools/call", asks("s", name=NAME), done("Old"), *replies * 5)
    with inspector.connect(server.url, data_dir=tmp_path) as connected:
        original = record(connected.call("echo")).conversation
        assert [each.status for each in connected.replay(original, **keywords).branches] == [status]
    replay = ("replay", original.id, "-t", "mine", *flags)
    assert f"1 branch: 1 {status}." in command(*replay, "--junit", tmp_path / "report.xml", code=code)
    assert [each.tag for each in ElementTree.parse(tmp_path / "report.xml").find(".//testcase")] == JUNIT[
        status
    ]
    (branch,) = json.loads(command(*replay, "--json", code=code))["branches"]
    assert branch["status"] == status

    if "ignore" in keywords:
        assert "1 passed" in command("replay", branch["id"], "-t", "mine")
        await user.post(f"/conversations/{driver.store.history.page().conversations[0].id}/delete")
        assert "No differences" in words(await user.get(f"/compare?a={branch['id']}"))
        await user.post(
            f"/compare/ignored?a={original.id}&b={original.id}", data={"ignore": json.dumps(TEXT)}
        )
    driver.bench.limits = Limits(keywords.get("max_rounds", 100))
    stored = driver.store.conversations.get(original.id)
    await driver.replay(stored, {"server": driver.saved.id, f"branch-{stored.rounds[-1].id}": "on"})
    replays = json.loads(command("history", "--json"))["conversations"][:-1]
    assert [each["verdict"] for each in replays] == [status] * 4
    assert (
        re.findall(r"Replay of echo .*?(\w+) \d rounds?", words(await user.get("/history"))) == [status] * 4
    )
    for each in replays:
        assert f"{status} echo" in words(await user.get(f"/conversations/{each['id']}"))


async def test_a_check_with_two_bad_values_in_one_form(bench, user, command, tmp_path):
    with booking("trusts answers") as server:
        driver = Driver(bench, user, await bench.store.servers.save(Server("mine", server.url)))
        check = ("check", "book", "-t", "mine", "--yes", "--strict")
        assert command(*check, "--junit", tmp_path / "report.xml", code=1).endswith("\n2 warnings.\n")
        # Each bad value is a try of its own, and each of the two forms is one finding.
        assert ElementTree.parse(tmp_path / "report.xml").getroot().get("failures") == "5"
        report = json.loads(command(*check, "--json", code=1))
        assert [each["severity"] for each in report["findings"]].count("warning") == 2
        with inspector.connect(server.url) as connected:
            assert [each.severity for each in connected.check("book").findings].count("warning") == 2
        await bench.connect(driver.saved)
        url = f"/servers/{driver.saved.id}/call?kind=tool&name=book"
        on_page = await checked(driver, await user.post(url, data=await driver.fields(url) | {"do": "check"}))
    for check_id in (on_page, report["checks"][0]["id"]):
        assert "2 warnings" in words(await user.get(f"/checks/{check_id}"))
    assert words(await user.get("/history")).count(" 2 warnings ") == 3
    assert len(re.findall("2 warnings", command("history"))) == 3


async def test_replaying_a_replay_compares_with_the_original(driver, user, server, command):
    server.on(
        "tools/call", done("Right"), done("Wrong"), done("Wrong"), done("Wrong"), done("Right"), done("Odd")
    )
    original = await driver.record()
    again = await driver.replay(await driver.replay(original))
    assert (again.replay_of, "differs echo" in await driver.page(again)) == (original.id, True)
    assert "1 differs" in command("replay", again.id, "-t", "mine", code=1)
    assert "passed echo" in await driver.page(await driver.replay(again))
    odd = await driver.replay(again)
    compare = (await user.get(f"/compare?a={odd.id}")).url
    await user.post(f"/compare/ignored?{compare.query.decode()}", data={"ignore": json.dumps(TEXT)})
    assert "passed echo" in await driver.page(odd)


async def test_a_verdict_is_stored_and_outlives_its_original(driver, user, server, monkeypatch):
    server.on("tools/call", done(), error(-32602, "No"))
    original = await driver.record()
    replay = await driver.replay(original)
    monkeypatch.delattr("inspector.replay.stored.judge")
    assert "differs echo round 1 ends with an error" in await driver.page(replay)
    await user.post(f"/conversations/{original.id}/delete")
    assert "differs echo round 1 ends with an error" in await driver.page(replay)
