"""Reads what a form posted."""

import re
from collections.abc import Mapping
from typing import Annotated
from urllib.parse import parse_qsl

from fastapi import Depends, Request

from inspector.protocol.model import new_id
from inspector.serve.listening import whole_body


async def _fields(request: Request) -> dict[str, str]:
    """Starlette's own reader stops at 1,000 fields and 1 MB, which a pasted image passes."""
    body = await whole_body(request, "form")
    return dict(parse_qsl(body.decode(errors="replace"), keep_blank_values=True))


Posted = Annotated[dict[str, str], Depends(_fields)]


def ticked(posted: Mapping[str, str], prefix: str) -> list[str]:
    """Gives what follows the prefix in the name of each ticked box."""
    return [name.removeprefix(prefix) for name in posted if name.startswith(prefix)]


def draft_id(posted: Mapping[str, str]) -> str:
    """A form carries the id of the round it will make, so posting it twice sends once."""
    given = posted.get("draft", "")
    return given if re.fullmatch(r"[0-9a-f]{10}", given) else new_id()
