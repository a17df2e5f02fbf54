"""The database's layout. Entry N takes it from version N to N + 1; a released entry never changes.

JSON in a column may gain members with no new version: each needs a default, and readers skip unknown ones.
"""

import sqlite3
from collections.abc import Callable
from typing import TypeAlias

from inspector.store.format_2 import merge_reports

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
        # The reports of the tools in one check share it.
        "ALTER TABLE check_reports ADD COLUMN check_id TEXT NOT NULL DEFAULT ''",
        "CREATE INDEX reports_of_checks ON check_reports (check_id)",
        merge_reports,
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
