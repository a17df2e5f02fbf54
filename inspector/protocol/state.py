"""Decodes `requestState` for display, and encodes an edit the same way. Retries never pass through here.

Nothing here has a key. `client.sealing` builds on it to open what an SDK has sealed.
"""

import base64
import re
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial

from inspector.protocol.wire.jsontext import (
    ABSENT,
    Json,
    JsonObject,
    as_object,
    dump,
    parse,
    spelled,
    type_name,
)
from inspector.strings import decode_base64

_BASE64 = re.compile(r"[A-Za-z0-9+/]+={0,2}|[A-Za-z0-9_-]+={0,2}")
_SIGNATURE = re.compile(r"[A-Za-z0-9+/_-]{6,}={0,2}")
_VERSION = re.compile(r"v\d+\.")
_WORD = re.compile(r"(?:[A-Z]?[a-z]+(?:[A-Z][a-z]+)*|[A-Z]+)?\d*")
# Shorter than anything that the SDKs' ciphers give, so their tokens never pass for words.
_LONGEST_RUN = 40
_LONGEST_TEXT = 500

PYTHON, TYPESCRIPT = "Python SDK", "TypeScript SDK"
# The Python SDK's token holds a key's fingerprint, a nonce, the ciphertext and a tag of these sizes.
_PYTHON_TOKEN = re.compile(r"v1\.[A-Za-z0-9_-]{43,}")
_FINGERPRINT, _NONCE, _TAG = 4, 12, 16
_TYPESCRIPT_TOKEN = re.compile(r"v1\.([A-Za-z0-9_-]+)\.[A-Za-z0-9_-]{43}")


def _as_it_is(value: Json) -> Json:
    return value


@dataclass(frozen=True)
class Decoded:
    """A `requestState` made readable. It can encode an edited payload in the same way."""

    original: Json
    encoding: str
    # The payload; the state itself when it is not readable.
    value: Json
    readable: bool = True
    # Unless the state is `opened`, an edit keeps the old signature, which a careful server refuses.
    signed: bool = False
    # The SDK that sealed it, and what that SDK put around the server's own state.
    sdk: str = ""
    envelope: JsonObject = field(default_factory=dict)
    # Whether the user's key fits the SDK's seal. If not, `locked` says why, and what to do.
    opened: bool = False
    locked: str = ""
    _write: Callable[[Json], Json] = field(default=_as_it_is, repr=False, compare=False)

    def encode(self, value: Json) -> Json:
        """Encodes a payload as the original state was encoded. An unchanged one gives the original."""
        unchanged = ABSENT not in (value, self.value) and dump(value) == dump(self.value)
        return self.original if unchanged else self._write(value)


def decode(state: Json) -> Decoded:
    """Makes a `requestState` readable, by trying each encoding that servers commonly use."""
    if state is ABSENT:
        return Decoded(state, "absent", state, readable=False)
    if not isinstance(state, str):
        return Decoded(state, f"{type_name(state)}, not a string", state)
    return (
        _json(state)
        or _signed(state)
        or _base64_json(state)
        or _words(state)
        or _base64_text(state)
        or Decoded(state, "opaque", state, readable=False)
    )


def sealed_by(state: Json) -> str:
    """Names the SDK whose sealed state has this form. Empty if there is none."""
    if not isinstance(state, str):
        return ""
    if token := _TYPESCRIPT_TOKEN.fullmatch(state):
        return TYPESCRIPT if {"p", "exp"} <= as_object(parse(_from_base64(token[1]))).keys() else ""
    is_token = _PYTHON_TOKEN.fullmatch(state) and len(state) % 4 and not _from_base64(state[3:])
    return PYTHON if is_token else ""


def has_new_seal(issued: Json, edited: Json) -> bool:
    """Says whether an edited state was sealed anew, and does not just spoil the issued state's seal.

    Without the key, such an edit cannot be told from state that the server sealed for another call.
    """
    if not (sdk := sealed_by(issued)) or sealed_by(edited) != sdk:
        return False
    if sdk == TYPESCRIPT:
        return all(old != new for old, new in zip(issued.split(".")[1:], edited.split(".")[1:], strict=True))
    before, after = decode_base64(issued[3:]), decode_base64(edited[3:])
    nonce, tag = slice(_FINGERPRINT, _FINGERPRINT + _NONCE), slice(-_TAG, None)
    same_key = before[:_FINGERPRINT] == after[:_FINGERPRINT]
    return same_key and before[nonce] != after[nonce] and before[tag] != after[tag]


