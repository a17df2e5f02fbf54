"""Finds what differs from run to run, from a recording and two replays of it."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime

from inspector.answers.varying.choices import choices_in
from inspector.answers.varying.shapes import (
    CHOICES,
    fits,
    is_clock,
    is_distinctive,
    is_numeric,
    is_time,
    may_vary,
    shape_of,
)
from inspector.answers.varying.spots import Spot
from inspector.answers.varying.spots import spots as spots_of
from inspector.answers.varying.times import is_about, is_stamped, without_stamps
from inspector.answers.varying.values import Values
from inspector.protocol.model import Conversation, Placeholder
from inspector.protocol.wire.jsontext import as_object, dump
from inspector.replay.comparison import Comparison, Part
from inspector.secrets.marks import has_mark

_DAY_SECONDS = 86_400


@dataclass(frozen=True, eq=False)
class _Sighting:
    """One word of the recording, with what each replay had in its place."""

    conversation: Conversation
    spot: Spot
    nows: tuple[str, ...]
    sent: bool
    at: datetime
    # Which question, answer or ending it is in.
    place: str


@dataclass
class _Group:
    """The sightings of one value."""

    sightings: list[_Sighting] = field(default_factory=list)

    @property
    def first(self) -> _Sighting:
        return self.sightings[0]


def learn(
    conversations: Sequence[Conversation], runs: Sequence[tuple[Comparison, Comparison]]
) -> dict[str, tuple[Placeholder, ...]]:
    """By conversation id, all its placeholders: those that it had, and the new ones.

    Takes a scenario's conversations in order, and the two replays of each branch.
    """
    own = {
        each.id: [pair for pair in runs if pair[0].recorded and pair[0].recorded.conversation is each]
        for each in conversations
    }
    sightings = [
        found for each in conversations for pair in own[each.id] for found in _sightings(each, *pair)
    ]
    by_text: dict[str, list[_Sighting]] = {}
    for sighting in sightings:
        by_text.setdefault(sighting.spot.was, []).append(sighting)
    varies = {each.id: list(each.varies) for each in conversations}
    names = {placeholder.name for each in conversations for placeholder in each.varies}
    for alike in by_text.values():
        for group in _groups(alike):
            _add(group, alike, varies, names)
    for conversation in conversations:
        lists = dict.fromkeys(name for pair in own[conversation.id] for name in _changing_lists(*pair))
        known = {each.was for each in conversation.varies if each.shape == CHOICES}
        for name in (name for name in lists if name not in known):
            varies[conversation.id].append(Placeholder(_free(f"{name}_choices", names), name, CHOICES))
    return {id: tuple(found) for id, found in varies.items()}


def placeholder_for(spot: Spot, beside: Iterable[Spot], taken: Iterable[Placeholder]) -> Placeholder:
    """For one change that a person pointed at. `beside` has every word of that branch."""
    shape = shape_of([spot.was, spot.now or spot.was])
    others = [each for each in beside if each.was == spot.was and each.lead != spot.lead]
    after = (
        () if is_distinctive(spot.was) else _leads([spot], [each for each in others if each.now != spot.now])
    )
    return Placeholder(_free(_name([spot], shape), {each.name for each in taken}), spot.was, shape, after)


def with_new_leads(varies: Sequence[Placeholder], accepted: Comparison) -> tuple[Placeholder, ...]:
    """When a change is accepted, a value that now follows other words goes on varying there."""
    wider = {each.name: each.after for each in varies}
    for part in (part for row in accepted.rows if row.differences for part in row.parts):
        for placeholder, leads in _leads_now(part, accepted.values):
            wider[placeholder.name] = tuple(dict.fromkeys((*wider[placeholder.name], *leads)))
    return tuple(replace(each, after=wider[each.name]) for each in varies)


def _leads_now(part: Part, values: Values) -> Iterator[tuple[Placeholder, tuple[str, ...]]]:
    accepted = values.as_recorded(part.live, part.recorded)
    written = spots_of(accepted, part.recorded, part.lead)
    # The same word in the two texts, counted in order.
    kept: dict[str, list[Spot]] = {}
    for spot in reversed(written):
        kept.setdefault(spot.was, []).extend([spot] if spot.now == spot.was else [])
    for spot in spots_of(part.recorded, accepted, part.lead):
        if spot.now == spot.was and kept.get(spot.was):
            now, placeholder = kept[spot.was].pop(), values.at(spot)
            if placeholder and placeholder.after and values.at(now) is None:
                others = [each for each in written if each.was == now.was and each is not now]
                yield placeholder, _leads([now], others)


def looks_learnable(comparison: Comparison) -> bool:
    """Whether an id or a time is among its differences."""
    return any(
        spot.now not in (None, spot.was) and not comparison.values.at(spot) and _is_id_or_time(spot)
        for row in comparison.rows
        if row.differences
        for part in row.parts
        for spot in comparison.spots(part)
    )


def _is_id_or_time(spot: Spot) -> bool:
    if has_mark(spot.was) or not may_vary(spot.now or ""):
        return False
    named = bool(spot.lead) and re.search(r"(^|_)id$|Id$|ID$", spot.lead[-1]) is not None
    return named or is_distinctive(spot.was) or is_time(spot.was) or fits("unix time", spot.was)


def _paired(first: Comparison, second: Comparison) -> Iterator[tuple[Part, Part, bool]]:
    others = {part.place: part for row in second.rows for part in row.parts}
    for row in first.rows:
        yield from ((part, others[part.place], row.is_sent) for part in row.parts if part.place in others)


def _sightings(conversation: Conversation, first: Comparison, second: Comparison) -> Iterator[_Sighting]:
    at = (first.recorded.leaf if first.recorded else conversation.rounds[-1]).frames[-1].at
    for part, other, sent in _paired(first, second):
        theirs = dict(_numbered(second.spots(other)))
        for key, spot in _numbered(first.spots(part)):
            nows = (spot.now, theirs[key].now if key in theirs else None)
            seen = tuple(now for now in nows if now is not None)
            yield _Sighting(conversation, spot, seen, sent, at, part.place)


def _numbered(spots: Iterable[Spot]) -> Iterator[tuple[tuple[Spot, int], Spot]]:
    """Each under a key that does not depend on the run."""
    counts = Counter[Spot]()
    for spot in spots:
        counts[plain := spot._replace(now=None)] += 1
        yield (plain, counts[plain]), spot


def _varies(sighting: _Sighting, alike: Sequence[_Sighting]) -> bool:
    was, nows = sighting.spot.was, sighting.nows
    if len(nows) < 2 or sighting.spot.is_error_code:
        return False
    if nows[0] != nows[1]:
        return True
    if fits("unix time", was) and fits("unix time", nows[0]):
        return abs(float(was[:10]) - sighting.at.timestamp()) < _DAY_SECONDS
    if not is_time(was) and is_stamped(was, sighting.at):
        return not alike[0].sent and without_stamps(was) == without_stamps(nows[0])
    if sighting.sent or not (is_time(was) and is_time(nows[0])):
        return False
    # The clock may not have moved yet. A time that the user gave is only echoed.
    return nows[0] != was or (is_about(was, sighting.at) and not any(each.sent for each in alike))


def _groups(alike: Sequence[_Sighting]) -> list[_Group]:
    """Sorts the sightings of one text by the value that they are of."""
    varying = [each for each in alike if _varies(each, alike)]
    if varying and is_distinctive(varying[0].spot.was):
        return [_Group([*varying, *(each for each in alike if not _varies(each, alike))])]
    groups: list[_Group] = []
    for sighting in varying:
        home = next((group for group in groups if _belongs(sighting, group, varying)), None)
        if home is None:
            groups.append(home := _Group())
        home.sightings.append(sighting)
    return groups


def _belongs(sighting: _Sighting, group: _Group, varying: Sequence[_Sighting]) -> bool:
    """Two counters may move in step, so equal values are not enough."""
    here = any(each.conversation is sighting.conversation for each in group.sightings)
    if here and is_clock(shape_of(sighting.nows)):
        return True
    is_sent_on = any(
        each.sent and each.conversation is sighting.conversation and each.nows == sighting.nows
        for each in varying
    )
    topics = [each.spot for each in group.sightings if each.spot.topic]
    is_like = not topics or any(map(sighting.spot.is_like, topics))
    if is_numeric(sighting.spot.was) and (not is_like or _is_its_own_id(sighting, group, varying)):
        return False
    return sighting.nows == group.first.nows and (here or is_sent_on)


def _is_its_own_id(sighting: _Sighting, group: _Group, varying: Sequence[_Sighting]) -> bool:
    """In `{"id": 7, "order_id": 7}`, only the second is the order that was sent."""
    here = [each for each in varying if each.conversation is sighting.conversation]
    return (
        sighting.spot.lead[-1:] == ("id",)
        and not sighting.spot.topic
        and any(each.sent and each in group.sightings for each in here)
        and any(each.place == sighting.place and _is_id_member(each.spot) for each in here)
    )


def _is_id_member(spot: Spot) -> bool:
    return bool(spot.lead and spot.topic and re.search("_id$|Id$", spot.lead[-1]))


def _add(
    group: _Group, alike: Sequence[_Sighting], varies: dict[str, list[Placeholder]], names: set[str]
) -> None:
    was, spots = group.first.spot.was, [each.spot for each in group.sightings]
    known = next(
        filter(None, (Values(each.conversation.varies).at(each.spot) for each in group.sightings)), None
    )
    seen = [was, *(now for each in group.sightings if len(set(each.nows)) > 1 for now in each.nows)]
    shape = known.shape if known else shape_of([*seen, *group.first.nows])
    name = known.name if known else _free(_name(spots, shape), names)
    members = set(map(id, group.sightings))
    for conversation in dict.fromkeys(each.conversation for each in group.sightings):
        here = [each for each in alike if each.conversation is conversation]
        ours, others = (
            [each.spot for each in here if (id(each) in members) is want] for want in (True, False)
        )
        after = () if is_distinctive(was) else _leads(ours, others)
        listed = varies[conversation.id]
        covering = next(filter(None, map(Values(conversation.varies).at, ours)), None)
        if covering not in listed:
            listed.append(Placeholder(name, was, shape, after))
        elif covering:
            wider = tuple(dict.fromkeys((*covering.after, *after))) if covering.after else ()
            listed[listed.index(covering)] = replace(covering, name=name, after=wider)


def _leads(ours: Sequence[Spot], others: Sequence[Spot]) -> tuple[str, ...]:
    """For each of ours, the fewest words before it that none of the others has."""
    leads = []
    for spot in ours:
        endings = [" ".join(spot.lead[-count:]) for count in range(1, len(spot.lead) + 1)] or [""]
        leads.append(
            next((words for words in endings if not any(each.follows(words) for each in others)), endings[-1])
        )
    return tuple(dict.fromkeys(leads))


def _changing_lists(first: Comparison, second: Comparison) -> Iterator[str]:
    for part, other, _ in _paired(first, second):
        ours, theirs = (choices_in(as_object(each.live)) for each in (part, other))
        for name in (name for name in ours if name in theirs):
            values = [[dump(choice.value) for choice in choices[name]] for choices in (ours, theirs)]
            is_shuffled = values[0] != values[1] and sorted(values[0]) == sorted(values[1])
            if len(values[0]) != len(values[1]) or is_shuffled:
                yield name


def _name(spots: Sequence[Spot], shape: str) -> str:
    if is_clock(shape):
        return "time"
    prefix = shape.partition("{")[0].strip("_.-") if "{" in shape else ""
    members = [spot.lead[-1] for spot in spots if _is_id_member(spot)]
    topics = ["_".join(spot.topic) for spot in spots if spot.topic]
    return re.sub(r"\W", "_", (*members, *topics, prefix or "value")[0], flags=re.ASCII)[:40]


def _free(wanted: str, taken: set[str]) -> str:
    """Takes the name too."""
    stem = re.sub(r"[^\w-]", "_", wanted, flags=re.ASCII)[:56]
    name = next(
        name for n in range(1, len(taken) + 2) if (name := f"{stem}_{n}" if n > 1 else stem) not in taken
    )
    taken.add(name)
    return name
