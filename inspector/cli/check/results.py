"""Writes what a check or an exploration found as JSON and as JUnit cases. The JSON here is public."""

from collections.abc import Iterator

from inspector.app.check_lines import fault_lines, no_longer_found, round_number
from inspector.check.clients.cells import ClientStatus
from inspector.check.report import EVERY_PATH, GOOD_RUN, Fault, Report, Result, Summary
from inspector.cli.junit import Case, Outcome
from inspector.cli.reports import finding_json
from inspector.client.profiles.wording import CAVEAT
from inspector.lines import plain
from inspector.protocol.model import Finding
from inspector.protocol.wire.jsontext import JsonObject

_CLIENT_OUTCOMES: dict[ClientStatus, Outcome] = {"works": "passed", "degraded": "passed"}


def replay_command(report: Report, fault: Fault, naming: str) -> str | None:
    """Gives the command that sends the failing run again. `naming` names the server."""
    return f"mrtr replay {report.evidence(fault.evidence)} {naming}".rstrip() if fault.evidence else None


def summary_json(summary: Summary, naming: str) -> JsonObject:
    return {
        "findings": [_fault_json(report, fault, naming) for report, fault in summary.faults],
        "noLongerFound": [
            {"id": fault_id, "reason": reason} for fault_id, reason in summary.no_longer_found.items()
        ],
        "checks": list(map(_check_json, summary.reports)),
        "maps": list(map(_map_json, summary.reports)),
    }


def _fault_json(report: Report, fault: Fault, naming: str) -> JsonObject:
    try_name = EVERY_PATH if report.command == "explore" else fault.try_name
    return finding_json(fault.finding, round_number(report, fault)) | {
        "id": fault.id,
        "accepted": fault.accepted or None,
        "title": fault.title,
        "why": fault.why,
        "name": report.target,
        "alsoIn": fault.also_in,
        "try": try_name,
        "detail": fault.path if try_name == EVERY_PATH else fault.detail,
        "evidence": report.evidence(fault.evidence),
        "command": replay_command(report, fault, naming),
    }


def _tool_json(report: Report) -> JsonObject:
    """Gives the members that a tool has in both `checks` and `maps`."""
    return {
        "name": report.target,
        "id": report.conversation_id if any(report.shown_by) else None,
        "coverage": report.coverage,
        "shortfall": report.shortfall or None,
        "effectsWatched": bool(report.watched),
    }


def _check_json(report: Report) -> JsonObject:
    tries = [
        {"try": result.name, "detail": result.detail, "round": result.round or None}
        | {"verdict": result.verdict, "judged": result.judged, "message": result.sentence}
        | {
            "rules": [finding.rule for finding in result.findings],
            "evidence": report.evidence(result.evidence),
        }
        for result in report.results
    ]
    clients = {
        cell.name: {"status": cell.status, "model": cell.label, "named": cell.named}
        | {"message": cell.message, "remedy": cell.remedy, "evidence": report.evidence(cell.evidence)}
        | {"facts": list(cell.facts), "sources": list(cell.sources)}
        for cell in report.clients
    }
    members = _tool_json(report) | {
        "goodRun": report.had_good_run,
        "arguments": [
            {"name": origin.name, "value": origin.value, "origin": origin.found}
            for origin in report.arguments
        ],
        "tries": tries,
        "compatibility": dict(report.compatibility),
    }
    return members | ({"clients": clients} if clients else {})


def _map_json(report: Report) -> JsonObject:
    edges = [
        {"from": edge.source, "to": edge.target, "action": edge.action, "label": edge.label}
        | {"evidence": report.evidence(edge.evidence), "roundId": edge.round_id, "covered": edge.covered}
        | {"effect": edge.effect or None, "rules": edge.rules}
        for edge in report.edges
    ]
    return _tool_json(report) | {
        "runs": report.runs,
        "seed": report.seed,
        "complete": report.complete,
        "steps": [{"id": step.id, "name": step.name, "message": step.text} for step in report.steps],
        "endings": [{"id": end.id, "outcome": end.outcome, "message": end.text} for end in report.endings],
        "edges": edges,
        "notes": report.notes,
    }


def junit_cases(summary: Summary, strict: bool, naming: str, error: str) -> Iterator[Case]:
    """Gives each tool a case for its search, for each try of a check, and for each fault that no try has.

    `error` says why the command ended early.
    """
    tested_any = summary.tested_anything
    for report in summary.reports:
        yield _search_case(report, tested_any, error)
        tries = [
            result for result in report.results if report.command == "check" and result.name != EVERY_PATH
        ]
        yield from (_try_case(report, result, strict) for result in tries)
        in_tries = [finding for result in tries for finding in result.findings]
        for fault in (fault for fault in report.faults if fault.accepted or fault.finding not in in_tries):
            yield _fault_case(report, fault, strict, naming)
        yield from _client_cases(report)
    for fault_id, sentence in zip(summary.no_longer_found, no_longer_found(summary), strict=True):
        yield Case("accepted findings", fault_id, "skipped", sentence)


def _search_case(report: Report, tested_any: bool, error: str) -> Case:
    """Says whether the tool was tested. It is an error wherever that decides the exit code."""
    details = "\n".join((f"{report.size}.", *report.notes))
    if report.unreachable or error:
        return Case(report.target, "search", "error", error or report.obstacle, details)
    if report.coverage == "tested":
        return Case(report.target, "search", "passed", details=details)
    outcome: Outcome = "skipped" if report.had_good_run and tested_any else "error"
    return Case(report.target, "search", outcome, report.shortfall, details)


def _try_case(report: Report, result: Result, strict: bool) -> Case:
    lines = [result.sentence, *map(_in_a_line, result.findings), _show_command(report, result.evidence)]
    outcome: Outcome = "passed" if result.judged else "skipped"
    message = result.sentence
    if result.fails(strict):
        worst = next(
            finding
            for finding in result.findings
            if finding.severity == result.verdict and finding not in result.accepted
        )
        outcome, message = "failure", _in_a_line(worst)
    elif result.unreachable or (result.name == GOOD_RUN and not result.judged):
        outcome = "error"
    return Case(report.target, result.place, outcome, message, "\n".join(filter(None, lines)))


def _fault_case(report: Report, fault: Fault, strict: bool, naming: str) -> Case:
    commands = _show_command(report, fault.evidence), replay_command(report, fault, naming)
    details = "\n".join(filter(None, (plain(fault_lines(report, fault)), *commands)))
    name = f"{fault.finding.rule}: {fault.path or fault.id}"
    if fault.accepted:
        return Case(report.target, name, "skipped", f"Accepted: {fault.accepted}", details)
    return Case(
        report.target,
        name,
        "failure" if fault.fails(strict) else "passed",
        _in_a_line(fault.finding),
        details,
    )


def _client_cases(report: Report) -> Iterator[Case]:
    """A failure in a client that was not named is skipped, as it does not change the exit code."""
    for cell in report.clients:
        message = f"{cell.status}: {cell.message}"
        lines = (message, cell.remedy, *cell.sources, _show_command(report, cell.evidence), CAVEAT)
        outcome = "failure" if cell.is_error else _CLIENT_OUTCOMES.get(cell.status, "skipped")
        yield Case(report.target, f"client {cell.name}", outcome, message, "\n".join(filter(None, lines)))


def _in_a_line(finding: Finding) -> str:
    return f"{finding.severity} {finding.rule}: {finding.message} {finding.remedy}"


def _show_command(report: Report, round_id: str) -> str:
    return f"mrtr show {report.evidence(round_id)}" if round_id else ""
