"""Turns what a caller says in answer to a round into the next request."""

from collections.abc import Mapping
from dataclasses import replace
from difflib import get_close_matches
from typing import Any, TypedDict

from inspector.answers.given import ACTIONS
from inspector.answers.source import answering, faults
from inspector.api.answers import StateChoice, as_json
from inspector.api.recordings import keys_of, readable
from inspector.client.sealing import StateKey
from inspector.errors import InputError
from inspector.protocol.drafts import with_edit
from inspector.protocol.model import Ask, Call, Conversation, Draft, HeadersEdit, RawEdit, Round, StateEdit
from inspector.protocol.reading import call_of, outcome
from inspector.protocol.wire.jsontext import ABSENT, Json, JsonObject
from inspector.schema.answers import defaults, field_names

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
    """Each form takes the fields that it has, over its defaults."""
    known = [name for ask in asks for name in field_names(ask)]
    for name in fields.keys() - known:
        close = "".join(f" Did you mean “{each}”?" for each in get_close_matches(name, known, 1))
        raise InputError(
            f"No form has the field “{name}”. The fields are: {', '.join(known) or 'none'}.{close}"
        )
    responses = acting(asks, "accept")
    for ask in (ask for ask in asks if ask.kind == "form"):
        own = {name: fields[name] for name in field_names(ask) if name in fields}
        responses[ask.key] = {"action": "accept", "content": defaults(ask.schema) | own}
    return responses


def acting(asks: tuple[Ask, ...], action: str) -> JsonObject:
    _only(asks, ("form", "url"), action)
    return dict.fromkeys((ask.key for ask in asks), action)


def replying(asks: tuple[Ask, ...], kind: str, method: str, response: Json) -> JsonObject:
    _only(asks, (kind,), method)
    return dict.fromkeys((ask.key for ask in asks), response)


def draft_after(
    conversation: Conversation,
    round: Round,
    given: Mapping[str, Any],
    validate: bool,
    edits: Edits,
    key: StateKey,
) -> Draft:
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


def _only(asks: tuple[Ask, ...], kinds: tuple[str, ...], method: str) -> None:
    if not asks:
        raise InputError(f"It gave only state, so there is nothing to {method}(). Retry it with answer().")
    if any(ask.kind not in kinds for ask in asks):
        raise InputError(
            f"{method}() does not answer all that it asks: {keys_of(asks)}. Use answer({{KEY: ...}})."
        )


def _spelled_out(ask: Ask | None, response: Json) -> Json:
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
