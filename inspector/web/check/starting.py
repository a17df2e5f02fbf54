"""Checks begun on the page. They run in the background, and their report is stored as it grows."""

import asyncio

from inspector.check.check import Check, Plan
from inspector.check.stored import forget_report, save_report
from inspector.client.recording import Watcher
from inspector.client.session import Session
from inspector.errors import InputError
from inspector.flags import with_flags
from inspector.web.workbench import Workbench

_LOOK_SECONDS = 0.02


async def start_check(bench: Workbench, session: Session, plan: Plan, check_id: str) -> None:
    """Returns once there is a report to show. A check that has begun is not begun again."""
    if bench.store.conversations.find(check_id):
        return
    task = bench.jobs.begin(check_id, lambda watcher: _run(bench, session, plan, check_id, watcher)).task
    while not bench.store.conversations.find(check_id):
        if task.done():
            raise (not task.cancelled() and task.exception()) or InputError("Nothing was sent.")
        await asyncio.wait([task], timeout=_LOOK_SECONDS)


async def _run(bench: Workbench, session: Session, plan: Plan, check_id: str, _: Watcher) -> None:
    store, grown = bench.store, asyncio.Event()
    check = Check(store, plan, lambda _: grown.set())
    check.report.conversation_id = check_id

    async def keep_saving() -> None:
        while await grown.wait():
            grown.clear()
            await save_report(store, check.report)

    saving = asyncio.create_task(keep_saving())
    try:
        await save_report(store, check.report)
        await check.run(session)
    except Exception as error:
        bench.jobs.remarks[f"check/{check_id}"] = f"The check stopped here: {with_flags(error)}"
        raise
    finally:
        saving.cancel()
        await asyncio.gather(saving, return_exceptions=True)
        if store.conversations.find(check_id):
            await save_report(store, check.report)
        else:
            await forget_report(store, check_id)
