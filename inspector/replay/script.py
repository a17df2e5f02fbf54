"""Answers a live call from one recorded branch, and makes its edits again."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from itertools import pairwise
from typing import assert_never

from inspector.answers.matching import Recorded, match_round, nearest, recorded_asks
from inspector.answers.source import AnswerSource, Miss
from inspector.answers.varying.values import Values
from inspector.client.own_sessions import OwnSessions
from inspector.client.sealing import StateKey
from inspector.protocol.diff import applied, changes
from inspector.protocol.drafts import retry, with_edit
from inspector.protocol.model import (
    AnswersEdit,
    ArgumentsEdit,
    Ask,
    Branch,
    Call,
    CapabilitiesEdit,
    Connection,
    Draft,
    Edit,
    HeadersEdit,
    PreconditionEdit,
    RawEdit,
    ReplyEdit,
    RevisionEdit,
    Round,
    ServerEdit,
    StateEdit,
)
from inspector.protocol.reading import call_of, outcome, sent
from inspector.protocol.state import decode, has_new_seal
from inspector.protocol.summary import edit_label
from inspector.protocol.wire.jsontext import ABSENT, Json, JsonObject, as_object, dump, parse, same
from inspector.replay.verdicts import Stop
from inspector.secrets.marks import marks_in
from inspector.strings import shared_length

# Making a recorded round's edits again.


class CannotRepeatError(Exception):
    """An edit cannot be made again, so its branch is skipped. The error's text is the reason."""


def with_edits_of(
    recorded: Round,
    parent: Round | None,
    was_on: Connection,
    draft: Draft,
    live: Connection,
    own_sessions: OwnSessions | None,
    earlier: Mapping[str, Json],
    key: StateKey,
) -> Draft:
    """Returns the draft with the edits of a recorded round, or raises CannotRepeatError.

    `parent` and `was_on` are that round's parent and connection. `earlier` maps each recorded state so far,
    as JSON text, to the live one.
    """
    issued, issued_now = (outcome(round).state if round else ABSENT for round in (parent, draft.parent))
    for edit in recorded.edits:
        if reason := _obstacle(edit, draft, was_on, live, own_sessions):
            raise CannotRepeatError(f"Its edit ({edit_label(edit)}) cannot be made again: {reason}.")
        match edit:
            case ArgumentsEdit(params):
                if parent and _changes_a_secret(sent(parent).call, sent(recorded).call):
                    raise CannotRepeatError("The argument that it changes is redacted.")
                draft = replace(draft, call=Call(draft.call.method, draft.call.params | params))
            case AnswersEdit():
                asked = _keys_asked(parent)
                added = {
                    key: response
                    for key, response in as_object(sent(recorded).responses).items()
                    if key not in asked
                }
                draft = replace(draft, responses=added | as_object(draft.responses)) if added else draft
            case StateEdit(state):
                edit = StateEdit(_live_state(issued, state, issued_now, earlier, key))
            case RawEdit(text):
                if _keys_asked(parent) != _keys_asked(draft.parent):
                    raise CannotRepeatError(
                        "Its raw message was written for other keys than the server now uses."
                    )
                edit = RawEdit(_edited_message(text, issued, issued_now, key))
        draft = with_edit(draft, edit)
    return draft


def _changes_a_secret(before: Call, after: Call) -> bool:
    """Says whether redaction has hidden an edit: both calls read the same, or the edit has a new mark."""
    new_marks = set(marks_in(dump(after.params))) - set(marks_in(dump(before.params)))
    return bool(new_marks) or same(before.params, after.params)


def _keys_asked(round: Round | None) -> set[str]:
    return {ask.key for ask in outcome(round).asks} if round else set()


def _live_state(issued: Json, edited: Json, live: Json, earlier: Mapping[str, Json], key: StateKey) -> Json:
    """Returns the live state with the edit that turned `issued` into `edited` in the recording."""
    if issued is not ABSENT and live is ABSENT:
        raise CannotRepeatError("It edits the state, and the server no longer gives any.")
    if edited is not ABSENT and dump(edited) in earlier:
        return earlier[dump(edited)]
    return _sealed_again(issued, edited, live, key) or edited_state(issued, edited, live)


