"""Finds what differs from run to run, from a recording and replays of it."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime
from itertools import combinations
from typing import NamedTuple, TypeAlias

from inspector.answers.varying.alignment import AlignedWord, aligned_words, words_across_runs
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
from inspector.answers.varying.values import Values, choices_in
from inspector.protocol.model import Conversation, Placeholder
from inspector.protocol.wire.jsontext import as_object, dump
from inspector.replay.comparison import Comparison, Part, compare_branches
from inspector.replay.links import strings_in, topic
from inspector.secrets.marks import has_mark
from inspector.secrets.redaction import hider

_DAY_SECONDS = 86_400
_LONGEST_WRAPPING = 200
# Where an id may begin or end inside a longer word.
_EDGE = re.compile(r"^|$|(?<=[_.-])|(?=[_.-])|(?<=\D)(?=\d)|(?<=\d)(?=\D)")

# The replays of one branch: two, and a third where there were doubts.
Runs: TypeAlias = Sequence[Comparison]


@dataclass(frozen=True, eq=False)
class _Occurrence:
    """One word of the recording, with what each replay had in its place."""

    conversation: Conversation
    word: AlignedWord
    # What the first two replays had in its place.
    nows: tuple[str, ...]
    sent: bool
    at: datetime
    # What stood there in the third replay, which is made only to settle `doubts`.
    in_third_run: str | None = None


@dataclass
class _Group:
    """The occurrences that are all of one value."""

    occurrences: list[_Occurrence] = field(default_factory=list)

    @property
    def first(self) -> _Occurrence:
        return self.occurrences[0]


class _Wrapping(NamedTuple):
    """A word that holds another value in every run, as `order-7.pdf` holds the 7 of `Order 7`."""

    outer: _Group
    inner: _Group
    before: str
    after: str


class PossibleLink(NamedTuple):
    """A value that a call sends, which an earlier call's reply held, and which is not linked."""

    giver: Conversation
    given: AlignedWord
    taker: Conversation
    sent: AlignedWord


def learn(conversations: Sequence[Conversation], runs: Sequence[Runs]) -> dict[str, tuple[Placeholder, ...]]:
    """Returns each conversation's placeholders by its id: those that it had, and the newly learned ones.

    It takes a scenario's conversations in order, and the replays of each branch.
    """
    varies = {call.id: list(call.varies) for call in conversations}
    names = {placeholder.name for call in conversations for placeholder in call.varies}
    groups = []
    for alike in _by_text(conversations, runs):
        for group in _groups(alike):
            _add_placeholder(group, alike, varies, names)
            groups.append(group)
    wrappings = list(_wrappings(groups))
    hide = hider(conversations if wrappings else [])
    # An export puts one mark for a secret word, and a mark has no parts.
    for wrapping in (found for found in wrappings if not has_mark(hide(found.outer.first.word.was))):
        _share_name(wrapping, varies)
    for call in conversations:
        lists = dict.fromkeys(name for own in _runs_of(call, runs) for name in _changing_lists(own[:2]))
        known = {placeholder.was for placeholder in call.varies if placeholder.shape == CHOICES}
        for name in (name for name in lists if name not in known):
            varies[call.id].append(Placeholder(_claim_name(f"{name}_choices", names), name, CHOICES))
    return {id: tuple(found) for id, found in varies.items()}


def doubts(
    conversations: Sequence[Conversation], runs: Sequence[Runs]
) -> list[tuple[Conversation, Conversation]]:
    """Returns the pairs of calls whose replies had an equal short number in every run.

    Such a number may be one id, or two counters that move in step. Only a further run can tell.
    """
    groups = [group for alike in _by_text(conversations, runs) for group in _groups(alike)]
    pairs = [
        (group.first, occurrence)
        for group in groups
        for occurrence in group.occurrences
        if not occurrence.sent
    ]
    pairs += [(wrapping.inner.first, wrapping.outer.first) for wrapping in _wrappings(groups)]
    return [
        (first.conversation, other.conversation)
        for first, other in pairs
        if fits("number", first.word.was)
        and not (is_distinctive(first.word.was) or is_clock(shape_of(first.nows)))
        and (first.conversation is not other.conversation or _last_word(first) != _last_word(other))
        and not Values(other.conversation.varies).at(other.word)
    ]


