"""A recording: its frames, its tree of rounds, and the calls, asks and edits in them."""

import secrets
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from functools import cached_property
from typing import Literal, Self, TypeAlias, TypeVar

from inspector.errors import NotFoundError, TlsProblem
from inspector.protocol.model.changes import DataChange, Observation
from inspector.protocol.model.findings import RecordedFault
from inspector.protocol.model.profiles import Profile
from inspector.protocol.wire.jsontext import ABSENT, Invalid, Json, JsonObject, as_object, as_text, parse

# Frames.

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
    # An HTTP refusal that OAuth handles. Another attempt or a failure follows it.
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
    """Returns a frame that records why the inspector stopped waiting for a reply."""
    body = sentence.encode(errors="backslashreplace")
    if tls:
        return TlsFailure("inspector", body, failure=failure, cause=tls)
    return Frame("inspector", body, failure=failure)


# Edits: deliberate departures from the correct retry, kept with the round that they were made to.

Precondition: TypeAlias = Literal[
    "second use", "new connection", "restart", "second instance", "second identity", "expiry"
]


@dataclass(frozen=True)
class StateEdit:
    """Sends this in place of the state that was issued. ABSENT drops it."""

    state: Json = ABSENT


@dataclass(frozen=True)
class ArgumentsEdit:
    """Notes the params that differ from the parent's: `arguments`, `name` or `uri`."""

    params: JsonObject


@dataclass(frozen=True)
class AnswersEdit:
    """Notes the answers that were left out, added, or sent although they break their schema."""

    keys: tuple[str, ...]


@dataclass(frozen=True)
class HeadersEdit:
    """Changes the finished HTTP headers. None removes one."""

    changes: dict[str, str | None]


@dataclass(frozen=True)
class ServerEdit:
    """Notes that the round went to another server than its parent did."""

    name: str


@dataclass(frozen=True)
class RawEdit:
    """Sends this text in place of the whole message."""

    text: str


@dataclass(frozen=True)
class CapabilitiesEdit:
    """On a first round: what the branch's connection declares."""

    declared: JsonObject


@dataclass(frozen=True)
class RevisionEdit:
    """On a first round: the revision that the branch's connection is pinned to."""

    revision: str


@dataclass(frozen=True)
class PreconditionEdit:
    """What is made to happen before the round is sent."""

    precondition: Precondition


@dataclass(frozen=True)
class ReplyEdit:
    """Marks a copy of another round whose reply the user rewrote. It never went over a wire."""

    round_id: str


Edit: TypeAlias = (
    StateEdit
    | ArgumentsEdit
    | AnswersEdit
    | HeadersEdit
    | ServerEdit
    | RawEdit
    | CapabilitiesEdit
    | RevisionEdit
    | PreconditionEdit
    | ReplyEdit
)
_SomeEdit = TypeVar("_SomeEdit", bound=Edit)

# By the `kind` that the database and trace files give them.
EDIT_KINDS: dict[str, type[Edit]] = {
    "state": StateEdit,
    "arguments": ArgumentsEdit,
    "answers": AnswersEdit,
    "headers": HeadersEdit,
    "server": ServerEdit,
    "raw": RawEdit,
    "capabilities": CapabilitiesEdit,
    "revision": RevisionEdit,
    "precondition": PreconditionEdit,
    "reply": ReplyEdit,
}


class _Edited:
    """What rounds and drafts share: their edits can be looked up by class."""

    edits: tuple[Edit, ...]

    def edit(self, kind: type[_SomeEdit]) -> _SomeEdit | None:
        return next((edit for edit in self.edits if isinstance(edit, kind)), None)

    def edits_except(self, kind: type[Edit]) -> tuple[Edit, ...]:
        return tuple(edit for edit in self.edits if not isinstance(edit, kind))


def edit_to_json(edit: Edit) -> JsonObject:
    """Returns an edit's stored form: its `kind`, and its one field as the `value`."""
    kind = next(kind for kind, of_kind in EDIT_KINDS.items() if isinstance(edit, of_kind))
    (value,) = [list(edit.keys)] if isinstance(edit, AnswersEdit) else vars(edit).values()
    return {"kind": kind} if value is ABSENT else {"kind": kind, "value": value}


