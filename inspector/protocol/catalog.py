"""What a server offers, read from the frames of a connection."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Literal, TypeAlias

from uritemplate import URITemplate

from inspector.protocol.derived import derived
from inspector.protocol.model import Call, Connection, Frame
from inspector.protocol.reading import Outcome, Sent, outcome_of, sent_in
from inspector.protocol.revisions import LEGACY, META_SERVER, METHOD_NOT_FOUND
from inspector.protocol.wire.headers import encode_value, is_token
from inspector.protocol.wire.jsontext import (
    ABSENT,
    Json,
    JsonObject,
    as_list,
    as_object,
    as_text,
    dump,
    is_number,
)

# Tool parameters that `x-mcp-header` mirrors into `Mcp-Param-*` headers.

_KEYWORD = "x-mcp-header"
_HOLDS_DATA = {"default", "const", "enum", "examples"}
_HOLDS_NAMED_SCHEMAS = {"properties", "patternProperties", "$defs", "definitions", "dependentSchemas"}


@dataclass(frozen=True)
class _Annotation:
    """A schema that has the `x-mcp-header` keyword, and the path of its parameter."""

    # None when the way from the root passes through anything but `properties`.
    path: tuple[str, ...] | None
    schema: JsonObject


def annotation_problem(input_schema: Json) -> str:
    """Says why a client must reject a tool for its `x-mcp-header` keywords. Empty if it need not."""
    seen = set()
    for annotation in _annotations(input_schema, ()):
        name, declared = annotation.schema[_KEYWORD], annotation.schema.get("type")
        types = [kind for kind in (declared if isinstance(declared, list) else [declared]) if kind != "null"]
        if not isinstance(name, str) or not is_token(name):
            return f"{_KEYWORD} {dump(name)} is not a valid header name"
        if name.lower() in seen:
            return f"{_KEYWORD} “{name}” is used twice"
        if not annotation.path:
            return f"{_KEYWORD} “{name}” is not reached through `properties` alone"
        if not types or any(kind not in ("string", "integer", "boolean") for kind in types):
            return f"{_KEYWORD} “{name}” is on a parameter that is not a string, integer or boolean"
        seen.add(name.lower())
    return ""


def param_headers(input_schema: Json, arguments: Json) -> Iterator[tuple[str, str]]:
    """Yields the `Mcp-Param-*` headers that a tool's schema asks for, with the arguments' values."""
    for annotation in _annotations(input_schema, ()):
        name, value = annotation.schema[_KEYWORD], arguments
        for key in annotation.path or ():
            value = as_object(value).get(key)
        if not (annotation.path and isinstance(name, str) and is_token(name)):
            continue
        if isinstance(value, str):
            yield f"Mcp-Param-{name}", encode_value(value)
        elif isinstance(value, bool) or is_number(value):
            whole = isinstance(value, float) and value.is_integer()
            yield f"Mcp-Param-{name}", dump(int(value) if whole else value)


def _annotations(schema: Json, path: tuple[str, ...] | None) -> Iterator[_Annotation]:
    if isinstance(schema, list):
        for item in schema:
            yield from _annotations(item, None)
    for keyword, value in as_object(schema).items():
        if keyword == _KEYWORD:
            yield _Annotation(path, schema)
        elif keyword in _HOLDS_NAMED_SCHEMAS:
            for name, child in as_object(value).items():
                reachable = (*path, name) if keyword == "properties" and path is not None else None
                yield from _annotations(child, reachable)
        elif keyword not in _HOLDS_DATA and isinstance(value, dict | list):
            yield from _annotations(value, None)


# The catalog: a server's tools, prompts, resources and templates.

Kind: TypeAlias = Literal["tool", "prompt", "resource", "template"]


@dataclass(frozen=True)
class Listing:
    """How one kind of entry is listed: the method to call, and the members to read."""

    kind: Kind
    capability: str
    method: str
    field: str
    identity: str


LISTINGS = (
    Listing("tool", "tools", "tools/list", "tools", "name"),
    Listing("prompt", "prompts", "prompts/list", "prompts", "name"),
    Listing("resource", "resources", "resources/list", "resources", "uri"),
    Listing("template", "resources", "resources/templates/list", "resourceTemplates", "uriTemplate"),
)


@dataclass(frozen=True)
class Entry:
    """A tool, prompt, resource or resource template."""

    kind: Kind
    name: str
    definition: JsonObject

    @property
    def description(self) -> str:
        return as_text(self.definition.get("description"))

    @property
    def schema(self) -> JsonObject:
        """The JSON Schema of the arguments that the user fills in."""
        if self.kind == "tool":
            return as_object(self.definition.get("inputSchema"))
        if self.kind == "template":
            fields = _variables(self.name)
        else:
            fields = [as_object(field) for field in as_list(self.definition.get("arguments"))]
        named = {field["name"]: field for field in fields if isinstance(field.get("name"), str)}
        return {
            "type": "object",
            "properties": {
                name: {"type": "string"}
                | {key: field[key] for key in ("title", "description") if key in field}
                for name, field in named.items()
            },
            "required": [name for name, field in named.items() if field.get("required") is True],
        }

    def call(self, arguments: Json) -> Call:
        """Returns the call that uses this entry with these arguments."""
        if self.kind == "resource":
            return Call("resources/read", {"uri": self.name})
        if self.kind == "template":
            return Call("resources/read", {"uri": _expand(self.name, as_object(arguments))})
        params = {"name": self.name} | ({} if arguments is ABSENT else {"arguments": arguments})
        return Call("tools/call" if self.kind == "tool" else "prompts/get", params)


@dataclass(frozen=True)
class ListProblem:
    """Something wrong with a server's list, which may have left entries out of its catalog."""

    kind: Literal["failed", "limit", "entry", "header", "cursor"]
    method: str
    sentence: str
    pointer: str = ""


