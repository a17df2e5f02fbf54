"""Turns what went wrong in runs into the faults of a report.

A `Symptom` is a crash, a hang or a lint finding in one run. The `Shrinker` looks for the simplest run that
still shows it. `Findings` reports each fault once, under an id that lasts.
"""

from collections.abc import Awaitable, Callable, Collection, Container, Iterator, Sequence
from dataclasses import dataclass, replace
from hashlib import sha256
from string import ascii_uppercase
from typing import TypeAlias

from inspector.check.executor import Executor
from inspector.check.moves import Pick, Script, Slot, fields_of, step_size, tidy_number, usual_value
from inspector.check.report import EVERY_PATH, SEVERITIES, Fault, Report, StoryLine
from inspector.check.runs import Run, hung, quoted, was_turned_away, without_double_stop
from inspector.check.tries.trial import Case, Verdict
from inspector.client.changes.probes import is_read_only
from inspector.lint import ALL_RULES, round_findings
from inspector.lint import tries as rules
from inspector.lint.rule import Breach
from inspector.protocol.model import Finding, Severity
from inspector.protocol.reading import outcome, sent
from inspector.protocol.rejection import crashed
from inspector.protocol.summary import clip, clip_json, edit_label, reply_text, request_text
from inspector.protocol.tracebacks import raised_by
from inspector.protocol.wire.jsontext import is_number


@dataclass(frozen=True)
class Symptom:
    """A finding in one run, with what tells it from others of its rule."""

    finding: Finding
    # For a lint finding, its place in the message. For a crash, the words of the reply.
    signature: str
    # The exception and its line, where the server printed them.
    raised: str = ""
    # Lint found it. Then the signature alone says which fault it is, whatever answers led to it.
    from_lint: bool = False
    # The exception and its function, which stay the same while the file is edited.
    in_function: str = ""

    def resembles(self, other: "Symptom") -> bool:
        """Says whether two symptoms look like the same fault."""
        if self.finding.rule != other.finding.rule:
            return False
        return (
            self.raised == other.raised if self.raised and other.raised else self.signature == other.signature
        )

    def includes(self, other: "Symptom") -> bool:
        """Says whether this is a crash on an accept, and the other is the same exception on a decline.

        Then the decline is not to blame.
        """
        both = (self.finding.rule, other.finding.rule)
        same = bool(self.raised) and self.raised == other.raised
        return same and both == (rules.INTERNAL_ERROR.name, rules.DECLINE_CRASHES.name)


def symptoms(run: Run, tool: str, linted: Container[Severity]) -> Iterator[Symptom]:
    """Returns what any run is judged for: a crash, a hang, and lint's findings of those severities."""
    last, conversation = run.last, run.branch.conversation
    sent = f"In the try “{run.made_by}”" if run.made_by else f"With valid input ({run.path_to(last.id)})"
    errors = [finding for finding in round_findings(conversation, last) if finding.severity == "error"]
    if crashed(last) and not was_turned_away(last):
        raised = found.brief if (found := raised_by(last)) else ""
        declined = run.valid and bool(run.visits) and run.visits[-1].action != "accept"
        rule = rules.DECLINE_CRASHES if declined else rules.INTERNAL_ERROR
        sentence = f"{sent}, {tool} crashed: {quoted(last)}" + (f" ({raised})." if raised else ".")
        finding = rule.finding(Breach(without_double_stop(sentence)), last.id)
        reply = run.reply(last)
        echoes = reply.given | reply.answered
        signature = " ".join(
            word for word in reply.words[:30] if word.isalpha() and word.casefold() not in echoes
        )
        finding = finding if run.valid else replace(finding, severity="warning")
        yield Symptom(finding, signature, raised, in_function=found.in_function if found else "")
    # A reply with the wrong id looks like a hang too, and lint says it better.
    elif hung(last) and not errors:
        finding = rules.CALL_HANGS.finding(Breach(f"{sent}, {tool} hung. {outcome(last).problem}"), last.id)
        yield Symptom(finding if run.valid else replace(finding, severity="warning"), "")
    for round in run.rounds.values():
        for finding in round_findings(conversation, round):
            if finding.severity in linted:
                place = "".join(character for character in finding.pointer if not character.isdigit())
                yield Symptom(finding, place, from_lint=True)


