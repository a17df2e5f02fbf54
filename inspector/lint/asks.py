"""Rules on asks of every kind."""

from collections import Counter
from collections.abc import Iterator

from inspector.lint.rule import SERVER_REQUIREMENTS, Breach, rule
from inspector.lint.subjects import SeenRound, pointer_to, quoted
from inspector.protocol.capabilities import declares, needed_by
from inspector.protocol.revisions import MODERN
from inspector.protocol.wire.jsontext import ABSENT, RepeatedKeys, as_object, type_name

_METHODS = ("elicitation/create", "sampling/createMessage", "roots/list")
_REQUIRED = {
    "form": {"message": "string", "requestedSchema": "object"},
    "url": {"message": "string", "url": "string"},
    "sampling": {"messages": "array", "maxTokens": "number"},
}


@rule(
    "server-request",
    "error",
    about=f"The server sends a request of its own on {MODERN}.",
    remedy="Return input_required with the request in inputRequests, and read the answer from the retry.",
    clause="basic/patterns/mrtr",
)
def server_request(seen: SeenRound) -> Iterator[Breach]:
    for each in seen.own_requests if seen.modern else ():
        yield Breach(
            f"The server sent {quoted(each.ask.method)} as a request, which {MODERN} forbids.", "/method"
        )


@rule(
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


@rule(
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


@rule(
    "ask-method-illegal",
    "error",
    about="An entry of inputRequests is not an elicitation, sampling or roots request.",
    remedy="Write each entry as {method, params}, with elicitation/create, "
    "sampling/createMessage or roots/list.",
    clause=SERVER_REQUIREMENTS,
)
def ask_method_illegal(seen: SeenRound) -> Iterator[Breach]:
    for each in seen.input_requests:
        if not each.ask.method:
            yield Breach(f"The ask {each.label} has no method.", each.pointer)
        elif each.ask.method not in _METHODS:
            yield Breach(
                f"The ask {each.label} has the method {quoted(each.ask.method)}.", f"{each.pointer}/method"
            )


@rule(
    "ask-params-invalid",
    "error",
    about="An ask lacks a required parameter, or has one of the wrong type.",
    remedy="Give a form message and requestedSchema, a URL ask message and url, and sampling "
    "messages and maxTokens.",
    clause="basic/patterns/mrtr#inputrequests",
)
def ask_params_invalid(seen: SeenRound) -> Iterator[Breach]:
    for each in seen.asks(*_REQUIRED, "roots"):
        if not isinstance(as_object(each.written).get("params", {}), dict):
            yield Breach(f"The params of the ask {each.label} are not an object.", each.at())
            continue
        required = _REQUIRED.get(each.ask.kind, {})
        if each.ask.kind == "url" and seen.revision == "2025-11-25":
            required = required | {"elicitationId": "string"}
        for name, kind in required.items():
            if type_name(each.ask.params.get(name, ABSENT)) != kind:
                yield Breach(f"The ask {each.label} has no {name} {kind}.", each.at(name))


@rule(
    "elicitation-mode-unknown",
    "error",
    about="An elicitation's mode is neither form nor url.",
    remedy='Set mode to "form" or "url", or leave it out for a form.',
    clause="client/elicitation#elicitation-requests",
)
def elicitation_mode_unknown(seen: SeenRound) -> Iterator[Breach]:
    for each in seen.asks("unknown"):
        if each.ask.method == "elicitation/create":
            yield Breach(
                f"The mode of the ask {each.label} is {quoted(each.ask.params['mode'])}.", each.at("mode")
            )


@rule(
    "capability-undeclared",
    "error",
    about="An ask needs a capability or a mode that the client did not declare.",
    remedy="Look at the client's capabilities first, and do without the answer or fail (with "
    f"-32021 on {MODERN}).",
    clause=SERVER_REQUIREMENTS,
)
def capability_undeclared(seen: SeenRound) -> Iterator[Breach]:
    for each in seen.asks():
        if (declared := seen.capabilities) is None:
            return
        for need in [need for need in needed_by(each.ask) if not declares(declared, need)][:1]:
            yield Breach(
                f"The ask {each.label} needs {need}, which the client did not declare.", each.pointer
            )


@rule(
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
    for each in seen.asks("url", "form"):
        if "elicitationId" in each.ask.params:
            yield Breach(f"The ask {each.label} has a leftover elicitationId.", each.at("elicitationId"))
    if any(message.get("method") == "notifications/elicitation/complete" for message in seen.messages):
        yield Breach("The server sent notifications/elicitation/complete, which clients ignore.", "/method")


RULES = (
    server_request,
    input_requests_not_map,
    ask_key_repeated,
    ask_method_illegal,
    ask_params_invalid,
    elicitation_mode_unknown,
    capability_undeclared,
    elicitation_leftover,
)
