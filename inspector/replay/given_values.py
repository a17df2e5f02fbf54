"""What a redacted recording's marks stand for in another run: the values that it sent in their place."""

from collections.abc import Callable, Iterator

from inspector.answers.matching import recorded_asks
from inspector.protocol.diff import changes
from inspector.protocol.model import Branch
from inspector.protocol.reading import call_of
from inspector.protocol.wire.jsontext import Json, as_list, as_object
from inspector.secrets.echoes import spellings
from inspector.secrets.marks import PLAIN_MARK, behind_marks, could_be, has_mark, mark


def equality(before: Branch, after: Branch) -> Callable[[Json, Json], bool]:
    """A mark equals the value that was given for it, in any spelling. Other marks equal any text."""
    known: dict[str, set[str]] = {}
    for label, value in _given(before, after):
        known.setdefault(label, set()).update(spellings(value))
    # A server may issue a secret of its own under the same name, and redaction gave it the same mark.
    replies = [frame.json for round in before.rounds for frame in round.frames if frame.sender == "server"]
    known = {label: texts for label, texts in known.items() if not _names(replies, label)}
    return lambda left, right: could_be(left, right, known) or _with_values(left, right, known)


def _given(before: Branch, after: Branch) -> Iterator[tuple[str, str]]:
    for change in changes(_sent_along(before), _sent_along(after)):
        texts = behind_marks(change.before, change.after)
        for label, text in zip(PLAIN_MARK.findall(change.before) if texts else (), texts, strict=True):
            if not has_mark(text):
                yield label, text


def _sent_along(branch: Branch) -> Json:
    """The call, and each field's values in order, wherever its question has moved to."""
    fields: dict[str, list[Json]] = {}
    for recorded in recorded_asks(branch.rounds):
        for name, value in as_object(as_object(recorded.response).get("content")).items():
            fields.setdefault(name, []).append(value)
    return [call_of(branch.conversation, branch.rounds[0]).params, fields]


def _with_values(masked: Json, value: Json, known: dict[str, set[str]]) -> bool:
    """Where a value holds the text that follows its mark, the mark's end cannot be told from the outside."""
    if not (known and isinstance(masked, str) and isinstance(value, str) and has_mark(masked)):
        return False
    for label, texts in known.items():
        for text in sorted(texts, key=len, reverse=True) if mark(label) in masked else ():
            value = value.replace(text, mark(label))
    return could_be(masked, value, known)


def _names(value: Json, label: str) -> bool:
    members = as_object(value)
    inside = (*members.values(), *as_list(value))
    told = isinstance(value, str) and any(
        f"{label}{sign}{mark(label)}" in value for sign in ("=", ": ", '":"')
    )
    return told or members.get(label) == mark(label) or any(_names(item, label) for item in inside)
