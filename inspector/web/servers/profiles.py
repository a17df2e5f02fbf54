"""Choosing the client to act as, and the page of what is known of each."""

from dataclasses import replace
from typing import NamedTuple

from fastapi import APIRouter, Request, Response

from inspector.client.profiles.files import UNATTENDED, Profiles
from inspector.client.profiles.wording import CAVEAT, FactLine, basis, citation, fact_lines
from inspector.errors import InputError
from inspector.protocol.model import Profile, Server
from inspector.web.rendering import page
from inspector.web.workbench import Bench, Workbench

router = APIRouter()


class ProfileView(NamedTuple):
    """A profile, with each fact beside the citation of its source."""

    profile: Profile
    basis: str
    facts: list[tuple[FactLine, str]]


class Menu(NamedTuple):
    """The clients that a server's page offers, and what is wrong with the user's own files."""

    profiles: list[Profile]
    problems: list[str]
    chosen: ProfileView | None


@router.get("/profiles")
async def profiles(request: Request, bench: Bench) -> Response:
    found, problems = _readable(bench)
    views = list(map(_view, found))
    return page(request, "servers/profiles.html", views=views, problems=problems, caveat=CAVEAT)


def menu(bench: Workbench, server: Server) -> Menu:
    found, problems = _readable(bench)
    alone = (
        profile.name + UNATTENDED for profile in found if profile.facts.unattended and not profile.facts.forms
    )
    offered = {profile.name: profile for profile in (*found, *map(Profiles(bench.store.folder).named, alone))}
    if server.profile:
        offered.setdefault(server.profile.name, server.profile)
    return Menu(list(offered.values()), problems, _view(server.profile) if server.profile else None)


def acting_as(bench: Workbench, server: Server, name: str) -> Server:
    """Returns the server set to act as the named client, or as none if the name is empty.

    Only a name from the menu is accepted, so that a post cannot have an arbitrary file read.
    """
    offered = {profile.name: profile for profile in menu(bench, server).profiles}
    if name and name not in offered:
        raise InputError("That client is no longer in the menu.")
    return replace(server, profile=offered.get(name), capabilities=None)


def _readable(bench: Workbench) -> tuple[list[Profile], list[str]]:
    """Returns the profiles that can be read, and an error message for each of the others."""
    known, found, problems = Profiles(bench.store.folder), [], []
    for name in known.names:
        try:
            found.append(known.named(name))
        except InputError as error:
            problems.append(str(error))
    return found, problems


def _view(profile: Profile) -> ProfileView:
    facts = [(line, citation(line.source) if line.source else "") for line in fact_lines(profile)]
    return ProfileView(profile, basis(profile), facts)
