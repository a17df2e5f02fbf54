"""Finds what differs from run to run, from a recording and replays of it."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime
from itertools import combinations
from typing import NamedTuple, TypeAlias

from inspector.answers.varying.shapes import (
    CHOICES,
    fits,
    is_about,
    is_clock,
    is_distinctive,
    is_stamped,
    is_time,
    may_vary,
    shape_of,
    tokens,
    without_stamps,
)
from inspector.answers.varying.spots import Spot, words_across_runs
from inspector.answers.varying.spots import spots as spots_of
from inspector.answers.varying.values import Values, choices_in
from inspector.protocol.model import Conversation, Placeholder
from inspector.protocol.wire.jsontext import as_object, dump
from inspector.replay.comparison import Comparison, Part, compare_branches
from inspector.replay.links import texts_in, topic
from inspector.secrets.marks import has_mark
from inspector.secrets.redaction import hider

_DAY_SECONDS = 86_400
_LONGEST_WRAPPING = 200
# Where an id may begin or end inside a longer word.
_EDGE = re.compile(r"^|$|(?<=[_.-])|(?=[_.-])|(?<=\D)(?=\d)|(?<=\d)(?=\D)")

# The replays of one branch: two, and a third where there were doubts.
Runs: TypeAlias = Sequence[Comparison]


@dataclass(frozen=True, eq=False)
class _Sighting:
    """One word of the recording, with what each replay had in its place."""

    conversation: Conversation
    spot: Spot
    nows: tuple[str, ...]
    sent: bool
    at: datetime
    # What stood there in the run that settles doubts, if there was one.
    out_of_step: str | None = None


@dataclass
class _Group:
    """The sightings of one value."""

    sightings: list[_Sighting] = field(default_factory=list)

    @property
    def first(self) -> _Sighting:
        return self.sightings[0]


class _Wrapping(NamedTuple):
    """A word that holds another value in every run, as `order-7.pdf` holds the 7 of `Order 7`."""

    outer: _Group
    inner: _Group
    before: str
    after: str


class PossibleLink(NamedTuple):
    """A value that a call sends, which an earlier call's reply held, and which is not linked."""

    giver: Conversation
    given: Spot
    taker: Conversation
    sent: Spot


def learn(conversations: Sequence[Conversation], runs: Sequence[Runs]) -> dict[str, tuple[Placeholder, ...]]:
    """By conversation id, all its placeholders: those that it had, and the new ones.

    Takes a scenario's conversations in order, and the replays of each branch.
    """
    varies = {call.id: list(call.varies) for call in conversations}
    names = {placeholder.name for call in conversations for placeholder in call.varies}
    groups = []
    for alike in _by_text(conversations, runs):
        for group in _groups(alike):
            _add(group, alike, varies, names)
            groups.append(group)
    wrappings = list(_wrappings(groups))
    hide = hider(conversations if wrappings else [])
    # An export puts one mark for a secret word, and a mark has no parts.
    for wrapping in (found for found in wrappings if not has_mark(hide(found.outer.first.spot.was))):
        _tie(wrapping, varies)
    for call in conversations:
        lists = dict.fromkeys(name for own in _runs_of(call, runs) for name in _changing_lists(own[:2]))
        known = {placeholder.was for placeholder in call.varies if placeholder.shape == CHOICES}
        for name in (name for name in lists if name not in known):
            varies[call.id].append(Placeholder(_free(f"{name}_choices", names), name, CHOICES))
    return {id: tuple(found) for id, found in varies.items()}


def doubts(
    conversations: Sequence[Conversation], runs: Sequence[Runs]
) -> list[tuple[Conversation, Conversation]]:
    """Finds the short numbers that were equal in two replies in every run, and gives those replies' calls.

    Such a pair may be one id, or two counters that move in step. Only a further run can tell.
    """
    groups = [group for alike in _by_text(conversations, runs) for group in _groups(alike)]
    pairs = [(group.first, sighting) for group in groups for sighting in group.sightings if not sighting.sent]
    pairs += [(wrapping.inner.first, wrapping.outer.first) for wrapping in _wrappings(groups)]
    return [
        (first.conversation, other.conversation)
        for first, other in pairs
        if fits("number", first.spot.was)
        and not (is_distinctive(first.spot.was) or is_clock(shape_of(first.nows)))
        and (first.conversation is not other.conversation or _last_word(first) != _last_word(other))
        and not Values(other.conversation.varies).at(other.spot)
    ]


