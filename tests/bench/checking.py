"""A whole check over stdio, beside the release that had Check and Explore apart."""

import compileall
import shutil
import subprocess
import sys
from pathlib import Path
from statistics import mean

from tests.bench.measuring import milliseconds, row, scratch
from tests.support.processes import ROOT

RELEASE = "ca45d28"
_SERVER = Path(__file__).with_name("ten_tools.py")


def over_stdio(setting):
    ours, theirs = [_seconds(ROOT, "check")], None
    if setting.release:
        with scratch() as release:
            files = subprocess.run(["git", "archive", RELEASE], cwd=ROOT, capture_output=True, check=True)
            subprocess.run(["tar", "-x"], cwd=release, input=files.stdout, check=True)
            compileall.compile_dir(release / "inspector", quiet=1)
            theirs = _seconds(release, "check") + _seconds(release, "explore")
        # With a run before and one after, a steady drift of the machine's speed cancels out.
        ours.append(_seconds(ROOT, "check"))
    beside = f"for Check plus Explore of {RELEASE}", theirs
    yield row("Check of ten SDK tools over stdio", mean(ours), "s", beside, 0.5, digits=1)


def _seconds(checkout, command):
    def run():
        # `-m` takes the package from the current folder, so that folder chooses the release.
        flags = ("--all", "--yes", "--json", "--data-dir", data, "--cwd", folder)
        line = (sys.executable, "-m", "inspector", command, *flags, "--", sys.executable, _SERVER.name)
        done = subprocess.run(line, cwd=checkout, capture_output=True, text=True)
        assert "lend_laptop" in done.stdout and done.returncode == 0, done.stderr

    with scratch() as data, scratch() as folder:
        shutil.copy(_SERVER, folder)
        return milliseconds(run) / 1000
