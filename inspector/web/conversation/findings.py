"""What lint and Check found in a conversation, for its heading, its map and its cards."""

from typing import NamedTuple

from inspector.check.report import Report
from inspector.lines import counted
from inspector.lint import round_findings
from inspector.protocol.model import Conversation, Finding, Round
from inspector.protocol.summary import Badge
from inspector.web.check.view import TryView, headline, try_view

_LISTED = 30
_SEVERITIES = ("error", "warning", "info")


class Located(NamedTuple):
    """A finding, with the round that it links to."""

    finding: Finding
    round: Round
    number: int
    on_branch: bool


class LintSummary(NamedTuple):
    """A conversation's findings, worst first."""

    badge: Badge
    listed: list[Located]
    more: int


class CheckNotes(NamedTuple):
    """What a check's report adds to the conversation that holds its tries."""

    headline: str
    # By the id of the round that is the evidence.
    tries: dict[str, TryView]
    # By the id of the leaf that the evidence leads to.
    leaf_labels: dict[str, str]


def lint_summary(conversation: Conversation, branch: list[Round]) -> LintSummary | None:
    """Of all branches. What several rounds repeat counts once, at its first round on the shown branch."""
    first: dict[tuple[str, str], tuple[Finding, Round]] = {}
    for round in (*branch, *conversation.rounds):
        for finding in round_findings(conversation, round):
            first.setdefault((finding.rule, finding.message), (finding, round))
    if not first:
        return None
    found = sorted(first.values(), key=lambda pair: _SEVERITIES.index(pair[0].severity))
    worst, text = found[0][0].severity, counted(len(found), "finding")
    return LintSummary(
        Badge(text, "bad" if worst == "error" else "ask" if worst == "warning" else ""),
        [
            Located(finding, round, len(conversation.path(round)), round in branch)
            for finding, round in found[:_LISTED]
        ],
        len(found[_LISTED:]),
    )


def check_notes(conversation: Conversation, report: Report, running: bool) -> CheckNotes:
    tries = {each.evidence: try_view(conversation.id, each) for each in report.results if each.evidence}
    labels = {
        conversation.newest_leaf(round).id: f"{tried.sign} {tried.label}"
        for round in conversation.rounds
        if (tried := tries.get(round.id))
    }
    return CheckNotes(headline(report, running), tries, labels)
