"""Keeps a report beside the conversation of its check, which it is deleted with."""

from dataclasses import asdict
from functools import lru_cache

from inspector.check.report import Report
from inspector.protocol.wire.jsontext import as_object, dump, parse
from inspector.store import Store
from inspector.store.rows import from_json


async def save_report(store: Store, report: Report) -> None:
    await store.settings.set(f"conversation/{report.conversation_id}", dump({"check": asdict(report)}))


async def forget_report(store: Store, conversation_id: str) -> None:
    await store.settings.set(f"conversation/{conversation_id}", "")


def stored_report(store: Store, conversation_id: str) -> Report | None:
    """None when that conversation is not a check. Callers share the report, so they must not change it."""
    return _read(store.settings.get(f"conversation/{conversation_id}"))


@lru_cache(maxsize=64)
def _read(text: str) -> Report | None:
    if not (kept := as_object(as_object(parse(text)).get("check"))):
        return None
    return from_json(Report, kept)
