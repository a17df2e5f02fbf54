"""Prints rounds and findings as text, JSON and JUnit XML. The JSON is public."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import chain, count
from typing import Literal
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from inspector.cli.exits import Exit
from inspector.cli.terminal import note
from inspector.client.profiles.wording import caveat, round_notes, why_given_up
from inspector.client.sealing import StateKey
from inspector.lines import SEVERITY_TONES, inert
from inspector.lint import numbered_findings
from inspector.protocol.model import Connection, Conversation, DataChange, Finding, Round
from inspector.protocol.negotiation import summary
from inspector.protocol.reading import outcome, sent
from inspector.protocol.rejection import likely_cause
from inspector.protocol.summary import clip
from inspector.protocol.tasks import polls
from inspector.protocol.wire.jsontext import ABSENT, JsonObject, dump
from inspector.secrets.credentials import masker_for_given

# Rounds and findings as the commands print them. The JSON here is public.


def public_status(status: str) -> str:
    """Scripts know one word for a call that got no usable response."""
    return "failed" if status == "malformed" else status


def exit_code(round: Round) -> Exit:
    got = outcome(round)
    if got.status == "complete" and not got.tool_failed:
        return Exit.OK
    return Exit.UNREACHABLE if got.lost else Exit.NOT_COMPLETE


def ending_json(conversation: Conversation, round: Round) -> JsonObject:
    got = outcome(round)
    ending: JsonObject = {"status": public_status(got.status)}
    if got.status in ("complete", "input_required"):
        ending["result"] = got.result
    elif got.status != "running":
        error = got.error if got.status == "error" else {"message": got.problem}
        ending["error"] = error if isinstance(error.get("message"), str) else error | {"message": dump(error)}
    if cause := likely_cause(conversation, round):
        ending["likelyCause"] = cause
    return ending


def round_json(round: Round, key: StateKey) -> JsonObject:
    got = outcome(round)
    state = key.decode(got.state)
    own_requests = {ask.key: {"method": ask.method, "params": ask.params} for ask in got.asks}
    members = {
        "id": round.id,
        "inputResponses": sent(round).responses,
        "inputRequests": own_requests if got.once and got.asks else got.result.get("inputRequests", ABSENT),
        "requestState": got.state,
        "openedState": {"payload": state.value, "envelope": state.envelope} if state.opened else ABSENT,
        "task": {"taskId": got.task.id, "status": got.task.status or None, "polls": polls(round.frames)}
        if got.task
        else ABSENT,
        "changes": list(map(change_json, round.changes)) if round.observed else ABSENT,
    }
    return {name: value for name, value in members.items() if value is not ABSENT}


def change_json(change: DataChange) -> JsonObject:
    return {"source": change.source, "target": change.target, "kind": change.kind, "summary": change.summary}


def findings_json(conversation: Conversation) -> list[JsonObject]:
    return [finding_json(*found) for found in numbered_findings(conversation)]


def finding_json(finding: Finding, round_number: int | None = None) -> JsonObject:
    names = ("rule", "severity", "message", "remedy", "clause", "pointer")
    place = {"round": round_number, "roundId": finding.round_id or None}
    return {name: getattr(finding, name) for name in names} | place


def note_connection(connection: Connection) -> None:
    note(f"{clip(connection.server_name, 80)}  ", (f"{summary(connection)}  {connection.reason}", "faint"))
    if connection.profile:
        note((caveat(connection.profile), "faint"))


def acting_json(conversation: Conversation, round: Round) -> JsonObject:
    """Empty unless the round was sent as a client's model."""
    if not (profile := conversation.connection(round).profile):
        return {}
    notes = [
        {"effect": each.effect, "fact": each.fact, "message": each.sentence, "remedy": each.remedy}
        for each in round_notes(conversation, round)
    ]
    return {"as": {"name": profile.name, "model": profile.label, "notes": notes}}


def note_conduct(conversation: Conversation) -> None:
    """What the client's model did. What several rounds repeat is given once."""
    # Why the client gave up is told as the call's ending.
    told = {why_given_up(conversation, conversation.rounds[-1])}
    for number, round in enumerate(conversation.rounds, 1):
        for each in (each for each in round_notes(conversation, round) if each.text not in told):
            told.add(each.text)
            note((f"Round {number}: ", "ask" if each.remedy else "faint"), each.text)


def note_findings(findings: Iterable[Finding]) -> None:
    """A finding that every round repeats is given once."""
    for finding in {(each.rule, each.message): each for each in findings}.values():
        heading = (f"{finding.severity} {finding.rule}: ", SEVERITY_TONES[finding.severity])
        note(heading, f"{finding.message} {finding.remedy}")


# JUnit XML, as CI systems read it.

Outcome = Literal["passed", "failure", "error", "skipped"]

# XML cannot hold these either, and `inert` lets them pass.
_NONCHARACTERS = re.compile("[\ufffe\uffff]")


@dataclass(frozen=True)
class Case:
    """One test in the report."""

    suite: str
    name: str
    # `failure`: the server did the wrong thing. `error`: the test could not be run.
    outcome: Outcome
    message: str = ""
    details: str = ""
    seconds: float = 0.0


def junit_xml(name: str, cases: Sequence[Case]) -> bytes:
    root = Element("testsuites", _totals(name, cases))
    suites: dict[str, list[Case]] = {}
    for case in cases:
        suites.setdefault(case.suite, []).append(case)
    for suite_name, members in suites.items():
        suite = SubElement(root, "testsuite", _totals(suite_name, members))
        for case, unique in zip(members, _unique(_text(each.name) for each in members), strict=True):
            facts = {"classname": _text(case.suite), "name": unique, "time": f"{case.seconds:.3f}"}
            element = SubElement(suite, "testcase", facts)
            if case.outcome != "passed":
                SubElement(element, case.outcome, message=_text(case.message)).text = _text(case.details)
            elif case.details:
                SubElement(element, "system-out").text = _text(case.details)
    indent(root)
    return bytes(tostring(root, "utf-8", xml_declaration=True)) + b"\n"


def hiding(secrets: Iterable[tuple[str, str]], cases: Iterable[Case]) -> list[Case]:
    """Takes labels and values that the user gave. A server may echo them, and CI systems publish reports."""
    hide = masker_for_given(secrets).hide_text
    return [
        replace(case, name=hide(case.name), message=hide(case.message), details=hide(case.details))
        for case in cases
    ]


def _unique(names: Iterable[str]) -> Iterator[str]:
    """CI systems merge the tests that share a name."""
    taken = set[str]()
    for name in names:
        numbered = chain([name], (f"{name} #{number}" for number in count(2)))
        taken.add(unique := next(each for each in numbered if each not in taken))
        yield unique


def _totals(name: str, cases: Sequence[Case]) -> dict[str, str]:
    outcomes = [case.outcome for case in cases]
    return {
        "name": _text(name),
        "tests": str(len(cases)),
        "failures": str(outcomes.count("failure")),
        "errors": str(outcomes.count("error")),
        "skipped": str(outcomes.count("skipped")),
        "time": f"{sum(case.seconds for case in cases):.3f}",
    }


def _text(text: str) -> str:
    return _NONCHARACTERS.sub("\ufffd", inert(text))
