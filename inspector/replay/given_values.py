"""What a redacted recording's marks stand for in another run: the values that it sent in their place."""

import base64
from collections.abc import Callable, Iterator

from inspector.answers.matching import recorded_asks
from inspector.protocol.diff import changes
from inspector.protocol.model import Branch
from inspector.protocol.reading import call_of
from inspector.protocol.wire.jsontext import Json, as_list, as_object
from inspector.secrets.echoes import spellings
from inspector.secrets.marks import PLAIN_MARK, behind_marks, could_be, has_mark, mark, marks_in, unnumbered
from inspector.secrets.names import SCHEME

_SCHEMES = ("Bearer", "bearer", "Basic", "Token", "token")


def equality(before: Branch, after: Branch) -> Callable[[Json, Json], bool]:
    """Returns the test of whether a recorded value, which may hold marks, equals the value of another run.

    A mark equals the value that was given for it, in any spelling. A mark with no given value stands for a
    secret that the server issues, which is new in each run: see `_Issued`.
    """
    known: dict[str, set[str]] = {}
    for label, value in _given(before, after):
        known.setdefault(label, set()).update(_forms(value))
    frames = [frame for round in before.rounds for frame in round.frames]
    labels = {label for frame in frames for label in marks_in(frame.text)}
    numbered = {unnumbered(label) for label in labels if unnumbered(label) != label}
    replies = [frame.json for frame in frames if frame.sender == "server"]
    named = {label for label in labels if unnumbered(label) not in numbered and _names(replies, label)}
    issued = _Issued(known, numbered, named)

    def equal(left: Json, right: Json) -> bool:
        fits = could_be(left, right, known) and issued.allows(left, right)
        return fits or _with_values(left, right, known)

    return equal


class _Issued:
    """Decides what the marks without a given value may stand for, as a comparison meets them.

    None stands for empty text, and a token in running text is one word. Where a name has numbered marks, each
    stands for the same value throughout the branch, and no two for the same.
    """

    def __init__(self, known: dict[str, set[str]], numbered: set[str], named: set[str]) -> None:
        self._known, self._numbered, self._named = known, numbered, named
        self._met: dict[str, set[str]] = {}

    def allows(self, recorded: Json, live: Json) -> bool:
        texts = behind_marks(recorded, live)
        behind = zip(PLAIN_MARK.findall(recorded) if texts else (), texts, strict=True)
        return all(
            label in self._known or has_mark(text) or self._take(label, text) for label, text in behind
        )

    def _take(self, label: str, text: str) -> bool:
        name = unnumbered(label)
        if not text or (name == "token" and label not in self._named and len(text.split()) > 1):
            return False
        if name not in self._numbered:
            return True
        values = self._known | self._met
        if any(
            text in forms for other, forms in values.items() if other != label and unnumbered(other) == name
        ):
            return False
        return not self._met.setdefault(label, _forms(text)).isdisjoint(_forms(text))


def _forms(value: str) -> set[str]:
    """Returns the ways in which a server may write the value where the recording has its mark."""
    # A token has the same mark with its scheme and without it.
    bare = value[scheme.end() :] if (scheme := SCHEME.match(value)) else value
    encoded = base64.b64encode(value.encode(errors="replace")).decode()
    return {*spellings(value), encoded, bare, *(f"{scheme} {bare}" for scheme in _SCHEMES)}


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
    live = value
    for label, texts in known.items():
        for text in sorted(texts, key=len, reverse=True) if mark(label) in masked else ():
            value = value.replace(text, mark(label))
    recorded, found = (
        [label for label in PLAIN_MARK.findall(text) if label in known] for text in (masked, value)
    )
    return value != live and recorded == found and could_be(masked, value, known)


def _names(value: Json, label: str) -> bool:
    members = as_object(value)
    inside = (*members.values(), *as_list(value))
    told = isinstance(value, str) and any(
        f"{label}{sign}{mark(label)}" in value for sign in ("=", ": ", '":"')
    )
    return told or members.get(label) == mark(label) or any(_names(item, label) for item in inside)
