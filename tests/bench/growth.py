"""How time and memory grow with what is stored."""

import gc
import time
import tracemalloc
from statistics import median

from inspector.app.sharing import export_trace, import_files
from inspector.client.configs.resolving import default_name
from inspector.client.runner import Runner
from inspector.files.foreign.reading import read_recording
from inspector.limits import Limits
from inspector.protocol.drafts import retry
from inspector.protocol.model import Draft, Server, new_id
from inspector.protocol.reading import outcome
from inspector.replay.pairing import compare
from inspector.replay.replay import Replay
from inspector.store import Store
from tests.bench.measuring import milliseconds, row, run, scratch, signed_in, timed_click
from tests.support.inspector import field, inspector_on
from tests.support.inspector import signed_in as signed_in_client
from tests.support.records import accept, conversation_of, recording, tool_call
from tests.support.scripted import asks, done, form

CLICKS, REQUESTS, TRIES = 9, 21, 3
UNLIMITED = Limits(unattended_rounds=10_000)


async def _long_call(folder, url, length):
    async def answers(round):
        more = not outcome(round).asks[0].message.endswith(f" {length}.")
        return retry(round, {"name": accept(name="Ada")}) if more else None

    async with recording(folder, url, UNLIMITED) as client:
        return client.conversation(
            (await Runner(client.store, client.session).run(Draft(tool_call("endless")), answers)).last
        )


def deep_conversation(setting):
    def clicks(length):
        with scratch() as folder, signed_in(setting, folder, setting.url) as (page, inspector):
            conversation = run(_long_call(folder, setting.url, length))
            page.goto(f"{inspector.origin}/conversations/{conversation.id}")
            page.locator("#server-choice").select_option(label=default_name(Server("", setting.url)))
            for number in range(length + 1, length + CLICKS + 1):
                field(page, "name").fill("Ada")
                yield timed_click(page.locator("#send"), f"Question {number}.")

    early, late = (median(clicks(length - CLICKS // 2)) for length in (10, 1000))
    yield row("Click to next form at round 1,000", late, "ms", ("at round 10", early), 2)


def history(setting):
    pages = {
        "History": "",
        "Search for a common word": "Welcome",
        "Search for one conversation": "visitor-7-",
    }
    few, many = (_pages(rounds, pages.values()) for rounds in (1000, 100_000))
    for name, small, large in zip(pages, few, many, strict=True):
        yield row(f"{name}, with 100,000 rounds", large, "ms", ("with 1,000", small), 2, digits=1)


def _pages(rounds, queries):
    async def fill(folder):
        with Store(folder) as store:
            for start in range(0, rounds // 4, 250):
                await store.recorder.add([(wizard(number), new_id()) for number in range(start, start + 250)])

    def wizard(number):
        questions = (asks(f"step {step}", q=form(f"Question {step}?", name="string")) for step in range(3))
        return conversation_of(*questions, done(f"Welcome, visitor-{number}-{new_id()}"))

    with scratch() as folder:
        run(fill(folder))
        with inspector_on(folder) as inspector, signed_in_client(inspector) as client:

            def get(query):
                assert "/conversations/" in client.get("/history", params={"q": query}).text

            return [
                median(milliseconds(lambda q=query: get(q)) for _ in range(REQUESTS)) for query in queries
            ]


def files(setting):
    traces = [run(_trace(setting.url, length)) for length in (100, 1000)]
    works = {"Import": _importing, "Export": _exporting, "Diff": _diffing, "Replay": _replaying}
    for name, work in works.items():
        # The sizes take turns, as a machine's speed drifts.
        turns = [[run(_cost(setting.url, work, data)) for data in traces] for _ in range(TRIES)]
        times = [median(each) for each in zip(*turns, strict=True)]
        peaks = [run(_cost(setting.url, work, data, memory=True)) for data in traces]
        for what, unit, (small, large) in (("time", "ms", times), ("memory", "MiB", peaks)):
            yield row(f"{name} of 1,000 rounds: {what}", large, unit, ("for 100", small), 12, digits=1)


async def _trace(url, length):
    with scratch() as folder:
        return export_trace([await _long_call(folder, url, length)])


async def _importing(client, data, _first, _second):
    await import_files(client.store, [("trace", data)])


async def _exporting(_client, _data, first, _second):
    export_trace(first)


async def _diffing(_client, _data, first, second):
    assert compare(first, second)[0].differences


async def _replaying(client, _data, first, _second):
    verdict = await Replay(client.store, first[0]).branch(client.session, first[0].branches()[0])
    assert verdict.status == "passed"


async def _cost(url, work, data, memory=False):
    """Milliseconds, or the peak in MiB."""
    with scratch() as folder:
        async with recording(folder, url, UNLIMITED) as client:
            first = read_recording("first", data)
            reworded = read_recording("second", data.replace(b"Question", b"Query"))
            gc.collect()
            if memory:
                tracemalloc.start()
            began = time.perf_counter()
            await work(client, data, first, reworded)
            took, peak = time.perf_counter() - began, tracemalloc.get_traced_memory()[1]
            tracemalloc.stop()
            return peak / 2**20 if memory else took * 1000
