"""Finds a server's folder, its code and its data files."""

import os
import re
from collections.abc import Iterator
from pathlib import Path

from inspector.protocol.model import Server

# Version control and caches. A server runs without them.
LEFT_OUT = frozenset(
    {
        ".git",
        ".hg",
        ".svn",
        ".jj",
        "__pycache__",
        ".mypy_cache",
        ".pytest_cache",
        ".ruff_cache",
    }
)
# Installed packages. A server needs them to run, but keeps no data there.
ENVIRONMENTS = frozenset(
    {".venv", ".tox", ".nox", "node_modules", "__pypackages__", ".pixi", ".yarn", ".pnpm-store"}
)
# Each of these marks a Python or conda environment, whatever its folder is called.
_ENVIRONMENT_MARKS = ("pyvenv.cfg", "conda-meta")
CODE = re.compile(r"\.(py|[mc]?[jt]s|[jt]sx|cs|fs|dll|go|rs|java|kt|jar|rb|php|swift|sh)$")
_PROJECT_FILES = ("pyproject.toml", "package.json", "Cargo.toml", "go.mod", "pom.xml", "*.csproj")


def data_files(folder: Path) -> Iterator[os.DirEntry[str]]:
    """Yields the regular files in a folder and below it, apart from skipped folders. It follows no link."""
    return (entry for entry in walk(folder) if entry.is_file(follow_symlinks=False))


def walk(folder: Path) -> Iterator[os.DirEntry[str]]:
    """Yields every entry, a folder before its content. It enters no link and no skipped folder."""
    waiting = [os.fspath(folder)]
    while waiting:
        try:
            with os.scandir(waiting.pop()) as listing:
                entries = list(listing)
        except OSError:
            # The folder has just been removed, or is not ours to read.
            continue
        for entry in entries:
            if entry.name in LEFT_OUT:
                continue
            yield entry
            if entry.is_dir(follow_symlinks=False) and not is_environment(Path(entry.path)):
                waiting.append(entry.path)


def is_environment(folder: Path) -> bool:
    """Tells whether a folder holds installed packages."""
    return folder.name in ENVIRONMENTS or any(os.path.lexists(folder / name) for name in _ENVIRONMENT_MARKS)


def folder_of(server: Server) -> Path:
    """Gives the folder that a server's settings name for its program."""
    return typed_path(server.cwd).absolute()


def code_folder(server: Server) -> Path:
    """Gives the folder of the command's last script, or else of its project, or else the one it runs in.

    A launcher may change folder first, as in `uv --directory DIR run server.py`. So a script is looked
    for in each folder that the command names before it.
    """
    cwd = folder_of(server)
    folders, scripts, projects = [cwd], list[Path](), list[Path]()
    for before, word in zip(("", *server.program), server.program, strict=False):
        path = typed_path(word.partition("=")[2] if word.startswith("-") else word)
        if os.path.isdir(cwd / path) and path.parts:  # noqa: PTH112
            folders.append(cwd / path)
            is_option = before.startswith("-") or word.startswith("-")
            projects += [cwd / path] if is_option and _is_project(cwd / path) else []
        elif CODE.search(word):
            scripts += [folder / path for folder in folders if os.path.isfile(folder / path)]  # noqa: PTH113
    return scripts[-1].parent if scripts else projects[0] if projects else cwd


def _is_project(folder: Path) -> bool:
    return any(any(folder.glob(name)) for name in _PROJECT_FILES)


def typed_path(typed: str) -> Path:
    """Returns a path that the user typed, with `~` expanded."""
    return Path(os.path.expanduser(typed))  # noqa: PTH111 - Path raises for an unknown user
