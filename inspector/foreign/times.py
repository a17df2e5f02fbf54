"""Times as other tools write them. Nothing here looks at the clock, so a file always reads the same."""

from datetime import UTC, datetime, timedelta

from inspector.wire.jsontext import Json, as_text, is_number

NO_TIME = datetime(2000, 1, 1, tzinfo=UTC)

_YEAR_OF_MILLISECONDS = 365 * 24 * 3600 * 1000
# Seconds since 1970 stay below this for the next thousand years, and milliseconds passed it in 1971.
_MILLISECONDS_FROM = 4e10


def time_of(value: Json, otherwise: datetime) -> datetime:
    try:
        if is_number(value):
            time = datetime.fromtimestamp(value / 1000 if value > _MILLISECONDS_FROM else value, UTC)
        else:
            time = datetime.fromisoformat(as_text(value))
        time = time.astimezone(UTC) if time.tzinfo else time.replace(tzinfo=UTC)
    except (ValueError, OverflowError, OSError):
        return otherwise
    return time if 1970 <= time.year < 2999 else otherwise


def later(time: datetime, milliseconds: Json) -> datetime:
    known = is_number(milliseconds) and 0 < milliseconds < _YEAR_OF_MILLISECONDS
    return time + timedelta(milliseconds=milliseconds) if known else time
