"""Decides which revision to speak, and says why. The “probe” is the frames of `server/discover`."""

from collections.abc import Sequence

from inspector.protocol.model import Connection, Frame
from inspector.protocol.reading import Outcome, outcome_of
from inspector.protocol.revisions import (
    HEADER_MISMATCH,
    LEGACY,
    MISSING_CAPABILITY,
    MODERN,
    UNSUPPORTED_REVISION,
)
from inspector.protocol.summary import clip, clip_json
from inspector.protocol.wire.jsontext import as_list, as_object, as_text


def speaks_modern(probe: Sequence[Frame]) -> bool:
    return MODERN in as_list(outcome_of(probe).result.get("supportedVersions"))


def offered_revisions(got: Outcome) -> list[str]:
    """Returns the revisions that a server lists in its discovery result or in its refusal."""
    offered = as_object(got.error.get("data")).get("supported", got.result.get("supportedVersions"))
    return [revision for revision in map(as_text, as_list(offered)) if revision]


def refuses_what_it_offers(probe: Sequence[Frame]) -> bool:
    """Says whether the server refused 2026-07-28 and yet listed it, which calls for a retry."""
    got = outcome_of(probe)
    return got.error.get("code") == UNSUPPORTED_REVISION and MODERN in offered_revisions(got)


def last_status(frames: Sequence[Frame]) -> int:
    """Returns the last HTTP status in the frames, or 0 if there is none."""
    return next((frame.http.status for frame in reversed(frames) if frame.http), 0)


def legacy_to_try(probe: Sequence[Frame]) -> str | None:
    """Returns the legacy revision to offer after a failed probe, or None if `initialize` cannot help."""
    got = outcome_of(probe)
    if offered := offered_revisions(got):
        return next((revision for revision in LEGACY if revision in offered), None)
    modern_error = got.error.get("code") in (HEADER_MISMATCH, MISSING_CAPABILITY, UNSUPPORTED_REVISION)
    return (
        None
        if modern_error or got.failure == "unreachable" or last_status(probe) in (401, 403)
        else LEGACY[0]
    )


def fallback_reason(probe: Sequence[Frame]) -> str:
    """Says in a sentence why a legacy revision is used."""
    got = outcome_of(probe, live=True)
    if offered := offered_revisions(got):
        return f"The server does not take {MODERN}; it lists {clip(', '.join(offered), 80)}."
    if got.status == "error":
        return (
            f"server/discover got the error {clip_json(got.error.get('code'), 20)}, so initialize was used."
        )
    if status := last_status(probe):
        return f"server/discover got HTTP {status} and no revisions, so initialize was used."
    happened = "broke the connection" if got.failure == "closed" else "got no usable answer"
    return f"server/discover {happened}, so initialize was used."


def mode(connection: Connection) -> str:
    """Names how questions travel: by MRTR, or on a legacy revision with or without a session."""
    if connection.revision not in LEGACY:
        return "native MRTR"
    in_session = any(frame.http and frame.http.header("mcp-session-id") for frame in connection.frames)
    return "legacy, stateless" if connection.transport == "http" and not in_session else "legacy, stateful"


def summary(connection: Connection) -> str:
    transport = {"http": "HTTP", "sse": "HTTP+SSE"}.get(connection.transport, connection.transport)
    return f"{connection.revision} · {transport} · {mode(connection)}"
