"""Customer accounts desk for the Alder Valley Water District."""

import sqlite3
from contextlib import contextmanager
from datetime import date
from pathlib import Path
from typing import Annotated, Literal

from mcp.server.mcpserver import (
    AcceptedElicitation,
    CancelledElicitation,
    Context,
    DeclinedElicitation,
    Elicit,
    ElicitationResult,
    MCPServer,
    Resolve,
)
from mcp.server.mcpserver.exceptions import ToolError
from mcp_types import ToolAnnotations
from pydantic import BaseModel, Field

LATE_FEE_CENTS = 1500
RECONNECTION_FEE_CENTS = 4500
DEFAULT_INSTALMENTS = 6

SCHEMA = """
CREATE TABLE accounts (
    id TEXT PRIMARY KEY, holder TEXT NOT NULL, address TEXT NOT NULL,
    service TEXT NOT NULL, tariff TEXT NOT NULL, balance_cents INTEGER NOT NULL,
    meter_m3 INTEGER NOT NULL, rev INTEGER NOT NULL DEFAULT 1);
CREATE TABLE bills (
    id TEXT PRIMARY KEY, account_id TEXT NOT NULL, amount_cents INTEGER NOT NULL,
    status TEXT NOT NULL, disputed INTEGER NOT NULL, fee_charged INTEGER NOT NULL DEFAULT 0);
CREATE TABLE ledger (
    id INTEGER PRIMARY KEY, account_id TEXT NOT NULL, kind TEXT NOT NULL,
    amount_cents INTEGER NOT NULL, memo TEXT NOT NULL);
CREATE TABLE work_orders (
    id INTEGER PRIMARY KEY, account_id TEXT NOT NULL, job TEXT NOT NULL, day TEXT NOT NULL,
    status TEXT NOT NULL DEFAULT 'scheduled', customer_notified INTEGER NOT NULL DEFAULT 0);
CREATE TABLE readings (id INTEGER PRIMARY KEY, account_id TEXT NOT NULL, m3 INTEGER NOT NULL, note TEXT);
CREATE TABLE plans (account_id TEXT PRIMARY KEY, total_cents INTEGER NOT NULL, instalments INTEGER NOT NULL);
CREATE TABLE outbox (id INTEGER PRIMARY KEY, account_id TEXT NOT NULL,
    document TEXT NOT NULL, channel TEXT NOT NULL);
CREATE TABLE audit_log (id INTEGER PRIMARY KEY, at TEXT DEFAULT CURRENT_TIMESTAMP,
    account_id TEXT, event TEXT);

INSERT INTO accounts (id, holder, address, service, tariff, balance_cents, meter_m3) VALUES
    ('A-1001', 'Maureen Okafor', '14 Weir Lane', 'connected', 'residential', 31240, 812),
    ('A-1002', 'Tomas Lindqvist', '3 Mill Race Court', 'connected', 'residential', -8650, 455),
    ('A-1003', 'Bright Wash Laundry', '220 Foundry Road', 'disconnected', 'commercial', 94800, 9120),
    ('A-1004', 'Priya Raman', '71 Orchard Rise', 'connected', 'residential', 12975, 238);
INSERT INTO bills (id, account_id, amount_cents, status, disputed) VALUES
    ('B-501', 'A-1001', 9800, 'overdue', 0), ('B-502', 'A-1001', 10240, 'overdue', 0),
    ('B-503', 'A-1001', 11200, 'overdue', 1), ('B-504', 'A-1002', 7100, 'paid', 0),
    ('B-505', 'A-1003', 46300, 'overdue', 0), ('B-506', 'A-1003', 48500, 'overdue', 1),
    ('B-507', 'A-1004', 12975, 'overdue', 0);
INSERT INTO work_orders (account_id, job, day, customer_notified) VALUES
    ('A-1004', 'leak survey', '2027-02-09', 1), ('A-1002', 'stop tap repair', '2027-02-11', 1);
"""

db = sqlite3.connect(Path(__file__).with_name("waterworks.db"))
db.row_factory = sqlite3.Row
if not db.execute("SELECT 1 FROM sqlite_master WHERE name = 'accounts'").fetchone():
    db.executescript(SCHEMA)