def edit_from_json(stored: JsonObject) -> Edit:
    kind, value = EDIT_KINDS[stored["kind"]], stored.get("value", ABSENT)
    return AnswersEdit(tuple(value)) if kind is AnswersEdit else kind(value)


# Connections, rounds and conversations.

# What a trace file calls itself.
TRACE_FORMAT = "mrtr-trace"


def new_id() -> str:
    return secrets.token_hex(5)


@dataclass(frozen=True, eq=False)
class Connection:
    """What rounds ran on. Its frames are the discovery and the lists; `protocol.catalog` reads them."""

    id: str
    server_name: str
    transport: str
    address: str
    revision: str
    capabilities: JsonObject
    frames: tuple[Frame, ...] = ()
    # The saved server. It stays out of trace files, so that a file never chooses a server.
    server_id: str = ""
    # Why this revision is in use, in a sentence.
    reason: str = ""
    # The name of the client whose traffic was recorded or imported; empty for the inspector's own.
    client: str = ""
    # The real client that the inspector acted as.
    profile: Profile | None = None


@dataclass(frozen=True)
class BranchId:
    """Names one branch of one conversation. It is stored as the text "CONVERSATION/LEAF"."""

    conversation_id: str
    leaf_id: str

    @classmethod
    def parse(cls, text: str) -> Self | None:
        conversation_id, _, leaf_id = text.partition("/")
        return cls(conversation_id, leaf_id) if text else None

    def __str__(self) -> str:
        return f"{self.conversation_id}/{self.leaf_id}"


@dataclass(frozen=True, eq=False)
class Round(_Edited):
    """The client speaks, then the server speaks until it finishes or needs input."""

    id: str
    conversation_id: str
    parent_id: str | None
    connection_id: str
    frames: tuple[Frame, ...]
    edits: tuple[Edit, ...] = ()
    # Whether some process is still listening for this round's frames.
    live: bool = False
    # On the first round of a replayed branch: the branch that it repeats.
    replays: BranchId | None = None
    # The recording did not prove that the parent is the round that this one answers.
    guessed: bool = False
    # What it did inside the server. None when nothing was watching.
    observed: Observation | None = None

    @property
    def changes(self) -> tuple[DataChange, ...]:
        return self.observed.changes if self.observed else ()

    @property
    def written(self) -> bool:
        """Whether the user wrote this round's reply, so that it never went over a wire."""
        return self.edit(ReplyEdit) is not None


@dataclass(frozen=True)
class Placeholder:
    """A recorded value that differs in each run, such as an id. It links the conversations that share it."""

    name: str
    # The whole word in the recording. For the shape `choices`, the name of a field.
    was: str
    # Such as `uuid` or `ord_{hex 12}`.
    shape: str
    # It counts only after one of these words or member names. With none, it counts everywhere.
    after: tuple[str, ...] = ()


@dataclass(frozen=True, eq=False)
class Conversation:
    """The tree of rounds of one call, oldest first, so a parent comes before its children."""

    id: str
    name: str
    rounds: tuple[Round, ...]
    connections: tuple[Connection, ...]
    notes: str = ""
    # JSON pointers that comparisons leave out.
    ignored: tuple[str, ...] = ()
    # The values that differ in each run. In a replay, those that earlier calls of its scenario gave.
    varies: tuple[Placeholder, ...] = ()
    # The server's data was reset before each branch, and so it is in a replay that has a setup command.
    fresh_data: bool = False
    # For the runs of a check: its errors and warnings.
    faults: tuple[RecordedFault, ...] = ()

    @property
    def replay_of(self) -> str:
        """The id of the conversation that this one is a replay of, if it is one."""
        replays = self.rounds[0].replays
        return replays.conversation_id if replays else ""

    def faults_at(self, round: Round) -> list[RecordedFault]:
        return [fault for fault in self.faults if fault.finding.round_id == round.id]

    def branch(self, leaf: Round) -> "Branch":
        return Branch(self, tuple(self.path(leaf)))

    def branches(self) -> list["Branch"]:
        return [self.branch(leaf) for leaf in self.leaves()]

    def round(self, round_id: str) -> Round:
        if round_id not in self._by_id:
            raise NotFoundError(f"The conversation “{self.name}” has no round {round_id}.")
        return self._by_id[round_id]

    def parent(self, round: Round) -> Round | None:
        return self._by_id[round.parent_id] if round.parent_id else None

    def children(self, round_id: str | None) -> list[Round]:
        """Returns a round's children. None gives the first rounds, of which a resend makes several."""
        return self._children.get(round_id, [])

    def path(self, round: Round) -> list[Round]:
        """Returns the rounds from a first round down to this one."""
        path = [round]
        while parent := self.parent(path[-1]):
            path.append(parent)
        return path[::-1]

    def newest_leaf(self, round: Round) -> Round:
        """Returns the leaf that is reached from this round by always taking the newest child."""
        while children := self.children(round.id):
            round = children[-1]
        return round

    def leaves(self) -> list[Round]:
        return [round for round in self.rounds if round.id not in self._children]

    def connection(self, round: Round) -> Connection:
        return next(connection for connection in self.connections if connection.id == round.connection_id)

    @cached_property
    def _by_id(self) -> dict[str, Round]:
        return {round.id: round for round in self.rounds}

    @cached_property
    def _children(self) -> dict[str | None, list[Round]]:
        children: dict[str | None, list[Round]] = {}
        for round in self.rounds:
            children.setdefault(round.parent_id, []).append(round)
        return children


