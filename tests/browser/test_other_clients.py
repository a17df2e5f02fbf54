"""The official SDK's client, recorded through the proxy and then served a mock."""

import asyncio
import json
import shlex
from concurrent.futures import ThreadPoolExecutor
from threading import Event

import mcp_types as types
from mcp import Client
from playwright.sync_api import expect

from tests.browser.menus import from_more
from tests.support.inspector import answer, card, edit, field, press
from tests.support.processes import running


def wizard(url, may_answer):
    asked = []

    async def fill_in(context, params):
        asked.append(params.message)
        assert await asyncio.to_thread(may_answer.wait, 30)
        content = {key: {"name": "Ada", "age": 36}[key] for key in params.requested_schema["properties"]}
        return types.ElicitResult(action="accept", content=content)

    async def call():
        async with Client(url, elicitation_callback=fill_in) as client:
            await client.list_tools()
            return asked, (await client.call_tool("wizard")).content[0].text

    return asyncio.run(call())


def copied(page, what):
    page.get_by_role("button", name=f"Copy the {what}").click()
    expect(page.get_by_role("button", name=f"Copy the {what}")).to_have_text("Copied")
    return page.evaluate("navigator.clipboard.readText()")


def test_record_a_client_then_edit_a_question_and_serve_it(page, connect, sdk_wizard_url):
    connect(sdk_wizard_url)
    press(page, "Record a client", "link")
    *command, _port = shlex.split(copied(page, "command"))
    may_answer, main = Event(), page.locator("main")
    with ThreadPoolExecutor() as threads, running(*command, "0") as proxy:
        newest = page.locator("nav .recent").first
        before = newest.get_attribute("href") if newest.count() else ""
        calling = threads.submit(wizard, proxy.url, may_answer)
        expect(newest).not_to_have_attribute("href", before)
        newest.click()
        expect(card(page, 1).get_by_role("status")).to_contain_text("Waiting for")
        may_answer.set()
        expect(card(page, 3)).to_contain_text("Welcome, Ada!")
        expect(main).not_to_contain_text("Waiting for")
        calling.result(30)
        recorded = page.url

        edit(page, 2)
        answer(page, name="Grace")
        expect(card(page, 2)).to_contain_text("Hello, Grace.")
        press(page, "Export", "link")
        expect(main).to_contain_text("Grace")
        page.goto(recorded)
        press(page, "Replay", "link")
        press(main, "Replay")
        expect(page.locator("#verdicts")).to_contain_text("“Ada” → 36 no differences")

        page.goto(recorded)
        press(card(page, 1), "Edit the reply", "link")
        reply = field(main, "Reply")
        reply.fill(reply.input_value().replace("What is your name?", "Who goes there?"))
        page.get_by_role("button", name="Save", exact=True).dblclick()
        expect(card(page, 1)).to_contain_text("never sent · branch 3 of 3")
        expect(page.locator("#map .written")).to_contain_text("edited: Who goes there?")
        from_more(page, "Serve as mock")
        press(page, "Start")
        (entry,) = json.loads(copied(page, "config"))["mcpServers"].values()
        asked, result = threads.submit(wizard, entry["url"], may_answer).result(30)
        assert (asked[0], result) == ("Who goes there?", "Welcome, Ada! You are 36 years old.")
        command = shlex.split(copied(page, "command"))
        press(page, "Stop")
        expect(page.locator("nav")).not_to_contain_text("Running mocks")
        with running(*command):
            assert threads.submit(wizard, entry["url"], may_answer).result(30) == (asked, result)
