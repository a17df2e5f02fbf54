"""Keeps a report beside the conversation of its check, which it is deleted with."""

from dataclasses import asdict, replace
from functools import lru_cache

from inspector.check.report import Report, Result
from inspector.protocol.model import Finding
from inspector.protocol.wire.jsontext import JsonObject, as_object, dump, parse
from inspector.store import Store
from inspector.store.rows import known_to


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
    return replace(Report(**known_to(Report, kept)), results=list(map(_result, kept["results"])))


def _result(kept: JsonObject) -> Result:
    findings = tuple(Finding(**known_to(Finding, each)) for each in kept["findings"])
    return replace(Result(**known_to(Result, kept)), findings=findings)
