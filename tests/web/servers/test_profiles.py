"""Acting as a client in the page, and the table of clients in a check's report."""

import pytest

import inspector
from inspector.protocol.revisions import META_CAPABILITIES
from tests.support.pages import checked, words
from tests.support.scripted import asks, done, form

pytestmark = pytest.mark.anyio

NO_NUMBERS = """[[sources]]
kind = "report"
where = "a user"
read = 2026-01-02
facts.fields.integer = "empty-accept"
"""


@pytest.fixture(autouse=True)
def asks_for_a_number(server):
    question = asks("s", q=form("Age?", age="integer"))
    server.on(
        "tools/call",
        lambda request: done(str(answers)) if (answers := request.params.get("inputResponses")) else question,
    )


async def test_the_menu_makes_the_server_act_as_a_client(driver, user, bench, server):
    page = f"/servers/{driver.saved.id}"
    (bench.store.folder / "clients").mkdir()
    (bench.store.folder / "clients/codex.toml").write_text(f'extends = "codex"\n{NO_NUMBERS}')
    (bench.store.folder / "clients/bad.toml").write_text("title = 1")

    shown = words(await user.post(f"{page}/as", data={"client": "codex"}))
    assert "A model of Codex 0.177.3, not the client itself" in shown and "bad.toml" in shown
    assert "npm package @openai/codex" in words(await user.get("/profiles"))

    conversation = await driver.record({"age": "36"})
    assert server.received("tools/call")[-1].params["inputResponses"]["q"]["content"] == {}
    assert "Codex cannot show “age” (integer)" in words(await user.get(f"/conversations/{conversation.id}"))

    assert "no longer in the menu" in words(await user.post(f"{page}/as", data={"client": "a/b.toml"}))
    await user.post(f"{page}/as", data={"client": ""})
    assert bench.store.servers.get(driver.saved.id).profile is None


async def test_a_report_gains_the_table(driver, user, bench):
    good = await driver.record({"age": "36"})
    await checked(driver, await user.get(f"/checks/new?of={good.id}:{good.rounds[-1].id}"))
    report = f"/checks/{bench.store.history.page().conversations[0].id}"
    assert "Run as each client" in words(await user.get(report))

    await user.post(f"{report}/clients")
    await driver.idle()

    shown = words(await user.get(report))
    assert "which claude.ai does not declare" in shown
    assert shown.index("Zed") < shown.index("Python SDK 2.4.1"), "Those that fail come first."
    assert "| Python SDK 2.4.1 | works |" in (await user.get(f"{report}/clients.md")).text


async def test_a_replay_can_leave_out_the_recorded_client(driver, user, server):
    await user.post(f"/servers/{driver.saved.id}/as", data={"client": "python-sdk"})
    recorded = await driver.record({"age": "36"})
    await user.post(f"/servers/{driver.saved.id}/as", data={"client": ""})
    assert "Do not act as Python SDK" in words(await user.get(f"/conversations/{recorded.id}/replay"))
    assert (await driver.replay(recorded)).connections[0].profile.name == "python-sdk"
    assert (await driver.replay(recorded, {"as_itself": "on"})).connections[0].profile is None


def test_as_none_leaves_out_the_recorded_client(mrtr, server, tmp_path):
    def declared():
        return server.received("tools/call")[-1].params["_meta"][META_CAPABILITIES]

    call = ("call", "echo", "-t", server.url, "--set", "age=36")
    mrtr(*call)
    own = declared()
    mrtr(*call, "--as", "python-sdk", "--save", trace := tmp_path / "t.mrtr.json")
    assert declared() != own
    mrtr("replay", trace, "-t", server.url, "--as", "none")
    assert declared() == own
    with inspector.connect(server.url, as_client="none") as connected:
        assert connected.replay(trace).passed and declared() == own
