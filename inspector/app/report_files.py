"""The reports that travel with their conversations in an export, with the same secrets hidden."""

from collections.abc import Iterable, Mapping
from typing import TypeAlias

from inspector.app.exporting import FORMATS, replayable
from inspector.app.quoting import redacted_report
from inspector.check.report import Report
from inspector.check.stored import stored_report
from inspector.explore.drawing import drawing
from inspector.explore.report import Map
from inspector.explore.stored import stored_map
from inspector.explore.writing import write_flowchart, write_svg
from inspector.files.html_writer import Inset, write_html
from inspector.protocol.model import Conversation
from inspector.secrets.redaction import Redaction
from inspector.store import Store

# By the id of their conversation.
Reports: TypeAlias = Mapping[str, Report | Map]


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
    shown = (
        {}
        if format in ("trace", "har", "markdown")
        else {key: redacted_report(each, ready.hide) for key, each in reports.items()}
    )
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
