"""Exports conversations as files, and imports files into the store."""

import asyncio
import re
import unicodedata
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import PurePath

from inspector.client.configs.reading import Found, is_config, read_config
from inspector.errors import InputError
from inspector.files.documents import write_html, write_markdown, write_mermaid
from inspector.files.foreign.reading import read_recording, refuse_what_is_for_reading
from inspector.files.har_writer import write_har
from inspector.files.traces.files import SUFFIX, write_trace
from inspector.files.traces.writing import fingerprint, with_short_lists
from inspector.protocol.model import Conversation, PreconditionEdit, RawEdit
from inspector.protocol.reading import outcome
from inspector.replay.faults import branches_to_replay, faults_of, with_faults_of
from inspector.replay.repeats import with_what_varies
from inspector.replay.verdicts import ends_in_crash
from inspector.secrets.credentials import masker_for
from inspector.secrets.redaction import Redaction, redacted, redaction
from inspector.store import Store

# Export


@dataclass(frozen=True)
class FileKind:
    """A kind of file that can be exported."""

    title: str
    purpose: str
    # The first is the one that downloads get.
    suffixes: tuple[str, ...]


@dataclass(frozen=True)
class Format(FileKind):
    """A kind of file that any conversation can be written as."""

    write: Callable[[Sequence[Conversation]], bytes]


def write_short_trace(conversations: Sequence[Conversation]) -> bytes:
    """Returns a trace with only the definitions of what is called, in place of the server's whole lists."""
    return write_trace(with_short_lists(conversations))


FORMATS = {
    "trace": Format("Trace", "To import, replay and commit.", (SUFFIX, ".json", ".mrtr"), write_short_trace),
    "html": Format("HTML", "One page that opens offline, for a bug report.", (".html", ".htm"), write_html),
    "markdown": Format(
        "Markdown", "The rounds as text, to paste into an issue.", (".md", ".markdown"), write_markdown
    ),
    "har": Format("HAR", "The HTTP requests, for network tools.", (".har",), write_har),
    "mermaid": Format("Mermaid", "A diagram, for Markdown.", (".mmd", ".mermaid"), write_mermaid),
}
EXPORTS: dict[str, FileKind] = {
    **FORMATS,
    "svg": FileKind("SVG", "The map of an exploration, as a picture.", (".svg",)),
}


def export_trace(
    conversations: Sequence[Conversation], redact: bool = True, also: Iterable[str] = ()
) -> bytes:
    """Returns conversations as a trace file, redacted by default. `also` holds further values to hide."""
    return write_short_trace(prepared(conversations, redact, also).conversations)


def export_runs(conversations: Sequence[Conversation], also: Iterable[str] = ()) -> bytes:
    """Returns the runs of checks or explorations, as a trace that replays clean though ids and
    times are new.
    """
    return export_trace(list(map(replayable, conversations)), also=also)


def replayable(runs: Conversation) -> Conversation:
    """Gives a check's runs as a suite, with what varied between them, and with its errors as findings."""
    # A malformed request that the server hung up on could never pass.
    unfit = {
        round for round in runs.rounds if not round.parent_id and round.edit(RawEdit) and outcome(round).lost
    }
    # The branch that sends a round twice makes the first use itself, and needs the same record for that.
    resent = {round.parent_id for round in runs.rounds if PreconditionEdit("second use") in round.edits}
    unfit |= {round for round in runs.rounds if round.parent_id in resent - {None} and not round.edits}
    # A crash is never right, so a run that ends in one and stands for no bug cannot pass either.
    wanted = [
        branch
        for branch in branches_to_replay(runs)
        if faults_of(branch) or not (branch.leaf in unfit or ends_in_crash(branch))
    ]
    varied = with_what_varies(runs)
    suite = branches_through(varied, [branch.leaf.id for branch in wanted]) if wanted else varied
    if any(fault.finding.severity == "error" for fault in suite.faults):
        # Until the tool is mended, what any of its runs changed may be part of the bug.
        shown = {
            round.id
            for fault in suite.faults
            for leaf in fault.leaves
            for round in suite.path(suite.round(leaf))
        }
        return replace(
            suite, rounds=tuple(r if r.id in shown else replace(r, observed=None) for r in suite.rounds)
        )
    return suite


