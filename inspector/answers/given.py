"""What the user gives beforehand: whole answers, values for fields, and changes to a recording."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

from inspector.protocol.wire.jsontext import Json, JsonObject, as_object

ACTIONS = ("accept", "decline", "cancel")


class Action(str):
    """One of ACTIONS, as a whole answer. For accept, fields, defaults and examples give the content."""


class FieldText(str):
    """A field's value as it was typed. The field's schema says whether it is a number, a choice or text."""


@dataclass(frozen=True)
class Given:
    """The first link of an `AnswerSource`: it comes before the recording."""

    # By the ask's key: a response, or an `Action`.
    answers: Mapping[str, Json] = field(default_factory=dict)
    # By name: the value for that field in any form, or for the redacted value with that label.
    fields: Mapping[str, Json] = field(default_factory=dict)
    # By name: the values for the later times that a field is asked. The last one stays.
    then: Mapping[str, Sequence[Json]] = field(default_factory=dict)
    # By the id of a recorded round: the responses to send in place of its own.
    rounds: Mapping[str, JsonObject] = field(default_factory=dict)
    # Pairs of a recorded call's params and those to send.
    calls: Sequence[Sequence[Json]] = ()
    # Laid over the arguments of the one call that is replayed.
    arguments: JsonObject = field(default_factory=dict)

    def over(self, lower: "Given") -> "Given":
        """Gives these values, and those of `lower` for the names that these lack."""
        return replace(
            self,
            answers={**lower.answers, **self.answers},
            fields={**lower.fields, **self.fields},
            then={**lower.then, **self.then},
        )

    def refuses(self, key: str) -> bool:
        answer = self.answers[key]
        action = answer if isinstance(answer, Action) else as_object(answer).get("action")
        return action in ("decline", "cancel")
