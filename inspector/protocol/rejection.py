"""Tells a crash from a refusal, and names the likely cause when a server refuses a retry.

Servers give one reply for tampering, expiry, a restart and changed arguments, on purpose. The
inspector knows the state's age and what was edited, so it can tell them apart.
"""

import re

from inspector.protocol import revisions
from inspector.protocol.model import (
    Connection,
    Conversation,
    HeadersEdit,
    PreconditionEdit,
    Round,
    ServerEdit,
)
from inspector.protocol.negotiation import last_status
from inspector.protocol.reading import outcome, sent
from inspector.protocol.revisions import INTERNAL_ERROR
from inspector.protocol.state import has_new_seal
from inspector.protocol.summary import reply_text
from inspector.protocol.wire.jsontext import ABSENT, as_object, dump, same

# Crashes and refusals. Check, Explore and Replay all judge by these.

# An SDK turns an exception into a tool error. These are the ones that no author wrote on purpose.
_CRASH = re.compile(
    r"\b(KeyError|TypeError|AttributeError|IndexError|NoneType|Traceback|NullReferenceException)\b"
    r"|Cannot read propert|is not a function|^Error (executing|calling) tool \S+$"
    r"|^An error occurred invoking '[^']+'\.$"
)
_DELIBERATE = re.compile(r"(?i)declin|cancel|refus|reject|denied|verif|signature|expired")


def refused(round: Round) -> bool:
    """Says whether a round ended in an error, a tool error or a malformed reply."""
    return outcome(round).status in ("error", "malformed") or outcome(round).tool_failed


def crashed(round: Round) -> bool:
    """Says whether a round ended in a failure that the server's author did not intend."""
    got = outcome(round)
    # A good result with a wrong status is lint's finding.
    answered = got.status in ("complete", "input_required") and not got.tool_failed
    broke = got.failure == "closed" or (last_status(round.frames) >= 500 and not answered)
    in_error = got.error.get("code") in (INTERNAL_ERROR, 0)
    return broke or in_error or (refused(round) and _CRASH.search(reply_text(round)[:2000]) is not None)


def deliberate(round: Round) -> bool:
    """Says whether an internal error reads like a refusal that merely has the wrong code."""
    message = reply_text(round)[:2000]
    return (
        outcome(round).status == "error" and bool(_DELIBERATE.search(message)) and not _CRASH.search(message)
    )


# Why a retry was refused.

# The SDKs' default.
_USUAL_LIFETIME_SECONDS = 600
_NAMES_STATE = re.compile(r"request.?state", re.IGNORECASE)
_FAULT = r"(bad|invalid|expired|stale|unknown|unreadable|corrupt|tampered|signature|verif|decod|decrypt)"
_BLAMES_STATE = re.compile(
    rf"\b{_FAULT}[\w ]{{0,20}}\bstate\b|\bstate\b[\w ]{{0,20}}\b{_FAULT}", re.IGNORECASE
)
_ONLY_EXPIRED = re.compile(r"\bexpired\b", re.IGNORECASE)
# A server gives these before it looks at the state.
_OTHER_CAUSES = (
    revisions.PARSE_ERROR,
    revisions.INVALID_REQUEST,
    revisions.METHOD_NOT_FOUND,
    revisions.HEADER_MISMATCH,
    revisions.MISSING_CAPABILITY,
    revisions.UNSUPPORTED_REVISION,
)


