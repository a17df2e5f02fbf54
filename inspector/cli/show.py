"""`mrtr show`."""

import click

from inspector.app.sources import load_trace
from inspector.cli.files import history_store
from inspector.cli.options import data_dir, data_dir_option, json_option
from inspector.cli.reports import acting_json, ending_json, findings_json, round_json
from inspector.cli.terminal import say, say_json
from inspector.client.sealing import StateKey, state_key
from inspector.files.transcript import transcript
from inspector.protocol.model import Conversation
from inspector.protocol.wire.jsontext import JsonObject
from inspector.replay.links import in_order_made
from inspector.store import saved_servers


@click.command()
@click.argument("trace")
@click.option(
    "--state-key",
    "given_key",
    metavar="KEY",
    help="Open sealed state with this key. Default: MRTR_STATE_KEY.",
)
@json_option
@data_dir_option
def show(trace: str, given_key: str | None, as_json: bool) -> None:
    """Print a conversation. TRACE is a file or a stored id; add :ROUND for one branch."""
    conversations = load_trace(trace, history_store)
    if as_json:
        say_json(
            {
                "conversations": [
                    _as_json(conversation, _key_for(conversation, given_key))
                    for conversation in conversations
                ]
            }
        )
        return
    for index, conversation in enumerate(in_order_made(conversations)):
        if index:
            say()
        for line in transcript(conversation, _key_for(conversation, given_key)):
            say(*line)


def _key_for(conversation: Conversation, given: str | None) -> StateKey:
    """Gives the key to open its state with. A conversation with a saved server can use that server's."""
    if not (server_id := conversation.connection(conversation.rounds[0]).server_id):
        return state_key(None, given=given)
    with saved_servers(data_dir()) as saved:
        return state_key(saved.find(server_id), given=given)


def _as_json(conversation: Conversation, key: StateKey) -> JsonObject:
    newest = conversation.rounds[-1]
    rounds = [
        round_json(round, key)
        | acting_json(conversation, round)
        | {"parent": round.parent_id, "guessed": round.guessed}
        | ending_json(conversation, round)
        for round in conversation.rounds
    ]
    return (
        {"id": conversation.id, "name": conversation.name, "notes": conversation.notes}
        | {"protocol": conversation.connection(newest).revision}
        | ending_json(conversation, newest)
        | {"findings": findings_json(conversation), "rounds": rounds}
    )
