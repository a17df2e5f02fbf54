"""`mrtr history`."""

from dataclasses import replace

import click

from inspector.app.history import call_badge, shown_name, verdict_badge
from inspector.cli.files import history_store
from inspector.cli.options import data_dir_option, json_option
from inspector.cli.reports import public_status
from inspector.cli.terminal import note, say_columns, say_json
from inspector.lines import Part
from inspector.protocol.summary import Badge, clip
from inspector.protocol.wire.jsontext import JsonObject
from inspector.store.history import Listed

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
            say_json({"conversations": [_as_json(*each) for each in found]})
            return
        rows = [_as_row(each, verdict or call_badge(store, each)) for each, verdict in found]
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
