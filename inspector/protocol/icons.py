"""Decides which of a server's icons are safe to show. Neither their addresses nor their bytes are trusted."""

import base64
from dataclasses import dataclass
from io import BytesIO
from urllib.parse import urlsplit
from xml.parsers import expat

import imagesize  # type: ignore[import-untyped]

from inspector.protocol.wire.jsontext import JsonObject, as_list, as_object, as_text

ICON_BYTES = 256 * 1024
TOO_LARGE = f"It is larger than {ICON_BYTES // 1024} KiB."
_MOST_PIXELS_ACROSS = 4096
_MOST_CHOICES = 10
_SVG = "image/svg+xml"


@dataclass(frozen=True)
class Image:
    """Bytes that have been found to be an image of this type."""

    media_type: str
    body: bytes


@dataclass(frozen=True)
class Icon:
    """One of the `icons` of a server, tool, prompt or resource."""

    src: str
    media_type: str

    @property
    def origin(self) -> str:
        """The origin to fetch the icon from. It is empty unless the URL is HTTPS and has no credentials."""
        try:
            url = urlsplit(self.src)
        except ValueError:
            return ""
        return (
            f"https://{url.netloc}"
            if url.scheme == "https" and url.hostname and "@" not in url.netloc
            else ""
        )

    def embedded(self) -> Image | str:
        """Returns the image in the icon's data: URI, or a sentence that says why there is none to show."""
        head, _, data = self.src.partition(",")
        if not head.lower().startswith("data:"):
            return "Only data: URIs, and https: URLs without credentials, are allowed."
        if len(data) > ICON_BYTES * 2:
            return TOO_LARGE
        try:
            body = base64.b64decode("".join(data.split()), validate=True)
        except ValueError:
            body = b""
        if not (body and head.lower().endswith(";base64")):
            return "Its data is not base64."
        return self.checked(body, head[len("data:") :])

    def checked(self, body: bytes, served_as: str) -> Image | str:
        """Returns the bytes as an image, or a sentence that says why they cannot be shown.

        The bytes decide the type, which must match `served_as`, or else the icon's own `mimeType`.
        """
        if len(body) > ICON_BYTES:
            return TOO_LARGE
        found = _raster_type(body) or _SVG
        if found == _SVG and (problem := _svg_problem(body)):
            return problem
        claims = (claim.partition(";")[0].strip().lower() for claim in (served_as, self.media_type))
        claimed = next((claim for claim in claims if claim and not claim.endswith("/octet-stream")), found)
        if claimed.replace("/jpg", "/jpeg") != found:
            return f"It is said to be {claimed[:60]}, but its bytes are {found}."
        if found != _SVG and (problem := _size_problem(body)):
            return problem
        return Image(found, body)


def icons_of(definition: JsonObject) -> list[Icon]:
    """Returns the icons of a server or an entry. Those that suit both themes come first."""
    given = sorted(
        map(as_object, as_list(definition.get("icons"))[:_MOST_CHOICES]), key=lambda icon: "theme" in icon
    )
    return [Icon(as_text(icon.get("src")), as_text(icon.get("mimeType"))) for icon in given]


def _raster_type(body: bytes) -> str:
    if body.startswith(b"\x89PNG\r\n\x1a\n"):
        return "image/png"
    if body.startswith(b"\xff\xd8\xff"):
        return "image/jpeg"
    return "image/webp" if (body[:4], body[8:12]) == (b"RIFF", b"WEBP") else ""


def _size_problem(body: bytes) -> str:
    """Says why an image's dimensions are refused, if they are.

    A small file can declare a picture so large that drawing it exhausts the browser's memory.
    """
    size = imagesize.get(BytesIO(body))
    if min(size) <= 0:
        return "Its width and height cannot be read."
    return (
        f"It is more than {_MOST_PIXELS_ACROSS:,} pixels across." if max(size) > _MOST_PIXELS_ACROSS else ""
    )


class _ActiveSvgError(Exception):
    pass


def _svg_problem(body: bytes) -> str:
    """Says why the bytes are not an SVG that is free of scripts, if they are not.

    An `img` element runs no script in any case. This check tells the author, and is a second defence.
    """
    names: list[str] = []

    def element(name: str, attributes: dict[str, str]) -> None:
        names.append(name.rpartition(":")[2])
        if names[-1] in ("script", "foreignObject") or any(
            attribute.lower().startswith("on") for attribute in attributes
        ):
            raise _ActiveSvgError

    def entity(*_: object) -> None:
        raise _ActiveSvgError

    parser = expat.ParserCreate()
    parser.StartElementHandler, parser.EntityDeclHandler = element, entity
    try:
        parser.Parse(body, True)
    except _ActiveSvgError:
        return "It holds script, embedded HTML or entities."
    except (expat.ExpatError, ValueError, LookupError):
        names.clear()
    return "" if names[:1] == ["svg"] else "Its bytes are not PNG, JPEG, WebP or SVG."