def likely_cause(conversation: Conversation, round: Round) -> str:
    """Explains why the server probably rejected this round's `requestState`. Empty if it did not."""
    parent, got = conversation.parent(round), outcome(round)
    if parent is None or not (got.status == "error" or got.tool_failed):
        return ""
    issued, request = outcome(parent).state, sent(round)
    edited = not same(request.state, issued)
    named = as_object(got.error.get("data")).get("reason") == "invalid_request_state"
    mentioned = issued is not ABSENT and _is_about_state(round)
    if not (named or mentioned or (edited and got.error.get("code") not in _OTHER_CAUSES)):
        return ""
    if edited:
        change = "left out" if request.state is ABSENT else "edited"
        if not (named or mentioned):
            return f"The state was {change}, which probably caused this error."
        if has_new_seal(issued, request.state):
            return (
                "The state was edited and sealed again, or is from another call. Its expiry and its binding "
                "to the request and the user still hold, and the server must still have the same key."
            )
        return f"The state was {change}. A server that protects its state accepts only the value it issued."
    if not same(request.call.params, sent(parent).call.params):
        return "The arguments were changed. This state is probably bound to the arguments it was issued for."
    if round.edit(ServerEdit):
        return "It went to another server, which probably does not share the key that sealed this state."
    if round.edit(HeadersEdit):
        return "The headers were changed. This state may be bound to the identity it was issued to."
    age = (round.frames[0].at - parent.frames[-1].at).total_seconds()
    expired = _ONLY_EXPIRED.search(reply := reply_text(round)[:500]) and " or " not in reply
    before, after = conversation.connection(parent), conversation.connection(round)
    if before.client and after.transport == "stdio" and not after.client and not expired:
        return (
            "Another process issued this state: the one that the recorded client used. "
            "By default, the SDKs seal state with a key that only one process has."
        )
    if _other_process(before, after) and not expired:
        if PreconditionEdit("second instance") in round.edits:
            return "It went to a second process, which probably lacks the key that sealed this state."
        return (
            "The server was restarted after it issued this state. "
            "By default, the SDKs seal state with a key that ends with the process."
        )
    if age >= _USUAL_LIFETIME_SECONDS:
        return (
            f"The state was {_age_text(age)} old and has probably expired. The SDKs keep it for 10 minutes."
        )
    if expired:
        return f"The state was {_age_text(age)} old, which is too old for this server."
    if _token_sent(round) != _token_sent(parent):
        return (
            "This state is from before the sign-in or its renewal. A server may bind state to the user and "
            "the OAuth client. If neither changed, the server probably restarted and lost its key."
        )
    used = any(
        other.status in ("complete", "input_required") and not other.tool_failed
        for other in (outcome(sibling) for sibling in conversation.children(parent.id) if not sibling.edits)
    )
    return (
        f"Nothing was edited and the state was only {_age_text(age)} old, so the server probably restarted "
        f"and lost its key. Or its state expires early{', or works only once' if used else ''}."
    )


def state_was_dead(conversation: Conversation, round: Round) -> bool:
    """Says whether a correct retry had its state refused, as after expiry or a restart.

    That shows only that the retry came too late, and says nothing of the tool.
    """
    parent, request = conversation.parent(round), sent(round)
    if parent is None or round.edits or not likely_cause(conversation, round):
        return False
    return same(request.state, outcome(parent).state) and same(request.call.params, sent(parent).call.params)


def _is_about_state(round: Round) -> bool:
    """Says whether a refusal blames `requestState`, and not a field called “state”, as in an address."""
    reply, request = reply_text(round)[:500], sent(round)
    own_field = '"state":' in dump([request.call.params, as_object(request.responses)])
    return bool(_NAMES_STATE.search(reply) or (_BLAMES_STATE.search(reply) and not own_field))


def _other_process(before: Connection, after: Connection) -> bool:
    """Says whether two stdio connections are to different processes.

    Changed lists make a new connection record too, but each process is greeted only once.
    """
    ours = all(
        connection.transport == "stdio" and connection.frames and not connection.client
        for connection in (before, after)
    )
    return ours and before.frames[0].at != after.frames[0].at


def _token_sent(round: Round) -> str:
    """Returns the round's Authorization header. It is masked, but each token has its own mark."""
    heads = (frame.http for frame in reversed(round.frames) if frame.sender == "client" and frame.http)
    return next((head.header("authorization") for head in heads), "")


def _age_text(seconds: float) -> str:
    units = (("days", 86400), ("hours", 3600), ("minutes", 60))
    name, size = next(((name, size) for name, size in units if seconds >= 2 * size), ("seconds", 1))
    return f"{seconds / size:.0f} {name}" if seconds >= 2 else "a second"
