"""Cuts text into words, and tells the shapes of those that vary, such as ids and times."""

import re
from collections.abc import Iterator, Sequence
from datetime import UTC, datetime, timedelta
from functools import lru_cache

from inspector.secrets.marks import PLAIN_MARK
from inspector.strings import shared_length

# Dates and times as servers write them.

_MONTH = (
    "(?:Jan(?:uary)?|Feb(?:ruary)?|Mar(?:ch)?|Apr(?:il)?|May|June?|July?|Aug(?:ust)?"
    "|Sep(?:t|tember)?|Oct(?:ober)?|Nov(?:ember)?|Dec(?:ember)?)"
)
_WEEKDAY = r"(?:(?:Mon|Tue|Wed|Thu|Fri|Sat|Sun)[a-z]{0,6},? )?"
_DAY = r"[0-3]?\d(?:st|nd|rd|th)?"
# JavaScript and .NET may put a narrow space before AM and PM.
_CLOCK = r"\d\d?:\d\d(?::\d\d(?:[.,]\d+)?)?(?:[ \u202f]?[AaPp][Mm])?(?:Z|[+-]\d\d:?\d\d)?"
_SPELLED_DATE = rf"{_WEEKDAY}(?:{_DAY} {_MONTH}|{_MONTH}  ?{_DAY})(?:,? \d{{4}}(?!\w))?"
# With dots, two digits for the year would also fit a version.
_DATE = (
    rf"\d{{4}}[-/]\d\d[-/]\d\d|\d\d?[-./]\d\d?[-./]\d{{4}}|\d\d?/\d\d?/\d\d|\d\d?-{_MONTH}-\d{{2,4}}"
    rf"|{_SPELLED_DATE}"
)
_AS_IN_C = rf"{_WEEKDAY}{_MONTH}  ?\d\d? {_CLOCK}(?: [A-Z]{{3,4}})? \d{{4}}"
TIME = rf"{_AS_IN_C}|(?:{_DATE})(?:[T ]{_CLOCK})?|{_CLOCK}"
# A date, and perhaps its time, inside a longer word.
_STAMP = re.compile(r"(?<!\d)(20\d\d)[-_]?(\d\d)[-_]?(\d\d)(?:[T_-]?\d\d[-_]?\d\d[-_]?\d\d(?!\d))?", re.ASCII)


def is_about(time: str, at: datetime) -> bool:
    """Says whether a written date or time tells the moment `at`, in local time or in UTC."""
    numbers = sorted(map(int, re.findall(r"\d+", re.sub(_CLOCK, "", time))))
    for moment in _moments(at):
        if numbers:
            day = [moment.day] if f"{moment:%b}" in time else [moment.day, moment.month]
            if any(numbers == sorted(day + year) for year in ([moment.year], [moment.year % 100], [])):
                return True
        elif re.match(rf"0?(?:{moment.hour % 12}|{moment.hour % 12 + 12}):{moment:%M}", time):
            return True
    return False


def is_stamped(word: str, at: datetime) -> bool:
    """Says whether a word holds the date of the moment `at`, as `backup-2026-01-02.zip` may."""
    dates = {"".join(found) for found in _STAMP.findall(word)}
    return bool(dates) and any(f"{moment:%Y%m%d}" in dates for moment in _moments(at))


def without_stamps(word: str) -> str:
    return _STAMP.sub(" ", word)


def _moments(at: datetime) -> Iterator[datetime]:
    return (at.astimezone(zone) - timedelta(minutes=ago) for zone in (UTC, None) for ago in (0, 1))


# Words and their shapes.

# The shape of a field whose list of choices comes from the server's data.
CHOICES = "choices"

_UUID = r"[0-9a-fA-F]{8}(?:-[0-9a-fA-F]{4}){3}-[0-9a-fA-F]{12}"
# A backslash escape, as in a text that holds JSON. It is no part of the word after it.
_ESCAPE = r"\\(?:u[0-9a-fA-F]{4}|[nrt\\])"
# Only its padding tells base64 from a path. 22 and 27 characters are 16 and 20 bytes.
_BASE64 = r"(?<![\w+/-])(?:[\w+/-]{22,}+==|[\w+/-]{27,}+=)(?![\w=])"
_TOKEN = re.compile(
    rf"\[secret:[\w.-]+\]|{_ESCAPE}|(?:{TIME})(?!\w)|{_BASE64}"
    r"|[\w-]++(?:\.[\w-]++)*+|\s++|[^\x00-\x7f]++|.",
    re.ASCII | re.DOTALL,
)
_AROUND_UUID = re.compile(f"({_UUID})")
_PLAIN = {
    "time": TIME,
    "unix time": r"\d{10}(?:\d{3}|\.\d+)?",
    "uuid": _UUID,
    "counter": r"\d+",
    "number": r"-?\d+(?:\.\d+)?(?:[eE]-?\d+)?",
    "word": r"\S+",
    # The value of the other placeholder with that name, inside a longer word.
    "same": r"\S+",
}
_SIZED = {"hex": "[0-9a-fA-F]", "token": r"[\w.-]", "base64": r"[\w+/=-]"}
_SHAPE = re.compile(r"([^{}]*)\{([^{}]+)\}([^{}]*)")
SHAPES = f"{', '.join(_PLAIN)}, hex N, token N, base64 N or {CHOICES}"


