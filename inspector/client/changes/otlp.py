"""Receives OpenTelemetry spans over OTLP/HTTP, on loopback.

It listens on a thread of its own until the program ends, as a server may outlive any session or event loop.
"""

import json
import os
import socket
import threading
import zlib
from base64 import b64encode
from collections import deque
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cache
from socketserver import BaseRequestHandler, ThreadingTCPServer
from typing import Any, TypeAlias, TypeVar
from weakref import WeakSet

import h11
from google.protobuf import json_format
from google.protobuf.message import DecodeError, Message
from opentelemetry.proto.collector.logs.v1.logs_service_pb2 import ExportLogsServiceRequest
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest
from opentelemetry.proto.common.v1.common_pb2 import KeyValue
from opentelemetry.proto.trace.v1 import trace_pb2

from inspector.limits import MIB

LARGEST_EXPORT = 16 * MIB
MOST_SPANS = 5000
_LONGEST_VALUE = 32_000
_IDLE_SECONDS = 120
_PROTOBUF, _JSON = "application/x-protobuf", "application/json"
_HEX_IDS = ("traceId", "spanId", "parentSpanId")

Attributes: TypeAlias = dict[str, str]
_Export = TypeVar("_Export", bound=Message)


@dataclass(frozen=True)
class Span:
    """One operation of a server. A logged exception is given as a span that takes no time."""

    trace_id: str
    id: str = ""
    parent_id: str = ""
    # `server`, `client`, `producer`, `consumer` or `internal`.
    kind: str = "internal"
    # In seconds since 1970.
    began: float = 0
    ended: float = 0
    attributes: Attributes = field(default_factory=dict)
    # What its status says, if it failed.
    error: str | None = None
    exceptions: tuple[Attributes, ...] = ()

    def get(self, *names: str) -> str:
        """Gives the first of these attributes that it has. The conventions have renamed most of them."""
        return next(filter(None, map(self.attributes.get, names)), "")


class Inbox:
    """Collects the spans that are sent to one path, for as long as somebody holds it."""

    def __init__(self, path: str) -> None:
        self.path = path
        self.arrived: deque[Span] = deque(maxlen=MOST_SPANS)

    def take(self) -> list[Span]:
        return [self.arrived.popleft() for _ in range(len(self.arrived))]


class Receiver(ThreadingTCPServer):
    """The endpoint that servers export to. A server may have a path of its own before `/v1/traces`."""

    daemon_threads = True
    # On Windows this would let two programs have the port at once.
    allow_reuse_address = os.name != "nt"

    def __init__(self, port: int) -> None:
        super().__init__(("127.0.0.1", port), _Connection)
        self.url = f"http://127.0.0.1:{self.server_address[1]}"
        self._inboxes = WeakSet[Inbox]()
        self._lock = threading.Lock()
        threading.Thread(target=self.serve_forever, name="mrtr-spans", daemon=True).start()

    def inbox(self, path: str) -> Inbox:
        with self._lock:
            self._inboxes.add(inbox := Inbox(path))
        return inbox

    def deliver(self, path: str, spans: list[Span]) -> None:
        with self._lock:
            for inbox in self._inboxes:
                if inbox.path == path:
                    inbox.arrived.extend(spans)


@cache
def receiver_on(port: int) -> Receiver:
    """Gives the one receiver on this port; 0 takes any free one. It raises OSError if the port is taken."""
    return Receiver(port)


class _RefusalError(Exception):
    """An export that is refused, with the HTTP status and the text of the response."""

    def __init__(self, status: int, sentence: str) -> None:
        self.status, self.sentence = status, sentence


