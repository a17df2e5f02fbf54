"""Turns what the user names as a probe into one."""

from dataclasses import dataclass

from inspector.app.calling import kind_of, why_unlisted
from inspector.check.probe import Probe
from inspector.errors import InputError
from inspector.protocol.catalog import Catalog, Entry
from inspector.protocol.wire.jsontext import ABSENT
from inspector.schema.examples import valid_example


@dataclass(frozen=True)
class DataAccess:
    """How the server's data is read and reset. The commands are the user's own: none comes from a trace."""

    # A tool's name or a resource's URI.
    effects: str = ""
    effects_command: str = ""
    setup: str = ""

    def __post_init__(self) -> None:
        if self.effects and self.effects_command:
            raise InputError("Name one probe for effects: a tool or a resource, or else a command.")

    def probe(self, offered: Catalog) -> Probe | None:
        if not self.effects:
            return Probe(self.effects_command) if self.effects_command else None
        if kind_of(offered, self.effects) == "resource":
            return Probe(Entry("resource", self.effects, {}).call(ABSENT))
        if not (tool := offered.find("tool", self.effects)):
            raise InputError(
                "The probe has to be a tool or a resource. ", *why_unlisted(offered, "tool", self.effects)[:1]
            )
        if (arguments := valid_example(tool.schema, only_required=True)) is ABSENT:
            raise InputError(
                f"No example fits the arguments of the probe “{tool.name}”. Use a command instead."
            )
        return Probe(tool.call(arguments))
