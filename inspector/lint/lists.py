"""Rules on a server's lists of tools, prompts and resources."""

import re
from collections import Counter
from collections.abc import Iterator
from itertools import islice

from inspector.lint import envelopes
from inspector.lint.members import RESULTS, dotted, mistyped
from inspector.lint.results import cache_hint_breaches, is_allowed_type
from inspector.lint.rule import MOST_FINDINGS, Breach, Check, Rules
from inspector.lint.subjects import is_masked, pointer_to, quoted
from inspector.protocol.catalog import LISTINGS, catalog, exchanges
from inspector.protocol.derived import derived
from inspector.protocol.model import Connection
from inspector.protocol.reading import Outcome, outcome_of, sent_in
from inspector.protocol.revisions import CALL_METHODS, MODERN
from inspector.protocol.wire.jsontext import Json, JsonObject, as_list, as_object
from inspector.schema.soundness import defects

RULES = Rules[Connection]()

_TOOL_NAME = re.compile(r"[A-Za-z0-9_.-]{1,128}")
_TWO_SCOPES = (["public", "private"], ["private", "public"])


def _problems(kind: str) -> Check[Connection]:
    """Returns a check that reports the problems of one kind that were met while reading the lists."""
    return lambda connection: (
        Breach(problem.sentence, problem.pointer)
        for problem in catalog(connection).problems
        if problem.kind == kind
    )


def _replies(connection: Connection) -> Iterator[tuple[str, Outcome]]:
    """Yields the method and the outcome of each request of a connection's discovery and lists."""
    return ((sent_in(frames).call.method, outcome_of(frames)) for frames in exchanges(connection.frames))


def _tools(connection: Connection) -> Iterator[tuple[str, JsonObject]]:
    """Yields the pointer and definition of each named tool, once however often it was listed."""
    names: set[str] = set()
    for method, got in _replies(connection):
        for index, tool in enumerate(as_list(got.result.get("tools")) if method == "tools/list" else ()):
            if isinstance(name := as_object(tool).get("name"), str) and name not in names:
                names.add(name)
                yield f"/result/tools/{index}", tool


RULES.add(
    "list-failed",
    "error",
    about="A list of a declared capability cannot be read to its end.",
    remedy="Serve the list of each declared capability, and leave nextCursor out of its last page.",
    clause="server/utilities/pagination#response-format",
)(_problems("failed"))
RULES.add(
    "list-over-limit",
    "info",
    about="A list is longer or larger than the inspector reads, so entries may be missing here.",
    remedy="If the list should have ended, leave nextCursor out of its last page.",
    clause="server/utilities/pagination#response-format",
)(_problems("limit"))
RULES.add(
    "list-entry-malformed",
    "error",
    about="An entry of a list has no name or URI.",
    remedy="Give each tool and prompt a name, each resource a uri and each template a uriTemplate.",
    clause="basic/index#schema",
)(_problems("entry"))
RULES.add(
    "list-cursor-repeated",
    "warning",
    about="A list gives the same cursor twice.",
    remedy="Give each page a cursor of its own, and leave nextCursor out of the last one.",
    clause="server/utilities/pagination#implementation-guidelines",
)(_problems("cursor"))
RULES.add(
    "tool-header-invalid",
    "error",
    about="A tool's x-mcp-header breaks the rules, so clients must leave the tool out.",
    remedy="Give x-mcp-header a unique header name, on a string, integer or boolean property.",
    clause="basic/transports/streamable-http#schema-extension",
)(_problems("header"))


@RULES.add(
    "tool-input-schema-invalid",
    "error",
    about='A tool has no inputSchema object of the type "object".',
    remedy='Give every tool an inputSchema with "type": "object", even one that takes no arguments.',
    clause="server/tools#tool",
)
def tool_input_schema_invalid(connection: Connection) -> Iterator[Breach]:
    for place, tool in _tools(connection):
        schema = tool.get("inputSchema")
        if as_object(schema).get("type") != "object":
            lack = '"type": "object" in its inputSchema' if isinstance(schema, dict) else "inputSchema object"
            yield Breach(f"The tool {quoted(tool['name'])} has no {lack}.", f"{place}/inputSchema")


