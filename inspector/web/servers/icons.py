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
# An `img` cannot send the token, so an icon is served to whoever knows its address. The salt makes the
# address impossible to guess.
_SALT = secrets.token_bytes(16)


class _Choice(NamedTuple):
    """One of the icons that its owner, the server or one of its entries, offers."""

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
    """Returns the icons on offer, by their owner's kind and name."""
    offered = catalog(connection)
    owners = {("server", ""): offered.server_info} | {
        (entry.kind, entry.name): entry.definition for entry in offered.entries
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
    """Returns each owner's icons, each with its image, or why it is refused, or None if it is not fetched."""
    session = bench.sessions.current(server)
    return {
        owner: [(choice, choice.embedded or bench.icons.get((server.id, choice.key))) for choice in choices]
        for owner, choices in (_choices(session.connection) if session else {}).items()
    }


def _unfetched(bench: Workbench, server: Server) -> dict[str, Icon]:
    """Returns the next icon to fetch for each owner that has no image yet, by the icon's key."""
    lacking = (
        choices
        for choices in _known(bench, server).values()
        if not any(isinstance(got, Image) for _, got in choices)
    )
    firsts = (next((choice for choice, got in choices if got is None), None) for choices in lacking)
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
    """Fetches the waiting icons, but only from the origin that the pressed button named."""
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
