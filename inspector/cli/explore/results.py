"""What `mrtr explore` found, as JSON and JUnit. The JSON here is public."""

from collections.abc import Iterator, Sequence

from inspector.cli.junit import Case, Outcome
from inspector.cli.reports import finding_json
from inspector.explore.report import Fault, Map
from inspector.protocol.wire.jsontext import JsonObject


def repeating(found: Map, fault: Fault, naming: str) -> str:
    """The command that sends the failing run again. `naming` names the server."""
    return f"mrtr replay {found.evidence(fault.evidence)} {naming}"


def maps_json(maps: Sequence[Map], naming: str) -> JsonObject:
    findings = [
        finding_json(fault.finding, fault.round)
        | {"name": found.target, "try": "explore", "detail": fault.path}
        | {"evidence": found.evidence(fault.evidence), "command": repeating(found, fault, naming)}
        for found in maps
        for fault in found.faults
    ]
    return {"findings": findings, "maps": list(map(_map_json, maps))}


def junit_cases(maps: Sequence[Map], strict: bool, naming: str, obstacle: str) -> Iterator[Case]:
    """One for each search, and one for each fault. `obstacle` says why a map has no runs."""
    for found in maps:
        told = "\n".join((f"{found.size}.", *found.caveats()))
        if found.unreachable or not found.runs:
            yield Case(found.target, "search", "error", found.obstacle or obstacle, told)
        elif found.slips:
            yield Case(found.target, "search", "error", " ".join(found.slips.values()), told)
        else:
            yield Case(found.target, "search", "passed", details=told)
        for fault in found.faults:
            finding = fault.finding
            line = f"{finding.severity} {finding.rule}: {finding.message} {finding.remedy}"
            details = "\n".join(
                (line, f"mrtr show {found.evidence(fault.evidence)}", repeating(found, fault, naming))
            )
            outcome: Outcome = "failure" if fault.fails(strict) else "passed"
            yield Case(found.target, f"{finding.rule}: {fault.path}", outcome, line, details)


def _map_json(found: Map) -> JsonObject:
    edges = [
        {"from": edge.source, "to": edge.target, "action": edge.action, "label": edge.label}
        | {"evidence": found.evidence(edge.evidence), "roundId": edge.round_id, "covered": edge.covered}
        | {"effect": edge.effect or None, "rules": edge.rules}
        for edge in found.edges
    ]
    return {
        "name": found.target,
        "id": found.conversation_id if found.runs else None,
        "runs": found.runs,
        "seed": found.seed,
        "complete": found.complete,
        "effectsWatched": bool(found.probe),
        "steps": [{"id": step.id, "name": step.name, "message": step.text} for step in found.steps],
        "endings": [{"id": each.id, "outcome": each.outcome, "message": each.text} for each in found.endings],
        "edges": edges,
        "notes": found.caveats(),
    }
