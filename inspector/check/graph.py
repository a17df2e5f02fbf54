"""Builds a tool's map from its runs: their steps, their endings, and the labelled edges between them."""

import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple, get_args

from inspector.answers.varying.shapes import may_vary
from inspector.answers.varying.wording import Pattern, Wording
from inspector.check.moves import Pick, Rank, Script, Slot, action_of, fields_of, usual_value
from inspector.check.report import START, Action, Edge, Ending, Outcome, Report, Step
from inspector.check.runs import KnownSteps, Run, Visit, outcome_of, questions, recorded_run
from inspector.client.changes.readings import described
from inspector.protocol.model import Branch
from inspector.protocol.reading import sent
from inspector.protocol.summary import clip, clip_json, question, reply_text
from inspector.protocol.wire.jsontext import ABSENT, Json, as_object, is_number
from inspector.schema.shapes import Node
from inspector.secrets.judging import looks_secret

# A reply that is free text would give every run an ending. Past this many, the map shows the likest.
_ENDINGS_PER_STEP = 8
# It would be all that fits into a box.
_SDK_PREFIX = re.compile(r"^Error (executing|calling) tool \S+: ")
_USUAL = "(usual)"
_SHOWN = 3


class EdgeKey(NamedTuple):
    """The identity of an edge. An edge that shows a fault is kept apart from one that does not."""

    source: str
    target: str
    action: Action
    fault: str = ""


