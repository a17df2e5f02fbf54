"""The database's layout. Entry N takes it from version N to N + 1; a released entry never changes.

JSON in a column may gain members with no new version: each needs a default, and readers skip unknown ones.
"""

import sqlite3
from collections.abc import Callable
from contextlib import suppress
from hashlib import sha256
from typing import TypeAlias

from inspector.protocol.wire.jsontext import JsonObject, dump
from inspector.store.rows import load

_LIMIT = "A run was stopped at the limit on rounds."


def _merge_reports(db: sqlite3.Connection) -> None:
    """Converts the reports of format 2, which had separate kinds for checks and explorations, to one."""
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
    """Returns the members of a report that format 2 kept only with its conversation."""
    query = """SELECT server_name, updated_at, branches, json_extract(facts, '$.server_id') FROM conversations
        JOIN rounds ON conversation = conversations.seq AND number = 1
        JOIN connections ON connections.id = connection_id WHERE conversations.id = ?"""
    row = db.execute(query, (conversation_id,)).fetchone()
    return {"server_name": row[0], "began": row[1], "runs": row[2], "server_id": row[3] or ""} if row else {}


def _from_check(old: JsonObject) -> JsonObject:
    """Converts a check's report of format 2."""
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
    """Converts an exploration's report of format 2."""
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
    """Returns a fault of format 3 for a finding of format 2, with an id made from where it was found."""
    fault_id = sha256(
        ascii((old["target"], finding["rule"], place, finding["pointer"])).encode()
    ).hexdigest()[:6]
    return {"id": fault_id, "finding": finding, "title": finding["rule"].replace("-", " ").capitalize()}


# Statements, and functions for what SQL cannot say.
Migration: TypeAlias = tuple[str | Callable[[sqlite3.Connection], None], ...]

APPLICATION_ID = 0x4D525452  # "MRTR"

