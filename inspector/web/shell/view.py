"""The header and the left column, which every page has."""

from typing import NamedTuple

from inspector.flags import with_flags
from inspector.protocol.catalog import LISTINGS, Entry, catalog
from inspector.protocol.model import LESSON_PREFIX, Connection, Server
from inspector.web.clients.mocks import RunningMock
from inspector.web.history.view import Row, rows
from inspector.web.workbench import Workbench

_SHOWN_ENTRIES = 40
_RECENT = 6
_HEADINGS = {"tool": "Tools", "prompt": "Prompts", "resource": "Resources", "template": "Resource templates"}


class EntryGroup(NamedTuple):
    """The tools, prompts, resources or templates in the left column."""

    kind: str
    heading: str
    entries: list[Entry]
    total: int


class Shell(NamedTuple):
    """All that surrounds a page's own content."""

    stamp: str
    servers: list[Server]
    server: Server | None
    connection: Connection | None
    failed: bool
    # Why the connection ended by itself, such as a process's exit code and last stderr.
    ended: str
    groups: list[EntryGroup]
    recent: list[Row]
    conversation_id: str
    # Each running mock, with its conversation's name.
    mocks: list[tuple[RunningMock, str]]
    # How many updates the server's watch has had; None when none is running.
    update_count: int | None
    # The server whose sign-in a job waits for, and why the last one failed.
    paused_for: Server | None
    sign_in_failure: str
    # By job: the setup command or the probe that holds it up.
    long_waits: dict[str, str]


def shell(bench: Workbench, server: Server | None, entry: Entry | None, conversation_id: str) -> Shell:
    stamp = bench.stamp()
    server = server or bench.last_server()
    session = server and bench.sessions.current(server)
    connection = session.connection if session else None
    failed = bool(server and server.id in bench.failures)
    latest = bench.sessions.latest(server) if server else None
    ended = latest.failure.text if latest and latest.failure else ""
    paused_for = next((job.waits_for for job in bench.jobs.paused), None)
    watch = bench.subscriptions.get(server.id) if server else None
    return Shell(
        stamp,
        servers_to_choose(bench, server),
        server,
        connection,
        failed or bool(ended),
        ended,
        _groups(latest.connection, entry) if latest else [],
        rows(bench, bench.store.history.page(size=_RECENT, whole_checks=True).conversations),
        conversation_id,
        [
            (mock, served.name)
            for mock in bench.mocks.running.values()
            if (served := bench.store.conversations.find(mock.conversation_id))
        ],
        watch.count if watch and not watch.ending else None,
        paused_for,
        with_flags(bench.sign_in_failures.get(paused_for.id, "")) if paused_for else "",
        bench.jobs.long_waits,
    )


def servers_to_choose(bench: Workbench, current: Server | None) -> list[Server]:
    """Returns the servers for a menu. A lesson's server is listed only while it is the current one."""
    servers = bench.store.servers.all()
    return [server for server in servers if server == current or not server.id.startswith(LESSON_PREFIX)]


def _groups(connection: Connection, chosen: Entry | None) -> list[EntryGroup]:
    """Returns the first entries of each kind for the left column, and the chosen one wherever it is."""
    groups = []
    for listing in LISTINGS:
        entries = catalog(connection).of_kind(listing.kind)
        later = [entry for entry in entries[_SHOWN_ENTRIES:] if chosen and entry.name == chosen.name]
        if entries:
            shown = entries[:_SHOWN_ENTRIES] + later
            groups.append(EntryGroup(listing.kind, _HEADINGS[listing.kind], shown, len(entries)))
    return groups
