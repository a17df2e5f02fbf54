"""Reads what a form posted."""

import re
from collections.abc import Mapping
from typing import Annotated
from urllib.parse import parse_qsl

from fastapi import Depends, Request

from inspector.protocol.model import new_id
from inspector.serve.listening import whole_body


async def _fields(request: Request) -> dict[str, str]:
    """Parses the posted form. Starlette's parser stops at 1,000 fields or 1 MB, too little for an image."""
    body = await whole_body(request, "form")
    return dict(parse_qsl(body.decode(errors="replace"), keep_blank_values=True))


Posted = Annotated[dict[str, str], Depends(_fields)]


def ticked(posted: Mapping[str, str], prefix: str) -> list[str]:
    """Returns what follows the prefix in the name of each ticked checkbox."""
    return [name.removeprefix(prefix) for name in posted if name.startswith(prefix)]


def draft_id(posted: Mapping[str, str]) -> str:
    """Returns the id that the form carries for the round it will make, or a new id if it carries none.

    With that id, posting a form twice sends only once.
    """
    given = posted.get("draft", "")
    return given if re.fullmatch(r"[0-9a-f]{10}", given) else new_id()
