"""stdio, Traffic, raw requests, completion and lists that change."""

import shlex
import sys
from pathlib import Path
from threading import Event

import pytest
from playwright.sync_api import expect

from tests.support.inspector import add_server, call, card, edit, field, pick, press
from tests.support.processes import raw_stdio
from tests.support.scripted import error, http, notification, tool

COMPLETE = {"resultType": "complete", "ttlMs": 10**7, "cacheScope": "private"}


def offering(server, **capabilities):
    greeting = {"supportedVersions": ["2026-07-28"], "capabilities": capabilities}
    server.on("server/discover", COMPLETE | greeting)


def test_a_pasted_command_connects_and_its_output_and_crash_are_shown(page, at_server_form, tmp_path):
    script = tmp_path / "my server.py"
    serve = f"runpy.run_path({raw_stdio()[1]!r}, run_name='__main__')"
    script.write_text(f"import os, runpy\nprint(os.environ['BANNER'])\n{serve}")
    add_server(
        page, f"BANNER=Howdy {shlex.quote(sys.executable)} 'my server.py' legacy", Folder=str(tmp_path)
    )
    expect(page.locator("main")).to_contain_text("2025-11-25 · stdio · legacy, stateful. server/discover got")
    expect(page.locator("#noise")).to_contain_text("Howdy")
    expect(page.locator("#stderr")).to_contain_text("started as")

    other = page.context.new_page()
    other.goto(page.url)
    call(other, "crash")
    expect(page.locator("#stderr")).to_contain_text("the widget is missing")
    expect(page.locator("#failure")).to_contain_text("code 7")
    expect(page.locator("#failure pre")).to_contain_text("the widget is missing")

    script.write_text(f"import runpy\n{serve}")
    press(page, "Restart")
    expect(page.locator("#failure, #noise")).to_have_count(0)
    expect(page.locator("#stderr")).not_to_contain_text("widget")


def test_restart_keeps_the_page_and_what_was_typed(page, at_server_form, tmp_path, console):
    script = tmp_path / "server.py"
    source = Path(raw_stdio()[1]).read_text(encoding="utf-8")

    def taking(*names):
        properties = {name: {"type": "string"} for name in names}
        script.write_text(source.replace('{"type": "object"}}', repr({"properties": properties}) + "}"))

    taking("variable")
    add_server(page, shlex.join((sys.executable, str(script))), Environment="COLOUR=teal")
    pick(page, "where")
    url = page.url
    field(page, "variable").fill("COLOUR")

    script.write_text("raise SystemExit('a typo')")
    press(page, "Restart")
    expect(page.locator("#failure")).to_contain_text("a typo")
    assert "424" in console.pop()

    taking("added", "variable")
    press(page, "Restart")
    expect(field(page, "added")).to_be_visible()
    expect(field(page, "variable")).to_have_value("COLOUR")

    taking("variable")
    press(page, "Restart")
    expect(field(page, "added")).to_have_count(0)
    expect(field(page, "variable")).to_have_value("COLOUR")
    assert page.url == url
    press(page, "Call")
    expect(card(page, 1)).to_contain_text("teal")

    script.write_text("raise SystemExit('a typo')")
    press(page, "Restart")
    expect(page.locator("#toast")).to_contain_text("a typo")
    assert "424" in console.pop()
    press(page, "Edit & resend", "link")
    field(page, "variable").fill("HOME")
    press(page, "Send")
    expect(page.locator("form [role=alert]")).to_contain_text("Could not connect")
    taking("variable")
    press(page, "Restart")
    expect(page.locator("form [role=alert]")).to_have_count(0)
    expect(field(page, "variable")).to_have_value("HOME")


def test_traffic_is_live_and_keeps_its_filter_and_open_frames(page, at_server_form, server):
    offering(server, tools={})
    server.on("tools/list", COMPLETE | {"tools": [tool("echo")]})
    server.on("tools/call", error(-32000, "Out of cheese"))
    add_server(page, server.url, Headers="Authorization: Bearer open-sesame")
    other = page.context.new_page()
    other.goto(page.url)
    press(page, "Traffic", "link")
    rows = page.locator("#frames > details")
    expect(rows.last).to_contain_text("server/discover")
    page.get_by_label("Filter frames").fill("tools/")
    expect(rows).to_have_count(2)
    rows.last.locator("summary").click()
    expect(rows.last).to_contain_text("Bearer [secret:Authorization]")

    call(other, "echo")
    expect(rows).to_have_count(4)
    expect(rows.last.locator(".opened")).to_be_visible()
    rows.first.locator("summary").click()
    expect(rows.first.locator(".opened")).to_contain_text("Out of cheese")
    page.get_by_role("radio", name="Problems").check()
    expect(rows).to_have_count(1)
    page.reload()
    expect(rows).to_have_count(1)


