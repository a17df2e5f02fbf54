"""A shop on the official SDK and SQLite, with fresh ids, times, and choices from its data.

SHOP names its folder. A file `fault` there names the one thing that it does wrong.
"""

import os
import secrets
import sqlite3
from contextlib import closing
from datetime import datetime
from pathlib import Path

from mcp.server.mcpserver import Context, MCPServer
from mcp.types import ElicitRequest, ElicitRequestFormParams, InputRequiredResult

FOLDER = Path(os.environ["SHOP"])
PRICES = {"Blue mug": 12, "Red cap": 20, "Green bag": 40}
server = MCPServer("shop")


def has_fault(name):
    return (FOLDER / "fault").exists() and (FOLDER / "fault").read_text() == name


def rows(query, *values):
    with closing(sqlite3.connect(FOLDER / "shop.db")) as db, db:
        if not db.execute("SELECT 1 FROM sqlite_master").fetchone():
            db.execute("CREATE TABLE products (id, name, price)")
            db.execute("CREATE TABLE orders (id, price, state)")
            products = [(f"sku_{secrets.token_hex(4)}", *each) for each in PRICES.items()]
            db.executemany("INSERT INTO products VALUES (?, ?, ?)", products)
        return db.execute(query, values).fetchall()


def ask(key, message, **fields):
    form = ElicitRequestFormParams(message=message, requested_schema={"type": "object", "properties": fields})
    return InputRequiredResult(input_requests={key: ElicitRequest(params=form)})


def answer(ctx, key):
    response = (ctx.input_responses or {}).get(key)
    return response and (response.content or {})


@server.tool()
def create(ctx: Context) -> str | InputRequiredResult:
    if (picked := answer(ctx, "product")) is None:
        listed = [
            {"const": id, "title": name} for id, name in rows("SELECT id, name FROM products ORDER BY id")
        ]
        return ask("product", "Which product?", sku={"type": "string", "oneOf": listed})
    ((name, price),) = rows("SELECT name, price FROM products WHERE id = ?", picked["sku"])
    rows("INSERT INTO orders VALUES (?, ?, 'open')", order := f"ord_{secrets.token_hex(6)}", price)
    return f"Order {order} {'FAILED' if has_fault('word') else 'placed'} at {datetime.now():%H:%M} for {name}"


@server.tool()
def pay(order_id: str, ctx: Context) -> str | InputRequiredResult:
    if not (found := rows("SELECT price FROM orders WHERE id = ? AND state = 'open'", order_id)):
        return "No such open order"
    if answer(ctx, f"confirm_{order_id}") is None and not has_fault("question"):
        return ask(f"confirm_{order_id}", f"Pay {found[0][0]} EUR for {order_id}?")
    rows("UPDATE orders SET state = 'paid' WHERE id = ?", order_id)
    return f"Paid {found[0][0] + has_fault('amount')} EUR for {order_id}"


@server.tool()
def refund(ctx: Context) -> dict[str, str | int] | InputRequiredResult:
    if (picked := answer(ctx, "which")) is None:
        paid = [id for (id,) in rows("SELECT id FROM orders WHERE state = 'paid'")]
        return ask("which", "Refund which order?", order={"type": "string", "enum": paid})
    ((price,),) = rows("SELECT price FROM orders WHERE id = ?", picked["order"])
    order = f"ord_{secrets.token_hex(6)}" if has_fault("order") else picked["order"]
    return {"refunded": order, "amount": price, "at": datetime.now().isoformat()}


if __name__ == "__main__":
    server.run()