def possible_links(conversations: Sequence[Conversation]) -> list[PossibleLink]:
    """Lists what a person can link by hand, in a scenario's conversations, which come in order."""
    found: dict[tuple[str, str, str, tuple[str, ...]], PossibleLink] = {}
    told: dict[str, list[tuple[Conversation, AlignedWord]]] = {}
    for call in conversations:
        replies, sent = _words_of(call)
        # A plain word counts only as a whole value, and not as part of a sentence.
        wholes = {word for text in _sent_texts(call) if len(text.split()) == 1 for word in tokens(text)}
        values = Values(call.varies)
        for word in (word for word in sent if may_vary(word.was) or word.was in wholes):
            own, givers = values.at(word), told.get(word.was, [])
            theirs = (Values(giver.varies).at(given) for giver, given in givers)
            if not (own and any(other and other.name == own.name for other in theirs)):
                for giver, given in givers:
                    key = (giver.id, call.id, word.was, word.lead)
                    found.setdefault(key, PossibleLink(giver, given, call, word))
        for word in replies:
            told.setdefault(word.was, []).append((call, word))
    return list(found.values())


def linked(link: PossibleLink, conversations: Sequence[Conversation]) -> dict[str, tuple[Placeholder, ...]]:
    """Returns the placeholders that the two calls have once they are linked, by conversation id."""
    was, names = link.sent.was, {placeholder.name for call in conversations for placeholder in call.varies}
    known = Values(link.giver.varies).at(link.given)
    shape = known.shape if known else shape_of([was])
    name = known.name if known else _claim_name(_suggested_name([link.sent, link.given], shape), names)

    def with_link(
        call: Conversation, ours: list[AlignedWord], others: list[AlignedWord]
    ) -> tuple[Placeholder, ...]:
        replaced = set(map(Values(call.varies).at, ours))
        added = Placeholder(name, was, shape, () if is_distinctive(was) else _leads(ours, others))
        return (*(placeholder for placeholder in call.varies if placeholder not in replaced), added)

    given, _ = _words_of(link.giver, was)
    echoes, sent = _words_of(link.taker, was)
    # If the call sends that word twice, nothing says which of them its reply repeats.
    unlinked = [word for word in sent if word.lead != link.sent.lead]
    ours, others = ([link.sent], unlinked + echoes) if unlinked else ([link.sent, *echoes], [])
    beside = [word for word in given if word.lead[-1:] != link.given.lead[-1:]]
    return {
        link.giver.id: link.giver.varies if known else with_link(link.giver, [link.given], beside),
        link.taker.id: with_link(link.taker, ours, others),
    }


def _parts_of(call: Conversation, sent: bool) -> list[Part]:
    """Returns the parts that the client sent in a call, or those that it received. Results come first."""
    rows = (row for branch in call.branches() for row in reversed(compare_branches(branch, branch).rows))
    return [part for row in rows if row.is_sent is sent for part in row.parts]


def _sent_texts(call: Conversation) -> Iterator[str]:
    return strings_in([part.recorded for part in _parts_of(call, sent=True)])


def _words_of(call: Conversation, only: str = "") -> tuple[list[AlignedWord], list[AlignedWord]]:
    """Returns the words that the server wrote in a call, and those of its arguments and answers.

    With `only`, it returns just the occurrences of that word.
    """
    replies, sent = (
        [
            word
            for part in _parts_of(call, side)
            for word in aligned_words(part.recorded)
            if word.was == (only or word.was)
        ]
        for side in (False, True)
    )
    # A member's name has its holder's path as its lead, so this leaves out the names of fields too.
    own = [
        word
        for word in sent
        if word.lead[1:] and word.lead[0] != "method"
        if word.lead not in (("params", "arguments"), ("params", "name"))
    ]
    return replies, own


def placeholder_for(
    word: AlignedWord, beside: Iterable[AlignedWord], taken: Iterable[Placeholder]
) -> Placeholder:
    """Returns a placeholder for one changed word, with a name that is not `taken`.

    `beside` holds every word of the branch, so that the placeholder can be kept from covering an equal word
    elsewhere.
    """
    shape = shape_of([word.was, word.now or word.was])
    others = [other for other in beside if other.was == word.was and other.lead != word.lead]
    after = (
        ()
        if is_distinctive(word.was)
        else _leads([word], [other for other in others if other.now != word.now])
    )
    return Placeholder(
        _claim_name(_suggested_name([word], shape), {placeholder.name for placeholder in taken}),
        word.was,
        shape,
        after,
    )


