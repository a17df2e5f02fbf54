"""Rules on the errors that the protocol defines."""

from collections.abc import Iterator

from inspector.lint.envelopes import head_of
from inspector.lint.rule import Breach, Rules
from inspector.lint.subjects import SeenRound
from inspector.protocol.revisions import (
    CALL_METHODS,
    HEADER_MISMATCH,
    METHOD_NOT_FOUND,
    MISSING_CAPABILITY,
    MODERN,
    OLD_NOT_FOUND,
    UNSUPPORTED_REVISION,
    URL_REQUIRED,
    status_for,
)
from inspector.protocol.wire.jsontext import as_object, is_number

RULES = Rules[SeenRound]()

_RETIRED = (URL_REQUIRED, OLD_NOT_FOUND)
_DEFINED = (HEADER_MISMATCH, MISSING_CAPABILITY, UNSUPPORTED_REVISION)


@RULES.add(
    "error-code-retired",
    "error",
    about=f"An error has the code -32042 or -32002, which {MODERN} forbids.",
    remedy="In place of -32042, return input_required with a URL ask; in place of -32002, use -32602.",
    clause="basic/index#error-codes",
)
def error_code_retired(seen: SeenRound) -> Iterator[Breach]:
    if seen.modern and (code := seen.outcome.error.get("code")) in _RETIRED:
        yield Breach(f"The error code {code} belongs to earlier revisions.", "/error/code")


@RULES.add(
    "capability-error-incomplete",
    "error",
    about="The error -32021 does not say which capabilities are missing.",
    remedy="Put them in data.requiredCapabilities, written as a client would declare them.",
    clause="basic/index#meta",
)
def capability_error_incomplete(seen: SeenRound) -> Iterator[Breach]:
    error = seen.outcome.error
    required = as_object(error.get("data")).get("requiredCapabilities")
    if seen.modern and error.get("code") == MISSING_CAPABILITY and not as_object(required):
        yield Breach("The error -32021 names no capability in requiredCapabilities.", "/error/data")


@RULES.add(
    "capability-error-status",
    "error",
    about="The error -32021 comes with an HTTP status other than 400.",
    remedy="Look at the client's capabilities before the response begins, and send this error with 400.",
    clause="basic/index#meta",
)
def capability_error_status(seen: SeenRound) -> Iterator[Breach]:
    if not seen.modern or seen.outcome.error.get("code") != MISSING_CAPABILITY:
        return
    # The last, because a redirect may come first.
    heads = (frame.http for frame in reversed(seen.round.frames) if frame.sender == "server")
    if (status := next((head.status for head in heads if head), 0)) not in (0, 400):
        yield Breach(f"The error -32021 came with HTTP {status}, not 400.", "/error/code")


@RULES.add(
    "error-code-reserved",
    "error",
    about=f"An error has an undefined code from -32020 to -32099, which {MODERN} keeps for itself.",
    remedy="Give your own errors codes outside the range from -32768 to -32000.",
    clause="basic/index#error-codes",
)
def error_code_reserved(seen: SeenRound) -> Iterator[Breach]:
    code = seen.outcome.error.get("code", 0)
    if seen.modern and is_number(code) and -32099 <= code <= -32020 and code not in _DEFINED + _RETIRED:
        yield Breach(f"The error code {code} is reserved for the specification.", "/error/code")


@RULES.add(
    "error-status",
    "error",
    about="The error -32020 or -32022 comes without HTTP 400, or that for an unknown method without 404.",
    remedy="Send -32020 and -32022 with HTTP 400, and -32601 with 404.",
    clause="basic/transports/streamable-http#protocol-version-header",
)
def error_status(seen: SeenRound) -> Iterator[Breach]:
    got, code = seen.outcome, seen.outcome.error.get("code")
    if not seen.modern or got.task or code not in (HEADER_MISMATCH, UNSUPPORTED_REVISION, METHOD_NOT_FOUND):
        return
    # Many handlers raise this for an unknown tool. The method itself was found, so no status is prescribed.
    if code == METHOD_NOT_FOUND and seen.lineage.call.method in CALL_METHODS:
        return
    if (head := head_of(got.reply, seen.round.frames)) and head.status != status_for(code):
        yield Breach(f"The error {code} came with HTTP {head.status}, not {status_for(code)}.", "/error/code")
