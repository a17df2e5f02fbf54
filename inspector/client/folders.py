"""Finds the data files in a server's folder."""

import os
from collections.abc import Iterator
from pathlib import Path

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
        ".tox",
        ".nox",
    }
)
# Installed packages. A server needs them to run, but keeps no data there.
ENVIRONMENTS = frozenset({".venv", "node_modules", "__pypackages__", ".pixi", ".yarn", ".pnpm-store"})
SKIPPED = LEFT_OUT | ENVIRONMENTS
# Each of these marks a Python or conda environment, whatever its folder is called.
_ENVIRONMENT_MARKS = ("pyvenv.cfg", "conda-meta")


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
