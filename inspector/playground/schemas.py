"""Checks arguments and form answers against the schema that asked for them."""

from datetime import datetime
from typing import Any
from urllib.parse import urlsplit

from jsonschema import Draft202012Validator, FormatChecker

# jsonschema skips "uri" and "date-time" unless optional packages are installed.
_FORMATS = FormatChecker(["email", "date"])


@_FORMATS.checks("uri", raises=ValueError)
def _is_uri(value: object) -> bool:
    return not isinstance(value, str) or bool(urlsplit(value).scheme)


@_FORMATS.checks("date-time", raises=ValueError)
def _is_date_time(value: object) -> bool:
    return not isinstance(value, str) or datetime.fromisoformat(value.upper()).tzinfo is not None


def problem(schema: dict[str, Any], values: dict[str, Any]) -> str | None:
    """Describes the first way in which `values` break `schema`, or returns None."""
    for error in Draft202012Validator(schema, format_checker=_FORMATS).iter_errors(values):
        return f"{error.path[0]}: {error.message}" if error.path else error.message
    return None


def with_defaults(schema: dict[str, Any], values: dict[str, Any]) -> dict[str, Any]:
    """Returns those of the valid `values` that `schema` knows, plus its defaults for the rest."""
    known = {}
    for name, field in schema["properties"].items():
        value = values.get(name, field.get("default"))
        if value is not None:
            # JSON Schema counts 36.0 as an integer.
            known[name] = int(value) if field["type"] == "integer" else value
    return known
