"""Conversations as files."""

import re
import unicodedata
from collections.abc import Iterable, Sequence

from inspector.model import Conversation
from inspector.traces.files import SUFFIX, write_trace
from inspector.traces.redaction import redacted


def export_trace(
    conversations: Sequence[Conversation], redact: bool = True, also: Iterable[str] = ()
) -> bytes:
    """`also` holds further values to hide."""
    also = tuple(also)
    distinct = {conversation.id: conversation for conversation in conversations}.values()
    return write_trace(
        [redacted(conversation, also) if redact else conversation for conversation in distinct]
    )


def file_name(conversation: Conversation) -> str:
    plain = unicodedata.normalize("NFKD", redacted(conversation).name).encode("ascii", "ignore").decode()
    stem = "-".join(re.findall(r"\w+", plain))[:60].strip("-")
    return f"{stem or 'trace'}-{conversation.id}{SUFFIX}"
