"""`mrtr init`, which writes a project file."""

import asyncio
import os
from dataclasses import replace
from pathlib import Path

import click

from inspector.app.project import FILE_NAME
from inspector.app.project_writing import create_project, needed_variables, refuse_to_overwrite
from inspector.app.servers import ServerOptions
from inspector.app.workspace import Workspace
from inspector.cli.options import data_dir, data_dir_option
from inspector.cli.prompts import SignInAtTerminal
from inspector.cli.reports import note_connection
from inspector.cli.server import flags_only_options, is_given, named_server
from inspector.cli.terminal import note, say, wrapped
from inspector.errors import InputError, UnreachableError
from inspector.flags import with_flags
from inspector.lines import counted
from inspector.protocol.catalog import catalog
from inspector.protocol.model import Connection, Server
from inspector.store import Store


@click.command()
@flags_only_options
@data_dir_option
def init(options: ServerOptions) -> None:
    """Write mrtr.toml, which names the server for the other commands.

    It connects first, calls no tool and never overwrites. The file holds no secret, so commit it.
    If the server can run in a scratch copy of its folder, the file gets copy = true.
    """
    refuse_to_overwrite(Path(FILE_NAME))
    if not (options.target or options.command):
        raise InputError("Name the project's server: mrtr init -- COMMAND, or mrtr init -t URL")
    with Store(data_dir()) as store:
        server, connection = _connected(store, options)
    note_connection(connection)
    if server.profile and ".toml" in (options.as_client or "").lower():
        server = replace(
            server, profile=replace(server.profile, name=os.path.relpath(options.as_client or ""))
        )
    project = create_project(Path.cwd(), server, options.limits())
    say(f"Wrote {FILE_NAME}, for a server with {counted(len(catalog(connection).of_kind('tool')), 'tool')}.")
    if variables := needed_variables(project):
        advice = " A value that is no secret can go into the file." if server.env or server.headers else ""
        said = f"The file holds no secret, so set {', '.join(variables)} in the environment.{advice}"
        note(*wrapped(((said, "ask"),)))
    for word in (word for word in project.server.command or project.server.start if Path(word).is_absolute()):
        note(*wrapped(((f"{word} is outside this folder, so another machine may not have it.", "ask"),)))
    say("To find its bugs, run: mrtr check")


def _connected(store: Store, options: ServerOptions) -> tuple[Server, Connection]:
    """Connects, in a scratch copy if that works. Returns the settings that worked, and the connection."""

    async def connect(server: Server) -> tuple[Server, Connection]:
        async with Workspace(store, options.limits(), SignInAtTerminal()) as workspace:
            return server, (await workspace.connect(server)).connection

    server = named_server(options, store)
    if not server.program or server.copy or is_given("copy"):
        return asyncio.run(connect(server))
    try:
        return asyncio.run(connect(replace(server, copy=True)))
    except (InputError, UnreachableError) as obstacle:
        connected = asyncio.run(connect(server))
        said = f"A check will work on your own data, as a scratch copy does not work. {with_flags(obstacle)}"
        note(*wrapped(((said, "ask"),)))
        return connected
