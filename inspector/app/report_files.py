"""The reports that travel with their conversations in an export, with the same secrets hidden."""

from collections.abc import Callable, Iterable, Mapping
from typing import TypeAlias, TypeVar

from inspector.app.exporting import FORMATS, replayable
from inspector.check.report import Report
from inspector.check.stored import stored_report
from inspector.explore.drawing import drawing
from inspector.explore.report import Map
from inspector.explore.stored import stored_map
from inspector.explore.writing import write_flowchart, write_svg
from inspector.files.html_writer import Inset, write_html
from inspector.protocol.model import Conversation
from inspector.protocol.wire.jsontext import Json, dump
from inspector.secrets.redaction import Redaction
from inspector.store import Store
from inspector.store.rows import from_text, load, to_text

# By the id of their conversation.
Reports: TypeAlias = Mapping[str, Report | Map]
Kind = TypeVar("Kind", bound=Report | Map)

# The members that may quote a server or a user.
_QUOTING = {"text", "name", "label", "effect", "path", "message", "sentence", "detail", "subject"}
_QUOTING |= {"target", "probe", "obstacle", "left_out"}
_SHORTEST_PIECE = 4


def reports_of(store: Store, conversations: Iterable[Conversation]) -> Reports:
    """Only for whole conversations: a report quotes every branch, and redaction has to have seen them."""
    return {
        each.id: report
        for each in conversations
        if (report := stored_report(store, each.id) or stored_map(store, each.id))
        and store.conversations.exists(each.id)
        and {round.id for round in each.rounds}
        == {round.id for round in store.conversations.get(each.id).rounds}
    }


def written(format: str, ready: Redaction, reports: Reports) -> bytes:
    """The file in that format. HTML carries the reports, and a diagram of explorations is their map."""
    shown = {} if format in ("trace", "har") else {key: _hidden(each, ready) for key, each in reports.items()}
    maps = [each for each in shown.values() if isinstance(each, Map)]
    only_maps = len(maps) == len(ready.conversations)
    if format == "svg":
        return write_svg(maps if only_maps else [])
    if format == "mermaid" and only_maps:
        return write_flowchart(maps)
    if format == "html":
        return write_html(ready.conversations, {key: _inset(each) for key, each in shown.items()})
    if format == "trace":
        return FORMATS[format].write(
            [replayable(each) if each.id in reports else each for each in ready.conversations]
        )
    return FORMATS[format].write(ready.conversations)


def _inset(report: Report | Map) -> Inset:
    if isinstance(report, Map):
        return Inset("share/map.html", report, drawing(report))
    return Inset("share/check.html", report)


def _hidden(report: Kind, ready: Redaction) -> Kind:
    def hide(text: str) -> str:
        text = ready.hide(text)
        # A report cuts long text, and so may end in the first part of a secret.
        for each in ready.hidden if "…" in text else ():
            starts = (
                each.value[:length] for length in range(min(len(each.value), 200), _SHORTEST_PIECE - 1, -1)
            )
            if start := next((start for start in starts if f"{start}…" in text), ""):
                text = text.replace(f"{start}…", f"{each.mark}…")
        return text

    return from_text(type(report), dump(_reworded(load(to_text(report)), hide, False)))


def _reworded(value: Json, hide: Callable[[str], str], quoting: bool) -> Json:
    if isinstance(value, dict):
        return {name: _reworded(item, hide, name in _QUOTING) for name, item in value.items()}
    if isinstance(value, list):
        return [_reworded(item, hide, quoting) for item in value]
    return hide(value) if quoting and isinstance(value, str) else value
