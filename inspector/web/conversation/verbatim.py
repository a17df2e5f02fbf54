"""Turns a draft into a raw message, for editing whole or for sending text that is not JSON."""

import secrets
from collections.abc import Mapping

from inspector.protocol.drafts import with_edit
from inspector.protocol.messages import draft_body
from inspector.protocol.model import Connection, Draft, RawEdit, new_id
from inspector.protocol.wire.jsontext import Invalid, dump, parse


class Verbatim:
    """Hands out stand-ins for text that is not JSON, and puts the text in their place in the message."""

    def __init__(self) -> None:
        self._texts: dict[str, str] = {}

    def stand_in(self, text: str) -> str:
        self._texts[token := new_id()] = text
        return token

    def applied(self, connection: Connection, draft: Draft) -> Draft:
        if not self._texts:
            return draft
        return with_edit(draft, RawEdit(_replaced(raw_text(connection, draft), self._texts)))


def raw_text(connection: Connection, draft: Draft) -> str:
    # Far from the ids that a session counts out, so that it is not mistaken for another request.
    body = draft_body(connection, 100_000 + secrets.randbelow(900_000), draft)
    message = parse(body)
    return body.decode() if isinstance(message, Invalid) else dump(message, 2)


def _replaced(message: str, texts: Mapping[str, str]) -> str:
    for token, text in texts.items():
        message = message.replace(dump(token), text)
    return message
