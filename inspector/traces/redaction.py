"""Hides the answers and arguments whose names look secret, and their echoes."""

import base64
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace

from inspector.model import Conversation, Edit, Frame, Headers
from inspector.protocol.masking import Masker, looks_secret, mark, url_secrets
from inspector.wire.headers import encode_value
from inspector.wire.jsontext import (
    Invalid,
    Json,
    as_object,
    as_text,
    dump,
    is_number,
    object_of,
    pairs_of,
    parse,
)

_MARK = re.compile(r"\[secret:[\w.-]* *\]")
_BASE64_RUN = re.compile(r"[A-Za-z0-9+/_-]{6,}={0,2}")
_PAIR_IN_TEXT = re.compile(r'"([^"\\]{1,100})"\s*:\s*(?:"((?:[^"\\]|\\.)*)|(\d+))')
# A secret that equals one of these members does so by chance, and the trace needs them to be read.
_PROTOCOL_MEMBERS = {"jsonrpc", "id", "method", "resultType", "type", "action", "mode", "progressToken"}
# How far to look into strings: JSON in base64 in JSON, and so on.
_LAYERS = 4
_LAYER_DEPTH = 25
_SHORTEST_ECHO = 4
_SHORTEST_KEY = 12


@dataclass(frozen=True)
class _Secret:
    # The secret-looking name: the key itself, or that of an object around it.
    label: str
    key: str
    text: str


def redacted(conversation: Conversation, also: Iterable[str] = ()) -> Conversation:
    frames = (frame for round in conversation.rounds for frame in round.frames if frame.sender == "client")
    found = (secret for frame in frames for secret in _secrets_sent(frame))
    secrets = [secret for secret in dict.fromkeys(found) if secret.text and not _MARK.fullmatch(secret.text)]
    secrets += [_Secret("secret", "", text) for text in also if text]
    if not secrets:
        return conversation
    hide = _Redactor(secrets)
    return replace(
        conversation,
        name=hide.text(conversation.name),
        notes=hide.text(conversation.notes),
        rounds=tuple(
            replace(round, frames=hide.frames(round.frames), edits=tuple(map(hide.edit, round.edits)))
            for round in conversation.rounds
        ),
        connections=tuple(
            replace(each, frames=hide.frames(each.frames)) for each in conversation.connections
        ),
    )


def _secrets_sent(frame: Frame) -> Iterator[_Secret]:
    if isinstance(frame.json, Invalid):
        pairs = _PAIR_IN_TEXT.findall(frame.text)
        yield from (_Secret(key, key, text or number) for key, text, number in pairs if looks_secret(key))
    params = as_object(frame.message.get("params"))
    yield from _secrets_in(params.get("arguments"))
    for key, response in pairs_of(as_object(params.get("inputResponses"))):
        label = key if looks_secret(key) else ""
        if "action" in as_object(response):
            yield from _secrets_in(response.get("content"), "content", label)
        yield from _secrets_in(response, key, "" if isinstance(response, dict) else label)
    with suppress(ValueError):
        yield from (_Secret(name, name, text) for name, text in url_secrets(as_text(params.get("uri"))))


def _secrets_in(value: Json, key: str = "", label: str = "") -> Iterator[_Secret]:
    if isinstance(value, dict):
        for name, item in pairs_of(value):
            yield from _secrets_in(item, name, name if looks_secret(name) else label)
    elif isinstance(value, list):
        for item in value:
            yield from _secrets_in(item, key, label)
    elif label and (isinstance(value, str) or is_number(value)):
        yield _Secret(label, key, _spelled(value))


def _spelled(value: Json) -> str:
    return value if isinstance(value, str) else dump(value)


