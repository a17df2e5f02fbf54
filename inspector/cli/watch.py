"""`mrtr watch`."""

import asyncio

import click

from inspector.app.servers import ServerOptions
from inspector.app.workspace import Workspace
from inspector.cli.exits import Exit
from inspector.cli.options import data_dir, data_dir_option
from inspector.cli.prompts import SignInAtTerminal
from inspector.cli.reports import note_connection
from inspector.cli.server import named_server, server_options
from inspector.cli.terminal import note, say
from inspector.client.subscription import subscribe
from inspector.protocol.model import Server
from inspector.protocol.updates import LISTS, Update
from inspector.protocol.wire.jsontext import dump
from inspector.store import Store


@click.command()
@click.argument("resources", metavar="[URI]...", nargs=-1)
@server_options
@click.option("--list", "lists", type=click.Choice(LISTS), multiple=True, help="Watch this list.")
@click.option("--count", type=click.IntRange(1), metavar="N", help="Stop after this many updates.")
@click.option("--json", "as_json", is_flag=True, help="Print one line of JSON for each update.")
@data_dir_option
def watch(
    options: ServerOptions,
    resources: tuple[str, ...],
    lists: tuple[str, ...],
    count: int | None,
    as_json: bool,
) -> None:
    """Watch resources or lists, and print each update.

    With no URI and no --list, it watches every list.
    """

    async def run(workspace: Workspace, server: Server) -> Exit:
        async with workspace:
            session = await workspace.connect(server)
            note_connection(session.connection)
            subscription = await subscribe(session, resources, lists)
            try:
                for sentence in subscription.refusals:
                    note((sentence, "ask"))
                watched = ", ".join([*subscription.resources, *subscription.lists])
                note((f"Watching {watched}. Ctrl+C stops.", "faint"))
                shown = 0
                while shown != count and (update := await subscription.next()):
                    _say(update, as_json)
                    shown += 1
            finally:
                await subscription.close()
        if shown == count:
            return Exit.OK
        note((subscription.ending, "bad" if subscription.broke else "faint"))
        return Exit.UNREACHABLE if subscription.broke else Exit.NOT_COMPLETE if count else Exit.OK

    with Store(data_dir()) as store:
        code = asyncio.run(
            run(Workspace(store, options.limits(), SignInAtTerminal()), named_server(options, store))
        )
    click.get_current_context().exit(code)


def _say(update: Update, as_json: bool) -> None:
    if as_json:
        facts = {name: list(each) if isinstance(each, tuple) else each for name, each in vars(update).items()}
        say(dump(facts | {"at": update.at.isoformat()}))
    else:
        when = f"{update.at.astimezone():%H:%M:%S}  "
        say(
            (when, "faint"),
            (update.uri or update.kind, "strong"),
            "  ",
            (update.text, "bad" if update.problem else ""),
        )
