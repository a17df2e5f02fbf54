"""Rules on the result or error of a round."""

import re
from collections.abc import Iterator

from inspector.lint.content import ENTRIES
from inspector.lint.members import RESULTS, dotted, mistyped
from inspector.lint.rule import SERVER_REQUIREMENTS, Breach, Rules
from inspector.lint.subjects import SeenRound, misfits, pointer_to, quoted
from inspector.protocol import tasks
from inspector.protocol.catalog import catalog
from inspector.protocol.reading import is_noise
from inspector.protocol.revisions import CALL_METHODS, MODERN, REVISIONS
from inspector.protocol.summary import clip
from inspector.protocol.wire.jsontext import (
    ABSENT,
    Json,
    JsonObject,
    as_list,
    as_object,
    as_text,
    is_number,
    parse,
    type_name,
)

RULES = Rules[SeenRound]()

_CACHEABLE = (
    "server/discover",
    "tools/list",
    "prompts/list",
    "resources/list",
    "resources/templates/list",
    "resources/read",
)
_INTERIM_MEMBERS = ("inputRequests", "requestState")
_KNOWN_EXTENSIONS = {
    tasks.EXTENSION,
    "io.modelcontextprotocol/ui",
    "io.modelcontextprotocol/oauth-client-credentials",
    "io.modelcontextprotocol/enterprise-managed-authorization",
}
_LONGEST_TEXT = 100_000
_INTERIM_REPR = re.compile(r"InputRequiredResult\(|.{0,40}\bresult_type='input_required'")


def _is_interim(result: JsonObject) -> bool:
    return result.get("resultType") == "input_required"


def is_allowed_type(kind: Json, capabilities: JsonObject | None) -> bool:
    """Says whether a server may send this resultType to a client with these capabilities.

    If the client declared an extension that the inspector does not know, any name is allowed.
    """
    if kind in ("complete", "input_required"):
        return True
    declared = {tasks.EXTENSION} if capabilities is None else set(as_object(capabilities.get("extensions")))
    return isinstance(kind, str) and bool(
        declared - _KNOWN_EXTENSIONS or (kind == "task" and tasks.EXTENSION in declared)
    )


def _is_final(seen: SeenRound) -> bool:
    """Says whether a round's result is the call's last.

    An interim result that lacks its resultType is not, and nor is the task of an older revision.
    """
    result = seen.outcome.result
    return seen.outcome.status == "complete" and all(
        result.get(n) is None for n in (*_INTERIM_MEMBERS, "task")
    )


@RULES.add(
    "response-malformed",
    "error",
    about="A response has no result object, or an error without an integer code and a message.",
    remedy="Answer with a result that is an object, or an error that has an integer code and a message.",
    clause="basic/index#responses",
)
def response_malformed(seen: SeenRound) -> Iterator[Breach]:
    got = seen.outcome
    if got.task and got.reply and isinstance(got.reply.message.get("result"), dict) and not got.error:
        return
    if got.reply and got.status == "malformed" and not got.result:
        yield Breach(got.problem, "/error" if got.reply.message.get("error") is not None else "/result")
    elif got.status == "error" and got.reply and "jsonrpc" in got.reply.message:
        if not is_number(code := got.error.get("code", ABSENT)) or code % 1:
            yield Breach("The error's code is not an integer.", "/error/code")
        if not isinstance(got.error.get("message"), str):
            yield Breach("The error has no message.", "/error/message")


@RULES.add(
    "result-type-missing",
    "error",
    about="A result has no resultType.",
    remedy='Set resultType to "complete" or "input_required" in every result.',
    clause="basic/index#result-responses",
)
def result_type_missing(seen: SeenRound) -> Iterator[Breach]:
    got = seen.outcome
    if seen.modern and got.status == "complete" and "resultType" not in got.result:
        yield Breach("The result has no resultType, so it counts as complete.", "/result")


@RULES.add(
    "result-type-unknown",
    "error",
    about="resultType is not one that the protocol or a declared extension defines.",
    remedy='Set resultType to exactly "complete" or "input_required".',
    clause="basic/index#resulttype",
)
def result_type_unknown(seen: SeenRound) -> Iterator[Breach]:
    kind = seen.outcome.result.get("resultType", "complete")
    if not seen.before(MODERN) and not is_allowed_type(kind, seen.capabilities):
        yield Breach(f"resultType is {quoted(kind)}, which this client must reject.", "/result/resultType")


@RULES.add(
    "input-required-empty",
    "error",
    about="A result needs input, but has neither inputRequests nor requestState.",
    remedy="Add an ask to inputRequests, or a requestState to retry with.",
    clause=SERVER_REQUIREMENTS,
)
def input_required_empty(seen: SeenRound) -> Iterator[Breach]:
    result = seen.outcome.result
    if _is_interim(result) and result.get("inputRequests") is None and "requestState" not in result:
        yield Breach("The result needs input, but holds no ask and no requestState.", "/result")