class Graph:
    """Adds runs to the map in a report. It keeps only what tells the runs apart, and none of their rounds."""

    def __init__(self, report: Report) -> None:
        self._map = report
        self._ids = {START: START}
        self._patterns: dict[Ending, Pattern] = {}
        # By the script of the run that first came to it.
        self._first_endings: dict[Script, Ending] = {}
        self._edges: dict[EdgeKey, Edge] = {}
        self._seen = defaultdict[EdgeKey, _EdgeAnswers](_EdgeAnswers)
        # By last round: the edges and the choices of each branch that may go into the suite.
        self._branches: dict[str, set[EdgeKey | tuple[str, Pick]]] = {}
        self._covered = set[EdgeKey | tuple[str, Pick]]()

    def links(self, run: Run) -> list[EdgeKey]:
        """Returns the edge of each visit. The steps and the ending are added to the map if they are new."""
        for visit in run.visits:
            if visit.step not in self._ids:
                text = clip(" ".join(map(question, visit.asks)), 200)
                self._map.steps.append(step := Step(f"s{len(self._ids)}", visit.name, text))
                self._ids[visit.step] = step.id
        stops = [self._ids[visit.step] for visit in run.visits]
        targets = [*stops[1:], self._ending(run, stops[-1]).id]
        return [
            EdgeKey(*link)
            for link in zip(stops, targets, (visit.action for visit in run.visits), strict=True)
        ]

    def is_new(self, links: Sequence[EdgeKey]) -> bool:
        return not all(link in self._edges for link in links)

    def add(self, run: Run, links: Sequence[EdgeKey]) -> bool:
        """Adds a run's edges. Returns whether it took an edge or a choice that no other did, and so must be
        stored.
        """
        for at, (visit, link) in enumerate(zip(run.visits, links, strict=True)):
            if link not in self._edges:
                self._edges[link] = Edge(*link[:3], run.last.id, visit.round_id)
                self._map.edges.append(self._edges[link])
            self._seen[link].note(run.visits[: at + 1])
        for round_id, changes in run.changes.items():
            edge = self._edges[links[run.visit_before(round_id)]]
            edge.effect = edge.effect or described(changes)
        choices = (
            (visit.step, pick)
            for visit in run.visits
            for pick in visit.move
            if (pick.tried.kind, pick.tried.rank) == ("choice", Rank.CHOICE) and not may_vary(pick.text)
        )
        taken: set[EdgeKey | tuple[str, Pick]] = {*links, *choices}
        if taken <= self._covered:
            return False
        self._covered |= taken
        self._branches[run.last.id] = taken
        return True

    def mark(self, run: Run, round_id: str, rule: str) -> None:
        """Marks the edge on which a run shows a fault.

        If sound runs take that edge by another route, the faulty run gets an edge of its own.
        """
        links = self.links(run)
        link = links[position := run.visit_before(round_id)]
        if not (link in self._edges and self._edges[link].evidence == run.last.id):
            is_same_route = link in self._edges and self._seen[link].routes == {run.script[: position + 1]}
            if is_same_route:
                self._edges[link].evidence, self._edges[link].round_id = (
                    run.last.id,
                    run.visits[position].round_id,
                )
            else:
                link = links[position] = link._replace(fault=rule)
            self.add(run, links)
        self._branches.setdefault(run.last.id, set(links))
        if rule not in self._edges[link].rules:
            self._edges[link].rules.append(rule)

    def refresh(self) -> None:
        """Works out again what depends on all the runs: the edges' labels, and the branches of the suite."""
        rivals = defaultdict[tuple[str, Action], list[_EdgeAnswers]](list)
        for link in self._edges:
            rivals[link.source, link.action] += [] if link.fault else [self._seen[link]]
        for link, edge in self._edges.items():
            told = (
                self._seen[link].way
                if link.fault
                else _label_for(self._seen[link], rivals[link.source, link.action], link.action)
            )
            edge.label = told or ("call" if edge.source == START else edge.action)
        self._map.edges.sort(key=lambda edge: get_args(Action).index(edge.action))
        suite = {edge.evidence for edge in self._map.edges if edge.rules}
        left = self._covered.difference(*(self._branches[leaf] for leaf in suite))
        while left:
            best = max(self._branches, key=lambda leaf: len(self._branches[leaf] & left))
            suite.add(best)
            left -= self._branches[best]
        self._map.suite = [leaf for leaf in self._branches if leaf in suite]

    def compare(self, branches: Iterable[Branch], known_steps: KnownSteps) -> None:
        """Marks the edges that the user's branches take as covered. A branch counts up to its first edit."""
        self._map.compared = True
        for branch in branches:
            source, action = START, action_of([])
            for round in branch.rounds:
                if round.edits:
                    break
                if responses := as_object(sent(round).responses):
                    action = action_of(list(responses.values()))
                if asks := questions(round):
                    target = self._ids.get(known_steps.step_of(asks), "")
                    self._cover(EdgeKey(source, target, action))
                    source, action = target, "accept"
            else:
                if ending := self._known(
                    outcome_of(branch.leaf), recorded_run(branch).reply(branch.leaf), source
                ):
                    self._cover(EdgeKey(source, ending.id, action))

    def _cover(self, link: EdgeKey) -> None:
        if link in self._edges:
            self._edges[link].covered = True

    def _ending(self, run: Run, source: str) -> Ending:
        """Returns the ending that a run came to, and adds it to the map if it is new."""
        kind = outcome_of(run.last)
        stop = run.stop if kind == "stopped" else ""
        wording = Wording.of(stop) if stop else run.reply(run.last)
        first = self._first_endings.get(run.script)
        if first and first.outcome == kind and not self._patterns[first].resembles(wording):
            # The same answers show which words are new in every run.
            wider = Pattern([*self._patterns[first].samples, wording])
            self._patterns[first] = wider if wider.is_telling else self._patterns[first]
        if ending := self._known(kind, wording, source):
            return ending
        near = [ending for ending in self._endings_after(source) if ending.outcome == kind]
        if len(near) >= _ENDINGS_PER_STEP and not run.has_refusal:
            return max(
                near, key=lambda known: len({*wording.words} & {*self._patterns[known].samples[0].words})
            )
        text = stop or clip(_SDK_PREFIX.sub("", reply_text(run.last), 1), 200)
        self._map.endings.append(ending := Ending(f"e{len(self._patterns) + 1}", kind, text))
        self._patterns[ending], self._first_endings[run.script] = Pattern([wording]), ending
        return ending

    def _endings_after(self, source: str) -> list[Ending]:
        targets = {link.target for link in self._edges if link.source == source}
        return [ending for ending in self._patterns if ending.id in targets]

    def _known(self, kind: Outcome, wording: Wording, source: str) -> Ending | None:
        """Returns the known ending that resembles this reply. Those that follow `source` come first."""
        endings = dict.fromkeys((*self._endings_after(source), *self._patterns))
        return next(
            (
                ending
                for ending in endings
                if ending.outcome == kind and self._patterns[ending].resembles(wording)
            ),
            None,
        )


@dataclass
class _SlotValues:
    """The values that one slot had in the runs that took an edge."""

    numbers: set[float] = field(default_factory=set)
    others: dict[str, None] = field(default_factory=dict)

    def apart_from(self, other: "_SlotValues") -> bool:
        return not (self.numbers & other.numbers or self.others.keys() & other.others.keys())


