"""The routes that send a round: calling, answering, resending, re-running, resuming and cancelling."""

from dataclasses import replace

from fastapi import APIRouter, Request, Response

from inspector.answers.source import Answers, rerun, state_only_retries
from inspector.app.calling import (
    Pace,
    answered_elsewhere,
    ids_from,
    plan_answer,
    redacted_before,
    resuming,
    retries,
)
from inspector.app.sampling import drafts, model_to_ask
from inspector.check.plan import Subject
from inspector.client.lists import may_be_stale
from inspector.errors import InputError, InspectorError, NotFoundError, SignInRequiredError
from inspector.protocol.catalog import Entry, catalog
from inspector.protocol.drafts import cancelling, resend
from inspector.protocol.model import Conversation, Draft, Round, Server
from inspector.protocol.reading import outcome, task_goes_on
from inspector.protocol.wire.jsontext import ABSENT, same
from inspector.web import urls
from inspector.web.check.form import CheckTarget
from inspector.web.conversation.page import after_sending, conversation_page
from inspector.web.conversation.round_form import RoundForm, Verbatim
from inspector.web.forms.base import ValueForm, field_keys, following_keys
from inspector.web.posted import Posted, draft_id
from inspector.web.rendering import page, see
from inspector.web.servers.entries import completes, entry_details
from inspector.web.sign_in.view import go_to_sign_in, sign_in_view
from inspector.web.sign_in.waiting import Waiting
from inspector.web.workbench import Bench, Workbench

router = APIRouter()
_ROUND = "/conversations/{conversation_id}/rounds/{round_id}"
_PACES: dict[str, Pace] = {"step": "step", "continue": "continue"}


@router.get("/servers/{server_id}/call")
async def call_form(request: Request, bench: Bench, server_id: str, kind: str, name: str) -> Response:
    server = bench.store.servers.get(server_id)
    # After a crash the lists are still known, and calling starts the server again.
    if not (session := bench.sessions.latest(server)):
        failure = bench.failures.get(server.id)
        return page(
            request,
            "servers/offline.html",
            server=server,
            failure=failure,
            sign_in=await sign_in_view(bench, server),
            back=urls.entry(server_id, kind, name),
        )
    entry = _listed(catalog(session.connection).find(kind, name), server, name)
    schema, last = bench.last_arguments.get((server.id, kind, name), (entry.schema, ABSENT))
    if isinstance(last, dict) and not same(schema, entry.schema):
        keys = set(field_keys(entry.schema).values())
        last = {key: value for key, value in last.items() if key in keys}
    return _call_page(request, bench, server, entry, ValueForm.initial(entry.schema, last), draft_id({}))


@router.post("/servers/{server_id}/call")
async def call(
    request: Request, bench: Bench, posted: Posted, server_id: str, kind: str, name: str
) -> Response:
    """Handles the call form: it sends the first round, goes on to a check, or shows the form again."""
    server, round_id = bench.store.servers.get(server_id), draft_id(posted)
    if bench.store.conversations.find(round_id):
        return see(urls.conversation(round_id))
    session = await bench.connect(server)
    connection = session.connection
    entry = _listed(catalog(connection).find(kind, name), server, name)
    if posted.get("do") == "clear":
        bench.last_arguments.pop((server.id, kind, name), None)
        return _call_page(request, bench, server, entry, ValueForm.initial(entry.schema), round_id)
    consent = posted.get("do") == "check"
    posted = posted | {"do": "send"} if consent else posted
    form, verbatim = (
        ValueForm.posted(entry.schema, following_keys(field_keys(entry.schema), posted)),
        Verbatim(),
    )
    await bench.store.settings.set("step", posted.get("step", ""))
    if posted.get("do") == "verbatim" and form.unparsed is not None:
        arguments = verbatim.stand_in(form.unparsed)
    elif form.ready:
        arguments = form.value
        bench.last_arguments[server.id, kind, name] = entry.schema, arguments
    else:
        return _call_page(request, bench, server, entry, form, round_id)
    if consent:
        target = CheckTarget(server.id, urls.entry(server.id, kind, name), Subject(entry.call(arguments)))
        return see(urls.with_query("/checks/new", of=bench.keep_for_consent(target)))
    draft = verbatim.applied(connection, Draft(entry.call(arguments), id=round_id))
    if may_be_stale(connection):
        session.lists_changed.set()
    return await _run(request, bench, server, draft, retries(bench.store))


