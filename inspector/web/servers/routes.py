"""Adding, editing and connecting to servers."""

from contextlib import suppress
from dataclasses import replace
from typing import NamedTuple

from fastapi import APIRouter, Request, Response

from inspector.client.connecting import ConnectError
from inspector.client.profiles.conduct import declared_by
from inspector.client.profiles.files import Profiles
from inspector.errors import InputError, InspectorError, SignInRequiredError
from inspector.protocol.capabilities import SWITCHES, declares, declaring
from inspector.protocol.catalog import Kind, catalog
from inspector.protocol.model import BUILT_IN_MODES, Server, new_id
from inspector.secrets.credentials import address_of, start_of
from inspector.web import urls
from inspector.web.configs import variables_view
from inspector.web.posted import Posted, draft_id
from inspector.web.project.servers import project_view, synced_with_project
from inspector.web.rendering import back_or, fragment, page, see, toast
from inspector.web.servers.entries import process_output, server_details, tool_changes_view, why_not_started
from inspector.web.servers.form import ServerForm, how_kept
from inspector.web.servers.icons import icons_view
from inspector.web.servers.profiles import acting_as, menu
from inspector.web.servers.tool_changes import tool_changes
from inspector.web.sign_in.view import sign_in_view
from inspector.web.workbench import Bench, Workbench

router = APIRouter()
_NEW = Server("")
_ENTRIES_PER_PAGE = 200


class ForRecording(NamedTuple):
    """The recording for which a server is being added, and the page to go back to afterwards."""

    recorded_on: str
    form_url: str
    back: str


@router.get("/servers/new")
async def new_form(request: Request, bench: Bench, of: str = "", then: str = "") -> Response:
    return page(
        request, "servers/form.html", form=ServerForm(_NEW), for_recording=_for_recording(bench, of, then)
    )


@router.post("/servers/new")
async def add(request: Request, bench: Bench, posted: Posted, of: str = "", then: str = "") -> Response:
    """Adds a server. The form carries the new server's id, so posting it twice adds only one."""
    form, server_id = ServerForm(_NEW, posted), draft_id(posted)
    made = bench.store.servers.find(server_id)
    if made and (typed := form.server()) and (typed.url, typed.command) != (made.url, made.command):
        server_id = new_id()
    return await _save(request, bench, form, _for_recording(bench, of, then), server_id)


@router.get("/servers/{server_id}")
async def overview(request: Request, bench: Bench, server_id: str) -> Response:
    server = bench.store.servers.get(server_id)
    session = bench.sessions.current(server)
    await bench.note_tools(server)
    declared = declared_by(server)
    return page(
        request,
        "servers/overview.html",
        kept=how_kept(bench, server),
        icons=icons_view(bench, server),
        server=server,
        details=server_details(session.connection) if session else None,
        failure=bench.failures.get(server.id),
        sign_in=await sign_in_view(bench, server),
        output=process_output(bench.sessions.traffic(server)) if server.program else None,
        address=address_of(server),
        start=start_of(server),
        project=project_view(bench.store, server),
        last_check=next(iter(bench.store.reports.checks_of(server.id, most=1)), ""),
        folder=session and session.folder,
        tools=tool_changes_view(tool_changes(bench.store.settings, server.id)),
        its_variables=variables_view(server),
        switches=[(switch, label, declares(declared, switch)) for switch, label in SWITCHES.items()],
        clients=menu(bench, server),
        built_in=server.id in BUILT_IN_MODES,
    )


@router.get("/servers/{server_id}/list")
async def whole_list(request: Request, bench: Bench, server_id: str, kind: Kind, start: int = 0) -> Response:
    server = bench.store.servers.get(server_id)
    if not (session := bench.sessions.current(server)):
        return see(urls.server(server.id))
    entries, end = catalog(session.connection).of_kind(kind), max(start, 0) + _ENTRIES_PER_PAGE
    return page(
        request,
        "servers/list.html",
        server=server,
        kind=kind,
        icons=icons_view(bench, server),
        total=len(entries),
        entries=entries[max(start, 0) : end],
        following=urls.with_query(request.url.path, kind=kind, start=end) if entries[end:] else "",
    )


@router.get("/servers/{server_id}/edit")
async def edit_form(request: Request, bench: Bench, server_id: str) -> Response:
    server = _own(bench, server_id)
    return page(request, "servers/form.html", server=server, form=ServerForm(server), for_recording=None)


@router.post("/servers/{server_id}/edit")
async def edit(request: Request, bench: Bench, posted: Posted, server_id: str) -> Response:
    return await _save(request, bench, ServerForm(_own(bench, server_id), posted))


@router.post("/servers/{server_id}/remove")
async def remove(bench: Bench, server_id: str) -> Response:
    server = _own(bench, server_id)
    await bench.watches.stop(server.id)
    await bench.sessions.forget(server)
    others = [other for other in bench.store.servers.all() if other.id != server.id]
    how = await bench.sessions.sign_ins.sign_out_for_good(server, others)
    await bench.store.servers.remove(server_id)
    return see(bench.with_notice("/", how.warning))


