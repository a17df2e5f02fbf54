"""An exception that a server printed, in any language, and the place in its code."""

import re
from dataclasses import dataclass

from inspector.protocol.summary import clip

# Starts the name of a scratch copy's temporary folder. The copied folder's own path follows below `run`.
COPY_PREFIX = "mrtr-copy-"


@dataclass(frozen=True)
class Place:
    """A line of the server's code that a traceback names."""

    path: str
    line: str
    function: str

    def __str__(self) -> str:
        # .NET names no file where it has no symbols.
        if not self.path:
            return f"In {self.function}"
        return f'File "{self.path}", line {self.line}' + (f", in {self.function}" if self.function else "")


@dataclass(frozen=True)
class Raised:
    """An exception that a server printed to its stderr, and where it was raised."""

    exception: str
    # The deepest frame outside the installed packages and the standard library.
    place: Place | None
    # The deepest frame of all.
    innermost: Place
    # Whether the server wrote more after the traceback.
    followed: bool

    @property
    def text(self) -> str:
        return f"{self.place or self.innermost}\n{self.exception}"

    @property
    def in_function(self) -> str:
        return f"{self.exception.partition(':')[0]} in {(self.place or self.innermost).function}"

    @property
    def brief(self) -> str:
        """Without the message, which may differ from value to value for one bug."""
        place = self.place or self.innermost
        file = re.split(r"[/\\]", place.path)[-1]
        where = f"{file}, line {place.line}" if file else place.function
        return clip(f"{self.exception.partition(':')[0]} in {where}", 160)
