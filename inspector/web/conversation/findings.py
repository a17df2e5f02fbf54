"""What lint found in a conversation, and the findings that came with it from a file."""

from typing import NamedTuple

from inspector.lines import counted
from inspector.lint import round_findings
from inspector.protocol.model import Conversation, Finding, RecordedFault, Round
from inspector.protocol.summary import Badge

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


def faults_by_round(conversation: Conversation) -> dict[str, list[RecordedFault]]:
    """Gives a conversation's own findings by the id of the round that shows each."""
    ids, faults = {round.id for round in conversation.rounds}, dict[str, list[RecordedFault]]()
    for fault in conversation.faults:
        round_id = fault.finding.round_id if fault.finding.round_id in ids else fault.leaves[0]
        faults.setdefault(round_id, []).append(fault)
    return faults


def lint_summary(
    conversation: Conversation, branch: list[Round], faults: dict[str, list[RecordedFault]]
) -> LintSummary | None:
    """Of all branches. What several rounds repeat counts once, at its first round on the shown branch."""
    first: dict[tuple[str, str], tuple[Finding, Round]] = {}
    for round in (*branch, *conversation.rounds):
        for finding in (
            *round_findings(conversation, round),
            *(fault.finding for fault in faults.get(round.id, ())),
        ):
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
