"""Puts the conversation page together, for whichever route shows it."""

from dataclasses import dataclass
from functools import partial
from typing import Any
from urllib.parse import parse_qsl

from fastapi import Request, Response

from inspector.app.sampling import saved_model
from inspector.check.report import stored_summary
from inspector.client.sealing import state_key
from inspector.lint import round_findings
from inspector.protocol.catalog import catalog
from inspector.protocol.model import Branch, Connection, Conversation, ReplyEdit, Round, Server
from inspector.protocol.reading import call_of, outcome, task_goes_on
from inspector.protocol.revisions import CALL_METHODS
from inspector.protocol.summary import clip_json, reply_text
from inspector.secrets.credentials import hidden_settings
from inspector.secrets.marks import mark
from inspector.web import urls
from inspector.web.check.view import check_notes
from inspector.web.conversation.branch_map import branch_map
from inspector.web.conversation.cards import cards, is_plain_retry
from inspector.web.conversation.findings import faults_by_round, lint_summary
from inspector.web.conversation.inside_pane import being_read, changes_line, inside_pane
from inspector.web.conversation.reloaded import form_before_save, reloaded, watch_view
from inspector.web.conversation.reply_form import ReplyForm
from inspector.web.conversation.round_form import RoundForm
from inspector.web.conversation.state_pane import state_pane
from inspector.web.conversation.wire_pane import wire_pane
from inspector.web.lessons.view import desk_behind, lesson_view
from inspector.web.rendering import fragment, page
from inspector.web.replay.view import ReplayView, replay_view
from inspector.web.shell.view import servers_to_choose
from inspector.web.sign_in.view import sign_in_offer
from inspector.web.workbench import Workbench

_PANES = ("wire", "raw", "state", "findings", "inside")


@dataclass(frozen=True)
class Showing:
    """Which pane and which part of the conversation the page shows."""

    pane: str = "wire"
    # The first frame in the Wire pane.
    start: int = 0
    # Select the branch's newest round, so that the page keeps up with a running call.
    follow: bool = False


def conversation_page(
    request: Request,
    conversation: Conversation,
    selected: Round,
    showing: Showing = Showing(),
    form: RoundForm | None = None,
    url: str | None = None,
    reply: ReplyForm | None = None,
) -> Response:
    bench: Workbench = request.app.state.workbench
    if request.method == "POST" and (form or reply):
        selected, leaf, showing = _as_addressed(request, conversation, selected)
    else:
        leaf = _leaf_through(conversation, selected, request.query_params.get("branch", ""))
    selected = leaf if showing.follow else selected
    branch, shown = conversation.path(leaf), conversation.branch(leaf)
    replay = replay_view(bench, conversation, leaf) if conversation.replay_of else None
    report = stored_summary(bench.store, conversation.id)
    check = check_notes(conversation, report, bench.jobs.runs_many(conversation.id)) if report else None
    labels = check.leaf_labels if check else {}
    connection, call = conversation.connection(selected), call_of(conversation, branch[0])
    server = bench.store.servers.find(connection.server_id)
    pane = showing.pane if showing.pane in _PANES else "wire"
    # Without its report, a conversation has only the findings that travelled with it.
    faults = {} if check else faults_by_round(conversation)
    found = check.found.get(selected.id, []) if check else faults.get(selected.id, [])
    of_check = [shown.finding for shown in found]
    of_lint = round_findings(conversation, selected)
    told = {finding.message for finding in of_lint}
    findings = [*of_lint, *(finding for finding in of_check if finding.message not in told)]
    desk = None if report or replay else desk_behind(bench, connection.server_id)
    return page(
        request,
        "lessons/page.html" if desk else "conversation/page.html",
        **_card_views(bench, shown, selected, server, form, reply, replay, checked=bool(report)),
        lesson=lesson_view(bench, desk, shown, selected) if desk else None,
        watch=None if report or connection.client else watch_view(bench, server, branch[0]),
        server=server,
        hidden=_hidden_in(selected, server),
        entry=catalog(connection).entry_for(call),
        conversation_id=conversation.id,
        url=url,
        conversation=conversation,
        method=call.method,
        arguments=call.target if call.method == "resources/read" else _arguments(call.arguments),
        selected=selected,
        number=branch.index(selected) + 1,
        map=branch_map(conversation, selected, leaf, labels) if len(conversation.rounds) > 1 else None,
        mock=bench.mocks.running.get(conversation.id),
        replay=replay,
        check=check,
        faults=faults,
        checkable=call.method in CALL_METHODS,
        lint=lint_summary(conversation, branch, faults),
        replays=bench.store.history.replays_of(conversation.id, 5),
        pane=pane,
        wire=wire_pane(selected, pane == "raw", showing.start) if pane in ("wire", "raw") else None,
        state=state_pane(state_key(server, bench.sessions), selected) if pane == "state" else None,
        inside=inside_pane(
            selected, server if _is_ours(connection) else None, being_read(bench, server, branch)
        )
        if pane == "inside"
        else None,
        findings=findings,
        can_continue=outcome(selected).waiting and not outcome(selected).task,
    )


def after_sending(request: Request, answered: Round | None, latest: Round, follow: bool) -> Response:
    """Draws only the answered card and the new ones, if nothing else on the page has to change at once."""
    bench: Workbench = request.app.state.workbench
    conversation = bench.store.conversations.get(latest.conversation_id)
    latest, url = conversation.round(latest.id), urls.round(latest, follow=1 if follow else None)
    server = bench.store.servers.find(conversation.connection(latest).server_id)
    if not (answered and server and _only_grew(request, conversation, conversation.round(answered.id))):
        return conversation_page(request, conversation, latest, Showing(follow=follow), url=url)
    shown = conversation.branch(conversation.newest_leaf(latest))
    since = len(conversation.path(answered))
    response = fragment(
        "conversation/next_cards.html",
        200,
        **_card_views(bench, shown, shown.leaf, server, since=since),
        server=server,
        first_map=answered.id == conversation.rounds[0].id and len(conversation.leaves()) == 1,
        pane="wire",
        lesson=None,
        check=None,
        faults={},
    )
    response.headers["HX-Push-Url"] = url
    return response