@RULES.add(
    "input-requests-empty",
    "warning",
    about="A result needs input, but its inputRequests is empty and it has no requestState.",
    remedy="Add an ask to inputRequests, or a requestState to retry with.",
    clause=SERVER_REQUIREMENTS,
)
def input_requests_empty(seen: SeenRound) -> Iterator[Breach]:
    result = seen.outcome.result
    if _is_interim(result) and result.get("inputRequests") == {} and "requestState" not in result:
        yield Breach(
            "inputRequests is empty, so a retry would only repeat the request.", "/result/inputRequests"
        )


@RULES.add(
    "asks-on-complete",
    "warning",
    about="A complete result holds inputRequests or requestState, which clients ignore there.",
    remedy='Set resultType to "input_required" if the client should retry, or leave these members out.',
    clause="basic/patterns/mrtr#inputrequiredresult",
)
def asks_on_complete(seen: SeenRound) -> Iterator[Breach]:
    got = seen.outcome
    # A task's status has inputRequests in a complete result.
    if got.status == "complete" and seen.lineage.call.method in CALL_METHODS:
        for name in [name for name in _INTERIM_MEMBERS if got.result.get(name)][:1]:
            yield Breach(f"The result is complete, so no client acts on its {name}.", f"/result/{name}")


@RULES.add(
    "interim-result-wrapped",
    "warning",
    about="An input_required result is inside the text or structured content of a complete one.",
    remedy="Return your SDK's InputRequiredResult itself, not a dictionary or text that looks like one.",
    clause="basic/patterns/mrtr#inputrequiredresult",
)
def interim_result_wrapped(seen: SeenRound) -> Iterator[Breach]:
    if seen.outcome.status != "complete" or seen.outcome.tool_failed:
        return
    result = seen.outcome.result
    sentence = "An input_required result is wrapped as content, so nobody is asked."
    for index, block in enumerate(as_list(result.get("content"))[:10]):
        text = as_text(as_object(block).get("text"))
        suspect = len(text) <= _LONGEST_TEXT and "input_required" in text
        if suspect and (_INTERIM_REPR.match(text) or _looks_interim(as_object(parse(text)))):
            yield Breach(sentence, f"/result/content/{index}/text")
            return
    if _looks_interim(as_object(result.get("structuredContent"))):
        yield Breach(sentence, "/result/structuredContent")


def _looks_interim(value: JsonObject) -> bool:
    layers = (value, as_object(value.get("result")))
    return any(
        layer.get(name) == "input_required" for layer in layers for name in ("resultType", "result_type")
    )


@RULES.add(
    "input-required-wrong-method",
    "error",
    about="A request other than tools/call, prompts/get or resources/read gets input_required.",
    remedy="Answer this method with a complete result or an error.",
    clause="basic/patterns/mrtr#supported-requests",
)
def input_required_wrong_method(seen: SeenRound) -> Iterator[Breach]:
    method = seen.lineage.call.method
    if _is_interim(seen.outcome.result) and method and method not in CALL_METHODS:
        yield Breach(f"{quoted(method)} cannot be answered with input_required.", "/result/resultType")


@RULES.add(
    "input-required-wrong-revision",
    "error",
    about="A client of an earlier revision gets input_required, which it does not know.",
    remedy=f"Before {MODERN}, ask with a request of the server's own, or name the revision that "
    "the tool needs.",
    clause="basic/versioning#backward-compatibility-with-initialization-based-versions",
)
def input_required_wrong_revision(seen: SeenRound) -> Iterator[Breach]:
    if _is_interim(seen.outcome.result) and seen.revision in REVISIONS[1:]:
        yield Breach(
            f"Revision {seen.revision} has no input_required, so its clients never retry.",
            "/result/resultType",
        )


@RULES.add(
    "state-not-string",
    "error",
    about="requestState is not a string.",
    remedy="Serialize the state into a string, or leave requestState out.",
    clause="basic/patterns/mrtr#inputrequiredresult",
)
def state_not_string(seen: SeenRound) -> Iterator[Breach]:
    state = seen.outcome.state
    if state is not ABSENT and not isinstance(state, str):
        yield Breach(f"requestState is a JSON {type_name(state)}, not a string.", "/result/requestState")


@RULES.add(
    "content-missing",
    "error",
    about="A complete result lacks its content, messages or contents array.",
    remedy="Give a tool's result content, a prompt's messages and a resource's contents, even if empty.",
    clause="server/tools#tool-result",
)
def content_missing(seen: SeenRound) -> Iterator[Breach]:
    name, _ = ENTRIES.get(seen.lineage.call.method, ("", None))
    if name and _is_final(seen) and not isinstance(seen.outcome.result.get(name), list):
        yield Breach(f"The result has no {name} array.", f"/result/{name}")


