"""The plain sentence for each keyword that a value can break, and the formats that are checked."""

import re
from collections.abc import Callable
from datetime import date, datetime

from inspector.protocol.wire.jsontext import Json, JsonObject, as_list, as_text, dump, is_number

_DATE = r"\d{4}-\d\d-\d\d"
_DATE_TIME = _DATE + r"T\d\d:\d\d:\d\d(\.\d+)?(Z|[+-]\d\d:\d\d)"

# Each format has an example and a test, which may also refuse by raising ValueError.
FORMATS: dict[str, tuple[str, Callable[[str], object]]] = {
    "email": ("ada@example.com", re.compile(r"[^@\s]+@[^@\s]+").fullmatch),
    "uri": ("https://example.com/", re.compile(r"[A-Za-z][A-Za-z0-9+.-]*:\S*").fullmatch),
    "date": ("2026-01-31", lambda text: re.fullmatch(_DATE, text) and date.fromisoformat(text)),
    "date-time": (
        "2026-01-31T09:30:00Z",
        lambda text: re.fullmatch(_DATE_TIME, text.upper()) and datetime.fromisoformat(text.upper()),
    ),
}

_TYPES = {
    "string": "a string",
    "number": "a number",
    "integer": "a whole number",
    "boolean": "true or false",
    "array": "an array",
    "object": "an object",
}
_RANGES = (
    ("minimum", "maximum", ""),
    ("minLength", "maxLength", " characters"),
    ("minItems", "maxItems", " items"),
)
_SENTENCES = {
    "const": "Must be {}.",
    "minimum": "Must be at least {}.",
    "maximum": "Must be at most {}.",
    "exclusiveMinimum": "Must be more than {}.",
    "exclusiveMaximum": "Must be less than {}.",
    "multipleOf": "Must be a multiple of {}.",
    "minLength": "Must have at least {} character{s}.",
    "maxLength": "Must have at most {} character{s}.",
    "minItems": "Must have at least {} item{s}.",
    "maxItems": "Must have at most {} item{s}.",
    "minProperties": "Must have at least {} key{s}.",
    "maxProperties": "Must have at most {} key{s}.",
    "uniqueItems": "Must not repeat an item.",
    "additionalProperties": "The schema does not allow this key.",
    "anyOf": "Must match one of the schema's alternatives.",
    "oneOf": "Must match exactly one of the schema's alternatives.",
}


def sentence(keyword: str | None, setting: Json) -> str:
    match keyword:
        case None:
            return "The schema allows no value here."
        case "type":
            names = map(as_text, as_list(setting) or [setting])
            return f"Must be {' or '.join(_TYPES.get(name, name) for name in names)}."
        case "enum":
            return f"Must be one of {_short(', '.join(map(dump, as_list(setting))))}."
        case "pattern":
            return f"Must match the pattern {_short(setting)}."
        case "format":
            return f"Must be a valid {setting}, such as {FORMATS[setting][0]}."
        case _ if keyword in _SENTENCES:
            return _SENTENCES[keyword].format(_short(dump(setting)), s="" if setting == 1 else "s")
        case _:
            return f"Breaks the schema's “{keyword}” rule."


def _short(text: str) -> str:
    return text if len(text) <= 120 else text[:120] + "…"


def limits(keywords: JsonObject) -> list[str]:
    """The rules worth knowing before typing, in a word or two each."""
    found = [as_text(keywords.get("format"))]
    for least, most, unit in _RANGES:
        low, high = (dump(keywords[name]) if is_number(keywords.get(name)) else "" for name in (least, most))
        if low or high:
            span = f"{low} to {high}" if low and high else f"at least {low}" if low else f"at most {high}"
            found.append(span + (unit.removesuffix("s") if (high or low) == "1" else unit))
    return [each for each in found if each]