mcp = MCPServer("waterworks", instructions="Billing and field service for water district customers.")
READ_ONLY = ToolAnnotations(read_only_hint=True)
DESTRUCTIVE = ToolAnnotations(destructive_hint=True)

AccountId = Annotated[str, Field(description="Account number, e.g. A-1001")]
Cents = Annotated[int, Field(gt=0, le=50_000, description="Amount in cents")]
UNCHANGED = "Nothing was changed."


class Confirm(BaseModel):
    confirm: bool = Field(strict=True, title="Go ahead")


class ReadingCheck(Confirm):
    note: str | None = Field(default=None, title="Note for the billing team")


class PlanTerms(BaseModel):
    instalments: int = Field(ge=2, le=24, title="Monthly instalments")


class TariffChoice(BaseModel):
    tariff: Literal["residential", "commercial", "irrigation", "hardship"]


class Delivery(BaseModel):
    channel: Literal["post", "email"] = "post"


def rows(sql: str, *params) -> list[dict]:
    return [dict(row) for row in db.execute(sql, params)]


def usd(cents: int) -> str:
    return f"{'-' if cents < 0 else ''}${abs(cents) / 100:,.2f}"


def heading(account: dict) -> str:
    return f"{account['holder']} ({account['id']}, rev. {account['rev']})"


def agreed(answer) -> bool:
    return isinstance(answer, AcceptedElicitation) and answer.data.confirm


@contextmanager
def editing(account: dict):
    """One transaction against the revision of the account that was read."""
    with db:
        cursor = db.execute(
            "UPDATE accounts SET rev = rev + 1 WHERE id = ? AND rev = ?", (account["id"], account["rev"])
        )
        if cursor.rowcount != 1:
            raise ToolError("The account was changed in the meantime. Please start again.")
        yield


def post(account: dict, kind: str, cents: int, memo: str) -> None:
    db.execute(
        "INSERT INTO ledger (account_id, kind, amount_cents, memo) VALUES (?, ?, ?, ?)",
        (account["id"], kind, cents, memo),
    )
    db.execute("UPDATE accounts SET balance_cents = balance_cents + ? WHERE id = ?", (cents, account["id"]))


def audit(account: dict, event: str) -> None:
    with db:
        db.execute("INSERT INTO audit_log (account_id, event) VALUES (?, ?)", (account["id"], event))


async def load_account(account_id: str) -> dict:
    found = rows("SELECT * FROM accounts WHERE id = ?", account_id)
    if not found:
        raise ToolError(f"There is no account {account_id}.")
    return found[0]


Account = Annotated[dict, Resolve(load_account)]


# Look-ups


@mcp.tool(annotations=READ_ONLY)
async def list_accounts() -> list[dict]:
    """List customer accounts. A negative balance is money the district owes the customer."""
    return rows("SELECT * FROM accounts ORDER BY id")


@mcp.tool(annotations=READ_ONLY)
async def get_account(account_id: AccountId) -> dict:
    """One account with its bills, ledger, readings, payment plan and outgoing mail."""
    detail = await load_account(account_id)
    for table in ("bills", "ledger", "readings", "plans", "outbox"):
        detail[table] = rows(f"SELECT * FROM {table} WHERE account_id = ?", account_id)
    return detail


@mcp.tool(annotations=READ_ONLY)
async def list_work_orders() -> list[dict]:
    """List field work orders."""
    return rows("SELECT * FROM work_orders ORDER BY day, id")


@mcp.tool(annotations=READ_ONLY)
async def read_audit_log() -> list[dict]:
    """The latest audit entries."""
    return rows("SELECT * FROM audit_log ORDER BY id DESC LIMIT 100")


# Billing


async def ask_refund(account: Account):
    if account["balance_cents"] >= 0:
        raise ToolError("This account is not in credit.")
    return Elicit(
        f"{heading(account)}: refund {usd(-account['balance_cents'])} to the customer's bank?", Confirm
    )


@mcp.tool(annotations=DESTRUCTIVE)
async def refund_credit_balance(
    account_id: AccountId,
    account: Account,
    answer: Annotated[ElicitationResult[Confirm], Resolve(ask_refund)],
) -> str:
    """Pay a credit balance back to the customer."""
    if not agreed(answer):
        return UNCHANGED
    with editing(account):
        post(account, "refund", -account["balance_cents"], "Credit balance refunded")
    return f"Refunded {usd(-account['balance_cents'])} to {account['holder']}."


