"""Plain explanations of the errors that the SDKs give. They are matched by the SDKs' own words."""

import re
from collections.abc import Iterator

from inspector.lint.rule import Breach, Rules
from inspector.lint.subjects import SeenRound
from inspector.protocol.capabilities import SWITCHES, declares
from inspector.protocol.revisions import LEGACY, MISSING_CAPABILITY, MODERN
from inspector.protocol.wire.jsontext import as_list, as_object, as_text

RULES = Rules[SeenRound]()

_ERAS = "basic/versioning#backward-compatibility-with-initialization-based-versions"
_CANNOT_ASK = re.compile(
    r"no back-channel for server-initiated|server-initiated requests is unavailable"
    r"|the server is stateless and the client does not support MRTR"
)
_HIDDEN_EXCEPTION = re.compile(r"An error occurred(?: invoking '[^']*')?\.")


def _error_text(seen: SeenRound) -> tuple[str, str]:
    """Returns the start of the text of a round's error or failed tool, and the pointer to it."""
    got = seen.outcome
    if got.tool_failed:
        block = as_object(next(iter(as_list(got.result.get("content"))), None))
        return as_text(block.get("text"))[:1000], "/result/content/0/text"
    return as_text(got.error.get("message"))[:1000], "/error/message"


@RULES.add(
    "sdk-asks-mid-call",
    "info",
    about=f"A tool on FastMCP or the Python SDK asks in mid-call, as with ctx.elicit(), on {MODERN}.",
    remedy=f"Return an InputRequiredResult instead, or pin the revision (--protocol {LEGACY[0]}) "
    "to run the tool as it is.",
    clause="basic/patterns/mrtr#basic-workflow",
)
def asks_mid_call(seen: SeenRound) -> Iterator[Breach]:
    text, pointer = _error_text(seen)
    if seen.modern and _CANNOT_ASK.search(text):
        yield Breach(
            f"The tool asks in mid-call, as ctx.elicit() does, which {MODERN} has no way to do.", pointer
        )


@RULES.add(
    "sdk-stateless-cannot-ask",
    "info",
    about="A stateless server cannot ask a client of an earlier revision.",
    remedy="Serve with sessions and streamed replies, or ask in rounds and pin the revision "
    f"(--protocol {MODERN}).",
    clause=_ERAS,
)
def stateless_cannot_ask(seen: SeenRound) -> Iterator[Breach]:
    text, pointer = _error_text(seen)
    if seen.before(MODERN) and _CANNOT_ASK.search(text):
        yield Breach(
            f"On {seen.revision} an ask needs a session and a stream, and this server lacks one.", pointer
        )


@RULES.add(
    "sdk-rounds-on-legacy",
    "info",
    about="A tool on FastMCP or the Python SDK returns hand-written rounds to an older client.",
    remedy=f"Pin the revision (--protocol {MODERN}), or ask earlier clients with ctx.elicit() or "
    "the mcp package's Resolve.",
    clause=_ERAS,
)
def rounds_on_legacy(seen: SeenRound) -> Iterator[Breach]:
    text, pointer = _error_text(seen)
    if not seen.before(MODERN):
        return
    if "returned an InputRequiredResult" in text:
        yield Breach(
            f"The tool returned an InputRequiredResult, which {seen.revision} does not have.", pointer
        )
    elif text == "Handler returned an invalid result":
        yield Breach(
            f"The tool probably returned an InputRequiredResult, which {seen.revision} does not have.",
            pointer,
        )


@RULES.add(
    "sdk-exception-hidden",
    "info",
    about="A handler on the C# SDK threw an exception. The SDK replies without its message.",
    remedy="Read the server's log, or throw McpException, whose message is sent. On a stateless server, "
    "ElicitAsync always throws: use InputRequiredException there.",
    clause="server/tools#error-handling",
)
def exception_hidden(seen: SeenRound) -> Iterator[Breach]:
    text, pointer = _error_text(seen)
    if _HIDDEN_EXCEPTION.fullmatch(text):
        yield Breach(
            "The handler threw an exception. The C# SDK sends this text in place of its message.", pointer
        )


@RULES.add(
    "sdk-bridge-limit",
    "info",
    about="The C# SDK cannot bridge a state-only round, or more than 10 rounds, to an earlier revision.",
    remedy=f"Pin the revision (--protocol {MODERN}), or give earlier clients a shorter way.",
    clause=_ERAS,
)
def bridge_limit(seen: SeenRound) -> Iterator[Breach]:
    text, pointer = _error_text(seen)
    if "incomplete result without input requests" in text:
        yield Breach("The tool returned state and no ask, which an earlier revision cannot carry.", pointer)
    elif text.startswith("MRTR-native tool exceeded"):
        yield Breach("The tool needs more rounds than the SDK bridges to an earlier revision.", pointer)


@RULES.add(
    "sdk-task-cannot-ask",
    "info",
    about="With WithTasks, the C# SDK runs a tool as a task, where InputRequiredException does not work.",
    remedy="Switch the capability tasks off in the server's settings to run the tool as it is, "
    "or ask with ElicitAsync.",
    clause="basic/patterns/mrtr#basic-workflow",
)
def task_cannot_ask(seen: SeenRound) -> Iterator[Breach]:
    text, pointer = _error_text(seen)
    if text.startswith("MRTR and tasks cannot be composed"):
        yield Breach("The client declared tasks, so the tool ran as a task, and could not ask.", pointer)


@RULES.add(
    "capability-required",
    "info",
    about="The server refuses the call with -32021, as it should when it needs an undeclared capability.",
    remedy="Switch the capability on in the server's settings, and call again.",
    clause="basic/index#meta",
)
def capability_required(seen: SeenRound) -> Iterator[Breach]:
    error = seen.outcome.error
    required = as_object(as_object(error.get("data")).get("requiredCapabilities"))
    if error.get("code") == MISSING_CAPABILITY:
        declared = seen.capabilities or {}
        if names := [name for name in SWITCHES if declares(required, name) and not declares(declared, name)]:
            sentence = f"The server needs {' and '.join(names)}, which the client did not declare."
            yield Breach(sentence, "/error/data/requiredCapabilities")