@router.post("/servers/{server_id}/connect")
async def connect(bench: Bench, posted: Posted, server_id: str) -> Response:
    server = bench.store.servers.get(server_id)
    if "again" in posted:
        if server.project and (found := project_view(bench.store, server)):
            server = await synced_with_project(bench.store, server, found.project)
        await bench.sessions.drop(server)
        bench.icons = {key: icon for key, icon in bench.icons.items() if key[0] != server.id}
        if (profile := Profiles(bench.store.folder).renewed(server.profile)) != server.profile:
            server = await bench.store.servers.save(replace(server, profile=profile))
    back = posted.get("back", "")
    return await _connect(
        bench, server, back if back.startswith(("/servers/", "/conversations/", "/checks/")) else ""
    )


@router.post("/servers/{server_id}/restart")
async def restart(bench: Bench, server_id: str) -> Response:
    """Restarts the server. The response is only a toast, so that the page stays as it is."""
    server = bench.store.servers.get(server_id)
    await bench.sessions.drop(server)
    try:
        await bench.connect(server)
    except ConnectError as error:
        return toast(why_not_started(error, bench.sessions.traffic(server)), 424, urls.server(server.id))
    return fragment("servers/restarted.html", server=server)


@router.post("/servers/{server_id}/capabilities")
async def declare(bench: Bench, posted: Posted, server_id: str) -> Response:
    """Saves the client capabilities to declare to this server, and connects again."""
    server = replace(bench.store.servers.get(server_id), capabilities=declaring(posted))
    return await _connect(bench, await bench.store.servers.save(server))


@router.post("/servers/{server_id}/inside")
async def look_inside(bench: Bench, posted: Posted, server_id: str) -> Response:
    """Saves the switches for changes, spans and the scratch copy, and connects again."""
    server = bench.store.servers.get(server_id)
    copy = "copy" in posted and bool(server.program)
    server = replace(server, changes="changes" in posted, spans="spans" in posted, copy=copy)
    return await _connect(bench, await bench.store.servers.save(server))


@router.post("/servers/{server_id}/changes")
async def record_changes(request: Request, bench: Bench, server_id: str) -> Response:
    """Switches changes on from a round's pane, and leads back there."""
    server = await bench.store.servers.save(replace(bench.store.servers.get(server_id), changes=True))
    explained = await _connect(bench, server)
    return back_or(request, urls.server(server.id)) if bench.sessions.current(server) else explained


@router.post("/servers/{server_id}/as")
async def act_as(bench: Bench, posted: Posted, server_id: str) -> Response:
    server = acting_as(bench, bench.store.servers.get(server_id), posted.get("client", ""))
    return await _connect(bench, await bench.store.servers.save(server))


def _for_recording(bench: Workbench, of: str, then: str) -> ForRecording | None:
    """Returns the recording that `of` names as CONVERSATION:ROUND, if the server is being added for one.

    Only ids come from the link, so it can neither show a text of its own nor lead to another site.
    """
    conversation_id, _, round_id = of.partition(":")
    conversation = bench.store.conversations.find(conversation_id) if of else None
    if not conversation or all(round.id != round_id for round in conversation.rounds):
        return None
    round = conversation.round(round_id)
    back = f"{urls.conversation(conversation.id)}/replay" if then == "replay" else urls.round(round)
    return ForRecording(conversation.connection(round).address, urls.new_server_for(round, then), back)


async def _save(
    request: Request,
    bench: Workbench,
    form: ServerForm,
    for_recording: ForRecording | None = None,
    server_id: str = "",
) -> Response:
    if server := form.server():
        server = replace(server, id=server.id or server_id)
        bench.sign_in_failures.pop(server.id, None)
        if not form.typed["name"] and server.name != form.saved.name:
            server = replace(server, name=bench.store.servers.free_name(server.name, server.id))
        try:
            return await _connect(
                bench, await bench.store.servers.save(server), for_recording.back if for_recording else ""
            )
        except InputError as error:
            form.problems["name"] = str(error)
    return page(
        request,
        "servers/form.html",
        server=form.saved if form.saved.id else None,
        form=form,
        for_recording=for_recording,
    )


async def _connect(bench: Workbench, server: Server, back: str = "") -> Response:
    """Selects the server and connects. It redirects to `back`, or to the server's page if that fails."""
    await bench.watches.follow_edit(server)
    await bench.store.settings.set("server", server.id)
    # The server's page explains a failure.
    with suppress(InspectorError):
        await bench.connect(server)
        return see(back or urls.server(server.id))
    # A tool's page offers the sign-in too, and shows the tool after it.
    if back.startswith("/servers/") and isinstance(bench.failures.get(server.id), SignInRequiredError):
        return see(back)
    return see(urls.server(server.id))


def _own(bench: Workbench, server_id: str) -> Server:
    """Returns a server that the user saved. Raises InputError for the built-in playground."""
    if server_id in BUILT_IN_MODES:
        raise InputError("The playground is built in, so it cannot be edited or removed.")
    return bench.store.servers.get(server_id)
