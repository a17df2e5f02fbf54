import re

import pytest
from starlette.routing import Mount

from inspector.check.report import Report
from inspector.check.stored import save_report
from inspector.client.auth import CALLBACK_PATH
from inspector.explore.report import Map
from inspector.explore.stored import save_map
from inspector.protocol.model import Server
from inspector.store.scenarios import Scenario
from inspector.web import features
from tests.support.scripted import asks, form, scripted

pytestmark = pytest.mark.anyio


def routes(app):
    declared = [route for route in (*app.routes, *features.router.routes) if not isinstance(route, Mount)]
    table = [(method, route.path) for route in declared for method in route.methods]
    assert len(table) > 20
    return [*table, ("GET", "/static/base.css")]


def filled(path, **values):
    return re.sub(r"\{(\w+)\}", lambda found: values.get(found[1], "0"), path)


async def test_every_route_but_the_oauth_callback_needs_the_token(app, stranger):
    for method, path in routes(app):
        response = await stranger.request(method, filled(path), params={"token": "wrong"})
        assert response.status_code == (400 if path == CALLBACK_PATH else 401), path


async def test_the_oauth_callback_opens_nothing_else(stranger):
    callback = filled(CALLBACK_PATH)
    response = await stranger.get(callback, params={"token": "the-token", "state": "guessed"})
    assert (response.status_code, dict(stranger.cookies)) == (400, {})
    assert (await stranger.post(callback)).status_code == 401
    for near in (f"{callback}/more", f"/static{callback}", f"{callback}%0A"):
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
async def test_every_route_refuses_other_sites_even_with_the_cookie(app, user, headers):
    for method, path in routes(app):
        assert (await user.request(method, filled(path), headers=headers)).status_code == 403, path


async def test_another_site_may_link_to_a_page_but_not_post_a_form(user):
    navigation = {"Sec-Fetch-Site": "cross-site", "Sec-Fetch-Dest": "document"}
    assert (await user.get("/history", headers=navigation)).status_code == 200
    assert (await user.post("/servers/new", headers=navigation)).status_code == 403


async def test_signing_in_takes_the_token_out_of_the_address(stranger):
    response = await stranger.get("http://127.0.0.1:6280//elsewhere.example/?token=the-token&q=1")
    assert response.headers["location"].startswith("/elsewhere.example/?q=1#key=")
    assert "the-token" not in str(response.headers)
    assert "HttpOnly" in response.headers["set-cookie"]


async def test_the_cookie_that_other_ports_see_neither_acts_nor_signs_in(app, user):
    (cookie,) = user.cookies.values()
    key = user.headers.pop("X-Inspector-Key")
    for method, path in routes(app):
        if method != "GET":
            response = await user.request(method, filled(path), headers={"X-Inspector-Key": cookie})
            assert response.status_code == 401, path
    response = await user.get("/", params={"token": cookie})
    assert response.history == []
    assert key not in response.text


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
        await save_report(bench.store, Report("echo", "a" * 10))
        await bench.store.scenarios.save(Scenario("a" * 10, "One call", ("a" * 10,)))
        await save_map(bench.store, Map("echo", "a" * 10, suite=["a" * 10]))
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
                params = (
                    {"of": f"{'a' * 10}:{'a' * 10}"}
                    if path in ("/checks/new", "/explorations/new")
                    else params
                )
                found = 404 if path.endswith(("clients.md", "/icons/{key}")) else 200
                assert (await user.get(url, params=params)).status_code == found, path
        assert (bench.stamp(), len(server.requests)) == before
