import re

import pytest
from starlette.routing import Mount

from inspector.check.report import Report, save_reports
from inspector.client.auth import CALLBACK_PATH
from inspector.protocol.model import Server
from inspector.store.scenarios import Scenario
from inspector.web import features
from tests.support.scripted import asks, form, scripted

pytestmark = pytest.mark.anyio


def routes(app):
    declared = [route for route in (*app.routes, *features.router.routes) if not isinstance(route, Mount)]
    table = [(method, route.path) for route in declared for method in route.methods]
    assert len(table) > 20
    return table


def filled(path, **values):
    return re.sub(r"\{(\w+)\}", lambda found: values.get(found[1], "0"), path)


async def test_no_route_shows_anything_without_the_token(app, stranger):
    for method, path in routes(app):
        response = await stranger.request(method, filled(path), params={"token": "wrong"})
        unguessed = {CALLBACK_PATH: 400, "/servers/{server_id}/icons/{key}": 404}
        assert response.status_code == unguessed.get(path, 401), path


async def test_the_oauth_callback_opens_nothing_else(stranger):
    callback = filled(CALLBACK_PATH)
    response = await stranger.get(callback, params={"token": "the-token", "state": "guessed"})
    assert (response.status_code, dict(stranger.cookies)) == (400, {})
    assert (await stranger.post(callback)).status_code == 401
    for near in (f"{callback}/more", f"{callback}%0A"):
        assert (await stranger.get(near)).status_code == 401, near


@pytest.mark.parametrize(
    "headers",
    [
        {"Host": "rebound.example:6280"},
        {"Origin": "http://127.0.0.1:9999"},
        {"Origin": "null"},
        {"Sec-Fetch-Site": "same-site"},
        {"Sec-Fetch-Site": "cross-site", "Sec-Fetch-Dest": "iframe"},
    ],
)
async def test_every_route_refuses_other_sites_even_with_the_token(app, user, headers):
    for method, path in routes(app):
        assert (await user.request(method, filled(path), headers=headers)).status_code == 403, path


async def test_another_site_may_link_to_a_page_but_not_post_a_form(user):
    navigation = {"Sec-Fetch-Site": "cross-site", "Sec-Fetch-Dest": "document"}
    assert (await user.get("/history", headers=navigation)).status_code == 200
    assert (await user.post("/servers/new", headers=navigation)).status_code == 403


async def test_the_token_opens_a_page_sets_no_cookie_and_is_in_no_link(stranger):
    response = await stranger.get("/history?token=the-token&q=1")
    assert (response.status_code, "set-cookie" in response.headers) == (200, False)
    assert "History" in response.text and "the-token" not in response.text
    assert (await stranger.post("/servers/new?token=the-token")).status_code == 401


async def test_a_browser_without_the_token_gets_the_same_script_for_every_address(stranger):
    pages = [await stranger.get(path, headers={"Accept": "text/html"}) for path in ("/history", "/nowhere")]
    assert pages[0].text == pages[1].text and "data-loader" in pages[0].text


async def test_pages_carry_a_strict_policy(user):
    policy = (await user.get("/")).headers["content-security-policy"]
    assert "default-src 'none'" in policy
    assert "unsafe" not in policy


async def test_no_get_but_the_oauth_callback_has_an_effect(app, bench, user):
    with scripted() as server:
        server.on("tools/call", asks("s", who=form("Who?", name="string")))
        saved = await bench.store.servers.save(Server("mine", server.url))
        query = {"kind": "tool", "name": "echo"}
        await user.post(f"/servers/{saved.id}/call", params=query, data={"do": "send", "draft": "a" * 10})
        await bench.sessions.drop(saved)
        await save_reports(
            bench.store, [Report("echo", "a" * 10, "a" * 10, suite=["a" * 10], server_id=saved.id)]
        )
        await bench.store.scenarios.save(Scenario("a" * 10, "One call", ("a" * 10,)))
        before = (bench.stamp(), len(server.requests))
        for method, path in routes(app):
            if method == "GET" and path not in ("/events", CALLBACK_PATH):
                url = filled(
                    path,
                    server_id=saved.id,
                    conversation_id="a" * 10,
                    round_id="a" * 10,
                    number="1",
                    which="next",
                    lesson_name="one-question",
                    check_id="a" * 10,
                    scenario_id="a" * 10,
                )
                params = query if path.endswith(("/call", "/list")) else {"a": "a" * 10, "b": "a" * 10}
                params = {"of": f"{'a' * 10}:{'a' * 10}"} if path == "/checks/new" else params
                found = 404 if path.endswith((".md", "/icons/{key}")) else 200
                assert (await user.get(url, params=params)).status_code == found, path
        assert (bench.stamp(), len(server.requests)) == before