@router.post(_ROUND + "/send")
async def send(
    request: Request, bench: Bench, posted: Posted, conversation_id: str, round_id: str
) -> Response:
    """Handles a round's form: it sends the answers or the edited request, or shows the form again."""
    conversation = bench.store.conversations.get(conversation_id)
    round = conversation.round(round_id)
    if already := _already_sent(conversation, draft_id(posted)):
        return see(urls.round(already, follow=1))
    form = RoundForm(bench, conversation, round, resending="resending" in posted)
    posted = posted | {"do": posted["sign_in"]} if "sign_in" in posted else posted
    form.read(posted)
    try:
        if (
            posted.get("do") == "model"
            and form.answers
            and (model := model_to_ask(bench.store, bench.model_url))
        ):
            form.answers.fill_in(await drafts(model, form.answers.asks, bench.limits))
        if form.ready:
            server = _chosen(bench, form.server_id)
            session = await bench.connect(server)
            under_way = bench.jobs.drafts
            if form.mode != "answer" or not answered_elsewhere(bench.store, round, form.id, under_way):
                planned = plan_answer(
                    bench.store,
                    session,
                    form.draft(server),
                    under_way,
                    pace=_PACES.get(posted.get("do", ""), "usual"),
                    resending=form.resending,
                    may_rerun="reruns" in posted,
                )
                return await _run(request, bench, server, *planned)
            form.expand()
            form.problem = "This round has been answered meanwhile. Sending again makes a new branch."
    except SignInRequiredError:
        if "sign_in" in posted:
            # A server's own request has ended with the connection, so the form comes back to be re-run.
            unsent = (
                None
                if form.replying and (outcome(round).by_reply or not outcome(round).task)
                else form.draft(server)
            )
            return await go_to_sign_in(
                request, bench, server, Waiting(urls.round(round), unsent, round, posted)
            )
        form.problem, form.sign_in_for = "The server wants a sign-in. Nothing was sent.", posted["do"]
    except InspectorError as error:
        form.problem = error
    return conversation_page(request, conversation, round, form=form)


@router.post(_ROUND + "/rerun")
async def run_again(
    request: Request, bench: Bench, posted: Posted, conversation_id: str, round_id: str
) -> Response:
    """Runs the branch again from its first round, with the same answers."""
    conversation = bench.store.conversations.get(conversation_id)
    round = conversation.round(round_id)
    if already := _already_sent(conversation, draft_id(posted)):
        return see(urls.round(already, follow=1))
    server = _chosen(bench, posted.get("server", conversation.connection(round).server_id))
    last = replace(resend(conversation, round), id=draft_id(posted))
    if redacted_before(await bench.connect(server), conversation, last):
        # The form of a replay asks for such values.
        only = conversation.newest_leaf(round).id
        return see(
            urls.with_query(f"{urls.conversation(conversation.id)}/replay", branch=only, server=server.id)
        )
    return await _run(request, bench, server, *rerun(conversation, last))


@router.post(_ROUND + "/resume")
async def resume(
    request: Request, bench: Bench, posted: Posted, conversation_id: str, round_id: str
) -> Response:
    """Goes on polling the round's task."""
    conversation = bench.store.conversations.get(conversation_id)
    round = conversation.round(round_id)
    draft = replace(resuming(round), id=draft_id(posted))
    server = _chosen(bench, posted.get("server", conversation.connection(round).server_id))
    return await _go_on_with_task(request, bench, server, draft)


@router.post(_ROUND + "/cancel")
async def cancel(request: Request, bench: Bench, conversation_id: str, round_id: str) -> Response:
    """Cancels the running call, and its task if it has one."""
    conversation = bench.store.conversations.get(conversation_id)
    round = conversation.round(round_id)
    await bench.cancel(conversation_id, ids_from(conversation, round))
    conversation = bench.store.conversations.get(conversation_id)
    leaf = conversation.newest_leaf(conversation.round(round_id))
    if task_goes_on(leaf):
        server = _chosen(bench, conversation.connection(leaf).server_id)
        return await _go_on_with_task(request, bench, server, cancelling(leaf))
    return see(urls.round(round, follow=1))


async def _go_on_with_task(request: Request, bench: Workbench, server: Server, draft: Draft) -> Response:
    """Sends the draft that resumes or cancels a task, unless another click, tab or process already has."""
    assert draft.parent
    await bench.connect(server)
    conversation = bench.store.conversations.get(draft.conversation_id)
    if _already_sent(conversation, draft.id) or answered_elsewhere(
        bench.store, draft.parent, draft.id, bench.jobs.drafts
    ):
        return see(urls.round(draft.parent, follow=1))
    return await _run(request, bench, server, draft, state_only_retries)


async def _run(
    request: Request, bench: Workbench, server: Server, draft: Draft, answers: Answers
) -> Response:
    """Starts the call as a job, waits briefly for it, and renders what there is by then."""
    job = bench.jobs.start(server, draft, answers)
    latest = await job.settle()
    return after_sending(request, draft.parent, latest, follow=not job.task.done())


def _already_sent(conversation: Conversation, round_id: str) -> Round | None:
    return next((round for round in conversation.rounds if round.id == round_id), None)


def _chosen(bench: Workbench, server_id: str) -> Server:
    if server := bench.store.servers.find(server_id):
        return server
    raise InputError("Choose the server to send this to.")


def _listed(entry: Entry | None, server: Server, name: str) -> Entry:
    if entry is None:
        raise NotFoundError(f"The server “{server.name}” does not list “{name}”. Reconnect if it is new.")
    return entry


def _call_page(
    request: Request, bench: Workbench, server: Server, entry: Entry, form: ValueForm, round_id: str
) -> Response:
    session = bench.sessions.current(server)
    return page(
        request,
        "conversation/call.html",
        server=server,
        entry=entry,
        details=entry_details(entry),
        completes=bool(session and completes(session.connection, entry)),
        form=form,
        keys=field_keys(entry.schema),
        remembered=bool(bench.last_arguments.get((server.id, entry.kind, entry.name), ({}, {}))[1]),
        draft_id=round_id,
        fresh=request.method == "GET",
        stepping=bool(bench.store.settings.get("step")),
    )
