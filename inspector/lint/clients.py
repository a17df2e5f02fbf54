"""Rules on the retries that another client sent. The inspector's own edits are deliberate, and exempt."""

from collections.abc import Callable, Iterator

from inspector.lint.rule import Breach, Check, Rules
from inspector.lint.subjects import MOST_ENTRIES, SeenRound, pointer_to, quoted
from inspector.protocol.model import Round
from inspector.protocol.reading import outcome, sent
from inspector.protocol.wire.jsontext import ABSENT, as_object, dump, same
from inspector.schema.answers import answer_problems
from inspector.secrets.marks import has_mark
from inspector.strings import shared_length

RULES = Rules[SeenRound]()

_CLAUSE = "basic/patterns/mrtr#client-requirements-basic-workflow"
_STATE = "/params/requestState"
_EARLIER_ROUNDS = 10


def _of_a_retry(check: Callable[[SeenRound, Round], Iterator[Breach]]) -> Check[SeenRound]:
    """Makes a check apply only to another client's retries, and passes it the round that is retried."""

    def checked(seen: SeenRound) -> Iterator[Breach]:
        if seen.connection.client and (parent := seen.conversation.parent(seen.round)):
            yield from check(seen, parent)

    return checked


@RULES.add(
    "client-state-changed",
    "error",
    about="The client's retry has other state than the server gave.",
    remedy="Send requestState back exactly as it came, without parsing it.",
    clause=_CLAUSE,
)
@_of_a_retry
def state_changed(seen: SeenRound, parent: Round) -> Iterator[Breach]:
    issued, echoed = outcome(parent).state, sent(seen.round).state
    if ABSENT not in (issued, echoed) and not same(issued, echoed):
        if isinstance(issued, str) and isinstance(echoed, str):
            shared = shared_length(issued, echoed)
            start = max(shared - 10, 0)
            issued, echoed = (("…" if start else "") + state[start:] for state in (issued, echoed))
        yield Breach(
            f"The client seems to have changed requestState from {quoted(issued)} to {quoted(echoed)}.",
            _STATE,
        )


@RULES.add(
    "client-state-dropped",
    "error",
    about="The client's retry lacks the state that the server gave.",
    remedy="Put the latest requestState into the retry, beside inputResponses.",
    clause=_CLAUSE,
)
@_of_a_retry
def state_dropped(seen: SeenRound, parent: Round) -> Iterator[Breach]:
    if outcome(parent).state is not ABSENT and sent(seen.round).state is ABSENT:
        yield Breach("The client left requestState out of its retry.", "/params")


@RULES.add(
    "client-state-invented",
    "error",
    about="The client's retry has state, although the server gave none.",
    remedy="Leave requestState out when the latest result has none.",
    clause=_CLAUSE,
)
@_of_a_retry
def state_invented(seen: SeenRound, parent: Round) -> Iterator[Breach]:
    if outcome(parent).state is ABSENT and sent(seen.round).state is not ABSENT:
        yield Breach("The client sent a requestState that the server did not give.", _STATE)


@RULES.add(
    "client-state-unknown",
    "warning",
    about="A call begins with state. It is invented, from another call, or older than the recording.",
    remedy="Use requestState only in the retry of the request that got it.",
    clause=_CLAUSE,
)
def state_unknown(seen: SeenRound) -> Iterator[Breach]:
    if seen.connection.client and seen.round.parent_id is None and sent(seen.round).state is not ABSENT:
        yield Breach("The client sent a requestState that no recorded round of this call gave.", _STATE)


@RULES.add(
    "client-id-reused",
    "error",
    about="The client's retry has the id of an earlier round.",
    remedy="Give every retry a new id: it is a request of its own.",
    clause=_CLAUSE,
)
@_of_a_retry
def id_reused(seen: SeenRound, parent: Round) -> Iterator[Breach]:
    request_id, below = sent(seen.round).id, seen.round
    for _ in range(_EARLIER_ROUNDS):
        # Beyond a guessed link, the earlier request may be another client's.
        if request_id is ABSENT or below.guessed or (above := seen.conversation.parent(below)) is None:
            return
        if same(sent(above).id, request_id):
            yield Breach(f"The client used the id {quoted(request_id)} again.", "/id")
            return
        below = above


@RULES.add(
    "client-ask-unanswered",
    "error",
    about="The client retries without an answer for each ask.",
    remedy="Answer every key of inputRequests. If the user refuses, send a decline or a cancel.",
    clause=_CLAUSE,
)
@_of_a_retry
def ask_unanswered(seen: SeenRound, parent: Round) -> Iterator[Breach]:
    request = sent(seen.round)
    # A server's own request may get an error, or its response later.
    for ask in () if request.replies else outcome(parent).asks[:MOST_ENTRIES]:
        if ask.key not in as_object(request.responses):
            yield Breach(f"The client did not answer {quoted(ask.key)}.", "/params/inputResponses")


@RULES.add(
    "client-answer-invalid",
    "warning",
    about="The client's answer does not fit what was asked.",
    remedy="Validate each answer against its request and its requestedSchema before sending it.",
    clause="client/elicitation#form-mode-security",
)
@_of_a_retry
def answer_invalid(seen: SeenRound, parent: Round) -> Iterator[Breach]:
    request = sent(seen.round)
    for ask in outcome(parent).asks[:MOST_ENTRIES]:
        response = as_object(request.responses).get(ask.key, ABSENT)
        if response is ABSENT or has_mark(dump(response)):
            continue
        lead = ("result",) if request.replies else ("params", "inputResponses", ask.key)
        if problem := next((found for found in answer_problems(ask, response) if not found.unchecked), None):
            sentence = f"The client's answer to {quoted(ask.key)} does not fit. {problem}"
            yield Breach(sentence, pointer_to(*lead, *problem.path))


@RULES.add(
    "client-arguments-changed",
    "warning",
    about="The client's retry has other arguments than the call that it retries.",
    remedy="Repeat the original params, and add only inputResponses and requestState.",
    clause=_CLAUSE,
)
@_of_a_retry
def arguments_changed(seen: SeenRound, parent: Round) -> Iterator[Breach]:
    before, now = sent(parent), sent(seen.round)
    if not (now.replies or same(before.call.arguments or {}, now.call.arguments or {})):
        yield Breach("The client changed the arguments in its retry.", "/params/arguments")
