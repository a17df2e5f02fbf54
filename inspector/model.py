"""What gets recorded. All of it is immutable; `protocol.reading` derives what it means."""

import secrets
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from functools import cached_property
from typing import Literal, Protocol, TypeAlias

from inspector.errors import NotFoundError
from inspector.wire.jsontext import ABSENT, Invalid, Json, JsonObject, as_object, as_text, parse

Headers: TypeAlias = tuple[tuple[str, str], ...]
Sender: TypeAlias = Literal["client", "server", "inspector"]
# Why the inspector stopped waiting. A frame that has one holds a sentence, not wire bytes.
Failure: TypeAlias = Literal[
    "unreachable", "closed", "timeout", "limit", "cancelled", "interrupted", "sign_in"
]
EditKind: TypeAlias = Literal[
    "state",
    "arguments",
    "answers",
    "headers",
    "server",
    "raw",
    "capabilities",
    "revision",
    "precondition",
    "reply",
]
Precondition: TypeAlias = Literal[
    "second use", "new connection", "restart", "second instance", "second identity"
]
AskKind: TypeAlias = Literal["form", "url", "sampling", "roots", "unknown"]
# What a config says of an `${input:id}`: name, description, default, and whether it is a password.
Input: TypeAlias = tuple[str, str, str | None, bool]
Severity: TypeAlias = Literal["error", "warning", "info"]


PLAYGROUND_ID = "playground"
# The saved servers that every store has, with the playground's mode. They have no URL: they start on demand.
BUILT_IN_MODES = {PLAYGROUND_ID: "dual", "broken": "broken"}


def new_id() -> str:
    return secrets.token_hex(5)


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

    @cached_property
    def json(self) -> Json | Invalid:
        return parse(self.body)

    @property
    def message(self) -> JsonObject:
        """The JSON-RPC message, or an empty object when the body is not one."""
        return {} if self.failure or self.stderr or self.challenge else as_object(self.json)

    @property
    def text(self) -> str:
        return self.body.decode(errors="backslashreplace")


def failure_frame(failure: Failure, sentence: str) -> Frame:
    return Frame("inspector", sentence.encode(errors="backslashreplace"), failure=failure)


@dataclass(frozen=True)
class OAuth:
    """All of it is optional: by default the inspector registers itself, and a person signs in."""

    # A pre-registered client. Its issuer is found by discovery unless it is given.
    client_id: str = ""
    # This and the private key may be `${NAME}`, for an environment variable.
    client_secret: str = field(default="", repr=False)
    issuer: str = ""
    # Separated by spaces. They replace those that the server suggests.
    scopes: str = ""
    client_metadata_url: str = ""
    # The client gets tokens for itself, with no person.
    client_credentials: bool = False
    # In place of a secret: PEM text, or the path of a PEM file.
    private_key: str = field(default="", repr=False)


class Bearer(Protocol):
    """Gives one server's requests their OAuth token."""

    async def token(self) -> str:
        """Empty when there is none."""

    async def renew(self, rejected: str, refusal: Http, again: bool) -> str | Frame:
        """Another token to try, if `again` allows one; or else the failure that ends the request."""

    def secrets(self) -> tuple[Headers, Headers]:
        """Labels and values to hide: the access tokens, and those that the server must never get."""


class Bearers(Protocol):
    def of(self, server: "Server") -> Bearer | None: ...


