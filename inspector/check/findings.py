"""Turns what the judges saw into the faults of a report: each once, with a lasting id and its story."""

from collections.abc import Collection, Sequence
from dataclasses import replace
from hashlib import sha256
from string import ascii_uppercase

from inspector.check.executor import Executor
from inspector.check.moves import Slot
from inspector.check.report import EVERY_PATH, SEVERITIES, Fault, Report, StoryLine
from inspector.check.runs import Run
from inspector.check.shrinking import Showing
from inspector.check.tries.trial import Case, Judgement
from inspector.client.changes.probes import is_read_only
from inspector.lint import ALL_RULES
from inspector.lint import tries as rules
from inspector.lint.rule import Breach
from inspector.protocol.model import Finding
from inspector.protocol.reading import sent
from inspector.protocol.summary import clip, clip_json, edit_label, reply_text, request_text

_STORY_LINES = 20
# One check in the code that all tools share would mend these.
_LINTS_OF_A_SERVER = {"capability-undeclared"}
_RULES = {rule.name: rule for rule in ALL_RULES}


class Findings:
    """Adds the faults of one tool to its report. A fault of the whole server goes into only one report."""

    def __init__(self, executor: Executor, report: Report) -> None:
        self._executor, self._known, self._report = executor, executor.shared.faults, report
        self._raised: dict[str, Fault] = {}
        # By an exception and its function: the first line that raised it.
        self._crashes: dict[str, str] = {}

    def add(self, judgement: Judgement, runs: Sequence[Run], name: str, case: Case | None = None) -> Finding:
        """Adds the fault that a try has found, and gives its finding."""
        assert judgement.rule
        round = judgement.round or (runs[-1].last if runs else None)
        finding = judgement.rule.finding(Breach(judgement.sentence), round.id if round else "")
        finding = replace(
            finding,
            severity=judgement.severity or finding.severity,
            remedy=judgement.remedy or finding.remedy,
        )
        self._add(finding, judgement.place, runs, name, case, judgement.of_server)
        return finding

    def add_of_lists(self, finding: Finding, name: str) -> None:
        # The pointer is left out, as it changes with the order of the list.
        self._add(finding, finding.message, (), name, None, of_server=True)

    def add_symptom(
        self, shown: Showing, name: str, case: Case | None, cause: Collection[tuple[str, Slot]]
    ) -> None:
        """Adds a crash, a hang or a finding of lint. `cause` has the answers that bring it about."""
        run, symptom = shown.run, shown.symptom
        step = run.visits[shown.position]
        if symptom.raised:
            # A line number moves with every edit, so only a second crash in the same function goes by it.
            is_first = self._crashes.setdefault(symptom.in_function, symptom.raised) == symptom.raised
            place = symptom.in_function if is_first else symptom.raised
        elif symptom.telling:
            place = symptom.sign
        elif run.made_by:
            # Answers and state are read by different code, so each may have a crash of its own.
            place = (
                f"{symptom.sign} {'valid' if run.valid else name.startswith(('state', 'other', 'second'))}"
            )
        else:
            place = " ".join(sorted(slot[1] for _, slot in cause if slot[1])) or step.name
        picks = [pick.tried.kind for visit in run.visits for pick in visit.move]
        of_path = (
            step.action if step.action != "accept" else "choice" if set(picks) == {"choice"} else EVERY_PATH
        )
        of_server = symptom.finding.rule in _LINTS_OF_A_SERVER
        place = "" if of_server else place
        fault = self._add(symptom.finding, place, [run], name or of_path, case, of_server, symptom.raised)
        earlier = self._raised.setdefault(symptom.raised, fault) if symptom.raised else fault
        if earlier is not fault and run.valid and earlier.finding.rule == rules.DECLINE_CRASHES.name:
            # A decline is not to blame for an exception that an accept raises too.
            self._report.faults.remove(earlier)
            self._raised[symptom.raised] = fault

    def _add(
        self,
        finding: Finding,
        place: str,
        runs: Sequence[Run],
        name: str,
        case: Case | None,
        of_server: bool = False,
        title: str = "",
    ) -> Fault:
        tool, rule = self._report.target, _RULES[finding.rule]
        fault_id = sha256(ascii(("" if of_server else tool, finding.rule, place)).encode()).hexdigest()[:6]
        fault = Fault(fault_id, finding, title or rule.title, rule.why, name, case.detail if case else "")
        if run := next((run for run in runs if finding.round_id in run.rounds), None):
            fault.round = len(run.branch.conversation.path(run.rounds[finding.round_id]))
            is_on_branch = finding.round_id in [round.id for round in run.branch.rounds]
            fault.evidence = run.last.id if is_on_branch else finding.round_id
            fault.path, fault.story = run.path_to(finding.round_id), _story(runs, finding.round_id)
            fault.leaves = tuple(
                dict.fromkeys(
                    (run.newest_after(finding.round_id), *(leaf for own in runs for leaf in own.leaves))
                )
            )
            fault.helpers, fault.needs_search = self._helpers(runs), self._executor.shared.is_searching
        if (known := self._known.setdefault(fault_id, fault)) is fault:
            self._report.faults.append(fault)
        elif not any(known is own for own in self._report.faults):
            known.also_in += [] if tool in known.also_in else [tool]
        elif SEVERITIES.index(finding.severity) < SEVERITIES.index(known.finding.severity):
            # A later run shows that it is worse.
            vars(known).update(
                vars(fault)
                | {
                    "also_in": known.also_in,
                    "repeats": [*known.repeats, *known.leaves],
                    "seen_at": known.seen_at,
                }
            )
        else:
            known.repeats += fault.leaves
        known.seen_at.append(finding.round_id)
        return known

    def _helpers(self, runs: Sequence[Run]) -> tuple[str, ...]:
        """Names the other tools under test that gave this one its values, or that these runs called."""
        executor = self._executor
        called = {sent(round).call.target for run in runs for round in run.rounds.values()}
        sources = {source for source, _, _ in executor.arguments.columns.values()}
        under_test = (other.entry for other in executor.shared.executors if other is not executor)
        names = called | sources | executor.helpers
        return tuple(
            entry.name
            for entry in under_test
            if entry.name in names and (entry.name in called or not is_read_only(entry))
        )


def _story(runs: Sequence[Run], guilty: str) -> tuple[StoryLine, ...]:
    """Gives the rounds of these calls in the order in which they were sent."""
    lines = []
    for letter, run in zip(ascii_uppercase, runs, strict=False):
        conversation = run.branch.conversation
        for round in run.rounds.values():
            number = str(len(conversation.path(round)))
            said = (
                request_text(round) if round.parent_id else clip_json(sent(round).call.arguments or {}, 160)
            )
            is_other_tool = sent(round).call.target != sent(next(iter(runs[0].rounds.values()))).call.target
            parts = (
                sent(round).call.target * is_other_tool,
                said,
                *(f"({label})" for label in map(edit_label, round.edits) if label not in said),
            )
            line = StoryLine(
                f"{letter} {number}" if runs[1:] else number,
                round.id,
                clip(" ".join(filter(None, parts)), 200),
                clip(reply_text(round), 200),
                tuple(map(str, run.changes.get(round.id, ())))[:5],
                round.id == guilty,
            )
            lines.append((round.frames[0].at, line))
    return tuple(line for _, line in sorted(lines, key=lambda pair: pair[0]))[-_STORY_LINES:]
