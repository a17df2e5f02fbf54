"""`mrtr new`, which writes a lesson's server to a file."""

import shlex
import shutil
import sys
from pathlib import Path

import click

from inspector.app.lessons import write_server
from inspector.cli.options import data_dir_option
from inspector.cli.terminal import note, say
from inspector.lessons.copies import STARTER, lesson_named


@click.command()
@click.argument("file")
@click.option(
    "--from",
    "name",
    metavar="LESSON",
    default=STARTER,
    help="Start from this lesson's code. Default: starter.",
)
@data_dir_option
def new(file: str, name: str) -> None:
    """Write a server to start from. It needs only the mcp package. No file is overwritten."""
    lesson = lesson_named(name)
    write_server(file, lesson)
    if lesson.fault:
        note((f"This lesson starts broken. {lesson.notice}", "ask"))
    note(f"Wrote {file}. Open it in the page, then check it:")
    # Suggest the Python that is running, which has `mcp` installed. The one on the PATH may not.
    python = (
        "python"
        if Path(shutil.which("python") or "").parent == Path(sys.executable).parent
        else sys.executable
    )
    command = shlex.join((python, f"./{file}" if file.startswith("-") else file))
    say(f"mrtr -- {command}")
    say(f"mrtr check --all --strict -- {command}")
