"""Numbers and times as people say them."""

from datetime import datetime

from inspector.lines import counted
from inspector.protocol.model import now


def duration(seconds: float) -> str:
    if seconds < 1:
        return f"{seconds * 1000:.{0 if seconds >= 0.00095 else 1}f} ms"
    return f"{seconds:.1f} s" if seconds < 120 else f"{seconds / 60:.0f} min"


def ago(moment: datetime) -> str:
    minutes = int((now() - moment).total_seconds() // 60)
    if minutes < 1:
        return "just now"
    if minutes < 60:
        return f"{minutes} min ago"
    if minutes < 24 * 60:
        return f"{minutes // 60} h ago"
    return (
        f"{counted(minutes // (24 * 60), 'day')} ago" if minutes < 7 * 24 * 60 else moment.date().isoformat()
    )
