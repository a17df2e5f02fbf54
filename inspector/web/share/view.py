"""What the export page shows of a file before it is downloaded."""

import hashlib
from collections.abc import Mapping
from dataclasses import dataclass, field, replace

from inspector.app.exporting import EXPORTS, file_name
from inspector.app.report_files import Reports, written
from inspector.errors import InputError
from inspector.protocol.summary import clip
from inspector.secrets.redaction import Hidden, Redaction

_ROWS = 100
_BOXES = 500
_EXCERPT = 30_000


@dataclass(frozen=True)
class TypedValue:
    """An argument or an answer that no rule hides, with its box in the preview."""

    field: str
    text: str
    # The name of the box. It is a digest, as a browser would change the line breaks in the value itself.
    box: str
    ticked: bool


def typed_value(field: str, text: str, posted: Mapping[str, str]) -> TypedValue:
    box = "hide." + hashlib.sha256(ascii((field, text)).encode()).hexdigest()[:16]
    return TypedValue(field, text, box, box in posted)


@dataclass(frozen=True)
class Preview:
    """What the export page shows of the file, or why there is none."""

    problem: str = ""
    name: str = ""
    purpose: str = ""
    size: int = 0
    rounds: int = 0
    redacted: bool = True
    hidden: list[Hidden] = field(default_factory=list)
    more_hidden: int = 0
    typed: list[TypedValue] = field(default_factory=list)
    more_typed: int = 0
    unmatched: list[str] = field(default_factory=list)
    excerpt: str = ""
    clipped: bool = False


def preview(
    ready: Redaction, reports: Reports, format: str, redacted: bool, typed: list[TypedValue]
) -> Preview:
    try:
        data = written(format, ready, reports)
    except InputError as error:
        return Preview(str(error))
    # The style sheet would fill the whole excerpt.
    start = data.find(b"<body>") if format == "html" else 0
    gone = {hidden.value for hidden in ready.hidden if hidden.everywhere}
    offered = [value for value in typed if value.ticked or value.text not in gone]
    # A ticked box that was not drawn again would not be posted again.
    boxes = [value for at, value in enumerate(offered) if at < _BOXES or value.ticked]
    return Preview(
        name=download_name(ready, format),
        purpose=EXPORTS[format].purpose,
        size=len(data),
        rounds=sum(len(each.rounds) for each in ready.conversations),
        redacted=redacted,
        hidden=[replace(each, value=clip(each.value, 40)) for each in ready.hidden[:_ROWS]],
        more_hidden=len(ready.hidden[_ROWS:]),
        typed=boxes,
        more_typed=len(offered) - len(boxes),
        unmatched=ready.unmatched,
        excerpt=data[start : start + _EXCERPT].decode(errors="ignore"),
        clipped=start > 0 or len(data) > _EXCERPT,
    )


def download_name(ready: Redaction, format: str) -> str:
    return file_name(ready.conversations[0], format, len(ready.conversations) - 1)