class _Connection(BaseRequestHandler):
    """Serves the exports that come on one TCP connection."""

    request: socket.socket
    server: Receiver

    def handle(self) -> None:
        self._http = h11.Connection(h11.SERVER)
        self.request.settimeout(_IDLE_SECONDS)
        with suppress(OSError, h11.ProtocolError):
            while isinstance(request := self._next_event(), h11.Request):
                try:
                    media_type = self._accept(request)
                    self._respond(200, media_type, b"{}" if media_type == _JSON else b"")
                except _RefusalError as refusal:
                    self._respond(refusal.status, "text/plain", refusal.sentence.encode())
                self._http.start_next_cycle()

    def _accept(self, request: h11.Request) -> str:
        """Delivers the spans of one export, and gives its media type."""
        headers = {name.decode(): value.decode("latin-1").lower() for name, value in request.headers}
        body = self._body()
        path, _, signal = request.target.decode().rpartition("/v1/")
        media_type = headers.get("content-type", "").partition(";")[0].strip()
        # A browser names the origin in every POST, also after DNS rebinding.
        if "origin" in headers:
            raise _RefusalError(403, "Web pages may not send spans.")
        if request.method != b"POST" or signal not in ("traces", "logs", "metrics"):
            raise _RefusalError(404, "Send spans with POST to /v1/traces.")
        if media_type not in (_PROTOBUF, _JSON):
            raise _RefusalError(415, f"The content type must be {_PROTOBUF} or {_JSON}.")
        try:
            body = _unzipped(body) if headers.get("content-encoding") == "gzip" else body
            if signal == "traces":
                self.server.deliver(path, list(_spans(_read(ExportTraceServiceRequest(), body, media_type))))
            elif signal == "logs":
                self.server.deliver(path, list(_logged(_read(ExportLogsServiceRequest(), body, media_type))))
        except (ValueError, TypeError, RecursionError, zlib.error, DecodeError, json_format.Error) as error:
            raise _RefusalError(400, "The body is not an OTLP export.") from error
        return media_type

    def _body(self) -> bytes:
        body = bytearray()
        while isinstance(event := self._next_event(), h11.Data):
            body += event.data
            _refuse_if_large(body)
        return bytes(body)

    def _next_event(self) -> object:
        while (event := self._http.next_event()) is h11.NEED_DATA:
            self._http.receive_data(self.request.recv(MIB))
        return event

    def _respond(self, status: int, media_type: str, body: bytes) -> None:
        headers = [("Content-Type", media_type), ("Content-Length", str(len(body)))]
        events = (h11.Response(status_code=status, headers=headers), h11.Data(body), h11.EndOfMessage())
        self.request.sendall(b"".join(self._http.send(event) or b"" for event in events))


def _refuse_if_large(body: bytes | bytearray) -> None:
    if len(body) > LARGEST_EXPORT:
        raise _RefusalError(413, f"An export may hold {LARGEST_EXPORT // MIB} MiB at most.")


def _unzipped(body: bytes) -> bytes:
    plain = zlib.decompressobj(zlib.MAX_WBITS | 16).decompress(body, LARGEST_EXPORT + 1)
    _refuse_if_large(plain)
    return plain


def _read(export: _Export, body: bytes, media_type: str) -> _Export:
    if media_type == _JSON:
        members = json.loads(body, object_hook=_with_base64_ids)
        return json_format.ParseDict(members, export, ignore_unknown_fields=True)
    export.ParseFromString(body)
    return export


def _with_base64_ids(members: dict[str, Any]) -> dict[str, Any]:
    """Converts the ids in an object from hex, as OTLP writes them, to the base64 of protobuf's JSON."""
    ids = (name for name in _HEX_IDS if members.get(name))
    return members | {name: b64encode(bytes.fromhex(members[name])).decode() for name in ids}


def _spans(export: ExportTraceServiceRequest) -> Iterator[Span]:
    for scope in (scope for resource in export.resource_spans for scope in resource.scope_spans):
        for span in scope.spans:
            has_failed = span.status.code == trace_pb2.Status.STATUS_CODE_ERROR
            yield Span(
                span.trace_id.hex(),
                span.span_id.hex(),
                span.parent_span_id.hex(),
                trace_pb2.Span.SpanKind.Name(span.kind).removeprefix("SPAN_KIND_").lower(),
                span.start_time_unix_nano / 1e9,
                span.end_time_unix_nano / 1e9,
                _attributes(span.attributes),
                span.status.message[:_LONGEST_VALUE] if has_failed else None,
                tuple(_attributes(event.attributes) for event in span.events if event.name == "exception"),
            )


def _logged(export: ExportLogsServiceRequest) -> Iterator[Span]:
    """Yields the exceptions in a log export, as spans. The Python SDK only logs what a tool raises."""
    for scope in (scope for resource in export.resource_logs for scope in resource.scope_logs):
        for record in scope.log_records:
            if "exception.type" in (attributes := _attributes(record.attributes)):
                at = (record.time_unix_nano or record.observed_time_unix_nano) / 1e9
                yield Span(record.trace_id.hex(), began=at, ended=at, exceptions=(attributes,))


def _attributes(pairs: Iterable[KeyValue]) -> Attributes:
    kinds = ((pair, pair.value.WhichOneof("value")) for pair in pairs)
    return {
        pair.key: str(getattr(pair.value, kind))[:_LONGEST_VALUE]
        for pair, kind in kinds
        if kind in ("string_value", "int_value")
    }
