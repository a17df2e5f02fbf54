"""The user's own commands: how they are quoted, and how they are run."""

import sys

import pytest

from inspector.client import user_commands
from inspector.client.command_line import batch_line, split
from inspector.client.user_commands import on_long_wait, read_command, run_setup
from inspector.errors import InputError
from inspector.protocol.model import Server
from inspector.secrets.credentials import masker_for

pytestmark = pytest.mark.anyio

MASKER = masker_for(Server("mine", "http://localhost"))
FLOOD = f"{sys.executable} -c \"print('x' * 9_000_000, 'the end')\""


def test_a_batch_file_gets_its_arguments_with_nothing_for_cmd_to_act_on():
    words = ["C:\\Program Files\\npx.CMD", "-y", "a=1&b=2", "%PATH%", 'say "a|b"', "dir\\", ""]
    assert batch_line(words, windows=True) == (
        '"C:\\Program Files\\npx.CMD" -y "a=1&b=2" "%%cd:~,%PATH%%cd:~,%" "say ""a|b""" "dir\\\\" ""'
    )
    assert batch_line(["node.exe", "a&b"], windows=True) is batch_line(words, windows=False) is None
    with pytest.raises(ValueError, match="line break"):
        batch_line(["npx.cmd", "a\nb"], windows=True)


def test_the_words_of_a_windows_command_lose_their_quotes():
    line = '"C:\\My Python\\python.exe" "my server.py" |'
    assert split(line, windows=True, literal_operators=True) == [
        "C:\\My Python\\python.exe",
        "my server.py",
        "|",
    ]


async def test_only_output_that_is_used_has_a_limit():
    await run_setup(f"{FLOOD}; sleep 0.3", 30, MASKER)
    with pytest.raises(InputError, match=r"exit code 3: x+ the end"):
        await run_setup(f"{FLOOD}; exit 3", 30, MASKER)
    with pytest.raises(InputError, match="more than the limit of 8 MiB"):
        await read_command(f"{FLOOD}; sleep 60", 30, MASKER)


async def test_a_long_wait_is_named(monkeypatch):
    monkeypatch.setattr(user_commands, "_LONG_WAIT_SECONDS", 0.01)
    told = []
    token = on_long_wait.set(told.append)
    with pytest.raises(InputError, match=r"did not end within 0\.2 s"):
        await run_setup("sleep 60", 0.2, MASKER)
    on_long_wait.reset(token)
    assert told == ["Waiting for the setup command, for at most 0.2 s.", ""]
