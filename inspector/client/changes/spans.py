"""Watches a server through its OpenTelemetry spans, and reads them as changes.

Each watched request has a `traceparent`, in `_meta` and as a header, which ties its spans to its round. Where
one request lasts several rounds, each gets the spans that ended during it, and the span of an extra
`tools/list` shows that they have all come. If the server does not continue the trace, a round gets the spans
that end after it began and arrive within 150 ms of its reply.
"""

import asyncio
import os
import re
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from hashlib import blake2s
from urllib.parse import unquote, urlsplit

from inspector.answers.varying.shapes import may_vary
from inspector.answers.varying.wording import without_varying
from inspector.client.changes.otlp import MOST_SPANS, Attributes, Inbox, Span, receiver_on
from inspector.client.changes.readings import MOST_CHANGES
from inspector.client.session import Session
from inspector.client.transports.addresses import is_loopback
from inspector.errors import InputError
from inspector.limits import Limits
from inspector.protocol.messages import TRACEPARENT, new_traceparent, traceparent_in
from inspector.protocol.model import Call, DataChange, Round, Server
from inspector.protocol.model.changes import NO_CHANGE, ChangeKind, WatcherKind
from inspector.protocol.reading import outcome, sent
from inspector.protocol.summary import clip
from inspector.protocol.tracebacks import raised_change, root_exception
from inspector.protocol.wire.jsontext import Json, as_object
from inspector.secrets.judging import looks_secret
from inspector.secrets.names import without_named

# Reading spans as changes
# POST, INSERT and a message to a queue are `added`. PUT, PATCH, UPDATE and a stored procedure are `changed`,
# and DELETE is `removed`. GET, HEAD and SELECT are `read`. A request or statement that failed, or a write
# before a ROLLBACK, is `failed`. A URL's user, password and query values are left out, and so is quoted text
# in SQL. An id in a target reads `#`.

_HTTP_KINDS: dict[str, ChangeKind] = {
    "POST": "added",
    "PUT": "changed",
    "PATCH": "changed",
    "DELETE": "removed",
}
_VERSION = re.compile(r"v\d{1,2}(?:(?:alpha|beta)\d?)?")
# A webhook's key is a part of its path.
_KEY_IN_PATH = re.compile(r"(?=[^/]*[A-Z\d])[^/]*\w{20}[^/]*")
_QUERY_VALUE = re.compile(r"(?<=[?&])([^=&\s]+)=[^&\s'\"]*")

# What comes before a table's name, in each statement that writes.
_SQL_WRITES: dict[ChangeKind, str] = {
    "added": r"(?:INSERT(?: OR \w+| IGNORE)?|REPLACE) INTO|^INSERT|^COPY(?= [^(].* FROM STDIN)",
    "removed": r"DELETE FROM|^DELETE|^TRUNCATE(?: TABLE)?|^DROP \w+(?: IF EXISTS)?",
    "changed": r"(?:^|(?<=[()])|(?<=[()] ))UPDATE(?: OR \w+)?|^MERGE(?: INTO)?|^CALL|^EXEC(?:UTE)?"
    r"|^(?:CREATE|ALTER) TABLE(?! IF NOT)",
}
_SQL_NAME = r" (?:ONLY )?([\w.\"`\[\]]+)"
_SQL_READ = re.compile(r"\(?(?:SELECT|WITH|EXPLAIN|SHOW)\b", re.IGNORECASE)
_COMMENT = r"(?P<comment>--[^\n]*|/\*.*?(?:\*/|$))"
_ESCAPED = r"'(?:[^'\\]|\\.)*'?"
_LITERAL = re.compile(rf"{_COMMENT}|\b[Ee]{_ESCAPED}|(?:'[^']*'?)+|(\$(?!\d)\w*\$).*?(?:\2|$)", re.DOTALL)
_MYSQL_LITERAL = re.compile(rf'{_COMMENT}|{_ESCAPED}|"(?:[^"\\]|\\.)*"?', re.DOTALL)
_NUMBER = re.compile(r"(?<![\w$])\d\w*")

# The stores whose statements are not SQL. Only their operation is shown, as the rest is data.
_NOT_SQL = re.compile(r"redis|valkey|mongo|memcached|dynamodb|elasticsearch|opensearch|couch|neo4j")
_STORE_WRITES: dict[ChangeKind, str] = {
    "added": r"insert.*|create.*|put.*|index|add|[lr]push|[sxz]add|publish",
    "removed": r"delete.*|drop.*|del|unlink|[lr]pop|[hx]del|[lsz]rem|getdel",
    "changed": r"update.*|replace.*|findandmodify|bulk.*|h?m?set.*|[hz]?(?:incr|decr).*",
}