def with_new_leads(varies: Sequence[Placeholder], accepted: Comparison) -> tuple[Placeholder, ...]:
    """Returns the placeholders as they must be once a comparison's differences are accepted.

    A value that now follows other words goes on varying there.
    """
    wider = {placeholder.name: placeholder.after for placeholder in varies}
    for part in (part for row in accepted.rows if row.differences for part in row.parts):
        for placeholder, leads in _leads_now(part, accepted.values):
            wider[placeholder.name] = tuple(dict.fromkeys((*wider[placeholder.name], *leads)))
    return tuple(replace(placeholder, after=wider[placeholder.name]) for placeholder in varies)


def _leads_now(part: Part, values: Values) -> Iterator[tuple[Placeholder, tuple[str, ...]]]:
    """Yields each placeholder whose word follows other words in the live part, with those words."""
    accepted = values.as_recorded(part.live, part.recorded)
    written = aligned_words(accepted, part.recorded, part.lead)
    # A word that is in both texts is paired with itself by order: first with first, and so on.
    kept: dict[str, list[AlignedWord]] = {}
    for word in reversed(written):
        kept.setdefault(word.was, []).extend([word] if word.now == word.was else [])
    for word in aligned_words(part.recorded, accepted, part.lead):
        if word.now == word.was and kept.get(word.was):
            now, placeholder = kept[word.was].pop(), values.at(word)
            if placeholder and placeholder.after and values.at(now) is None:
                others = [other for other in written if other.was == now.was and other is not now]
                yield placeholder, _leads([now], others)


def looks_learnable(comparison: Comparison) -> bool:
    """Says whether an id or a time is among a comparison's differences."""
    return any(
        word.now not in (None, word.was) and not comparison.values.at(word) and _is_id_or_time(word)
        for row in comparison.rows
        if row.differences
        for part in row.parts
        for word in comparison.aligned_words(part)
    )


def _is_id_or_time(word: AlignedWord) -> bool:
    if has_mark(word.was) or not may_vary(word.now or ""):
        return False
    named = bool(word.lead) and re.search(r"(^|_)id$|Id$|ID$", word.lead[-1]) is not None
    return named or is_distinctive(word.was) or is_time(word.was) or fits("unix time", word.was)


def _last_word(occurrence: _Occurrence) -> str:
    return "".join(occurrence.word.lead[-1:]).casefold()


def _runs_of(call: Conversation, runs: Sequence[Runs]) -> list[Runs]:
    return [own for own in runs if own[0].recorded and own[0].recorded.conversation is call]


def _by_text(conversations: Sequence[Conversation], runs: Sequence[Runs]) -> list[list[_Occurrence]]:
    """Returns the occurrences of the recorded words, grouped by their text."""
    found: dict[str, list[_Occurrence]] = {}
    for call in conversations:
        for occurrence in (
            occurrence for own in _runs_of(call, runs) for occurrence in _occurrences(call, own)
        ):
            found.setdefault(occurrence.word.was, []).append(occurrence)
    return list(found.values())


def _paired(runs: Runs) -> Iterator[tuple[list[Part], bool]]:
    """Yields each part that the first two runs have, as every run has it, and whether the client sent it."""
    others = [{part.place: part for row in run.rows for part in row.parts} for run in runs[1:]]
    for row in runs[0].rows:
        for part in (part for part in row.parts if part.place in others[0]):
            yield [part, *(run[part.place] for run in others if part.place in run)], row.is_sent


def _occurrences(conversation: Conversation, runs: Runs) -> Iterator[_Occurrence]:
    at = (runs[0].recorded.leaf if runs[0].recorded else conversation.rounds[-1]).frames[-1].at
    for parts, sent in _paired(runs):
        reordered = [run.in_live_order(part) for run, part in zip(runs, parts, strict=False)]
        lives = [part.live for part in parts]
        for seen in words_across_runs(parts[0].recorded, lives, parts[0].lead, reordered):
            nows = tuple(now for now in seen.others[:2] if now is not None)
            # A third run that failed for some other reason says nothing.
            third = seen.others[2] if seen.varies and seen.others[2:] else None
            yield _Occurrence(
                conversation, seen.word, nows, sent, at, third if may_vary(third or "") else None
            )


