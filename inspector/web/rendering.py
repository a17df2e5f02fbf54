"""Turns a template and its views into a response."""

from contextlib import suppress
from pathlib import Path

from fastapi import Request
from fastapi.responses import HTMLResponse, RedirectResponse
from jinja2 import Environment, FileSystemLoader, StrictUndefined
from jinja2.bccache import Bucket, BytecodeCache, FileSystemBytecodeCache

from inspector import __version__
from inspector.app.purposes import PURPOSES
from inspector.assets import asset_folder
from inspector.client.connecting import ConnectError
from inspector.flags import with_flags
from inspector.lines import counted
from inspector.protocol import negotiation
from inspector.protocol.catalog import Entry
from inspector.protocol.model import Server, new_id
from inspector.protocol.summary import clip
from inspector.web import urls, wording
from inspector.web.shell.view import shell


class _OptionalCache(FileSystemBytecodeCache):
    """A cache of compiled templates that ignores files it cannot read or write."""

    def load_bytecode(self, bucket: Bucket) -> None:
        with suppress(OSError, EOFError, ValueError, TypeError):
            super().load_bytecode(bucket)

    def dump_bytecode(self, bucket: Bucket) -> None:
        with suppress(OSError):
            super().dump_bytecode(bucket)


def _template_cache() -> BytecodeCache | None:
    """Returns a cache that keeps compiled templates between runs, so that first visits are quick.

    Jinja notices a changed template, but not changed settings, so the cache's file names hold the time at
    which this module was last changed.
    """
    try:
        return _OptionalCache(pattern=f"mrtr-{Path(__file__).stat().st_mtime_ns}-%s.cache")
    except (OSError, RuntimeError):
        return None


_templates = Environment(
    loader=FileSystemLoader(asset_folder("templates")),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
    auto_reload=False,
    bytecode_cache=_template_cache(),
)
_templates.globals.update(purposes=PURPOSES, urls=urls, version=__version__, new_id=new_id)
_templates.filters.update(with_flags=with_flags)
_templates.tests.update(unconnected=lambda problem: isinstance(problem, ConnectError))
_templates.filters.update(ago=wording.ago, counted=counted, clip=clip, mode=negotiation.summary)


def fragment(template: str, status: int = 200, **views: object) -> HTMLResponse:
    """Renders a template by itself, without the header and the left column."""
    html = _templates.get_template(template).render(views)
    # JSON strings may hold lone surrogates, which UTF-8 cannot.
    return HTMLResponse(html.encode(errors="backslashreplace"), status)


def page(
    request: Request,
    template: str,
    *,
    server: Server | None = None,
    entry: Entry | None = None,
    conversation_id: str = "",
    url: str | None = None,
    status: int = 200,
    **views: object,
) -> HTMLResponse:
    """Renders a whole page, with the header and the left column. `url` is its address after a POST."""
    if url is None and request.method == "GET":
        url = request.url.path + (f"?{request.url.query}" if request.url.query else "")
    around = shell(request.app.state.workbench, server, entry, conversation_id)
    swapped = "hx-request" in request.headers or "live" in request.scope
    views["notice"] = request.app.state.workbench.notices.get(request.query_params.get("notice"))
    views["here_url"] = url or ""
    views.update(shell=around, server=around.server, entry=entry, swapped=swapped)
    response = fragment(template, status, **views)
    response.headers["X-Stamp"] = around.stamp
    current = _address(request)
    if "hx-request" in request.headers:
        typing = request.headers.get("hx-source") == "input#search" and current.startswith("/history")
        response.headers["HX-Replace-Url" if typing else "HX-Push-Url"] = (
            url if url and url != current else "false"
        )
    return response


def toast(message: str, status: int, more_url: str = "") -> HTMLResponse:
    """Returns a response that shows only a message. The page stays as it is, with all that was typed."""
    response = fragment("shell/toast.html", status, message=message, more_url=more_url)
    response.headers.update(
        {"HX-Retarget": "#toast", "HX-Reselect": "#toast", "HX-Reswap": "outerHTML", "HX-Push-Url": "false"}
    )
    return response


def see(url: str) -> RedirectResponse:
    return RedirectResponse(url, 303)


def back_or(request: Request, url: str) -> RedirectResponse:
    """Leads back to the page that made the request, or to `url` if the browser does not name one."""
    return see(urls.own_page(_address(request)) or url)


def _address(request: Request) -> str:
    """Returns the path and query in the browser's address bar, as htmx reports them."""
    return request.headers.get("hx-current-url", "").removeprefix(f"http://{request.headers['host']}")
