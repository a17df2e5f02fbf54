"""Writes and reads `requestState`: plain, base64 or sealed. Damaged state is always rejected alike."""

import base64
import os
import time
from typing import Any, Self

import mcp_types as types
from mcp.server.request_state import AESGCMRequestStateCodec, InvalidRequestState
from mcp.shared.exceptions import MCPError
from pydantic import BaseModel, ConfigDict

# The key lives as long as the process, so a restart voids sealed state.
_CODEC = AESGCMRequestStateCodec([os.urandom(32)])


def invalid_state(message: str = "Invalid or expired requestState") -> MCPError:
    return MCPError(types.INVALID_PARAMS, message, {"reason": "invalid_request_state"})


def is_retry(state: str | None, expected: str) -> bool:
    """Says whether a fixed marker came back as the state. Any other state is refused."""
    if state not in (None, expected):
        raise invalid_state()
    return state is not None


def expect_none(state: str | None) -> None:
    """Refuses any state, for the examples that never hand one out."""
    if state is not None:
        raise invalid_state()


class State(BaseModel):
    """Readable state. Anyone can edit it, so it suits only what is harmless to change."""

    model_config = ConfigDict(strict=True, extra="forbid")

    def to_json(self) -> str:
        return self.model_dump_json(exclude_none=True, by_alias=True)

    def to_base64(self) -> str:
        return base64.b64encode(self.to_json().encode()).decode()

    @classmethod
    def from_json(cls, text: str | bytes) -> Self:
        try:
            return cls.model_validate_json(text)
        except ValueError:
            raise invalid_state() from None

    @classmethod
    def from_base64(cls, text: str) -> Self:
        try:
            return cls.from_json(base64.b64decode(text, validate=True))
        except ValueError:
            raise invalid_state() from None


class _Envelope(State):
    tool: str
    arguments: dict[str, Any]
    expires: float
    payload: str


def seal(payload: str, tool: str, arguments: dict[str, Any], seconds: float) -> str:
    """Encrypt `payload` so that it is good only for this tool and these arguments, for a while."""
    envelope = _Envelope(tool=tool, arguments=arguments, expires=time.time() + seconds, payload=payload)
    return _CODEC.seal(envelope.to_json().encode())


def unseal(state: str, tool: str, arguments: dict[str, Any]) -> str:
    """Returns the payload of sealed state. Refuses it if it is damaged, expired or for another call."""
    try:
        envelope = _Envelope.from_json(_CODEC.unseal(state))
    except InvalidRequestState:
        raise invalid_state() from None
    if (envelope.tool, envelope.arguments) != (tool, arguments):
        raise invalid_state()
    if envelope.expires <= time.time():
        raise invalid_state("The requestState has expired.")
    return envelope.payload