@RULES.add(
    "tool-name-unusual",
    "warning",
    about="A tool's name is outside the advised characters or length.",
    remedy="Use 1 to 128 ASCII letters, digits, underscores, hyphens and dots.",
    clause="server/tools#tool-names",
)
def tool_name_unusual(connection: Connection) -> Iterator[Breach]:
    for place, tool in _tools(connection):
        if not (_TOOL_NAME.fullmatch(name := tool["name"]) or is_masked(name)):
            yield Breach(f"Some clients may refuse the tool name {quoted(name)}.", f"{place}/name")


@RULES.add(
    "tool-name-repeated",
    "warning",
    about="A tool's name is listed twice.",
    remedy="Give each tool a name of its own.",
    clause="server/tools#tool-names",
)
def tool_name_repeated(connection: Connection) -> Iterator[Breach]:
    counts: Counter[str] = Counter()
    asked: list[Json] = []
    for frames in exchanges(connection.frames):
        if (call := sent_in(frames).call).method != "tools/list":
            continue
        # A recorded client may list again, and a faulty cursor may bring a page twice.
        if (cursor := call.params.get("cursor")) is None:
            counts, asked = Counter(), []
        elif cursor in asked:
            continue
        asked.append(cursor)
        page = outcome_of(frames).result
        if cursor is not None and page.get("nextCursor") in asked[1:]:
            continue
        for index, tool in enumerate(as_list(page.get("tools"))):
            if isinstance(name := as_object(tool).get("name"), str):
                counts[name] += 1
                if counts[name] == 2:
                    sentence = f"The tool {quoted(name)} is listed twice, and only the first is shown."
                    yield Breach(sentence, f"/result/tools/{index}/name")


@RULES.add(
    "list-result-type-invalid",
    "error",
    about="The discovery or a list has no resultType, or an unknown one.",
    remedy='Set resultType to "complete".',
    clause="basic/index#resulttype",
)
def list_result_type_invalid(connection: Connection) -> Iterator[Breach]:
    if connection.revision == MODERN:
        yield from dict.fromkeys(_result_type_breaches(connection))


def _result_type_breaches(connection: Connection) -> Iterator[Breach]:
    for method, got in _replies(connection):
        if method != "server/discover" and not method.endswith("/list"):
            continue
        if "resultType" in got.result:
            if not is_allowed_type(kind := got.result["resultType"], connection.capabilities):
                yield Breach(
                    f"The result of {quoted(method)} has the resultType {quoted(kind)}.", "/result/resultType"
                )
        elif got.status == "complete":
            yield Breach(f"The result of {quoted(method)} has no resultType.", "/result")


@RULES.add(
    "list-cache-hints-missing",
    "error",
    about="The discovery or a list lacks a valid ttlMs or cacheScope.",
    remedy='Add ttlMs (0 or more) and cacheScope ("public" or "private") to the result.',
    clause="server/utilities/caching#cacheable-results",
)
def list_cache_hints_missing(connection: Connection) -> Iterator[Breach]:
    if connection.revision == MODERN:
        complete = ((method, got.result) for method, got in _replies(connection) if got.status == "complete")
        yield from dict.fromkeys(breach for reply in complete for breach in cache_hint_breaches(*reply))


@RULES.add(
    "list-input-required",
    "error",
    about="The discovery or a list is answered with input_required.",
    remedy="Ask only in tools/call, prompts/get and resources/read.",
    clause="basic/patterns/mrtr#supported-requests",
)
def list_input_required(connection: Connection) -> Iterator[Breach]:
    for method, got in _replies(connection):
        if got.result.get("resultType") == "input_required" and method not in CALL_METHODS:
            yield Breach(f"{quoted(method)} cannot be answered with input_required.", "/result/resultType")


