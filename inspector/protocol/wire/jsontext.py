"""JSON that keeps number spelling and duplicate keys, and treats invalid text as a value."""

import json
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from decimal import Decimal, InvalidOperation
from enum import Enum
from json.encoder import encode_basestring
from math import isfinite
from typing import Any, Final, NoReturn, Self, TypeAlias

from inspector.limits import JSON_DEPTH

# Peers may put any type anywhere, so code narrows with the `as_*` functions below.
Json: TypeAlias = Any
JsonObject: TypeAlias = dict[str, Any]


class Absent(Enum):
    """No value at all, which is not the same as null."""

    ABSENT = "absent"

    def __bool__(self) -> bool:
        return False


ABSENT: Final = Absent.ABSENT


@dataclass(frozen=True)
class Invalid:
    """What `parse` gives for text that is not JSON."""

    problem: str


class SpelledNumber(float):
    """A number that Python would write differently, such as 1.50 or 1e400."""

    spelling: str

    def __new__(cls, spelling: str) -> Self:
        number = super().__new__(cls, spelling)
        number.spelling = spelling
        return number

    def __getnewargs__(self) -> tuple[str]:  # type: ignore[override]
        return (self.spelling,)

    def __repr__(self) -> str:
        return self.spelling


class RepeatedKeys(dict[str, Any]):
    """An object that names a key twice. Lookups see the last value; `dump` writes them all."""

    def __init__(self, pairs: Iterable[tuple[str, Json]]) -> None:
        self.pairs = list(pairs)
        super().__init__(self.pairs)


def parse(source: str | bytes, max_depth: int = JSON_DEPTH) -> Json | Invalid:
    too_deep = Invalid(f"nested deeper than the limit of {max_depth} levels")
    try:
        text = source.decode() if isinstance(source, bytes) else source
        value = _DECODER.decode(text)
    except UnicodeDecodeError as error:
        return Invalid(f"not UTF-8 at byte {error.start}")
    except json.JSONDecodeError as error:
        return Invalid(f"{error.msg.removesuffix(' at')} at line {error.lineno}, column {error.colno}")
    except ValueError as error:
        return Invalid(str(error))
    except RecursionError:
        return too_deep
    might_be_deep = text.count("[") + text.count("{") > max_depth
    return too_deep if might_be_deep and _deeper_than(value, max_depth) else value


def text_of(data: bytes, errors: str = "strict") -> str:
    """Decodes a file's bytes, in whichever of UTF-8, UTF-16 and UTF-32 it was saved."""
    return data.decode(json.detect_encoding(data), errors)


def dump(value: Json, indent: int | None = None) -> str:
    """Writes JSON, compact or indented. The text can always be encoded as UTF-8."""
    if isinstance(value, str):
        return _encodable(encode_basestring(value))
    if type(value) is int:
        return str(value)
    parts: list[str] = []
    _write(value, parts, None if indent is None else "\n", " " * (indent or 0))
    return _encodable("".join(parts))


def dump_start(value: Json, length: int, indent: int | None = None) -> str:
    """Returns the first characters of `dump`, without the work of writing the rest."""
    parts = _FirstParts(length)
    with suppress(_FirstParts.EnoughError):
        _write(value, parts, None if indent is None else "\n", " " * (indent or 0))
    return _encodable("".join(parts))[:length]


class _FirstParts(list[str]):
    """A list of pieces of text that stops the writer once it holds `length` characters."""

    class EnoughError(Exception):
        pass

    def __init__(self, length: int) -> None:
        self._room = length

    def append(self, part: str) -> None:
        super().append(part[: self._room])
        self._room -= len(part)
        if self._room <= 0:
            raise self.EnoughError


def _encodable(text: str) -> str:
    if text.isascii():
        return text
    return _LONE_SURROGATE.sub(lambda found: f"\\u{ord(found[0]):04x}", text)


def canonical(value: Json) -> str:
    """Writes JSON that stays the same after a formatter, which may sort keys and write 1.0 as 1."""
    return dump(_plainest(value))


def _plainest(value: Json) -> Json:
    if isinstance(value, dict):
        return {key: _plainest(value[key]) for key in sorted(value)}
    if isinstance(value, list | tuple):
        return [_plainest(item) for item in value]
    if isinstance(value, float):
        return int(value) if value.is_integer() else float(value)
    return value


