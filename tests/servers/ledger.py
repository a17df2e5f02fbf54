"""A stdio server that keeps its data in the folder where it runs. BUG chooses a mistake."""

import json
import os
import sqlite3
import sys
from pathlib import Path

BUG = os.environ.get("BUG", "")
db = sqlite3.connect("shop.db", isolation_level=None, timeout=0)
db.executescript(f"""
    PRAGMA journal_mode = {os.environ.get("JOURNAL", "DELETE")};
    PRAGMA synchronous = OFF;
    CREATE TABLE IF NOT EXISTS charges (id INTEGER PRIMARY KEY, state TEXT UNIQUE, cents INTEGER);
    CREATE TABLE IF NOT EXISTS holds (state TEXT PRIMARY KEY);
    CREATE TABLE IF NOT EXISTS audit (line TEXT);
""")
FORM = {"message": "Pay 12.50 euros?", "requestedSchema": {"type": "object", "properties": {}}}


def done(text):
    return {"resultType": "complete", "content": [{"type": "text", "text": text}]}


def charge(state):
    db.execute(
        "INSERT OR IGNORE INTO charges VALUES (NULL, ?, ?)", (state, 2500 if BUG == "double" else 1250)
    )


def pay(params):
    db.execute("INSERT INTO audit VALUES ('pay was called')")
    if "elicitation" not in params["_meta"]["io.modelcontextprotocol/clientCapabilities"]:
        return done("This needs forms.")
    if os.environ.get("ONE_LEFT") and db.execute("SELECT 1 FROM charges").fetchone():
        return done("Sold out.") | {"isError": True}
    answer, state = params.get("inputResponses", {}).get("sure"), params.get("requestState")
    if not (answer and db.execute("DELETE FROM holds WHERE state = ?", (state,)).rowcount):
        db.execute("INSERT INTO holds VALUES (?)", (state := f"h{os.urandom(8).hex()}0",))
        if BUG == "early":
            charge(state)
        asked = {"sure": {"method": "elicitation/create", "params": FORM}}
        return {"resultType": "input_required", "requestState": state, "inputRequests": asked}
    with Path("server.log").open("a") as log:
        print("An answer came", file=log)
    if answer["action"] == "accept" and BUG != "forgets":
        charge(state)
    return done("Paid." if answer["action"] == "accept" else "Kept.")


def write(params):
    """Each text is sent backwards, so that the wire does not show what the file gets."""
    for name, text in params["arguments"].items():
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).unlink() if text is None else Path(name).write_text(text[::-1])
    return done("Written.")


def result(method, params):
    if method == "server/discover":
        return {"supportedVersions": ["2026-07-28"], "capabilities": {"tools": {}}}
    if method == "tools/list":
        return {"tools": [{"name": name, "inputSchema": {"type": "object"}} for name in ("pay", "write")]}
    return {"pay": pay, "write": write}[params["name"]](params)


for line in sys.stdin:
    if "id" in (message := json.loads(line)):
        reply = {"error": {"code": -32602, "message": "This needs 2026-07-28."}}
        if "io.modelcontextprotocol/clientCapabilities" in message.get("params", {}).get("_meta", {}):
            hints = {"resultType": "complete", "ttlMs": 0, "cacheScope": "private"}
            reply = {"result": hints | result(message["method"], message["params"])}
        print(json.dumps({"jsonrpc": "2.0", "id": message["id"]} | reply), flush=True)
