"""Prints the table of docs/performance.md."""

import argparse
import gc
import os
import platform
import shutil
import sys

from playwright.sync_api import sync_playwright

from inspector.cli.start import OBJECTS_PER_COLLECTION
from tests.bench import beside_the_peer, checking, finding_bugs, growth, large, lessons, rounds, watching
from tests.bench.measuring import Setting
from tests.support.processes import running

PARTS = {
    "click": beside_the_peer.click,
    "launch": beside_the_peer.launch,
    "round": rounds.overhead,
    "check": checking.over_stdio,
    "bugs": finding_bugs.planted,
    "changes": watching.unchanged_round,
    "explore": rounds.exploring,
    "lesson": lessons.save,
    "deep": growth.deep_conversation,
    "history": growth.history,
    "scale": growth.files,
    "large": large.all_three,
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(prog="scripts/bench")
    parser.add_argument("--peer", action="store_true", help="also measure the official Inspector")
    parser.add_argument("--release", action="store_true", help="also measure Check of an earlier release")
    parser.add_argument("--only", action="append", choices=PARTS, help="run just this part")
    chosen = parser.parse_args()
    # Some parts run the inspector's code in this process, which has to collect garbage as mrtr does.
    gc.set_threshold(OBJECTS_PER_COLLECTION)
    with running(sys.executable, "-m", "tests.bench.server") as server, sync_playwright() as driver:
        browser = driver.chromium.launch(
            executable_path=os.environ.get("MRTR_CHROMIUM") or shutil.which("chromium"),
            # The peer asks another host for a font.
            args=["--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"],
        )
        setting = Setting(server.url, browser, chosen.peer, chosen.release)
        machine = f"{platform.system()} {platform.machine()}, {os.cpu_count()} cores"
        print(f"{machine}, Python {platform.python_version()}, Chromium {browser.version}\n")
        print("| Measure | Figure | Beside | Target | Met |\n|---|---|---|---|---|")
        # Finding bugs takes minutes and needs Node, so it is run only by its name.
        for name in chosen.only or [name for name in PARTS if name != "bugs"]:
            for row in PARTS[name](setting):
                print(row, flush=True)
