"""Fills forms in on the agents' own terminals. The server asks outside any call, so no model is needed."""

import json
import os
import pty
import select
import signal
import termios
import time

from tests.interop.models import QUESTIONS
from tests.interop.real_clients import COPILOT_MODEL, PROGRAMS, offline

_RIGHT, _LEFT = "\x1b[C", "\x1b[D"
# What gives a field its value, where the first choice does not.
_TYPED = {"string": ["x"], "number": ["1.5"], "integer": ["2"]}
_KEYS = {
    "codex": _TYPED,
    # It shows a menu for a number, in which a digit would pick a line.
    "codex-0.151": {"string": ["x"]},
    "claude-code": _TYPED
    | {"boolean": [" "], "enum": [_RIGHT, " "], "multi-select": [_RIGHT, " "], "none": [_LEFT]},
    "copilot-cli": _TYPED | {"multi-select": [" "]},
}


def answers_on_terminal(name, home, kinds):
    """What the agent sends for a form of each kind, when a person does their best to accept it."""
    log, steps = home / "log", home / "steps"
    log.touch()
    flags, variables = _set_up(
        name, home, [*QUESTIONS, "--legacy", "--log", str(log), "--unasked", str(steps)]
    )
    ours, theirs = pty.openpty()
    termios.tcsetwinsize(theirs, (40, 100))

    def watch(seconds):
        """A terminal gives no sign of being ready for a key, so this takes time, and reads meanwhile."""
        end = time.monotonic() + seconds
        while time.monotonic() < end:
            if select.select([ours], [], [], 0.05)[0] and b"\x1b[6n" in os.read(ours, 65536):
                os.write(ours, b"\x1b[1;1R")

    def answers():
        return [each["result"] for each in map(json.loads, log.read_text().splitlines()) if "result" in each]

    with offline(home, PROGRAMS[name], *flags, terminal=theirs, TERM="xterm", **variables) as process:
        try:
            while "tools/list" not in log.read_text():
                watch(0.2)
            watch(4)
            steps.write_text(" ".join(kinds))
            for number, kind in enumerate(kinds):
                watch(2)
                for key in (*_KEYS[name].get(kind, ()), "\r", "\r", "\r"):
                    if len(answers()) == number:
                        os.write(ours, key.encode())
                        watch(0.6)
        finally:
            os.killpg(process.pid, signal.SIGKILL)
            os.close(ours)
            os.close(theirs)
    return answers()


def _set_up(name, home, server):
    """Settings that skip the first-run screens. Gives flags and variables."""
    entry = {"command": server[0], "args": server[1:]}
    if name == "claude-code":
        settings = {"hasCompletedOnboarding": True, "projects": {str(home): {"hasTrustDialogAccepted": True}}}
        (home / ".claude.json").write_text(json.dumps(settings | {"mcpServers": {"q": entry}}))
        return [], {}
    if name == "copilot-cli":
        (home / ".copilot").mkdir()
        (home / ".copilot/config.json").write_text(json.dumps({"trustedFolders": [str(home)]}))
        servers = {"mcpServers": {"q": entry | {"type": "local", "tools": ["*"]}}}
        (home / ".copilot/mcp-config.json").write_text(json.dumps(servers))
        return [], COPILOT_MODEL
    (home / "config.toml").write_text(
        'model = "m"\nmodel_provider = "none"\napproval_policy = "on-request"\n'
        'model_providers.none = { name = "none", base_url = "http://127.0.0.1:9" }\n'
        f'projects.{json.dumps(str(home))}.trust_level = "trusted"\n'
        f"mcp_servers.q = {{ command = {json.dumps(server[0])}, args = {json.dumps(server[1:])} }}\n"
    )
    return ["--no-daemon"] if name == "codex" else [], {"CODEX_HOME": str(home)}
