"""The form for all the asks of a round."""

from collections.abc import Iterator, Sequence
from typing import Self

from inspector.protocol.model import Ask
from inspector.protocol.wire.jsontext import ABSENT, Json, JsonObject, RepeatedKeys, as_object, dump
from inspector.schema.answers import answer_problems
from inspector.schema.fields import Field, Slot
from inspector.schema.filling import Filler, as_json
from inspector.schema.posting import DOES_NOT_FIT, Posted, Reader
from inspector.schema.validation import Problem
from inspector.web.forms.answer import Answer, json_slot
from inspector.web.forms.base import Form


class AnswersForm(Form):
    """Edits `inputResponses`: an answer for each ask, or all of them as JSON."""

    prefix = "answers"

    def __init__(self, asks: Sequence[Ask], answers: list[Answer], editor: Field | None = None) -> None:
        super().__init__()
        self.asks = asks
        self.answers = answers
        self._editor = editor

    @classmethod
    def initial(cls, asks: Sequence[Ask], responses: Json = ABSENT) -> Self:
        filler = Filler()
        if responses is ABSENT:
            return cls(asks, [Answer.fresh(ask, name, filler) for name, ask in cls._named(asks)])
        if not _one_per_ask(asks, responses):
            return cls._as_json(asks, responses)
        named = cls._named(asks)
        return cls(
            asks, [Answer.holding(ask, name, responses.get(ask.key, ABSENT), filler) for name, ask in named]
        )

    @classmethod
    def posted(cls, asks: Sequence[Ask], posted: Posted) -> Self:
        form = (
            cls._from_json(asks, posted) if f"{cls.prefix}-as" in posted else cls._from_fields(asks, posted)
        )
        form._decide(posted)
        return form

    @classmethod
    def _from_fields(cls, asks: Sequence[Ask], posted: Posted) -> Self:
        reader = Reader(posted, examples=cls._pressed(posted, "examples"))
        form = cls(asks, [Answer.read(ask, name, reader) for name, ask in cls._named(asks)])
        if cls._pressed(posted, "json") and all(root.parses for root in form._roots()):
            return cls._as_json(asks, form.value)
        return form

    @classmethod
    def _from_json(cls, asks: Sequence[Ask], posted: Posted) -> Self:
        editor = Reader(posted).read(cls._slot())
        if cls._pressed(posted, "fields") and editor.parses:
            if editor.value is ABSENT or _one_per_ask(asks, editor.value):
                return cls.initial(asks, editor.value)
            editor.problems.append(DOES_NOT_FIT)
        return cls(asks, [], editor)

    @classmethod
    def _as_json(cls, asks: Sequence[Ask], responses: Json) -> Self:
        return cls(asks, [], as_json(cls._slot(), responses))

    @classmethod
    def _slot(cls) -> Slot:
        return json_slot(cls.prefix, "inputResponses")

    @classmethod
    def _named(cls, asks: Sequence[Ask]) -> list[tuple[str, Ask]]:
        return [(f"{cls.prefix}-{at}", ask) for at, ask in enumerate(asks)]

    @property
    def field_keys(self) -> dict[str, str]:
        """Gives the key of each answer and of each of its fields, by name, for `following_keys`."""
        keys = {}
        for answer in self.answers:
            keys[answer.name] = dump([answer.ask.key])
            slot = answer.body.slot
            for shape in list(slot.shapes.values())[:1]:
                keys |= {member.name: dump([answer.ask.key, member.key]) for member in slot.members(shape)}
        return keys

    def fill_in(self, responses: JsonObject) -> None:
        """The other asks keep what their forms hold."""
        if self._editor:
            self._editor = as_json(self._slot(), as_object(self.value) | responses)
            return
        pairs = zip(self.answers, self.initial(self.asks, responses).answers, strict=True)
        self.answers = [new if new.ask.key in responses else old for old, new in pairs]

    @property
    def value(self) -> Json:
        """The `inputResponses` object. ABSENT when the JSON editor is blank or does not parse."""
        if self.editor:
            return self.editor.value
        return {each.ask.key: value for each in self.answers if (value := each.value) is not ABSENT}

    @property
    def editor(self) -> Field | None:
        return self._editor

    def _roots(self) -> list[Field]:
        return [self.editor] if self.editor else [each.active for each in self.answers if each.active]

    def _problems(self) -> Iterator[tuple[Field, Problem]]:
        for answer in self.answers:
            if answer.active:
                yield from ((answer.active, problem) for problem in answer.problems())
        if self.editor and (responses := self.value) is not ABSENT:
            if not isinstance(responses, dict):
                yield self.editor, Problem((), "Must be an object.")
            for ask in self.asks:
                if ask.key in as_object(responses):
                    found = answer_problems(ask, responses[ask.key])
                    yield from ((self.editor, problem.under(ask.key)) for problem in found)


def _one_per_ask(asks: Sequence[Ask], responses: Json) -> bool:
    plain = isinstance(responses, dict) and not isinstance(responses, RepeatedKeys)
    return plain and responses.keys() <= {ask.key for ask in asks}
