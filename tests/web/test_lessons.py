"""The lesson's page, with real forks of a warm process."""

import asyncio
import os
import re
import sys
from html import unescape
from pathlib import Path

import psutil
import pytest

from inspector.files.traces.files import write_trace
from inspector.lessons.copies import Copy, lesson_named, lessons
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


def changes(html):
    return re.findall(r"<(?:del|ins)>([^<]*)", html)


def line_of(text, code=CODE):
    return code[: code.index(text)].count("\n") + 1


def rounds(html):
    return text_of(html.partition('<div id="rounds">')[2])


async def answered(driver, press):
    await press()
    conversation = await driver.answer(driver.bench.lesson_runners["several-rounds"].conversation, Name="Ada")
    return await driver.answer(conversation, Age="36")


async def test_a_save_sends_the_answers_again_and_marks_lines_and_changes(driver, press):
    conversation = await answered(driver, press)
    edited = CODE.replace("Welcome,", "Ahoy,")
    html = await press(code=edited.replace("\n", "\r\n"))
    assert changes(html) == [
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


async def test_reset_sets_the_code_on_the_screen_aside(driver, press):
    copy = Copy(driver.store.folder, lesson_named("several-rounds"))
    first, second = (CODE.replace("Welcome,", word) for word in ("Ahoy,", "Moin,"))
    assert "Undo reset" not in await press()
    await press("reset", code=first)
    assert "Undo reset" in await press("reset") and copy.code == CODE
    await press("undo", code=second)
    assert copy.code == first
    await press("undo")
    assert copy.code == second


async def test_a_lesson_is_mended_only_while_its_code_is(press):
    url, lesson = "/lessons/checking-support", lesson_named("checking-support")
    assert 'id="progress">mended' in await press("check", url, code=lesson.mended)
    html = await press("run", url, code=lesson.code + "# Broken again.")
    assert 'id="progress">starts broken' in html and 'aria-label="mended"' not in html


async def test_errors_mark_their_lines_and_the_answers_outlast_them(driver, press):
    await answered(driver, press)
    html = await press(code=CODE.replace("state = json.dumps(known)", "state = = 1"))
    assert marks(html) == [(line_of("state = json"), "bad", "SyntaxError: invalid syntax")]
    html = await press(code=CODE.replace("filled.model_dump()", "1 / 0"))
    assert marks(html)[1:] == [(line_of("filled.model_dump"), "bad", "ZeroDivisionError: division by zero")]
    html = await press(code=CODE.replace("filled.model_dump()", "[][0]"))
    assert changes(html) == ["ZeroDivisionError: division by zero", "IndexError: list index out of range"]
    assert "Welcome, Ada! You are 36." in rounds(await press(code=CODE))


@pytest.mark.parametrize(
    ("old", "new", "said"),
    [
        ('return f"Welcome', 'f"Welcome', "None. Is a `return` missing.* Input should be a valid string"),
        ("return types.Input", "types.Input", "drops it. Is a `return` missing?"),
        ("message=message", "mesage=message", "has no field `mesage`. Did you mean `message`?"),
        ("request_state=state", "request_stat=state", "Did you mean `request_state`?"),
        ("types.ElicitRequest(params=params)", "types.ElicitRequest()", "params: Field required"),
    ],
)
async def test_a_slip_is_explained_on_its_line(driver, press, old, new, said):
    await answered(driver, press)
    found = marks(await press(code=CODE.replace(old, new)))
    assert any(line == line_of(old) and re.search(said, text) for line, _, text in found), found


@pytest.mark.parametrize("greeting", ["Ahoy,", "Welcome,"])
async def test_the_answers_and_the_last_result_outlast_a_save_that_hangs(
    driver, press, greeting, monkeypatch
):
    monkeypatch.setattr("inspector.client.transports.stdio._GRACE_SECONDS", 0.1)
    conversation = await answered(driver, press)
    monkeypatch.setattr("inspector.web.lessons.view._WAIT_SECONDS", 0)
    loop = CODE.replace(
        "    if not can_ask", "    while True: __import__('time').sleep(1)\n    if not can_ask"
    )
    for _ in range(2):
        await driver.user.post(URL, data={"code": loop, "of": urls.side(conversation.rounds[-1])})
        await page_once(driver.user, URL, 'id="halt"')
        conversation = driver.bench.lesson_runners["several-rounds"].conversation
    before, after = changes(await press(code=CODE.replace("Welcome,", greeting)))
    assert before == ("Welcome, Ada! You are 36." if greeting == "Ahoy," else "no reply")
    assert after.endswith(f"{greeting} Ada! You are 36.")


async def test_only_the_two_latest_lessons_keep_their_processes(driver, press):
    first, second, third = (lesson.name for lesson in lessons()[:3])
    for name in (first, second, first, third):
        await press(url=f"/lessons/{name}")
    sessions, runners = driver.bench.sessions, driver.bench.lesson_runners
    assert {name for name, runner in runners.items() if sessions.current(runner.copy.server)} == {
        first,
        third,
    }
    stand_ins = [child.cmdline()[-1] for child in psutil.Process().children() if child.status() != "zombie"]
    assert [runners[name].copy.path.name in stand_ins for name in (first, second, third)] == [
        True,
        False,
        True,
    ]


async def test_a_renamed_tool_is_called_afresh(driver, press):
    await press()
    assert "merlin" in rounds(await press(code=CODE.replace("def wizard", "def merlin")))
    assert "lists no tool" in rounds(await press(code=CODE.replace("@server.tool()", "")))


@pytest.mark.parametrize("place", ["class Name(", "    if not can_ask"])
async def test_an_endless_loop_is_stopped(driver, press, tmp_path, place, monkeypatch):
    monkeypatch.setattr("inspector.client.transports.stdio._GRACE_SECONDS", 0.1)
    monkeypatch.setattr("inspector.web.lessons.view._WAIT_SECONDS", 0)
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
    trace = write_trace([driver.bench.lesson_runners["several-rounds"].conversation])
    assert b"can_ask" not in trace
    await driver.store.history.delete(driver.bench.lesson_runners["several-rounds"].conversation.id)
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
    assert "from before the last save" in (await user.get(url)).text
    tabs = [user.post(f"/servers/{server.id}/reload", data={"of": of}) for _ in range(3)]
    first, *others = [*await asyncio.gather(*tabs[:2]), await tabs[2]]
    assert {tab.url.path for tab in others} == {first.url.path}
    html = await page_once(user, first.url, "<ins>Who goes there?</ins>")
    assert 'data-restarts="1"' in html and "from before the last save" not in html
    assert len(bench.store.history.page().conversations) == 2
    assert (
        "Watch files"
        in (await user.post(f"/servers/{server.id}/watch-files", data={"off": "1", "of": of})).text
    )


@pytest.mark.parametrize(
    ("command", "folder"),
    [
        ("uv --directory app run server.py", "app"),
        ("uv run --directory=app src/main.py", "app/src"),
        ("uv --directory app run my-server", "app"),
        ("uv run --project app top.py", "."),
        ("python server.py app", "."),
        ("python -m mine --data app/src", "."),
    ],
)
async def test_the_watched_folder_is_that_of_the_code(bench, tmp_path, command, folder):
    (tmp_path / "app" / "src").mkdir(parents=True)
    for name in ("server.py", "top.py", "app/server.py", "app/src/main.py", "app/pyproject.toml"):
        (tmp_path / name).touch()
    await bench.watches.start(Server("mine", command=tuple(command.split()), cwd=str(tmp_path), id="mine"))
    assert bench.watches.running["mine"].folder == tmp_path / folder


async def test_the_watch_follows_an_edited_command_until_a_folder_is_chosen(bench, user, tmp_path):
    for name in ("old", "new"):
        (tmp_path / name).mkdir()
        (tmp_path / name / "server.py").touch()
    server = await bench.store.servers.save(
        Server("mine", command=("true", "old/server.py"), cwd=str(tmp_path))
    )

    async def folder_after(action, **fields):
        await user.post(
            f"/servers/{server.id}/{action}", data={"name": "mine", "cwd": str(tmp_path)} | fields
        )
        return bench.watches.running[server.id].folder

    assert await folder_after("watch-files", on="1") == tmp_path / "old"
    assert await folder_after("edit", url="true new/server.py") == tmp_path / "new"
    assert await folder_after("watch-files", on="1", folder="nowhere") == tmp_path / "new"
    assert await folder_after("watch-files", on="1", folder=str(tmp_path)) == tmp_path
    assert await folder_after("edit", url="true old/server.py") == tmp_path


async def test_explore_marks_the_line_of_a_crash(press):
    html, code = await press("explore", "/lessons/every-path"), lesson_named("every-path").code
    assert marks(html) == [(line_of("POSTAGE[", code), "bad", "IndexError: list index out of range")]
    assert "Open the map" in rounds(html) and 'id="progress">starts broken' in html


async def test_the_double_charge_is_on_the_cards_with_no_rest(driver, press, monkeypatch):
    monkeypatch.setattr("inspector.client.changes.watch.REST_SECONDS", 3600)
    url = "/lessons/only-once"
    await press(url=url)
    await driver.answer(driver.bench.lesson_runners["only-once"].conversation)
    assert "Charges: 0" in rounds(await page_once(driver.user, url, "Charges: 2"))

    await press(url=url, code=lesson_named("only-once").mended)
    # The last round's changes come after the run has ended, and are marked too.
    mended = rounds(await page_once(driver.user, url, "Charges: 2"))
    assert "Changed nothing" in mended.rpartition("Round 2")[0]
    assert "Changed nothing" not in rounds(await press(url=URL)), "A lesson with no data is not watched."
