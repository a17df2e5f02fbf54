"""`mrtr history` and `mrtr show`, which read stored conversations."""

from dataclasses import replace

import click

from inspector.app.history import call_badge, shown_name, verdict_badge
from inspector.app.sources import load_trace
from inspector.cli.files import history_store
from inspector.cli.options import data_dir, data_dir_option, json_option
from inspector.cli.reports import acting_json, ending_json, findings_json, public_status, round_json
from inspector.cli.terminal import note, say, say_columns, say_json
from inspector.client.sealing import StateKey, state_key
from inspector.files.transcript import transcript
from inspector.lines import Part
from inspector.protocol.model import Conversation
from inspector.protocol.summary import Badge, clip
from inspector.protocol.wire.jsontext import JsonObject
from inspector.replay.links import in_order_made
from inspector.store import saved_servers
from inspector.store.history import Listed

# `mrtr history`.

_ALL = 1_000_000_000


@click.command()
@click.option("--search", metavar="TEXT", default="", help="Only those that hold this text.")
@click.option("--limit", metavar="N", type=click.IntRange(1), default=_ALL, help="Only the newest N.")
@json_option
@data_dir_option
def history(search: str, limit: int, as_json: bool) -> None:
    """List the stored conversations, newest first."""
    with history_store() as store:
        listed = store.history.page(search, size=min(limit, _ALL)).conversations
        found = [(replace(row, name=shown_name(store, row)), verdict_badge(store, row)) for row in listed]
        if as_json:
            say_json({"conversations": [_as_json(*pair) for pair in found]})
            return
        rows = [_as_row(row, verdict or call_badge(store, row)) for row, verdict in found]
    if rows:
        heading = [(title, "strong") for title in ("Id", "When", "Status", "Rounds", "Server", "Name")]
        say_columns([heading, *rows])
    else:
        note("Nothing matches." if search else "Nothing is stored yet. Try: mrtr call wizard -t playground")


def _as_json(listed: Listed, verdict: Badge | None) -> JsonObject:
    return {
        "id": listed.id,
        "name": listed.name,
        "status": public_status(listed.status),
        "verdict": verdict.text if verdict else None,
        "server": listed.server_name,
        "roundCount": listed.rounds,
        "branchCount": listed.branches,
        "updatedAt": listed.updated_at.isoformat(),
    }


def _as_row(listed: Listed, badge: Badge) -> list[Part]:
    return [
        listed.id,
        f"{listed.updated_at.astimezone():%Y-%m-%d %H:%M}",
        (clip(badge.text, 20), badge.tone),
        str(listed.rounds),
        clip(listed.server_name, 30),
        clip(listed.name, 80),
    ]


# `mrtr show`.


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
                    _branch_as_json(conversation, _key_for(conversation, given_key))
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
    """Returns the key that opens the conversation's sealed state, which may be its saved server's."""
    if not (server_id := conversation.connection(conversation.rounds[0]).server_id):
        return state_key(None, given=given)
    with saved_servers(data_dir()) as saved:
        return state_key(saved.find(server_id), given=given)


def _branch_as_json(conversation: Conversation, key: StateKey) -> JsonObject:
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
