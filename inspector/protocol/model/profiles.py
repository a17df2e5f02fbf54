"""A profile: what is known of one real client, with the source of each fact."""

from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import Literal, TypeAlias

from inspector.protocol.wire.jsontext import JsonObject

# `none` is a form without fields, and `other` a field that the specification does not allow.
FieldKind: TypeAlias = Literal[
    "string", "number", "integer", "boolean", "enum", "multi-select", "none", "other"
]
# `text` sends the value as a string. The last two show no field of that form: a yes has no content, or
# there is no yes.
FieldHandling: TypeAlias = Literal["shown", "text", "empty-accept", "decline"]
Refusal: TypeAlias = Literal["decline", "cancel"]


@dataclass(frozen=True)
class Facts:
    """What is known of how a client behaves. None is unknown. docs/trace-format.md explains each fact."""

    revision: str | None = None
    legacy_revision: str | None = None
    capabilities: JsonObject | None = None
    max_retries: int | None = None
    retries_seen: int | None = None
    max_state_only: int | None = None
    needs_input_requests: bool | None = None
    needs_elicitation_id: bool | None = None
    needs_option_titles: bool | None = None
    retries_on_legacy: bool | None = None
    max_url_retries: int | None = None
    asks_for_tasks: bool | None = None
    request_seconds: float | None = None
    call_seconds: float | None = None
    fields: dict[FieldKind, FieldHandling] | None = None
    forms: Refusal | None = None
    unattended: Refusal | None = None
    undeclared: Literal["error", "silence"] | None = None
    empty_roots: Literal["always", "legacy"] | None = None
    max_name_length: int | None = None
    long_names: Literal["dropped", "shortened"] | None = None
    schemas: Literal["draft-07"] | None = None

    @property
    def known(self) -> JsonObject:
        values = {fact.name: getattr(self, fact.name) for fact in fields(self)}
        return {name: value for name, value in values.items() if value is not None}


@dataclass(frozen=True)
class FactSource:
    """Something that was read or run, and the facts that it gave."""

    kind: Literal["run", "source", "docs", "report"]
    where: str
    # The date, as YYYY-MM-DD.
    read: str
    facts: Facts
    # The client's version; empty when the source does not say.
    version: str = ""
    note: str = ""


@dataclass(frozen=True)
class Profile:
    """A model of a client at one version. Of two sources for a fact, the later one holds."""

    name: str
    title: str
    sources: tuple[FactSource, ...] = ()
    version: str = ""
    about: str = ""

    @cached_property
    def facts(self) -> Facts:
        facts = Facts()
        for source in self.sources:
            facts = replace(facts, **source.facts.known)
        return facts

    @property
    def label(self) -> str:
        return f"{self.title} {self.version}".strip()

    def source_of(self, fact: str) -> FactSource | None:
        return next((source for source in reversed(self.sources) if fact in source.facts.known), None)


def profile_to_json(profile: Profile) -> JsonObject:
    """Returns a profile as its file holds it."""
    sources = [
        {"kind": source.kind, "where": source.where, "read": source.read}
        | _filled(version=source.version, note=source.note)
        | {"facts": source.facts.known}
        for source in profile.sources
    ]
    told = _filled(version=profile.version, about=profile.about)
    return {"name": profile.name, "title": profile.title} | told | {"sources": sources}


def _filled(**texts: str) -> JsonObject:
    return {name: text for name, text in texts.items() if text}
