"""`mrtr call`."""

import asyncio
from difflib import get_close_matches

import click

from inspector.cli.answering import Answering
from inspector.cli.files import prepare_outputs, write_file
from inspector.cli.live import LiveReport
from inspector.cli.options import data_dir, data_dir_option, json_object, json_option, max_rounds_option
from inspector.cli.reports import (
    ending_json,
    ending_text,
    exit_code,
    findings_json,
    note_connection,
    note_findings,
    round_json,
)
from inspector.cli.server import ServerOptions, server_options
from inspector.cli.signing_in import OfferingSessions, how_to_sign_in
from inspector.cli.terminal import note, say, say_json
from inspector.client.auth import needs_sign_in
from inspector.client.runner import Run, Runner
from inspector.errors import InputError, UnreachableError
from inspector.files.exporting import export_trace
from inspector.flags import with_flags
from inspector.lint import connection_findings, round_findings
from inspector.protocol.catalog import Catalog, Entry, Kind, catalog
from inspector.protocol.drafts import cancelling
from inspector.protocol.model import Call, Conversation, Draft, Server
from inspector.protocol.reading import outcome, task_goes_on
from inspector.protocol.rejection import likely_cause
from inspector.protocol.wire.jsontext import JsonObject
from inspector.store import Store

_TASK_GOES_ON = "The task goes on. You can carry on with it in the page."
_TASK_ENDS = "The task ends here, as its server stops with this command."


@click.command()
@click.argument("name")
@click.option("--args", "arguments", metavar="JSON", callback=json_object, help="The arguments.")
@click.option("--prompt", is_flag=True, help="NAME is a prompt.")
@click.option("--resource", is_flag=True, help="NAME is a resource's URI, or a template to fill from --args.")
@click.option(
    "--answer",
    "answers",
    metavar="KEY=JSON",
    multiple=True,
    help="A whole answer; also KEY=accept, decline or cancel.",
)
@click.option("--set", "fields", metavar="FIELD=VALUE", multiple=True, help="Fill this field in any form.")
@click.option("--auto", is_flag=True, help="Make up valid answers. It never agrees to open a URL.")
@max_rounds_option
@click.option("--save", metavar="FILE", type=click.Path(dir_okay=False), help="Also write a trace file.")
@json_option
@server_options
@data_dir_option
def call(
    options: ServerOptions,
    name: str,
    arguments: JsonObject | None,
    prompt: bool,
    resource: bool,
    answers: tuple[str, ...],
    fields: tuple[str, ...],
    auto: bool,
    max_rounds: int,
    save: str | None,
    as_json: bool,
) -> None:
    """Call a tool, prompt or resource, and run every round."""
    if prompt and resource:
        raise click.UsageError("Use --prompt or --resource, not both.")
    prepare_outputs({"--save": save})
    kind: Kind = "prompt" if prompt else "resource" if resource else "tool"
    answering, live = Answering(answers, fields, auto), LiveReport()

    async def run_rounds(store: Store, server: Server) -> Run:
        async with OfferingSessions(options.limits(max_rounds), store.folder) as sessions:
            session = await sessions.get(server)
            note_connection(session.connection)
            first = Draft(_first_call(catalog(session.connection), kind, name, arguments or {}))
            runner = Runner(store, session, live)
            try:
                return await sessions.run(runner, server, first, answering)
            except (KeyboardInterrupt, click.Abort, asyncio.CancelledError):
                # The runner itself cancels a task that it is polling; this one waits at a prompt.
                if live.latest and task_goes_on(live.latest):
                    await runner.run(cancelling(live.latest))
                raise

    with Store(data_dir()) as store:
        try:
            server = options.server(store)
            run = asyncio.run(run_rounds(store, server))
            cap = f"Stopped at the limit of {max_rounds} rounds. Raise it with --max-rounds."
            conversation = store.conversations.get(run.last.conversation_id)
            _report(conversation, run, cap if run.capped else answering.stopped, as_json, bool(server.url))
            if needs_sign_in(run.last):
                note(how_to_sign_in(server))
            elif answering.unused:
                so_far = " so far" if outcome(run.last).waiting else ""
                note((f"Nothing asked for{so_far}: ", "ask"), ", ".join(answering.unused))
                note(("The call's own arguments go in --args.", "faint"))
        except UnreachableError as error:
            if as_json:
                nothing: JsonObject = {"id": None, "protocol": None, "findings": [], "rounds": []}
                say_json(nothing | {"status": "failed", "error": {"message": with_flags(error)}})
            raise
        finally:
            if recorded := store.conversations.find(live.conversation_id):
                note((f"To see it again: mrtr show {recorded.id}", "faint"))
                if save:
                    write_file(save, export_trace([recorded]))
                    note(f"Wrote {save}")
    click.get_current_context().exit(exit_code(run.last))


def _first_call(offered: Catalog, kind: Kind, name: str, arguments: JsonObject) -> Call:
    """A name that is not listed is still sent: how the server refuses it is worth seeing."""
    if kind == "resource" and (arguments or offered.find("template", name)):
        template = Entry("template", name, {})
        known, needed = template.schema["properties"], template.schema["required"]
        if known and not set(needed) <= set(arguments) <= set(known):
            names = ", ".join(name if name in needed else f"{name} (optional)" for name in known)
            raise InputError(f"This template needs --args with exactly: {names}.")
        if not known and arguments:
            raise InputError("A resource takes --args only when NAME is a template.")
        return template.call(arguments)
    if kind != "resource" and not offered.find(kind, name):
        close = get_close_matches(name, [entry.name for entry in offered.of_kind(kind)], 1)
        others = [other for other in ("prompt", "resource") if offered.find(other, name)]
        hints = [f" For the {other}, add --{other}." for other in others]
        hints = hints or [f" Did you mean “{each}”?" for each in close]
        note((f"The server lists no {kind} “{name}”.", "ask"), *hints)
    return Entry(kind, name, {}).call(arguments)


def _report(conversation: Conversation, run: Run, stopped: str, as_json: bool, outlives: bool) -> None:
    connection = conversation.connection(run.last)
    if as_json:
        say_json(
            {"id": conversation.id, "protocol": connection.revision}
            | ending_json(conversation, run.last)
            | ({"stopped": stopped} if stopped else {})
            | {"findings": findings_json(conversation)}
            | {"rounds": [round_json(round) for round in conversation.rounds]}
        )
    elif outcome(run.last).status == "complete":
        say(ending_text(run.last))
    if stopped:
        note((stopped, "ask"))
    elif outcome(run.last).status != "complete":
        note(("Error: ", "bad"), ending_text(run.last))
    if task_goes_on(run.last):
        note((_TASK_GOES_ON if outlives else _TASK_ENDS, "faint"))
    if cause := likely_cause(conversation, run.last):
        note(("Likely cause: ", "ask"), cause)
    if not as_json:
        note_findings(connection_findings(connection))
        note_findings(each for round in conversation.rounds for each in round_findings(conversation, round))
