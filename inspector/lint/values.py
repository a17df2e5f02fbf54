"""Looks at a server's values at a cost that does not grow with their size."""

import re
from collections import deque
from collections.abc import Iterator
from itertools import islice

from inspector.protocol.wire.jsontext import Json, as_list
from inspector.schema.validation import Path, Problem, problems
from inspector.secrets.marks import ANY_MARK

_MOST_VALUES = 2_000
_MOST_CHARACTERS = 200_000
_SECRET_WORDS = re.compile(
    r"(?:^| )(?:pass ?(?:word|phrase|code)|passwd|pwd|secret|credentials?|otp|totp|cvv|cvc|jwt|pin"
    r"|(?:api|access|private|secret) ?key|(?:credit )?card ?number|credit card"
    r"|(?:access|refresh|auth|api|bearer|session|id|github|bot) ?token)(?: (?:code|value|\d+))?$"
)
_CREDENTIAL = re.compile(
    r"\bsk[-_](?=[\w-]{0,40}\d)[\w-]{20}|\bgh[pousr]_\w{30}|\bxox[abp]-[\w-]{10}|\bAKIA[A-Z0-9]{16}\b"
    r"|\bBearer (?=[\w.~+/-]{0,40}\d)[\w.~+/-]{16}|-----BEGIN [A-Z ]{0,20}PRIVATE KEY"
)
_WARNS = re.compile(r"(?i)\b(?:not|never|don.t|without)\b")
_QUALIFIER = re.compile(r"(?i)\(|\s(?:for|of|to|from|in|on|with|that|so|here|below|again|please)\b")
_REQUESTS = re.compile(r"(?i)\b(?:enter|type|paste|provide|give|supply|what is|what.s)\b")
_ACTS = re.compile(r"(?i)\b(?:which|why|name|label|reset\w*|forgot\w*|revok\w+|delet\w+|rotat\w+|chang\w+)\b")


def walk(value: Json) -> Iterator[tuple[Path, Json]]:
    """The value and those in it, shallowest first, up to a limit."""
    waiting: deque[tuple[Path, Json]] = deque([((), value)])
    room = _MOST_VALUES - 1
    while waiting:
        path, held = waiting.popleft()
        yield path, held
        inside = held.items() if isinstance(held, dict) else enumerate(as_list(held))
        for step, item in islice(inside, room):
            waiting.append(((*path, step), item))
            room -= 1


def is_small(value: Json) -> bool:
    found = [each for _, each in walk(value)]
    characters = sum(len(each) for each in found if isinstance(each, str))
    return len(found) < _MOST_VALUES and characters <= _MOST_CHARACTERS


def is_masked(value: Json) -> bool:
    return isinstance(value, str) and ANY_MARK.search(value, 0, _MOST_CHARACTERS) is not None


def misfits(schema: Json, value: Json) -> list[Problem] | None:
    """None when it cannot be told: either is too large, or the schema is broken or partly hidden."""
    if not (is_small(value) and is_small(schema)):
        return None
    found = problems(schema, value)
    if any(problem.unchecked for problem in found):
        return None
    # A hidden value may have fitted, and may be why the object around it does not.
    hidden = [path for path, each in walk(value) if is_masked(each)] if found else []
    around = {path[:length] for path in hidden for length in range(len(path) + 1)}
    return [problem for problem in found if problem.path not in around]


def names_credential(name: str) -> bool:
    """Stricter than masking, which would rather hide too much: `key` and `token` alone are not."""
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name[-100:]).lower()
    return _SECRET_WORDS.search(" ".join(re.findall(r"[a-z]+|\d+", spaced))) is not None


def asks_for_credential(text: str) -> bool:
    """Whether a sentence names a secret as the thing to give, and does not merely speak of one."""
    for sentence in re.split(r"[.!?;\n]", text[:1000]):
        if _WARNS.search(sentence):
            continue
        # "Your API key for the shop" asks for one; "The name of your API key" does not.
        for clause in re.split(r"[:,]", sentence):
            wanted = _QUALIFIER.split(clause, maxsplit=1)[0].strip()
            if names_credential(wanted) and (_REQUESTS.search(wanted) or _is_label(wanted)):
                return True
    return False


def _is_label(text: str) -> bool:
    return len(text.split()) <= 5 and not _ACTS.search(text)


def holds_credential(text: str) -> bool:
    return _CREDENTIAL.search(text, 0, _MOST_CHARACTERS) is not None
