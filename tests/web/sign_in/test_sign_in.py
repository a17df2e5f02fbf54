import asyncio

import httpx
import pytest

from inspector.check.report import stored_report
from inspector.client.runner import Runner
from inspector.protocol.drafts import retry
from inspector.protocol.model import Call, Draft, OAuth, Server
from inspector.replay.stored import verdicts_of
from inspector.web import urls
from inspector.web.servers.form import ServerForm
from tests.support.checks import verdicts
from tests.support.pages import Driver, page_once

pytestmark = pytest.mark.anyio

FROM_ANOTHER_SITE = {"Sec-Fetch-Site": "cross-site", "Sec-Fetch-Dest": "document"}
TICKED = "call.wizard"
CALL = {"kind": "tool", "name": "wizard"}


@pytest.fixture
async def cookieless(app):
    async with httpx.AsyncClient(transport=httpx.ASGITransport(app), headers=FROM_ANOTHER_SITE) as client:
        yield client


async def saved(bench, user, url, name="guarded", **settings):
    server = await bench.store.servers.save(Server(name, url, **settings))
    await user.post(f"/servers/{server.id}/connect")
    return server


async def calls_ended(bench):
    await asyncio.gather(*(job.task for job in bench.jobs._running.values()))


async def callback_for(user, oauth_server, path, person="alice"):
    return oauth_server.consent((await user.post(f"{path}/sign-in")).headers["hx-redirect"], person)


async def signed_in(bench, user, oauth_server, url, person="alice", **settings):
    server = await saved(bench, user, url, person, **settings)
    await user.get(await callback_for(user, oauth_server, f"/servers/{server.id}", person))
    assert bench.sessions.current(server)
    return server


async def test_the_callback_needs_only_its_state_and_reveals_nothing(bench, user, cookieless, oauth_server):
    server = await saved(bench, user, oauth_server.url)
    callback = httpx.URL(await callback_for(user, oauth_server, f"/servers/{server.id}"))
    for wrong in (callback.copy_set_param("state", "guessed"), callback.copy_remove_param("state")):
        refusal = await cookieless.get(wrong)
        assert (refusal.status_code, "was not started here" in refusal.text) == (400, True)
    assert not bench.sessions.current(server)

    response = await cookieless.get(callback)
    assert bench.sessions.current(server)
    assert (response.status_code, response.text, dict(cookieless.cookies)) == (303, "", {})
    assert server.id not in str(response.headers)
    assert (await cookieless.get(callback.join(response.headers["location"]))).status_code == 401
    assert (await user.get(response.headers["location"])).url.path == f"/servers/{server.id}"
    assert (await cookieless.get(callback)).status_code == 400


async def test_a_failure_names_its_step(bench, user, oauth_server):
    server = await saved(bench, user, oauth_server.url, oauth=OAuth("registered", "wrong-secret"))
    page = await user.get(await callback_for(user, oauth_server, f"/servers/{server.id}"))
    assert "the step “code exchange”" in page.text


async def test_the_panel_names_a_configured_client_but_not_its_secret(bench, user, oauth_server):
    server = await saved(bench, user, oauth_server.url, oauth=OAuth("registered", "registered-secret"))
    page = (await user.get(await callback_for(user, oauth_server, f"/servers/{server.id}"))).text
    assert "<dt>client</dt><dd><code>registered</code>" in page
    assert "registered-secret" not in page


async def test_an_address_that_is_not_on_the_web_is_not_opened(bench, user, oauth_server, monkeypatch):
    async def start(*_):
        return "javascript:alert(1)"

    server = await saved(bench, user, oauth_server.url)
    monkeypatch.setattr(bench.sessions.sign_ins, "start", start)
    response = await user.post(f"/servers/{server.id}/sign-in")
    assert "hx-redirect" not in response.headers
    assert "not an http or https URL" in response.text


async def test_a_round_is_sent_once_after_sign_ins_in_two_tabs(bench, user, oauth_server):
    server, first = await signed_in(bench, user, oauth_server, oauth_server.url), "a" * 10
    oauth_server.expire(refresh_too=True)
    await user.post(f"/servers/{server.id}/call", params=CALL, data={"do": "send", "draft": first})
    await calls_ended(bench)
    path = f"/conversations/{first}/rounds/{first}"
    for callback in [await callback_for(user, oauth_server, path) for _ in range(2)]:
        await user.get(callback)
    assert len(bench.store.conversations.get(first).rounds) == 2
    assert "/sign-in" not in (await user.get(path)).text


async def test_state_that_was_another_users_is_explained(bench, user, oauth_server):
    server, first = await signed_in(bench, user, oauth_server, oauth_server.url), "a" * 10
    session, call = bench.sessions.current(server), Call("tools/call", {"name": "admin_wizard"})
    asking = (await Runner(bench.store, session).run(Draft(call, id=first))).last
    refused = (await Runner(bench.store, session).run(retry(asking, {"name": {"action": "decline"}}))).last
    await user.get(await callback_for(user, oauth_server, urls.round(refused), "bob"))
    await calls_ended(bench)
    assert "from before the sign-in" in (await user.get(urls.conversation(first))).text


