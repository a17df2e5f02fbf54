"""`mrtr show`."""

import click

from inspector.app.sources import load_trace
from inspector.cli.files import history_store
from inspector.cli.options import data_dir_option, json_option
from inspector.cli.reports import acting_json, ending_json, findings_json, round_json
from inspector.cli.terminal import say, say_json
from inspector.files.transcript import transcript
from inspector.protocol.model import Conversation
from inspector.protocol.wire.jsontext import JsonObject
from inspector.replay.links import in_order_made


@click.command()
@click.argument("trace")
@json_option
@data_dir_option
def show(trace: str, as_json: bool) -> None:
    """Print a conversation. TRACE is a file or a stored id; add :ROUND for one branch."""
    conversations = load_trace(trace, history_store)
    if as_json:
        say_json({"conversations": [_as_json(conversation) for conversation in conversations]})
        return
    for index, conversation in enumerate(in_order_made(conversations)):
        if index:
            say()
        for line in transcript(conversation):
            say(*line)


def _as_json(conversation: Conversation) -> JsonObject:
    newest = conversation.rounds[-1]
    rounds = [
        round_json(round)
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
