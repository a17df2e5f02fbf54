"""A server's icons. The browser gets them from the inspector, and never asks another origin."""

import asyncio
import hmac
import secrets
from collections import Counter
from typing import NamedTuple

from fastapi import APIRouter, Response

from inspector.errors import NotFoundError
from inspector.protocol.catalog import catalog
from inspector.protocol.derived import derived
from inspector.protocol.icons import Icon, Image, icons_of
from inspector.protocol.model import Connection, Server
from inspector.protocol.summary import clip
from inspector.web import urls
from inspector.web.posted import Posted
from inspector.web.rendering import see
from inspector.web.workbench import Bench, Workbench

router = APIRouter(prefix="/servers/{server_id}/icons")
_MOST_OWNERS, _SHOWN_PROBLEMS, _AT_ONCE = 500, 20, 8
# An `img` cannot send the token, so an icon is served to whoever knows its address. This makes that secret.
_SALT = secrets.token_bytes(16)


class _Choice(NamedTuple):
    icon: Icon
    key: str
    # None for one that has to be fetched.
    embedded: Image | str | None


class IconsView(NamedTuple):
    """The icons that can be shown, and what stands in the way of the others."""

    # By kind and name. The server's own is under ("server", "").
    urls: dict[tuple[str, str], str]
    # How many wait to be fetched from each origin.
    waiting: dict[str, int]
    # Whose icon is refused, and why.
    problems: list[tuple[str, str]]


@derived
def _choices(connection: Connection) -> dict[tuple[str, str], list[_Choice]]:
    offered = catalog(connection)
    owners = {("server", ""): offered.server_info} | {
        (each.kind, each.name): each.definition for each in offered.entries
    }
    having = [(owner, icons) for owner, definition in owners.items() if (icons := icons_of(definition))]
    return {
        owner: [
            _Choice(
                icon,
                hmac.new(_SALT, ascii(icon).encode(), "sha256").hexdigest()[:24],
                None if icon.origin else icon.embedded(),
            )
            for icon in icons
        ]
        for owner, icons in having[:_MOST_OWNERS]
    }


def _known(
    bench: Workbench, server: Server
) -> dict[tuple[str, str], list[tuple[_Choice, Image | str | None]]]:
    session = bench.sessions.current(server)
    return {
        owner: [(each, each.embedded or bench.icons.get((server.id, each.key))) for each in choices]
        for owner, choices in (_choices(session.connection) if session else {}).items()
    }


def _unfetched(bench: Workbench, server: Server) -> dict[str, Icon]:
    """For each owner with nothing to show, its first icon that is yet to be tried."""
    lacking = (
        each for each in _known(bench, server).values() if not any(isinstance(got, Image) for _, got in each)
    )
    firsts = (next((choice for choice, got in each if got is None), None) for each in lacking)
    return {choice.key: choice.icon for choice in firsts if choice}


def icons_view(bench: Workbench, server: Server) -> IconsView:
    shown, problems = {}, list[tuple[str, str]]()
    for owner, choices in _known(bench, server).items():
        if key := next((choice.key for choice, got in choices if isinstance(got, Image)), None):
            shown[owner] = f"{urls.server(server.id)}/icons/{key}"
        problems += (
            (clip(" ".join(owner), 100), clip(got, 300)) for _, got in choices if isinstance(got, str)
        )
    waiting = Counter(icon.origin for icon in _unfetched(bench, server).values())
    return IconsView(
        shown, dict(waiting.most_common(_SHOWN_PROBLEMS)), list(dict.fromkeys(problems))[:_SHOWN_PROBLEMS]
    )


@router.post("")
async def fetch(bench: Bench, posted: Posted, server_id: str) -> Response:
    """Only from the origin that the button named."""
    from inspector.client.icons import fetch_icon  # It loads httpx.

    server, turn = bench.store.servers.get(server_id), asyncio.Semaphore(_AT_ONCE)

    async def one(key: str, icon: Icon) -> None:
        async with turn:
            bench.icons[server.id, key] = await fetch_icon(icon, server.ca_file)

    wanted = _unfetched(bench, server).items()
    await asyncio.gather(*(one(key, icon) for key, icon in wanted if icon.origin == posted.get("origin")))
    return see(urls.server(server.id))


@router.get("/{key}")
async def image(bench: Bench, server_id: str, key: str) -> Response:
    server = bench.store.servers.find(server_id)
    for choices in _known(bench, server).values() if server else ():
        for choice, got in choices:
            if choice.key == key and isinstance(got, Image):
                # Opened by itself, it is a download and not a document of this origin.
                headers = {"Content-Disposition": "attachment", "Cache-Control": "private, max-age=60"}
                return Response(got.body, media_type=got.media_type, headers=headers)
    raise NotFoundError("The server has no such icon.")
