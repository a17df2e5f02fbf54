"""What a check will do, and so what the user consents to."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Literal, TypeAlias

from inspector.answers.source import AnswerSource
from inspector.check.probe import Probe
from inspector.check.requests import request_tries
from inspector.check.tries import Try, expired, tries_for
from inspector.protocol.catalog import Catalog, Entry
from inspector.protocol.model import (
    Branch,
    Call,
    Server,
)
from inspector.protocol.wire.jsontext import as_object

Harm: TypeAlias = Literal["read-only", "additive", "destructive", "unknown"]

BUDGET = 100
_WITH_CONTROL = ("used-twice", "other-tool", "second-identity")


@dataclass(frozen=True)
class Plan:
    """What the user consents to."""

    call: Call
    # Its answers make the good run. Without one, `answers` and example answers do.
    recording: Branch | None = None
    answers: AnswerSource = field(default_factory=AnswerSource)
    # The tool that this one's state is also sent to.
    other_tool: Entry | None = None
    # As a session has it, with its variables filled in.
    second: Server | None = None
    # The most runs of the tool, the good one included.
    budget: int = BUDGET
    # Another user of the same server, from `identity.second_identity`. Its credential is never stored.
    identity: Server | None = None
    # The lists, and the tries of a whole request, are about the server: only one check takes them.
    lints_lists: bool = True
    probe: Probe | None = None
    # The command that resets the server's data.
    setup: str = ""
    # Of the tool's state, in seconds. Without it, expiry is not tried.
    lifetime: float = 0

    def tries(self, good: Branch) -> list[Try]:
        late, of_server = (
            expired(good) if self.lifetime else (),
            request_tries(good) if self.lints_lists else (),
        )
        return [*tries_for(good, self.other_tool), *late, *of_server]

    @property
    def runs(self) -> int:
        """At most. Without a recording, only the good run will tell."""
        if self.recording is None:
            return self.budget
        tries = self.tries(self.recording)
        possible = (each for each in tries if self.identity or each.name != "second-identity")
        resends = len(self.recording.rounds) if self.probe else 0
        return min(self.budget, 1 + resends + sum(map(cost_of, possible)))


def harm_of(tool: Entry | None) -> Harm:
    """What a tool's hints say of the harm that running it can do."""
    hints = as_object(tool.definition.get("annotations")) if tool else {}
    if hints.get("readOnlyHint") is True:
        return "read-only"
    if isinstance(destructive := hints.get("destructiveHint"), bool):
        return "destructive" if destructive else "additive"
    return "unknown"


def other_tool_for(call: Call, offered: Catalog, also_checked: Sequence[str] = ()) -> Entry | None:
    """Only a tool that the user has agreed to run, or that says it changes nothing."""
    if call.method != "tools/call":
        return None
    others = [entry for entry in offered.of_kind("tool") if entry.name != call.target]
    harmless = (entry for entry in others if harm_of(entry) == "read-only")
    return next(harmless, None) or next((each for each in others if each.name in also_checked), None)


def cost_of(attempt: Try) -> int:
    return 0 if attempt.obstacle else 2 if attempt.name in _WITH_CONTROL else 1
