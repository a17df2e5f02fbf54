"""`mrtr list`, which prints what a server offers."""

import asyncio

import click

from inspector.app.servers import ServerOptions
from inspector.app.workspace import Workspace
from inspector.cli.exits import Exit
from inspector.cli.options import data_dir, data_dir_option, json_option
from inspector.cli.prompts import SignInAtTerminal
from inspector.cli.reports import finding_json, note_connection, note_findings
from inspector.cli.server import named_server, server_options
from inspector.cli.terminal import note, say, say_columns, say_json
from inspector.client.lists import read_tasks
from inspector.errors import UnreachableError
from inspector.flags import with_flags
from inspector.lint import connection_findings
from inspector.protocol.catalog import LISTINGS, Catalog, Entry, catalog, exchanges
from inspector.protocol.model import Connection, Server
from inspector.protocol.reading import outcome_of, sent_in
from inspector.protocol.summary import clip
from inspector.protocol.tasks import LISTED
from inspector.protocol.wire.jsontext import JsonObject, as_text
from inspector.schema.shapes import Node
from inspector.store import Store


@click.command("list")
@server_options
@click.option("--tasks", is_flag=True, help="List its tasks instead (2025-11-25).")
@json_option
@data_dir_option
def list_entries(options: ServerOptions, tasks: bool, as_json: bool) -> None:
    """List a server's tools, prompts and resources."""
    with Store(data_dir()) as store:
        server = named_server(options, store)
        workspace = Workspace(store, options.limits(), SignInAtTerminal())
        if tasks:
            asyncio.run(_say_tasks(workspace, server, as_json))
            return
        try:
            connection = asyncio.run(_connect(workspace, server))
        except UnreachableError as error:
            if as_json:
                nothing: JsonObject = {listing.field: [] for listing in LISTINGS}
                say_json(nothing | {"findings": [], "error": {"message": with_flags(error)}})
            raise
    offered, findings = catalog(connection), connection_findings(connection)
    failures = [problem.sentence for problem in offered.problems if problem.kind in ("failed", "limit")]
    if as_json:
        lists = {
            listing.field: [entry.definition for entry in offered.of_kind(listing.kind)]
            for listing in LISTINGS
        }
        failed = {"error": {"message": " ".join(failures)}} if failures else {}
        say_json(lists | {"findings": [finding_json(finding) for finding in findings]} | failed)
    else:
        note_connection(connection)
        _say_catalog(offered)
        note_findings(findings)
    for sentence in failures:
        note(("Error: ", "bad"), sentence)
    if failures:
        listed = (
            frames for frames in exchanges(connection.frames) if sent_in(frames).call.method.endswith("/list")
        )
        broke = any(outcome_of(frames).failure for frames in listed)
        click.get_current_context().exit(Exit.UNREACHABLE if broke else Exit.NOT_COMPLETE)


async def _connect(workspace: Workspace, server: Server) -> Connection:
    async with workspace:
        return (await workspace.connect(server)).connection


async def _say_tasks(workspace: Workspace, server: Server, as_json: bool) -> None:
    async with workspace:
        found = await read_tasks(await workspace.connect(server))
    if as_json:
        say_json({"tasks": found})
    elif found:
        say_columns([[clip(as_text(task.get(name)), 200) for name in LISTED] for task in found])
    else:
        note("The server lists no tasks. Many show a task only to the session that made it.")


def _say_catalog(offered: Catalog) -> None:
    if not offered.entries:
        note("The server lists no tools, prompts or resources.")
    for listing in LISTINGS:
        if entries := offered.of_kind(listing.kind):
            say((f"{listing.kind.capitalize()}s", "strong"))
            say_columns(
                [(f"  {_signature(entry)}", (clip(entry.description, 80), "faint")) for entry in entries]
            )


def _signature(entry: Entry) -> str:
    """Returns the entry's name with its parameters, such as `book(city, nights?)`."""
    shapes = Node.top(entry.schema).shapes
    every = dict.fromkeys(name for shape in shapes for name in shape.properties)
    names = [name if all(name in shape.required for shape in shapes) else f"{name}?" for name in every]
    name = entry.name.replace("\n", "\\n")
    return f"{name}({clip(', '.join(names), 40)})" if names and entry.kind != "template" else name
