"""A command line as people paste it. It is split as a shell would split it, but no shell runs it."""

import os
import re
import shlex
import subprocess
from collections.abc import Sequence

from inspector.errors import InputError

_WINDOWS = os.name == "nt"
_POSIX_WORD = re.compile(r"""(?:'[^']*'|"(?:\\.|[^"\\])*"|\\.|[^\s'"\\])+""", re.DOTALL)
_WINDOWS_WORD = re.compile(r'(?:"(?:\\[\\"]|[^"])*+"|\\[\\"]|[^\s"])+')
_OPERATOR = re.compile(r"&&?|\|\|?|;|<|\d?>.*")
_ASSIGNMENT = re.compile(r"([A-Za-z_][A-Za-z0-9_]*)=(.*)", re.DOTALL)


def split(line: str, windows: bool = _WINDOWS) -> list[str]:
    line = re.sub(r" [\^`]\n" if windows else r"\\\n", " " if windows else "", line)
    pattern = _WINDOWS_WORD if windows else _POSIX_WORD
    if pattern.sub("", line).strip():
        raise InputError("The command has a quote that is never closed, or ends in a backslash.")
    if "\0" in line:
        raise InputError("The command holds a null character.")
    words = pattern.findall(line)
    if operator := next(filter(_OPERATOR.fullmatch, words), None):
        raise InputError(
            f"No shell runs the command, so “{operator[:4]}” does not work. In place of cd, fill in Folder."
        )
    return [_windows_word(word) if windows else _posix_word(word) for word in words]


def join(words: Sequence[str], windows: bool = _WINDOWS) -> str:
    if not windows:
        return shlex.join(words)
    return " ".join(
        f'"{word}"' if _OPERATOR.fullmatch(word) else subprocess.list2cmdline([word]) for word in words
    )


def leading_assignments(words: Sequence[str]) -> tuple[dict[str, str], tuple[str, ...]]:
    """The `NAME=value` words in front, and the command after them."""
    env: dict[str, str] = {}
    for at, word in enumerate(words):
        if not (assigned := _ASSIGNMENT.fullmatch(word)):
            return env, tuple(words[at:])
        env[assigned[1]] = assigned[2]
    return env, ()


def _posix_word(word: str) -> str:
    unquoted = "".join(shlex.split(word))
    return os.path.expanduser(unquoted) if word.startswith("~") else unquoted  # noqa: PTH111 - keeps a last /


def _windows_word(word: str) -> str:
    """Backslashes are special only in front of a quote."""
    return re.sub(r'(\\*)"', lambda found: "\\" * (len(found[1]) // 2) + '"' * (len(found[1]) % 2), word)
