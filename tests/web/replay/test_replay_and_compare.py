import asyncio
import re
import threading
from dataclasses import replace

import pytest

from inspector.app.sharing import export_trace
from inspector.files.foreign.reading import read_recording
from inspector.protocol.model import Server, ServerEdit
from inspector.protocol.reading import sent
from inspector.protocol.summary import reply_text
from inspector.web.wording import change_view
from tests.support.pages import Driver, words
from tests.support.processes import raw_stdio
from tests.support.records import accept
from tests.support.scripted import asks, done, error, form, http, tool

pytestmark = pytest.mark.anyio

NAME, AGE, CITY = form("Name?", name="string"), form("Age?", age="integer"), form("City?", city="string")
WIZARD = (asks("one", name=NAME), asks("two", age=AGE), done("Welcome, Ada"))


@pytest.fixture
async def original(driver, server):
    server.on("tools/call", *WIZARD)
    return await driver.record({"name": "Ada"}, {"age": "36"})


async def test_a_double_click_replays_once_and_links_both_ways(driver, server, original, user):
    server.on("tools/call", *WIZARD)
    url = f"/conversations/{original.id}/replay"
    fields = await driver.fields(url)
    await asyncio.gather(user.post(url, data=fields), user.post(url, data=fields))
    replay = await driver.settled(fields["draft"])
    await user.post(url, data=fields)
    assert len(server.received("tools/call")) == 6
    assert "passed echo → “Ada” → 36 no differences" in await driver.page(replay)
    assert "Replayed just now on mine" in await driver.page(original)
    await user.post(f"/conversations/{original.id}/delete")
    assert "not stored here" in await driver.page(replay)


@pytest.mark.parametrize(("reply", "verdict"), [([], "broken"), (http(b"No", 400, "text/plain"), "passed")])
async def test_a_crash_that_comes_again_is_no_pass_but_a_refusal_is(driver, server, user, reply, verdict):
    server.on("tools/call", reply, reply)
    replay = await driver.replay(await driver.record())
    assert f"{verdict} echo" in await driver.page(replay)
    assert verdict in words(await user.get("/history"))


async def test_a_new_question_pauses_and_changed_answers_flow_on(driver, server, original, user):
    server.on("tools/call", asks(name=NAME, city=CITY), *WIZARD[1:])
    replay = await driver.replay(original, age="41")
    page = await driver.page(replay)
    assert "unanswered" in page
    assert "fits city . The nearest: age Age? → 36" in page
    replay = await driver.answer(replay, city="Paris")
    assert [sent(each).responses for each in replay.rounds[1:]] == [
        {"name": accept(name="Ada"), "city": accept(city="Paris")},
        {"age": accept(age=41)},
    ]
    assert "differs echo → “Ada” → 36 round 1 asks a new question" in await driver.page(replay)
    await user.post(f"/conversations/{replay.id}/delete")
    assert driver.store.reports.plan(replay.id) is None


@pytest.mark.parametrize("restarted", [False, True])
async def test_answers_flow_on_after_a_pause_on_a_legacy_server(bench, user, restarted):
    driver = Driver(bench, user, await bench.store.servers.save(Server("old", command=raw_stdio("legacy"))))
    recorded = await driver.record({"name": "Ada"}, {"age": "36"}, name="wizard")
    first, *later = recorded.rounds
    frames = [replace(each, body=each.body.replace(b'"name"', b'"nick"')) for each in first.frames[1:]]
    changed = replace(recorded, rounds=(replace(first, frames=(first.frames[0], *frames)), *later))
    replay = await driver.replay(await driver.imported(changed))
    assert "The replay is paused" in await driver.page(replay)
    if restarted:
        await user.post(f"/servers/{driver.saved.id}/restart")
    assert "unanswered wizard" in await driver.page(replay)
    replay = await driver.answer(replay, name="Grace")
    assert reply_text(replay.rounds[-1]) == "Welcome, Grace! You are 36 years old."


async def test_a_file_chooses_no_server_and_its_redacted_answers_must_be_given(driver, server):
    server.on("tools/call", *[asks(login=form("Password?", password="string")), done()] * 2)
    recorded = await driver.record({"password": "hunter2-hunter2"})
    original = await driver.imported(read_recording("trace", export_trace([recorded]))[0])
    chosen = {"server": driver.saved.id}
    assert "Choose the server to replay on." in words((await driver.post_replay(original))[1])
    assert "Give a value for: password." in words((await driver.post_replay(original, chosen))[1])
    assert len(server.received("tools/call")) == 2
    replay = await driver.replay(original, chosen, password="other")
    assert sent(replay.rounds[1]).responses == {"login": accept(password="other")}


async def test_redacted_arguments_must_be_given_and_go_with_every_round(driver, server, user):
    server.on("tools/list", {"tools": [tool("echo", apiKey={"type": "string"})]})
    server.on("tools/call", *[WIZARD[0], done()] * 2)
    await user.post(f"/servers/{driver.saved.id}/connect")
    url = f"/servers/{driver.saved.id}/call?kind=tool&name=echo"
    await user.post(url, data=(fields := await driver.fields(url, apiKey="abcd-efgh")))
    recorded = await driver.answer(await driver.settled(fields["draft"]), name="Ada")
    original = await driver.imported(read_recording("trace", export_trace([recorded]))[0])
    chosen = {"server": driver.saved.id}
    assert "Give a value for: apiKey." in words((await driver.post_replay(original, chosen))[1])
    assert "passed" in await driver.page(await driver.replay(original, chosen, apiKey="mine"))
    assert [each.params["arguments"] for each in server.received("tools/call")[2:]] == [
        {"apiKey": "mine"}
    ] * 2


