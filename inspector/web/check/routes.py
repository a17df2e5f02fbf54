"""Consenting to a check, its report, and stopping it."""

from fastapi import Request, Response

from inspector.app.checking import Checks
from inspector.check.stored import stored_report
from inspector.errors import NotFoundError
from inspector.web import urls
from inspector.web.check.clients import most_runs, worst_first
from inspector.web.check.consent import add_consent
from inspector.web.check.form import CheckForm
from inspector.web.check.view import report_view
from inspector.web.rendering import page, see
from inspector.web.routing import Router
from inspector.web.workbench import Bench

router = Router(prefix="/checks")
add_consent(router, "check", CheckForm, Checks, urls.check)


@router.get("/{check_id}")
async def report(request: Request, bench: Bench, check_id: str) -> Response:
    latest = bench.store.conversations.latest_branch(check_id)
    if not (found := stored_report(bench.store, check_id)):
        raise NotFoundError(f"No report of a check is stored with “{latest.conversation.name}”.")
    # Only the good run is read, as all the runs together may be huge.
    good = found.results[0].evidence if found.results else ""
    conversation = (bench.store.conversations.branch(check_id, good) if good else latest).conversation
    connection = conversation.connection(conversation.rounds[0])
    return page(
        request,
        "check/report.html",
        server=bench.store.servers.find(connection.server_id),
        conversation_id=check_id,
        conversation=conversation,
        connection=connection,
        report=report_view(found, bench.jobs.runs_many(check_id)),
        caveats=found.caveats,
        clients=worst_first(found.clients),
        client_runs=most_runs(bench) if found.had_good_run else 0,
        remark=bench.jobs.remarks.get(latest.leaf.id, ""),
    )


@router.post("/{check_id}/stop")
async def stop(bench: Bench, check_id: str) -> Response:
    await bench.jobs.stop(check_id)
    return see(urls.check(check_id))
