"""State that matters: sealed, expiring and bound to the arguments."""

import secrets

from inspector.playground import asks
from inspector.playground.rounds import Call, InputRequired, tool
from inspector.playground.state import seal, unseal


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
