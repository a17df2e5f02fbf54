"""A request with any method, which is recorded like any other call."""

from collections.abc import Mapping

from fastapi import APIRouter, Request, Response

from inspector.answers.source import state_only_retries
from inspector.errors import InspectorError
from inspector.protocol.model import Call, Draft, Server
from inspector.protocol.wire.jsontext import Invalid, parse
from inspector.schema.fields import typed_text
from inspector.web import urls
from inspector.web.posted import Posted, draft_id
from inspector.web.rendering import page, see
from inspector.web.workbench import Bench, Workbench

router = APIRouter(prefix="/servers/{server_id}/request")


@router.get("")
async def form(request: Request, bench: Bench, server_id: str) -> Response:
    return _page(request, bench.store.servers.get(server_id), {}, {})


@router.post("")
async def send(request: Request, bench: Bench, posted: Posted, server_id: str) -> Response:
    server, round_id = bench.store.servers.get(server_id), draft_id(posted)
    if bench.store.conversations.find(round_id):
        return see(urls.conversation(round_id))
    if posted.get("do") == "redraw":
        return _page(request, server, posted, {})
    method, params = posted.get("method", "").strip(), parse(typed_text(posted, "params").strip() or "{}")
    problems: dict[str, str | InspectorError] = (
        {} if method else {"method": "Name the method, such as tools/list."}
    )
    if isinstance(params, Invalid):
        problems["params"] = f"Not JSON: {params.problem}."
    elif not isinstance(params, dict):
        problems["params"] = "Params must be a JSON object. To send anything else, use Edit & resend."
    elif not problems:
        try:
            return await _run(bench, server, Draft(Call(method, params), id=round_id))
        except InspectorError as error:
            problems["sending"] = error
    return _page(request, server, posted, problems)


async def _run(bench: Workbench, server: Server, draft: Draft) -> Response:
    job = bench.jobs.start(server, draft, state_only_retries)
    latest = await job.settle()
    return see(urls.round(latest, follow=1))


def _page(
    request: Request, server: Server, posted: dict[str, str], problems: Mapping[str, str | InspectorError]
) -> Response:
    return page(
        request,
        "servers/request.html",
        server=server,
        method=posted.get("method", ""),
        params=typed_text(posted, "params"),
        problems=problems,
        draft_id=draft_id(posted),
        fresh=request.method == "GET",
        raw_request=True,
    )