async def run_check(bench, user, server, **fields):
    consent = await user.post(f"/servers/{server.id}/call", params=CALL, data={"do": "check"})
    query, check_id = {"of": consent.url.params["of"], "server": server.id}, "c" * 10
    page = await user.post("/checks/new", params=query, data={TICKED: "on", "draft": check_id, **fields})
    await calls_ended(bench)
    return page.text, stored_report(bench.store, check_id)


async def test_check_finds_state_that_another_users_header_can_use(bench, user, oauth_server, tmp_path):
    server = await signed_in(bench, user, oauth_server, oauth_server.unbound_url)
    bob = oauth_server.bearer("bob")
    _, report = await run_check(bench, user, server, identity_header=f"Authorization: {bob}")
    assert "state-any-user" in {fault.finding.rule for fault in report.faults}
    files = [path.read_bytes() for path in tmp_path.rglob("*") if path.is_file()]
    assert any(b"second identity" in each for each in files)
    assert not any(bob.split()[1].encode() in each for each in files)


async def test_check_passes_state_that_another_sign_in_cannot_use(bench, user, oauth_server):
    server = await signed_in(bench, user, oauth_server, oauth_server.url)
    bobs = await signed_in(bench, user, oauth_server, oauth_server.url, "bob")
    _, report = await run_check(bench, user, server, identity_server=bobs.id)
    assert verdicts(report, "second-identity") == {"passed"}


async def test_a_second_identity_that_is_refused_is_not_judged(bench, user, oauth_server):
    server = await signed_in(bench, user, oauth_server, oauth_server.unbound_url)
    _, report = await run_check(bench, user, server, identity_header="Authorization: Bearer nobody")
    first = next(result for result in report.results if result.name == "second-identity")
    assert (first.verdict, "401" in first.sentence) == ("not judged", True)


async def test_the_first_identity_cannot_stand_in_for_the_second(bench, user, oauth_server):
    alice = oauth_server.bearer("alice")
    server = await saved(bench, user, oauth_server.url, headers=(("authorization", alice),))
    page, report = await run_check(bench, user, server, identity_header=f"Authorization: {alice}")
    assert (report, "the same as the first" in page) == (None, True)


def test_the_form_keeps_a_client_secret_without_showing_it():
    server = Server(
        "s", "http://127.0.0.1:1/mcp", oauth=OAuth("machine", "hush-hush", client_credentials=True)
    )
    drawn = ServerForm(server).typed
    assert "hush-hush" not in str(drawn)
    assert ServerForm(server, drawn).server() == server
    form = ServerForm(server, drawn | {"client_id": ""})
    assert (form.server(), "needs its client id" in form.problems["oauth"]) == (None, True)


async def test_removing_a_server_ends_the_sign_in_at_its_earlier_url(bench, user, oauth_server, server):
    mine = await signed_in(bench, user, oauth_server, oauth_server.url)
    await user.post(f"/servers/{mine.id}/edit", data={"url": server.url, "name": mine.name})
    assert "not revoked" not in (await user.post(f"/servers/{mine.id}/remove")).text
    assert oauth_server.grants()[-3:] == ["authorization_code", "revoked", "revoked"]
    assert list(bench.store.folder.glob("sign-ins/*")) == []


@pytest.mark.parametrize("button", ["sign-out", "remove"])
async def test_tokens_that_stay_live_are_told(bench, user, oauth_server, button):
    oauth = OAuth("machine", "machine-secret", client_credentials=True)
    mine = await saved(bench, user, oauth_server.url, oauth=oauth)
    await bench.store.servers.save(Server(mine.name, mine.url, id=mine.id, oauth=OAuth("machine", "rotated")))
    assert "but not revoked" in (await user.post(f"/servers/{mine.id}/{button}")).text


async def test_record_a_client_says_whose_sign_in_the_proxy_uses(bench, user, oauth_server, server):
    guarded, plain = await saved(bench, user, oauth_server.url), await saved(bench, user, server.url, "plain")
    pages = [(await user.get(f"/servers/{each.id}/record")).text for each in (guarded, plain)]
    assert ["the inspector's own sign-in" in page for page in pages] == [True, False]


@pytest.mark.parametrize("what", ["check", "replay"])
async def test_a_run_that_is_refused_waits_for_the_sign_in_and_carries_on(bench, user, oauth_server, what):
    server = await signed_in(bench, user, oauth_server, oauth_server.url)
    driver, run_id = Driver(bench, user, server), "c" * 10
    recorded = await driver.record({"name": "Ada"}, {"age": "36"}, name="wizard")
    oauth_server.expire(refresh_too=True)
    if what == "check":
        query = {"of": urls.side(recorded.rounds[-1]), "server": server.id}
        page = await user.post(
            "/checks/new", params=query, data={TICKED: "on", "budget": "3", "draft": run_id}
        )
    else:
        _, page = await driver.post_replay(recorded, {"draft": run_id})
    back = page.url.path if what == "replay" else ""
    await page_once(user, back or "/history", "The run waits")
    leaving = await user.post(f"/servers/{server.id}/sign-in", data={"back": back})
    assert (await user.get(oauth_server.consent(leaving.headers["hx-redirect"]))).url.path.endswith(run_id)
    await calls_ended(bench)
    if what == "check":
        assert stored_report(bench.store, run_id).had_good_run
    else:
        assert [each.status for each in verdicts_of(bench.store, run_id)] == ["passed"]
