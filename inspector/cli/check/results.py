"""What `mrtr check` found, as JSON and JUnit. The JSON here is public."""

from collections.abc import Iterator, Sequence

from inspector.app.checking import Checked
from inspector.check.report import GOOD_RUN, Report, Result
from inspector.cli.check.clients import client_cases, clients_json
from inspector.cli.junit import Case, Outcome
from inspector.cli.reports import finding_json
from inspector.protocol.wire.jsontext import JsonObject


def checks_json(checks: Sequence[Checked]) -> JsonObject:
    findings = [
        finding_json(finding, checked.round_of(result, finding))
        | {"name": checked.report.target, "try": result.name, "detail": result.detail}
        | {"evidence": checked.report.evidence(finding.round_id)}
        for checked in checks
        for result, finding in checked.report.findings
    ]
    return {"findings": findings, "checks": list(map(_check_json, checks))}


def junit_cases(reports: Sequence[Report], strict: bool, obstacle: str) -> Iterator[Case]:
    """`obstacle` says why a report has no results."""
    for report in reports:
        if not report.results:
            yield Case(report.target, GOOD_RUN, "error", obstacle)
        for result in report.results:
            told = [
                (each.severity, f"{each.severity} {each.rule}: {each.message} {each.remedy}")
                for each in result.findings
            ]
            lines = [result.sentence, *(line for _, line in told)]
            lines += [f"mrtr show {evidence}"] if (evidence := report.evidence(result.evidence)) else []
            worst = (line for severity, line in told if severity == result.verdict)
            message = next(worst) if result.fails(strict) else result.sentence
            yield Case(report.target, result.place(), _outcome(result, strict), message, "\n".join(lines))
        yield from client_cases(report)


def _outcome(result: Result, strict: bool) -> Outcome:
    if result.fails(strict):
        return "failure"
    if result.unreachable or (result.name == GOOD_RUN and not result.judged):
        return "error"
    return "passed" if result.judged else "skipped"


def _check_json(checked: Checked) -> JsonObject:
    report = checked.report
    tries = [
        {"try": result.name, "detail": result.detail, "round": result.round or None}
        | {"verdict": result.verdict, "judged": result.judged, "message": result.sentence}
        | {
            "rules": [finding.rule for finding in result.findings],
            "evidence": report.evidence(result.evidence),
        }
        for result in report.results
    ]
    return {
        "name": report.target,
        "id": report.conversation_id if checked.sent_anything else None,
        "goodRun": report.had_good_run,
        "effectsWatched": bool(report.probe),
        "tries": tries,
        "compatibility": dict(report.compatibility),
    } | ({"clients": clients_json(report)} if report.clients else {})