def _sealed_again(issued: Json, edited: Json, live: Json, key: StateKey) -> Json:
    """Repeats an edit whose state was sealed again, on the live state. None for any other edit."""
    if not has_new_seal(issued, edited):
        return None
    was, became, now = map(key.decode, (issued, edited, live))
    if was.opened and not (became.opened and same(was.envelope, became.envelope)):
        return None
    if closed := next((state for state in (was, now) if not state.opened), None):
        reason = closed.locked or "The server no longer seals its state in that way."
        raise CannotRepeatError(f"It sends state that was sealed again, which takes the state key. {reason}")
    return now.encode(_changed_alike(was.value, became.value, now.value))


def _changed_alike(was: Json, became: Json, payload: Json) -> Json:
    """Makes the changes that lead from `was` to `became` to another payload."""
    found = changes(was, became)
    # Items are taken off an array from its end.
    for change in sorted(found, key=lambda change: change.after is ABSENT and -found.index(change)):
        payload = applied(payload, change)
    return payload


def edited_state(issued: Json, edited: Json, live: Json) -> Json:
    """Returns the live state, changed as `issued` was changed into `edited`.

    Readable state gets the same change of payload, and other state the same change of characters.
    """
    if ABSENT in (issued, edited, live) or same(issued, live):
        return edited
    was, became, now = map(decode, (issued, edited, live))
    alike = was.encoding == became.encoding == now.encoding and isinstance(was.value, dict | list)
    if alike and not same(was.value, became.value):
        return now.encode(_changed_alike(was.value, became.value, now.value))
    if not all(isinstance(state, str) for state in (issued, edited, live)):
        return edited
    head = shared_length(issued, edited)
    tail = shared_length(issued[head:][::-1], edited[head:][::-1])
    if (head + tail) * 2 < len(edited):
        return edited
    # An edit in the second half keeps its distance from the end.
    start = max(0, head if head <= tail else head + len(live) - len(issued))
    put, cut = edited[head : len(edited) - tail], len(issued) - head - tail
    if put and live[start : start + cut] == put:
        put = ("A" if put[0] != "A" else "B") + put[1:]
    return live[:start] + put + live[start + cut :]


def _edited_message(text: str, issued: Json, live: Json, key: StateKey) -> str:
    """Returns a raw message with the live state in place of the recorded one."""
    message = as_object(parse(text))
    params = as_object(message.get("params"))
    if ABSENT in (issued, live):
        return text
    if "requestState" not in params:
        return text.replace(dump(issued), dump(live))
    edited = params["requestState"]
    state = live if same(edited, issued) else _live_state(issued, edited, live, {}, key)
    return dump(message | {"params": params | {"requestState": state}})


def _obstacle(
    edit: Edit, draft: Draft, was_on: Connection, live: Connection, own_sessions: OwnSessions | None
) -> str:
    """Says why an edit cannot be made again on the live connection. Empty when it can."""
    match edit:
        case PreconditionEdit(precondition):
            return own_sessions.obstacle(precondition, live) if own_sessions else "the run was interrupted"
        case ReplyEdit():
            return "no server sent that reply"
        case ServerEdit():
            return "a replay goes to one server"
        case AnswersEdit():
            return ""
        case _ if draft.parent and outcome(draft.parent).once:
            return "this server asks in a task or with requests of its own, so there is no retry to edit"
        case HeadersEdit():
            return "stdio has no headers" if live.transport == "stdio" else ""
        case RawEdit():
            return (
                f"the message was written for {was_on.revision}" if live.revision != was_on.revision else ""
            )
        case StateEdit() | ArgumentsEdit() | CapabilitiesEdit() | RevisionEdit():
            return ""
        case _:
            assert_never(edit)


# The script.


