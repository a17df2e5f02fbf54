"""The Watch files switch. Each save restarts the server, and the open page then has its rounds run again."""

from contextlib import suppress

from fastapi import APIRouter, Request, Response

from inspector.errors import InputError, NotFoundError
from inspector.protocol.model import Branch, new_id
from inspector.web import urls
from inspector.web.posted import Posted
from inspector.web.rendering import back_or, see
from inspector.web.workbench import Bench, Workbench

router = APIRouter(prefix="/servers/{server_id}")


def branch_shown(bench: Workbench, of: str, server_id: str) -> Branch | None:
    """Returns the branch up to the round that `of` names as CONVERSATION:ROUND, if it ran on this server."""
    conversation_id, _, round_id = of.partition(":")
    with suppress(NotFoundError):
        conversation = bench.store.conversations.get(conversation_id)
        branch = conversation.branch(conversation.round(round_id))
        return branch if branch.connection.server_id == server_id else None
    return None


@router.post("/watch-files")
async def watch(request: Request, bench: Bench, posted: Posted, server_id: str) -> Response:
    if "on" in posted:
        bench.require_running_code()
        await bench.watches.start(bench.store.servers.get(server_id), posted.get("folder", "").strip())
    else:
        await bench.watches.stop(server_id)
    shown = branch_shown(bench, posted.get("of", ""), server_id)
    return back_or(request, urls.round(shown.leaf) if shown else urls.server(server_id))


@router.post("/reload")
async def reload(bench: Bench, posted: Posted, server_id: str) -> Response:
    """Runs the shown branch again, on the server's current code."""
    server, run_id = bench.store.servers.get(server_id), new_id()
    if not (shown := branch_shown(bench, posted.get("of", ""), server_id)):
        raise InputError("That conversation did not run on this server, or is no longer stored.")
    # After a save, every open tab asks for this by itself, and they share one run. The button (`again`)
    # always makes a new one.
    if "again" not in posted and (watch := bench.watches.running.get(server_id)):
        run_id = watch.rerun_of(shown.conversation.id, run_id)
        if made := bench.store.conversations.find(run_id):
            return see(urls.round(made.rounds[-1], follow=1))
    job = bench.jobs.begin(run_id, lambda on_round: bench.reloads.run(server, shown, run_id, on_round))
    return see(urls.round(await job.settle(), follow=None if job.task.done() else 1))
