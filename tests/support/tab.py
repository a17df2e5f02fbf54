"""Follows the page's links and posts its forms as a browser's tab would, without the cost of one."""

import re
from html import unescape

from inspector.protocol.model import Server, new_id
from tests.support.forms import Controls, Elements


def text_of(html):
    return " ".join(unescape(re.sub(r"<[^>]*>", "", html)).split())


class Tab(Controls):
    """The controls are those of the page's call form or round form."""

    def __init__(self, driver):
        self.driver = driver

    async def connect(self, url):
        """Saves a server and opens its page. Gives the server's name."""
        saved = await self.driver.store.servers.save(Server(f"server-{new_id()}", url))
        await self.driver.bench.sessions.get(saved)
        await self._open(f"/servers/{saved.id}")
        return saved.name

    async def pick(self, name):
        await self.follow(name, self.part("nav"))

    async def call(self, name):
        await self.pick(name)
        await self.press("Call")

    async def edit(self, number):
        await self.follow("Edit & resend", self.card(number))

    async def follow(self, text, within=None):
        """The first link that has this text, or an element with it."""
        for link in re.findall(r"(?s)<a\s.*?</a>", within or self.html):
            if text in (each["text"].strip() for each in Elements(link).all):
                return await self._open(Elements(link).all[0]["href"])
        raise AssertionError(f"No link says {text!r}.")

    async def press(self, name):
        button = self.button(name)
        await self._post({button["name"]: button["value"]})

    async def choose_state(self, label):
        for radio in self.having(name="state.mode"):
            radio.pop("checked", None)
        self.having(name="state.mode", text=label)[0]["checked"] = None
        await self._post({"do": "redraw"})

    def choose_server(self, name):
        (control,) = self.having(name="server")
        (control["value"],) = (option["value"] for option in control["options"] if option["text"] == name)

    def part(self, tag, having=""):
        """The HTML of the first such element, which must not hold another."""
        found = re.search(rf"(?s)<{tag}\b[^>]*{having}[^>]*>.*?</{tag}>", self.html)
        assert found, f"No <{tag} {having}> in: {text_of(self.html)}"
        return found[0]

    def card(self, title):
        title = title if isinstance(title, str) else f"Round {title}"
        return self.part("section", f'aria-label="{title}"')

    def result(self, number):
        """The card from its result on, or nothing if it has no result."""
        return self.card(number).partition('<div class="result">')[2]

    async def _post(self, pressed):
        action, fields = self.elements[0]["hx-post"], self.fields() | pressed
        response = await self.driver.user.post(action, data=fields, headers={"HX-Request": "true"})
        if (url := response.headers.get("HX-Push-Url", "false")) == "false":
            self._draw(response)
        else:
            # In place of the event stream, which redraws the page until the call has ended.
            await self.driver.idle()
            await self._open(url)

    async def _open(self, url):
        self._draw(await self.driver.user.get(url))

    def _draw(self, response):
        self.html = response.raise_for_status().text
        form = re.search(r'(?s)<form id="(call-form|form-).*?</form>', self.html)
        self.elements = Elements(form[0] if form else "").all