@RULES.add(
    "result-member-invalid",
    "error",
    about="A member of a result, such as isError or annotations, does not have the protocol's type.",
    remedy="Give the member its type. Leave out an optional member that has no value: do not send null.",
    clause="basic/index#schema",
)
def result_member_invalid(seen: SeenRound) -> Iterator[Breach]:
    result = seen.outcome.result
    if wanted := RESULTS.get(seen.lineage.call.method):
        for path, problem in mistyped(wanted, result) if result else ():
            yield Breach(f"In the result, {dotted(path)} {problem}.", pointer_to("result", *path))
    structured = result.get("structuredContent", {})
    if seen.revision in ("2025-06-18", "2025-11-25") and not isinstance(structured, dict):
        sentence = f"structuredContent is {quoted(structured)}, but on {seen.revision} it must be an object."
        yield Breach(sentence, "/result/structuredContent")


@RULES.add(
    "output-schema-broken",
    "error",
    about="A tool's structured content is missing, or breaks its outputSchema.",
    remedy="Return structuredContent that fits outputSchema, or set isError.",
    clause="server/tools#output-schema",
)
def output_schema_broken(seen: SeenRound) -> Iterator[Breach]:
    if (schema := _output_schema(seen)) is None:
        return
    if "structuredContent" not in seen.outcome.result:
        yield Breach("The tool has an outputSchema, but the result has no structuredContent.", "/result")
        return
    for problem in misfits(schema, seen.outcome.result["structuredContent"], with_formats=False) or ():
        place = pointer_to("result", "structuredContent", *problem.path)
        yield Breach(f"structuredContent breaks outputSchema ({clip(str(problem), 160).rstrip('.')}).", place)


@RULES.add(
    "output-format-unmet",
    "info",
    about="Structured content does not have the format that outputSchema names. That is only an annotation.",
    remedy="Some clients check formats, so give the value that format, or take format out of the schema.",
    clause="server/tools#output-schema",
)
def output_format_unmet(seen: SeenRound) -> Iterator[Breach]:
    schema, content = _output_schema(seen), seen.outcome.result.get("structuredContent", ABSENT)
    found = misfits(schema, content) if schema and content is not ABSENT else None
    for problem in found if found and misfits(schema, content, with_formats=False) == [] else ():
        place = pointer_to("result", "structuredContent", *problem.path)
        detail = clip(str(problem), 160).rstrip(".")
        yield Breach(f"structuredContent does not have a format that outputSchema names ({detail}).", place)


def _output_schema(seen: SeenRound) -> JsonObject | None:
    """Returns the outputSchema that this round's result must fit, or None if there is none."""
    call, got = seen.lineage.call, seen.outcome
    if call.method != "tools/call" or not _is_final(seen) or got.tool_failed or seen.before("2025-06-18"):
        return None
    entry = catalog(seen.connection).entry_for(call)
    return schema if entry and isinstance(schema := entry.definition.get("outputSchema"), dict) else None


def cache_hint_breaches(method: str, result: JsonObject) -> Iterator[Breach]:
    """Yields a breach if the result of a cacheable method lacks a valid ttlMs or cacheScope."""
    if method not in _CACHEABLE:
        return
    ttl = result.get("ttlMs", ABSENT)
    lacking = {
        "ttlMs": "" if is_number(ttl) and ttl >= 0 else "a ttlMs of 0 or more",
        "cacheScope": "" if result.get("cacheScope") in ("public", "private") else "a valid cacheScope",
    }
    if names := [name for name in lacking if lacking[name]]:
        wanted = " and ".join(lacking[name] for name in names)
        yield Breach(f"The result of {method} lacks {wanted}.", f"/result/{names[0]}")


@RULES.add(
    "cache-hints-missing",
    "error",
    about="A resource that was read, or another cacheable result, lacks a valid ttlMs or cacheScope.",
    remedy='Add ttlMs (0 or more) and cacheScope ("public" or "private") to the result.',
    clause="server/utilities/caching#cacheable-results",
)
def cache_hints_missing(seen: SeenRound) -> Iterator[Breach]:
    if seen.modern and _is_final(seen):
        yield from cache_hint_breaches(seen.lineage.call.method, seen.outcome.result)


@RULES.add(
    "stdout-noise",
    "error",
    about="A stdio server writes something other than messages to stdout.",
    remedy="Write logs to stderr, because every line on stdout must be a JSON-RPC message.",
    clause="basic/transports/stdio",
)
def stdout_noise(seen: SeenRound) -> Iterator[Breach]:
    if noise := next(filter(is_noise, seen.round.frames), None):
        yield Breach(f"The server wrote a line to stdout that is not a message: {clip(noise.text, 80)}")
