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

# Text and JSON.


def public_status(status: str) -> str:
    """Returns the status as the JSON spells it, where any call without a usable response is "failed"."""
    return "failed" if status == "malformed" else status


def exit_code(round: Round) -> Exit:
    """Returns the exit code for a call that ended with this round."""
    got = outcome(round)
    if got.status == "complete" and not got.tool_failed:
        return Exit.OK
    return Exit.UNREACHABLE if got.lost else Exit.NOT_COMPLETE


def ending_json(conversation: Conversation, round: Round) -> JsonObject:
    """Returns the JSON members that say how the round ended: its status, and its result or error."""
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
    """Returns what was answered and asked in a round. `key` opens its sealed state."""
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
    """Prints the server's name, how it was reached, and which client is being acted as."""
    note(f"{clip(connection.server_name, 80)}  ", (f"{summary(connection)}  {connection.reason}", "faint"))
    if connection.profile:
        note((caveat(connection.profile), "faint"))


def acting_json(conversation: Conversation, round: Round) -> JsonObject:
    """Returns the `as` member for a round that was sent as a client's profile, and else no members."""
    if not (profile := conversation.connection(round).profile):
        return {}
    notes = [
        {"effect": remark.effect, "fact": remark.fact, "message": remark.sentence, "remedy": remark.remedy}
        for remark in round_notes(conversation, round)
    ]
    return {"as": {"name": profile.name, "model": profile.label, "notes": notes}}


def note_profile_actions(conversation: Conversation) -> None:
    """Prints what the profile of a client did in each round. A repeated note is printed once."""
    # The reason why the client gave up is left out here, as it is printed as the call's ending.
    told = {why_given_up(conversation, conversation.rounds[-1])}
    for number, round in enumerate(conversation.rounds, 1):
        for remark in (remark for remark in round_notes(conversation, round) if remark.text not in told):
            told.add(remark.text)
            note((f"Round {number}: ", "ask" if remark.remedy else "faint"), remark.text)


def note_findings(findings: Iterable[Finding]) -> None:
    """Prints the findings on stderr. One that several rounds repeat is printed once."""
    for finding in {(finding.rule, finding.message): finding for finding in findings}.values():
        heading = (f"{finding.severity} {finding.rule}: ", SEVERITY_TONES[finding.severity])
        note(heading, f"{finding.message} {finding.remedy}")


# JUnit XML, as CI systems read it.

Outcome = Literal["passed", "failure", "error", "skipped"]

# `inert` removes control characters, but not these two, which XML cannot hold either.
_NONCHARACTERS = re.compile("[\ufffe\uffff]")


@dataclass(frozen=True)
class Case:
    """One test case in a JUnit report."""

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
        for case, unique in zip(members, _unique(_text(member.name) for member in members), strict=True):
            facts = {"classname": _text(case.suite), "name": unique, "time": f"{case.seconds:.3f}"}
            element = SubElement(suite, "testcase", facts)
            if case.outcome != "passed":
                SubElement(element, case.outcome, message=_text(case.message)).text = _text(case.details)
            elif case.details:
                SubElement(element, "system-out").text = _text(case.details)
    indent(root)
    return bytes(tostring(root, "utf-8", xml_declaration=True)) + b"\n"


def masked_cases(secrets: Iterable[tuple[str, str]], cases: Iterable[Case]) -> list[Case]:
    """Returns the cases with the secrets masked. `secrets` holds the labels and values that the user gave.

    A server may echo those values, and CI systems publish their reports.
    """
    hide = masker_for_given(secrets).hide_text
    return [
        replace(case, name=hide(case.name), message=hide(case.message), details=hide(case.details))
        for case in cases
    ]


def _unique(names: Iterable[str]) -> Iterator[str]:
    """Yields the names with a number added to each repeat, as CI systems merge tests that share a name."""
    taken = set[str]()
    for name in names:
        numbered = chain([name], (f"{name} #{number}" for number in count(2)))
        taken.add(unique := next(candidate for candidate in numbered if candidate not in taken))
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
    """Replaces the characters that XML cannot hold."""
    return _NONCHARACTERS.sub("\ufffd", inert(text))
