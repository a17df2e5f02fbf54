"""Tells a server's crash from a refusal that its author meant. Check, Explore and Replay all go by this."""

import re

from inspector.protocol.model import Round
from inspector.protocol.negotiation import last_status
from inspector.protocol.reading import outcome
from inspector.protocol.revisions import INTERNAL_ERROR
from inspector.protocol.summary import reply_text

# An SDK turns an exception into a tool error. These are the ones that no author wrote on purpose.
_CRASH = re.compile(
    r"\b(KeyError|TypeError|AttributeError|IndexError|NoneType|Traceback|NullReferenceException)\b"
    r"|Cannot read propert|is not a function|^Error (executing|calling) tool \S+$"
    r"|^An error occurred invoking '[^']+'\.$"
)
_DELIBERATE = re.compile(r"(?i)declin|cancel|refus|reject|denied|verif|signature|expired")


def refused(round: Round) -> bool:
    return outcome(round).status in ("error", "malformed") or outcome(round).tool_failed


def crashed(round: Round) -> bool:
    got = outcome(round)
    # A good result with a wrong status is lint's finding.
    answered = got.status in ("complete", "input_required") and not got.tool_failed
    broke = got.failure == "closed" or (last_status(round.frames) >= 500 and not answered)
    in_error = got.error.get("code") in (INTERNAL_ERROR, 0)
    return broke or in_error or (refused(round) and _CRASH.search(reply_text(round)[:2000]) is not None)


def deliberate(round: Round) -> bool:
    """Whether an internal error reads like a refusal that merely has the wrong code."""
    message = reply_text(round)[:2000]
    return (
        outcome(round).status == "error" and bool(_DELIBERATE.search(message)) and not _CRASH.search(message)
    )
