"""Draws the map from the runs: their steps, their endings and the edges between them."""

import re
from collections import defaultdict
from collections.abc import Iterable
from typing import TypeAlias, get_args

from inspector.check.readings import described
from inspector.explore.labels import Seen, label_for
from inspector.explore.moves import Script, action_of
from inspector.explore.recognising import Steps, Wording, name_of, questions
from inspector.explore.report import START, Action, Edge, Ending, Map, Outcome, Step
from inspector.explore.symptoms import outcome_of
from inspector.explore.walking import Walk
from inspector.protocol.model import Branch
from inspector.protocol.reading import outcome, sent
from inspector.protocol.summary import clip, question, reply_text
from inspector.protocol.wire.jsontext import as_object

# More than this many after one step are taken for one ending with changing words.
_ENDINGS_ALIKE = 4
# It would be all that fits into a box.
_SDK_PREFIX = re.compile(r"^Error (executing|calling) tool \S+: ")

# An edge's source, target and action.
Link: TypeAlias = tuple[str, str, Action]


class Atlas:
    """Adds runs to a map. It holds what differs between them, and none of their rounds."""

    def __init__(self, found: Map) -> None:
        self._map = found
        self._ids = {START: START}
        self._wordings: dict[Ending, Wording] = {}
        # By the script of the run that first came to it.
        self._first_endings: dict[Script, Ending] = {}
        self._leads = set[str]()
        self._edges: dict[Link, Edge] = {}
        self._seen = defaultdict[Link, Seen](Seen)
        # By last round: the edges of each branch that may go into the suite.
        self._branches: dict[str, set[Link]] = {}

    def links(self, walk: Walk) -> list[Link]:
        """One for each hop. The steps and the ending are added if they are new."""
        for hop in walk.hops:
            if hop.step not in self._ids:
                step = Step(
                    f"s{len(self._ids)}", name_of(hop.asks), clip(" ".join(map(question, hop.asks)), 200)
                )
                self._ids[hop.step] = step.id
                self._map.steps.append(step)
        stops = [self._ids[hop.step] for hop in walk.hops]
        targets = [*stops[1:], self._ending(walk, stops[-1]).id]
        return list(zip(stops, targets, (action_of(hop.responses) for hop in walk.hops), strict=True))

    def add(self, walk: Walk, links: list[Link]) -> bool:
        """Says whether the run takes a new edge, and so has to be kept."""
        rounds, new = walk.branch.rounds, not all(link in self._edges for link in links)
        for at, (hop, link) in enumerate(zip(walk.hops, links, strict=True)):
            if link not in self._edges:
                self._edges[link] = Edge(*link, rounds[-1].id, rounds[min(hop.at, len(rounds) - 1)].id)
                self._map.edges.append(self._edges[link])
            self._seen[link].note(walk.hops[: at + 1])
        for round in rounds:
            if changed := walk.watch.changed.get(round.id):
                edge = self._edges[links[walk.hop_of(round.id)]]
                edge.effect = edge.effect or described(changed)
        if new:
            self._branches[rounds[-1].id] = set(links)
        return new

    def mark(self, link: Link, rule: str) -> None:
        if (edge := self._edges.get(link)) and rule not in edge.rules:
            edge.rules.append(rule)

    def refresh(self) -> None:
        """Brings up to date what depends on all the runs: the labels and the suite."""
        rivals = defaultdict[tuple[str, Action], list[Seen]](list)
        for link, edge in self._edges.items():
            rivals[edge.source, edge.action].append(self._seen[link])
        for link, edge in self._edges.items():
            told = label_for(self._seen[link], rivals[edge.source, edge.action], edge.action)
            edge.label = told or ("call" if edge.source == START else edge.action)
        self._map.edges.sort(key=lambda edge: get_args(Action).index(edge.action))
        left, suite = set(self._edges), set[str]()
        while left:
            best = max(self._branches, key=lambda leaf: len(self._branches[leaf] & left))
            suite.add(best)
            left -= self._branches[best]
        self._map.suite = [leaf for leaf in self._branches if leaf in suite]

    def compare(self, branches: Iterable[Branch], steps: Steps) -> None:
        """Marks the edges that these branches take. A round that was edited is no valid input."""
        self._map.compared = True
        for branch in branches:
            source, action = START, action_of([])
            for round in branch.rounds:
                if round.edits:
                    break
                if responses := as_object(sent(round).responses):
                    action = action_of(list(responses.values()))
                if asks := questions(round):
                    target = self._ids.get(steps.identity(asks), "")
                    self._cover((source, target, action))
                    source, action = target, "accept"
            else:
                if ending := self._known(outcome_of(branch.leaf), _wording(branch), source):
                    self._cover((source, ending.id, action))

    def _cover(self, link: Link) -> None:
        if link in self._edges:
            self._edges[link].covered = True

    def _ending(self, walk: Walk, source: str) -> Ending:
        kind = outcome_of(walk.branch.leaf)
        stop = walk.stop if kind == "stopped" else ""
        wording = Wording.of(stop, None) if stop else _wording(walk.branch)
        if (first := self._first_endings.get(walk.script)) and first.outcome == kind:
            self._leads |= self._wordings[first].leads_of_codes(wording)
        if not (ending := self._known(kind, wording, source)):
            ending = Ending(
                f"e{len(self._wordings) + 1}",
                kind,
                stop or clip(_SDK_PREFIX.sub("", reply_text(walk.branch.leaf), 1), 200),
            )
            self._wordings[ending], self._first_endings[walk.script] = wording, ending
            self._map.endings.append(ending)
        return ending

    def _known(self, kind: Outcome, wording: Wording, source: str) -> Ending | None:
        alike = [each for each in self._wordings if each.outcome == kind]
        targets = {target for start, target, _ in self._edges if start == source}
        near = [each for each in alike if each.id in targets]
        if same := next(
            (each for each in (*near, *alike) if wording.matches(self._wordings[each], self._leads)), None
        ):
            return same
        if len(near) < _ENDINGS_ALIKE:
            return None
        return max(near, key=lambda each: wording.likeness(self._wordings[each]))


def _wording(branch: Branch) -> Wording:
    # The sentence for a failure quotes whatever the server last logged.
    if failure := outcome(branch.leaf).failure:
        return Wording.of(failure, None)
    answers = [[sent(round).call.arguments, sent(round).responses] for round in branch.rounds]
    return Wording.of(reply_text(branch.leaf), answers)