@dataclass(frozen=True)
class Server:
    """How to reach a server. It holds credentials, so it is never exported."""

    name: str
    url: str = ""
    headers: Headers = ()
    ca_file: str = ""
    # None declares everything that the inspector can answer.
    capabilities: JsonObject | None = None
    # For stdio, in place of a URL: the program and its arguments, run with no shell.
    command: tuple[str, ...] = ()
    env: tuple[tuple[str, str], ...] = ()
    cwd: str = ""
    # A revision, or "auto" to find out.
    protocol: str = "auto"
    # Empty for a server that was named on the command line and not saved.
    id: str = ""
    # Only then is `${NAME}` in its settings a variable; `configs.resolving` fills them in on connect.
    from_config: bool = False
    env_file: str = ""
    inputs: tuple[Input, ...] = ()
    # The values that the user gave for variables, by name.
    supplied: tuple[tuple[str, str], ...] = ()
    oauth: OAuth = OAuth()
    # Set by the store when a URL is saved a second time, so that another user can sign in there.
    account: str = field(default="", compare=False)
    # Set only on the copy that is connected to: labels and values to hide, and the address to show.
    resolved: tuple[tuple[str, str], ...] = ()
    written_address: str = ""
    # Also only on that copy: where its tokens come from.
    bearers: Bearers | None = field(default=None, compare=False, repr=False)

    @property
    def bearer(self) -> Bearer | None:
        return self.bearers.of(self) if self.bearers else None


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


@dataclass(frozen=True)
class Edit:
    """A deliberate departure from the correct retry.

    state      the value sent instead; ABSENT when it was dropped
    arguments  the params that differ from the parent's: `arguments`, `name` or `uri`
    answers    the keys that were left out, added, or sent although they break their schema
    headers    an object of header names to values; null removes a header
    server     the name of the server that was used instead
    raw        the text that was sent in place of the whole message

    capabilities  on a first round: what the branch's connection declares
    revision      on a first round: the revision that the branch's connection is pinned to
    precondition  what happened before the round was sent
    reply         the id of the round whose reply the user rewrote; this one never went over a wire
    """

    kind: EditKind
    value: Json = ABSENT


@dataclass(frozen=True, eq=False)
class Round:
    """The client speaks, then the server speaks until it finishes or needs input."""

    id: str
    conversation_id: str
    parent_id: str | None
    connection_id: str
    frames: tuple[Frame, ...]
    edits: tuple[Edit, ...] = ()
    # Whether some process is still listening for this round's frames.
    live: bool = False
    # On the first round of a replayed branch: "CONVERSATION/LEAF" of the branch that it repeats.
    replays: str = ""
    # The recording did not prove that the parent is the round that this one answers.
    guessed: bool = False

    def edit(self, kind: EditKind) -> Edit | None:
        return next((edit for edit in self.edits if edit.kind == kind), None)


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

    @property
    def replay_of(self) -> str:
        """The id of the conversation that this one is a replay of, if it is one."""
        return self.rounds[0].replays.partition("/")[0]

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
        """None gives the first rounds: there are several once round 1 has been resent."""
        return self._children.get(round_id, [])

    def path(self, round: Round) -> list[Round]:
        """From a first round down to this one."""
        path = [round]
        while parent := self.parent(path[-1]):
            path.append(parent)
        return path[::-1]

    def newest_leaf(self, round: Round) -> Round:
        """Where the newest answers lead from this round."""
        while children := self.children(round.id):
            round = children[-1]
        return round

    def leaves(self) -> list[Round]:
        return [round for round in self.rounds if round.id not in self._children]

    def connection(self, round: Round) -> Connection:
        return next(each for each in self.connections if each.id == round.connection_id)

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
    def leaf(self) -> Round:
        return self.rounds[-1]

    @property
    def connection(self) -> Connection:
        return self.conversation.connection(self.leaf)

    def alone(self) -> Conversation:
        """The conversation without its other branches."""
        used = dict.fromkeys(map(self.conversation.connection, self.rounds))
        return replace(self.conversation, rounds=self.rounds, connections=tuple(used))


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

    @property
    def keyed(self) -> bool:
        """Whether the same ask has this key in every run. Some servers give each task keys of its own."""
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


@dataclass(frozen=True)
class Draft:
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
    replays: str = ""


@dataclass(frozen=True)
class Finding:
    """Something a server did that breaks the specification or is likely a mistake."""

    rule: str
    severity: Severity
    message: str
    remedy: str
    # A link to the clause of the specification.
    clause: str
    # A JSON pointer into the server's message.
    pointer: str = ""
    round_id: str = ""
