"""The reports that travel with their conversations in an export, with the same secrets hidden."""

from collections.abc import Iterable, Mapping
from typing import TypeAlias

from inspector.app.exporting import FORMATS, replayable
from inspector.app.quoting import redacted_report
from inspector.check.drawing import drawing
from inspector.check.report import Report, stored_report
from inspector.check.writing import write_flowchart, write_svg
from inspector.files.html_writer import Inset, write_html
from inspector.protocol.model import Conversation
from inspector.secrets.redaction import Redaction
from inspector.store import Store

# By the id of their conversation.
Reports: TypeAlias = Mapping[str, Report]


def reports_of(store: Store, conversations: Iterable[Conversation]) -> Reports:
    """Only for whole conversations: a report quotes every branch, and redaction has to have seen them."""
    return {
        each.id: report
        for each in conversations
        if (report := stored_report(store, each.id))
        and store.conversations.exists(each.id)
        and {round.id for round in each.rounds}
        == {round.id for round in store.conversations.get(each.id).rounds}
    }


def written(format: str, ready: Redaction, reports: Reports) -> bytes:
    """The file in that format. HTML carries the reports, and a diagram of checks is their map."""
    shown = (
        {}
        if format in ("trace", "har", "markdown")
        else {key: redacted_report(each, ready.hide) for key, each in reports.items()}
    )
    maps = list(shown.values())
    only_maps = len(maps) == len(ready.conversations)
    if format == "svg":
        return write_svg(maps if only_maps else [])
    if format == "mermaid" and only_maps:
        return write_flowchart(maps)
    if format == "html":
        insets = {key: Inset("share/check.html", report, drawing(report)) for key, report in shown.items()}
        return write_html(ready.conversations, insets)
    if format == "trace":
        return FORMATS[format].write(
            [replayable(each) if each.id in reports else each for each in ready.conversations]
        )
    return FORMATS[format].write(ready.conversations)