def changes_in(spans: Sequence[Span], began: float = 0, arguments: Json = None) -> list[DataChange]:
    """Gives what these spans did, in order. A part of a URL that repeats an argument is taken as an id."""
    given = {value for value in as_object(arguments).values() if isinstance(value, str)}
    operations = {span.id for span in spans if _is_operation(span)}
    found: list[DataChange] = []
    transaction = _Transaction(found)
    for span in sorted(spans, key=lambda span: span.began if span.id in operations else span.ended):
        # A library that is built on another gives two spans for one operation.
        if span.parent_id in operations:
            continue
        at = round(max((span.began if span.id in operations else span.ended) - began, 0) * 1000, 1)
        if span.id in operations:
            for change in _of_operation(span, given, transaction):
                found.append(
                    replace(_failed(change, why) if (why := _failure(span)) else change, milliseconds=at)
                )
        for change in map(_raised, () if span.id in operations else span.exceptions):
            # An exception is recorded again by each span that it passes through.
            if not any(str(change) == str(earlier) for earlier in found):
                found.append(replace(change, milliseconds=at))
    # Reads must not crowd out the work.
    kept = sorted(range(len(found)), key=lambda position: found[position].kind == "read")[:MOST_CHANGES]
    return [found[position] for position in sorted(kept)]


def _is_operation(span: Span) -> bool:
    """Says whether a span is the server's own call to a database, a queue or an HTTP service."""
    names = ("db.system.name", "db.system", "messaging.system", "http.request.method", "http.method")
    return span.kind in ("client", "producer") and bool(span.get(*names))


def _of_operation(span: Span, given: set[str], transaction: "_Transaction") -> Iterator[DataChange]:
    system = span.get("db.system.name", "db.system")
    if _NOT_SQL.search(system):
        yield from _of_store(span, system)
    elif system:
        for statement in _statements(span, system):
            transaction.follow(statement)
            yield from _of_sql(statement)
    elif span.get("messaging.system"):
        yield from _of_message(span)
    else:
        yield _of_http(span, given)


def _change(target: str, summary: str, kind: ChangeKind, collection: str = "") -> DataChange:
    """Makes a change. As a span names no row, a removal is taken to undo an addition to the same
    `collection`.
    """
    sides = {"added": ("", collection), "removed": (collection, "")}
    before, after = sides.get(kind, (collection, collection and f"{collection} changed"))
    return DataChange("span", clip(target, 200), clip(summary, 400), kind, None, before, after)


def _failure(span: Span) -> str:
    """Returns why a span's operation failed, or an empty string if it did not."""
    status = span.get("http.response.status_code", "http.status_code")
    if status >= "400":
        return f"refused with {clip(status, 3)}"
    if span.error is None and not span.get("error.type"):
        return ""
    return clip(_without_secrets(span.error or span.get("error.type") or "an error"), 160)


def _failed(change: DataChange, why: str) -> DataChange:
    return DataChange("span", change.target, f"{change.summary} ({why})", "failed", change.milliseconds)


def _without_secrets(text: str) -> str:
    return without_named(_QUERY_VALUE.sub(r"\1", text[:2000]))


def _raised(exception: Attributes) -> DataChange:
    kind, message = (exception.get(f"exception.{name}", "") for name in ("type", "message"))
    root = root_exception(exception.get("exception.stacktrace", "").splitlines())
    text = _without_secrets(root.exception if root else f"{kind or 'Exception'}: {message}")
    return raised_change(clip(text, 400), (root.place or root.innermost) if root else None)


def _of_http(span: Span, given: set[str]) -> DataChange:
    method = clip(span.get("http.request.method", "http.method").upper(), 20)
    try:
        url = urlsplit(span.get("url.full", "http.url") or span.get("url.path", "http.target"))
        host, port = url.hostname or span.get("server.address", "net.peer.name"), url.port
    except ValueError:
        url, host, port = urlsplit(""), "", None
    # A port on this machine may be another in each run.
    host = "localhost" if is_loopback(host) else host if port in (None, 80, 443) else f"{host}:{port}"
    parts = [_KEY_IN_PATH.sub("#", part[:200]) for part in url.path.split("/")[:30]]
    pattern = "/".join(
        "#" if unquote(part) in given or (may_vary(part) and not _VERSION.fullmatch(part)) else part
        for part in parts
    )
    names = "&".join(pair.partition("=")[0] for pair in url.query.split("&") if "=" in pair)
    summary = f"{method} {without_named('/'.join(parts)) or '/'}" + (f"?{names}" if names else "")
    collection = host + re.sub(r"/#$|/$", "", pattern)
    return _change(f"{method} {host}{pattern}", summary, _HTTP_KINDS.get(method, "read"), collection)


