"""Responses to asks, as the JSON that the protocol sends."""

import json
from collections.abc import Mapping
from enum import Enum
from os import PathLike
from pathlib import Path
from typing import Any, Final

from inspector.answers.given import ACTIONS, Action, FieldText, Given
from inspector.errors import InputError
from inspector.protocol.wire.jsontext import Json
from inspector.schema.answers import EXAMPLE_MODEL


class StateChoice(Enum):
    """What to do with the state, where no other value is given for it."""

    ECHO = "echo"
    DROP = "drop"


# As `state=`: leave `requestState` out.
DROP: Final = StateChoice.DROP


def accept(fields: Mapping[str, Any] | None = None, /, **named: Any) -> dict[str, Any]:
    """The response that accepts a form with these fields."""
    return {"action": "accept", "content": {**(fields or {}), **named}}


def sample(text: str, *, model: str = EXAMPLE_MODEL) -> dict[str, Any]:
    """The response to a sampling request: the model says this."""
    content = {"type": "text", "text": text}
    return {"role": "assistant", "content": content, "model": model, "stopReason": "endTurn"}


def roots(*folders: str | PathLike[str]) -> dict[str, Any]:
    """The response to a request for roots. Each is a URI or a path."""
    uris = (
        each if isinstance(each, str) and "://" in each else Path(each).absolute().as_uri()
        for each in folders
    )
    return {"roots": [{"uri": uri} for uri in uris]}


def as_json(value: Any, what: str) -> Json:
    """A copy that the caller can no longer change."""
    try:
        return json.loads(json.dumps(dict(value) if isinstance(value, Mapping) else value, allow_nan=False))
    except (TypeError, ValueError, RecursionError) as error:
        raise InputError(f"{what} cannot be sent as JSON: {error}.") from error


def given(
    answers: Mapping[str, Any] | None, fields: Mapping[str, Any] | None, then: Mapping[str, Any] | None
) -> Given:
    whole = as_json(answers or {}, "The answers")
    actions = {key: Action(response) for key, response in whole.items() if response in ACTIONS}
    later = as_json(then or {}, "then=")
    if not all(isinstance(values, list) for values in later.values()):
        raise InputError("then= takes a list of values for each field.")
    typed = {name: value for name, value in (fields or {}).items() if isinstance(value, FieldText)}
    return Given(whole | actions, as_json(fields or {}, "The fields") | typed, later)