def _only_grew(request: Request, conversation: Conversation, answered: Round) -> bool:
    """Whether the browser shows a plain call whose last card, the selected one, has had its first answer."""
    bench: Workbench = request.app.state.workbench
    return (
        "hx-request" in request.headers
        and len(conversation.children(answered.id)) == 1
        and _as_addressed(request, conversation, answered)[0] is answered
        and not (conversation.replay_of or conversation.faults)
        and not stored_summary(bench.store, conversation.id)
        and not desk_behind(bench, conversation.connection(answered).server_id)
    )


def _card_views(
    bench: Workbench,
    shown: Branch,
    selected: Round,
    server: Server | None,
    form: RoundForm | None = None,
    reply: ReplyForm | None = None,
    replay: ReplayView | None = None,
    checked: bool = False,
    since: int = 1,
) -> dict[str, Any]:
    """The cards of a branch, with the form and the buttons that its end offers."""
    conversation, branch, leaf = shown.conversation, list(shown.rounds), shown.leaf
    retrying = bool(bench.jobs.at(leaf.id)) and not leaf.live
    held = bool(bench.sessions.holding(leaf.id))
    pause = replay.pause if replay else None
    if not (form or reply) and leaf.edit(ReplyEdit) and outcome(leaf).waiting:
        reply = ReplyForm(conversation, leaf, following=True)
    open_task = task_goes_on(leaf) and not retrying and not leaf.edit(ReplyEdit)
    resumable = open_task and not outcome(leaf).asks
    if (
        not (form or reply or resumable)
        and (outcome(leaf).waiting or outcome(leaf).by_reply)
        and not retrying
    ):
        form = RoundForm(bench, conversation, leaf, resending=False)
        if pause and form.answers:
            form.answers.fill_in(pause.known)
    plain_retry = is_plain_retry(conversation, leaf)
    paused = plain_retry and outcome(leaf).failure in ("cancelled", "interrupted")
    if paused and not (form or reply or replay or checked) and _is_ours(shown.connection):
        form = RoundForm(bench, conversation, leaf, resending=True)
    return {
        "cards": cards(conversation, branch, selected, state_key(server, bench.sessions), since),
        "link": partial(urls.staying_on, shown),
        "connection": conversation.connection(selected),
        "servers": partial(servers_to_choose, bench, server),
        "leaf": leaf,
        "reloaded": reloaded(bench, conversation, branch),
        "pausable": retrying or plain_retry,
        "busy": bool(bench.jobs.at(leaf.id)) or (held and not outcome(leaf).waiting),
        "held": held,
        "reruns": bool(
            form and form.replying and (form.resending or form.round is not leaf or not (held or open_task))
        ),
        "resumable": resumable,
        "cancellable": open_task and _is_ours(shown.connection),
        "sign_in_offer": None if checked else sign_in_offer(bench, conversation, leaf),
        "remark": bench.jobs.remarks.get(leaf.id, ""),
        "stepping": bool(bench.store.settings.get("step")),
        "changes_line": partial(changes_line, awaited=being_read(bench, server, branch)),
        "form": form,
        "before_save": form_before_save(bench, form) if form else None,
        "model": saved_model(bench.store) if form else None,
        "reply": reply,
        "awaited": _awaited_client(conversation, leaf),
        "gaps": pause.gaps if pause and form and form.round is leaf and not form.resending else [],
    }


def _leaf_through(conversation: Conversation, round: Round, wanted_id: str) -> Round:
    """Gives the end of the wanted branch if that goes through the round, or else of the newest that does."""
    wanted = next((later for later in conversation.rounds if later.id == wanted_id), round)
    return conversation.newest_leaf(wanted if round in conversation.path(wanted) else round)


def _as_addressed(
    request: Request, conversation: Conversation, of_form: Round
) -> tuple[Round, Round, Showing]:
    """A form that is drawn again leaves the round, the branch and the pane that the address bar names."""
    address, _, query = request.headers.get("hx-current-url", "").partition("?")
    given = dict(parse_qsl(query))
    showing = Showing("state" if address.endswith("/edit-state") else given.get("pane", "wire"))
    leaf = _leaf_through(conversation, of_form, given.get("branch", ""))
    named = next((each for each in conversation.path(leaf) if address.endswith(urls.round(each))), None)
    return named if named and "follow" not in given else of_form, leaf, showing


def _hidden_in(round: Round, server: Server | None) -> list[str]:
    """The settings whose marks stand in what the server said."""
    names = hidden_settings(server) if server else {}
    return [name for name in names if mark(name)[:-1] in reply_text(round)]


def _is_ours(connection: Connection) -> bool:
    return bool(connection.server_id) and not connection.client


def _awaited_client(conversation: Conversation, leaf: Round) -> str:
    """Only the proxy records another client with a saved server; a file's client will never answer."""
    connection = conversation.connection(leaf)
    waits = outcome(leaf).waiting and (leaf.live or not outcome(leaf).task) and not leaf.edit(ReplyEdit)
    return connection.client if connection.server_id and waits else ""


def _arguments(arguments: object) -> str:
    return clip_json(arguments, 200) if arguments else "no arguments"