def _statements(span: Span, system: str) -> list[str]:
    """Gives a span's SQL with no text literals. Its numbers are left out too, if it names a secret."""
    operation = span.get("db.operation.name", "db.operation")
    table = span.get("db.collection.name", "db.sql.table")
    text = span.get("db.query.text", "db.statement", "db.query.summary") or f"{operation} {table}"
    literal = _MYSQL_LITERAL if system in ("mysql", "mariadb") else _LITERAL
    text = " ".join(literal.sub(lambda found: " " if found["comment"] else "?", text).split())
    if any(map(looks_secret, set(re.findall(r"\w+", text)))):
        text = _NUMBER.sub("?", text)
    return [statement.strip() for statement in text.split(";")]


def _of_sql(statement: str) -> Iterator[DataChange]:
    """Yields a statement's writes, or else its read.

    Managing a connection or a transaction yields nothing.
    """
    writes = [
        (kind, found[1])
        for kind, start in _SQL_WRITES.items()
        if (found := re.search(f"(?:{start}){_SQL_NAME}", statement, re.IGNORECASE))
    ]
    if not writes and _SQL_READ.match(statement):
        found = re.search(rf"(?:\bFROM|^SELECT(?= [\w.]+$)){_SQL_NAME}", statement, re.IGNORECASE)
        writes = [("read", found[1] if found else "")]
    for kind, name in writes:
        table = without_varying(re.sub(r"[\"`\[\]]", "", name))
        yield _change(f"SQL {table}".strip(), statement, kind, table)


class _Transaction:
    """Marks the writes that a ROLLBACK undoes. A span names no connection, so one is assumed."""

    def __init__(self, found: list[DataChange]) -> None:
        self._found = found
        # How many changes there were when it began, and at each savepoint.
        self._starts = {"": 0}

    def follow(self, statement: str) -> None:
        verb, *rest = statement.upper().split(" ")
        savepoint = rest[-1] if rest and (verb == "SAVEPOINT" or "TO" in rest) else ""
        if verb == "ROLLBACK":
            for position in range(self._starts.get(savepoint, len(self._found)), len(self._found)):
                change = self._found[position]
                if change.target.startswith("SQL") and change.kind not in NO_CHANGE:
                    self._found[position] = _failed(change, "rolled back")
        if verb in ("BEGIN", "START", "COMMIT", "END", "ROLLBACK", "SAVEPOINT"):
            self._starts[savepoint] = len(self._found)


def _of_store(span: Span, system: str) -> Iterator[DataChange]:
    """Yields the change that an operation made in a store without SQL, such as Redis."""
    text = span.get("db.operation.name", "db.operation", "db.query.text", "db.statement")
    if operation := re.match(r"\w+", text):
        name = without_varying(span.get("db.collection.name", "db.mongodb.collection"))
        kinds = (kind for kind, verbs in _STORE_WRITES.items() if re.fullmatch(verbs, operation[0].lower()))
        yield _change(target := f"{system} {name}".strip(), operation[0], next(kinds, "read"), target)


def _of_message(span: Span) -> Iterator[DataChange]:
    operation = span.get("messaging.operation.type", "messaging.operation")
    if operation in ("send", "publish") or (span.kind == "producer" and operation != "create"):
        name = without_named(span.get("messaging.destination.name", "messaging.destination"))
        target = f"{span.get('messaging.system')} {without_varying(name)}".strip()
        yield _change(target, f"sent a message to {name}" if name else "sent a message", "added")


# Receiving each round's spans

# For a server that the inspector does not start. It is not OTLP's usual 4318, which a collector may have.
DEFAULT_PORT = 14318
PORT_VARIABLE = "MRTR_SPANS_PORT"

_POLL_SECONDS = 0.002
# How long it waits for a span that must come.
_WAIT_SECONDS = 2.0
# Where no span marks a round's end, it is over when none has come for this long.
_QUIET_SECONDS = 0.15
# After this many rounds without any span, the wait is cut short.
_ROUNDS_BEFORE_BRIEF, _BRIEF_SECONDS = 10, 0.02
# Node cuts the start of a span to whole milliseconds.
_CLOCK_SECONDS = 0.001
_MOST_ROUNDS = 1000

