"""What a check found. It holds plain values only, so that it can be stored and printed."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import lru_cache
from typing import Literal, TypeAlias

from inspector.lines import counted
from inspector.protocol.model import Finding, Severity
from inspector.protocol.summary import Badge
from inspector.store import Store
from inspector.store.rows import from_text, to_text

ClientStatus: TypeAlias = Literal["works", "degraded", "fails", "unknown"]

_BADGES: dict[ClientStatus, Badge] = {
    "works": Badge("works", "ok"),
    "degraded": Badge("degraded", "ask"),
    "fails": Badge("fails", "bad"),
    "unknown": Badge("unknown", ""),
}


@dataclass(frozen=True)
class Cell:
    """How one call came out in one client: a cell in the table of clients."""

    name: str
    # The client's title and version.
    label: str
    status: ClientStatus
    # It quotes no reply, so it can go into a README.
    reason: str
    remedy: str = ""
    # The last round of the branch that shows it; empty when nothing was sent.
    evidence: str = ""
    # The facts that it follows from, and a citation of each of their sources.
    facts: tuple[str, ...] = ()
    sources: tuple[str, ...] = ()
    # How the run ended, in the server's words.
    ending: str = ""
    # The user asked for this client by name, so its failure is an error.
    named: bool = False

    @property
    def is_error(self) -> bool:
        return self.named and self.status == "fails"

    @property
    def message(self) -> str:
        return f"{self.reason} {self.ending}".strip()

    @property
    def badge(self) -> Badge:
        return _BADGES[self.status]


TryStatus: TypeAlias = Literal["error", "warning", "info", "passed", "not judged"]
Compatibility: TypeAlias = Literal["native", "bridged", "guidance", "fails", "no questions"]
# `stopped`: the run went no further, as at a URL or in a loop with no end.
Outcome: TypeAlias = Literal["result", "refusal", "fault", "stopped"]
Action: TypeAlias = Literal["accept", "decline", "cancel"]
Coverage: TypeAlias = Literal[
    "tested", "read-only", "mostly not judged", "never asked", "not reached", "not run"
]
Command: TypeAlias = Literal["check", "explore"]

GOOD_RUN = "good-run"
REPEAT = "repeat"
# The name of the result that stands for the search through valid input.
EVERY_PATH = "explore"
# Where every run begins: the call, with its arguments.
START = "start"
SEVERITIES: tuple[Severity, ...] = ("error", "warning", "info")
TONES: dict[Outcome, str] = {"result": "ok", "refusal": "ask", "fault": "bad", "stopped": "faint"}
UNWATCHED = "The server's data was not watched, so only its replies were judged. Name a probe to see more."

NOTHING_SEEN = (
    "No change was seen, even after a yes, so only its replies were judged. "
    "For data outside the server's folder, use spans or a probe."
)


@dataclass(frozen=True)
class Step:
    """A question on the map, or several that come in one round."""

    id: str
    name: str
    # As it was first worded.
    text: str


@dataclass(frozen=True)
class Ending:
    """One way in which runs end."""

    id: str
    outcome: Outcome
    text: str


@dataclass
class Edge:
    """An arrow on the map: the answers that lead from a step to another, or to an ending."""

    source: str
    target: str
    action: Action
    # The last round of a branch that takes it, and the round of that branch which carries the answer.
    evidence: str
    round_id: str
    label: str = ""
    # One of the user's traces takes it.
    covered: bool = False
    # What it changes in the server's data.
    effect: str = ""
    # The rules of the faults that show here.
    rules: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class TryResult:
    """How one try came out."""

    name: str
    detail: str
    # The round of the good run that it is about; 0 for the whole call.
    round: int
    sentence: str
    judged: bool = True
    findings: tuple[Finding, ...] = ()
    # The round that shows it; empty when nothing was sent.
    evidence: str = ""
    # It was not judged because no connection could be made, or no reply came.
    unreachable: bool = False
    # It was not made because it needs something that the user may give, such as a second identity.
    optional: bool = False
    # Those of its findings that the project accepts. They count as `info`.
    accepted: tuple[Finding, ...] = ()

    def fails(self, strict: bool) -> bool:
        return self.verdict == "error" or (strict and self.verdict == "warning")

    @property
    def place(self) -> str:
        """Names the try and its round, as in: Round 2, wrong-type (age = "x")."""
        label = f"{self.name} ({self.detail})" if self.detail else self.name
        return f"Round {self.round}, {label}" if self.round else label

    @property
    def verdict(self) -> TryStatus:
        severities = {"info" if finding in self.accepted else finding.severity for finding in self.findings}
        if severities & {"error", "warning"}:
            return "error" if "error" in severities else "warning"
        return "not judged" if not self.judged else "info" if severities else "passed"


@dataclass(frozen=True)
class StoryLine:
    """One round of the calls that show a fault."""

    # Such as “2”, or “B 2” where there are several calls.
    label: str
    round_id: str
    sent: str
    got: str
    changes: tuple[str, ...] = ()
    guilty: bool = False


@dataclass
class Fault:
    """One bug, reported once however many runs show it."""

    # It is the same in every check of the same bug.
    id: str
    finding: Finding
    title: str
    # Why it matters.
    why: str = ""
    # The try that first showed it, and what that varied.
    try_name: str = EVERY_PATH
    detail: str = ""
    # The number of the round that it is about; 0 for the server's lists.
    round: int = 0
    # The last round of the run that shows it.
    evidence: str = ""
    # Each step on the way, with what was answered.
    path: str = ""
    story: tuple[StoryLine, ...] = ()
    # For a fault of the whole server: the other tools that show it too.
    also_in: list[str] = field(default_factory=list)
    # The last rounds of the calls in its story, and of the other runs that show it.
    leaves: tuple[str, ...] = ()
    repeats: list[str] = field(default_factory=list)
    # The other tools that it takes to show it.
    helpers: tuple[str, ...] = ()
    # Only the search through all valid values got to it.
    needs_search: bool = False
    # The rounds at which a judge saw it.
    seen_at: list[str] = field(default_factory=list)
    # Why the project accepts it. Then it is listed, and does not fail.
    accepted: str = ""

    def fails(self, strict: bool) -> bool:
        severity = self.finding.severity
        return not self.accepted and (severity == "error" or (strict and severity == "warning"))


@dataclass(frozen=True)
class Origin:
    """Where the value of one argument came from."""

    name: str
    # The value as JSON text.
    value: str
    found: str

    def __str__(self) -> str:
        return f"{self.name} = {self.value} ({self.found})"


@dataclass
class Report:
    """What a check found in one tool, prompt or resource. It grows while the check runs."""

    target: str
    # The runs that show something are the branches of this conversation.
    conversation_id: str
    # The reports of one check share it. It is the `conversation_id` of the first.
    check_id: str = ""
    command: Command = "check"
    server_id: str = ""
    server_name: str = ""
    # When the check began, in ISO 8601, and how long all of it has taken.
    began: str = ""
    seconds: float = 0
    budget: int = 0
    seed: int = 0
    runs: int = 0
    # The check was not stopped, and is not still running.
    finished: bool = True
    # Every step has had all its tries.
    complete: bool = False
    # The names of all that was watched for changes.
    watched: list[str] = field(default_factory=list)
    arguments: list[Origin] = field(default_factory=list)
    results: list[TryResult] = field(default_factory=list)
    faults: list[Fault] = field(default_factory=list)
    # The tool says that it changes nothing.
    read_only: bool = False
    # Some call needed input, and some call got to a good end.
    asked: bool = False
    had_good_run: bool = False
    saw_changes: bool = False
    # Earlier runs used up the records that later ones needed.
    lacked_data: bool = False
    # What the server said when it could not be tested, and what would help.
    said: str = ""
    advice: str = ""
    steps: list[Step] = field(default_factory=list)
    endings: list[Ending] = field(default_factory=list)
    edges: list[Edge] = field(default_factory=list)
    # The last rounds of a few branches that together take every edge and every choice.
    suite: list[str] = field(default_factory=list)
    # The user's traces were compared with the edges.
    compared: bool = False
    # By revision.
    compatibility: dict[str, Compatibility] = field(default_factory=dict)
    # Empty unless the table of clients was asked for.
    clients: list[Cell] = field(default_factory=list)
    # What else a reader must know, each in a sentence.
    remarks: list[str] = field(default_factory=list)
    # Why it ended before its budget and its tries did.
    obstacle: str = ""
    unreachable: bool = False
    # In a whole check's first report: the reason for each accepted finding that did not occur, by its id.
    no_longer_found: dict[str, str] = field(default_factory=dict)

    @property
    def coverage(self) -> Coverage:
        """Returns how far this tool was tested.

        It counts as tested if a decline or a cancel was sent, and at least half of its tries were judged.
        """
        if not self.runs:
            return "not run"
        if not self.had_good_run:
            return "not reached"
        if not self.asked:
            return "read-only" if self.read_only else "never asked"
        due = [result.judged for result in self._due]
        # Every other try is judged against the noes, so without any the rest shows little.
        noes = [result for result in self._due if result.name in ("decline", "cancel")]
        has_a_no = not noes or any(no.judged or no.evidence for no in noes)
        is_enough = sum(due) * 2 >= len(due) and has_a_no
        return "tested" if is_enough and (due or self.complete) else "mostly not judged"

    @property
    def was_varied(self) -> bool:
        """Says whether it asked and finished, and something was tried beyond that good run and its repeat."""
        has_searched = (
            self.complete or (self.command == "explore" and self.runs > 2)
        ) and not self.lacked_data
        is_judged = self.runs > 1 and any(result.judged for result in self._due)
        return self.asked and self.had_good_run and (is_judged or has_searched or bool(self.clients))

    @property
    def _due(self) -> list[TryResult]:
        """Returns the tries that vary the good run, and need nothing that the user has not given."""
        plain = (GOOD_RUN, REPEAT, EVERY_PATH)
        return [result for result in self.results if not result.optional and result.name not in plain]

    @property
    def shortfall(self) -> str:
        """Says why the tool does not count as tested, and what would help. It is empty if it does."""
        said = f" The server said: “{self.said}”" if self.said else ""
        due = self._due
        judged = sum(result.judged for result in due)
        reasons = Counter(result.sentence for result in due if not result.judged).most_common(1)
        sentences: dict[Coverage, str] = {
            "not run": f"No call was made. {self.obstacle}".strip(),
            "not reached": f"No call got to a good end in {counted(self.runs, 'run')}.{said}",
            "never asked": f"It asked nothing in {counted(self.runs, 'run')}.{said}",
            "mostly not judged": f"Only {judged} of {len(due)} tries were judged."
            + "".join(f" {reason}" for reason, _ in reasons),
        }
        return f"{sentences[self.coverage]} {self.advice}".strip() if self.coverage in sentences else ""

    @property
    def shown_by(self) -> list[str]:
        """Returns the ids of the rounds that this report gives as evidence."""
        parts: Sequence[TryResult | Cell | Edge | Fault] = (
            *self.results,
            *self.clients,
            *self.edges,
            *self.faults,
        )
        stories = (line.round_id for fault in self.faults for line in fault.story)
        return [*(part.evidence for part in parts), *stories]

    @property
    def size(self) -> str:
        """Describes the map's size, as in: 3 steps, 2 endings and 7 arrows in 40 runs."""
        steps, endings = counted(len(self.steps), "step"), counted(len(self.endings), "ending")
        return f"{steps}, {endings} and {counted(len(self.edges), 'arrow')} in {counted(self.runs, 'run')}"

    @property
    def notes(self) -> list[str]:
        """Returns what a reader must know before trusting a report without faults."""
        cut_short = "" if self.finished else "It was stopped before its end."
        if self.finished and self.had_good_run and not self.complete:
            used_up = f"The budget of {counted(self.budget, 'run')} ended before every step had its tries."
            cut_short = used_up if self.runs >= self.budget else "" if self.shortfall else self.advice
        is_blind = self.asked and self.had_good_run and not (self.saw_changes or self.read_only)
        unseen = UNWATCHED if not self.watched else NOTHING_SEEN * is_blind
        said = [unseen, self.shortfall, self.obstacle or cut_short, *self.remarks]
        return list(dict.fromkeys(filter(None, said)))

    @property
    def badge(self) -> Badge:
        gap = Badge(self.coverage, "ask" if self.shortfall else "")
        tested = Badge("no faults", "ok") if self.finished else Badge("unfinished", "ask")
        clean = tested if self.coverage == "tested" else gap
        return _worst_of(self.faults, self.clients) or clean

    def evidence(self, round_id: str) -> str | None:
        """Returns the name of the branch through that round, as `mrtr show` takes it."""
        return f"{self.conversation_id}:{round_id}" if round_id else None


