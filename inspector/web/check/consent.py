"""The step before a check or an exploration: choosing the server, and agreeing to the calls."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from fastapi import Request, Response

from inspector.client.recording import Watcher
from inspector.errors import InputError, InspectorError, NotFoundError
from inspector.protocol.model import Server
from inspector.protocol.reading import call_of
from inspector.protocol.revisions import CALL_METHODS
from inspector.web import urls
from inspector.web.check.form import CheckForm, Pressed
from inspector.web.jobs import watching
from inspector.web.posted import Posted
from inspector.web.rendering import page, see
from inspector.web.routing import Router
from inspector.web.workbench import Bench, Workbench

if TYPE_CHECKING:
    from inspector.app.checking import Checks
    from inspector.app.exploring import Explorations
    from inspector.web.explore.form import ExploreForm


def add_consent(
    router: Router,
    verb: str,
    form_type: "type[CheckForm | ExploreForm]",
    runs_type: "type[Checks | Explorations]",
    report_url: Callable[[str], str],
) -> None:
    """Adds /new and /connect. `verb` also names the folder of the template."""

    def shown(
        request: Request,
        of: str,
        subject: Pressed,
        server: Server | None,
        form: "CheckForm | ExploreForm | None",
    ) -> Response:
        return page(
            request, f"{verb}/consent.html", server=server, chosen=server, of=of, subject=subject, form=form
        )

    async def begin(bench: Workbench, server: Server, plan: Any, conversation_id: str) -> None:
        """Returns once there is a run to show. What has begun is not begun again."""

        async def work(watcher: Watcher) -> None:
            await runs_type(bench, server, [plan], conversation_id).run(watching(watcher))

        if not bench.store.conversations.exists(conversation_id):
            await bench.jobs.begin(conversation_id, work).first_recorded()

    @router.get("/new")
    async def consent(request: Request, bench: Bench, of: str, server: str = "") -> Response:
        subject = _pressed_on(bench, of)
        chosen = bench.store.servers.find(server or subject.server_id)
        session = bench.sessions.latest(chosen) if chosen else None
        form = form_type(subject, session, bench.store) if session else None
        return shown(request, of, subject, chosen, form)

    @router.post("/connect")
    async def connect(bench: Bench, posted: Posted, of: str) -> Response:
        """The consent step shows what this server says of the tool, so it has to be asked first."""
        if not (server := bench.store.servers.find(posted.get("server", ""))):
            raise InputError(f"Choose the server to {verb}.")
        await bench.connect(server)
        return see(urls.with_query(f"{router.prefix}/new", of=of, server=server.id))

    @router.post("/new")
    async def start(request: Request, bench: Bench, posted: Posted, of: str, server: str) -> Response:
        subject, chosen = _pressed_on(bench, of), bench.store.servers.get(server)
        form = form_type(subject, await bench.connect(chosen), bench.store)
        try:
            if plan := form.read(posted):
                await form.data.remember()
                await begin(bench, chosen, plan, form.id)
                return see(report_url(form.id))
        except InspectorError as error:
            form.problems["all"] = error
        return shown(request, of, subject, chosen, form)


def _pressed_on(bench: Workbench, of: str) -> Pressed:
    """`of` is CONVERSATION:ROUND, or the id of a call that was typed and not sent."""
    conversation_id, recorded, round_id = of.partition(":")
    if not recorded:
        if of not in bench.typed_calls:
            raise NotFoundError("Those arguments are no longer known. Start again from the tool's page.")
        return bench.typed_calls[of]
    conversation = bench.store.conversations.get(conversation_id)
    branch = conversation.branch(conversation.round(round_id))
    call = call_of(conversation, branch.rounds[0])
    if call.method not in CALL_METHODS:
        raise InputError("Only the call of a tool, a prompt or a resource can be checked or explored.")
    return Pressed(call, branch, server_id=branch.connection.server_id, back=urls.round(branch.leaf))
