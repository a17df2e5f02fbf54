"""Reads spans as changes: outgoing HTTP, database statements, messages and exceptions.

POST, INSERT and a message to a queue are `added`. PUT, PATCH, UPDATE and a stored procedure are `changed`,
and DELETE is `removed`. GET, HEAD and SELECT are `read`. A request or statement that failed, or a write
before a ROLLBACK, is `failed`. A URL's user, password and query values are left out, and so is quoted text in
SQL. An id in a target reads `#`.
"""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from urllib.parse import unquote, urlsplit

from inspector.answers.varying.shapes import may_vary
from inspector.answers.varying.wording import without_varying
from inspector.client.changes.otlp import Attributes, Span
from inspector.client.changes.readings import MOST_CHANGES
from inspector.client.transports.addresses import is_loopback
from inspector.protocol.model import DataChange
from inspector.protocol.model.changes import NO_CHANGE, ChangeKind
from inspector.protocol.summary import clip
from inspector.protocol.tracebacks import raised_change, root_exception
from inspector.protocol.wire.jsontext import Json, as_object
from inspector.secrets.judging import looks_secret
from inspector.secrets.names import without_named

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
            for change in _done_by(span, given, transaction):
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
    names = ("db.system.name", "db.system", "messaging.system", "http.request.method", "http.method")
    return span.kind in ("client", "producer") and bool(span.get(*names))


def _done_by(span: Span, given: set[str], transaction: "_Transaction") -> Iterator[DataChange]:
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
    """A span names no row. So a removal is taken to undo an earlier addition to the same `collection`."""
    sides = {"added": ("", collection), "removed": (collection, "")}
    before, after = sides.get(kind, (collection, collection and f"{collection} changed"))
    return DataChange("span", clip(target, 200), clip(summary, 400), kind, None, before, after)


def _failure(span: Span) -> str:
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
    """Gives nothing for what only manages a connection or a transaction."""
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