@dataclass(frozen=True)
class Occurrence:
    """A symptom together with the run in which it shows."""

    run: Run
    symptom: Symptom

    @property
    def position(self) -> int:
        """Returns the position of the visit whose answer brought the symptom about."""
        return self.run.visit_before(self.symptom.finding.round_id)

    @property
    def step(self) -> str:
        return self.run.visits[self.position].step

    @property
    def varied(self) -> set[tuple[str, Slot]]:
        """Returns the steps and slots at which the run did not give the usual answer."""
        return {(visit.step, pick.slot) for visit in self.run.visits for pick in visit.move}

    @property
    def size(self) -> tuple[int, int]:
        """Returns a key by which a simpler run is smaller: fewer steps, and then fewer picks."""
        return self.position, sum(len(visit.move) for visit in self.run.visits)


# Makes a run, and gives it with its symptoms. None when no more runs may be made.
Rerun: TypeAlias = Callable[[Script], Awaitable[tuple[Run, list[Symptom]] | None]]


class Shrinker:
    """Looks for the simplest run that shows one symptom. `best` is the simplest so far."""

    def __init__(self, first: Occurrence, rerun: Rerun, runs: int) -> None:
        self.best = first
        self._rerun = rerun
        self._left = runs
        # By script that did not show it: the steps that its run came to.
        self._missed: dict[Script, set[str]] = {}
        # The picks that only lead to the step where it shows, or to that of another pick.
        self._leading = set[tuple[str, Slot]]()

    @property
    def cause(self) -> set[tuple[str, Slot]]:
        """Returns the slots whose values bring the symptom about."""
        return self.best.varied - self._leading

    async def shrink(self, shortcut: Script) -> None:
        """Takes a shorter route, drops needless picks, and then simplifies the numbers and texts.

        `shortcut` is the shortest known route to the step where the symptom shows.
        """
        if len(shortcut) < self.best.position:
            own = dict(self.best.run.script)
            way = tuple(
                (step, tuple({pick.slot: pick for pick in (*own.get(step, ()), *move)}.values()))
                for step, move in shortcut
            )
            await self._tries((*way, *self.best.run.script[self.best.position :]))
        while await self._drops_something():
            pass
        for at, pick in [(at, pick) for at, visit in enumerate(self.best.run.visits) for pick in visit.move]:
            if pick.tried.kind == "number":
                await self._nearer(at, pick)
            elif pick.tried.kind == "text":
                await self._shorter(at, pick)

    async def _drops_something(self) -> bool:
        """Tries to leave out one pick or one turn of a loop, and says whether the symptom stayed."""
        for script, dropped in self._smaller(self.best.run.script):
            if await self._tries(script, smaller=True):
                return True
            needed = {self.best.step, *(step for step, _ in self.best.varied)}
            if dropped and not needed <= self._missed.get(script, needed):
                self._leading.add(dropped)
        return False

    def _smaller(self, script: Script) -> Iterator[tuple[Script, tuple[str, Slot] | None]]:
        """Yields each script with one thing left out, and that thing's step and slot if it is a pick."""
        steps = [step for step, _ in script]
        for at, step in enumerate(steps):
            if step in steps[at + 1 :]:
                yield script[:at] + script[steps.index(step, at + 1) :], None
        for at, (step, move) in enumerate(script):
            if len(move) > 2:
                yield _with(script, at, ()), None
            for pick in move:
                yield _with(script, at, tuple(kept for kept in move if kept != pick)), (step, pick.slot)

    async def _nearer(self, at: int, pick: Pick) -> None:
        """Bisects between the usual number, which works, and the one that fails."""
        if at >= len(self.best.run.visits) or pick not in (visit := self.best.run.visits[at]).move:
            return
        step, usual = (
            step_size(fields_of(visit.asks[pick.slot[0]])[pick.slot[1]]),
            usual_value(visit.usual, pick.slot),
        )
        good, bad = usual if is_number(usual) else 0, pick.tried.value
        # A fault at a limit is often at that one value.
        middle = tidy_number(bad - step if bad > good else bad + step) if abs(bad - good) > step else None
        while middle is not None and self._left > 0:
            if await self._swaps(at, pick.at(middle)):
                bad = middle
            else:
                good = middle
            middle = between(good, bad, step)

    async def _shorter(self, at: int, pick: Pick) -> None:
        """Looks for one odd character, or else the shortest start of a text, that still fails."""
        text = pick.tried.value
        for odd in [
            character
            for character in dict.fromkeys(text)
            if not (character.isascii() and character.isalnum())
        ][:8]:
            if len(text) > 1 and await self._swaps(at, pick.at(odd)):
                return
        good, bad = 0, len(text)
        while (middle := between(good, bad, 1)) is not None and self._left > 0:
            if await self._swaps(at, pick.at(text[: int(middle)])):
                bad = int(middle)
            else:
                good = int(middle)

    async def _swaps(self, at: int, pick: Pick) -> bool:
        """Tries the best run with one pick replaced, and says whether the symptom stayed."""
        script = self.best.run.script
        if at >= len(script):
            return False
        return await self._tries(
            _with(script, at, tuple(pick if old.slot == pick.slot else old for old in script[at][1]))
        )

    async def _tries(self, script: Script, smaller: bool = False) -> bool:
        """Runs a script, and says whether it became `best`: it shows the symptom and is no larger."""
        if script in self._missed or self._left <= 0:
            return False
        self._left -= 1
        if not (made := await self._rerun(script)):
            self._left = 0
            return False
        for shown in (
            Occurrence(made[0], symptom) for symptom in made[1] if symptom.resembles(self.best.symptom)
        ):
            if shown.size < self.best.size or (shown.size == self.best.size and not smaller):
                self.best = shown
                return True
        self._missed[script] = {visit.step for visit in made[0].visits}
        return False


