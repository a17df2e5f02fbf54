"""The report of a check, as its page, its conversation and the lists show it."""

from collections import Counter
from dataclasses import dataclass

from inspector.check.report import GOOD_RUN, Identity, Report, Result, Verdict
from inspector.check.tries import KINDS
from inspector.lines import counted
from inspector.protocol.model import Finding, Severity
from inspector.protocol.summary import Badge, clip
from inspector.web import urls

_TITLES = {
    GOOD_RUN: "Good run",
    "repeat": "Run again",
    "decline": "Decline",
    "cancel": "Cancel",
    "left-out": "Answer left out",
    "extra-key": "Unknown extra key",
    "wrong-type": "Wrong type",
    "out-of-range": "Out of range",
    "choice": "Other choices",
    "early-answer": "Answered early",
    "sent-again": "Sent again",
    "state-missing": "State missing",
    "state-altered": "State altered",
    "other-arguments": "Other arguments",
    "other-tool": "Other tool",
    "state-expired": "State expired",
    "used-twice": "Used twice",
    "new-connection": "New connection",
    "restart": "After a restart",
    "second-instance": "Second instance",
    "second-identity": "Second identity",
    "capability": "Capability withheld",
    "revision": "Other revision",
    "header-mismatch": "Wrong header",
    "meta-missing": "No _meta",
    "foreign-origin": "Foreign origin",
}
_GROUP_OF: dict[str, str] = {GOOD_RUN: ""} | {name: kind for kind, names in KINDS.items() for name in names}
# Each verdict has a sign and a word, so that colour is never needed. The worst comes first.
_LOOKS: dict[Verdict, tuple[str, str]] = {
    "error": ("✕", "bad"),
    "warning": ("!", "ask"),
    "not judged": ("?", "unjudged"),
    "info": ("i", "info"),
    "passed": ("✓", "ok"),
}
_FAULTS: tuple[Severity, ...] = ("error", "warning")
_TALLIED = {"error": "with an error", "warning": "with a warning", "info": "with a note"}
COMPATIBILITY = {
    "native": (Badge("native", "ok"), "It asks through inputRequests."),
    "bridged": (Badge("legacy bridged", "ok"), "It asks through the server's own requests."),
    "guidance": (Badge("guidance", "ask"), "It tells the client what to do instead of asking."),
    "fails": (Badge("fails", "bad"), "The call does not work."),
    "no questions": (Badge("no questions", ""), "It finishes without asking."),
}


@dataclass(frozen=True)
class TryView:
    """One try, as a cell of the grid and as a link."""

    result: Result
    title: str
    # The title with its detail and round.
    label: str
    sign: str
    tone: str
    # Its evidence, and that branch's export; empty when nothing was sent.
    url: str
    export_url: str


@dataclass(frozen=True)
class GridRow:
    """The tries of one name, by round."""

    group: str
    title: str
    # One for each column.
    cells: list[list[TryView]]


@dataclass(frozen=True)
class Found:
    """One fault, with its first finding."""

    finding: Finding
    # The tries that showed it, each with the address of its round, and its sentence if that is another.
    seen_in: list[tuple[TryView, str, str]]


@dataclass(frozen=True)
class ReportView:
    """All that the report's page shows."""

    target: str
    running: bool
    headline: str
    tone: str
    done: int
    planned: int
    # Sign, tone and words for each verdict that occurs.
    tally: list[tuple[str, str, str]]
    columns: list[str]
    rows: list[GridRow]
    findings: list[Found]
    # By reason.
    not_judged: dict[str, list[TryView]]
    # Whether the inspector ended before it could say what was left.
    broken_off: bool
    compatibility: list[tuple[str, Badge, str, str]]


def try_view(conversation_id: str, result: Result) -> TryView:
    title = _TITLES.get(result.name, result.name)
    label = title + (f": {clip(result.detail, 60)}" if result.detail else "")
    return TryView(
        result,
        title,
        label + (f", round {result.round}" if result.round else ""),
        *_LOOKS[result.verdict],
        urls.round_at(conversation_id, result.evidence) if result.evidence else "",
        urls.export_branch(conversation_id, result.evidence) if result.evidence else "",
    )


def report_view(report: Report, running: bool) -> ReportView:
    tries = [try_view(report.conversation_id, each) for each in report.results]
    numbers = sorted({each.round for each in report.results})
    verdicts = Counter(each.verdict for each in report.results)
    not_judged: dict[str, list[TryView]] = {}
    for each in tries:
        if not each.result.judged:
            not_judged.setdefault(each.result.sentence, []).append(each)
    return ReportView(
        report.target,
        running,
        headline(report, running),
        "" if running else report.badge.tone,
        len(tries),
        report.planned,
        [
            (*look, f"{verdicts[each]} {_TALLIED.get(each, each)}")
            for each, look in _LOOKS.items()
            if verdicts[each]
        ],
        [f"Round {number}" if number else "Whole call" for number in numbers],
        _rows(tries, numbers),
        _findings(report.conversation_id, tries),
        not_judged,
        not running and len(tries) < max(report.planned, 1),
        _compatibility(report, tries),
    )


def headline(report: Report, running: bool) -> str:
    tally = report.tally
    found = " and ".join(counted(tally[each], each) for each in _FAULTS if tally[each])
    if running:
        return f"Checking: {found} so far" if found else "Checking…"
    if not report.had_good_run:
        return "No good run, so nothing was varied" + (f": {found}" if found else "")
    # A try may have several findings, and the tally below the headline counts tries.
    verdicts = Counter(each.verdict for each in report.results)
    judged = verdicts.total() - verdicts["not judged"]
    tries = f"{judged} {'try' if judged == 1 else 'tries'}"
    left = f"; {report.planned - judged} more not judged" if judged < report.planned else ""
    if not found:
        return f"No faults found in {tries}{left}"
    return f"{found}, seen in {verdicts['error'] + verdicts['warning']} of {tries}{left}"


def _rows(tries: list[TryView], numbers: list[int]) -> list[GridRow]:
    rows = []
    for name in dict.fromkeys((*_TITLES, *(each.result.name for each in tries))):
        if named := [each for each in tries if each.result.name == name]:
            cells = [[each for each in named if each.result.round == number] for number in numbers]
            rows.append(GridRow(_GROUP_OF.get(name, "Other"), named[0].title, cells))
    return rows


def _findings(conversation_id: str, tries: list[TryView]) -> list[Found]:
    """The findings of one fault share a card."""
    found: dict[Identity, Found] = {}
    for tried in tries:
        for finding in tried.result.findings:
            url = urls.round_at(conversation_id, finding.round_id) if finding.round_id else tried.url
            card = found.setdefault(tried.result.identity_of(finding), Found(finding, []))
            card.seen_in.append(
                (tried, url, "" if finding.message == card.finding.message else finding.message)
            )
    return sorted(found.values(), key=lambda card: list(_LOOKS).index(card.finding.severity))


def _compatibility(report: Report, tries: list[TryView]) -> list[tuple[str, Badge, str, str]]:
    tried = {each.result.detail: each for each in tries if each.result.name == "revision"}
    unknown = Badge("not judged", ""), "This revision was not tried to its end."
    return [
        (
            revision,
            *COMPATIBILITY.get(report.compatibility.get(revision, ""), unknown),
            tried.get(revision, tries[0]).url,
        )
        for revision in sorted({*report.compatibility, *tried} if report.had_good_run else (), reverse=True)
    ]