class _Redactor:
    """What holds no secret keeps its exact bytes."""

    def __init__(self, secrets: list[_Secret]) -> None:
        self._by_name = {(secret.key, secret.text): mark(secret.label) for secret in secrets}
        self._by_value = {secret.text: mark(secret.label) for secret in secrets}
        self._by_header = {encode_value(text): hidden for text, hidden in self._by_value.items()}
        self._masker = Masker((secret.label, secret.text) for secret in secrets)

    def frames(self, frames: Iterable[Frame]) -> tuple[Frame, ...]:
        return tuple(
            replace(
                frame,
                body=self._body(frame),
                http=frame.http and replace(frame.http, headers=self._headers(frame.http.headers)),
                event=frame.event and self._headers(frame.event),
            )
            for frame in frames
        )

    def edit(self, edit: Edit) -> Edit:
        if edit.kind == "headers":
            changes = as_object(edit.value).items()
            return replace(edit, value={name: value and self._header(name, value) for name, value in changes})
        return replace(edit, value=self._value(edit.value, "", _LAYERS))

    def text(self, text: str, layers: int = _LAYERS) -> str:
        if layers and text.lstrip().startswith(("{", "[")):
            inner = parse(text, _LAYER_DEPTH)
            if not isinstance(inner, Invalid):
                hidden = dump(self._value(inner, "", layers - 1))
                return text if hidden == dump(inner) else hidden
        if layers:
            text = _BASE64_RUN.sub(lambda found: self._base64(found[0], layers - 1), text)
        text = _PAIR_IN_TEXT.sub(self._pair, text)
        masked = self._masker.hide_text(text)
        # The masker spells out lone surrogates, which alone is no reason to change the text.
        return text if masked.encode() == text.encode(errors="backslashreplace") else masked

    def _body(self, frame: Frame) -> bytes:
        if not isinstance(frame.json, Invalid):
            hidden = dump(self._value(frame.json, "", _LAYERS))
            return frame.body if hidden == dump(frame.json) else hidden.encode()
        try:
            return self.text(frame.body.decode()).encode()
        except UnicodeDecodeError:
            return self._masker.hide(frame.body)

    def _headers(self, headers: Headers) -> Headers:
        return tuple((name, self._header(name, value)) for name, value in headers)

    def _header(self, name: str, value: str) -> str:
        if name.lower().startswith("mcp-param-") and value in self._by_header:
            return self._by_header[value]
        return self.text(value)

    def _value(self, value: Json, key: str, layers: int) -> Json:
        if isinstance(value, dict):
            pairs = pairs_of(value)
            return object_of([(self._key(name), self._value(item, name, layers)) for name, item in pairs])
        if isinstance(value, list):
            return [self._value(item, key, layers) for item in value]
        if not (isinstance(value, str) or is_number(value)):
            return value
        spelled = _spelled(value)
        if (key, spelled) in self._by_name:
            return self._by_name[key, spelled]
        if key in _PROTOCOL_MEMBERS and layers == _LAYERS and len(spelled) < _SHORTEST_KEY:
            return value
        if spelled in self._by_value and len(spelled) >= _SHORTEST_ECHO:
            return self._by_value[spelled]
        return self.text(value, layers) if isinstance(value, str) else value

    def _key(self, key: str) -> str:
        return self._by_value.get(key, key) if len(key) >= _SHORTEST_KEY else key

    def _pair(self, found: re.Match[str]) -> str:
        """A `"key": value` in text that is not JSON as a whole."""
        text = found[2] or found[3] or ""
        hidden = self._by_name.get((found[1], text))
        return found[0].removesuffix(text) + hidden if hidden else found[0]

    def _base64(self, run: str, layers: int) -> str:
        bare = run.rstrip("=")
        try:
            plain = base64.urlsafe_b64decode(bare + "=" * (-len(bare) % 4)).decode()
        except ValueError:
            return run
        hidden = self.text(plain, layers)
        if hidden == plain:
            return run
        encode = base64.urlsafe_b64encode if "-" in run or "_" in run else base64.b64encode
        encoded = encode(hidden.encode()).decode()
        return encoded.rstrip("=") if len(run) % 4 else encoded
