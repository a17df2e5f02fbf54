"""Rules on the result of a round."""

from collections.abc import Iterator

from inspector.protocol.reading import is_noise
from inspector.protocol.revisions import MODERN
from inspector.protocol.summary import clip
from inspector.rules.rule import Breach, rule
from inspector.rules.subjects import Exchange
from inspector.wire.jsontext import ABSENT, type_name


@rule(
    "result-type-missing",
    "error",
    about="A result has no resultType.",
    remedy='Set resultType to "complete" or "input_required" in every result.',
    clause="basic/index#result-responses",
)
def result_type_missing(seen: Exchange) -> Iterator[Breach]:
    got = seen.outcome
    if seen.connection.revision == MODERN and got.status == "complete" and "resultType" not in got.result:
        yield Breach("The result has no resultType, so it counts as complete.", "/result")


@rule(
    "state-not-string",
    "error",
    about="requestState is not a string.",
    remedy="Serialize the state into a string, or leave requestState out.",
    clause="basic/patterns/mrtr#inputrequiredresult",
)
def state_not_string(seen: Exchange) -> Iterator[Breach]:
    state = seen.outcome.state
    if state is not ABSENT and not isinstance(state, str):
        yield Breach(f"requestState is a JSON {type_name(state)}, not a string.", "/result/requestState")


@rule(
    "stdout-noise",
    "error",
    about="A stdio server writes something other than messages to stdout.",
    remedy="Write logs to stderr. On stdout, every line must be a JSON-RPC message.",
    clause="basic/transports/stdio",
)
def stdout_noise(seen: Exchange) -> Iterator[Breach]:
    if noise := next(filter(is_noise, seen.round.frames), None):
        yield Breach(f"The server wrote a line to stdout that is not a message: {clip(noise.text, 80)}")


RULES = (result_type_missing, state_not_string, stdout_noise)