def between(one: float, other: float, step: float) -> float | None:
    """Returns the next number to try in a bisection between these two, or None when they are neighbours."""
    low, high = sorted((one, other))
    if step < 1 and high - low <= 1:
        # Thresholds lie at round numbers, so only which side has the round one is left to learn.
        return tidy_number(low + step) if low == int(low) and high == low + 1 else None
    step = max(step, 1)
    middle = tidy_number((low + high) // (2 * step) * step)
    middle = middle if middle > low else tidy_number(middle + step)
    return middle if low < middle < high else None


def _with(script: Script, at: int, move: tuple[Pick, ...]) -> Script:
    """Returns the script with another move at that position."""
    return (*script[:at], (script[at][0], move), *script[at + 1 :])


@dataclass(frozen=True)
class KnownFault:
    """A fault that has been reported, with what is needed to recognise it in later runs."""

    symptom: Symptom
    step: str
    cause: set[tuple[str, Slot]]

    def explains(self, shown: Occurrence) -> bool:
        """Says whether an occurrence is this same fault again.

        An SDK may reply to every exception in the same words. Without a traceback, the answers that led to
        each crash have to tell them apart.
        """
        if not self.symptom.resembles(shown.symptom):
            return self.symptom.includes(shown.symptom)
        if self.symptom.from_lint or (self.symptom.raised and shown.symptom.raised):
            return True
        return self.cause <= shown.varied if self.cause else self.step == shown.step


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

    def add(self, verdict: Verdict, runs: Sequence[Run], name: str, case: Case | None = None) -> Finding:
        """Adds the fault that a try has found, and gives its finding."""
        assert verdict.rule
        round = verdict.round or (runs[-1].last if runs else None)
        finding = verdict.rule.finding(Breach(verdict.sentence), round.id if round else "")
        finding = replace(
            finding,
            severity=verdict.severity or finding.severity,
            remedy=verdict.remedy or finding.remedy,
        )
        self._add(finding, verdict.place, runs, name, case, verdict.of_server)
        return finding

    def add_of_lists(self, finding: Finding, name: str) -> None:
        """Adds a lint finding in the server's lists, which is a fault of the whole server."""
        # The pointer is left out, as it changes with the order of the list.
        self._add(finding, finding.message, (), name, None, of_server=True)

    def add_symptom(
        self, shown: Occurrence, name: str, case: Case | None, cause: Collection[tuple[str, Slot]]
    ) -> None:
        """Adds a crash, a hang or a finding of lint. `cause` has the answers that bring it about."""
        run, symptom = shown.run, shown.symptom
        step = run.visits[shown.position]
        if symptom.raised:
            # A line number moves with every edit, so only a second crash in the same function goes by it.
            is_first = self._crashes.setdefault(symptom.in_function, symptom.raised) == symptom.raised
            place = symptom.in_function if is_first else symptom.raised
        elif symptom.from_lint:
            place = symptom.signature
        elif run.made_by:
            # Answers and state are read by different code, so each may have a crash of its own.
            varies_state = name.startswith(("state", "other", "second"))
            place = f"{symptom.signature} {'valid' if run.valid else varies_state}"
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
        """Adds a fault to the report, or merges it into the known one with its id, and returns that.

        The id is a hash of the tool, the rule and `place`, so it is the same in every check.
        """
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
    """Returns a line for each round of these calls, in the order in which they were sent."""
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
