"""What a check will do, and so what the user consents to."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal, TypeAlias

from inspector.answers.source import AnswerSource
from inspector.check.report import Command
from inspector.client.changes.probes import Probe, is_read_only, readers_of
from inspector.protocol.catalog import Catalog, Entry
from inspector.protocol.model import Branch, Call, Conversation, Server
from inspector.protocol.reading import outcome, sent
from inspector.protocol.wire.jsontext import JsonObject, as_object

Harm: TypeAlias = Literal["read-only", "additive", "destructive", "unknown"]

# The most runs of each tool. An ordinary one is finished in far fewer.
BUDGET = 300
# These tries are judged by what an earlier one has shown.
_NEEDED_BY = {
    "state-altered": "state-missing",
    "other-arguments": "state-missing",
    "client-error": "revision",
}


@dataclass(frozen=True)
class Subject:
    """One tool, prompt or resource to check."""

    # With the arguments that the user gave. The check finds the others, unless there is a recording.
    call: Call
    # Its answers are the usual ones.
    recording: Branch | None = None
    # The calls of a scenario that make what the recording uses. They run first.
    earlier: tuple[Conversation, ...] = ()
    # For a resource template, whose variables are found as a tool's arguments are.
    template: Entry | None = None
    # The recording gives only the answers. Its arguments were another machine's.
    finds_arguments: bool = False
    # It gets no tries. It only makes data for the others, or runs between their rounds.
    only_helps: bool = False
    # Its own answers, in place of the plan's.
    answers: AnswerSource | None = None

    @property
    def is_fixed(self) -> bool:
        """Says whether its arguments and answers come from a recording, so that none have to be found."""
        return self.recording is not None and not self.finds_arguments

    @classmethod
    def of(cls, entry: Entry, arguments: JsonObject) -> "Subject":
        """Returns the subject for a listed tool, prompt, resource or template, with the given arguments."""
        if entry.kind == "template":
            return cls(Call("resources/read", {"uri": entry.name, "arguments": arguments}), template=entry)
        return cls(entry.call(arguments))


@dataclass(frozen=True)
class Plan:
    """All that one check will call, and how."""

    subjects: Sequence[Subject]
    # `explore` sends only valid input.
    command: Command = "check"
    answers: AnswerSource = field(default_factory=lambda: AnswerSource(examples=True))
    budget: int = BUDGET
    seed: int = 0
    workers: int = 1
    # Another instance of the server, and another user of it. Both have their variables filled in.
    second: Server | None = None
    identity: Server | None = None
    # The lifetime of the server's state, in seconds. Without it, expiry is not tried.
    lifetime: float = 0
    # Without one, the server's read-only tools and resources are watched.
    probe: Probe | None = None
    # The command that resets the server's data before each run.
    setup: str = ""
    # Whether the server's read-only tools and resources may be called.
    reads: bool = True
    # The user's own branches, which the maps are compared with. None for no comparison.
    covering: tuple[Branch, ...] | None = None
    # The names of the only tries to make, or None for all; and those of the tries to leave out.
    tries: frozenset[str] | None = None
    skipped_tries: frozenset[str] = frozenset()
    # The reason for each accepted finding, by its id.
    accepted: Mapping[str, str] = field(default_factory=dict)
    # The tools that are never called, though they are read-only.
    skipped_tools: frozenset[str] = frozenset()

    def answers_for(self, subject: Subject) -> AnswerSource:
        return subject.answers or self.answers

    def makes(self, name: str, is_valid_input: bool) -> bool:
        """Says whether this check makes the try of that name. Explore makes only those with valid input."""
        is_needed = any(name == _NEEDED_BY.get(chosen) for chosen in self.tries or ())
        is_chosen = name not in self.skipped_tries and (self.tries is None or name in self.tries or is_needed)
        return is_chosen and (is_valid_input or self.command == "check")

    def is_whole(self, offered: Catalog) -> bool:
        """Says whether this check makes every try on every tool.

        Only such a check can tell that an accepted finding no longer occurs.
        """
        tested = {
            subject.call.target for subject in self.subjects if not (subject.only_helps or subject.recording)
        }
        has_every_try = self.command == "check" and self.tries is None and not self.skipped_tries
        return has_every_try and all(tool.name in tested for tool in offered.of_kind("tool"))

    def readers(self, offered: Catalog) -> list[Entry]:
        """Returns the read-only tools and resources that this check may call to see the server's data."""
        return [
            reader for reader in readers_of(offered) if self.reads and reader.name not in self.skipped_tools
        ]

    def other_tools(self, call: Call, offered: Catalog) -> list[Entry]:
        """Returns the other tools that may be sent this call's state, the read-only ones first."""
        under_test = {subject.call.target for subject in self.subjects if subject.call.method == "tools/call"}
        left_out = {call.target, *(self.skipped_tools - under_test)}
        others = [tool for tool in offered.of_kind("tool") if tool.name not in left_out]
        allowed = [tool for tool in others if tool.name in under_test or (self.reads and is_read_only(tool))]
        return sorted(allowed, key=lambda tool: not is_read_only(tool)) if call.method == "tools/call" else []


def harm_of(tool: Entry | None) -> Harm:
    """Returns what a tool's hints say of the harm that running it can do."""
    if is_read_only(tool):
        return "read-only"
    hints = as_object(tool.definition.get("annotations")) if tool else {}
    if isinstance(destructive := hints.get("destructiveHint"), bool):
        return "destructive" if destructive else "additive"
    return "unknown"


def best_branch(*recordings: Conversation) -> Branch:
    """Returns the branch that is most like a good run: complete, with no edit and no decline."""
    return min((branch for recording in recordings for branch in recording.branches()), key=flaws)


def flaws(branch: Branch) -> tuple[bool, bool, bool]:
    """Returns the ways in which a branch is no good run: it did not complete, was edited, or has a no."""
    got = outcome(branch.leaf)
    responses = (answer for round in branch.rounds for answer in as_object(sent(round).responses).values())
    return (
        got.status != "complete" or got.tool_failed,
        any(round.edits for round in branch.rounds),
        any(as_object(response).get("action") in ("decline", "cancel") for response in responses),
    )
