"""Rules on asks of every kind."""

from collections import Counter
from collections.abc import Iterator

from inspector.lint.members import ASKS, dotted, mistyped
from inspector.lint.rule import SERVER_REQUIREMENTS, Breach, Rules
from inspector.lint.subjects import SeenRound, pointer_to, quoted
from inspector.protocol.capabilities import declares, needed_by
from inspector.protocol.revisions import MODERN
from inspector.protocol.wire.jsontext import ABSENT, RepeatedKeys, as_object, type_name

RULES = Rules[SeenRound]()

_METHODS = ("elicitation/create", "sampling/createMessage", "roots/list")
_REQUIRED = {
    "form": {"message": "string", "requestedSchema": "object"},
    "url": {"message": "string", "url": "string"},
    "sampling": {"messages": "array", "maxTokens": "number"},
}


@RULES.add(
    "server-request",
    "error",
    about=f"The server sends a request of its own on {MODERN}.",
    remedy="Return input_required with the request in inputRequests, and read the answer from the retry.",
    clause="basic/patterns/mrtr",
)
def server_request(seen: SeenRound) -> Iterator[Breach]:
    for asked in seen.own_requests if seen.modern else ():
        yield Breach(
            f"The server sent {quoted(asked.ask.method)} as a request, which {MODERN} forbids.", "/method"
        )


@RULES.add(
    "ask-on-get-stream",
    "warning",
    about="A question for a call goes out on the GET stream, which some clients never open.",
    remedy="Tie it to its call, with related_request_id in Python or relatedRequestId in TypeScript.",
    clause="https://modelcontextprotocol.io/specification/2025-11-25/basic/transports"
    "#listening-for-messages-from-the-server",
)
def ask_on_get_stream(seen: SeenRound) -> Iterator[Breach]:
    for frame in seen.received:
        # Roots belong to the session, so the server may ask for them at any time.
        if frame.standalone and frame.message.get("method") in _METHODS[:2]:
            method = quoted(frame.message["method"])
            yield Breach(
                f"The server sent {method} on the GET stream, and not on that of its call.", "/method"
            )


@RULES.add(
    "input-requests-not-map",
    "error",
    about="inputRequests is not an object.",
    remedy="Make inputRequests an object with a key of your choice for each request, or leave it out.",
    clause="basic/patterns/mrtr#inputrequests",
)
def input_requests_not_map(seen: SeenRound) -> Iterator[Breach]:
    result = seen.outcome.result
    requests = result.get("inputRequests", {})
    if result.get("resultType") == "input_required" and not isinstance(requests, dict):
        yield Breach(f"inputRequests is a JSON {type_name(requests)}, not a map.", "/result/inputRequests")


@RULES.add(
    "ask-key-repeated",
    "error",
    about="inputRequests has the same key twice.",
    remedy="Give each ask a key of its own.",
    clause=SERVER_REQUIREMENTS,
)
def ask_key_repeated(seen: SeenRound) -> Iterator[Breach]:
    if isinstance(requests := seen.outcome.result.get("inputRequests"), RepeatedKeys):
        for key, count in Counter(key for key, _ in requests.pairs).items():
            if count > 1:
                sentence = (
                    f"The key {quoted(key)} is used {count} times, so only one of its asks is answered."
                )
                yield Breach(sentence, pointer_to("result", "inputRequests", key))


@RULES.add(
    "ask-method-illegal",
    "error",
    about="An entry of inputRequests is not an elicitation, sampling or roots request.",
    remedy="Write each entry as {method, params}, with elicitation/create, "
    "sampling/createMessage or roots/list.",
    clause=SERVER_REQUIREMENTS,
)
def ask_method_illegal(seen: SeenRound) -> Iterator[Breach]:
    for asked in seen.input_requests:
        if not asked.ask.method:
            yield Breach(f"The ask {asked.label} has no method.", asked.pointer)
        elif asked.ask.method not in _METHODS:
            yield Breach(
                f"The ask {asked.label} has the method {quoted(asked.ask.method)}.", f"{asked.pointer}/method"
            )


@RULES.add(
    "ask-params-invalid",
    "error",
    about="An ask lacks a required parameter, or has one of the wrong type.",
    remedy="Give a form message and requestedSchema, a URL ask message and url, and sampling "
    "messages and maxTokens.",
    clause="basic/patterns/mrtr#inputrequests",
)
def ask_params_invalid(seen: SeenRound) -> Iterator[Breach]:
    for asked in seen.asks(*_REQUIRED, "roots"):
        if not isinstance(as_object(asked.written).get("params", {}), dict):
            yield Breach(f"The params of the ask {asked.label} are not an object.", asked.at())
            continue
        required = _REQUIRED.get(asked.ask.kind, {})
        if asked.ask.kind == "url" and seen.revision == "2025-11-25":
            required = required | {"elicitationId": "string"}
        for name, kind in required.items():
            if type_name(asked.ask.params.get(name, ABSENT)) != kind:
                yield Breach(f"The ask {asked.label} has no {name} {kind}.", asked.at(name))
        for path, problem in mistyped(ASKS[asked.ask.method], asked.ask.params):
            yield Breach(f"In the ask {asked.label}, {dotted(path)} {problem}.", asked.at(*path))


@RULES.add(
    "elicitation-mode-unknown",
    "error",
    about="An elicitation's mode is neither form nor url.",
    remedy='Set mode to "form" or "url", or leave it out for a form.',
    clause="client/elicitation#elicitation-requests",
)
def elicitation_mode_unknown(seen: SeenRound) -> Iterator[Breach]:
    for asked in seen.asks("unknown"):
        if asked.ask.method == "elicitation/create":
            yield Breach(
                f"The mode of the ask {asked.label} is {quoted(asked.ask.params['mode'])}.", asked.at("mode")
            )


@RULES.add(
    "capability-undeclared",
    "error",
    about="An ask needs a capability or a mode that the client did not declare.",
    remedy="Look at the client's capabilities first, and do without the answer or fail (with "
    f"-32021 on {MODERN}).",
    clause=SERVER_REQUIREMENTS,
)
def capability_undeclared(seen: SeenRound) -> Iterator[Breach]:
    for asked in seen.asks():
        if (declared := seen.capabilities) is None:
            return
        for need in [need for need in needed_by(asked.ask) if not declares(declared, need)][:1]:
            yield Breach(
                f"The ask {asked.label} needs {need}, which the client did not declare.", asked.pointer
            )


@RULES.add(
    "elicitation-leftover",
    "warning",
    about=f"elicitationId or notifications/elicitation/complete is used on {MODERN}, which removed them.",
    remedy="Keep your own id in requestState, and look whether the user has finished when the "
    "client retries.",
    clause="client/elicitation#url-mode-elicitation-requests",
)
def elicitation_leftover(seen: SeenRound) -> Iterator[Breach]:
    if not seen.modern:
        return
    for asked in seen.asks("url", "form"):
        if "elicitationId" in asked.ask.params:
            yield Breach(f"The ask {asked.label} has a leftover elicitationId.", asked.at("elicitationId"))
    if any(frame.message.get("method") == "notifications/elicitation/complete" for frame in seen.received):
        yield Breach("The server sent notifications/elicitation/complete, which clients ignore.", "/method")
