"""Replaces the secrets in conversations, and their echoes, with marks."""

import base64
import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from urllib.parse import unquote

from inspector.protocol.model import (
    AnswersEdit,
    Connection,
    Conversation,
    Edit,
    Frame,
    Headers,
    HeadersEdit,
    Placeholder,
    Profile,
    StateEdit,
    edit_from_json,
    edit_to_json,
)
from inspector.protocol.wire.headers import encode_value
from inspector.protocol.wire.jsontext import (
    Invalid,
    Json,
    dump,
    is_number,
    object_of,
    pairs_of,
    spelled,
)
from inspector.secrets.echoes import DISTINCTIVE, Echoes, Wrapped, spellings
from inspector.secrets.marks import ANY_MARK, NAMELESS, mark, numbered_marks
from inspector.secrets.names import SCHEME, named_in
from inspector.secrets.search import (
    BASE64_RUN,
    FIXED_MEMBERS,
    LAYERS,
    Search,
    Secret,
    Zone,
    json_in,
    text_in_base64,
    zone_of,
)

# A replay or a reader needs these, so only a value that cannot be there by chance is hidden in them.
_NAMING_MEMBERS = {"id", "progressToken", "requestId", "name", "code", "mimeType", "protocolVersion"}
_SCHEMA_PROSE = {"default", "examples", "description", "title"}
_FIXED_HEADERS = {"accept", "content-type", "content-length", "mcp-method", "mcp-protocol-version"}
_KEYWORD = re.compile(r"[a-z]+([_/-][a-z]+|[A-Z][a-z]+)*|2\.0")
_PLAIN = re.compile(r"[A-Za-z0-9_.-]+")
_SHORTEST_ECHO = 4
_LONGEST_QUOTE = 300
# A placeholder's name may hold just the start of a long word.
_REVEALING_LENGTH = 20


@dataclass(frozen=True)
class Hidden:
    """One value that a redaction replaced, and how often."""

    mark: str
    value: str
    times: int
    # False for a value so short that it is hidden only under its name.
    everywhere: bool


@dataclass(frozen=True)
class Redaction:
    """Conversations that are safe to share, with an account of what was hidden in them."""

    conversations: list[Conversation]
    hidden: list[Hidden]
    # What the user asked to hide, and is nowhere.
    unmatched: list[str]
    # Hides the same in a text or a value that was taken from these conversations.
    hide: Callable[[Json], Json] = lambda value: value


def redaction(
    conversations: Sequence[Conversation],
    also: Iterable[str] = (),
    terms: Iterable[str] = (),
    fields: Iterable[str] = (),
    named: Iterable[tuple[str, str]] = (),
) -> Redaction:
    """Hides the secrets of the conversations. What is secret in one of them is hidden in all.

    `also` holds further values to hide, and `fields` further names. A term is a name if a field has it, and
    else a value. `named` holds further values, each after the label that its mark must have.
    """
    conversations = list(map(_without_unused_placeholders, conversations))
    terms = [term for term in dict.fromkeys(terms) if term]
    search = Search(conversations, (*terms, *fields))
    texts = [term for term in terms if term.lower() not in search.fields_met]
    given = [text for text in (*also, *texts) if text]
    chosen = [secret.text for secret in search.secrets if secret.label.lower() in search.fields_met]
    labelled = [Secret(label, label, text) for label, text in named]
    if not (search.secrets or given or labelled):
        return Redaction(list(conversations), [], [])
    names = {name for name in search.names if not any(text in name for text in texts)}
    hide = _Redactor(search, given, [*chosen, *(secret.text for secret in labelled)], names, labelled)
    safe = [hide.conversation(conversation) for conversation in conversations]
    hidden = [
        Hidden(its_mark, value, times, value in hide.echoed)
        for (its_mark, value), times in hide.counts.items()
    ]
    values = {entry.value for entry in hidden}
    return Redaction(safe, hidden, [text for text in texts if text not in values], hide.quoted)


def redacted(conversation: Conversation, also: Iterable[str] = ()) -> Conversation:
    """Returns one conversation with its secrets, and the values in `also`, replaced by marks."""
    return redaction([conversation], also).conversations[0]


def hider(conversations: Iterable[Conversation], also: Iterable[str] = ()) -> Callable[[Json], Json]:
    """Returns a function that hides, in any text or value, what an export of these conversations would.

    It keeps only one conversation in memory at a time.
    """
    search = Search(conversations)
    hide = _Redactor(search, [text for text in also if text], [], search.names)
    return hide.quoted if search.secrets or hide.echoed else lambda value: value


