"""How many planted bugs Check finds, on servers that were written without sight of it."""

import json
import os
import subprocess
import sys
from pathlib import Path

from tests.bench.measuring import scratch
from tests.support.processes import ROOT

SERVERS = Path(__file__).parent / "blind"


def planted(setting):
    """`key.json` has each server's command, its sound tools, and the rules that name each of its bugs."""
    bugs = found = sound = accused = 0
    for name, key in json.loads((SERVERS / "key.json").read_text()).items():
        findings = _findings(SERVERS / name, key["command"])
        bugs, sound = bugs + len(key["bugs"]), sound + len(key["sound"])
        for tool, bug in key["bugs"].items():
            found += any(each["name"] == tool and each["rule"] in bug["rules"] for each in findings)
        accused += len({each["name"] for each in findings if each["severity"] == "error"} & set(key["sound"]))
    yield _row("Planted bugs that Check finds", f"{found} of {bugs}", "at least 9 in 10", found >= 0.9 * bugs)
    yield _row("Sound tools that get an error", f"{accused} of {sound}", "none", not accused)


def _findings(folder, command):
    program = {"python": sys.executable, "node": os.environ["MRTR_NODE"]}[command[0]]
    with scratch() as data:
        check = ("check", "--all", "--yes", "--copy", "--json", "--cwd", folder, "--data-dir", data)
        line = (sys.executable, "-m", "inspector", *check, "--", program, *command[1:])
        done = subprocess.run(line, cwd=ROOT, capture_output=True, text=True)
    assert done.returncode < 2, done.stderr
    return [each for each in json.loads(done.stdout)["findings"] if each["severity"] != "info"]


def _row(measure, figure, target, is_met):
    return f"| {measure} | {figure} |  | {target} | {'yes' if is_met else '**no**'} |"
