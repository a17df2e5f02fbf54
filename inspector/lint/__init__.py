"""Finds where a recording breaks the specification. It does no I/O.

To add a rule, declare it with its module's `RULES.add`, and run scripts/docs.
"""

from collections.abc import Iterator
from dataclasses import replace
from weakref import WeakKeyDictionary

from inspector.lint import (
    asks,
    clients,
    content,
    envelopes,
    errors,
    flow,
    forms,
    lists,
    notifications,
    results,
    sampling,
    sdks,
    tasks,
    tries,
    urls,
)
from inspector.lint.rule import Rule
from inspector.lint.subjects import SeenRound, lineage
from inspector.protocol.derived import derived
from inspector.protocol.model import Connection, Conversation, Finding, Round

ROUND_RULES = (
    *envelopes.RULES,
    *notifications.RULES,
    *results.RULES,
    *errors.RULES,
    *content.RULES,
    *asks.RULES,
    *forms.RULES,
    *urls.RULES,
    *sampling.RULES,
    *flow.RULES,
    *tasks.RULES,
    *sdks.RULES,
    *clients.RULES,
)
CONNECTION_RULES = lists.RULES
ALL_RULES: tuple[Rule, ...] = (*ROUND_RULES, *CONNECTION_RULES, *tries.RULES)

# These rules are skipped once an answer or the state was made wrong on purpose, as the server may only be
# echoing that value.
_ECHOES = {
    rule.name
    for rule in (
        results.output_schema_broken,
        results.output_format_unmet,
        results.state_not_string,
        content.content_malformed,
        content.content_not_base64,
        results.result_member_invalid,
        forms.form_default_invalid,
        forms.form_default_wrong_type,
        sampling.sampling_message_invalid,
        sampling.sampling_tools_unbalanced,
        flow.too_many_rounds,
        flow.state_holds_secret,
    )
}
_WITHOUT_ECHOES = tuple(rule for rule in ROUND_RULES if rule.name not in _ECHOES)

_found: WeakKeyDictionary[Round, list[Finding]] = WeakKeyDictionary()


def numbered_findings(conversation: Conversation) -> Iterator[tuple[Finding, int | None]]:
    """Yields every finding in a conversation, each with the number of its round in its branch.

    The findings on the server's lists come first, once each, and have no number.
    """
    on_lists = (
        finding for connection in conversation.connections for finding in connection_findings(connection)
    )
    yield from ((finding, None) for finding in dict.fromkeys(on_lists))
    for round in conversation.rounds:
        yield from (
            (finding, lineage(conversation, round).number) for finding in round_findings(conversation, round)
        )


def round_findings(conversation: Conversation, round: Round) -> list[Finding]:
    """Returns the findings on one round. They are worked out once, and remembered."""
    if round not in _found:
        seen = SeenRound(conversation, round)
        rules = _WITHOUT_ECHOES if seen.lineage.tampered else ROUND_RULES
        _found[round] = [
            _with_task_pointer(finding, seen) for rule in rules for finding in rule.findings(seen, round.id)
        ]
    return list(_found[round])


def _with_task_pointer(finding: Finding, seen: SeenRound) -> Finding:
    """Corrects a finding's pointer for a task, whose result or error is one level down in its message."""
    got = seen.outcome
    wrapped = (
        got.task
        and not got.task.core
        and got.task.status in ("completed", "failed")
        and got.status in ("complete", "error")
    )
    if wrapped and finding.pointer.startswith(("/result", "/error")) and not finding.rule.startswith("task-"):
        return replace(finding, pointer=f"/result{finding.pointer}")
    return finding


def connection_findings(connection: Connection) -> list[Finding]:
    """Returns the findings on a connection's discovery and lists."""
    return list(_connection_findings(connection))


@derived
def _connection_findings(connection: Connection) -> list[Finding]:
    return [finding for rule in CONNECTION_RULES for finding in rule.findings(connection)]
