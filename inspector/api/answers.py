"""Turns what a caller says in answer to a round into responses, and into the next request."""

import json
from collections.abc import Mapping
from dataclasses import replace
from difflib import get_close_matches
from enum import Enum
from os import PathLike
from pathlib import Path
from typing import Any, Final, TypedDict

from inspector.answers.source import ACTIONS, Action, FieldText, Given, answering, faults
from inspector.api.recordings import keys_of, readable
from inspector.client.sealing import StateKey
from inspector.errors import InputError
from inspector.protocol.drafts import with_edit
from inspector.protocol.model import Ask, Call, Conversation, Draft, HeadersEdit, RawEdit, Round, StateEdit
from inspector.protocol.reading import call_of, outcome
from inspector.protocol.wire.jsontext import ABSENT, Json, JsonObject
from inspector.schema.answers import EXAMPLE_MODEL, defaults, field_names


class StateChoice(Enum):
    """What to do with the state, where no other value is given for it."""

    ECHO = "echo"
    DROP = "drop"


# As `state=`: leave `requestState` out.
DROP: Final = StateChoice.DROP


def accept(fields: Mapping[str, Any] | None = None, /, **named: Any) -> dict[str, Any]:
    """Returns the response that accepts a form with these fields."""
    return {"action": "accept", "content": {**(fields or {}), **named}}


def sample(text: str, *, model: str = EXAMPLE_MODEL) -> dict[str, Any]:
    """Returns the response to a sampling request, in which the model says `text`."""
    content = {"type": "text", "text": text}
    return {"role": "assistant", "content": content, "model": model, "stopReason": "endTurn"}


def roots(*folders: str | PathLike[str]) -> dict[str, Any]:
    """Returns the response to a request for roots. Each folder is a URI or a path."""
    uris = (
        folder if isinstance(folder, str) and "://" in folder else Path(folder).absolute().as_uri()
        for folder in folders
    )
    return {"roots": [{"uri": uri} for uri in uris]}


def as_json(value: Any, what: str) -> Json:
    """Returns a copy of a value as plain JSON, which the caller can no longer change.

    Errors call it `what`.
    """
    try:
        return json.loads(json.dumps(dict(value) if isinstance(value, Mapping) else value, allow_nan=False))
    except (TypeError, ValueError, RecursionError) as error:
        raise InputError(f"{what} cannot be sent as JSON: {error}.") from error


def given(
    answers: Mapping[str, Any] | None, fields: Mapping[str, Any] | None, then: Mapping[str, Any] | None
) -> Given:
    """Turns the keywords `answers=`, `fields=` and `then=` into what the answer source takes."""
    whole = as_json(answers or {}, "The answers")
    actions = {key: Action(response) for key, response in whole.items() if response in ACTIONS}
    later = as_json(then or {}, "then=")
    if not all(isinstance(values, list) for values in later.values()):
        raise InputError("then= takes a list of values for each field.")
    typed = {name: value for name, value in (fields or {}).items() if isinstance(value, FieldText)}
    return Given(whole | actions, as_json(fields or {}, "The fields") | typed, later)


# The next request

_ANYWAY = "To send it anyway, use answer(..., validate=False)."


class Edits(TypedDict, total=False):
    """The keywords of `answer` that depart from the correct retry."""

    state: Any
    payload: Any
    seal: bool
    arguments: Mapping[str, Any]
    headers: Mapping[str, str | None]
    raw: str


def accepting(asks: tuple[Ask, ...], fields: Mapping[str, Any]) -> JsonObject:
    """Returns the responses that accept every ask.

    Each form takes the fields that it has, over its defaults.
    """
    known = [name for ask in asks for name in field_names(ask)]
    for name in fields.keys() - known:
        close = "".join(f" Did you mean “{match}”?" for match in get_close_matches(name, known, 1))
        raise InputError(
            f"No form has the field “{name}”. The fields are: {', '.join(known) or 'none'}.{close}"
        )
    responses = acting(asks, "accept")
    for ask in (ask for ask in asks if ask.kind == "form"):
        own = {name: fields[name] for name in field_names(ask) if name in fields}
        responses[ask.key] = {"action": "accept", "content": defaults(ask.schema) | own}
    return responses


