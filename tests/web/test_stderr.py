import sys
from dataclasses import replace

import pytest

from inspector.protocol.model import Frame, Server
from inspector.web.conversation.panes import wire_pane
from inspector.web.stderr import last_error, stderr_view
from tests.support.records import conversation_of
from tests.support.scripted import done

pytestmark = pytest.mark.anyio

HEAD = "[12/25/26 16:41:46] ERROR    "
TRACE = ['  File "server.py", line 12', "TypeError: no size", *(f"wrapper {n}" for n in range(20))]
LOGGED = [f"{HEAD}Tool failed   ", *(f"{' ' * len(HEAD)}{line:50}" for line in TRACE)]


def stderr(*lines):
    return Frame("server", "\n".join(lines).encode(), stderr=True)


@pytest.fixture
def crashed():
    conversation = conversation_of(done("Failed", isError=True))
    request, response = conversation.rounds[0].frames
    frames = (request, stderr(*LOGGED[:5]), stderr(*LOGGED[5:]), response)
    return replace(conversation, rounds=(replace(conversation.rounds[0], frames=frames),))


async def test_a_card_says_that_stderr_is_cut_and_holds_all_of_it(driver, crashed):
    view = stderr_view(crashed.rounds[0].frames)
    assert view.whole.split("\n") == [f"{HEAD}Tool failed", *TRACE]
    assert view.tail.split("\n") == TRACE[-12:]
    page = await driver.page(await driver.imported(crashed))
    assert "Only the last 12 are shown. All 23 lines" in page
    assert "TypeError: no size" in page


def test_a_flood_is_bounded_and_a_plain_traceback_keeps_its_indents():
    flood = stderr_view([stderr(*map(str, range(3000))), stderr("x" * 500)])
    assert (flood.count, flood.whole_count, flood.whole[:5]) == (3001, 1000, "2001\n")
    assert flood.tail.endswith(f"\n{'x' * 400}…")
    plain = [f"{HEAD}Oh", "Traceback:", f"{' ' * 40}^^^"]
    short = stderr_view([stderr(*plain)])
    assert (short.tail.split("\n"), short.whole) == (plain, "")


def test_wire_joins_stderr_and_raw_leaves_it_exact(crashed):
    folded, raw = (wire_pane(crashed.rounds[0], raw, 0).first for raw in (False, True))
    assert [each.title for each in folded] == ["Request", "stderr", "Response"]
    assert folded[1].text.split("\n")[1:] == TRACE
    assert [each.text for each in raw[1:3]] == ["\n".join(LOGGED[:5]), "\n".join(LOGGED[5:])]


async def test_a_failed_restart_names_the_file_and_line(bench, user, tmp_path):
    (script := tmp_path / "typo.py").write_text("\ndef f(:\n")
    saved = await bench.store.servers.save(Server("typo", command=(sys.executable, "-S", str(script))))
    toast = (await user.post(f"/servers/{saved.id}/restart")).text
    assert "typo.py&#34;, line 2\nSyntaxError" in toast
    assert f'href="/servers/{saved.id}">Full text' in toast
    assert last_error(["file:///app/a.js:3", "  at run (/lib/run.js:9:1)"])[0] == "file:///app/a.js:3"
    script.write_text("import json\njson.loads('x')")
    toast = (await user.post(f"/servers/{saved.id}/restart")).text
    assert "typo.py&#34;, line 2, in &lt;module&gt;\njson.decoder.JSONDecodeError: Expecting" in toast


async def test_a_card_shows_the_root_exception_in_place_of_its_wrapper(driver):
    head, library = "Traceback (most recent call last):", '  File "/v/site-packages/mcp/a.py", line 1, in run'
    cause = "The above exception was the direct cause of the following exception:"
    lines = [head, *TRACE[:2], "", cause, "", head, *[library] * 12, "ToolError: Failed"]
    conversation = conversation_of(done("Failed", isError=True))
    (round,) = conversation.rounds
    round = replace(round, frames=(round.frames[0], stderr(*lines), round.frames[1]))
    page = await driver.page(await driver.imported(replace(conversation, rounds=(round,))))
    assert 'TypeError: no size File "server.py", line 12 All 20 lines' in " ".join(page.split())


async def test_wire_shows_a_long_stream_as_one_block_and_raw_pages_lead_back(driver, user, crashed):
    (round,), lines = crashed.rounds, [f"oven log {n}" for n in range(60)]
    round = replace(round, frames=(round.frames[0], *map(stderr, lines), round.frames[-1]))
    pane = wire_pane(round, False, 0)
    assert (len(pane.first), pane.skipped, pane.first[1].text.split("\n")) == (3, 0, lines)
    (stored,) = (await driver.imported(replace(crashed, rounds=(round,)))).rounds
    url = f"/conversations/{stored.conversation_id}/rounds/{stored.id}?pane=raw"
    assert f'href="{url}">Back to the first of 20 earlier' in (await user.get(f"{url}&start=20")).text
