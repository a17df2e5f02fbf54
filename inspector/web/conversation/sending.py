"""Everything that makes a round: calling, answering, resending and re-running."""

from dataclasses import replace

from fastapi import Request, Response

from inspector.answers.rerun import rerun
from inspector.answers.source import Answers, no_retries, state_only_retries
from inspector.app.calling import awaits_answer, redacted_before, run_again_to
from inspector.app.replaying import answers_after
from inspector.app.sampling import drafts, model_to_ask
from inspector.check.plan import Subject
from inspector.client.lists import may_be_stale
from inspector.client.session import Session
from inspector.errors import InputError, InspectorError, NotFoundError, SignInRequiredError
from inspector.protocol.catalog import Entry, catalog
from inspector.protocol.drafts import cancelling, resend, retry
from inspector.protocol.model import Conversation, Draft, Round, Server
from inspector.protocol.reading import outcome, task_goes_on
from inspector.protocol.wire.jsontext import ABSENT, same
from inspector.web import urls
from inspector.web.check.form import Pressed
from inspector.web.conversation.page import Showing, conversation_page
from inspector.web.conversation.round_form import RoundForm
from inspector.web.conversation.verbatim import Verbatim
from inspector.web.forms.base import following_keys
from inspector.web.forms.value import ValueForm, field_keys
from inspector.web.posted import Posted, draft_id
from inspector.web.rendering import page, see
from inspector.web.routing import Router
from inspector.web.servers.entries import completes, entry_details
from inspector.web.sign_in.leaving import go_to_sign_in
from inspector.web.sign_in.view import sign_in_view
from inspector.web.sign_in.waiting import Waiting
from inspector.web.workbench import Bench, Workbench

router = Router()
_ROUND = "/conversations/{conversation_id}/rounds/{round_id}"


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
        pressed = Pressed(server.id, urls.entry(server.id, kind, name), Subject(entry.call(arguments)))
        return see(urls.with_query("/checks/new", of=bench.keep_for_consent(pressed)))
    draft = verbatim.applied(connection, Draft(entry.call(arguments), id=round_id))
    if may_be_stale(connection):
        session.lists_changed.set()
    return await _run(request, bench, server, draft, usual_retries(bench))


@router.post(_ROUND + "/send")
async def send(
    request: Request, bench: Bench, posted: Posted, conversation_id: str, round_id: str
) -> Response:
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
            if form.mode != "answer" or not _answered_elsewhere(bench, round, form.id):
                buttons = {"step": no_retries, "continue": state_only_retries}
                answers = buttons.get(posted.get("do", ""), usual_retries(bench))
                draft, rerunning = form.draft(server), None
                if form.replying and not _awaited(bench, session, draft):
                    if "reruns" not in posted:
                        raise InputError("The server no longer waits for this answer.")
                    draft, answers = run_again_to(session, conversation, draft)
                    rerunning = answers
                if not form.resending and posted.get("do") != "step":
                    answers = answers_after(bench.store, session, conversation, round, rerunning) or answers
                return await _run(request, bench, server, draft, answers)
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
    conversation = bench.store.conversations.get(conversation_id)
    round = conversation.round(round_id)
    if outcome(round).asks or not task_goes_on(round):
        raise InputError("This round has no task to resume.")
    server = _chosen(bench, posted.get("server", conversation.connection(round).server_id))
    return await _go_on_with_task(request, bench, server, replace(retry(round), id=draft_id(posted)))


@router.post(_ROUND + "/cancel")
async def cancel(request: Request, bench: Bench, conversation_id: str, round_id: str) -> Response:
    conversation = bench.store.conversations.get(conversation_id)
    round = conversation.round(round_id)
    # The call may have moved on since the page was drawn.
    onward = {round.id}
    for each in conversation.rounds:
        if each.parent_id in onward:
            onward.add(each.id)
    await bench.cancel(conversation_id, onward)
    conversation = bench.store.conversations.get(conversation_id)
    leaf = conversation.newest_leaf(conversation.round(round_id))
    if task_goes_on(leaf):
        server = _chosen(bench, conversation.connection(leaf).server_id)
        return await _go_on_with_task(request, bench, server, cancelling(leaf))
    return see(urls.round(round, follow=1))


async def _go_on_with_task(request: Request, bench: Workbench, server: Server, draft: Draft) -> Response:
    """Unless another click, page or inspector has been quicker."""
    assert draft.parent
    await bench.connect(server)
    conversation = bench.store.conversations.get(draft.conversation_id)
    if _already_sent(conversation, draft.id) or _answered_elsewhere(bench, draft.parent, draft.id):
        return see(urls.round(draft.parent, follow=1))
    return await _run(request, bench, server, draft, state_only_retries)


def _awaited(bench: Workbench, session: Session, draft: Draft) -> bool:
    """Whether the server still waits for answers that it takes only once."""
    assert draft.parent
    conversation = bench.store.conversations.get(draft.conversation_id)
    return awaits_answer(session, conversation, draft.parent) and not (
        outcome(draft.parent).task and _answered_elsewhere(bench, draft.parent, draft.id)
    )


async def _run(
    request: Request, bench: Workbench, server: Server, draft: Draft, answers: Answers
) -> Response:
    job = bench.jobs.start(server, draft, answers)
    latest = await job.settle()
    conversation, follow = bench.store.conversations.get(latest.conversation_id), not job.task.done()
    url = urls.round(latest, follow=1 if follow else None)
    return conversation_page(
        request, conversation, conversation.round(latest.id), Showing(follow=follow), url=url
    )


def usual_retries(bench: Workbench) -> Answers:
    return no_retries if bench.store.settings.get("step") else state_only_retries


def _already_sent(conversation: Conversation, round_id: str) -> Round | None:
    return next((round for round in conversation.rounds if round.id == round_id), None)


def _answered_elsewhere(bench: Workbench, round: Round, own_id: str) -> bool:
    recorded = bench.store.conversations.get(round.conversation_id).children(round.id)
    return bool({*(child.id for child in recorded), *bench.jobs.draft_ids_after(round)} - {own_id})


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