@dataclass(frozen=True, eq=False)
class Branch:
    """One path from a first round down to a leaf."""

    conversation: Conversation
    rounds: tuple[Round, ...]

    @property
    def id(self) -> BranchId:
        return BranchId(self.conversation.id, self.leaf.id)

    @property
    def leaf(self) -> Round:
        return self.rounds[-1]

    @property
    def connection(self) -> Connection:
        return self.conversation.connection(self.leaf)

    def alone(self) -> Conversation:
        """Returns the conversation without its other branches."""
        used = dict.fromkeys(map(self.conversation.connection, self.rounds))
        return replace(self.conversation, rounds=self.rounds, connections=tuple(used), faults=())


# What a client asks of a server, and what the server asks back.

AskKind: TypeAlias = Literal["form", "url", "sampling", "roots", "unknown"]


@dataclass(frozen=True)
class Call:
    """What is asked of a server, without `_meta`, `inputResponses` and `requestState`."""

    method: str
    params: JsonObject

    @property
    def target(self) -> str:
        """The tool or prompt name, or the resource URI."""
        return as_text(self.params.get("uri" if self.method == "resources/read" else "name"))

    @property
    def arguments(self) -> Json:
        return self.params.get("arguments", ABSENT)


@dataclass(frozen=True)
class Ask:
    """An entry of `inputRequests`, or a server's own request. Parts of the wrong type read as empty."""

    key: str
    method: str
    params: JsonObject
    # Set for a server's own request, which is answered by a JSON-RPC response and only once.
    request_id: Json = ABSENT
    # It is answered by `tasks/update`, and only once.
    in_task: bool = False
    # A legacy error's URL. Accepting it sends the call again, and no answer goes with that.
    in_error: bool = False

    @property
    def keyed(self) -> bool:
        """Whether the ask has the same key in every run. A request's id, or a key in a task, may change."""
        return self.request_id is ABSENT and not self.in_task

    @property
    def kind(self) -> AskKind:
        if self.method == "elicitation/create":
            mode = self.params.get("mode", "form")
            return "form" if mode == "form" else "url" if mode == "url" else "unknown"
        kinds: dict[str, AskKind] = {"sampling/createMessage": "sampling", "roots/list": "roots"}
        return kinds.get(self.method, "unknown")

    @property
    def message(self) -> str:
        return as_text(self.params.get("message"))

    @property
    def schema(self) -> JsonObject:
        return as_object(self.params.get("requestedSchema"))

    @property
    def properties(self) -> JsonObject:
        """The form's fields as the server wrote them, with no `$ref` followed."""
        return as_object(self.schema.get("properties"))


@dataclass(frozen=True)
class Draft(_Edited):
    """A round that is yet to be sent. `protocol.drafts` makes the correct one; edits depart from it."""

    call: Call
    # Empty starts a new conversation, which takes the id of this round.
    conversation_id: str = ""
    parent: Round | None = None
    responses: Json = ABSENT
    edits: tuple[Edit, ...] = ()
    id: str = field(default_factory=new_id)
    # For a new conversation. Empty names it after the call.
    name: str = ""
    replays: BranchId | None = None