def _varies(occurrence: _Occurrence, alike: Sequence[_Occurrence]) -> bool:
    """Says whether a word differs between runs, or is a time that will. `alike` have the same text."""
    was, nows = occurrence.word.was, occurrence.nows
    if len(nows) < 2 or occurrence.word.is_error_code:
        return False
    if nows[0] != nows[1]:
        return True
    if fits("unix time", was) and fits("unix time", nows[0]):
        return abs(float(was[:10]) - occurrence.at.timestamp()) < _DAY_SECONDS
    if not is_time(was) and is_stamped(was, occurrence.at):
        return not alike[0].sent and without_stamps(was) == without_stamps(nows[0])
    if occurrence.sent or not (is_time(was) and is_time(nows[0])):
        return False
    # The clock may not have moved yet. A time that the user gave is only echoed.
    return nows[0] != was or (is_about(was, occurrence.at) and not any(other.sent for other in alike))


def _groups(alike: Sequence[_Occurrence]) -> list[_Group]:
    """Sorts the varying occurrences of one text into groups, one for each value that they stand for."""
    varying = [occurrence for occurrence in alike if _varies(occurrence, alike)]
    if varying and is_distinctive(varying[0].word.was):
        return [_Group([*varying, *(occurrence for occurrence in alike if not _varies(occurrence, alike))])]
    groups: list[_Group] = []
    for occurrence in varying:
        found = next((group for group in groups if _belongs(occurrence, group, varying)), None)
        if found is None:
            groups.append(found := _Group())
        found.occurrences.append(occurrence)
    return groups


def _belongs(occurrence: _Occurrence, group: _Group, varying: Sequence[_Occurrence]) -> bool:
    """Says whether an occurrence is of a group's value.

    They must have been equal in every run, except that two times in one call need not have been.
    """
    here = any(other.conversation is occurrence.conversation for other in group.occurrences)
    if here and is_clock(shape_of(occurrence.nows)):
        return True
    if not _holds(occurrence, group.first):
        return False
    is_sent_on = any(
        other.sent and other.conversation is occurrence.conversation and _holds(other, occurrence)
        for other in varying
    )
    # Durations in two calls are often equal by chance, but not if each run has a new one.
    is_always_new = occurrence.in_third_run not in occurrence.nows and not is_clock(shape_of(occurrence.nows))
    return here or is_sent_on or is_always_new


def _holds(outer: _Occurrence, inner: _Occurrence, before: str = "", after: str = "") -> bool:
    """Says whether, in every run, the one word was the other with this text around it."""
    if (
        outer.in_third_run
        and inner.in_third_run
        and outer.in_third_run != before + inner.in_third_run + after
    ):
        return False
    return outer.nows == tuple(before + now + after for now in inner.nows)


def _wrappings(groups: Sequence[_Group]) -> Iterator[_Wrapping]:
    """Yields each varying word that holds another varying value inside it."""
    values = [group for group in groups if not is_clock(shape_of(group.first.nows))]
    by_text: dict[str, list[_Group]] = {}
    for group in values:
        by_text.setdefault(group.first.word.was, []).append(group)
    for outer in (group for group in values if len(group.first.word.was) <= _LONGEST_WRAPPING):
        was = outer.first.word.was
        found = (
            _Wrapping(outer, inner, was[:start], was[end:])
            for start, end in combinations(sorted({edge.start() for edge in _EDGE.finditer(was)}), 2)
            for inner in by_text.get(was[start:end], ())
            if inner.first.word.was != was
            and _holds(outer.first, inner.first, was[:start], was[end:])
            and any(occurrence.conversation is outer.first.conversation for occurrence in inner.occurrences)
        )
        # Take the shortest inner value, as any longer one holds it too.
        yield from sorted(found, key=lambda wrapping: len(wrapping.inner.first.word.was))[:1]


