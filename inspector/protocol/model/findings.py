"""What lint and Check report."""

from dataclasses import dataclass
from typing import Literal, TypeAlias

Severity: TypeAlias = Literal["error", "warning", "info"]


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
