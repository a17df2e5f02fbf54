"""Times as other tools write them. Nothing here looks at the clock, so a file always reads the same."""

from datetime import UTC, datetime, timedelta

from inspector.files.traces.misfits import unexpected
from inspector.protocol.wire.jsontext import Json, JsonObject, as_text, is_number, parse

NO_TIME = datetime(2000, 1, 1, tzinfo=UTC)

_YEAR_OF_MILLISECONDS = 365 * 24 * 3600 * 1000
# Seconds since 1970 stay below this for the next thousand years, and milliseconds passed it in 1971.
_MILLISECONDS_FROM = 4e10


def time_of(value: Json) -> datetime | None:
    try:
        if is_number(value):
            time = datetime.fromtimestamp(value / 1000 if value > _MILLISECONDS_FROM else value, UTC)
        else:
            time = datetime.fromisoformat(as_text(value))
        time = time.astimezone(UTC) if time.tzinfo else time.replace(tzinfo=UTC)
    except (ValueError, OverflowError, OSError):
        return None
    return time if 1970 <= time.year < 2999 else None


def later(time: datetime, milliseconds: float) -> datetime:
    return time + timedelta(milliseconds=milliseconds) if 0 < milliseconds < _YEAR_OF_MILLISECONDS else time


def time_in(entry: JsonObject, key: str) -> datetime | None:
    """It may be missing. One that cannot be read is refused, as the order of the traffic depends on it."""
    value = entry.get(key)
    if (time := time_of(value)) is None and value not in (None, ""):
        raise unexpected("a time such as 2026-07-28T09:30:00Z", value, key)
    return time


def number_in(entry: JsonObject, key: str) -> float:
    """0 when it is missing."""
    value = entry.get(key)
    number: Json = parse(value) if isinstance(value, str) else value
    if not is_number(number) and value not in (None, ""):
        raise unexpected("a number", value, key)
    return number if is_number(number) else 0
