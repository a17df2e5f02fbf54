"""Dates and times as servers write them."""

import re
from collections.abc import Iterator
from datetime import UTC, datetime, timedelta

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
    """Whether it tells that moment, here or in UTC."""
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
    """Whether it holds the date of that moment, as `backup-2026-01-02.zip` may."""
    dates = {"".join(found) for found in _STAMP.findall(word)}
    return bool(dates) and any(f"{moment:%Y%m%d}" in dates for moment in _moments(at))


def without_stamps(word: str) -> str:
    return _STAMP.sub(" ", word)


def _moments(at: datetime) -> Iterator[datetime]:
    return (at.astimezone(zone) - timedelta(minutes=ago) for zone in (UTC, None) for ago in (0, 1))