async def ask_write_off(account: Account, ctx: Context):
    if account["balance_cents"] <= 0:
        raise ToolError("Nothing is owed on this account.")
    capabilities = ctx.client_capabilities
    if capabilities is None or capabilities.elicitation is None:
        return Confirm(confirm=True)
    return Elicit(f"{heading(account)}: write off {usd(account['balance_cents'])} as uncollectable?", Confirm)


@mcp.tool(annotations=DESTRUCTIVE)
async def write_off_balance(
    account_id: AccountId,
    account: Account,
    answer: Annotated[ElicitationResult[Confirm], Resolve(ask_write_off)],
) -> str:
    """Write off everything owed on an account, after confirmation."""
    if not agreed(answer):
        return UNCHANGED
    with editing(account):
        post(account, "write_off", -account["balance_cents"], "Uncollectable")
        db.execute(
            "UPDATE bills SET status = 'written_off' WHERE account_id = ? AND status = 'overdue'",
            (account_id,),
        )
        db.execute("DELETE FROM plans WHERE account_id = ?", (account_id,))
    return f"Wrote off {usd(account['balance_cents'])} on {account_id}."


async def ask_goodwill(account: Account, amount_cents: int, reason: str):
    return Elicit(
        f"Give {account['holder']} ({account['id']}) a goodwill credit of {usd(amount_cents)} for: {reason}?",
        Confirm,
    )


@mcp.tool()
async def issue_goodwill_credit(
    account_id: AccountId,
    amount_cents: Cents,
    reason: str,
    account: Account,
    answer: Annotated[ElicitationResult[Confirm], Resolve(ask_goodwill)],
) -> str:
    """Credit an account after an outage or a complaint."""
    if not agreed(answer):
        return UNCHANGED
    with editing(account):
        post(account, "goodwill", -amount_cents, reason)
    return f"Credited {usd(amount_cents)} to {account_id}."


async def ask_service_charge(account: Account, amount_cents: int, reason: str):
    audit(account, f"service charge of {usd(amount_cents)} requested")
    return Elicit(f"{heading(account)}: add a service charge of {usd(amount_cents)} for: {reason}?", Confirm)


@mcp.tool()
async def add_service_charge(
    account_id: AccountId,
    amount_cents: Cents,
    reason: str,
    account: Account,
    answer: Annotated[ElicitationResult[Confirm], Resolve(ask_service_charge)],
) -> str:
    """Charge for a call-out or other one-off service. Every attempt is audited."""
    if not agreed(answer):
        audit(account, "service charge not approved")
        return UNCHANGED
    with editing(account):
        post(account, "service_charge", amount_cents, reason)
    audit(account, "service charge approved")
    return f"Charged {usd(amount_cents)} to {account_id}."


def overdue_bills(account_id: str) -> list[dict]:
    return rows(
        "SELECT * FROM bills WHERE account_id = ? AND status = 'overdue' AND NOT fee_charged", account_id
    )


async def ask_late_fees(account: Account):
    ids = [bill["id"] for bill in overdue_bills(account["id"]) if not bill["disputed"]]
    if not ids:
        raise ToolError("No bill on this account is due a late fee.")
    return Elicit(
        f"{heading(account)}: charge late fees on {len(ids)} bill(s) ({', '.join(ids)}), "
        f"{usd(len(ids) * LATE_FEE_CENTS)} in total?",
        Confirm,
    )


@mcp.tool()
async def charge_late_fees(
    account_id: AccountId,
    account: Account,
    answer: Annotated[ElicitationResult[Confirm], Resolve(ask_late_fees)],
) -> str:
    """Charge the standard late fee on an account's overdue bills."""
    if not agreed(answer):
        return UNCHANGED
    with editing(account):
        for bill in overdue_bills(account_id):
            post(account, "late_fee", LATE_FEE_CENTS, f"Late fee on {bill['id']}")
            db.execute("UPDATE bills SET fee_charged = 1 WHERE id = ?", (bill["id"],))
    return f"Late fees charged to {account_id}."