class _EdgeAnswers:
    """The answers with which runs have taken one edge: those of its own step first, then earlier ones."""

    def __init__(self) -> None:
        self.slots: dict[tuple[str, Slot], _SlotValues] = {}
        self.step = ""
        # The steps that every one of those runs came by.
        self.always: set[str] | None = None
        # Up to two of their scripts, and what the first one answered.
        self.routes = set[Script]()
        self.way = ""

    def note(self, visits: Sequence[Visit]) -> None:
        """Adds the answers of one more run, from its visits up to this edge."""
        latest = {visit.step: visit for visit in visits}
        if len(self.routes) < 2:
            self.routes.add(tuple((visit.step, visit.move) for visit in visits))
        self.way = self.way or clip(", ".join(pick.label for visit in visits for pick in visit.move), 70)
        self.step, self.always = visits[-1].step, set(latest) & (self.always or set(latest))
        for step in dict.fromkeys(visit.step for visit in reversed(visits)):
            visit = latest[step]
            picked = {pick.slot: pick for pick in visit.move}
            for at, ask in enumerate(visit.asks):
                fields = fields_of(ask)
                for name in fields if ask.kind == "form" else [""]:
                    answers, pick = (
                        self.slots.setdefault((step, (at, name)), _SlotValues()),
                        picked.get((at, name)),
                    )
                    value = usual_value(visit.responses, (at, name))
                    listed = bool(name) and fields[name].shapes[0].kind in ("choice", "boolean")
                    if is_number(value) and not (listed or looks_secret(name)):
                        answers.numbers.add(value)
                    elif listed and value is not ABSENT:
                        answers.others[_shown(value, fields[name])] = None
                    else:
                        # The usual text may be the user's own.
                        answers.others[pick.tried.label if pick else _USUAL] = None


def _label_for(own: _EdgeAnswers, rivals: Sequence[_EdgeAnswers], action: Action) -> str:
    """Returns an edge's label: the answers that tell it from the other edges of its step.

    It is empty when the step has no other edge with this action, or when no single answer decides.
    """
    telling: dict[tuple[str, Slot], list[_SlotValues]] = {}
    for rival in (other for other in rivals if other is not own):
        shared = (key for key in own.slots if key in rival.slots and key[0] in (own.always or ()))
        # A no has no values of its own.
        given = (key for key in shared if action == "accept" or key[0] != own.step)
        if key := next((key for key in given if own.slots[key].apart_from(rival.slots[key])), None):
            telling.setdefault(key, []).append(rival.slots[key])
    said = (_said(key[1][1], own.slots[key], others) for key, others in telling.items())
    label = ", ".join(filter(None, said))
    earlier = label and all(step != own.step for step, _ in telling)
    return clip(f"{action}, after {label}" if earlier else label, 70)


def _shown(value: Json, field: Node) -> str:
    """Returns a value as a label shows it. A choice that is an id shows its title, if that is unique."""
    if not isinstance(value, str):
        return clip_json(value, 30)
    choices = [choice for shape in field.shapes for choice in shape.choices]
    title = next((choice.label for choice in choices if choice.value == value), "")
    return title if may_vary(value) and sum(choice.label == title for choice in choices) == 1 else value


def _said(name: str, own: _SlotValues, rivals: list[_SlotValues]) -> str:
    """Describes a field's values on one edge, against those on the other edges, as in: age ≥ 18."""
    if len(own.numbers) > 1:
        low, high = min(own.numbers), max(own.numbers)
        theirs = sorted(number for rival in rivals for number in rival.numbers)
        if within := [str(number) for number in theirs if low < number < high]:
            return f"{name} ≠ {_some(within)}"
        below, above = bool(theirs) and theirs[0] < low, bool(theirs) and theirs[-1] > high
        if below == above:
            return f"{low} ≤ {name} ≤ {high}"
        return f"{name} ≥ {low}" if below else f"{name} ≤ {high}"
    if _USUAL in own.others:
        return ""
    values = _some([*map(str, own.numbers), *own.others])
    return f"{name} = {values}" if name else values


def _some(values: list[str]) -> str:
    """Joins the first few values with bars."""
    return " | ".join(clip(value, 24) for value in values[:_SHOWN]) + (" | …" if values[_SHOWN:] else "")
