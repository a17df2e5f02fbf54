"""The lesson's page, with real forks of a warm process."""

import asyncio
import os
import re
import sys
from html import unescape
from pathlib import Path

import pytest

from inspector.files.traces.files import write_trace
from inspector.lessons.catalog import lesson_named
from inspector.lessons.copies import Copy
from inspector.protocol.model import Server
from inspector.web import urls
from inspector.web.app import create_app
from tests.conftest import TOKEN
from tests.support import warm
from tests.support.pages import Driver, page_once
from tests.support.processes import has_ended
from tests.support.tab import text_of

pytestmark = pytest.mark.anyio

URL = "/lessons/several-rounds"
CODE = lesson_named("several-rounds").code


@pytest.fixture
def forked_python(monkeypatch):
    monkeypatch.setattr(sys, "executable", str(Path(warm.python()[3]).with_name("python")))


@pytest.fixture
def press(driver, forked_python):
    async def post(do="run", url=URL, **fields):
        shown = re.search(r'name="of" value="([^"]*)"', (await driver.user.get(url)).text)
        await driver.user.post(url, data={"do": do, "of": shown[1] if shown else ""} | fields)
        await driver.idle()
        return (await driver.user.get(url)).text

    return post


def marks(html):
    found = re.findall(r'<div data-line="(\d+)" data-tone="(\w*)" data-exception="([^"]*)"', html)
    return [(int(line), tone, unescape(exception)) for line, tone, exception in found]


def line_of(text, code=CODE):
    return code[: code.index(text)].count("\n") + 1


def rounds(html):
    return text_of(html.partition('<div id="rounds">')[2])


async def answered(driver, press):
    await press()
    conversation = await driver.answer(driver.bench.desks["several-rounds"].conversation, Name="Ada")
    return await driver.answer(conversation, Age="36")


async def test_a_save_sends_the_answers_again_and_marks_lines_and_changes(driver, press):
    conversation = await answered(driver, press)
    edited = CODE.replace("Welcome,", "Ahoy,")
    html = await press(code=edited.replace("\n", "\r\n"))
    assert re.findall(r"<(?:del|ins)>([^<]*)", html) == [
        "Welcome, Ada! You are 36.",
        "Ahoy, Ada! You are 36.",
    ]
    returns = ('return ask("name"', 'return ask("age"', 'return f"Welcome')
    assert marks(html) == [
        (line_of(each), tone, "") for each, tone in zip(returns, ("ask", "ask", "ok"), strict=True)
    ]
    assert Copy(driver.store.folder, lesson_named("several-rounds")).code == edited
    assert (await driver.user.get(f"{URL}/download")).text == edited
    # Its lines are those of other code.
    assert marks((await driver.user.get(urls.conversation(conversation.id))).text) == []

    html = rounds(await press(of=urls.side(conversation.rounds[1])))
    assert "Nothing changed" in html and "How old are you?" in html and "Round 3" not in html
    assert "data-edited" not in await press("reset")


async def test_errors_mark_their_lines_and_the_answers_outlast_them(driver, press):
    await answered(driver, press)
    html = await press(code=CODE.replace("state = json.dumps(known)", "state = = 1"))
    assert marks(html) == [(line_of("state = json"), "bad", "SyntaxError: invalid syntax")]
    html = await press(code=CODE.replace("filled.model_dump()", "1 / 0"))
    assert marks(html)[1:] == [(line_of("filled.model_dump"), "bad", "ZeroDivisionError: division by zero")]
    assert "Welcome, Ada! You are 36." in rounds(await press(code=CODE))


async def test_a_renamed_tool_is_called_afresh(driver, press):
    await press()
    assert "merlin" in rounds(await press(code=CODE.replace("def wizard", "def merlin")))
    assert "lists no tool" in rounds(await press(code=CODE.replace("@server.tool()", "")))


