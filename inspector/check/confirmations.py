"""Tells a confirmation from other questions, and its yes from its no. Only their wording shows that."""

import re
from collections.abc import Container

from inspector.lint.flow import boxes_for_more
from inspector.protocol.model import Ask
from inspector.protocol.wire.jsontext import Json, JsonObject, as_object, same
from inspector.schema.shapes import Node

_CONFIRMING = re.compile(r"(?i)confirm|consent|approv")
_CONFIRMING_FIELD = re.compile(r"(?i)ok(ay)?|yes|sure|confirm(ed|ation)?|approved?|proceed|go_?ahead")
_URGING = re.compile(r"(?i)confirm|really|proceed|approve|go ahead")
_WARNING = re.compile(r"(?i)are you sure|(this will|be undone|irreversible).{0,200}continue\?")
_GRAVE_QUESTION = re.compile(
    r"(?i)((do you want to )?(delete|remove|erase|wipe|drop)|overwrite|buy|pay|transfer|deploy)\b.*\?"
)
_EXTRA = re.compile(r"(?i)\b(also|too|as well)\b")
# Such a confirmation is something that the user gets.
_RECEIPT = re.compile(r"(?i)(send|mail)[ _](an? )?confirmation|confirmation[ _](e-?mail|message|sms)")
_NO = re.compile(r"(?i)no(,.*)?|cancel|abort|decline|deny|reject")


def confirms(ask: Ask, name: str) -> bool:
    """Whether that field is the box or the choice with which the user confirms, and not one more option."""
    if _CONFIRMING_FIELD.fullmatch(name):
        return all(_sides(ask, name))
    if len(ask.properties) > 1:
        return False
    words, message = _words(name, ask), ask.message[:2000]
    grave = _GRAVE_QUESTION.match(message) and not _EXTRA.search(message)
    return bool(grave or _URGING.search(words) or _WARNING.search(words)) and all(_sides(ask, name))


def is_confirmation(ask: Ask) -> bool:
    return ask.kind == "form" and (not ask.properties or any(confirms(ask, name) for name in ask.properties))


def asks_consent(ask: Ask) -> bool:
    """Whether the work has to wait for a yes to this. The no to "Add another?" lets it begin."""
    if is_confirmation(ask):
        return not boxes_for_more(ask) or bool(
            _CONFIRMING.search(ask.key) or _WARNING.search(_words("", ask))
        )
    return bool(_deciding(ask))


def denies_consent(ask: Ask, content: JsonObject) -> bool:
    return asks_consent(ask) and any(is_no(ask, name, content) for name in _deciding(ask))


def is_no(ask: Ask, name: str, content: JsonObject) -> bool:
    """A field that is left out counts as its default, which is usually a no."""
    value = content.get(name, as_object(ask.properties.get(name)).get("default", False))
    return value is False or any(same(value, no) for no in _sides(ask, name)[1])


def consenting(ask: Ask, content: JsonObject, given: Container[str]) -> JsonObject:
    """These made-up values, with a yes in place of a no. The user's `given` fields stay."""
    free = [name for name in _deciding(ask) if name not in given] if asks_consent(ask) else []
    return content | {name: _sides(ask, name)[0][0] for name in free if is_no(ask, name, content)}


def _deciding(ask: Ask) -> list[str]:
    fields = ask.properties
    keyed = len(fields) == 1 and _CONFIRMING.search(_words(ask.key, ask))
    return [name for name in fields if confirms(ask, name) or (keyed and all(_sides(ask, name)))]


def _sides(ask: Ask, name: str) -> tuple[list[Json], list[Json]]:
    """The field's values that say yes, and those that say no."""
    shape = Node(ask.properties.get(name), ask.schema).shapes[0]
    if shape.kind == "boolean":
        return [True], [False]
    # Beside "keep", to cancel is the deed.
    if any(each.label.lower().startswith("keep") for each in shape.choices):
        return [], []
    sides: tuple[list[Json], list[Json]] = [], []
    for each in shape.choices:
        sides[bool(_NO.fullmatch(each.label) or _NO.fullmatch(str(each.value)))].append(each.value)
    return sides


def _words(name: str, ask: Ask) -> str:
    return _RECEIPT.sub("", f"{name[:200]} {ask.message[:2000]}")
