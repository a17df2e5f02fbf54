"""Finds where a recording breaks the specification. Pure.

To add a rule, declare it with `rule` and put it in its module's `RULES`.
"""

from weakref import WeakKeyDictionary

from inspector.model import Connection, Conversation, Finding, Round
from inspector.rules import asks, lists, results
from inspector.rules.subjects import Exchange

ROUND_RULES = (*results.RULES, *asks.RULES)
CONNECTION_RULES = lists.RULES

_found: WeakKeyDictionary[Round, list[Finding]] = WeakKeyDictionary()


def round_findings(conversation: Conversation, round: Round) -> list[Finding]:
    if round not in _found:
        seen = Exchange(conversation, round)
        _found[round] = [finding for rule in ROUND_RULES for finding in rule.findings(seen, round.id)]
    return list(_found[round])


def connection_findings(connection: Connection) -> list[Finding]:
    return [finding for rule in CONNECTION_RULES for finding in rule.findings(connection)]