@dataclass(frozen=True)
class Summary:
    """The reports of one check, and what they come to together."""

    reports: Sequence[Report]

    @property
    def faults(self) -> list[tuple[Report, Fault]]:
        """Returns every fault, the worst first, and the accepted ones last."""
        found = [(report, fault) for report in self.reports for fault in report.faults]
        return sorted(
            found, key=lambda pair: (bool(pair[1].accepted), SEVERITIES.index(pair[1].finding.severity))
        )

    def accept(self, reasons: Mapping[str, str]) -> None:
        """Marks the faults of these ids as accepted, and no others. It changes the reports."""
        for _, fault in self.faults:
            fault.accepted = reasons.get(fault.id, "")
        seen = {
            (fault.finding.rule, at) for _, fault in self.faults if fault.accepted for at in fault.seen_at
        }
        seen -= {
            (fault.finding.rule, at) for _, fault in self.faults if not fault.accepted for at in fault.seen_at
        }
        for report in self.reports:
            for at, result in enumerate(report.results):
                accepted = tuple(found for found in result.findings if (found.rule, found.round_id) in seen)
                if accepted != result.accepted:
                    report.results[at] = replace(result, accepted=accepted)

    @property
    def no_longer_found(self) -> dict[str, str]:
        return self.reports[0].no_longer_found if self.reports else {}

    @property
    def untested(self) -> list[Report]:
        """Returns the reports of the tools that were not tested. A read-only tool that never asks is none."""
        return [report for report in self.reports if report.shortfall]

    @property
    def tested(self) -> str:
        """Says how much was tested, as in: 7 of 8 tools tested in 412 runs."""
        tally, runs = Counter(report.coverage for report in self.reports), sum(r.runs for r in self.reports)
        readers = tally["read-only"] if tally["read-only"] < len(self.reports) else 0
        tools = counted(len(self.reports) - readers, "tool")
        besides = f", besides {counted(readers, 'read-only tool')}" if readers else ""
        return f"{tally['tested']} of {tools} tested in {counted(runs, 'run')}{besides}"

    @property
    def found(self) -> str:
        """Counts the errors and warnings, as in: 3 errors and 1 warning. It is empty without any."""
        tally = Counter(fault.finding.severity for _, fault in self.faults if not fault.accepted)
        return " and ".join(counted(tally[name], name) for name in SEVERITIES[:2] if tally[name])

    @property
    def headline(self) -> str:
        """Returns the result in a few words. It is “No faults found” only if every tool was tested."""
        accepted = sum(bool(fault.accepted) for _, fault in self.faults)
        return self._verdict + (f", besides {counted(accepted, 'accepted finding')}" if accepted else "")

    @property
    def _verdict(self) -> str:
        if self.found:
            return self.found
        if self._fails_in_a_client:
            return "It fails in a client that you named"
        if all(report.coverage != "tested" for report in self.reports):
            return "Too little was tested" if self.tested_anything else "Nothing was tested"
        if not all(report.finished for report in self.reports):
            return "Not finished, and no finding so far"
        if not self.untested:
            ran_out = any(report.runs >= report.budget and not report.complete for report in self.reports)
            return "No faults found within the budget" if ran_out else "No faults found"
        return f"{counted(len(self.untested), 'tool')} not tested, and no finding in the rest"

    @property
    def badge(self) -> Badge:
        if len(self.reports) == 1:
            return self.reports[0].badge
        clean = (
            Badge(f"{len(self.untested)} not tested", "ask") if self.untested else Badge("no faults", "ok")
        )
        cells = [cell for report in self.reports for cell in report.clients]
        return _worst_of([fault for _, fault in self.faults], cells) or clean

    def outcome(self, strict: bool) -> Literal["passed", "failed", "unreachable"]:
        """Returns whether the check passed, failed, or could not reach the server.

        It fails for an error, for a tool whose every call failed, and if nothing was tested. With `strict`,
        it fails for a warning too.
        """
        if any(report.unreachable or any(r.unreachable for r in report.results) for report in self.reports):
            return "unreachable"
        faulty = any(fault.fails(strict) for _, fault in self.faults)
        unreached = any(report.coverage in ("not reached", "not run") for report in self.reports)
        return (
            "failed"
            if faulty or self._fails_in_a_client or unreached or not self.tested_anything
            else "passed"
        )

    @property
    def _fails_in_a_client(self) -> bool:
        return any(cell.is_error for report in self.reports for cell in report.clients)

    @property
    def tested_anything(self) -> bool:
        return any(report.was_varied for report in self.reports)


def _worst_of(faults: Sequence[Fault], cells: Sequence[Cell]) -> Badge | None:
    """Returns a badge that counts the errors, or else the warnings. It is None if there are neither."""
    tally = Counter(fault.finding.severity for fault in faults if not fault.accepted)
    tally["error"] += sum(cell.is_error for cell in cells)
    if tally["error"]:
        return Badge(counted(tally["error"], "error"), "bad")
    return Badge(counted(tally["warning"], "warning"), "ask") if tally["warning"] else None


async def save_reports(store: Store, reports: Sequence[Report]) -> None:
    await store.reports.save_checks(
        [(report.conversation_id, report.check_id, to_text(report)) for report in reports]
    )


def stored_report(store: Store, conversation_id: str) -> Report | None:
    """Returns the report whose runs are that conversation. Callers share it, so they must not change it."""
    return _read(text) if (text := store.reports.check(conversation_id)) else None


def stored_summary(store: Store, conversation_id: str) -> Summary | None:
    """Returns all the reports of the check to which that conversation belongs."""
    texts = store.reports.whole_check(conversation_id)
    return Summary([_read(text) for text in texts]) if texts else None


@lru_cache(maxsize=256)
def _read(text: str) -> Report:
    return from_text(Report, text)
