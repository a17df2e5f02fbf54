"""The table of clients as Markdown, for a server's README."""

import re
from collections.abc import Sequence

from inspector.check.report import Report
from inspector.client.profiles.wording import CAVEAT
from inspector.lines import inert


def clients_markdown(reports: Sequence[Report]) -> str:
    tabled = [report for report in reports if report.clients]
    labels = {cell.name: cell.label for report in tabled for cell in report.clients}
    lines = [_row("Client", *(report.target for report in tabled)), "|---" * (len(tabled) + 1) + "|"]
    for name, label in labels.items():
        statuses = ({cell.name: cell.status for cell in report.clients} for report in tabled)
        lines.append(_row(label, *(each.get(name, "unknown") for each in statuses)))
    lines += ["", f"Made by MRTR Inspector. {CAVEAT} Degraded is with guidance or a fallback.", ""]
    lines += [
        f"- **{_text(report.target)}** in {_text(cell.label)}, {cell.status}: {_text(cell.reason)}"
        for report in tabled
        for cell in report.clients
        if cell.status != "works"
    ]
    return "\n".join(lines).rstrip() + "\n"


def _row(*cells: str) -> str:
    return f"| {' | '.join(map(_text, cells))} |"


def _text(text: str) -> str:
    return re.sub(r"[\\`*_\[\]<>|&~$@#]|:(?=//)", r"\\\g<0>", " ".join(inert(text).split()))
