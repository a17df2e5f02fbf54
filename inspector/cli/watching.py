"""Runs a job again whenever files are saved, for `mrtr replay --watch`."""

import asyncio
from collections.abc import Awaitable, Callable, Sequence
from pathlib import Path

from watchfiles import Change, DefaultFilter, awatch

from inspector.cli.terminal import note
from inspector.errors import InputError, InspectorError
from inspector.flags import with_flags

# Files that servers and the inspector write while they run. If these caused a run, the runs would never end.
_BY_PRODUCTS = (r"\.(log|tmp)$", r"\.(db|sqlite3?)(-\w+)?$")


async def on_every_save(
    paths: Sequence[Path], outputs: Sequence[Path], job: Callable[[], Awaitable[object]]
) -> None:
    """Runs the job now, and again after each change under `paths`, until it is cancelled.

    A change during a run causes another run. Changes to `outputs`, which the job writes, do not.
    """
    folders = [path.resolve() for path in paths if path.is_dir()]
    files = {path.resolve() for path in paths if not path.is_dir()}
    worth_a_run = DefaultFilter(ignore_entity_patterns=(*DefaultFilter.ignore_entity_patterns, *_BY_PRODUCTS))
    written = {path.resolve() for path in outputs}
    saves: asyncio.Queue[str | OSError] = asyncio.Queue()

    def counts(change: Change, name: str) -> bool:
        """Returns whether a change should cause a run.

        Only the path below a watched folder is filtered, as that folder may itself lie in a `.venv`.
        """
        saved = Path(name)
        below = (saved.relative_to(folder) for folder in folders if saved.is_relative_to(folder))
        return saved not in written and any(worth_a_run(change, str(path)) for path in below)

    async def watch(places: Sequence[Path], wanted: Callable[[Change, str], bool], recursive: bool) -> None:
        try:
            async for changes in awatch(*places, watch_filter=wanted, recursive=recursive):
                saves.put_nowait(min(name for _, name in changes))
        except OSError as error:
            saves.put_nowait(error)

    # Editors save by replacing a file, which would end a watch on the file itself. So its folder is watched.
    watches = (
        (folders, counts, True),
        ([file.parent for file in files], lambda _, name: Path(name) in files, False),
    )
    tasks = [asyncio.create_task(watch(*arguments)) for arguments in watches if arguments[0]]
    try:
        await asyncio.sleep(0)
        while True:
            try:
                await job()
            except InspectorError as error:
                note(("Error: ", "bad"), with_flags(error))
            note((f"Watching {', '.join(map(str, paths))}. Ctrl+C stops.", "faint"))
            for saved in [await saves.get(), *(saves.get_nowait() for _ in range(saves.qsize()))]:
                if isinstance(saved, OSError):
                    raise InputError(f"--watch cannot follow these files: {saved}") from saved
            note(f"\n{saved} changed.")
    finally:
        for task in tasks:
            task.cancel()
        await asyncio.wait(tasks)
