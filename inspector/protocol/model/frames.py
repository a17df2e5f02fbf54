"""One thing seen on the wire."""

from dataclasses import dataclass, field
from datetime import UTC, datetime
from functools import cached_property
from typing import Literal, TypeAlias

from inspector.errors import TlsProblem
from inspector.protocol.wire.jsontext import Invalid, Json, JsonObject, as_object, parse

Headers: TypeAlias = tuple[tuple[str, str], ...]
Sender: TypeAlias = Literal["client", "server", "inspector"]
# Why the inspector stopped waiting. A frame that has one holds a sentence, not wire bytes.
Failure: TypeAlias = Literal[
    "unreachable", "closed", "timeout", "limit", "cancelled", "interrupted", "sign_in"
]


def now() -> datetime:
    return datetime.now(UTC)


@dataclass(frozen=True)
class Http:
    """The head of a request (method and url) or of a response (status)."""

    method: str = ""
    url: str = ""
    status: int = 0
    headers: Headers = ()

    def header(self, name: str) -> str:
        return next((value for key, value in self.headers if key.lower() == name.lower()), "")

    @property
    def challenges(self) -> str:
        """Every WWW-Authenticate line, as one list."""
        return ", ".join(value for key, value in self.headers if key.lower() == "www-authenticate")

    @property
    def is_event_stream(self) -> bool:
        return self.header("content-type").lower().startswith("text/event-stream")


@dataclass(frozen=True)
class Frame:
    """One thing seen on the wire. The body may be empty, or anything but JSON."""

    sender: Sender
    body: bytes = b""
    at: datetime = field(default_factory=now)
    http: Http | None = None
    # Set when the body is the data of a server-sent event: its other fields, such as `event` and `id`.
    event: Headers | None = None
    failure: Failure | None = None
    # The body is whole lines from a stdio server's standard error.
    stderr: bool = False
    # A refusal that the sign-in deals with: another attempt or a failure follows.
    challenge: bool = False
    # A request of the server's that came on the GET stream, and not on the stream of the call.
    standalone: bool = False

    @cached_property
    def json(self) -> Json | Invalid:
        return parse(self.body)

    @cached_property
    def message(self) -> JsonObject:
        """The JSON-RPC message, or an empty object when the body is not one."""
        return {} if self.failure or self.stderr or self.challenge else as_object(self.json)

    @property
    def text(self) -> str:
        return self.body.decode(errors="backslashreplace")


@dataclass(frozen=True)
class TlsFailure(Frame):
    """A failure whose cause is TLS. The cause picks the advice while connecting, and is not stored."""

    cause: TlsProblem = "failed"


def failure_frame(failure: Failure, sentence: str, tls: TlsProblem | None = None) -> Frame:
    body = sentence.encode(errors="backslashreplace")
    if tls:
        return TlsFailure("inspector", body, failure=failure, cause=tls)
    return Frame("inspector", body, failure=failure)
