import subprocess
import sys

import pytest

# `interrupt_main` marks the signal as due without waking the read, as one does that comes just before it.
_INTERRUPTED = """
import _thread, threading
from inspector.cli import prompts, signals

with signals.stopping_like_ctrl_c():
    threading.Timer(0.1, _thread.interrupt_main).start()
    prompts.read_line("Name: ", hidden={hidden})
"""


@pytest.mark.parametrize("hidden", [False, True])
def test_ctrl_c_just_as_a_prompt_appears_needs_no_enter(hidden):
    command = [sys.executable, "-c", _INTERRUPTED.format(hidden=hidden)]
    # In a session of its own, a hidden prompt cannot reach the terminal that runs the tests.
    with subprocess.Popen(
        command, stdin=subprocess.PIPE, stderr=subprocess.PIPE, start_new_session=True
    ) as process:
        process.wait(30)
        assert process.stderr.read().endswith(b"KeyboardInterrupt\n")
