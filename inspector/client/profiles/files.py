"""Finds and reads profiles: those that ship, and the user's own."""

import tomllib
from collections.abc import Sequence
from dataclasses import fields, replace
from difflib import get_close_matches
from functools import cache
from pathlib import Path

import msgspec

from inspector.client.configs.entries import decode
from inspector.errors import InputError, NotFoundError
from inspector.protocol.model import Facts, FactSource, Profile
from inspector.protocol.revisions import LEGACY, REVISIONS
from inspector.protocol.wire.jsontext import JsonObject, as_list, as_object
from inspector.protocol.wire.pasted import odd_character, unfenced

_LARGEST_NUMBER = 10**9


def profile_from_json(members: JsonObject) -> Profile:
    """Reads a profile from the members of its file, or of a trace. Raises `ValueError` for a bad one.

    An unknown member is refused, as a misspelt fact would pass for one that is not known.
    """
    _refuse_unknown(members, Profile)
    for source in map(as_object, as_list(members.get("sources"))):
        _refuse_unknown(source, FactSource)
        _refuse_unknown(as_object(source.get("facts")), Facts)
    try:
        profile = msgspec.convert(members, Profile)
    except msgspec.ValidationError as error:
        raise ValueError(f"{error}.") from None
    for facts in (source.facts for source in profile.sources):
        if facts.revision not in (None, *REVISIONS) or facts.legacy_revision not in (None, *LEGACY):
            raise ValueError(f"revision takes one of {', '.join(REVISIONS)}; legacy_revision, an older one.")
        for name, value in facts.known.items():
            if isinstance(value, int | float) and not 0 <= value <= _LARGEST_NUMBER:
                raise ValueError(f"{name} takes a number from 0 to {_LARGEST_NUMBER:,}.")
    return profile


def _refuse_unknown(members: JsonObject, kind: type) -> None:
    names = [field.name for field in fields(kind)]
    for name in (member for member in members if member not in names):
        raise ValueError(f"“{name}” does not belong here. These do: {', '.join(names)}.")


# These stand in place of a profile's name: act as no client, and act as every client.
NONE, ALL = "none", "all"
UNATTENDED = ":unattended"
_SHIPPED = Path(__file__).parent / "shipped"


class Profiles:
    """The profiles that a data folder sees. One of its own takes the place of a shipped one of that name."""

    def __init__(self, data_folder: Path | None) -> None:
        self.folder = data_folder / "clients" if data_folder else None
        self._own = _files_in(self.folder) if self.folder else {}

    @property
    def names(self) -> list[str]:
        return sorted({*_files_in(_SHIPPED), *self._own})

    def all(self) -> list[Profile]:
        return [self.named(name) for name in self.names]

    def several(self, names: Sequence[str]) -> list[Profile]:
        """Returns the named profiles, each once. The name `all` stands for every profile."""
        found = (profile for name in names for profile in (self.all() if name == ALL else [self.named(name)]))
        return list({profile.name: profile for profile in found}.values())

    def named(self, name: str) -> Profile:
        """Returns the profile of a name or of a .toml file's path, either of which may end in
        `:unattended`.
        """
        if name.endswith(UNATTENDED):
            return _unattended(self.named(name.removesuffix(UNATTENDED)))
        return self._read(Path(name), ()) if name.lower().endswith(".toml") else self._find(name, ())

    def renewed(self, profile: Profile | None) -> Profile | None:
        """Reads a saved server's profile again from its file. If the file is gone, the saved copy serves."""
        if profile and profile.name.removesuffix(UNATTENDED) in self.names:
            return self.named(profile.name)
        return profile

    def _find(self, name: str, extending: tuple[Path, ...]) -> Profile:
        """Returns the profile of a name. `extending` holds the files that are being read and extend it."""
        if name in self._own and self._own[name] not in extending:
            return self._read(self._own[name], extending)
        if name in _files_in(_SHIPPED):
            return _shipped(name)
        if name in self._own:
            raise InputError(f"{self._own[name]}: it extends itself.")
        close = "".join(f" Did you mean “{match}”?" for match in get_close_matches(name, self.names, 1))
        raise NotFoundError(f"No client is named “{name}”.{close} There are: {', '.join(self.names)}.")

    def _read(self, path: Path, extending: tuple[Path, ...]) -> Profile:
        members = _members(path)
        if not isinstance(base_name := members.pop("extends", ""), str):
            raise InputError(f"{path}: extends takes the name of a client.")
        base = self._find(base_name, (*extending, path)) if base_name else Profile("", path.stem)
        inherited = {"name": path.stem, "title": base.title, "version": base.version}
        try:
            profile = profile_from_json(inherited | members)
        except ValueError as error:
            raise InputError(f"{path}: {error}") from None
        return replace(profile, name=path.stem, sources=(*base.sources, *profile.sources))


def _members(path: Path) -> JsonObject:
    try:
        text = unfenced(decode(str(path), path.read_bytes()))
    except OSError as error:
        raise InputError(f"{path} cannot be read: {error.strerror}.") from None
    try:
        # TOML has dates, and JSON has none.
        plain: JsonObject = msgspec.to_builtins(tomllib.loads(text))
    except (ValueError, RecursionError) as error:
        cause = odd_character(text) or f"is not TOML: {error}"
        raise InputError(f"{path} {cause}") from None
    return plain


def _files_in(folder: Path) -> dict[str, Path]:
    return {path.stem: path for path in folder.glob("*.toml") if path.stem not in (NONE, ALL)}


@cache
def _shipped(name: str) -> Profile:
    return Profiles(None)._read(_SHIPPED / f"{name}.toml", ())


def _unattended(profile: Profile) -> Profile:
    """Returns the profile of the same client when it runs with no person to answer."""
    if not (source := profile.source_of("unattended")):
        raise InputError(f"What {profile.title} does with no person is not known.")
    alone = replace(source, facts=Facts(forms=source.facts.unattended))
    name, title = profile.name + UNATTENDED, f"Unattended {profile.title}"
    return replace(profile, name=name, title=title, sources=(*profile.sources, alone))
