"""Rules on form elicitation."""

import re
from collections.abc import Iterator
from itertools import islice

from inspector.lint.rule import Breach, Rules
from inspector.lint.subjects import MOST_ENTRIES, Asked, SeenRound, is_masked, quoted
from inspector.protocol.wire.jsontext import (
    ABSENT,
    Json,
    JsonObject,
    as_list,
    as_object,
    as_text,
    is_number,
    type_name,
)
from inspector.schema.validation import FORMATS
from inspector.secrets.judging import takes_credential

RULES = Rules[SeenRound]()

_SCHEMA = "client/elicitation#requested-schema"
_TYPES = ("string", "number", "integer", "boolean", "array")
_FORMATS = ("email", "uri", "date", "date-time")
_KEYWORD_TYPES = {
    "string": ("title", "description"),
    "number": ("minimum", "maximum", "minLength", "maxLength", "minItems", "maxItems"),
}
_LINK = re.compile(r"https?://[^\s/]")
_ADDRESS_WORD = re.compile(r"(?<![a-z])(?:ur[li]|link|(?:web)?site|endpoint)s?(?![a-z])")
_LONGEST_TEXT = 10_000


def _fields(seen: SeenRound) -> Iterator[tuple[Asked, str, Json]]:
    """Yields the ask, name and schema of each field in the round's forms."""
    every = (
        (asked, name, field) for asked in seen.asks("form") for name, field in asked.ask.properties.items()
    )
    return islice(every, MOST_ENTRIES)


def _choices(field: JsonObject, titled: str) -> list[Json] | None:
    """Returns the values that a field lists, or None if it lists none or too many to read.

    `titled` is the keyword that holds choices with titles: `oneOf`, or `anyOf` in a multi-select.
    """
    listed = field.get("enum", field.get(titled))
    if not isinstance(listed, list) or len(listed) > 10 * MOST_ENTRIES:
        return None
    return listed if "enum" in field else [as_object(option).get("const") for option in listed]


def _choice_problem(holder: JsonObject, titled: str) -> str:
    """Says what is wrong with a list of choices, as the end of a sentence. Empty if nothing is."""
    for name in ("enum", "enumNames", titled):
        if not isinstance(holder.get(name, []), list):
            return f"has {name}, but not as an array"
    if not all(isinstance(choice, str) for choice in _choices(holder, titled) or ()):
        return "has choices that are not strings"
    options = () if "enum" in holder else holder.get(titled, [])[:MOST_ENTRIES]
    if not all(isinstance(as_object(option).get("title"), str) for option in options):
        return f"has an option in {titled} with no title"
    return ""


def _outside_subset(field: Json) -> str:
    """Says how a field leaves the subset of JSON Schema that forms allow, as the end of a sentence.

    It is empty for a field that is within the subset.
    """
    if not isinstance(field, dict):
        return "is not a schema object"
    kind = field.get("type", ABSENT)
    if kind is ABSENT:
        instead = next((name for name in ("$ref", "anyOf", "oneOf", "allOf") if name in field), "")
        return f"has {instead} and no type" if instead else "has no type"
    if kind not in _TYPES:
        return "has a list of types" if isinstance(kind, list) else f"has the type {quoted(kind)}"
    if kind == "array":
        items = as_object(field.get("items"))
        if not isinstance(items.get("enum", items.get("anyOf")), list):
            return "is an array whose items are not a list of choices"
        if problem := _choice_problem(items, "anyOf"):
            return problem
        if "enum" in items and items.get("type") != "string":
            return 'has items with an enum, but without the type "string"'
    if kind == "string":
        if problem := _choice_problem(field, "oneOf"):
            return problem
        if field.get("format", "uri") not in _FORMATS:
            return f"has the format {quoted(field['format'])}"
    if not isinstance(field.get("enum", []), list):
        return "has enum, but not as an array"
    wrong = (
        f"has a {name} that is not a {wanted}"
        for wanted, names in _KEYWORD_TYPES.items()
        for name in names
        if name in field and type_name(field[name]) != wanted
    )
    return next(wrong, "")