MIGRATIONS: tuple[Migration, ...] = (
    (
        "CREATE TABLE settings (name TEXT PRIMARY KEY, value TEXT NOT NULL)",
        "CREATE TABLE servers (id TEXT PRIMARY KEY, name TEXT NOT NULL UNIQUE, config TEXT NOT NULL)",
        "INSERT INTO servers VALUES ('playground', 'playground', '{}'), ('broken', 'broken', '{}')",
        "CREATE TABLE connections (id TEXT PRIMARY KEY, facts TEXT NOT NULL)",
        """CREATE TABLE conversations (
            seq INTEGER PRIMARY KEY AUTOINCREMENT,
            id TEXT NOT NULL UNIQUE,
            name TEXT NOT NULL,
            notes TEXT NOT NULL DEFAULT '',
            ignored TEXT NOT NULL DEFAULT '[]',
            server_name TEXT NOT NULL,
            -- Identifies the file that an import came from.
            fingerprint TEXT UNIQUE,
            -- The rest repeats what the rounds say, so that lists need not read them.
            status TEXT NOT NULL DEFAULT 'running',
            badge TEXT NOT NULL DEFAULT 'running',
            tone TEXT NOT NULL DEFAULT '',
            latest_round_id TEXT NOT NULL DEFAULT '',
            rounds INTEGER NOT NULL DEFAULT 0,
            branches INTEGER NOT NULL DEFAULT 0,
            updated_at TEXT NOT NULL
        )""",
        """CREATE TABLE rounds (
            seq INTEGER PRIMARY KEY AUTOINCREMENT,
            conversation INTEGER NOT NULL REFERENCES conversations ON DELETE CASCADE,
            id TEXT NOT NULL,
            -- Counts the conversation's rounds from 1.
            number INTEGER NOT NULL,
            parent_id TEXT,
            connection_id TEXT NOT NULL REFERENCES connections,
            edits TEXT NOT NULL,
            replays TEXT NOT NULL,
            guessed INTEGER NOT NULL,
            -- The process that is recording the round; null once it is over.
            owner INTEGER,
            UNIQUE (conversation, id)
        )""",
        "CREATE INDEX rounds_in_order ON rounds (conversation, number)",
        "CREATE INDEX rounds_by_parent ON rounds (conversation, parent_id)",
        "CREATE INDEX rounds_by_connection ON rounds (connection_id)",
        "CREATE INDEX replays ON rounds (replays) WHERE replays != ''",
        "CREATE INDEX live_rounds ON rounds (conversation) WHERE owner IS NOT NULL",
        """CREATE TABLE frames (
            seq INTEGER PRIMARY KEY AUTOINCREMENT,
            conversation INTEGER REFERENCES conversations ON DELETE CASCADE,
            round_id TEXT,
            connection_id TEXT REFERENCES connections ON DELETE CASCADE,
            facts TEXT NOT NULL,
            body BLOB NOT NULL
        )""",
        "CREATE INDEX frames_of_rounds ON frames (conversation)",
        "CREATE INDEX frames_of_connections ON frames (connection_id) WHERE connection_id IS NOT NULL",
        "CREATE VIRTUAL TABLE search USING fts5(text, tokenize = 'trigram', columnsize = 0)",
    ),
    (
        # A report has the id of its conversation. It is stored first, so it can have no foreign key.
        "CREATE TABLE check_reports (id TEXT PRIMARY KEY, report TEXT NOT NULL)",
        "CREATE TABLE explore_reports (id TEXT PRIMARY KEY, report TEXT NOT NULL)",
        """CREATE TABLE replay_reports (
            id TEXT PRIMARY KEY,
            plan TEXT NOT NULL DEFAULT '{}',
            -- The state of the replay when every branch was last seen to have its verdict.
            basis TEXT NOT NULL DEFAULT ''
        )""",
        """CREATE TABLE replay_verdicts (
            replay TEXT NOT NULL REFERENCES replay_reports ON DELETE CASCADE,
            recorded_leaf TEXT NOT NULL,
            live_leaf TEXT NOT NULL,
            verdict TEXT NOT NULL,
            PRIMARY KEY (replay, recorded_leaf, live_leaf)
        )""",
        # Format 1 kept both kinds under the setting conversation/ID, and no verdict but a skip.
        """INSERT INTO check_reports SELECT substr(name, 14), json_extract(value, '$.check') FROM settings
            WHERE name GLOB 'conversation/*' AND value GLOB '{"check":*' AND json_valid(value)""",
        """INSERT INTO replay_reports (id, plan)
            SELECT substr(name, 14), value FROM settings
            WHERE name GLOB 'conversation/*' AND value GLOB '{"leaves":*' AND json_valid(value)""",
        """INSERT INTO replay_verdicts SELECT report.id, skip.key, '', json_object(
                'recorded_leaf', skip.key, 'stop', json_object('cause', 'skipped', 'reason', skip.value)
            ) FROM replay_reports AS report, json_each(report.plan, '$.skipped') AS skip""",
        "DELETE FROM settings WHERE name GLOB 'conversation/*'",
        "ALTER TABLE conversations ADD COLUMN varies TEXT NOT NULL DEFAULT '[]'",
        "ALTER TABLE conversations ADD COLUMN fresh_data INTEGER NOT NULL DEFAULT 0",
        "CREATE TABLE scenarios (id TEXT PRIMARY KEY, scenario TEXT NOT NULL)",
        # A frame with `shared` has that body, with its own `body` put in at the offset `gap`.
        "CREATE TABLE bodies (seq INTEGER PRIMARY KEY, digest BLOB NOT NULL UNIQUE, body BLOB NOT NULL)",
        "ALTER TABLE frames ADD COLUMN shared INTEGER",
        "ALTER TABLE frames ADD COLUMN gap INTEGER",
        "CREATE INDEX frames_that_share ON frames (shared) WHERE shared IS NOT NULL",
        """CREATE TRIGGER last_use_of_body AFTER DELETE ON frames WHEN old.shared IS NOT NULL BEGIN
            DELETE FROM bodies
            WHERE seq = old.shared AND NOT EXISTS (SELECT 1 FROM frames WHERE shared = old.shared);
        END""",
    ),
    (
        # The reports of all the tools in one check have the same check_id.
        "ALTER TABLE check_reports ADD COLUMN check_id TEXT NOT NULL DEFAULT ''",
        "CREATE INDEX reports_of_checks ON check_reports (check_id)",
        _merge_reports,
        "DROP TABLE explore_reports",
        "CREATE TABLE check_origins (id TEXT PRIMARY KEY, origin TEXT NOT NULL)",
        "ALTER TABLE conversations ADD COLUMN faults TEXT NOT NULL DEFAULT '[]'",
        # What a round did inside the server is known only after the round has been stored.
        """CREATE TABLE observations (
            seq INTEGER PRIMARY KEY AUTOINCREMENT,
            conversation INTEGER NOT NULL REFERENCES conversations ON DELETE CASCADE,
            round_id TEXT NOT NULL,
            observed TEXT NOT NULL
        )""",
        "CREATE INDEX observations_of_rounds ON observations (conversation, round_id)",
    ),
)
