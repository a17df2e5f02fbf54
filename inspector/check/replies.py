"""What a reply amounts to, read without knowing the try."""

import re

from inspector.check.report import Compatibility
from inspector.protocol.crashes import crashed, refused
from inspector.protocol.model import Ask, Branch, Round
from inspector.protocol.negotiation import last_status
from inspector.protocol.reading import outcome
from inspector.protocol.revisions import LEGACY, REVISIONS
from inspector.protocol.summary import clip, reply_text, result_text
from inspector.protocol.wire.jsontext import ABSENT, Json, as_object, same

_OBJECTION = re.compile(
    r"(?i)\b(invalid|error|must|expected|expired|unknown|unexpected|cannot|refused|rejected|denied|failed"
    r"|missing|bad|not|nothing|\w+n['’]t)\b(?!-)"
)
_ID_OR_TIME = re.compile(r"(?i)\b(?=[a-f-]*\d)[0-9a-f-]{8,}(T[\d:.+Z-]+)?|\d\d:\d\d:[\d.]+")
# What a language prints for a value that is not there. Only the first kind is never meant.
_HOLE = re.compile(r"\b(undefined|NaN)\b|\[object Object\]")
_NULL = re.compile(r"\b(None|null|nil)\b")
_NOD = re.compile(r"(?i)(done|ok(ay)?|thanks|thank you|noted|received)[.!]?")
_ID_OR_NUMBER = re.compile(r"[\w-]*\d[\w-]*")
# A UUID, hex, or a code that mixes digits with letters. Not the counter of `step2`.
_ID_IN_KEY = re.compile(
    r"(?i)[0-9a-f]{8}(?:-[0-9a-f]{4,12}){4}"
    r"|(?<![a-z0-9])(?:[0-9a-f]{6,}|(?=[a-z0-9]*\d[a-z])[a-z0-9]{8,})(?![a-z0-9])"
)
_GUIDANCE = re.compile(
    rf"(?i){'|'.join(REVISIONS)}|\b(?:resend|upgrade|call again|try again with|(?:newer|your|this) client)\b"
)


def turned_away(round: Round) -> bool:
    """By a sign-in, a rate limit or a gateway: the tool never saw the request."""
    return last_status(round.frames) in (401, 408, 429, 503, 504)


def compatibility(branch: Branch, good: Branch) -> Compatibility:
    asked = any(outcome(round).asks or outcome(round).waiting for round in branch.rounds)
    finished = outcome(branch.leaf).status == "complete" and not outcome(branch.leaf).tool_failed
    consenting = any(ask.kind == "url" for ask in outcome(branch.leaf).asks)
    if asked and (finished or consenting):
        legacy, bridged = (
            branch.connection.revision in LEGACY,
            any(outcome(each).by_reply for each in branch.rounds),
        )
        return "bridged" if bridged else "fails" if legacy else "native"
    ours, theirs = (set(_GUIDANCE.findall(reply_text(each.leaf)[:2000].lower())) for each in (branch, good))
    guides = ours - theirs
    return "guidance" if guides and not crashed(branch.leaf) else "no questions" if finished else "fails"


def asked_in(round: Round) -> list[tuple[str, list[str]]]:
    """What it asks, without the wording, which often repeats an answer, and without ids in its keys."""
    return [
        (
            _ID_IN_KEY.sub("#", ask.key[:200]) if ask.keyed else ask.kind,
            list(ask.properties),
        )
        for ask in outcome(round).asks
    ]


def asks_alike(reply: Round, good: Round) -> bool:
    """But for counters too, as a key may hold the number of a new row."""
    ours, theirs = (
        [(re.sub(r"\d+", "#", key), fields) for key, fields in asked_in(each)] for each in (reply, good)
    )
    return ours == theirs


def alike(reply: Round, good: Round) -> bool:
    """Whether it has at least half of the good result's words."""
    ours, theirs = (set(re.findall(r"\w+", without_numbers(each))) for each in (reply, good))
    return len(ours & theirs) * 2 >= len(theirs)


def without_numbers(round: Round) -> str:
    return _ID_OR_NUMBER.sub("0", reply_text(round)[:2000])


def without_ids(round: Round) -> str:
    return _ID_OR_TIME.sub("", reply_text(round)[:2000])


def only_nods(round: Round) -> bool:
    """A bare "Done", or no text at all, does not say what was done, nor with which answer."""
    text = result_text(outcome(round).result)[:100].strip()
    return outcome(round).status == "complete" and bool(not text or _NOD.fullmatch(text))


def hole_in(reply: Round, good: Round, nulls: bool) -> str:
    """The word, such as "undefined", that stands in the good result's sentence in place of a value."""
    if outcome(reply).status != "complete" or refused(reply) or objects(reply, good):
        return ""
    ours, theirs = (reply_text(each)[:2000] for each in (reply, good))
    for pattern in (_HOLE, _NULL) if nulls else (_HOLE,):
        if len(pattern.findall(ours)) > len(pattern.findall(theirs)) and (found := pattern.search(ours)):
            rest, known = (set(re.findall(r"\w+", pattern.sub("", each))) for each in (ours, theirs))
            return found[0] if rest <= known else ""
    return ""


def says_no(ask: Ask, response: Json) -> bool:
    """Whether a decline may rightly end as this answer does: it is a no, or holds only defaults."""
    if as_object(response).get("action") != "accept":
        return True
    content, fields = as_object(response.get("content")), ask.properties
    if any(value is True for value in content.values()):
        return False
    defaults = (
        same(value, as_object(fields.get(name)).get("default", ABSENT)) for name, value in content.items()
    )
    noes = (value is False or str(value).lower() in ("no", "cancel", "skip") for value in content.values())
    return bool(fields) and (all(defaults) or any(noes))


def reaction(round: Round) -> str:
    got = outcome(round)
    verb = (
        "refused"
        if refused(round)
        else "asked"
        if got.asks
        else "ended"
        if got.status == "complete"
        else "sent"
    )
    return f"It {verb}: {clip(reply_text(round), 160)}"


def objects(reply: Round, good: Round) -> bool:
    """Whether a result that is not marked as an error reads like one."""
    return bool(_OBJECTION.search(reply_text(reply)[:2000])) and not _OBJECTION.search(
        reply_text(good)[:2000]
    )
