"""The library: the front end for Python programs. `inspector` offers its public names."""

from inspector.api.answers import DROP, accept, roots, sample
from inspector.api.asynchronous import AsyncRound, AsyncServer, connect_async
from inspector.api.errors import DifferencesError, FindingsError
from inspector.api.recordings import Ask, Change, Conversation, Finding, RecordedRound, load, save
from inspector.api.reports import (
    BranchVerdict,
    CheckReport,
    ClientVerdict,
    Difference,
    ExploreReport,
    FlowEdge,
    FlowNode,
    ReplayReport,
    TryVerdict,
)
from inspector.api.synchronous import Round, Server, connect
from inspector.api.watches import AsyncWatch, Watch
from inspector.errors import InputError, InspectorError, UnreachableError
from inspector.protocol.updates import Update

__all__ = [
    "DROP",
    "Ask",
    "AsyncRound",
    "AsyncServer",
    "AsyncWatch",
    "BranchVerdict",
    "Change",
    "CheckReport",
    "ClientVerdict",
    "Conversation",
    "Difference",
    "DifferencesError",
    "ExploreReport",
    "Finding",
    "FindingsError",
    "FlowEdge",
    "FlowNode",
    "InputError",
    "InspectorError",
    "RecordedRound",
    "ReplayReport",
    "Round",
    "Server",
    "TryVerdict",
    "UnreachableError",
    "Update",
    "Watch",
    "accept",
    "connect",
    "connect_async",
    "load",
    "roots",
    "sample",
    "save",
]
