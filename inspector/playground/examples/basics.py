"""The first tools to try: readable state, sealed state, and the older way to ask."""

import secrets
import uuid
from collections import deque
from dataclasses import replace
from typing import Literal

import mcp_types as types
from pydantic import Field

from inspector.playground import asks
from inspector.playground.rounds import Call, InputRequired, ask_client, failure, is_modern, tool
from inspector.playground.state import State, expect_none, invalid_state, is_retry, seal, unseal

# The first tools to try. Their state is readable, so that editing it shows what it is for.


class _WizardState(State):
    step: Literal["name", "age"]
    name: str | None = Field(default=None, min_length=1)


@tool("Asks for your name, then your age. Start here.", refusal="Wizard stopped.")
async def wizard(call: Call) -> str:
    if not call.mrtr_supported:
        return (
            "The wizard has questions for you, and this connection cannot carry them. Connect with "
            "protocol revision 2026-07-28, or with an earlier one in a stateful session."
        )
    if call.state is None:
        raise _ask_name()
    state = _WizardState.from_json(call.state)
    if state.step == "name":
        given = call.accepted("name", NAME_FORM)
        raise _ask_age(given["name"]) if given else _ask_name()
    if state.name is None:
        raise invalid_state()
    if given := call.accepted("age", age_form(state.name)):
        return f"Welcome, {state.name}! You are {given['age']} years old."
    raise _ask_age(state.name)


NAME_FORM = asks.form("What is your name?", {"name": {"type": "string", "title": "Name", "minLength": 1}})


def age_form(name: str) -> types.ElicitRequest:
    field = {"type": "integer", "title": "Age", "minimum": 0, "maximum": 150}
    return asks.form(f"Hello, {name}. How old are you?", {"age": field})


def _ask_name() -> InputRequired:
    return InputRequired({"name": NAME_FORM}, _WizardState(step="name").to_json())


def _ask_age(name: str) -> InputRequired:
    # The next retry brings only the age, so the name has to travel in the state.
    return InputRequired({"age": age_form(name)}, _WizardState(step="age", name=name).to_json())


@tool(
    "Puts one question to you and repeats your answer.",
    {"question": {"type": "string", "description": "What to ask", "default": "What are you building?"}},
    refusal="No answer given.",
)
async def answer(call: Call) -> str:
    marker = "awaiting-answer"
    ask = asks.form(call.arguments["question"], {"answer": {"type": "string", "title": "Answer"}})
    if is_retry(call.state, marker) and (given := call.accepted("user_answer", ask)):
        return f"You answered: {given['answer']}"
    raise InputRequired({"user_answer": ask}, marker)


class _DeferredState(State):
    step: int = Field(ge=1)


@tool(
    "Asks nothing: it hands back state only, and goes on when the client retries.",
    {"steps": {"type": "integer", "description": "Retries", "minimum": 1, "maximum": 1000, "default": 3}},
)
async def deferred(call: Call) -> str:
    step = 0 if call.state is None else _DeferredState.from_base64(call.state).step
    if step >= call.arguments["steps"]:
        return f"Completed step {step}"
    raise InputRequired(state=_DeferredState(step=step + 1).to_base64())


@tool(
    "Closes a pretend ticket. It asks for the reason unless you give one.",
    {
        "ticketId": {"type": "integer", "description": "The ticket's number"},
        "closeReason": {"type": "string", "description": "Give it here to skip the question"},
    },
    required=["ticketId"],
    refusal="The ticket stays open.",
)
async def close_support_ticket(call: Call) -> str:
    ticket, default = str(call.arguments["ticketId"]), "completed"
    retried = is_retry(call.state, ticket)
    reason = call.arguments.get("closeReason", "").strip()
    if not reason and not call.mrtr_supported:
        return f"Ticket {ticket} is still open, as no reason was given. Resend with `closeReason`."
    if not reason:
        field = {"type": "string", "title": "Close reason", "default": default}
        ask = asks.form(f"Why is ticket {ticket} being closed?", {"closeReason": field}, required=[])
        given = call.accepted("closeReason", ask) if retried else None
        if given is None:
            raise InputRequired({"closeReason": ask}, ticket)
        reason = given["closeReason"].strip() or default
    return f"Closed ticket {ticket}: {reason}"


@tool("Asks for a yes or no, with no fields and no state.", refusal="Not confirmed.")
async def confirm(call: Call) -> str:
    expect_none(call.state)
    ask = asks.form("Go ahead?")
    if call.accepted("confirm", ask) is None:
        raise InputRequired({"confirm": ask})
    return "Confirmed."


# State that matters: sealed, expiring and bound to the arguments.


@tool(
    "Sends pretend money once you confirm. Edit the state or the amount in between, and it is rejected.",
    {
        "to": {"type": "string", "description": "Who gets it", "minLength": 1, "default": "Grace"},
        "amount": {"type": "number", "minimum": 0.01, "maximum": 1_000_000, "default": 25},
        "region": {
            "type": "string",
            "description": "Also sent as the header Mcp-Param-Region",
            "x-mcp-header": "Region",
            "default": "eu",
        },
        "expiresIn": {
            "type": "number",
            "description": "Seconds for which the state is good",
            "minimum": 0,
            "maximum": 600,
            "default": 600,
        },
    },
    refusal="Nothing was sent.",
    destructive=True,
)
async def transfer(call: Call) -> str:
    arguments = call.arguments
    what = f"{arguments['amount']:.2f} to {arguments['to']} in {arguments['region']}"
    ask = asks.form(f"Send {what}?")
    if call.state is None:
        # The receipt is fixed before the question, so state used twice names the same transfer.
        state = seal(secrets.token_hex(4), "transfer", arguments, arguments["expiresIn"])
        raise InputRequired({"confirm": ask}, state)
    receipt = unseal(call.state, "transfer", arguments)
    if call.accepted("confirm", ask) is None:
        raise InputRequired({"confirm": ask}, call.state)
    return f"Sent {what}. Receipt {receipt}."


# The older way to ask: a server request in the middle of a call.

_FORM = asks.form("What is your favorite color?", {"color": {"type": "string", "title": "Color"}})
_waiting = deque[str](maxlen=1000)


@tool(
    "Asks in mid-call, and waits for the answer. It needs a stateful connection.",
    refusal="No color chosen.",
)
async def ask_directly(call: Call) -> str | types.CallToolResult:
    if not call.stateful:
        expect_none(call.state)
        return failure(
            "Elicitation is not supported in stateless mode: the answer would have no way back to this call. "
            "Use stdio or a legacy session, or a tool that asks in rounds, such as wizard."
        )
    if not is_modern(call.context):
        expect_none(call.state)
        call = replace(call, responses=await ask_client(call.context, {"color": _FORM}))
    elif call.state is None:
        # As on the C# SDK, the request becomes a round. Its state names a call that waits in this process.
        _waiting.append(token := uuid.uuid4().hex)
        raise InputRequired({"color": _FORM}, token)
    elif call.state in _waiting:
        _waiting.remove(call.state)
    else:
        raise invalid_state()
    if given := call.accepted("color", _FORM):
        return f"Your favorite color is {given['color']}."
    return failure("The answer does not fit the form.")
