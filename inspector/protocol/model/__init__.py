"""The types that every layer shares. All are immutable; `protocol.reading` derives what they mean."""

from inspector.protocol.model.calls import Ask, AskKind, Call, Draft
from inspector.protocol.model.findings import Finding, Severity
from inspector.protocol.model.frames import Failure, Frame, Headers, Http, Sender, failure_frame, now
from inspector.protocol.model.rounds import (
    TRACE_FORMAT,
    Branch,
    Connection,
    Conversation,
    Edit,
    EditKind,
    Precondition,
    Round,
    new_id,
)
from inspector.protocol.model.servers import (
    BUILT_IN_MODES,
    PLAYGROUND_ID,
    Bearer,
    Bearers,
    Input,
    OAuth,
    Server,
)

__all__ = [
    "BUILT_IN_MODES",
    "PLAYGROUND_ID",
    "TRACE_FORMAT",
    "Ask",
    "AskKind",
    "Bearer",
    "Bearers",
    "Branch",
    "Call",
    "Connection",
    "Conversation",
    "Draft",
    "Edit",
    "EditKind",
    "Failure",
    "Finding",
    "Frame",
    "Headers",
    "Http",
    "Input",
    "OAuth",
    "Precondition",
    "Round",
    "Sender",
    "Server",
    "Severity",
    "failure_frame",
    "new_id",
    "now",
]
