"""What a watched round costs when it changes nothing, with little data and with much."""

import sqlite3
import sys
from contextlib import ExitStack, closing
from statistics import median

import inspector
from tests.bench.measuring import milliseconds, row, scratch
from tests.support.processes import ROOT

ROUNDS = 200
_SERVER = [sys.executable, str(ROOT / "tests/servers/sdk_wizard.py"), "--stdio"]
_FILES = 20


def unchanged_round(setting):
    with ExitStack() as stack:
        servers = {}
        for size in (100_000, 100_000_000):
            folder = stack.enter_context(scratch())
            _fill(folder, size)
            servers[size] = stack.enter_context(inspector.connect(_SERVER, cwd=folder, changes=True))
        times = {size: [] for size in servers}
        for _ in range(ROUNDS):
            for size, server in servers.items():
                times[size].append(milliseconds(lambda server=server: _watched_round(server)))
    little, much = map(median, times.values())
    yield row("A watched round, with 100 MB of data", much, "ms", ("with 100 kB", little), 1.2, digits=1)


def _watched_round(server):
    assert server.call("wizard").changes == ()


def _fill(folder, size):
    """Half of the bytes go into a database, and half into other files."""
    with closing(sqlite3.connect(folder / "shop.db")) as db, db:
        db.execute("CREATE TABLE orders (id INTEGER PRIMARY KEY, note TEXT)")
        db.executemany("INSERT INTO orders (note) VALUES (?)", [("x" * 100,)] * (size // 2 // 110))
    for number in range(_FILES):
        (folder / f"receipt-{number}.txt").write_bytes(b"x" * (size // 2 // _FILES))
