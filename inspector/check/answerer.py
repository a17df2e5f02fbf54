"""Answers one run of a check: as the good run did, but for the one variation."""

from collections import Counter
from dataclasses import replace

from inspector.answers.matching import Recorded, match_round, recorded_asks
from inspector.answers.source import AnswerSource, Miss
from inspector.check.confirmations import consenting
from inspector.check.tries import Try, is_aside, is_step
from inspector.client.session import Session
from inspector.lint.flow import boxes_for_more
from inspector.protocol import essence
from inspector.protocol.capabilities import declares, needed_by
from inspector.protocol.drafts import retry
from inspector.protocol.model import Ask, Branch, Draft, Round
from inspector.protocol.reading import outcome
from inspector.protocol.wire.jsontext import ABSENT, Json, as_object, dump, same
from inspector.schema.answers import example_answer

# A question that has had the same answer this often will not stop coming.
REPEATS = 3
_TO_THE_END = ("repeat", "decline", "cancel", "choice", "capability", "revision")


class Answerer:
    """Steers one run. It takes answers from `source`, varies one, and stops when nothing more shows."""

    def __init__(
        self, model: Branch | None, session: Session, source: AnswerSource, attempt: Try | None = None
    ) -> None:
        # The id of the round that carried the variation, once there is one.
        self.varied = ""
        # The last round that it was asked to answer.
        self.latest: Round | None = None
        self.looped = False
        # It stopped, as the key of a refusal seems to be mistyped.
        self.slips: list[Miss] = []
        # After the variation it answered a question that the good run had not, so the end is not the try's.
        self.improvised = False
        self._unused = recorded_asks(model.rounds) if model else []
        # A tool may rightly use one key and form for several questions.
        self._usual = Counter(_identity(each.ask) for each in self._unused)
        self._capabilities = session.connection.capabilities
        self._source = source
        source.begin(session.connection, session.restore)
        self._try = attempt
        self._given: dict[str, Json] = {}
        self._times = Counter[tuple[str, str]]()
        self._steps = 0
        self._varied_ask = ""

    def first(self, draft: Draft) -> Draft:
        if self._try is None or self._try.step:
            return draft
        self.varied = draft.id
        return self._try.vary(replace(draft, edits=self._try.start))

    async def __call__(self, round: Round) -> Draft | None:
        asks, attempt = outcome(round).asks, self._try
        step, self.latest = is_step(round, self.latest), round
        due = step and attempt and attempt.step and attempt.step.index == self._steps
        self._steps += step
        if not all(declares(self._capabilities, switch) for ask in asks for switch in needed_by(ask)):
            return None
        self.slips = self._source.slipped_refusals(asks)
        if self.slips:
            return None
        recorded = match_round(asks, self._unused)
        responses = {ask.key: self._answer(ask, recorded.get(ask.key)) for ask in asks}
        draft = retry(round, {key: each for key, each in responses.items() if each is not ABSENT} or ABSENT)
        if due and attempt and attempt.step:
            if [ask.kind for ask in asks] != [ask.kind for ask in outcome(attempt.step.asking).asks]:
                return None
            self.varied, draft = draft.id, attempt.vary(draft)
            if attempt.name == "choice":
                self._varied_ask = _identity(asks[attempt.ask])
            elif attempt.name in ("decline", "cancel"):
                self._given[_identity(asks[attempt.ask])] = {"action": attempt.name}
        elif ABSENT in responses.values() or not self._may_go_on(len(recorded) == len(asks)):
            return None
        elif self.varied:
            self.improvised |= any(
                self._is_new(ask) for ask in asks if not (ask.key in recorded or is_aside(ask))
            )
        # Only after a refusal is a question in new words still the same question.
        asked = [(_identity(ask), "" if _identity(ask) in self._given else ask.message) for ask in asks]
        self._times.update(asked)
        self.looped = any(self._times[each] >= REPEATS + max(self._usual[each[0]], 1) for each in asked)
        return None if self.looped else draft

    def _is_new(self, ask: Ask) -> bool:
        return (identity := _identity(ask)) == self._varied_ask or identity not in self._usual

    def _may_go_on(self, as_recorded: bool) -> bool:
        """Past the reply that is judged, only tries of real answers have more to show."""
        if self._try is None or not self.varied:
            return True
        # A server that goes on without an answer may trip over the gap later.
        return self._try.name in _TO_THE_END or (self._try.name == "left-out" and as_recorded)

    def _answer(self, ask: Ask, recorded: Recorded | None) -> Json:
        if (identity := _identity(ask)) in self._given and (self.varied or not recorded):
            return self._given[identity]
        response = self._source.answer(ask, recorded if recorded and recorded.answering else None)
        response = example_answer(ask) if response is ABSENT else response
        given = self._source.given
        if ask.kind == "form" and not (recorded or self._try or ask.key in given.answers):
            # A box that is unticked by default would keep the good run from all that comes after it.
            response = response | {
                "content": consenting(ask, response["content"], {*given.fields, *given.then})
            }
        again = not recorded and any(each == identity for each, _ in self._times)
        if again and (boxes := boxes_for_more(ask)) and same(response, example_answer(ask)):
            # A made-up yes to "Add another?" would never end.
            return response | {"content": as_object(response.get("content")) | dict.fromkeys(boxes, False)}
        return response


def _identity(ask: Ask) -> str:
    """The wording may change when a question is repeated."""
    params = essence.of_ask(ask)
    keyed = ask.key if ask.keyed else ""
    return dump([keyed, ask.method, params.get("requestedSchema", as_object(params).get("messages"))])
