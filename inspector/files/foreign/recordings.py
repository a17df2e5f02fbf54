"""From what a reader found to conversations that are the same on every reading."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from hashlib import sha256

from inspector.files.foreign.sorting import server_name
from inspector.files.traces.fingerprints import fingerprint
from inspector.protocol.frames import server_request
from inspector.protocol.model import Connection, Conversation, Frame
from inspector.protocol.observing.linker import Sighting, conversations_in
from inspector.protocol.revisions import LEGACY, MODERN
from inspector.protocol.wire.jsontext import as_object
from inspector.secrets.credentials import masked
from inspector.secrets.names import mask_url

_ID_LENGTH = 10
_MOST_NOTES = 3


@dataclass(frozen=True)
class Capture:
    """The traffic with one server, in the order in which it happened. Nothing is masked yet."""

    sightings: Sequence[Sighting]
    transport: str = "unknown"
    # What the reader has to say about the traffic up to that time.
    notes: Sequence[tuple[datetime, str]] = ()
    # What it has to say about the end of the file.
    last_note: str = ""


def conversations_of(recordings: Sequence[Capture]) -> list[Conversation]:
    found = []
    for recording in recordings:
        frames = masked([each.frame for each in recording.sightings])
        sightings = [
            replace(each, frame=frame) for each, frame in zip(recording.sightings, frames, strict=True)
        ]
        found += [
            _noted(each, recording) for each in conversations_in(sightings, _template(frames, recording))
        ]
    found.sort(key=lambda conversation: conversation.rounds[0].frames[0].at)
    if found and (note := recordings[-1].last_note):
        # Only the last call gets it, so that the others keep their ids when the whole log is imported later.
        found[-1] = replace(found[-1], notes=f"{found[-1].notes}\n\n{note}".lstrip())
    taken: Counter[str] = Counter()
    return [_named_by_content(conversation, taken) for conversation in found]


def _template(frames: Sequence[Frame], recording: Capture) -> Connection:
    url = mask_url(next((frame.http.url for frame in frames if frame.http and frame.http.url), ""))
    host = url.partition("//")[2].partition("/")[0].partition("?")[0].rpartition("@")[2]
    name = next(filter(None, (server_name(frame.message) for frame in frames)), host or "imported")
    # For requests that name no revision, in a log that begins after the handshake.
    typed = any("resultType" in as_object(frame.message.get("result")) for frame in frames)
    revision = MODERN if typed and not any(map(server_request, frames)) else LEGACY[0]
    return Connection("", name, recording.transport, url or name, revision, {})


def _noted(conversation: Conversation, recording: Capture) -> Conversation:
    end = conversation.rounds[-1].frames[-1].at
    notes = [note for time, note in recording.notes if time <= end][-_MOST_NOTES:]
    return replace(conversation, notes="\n\n".join(notes)) if notes else conversation


def _named_by_content(conversation: Conversation, taken: Counter[str]) -> Conversation:
    """Only its own content counts, so it keeps its id when the log around it grows."""
    content = fingerprint(_renamed(conversation, ""))
    taken[content] += 1
    return _renamed(conversation, f"{content}/{taken[content]}")


def _renamed(conversation: Conversation, seed: str) -> Conversation:
    ids = {
        round.id: sha256(f"{seed}/{number}".encode()).hexdigest()[:_ID_LENGTH]
        for number, round in enumerate(conversation.rounds)
    }
    own = ids[conversation.id]
    rounds = (
        replace(each, id=ids[each.id], conversation_id=own, parent_id=ids.get(each.parent_id or ""))
        for each in conversation.rounds
    )
    return replace(conversation, id=own, rounds=tuple(rounds))
