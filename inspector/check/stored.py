"""A check's report in the store."""

from functools import lru_cache

from inspector.check.report import Report
from inspector.store import Store
from inspector.store.rows import from_text, to_text


async def save_report(store: Store, report: Report) -> None:
    await store.reports.save_check(report.conversation_id, to_text(report))


def stored_report(store: Store, conversation_id: str) -> Report | None:
    """None when that conversation is not a check. Callers share the report, so they must not change it."""
    return _read(text) if (text := store.reports.check(conversation_id)) else None


@lru_cache(maxsize=64)
def _read(text: str) -> Report:
    return from_text(Report, text)