@pytest.mark.parametrize("place", ["class Name(", "    if not can_ask"])
async def test_an_endless_loop_is_stopped(driver, press, tmp_path, place, monkeypatch):
    monkeypatch.setattr("inspector.client.transports.stdio._GRACE_SECONDS", 0.1)
    monkeypatch.setattr("inspector.web.lessons.desk._PATIENCE_SECONDS", 0)
    told, margin = tmp_path / "pid", "    " * place.startswith(" ")
    loop = f"import os, pathlib, time; pathlib.Path({str(told)!r}).write_text(str(os.getpid()))"
    code = CODE.replace(place, f"{margin}{loop}\n{margin}while True: time.sleep(0.01)\n{place}")
    assert 'value="stop"' in (await driver.user.post(URL, data={"code": code})).text
    async with asyncio.timeout(30):
        while not (told.exists() and told.read_text()):
            await asyncio.sleep(0.01)
    assert 'value="stop"' not in await press("stop")
    assert await asyncio.to_thread(has_ended, int(told.read_text()))


async def test_without_a_warm_process_a_lesson_starts_cold(press, monkeypatch):
    monkeypatch.delattr(os, "fork")
    assert marks(await press()) == [(line_of('return ask("name"'), "ask", "")]


async def test_the_four_cells_are_run(press):
    html = await press("table", "/lessons/compatibility")
    assert re.findall(r'<td><a [^>]*><span class="tag \w*">([^<]*)', html) == [
        "native",
        "native",
        "legacy bridged",
        "guidance",
    ]


async def test_only_a_post_with_the_key_on_loopback_brings_code(bench, user, tmp_path, forked_python):
    code = f"open({str(tmp_path / 'ran')!r}, 'w')"
    assert "ran&#39;" not in (await user.get(URL, params={"code": code, "do": "run"})).text
    assert (await user.post(URL, data={"code": code}, headers={"X-Inspector-Key": ""})).status_code == 401
    create_app(bench, TOKEN, "0.0.0.0")
    mine = await bench.store.servers.save(Server("mine", command=("true",)))
    for url, do in (
        (URL, "run"),
        (URL, "reset"),
        (URL, "check"),
        ("/lessons/warm", ""),
        (f"/servers/{mine.id}/watch-files", ""),
    ):
        refused = await user.post(url, data={"code": code, "do": do, "on": "1"})
        assert (refused.status_code, "--allow-code" in refused.text) == (400, True)
    assert not (tmp_path / "lessons").exists() and not (tmp_path / "ran").exists()
    create_app(bench, TOKEN, "0.0.0.0", allow_code=True)
    await user.post(URL, data={"code": code})
    await page_once(user, URL, "It did not start")
    assert (tmp_path / "ran").exists()


async def test_a_trace_of_a_lesson_has_no_code_and_opens_no_editor(driver, press):
    await press()
    trace = write_trace([driver.bench.desks["several-rounds"].conversation])
    assert b"can_ask" not in trace
    await driver.store.history.delete(driver.bench.desks["several-rounds"].conversation.id)
    html = (await driver.user.post("/import", files={"files": ("a.mrtr.json", trace)})).text
    assert "What is your name?" in html and 'id="editor"' not in html


async def test_watch_files_restarts_on_code_and_not_on_data(bench, user, tmp_path):
    (path := tmp_path / "mine" / "server.py").parent.mkdir()
    path.write_text(CODE)
    server = await bench.store.servers.save(Server("mine", command=warm.python(path)))
    conversation = await Driver(bench, user, server).record(name="wizard")
    of, url = urls.side(conversation.rounds[0]), urls.conversation(conversation.id)
    html = (await user.post(f"/servers/{server.id}/watch-files", data={"on": "1", "of": of})).text
    assert f"<code>{path.parent}</code>" in html
    path.write_text(CODE + "\nif")
    assert 'data-restarts="0"' in await page_once(user, url, "SyntaxError")
    path.write_text(CODE.replace("What is your name?", "Who goes there?"))
    await page_once(user, url, 'data-restarts="1"')
    path.with_name("data.json").write_text("{}")
    html = (await user.post(f"/servers/{server.id}/reload", data={"of": of})).text
    assert "<ins>Who goes there?</ins>" in html and 'data-restarts="1"' in html
    assert (
        "Watch files"
        in (await user.post(f"/servers/{server.id}/watch-files", data={"off": "1", "of": of})).text
    )


async def test_explore_marks_the_line_of_a_crash(press):
    html, code = await press("explore", "/lessons/every-path"), lesson_named("every-path").code
    assert marks(html) == [(line_of("POSTAGE[", code), "bad", "IndexError: list index out of range")]
    assert "Open the map" in rounds(html) and 'id="progress">starts broken' in html
