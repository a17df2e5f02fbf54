"""What was recorded, as the library shows it: asks, rounds, conversations and findings."""

import os
from collections.abc import Iterable
from copy import deepcopy
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal, TypeAlias

from inspector.api.errors import in_library_words
from inspector.app.reports import Reports, written
from inspector.app.sharing import format_of, prepared
from inspector.app.sources import load_sources
from inspector.client.profiles.wording import round_notes
from inspector.client.sealing import StateKey
from inspector.client.sealing import state_key as key_for
from inspector.errors import InputError
from inspector.files.disk import write_file
from inspector.files.transcript import transcript
from inspector.lines import counted, inert, plain
from inspector.lint import numbered_findings, round_findings
from inspector.protocol import model
from inspector.protocol.reading import call_of, outcome
from inspector.protocol.rejection import likely_cause
from inspector.protocol.state import Decoded
from inspector.protocol.summary import branches_in_order, clip, question, reply_text, result_text
from inspector.protocol.wire.jsontext import ABSENT
from inspector.secrets.redaction import redacted

FilePath: TypeAlias = str | os.PathLike[str]
Status: TypeAlias = Literal["complete", "input_required", "error", "failed", "running"]


@dataclass(frozen=True, repr=False)
class Ask:
    """One thing that a round asks for: a form, consent to a URL, a model's reply, or the client's roots."""

    key: str
    kind: Literal["form", "url", "sampling", "roots", "unknown"]
    # For sampling, the text of the last message.
    message: str
    # A form's `requestedSchema`; otherwise empty.
    schema: dict[str, Any]
    method: str
    params: dict[str, Any]

    def __repr__(self) -> str:
        return f"<Ask {self.key!r} {self.kind}: {clip(self.message, 60)!r}>"


@dataclass(frozen=True, repr=False)
class Finding:
    """Something that the server did wrong, or that is likely a mistake."""

    rule: str
    severity: Literal["error", "warning", "info"]
    message: str
    remedy: str
    # A link to the specification.
    clause: str
    pointer: str
    # The round's number in its branch; None for a finding on the server's lists.
    round: int | None
    # For a finding of a check: what names it in every check, and the reason if the project accepts it.
    id: str = ""
    accepted: str = ""

    def __repr__(self) -> str:
        return f"<Finding {self.severity} {self.rule}: {clip(self.message, 80)!r}>"


@dataclass(frozen=True)
class Change:
    """One thing that a round changed inside the server."""

    source: Literal["reader", "lookup", "probe", "file", "span"]
    # A table, a file, a URL, or the tool or resource that shows it.
    target: str
    kind: str
    summary: str


def public_finding(found: model.Finding, round: int | None) -> Finding:
    return Finding(
        found.rule, found.severity, found.message, found.remedy, found.clause, found.pointer, round
    )


@dataclass(eq=False)
class Tree:
    """A conversation as far as it has grown. Its rounds share it, so each of them sees the later branches."""

    recorded: model.Conversation
    # Values that were given for redacted fields, and that no file may hold.
    secrets: set[str] = field(default_factory=set)
    # For a replay: what it repeats, and so what replaying it again means.
    original: model.Conversation | None = None
    # For a check or an exploration: its report, by this conversation's id.
    reports: Reports = field(default_factory=dict)
    key: StateKey = field(default_factory=StateKey)

    def redacted(self) -> model.Conversation:
        """Returns the conversation without its secrets, for reprs and exceptions, which end up in CI logs."""
        return redacted(self.recorded, sorted(self.secrets))