_HOW_TO_INSTRUMENT = (
    "Python: install opentelemetry-distro and opentelemetry-exporter-otlp, run “opentelemetry-bootstrap -a "
    "install”, and put “opentelemetry-instrument” before the command. Node: install "
    "@opentelemetry/auto-instrumentations-node, and add “--require "
    "@opentelemetry/auto-instrumentations-node/register”. .NET: call AddOpenTelemetry().WithTracing(…)"
    ".UseOtlpExporter(), with the sources of MCP, HttpClient and your database."
)


def expect_spans(server: Server) -> dict[str, str]:
    """Listens for a server's spans, and gives the environment that makes it send them here at once."""
    # An exporter that has been turned away pauses for seconds, so this comes before the first request.
    with suppress(OSError):
        receiver_on(0 if server.program else _port())
    endpoint = receiver_on(0).url + _path_of(server) if server.program else f"http://127.0.0.1:{_port()}"
    variables = {
        "OTEL_EXPORTER_OTLP_ENDPOINT": endpoint,
        "OTEL_EXPORTER_OTLP_PROTOCOL": "http/protobuf",
        "OTEL_BSP_SCHEDULE_DELAY": "5",
        "OTEL_METRICS_EXPORTER": "none",
        # Node would first ask the clouds' metadata services where it runs.
        "OTEL_NODE_RESOURCE_DETECTORS": "none",
    }
    if not server.program:
        # Its stderr cannot be read, so its exceptions have to come with its logs.
        return variables | {"OTEL_BLRP_SCHEDULE_DELAY": "5"}
    # These hold over what the process would inherit from the user's shell.
    return variables | {
        "OTEL_EXPORTER_OTLP_TRACES_ENDPOINT": f"{endpoint}/v1/traces",
        "OTEL_EXPORTER_OTLP_TRACES_PROTOCOL": "http/protobuf",
        "OTEL_TRACES_EXPORTER": "otlp",
        "OTEL_TRACES_SAMPLER": "always_on",
        "OTEL_LOGS_EXPORTER": "none",
    }


def _path_of(server: Server) -> str:
    """Returns the URL path that a started server sends its spans to, which keeps servers' spans apart."""
    identity = ascii((server.program, server.cwd, server.env)).encode()
    return f"/{blake2s(identity, digest_size=6).hexdigest()}" if server.program else ""


def _port() -> int:
    text = os.environ.get(PORT_VARIABLE) or str(DEFAULT_PORT)
    if not (text.isdecimal() and len(text) <= 5 and 0 < int(text) < 2**16):
        raise InputError(f"{PORT_VARIABLE} must be a port, from 1 to 65535.")
    return int(text)


@dataclass(frozen=True)
class _Parent:
    """The span that a request names in its `traceparent`. The server's own span is its child."""

    trace_id: str
    id: str

    @classmethod
    def named_by(cls, traceparent: str) -> "_Parent | None":
        return cls(*traceparent.split("-")[1:3]) if traceparent else None