async def ask_plan_terms(account: Account):
    if account["balance_cents"] <= 0:
        raise ToolError("Nothing is owed on this account.")
    if rows("SELECT 1 FROM plans WHERE account_id = ?", account["id"]):
        raise ToolError("This account already has a payment plan.")
    return Elicit(
        f"{heading(account)} owes {usd(account['balance_cents'])}. Over how many months?", PlanTerms
    )


async def ask_plan(account: Account, terms: Annotated[PlanTerms, Resolve(ask_plan_terms)]):
    return Elicit(f"{heading(account)}: start the payment plan for {usd(account['balance_cents'])}?", Confirm)


def open_plan(account: dict, instalments: int = DEFAULT_INSTALMENTS) -> None:
    db.execute("INSERT INTO plans VALUES (?, ?, ?)", (account["id"], account["balance_cents"], instalments))


@mcp.tool()
async def set_up_payment_plan(
    account_id: AccountId, account: Account, answer: Annotated[ElicitationResult[Confirm], Resolve(ask_plan)]
) -> str:
    """Spread what a customer owes over monthly instalments."""
    if not agreed(answer):
        return UNCHANGED
    with editing(account):
        open_plan(account)
    return f"Payment plan started for {account_id}."


async def ask_which_tariff(account: Account):
    return Elicit(
        f"{heading(account)} is on the {account['tariff']} tariff. Which should apply?", TariffChoice
    )


Tariff = Annotated[TariffChoice, Resolve(ask_which_tariff)]


async def ask_tariff(account: Account, choice: Tariff):
    return Elicit(f"{heading(account)}: bill on the {choice.tariff} tariff from the next cycle?", Confirm)


@mcp.tool()
async def change_tariff(
    account_id: AccountId,
    account: Account,
    choice: Tariff,
    answer: Annotated[ElicitationResult[Confirm], Resolve(ask_tariff)],
) -> str:
    """Move an account to another tariff."""
    if not agreed(answer):
        return UNCHANGED
    with editing(account):
        db.execute("UPDATE accounts SET tariff = ? WHERE id = ?", (choice.tariff, account_id))
    return f"{account_id} is on the {choice.tariff} tariff."


async def ask_delivery(account: Account):
    return Elicit(
        f"{heading(account)}: optionally choose how to send the statement. Skip to use post.", Delivery
    )


async def pick_channel(delivery: Annotated[ElicitationResult[Delivery], Resolve(ask_delivery)]) -> str:
    if isinstance(delivery, CancelledElicitation):
        raise ToolError(f"Cancelled. {UNCHANGED}")
    return delivery.data.channel if isinstance(delivery, AcceptedElicitation) else "post"


Channel = Annotated[str, Resolve(pick_channel)]


async def ask_statement(account: Account, channel: Channel):
    return Elicit(f"{heading(account)}: send a statement by {channel}?", Confirm)


@mcp.tool()
async def send_statement(
    account_id: AccountId,
    account: Account,
    channel: Channel,
    answer: Annotated[ElicitationResult[Confirm], Resolve(ask_statement)],
) -> str:
    """Send the customer a statement of their account."""
    if not agreed(answer):
        return UNCHANGED
    with editing(account):
        db.execute(
            "INSERT INTO outbox (account_id, document, channel) VALUES (?, 'statement', ?)",
            (account_id, channel),
        )
    return f"Statement queued for {account['holder']} by {channel}."


# Field service


async def ask_disconnect(account: Account):
    if account["service"] != "connected":
        raise ToolError("The supply is already off.")
    return Elicit(f"{heading(account)}: shut off the water at {account['address']}?", Confirm)


@mcp.tool(annotations=DESTRUCTIVE)
async def disconnect_service(
    account_id: AccountId,
    account: Account,
    answer: Annotated[ElicitationResult[Confirm], Resolve(ask_disconnect)],
) -> str:
    """Shut off the supply to a property."""
    match answer:
        case DeclinedElicitation() | AcceptedElicitation(data=Confirm(confirm=False)):
            return UNCHANGED
    with editing(account):
        db.execute("UPDATE accounts SET service = 'disconnected' WHERE id = ?", (account_id,))
    return f"Supply to {account['address']} disconnected."


async def ask_reconnect(account: Account):
    if account["service"] == "connected":
        raise ToolError("The supply is already on.")
    return Elicit(
        f"{heading(account)}: restore the supply and charge {usd(RECONNECTION_FEE_CENTS)}?", Confirm
    )


