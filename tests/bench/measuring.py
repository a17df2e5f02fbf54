"""What all measures share."""

import asyncio
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from tests.support.inspector import inspector_on

# From the click to the first animation frame in which the text, and a field if one is wanted, are there.
_CLICK = """(control, [text, wantsField]) => new Promise((resolve) => {
  const field = ":is(main form, [role=dialog]) :is(textarea, input:not([type=hidden]))";
  const there = () => document.body.textContent.includes(text)
    && (!wantsField || document.querySelector(field));
  const observer = new MutationObserver(() => {
    if (!there()) return;
    observer.disconnect();
    requestAnimationFrame(() => resolve(performance.now() - began));
  });
  observer.observe(document.body, { subtree: true, childList: true, characterData: true });
  const began = performance.now();
  control.click();
})"""
# Lets animations and redraws end, so that each click finds the page at rest, as a person's would.
_REST_SECONDS = 0.3


@dataclass
class Setting:
    url: str
    browser: object
    peer: bool
    release: bool = False

    @contextmanager
    def page(self):
        with self.browser.new_context(viewport={"width": 1440, "height": 900}) as context:
            context.set_default_timeout(120_000)
            yield context.new_page()


def row(measure, figure, unit, beside=None, most=None, limit=None, digits=0):
    """`most` is a ratio to the figure `beside`, which is a label and a value. `limit` is absolute."""
    label, other = beside or ("", None)
    compared = (
        f"{other:,.{digits}f} {unit} {label}: {figure / other:.{2 if figure > other / 10 else 3}f}×"
        if other
        else ""
    )
    if limit:
        target, met = f"{limit:,} {unit}", figure <= limit
    else:
        target, met = f"{most:.2g}×", other and figure <= most * other
    verdict = "not measured" if met is None else "yes" if met else "**no**"
    return f"| {measure} | {figure:,.{digits}f} {unit} | {compared} | at most {target} | {verdict} |"


def timed_click(control, text, wants_field=True):
    control.wait_for()
    control.page.wait_for_timeout(_REST_SECONDS * 1000)
    return control.evaluate(_CLICK, [text, wants_field])


def milliseconds(work):
    began = time.perf_counter()
    work()
    return (time.perf_counter() - began) * 1000


def run(coroutine):
    """In a thread, as Playwright has this one's event loop."""
    with ThreadPoolExecutor(1) as thread:
        return thread.submit(asyncio.run, coroutine).result()


@contextmanager
def scratch():
    with tempfile.TemporaryDirectory() as folder:
        yield Path(folder)


@contextmanager
def signed_in(setting, folder, url):
    with inspector_on(folder, url) as inspector, setting.page() as page:
        page.goto(inspector.sign_in_url)
        page.locator("header .dot.ok").wait_for()
        yield page, inspector