def acting(asks: tuple[Ask, ...], action: str) -> JsonObject:
    """Returns the same action as the response to every ask. They must all be forms or URLs."""
    _require_kinds(asks, ("form", "url"), action)
    return dict.fromkeys((ask.key for ask in asks), action)


def replying(asks: tuple[Ask, ...], kind: str, method: str, response: Json) -> JsonObject:
    """Returns the same response for every ask. They must all be of that kind, or an error names `method`."""
    _require_kinds(asks, (kind,), method)
    return dict.fromkeys((ask.key for ask in asks), response)


def draft_after(
    conversation: Conversation,
    round: Round,
    given: Mapping[str, Any],
    validate: bool,
    edits: Edits,
    key: StateKey,
) -> Draft:
    """Returns the draft that answers a round with these responses and edits."""
    for name in edits.keys() - Edits.__annotations__.keys():
        raise TypeError(f"answer() has no keyword {name}=. Responses go in a dict, by the key of their ask.")
    if not isinstance(edits.get("raw", ""), str):
        raise InputError("raw= takes the text of the message.")
    asks = {ask.key: ask for ask in outcome(round).asks}
    responses = {
        asked: _spelled_out(asks.get(asked), response)
        for asked, response in as_json(given, "The answer").items()
    }
    if validate and "raw" not in edits:
        _refuse_invalid(asks, responses)
    if edits and outcome(round).once:
        raise InputError(
            "This server asks in a task or with requests of its own, so there is no retry for "
            f"{next(iter(edits))}= to change."
        )
    call = call_of(conversation, round)
    if "arguments" in edits:
        call = Call(call.method, call.params | {"arguments": as_json(edits["arguments"], "The arguments")})
    draft = replace(answering(round, responses), call=call)
    if (state := edits.get("state", StateChoice.ECHO)) is not StateChoice.ECHO:
        draft = with_edit(
            draft, StateEdit(ABSENT if state is StateChoice.DROP else as_json(state, "The state"))
        )
    if "payload" in edits or "seal" in edits:
        draft = with_edit(draft, StateEdit(_with_payload(outcome(round).state, edits, key)))
    if "headers" in edits:
        if conversation.connection(round).transport == "stdio":
            raise InputError("stdio has no headers.")
        draft = with_edit(draft, HeadersEdit(dict(edits["headers"])))
    return with_edit(draft, RawEdit(edits["raw"])) if "raw" in edits else draft


def _with_payload(issued: Json, edits: Edits, key: StateKey) -> Json:
    """Gives the state that holds the edited payload, encoded and sealed as the issued one is."""
    if "payload" not in edits or "state" in edits:
        raise InputError("Give either state=, or payload= with an optional seal=.")
    seal = edits.get("seal", True)
    state = readable(key.decode(issued, seal))
    if seal and state.locked:
        raise InputError(f"{state.locked} To send the edit with the old signature, use seal=False.")
    return state.encode(as_json(edits["payload"], "The payload"))


def _require_kinds(asks: tuple[Ask, ...], kinds: tuple[str, ...], method: str) -> None:
    if not asks:
        raise InputError(f"It gave only state, so there is nothing to {method}(). Retry it with answer().")
    if any(ask.kind not in kinds for ask in asks):
        raise InputError(
            f"{method}() does not answer all that it asks: {keys_of(asks)}. Use answer({{KEY: ...}})."
        )


def _spelled_out(ask: Ask | None, response: Json) -> Json:
    """Turns "accept", "decline" or "cancel" into a whole response. Anything else stays as it is."""
    if response == "accept" and ask and ask.kind == "form":
        return {"action": "accept", "content": defaults(ask.schema)}
    return {"action": response} if response in ACTIONS else response


def _refuse_invalid(asks: Mapping[str, Ask], responses: JsonObject) -> None:
    for key in responses.keys() - asks.keys():
        raise InputError(
            f"It did not ask for “{key}”. It asks: {keys_of(asks.values()) or 'nothing'}. {_ANYWAY}"
        )
    if missing := [ask for key, ask in asks.items() if key not in responses]:
        raise InputError(f"There is no answer for {keys_of(missing)}. {_ANYWAY}")
    for key, ask in asks.items():
        if problems := faults(ask, responses[key]):
            raise InputError(f"The answer for “{key}” is invalid. {' '.join(problems[:5])} {_ANYWAY}")