def possible_links(conversations: Sequence[Conversation]) -> list[PossibleLink]:
    """Lists what a person can link by hand, in a scenario's conversations, which come in order."""
    found: dict[tuple[str, str, str, tuple[str, ...]], PossibleLink] = {}
    told: dict[str, list[tuple[Conversation, Spot]]] = {}
    for call in conversations:
        replies, sent = _words_of(call)
        # A plain word counts only as a whole value, and not as part of a sentence.
        wholes = {word for text in _sent_texts(call) if len(text.split()) == 1 for word in tokens(text)}
        values = Values(call.varies)
        for spot in (spot for spot in sent if may_vary(spot.was) or spot.was in wholes):
            own, givers = values.at(spot), told.get(spot.was, [])
            theirs = (Values(giver.varies).at(given) for giver, given in givers)
            if not (own and any(other and other.name == own.name for other in theirs)):
                for giver, given in givers:
                    key = (giver.id, call.id, spot.was, spot.lead)
                    found.setdefault(key, PossibleLink(giver, given, call, spot))
        for spot in replies:
            told.setdefault(spot.was, []).append((call, spot))
    return list(found.values())


def linked(link: PossibleLink, conversations: Sequence[Conversation]) -> dict[str, tuple[Placeholder, ...]]:
    """Gives the placeholders that the two calls have once they are linked, by conversation id."""
    was, names = link.sent.was, {placeholder.name for call in conversations for placeholder in call.varies}
    known = Values(link.giver.varies).at(link.given)
    shape = known.shape if known else shape_of([was])
    name = known.name if known else _free(_name([link.sent, link.given], shape), names)

    def with_link(call: Conversation, ours: list[Spot], others: list[Spot]) -> tuple[Placeholder, ...]:
        replaced = set(map(Values(call.varies).at, ours))
        added = Placeholder(name, was, shape, () if is_distinctive(was) else _leads(ours, others))
        return (*(placeholder for placeholder in call.varies if placeholder not in replaced), added)

    given, _ = _words_of(link.giver, was)
    echoes, sent = _words_of(link.taker, was)
    # If the call sends that word twice, nothing says which of them its reply repeats.
    unlinked = [spot for spot in sent if spot.lead != link.sent.lead]
    ours, others = ([link.sent], unlinked + echoes) if unlinked else ([link.sent, *echoes], [])
    beside = [spot for spot in given if spot.lead[-1:] != link.given.lead[-1:]]
    return {
        link.giver.id: link.giver.varies if known else with_link(link.giver, [link.given], beside),
        link.taker.id: with_link(link.taker, ours, others),
    }


def _parts_of(call: Conversation, sent: bool) -> list[Part]:
    """Results come before questions."""
    rows = (row for branch in call.branches() for row in reversed(compare_branches(branch, branch).rows))
    return [part for row in rows if row.is_sent is sent for part in row.parts]


def _sent_texts(call: Conversation) -> Iterator[str]:
    return texts_in([part.recorded for part in _parts_of(call, sent=True)])


def _words_of(call: Conversation, only: str = "") -> tuple[list[Spot], list[Spot]]:
    """Gives the words that the server wrote, and those of the arguments and answers that it was sent."""
    replies, sent = (
        [
            spot
            for part in _parts_of(call, side)
            for spot in spots_of(part.recorded)
            if spot.was == (only or spot.was)
        ]
        for side in (False, True)
    )
    # A member's name has its holder's path as its lead, so this leaves out the names of fields too.
    own = [
        spot
        for spot in sent
        if spot.lead[1:] and spot.lead not in (("params", "arguments"), ("params", "name"))
    ]
    return replies, own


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


def _last_word(sighting: _Sighting) -> str:
    return "".join(sighting.spot.lead[-1:]).casefold()


def _runs_of(call: Conversation, runs: Sequence[Runs]) -> list[Runs]:
    return [own for own in runs if own[0].recorded and own[0].recorded.conversation is call]


def _by_text(conversations: Sequence[Conversation], runs: Sequence[Runs]) -> list[list[_Sighting]]:
    """Gives the sightings of each recorded word."""
    found: dict[str, list[_Sighting]] = {}
    for call in conversations:
        for sighting in (sighting for own in _runs_of(call, runs) for sighting in _sightings(call, own)):
            found.setdefault(sighting.spot.was, []).append(sighting)
    return list(found.values())


