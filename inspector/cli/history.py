"""`mrtr history`."""

import asyncio
from dataclasses import replace

import click

from inspector.check.stored import stored_report
from inspector.cli.options import data_dir, data_dir_option, json_option
from inspector.cli.reports import public_status
from inspector.cli.terminal import Part, note, say_columns, say_json
from inspector.protocol.summary import clip
from inspector.protocol.wire.jsontext import JsonObject
from inspector.store import Store
from inspector.store.history import Listed

_ALL = 1_000_000_000


@click.command()
@click.option("--search", metavar="TEXT", default="", help="Only those that hold this text.")
@click.option("--limit", metavar="N", type=click.IntRange(1), default=_ALL, help="Only the newest N.")
@json_option
@data_dir_option
def history(search: str, limit: int, as_json: bool) -> None:
    """List the stored conversations, newest first."""
    with Store(data_dir()) as store:
        asyncio.run(store.recorder.close_abandoned())
        found = store.history.page(search, size=min(limit, _ALL)).conversations
        found = found if as_json else [_with_verdict(store, each) for each in found]
    if as_json:
        say_json({"conversations": [_as_json(listed) for listed in found]})
    elif found:
        heading = [(title, "strong") for title in ("Id", "When", "Status", "Rounds", "Server", "Name")]
        say_columns([heading, *map(_as_row, found)])
    else:
        note("Nothing matches." if search else "Nothing is stored yet. Try: mrtr call wizard -t playground")


def _with_verdict(store: Store, listed: Listed) -> Listed:
    """A check shows what it found, as on the page, and not how its last try ended."""
    if report := stored_report(store, listed.id):
        from inspector.web.check.view import report_badge  # Seldom needed.

        return replace(listed, badge=report_badge(report, running=False))
    return listed


def _as_json(listed: Listed) -> JsonObject:
    return {
        "id": listed.id,
        "name": listed.name,
        "status": public_status(listed.status),
        "server": listed.server_name,
        "roundCount": listed.rounds,
        "branchCount": listed.branches,
        "updatedAt": listed.updated_at.isoformat(),
    }


def _as_row(listed: Listed) -> list[Part]:
    return [
        listed.id,
        f"{listed.updated_at.astimezone():%Y-%m-%d %H:%M}",
        (clip(listed.badge.text, 20), listed.badge.tone),
        str(listed.rounds),
        clip(listed.server_name, 30),
        clip(listed.name, 80),
    ]
