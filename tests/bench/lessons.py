"""From Ctrl+S in a lesson to its new rounds, beside a cold start of the same file."""

import json
import subprocess
import sys
from statistics import median

from inspector.assets import asset_folder
from tests.bench.measuring import milliseconds, row, scratch, timed_click
from tests.support.inspector import answer, inspector_on, press, retype

SAVES = 11
_PING = json.dumps({"jsonrpc": "2.0", "id": 1, "method": "ping"}).encode() + b"\n"


def save(setting):
    saves, starts = [], []
    with scratch() as folder, inspector_on(folder, cold=True) as inspector, setting.page() as page:
        page.goto(inspector.signing_in("/lessons/several-rounds"))
        press(page, "Run")
        answer(page, name="Ada")
        answer(page, age="36")
        for number in range(SAVES):
            starts.append(_cold_start())
            retype(page, f"Welcome{number - 1 if number else ''},", f"Welcome{number},")
            saves.append(timed_click(page.locator("#run"), f"Welcome{number}, Ada", wants_field=False))
    yield row(
        "Saving a lesson, to its three new rounds",
        median(saves),
        "ms",
        ("for a cold start", median(starts)),
        1 / 3,
    )


def _cold_start():
    started = []

    def first_reply():
        command = (sys.executable, asset_folder("templates") / "course" / "several_rounds.py")
        started.append(process := subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE))
        process.stdin.write(_PING)
        process.stdin.flush()
        assert process.stdout.readline()

    took = milliseconds(first_reply)
    started[0].communicate()
    return took