def _paired(runs: Runs) -> Iterator[tuple[list[Part], bool]]:
    """Gives each part that the first two runs have, as every run has it, and whether the client sent it."""
    others = [{part.place: part for row in run.rows for part in row.parts} for run in runs[1:]]
    for row in runs[0].rows:
        for part in (part for part in row.parts if part.place in others[0]):
            yield [part, *(run[part.place] for run in others if part.place in run)], row.is_sent


def _sightings(conversation: Conversation, runs: Runs) -> Iterator[_Sighting]:
    at = (runs[0].recorded.leaf if runs[0].recorded else conversation.rounds[-1]).frames[-1].at
    for parts, sent in _paired(runs):
        reordered = [run.in_live_order(part) for run, part in zip(runs, parts, strict=False)]
        lives = [part.live for part in parts]
        for word in words_across_runs(parts[0].recorded, lives, parts[0].lead, reordered):
            nows = tuple(now for now in word.others[:2] if now is not None)
            # A third run that failed for some other reason says nothing.
            third = word.others[2] if word.varies and word.others[2:] else None
            yield _Sighting(conversation, word.spot, nows, sent, at, third if may_vary(third or "") else None)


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
    """Two words are one value if they were equal in every run."""
    here = any(other.conversation is sighting.conversation for other in group.sightings)
    if here and is_clock(shape_of(sighting.nows)):
        return True
    if not _holds(sighting, group.first):
        return False
    is_sent_on = any(
        other.sent and other.conversation is sighting.conversation and _holds(other, sighting)
        for other in varying
    )
    # Durations in two calls are often equal by chance, but not if each run has a new one.
    is_always_new = sighting.out_of_step not in sighting.nows and not is_clock(shape_of(sighting.nows))
    return here or is_sent_on or is_always_new


def _holds(outer: _Sighting, inner: _Sighting, before: str = "", after: str = "") -> bool:
    """Says whether, in every run, the one word was the other with this text around it."""
    if outer.out_of_step and inner.out_of_step and outer.out_of_step != before + inner.out_of_step + after:
        return False
    return outer.nows == tuple(before + now + after for now in inner.nows)


def _wrappings(groups: Sequence[_Group]) -> Iterator[_Wrapping]:
    values = [group for group in groups if not is_clock(shape_of(group.first.nows))]
    by_text: dict[str, list[_Group]] = {}
    for group in values:
        by_text.setdefault(group.first.spot.was, []).append(group)
    for outer in (group for group in values if len(group.first.spot.was) <= _LONGEST_WRAPPING):
        was = outer.first.spot.was
        found = (
            _Wrapping(outer, inner, was[:start], was[end:])
            for start, end in combinations(sorted({edge.start() for edge in _EDGE.finditer(was)}), 2)
            for inner in by_text.get(was[start:end], ())
            if inner.first.spot.was != was
            and _holds(outer.first, inner.first, was[:start], was[end:])
            and any(sighting.conversation is outer.first.conversation for sighting in inner.sightings)
        )
        # The shortest, as a longer one holds it too.
        yield from sorted(found, key=lambda wrapping: len(wrapping.inner.first.spot.was))[:1]


def _tie(wrapping: _Wrapping, varies: dict[str, list[Placeholder]]) -> None:
    """Gives the longer word the name of the value in it, so that both take one value in a run."""
    inner, shape = wrapping.inner.first, f"{wrapping.before}{{same}}{wrapping.after}"
    value = Values(varies[inner.conversation.id]).at(inner.spot)
    for sighting in wrapping.outer.sightings:
        listed = varies[sighting.conversation.id]
        if value and (own := Values(listed).at(sighting.spot)):
            listed[listed.index(own)] = replace(own, name=value.name, shape=shape)


def _is_id_member(spot: Spot) -> bool:
    return bool(spot.lead and topic(spot) and re.search("_id$|Id$", spot.lead[-1]))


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


def _changing_lists(runs: Runs) -> Iterator[str]:
    for parts, _ in _paired(runs):
        ours, theirs = (choices_in(as_object(part.live)) for part in parts)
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
    topics = ["_".join(about) for about in map(topic, spots) if about]
    return re.sub(r"\W", "_", (*members, *topics, prefix or "value")[0], flags=re.ASCII)[:40]


def _free(wanted: str, taken: set[str]) -> str:
    """Takes the name too."""
    stem = re.sub(r"[^\w-]", "_", wanted, flags=re.ASCII)[:56]
    name = next(
        name for n in range(1, len(taken) + 2) if (name := f"{stem}_{n}" if n > 1 else stem) not in taken
    )
    taken.add(name)
    return name