@RULES.add(
    "form-schema-not-flat",
    "error",
    about="A form's schema is outside the flat subset.",
    remedy="Use an object of strings (plain, email, uri, date or date-time), numbers, booleans "
    "and string choices.",
    clause=_SCHEMA,
)
def form_schema_not_flat(seen: SeenRound) -> Iterator[Breach]:
    for asked in seen.asks("form"):
        if not isinstance(schema := asked.ask.params.get("requestedSchema"), dict):
            continue
        required = schema.get("required", [])
        if schema.get("type") != "object" or not isinstance(schema.get("properties"), dict):
            sentence = f'The form {asked.label} needs the type "object" and a properties object.'
            yield Breach(sentence, asked.at("requestedSchema"))
        elif not (isinstance(required, list) and all(isinstance(n, str) for n in required[:MOST_ENTRIES])):
            sentence = f"In the form {asked.label}, required is not a list of names."
            yield Breach(sentence, asked.at("requestedSchema", "required"))
    for asked, name, field in _fields(seen):
        problem = _outside_subset(field)
        if not problem and field["type"] == "array" and seen.revision == "2025-06-18":
            problem = "is a multiple choice, which came with 2025-11-25"
        if problem:
            yield Breach(
                f"The field {quoted(name)} {problem}.", asked.at("requestedSchema", "properties", name)
            )


@RULES.add(
    "form-keyword-unsupported",
    "warning",
    about="A field has a pattern, or choices that are not on a string, which clients may ignore.",
    remedy="Offer choices as strings, and check the answer in the server.",
    clause=_SCHEMA,
)
def form_keyword_unsupported(seen: SeenRound) -> Iterator[Breach]:
    for asked, name, field in _fields(seen):
        if _outside_subset(field):
            continue
        keywords = [] if field["type"] in ("string", "array") else ["enum", "oneOf"]
        # That revision's own example of a string field has a pattern.
        if seen.revision != "2025-11-25":
            keywords.append("pattern")
        for keyword in filter(field.__contains__, keywords):
            sentence = (
                f"The field {quoted(name)} has {keyword}, which a form's {field['type']} does not have."
            )
            yield Breach(sentence, asked.at("requestedSchema", "properties", name, keyword))


@RULES.add(
    "form-required-unknown",
    "warning",
    about="A form requires a field that it does not have.",
    remedy="Add the field to properties, or take it out of required.",
    clause=_SCHEMA,
)
def form_required_unknown(seen: SeenRound) -> Iterator[Breach]:
    for asked in seen.asks("form"):
        fields = asked.ask.schema.get("properties")
        for index, name in enumerate(as_list(asked.ask.schema.get("required"))[:MOST_ENTRIES]):
            if isinstance(fields, dict) and isinstance(name, str) and name not in fields:
                sentence = f"The form {asked.label} requires {quoted(name)}, which nobody can fill in."
                yield Breach(sentence, asked.at("requestedSchema", "required", index))


def _has_wrong_type(field: JsonObject, value: Json) -> bool:
    """Says whether a default has another JSON type than its field.

    Null is left to the milder rule form-default-invalid, as pydantic writes it for every optional field.
    """
    if value is None or is_masked(value):
        return False
    if field["type"] == "array" and isinstance(value, list):
        return not all(isinstance(item, str) for item in value[:MOST_ENTRIES])
    return bool(type_name(value) != ("number" if field["type"] == "integer" else field["type"]))


def _defaults(seen: SeenRound) -> Iterator[tuple[str, JsonObject, str]]:
    """Yields the name, the schema and the default's pointer of each valid field that has a default."""
    for asked, name, field in _fields(seen):
        if "default" in as_object(field) and not _outside_subset(field):
            yield name, field, asked.at("requestedSchema", "properties", name, "default")


