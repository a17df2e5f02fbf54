"""Starting and cancelling a replay."""

from collections.abc import Mapping
from dataclasses import replace
from functools import partial

from fastapi import APIRouter, Request, Response

from inspector.answers.source import AnswerSource
from inspector.app import replaying
from inspector.app.comparing import make_exact
from inspector.app.learning import learn
from inspector.app.replaying import ReplayRequest, original_of
from inspector.app.sources import Source
from inspector.client.recording import Watcher
from inspector.errors import InputError, InspectorError
from inspector.protocol.model import Frame, Round
from inspector.web import urls
from inspector.web.jobs import watching
from inspector.web.posted import Posted
from inspector.web.project.servers import as_tested, project_of
from inspector.web.rendering import page, see
from inspector.web.replay.form import ReplayForm
from inspector.web.replay.results import Results, replay_into
from inspector.web.replay.varying import posted_setup, setup_field, varying
from inspector.web.workbench import Bench, Workbench

router = APIRouter(prefix="/conversations/{conversation_id}/replay")


@router.get("")
async def replay_form(
    request: Request, bench: Bench, conversation_id: str, branch: str = "", server: str = ""
) -> Response:
    form = _form(bench, conversation_id)
    form.server_id = server or form.server_id
    form.chosen = [each.leaf for each in form.branches if each.leaf == branch] or form.chosen
    return _form_page(request, bench, form, {})


@router.post("")
async def replay(request: Request, bench: Bench, posted: Posted, conversation_id: str) -> Response:
    form = _form(bench, conversation_id)
    # To the fields, Learn is one more button that sends.
    form.read({**posted, "do": "send"} if posted.get("do") == "learn" else posted)
    try:
        if posted.get("do") in ("send", "force", "verbatim", "learn") and await _started(bench, form, posted):
            of_findings = f"{urls.conversation(form.conversation.id)}/replay"
            return see(
                urls.with_query(of_findings, server=form.server_id)
                if form.is_of_findings
                else urls.conversation(form.id)
            )
    except InspectorError as error:
        form.problem = error
    return _form_page(request, bench, form, posted)


@router.post("/exact")
async def exact(bench: Bench, posted: Posted, conversation_id: str) -> Response:
    await make_exact(bench.store, conversation_id, posted.get("name", ""))
    return see(urls.own_page(posted.get("back", "")) or urls.conversation(conversation_id))


@router.post("/cancel")
async def cancel(bench: Bench, conversation_id: str) -> Response:
    await bench.jobs.stop(conversation_id)
    return see(urls.conversation(conversation_id))


@router.post("/stop")
async def stop(bench: Bench, conversation_id: str) -> Response:
    """Stops a job that waits for a setup command or a probe, and so may have no page yet."""
    await bench.jobs.stop(conversation_id)
    return Response(status_code=204)


async def _started(bench: Workbench, form: ReplayForm, posted: Mapping[str, str]) -> bool:
    if not (server := bench.store.servers.find(form.server_id)):
        raise InputError("Choose the server to replay on.")
    if not form.chosen:
        raise InputError("Choose at least one branch.")
    session = await bench.connect(server)
    if bench.store.conversations.find(form.id):
        return True
    if (given := form.changes(session.restore)) is None:
        return False
    sources = [Source(form.conversation.id, [form.conversation], stored=True)]
    wanted = ReplayRequest(
        server,
        sources,
        AnswerSource(given),
        form.ignored,
        leaves=set(map(form.conversation.round, form.chosen)),
        attended=True,
        id=form.id,
        setup=await posted_setup(bench.store, server.id, posted),
        as_recorded=not form.as_itself,
    )
    if form.is_of_findings:
        if not ((begun := bench.results.get(form.conversation.id)) and begun.job_id == form.id):
            await bench.use_current_code(server)
            project = project_of(bench.store, server)
            wanted = replace(wanted, server=as_tested(bench.store, server, project), project=project)
            results = bench.results[form.conversation.id] = Results(form.id)
            bench.jobs.begin(form.id, partial(replay_into, results, bench, wanted))
        return True
    use_case = learn if posted.get("do") == "learn" else replaying.replay

    async def work(watcher: Watcher) -> None:
        def own_rounds(round: Round, frames: list[Frame]) -> None:
            """Learning begins with a replay that the page does not show."""
            if round.conversation_id == form.id:
                watcher(round, frames)

        await bench.use_current_code(server)
        report = await use_case(bench, wanted, watching(own_rounds))
        if not bench.store.conversations.find(form.id):
            reasons = dict.fromkeys(branch.replayed.verdict.sentence for branch in report.branches)
            raise report.error or InputError(" ".join(("Nothing was replayed.", *reasons)))

    await bench.jobs.begin(form.id, work).settle()
    return True


def _form(bench: Workbench, conversation_id: str) -> ReplayForm:
    """Pressed on a replay, it offers the original, on that replay's server."""
    pressed_on = bench.store.conversations.get(conversation_id)
    form = ReplayForm(original_of(bench.store, pressed_on))
    form.ignored = pressed_on.ignored if pressed_on.id != form.conversation.id else ()
    form.server_id = pressed_on.connection(pressed_on.rounds[-1]).server_id or form.server_id
    return form


def _form_page(request: Request, bench: Workbench, form: ReplayForm, posted: Mapping[str, str]) -> Response:
    conversation = form.conversation
    return page(
        request,
        "replay/form.html",
        server=bench.store.servers.find(form.server_id),
        conversation_id=conversation.id,
        conversation=conversation,
        form=form,
        setup=setup_field(bench.store, form.server_id, posted),
        varies=varying(conversation),
        results=(results := bench.results.get(conversation.id)),
        running=bool(results and bench.jobs.runs_many(results.job_id)),
        imported=not all(each.server_id for each in conversation.connections),
    )
