"""A shop that knows nothing of OpenTelemetry. It has orders in SQLite, and pays at the API in PAYMENTS.

Run it under `opentelemetry-instrument`. It serves stdio with --stdio; otherwise HTTP, and prints its URL.
"""

import os
import socket
import sqlite3
import sys
import urllib.request
from contextlib import suppress
from typing import Annotated
from urllib.error import HTTPError

import mcp_types as types
import uvicorn
from mcp.server.mcpserver import Context, Elicit, MCPServer, Resolve
from pydantic import BaseModel

FORMS = types.ClientCapabilities(elicitation=types.ElicitationCapability(form={}))
server = MCPServer("traced-shop", log_level="ERROR")
db = sqlite3.connect(":memory:", isolation_level=None, check_same_thread=False)
db.executescript("CREATE TABLE orders (hold TEXT, cents INTEGER); CREATE TABLE holds (id TEXT);")


class Nothing(BaseModel):
    pass


def sql(statement, *values):
    return db.cursor().execute(statement, values)


def api(method, path):
    urllib.request.urlopen(urllib.request.Request(os.environ["PAYMENTS"] + path, method=method)).close()


def charge(hold):
    sql("INSERT INTO orders VALUES (?, 1250)", hold)
    api("POST", "/v1/charges?key=planted-in-query")


def ask(hold):
    form = types.ElicitRequestFormParams(
        message="Pay 12.50 euros?", requested_schema=Nothing.model_json_schema()
    )
    return types.InputRequiredResult(
        input_requests={"sure": types.ElicitRequest(params=form)}, request_state=hold
    )


@server.tool()
async def pay_early(ctx: Context) -> str | types.InputRequiredResult:
    if not (answer := (ctx.input_responses or {}).get("sure")):
        charge("none")
        return ask("none")
    return "Paid." if answer.action == "accept" else "Kept."


@server.tool()
async def pay(ctx: Context) -> str | types.InputRequiredResult:
    if not ctx.session.check_client_capability(FORMS):
        return "This needs forms."
    if not (answer := (ctx.input_responses or {}).get("sure")):
        sql("INSERT INTO holds VALUES (?)", hold := f"h{os.urandom(4).hex()}1")
        return ask(hold)
    if not sql("SELECT 1 FROM holds WHERE id = ?", ctx.request_state).fetchone():
        return "This was answered already."
    sql("DELETE FROM holds WHERE id = ?", ctx.request_state)
    if answer.action != "accept":
        return "Kept."
    charge(ctx.request_state)
    return "Paid."


async def reserve() -> Elicit[Nothing]:
    api("PUT", "/v1/holds/17")
    return Elicit("Pay 12.50 euros?", Nothing)


@server.tool()
async def pay_on_any_revision(sure: Annotated[Nothing, Resolve(reserve)]) -> str:
    charge("17")
    return "Paid."


@server.tool()
async def stumble() -> str:
    with suppress(HTTPError):
        api("POST", "/v1/refused")
    sql("BEGIN")
    sql("UPDATE orders SET hold = 'planted-literal'")
    sql("ROLLBACK")
    with suppress(sqlite3.Error):
        sql("DELETE FROM missing")
    return {}["price"]


@server.tool(annotations=types.ToolAnnotations(read_only_hint=True))
async def opening_hours() -> str:
    api("GET", "/v1/hours")
    return "Always."


if "--stdio" in sys.argv:
    server.run("stdio")
else:
    listener = socket.create_server(("127.0.0.1", 0))
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    print(f"http://127.0.0.1:{listener.getsockname()[1]}/mcp", flush=True)
    uvicorn.Server(uvicorn.Config(server.streamable_http_app(), log_level="error")).run([listener])
