"""Scripts, styles and icons."""

from pathlib import PurePath

from fastapi.staticfiles import StaticFiles
from starlette.responses import Response
from starlette.types import Scope

from inspector.assets import asset_folder

_TYPES = {".js": "text/javascript; charset=utf-8", ".css": "text/css; charset=utf-8", ".svg": "image/svg+xml"}
# What every page loads, in this order. A request for each file would be a fifth of the launch.
_JOINED = {
    "all.css": ("base", "layout", "conversation", "forms", "compare", "lessons", "map", "report", "check"),
    "first.js": ("key", "theme"),
    "all.js": (
        "vendor/htmx.min",
        "presses",
        "page",
        "shortcuts",
        "forms",
        "live",
        "servers",
        "completion",
        "saves",
    ),
}


class OwnFiles(StaticFiles):
    """Names each file's type itself. Windows may call `.js` plain text, and a browser would not run it."""

    async def get_response(self, path: str, scope: Scope) -> Response:
        suffix = PurePath(path).suffix
        if path in _JOINED and scope["method"] == "GET":
            files = (asset_folder("static") / f"{name}{suffix}" for name in _JOINED[path])
            response = Response(b"\n".join(file.read_bytes() for file in files))
        else:
            response = await super().get_response(path, scope)
        if response.status_code == 200:
            response.headers["Content-Type"] = _TYPES.get(suffix, "text/plain; charset=utf-8")
        return response
