"""The lessons as they are shipped."""

import tomllib
from dataclasses import dataclass, field
from functools import cache
from typing import Literal

from inspector.assets import asset_folder
from inspector.errors import NotFoundError
from inspector.protocol.wire.jsontext import JsonObject

STARTER = "starter"


@dataclass(frozen=True, eq=False)
class Lesson:
    """One short server on the official SDK, with what to notice in it and one thing to try."""

    name: str
    title: str
    # The heading that it is listed under.
    part: str
    notice: str
    task: str
    arguments: JsonObject = field(default_factory=dict)
    # Where it starts broken: the rule that it breaks, and pairs of old and new text that mend it.
    fault: str = ""
    found_by: Literal["check", "explore"] = "check"
    fix: list[list[str]] = field(default_factory=list)
    # It keeps data, so its rounds are watched.
    has_data: bool = False
    # It offers to run the four cells of the compatibility table.
    table: bool = False

    @property
    def file_name(self) -> str:
        return f"{self.name.replace('-', '_')}.py"

    @property
    def code(self) -> str:
        return (asset_folder("templates") / "course" / self.file_name).read_text("utf-8")

    @property
    def mended(self) -> str:
        code = self.code
        for old, new in self.fix:
            code = code.replace(old, new)
        return code


@cache
def lessons() -> tuple[Lesson, ...]:
    listed = tomllib.loads((asset_folder("templates") / "course" / "lessons.toml").read_text("utf-8"))
    return tuple(Lesson(name, **about) for name, about in listed.items())


def lesson_named(name: str) -> Lesson:
    if found := next((each for each in lessons() if each.name == name), None):
        return found
    raise NotFoundError(
        f"There is no lesson “{name}”. There are: {', '.join(each.name for each in lessons())}."
    )