@RULES.add(
    "form-default-wrong-type",
    "error",
    about="A field's default has another JSON type than the field.",
    remedy="Give the default the field's type, or leave it out.",
    clause=_SCHEMA,
)
def form_default_wrong_type(seen: SeenRound) -> Iterator[Breach]:
    for name, field, place in _defaults(seen):
        if _has_wrong_type(field, field["default"]):
            wanted = "an array of strings" if field["type"] == "array" else f"of the type {field['type']}"
            yield Breach(f"The default of the field {quoted(name)} is not {wanted}.", place)


def _misfit(field: JsonObject, value: Json) -> str:
    """Says how a value breaks a valid field's schema, as the end of a sentence. Empty if it fits.

    The checks are written out here, so that showing a form never has to import jsonschema.
    """
    kind = field["type"]
    if is_masked(value):
        return ""
    if type_name(value) != ("number" if kind == "integer" else kind) or (kind == "integer" and value % 1):
        return f"is not of the type {kind}"
    if kind == "boolean":
        return ""
    bounds = {"string": ("minLength", "maxLength"), "array": ("minItems", "maxItems")}
    least, most = bounds.get(kind, ("minimum", "maximum"))
    size: Json = value if is_number(value) else len(value)
    if size < field.get(least, size) or size > field.get(most, size):
        return f"is outside its {least if size < field.get(least, size) else most}"
    choices = _choices(field["items"], "anyOf") if kind == "array" else _choices(field, "oneOf")
    chosen = value[:20] if kind == "array" else [value]
    if choices is not None and not all(item in choices or is_masked(item) for item in chosen):
        return "is not among its choices"
    if kind == "string" and "format" in field and not _has_format(field["format"], value):
        return f"does not have the format {field['format']}"
    return ""


def _has_format(name: str, text: str) -> bool:
    try:
        return len(text) > _LONGEST_TEXT or bool(FORMATS[name][1](text))
    except ValueError:
        return False


@RULES.add(
    "form-default-invalid",
    "warning",
    about="A field's default breaks the field's own schema.",
    remedy="Make the default a value that the field accepts, or leave it out.",
    clause=_SCHEMA,
)
def form_default_invalid(seen: SeenRound) -> Iterator[Breach]:
    for name, field, place in _defaults(seen):
        if not _has_wrong_type(field, field["default"]) and (problem := _misfit(field, field["default"])):
            yield Breach(f"The default of the field {quoted(name)} {problem}.", place)


@RULES.add(
    "form-asks-secret",
    "warning",
    about="A form seems to ask for a password, key, token or payment detail, which is forbidden.",
    remedy="Ask for it on a page of your own, with a URL ask, so that it never passes through the client.",
    clause="client/elicitation#form-mode-security",
)
def form_asks_secret(seen: SeenRound) -> Iterator[Breach]:
    for asked, name, written in _fields(seen):
        alone = len(asked.ask.schema["properties"]) == 1
        if takes_credential(name, written, asked.ask.message if alone else ""):
            place = asked.at("requestedSchema", "properties", name)
            yield Breach(f"The field {quoted(name)} seems to ask for a secret.", place)


@RULES.add(
    "form-has-link",
    "warning",
    about="A form's message or a field's title or description holds a web address.",
    remedy="If the user should open it, send it as a URL ask.",
    clause="client/elicitation#safe-url-handling",
)
def form_has_link(seen: SeenRound) -> Iterator[Breach]:
    if seen.before("2025-11-25"):
        return
    for asked in seen.asks("form"):
        if _LINK.search(asked.ask.message, 0, _LONGEST_TEXT):
            yield Breach(f"The message of the form {asked.label} holds a link.", asked.at("message"))
    for asked, name, written in _fields(seen):
        field = as_object(written)
        # A field that takes an address may well give an example of one.
        words = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name[:100]).lower()
        if field.get("format") == "uri" or _ADDRESS_WORD.search(words):
            continue
        for part in ("title", "description"):
            if _LINK.search(as_text(field.get(part)), 0, _LONGEST_TEXT):
                place = asked.at("requestedSchema", "properties", name, part)
                yield Breach(f"The {part} of the field {quoted(name)} holds a link.", place)
