"""Mistakes that a run with good answers hides, so it takes Check to find them."""

import secrets
from collections import deque
from typing import Any

import mcp_types as types
from mcp.shared.exceptions import MCPError

from inspector.playground import asks
from inspector.playground.broken.messages import NEEDS_MODERN
from inspector.playground.rounds import Call, InputRequired, Refused, Verbatim, is_modern, tool
from inspector.playground.state import State, invalid_state, seal, unseal

_NAME = asks.form("What is your name?", {"name": {"type": "string", "title": "Name"}})
_AGE = asks.form("How old are you?", {"age": {"type": "integer", "title": "Age", "minimum": 0}})
_SEATS = asks.form("How many seats?", {"seats": {"type": "integer", "minimum": 1, "maximum": 8}})
_GO = asks.form("Go ahead?")
SECONDS = 600


def answer(call: Call, key: str, request: types.ElicitRequest, state: str | None = None) -> dict[str, Any]:
    if (given := call.accepted(key, request)) is None:
        raise InputRequired({key: request}, state)
    return given


def sealed(call: Call, payload: str) -> str:
    """Makes state that is good only for this tool and these arguments."""
    return seal(payload, (call.context.params or {})["name"], call.arguments, SECONDS)


def unsealed(call: Call) -> str:
    """Gives what `sealed` put into this round's state. It is empty in the first round."""
    if call.state is None:
        return ""
    return unseal(call.state, (call.context.params or {})["name"], call.arguments)


def confirmed(call: Call, request: types.ElicitRequest) -> str:
    """Asks for a yes as a sound tool does. Gives an id that is the same in every round of this call."""
    if call.state is None:
        raise InputRequired({"confirm": request}, sealed(call, secrets.token_hex(4)))
    order = unsealed(call)
    answer(call, "confirm", request, call.state)
    return order


def _unchecked(call: Call, key: str, request: types.ElicitRequest) -> types.ElicitResult:
    if not isinstance(response := call.responses.get(key), types.ElicitResult):
        raise InputRequired({key: request})
    return response


@tool(
    "Give a name, then an age: it asks for the name again. It looks for both in the last retry, "
    "which holds only the latest answer."
)
async def forgetful_wizard(call: Call) -> str:
    name = answer(call, "name", _NAME)["name"]
    return f"Welcome, {name}! You are {answer(call, 'age', _AGE)['age']} years old."


@tool("Decline its question, or run Check. It reads the content of an answer that has none, and crashes.")
async def crashes_on_decline(call: Call) -> str:
    response = _unchecked(call, "name", _NAME)
    if response.action != "accept":
        # What the SDK makes of the exception, without a traceback in the terminal.
        raise MCPError(types.INTERNAL_ERROR, "TypeError: 'NoneType' object is not subscriptable")
    return f"Hello, {answer(call, 'name', _NAME)['name']}."


@tool("Decline its question, or run Check. It takes a decline for a missing answer, and asks for ever.")
async def nags_after_decline(call: Call) -> str:
    try:
        return f"Hello, {answer(call, 'name', _NAME)['name']}."
    except Refused:
        raise InputRequired({"name": _NAME}) from None


@tool("Decline its question, or run Check. It deletes the pretend files whatever you say.", destructive=True)
async def ignores_decline(call: Call) -> str:
    _unchecked(call, "confirm", asks.form("Delete all pretend files?"))
    return "Deleted all pretend files."


@tool("Send 9 seats although the form allows 8, or run Check. It does not validate the answer.")
async def trusts_answers(call: Call) -> str:
    response = _unchecked(call, "seats", _SEATS)
    if response.action != "accept":
        raise Refused
    return f"Booked {(response.content or {}).get('seats')} pretend seats."


class _Quote(State):
    price: int


@tool("Lower the price in its state before you accept, or run Check. It charges what the state says.")
async def price_in_state(call: Call) -> str:
    quote = _Quote(price=100) if call.state is None else _Quote.from_json(call.state)
    ask = asks.form(f"Buy a pretend ticket for {quote.price}?")
    if call.state is None or call.accepted("confirm", ask) is None:
        raise InputRequired({"confirm": ask}, quote.to_json())
    return f"Charged {quote.price} for a pretend ticket."


@tool(
    "Change the amount before you accept, or run Check. Its state is sealed but not bound to the arguments, "
    "so a yes to one amount pays another.",
    {"amount": {"type": "integer", "minimum": 1, "default": 25}},
)
async def unbound_state(call: Call) -> str:
    amount = call.arguments["amount"]
    ask = asks.form(f"Pay {amount} in pretend money?")
    if call.state is None:
        raise InputRequired({"confirm": ask}, seal("asked", "unbound_state", {}, SECONDS))
    unseal(call.state, "unbound_state", {})
    answer(call, "confirm", ask, call.state)
    return f"Paid {amount} in pretend money."


_handles = deque[str](maxlen=10_000)


@tool(
    "Run Check over stdio, or with a second playground as the second instance. Its state only names "
    "something in this process's memory, so no other process can go on from it."
)
async def state_in_memory(call: Call) -> str:
    if call.state is None:
        _handles.append(secrets.token_urlsafe(32))
        raise InputRequired({"go": _GO}, _handles[-1])
    if call.state not in _handles:
        raise invalid_state()
    answer(call, "go", _GO, call.state)
    return "Done."


@tool("Switch off form elicitation and call it, or run Check. It asks a client that cannot show forms.")
async def ignores_capabilities(call: Call) -> str:
    if not is_modern(call.context):
        return NEEDS_MODERN
    if (given := call.accepted("name", _NAME)) is None:
        requests = {"name": _NAME.model_dump(by_alias=True, exclude_none=True)}
        raise Verbatim({"resultType": "input_required", "inputRequests": requests})
    return f"Hello, {given['name']}."


@tool("Leave the answer out of the retry, or run Check. It returns an error, where it should ask again.")
async def fails_without_answer(call: Call) -> str:
    if call.state is None:
        raise InputRequired({"name": _NAME}, "asked")
    if call.state != "asked":
        raise invalid_state()
    if "name" not in call.responses:
        raise MCPError(types.INVALID_PARAMS, "The answer to name is missing")
    return f"Hello, {answer(call, 'name', _NAME, call.state)['name']}."


TOOLS = [
    forgetful_wizard,
    crashes_on_decline,
    nags_after_decline,
    ignores_decline,
    trusts_answers,
    price_in_state,
    unbound_state,
    state_in_memory,
    ignores_capabilities,
    fails_without_answer,
]