def typed_values(conversations: Iterable[Conversation]) -> list[tuple[str, str]]:
    """Returns the arguments and answers that no rule hides, each after the name of its field."""
    search = Search(conversations)
    secret = {(secret.key, secret.text) for secret in search.secrets}
    return [
        (key, text)
        for key, text in search.typed
        if (key, text) not in secret and not ANY_MARK.fullmatch(text)
    ]


def _without_unused_placeholders(conversation: Conversation) -> Conversation:
    """Drops the placeholders whose words are in no frame, as when their branch was left out.

    Nothing then shows whether those words are secret.
    """
    if not conversation.varies:
        return conversation
    said = "\n".join(frame.text for round in conversation.rounds for frame in round.frames)

    def is_said(words: str) -> bool:
        # Any other character may be escaped in the frames.
        return all(word in said for word in _PLAIN.findall(words))

    kept = (
        replace(placeholder, after=after)
        for placeholder in conversation.varies
        if is_said(placeholder.was)
        and ((after := tuple(filter(is_said, placeholder.after))) or not placeholder.after)
    )
    return replace(conversation, varies=tuple(kept))


def _is_no_word(text: str) -> bool:
    """Says whether a value is too long or too mixed to turn up by chance."""
    if len(text) >= DISTINCTIVE:
        return True
    return len(text) >= 8 and any(map(str.isalpha, text)) and any(map(str.isdigit, text))


def _letters(text: str) -> str:
    return re.sub(r"[^a-z0-9]", "", text.lower())


class _Marks:
    """Gives each value a mark of its own: the first PIN is `[secret:pin]`, and the next `[secret:pin.2]`."""

    def __init__(self, labelled: Iterable[Secret]) -> None:
        """The `labelled` values get their marks first, and keep them under any other name."""
        self._given: dict[tuple[str, str], str] = {}
        self._unused: dict[str, Iterator[str]] = {}
        self._taken: set[str] = set()
        self._labels = {secret.text: secret.label for secret in reversed(list(labelled))}
        for text in reversed(self._labels):
            self.of("", text)

    def of(self, label: str, text: str) -> str:
        label = self._labels.get(text, label)
        # A header's scheme and a URL's escapes do not make it another value.
        value = unquote(text[scheme.end() :] if (scheme := SCHEME.match(text)) else text).replace("+", " ")
        if (label, value) not in self._given:
            unused = self._unused.setdefault(mark(label), numbered_marks(label))
            self._given[label, value] = next(free for free in unused if free not in self._taken)
            self._taken.add(self._given[label, value])
        return self._given[label, value]


