"""The view of a round that rules are given, and helpers that look at a server's values cheaply."""

from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import islice
from weakref import WeakKeyDictionary

from inspector.protocol import diff
from inspector.protocol.model import (
    AnswersEdit,
    Ask,
    Call,
    Connection,
    Conversation,
    Frame,
    HeadersEdit,
    RawEdit,
    Round,
    StateEdit,
)
from inspector.protocol.reading import Outcome, outcome, sent, server_request, unbatched
from inspector.protocol.revisions import META_CAPABILITIES, META_REVISION, MODERN, REVISIONS
from inspector.protocol.summary import brief
from inspector.protocol.wire.jsontext import Json, JsonObject, as_list, as_object
from inspector.schema.validation import Path, Problem, problems
from inspector.secrets.judging import credentials_in
from inspector.secrets.marks import ANY_MARK

# Looking at a server's values, at a cost that does not grow with their size.

_MOST_VALUES = 2_000
_MOST_CHARACTERS = 200_000


def walk(value: Json) -> Iterator[tuple[Path, Json]]:
    """Yields a value and those inside it with their paths, shallowest first, up to a limit."""
    waiting: deque[tuple[Path, Json]] = deque([((), value)])
    room = _MOST_VALUES - 1
    while waiting:
        path, held = waiting.popleft()
        yield path, held
        inside = held.items() if isinstance(held, dict) else enumerate(as_list(held))
        for step, item in islice(inside, room):
            waiting.append(((*path, step), item))
            room -= 1


def is_small(value: Json) -> bool:
    """Says whether a value is small enough for a rule to validate or compare it in full."""
    found = [item for _, item in walk(value)]
    characters = sum(len(item) for item in found if isinstance(item, str))
    return len(found) < _MOST_VALUES and characters <= _MOST_CHARACTERS


def is_masked(value: Json) -> bool:
    """Says whether a value is a text in which a secret was replaced by a mark."""
    return isinstance(value, str) and ANY_MARK.search(value, 0, _MOST_CHARACTERS) is not None


def misfits(schema: Json, value: Json, with_formats: bool = True) -> list[Problem] | None:
    """Returns the ways in which a value does not fit a schema, apart from those that a mark may cause.

    It returns None when that cannot be told, because either is too large or the schema is broken.
    """
    if not (is_small(value) and is_small(schema)):
        return None
    found = problems(schema, value, with_formats)
    if any(problem.unchecked for problem in found):
        return None
    # A hidden value may have fitted, and may be why the object around it does not.
    hidden = [path for path, item in walk(value) if is_masked(item)] if found else []
    around = {path[:length] for path in hidden for length in range(len(path) + 1)}
    return [problem for problem in found if problem.path not in around]


def holds_credential(text: str) -> bool:
    return any(credentials_in(text[:_MOST_CHARACTERS]))


# The view of a round.

# Rules look at this many entries of any one collection, so that a huge message stays cheap.
MOST_ENTRIES = 200


def pointer_to(*path: str | int) -> str:
    return diff.pointer_to(path)


def quoted(value: Json) -> str:
    """Returns a server's value in a form that is short enough for a sentence."""
    if isinstance(value, dict | list):
        return "an object" if isinstance(value, dict) else "an array"
    return brief(value)


@dataclass(frozen=True)
class Asked:
    """An ask as it was written, in `inputRequests` or as a request of the server's own."""

    ask: Ask
    written: Json
    pointer: str

    @property
    def label(self) -> str:
        return quoted(self.ask.key)

    def at(self, *path: str | int) -> str:
        """Returns the JSON pointer to a place in the ask's params."""
        return self.pointer + pointer_to("params", *path)


@dataclass(frozen=True)
class Lineage:
    """The facts about a round that depend on the rounds before it."""

    number: int
    # The message that made the call: a round that replies to the server's own requests makes none.
    request: JsonObject
    call: Call
    # How many times the call has been sent.
    attempts: int
    # Its answers, its state or its whole message were edited, here or in an earlier round.
    tampered: bool


_lineages: WeakKeyDictionary[Round, Lineage] = WeakKeyDictionary()


