"""Uses the page in this process, with no browser."""

import asyncio
import re
from html import unescape

from inspector.protocol.model import new_id
from tests.support.forms import Elements


def words(response):
    main = response.text.partition("<main")[2].partition("</main>")[0]
    return " ".join(unescape(re.sub(r"<[^>]*>", " ", main)).split())


class Driver:
    def __init__(self, bench, user, saved):
        self.bench, self.store, self.user, self.saved = bench, bench.store, user, saved

    async def idle(self):
        async with asyncio.timeout(30):
            while self.bench.jobs._running:
                await asyncio.sleep(0.01)

    async def settled(self, conversation_id):
        await self.idle()
        return self.store.conversations.get(conversation_id)

    async def fields(self, url, **typed):
        """What a browser would post from that page, with text typed into the fields of these names."""
        html = (await self.user.get(url)).text.partition("<main")[2].partition("</main>")[0]
        elements, fields = Elements(html).all, {"do": "send"}
        for each in elements:
            if each["tag"] == "select":
                chosen = [option for option in each["options"] if "selected" in option] or each["options"]
                fields[each["name"]] = chosen[0]["value"]
            elif each.get("type") in ("radio", "checkbox") and "checked" not in each:
                continue
            elif each["tag"] in ("input", "textarea") and "name" in each:
                fields[each["name"]] = each.get("value", "on")
        labels = (each for each in elements if each["tag"] == "label" and each["text"].strip() in typed)
        return fields | {each["for"]: typed[each["text"].strip()] for each in labels}

    async def answer(self, conversation, **typed):
        url = f"/conversations/{conversation.id}/rounds/{conversation.rounds[-1].id}"
        await self.user.post(f"{url}/send", data=await self.fields(url, **typed))
        return await self.settled(conversation.id)

    async def record(self, *answers, name="echo"):
        first = new_id()
        url = f"/servers/{self.saved.id}/call?kind=tool&name={name}"
        await self.user.post(url, data={"do": "send", "draft": first})
        conversation = await self.settled(first)
        for typed in answers:
            conversation = await self.answer(conversation, **typed)
        return conversation

    async def post_replay(self, original, more=(), **typed):
        url = f"/conversations/{original.id}/replay"
        fields = await self.fields(url, **typed) | dict(more)
        return fields["draft"], await self.user.post(url, data=fields)

    async def replay(self, original, more=(), **typed):
        return await self.settled((await self.post_replay(original, more, **typed))[0])

    async def page(self, conversation):
        return words(await self.user.get(f"/conversations/{conversation.id}"))

    async def imported(self, conversation):
        ((new, _),) = await self.store.recorder.add([(conversation, new_id())])
        return self.store.conversations.get(new)


async def agreed(driver, step, **changed):
    """Where the consent form posts, and what."""
    action = unescape(re.search(r'id="form-check"[^>]*hx-post="([^"]*)"', step.text)[1])
    return action, await driver.fields(step.url) | changed


async def checked(driver, step, **changed):
    action, fields = await agreed(driver, step, **changed)
    await driver.user.post(action, data=fields)
    await driver.settled(fields["draft"])
    return fields["draft"]


FIRST = "a" * 10
ROUND = f"/conversations/{FIRST}/rounds/{FIRST}"


async def page_once(user, url, text):
    async with asyncio.timeout(30):
        while text not in (page := (await user.get(url)).text):
            await asyncio.sleep(0.01)
    return page