def test_a_raw_request_is_recorded_and_can_be_resent(page, connect, server):
    server.on("acme/stats", lambda request: COMPLETE | {"doubled": request.params["n"] * 2})
    connect(server.url)
    press(page, "Raw request…", "link")
    page.get_by_label("Method").fill("acme/stats")
    page.get_by_label("Params").fill('{"n": ')
    press(page, "Send")
    expect(page.locator(".problem")).to_contain_text("Not JSON")
    expect(page.get_by_label("Params")).to_have_value('{"n": ')
    page.get_by_label("Params").fill('{"n": 2}')
    press(page, "Send")
    expect(page.get_by_role("heading", name="acme/stats")).to_be_visible()
    expect(card(page, 1)).to_contain_text('"doubled": 4')

    edit(page, 1)
    page.locator("main .schema-form textarea").fill('{"n": 5}')
    press(page, "Send")
    expect(card(page, 1)).to_contain_text('"doubled": 10')


def test_arguments_are_completed_with_the_others_as_context(page, connect, server):
    def cities(request):
        typed = request.params["argument"]["value"]
        values = [city for city in ("Paris", "Pau", "Lyon") if city.startswith(typed)]
        return COMPLETE | {"completion": {"values": values}} if values else error(-32603, "No atlas")

    offering(server, prompts={}, resources={}, completions={})
    server.on(
        "prompts/list", {"prompts": [{"name": "trip", "arguments": [{"name": "land"}, {"name": "city"}]}]}
    )
    server.on("resources/list", {"resources": []})
    server.on("resources/templates/list", {"resourceTemplates": [{"uriTemplate": "map://{city}"}]})
    server.on("completion/complete", cities)
    connect(server.url)
    pick(page, "trip")
    options = page.get_by_role("listbox").get_by_role("option")
    field(page, "land").fill("France")
    expect(page.locator("#completions")).to_contain_text("No atlas")
    field(page, "city").fill("Pa")
    expect(options).to_have_text(["Paris", "Pau"])
    params = server.received("completion/complete")[-1].params
    assert params["ref"] == {"type": "ref/prompt", "name": "trip"}
    assert params["context"] == {"arguments": {"land": "France"}}
    for key in ("ArrowDown", "ArrowDown", "Enter"):
        page.keyboard.press(key)
    expect(field(page, "city")).to_have_value("Pau")
    expect(options).to_have_count(0)

    pick(page, "map://{city}")
    field(page, "city").press("ArrowDown")
    options.last.click()
    expect(field(page, "city")).to_have_value("Lyon")
    assert server.received("completion/complete")[-1].params["ref"] == {
        "type": "ref/resource",
        "uri": "map://{city}",
    }
    assert server.received("prompts/get") == []


@pytest.mark.parametrize("stream", ["subscriptions/listen", "GET"])
def test_the_tool_list_follows_the_servers_notification(page, connect, server, stream):
    changed, tools = Event(), {"listChanged": True}
    if stream == "GET":
        server.on("server/discover", http("Not Found", 404, "text/plain"))
        server.on("initialize", {"protocolVersion": "2025-11-25", "capabilities": {"tools": tools}})
        server.on("notifications/initialized", http(status=202))
    else:
        offering(server, tools=tools)
    server.on(stream, [changed, notification("notifications/tools/list_changed"), Event()])
    connect(server.url)
    server.received(stream, at_least=1)
    server.on("tools/list", COMPLETE | {"tools": [tool("brand_new")]})
    expect(page.locator("nav a.item:not(.recent) code")).to_have_text(["echo"])
    changed.set()
    expect(page.locator("nav a.item:not(.recent) code")).to_have_text(["brand_new"])