def same(left: Json, right: Json) -> bool:
    """Says whether two values are equal as JSON: key order does not count, and true is not 1."""
    if isinstance(left, dict) and isinstance(right, dict):
        return left.keys() == right.keys() and all(same(item, right[key]) for key, item in left.items())
    if isinstance(left, list) and isinstance(right, list):
        return len(left) == len(right) and all(map(same, left, right))
    if is_number(left) and is_number(right) and SpelledNumber in (type(left), type(right)):
        return _exact(left) == _exact(right)
    return isinstance(left, bool) == isinstance(right, bool) and bool(left == right)


def pairs_of(value: JsonObject) -> Iterable[tuple[str, Json]]:
    """Returns an object's members, with every value of a key that is repeated."""
    return value.pairs if isinstance(value, RepeatedKeys) else value.items()


def object_of(pairs: list[tuple[str, Json]]) -> JsonObject:
    plain = dict(pairs)
    return plain if len(plain) == len(pairs) else RepeatedKeys(pairs)


def as_object(value: Json) -> JsonObject:
    return value if isinstance(value, dict) else {}


def as_list(value: Json) -> list[Json]:
    return value if isinstance(value, list) else []


def as_text(value: Json) -> str:
    return value if isinstance(value, str) else ""


def spelled(value: Json) -> str:
    """Returns a string as it is, and anything else as JSON."""
    return value if isinstance(value, str) else dump(value)


def texts_in(value: Json) -> Iterator[str]:
    """Yields each string and number inside a value, as text."""
    if isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from texts_in(item)
    elif value is not None and not isinstance(value, bool):
        yield spelled(value)


def is_number(value: Json) -> bool:
    return isinstance(value, int | float) and not isinstance(value, bool)


def type_name(value: Json) -> str:
    if value is None:
        return "null"
    names = ((bool, "boolean"), (int | float, "number"), (str, "string"), (list, "array"), (dict, "object"))
    return next((name for kind, name in names if isinstance(value, kind)), "nothing")


def _exact(number: float) -> Decimal | str:
    try:
        return Decimal(repr(number))
    except InvalidOperation:
        return repr(number)


def _read_float(spelling: str) -> float:
    number = float(spelling)
    return number if repr(number) == spelling else SpelledNumber(spelling)


def _read_int(spelling: str) -> int | float:
    # Python refuses to convert integers of more than 4,300 digits.
    return SpelledNumber(spelling) if spelling == "-0" or len(spelling) > 4000 else int(spelling)


def _refuse_constant(name: str) -> NoReturn:
    raise ValueError(f"{name} is not a JSON value")


_DECODER = json.JSONDecoder(
    object_pairs_hook=object_of, parse_float=_read_float, parse_int=_read_int, parse_constant=_refuse_constant
)
_HOLDERS = (dict, list)
_CONSTANTS = {None: "null", True: "true", False: "false"}
_LONE_SURROGATE = re.compile("[\ud800-\udfff]")


def _deeper_than(value: Json, depth: int) -> bool:
    level = [value]
    for _ in range(depth):
        level = [child for parent in level for child in _children(parent) if isinstance(child, _HOLDERS)]
        if not level:
            return False
    return True


def _children(value: Json) -> Iterable[Json]:
    if isinstance(value, RepeatedKeys):
        return [item for _, item in value.pairs]
    return value.values() if isinstance(value, dict) else as_list(value)


def _write(value: Json, parts: list[str], margin: str | None, step: str) -> None:
    """Appends a value's JSON to `parts`. `margin` starts each line, and is None for compact JSON."""
    if isinstance(value, str):
        parts.append(encode_basestring(value))
    elif isinstance(value, dict) and value:
        inner, colon = (None, ":") if margin is None else (margin + step, ": ")
        lead, between = "{" + (inner or ""), "," + (inner or "")
        for key, item in pairs_of(value):
            parts.append(f"{lead}{encode_basestring(key)}{colon}")
            _write(item, parts, inner, step)
            lead = between
        parts.append((margin or "") + "}")
    elif isinstance(value, list | tuple) and value:
        inner = None if margin is None else margin + step
        lead, between = "[" + (inner or ""), "," + (inner or "")
        for item in value:
            parts.append(lead)
            _write(item, parts, inner, step)
            lead = between
        parts.append((margin or "") + "]")
    elif type(value) in (int, SpelledNumber) or (type(value) is float and isfinite(value)):
        parts.append(repr(value))
    elif value is None or isinstance(value, bool):
        parts.append(_CONSTANTS[value])
    else:
        parts.append(json.dumps(value))
