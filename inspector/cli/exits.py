"""Exit codes. Scripts depend on them."""

from enum import IntEnum


class Exit(IntEnum):
    """How a command ended."""

    OK = 0
    NOT_COMPLETE = 1
    USAGE = 2
    UNREACHABLE = 3
    INTERRUPTED = 130


# The exit code for each outcome of a replay or a check.
EXITS = {"passed": Exit.OK, "failed": Exit.NOT_COMPLETE, "unreachable": Exit.UNREACHABLE}