@dataclass(frozen=True)
class Catalog:
    """What a server says of itself and offers, as read from the frames of a connection."""

    server_info: JsonObject
    capabilities: JsonObject
    instructions: str
    entries: tuple[Entry, ...] = ()
    problems: tuple[ListProblem, ...] = ()

    def of_kind(self, kind: Kind) -> list[Entry]:
        return [entry for entry in self.entries if entry.kind == kind]

    def find(self, kind: str, name: str) -> Entry | None:
        return next((entry for entry in self.entries if entry.name == name and entry.kind == kind), None)

    def entry_for(self, call: Call) -> Entry | None:
        kinds = {"tools/call": "tool", "prompts/get": "prompt", "resources/read": "resource"}
        return self.find(kinds.get(call.method, ""), call.target)


@derived
def catalog(connection: Connection) -> Catalog:
    """Returns what the server offers, as the connection's recorded greeting and lists show it."""
    exchanged = [(sent_in(frames), outcome_of(frames)) for frames in exchanges(connection.frames)]
    greeting_method = "initialize" if connection.revision in LEGACY else "server/discover"
    greeting = next(
        (got.result for request, got in reversed(exchanged) if request.call.method == greeting_method), {}
    )
    found = Catalog(
        as_object(as_object(greeting.get("_meta")).get(META_SERVER, greeting.get("serverInfo"))),
        as_object(greeting.get("capabilities")),
        as_text(greeting.get("instructions")),
    )
    checks_headers = connection.transport == "http" and connection.revision not in LEGACY
    items = [
        item
        for listing in LISTINGS
        for item in _read_pages(
            listing,
            [(request, got) for request, got in exchanged if request.call.method == listing.method],
            checks_headers,
        )
    ]
    return replace(
        found,
        entries=tuple(item for item in items if isinstance(item, Entry)),
        problems=tuple(item for item in items if isinstance(item, ListProblem)),
    )


def exchanges(frames: Sequence[Frame]) -> list[list[Frame]]:
    """Splits a connection's frames at each new request. A redirected request is not a new one."""
    groups: list[list[Frame]] = []
    for frame in frames:
        if not groups or (
            "method" in frame.message and frame.sender == "client" and frame.body != groups[-1][0].body
        ):
            groups.append([])
        groups[-1].append(frame)
    return groups


def _read_pages(
    listing: Listing, pages: list[tuple[Sent, Outcome]], checks_headers: bool
) -> Iterator[Entry | ListProblem]:
    """Yields the entries in the pages of one list, and the problems that the pages have."""
    method, names, cursors = listing.method, set(), set()
    for _, page in pages:
        items = page.result.get(listing.field)
        # A page of the wrong resultType has a finding of its own, and its entries can still be called.
        if not isinstance(items, list):
            # Many servers have resources and no handler for templates.
            if not (listing.kind == "template" and page.error.get("code") == METHOD_NOT_FOUND):
                lack = "it asks for input" if page.waiting else f"it has no {listing.field} array"
                reason = as_text(page.error.get("message")) or page.problem or lack
                place = {"complete": f"/result/{listing.field}", "malformed": "/result"}.get(page.status, "")
                yield ListProblem(
                    "limit" if page.failure == "limit" else "failed",
                    method,
                    f"{method} failed: {reason}",
                    place,
                )
            continue
        for index, item in enumerate(items):
            name, pointer = as_object(item).get(listing.identity), f"/result/{listing.field}/{index}"
            if not isinstance(name, str):
                sentence = f"Entry {index + 1} of {method} has no {listing.identity}, so it is left out."
                yield ListProblem("entry", method, sentence, pointer)
            elif (
                checks_headers
                and listing.kind == "tool"
                and (problem := annotation_problem(item.get("inputSchema")))
            ):
                yield ListProblem("header", method, f"The tool “{name}” is left out: {problem}.", pointer)
            elif name not in names:
                names.add(name)
                yield Entry(listing.kind, name, item)
        cursor = page.result.get("nextCursor")
        if isinstance(cursor, str):
            if cursor in cursors:
                sentence = f"{method} gave the cursor “{cursor}” twice, so paging stopped."
                yield ListProblem("cursor", method, sentence, "/result/nextCursor")
            elif page is pages[-1][1]:
                sentence = f"{method} has more than the limit of {len(pages):,} pages, so paging stopped."
                yield ListProblem("limit", method, sentence)
            cursors.add(cursor)


def _variables(template: str) -> list[JsonObject]:
    """Returns a URI template's variables as prompt arguments. One like `{?limit}` is optional."""
    try:
        return [
            {"name": name, "required": not variable.original.startswith(tuple("?&;/.#"))}
            for variable in URITemplate(template).variables
            for name in variable.variable_names
        ]
    except (ValueError, IndexError):
        return []


def _expand(template: str, values: JsonObject) -> str:
    try:
        return URITemplate(template).expand(values)
    except (ValueError, IndexError, TypeError):
        return template
