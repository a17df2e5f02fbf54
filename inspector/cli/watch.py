"""`mrtr watch`, which prints a server's updates to its resources and lists."""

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
from inspector.client.subscription import Subscription, subscribe
from inspector.errors import SignInRequiredError, UnreachableError
from inspector.protocol.model import Server
from inspector.protocol.updates import LISTS, Update
from inspector.protocol.wire.jsontext import dump
from inspector.store import Store

_FIRST_PAUSE_SECONDS, _LONGEST_PAUSE_SECONDS = 0.2, 5


@click.command()
@click.argument("resources", metavar="[URI]...", nargs=-1)
@server_options
@click.option("--list", "lists", type=click.Choice(LISTS), multiple=True, help="Watch this list.")
@click.option("--count", type=click.IntRange(1), metavar="N", help="Stop after this many updates.")
@click.option("--reconnect", is_flag=True, help="When the watch ends, wait for the server and watch again.")
@click.option("--json", "as_json", is_flag=True, help="Print one line of JSON for each update.")
@data_dir_option
def watch(
    options: ServerOptions,
    resources: tuple[str, ...],
    lists: tuple[str, ...],
    count: int | None,
    reconnect: bool,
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
                _note_watched(subscription)
                shown = 0
                while shown != count:
                    if update := await subscription.next():
                        _say(update, as_json)
                        shown += 1
                    elif reconnect:
                        await _watch_again(workspace, server, subscription)
                    else:
                        break
            finally:
                await subscription.close()
        if shown == count:
            return Exit.OK
        note((subscription.ending, "bad" if subscription.broke else "faint"))
        note(("To carry on after a restart, add --reconnect.", "faint"))
        return Exit.UNREACHABLE if subscription.broke else Exit.NOT_COMPLETE if count else Exit.OK

    with Store(data_dir()) as store:
        code = asyncio.run(
            run(Workspace(store, options.limits(), SignInAtTerminal()), named_server(options, store))
        )
    click.get_current_context().exit(code)


async def _watch_again(workspace: Workspace, server: Server, subscription: Subscription) -> None:
    """Reconnects, with ever longer pauses, until the subscription has resumed."""
    told, reason, pause = "", subscription.ending, _FIRST_PAUSE_SECONDS
    while reason:
        if reason != told:
            note((told := reason, "ask"), " Trying again.")
        await workspace.sessions.drop(server)
        await asyncio.sleep(pause)
        pause = min(2 * pause, _LONGEST_PAUSE_SECONDS)
        try:
            await subscription.resume(await workspace.connect(server))
            reason = subscription.ending
        except SignInRequiredError:
            raise
        except UnreachableError:
            reason = "The server cannot be reached."
    _note_watched(subscription)


def _note_watched(subscription: Subscription) -> None:
    for sentence in subscription.refusals:
        note((sentence, "ask"))
    note((f"Watching {', '.join([*subscription.resources, *subscription.lists])}. Ctrl+C stops.", "faint"))


def _say(update: Update, as_json: bool) -> None:
    if as_json:
        facts = {
            name: list(value) if isinstance(value, tuple) else value for name, value in vars(update).items()
        }
        say(dump(facts | {"at": update.at.isoformat()}))
    else:
        when = f"{update.at.astimezone():%H:%M:%S}  "
        say(
            (when, "faint"),
            (update.uri or update.kind, "strong"),
            "  ",
            (update.text, "bad" if update.problem else ""),
        )
