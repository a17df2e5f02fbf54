"""`mrtr call`, which runs one call to its end and prints the result."""

import asyncio
from pathlib import Path

import click

from inspector.answers.source import AnswerSource
from inspector.app.calling import first_call, run_call, why_unlisted
from inspector.app.servers import ServerOptions
from inspector.app.sharing import export_trace
from inspector.app.workspace import Workspace, how_to_sign_in
from inspector.cli.answering import advice_for, answer_option, given, set_option, then_option, unused_flags
from inspector.cli.files import prepare_outputs
from inspector.cli.live import LiveReport
from inspector.cli.model import asking, model_option, model_url_option, named_model
from inspector.cli.options import (
    data_dir,
    data_dir_option,
    json_object,
    json_option,
    kind_of,
    max_rounds_option,
)
from inspector.cli.prompts import SignInAtTerminal, person
from inspector.cli.reports import (
    acting_json,
    ending_json,
    exit_code,
    findings_json,
    note_connection,
    note_findings,
    note_profile_actions,
    round_json,
)
from inspector.cli.server import current_project, is_given, named_server, server_options
from inspector.cli.terminal import note, say, say_json
from inspector.client.auth import needs_sign_in
from inspector.client.profiles.wording import why_given_up
from inspector.client.runner import Run
from inspector.client.sealing import StateKey, state_key
from inspector.errors import UnreachableError
from inspector.files.disk import write_file
from inspector.flags import with_flags
from inspector.lint import connection_findings, round_findings
from inspector.protocol.catalog import catalog
from inspector.protocol.model import Conversation, Draft, Server
from inspector.protocol.reading import outcome, task_goes_on
from inspector.protocol.rejection import likely_cause
from inspector.protocol.summary import ending_text
from inspector.protocol.tracebacks import raised_by
from inspector.protocol.wire.jsontext import JsonObject
from inspector.store import Store

_TASK_GOES_ON = "The task goes on. You can carry on with it in the page, which `mrtr ui` opens."
_TASK_ENDS = "The task ends here, as its server stops with this command."


@click.command()
@click.argument("name")
@click.option("--args", "arguments", metavar="JSON", callback=json_object, help="The arguments.")
@click.option("--prompt", is_flag=True, help="NAME is a prompt.")
@click.option("--resource", is_flag=True, help="NAME is a resource's URI, or a template to fill from --args.")
@answer_option
@set_option
@then_option
@click.option("--auto", is_flag=True, help="Make up valid answers. It never agrees to open a URL.")
@model_url_option
@model_option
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
    then: tuple[str, ...],
    auto: bool,
    model_url: str | None,
    model_name: str | None,
    max_rounds: int,
    save: str | None,
    as_json: bool,
) -> None:
    """Call a tool, prompt or resource, and run every round."""
    kind = kind_of(prompt, resource)
    prepare_outputs({"--save": save})
    project, patient, tool = current_project(), is_given("max_rounds"), name if kind == "tool" else ""
    max_rounds = max_rounds if patient else project.max_rounds or max_rounds
    arguments = project.arguments(tool) | (arguments or {})
    model = named_model(model_url, model_name)
    from_flags = AnswerSource(
        given(answers, fields, then),
        examples=auto,
        person=person,
        patient=patient,
        model=asking(model, options.limits()) if model else None,
    )
    source, live = from_flags.over(project.given(tool)), LiveReport()

    async def run_rounds(store: Store, server: Server) -> Run:
        async with Workspace(store, options.limits(max_rounds), SignInAtTerminal()) as workspace:
            connection = (await workspace.connect(server)).connection
            note_connection(connection)
            first = Draft(first_call(catalog(connection), kind, name, arguments))
            if kind != "resource" and (unlisted := why_unlisted(catalog(connection), kind, name)):
                note((with_flags(unlisted), "ask"))
            return await run_call(workspace, server, first, source, live)

    recorded: Conversation | None = None
    finished = False
    with Store(data_dir()) as store:
        try:
            server = named_server(options, store)
            run = asyncio.run(run_rounds(store, server))
            finished = not outcome(run.last).lost
            cap = f"Stopped at the limit of {max_rounds} rounds. Raise it with --max-rounds."
            stopped = cap if run.capped else "\n".join(map(advice_for, source.misses))
            recorded = store.conversations.get(run.last.conversation_id)
            stopped = why_given_up(recorded, run.last) or stopped
            _report(recorded, run, stopped, as_json, bool(server.url), state_key(server))
            if needs_sign_in(run.last):
                note(with_flags(how_to_sign_in(server)))
            elif unused := unused_flags(from_flags):
                so_far = " so far" if outcome(run.last).waiting else ""
                note((f"Nothing asked for{so_far}: ", "ask"), unused)
                note(("The call's own arguments go in --args.", "faint"))
        except UnreachableError as error:
            if as_json:
                nothing: JsonObject = {"id": None, "protocol": None, "findings": [], "rounds": []}
                say_json(nothing | {"status": "failed", "error": {"message": with_flags(error)}})
            raise
        finally:
            if recorded := recorded or store.conversations.find(live.conversation_id):
                note((f"To see it again: mrtr show {recorded.id}", "faint"))
                if save and Path(save).exists() and not finished:
                    note(f"The call did not finish, so {save} was left as it is.")
                elif save:
                    write_file(save, export_trace([recorded]))
                    note(f"Wrote {save}")
    click.get_current_context().exit(exit_code(run.last))


def _report(
    conversation: Conversation, run: Run, stopped: str, as_json: bool, server_outlives: bool, key: StateKey
) -> None:
    """Prints how the call ended, and its findings.

    `stopped` says why the inspector stopped answering, if it did. `server_outlives` is whether the server,
    and so a task on it, keeps running after this command.
    """
    connection = conversation.connection(run.last)
    if as_json:
        say_json(
            {"id": conversation.id, "protocol": connection.revision}
            | ending_json(conversation, run.last)
            | ({"stopped": stopped} if stopped else {})
            | {"findings": findings_json(conversation)}
            | {
                "rounds": [
                    round_json(round, key) | acting_json(conversation, round) for round in conversation.rounds
                ]
            }
        )
    elif outcome(run.last).status == "complete":
        say(ending_text(run.last))
    note_profile_actions(conversation)
    if stopped:
        note((stopped, "ask"))
    elif outcome(run.last).status != "complete":
        note(("Error: ", "bad"), ending_text(run.last))
    if task_goes_on(run.last):
        note((_TASK_GOES_ON if server_outlives else _TASK_ENDS, "faint"))
    failed = outcome(run.last).status in ("error", "failed") or outcome(run.last).tool_failed
    if failed and (raised := raised_by(run.last)):
        note(("The server raised: ", "ask"), f"{raised.exception}\n  {raised.place or raised.innermost}")
    if cause := likely_cause(conversation, run.last):
        note(("Likely cause: ", "ask"), cause)
    if not as_json:
        note_findings(connection_findings(connection))
        note_findings(
            finding for round in conversation.rounds for finding in round_findings(conversation, round)
        )