def lineage(conversation: Conversation, round: Round) -> Lineage:
    """Returns a round's lineage. Each round's is worked out once, from its parent's."""
    unknown: list[Round] = []
    above: Round | None = round
    while above and above not in _lineages:
        unknown.append(above)
        above = conversation.parent(above)
    known = _lineages[above] if above else Lineage(0, {}, Call("", {}), 0, False)
    for step in reversed(unknown):
        request, call, attempts = known.request, known.call, known.attempts
        if not sent(step).replies:
            request = next((frame.message for frame in step.frames if frame.sender == "client"), {})
            call, attempts = sent(step).call, attempts + 1
        departs = any(isinstance(edit, AnswersEdit | StateEdit | RawEdit) for edit in step.edits)
        known = _lineages[step] = Lineage(
            known.number + 1, request, call, attempts, known.tampered or departs
        )
    return known


@dataclass(frozen=True)
class SeenRound:
    """A round and its conversation, as the rules see them.

    Findings are remembered, so a rule may read the round's ancestors, but no later round.
    """

    conversation: Conversation
    round: Round

    @cached_property
    def connection(self) -> Connection:
        return self.conversation.connection(self.round)

    @cached_property
    def outcome(self) -> Outcome:
        return outcome(self.round)

    @cached_property
    def lineage(self) -> Lineage:
        return lineage(self.conversation, self.round)

    @cached_property
    def revision(self) -> str:
        """The revision that the request names, or else the connection's. Empty if an edit obscures it."""
        headers = self.round.edit(HeadersEdit)
        if headers and "mcp-protocol-version" in map(str.lower, headers.changes):
            return ""
        named = self.request_meta.get(META_REVISION)
        if named in REVISIONS:
            return str(named)
        return (
            ""
            if self.round.edit(RawEdit) and self.connection.revision == MODERN
            else self.connection.revision
        )

    @property
    def modern(self) -> bool:
        return self.revision == MODERN

    def before(self, revision: str) -> bool:
        """Says whether the round used an earlier revision than this one. False if that is not known."""
        return self.revision in REVISIONS and self.revision < revision

    @property
    def capabilities(self) -> JsonObject | None:
        """The capabilities that the client declared, or None when the recording does not show them."""
        if not self.before(MODERN) and META_CAPABILITIES in self.request_meta:
            return as_object(self.request_meta[META_CAPABILITIES])
        if not self.revision:
            return None
        greeted = any(frame.message.get("method") == "initialize" for frame in self.connection.frames[:20])
        unseen = self.connection.client and not (self.connection.capabilities or greeted)
        return None if unseen else self.connection.capabilities

    @cached_property
    def received(self) -> list[Frame]:
        """Everything that the server sent, a frame for each message."""
        frames = (frame for frame in self.round.frames if frame.sender == "server")
        return [single for frame in frames for single in unbatched(frame)]

    @cached_property
    def notified(self) -> dict[str, list[JsonObject]]:
        """The server's notifications, by method."""
        found: dict[str, list[JsonObject]] = {}
        for message in (frame.message for frame in self.received):
            if "id" not in message and isinstance(method := message.get("method"), str):
                found.setdefault(method, []).append(message)
        return found

    @cached_property
    def own_requests(self) -> list[Asked]:
        """The asks that the server sent as JSON-RPC requests of its own."""
        return [Asked(ask, frame.message, "") for frame in self.received if (ask := server_request(frame))]

    @cached_property
    def input_requests(self) -> list[Asked]:
        written = as_object(self.outcome.result.get("inputRequests"))
        return [
            Asked(ask, written[ask.key], pointer_to("result", "inputRequests", ask.key))
            for ask in (self.outcome.asks[:MOST_ENTRIES] if written else ())
        ]

    def asks(self, *kinds: str) -> list[Asked]:
        """Returns the round's asks of these kinds, or all of them, however they were sent."""
        return [asked for kind, asked in self._every_ask if not kinds or kind in kinds]

    @cached_property
    def _every_ask(self) -> list[tuple[str, Asked]]:
        return [
            (asked.ask.kind, asked) for asked in (*self.input_requests, *self.own_requests[:MOST_ENTRIES])
        ]

    @cached_property
    def request_meta(self) -> JsonObject:
        return as_object(as_object(self.lineage.request.get("params")).get("_meta"))
