"""Answers a live call from one recorded branch."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from itertools import pairwise

from inspector.answers.matching import Recorded, match_round, nearest, recorded_asks
from inspector.answers.source import AnswerSource, Miss
from inspector.answers.varying.values import Values
from inspector.client.own_sessions import OwnSessions
from inspector.client.sealing import StateKey
from inspector.protocol.drafts import retry, with_edit
from inspector.protocol.model import AnswersEdit, Ask, Branch, Call, Connection, Draft, RawEdit, Round
from inspector.protocol.reading import call_of, outcome, sent
from inspector.protocol.wire.jsontext import ABSENT, Json, JsonObject, as_object, dump, parse
from inspector.replay.edits import CannotRepeatError, with_edits_of
from inspector.replay.verdicts import Stop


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
        # Why it stopped before the recorded end.
        self.misses: list[Miss] = []
        # What there is to send for the latest round, also when that is not enough.
        self.responses: JsonObject = {}
        self._connection = connection
        self._source = source
        self._ignored = (*ignored, *branch.conversation.ignored)
        self._recorded = recorded_asks(branch.rounds)
        self._unused = list(self._recorded)
        self._edited = {round for round in branch.rounds[1:] if round.edits}
        # Rounds with no ask are placed by how many asks came before, and by their turn since then.
        self._idle_edits = {place: round for place, round in _idle_places(branch) if round.edits}
        self._idle_turn = 0
        self._states: dict[str, Json] = {}
        self._obstacle = ""

    @property
    def skipped(self) -> str:
        """Why the live run is not the recorded experiment; empty when it is."""
        lost = self._edited.intersection(self._idle_edits.values()) and not self.misses
        return self._obstacle or ("The state-only round that it edits did not come." if lost else "")

    def stop(self, capped: bool = False) -> Stop:
        """Why the run ended where it did."""
        if self.misses:
            return Stop("unanswered")
        if capped:
            return Stop("capped")
        return Stop("skipped", self.skipped) if self.skipped else Stop("ended")

    def first(self, conversation_id: str = "") -> Draft | None:
        """None when the branch has to be skipped."""
        root = self.branch.rounds[0]
        recorded = call_of(self.branch.conversation, root)
        call = self._source.call(recorded, self._values.expected(recorded.params, lead=("params",)))
        return self._with_edits([root], Draft(call, conversation_id))

    def catch_up(self, live: Sequence[Round]) -> None:
        """Takes the live rounds that have been answered, to go on from after them."""
        for round in live:
            self._edited.difference_update(self._take(round)[1])

    async def __call__(self, round: Round) -> Draft | None:
        return self.draft_after(round)

    def draft_after(self, round: Round) -> Draft | None:
        """None where the recording ends, and where `misses` or `skipped` says why it cannot go on."""
        matches, sources = self._take(round)
        if not matches:
            ends_here = not self._unused and outcome(self.branch.leaf).state_only and not self._edited
            return None if ends_here else self._with_edits(sources, retry(round))
        responses = self.responses = {}
        slips = {each.ask.key: each for each in self._source.slips([ask for ask, _ in matches])}
        for ask, recorded in matches:
            if ask.key in slips:
                self.misses.append(slips[ask.key])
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
        present = responses or any(sent(each).responses == {} for each in answering)
        draft = self._with_edits(sources, retry(round, responses if present else ABSENT))
        if draft and draft.edit(AnswersEdit):
            renamed = {recorded.ask.key: ask.key for ask, recorded in matches if recorded}
            keys = [key for each in sources if (edit := each.edit(AnswersEdit)) for key in edit.keys]
            draft = with_edit(draft, AnswersEdit(tuple(renamed.get(key, key) for key in keys)))
        return draft

    def _take(self, round: Round) -> tuple[list[tuple[Ask, Recorded | None]], list[Round]]:
        """Each ask's recorded counterpart, and the recorded rounds that answered them."""
        asks = outcome(round).asks
        if not asks:
            self._idle_turn += 1
            edited = self._idle_edits.get((len(self._recorded) - len(self._unused), self._idle_turn))
            return [], [edited] if edited else []
        self._idle_turn, found = 0, match_round(asks, self._unused, self._ignored, self._values)
        for each in found.values():
            if (state := outcome(self.branch.rounds[each.number - 1]).state) is not ABSENT:
                self._states[dump(state)] = outcome(round).state
        sources = dict.fromkeys(each.answering for each in found.values())
        matches = [
            (ask, self._in_this_run(found[ask.key], ask) if ask.key in found else None) for ask in asks
        ]
        return matches, [each for each in sources if each in self._edited if each]

    def _in_this_run(self, recorded: Recorded, ask: Ask) -> Recorded:
        """It keeps its ask, by whose key edits and given answers know it."""
        return replace(recorded, response=recorded.as_asked(ask, self._values).response)

    def _with_edits(self, sources: Sequence[Round], draft: Draft) -> Draft | None:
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
        """Those of the given fields that are redacted in an answer of any branch."""
        given = self._source.given.fields
        branches = self.branch.conversation.branches() if given else []
        asks = (ask for each in branches for ask in recorded_asks(each.rounds))
        contents = (as_object(as_object(ask.response).get("content")) for ask in asks)
        return {name for each in contents for name in given if self._source.redacted_in(each.get(name))}

    def _with_early_answers(self, draft: Draft) -> Draft:
        """An edit may add an answer that nothing has asked for yet, and that may be redacted too."""
        if not (isinstance(draft.responses, dict) and self._source.redacted_in(draft.responses)):
            return draft
        rounds = self.branch.conversation.rounds
        schemas = {ask.key: ask.schema for round in rounds for ask in outcome(round).asks}
        filled = {key: self._source.unasked(each, schemas.get(key)) for key, each in draft.responses.items()}
        if labels := self._source.redacted_in(filled):
            raise CannotRepeatError(
                f"An answer that it adds is redacted. Give a value for: {', '.join(labels)}."
            )
        return replace(draft, responses=filled)

    def _with_raw_filled(self, draft: Draft) -> Draft:
        message = as_object(parse(raw.text)) if (raw := draft.edit(RawEdit)) else {}
        if not self._source.redacted_in(params := as_object(message.get("params"))):
            return draft
        call = self._source.call(Call(draft.call.method, params))
        return with_edit(draft, RawEdit(dump(message | {"params": call.params})))


def _idle_places(branch: Branch) -> list[tuple[tuple[int, int], Round]]:
    places, asked, turn = [], 0, 0
    for asking, answering in pairwise(branch.rounds):
        count = len(outcome(asking).asks)
        asked, turn = asked + count, 0 if count else turn + 1
        if not count:
            places.append(((asked, turn), answering))
    return places