def tokens(text: str) -> list[str]:
    """Cuts text into tokens that add up to it.

    An id, a number, a date with its time, and a mark are one token each. A UUID is one even inside a longer
    word, as in `invoice_UUID.pdf`.
    """
    return [
        part
        for token in _TOKEN.findall(text)
        for part in (_AROUND_UUID.split(token) if len(token) > 36 and token[0] != "[" else (token,))
        if part
    ]


def is_time(token: str) -> bool:
    return fits("time", token)


def is_distinctive(token: str) -> bool:
    """Says whether a token means the same wherever it stands, as an id does and `1` does not."""
    if PLAIN_MARK.fullmatch(token):
        return True
    if is_numeric(token):
        return token.isdigit() and len(token) >= 8 and not fits("unix time", token)
    return len(token) >= 6 and bool(re.search(r"\d|[A-Z]{6}|[a-z][A-Z].*[a-z][A-Z]|_[a-f]{6}", token))


def is_numeric(token: str) -> bool:
    """Says whether a token is a number or a time. Two of those may be equal by chance."""
    return fits("number", token) or is_time(token)


def may_vary(token: str) -> bool:
    """Says whether a token looks like an id, a number or a time, and not like a word."""
    return bool(re.search(r"\d", token)) or is_distinctive(token)


def is_clock(shape: str) -> bool:
    """Says whether a shape is a time. Two times may be equal in one run, and not in the next."""
    return shape in ("time", "unix time")


def text_around_same(shape: str) -> tuple[str, str]:
    """Returns `order-` and `.pdf` for `order-{same}.pdf`, and nothing for a shape of another kind."""
    before, same, after = shape.partition("{same}")
    return (before, after) if same else ("", "")


def fits(shape: str, token: str) -> bool:
    pattern = pattern_of(shape)
    return bool(pattern and pattern.fullmatch(token))


@lru_cache(1024)
def pattern_of(shape: str) -> re.Pattern[str] | None:
    """Returns the regular expression for a shape such as `ord_{hex 12}`, or None for an invalid shape."""
    before, kind, after = found.groups() if (found := _SHAPE.fullmatch(shape)) else ("", shape, "")
    name, _, size = kind.partition(" ")
    if name in _SIZED and re.fullmatch(r"[1-9]\d{0,4}", size, re.ASCII):
        core = f"{_SIZED[name]}{{{size}}}"
    elif not (core := _PLAIN.get(kind, "")):
        return None
    return re.compile(f"{re.escape(before)}(?:{core}){re.escape(after)}", re.ASCII)


def shape_of(seen: Sequence[str]) -> str:
    """Returns the narrowest shape that fits all these tokens. What they share at their ends stays exact."""
    seen = [token for token in seen if not PLAIN_MARK.fullmatch(token)] or ["?"]
    for shape in ("time", "uuid"):
        if all(fits(shape, token) for token in seen):
            return shape
    if all(fits("unix time", token) and token[0] in "12" for token in seen):
        return "unix time"
    # A digit that they share may be part of a date, and a letter may be chance.
    start, end = _shared(seen), _shared([token[::-1] for token in seen])[::-1]
    worded = (re.sub(r"[^_.-]*$", "", start), re.sub(r"^[^_.-]*", "", end))
    if not all(fits("number", token) for token in seen):
        for before, after in (worded, (start, end)):
            cores = [token[len(before) : len(token) - len(after)] for token in seen]
            kind = _kind(cores)
            # Only a number may stand right beside letters, as in INV42 or 12ms.
            is_sure = kind.startswith(("uuid", "hex")) and (before, after) == worded
            if is_sure or kind in ("counter", "number"):
                return f"{before}{{{kind}}}{after}" if before or after else kind
        before, after = worded
        kind = _kind([token[len(before) : len(token) - len(after)] for token in seen])
        return f"{before}{{{kind}}}{after}" if (before or after) and kind != "word" else _kind(seen)
    return _kind(seen)


def _shared(texts: Sequence[str]) -> str:
    """Returns the start that the texts have in common, up to its first digit."""
    first, last = min(texts, default=""), max(texts, default="")
    return re.split(r"\d", first[: shared_length(first, last)], maxsplit=1)[0]


def _kind(cores: Sequence[str]) -> str:
    """Names the narrowest shape without fixed text, such as `uuid` or `hex 12`, that fits all the cores."""
    size = len(cores[0])
    sized = [f"{name} {size}" for name in _SIZED] if size >= 4 and any(map(may_vary, cores)) else []
    kinds = ("uuid", "counter", "number", *sized)
    return next((kind for kind in kinds if all(fits(kind, core) for core in cores)), "word")
