"""Puts the conversation page together, for whichever route shows it."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple
from urllib.parse import parse_qsl

from fastapi import Request, Response

from inspector.app.sampling import saved_model
from inspector.check.report import stored_summary
from inspector.client.connecting import ConnectError
from inspector.client.sealing import state_key
from inspector.flags import with_flags
from inspector.lines import counted
from inspector.lint import round_findings
from inspector.protocol.catalog import catalog
from inspector.protocol.model import (
    Branch,
    Connection,
    Conversation,
    Finding,
    RecordedFault,
    ReplyEdit,
    Round,
    Server,
)
from inspector.protocol.reading import call_of, outcome, task_goes_on
from inspector.protocol.revisions import CALL_METHODS
from inspector.protocol.summary import Badge, clip, clip_json, reply_text
from inspector.protocol.wire.jsontext import ABSENT, Json
from inspector.secrets.credentials import hidden_settings
from inspector.secrets.marks import mark
from inspector.web import urls
from inspector.web.check.view import check_notes
from inspector.web.conversation.branch_map import branch_map
from inspector.web.conversation.cards import cards, is_plain_retry
from inspector.web.conversation.panes import being_read, changes_line, inside_pane, state_pane, wire_pane
from inspector.web.conversation.reply_form import ReplyForm
from inspector.web.conversation.round_form import RoundForm
from inspector.web.lessons.view import lesson_runner_for, lesson_view
from inspector.web.rendering import fragment, page
from inspector.web.replay.view import ReplayView, replay_view
from inspector.web.servers.entries import why_not_started
from inspector.web.shell.view import servers_to_choose
from inspector.web.sign_in.view import sign_in_offer
from inspector.web.workbench import Workbench

# Findings, from lint or from an imported file.

_LISTED = 30
_SEVERITIES = ("error", "warning", "info")


class Located(NamedTuple):
    """A finding, with the round that it links to."""

    finding: Finding
    round: Round
    number: int
    on_branch: bool


class LintSummary(NamedTuple):
    """A conversation's findings, worst first."""

    badge: Badge
    listed: list[Located]
    more: int


def faults_by_round(conversation: Conversation) -> dict[str, list[RecordedFault]]:
    """Returns the findings that were imported with a conversation, by the id of their round."""
    ids, faults = {round.id for round in conversation.rounds}, dict[str, list[RecordedFault]]()
    for fault in conversation.faults:
        round_id = fault.finding.round_id if fault.finding.round_id in ids else fault.leaves[0]
        faults.setdefault(round_id, []).append(fault)
    return faults


def lint_summary(
    conversation: Conversation, branch: list[Round], faults: dict[str, list[RecordedFault]]
) -> LintSummary | None:
    """Returns the findings of all branches, or None if there are none.

    A finding that several rounds repeat counts once, and links to the shown branch where it can.
    """
    first: dict[tuple[str, str], tuple[Finding, Round]] = {}
    for round in (*branch, *conversation.rounds):
        for finding in (
            *round_findings(conversation, round),
            *(fault.finding for fault in faults.get(round.id, ())),
        ):
            first.setdefault((finding.rule, finding.message), (finding, round))
    if not first:
        return None
    found = sorted(first.values(), key=lambda pair: _SEVERITIES.index(pair[0].severity))
    worst, text = found[0][0].severity, counted(len(found), "finding")
    return LintSummary(
        Badge(text, "bad" if worst == "error" else "ask" if worst == "warning" else ""),
        [
            Located(finding, round, len(conversation.path(round)), round in branch)
            for finding, round in found[:_LISTED]
        ],
        len(found[_LISTED:]),
    )


# Watched files, and what the last save changed.

_MOST_CHANGES = 12


class Changed(NamedTuple):
    """One difference from the run before the save."""

    sentence: str
    member: str
    before: str
    after: str


class Reloaded(NamedTuple):
    """How a re-run differs from the run before the save, by round id, with a link that compares them."""

    changes: dict[str, list[Changed]]
    compare_url: str


class WatchView(NamedTuple):
    """The Watch files switch. `folder` is empty while it is off."""

    folder: str = ""
    restarts: int = 0
    problem: str = ""
    # The rounds on the page began before the last save.
    outdated: bool = False


def reloaded(bench: Workbench, conversation: Conversation, branch: Sequence[Round]) -> Reloaded | None:
    """Returns what the last save changed in this branch, or None if no save led to it."""
    reload = bench.reloads.that_made(conversation.id)
    if not reload or all(round.id != reload.after.leaf.id for round in branch):
        return None
    rounds, changes = reload.after.rounds, dict[str, list[Changed]]()
    differences = reload.differences
    if any(difference.pointer.startswith("/result/content") for difference in differences):
        # SDKs repeat the text in `structuredContent`, so one change would be listed twice.
        differences = [
            difference
            for difference in differences
            if not difference.pointer.startswith("/result/structuredContent")
        ]
    for difference in differences[:_MOST_CHANGES]:
        member = difference.pointer.rpartition("/")[2].replace("~1", "/").replace("~0", "~")
        changed = Changed(difference.sentence, member, _text(difference.before), _text(difference.after))
        changes.setdefault(rounds[min(difference.round, len(rounds)) - 1].id, []).append(changed)
    return Reloaded(changes, urls.compare(reload.before.leaf, reload.after.leaf))


