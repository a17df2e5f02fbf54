"""A recording: the tree of rounds of one call, and what they ran on."""

import secrets
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

from inspector.errors import NotFoundError
from inspector.protocol.model.changes import DataChange, Observation
from inspector.protocol.model.edits import Edit, Edited, ReplyEdit
from inspector.protocol.model.findings import RecordedFault
from inspector.protocol.model.frames import Frame
from inspector.protocol.model.profiles import Profile
from inspector.protocol.wire.jsontext import JsonObject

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
class Round(Edited):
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
        """Its reply was written by hand, and never went over a wire."""
        return self.edit(ReplyEdit) is not None


@dataclass(frozen=True)
class Placeholder:
    """A recorded value that is another in each run. Conversations that share one are linked by it."""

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
    # In a replay: the values that earlier calls of its scenario had given.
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
    def id(self) -> BranchId:
        return BranchId(self.conversation.id, self.leaf.id)

    @property
    def leaf(self) -> Round:
        return self.rounds[-1]

    @property
    def connection(self) -> Connection:
        return self.conversation.connection(self.leaf)

    def alone(self) -> Conversation:
        """The conversation without its other branches."""
        used = dict.fromkeys(map(self.conversation.connection, self.rounds))
        return replace(self.conversation, rounds=self.rounds, connections=tuple(used), faults=())
