"""Explains a failed connection: what was tried, what came back and what to do."""

from collections.abc import Sequence

from inspector.errors import UnreachableError
from inspector.model import Frame
from inspector.protocol.reading import Outcome, outcome_of, sent_in
from inspector.protocol.revisions import MODERN
from inspector.protocol.summary import clip
from inspector.wire.jsontext import as_list, as_object, as_text, dump


class ConnectError(UnreachableError):
    def __init__(self, address: str, frames: Sequence[Frame]) -> None:
        got = outcome_of(frames)
        status = next((frame.http.status for frame in reversed(frames) if frame.http), 0)
        self.frames = tuple(frames)
        self.tried = f"{sent_in(frames).call.method} by POST to {address}"
        self.received = _received(got, status)
        self.advice = _advice(got, status)
        super().__init__(f"Could not connect.\nTried: {self.tried}\nGot: {self.received}\n{self.advice}")


def _received(got: Outcome, status: int) -> str:
    if got.status == "error":
        message = clip(as_text(got.error.get("message")), 300)
        return f"HTTP {status} with the error {clip(dump(got.error.get('code')), 20)}: {message}"
    return got.problem or f"A result without {MODERN} in supportedVersions: {clip(dump(got.result), 300)}"


def _advice(got: Outcome, status: int) -> str:
    offered = as_object(got.error.get("data")).get("supported", got.result.get("supportedVersions"))
    if revisions := ", ".join(map(as_text, as_list(offered))):
        return f"The server speaks {clip(revisions, 200)}. Update it to an SDK that has {MODERN}."
    if "TLS certificate" in got.problem:
        return "If a private authority signed the certificate, give its PEM file as the server's CA file."
    if "TLS failed" in got.problem:
        return "If the server speaks plain HTTP, use http:// in the URL."
    if got.failure == "unreachable":
        return "Check that the server is running, and that the host and port are right."
    if got.failure == "timeout":
        return "The server took the connection and did not answer. Look at its log, or for a paused debugger."
    if status in (401, 403):
        return "The server wants credentials, or refuses these. Add or correct its Authorization header."
    if 300 <= status < 400:
        return (
            "Only 307 and 308 within one origin are followed. If you trust the new address, use it instead."
        )
    if status in (404, 405) and got.status != "error":
        return "Check the URL's path: MCP endpoints usually end in /mcp."
    if status >= 500:
        return "The server or a gateway in front of it failed. Look at its log."
    return f"Check that this is an MCP endpoint, and that it speaks revision {MODERN}."