class _Redactor:
    """Replaces the secrets that a search found. What holds no secret keeps its exact bytes."""

    def __init__(
        self,
        search: Search,
        given: list[str],
        chosen: list[str],
        names: set[str],
        labelled: Sequence[Secret] = (),
    ) -> None:
        """`chosen` are the values that the user picked, whose echoes go even when they are short.

        `names` are those of tools and prompts, which stay whole even where a secret is one of their words.
        """
        self.counts: Counter[tuple[str, str]] = Counter()
        marks = _Marks(labelled)
        # What the user typed comes first, so that it has the plain label for a replay to ask for.
        found = sorted(search.secrets, key=lambda secret: (secret.key, secret.text) not in search.typed)
        marked = [(secret, marks.of(secret.label, secret.text)) for secret in (*labelled, *found)][::-1]
        self._by_name = {(secret.key, secret.text): its_mark for secret, its_mark in marked}
        self._by_value = {secret.text: its_mark for secret, its_mark in marked}
        self._by_value |= {text: marks.of(NAMELESS, text) for text in given if text not in self._by_value}
        self._by_header = {encode_value(text): text for text in self._by_value}
        self.echoed = {*given, *(text for text in self._by_value if len(text) >= _SHORTEST_ECHO)}
        self.echoed.update(text for text in chosen if not text.isdigit())
        self._names, self._harmless = names, search.harmless
        self._whole = {text for text in self.echoed if len(text) >= DISTINCTIVE}
        self._sure = {*given, *filter(_is_no_word, self._by_value)}
        self._echoes = Echoes([*sorted(self.echoed - self._sure), *sorted(self._sure)], kept=names)
        self._wrapped = Wrapped(self.echoed)
        self._connections: dict[str, Connection] = {}
        self._renamed: dict[str, str] = {}

    def conversation(self, conversation: Conversation) -> Conversation:
        return replace(
            conversation,
            name=conversation.name if conversation.name in self._names else self._text(conversation.name),
            notes=self._text(conversation.notes),
            ignored=tuple("/".join(map(self._name, pointer.split("/"))) for pointer in conversation.ignored),
            varies=tuple(filter(None, map(self._placeholder, conversation.varies))),
            rounds=tuple(
                replace(
                    round,
                    frames=self._frames(round.frames),
                    edits=tuple(map(self._edit, round.edits)),
                    observed=round.observed and round.observed.hiding(self._quoted_text),
                )
                for round in conversation.rounds
            ),
            connections=tuple(map(self._connection, conversation.connections)),
            faults=tuple(fault.hiding(self._quoted_text) for fault in conversation.faults),
        )

    def quoted(self, value: Json) -> Json:
        """Redacts a text or a value that was taken from the conversations, as for a report."""
        if not isinstance(value, str):
            return self._value(value, "", "data", LAYERS)
        return value if value in self._names else self._quoted_text(value)

    def _quoted_text(self, text: str) -> str:
        *cut, rest = self._text(text).split("…")
        return "…".join((*map(self._without_start, cut), rest))

    def _without_start(self, text: str) -> str:
        """Hides the first part of a secret at the end of a text, where a report has cut it short."""
        for at in range(max(len(text) - _LONGEST_QUOTE, 0), len(text) - _SHORTEST_ECHO + 1):
            for spelling, value in self._by_start.get(text[at : at + _SHORTEST_ECHO], ()):
                if spelling.startswith(text[at:]):
                    return text[:at] + self._by_value[value]
        return text

    @cached_property
    def _by_start(self) -> dict[str, list[tuple[str, str]]]:
        found: dict[str, list[tuple[str, str]]] = {}
        for value in sorted(self.echoed):
            for spelling in (*spellings(value), " ".join(value.split())):
                found.setdefault(spelling[:_SHORTEST_ECHO], []).append((spelling, value))
        return found

    def _placeholder(self, placeholder: Placeholder) -> Placeholder | None:
        """Redacts a placeholder, whose shape and name are made of recorded words.

        It returns None if only a part of the placeholder's word is secret.
        """
        was, shape, name = self._text(placeholder.was), placeholder.shape, placeholder.name
        telling = [_letters(text).removesuffix("s") for text in self.echoed]
        if was != placeholder.was:
            if not ANY_MARK.fullmatch(was):
                return None
            if "{" in shape:
                telling.append(_letters(shape.partition("{")[0]))
                shape = "word"
        if any(
            len(letters) >= _SHORTEST_ECHO and letters[:_REVEALING_LENGTH] in _letters(name)
            for letters in telling
        ):
            name = self._renamed.setdefault(name, f"hidden-{len(self._renamed) + 1}")
        return Placeholder(name, was, shape, tuple(map(self._text, placeholder.after)))

    def _connection(self, connection: Connection) -> Connection:
        if connection.id not in self._connections:
            self._connections[connection.id] = replace(
                connection,
                server_name=self._text(connection.server_name),
                address=self._text(connection.address),
                reason=self._text(connection.reason),
                client=self._text(connection.client),
                profile=connection.profile and self._profile(connection.profile),
                capabilities=self._value(connection.capabilities, "", "schema", LAYERS),
                frames=self._frames(connection.frames),
            )
        return self._connections[connection.id]

    def _profile(self, profile: Profile) -> Profile:
        """Redacts a profile, as a user's own may have been drafted from traffic."""
        sources = []
        for source in profile.sources:
            declared = self._value(source.facts.capabilities, "", "schema", LAYERS)
            facts = replace(source.facts, capabilities=declared)
            sources.append(
                replace(source, where=self._text(source.where), note=self._text(source.note), facts=facts)
            )
        return replace(
            profile, title=self._text(profile.title), about=self._text(profile.about), sources=tuple(sources)
        )

    def _frames(self, frames: Iterable[Frame]) -> tuple[Frame, ...]:
        return tuple(
            replace(
                frame,
                body=self._body(frame),
                http=frame.http
                and replace(
                    frame.http, url=self._text(frame.http.url), headers=self._headers(frame.http.headers)
                ),
                event=frame.event
                and tuple(
                    (name, self._name(value) if name == "event" else self._text(value))
                    for name, value in frame.event
                ),
            )
            for frame in frames
        )

    def _edit(self, edit: Edit) -> Edit:
        match edit:
            case HeadersEdit(changes):
                return HeadersEdit(
                    {name: value and self._header(name, value) for name, value in changes.items()}
                )
            case AnswersEdit(keys):
                return AnswersEdit(tuple(self._key(key, "protocol") for key in keys))
            case StateEdit(state):
                return StateEdit(self._value(state, "", "data", LAYERS))
        stored = edit_to_json(edit)
        return edit_from_json(stored | {"value": self._value(stored["value"], "", "protocol", LAYERS)})

    def _body(self, frame: Frame) -> bytes:
        if isinstance(frame.json, Invalid):
            text = self._text(frame.body.decode(errors="surrogateescape"), cut=frame.stderr)
            return text.encode(errors="surrogateescape")
        hidden = dump(self._value(frame.json, "", "data" if frame.stderr else "protocol", LAYERS))
        return frame.body if hidden == dump(frame.json) else hidden.encode()

    def _headers(self, headers: Headers) -> Headers:
        return tuple((name, self._header(name, value)) for name, value in headers)

    def _header(self, name: str, value: str) -> str:
        if name.lower() in _FIXED_HEADERS:
            return value
        if hidden := self._by_name.get((name, value)):
            lead = scheme[0] if (scheme := SCHEME.match(value)) else ""
            return lead + self._counted(value.removeprefix(lead), hidden)
        if name.lower().startswith("mcp-param-") and value in self._by_header:
            return self._counted(self._by_header[value])
        is_name = name.lower() == "mcp-name" and ":" not in value and "?" not in value
        return self._name(value) if is_name else self._text(value)

    def _value(self, value: Json, key: str, zone: Zone, layers: int) -> Json:
        zone = zone_of(value, key, zone)
        if isinstance(value, dict):
            return object_of(
                [
                    (self._key(name, zone), self._value(item, name, zone, layers))
                    for name, item in pairs_of(value)
                ]
            )
        if isinstance(value, list):
            return [self._value(item, key, zone, layers) for item in value]
        if not (isinstance(value, str) or is_number(value)):
            return value
        text = spelled(value)
        if zone != "data" and key in FIXED_MEMBERS:
            return self._name(value) if isinstance(value, str) and not _KEYWORD.fullmatch(value) else value
        if (zone == "protocol" and key in _NAMING_MEMBERS) or (zone == "schema" and key not in _SCHEMA_PROSE):
            return self._name(value) if isinstance(value, str) else value
        if hidden := self._by_name.get((key, text)):
            return self._counted(text, hidden)
        if text in self.echoed:
            return self._counted(text)
        return self._text(value, layers) if isinstance(value, str) else value

    def _key(self, key: str, zone: Zone) -> str:
        return key if zone != "data" and len(key) < DISTINCTIVE else self._name(key)

    def _name(self, name: str) -> str:
        """Redacts a name or a keyword, in which only a value that cannot be there by chance is hidden."""
        return name if name in self._names else self._echoes.replaced(name, self._counted, self._sure)

    def _text(self, text: str, layers: int = LAYERS, cut: bool = False) -> str:
        """Redacts free text, and the JSON and base64 inside it down to `layers` levels."""
        if text in self.echoed:
            return self._counted(text)
        if layers and (inner := json_in(text)) is not None:
            hidden = dump(self._value(inner, "", "data", layers - 1))
            return text if hidden == dump(inner) else hidden
        # Before base64 is rewritten, or a token that is made of it would no longer be recognised.
        text = self._echoes.replaced(text, self._counted, self._whole)
        text = self._wrapped.replaced(text, lambda piece: piece.mark(self._counted(piece.value)), cut)
        if layers:
            text = BASE64_RUN.sub(lambda found: self._base64(found[0], layers - 1), text)
        text = self._echoes.replaced(text, self._counted)
        if text in self._harmless:
            return text
        parts, done = [], 0
        for name, start, end in sorted(named_in(text), key=lambda named: named[1]):
            if start >= done and (by_name := self._by_name.get((name, text[start:end]))):
                parts += [text[done:start], self._counted(text[start:end], by_name)]
                done = end
        return "".join(parts) + text[done:]

    def _base64(self, run: str, layers: int) -> str:
        if not (decoded := text_in_base64(run)):
            return run
        start, plain = decoded
        hidden = self._text(plain, layers)
        if hidden == plain:
            return run
        if ANY_MARK.fullmatch(hidden):
            return run[:start] + hidden
        encode = base64.urlsafe_b64encode if re.search("[-_]", run[start:]) else base64.b64encode
        encoded = encode(hidden.encode(errors="backslashreplace")).decode()
        return run[:start] + (encoded.rstrip("=") if len(run[start:]) % 4 else encoded)

    def _counted(self, value: str, hidden: str = "") -> str:
        """Returns a value's mark, and counts one more use of it."""
        hidden = hidden or self._by_value[value]
        self.counts[hidden, value] += 1
        return hidden