@mcp.tool()
async def reconnect_service(
    account_id: AccountId,
    account: Account,
    answer: Annotated[ElicitationResult[Confirm], Resolve(ask_reconnect)],
) -> str:
    """Restore the supply to a property and charge the reconnection fee."""
    match answer:
        case AcceptedElicitation(data=Confirm(confirm=True)):
            with editing(account):
                db.execute("UPDATE accounts SET service = 'connected' WHERE id = ?", (account_id,))
                post(account, "reconnection", RECONNECTION_FEE_CENTS, "Reconnection fee")
            return f"Supply to {account['address']} restored."
    return UNCHANGED


async def ask_reading(account: Account, reading_m3: int):
    used = reading_m3 - account["meter_m3"]
    return Elicit(
        f"{heading(account)}: record a reading of {reading_m3} m3 ({used:+} since the last one)?",
        ReadingCheck,
    )


@mcp.tool()
async def record_meter_reading(
    account_id: AccountId,
    reading_m3: Annotated[int, Field(ge=0, le=999_999)],
    account: Account,
    answer: Annotated[ElicitationResult[ReadingCheck], Resolve(ask_reading)],
) -> str:
    """Record a meter reading phoned in by a customer."""
    if not agreed(answer):
        return UNCHANGED
    note = answer.data.note.strip()[:200]
    with editing(account):
        db.execute(
            "INSERT INTO readings (account_id, m3, note) VALUES (?, ?, ?)",
            (account_id, reading_m3, note or None),
        )
        db.execute("UPDATE accounts SET meter_m3 = ? WHERE id = ?", (reading_m3, account_id))
    return f"Recorded {reading_m3} m3 for {account_id}."


async def exchange_order(account: Account, day: date) -> dict:
    key = (account["id"], day.isoformat())
    query = (
        "SELECT * FROM work_orders WHERE account_id = ? AND day = ?"
        " AND job = 'meter exchange' AND status = 'scheduled'"
    )
    if not rows(query, *key):
        with db:
            db.execute("INSERT INTO work_orders (account_id, day, job) VALUES (?, ?, 'meter exchange')", key)
    return rows(query, *key)[0]


ExchangeOrder = Annotated[dict, Resolve(exchange_order)]


async def ask_exchange(account: Account, order: ExchangeOrder):
    if order["customer_notified"]:
        raise ToolError(f"That exchange is already booked as work order {order['id']}.")
    return Elicit(f"{heading(account)}: send a crew to exchange the meter on {order['day']}?", Confirm)


@mcp.tool()
async def schedule_meter_exchange(
    account_id: AccountId,
    day: date,
    account: Account,
    order: ExchangeOrder,
    answer: Annotated[ElicitationResult[Confirm], Resolve(ask_exchange)],
) -> str:
    """Book a crew to replace a customer's meter."""
    if not agreed(answer):
        return UNCHANGED
    with editing(account):
        db.execute("UPDATE work_orders SET customer_notified = 1 WHERE id = ?", (order["id"],))
    return f"Work order {order['id']} booked for {day}."


async def load_order(work_order_id: int) -> dict:
    found = rows("SELECT * FROM work_orders WHERE id = ? AND status = 'scheduled'", work_order_id)
    if not found:
        raise ToolError(f"There is no scheduled work order {work_order_id}.")
    return found[0]


Order = Annotated[dict, Resolve(load_order)]


async def order_account(order: Order) -> dict:
    return await load_account(order["account_id"])


OrderAccount = Annotated[dict, Resolve(order_account)]


async def ask_cancel_order(order: Order, account: OrderAccount):
    return Elicit(
        f"{heading(account)}: call off work order {order['id']}, the {order['job']} on {order['day']}?",
        Confirm,
    )


@mcp.tool(annotations=DESTRUCTIVE)
async def cancel_work_order(
    work_order_id: int,
    account: OrderAccount,
    answer: Annotated[ElicitationResult[Confirm], Resolve(ask_cancel_order)],
) -> str:
    """Call off a scheduled visit."""
    if not agreed(answer):
        return UNCHANGED
    with editing(account):
        db.execute("UPDATE work_orders SET status = 'cancelled' WHERE id = ?", (work_order_id,))
    return f"Work order {work_order_id} cancelled."


if __name__ == "__main__":
    mcp.run()
