"""Signing in to a server with OAuth, carrying on afterwards, and signing out."""

from contextlib import suppress
from dataclasses import replace

from fastapi import APIRouter, Request, Response

from inspector.app.calling import retries
from inspector.app.replaying import answers_after
from inspector.client.auth import CALLBACK_PATH
from inspector.errors import InputError, InspectorError, SignInError
from inspector.flags import with_flags
from inspector.protocol.model import Draft, Server
from inspector.web import urls
from inspector.web.conversation.page import conversation_page
from inspector.web.conversation.round_form import RoundForm
from inspector.web.history.view import rows
from inspector.web.posted import Posted
from inspector.web.rendering import fragment, see
from inspector.web.sign_in.view import go_to_sign_in
from inspector.web.sign_in.waiting import Waiting, draft_after, waits_for_sign_in
from inspector.web.workbench import Bench, Workbench

router = APIRouter()
_UNKNOWN = "This sign-in was not started here, or has been used. Press Sign in on the inspector's page again."


@router.post("/servers/{server_id}/sign-in")
async def to_connect(request: Request, bench: Bench, posted: Posted, server_id: str) -> Response:
    """Starts a sign-in, after which the browser comes back to the page that it was on."""
    server, back = bench.store.servers.get(server_id), posted.get("back", "")
    waiting = Waiting(urls.own_page(back) or urls.server(server.id))
    return await _start(request, bench, server, waiting)


@router.post("/conversations/{conversation_id}/rounds/{round_id}/sign-in")
async def to_send_again(request: Request, bench: Bench, conversation_id: str, round_id: str) -> Response:
    """Starts a sign-in, after which the refused round is sent again."""
    conversation = bench.store.conversations.get(conversation_id)
    round = conversation.round(round_id)
    if not waits_for_sign_in(conversation, round):
        raise InputError("This round no longer waits for a sign-in.")
    server = bench.store.servers.get(conversation.connection(round).server_id)
    return await _start(request, bench, server, Waiting(urls.round(round), draft_after(conversation, round)))


@router.post("/sign-ins/give-up")
async def give_up(bench: Bench, posted: Posted) -> Response:
    """Stops the replays and checks that are waiting for a sign-in."""
    await bench.jobs.stop_paused()
    return see(urls.own_page(posted.get("back", "")) or "/")


@router.get(CALLBACK_PATH)
async def callback(request: Request, bench: Bench) -> Response:
    """Finishes the sign-in when the authorization server sends the browser back.

    The guard lets anyone reach this route. So its redirect holds only a ticket, which is useless without the
    page's token.
    """
    url, sign_ins = str(request.url), bench.sessions.sign_ins
    if (pending := sign_ins.pending(url)) is None:
        return fragment("shell/error.html", 400, message=_UNKNOWN)
    try:
        await sign_ins.finish(url)
    except InspectorError as error:
        bench.sign_in_failures[pending.server.id] = error
    else:
        # The page that follows explains a failure to connect.
        with suppress(InspectorError):
            await _carry_on(bench, bench.store.servers.get(pending.server.id), pending.then)
    return see(f"/sign-ins/{pending.then}")


@router.get("/sign-ins/{ticket}")
async def come_back(request: Request, bench: Bench, ticket: str) -> Response:
    """Leads back to the page that began the sign-in. A form that was not sent gets its typed values again."""
    waiting = bench.waiting.get(ticket, Waiting("/"))
    if waiting.round is None or waiting.typed is None:
        return see(waiting.back)
    conversation = bench.store.conversations.get(waiting.round.conversation_id)
    round = conversation.round(waiting.round.id)
    form = RoundForm(bench, conversation, round, resending="resending" in waiting.typed)
    form.read({**waiting.typed, "do": "redraw"})
    if failure := bench.sign_in_failures.get(form.server_id) or bench.failures.get(form.server_id):
        form.problem, form.sign_in_for = with_flags(failure), waiting.typed["do"]
    return conversation_page(request, conversation, round, form=form)


@router.post("/servers/{server_id}/sign-out")
async def sign_out(bench: Bench, server_id: str) -> Response:
    server = bench.store.servers.get(server_id)
    # What the session has listed was meant for that user.
    await bench.sessions.drop(server)
    how = await bench.sessions.sign_ins.sign_out(server)
    bench.failures.pop(server.id, None)
    bench.sign_in_failures.pop(server.id, None)
    if not server.oauth.client_credentials:
        # The refusal brings the offer to sign in again.
        with suppress(InspectorError):
            await bench.connect(server)
    return see(bench.with_notice(urls.server(server.id), how.warning))


async def _start(request: Request, bench: Workbench, server: Server, waiting: Waiting) -> Response:
    try:
        return await go_to_sign_in(request, bench, server, waiting)
    except SignInError as error:
        bench.sign_in_failures[server.id] = error
        return see(waiting.back)


async def _carry_on(bench: Workbench, server: Server, ticket: str) -> None:
    """Connects after a sign-in, resumes the jobs that waited for it, and sends the ticket's draft."""
    if already := bench.sessions.current(server):
        # Other scopes may bring other tools.
        already.lists_changed.set()
    session, waiting = await bench.connect(server), bench.waiting.get(ticket)
    for paused in bench.jobs.paused:
        if paused.waits_for and paused.waits_for.id == server.id:
            has_a_page = paused.latest is not None
            await paused.carry_on()
            if paused.latest and not has_a_page:
                bench.waiting[ticket] = Waiting(
                    rows(bench, bench.store.history.page(size=1).conversations)[0].url
                )
    if not (waiting and (draft := waiting.draft)):
        return
    conversation, answers = bench.store.conversations.get(draft.conversation_id), retries(bench.store)
    if draft.parent:
        answers = answers_after(bench.store, session, conversation, draft.parent, None) or answers
    _forget_duplicates(bench, draft)
    job = bench.jobs.start(server, draft, answers)
    latest = await job.settle()
    bench.waiting[ticket] = Waiting(urls.round(latest, follow=1))


def _forget_duplicates(bench: Workbench, draft: Draft) -> None:
    """Drops the waiting drafts for the same round. Sign in may have been pressed in two tabs."""
    for ticket, waiting in list(bench.waiting.items()):
        if waiting.draft and _place(waiting.draft) == _place(draft):
            bench.waiting[ticket] = replace(waiting, draft=None)


def _place(draft: Draft) -> tuple[str, str]:
    return draft.conversation_id, draft.parent.id if draft.parent else ""
