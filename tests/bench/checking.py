"""A check over stdio, beside the same check by the first release."""

import compileall
import subprocess
import sys
from statistics import mean

from tests.bench.measuring import milliseconds, row, scratch
from tests.support.processes import ROOT

RELEASE = "cc25994"
_SERVER = (sys.executable, ROOT / "tests/servers/sdk_wizard.py", "--stdio")


def over_stdio(setting):
    with scratch() as release:
        if setting.release:
            files = subprocess.run(["git", "archive", RELEASE], cwd=ROOT, capture_output=True, check=True)
            subprocess.run(["tar", "-x"], cwd=release, input=files.stdout, check=True)
            compileall.compile_dir(release / "inspector", quiet=1)
        times = {ROOT: [], release: []}
        # In this order, a steady drift of the machine's speed cancels out.
        for checkout in (ROOT, release, release, ROOT) if setting.release else (ROOT,):
            times[checkout].append(milliseconds(lambda at=checkout: _check(at)) / 1000)
    beside = (f"for {RELEASE}", mean(times[release]) if setting.release else None)
    yield row("Check of two SDK tools over stdio", mean(times[ROOT]), "s", beside, 1 / 3, digits=1)


def _check(checkout):
    with scratch() as data:
        command = (sys.executable, "-m", "inspector", "check", "--all", "--yes", "--json", "--data-dir", data)
        done = subprocess.run([*command, "--", *_SERVER], cwd=checkout, capture_output=True, text=True)
    assert "resolve_wizard" in done.stdout and done.returncode < 2, done.stderr
