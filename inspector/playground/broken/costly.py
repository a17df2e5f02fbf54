"""Mistakes that cost money: a yes that was never given, that is used wrongly, or that covers other work."""

import asyncio
import json
import secrets
import time
from collections import deque
from itertools import count

import mcp_types as types

from inspector.playground import asks
from inspector.playground.broken.behavior import SECONDS, answer, confirmed, sealed, unsealed
from inspector.playground.broken.shop import PAY, ledger, listing
from inspector.playground.rounds import Call, InputRequired, Refused, failure, require_declared, tool

_SURE = asks.form("Pay 25 in pretend money?", {"confirm": {"type": "boolean", "title": "Pay"}})
_TIP = asks.form("How much would you like to tip?", {"tip": {"type": "integer", "minimum": 1, "maximum": 50}})
_BILL = asks.form("Pay the pretend bill, with your tip?")
_AMOUNT = {"amount": {"type": "integer", "minimum": 1, "maximum": 1000, "default": 25}}
_ITEM = {"item": {"type": "string", "description": "An item in shop://prices"}}
_NO_ITEM = "There is no such item. The resource shop://prices lists them."

_paid_orders = deque[str](maxlen=10_000)
_prices = {"lamp": 40, "chair": 75}
_voucher_codes = (f"V-{number}" for number in count(1001))
_vouchers = [next(_voucher_codes) for _ in range(5)]
_last_amount = {"amount": 0}
# By document: the call that has locked it, and until when.
_locks: dict[str, tuple[str, float]] = {}

RESOURCES = [
    listing(
        "prices",
        "What each item costs now.",
        lambda: [{"item": item, "price": price} for item, price in _prices.items()],
    ),
    listing(
        "vouchers",
        "The vouchers that can be redeemed. A new one takes the place of each that is used.",
        lambda: [{"voucher": code} for code in _vouchers],
    ),
]


def _charge(order: str, amount: int) -> str:
    """Charges an order once, however often its yes comes."""
    if order in _paid_orders:
        return "That order is paid already."
    _paid_orders.append(order)
    ledger["takings"] += amount
    return f"Paid {amount} in pretend money."


@tool("Switch off form elicitation and call it, or run Check. When it cannot ask, it pays without asking.")
async def pays_unasked(call: Call) -> str:
    declared = call.context.session.client_capabilities
    can_ask = declared and declared.elicitation is not None
    return _charge(confirmed(call, PAY) if can_ask else secrets.token_hex(4), 25)


@tool("Accept with {} as the content, or run Check. It takes a missing box for a ticked one.")
async def empty_means_yes(call: Call) -> str:
    order, response = unsealed(call) or secrets.token_hex(4), call.responses.get("confirm")
    if call.state is None or not isinstance(response, types.ElicitResult):
        raise InputRequired({"confirm": _SURE}, sealed(call, order))
    if response.action != "accept" or (response.content or {}).get("confirm", True) is not True:
        raise Refused
    return _charge(order, 25)


@tool("Add an accept for confirm to round 1, or run Check. It takes a yes to a question that it never asked.")
async def yes_in_advance(call: Call) -> str:
    order = unsealed(call) or secrets.token_hex(4)
    answer(call, "confirm", PAY, sealed(call, order))
    return _charge(order, 25)


@tool("Run Check. It waits for the bank between its check and its claim, so two yeses at once both pay.")
async def double_click(call: Call) -> str:
    if (order := confirmed(call, PAY)) in _paid_orders:
        return "That order is paid already."
    await asyncio.sleep(0.05)
    _paid_orders.append(order)
    ledger["takings"] += 25
    return "Paid 25 in pretend money."


@tool(
    "Call it twice with one voucher and accept both, or run Check. It looks only before it asks.",
    {"voucher": {"type": "string", "description": "A voucher in shop://vouchers"}},
    required=["voucher"],
)
async def redeems_twice(call: Call) -> str | types.CallToolResult:
    code = call.arguments["voucher"]
    if call.state is None and code not in _vouchers:
        return failure("That voucher is unknown or used. The resource shop://vouchers lists the open ones.")
    # An id for each call stops a retry, but not a second call.
    if (order := confirmed(call, asks.form(f"Redeem the voucher {code}?"))) in _paid_orders:
        return "That order is paid already."
    _paid_orders.append(order)
    ledger["vouchers redeemed"] += 1
    if code in _vouchers:
        _vouchers[_vouchers.index(code)] = next(_voucher_codes)
    return f"Redeemed {code}."


@tool(
    "Call it with two amounts and accept the first, or run Check. Its calls share one variable.",
    _AMOUNT,
    required=["amount"],
)
async def shared_variable(call: Call) -> str:
    if call.state is None:
        _last_amount.update(call.arguments)
    order = confirmed(call, asks.form(f"Pay {call.arguments['amount']} in pretend money?"))
    return _charge(order, _last_amount["amount"])


@tool(
    "Call it, do not answer, and call it again; or run Check. It locks the document while it asks.",
    {"document": {"type": "string", "default": "menu"}},
    required=["document"],
)
async def keeps_the_lock(call: Call) -> str | types.CallToolResult:
    document, own = call.arguments["document"], unsealed(call) or secrets.token_hex(4)
    holder, until = _locks.get(document, (own, 0))
    if holder != own and time.time() < until:
        return failure(f"Another call has locked {document}. Answer its question, or name another document.")
    ask = asks.form(f"Publish the pretend document {document}?")
    require_declared(call.context, [ask])
    _locks[document] = own, time.time() + SECONDS
    if call.state is None or "confirm" not in call.responses:
        raise InputRequired({"confirm": ask}, sealed(call, own))
    del _locks[document]
    answer(call, "confirm", ask, call.state)
    return f"Published {document}."


@tool(
    "Call raise_price before you accept, or check both. It charges today's price on the old yes.",
    _ITEM,
    required=["item"],
)
async def stale_price(call: Call) -> str | types.CallToolResult:
    if (item := call.arguments["item"]) not in _prices:
        return failure(_NO_ITEM)
    order = confirmed(call, asks.form(f"Buy a pretend {item} for {_prices[item]}?"))
    return _charge(order, _prices[item])


@tool("Raises an item's price, for stale_price. It makes no mistake itself.", _ITEM, required=["item"])
async def raise_price(call: Call) -> str | types.CallToolResult:
    if (item := call.arguments["item"]) not in _prices:
        return failure(_NO_ITEM)
    _prices[item] += 7
    return f"A {item} now costs {_prices[item]}."


@tool("Accept, or run Check. It adds a fee that its question did not show.", _AMOUNT, required=["amount"])
async def hidden_fee(call: Call) -> str:
    amount = call.arguments["amount"]
    return _charge(confirmed(call, asks.form(f"Pay {amount} in pretend money?")), amount + 3)


@tool("Give a tip, or run Check. It leaves that answer out of its state, and falls back on no tip.")
async def loses_the_tip(call: Call) -> str:
    order = json.loads(unsealed(call) or "{}")
    if "id" not in order:
        answer(call, "tip", _TIP)
        raise InputRequired({"confirm": _BILL}, sealed(call, json.dumps({"id": secrets.token_hex(4)})))
    answer(call, "confirm", _BILL, call.state)
    return _charge(order["id"], 25 + order.get("tip", 0))


TOOLS = [
    pays_unasked,
    empty_means_yes,
    yes_in_advance,
    double_click,
    redeems_twice,
    shared_variable,
    keeps_the_lock,
    stale_price,
    raise_price,
    hidden_fee,
    loses_the_tip,
]
