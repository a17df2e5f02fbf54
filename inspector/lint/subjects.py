"""What a rule on rounds may look at."""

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

# Looks at a server's values at a cost that does not grow with their size.

_MOST_VALUES = 2_000
_MOST_CHARACTERS = 200_000


def walk(value: Json) -> Iterator[tuple[Path, Json]]:
    """The value and those in it, shallowest first, up to a limit."""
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
    found = [each for _, each in walk(value)]
    characters = sum(len(each) for each in found if isinstance(each, str))
    return len(found) < _MOST_VALUES and characters <= _MOST_CHARACTERS


def is_masked(value: Json) -> bool:
    return isinstance(value, str) and ANY_MARK.search(value, 0, _MOST_CHARACTERS) is not None


def misfits(schema: Json, value: Json, with_formats: bool = True) -> list[Problem] | None:
    """None when it cannot be told: either is too large, or the schema is broken or partly hidden."""
    if not (is_small(value) and is_small(schema)):
        return None
    found = problems(schema, value, with_formats)
    if any(problem.unchecked for problem in found):
        return None
    # A hidden value may have fitted, and may be why the object around it does not.
    hidden = [path for path, each in walk(value) if is_masked(each)] if found else []
    around = {path[:length] for path in hidden for length in range(len(path) + 1)}
    return [problem for problem in found if problem.path not in around]


def holds_credential(text: str) -> bool:
    return any(credentials_in(text[:_MOST_CHARACTERS]))


# What a rule on rounds may look at.

# Rules look at this many entries of any one collection, so that a huge message stays cheap.
MOST_ENTRIES = 200


def pointer_to(*path: str | int) -> str:
    return diff.pointer_to(path)


def quoted(value: Json) -> str:
    """A server's value, short enough for a sentence."""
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
        return self.pointer + pointer_to("params", *path)


@dataclass(frozen=True)
class Lineage:
    """What a round takes over from its ancestors."""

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
    """Each is worked out once, from the parent's."""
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
    """A round in its place. Findings are remembered, so rules may read its ancestors but no later round."""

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
        """A request's own overrides the connection's. Empty when an edit leaves it in doubt."""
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
        """False when the recording does not show the revision."""
        return self.revision in REVISIONS and self.revision < revision

    @property
    def capabilities(self) -> JsonObject | None:
        """What the client declared; None when the recording does not show it."""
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
        return [Asked(ask, frame.message, "") for frame in self.received if (ask := server_request(frame))]

    @cached_property
    def input_requests(self) -> list[Asked]:
        written = as_object(self.outcome.result.get("inputRequests"))
        return [
            Asked(ask, written[ask.key], pointer_to("result", "inputRequests", ask.key))
            for ask in (self.outcome.asks[:MOST_ENTRIES] if written else ())
        ]

    def asks(self, *kinds: str) -> list[Asked]:
        return [asked for kind, asked in self._every_ask if not kinds or kind in kinds]

    @cached_property
    def _every_ask(self) -> list[tuple[str, Asked]]:
        return [
            (asked.ask.kind, asked) for asked in (*self.input_requests, *self.own_requests[:MOST_ENTRIES])
        ]

    @cached_property
    def request_meta(self) -> JsonObject:
        return as_object(as_object(self.lineage.request.get("params")).get("_meta"))
