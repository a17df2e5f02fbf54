"""Rules on the errors that the protocol defines."""

from collections.abc import Iterator

from inspector.lint.rule import Breach, Rules
from inspector.lint.subjects import SeenRound
from inspector.protocol.revisions import MISSING_CAPABILITY, MODERN
from inspector.protocol.wire.jsontext import as_object

RULES = Rules[SeenRound]()


@RULES.add(
    "error-code-retired",
    "error",
    about=f"An error has the code -32042 or -32002, which {MODERN} forbids.",
    remedy="In place of -32042, return input_required with a URL ask; in place of -32002, use -32602.",
    clause="basic/index#error-codes",
)
def error_code_retired(seen: SeenRound) -> Iterator[Breach]:
    if seen.modern and (code := seen.outcome.error.get("code")) in (-32042, -32002):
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
