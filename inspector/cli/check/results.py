"""What `mrtr check` found, as exit code, JSON and JUnit. The JSON here is public."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from inspector.check.report import GOOD_RUN, Report, Result
from inspector.cli.exits import Exit
from inspector.cli.junit import Case, Outcome
from inspector.cli.reports import exit_code as round_exit_code
from inspector.cli.reports import finding_json
from inspector.protocol.model import Conversation, Finding
from inspector.protocol.wire.jsontext import JsonObject


@dataclass(frozen=True)
class Checked:
    report: Report
    # None when nothing was sent.
    conversation: Conversation | None
    # Why the report has no results, if it has none.
    obstacle: str

    def evidence(self, result: Result, finding: Finding | None = None) -> str | None:
        """What `mrtr show` takes."""
        round_id = finding.round_id if finding else result.evidence
        return f"{self.report.conversation_id}:{round_id}" if round_id else None

    def unreachable(self, result: Result) -> bool:
        """A server may refuse or ignore another revision, so those tries do not count."""
        if result.judged or result.name == "revision":
            return False
        if result.evidence and self.conversation:
            return round_exit_code(self.conversation.round(result.evidence)) is Exit.UNREACHABLE
        return result.unconnected

    def round_of(self, result: Result, finding: Finding) -> int | None:
        if result.round or not (finding.round_id and self.conversation):
            return result.round or None
        return len(self.conversation.path(self.conversation.round(finding.round_id)))


def label(result: Result) -> str:
    return f"{result.name} ({result.detail})" if result.detail else result.name


def place(result: Result, round_number: int | None) -> str:
    return f"Round {round_number}, {label(result)}" if round_number else label(result)


def exit_code(checks: Sequence[Checked], strict: bool) -> Exit:
    results = [result for each in checks for result in each.report.results]
    if any(each.unreachable(result) for each in checks for result in each.report.results):
        return Exit.UNREACHABLE
    failed = any(_fails(result, strict) for result in results)
    return Exit.NOT_COMPLETE if failed or not all(each.report.had_good_run for each in checks) else Exit.OK


def checks_json(checks: Sequence[Checked]) -> JsonObject:
    findings = [
        finding_json(finding, each.round_of(result, finding))
        | {"name": each.report.target, "try": result.name, "detail": result.detail}
        | {"evidence": each.evidence(result, finding)}
        for each in checks
        for result, finding in each.report.findings
    ]
    return {"findings": findings, "checks": list(map(_check_json, checks))}


def junit_cases(checks: Sequence[Checked], strict: bool) -> Iterator[Case]:
    for each in checks:
        if not each.report.results:
            yield Case(each.report.target, GOOD_RUN, "error", each.obstacle)
        for result in each.report.results:
            lines = [f"{f.severity} {f.rule}: {f.message} {f.remedy}" for f in result.findings]
            message = next((line for line in lines if line.startswith(result.verdict)), result.sentence)
            lines += [f"mrtr show {evidence}"] if (evidence := each.evidence(result)) else []
            outcome, details = _outcome(each, result, strict), "\n".join([result.sentence, *lines])
            said = message if outcome == "failure" else result.sentence
            yield Case(each.report.target, place(result, result.round), outcome, said, details)


def _fails(result: Result, strict: bool) -> bool:
    return result.verdict == "error" or (strict and result.verdict == "warning")


def _outcome(checked: Checked, result: Result, strict: bool) -> Outcome:
    if _fails(result, strict):
        return "failure"
    if checked.unreachable(result) or (result.name == GOOD_RUN and not result.judged):
        return "error"
    return "passed" if result.judged else "skipped"


def _check_json(checked: Checked) -> JsonObject:
    report = checked.report
    tries = [
        {"try": result.name, "detail": result.detail, "round": result.round or None}
        | {"verdict": result.verdict, "judged": result.judged, "message": result.sentence}
        | {"rules": [finding.rule for finding in result.findings], "evidence": checked.evidence(result)}
        for result in report.results
    ]
    return {
        "name": report.target,
        "id": checked.conversation.id if checked.conversation else None,
        "goodRun": report.had_good_run,
        "tries": tries,
        "compatibility": dict(report.compatibility),
    }
