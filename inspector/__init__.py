"""MRTR Inspector as a library: connect to an MCP server, answer its rounds, replay traces, check tools.

The names in `__all__` are public, and docs/python.md describes them. Every module here is internal.
"""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from inspector.api import (
        DROP,
        Ask,
        AsyncRound,
        AsyncServer,
        AsyncWatch,
        BranchVerdict,
        Change,
        CheckReport,
        ClientVerdict,
        Conversation,
        Difference,
        DifferencesError,
        ExploreReport,
        Finding,
        FindingsError,
        FlowEdge,
        FlowNode,
        InputError,
        InspectorError,
        RecordedRound,
        ReplayReport,
        Round,
        Server,
        TryVerdict,
        UnreachableError,
        Update,
        Watch,
        accept,
        connect,
        connect_async,
        load,
        roots,
        sample,
        save,
    )
else:

    def __getattr__(name: str) -> object:
        """Loads the library at its first use, so that the commands and the pytest plugin start without it."""
        if name not in __all__:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        from inspector import api

        return getattr(api, name)

    def __dir__() -> list[str]:
        return [*__all__, "__version__"]


__version__ = "0.2.0"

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
