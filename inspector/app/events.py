"""The events that a use case reports while it runs. A front end shows those that it has a use for."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, TypeAlias

from inspector.protocol.model import Branch, Connection, Frame, Round

# The first page needs the events, and none of these features.
if TYPE_CHECKING:
    from inspector.check.report import Summary
    from inspector.replay.verdicts import Replayed


@dataclass(frozen=True)
class Connected:
    """The server has been reached."""

    connection: Connection


@dataclass(frozen=True)
class RoundGrew:
    """A round has been stored with these new frames."""

    round: Round
    frames: list[Frame]


@dataclass(frozen=True)
class BranchBegan:
    """A replay is about to run this branch."""

    branch: Branch
    number: int
    total: int


@dataclass(frozen=True)
class BranchJudged:
    """A replayed branch has its verdict."""

    # The file or id that the branch is from.
    trace: str
    result: "Replayed"


@dataclass(frozen=True)
class CheckGrew:
    """A check has saved what it has found so far."""

    summary: "Summary"
    # What it is doing, as in: pay: trying state.
    doing: str


Event: TypeAlias = CheckGrew | Connected | RoundGrew | BranchBegan | BranchJudged
Listener: TypeAlias = Callable[[Event], None]


def ignore_event(event: Event) -> None:
    """Does nothing. It is the listener of a caller that wants only the report."""