class RecordedRound:
    """One request and what the server did with it."""

    def __init__(self, tree: Tree, round: model.Round) -> None:
        self._tree, self._round, self._outcome = tree, round, outcome(round)

    @property
    def number(self) -> int:
        """Its place in its branch, from 1."""
        return len(self._tree.recorded.path(self._round))

    @property
    def status(self) -> Status:
        """`error` is a JSON-RPC error. `failed` means that no usable response came."""
        return "failed" if self._outcome.status == "malformed" else self._outcome.status

    @property
    def asks(self) -> tuple[Ask, ...]:
        return tuple(
            Ask(ask.key, ask.kind, question(ask), deepcopy(ask.schema), ask.method, deepcopy(ask.params))
            for ask in self._outcome.asks
        )

    @property
    def ask(self) -> Ask:
        """The only ask. Raises InputError if there is none, or several."""
        if len(asks := self.asks) > 1:
            raise InputError(f"{self._place} has {len(asks)} asks: {keys_of(asks)}. See .asks.")
        if not asks:
            raise InputError(f"{self._place} asks nothing: {self._what_it_did}")
        return asks[0]

    @property
    def changes(self) -> tuple[Change, ...]:
        """What it changed inside the server. Raises InputError if nothing was watching."""
        if not ((observed := self._round.observed) and observed.watchers):
            why = " ".join(observed.notes) if observed else "Connect with changes=True."
            raise InputError(f"{self._place} was not watched for changes. {why}")
        return tuple(Change(seen.source, seen.target, seen.kind, seen.summary) for seen in observed.changes)

    @property
    def state(self) -> Any:
        """The `requestState` that the server issued, or None."""
        return None if self._outcome.state is ABSENT else deepcopy(self._outcome.state)

    @property
    def payload(self) -> Any:
        """What the state holds, decoded or opened, or None. Raises InputError if it cannot be read."""
        if self._outcome.state is ABSENT:
            return None
        return deepcopy(readable(self._tree.key.decode(self._outcome.state)).value)

    @property
    def result(self) -> dict[str, Any] | None:
        """The whole result, once the call is complete."""
        return deepcopy(self._outcome.result) if self.status == "complete" else None

    @property
    def text(self) -> str:
        """The text of the result. Raises InputError if the call is not complete."""
        if self.status != "complete":
            raise InputError(f"{self._place} has no result: {self._what_it_did}")
        return result_text(self._outcome.result)

    @property
    def is_error(self) -> bool:
        """Whether the result is a tool's own error, marked `isError`."""
        return self._outcome.tool_failed

    @property
    def error(self) -> dict[str, Any] | None:
        """The JSON-RPC error; for a round that failed, a `message` that says why."""
        if self.status == "failed":
            return {"message": self._outcome.problem}
        return deepcopy(self._outcome.error) if self.status == "error" else None

    @property
    def findings(self) -> tuple[Finding, ...]:
        found = round_findings(self._tree.recorded, self._round)
        return tuple(public_finding(finding, self.number) for finding in found)

    @property
    def client_notes(self) -> tuple[str, ...]:
        """What the model of a client changed here, or does not know. Empty without `as_client=`."""
        return tuple(note.sentence for note in round_notes(self._tree.recorded, self._round))

    @property
    def conversation(self) -> "Conversation":
        return Conversation(self._tree)

    def __repr__(self) -> str:
        said = reply_text(self._tree.redacted().round(self._round.id))
        return f"<{self._place}, {self.status}: {clip(said, 80)!r}>"

    @property
    def _place(self) -> str:
        call = call_of(self._tree.recorded, self._round)
        return inert(f"Round {self.number} of {clip(call.target or call.method, 60)}")

    @property
    def _what_it_did(self) -> str:
        did = {"complete": "ended with", "error": "got the error", "input_required": "needs input for"}
        shown = self._tree.redacted().round(self._round.id)
        said, cause = clip(reply_text(shown), 500), likely_cause(self._tree.recorded, self._round)
        if self._outcome.state_only:
            return "it gave only state, and waits for a retry."
        return inert(f"it {did.get(self.status, 'failed with')} “{said}”. {cause}".strip())


class Conversation:
    """The tree of rounds of one call. `str()` gives it as `mrtr show` prints it."""

    def __init__(self, tree: Tree) -> None:
        self._tree = tree

    @property
    def id(self) -> str:
        return self._tree.recorded.id

    @property
    def name(self) -> str:
        return self._tree.recorded.name

    @property
    def rounds(self) -> tuple[RecordedRound, ...]:
        """The rounds of all branches, in the order they were sent."""
        return tuple(RecordedRound(self._tree, round) for round in self._tree.recorded.rounds)

    @property
    def branches(self) -> tuple[tuple[RecordedRound, ...], ...]:
        """The branches, each from round 1 to its end, in the order of the page's map."""
        branches = branches_in_order(self._tree.recorded)
        return tuple(
            tuple(RecordedRound(self._tree, round) for round in branch.rounds) for branch in branches
        )

    @property
    def findings(self) -> tuple[Finding, ...]:
        """The findings on the server's lists, then those of every round."""
        return tuple(public_finding(*found) for found in numbered_findings(self._tree.recorded))

    def save(self, path: FilePath, *, redact: bool | Iterable[str] = True) -> Path:
        """Writes a trace, or the format that the suffix names. `redact` may name more texts and fields."""
        return save(path, [self], redact=redact)

    def __str__(self) -> str:
        return plain(transcript(self._tree.recorded))

    def __repr__(self) -> str:
        recorded = self._tree.recorded
        size = f"{counted(len(recorded.rounds), 'round')}, {counted(len(recorded.leaves()), 'branch')}"
        return f"<Conversation {clip(self.name, 60)!r}: {size}>"


def load(path: FilePath, *, state_key: str | None = None) -> list[Conversation]:
    """Reads a trace, a folder of traces, a HAR file, a JSON-RPC log or the official Inspector's export."""
    with in_library_words():
        sources = load_sources([os.fspath(path)])
    key = key_for(None, given=state_key)
    return [Conversation(Tree(recorded, key=key)) for source in sources for recorded in source.conversations]


def readable(state: Decoded) -> Decoded:
    """Gives the state back, or raises InputError with the reason why its payload cannot be read."""
    if not state.readable:
        raise InputError(
            f"The state is {state.encoding}, so it has no payload to read. {state.locked}".strip()
        )
    return state


def keys_of(asks: Iterable[Ask | model.Ask]) -> str:
    """Lists the keys and kinds of asks, for an error's text."""
    return inert(", ".join(f"“{clip(ask.key, 60)}” ({ask.kind})" for ask in asks))


def save(
    path: FilePath, conversations: Iterable[Conversation], *, redact: bool | Iterable[str] = True
) -> Path:
    """Writes several conversations into one file. As a trace, it replays as a scenario."""
    terms = () if isinstance(redact, bool) else [redact] if isinstance(redact, str) else redact
    if not (trees := [conversation._tree for conversation in conversations]):
        raise InputError("There is no conversation to save.")
    secrets = sorted({secret for tree in trees for secret in tree.secrets})
    reports = {key: report for tree in trees for key, report in tree.reports.items()}
    with in_library_words():
        ready = prepared([tree.recorded for tree in trees], redact is not False, secrets, terms)
        write_file(os.fspath(path), written(format_of(os.fspath(path)), ready, reports))
    return Path(path)