def prepared(
    conversations: Sequence[Conversation],
    redact: bool = True,
    also: Iterable[str] = (),
    terms: Iterable[str] = (),
    fields: Iterable[str] = (),
    named: Iterable[tuple[str, str]] = (),
) -> Redaction:
    """Returns what goes into a file of any format. `redaction` describes what else can be hidden."""
    distinct = list({conversation.id: conversation for conversation in conversations}.values())
    return redaction(distinct, also, terms, fields, named) if redact else Redaction(distinct, [], [])


def stored_for_export(store: Store, conversation_id: str) -> Conversation:
    """Returns a stored conversation, with its servers' credentials masked in its name and notes.

    The user typed those, so they were not masked as the frames were.
    """
    conversation = store.conversations.get(conversation_id)
    name, notes = conversation.name, conversation.notes
    for server_id in dict.fromkeys(connection.server_id for connection in conversation.connections):
        if server := store.servers.find(server_id):
            name, notes = map(masker_for(server).hide_text, (name, notes))
    return replace(conversation, name=name, notes=notes)


def branches_through(conversation: Conversation, round_ids: Iterable[str]) -> Conversation:
    """Returns a conversation with only the branch through each of these rounds.

    Below such a round, the branch follows the newest answers.
    """
    chosen = list(round_ids)
    leaves = [conversation.newest_leaf(conversation.round(round_id)) for round_id in chosen]
    kept = {round for leaf in leaves for round in conversation.path(leaf)}
    part = replace(conversation, rounds=tuple(round for round in conversation.rounds if round in kept))
    return with_faults_of(part, conversation, [*chosen, *(leaf.id for leaf in leaves)])


def format_of(file: str) -> str:
    """Returns the format that a file's suffix names. A file with no suffix is a trace."""
    suffix = PurePath(file).suffix
    for name, kind in EXPORTS.items():
        if not suffix or suffix.lower() in kind.suffixes:
            return name
    known = ", ".join(kind.suffixes[0] for kind in EXPORTS.values())
    raise InputError(f"Nothing was written, as no format has the suffix “{suffix}”. Use one of: {known}.")


def file_name(conversation: Conversation, format: str = "trace", others: int = 0) -> str:
    """Returns the name for a download.

    Pass a conversation that is `prepared`, as its name may hold a secret.
    """
    plain = unicodedata.normalize("NFKD", conversation.name).encode("ascii", "ignore").decode()
    stem = "-".join(re.findall(r"\w+", plain))[:60].strip("-")
    more = f"-and-{others}-more" if others else ""
    return f"{stem or 'trace'}-{conversation.id}{more}{EXPORTS[format].suffixes[0]}"


# Import


@dataclass(frozen=True)
class Imported:
    """A conversation from a file, under its id in the store."""

    id: str
    name: str
    # False when the store already had it.
    new: bool


def read_configs(files: Sequence[tuple[str, bytes]]) -> tuple[list[Found], list[tuple[str, bytes]]]:
    """Returns the servers in those files that are configs, and the other files, which are for
    `import_files`.
    """
    found, others = [], []
    for name, data in files:
        refuse_what_is_for_reading(name, data)
        if is_config(name, data):
            found += read_config(name, data)
        else:
            others.append((name, data))
    return found, others


async def import_files(store: Store, files: Sequence[tuple[str, bytes]]) -> list[Imported]:
    """Stores the conversations of files, each given as its name and content.

    One unusable file raises `InputError`, and then nothing is stored.
    """
    found = await asyncio.to_thread(_read_all, files)
    already_stored = [_was_exported_from(store, conversation) for conversation, _ in found]
    added = iter(
        await store.recorder.add(
            [pair for pair, known in zip(found, already_stored, strict=True) if not known]
        )
    )
    imported = []
    for (conversation, _), known in zip(found, already_stored, strict=True):
        stored_id, new = (conversation.id, False) if known else next(added)
        imported.append(Imported(stored_id, conversation.name, new))
    return imported


def _read_all(files: Sequence[tuple[str, bytes]]) -> list[tuple[Conversation, str]]:
    return [
        (conversation, fingerprint(conversation))
        for name, data in files
        for conversation in read_recording(name, data)
    ]


def _was_exported_from(store: Store, conversation: Conversation) -> bool:
    """Says whether the store holds this very conversation. Lists do not count, as an export shortens them."""

    def content(one: Conversation) -> str:
        return fingerprint(
            replace(one, connections=tuple(replace(connection, frames=()) for connection in one.connections))
        )

    stored = store.conversations.find(conversation.id)
    return stored is not None and content(conversation) in map(content, {stored, redacted(stored)})
