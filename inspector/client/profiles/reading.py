"""Reads a profile from the members of its file, or of a trace."""

from dataclasses import fields

import msgspec

from inspector.protocol.model import Facts, FactSource, Profile
from inspector.protocol.revisions import LEGACY, REVISIONS
from inspector.protocol.wire.jsontext import JsonObject, as_list, as_object

_LARGEST_NUMBER = 10**9


def profile_from_json(members: JsonObject) -> Profile:
    """Raises ValueError. A misspelt fact would pass for an unknown one, so it is refused."""
    _refuse_unknown(members, Profile)
    for source in map(as_object, as_list(members.get("sources"))):
        _refuse_unknown(source, FactSource)
        _refuse_unknown(as_object(source.get("facts")), Facts)
    try:
        profile = msgspec.convert(members, Profile)
    except msgspec.ValidationError as error:
        raise ValueError(f"{error}.") from None
    for facts in (each.facts for each in profile.sources):
        if facts.revision not in (None, *REVISIONS) or facts.legacy_revision not in (None, *LEGACY):
            raise ValueError(f"revision takes one of {', '.join(REVISIONS)}; legacy_revision, an older one.")
        for name, value in facts.known.items():
            if isinstance(value, int | float) and not 0 <= value <= _LARGEST_NUMBER:
                raise ValueError(f"{name} takes a number from 0 to {_LARGEST_NUMBER:,}.")
    return profile


def _refuse_unknown(members: JsonObject, kind: type) -> None:
    names = [each.name for each in fields(kind)]
    for name in (each for each in members if each not in names):
        raise ValueError(f"“{name}” does not belong here. These do: {', '.join(names)}.")
