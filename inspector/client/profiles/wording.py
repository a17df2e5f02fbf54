"""A profile's facts in words, for the terminal and the page."""

from collections.abc import Callable
from typing import Any, NamedTuple

from inspector.lines import counted
from inspector.protocol.capabilities import declares
from inspector.protocol.model import FactSource, Profile
from inspector.protocol.revisions import MODERN, URL_REQUIRED
from inspector.protocol.wire.jsontext import JsonObject

CAVEAT = "Each is a model of the client at that version, not the client itself."
_SWITCHES = {
    "elicitation.form": "forms",
    "elicitation.url": "URLs",
    "sampling": "sampling",
    "sampling.tools": "tools in sampling",
    "roots": "roots",
}
_KINDS = {"run": "run", "source": "source code", "docs": "docs", "report": "report"}
_HANDLING = {
    "shown": "shows",
    "text": "sends as a string",
    "empty-accept": "sends an empty accept for",
    "decline": "declines a form with",
}


class FactLine(NamedTuple):
    """One fact. It has no source when it is unknown."""

    label: str
    value: str
    source: FactSource | None


def caveat(profile: Profile) -> str:
    return f"This is a model of {profile.label}, not the client itself."


def capabilities_text(capabilities: JsonObject) -> str:
    declared = (word for switch, word in _SWITCHES.items() if declares(capabilities, switch))
    return ", ".join(declared) or "no kind of question"


def citation(source: FactSource) -> str:
    version = f"version {source.version}" if source.version else "version not given"
    return f"{_KINDS[source.kind]}: {source.where}, {version}, read {source.read}"


def basis(profile: Profile) -> str:
    """Whether this very version was run, or its facts were only read."""
    was_run = any(each.kind == "run" and each.version == profile.version for each in profile.sources)
    return "run" if was_run else "read"


def _fields(handling: dict[str, str]) -> str:
    kinds = {how: [kind for kind in handling if handling[kind] == how] for how in _HANDLING}
    told = (f"{_HANDLING[how]} {', '.join(each)}" for how, each in kinds.items() if each)
    return "; ".join(told).replace("none", "a form without fields") or "unknown"


def _seconds(limit: float) -> str:
    return f"{limit:g} s" if limit else "none"


def _either(yes: str) -> Callable[[bool], str]:
    return lambda value: yes if value else "no"


# Each fact's label and wording, and whether it is listed even when it is unknown.
_FACTS: dict[str, tuple[str, Callable[[Any], str], bool]] = {
    "revision": ("revision", str, True),
    "legacy_revision": ("with an older server", str, False),
    "capabilities": ("declares", capabilities_text, True),
    "max_retries": ("rounds that it answers", str, True),
    "retries_seen": ("seen to answer", lambda count: counted(count, "round"), False),
    "max_state_only": ("retries of state alone", str, False),
    "needs_input_requests": ("needs inputRequests", _either("yes, or it does not retry"), False),
    "needs_elicitation_id": ("needs elicitationId", _either("yes, or it refuses a URL"), False),
    "needs_option_titles": ("needs a title on each option", _either("yes, or it refuses the form"), False),
    "retries_on_legacy": (f"retries input_required before {MODERN}", _either("yes"), False),
    "max_url_retries": (
        f"calls again after error {URL_REQUIRED}",
        lambda count: counted(count, "time"),
        False,
    ),
    "asks_for_tasks": ("asks for tasks", _either("yes, wherever a tool allows one"), False),
    "request_seconds": ("limit on a request", _seconds, True),
    "call_seconds": ("limit on a whole call", _seconds, False),
    "fields": ("fields", _fields, True),
    "forms": ("answers every form with", str, False),
    "unattended": ("with no person", str, True),
    "undeclared": ("an undeclared question gets", str, False),
    "empty_roots": (
        "lists no roots, undeclared",
        lambda when: "always" if when == "always" else f"before {MODERN}",
        False,
    ),
    "max_name_length": ("longest name", lambda length: counted(length, "character"), True),
    "long_names": ("longer names are", str, False),
    "schemas": ("tool schemas must fit", str, True),
}


def fact_text(profile: Profile, name: str) -> str:
    known = profile.facts.known
    if name in known:
        return _FACTS[name][1](known[name])
    has_no_rounds = name == "max_retries" and known.get("revision", MODERN) != MODERN
    return "no MRTR" if has_no_rounds else "unknown"


def fact_lines(profile: Profile) -> list[FactLine]:
    return [
        FactLine(label, fact_text(profile, name), profile.source_of(name))
        for name, (label, _, always) in _FACTS.items()
        if always or name in profile.facts.known
    ]
