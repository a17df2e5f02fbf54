"""Exit codes. Scripts depend on them."""

from enum import IntEnum


class Exit(IntEnum):
    OK = 0
    NOT_COMPLETE = 1
    USAGE = 2
    UNREACHABLE = 3
    INTERRUPTED = 130