async def test_a_branch_whose_edit_cannot_be_repeated_is_skipped_with_the_reason(driver, server, original):
    def edited(at):
        rounds = list(original.rounds)
        rounds[at] = replace(rounds[at], edits=(ServerEdit("other"),))
        return driver.imported(replace(original, rounds=tuple(rounds)))

    server.on("tools/call", *WIZARD)
    assert "Nothing was replayed. Its edit" in words((await driver.post_replay(await edited(0)))[1])
    page = await driver.page(await driver.replay(await edited(1)))
    assert re.search("skipped .* a replay goes to one server", page)


async def test_whole_conversations_are_paired_by_branch(driver, server, original, user):
    url = f"/conversations/{original.id}/rounds/{original.rounds[2].id}/send"
    await user.post(url, data={"do": "send", "resending": "1", "answers-0-action": "decline"})
    await driver.settled(original.id)
    server.on("tools/call", *WIZARD, *WIZARD[:2], done("Bye"))
    replay = await driver.replay(original)
    page = words(await user.get(f"/compare?a={original.id}&b={replay.id}"))
    assert "same echo → “Ada” → 36 no differences Show differs echo → “Ada” → decline" in page
    assert "Round 3 ends with a different result" in page


async def test_a_changed_answer_is_checked_before_anything_is_sent(driver, server, original):
    _, response = await driver.post_replay(original, age="1.5")
    assert "Check what you changed here." in words(response)
    assert len(server.received("tools/call")) == 3


async def test_cancelling_stops_the_call_and_the_branches_after_it(driver, server, original, user):
    url = f"/conversations/{original.id}/rounds/{original.rounds[2].id}/send"
    await user.post(url, data={"do": "send", "resending": "1", "answers-0-action": "decline"})
    assert len((await driver.settled(original.id)).leaves()) == 2
    server.on("tools/call", [threading.Event()])
    replay_id, response = await driver.post_replay(original)
    assert re.search("0 of 2 Cancel the replay running .* queued", words(response))
    page = words(await user.post(f"/conversations/{replay_id}/replay/cancel"))
    assert re.search("skipped .* You cancelled the request. .* skipped .* stopped before this branch", page)
    assert len((await driver.settled(replay_id)).rounds) == 1


async def test_an_ignored_path_is_kept_with_the_original_and_can_be_taken_back(
    driver, server, original, user
):
    server.on("tools/call", asks(who=NAME), WIZARD[1], done("Hello, <b>Ada"))
    replay = await driver.replay(original)
    shown = await user.get(f"/compare?a={replay.id}")
    assert "Round 3 ends with a different result 1 difference · 1 note" in words(shown)
    assert "<mark>Hello</mark>" in shown.text
    assert "<b>Ada" not in shown.text
    url, path = f"/compare/ignored?a={replay.id}&b={original.id}", '"/result/content/0/text"'
    assert "No differences" in words(await user.post(url, data={"ignore": path}))
    exported = read_recording("trace", export_trace([driver.store.conversations.get(original.id)]))
    assert exported[0].ignored == ("/result/content/0/text",)
    assert "passed" in await driver.page(replay)
    assert "a different result" in words(await user.post(url, data={"restore": path}))
    assert (await user.post(url, data={"ignore": "oops"})).status_code == 400
    for query, status in (("", 400), ("a=none", 404), (f"a={original.id}&b={replay.id}:none", 404)):
        assert (await user.get(f"/compare?{query}")).status_code == status


def test_long_values_are_clipped_around_the_difference():
    view = change_view("", "a " * 9000 + "old" + " z" * 9000, "a " * 9000 + "new" + " z" * 9000)
    assert [[text for text, changed, _ in side if changed] for side in (view.before, view.after)] == [
        ["old"],
        ["new"],
    ]
    assert sum(len(text) for text, *_ in view.after) < 600


async def test_tool_changes_are_shown_kept_and_forgotten(driver, server, user, bench):
    url = f"/servers/{driver.saved.id}"

    async def reconnected(reply):
        server.on("tools/list", reply)
        return words(await user.post(f"{url}/connect", data={"again": "1"}))

    assert "last connection" not in await reconnected(
        {"tools": [tool("echo", n={"type": "string"}), tool("old")]}
    )
    assert "last connection" not in await reconnected(error(-32603, "Down"))
    tools = [tool("echo", n={"type": "integer"}), tool("new")]
    page = await reconnected({"tools": tools})
    assert 'added new removed old changed echo /inputSchema/properties/n/type " string " " integer "' in page
    assert "Tools are unchanged since the last connection" in await reconnected({"tools": tools[::-1]})
    server.on("tools/list", {"tools": tools[:1]})
    bench.sessions.current(driver.saved).lists_changed.set()
    async with asyncio.timeout(30):
        while "since the last connection just now removed new" not in words(await user.get(url)):
            await asyncio.sleep(0.02)
    await user.post(f"{url}/remove")
    assert bench.store.settings.get(f"server/{driver.saved.id}") == ""


async def test_guessed_links_and_another_clients_traffic_are_marked(driver, original, user):
    assert "guessed" not in await driver.page(original)
    rounds = (*original.rounds[:2], replace(original.rounds[2], guessed=True))
    connections = tuple(replace(each, client="Some Editor") for each in original.connections)
    theirs = await driver.imported(replace(original, rounds=rounds, connections=connections))
    page = await driver.page(theirs)
    assert "Traffic of Some Editor" in page
    assert "(link guessed)" in page
    assert "Round 3 complete link guessed" in page
