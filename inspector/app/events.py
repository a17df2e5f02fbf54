"""What a use case tells while it runs. A front end shows the events that it has a use for."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, TypeAlias

from inspector.protocol.model import Branch, Connection, Frame, Round

# The first page needs the events, and none of these features.
if TYPE_CHECKING:
    from inspector.check.report import Report, Result
    from inspector.explore.report import Map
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
class TryJudged:
    """A check's report has gained this result."""

    report: "Report"
    result: "Result"


@dataclass(frozen=True)
class RunMade:
    """An exploration has made one more run."""

    found: "Map"


Event: TypeAlias = RunMade | Connected | RoundGrew | BranchBegan | BranchJudged | TryJudged
Listener: TypeAlias = Callable[[Event], None]


def unheard(event: Event) -> None:
    """The listener of a caller that wants only the report."""
