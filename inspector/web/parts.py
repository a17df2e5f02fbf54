"""A page is a tree of parts. A browser says which it holds, and is sent only the others.

A template marks a part with `{% filter part %}` around one element that has an id. A part is known by a
digest of its markup, so nothing has to say what it depends on. static/parts.js puts a reply into the page.
"""

import re
from hashlib import blake2b
from typing import NamedTuple

from jinja2 import pass_context
from jinja2.runtime import Context
from markupsafe import Markup

HELD_HEADER = "x-held-parts"

_OPENING = re.compile(r'<(\w+)(?: [^>]*?)? id="([^"]*)"')
# Outside text cannot pass for one, as its brackets are escaped.
_PLACE = re.compile(r"<part (\w+)>")


class _Part(NamedTuple):
    tag: str
    id: str
    # With a place for each part inside it.
    html: str


class Parts:
    """The parts of one page, as it is drawn for a browser that holds some of them."""

    def __init__(self, held: str = "") -> None:
        """Takes digests joined by dots."""
        self._held = set(held.split("."))
        self._drawn: dict[str, _Part] = {}
        # The ids of the parts that were sent, the outermost first.
        self.changed: list[str] = []

    @property
    def digests(self) -> str:
        """What the browser holds once it has the page."""
        return ".".join(self._drawn)

    def place_for(self, html: str) -> str:
        opening = _OPENING.match(html)
        assert opening, "A part is one element with an id."
        digest = blake2b(html.encode(errors="backslashreplace"), digest_size=6).hexdigest()
        self._drawn[digest] = _Part(opening[1], opening[2], html)
        return f"<part {digest}>"

    def filled(self, html: str) -> str:
        return _PLACE.sub(self._in_place, html)

    def _in_place(self, place: re.Match[str]) -> str:
        tag, element_id, html = self._drawn[digest := place[1]]
        if digest in self._held:
            return f'<{tag} id="{element_id}" data-held="{digest}"></{tag}>'
        self.changed.append(element_id)
        return f'<{tag} data-part="{digest}"{self.filled(html[len(tag) + 1 :])}'


@pass_context
def part(context: Context, html: Markup) -> Markup:
    parts: Parts = context["page_parts"]
    return Markup(parts.place_for(str(html).strip()))
