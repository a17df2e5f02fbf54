"""Scripts, styles and icons."""

from pathlib import PurePath

from fastapi.staticfiles import StaticFiles
from starlette.responses import Response
from starlette.types import Scope

_TYPES = {".js": "text/javascript; charset=utf-8", ".css": "text/css; charset=utf-8", ".svg": "image/svg+xml"}


class OwnFiles(StaticFiles):
    """Names each file's type itself. Windows may call `.js` plain text, and a browser would not run it."""

    async def get_response(self, path: str, scope: Scope) -> Response:
        response = await super().get_response(path, scope)
        if response.status_code == 200:
            response.headers["Content-Type"] = _TYPES.get(PurePath(path).suffix, "text/plain; charset=utf-8")
        return response
