"""What a round did inside the server, as far as a watcher saw it."""

from dataclasses import dataclass, field
from typing import Literal, TypeAlias

ChangeKind: TypeAlias = Literal["added", "changed", "removed"]


@dataclass(frozen=True)
class DataChange:
    """One thing that changed in a server's data during a round."""

    # The kind of watcher that saw it, such as `probe`.
    source: str
    # What changed, such as a list or a table. It is the same for the like change to another row.
    target: str
    summary: str
    kind: ChangeKind = "changed"
    # Digests of the row or value before and after. They show when a later round takes this change back.
    before: str = field(default="", compare=False)
    after: str = field(default="", compare=False)

    def __str__(self) -> str:
        return f"{self.target}: {self.summary}"
