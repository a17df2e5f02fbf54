"""From what a reader found to conversations that are the same on every reading."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from hashlib import sha256

from inspector.files.traces.fingerprints import fingerprint
from inspector.protocol.frames import server_request
from inspector.protocol.model import Connection, Conversation, Frame
from inspector.protocol.observing.linker import Sighting, conversations_in
from inspector.protocol.revisions import LEGACY, META_SERVER, MODERN
from inspector.protocol.wire.jsontext import as_object, as_text
from inspector.secrets.credentials import masked
from inspector.secrets.names import mask_url

_ID_LENGTH = 10


@dataclass(frozen=True)
class Capture:
    """The traffic with one server, in the order in which it happened. Nothing is masked yet."""

    sightings: Sequence[Sighting]
    transport: str = "unknown"


def conversations_of(recordings: Sequence[Capture]) -> list[Conversation]:
    found = []
    for recording in recordings:
        frames = masked([each.frame for each in recording.sightings])
        sightings = [
            replace(each, frame=frame) for each, frame in zip(recording.sightings, frames, strict=True)
        ]
        found += conversations_in(sightings, _template(frames, recording))
    taken: Counter[str] = Counter()
    return [_named_by_content(each, taken) for each in sorted(found, key=lambda c: c.rounds[0].frames[0].at)]


def _template(frames: Sequence[Frame], recording: Capture) -> Connection:
    url = mask_url(next((frame.http.url for frame in frames if frame.http and frame.http.url), ""))
    host = url.partition("//")[2].partition("/")[0].partition("?")[0].rpartition("@")[2]
    name = next(filter(None, map(_server_name, frames)), host or "imported")
    # For requests that name no revision, in a log that begins after the handshake.
    revision = LEGACY[0] if any(map(server_request, frames)) else MODERN
    return Connection("", name, recording.transport, url or name, revision, {})


def _server_name(frame: Frame) -> str:
    result = as_object(frame.message.get("result"))
    info = result.get("serverInfo", as_object(result.get("_meta")).get(META_SERVER))
    return as_text(as_object(info).get("name"))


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
