"""Splits a command line into words as a shell would, and joins words so that they arrive unchanged."""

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


def split(line: str, windows: bool = _WINDOWS, *, literal_operators: bool = False) -> list[str]:
    """Gives the words of a line. No shell runs it, so `&&` and the like are refused, or are plain words."""
    line = re.sub(r" [\^`]\n" if windows else r"\\\n", " " if windows else "", line)
    pattern = _WINDOWS_WORD if windows else _POSIX_WORD
    if pattern.sub("", line).strip():
        raise InputError("The command has a quote that is never closed, or ends in a backslash.")
    if "\0" in line:
        raise InputError("The command holds a null character.")
    words = pattern.findall(line)
    if not literal_operators and (operator := next(filter(_OPERATOR.fullmatch, words), None)):
        raise InputError(
            f"No shell runs the command, so “{operator[:4]}” does not work. In place of cd, set its folder."
        )
    return [_windows_word(word) if windows else _posix_word(word) for word in words]


def join(words: Sequence[str], windows: bool = _WINDOWS) -> str:
    if not windows:
        return shlex.join(words)
    return " ".join(
        f'"{word}"' if _OPERATOR.fullmatch(word) else subprocess.list2cmdline([word]) for word in words
    )


def batch_line(words: Sequence[str], windows: bool = _WINDOWS) -> str | None:
    """Gives the line for cmd.exe that runs a batch file, such as `npx.cmd`; None for any other program.

    Windows runs a batch file through cmd.exe, which would act on `&`, `|` and `%NAME%` in its arguments.
    """
    if not (windows and words[0].lower().endswith((".cmd", ".bat"))):
        return None
    if any("\n" in word or "\r" in word for word in words):
        raise ValueError("a batch file cannot be given an argument with a line break")
    return " ".join(map(_batch_word, words))


def leading_assignments(words: Sequence[str]) -> tuple[dict[str, str], tuple[str, ...]]:
    """Splits words into the `NAME=value` assignments in front, and the command after them."""
    env: dict[str, str] = {}
    for at, word in enumerate(words):
        if not (assigned := _ASSIGNMENT.fullmatch(word)):
            return env, tuple(words[at:])
        env[assigned[1]] = assigned[2]
    return env, ()


def _batch_word(word: str) -> str:
    """Quotes a word so that cmd.exe passes it to a batch file unchanged."""
    if re.fullmatch(r"[\w@./:+-]+", word, re.ASCII):
        return word
    # A quote is doubled, so that cmd.exe stays inside quotes. Backslashes count only in front of a quote.
    quoted = re.sub(r'(\\+)(?="|\Z)', r"\1\1", word).replace('"', '""')
    # Quotes do not protect a percent sign. An empty slice of a variable after it keeps it from naming one.
    return '"' + quoted.replace("%", "%%cd:~,%") + '"'


def _posix_word(word: str) -> str:
    unquoted = "".join(shlex.split(word))
    return os.path.expanduser(unquoted) if word.startswith("~") else unquoted  # noqa: PTH111 - keeps a last /


def _windows_word(word: str) -> str:
    """Removes the quoting from a word of a Windows command line.

    Backslashes are special only before a quote.
    """
    return re.sub(r'(\\*)"', lambda found: "\\" * (len(found[1]) // 2) + '"' * (len(found[1]) % 2), word)
