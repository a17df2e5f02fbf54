"""Exit codes. Scripts depend on them."""

from enum import IntEnum


class Exit(IntEnum):
    """How a command ended."""

    OK = 0
    NOT_COMPLETE = 1
    USAGE = 2
    UNREACHABLE = 3
    INTERRUPTED = 130


# For how a replay or a check came out.
EXITS = {"passed": Exit.OK, "failed": Exit.NOT_COMPLETE, "unreachable": Exit.UNREACHABLE}