def _share_name(wrapping: _Wrapping, varies: dict[str, list[Placeholder]]) -> None:
    """Gives the longer word the name of the value in it, so that both take one value in a run."""
    inner, shape = wrapping.inner.first, f"{wrapping.before}{{same}}{wrapping.after}"
    value = Values(varies[inner.conversation.id]).at(inner.word)
    for occurrence in wrapping.outer.occurrences:
        listed = varies[occurrence.conversation.id]
        if value and (own := Values(listed).at(occurrence.word)):
            listed[listed.index(own)] = replace(own, name=value.name, shape=shape)


def _is_id_member(word: AlignedWord) -> bool:
    return bool(word.lead and topic(word) and re.search("_id$|Id$", word.lead[-1]))


def _add_placeholder(
    group: _Group, alike: Sequence[_Occurrence], varies: dict[str, list[Placeholder]], names: set[str]
) -> None:
    """Adds a group's placeholder to each conversation that has its value, or widens the one there."""
    was, words = group.first.word.was, [occurrence.word for occurrence in group.occurrences]
    known = next(
        filter(
            None,
            (Values(occurrence.conversation.varies).at(occurrence.word) for occurrence in group.occurrences),
        ),
        None,
    )
    seen = [
        was,
        *(
            now
            for occurrence in group.occurrences
            if len(set(occurrence.nows)) > 1
            for now in occurrence.nows
        ),
    ]
    shape = known.shape if known else shape_of([*seen, *group.first.nows])
    name = known.name if known else _claim_name(_suggested_name(words, shape), names)
    members = set(map(id, group.occurrences))
    for conversation in dict.fromkeys(occurrence.conversation for occurrence in group.occurrences):
        here = [occurrence for occurrence in alike if occurrence.conversation is conversation]
        ours, others = (
            [occurrence.word for occurrence in here if (id(occurrence) in members) is want]
            for want in (True, False)
        )
        after = () if is_distinctive(was) else _leads(ours, others)
        listed = varies[conversation.id]
        covering = next(filter(None, map(Values(conversation.varies).at, ours)), None)
        if covering not in listed:
            listed.append(Placeholder(name, was, shape, after))
        elif covering:
            wider = tuple(dict.fromkeys((*covering.after, *after))) if covering.after else ()
            listed[listed.index(covering)] = replace(covering, name=name, after=wider)


def _leads(ours: Sequence[AlignedWord], others: Sequence[AlignedWord]) -> tuple[str, ...]:
    """Returns, for each of our words, the fewest words before it that none of the others follows."""
    leads = []
    for word in ours:
        endings = [" ".join(word.lead[-count:]) for count in range(1, len(word.lead) + 1)] or [""]
        leads.append(
            next(
                (words for words in endings if not any(other.follows(words) for other in others)), endings[-1]
            )
        )
    return tuple(dict.fromkeys(leads))


def _changing_lists(runs: Runs) -> Iterator[str]:
    """Yields the fields whose choices differ between two runs in their number or their order."""
    for parts, _ in _paired(runs):
        ours, theirs = (choices_in(as_object(part.live)) for part in parts)
        for name in (name for name in ours if name in theirs):
            values = [[dump(choice.value) for choice in choices[name]] for choices in (ours, theirs)]
            is_shuffled = values[0] != values[1] and sorted(values[0]) == sorted(values[1])
            if len(values[0]) != len(values[1]) or is_shuffled:
                yield name


def _suggested_name(words: Sequence[AlignedWord], shape: str) -> str:
    """Returns a name for a placeholder, from its member, its topic or the prefix of its shape."""
    if is_clock(shape):
        return "time"
    prefix = shape.partition("{")[0].strip("_.-") if "{" in shape else ""
    members = [word.lead[-1] for word in words if _is_id_member(word)]
    topics = ["_".join(about) for about in map(topic, words) if about]
    return re.sub(r"\W", "_", (*members, *topics, prefix or "value")[0], flags=re.ASCII)[:40]


def _claim_name(wanted: str, taken: set[str]) -> str:
    """Returns the wanted name, with a number if it is taken already, and adds the result to `taken`."""
    stem = re.sub(r"[^\w-]", "_", wanted, flags=re.ASCII)[:56]
    name = next(
        name for n in range(1, len(taken) + 2) if (name := f"{stem}_{n}" if n > 1 else stem) not in taken
    )
    taken.add(name)
    return name
