"""The types that the protocol gives to the members of its objects. Strict clients refuse any other."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field

from inspector.lint.subjects import MOST_ENTRIES, is_masked, quoted
from inspector.protocol.revisions import META_SERVER
from inspector.protocol.wire.jsontext import Json, as_list, as_object, as_text, is_number
from inspector.schema.validation import Path

_MOST_LISTED = 5_000


@dataclass(frozen=True)
class Type:
    """What a value must be: `words` for people, `fits` for the value itself, and the types of its parts."""

    words: str
    fits: Callable[[Json], bool]
    members: Mapping[str, "Type"] = field(default_factory=dict)
    required: tuple[str, ...] = ()
    item: "Type | None" = None
    # Further members, which depend on the value's own `type` member.
    by_type: Mapping[str, Mapping[str, "Type"]] = field(default_factory=dict)


def _record(members: Mapping[str, Type], *required: str, **by_type: Mapping[str, Type]) -> Type:
    return Type("an object", lambda value: isinstance(value, dict), members, required, by_type=by_type)


def _array(item: Type) -> Type:
    return Type("an array", lambda value: isinstance(value, list), item=item)


def _one_of(*names: str) -> Type:
    return Type(f"{', '.join(names[:-1])} or {names[-1]}", lambda value: value in names)


def _where_object(members: Mapping[str, Type], *required: str, **by_type: Mapping[str, Type]) -> Type:
    """Returns a type that checks an object's members. Another rule reports a value that is no object."""
    return Type("", lambda _: True, members, required, by_type=by_type)


def _where_array(item: Type) -> Type:
    """Returns a type that checks an array's items, or a lone item. Another rule reports other values."""
    return Type("", lambda _: True, item.members, item=item, by_type=item.by_type)


def _texts(*names: str) -> dict[str, Type]:
    return dict.fromkeys(names, _TEXT)


_TEXT = Type("a string", lambda value: isinstance(value, str))
_FLAG = Type("true or false", lambda value: isinstance(value, bool))
_NUMBER = Type("a number", is_number)
_WHOLE = Type("a whole number", lambda value: is_number(value) and value % 1 == 0)
# Where it is no number at all, another rule says so.
_NO_FRACTION = Type(_WHOLE.words, lambda value: not is_number(value) or value % 1 == 0)
_SHARE = Type("a number from 0 to 1", lambda value: is_number(value) and 0 <= value <= 1)
_OBJECT = _record({})
_OBJECT_SCHEMA = _where_object({"type": Type('"object"', lambda value: value == "object")}, "type")

_META = {"_meta": _OBJECT}
_ICON = _record(
    _texts("src", "mimeType") | {"sizes": _array(_TEXT), "theme": _one_of("light", "dark")}, "src"
)
_DESCRIBED = _texts("title", "description") | {"icons": _array(_ICON)}
_ANNOTATED = _META | {
    "annotations": _record(
        {"audience": _array(_one_of("user", "assistant")), "priority": _SHARE, "lastModified": _TEXT}
    )
}
_SERVER = _record(_DESCRIBED | _texts("name", "version", "websiteUrl"), "name", "version")
_RESULT = {"_meta": _record({META_SERVER: _SERVER}), "ttlMs": _NO_FRACTION}
_RESOURCE = _DESCRIBED | _ANNOTATED | {"mimeType": _TEXT, "size": _WHOLE}
_CONTENTS = _where_object(_META | _texts("mimeType"))
_BLOCK = _where_object(_ANNOTATED, resource_link=_RESOURCE, resource={"resource": _CONTENTS})
_HINTS = dict.fromkeys(("readOnlyHint", "destructiveHint", "idempotentHint", "openWorldHint"), _FLAG)
_TOOL = _DESCRIBED | _META | {"annotations": _record(_HINTS | _texts("title")), "outputSchema": _OBJECT}
_ARGUMENT = _record(_texts("name", "title", "description") | {"required": _FLAG}, "name")
_CHANGING = _record({"listChanged": _FLAG, "subscribe": _FLAG})
_GREETING = _RESULT | {
    "instructions": _TEXT,
    "capabilities": _record(
        dict.fromkeys(("tools", "prompts", "resources"), _CHANGING)
        | dict.fromkeys(("logging", "completions", "experimental", "extensions"), _OBJECT)
    ),
}


def _page(name: str, entry: Mapping[str, Type], *required: str) -> Type:
    """Returns the type of one page of a list, whose entries are in the member `name`."""
    return _record(_RESULT | {"nextCursor": _TEXT, name: _where_array(_where_object(entry, *required))})


# The types of results, asks and notifications, by method. They leave out what another rule covers.
RESULTS = {
    "tools/call": _record(_RESULT | {"isError": _FLAG, "content": _where_array(_BLOCK)}),
    "prompts/get": _record(
        _RESULT | {"description": _TEXT, "messages": _where_array(_where_object({"content": _BLOCK}))}
    ),
    "resources/read": _record(_RESULT | {"contents": _where_array(_CONTENTS)}),
    "tools/list": _page("tools", _TOOL),
    "prompts/list": _page("prompts", _DESCRIBED | _META | {"arguments": _array(_ARGUMENT)}),
    "resources/list": _page("resources", _RESOURCE | _texts("name"), "name"),
    "resources/templates/list": _page("resourceTemplates", _RESOURCE | _texts("name"), "name"),
    "server/discover": _record(_GREETING | {"supportedVersions": _array(_TEXT)}, "capabilities"),
    "initialize": _record(_GREETING | {"serverInfo": _SERVER}, "capabilities", "serverInfo"),
}
_SAMPLED = _where_object(_ANNOTATED, tool_result={"isError": _FLAG, "content": _where_array(_BLOCK)})
ASKS = {
    "elicitation/create": _where_object({"requestedSchema": _where_object(_texts("$schema"))}),
    "sampling/createMessage": _where_object(
        {
            "maxTokens": _NO_FRACTION,
            "messages": _where_array(_where_object(_META | {"content": _where_array(_SAMPLED)})),
            "tools": _where_array(_where_object(_TOOL | {"inputSchema": _OBJECT_SCHEMA})),
        }
    ),
    "roots/list": _where_object(_META),
}
_LEVEL = _one_of("debug", "info", "notice", "warning", "error", "critical", "alert", "emergency")
NOTIFICATIONS = {
    "notifications/message": _record({"level": _LEVEL, "logger": _TEXT}, "level", "data"),
    "notifications/progress": _record(
        {"progress": _NUMBER, "total": _NUMBER, "message": _TEXT}, "progress", "progressToken"
    ),
}


def mistyped(wanted: Type, value: Json, path: Path = ()) -> Iterator[tuple[Path, str]]:
    """Yields the path of each place that breaks the type, with the end of a sentence about it."""
    if not wanted.fits(value):
        if not is_masked(value):
            yield path, f"is {quoted(value)}, not {wanted.words}"
        return
    held = as_object(value)
    if isinstance(value, dict):
        yield from (((*path, name), "is missing") for name in wanted.required if name not in held)
    for members in (wanted.members, wanted.by_type.get(as_text(held.get("type")), {})):
        for name in filter(held.__contains__, members):
            yield from mistyped(members[name], held[name], (*path, name))
    if wanted.item:
        # A client refuses a whole list for one entry, wherever that is.
        for index, item in enumerate(as_list(value)[: _MOST_LISTED if len(path) == 1 else MOST_ENTRIES]):
            yield from mistyped(wanted.item, item, (*path, index))


def dotted(path: Path) -> str:
    return ".".join(str(step)[:60] for step in path)
