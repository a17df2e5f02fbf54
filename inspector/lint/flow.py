"""Rules on how rounds follow each other, and on the state that they carry."""

import re
from collections.abc import Iterator

from inspector.lint.rule import SERVER_REQUIREMENTS, Breach, Rules
from inspector.lint.subjects import (
    MOST_ENTRIES,
    Asked,
    SeenRound,
    holds_credential,
    is_masked,
    is_small,
    misfits,
    quoted,
    walk,
)
from inspector.protocol.model import Ask
from inspector.protocol.reading import outcome, sent
from inspector.protocol.state import decode
from inspector.protocol.wire.jsontext import JsonObject, as_object, is_number, same
from inspector.secrets.judging import names_credential

RULES = Rules[SeenRound]()

# The SDKs' clients retry this many times.
_USUAL_RETRIES = 10
_LONGEST_STATE = 200_000
_MORE = re.compile(r"(?i)(?<![a-z])(another|more|again|next|continue|keep going|anything else)")


def boxes_for_more(ask: Ask) -> list[str]:
    """Returns the boolean fields that, when ticked, ask for this form again, as in "Add another?"."""
    fields = {name: as_object(schema) for name, schema in ask.properties.items()}
    boxes = [name for name, field in fields.items() if field.get("type") == "boolean"]
    message = ask.message[:2000] if len(boxes) == 1 else ""
    return [name for name in boxes if _MORE.search(f"{name} {message}")]


def _repeated_forms(seen: SeenRound) -> Iterator[tuple[Asked, JsonObject]]:
    """Yields each form that the parent round asked word for word, with the answer that it got there."""
    parent = seen.conversation.parent(seen.round)
    if parent is None or seen.round.edits or seen.round.guessed:
        return
    responses = as_object(sent(seen.round).responses)
    earlier = {ask.key: ask for ask in outcome(parent).asks[:MOST_ENTRIES]}
    # A server may well ask everything again when another client left an answer out.
    if not earlier.keys() <= responses.keys():
        return
    for asked in seen.asks("form")[:10]:
        # Some SDKs number their keys, and a server's own requests have new ids.
        candidates = [earlier[asked.ask.key]] if asked.ask.key in earlier else earlier.values()
        alike = [ask for ask in candidates if ask.kind == "form" and ask.message == asked.ask.message]
        for ask in alike if alike and is_small(asked.ask.params) else ():
            if same(ask.schema, asked.ask.schema):
                yield asked, as_object(responses[ask.key])
                break


def _may_have_moved_on(seen: SeenRound) -> bool:
    """Says whether the state suggests that the call has made progress since the parent round.

    Unreadable state that is new may be a loop's next turn, or the old state sealed again. So it counts as
    progress unless both rounds sent the same answers.
    """
    parent = seen.conversation.parent(seen.round)
    assert parent
    before, now = outcome(parent).state, seen.outcome.state
    if same(before, now):
        return False
    if isinstance(now, str) and len(now) <= _LONGEST_STATE and decode(now).readable:
        return not same(decode(before).value, decode(now).value)
    answers = (list(as_object(sent(round).responses).values()) for round in (parent, seen.round))
    return not same(*answers)


@RULES.add(
    "asked-again-after-decline",
    "warning",
    about="The same form comes again right after it was declined.",
    remedy="End the call, or go on without the answer, when action is not accept.",
    clause="client/elicitation#response-actions",
)
def asked_again_after_decline(seen: SeenRound) -> Iterator[Breach]:
    for asked, answer in _repeated_forms(seen):
        if answer.get("action") == "decline":
            yield Breach(f"The form {asked.label} was declined, and is asked again.", asked.pointer)


@RULES.add(
    "asked-again-after-answer",
    "warning",
    about="The same form comes again right after a valid answer, and nothing shows that the call moves on.",
    remedy="Read the answer under the key that you asked with, or say in the message why it was refused.",
    clause=SERVER_REQUIREMENTS,
)
def asked_again_after_answer(seen: SeenRound) -> Iterator[Breach]:
    for asked, answer in _repeated_forms(seen):
        valid = (
            answer.get("action") == "accept" and misfits(asked.ask.schema, answer.get("content", {})) == []
        )
        # A server may insist on a box that was left unticked.
        unticked = any(value is False for value in as_object(answer.get("content")).values())
        if valid and not (unticked or boxes_for_more(asked.ask) or _may_have_moved_on(seen)):
            yield Breach(f"The form {asked.label} got a valid answer, and is asked again.", asked.pointer)


@RULES.add(
    "too-many-rounds",
    "warning",
    about=f"A call still needs input after {_USUAL_RETRIES} retries, where common clients stop.",
    remedy="Ask for several things in one round, and use a task for long work.",
    clause=SERVER_REQUIREMENTS,
)
def too_many_rounds(seen: SeenRound) -> Iterator[Breach]:
    got, past = seen.outcome, seen.lineage
    if got.waiting and not got.once and past.attempts == _USUAL_RETRIES + 1:
        yield Breach(
            f"The call still needs input after {_USUAL_RETRIES} retries, so common clients give up here.",
            "/result",
        )


@RULES.add(
    "state-holds-secret",
    "warning",
    about="requestState can be read, and seems to hold a credential.",
    remedy="Encrypt the state, as a signature hides nothing, or keep the secret on the server.",
    clause="client/elicitation#url-mode-elicitation-for-sensitive-data",
)
def state_holds_secret(seen: SeenRound) -> Iterator[Breach]:
    state = seen.outcome.state
    if not isinstance(state, str) or len(state) > _LONGEST_STATE:
        return
    decoded = decode(state)
    for path, value in walk(decoded.value):
        name = path[-1] if path and isinstance(path[-1], str) else ""
        named = (isinstance(value, str) or is_number(value)) and value != "" and names_credential(name)
        # A mask alone proves nothing, as any long setting of a server is masked.
        hidden = is_masked(value) and "[secret:Authorization" in value
        if named or hidden or (isinstance(value, str) and holds_credential(value)):
            what = f"a secret in {quoted(name)}" if name else "a credential"
            yield Breach(
                f"Any client can read requestState, and it seems to hold {what}.", "/result/requestState"
            )
            return
