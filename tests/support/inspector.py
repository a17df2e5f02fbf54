"""The inspector as a real process, and the few things that tests do with its page again and again."""

import re
import sys
from contextlib import contextmanager
from dataclasses import dataclass
from urllib.parse import urljoin
from uuid import uuid4

import httpx
from playwright.sync_api import expect

from tests.support.certificates import PLAIN_HTTP
from tests.support.processes import ROOT, Running, running

# htmx marks the element that sent a request, but a form's redraw has none, and `settled` would miss it.
MARK_REDRAWS = """{
  const redraws = new Set();
  const mark = () => document.documentElement.classList.toggle("htmx-request", redraws.size > 0);
  document.addEventListener("htmx:before:request", ({ detail: { ctx } }) => {
    if (ctx.sourceElement === document.body && ctx.request.method === "POST") redraws.add(ctx), mark();
  }, true);
  document.addEventListener("htmx:finally:request", ({ detail: { ctx } }) => {
    if (redraws.delete(ctx)) mark();
  }, true);
}"""


@dataclass
class Inspector:
    running: Running
    folder: object

    @property
    def sign_in_url(self):
        return self.running.url

    @property
    def origin(self):
        return self.running.url.partition("/?")[0]

    @property
    def port(self):
        return int(self.origin.rpartition(":")[2])

    def signing_in(self, path):
        """The URL of that page, with the token."""
        return self.sign_in_url.replace("/?", f"{path}?")


@contextmanager
def inspector_on(folder, *arguments, port=0, cold=False, cwd=ROOT):
    command = (sys.executable, "-m", "inspector", "ui", "--no-browser", "--port", port, "--data-dir", folder)
    with running(*command, *arguments, cold=cold, cwd=cwd) as process:
        yield Inspector(process, folder)
        assert "Traceback" not in process.stderr()


@contextmanager
def signed_in(inspector):
    """An HTTP client that may act, as the page does."""
    with httpx.Client(base_url=inspector.origin, **PLAIN_HTTP, timeout=60) as user:
        user.headers["X-Inspector-Key"] = inspector.sign_in_url.partition("?token=")[2]
        user.follow_redirects = True
        yield user


def new_name():
    return f"server-{uuid4().hex[:6]}"


def add_server(page, url, **fields):
    """Saves and connects, through the form. Gives the server's name."""
    name = new_name()
    if page.url != (form_url := urljoin(page.url, "/servers/new")):
        page.goto(form_url)
    for label, text in {"URL or command": url, "Name": name, **fields}.items():
        page.get_by_label(label, exact=True).fill(text)
    press(page, "Save and connect")
    expect(page.get_by_role("heading", name=name)).to_be_visible()
    return name


def settled(page):
    page.locator(".htmx-request, aside[aria-busy]").first.wait_for(state="detached")


def press(scope, name, role="button"):
    """Clicks, and waits for the page that the click brings."""
    control = scope.get_by_role(role, name=name, exact=True)
    control.click()
    settled(control.page)


def pick(page, name):
    page.locator("nav a.item:not(.recent)").get_by_text(name, exact=True).click()
    expect(page.locator("#call-form")).to_be_visible()
    settled(page)


def call(page, name):
    pick(page, name)
    press(page, "Call")


def field(scope, name):
    return scope.get_by_role("textbox", name=name)


def answer(page, **fields):
    for name, text in fields.items():
        field(page.locator("main"), name).fill(text)
    press(page, "Send")


def card(page, title):
    return page.get_by_role("region", name=title if isinstance(title, str) else f"Round {title}", exact=True)


def edit(page, number):
    press(card(page, number), "Edit & resend", "link")


_SELECT = """(wrapper, old) => {
  const editor = wrapper.CodeMirror, at = editor.getValue().indexOf(old);
  if (at < 0) throw new Error(`The editor has no ${old}`);
  editor.focus();
  editor.setSelection(editor.posFromIndex(at), editor.posFromIndex(at + old.length));
}"""


def retype(page, old, new):
    """In a lesson's editor."""
    page.locator(".CodeMirror").evaluate(_SELECT, old)
    page.keyboard.insert_text(new)
    expect(page.locator("#editor textarea[name=code]")).to_have_value(re.compile(re.escape(new)))