class Spans:
    """The watcher of one server's spans."""

    kind: WatcherKind = "span"
    name = "its spans"

    def __init__(self, server: Server) -> None:
        self._server = server
        self._inbox: Inbox | None = None
        self._spans: list[Span] = []
        # By round id: the traces of its call so far. A task, or a request that asks, outlasts its round.
        self._traces: dict[str, frozenset[str]] = {}
        # The target and kind of each thing that the server does while nothing is called.
        self._noise = set[tuple[str, str]]()
        self._began = 0.0
        self._first_marker: _Parent | None = None
        # The server continues the trace of a request. The spans of one that does not are told by their time.
        self._continues = False
        self._silent_rounds = 0
        # It is taken to be true until an exception has been waited for in vain.
        self._sends_exceptions = True
        settings = " ".join(f"{name}={value}" for name, value in expect_spans(server).items())
        self._start_it = "" if server.program else f"Start the server with {settings}. "
        self._no_span = f"No span has arrived. {self._start_it}To instrument it: {_HOW_TO_INSTRUMENT}"
        self.note = self._no_span

    async def begin(self, session: Session) -> None:
        self._listen()
        self._collect()
        self._spans, self._began = [], time.time()
        self._first_marker = self._first_marker or await self._send_marker(session)

    async def learn_noise(self, session: Session) -> None:
        self._own_span(self._first_marker)
        idle = [span for span in self._spans if span.began >= self._began]
        self._noise = {(change.target, change.kind) for change in changes_in(idle)}
        self._spans.clear()

    async def changes(self, session: Session, round: Round) -> list[DataChange]:
        if not self._inbox:
            return []
        parent = _Parent.named_by(traceparent_in(round.frames[0].message))
        own = {parent.trace_id} if parent else set()
        traces = self._traces[round.id] = self._traces.get(round.parent_id or "", frozenset()) | own
        if len(self._traces) > _MOST_ROUNDS:
            del self._traces[next(iter(self._traces))]
        await self._wait_for_all(session, round, parent)
        spans, self._spans, began = self._spans, [], round.frames[0].at.timestamp()
        by_time = not (self._continues and traces)
        during = [
            span
            for span in spans
            if span.trace_id in own
            or (span.ended >= began - _CLOCK_SECONDS and (by_time or span.trace_id in traces))
        ]
        found = changes_in(during, began, sent(round).call.arguments)
        return [change for change in found if not (by_time and (change.target, change.kind) in self._noise)]

    def _listen(self) -> None:
        if self._inbox:
            return
        port = 0 if self._server.program else _port()
        try:
            self._inbox, self.note = receiver_on(port).inbox(_path_of(self._server)), self._no_span
        except OSError:
            self.note = (
                f"Spans cannot be received, as port {port} is taken, perhaps by another inspector. "
                f"Stop that, or name another port in {PORT_VARIABLE}."
            )

    async def _wait_for_all(self, session: Session, round: Round, parent: _Parent | None) -> None:
        """Waits until all of a round's spans have come.

        Spans are sent in the order in which they end, and the server's own span ends last.
        """
        got = outcome(round)
        if parent and not (got.by_reply or got.task or got.lost):
            await self._until(lambda: self._own_span(parent), self._quiet_seconds)
            if own := self._own_span(parent):
                if own.error is not None and not (own.exceptions or self._server.program):
                    await self._wait_for_exception()
                return
        if not self._continues or got.lost or session.failure:
            await self._until_quiet(round.frames[-1].at.timestamp())
            return
        # The request is still open, or got no span. The span of a later request comes after all of its own.
        mark = await self._send_marker(session)
        if not await self._until(lambda: self._own_span(mark), _WAIT_SECONDS):
            self._continues = False
            self.note = f"The server's spans came late, or not at all. {self._start_it}".strip()

    async def _wait_for_exception(self) -> None:
        """Waits for the log of a failed request, which is sent apart from its spans."""
        seconds = _WAIT_SECONDS if self._sends_exceptions else _QUIET_SECONDS
        self._sends_exceptions = await self._until(self._has_exception, seconds)

    def _has_exception(self) -> bool:
        self._collect()
        # A log record has no id. An exception on a span may be one that the tool has caught.
        return any(span.exceptions and not span.id for span in self._spans)

    async def _until_quiet(self, since: float) -> None:
        """Waits until no span has come for a while."""
        deadline = time.monotonic() + _WAIT_SECONDS
        seconds = self._quiet_seconds - (time.time() - since)
        while await self._until(self._collect, seconds) and time.monotonic() < deadline:
            seconds = _QUIET_SECONDS / 3
        self._silent_rounds += bool(self.note)

    @property
    def _quiet_seconds(self) -> float:
        return _BRIEF_SECONDS if self.note and self._silent_rounds >= _ROUNDS_BEFORE_BRIEF else _QUIET_SECONDS

    async def _send_marker(self, session: Session) -> _Parent | None:
        """Sends a harmless request, only for the span that it gets."""
        traceparent = new_traceparent()
        call = Call("tools/list", {"_meta": {TRACEPARENT: traceparent}})
        await session.ask(call, Limits(silence_seconds=_WAIT_SECONDS))
        return _Parent.named_by(traceparent)

    def _own_span(self, parent: _Parent | None) -> Span | None:
        """Gives the server's span of that request, if it has come."""
        self._collect()
        own = next((span for span in self._spans if _Parent(span.trace_id, span.parent_id) == parent), None)
        self._continues |= own is not None
        return own

    def _collect(self) -> bool:
        """Takes in what has arrived, and says whether there was any."""
        if arrived := self._inbox and self._inbox.take():
            self._spans, self.note = [*self._spans, *arrived][-MOST_SPANS:], ""
        return bool(arrived)

    @staticmethod
    async def _until(condition: Callable[[], object], seconds: float) -> bool:
        """Polls until the condition holds or the time is up, and says whether it holds."""
        deadline = time.monotonic() + seconds
        while not (holds := condition()) and time.monotonic() < deadline:
            await asyncio.sleep(_POLL_SECONDS)
        return bool(holds)
