"""How each replayed branch came out, as text, JSON and JUnit. The JSON here is public."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from inspector.cli.choosing import CommandChoices
from inspector.cli.exits import Exit
from inspector.cli.junit import Case, Outcome
from inspector.cli.replay.differences import Line, difference_json, difference_lines, plain
from inspector.protocol.model import Ask
from inspector.protocol.reading import outcome
from inspector.protocol.summary import branch_label, clip, question
from inspector.protocol.wire.jsontext import ABSENT, Json, JsonObject, dump, parse
from inspector.replay.comparison import Difference
from inspector.replay.replay import Replayed
from inspector.secrets.masking import Masker
from inspector.secrets.names import looks_secret

_TONES = {
    "passed": "ok",
    "updated": "ok",
    "differs": "bad",
    "unanswered": "bad",
    "broken": "bad",
    "skipped": "ask",
}
_JUNIT_OUTCOMES: dict[str, Outcome] = {"broken": "error", "skipped": "skipped"}


@dataclass(frozen=True)
class Unanswered:
    ask: Ask
    way_out: str
    nearest: tuple[Ask, ...]


@dataclass(frozen=True)
class Verdict:
    trace: str
    branch: str
    # A key of _TONES.
    status: str
    sentence: str
    differences: tuple[Difference, ...] = ()
    notes: tuple[str, ...] = ()
    unanswered: tuple[Unanswered, ...] = ()
    # The stored replay.
    id: str | None = None
    seconds: float = 0.0


def verdict_of(trace: str, result: Replayed, choices: CommandChoices, seconds: float) -> Verdict:
    label, comparison, live = branch_label(result.original), result.comparison, result.live
    if result.status == "skipped" or not (comparison and live):
        return Verdict(trace, label, "skipped", result.skipped, id=live.conversation.id if live else None)
    differences, sentence = comparison.differences, comparison.verdict
    if result.misses or result.capped:
        # That it stopped early says nothing about the server.
        differences = [each for row in comparison.rows if row.kind != "ending" for each in row.differences]
        why = (
            f"was the last: the limit of {len(live.rounds)} rounds was reached. Raise it with --max-rounds"
            if result.capped
            else "has a question that the recording cannot answer"
        )
        differences.append(Difference(f"round {len(live.rounds)} {why}", len(live.rounds)))
        sentence = differences[0].sentence
    elif result.status == "broken":
        sentence = outcome(live.leaf).problem
    masker = Masker((name if looks_secret(name) else "secret", text) for name, text in choices.secrets)
    return Verdict(
        trace,
        label,
        result.status,
        masker.hide_text(sentence),
        tuple(
            replace(d, before=_hidden(d.before, masker), after=_hidden(d.after, masker)) for d in differences
        ),
        tuple(map(masker.hide_text, comparison.notes)),
        tuple(
            Unanswered(
                replace(miss.ask, params=_hidden(miss.ask.params, masker)),
                masker.hide_text(choices.way_out(miss)),
                tuple(each.ask for each in miss.nearest),
            )
            for miss in result.misses
        ),
        live.conversation.id,
        seconds,
    )


def exit_code(verdicts: Sequence[Verdict]) -> Exit:
    statuses = {each.status for each in verdicts}
    if "broken" in statuses:
        return Exit.UNREACHABLE
    return Exit.NOT_COMPLETE if statuses & {"differs", "unanswered"} or statuses <= {"skipped"} else Exit.OK


def heading(verdict: Verdict) -> Line:
    return (f"{verdict.status:11}", _TONES[verdict.status]), verdict.branch, (f"  {verdict.trace}", "faint")


def details(verdict: Verdict) -> Iterator[Line]:
    if verdict.status in ("skipped", "broken"):
        yield (_indented(verdict.sentence, "  "),)
    else:
        yield from difference_lines(verdict.differences)
    for each in verdict.unanswered:
        yield ((_indented(each.way_out, "    "), "ask"),)
        for ask in each.nearest:
            yield (f"      Nearest in the recording: “{clip(ask.key, 80)}”: {clip(question(ask), 200)}",)
    yield from difference_lines((), verdict.notes)
    if verdict.id and verdict.status in ("differs", "unanswered", "broken"):
        yield ((f"  To see the run: mrtr show {verdict.id}", "faint"),)


def totals(verdicts: Sequence[Verdict]) -> str:
    counts = Counter(each.status for each in verdicts)
    parts = ", ".join(f"{counts[status]} {status}" for status in _TONES if counts[status])
    nothing = " Nothing was tested." if counts.keys() == {"skipped"} else ""
    return f"{len(verdicts)} branch{'' if len(verdicts) == 1 else 'es'}: {parts}.{nothing}"


def verdicts_json(verdicts: Sequence[Verdict]) -> JsonObject:
    differences = [
        difference_json(difference) | {"trace": each.trace, "branch": each.branch}
        for each in verdicts
        for difference in each.differences
    ]
    return {"differences": differences, "branches": list(map(_branch_json, verdicts))}


def junit_case(verdict: Verdict) -> Case:
    case = Case(verdict.trace, verdict.branch, "passed", "", plain(list(details(verdict))), verdict.seconds)
    if verdict.status in ("passed", "updated"):
        return case
    kind = _JUNIT_OUTCOMES.get(verdict.status, "failure")
    return replace(case, outcome=kind, message=verdict.sentence)


def _branch_json(verdict: Verdict) -> JsonObject:
    return {name: getattr(verdict, name) for name in ("trace", "branch", "status", "id")} | {
        "message": verdict.sentence,
        "differences": list(map(difference_json, verdict.differences)),
        "notes": list(verdict.notes),
        "unanswered": [
            _ask_json(each.ask) | {"nearest": list(map(_ask_json, each.nearest))}
            for each in verdict.unanswered
        ],
    }


def _ask_json(ask: Ask) -> JsonObject:
    return {"key": ask.key, "method": ask.method, "question": question(ask)}


def _hidden(value: Json, masker: Masker) -> Json:
    return value if value is ABSENT or not masker.secrets else parse(masker.hide(dump(value).encode()))


def _indented(text: str, margin: str) -> str:
    return margin + text.replace("\n", f"\n{margin}")
