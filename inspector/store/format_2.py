"""Migrates the reports of database format 2, which had one kind for checks and one for explorations."""

import sqlite3
from contextlib import suppress
from hashlib import sha256

from inspector.protocol.wire.jsontext import JsonObject, dump
from inspector.store.rows import load

_LIMIT = "A run was stopped at the limit on rounds."


def merge_reports(db: sqlite3.Connection) -> None:
    for table, convert in (("check_reports", _from_check), ("explore_reports", _from_map)):
        for report_id, text in db.execute(f"SELECT id, report FROM {table}").fetchall():
            # A damaged report stays as it is, and does not keep the rest from opening.
            with suppress(ValueError, LookupError, TypeError):
                old = load(text)
                common = {"target": old["target"], "conversation_id": report_id, "check_id": report_id}
                watched = {"watched": [old["probe"]] if old.get("probe") else []}
                text = dump(common | watched | _of_conversation(db, report_id) | convert(old))
            query = "REPLACE INTO check_reports (id, check_id, report) VALUES (?, ?, ?)"
            db.execute(query, (report_id, report_id, text))


def _of_conversation(db: sqlite3.Connection, conversation_id: str) -> JsonObject:
    query = """SELECT server_name, updated_at, branches, json_extract(facts, '$.server_id') FROM conversations
        JOIN rounds ON conversation = conversations.seq AND number = 1
        JOIN connections ON connections.id = connection_id WHERE conversations.id = ?"""
    row = db.execute(query, (conversation_id,)).fetchone()
    return {"server_name": row[0], "began": row[1], "runs": row[2], "server_id": row[3] or ""} if row else {}


def _from_check(old: JsonObject) -> JsonObject:
    results = old["results"]
    faults = [
        _fault(old, finding, f"{result['name']} {result['detail']} {result['round']}")
        | {"try_name": result["name"], "detail": result["detail"], "round": result["round"]}
        | {"evidence": finding["round_id"]}
        for result in results
        for finding in result["findings"]
    ]
    had_good_run = bool(results) and results[0]["judged"]
    return {
        "results": results,
        "faults": faults,
        "asked": any(result["round"] for result in results),
        "had_good_run": had_good_run,
        "advice": "" if had_good_run or not results else results[0]["sentence"],
        "complete": len(results) >= old["planned"],
        "budget": max(old["planned"], 1) * 2,
        "compatibility": old["compatibility"],
        "clients": old.get("clients", []),
        "remarks": [_LIMIT] if old.get("capped") else [],
    }


def _from_map(old: JsonObject) -> JsonObject:
    kept = ("budget", "seed", "runs", "complete", "compared", "steps", "endings", "edges", "suite")
    faults = [
        _fault(old, fault["finding"], fault["path"])
        | {name: fault[name] for name in ("evidence", "round", "path")}
        for fault in old["faults"]
    ]
    return {name: old[name] for name in (*kept, "obstacle", "unreachable")} | {
        "command": "explore",
        "faults": faults,
        "asked": bool(old["steps"]),
        "had_good_run": any(ending["outcome"] in ("result", "stopped") for ending in old["endings"]),
        "remarks": [*old["slips"].values(), *old["left_out"]],
    }


def _fault(old: JsonObject, finding: JsonObject, place: str) -> JsonObject:
    fault_id = sha256(
        ascii((old["target"], finding["rule"], place, finding["pointer"])).encode()
    ).hexdigest()[:6]
    return {"id": fault_id, "finding": finding, "title": finding["rule"].replace("-", " ").capitalize()}