@RULES.add(
    "list-reply-malformed",
    "error",
    about="The discovery or a list comes with a wrong envelope, id, Content-Type, event name or status.",
    remedy='Answer with "jsonrpc": "2.0" and the request\'s id. Over HTTP, send 200 with application/json.',
    clause="basic/index#messages",
)
def list_reply_malformed(connection: Connection) -> Iterator[Breach]:
    found: dict[Breach, str] = {}
    for frames in exchanges(connection.frames):
        got, method = outcome_of(frames), sent_in(frames).call.method
        # The probe of a server of another revision may be refused in any way.
        if method in RESULTS and (got.result or method.endswith("/list")):
            for breach in envelopes.breaches(got, frames):
                found.setdefault(breach, method)
    return (Breach(f"For {method}: {breach.message}", breach.pointer) for breach, method in found.items())


@RULES.add(
    "list-member-invalid",
    "error",
    about="A member of the discovery, a list or one of its entries does not have the protocol's type.",
    remedy="Give the member its type. Leave out an optional member that has no value: do not send null.",
    clause="basic/index#schema",
)
def list_member_invalid(connection: Connection) -> Iterator[Breach]:
    unused = "initialize" if connection.revision == MODERN else "server/discover"
    yield from dict.fromkeys(
        Breach(f"In the result of {method}, {dotted(path)} {problem}.", pointer_to("result", *path))
        for method, got in _replies(connection)
        if method in RESULTS and method != unused and got.status == "complete"
        for path, problem in islice(mistyped(RESULTS[method], got.result), MOST_FINDINGS)
    )


@RULES.add(
    "list-cache-scope-differs",
    "error",
    about="The pages of one list have different values of cacheScope.",
    remedy="Give every page of a list the cacheScope of its first.",
    clause="server/utilities/caching#interaction-with-pagination",
)
def list_cache_scope_differs(connection: Connection) -> Iterator[Breach]:
    lists, first = {listing.method for listing in LISTINGS}, dict[str, Json]()
    for frames in exchanges(connection.frames) if connection.revision == MODERN else ():
        call, scope = sent_in(frames).call, outcome_of(frames).result.get("cacheScope")
        if "cursor" not in call.params:
            first[call.method] = scope
        elif call.method in lists and [first.get(call.method), scope] in _TWO_SCOPES:
            sentence = (
                f"The first page of {call.method} is {first.pop(call.method)}, and a later one is {scope}."
            )
            yield Breach(sentence, "/result/cacheScope")


@derived
def _schema_breaches(connection: Connection) -> list[tuple[str, Breach]]:
    """Returns the defects in the tools' schemas, each as its kind and a breach."""
    found: list[tuple[str, Breach]] = []
    for place, tool in _tools(connection):
        for member in ("inputSchema", "outputSchema"):
            for defect in defects(as_object(tool.get(member)), connection.revision >= "2025-11-25"):
                # The type of an inputSchema has a rule of its own.
                if (member, *defect.path) != ("inputSchema", "type") and not is_masked(defect.problem):
                    where = dotted((member, *defect.path))
                    sentence = f"In the tool {quoted(tool['name'])}, {where} {defect.problem}."
                    found.append((defect.kind, Breach(sentence, place + pointer_to(member, *defect.path))))
    return found


def _defects(*kinds: str) -> Check[Connection]:
    """Returns a check that reports these kinds of defect in the tools' schemas."""
    return lambda connection: (breach for kind, breach in _schema_breaches(connection) if kind in kinds)


RULES.add(
    "tool-schema-invalid",
    "error",
    about="A tool's inputSchema or outputSchema is invalid in its dialect, so strict clients refuse it.",
    remedy="Write the schema in JSON Schema 2020-12, or name its dialect in $schema.",
    clause="basic/index#schema-validation",
)(_defects("invalid"))
RULES.add(
    "tool-schema-ref-dangling",
    "error",
    about="A $ref in a tool's schema points at nothing, so clients that validate fail.",
    remedy="Put the definition in that same schema, under $defs at its top.",
    clause="basic/index#schema-validation",
)(_defects("dangling"))
RULES.add(
    "tool-schema-ref-external",
    "warning",
    about="A $ref in a tool's schema points at another document, so clients should reject the schema.",
    remedy="Put the definition in that same schema, under $defs at its top.",
    clause="basic/index#ref-resolution",
)(_defects("external"))
