"""Fields are named by position. When a restart changes a schema, what was typed must follow its key."""

import re
from collections.abc import Mapping

from inspector.protocol.wire.jsontext import Json
from inspector.web.forms.value import ValueForm

_CONTROL = re.compile(rf"({ValueForm.prefix}-\d+)(.*)")


def field_keys(schema: Json) -> dict[str, str]:
    """By field name. A form posts these back as `key.NAME`."""
    return {field.slot.name: field.slot.key for field in ValueForm.initial(schema).root.children}


def following_keys(schema: Json, posted: Mapping[str, str]) -> Mapping[str, str]:
    drawn = {name.removeprefix("key."): key for name, key in posted.items() if name.startswith("key.")}
    current = field_keys(schema)
    if not drawn or drawn == current:
        return posted
    names = {key: name for name, key in current.items()}
    moved = {}
    for name, text in posted.items():
        control = _CONTROL.fullmatch(name)
        if not (control and control[1] in drawn):
            moved[name] = text
        elif drawn[control[1]] in names:
            moved[names[drawn[control[1]]] + control[2]] = text
    moved.pop(f"{ValueForm.prefix}-order", None)
    return moved