def watch_view(bench: Workbench, server: Server | None, first: Round) -> WatchView | None:
    """Returns the state of the Watch files switch, or None for a server that cannot be watched."""
    if not (server and server.program and bench.runs_code):
        return None
    if not (watch := bench.watches.running.get(server.id)):
        return WatchView()
    failure = bench.failures.get(server.id)
    problem = (
        why_not_started(failure, bench.sessions.traffic(server))
        if isinstance(failure, ConnectError)
        else with_flags(failure or "")
    )
    outdated = bool(watch.restarted_at and first.frames[0].at < watch.restarted_at)
    return WatchView(str(watch.folder), watch.restarts, watch.problem or problem, outdated)


def form_before_save(bench: Workbench, form: RoundForm) -> Round | None:
    """Returns the round that showed this form before the last save, if there is one.

    The browser moves what was typed there into the new form.
    """
    if not (reload := bench.reloads.that_made(form.conversation.id)):
        return None
    script = reload.script
    if form.resending:
        return script.leaf if form.round.id == reload.after.leaf.id else None
    waiting = script.conversation.newest_leaf(script.leaf)
    asked = {ask.key for ask in outcome(waiting).asks}
    return waiting if any(ask.key in asked for ask in outcome(form.round).asks) else None


def _text(value: Json) -> str:
    return "" if value is ABSENT else clip(value, 300) if isinstance(value, str) else clip_json(value, 300)


# The page.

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
    """Renders a conversation with one round selected.

    `form` or `reply` takes the place of the form that the branch would show by itself. `url` is the address
    to show after a POST.
    """
    bench: Workbench = request.app.state.workbench
    if request.method == "POST" and (form or reply):
        selected, leaf, showing = _as_addressed(request, conversation, selected)
    else:
        leaf = _leaf_through(conversation, selected, request.query_params.get("branch", ""))
    selected = leaf if showing.follow else selected
    branch, shown = conversation.path(leaf), conversation.branch(leaf)
    replay = replay_view(bench, conversation, leaf) if conversation.replay_of else None
    report = stored_summary(bench.store, conversation.id)
    check = (
        check_notes(conversation, report, bench.jobs.is_replaying_or_checking(conversation.id))
        if report
        else None
    )
    labels = check.leaf_labels if check else {}
    connection, call = conversation.connection(selected), call_of(conversation, branch[0])
    server = bench.store.servers.find(connection.server_id)
    pane = showing.pane if showing.pane in _PANES else "wire"
    # Without its report, a conversation has only the findings that were imported with it.
    faults = {} if check else faults_by_round(conversation)
    found = check.found.get(selected.id, []) if check else faults.get(selected.id, [])
    of_check = [shown.finding for shown in found]
    of_lint = round_findings(conversation, selected)
    told = {finding.message for finding in of_lint}
    findings = [*of_lint, *(finding for finding in of_check if finding.message not in told)]
    lesson_runner = None if report or replay else lesson_runner_for(bench, connection.server_id)
    return page(
        request,
        "lessons/page.html" if lesson_runner else "conversation/page.html",
        **_card_views(bench, shown, selected, server, form, reply, replay, checked=bool(report)),
        lesson=lesson_view(bench, lesson_runner, shown, selected) if lesson_runner else None,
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
    """Renders the response to an answer: only the answered card and the new ones, where that is enough.

    If anything else on the page has to change at once, it renders the whole page.
    """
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
    """Returns whether adding cards is enough to bring the browser's page up to date.

    That is so when the selected round of a plain call has just had its first answer. A replay, a check and a
    lesson have more to update.
    """
    bench: Workbench = request.app.state.workbench
    return (
        "hx-request" in request.headers
        and len(conversation.children(answered.id)) == 1
        and _as_addressed(request, conversation, answered)[0] is answered
        and not (conversation.replay_of or conversation.faults)
        and not stored_summary(bench.store, conversation.id)
        and not lesson_runner_for(bench, conversation.connection(answered).server_id)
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
    """Returns the template variables for a branch's cards, and for the form and buttons at its end."""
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
    """Returns the wanted branch's leaf if it passes through the round, or else of the newest that does."""
    wanted = next((later for later in conversation.rounds if later.id == wanted_id), round)
    return conversation.newest_leaf(wanted if round in conversation.path(wanted) else round)


def _as_addressed(
    request: Request, conversation: Conversation, of_form: Round
) -> tuple[Round, Round, Showing]:
    """Returns the selected round, the leaf and the pane that the browser's address bar names.

    A form that is rendered again after a POST keeps to those. `of_form` is the round with that form.
    """
    address, _, query = request.headers.get("hx-current-url", "").partition("?")
    given = dict(parse_qsl(query))
    showing = Showing("state" if address.endswith("/edit-state") else given.get("pane", "wire"))
    leaf = _leaf_through(conversation, of_form, given.get("branch", ""))
    named = next((round for round in conversation.path(leaf) if address.endswith(urls.round(round))), None)
    return named if named and "follow" not in given else of_form, leaf, showing


def _hidden_in(round: Round, server: Server | None) -> list[str]:
    """Returns the names of the server's settings whose values were masked in this round's reply."""
    names = hidden_settings(server) if server else {}
    return [name for name in names if mark(name)[:-1] in reply_text(round)]


def _is_ours(connection: Connection) -> bool:
    """Returns whether the inspector itself made the connection, to a saved server."""
    return bool(connection.server_id) and not connection.client


def _awaited_client(conversation: Conversation, leaf: Round) -> str:
    """Returns the name of the client whose answer the proxy is waiting for, or an empty string.

    Only the proxy records another client with a saved server. The client in an imported file will never
    answer.
    """
    connection = conversation.connection(leaf)
    waits = outcome(leaf).waiting and (leaf.live or not outcome(leaf).task) and not leaf.edit(ReplyEdit)
    return connection.client if connection.server_id and waits else ""


def _arguments(arguments: object) -> str:
    return clip_json(arguments, 200) if arguments else "no arguments"