class Script:
    """Says what a replay sends at each round. Pass `first()` and the script itself to the runner."""

    def __init__(
        self,
        branch: Branch,
        connection: Connection,
        source: AnswerSource,
        ignored: Sequence[str] = (),
        own_sessions: OwnSessions | None = None,
        values: Values | None = None,
        key: StateKey | None = None,
    ) -> None:
        self._key = key or StateKey()
        self.branch = branch
        self._values = Values(branch.conversation.varies) if values is None else values
        self._own_sessions = own_sessions
        # The asks that could not be answered, and so stopped the run before the recorded end.
        self.misses: list[Miss] = []
        # The responses that were found for the latest round, even if some ask still lacks one.
        self.responses: JsonObject = {}
        self._connection = connection
        self._source = source
        self._ignored = (*ignored, *branch.conversation.ignored)
        self._recorded = recorded_asks(branch.rounds)
        self._unused = list(self._recorded)
        self._edited = {round for round in branch.rounds[1:] if round.edits}
        # Rounds with no ask are placed by how many asks came before, and by their turn since then.
        self._state_only_edits = {place: round for place, round in _state_only_places(branch) if round.edits}
        self._state_only_turn = 0
        self._states: dict[str, Json] = {}
        self._obstacle = ""

    @property
    def skipped(self) -> str:
        """The reason why the live run could not repeat the recorded edits. Empty when it could."""
        lost = self._edited.intersection(self._state_only_edits.values()) and not self.misses
        return self._obstacle or ("The state-only round that it edits did not come." if lost else "")

    def stop(self, capped: bool = False) -> Stop:
        """Returns why the run ended where it did."""
        if self.misses:
            return Stop("unanswered")
        if capped:
            return Stop("capped")
        return Stop("skipped", self.skipped) if self.skipped else Stop("ended")

    def first(self, conversation_id: str = "") -> Draft | None:
        """Returns the draft of round 1, or None when the branch has to be skipped."""
        root = self.branch.rounds[0]
        recorded = call_of(self.branch.conversation, root)
        call = self._source.call(recorded, self._values.expected(recorded.params, lead=("params",)))
        return self._with_edits([root], Draft(call, conversation_id))

    def catch_up(self, live: Sequence[Round]) -> None:
        """Advances the script past live rounds that have been answered already."""
        for round in live:
            self._edited.difference_update(self._match(round)[1])

    async def __call__(self, round: Round) -> Draft | None:
        return self.draft_after(round)

    def draft_after(self, round: Round) -> Draft | None:
        """Returns the draft that answers a live round.

        It returns None where the recording ends, and where `misses` or `skipped` says why it cannot go on.
        """
        matches, sources = self._match(round)
        if not matches:
            ends_here = not self._unused and outcome(self.branch.leaf).state_only and not self._edited
            return None if ends_here else self._with_edits(sources, retry(round))
        responses = self.responses = {}
        typos = {miss.ask.key: miss for miss in self._source.typos([ask for ask, _ in matches])}
        for ask, recorded in matches:
            if ask.key in typos:
                self.misses.append(typos[ask.key])
                continue
            response = self._source.answer(ask, recorded, self._hidden_fields)
            if response is not ABSENT:
                responses[ask.key] = response
            if recorded is None and response is ABSENT:
                alike = tuple(nearest(ask, self._unused or self._recorded))
                self.misses.append(self._source.miss(ask, nearest=alike))
            elif self._source.redacted_in(response):
                self.misses.append(self._source.miss(ask, response))
        ends_here = any(recorded and not recorded.answering for _, recorded in matches)
        if self.misses or ends_here:
            return None
        # A server can tell an empty inputResponses from none.
        answering = (recorded.answering for _, recorded in matches if recorded and recorded.answering)
        present = responses or any(sent(retried).responses == {} for retried in answering)
        draft = self._with_edits(sources, retry(round, responses if present else ABSENT))
        if draft and draft.edit(AnswersEdit):
            renamed = {recorded.ask.key: ask.key for ask, recorded in matches if recorded}
            keys = [key for source in sources if (edit := source.edit(AnswersEdit)) for key in edit.keys]
            draft = with_edit(draft, AnswersEdit(tuple(renamed.get(key, key) for key in keys)))
        return draft

    def _match(self, round: Round) -> tuple[list[tuple[Ask, Recorded | None]], list[Round]]:
        """Pairs each ask of a live round with a recorded one, which is then used up.

        It also returns the recorded rounds whose edits the retry has to repeat.
        """
        asks = outcome(round).asks
        if not asks:
            self._state_only_turn += 1
            edited = self._state_only_edits.get(
                (len(self._recorded) - len(self._unused), self._state_only_turn)
            )
            return [], [edited] if edited else []
        self._state_only_turn, found = 0, match_round(asks, self._unused, self._ignored, self._values)
        for recorded in found.values():
            if (state := outcome(self.branch.rounds[recorded.number - 1]).state) is not ABSENT:
                self._states[dump(state)] = outcome(round).state
        sources = dict.fromkeys(recorded.answering for recorded in found.values())
        matches = [
            (ask, self._in_this_run(found[ask.key], ask) if ask.key in found else None) for ask in asks
        ]
        return matches, [source for source in sources if source in self._edited if source]

    def _in_this_run(self, recorded: Recorded, ask: Ask) -> Recorded:
        """Returns a recorded ask with this run's values in its response.

        The ask itself stays as recorded, as edits and given answers know it by its key.
        """
        return replace(recorded, response=recorded.as_asked(ask, self._values).response)

    def _with_edits(self, sources: Sequence[Round], draft: Draft) -> Draft | None:
        """Returns the draft with these recorded rounds' edits, or None with the reason in `skipped`."""
        conversation = self.branch.conversation
        try:
            for source in sources:
                self._edited.discard(source)
                parent, was_on = conversation.parent(source), conversation.connection(source)
                draft = with_edits_of(
                    source,
                    parent,
                    was_on,
                    draft,
                    self._connection,
                    self._own_sessions,
                    self._states,
                    self._key,
                )
                draft = self._with_raw_filled(self._with_early_answers(draft))
        except CannotRepeatError as error:
            self._obstacle = str(error)
            return None
        return replace(draft, call=self._source.call(draft.call)) if sources else draft

    @cached_property
    def _hidden_fields(self) -> set[str]:
        """The names of the given fields that are redacted in an answer of any branch."""
        given = self._source.given.fields
        branches = self.branch.conversation.branches() if given else []
        asks = (ask for branch in branches for ask in recorded_asks(branch.rounds))
        contents = (as_object(as_object(ask.response).get("content")) for ask in asks)
        return {name for content in contents for name in given if self._source.redacted_in(content.get(name))}

    def _with_early_answers(self, draft: Draft) -> Draft:
        """Fills the marks in answers that an edit adds, though nothing has asked for them yet."""
        if not (isinstance(draft.responses, dict) and self._source.redacted_in(draft.responses)):
            return draft
        rounds = self.branch.conversation.rounds
        schemas = {ask.key: ask.schema for round in rounds for ask in outcome(round).asks}
        filled = {
            key: self._source.unasked(response, schemas.get(key)) for key, response in draft.responses.items()
        }
        if labels := self._source.redacted_in(filled):
            raise CannotRepeatError(
                f"An answer that it adds is redacted. Give a value for: {', '.join(labels)}."
            )
        return replace(draft, responses=filled)

    def _with_raw_filled(self, draft: Draft) -> Draft:
        """Fills the marks in the params of a raw message."""
        message = as_object(parse(raw.text)) if (raw := draft.edit(RawEdit)) else {}
        if not self._source.redacted_in(params := as_object(message.get("params"))):
            return draft
        call = self._source.call(Call(draft.call.method, params))
        return with_edit(draft, RawEdit(dump(message | {"params": call.params})))


def _state_only_places(branch: Branch) -> list[tuple[tuple[int, int], Round]]:
    """Returns the retry of each round that asked nothing, after its place in the branch.

    A place is the number of asks before that round, and its turn among such rounds since the last ask.
    """
    places, asked, turn = [], 0, 0
    for asking, answering in pairwise(branch.rounds):
        count = len(outcome(asking).asks)
        asked, turn = asked + count, 0 if count else turn + 1
        if not count:
            places.append(((asked, turn), answering))
    return places