def with_tag_of(issued: str, edited: str) -> str:
    """Gives a token of the Python SDK the tag of another, so that its seal no longer holds."""
    return "v1." + to_base64url(decode_base64(edited[3:])[:-_TAG] + decode_base64(issued[3:])[-_TAG:])


def to_base64url(data: bytes) -> str:
    return base64.urlsafe_b64encode(data).decode().rstrip("=")


def _json(text: str) -> Decoded | None:
    value = parse(text) if text.lstrip().startswith(("{", "[")) else None
    if not isinstance(value, dict | list):
        return None
    return Decoded(text, "JSON", value, _write=partial(_write_json_like, text))


def _base64_json(state: str) -> Decoded | None:
    prefix = version[0] if (version := _VERSION.match(state)) else ""
    encoded = state[len(prefix) :]
    if not (inner := _json(_from_base64(encoded))):
        return None

    def write(value: Json) -> str:
        return prefix + _to_base64_like(encoded, inner.encode(value), token=state if prefix else "")

    return Decoded(state, "base64 JSON", inner.value, _write=write)


def _base64_text(state: str) -> Decoded | None:
    if not _is_prose(text := _from_base64(state)):
        return None
    return Decoded(state, "base64 text", text, _write=lambda value: _to_base64_like(state, spelled(value)))


def _words(state: str) -> Decoded | None:
    """Decodes a state that is plain words, and not a random token."""
    plain = (
        len(state) <= _LONGEST_TEXT
        and all(len(run) <= _LONGEST_RUN and run.isprintable() for run in state.split())
        and all(_WORD.fullmatch(word) for word in re.findall(r"[A-Za-z0-9]+", state))
    )
    return Decoded(state, "text", state, _write=spelled) if plain else None


def _signed(state: str) -> Decoded | None:
    """Decodes `header.payload.signature`, `v1.payload.signature` or `payload.signature`."""
    body, dot, signature = state.rpartition(".")
    head, _, encoded = body.rpartition(".")
    is_jwt = bool(head) and "alg" in as_object(parse(_from_base64(head)))
    if not (_SIGNATURE.fullmatch(signature) or (is_jwt and not signature)):
        return None
    if plain := _json(body):
        write_plain = plain.encode
        return Decoded(
            state,
            "signed payload",
            plain.value,
            signed=True,
            _write=lambda value: write_plain(value) + dot + signature,
        )
    text = _from_base64(encoded)
    inner = _json(text) or (Decoded(text, "text", text, _write=spelled) if _is_prose(text) else None)
    if inner is None:
        return None

    def write(value: Json) -> str:
        payload = _to_base64_like(encoded, inner.encode(value), token=state)
        return body.removesuffix(encoded) + payload + dot + signature

    return Decoded(
        state, "JWT" if is_jwt else "signed payload", inner.value, signed=bool(signature), _write=write
    )


def _is_prose(text: str) -> bool:
    return len(text) >= 4 and "".join(text.split()).isprintable() and (text.isascii() or len(text) >= 8)


def _from_base64(encoded: str) -> str:
    """Decodes base64 of UTF-8 text. Anything else gives an empty string."""
    if not _BASE64.fullmatch(encoded):
        return ""
    try:
        return decode_base64(encoded).decode()
    except ValueError:
        return ""


def _to_base64_like(sample: str, text: str, token: str = "") -> str:
    """Encodes text in base64 with the alphabet and padding of a sample.

    Where the sample does not show them, they are taken from the dotted token around it.
    """
    padded = sample.endswith("=") or (len(sample) % 4 == 0 and (not token or "=" in token))
    if sign := re.search("[+/_-]", sample) or re.search("[+/_-]", token):
        url_safe = sign[0] in "_-"
    else:
        url_safe = bool(token) or not padded
    encoder = base64.urlsafe_b64encode if url_safe else base64.b64encode
    encoded = encoder(text.encode(errors="backslashreplace")).decode()
    return encoded if padded else encoded.rstrip("=")


def _write_json_like(sample: str, value: Json) -> str:
    """Writes a value as JSON with the spacing and escapes of a sample."""
    outside_strings = re.sub(r'"[^"\\]*(?:\\.[^"\\]*)*"', "", sample).strip()
    if margin := re.search(r"\n( *)", outside_strings):
        text = dump(value, len(margin[1]))
    elif " " in outside_strings:
        text = dump(value, 0).replace(",\n", ", ").replace("\n", "")
    else:
        text = dump(value)
    if sample.isascii() and "\\u" in sample:
        text = re.sub(r"[^\x00-\x7f]", lambda found: _escaped(found[0]), text)
    return text


def _escaped(character: str) -> str:
    return "\\u" + character.encode("utf-16-be").hex(" ", 2).replace(" ", "\\u")
