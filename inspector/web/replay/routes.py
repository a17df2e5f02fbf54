"""The form that starts a replay, and the routes that start and cancel one."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cache, partial
from itertools import groupby
from typing import Any

from fastapi import APIRouter, Request, Response

from inspector.answers.matching import recorded_asks
from inspector.answers.source import AnswerSource, Given
from inspector.app import replaying
from inspector.app.comparing import make_exact
from inspector.app.replaying import ReplayRequest, learn, original_of
from inspector.app.sources import Source
from inspector.client.recording import RoundListener
from inspector.errors import InputError, InspectorError
from inspector.protocol.catalog import catalog
from inspector.protocol.model import ArgumentsEdit, Ask, Branch, Call, Conversation, Frame, Round, new_id
from inspector.protocol.reading import call_of
from inspector.protocol.rejection import state_was_dead
from inspector.protocol.summary import (
    Badge,
    answer_brief,
    badge,
    branch_label,
    clip,
    clip_json,
    question,
    short_ending,
)
from inspector.protocol.wire.jsontext import ABSENT, Json, as_object, dump, same
from inspector.replay.faults import branches_to_replay, faults_of
from inspector.secrets.marks import marks_in
from inspector.web import urls
from inspector.web.forms.answers import AnswersForm
from inspector.web.forms.base import ValueForm
from inspector.web.jobs import watching
from inspector.web.posted import Posted, draft_id
from inspector.web.project.servers import as_tested, project_of
from inspector.web.rendering import page, see
from inspector.web.replay.results import Results, replay_into
from inspector.web.replay.view import posted_setup, setup_field, varying
from inspector.web.workbench import Bench, Workbench

# The form.

# After this many rounds, only those with a redacted answer get a form.
_EDITABLE = 40


@dataclass(eq=False)
class Part:
    """One editable part of the recording: the arguments of a call, or the answers of a round."""

    round: Round
    title: str
    about: str
    brief: str
    # The schema or the asks, which the form is read with.
    source: Any
    form: AnswersForm | ValueForm
    recorded: Json
    call: Call | None = None
    # The branches that send it, where there is more than one branch.
    where: str = ""
    changed: bool = False
    touched: bool = False
    problem: str = ""

    @property
    def value(self) -> Json:
        return self.form.value if self.changed else self.recorded

    @property
    def redacted(self) -> tuple[str, ...]:
        return marks_in(dump(self.value or None))

    def read(self, posted: Mapping[str, str]) -> None:
        """Reads this part's fields from a post.

        Only a part that was changed is validated. The others are sent as recorded, even if they break their
        schema on purpose.
        """
        kind, drawn = type(self.form), self.form.value
        if f"shown-{kind.prefix}" not in posted:
            return
        self.touched = posted.get("do", "").startswith(f"{kind.prefix}-")
        self.form = kind.posted(self.source, posted if self.touched else {**posted, "do": "redraw"})
        self.changed = self.form.unparsed is not None or not same(self.form.value, drawn)
        if self.changed:
            self.form = kind.posted(self.source, posted)


@dataclass(frozen=True)
class BranchChoice:
    """A branch that can be ticked for the replay."""

    leaf: str
    number: int
    label: str
    badge: Badge
    ending: str
    dead_state: bool
    # Whether it is a saved finding, which is replayed by a check that looks for the bug again.
    is_finding: bool = False


class ReplayForm:
    """The form for one replay. It holds the defaults at first, and after `read` what was posted."""

    def __init__(self, conversation: Conversation) -> None:
        self.conversation = conversation
        self.id, self.fresh = new_id(), True
        self.problem: str | InspectorError = ""
        self.server_id = conversation.connection(conversation.rounds[-1]).server_id
        branches = branches_to_replay(conversation)
        self.branches = [_choice(branch, number) for number, branch in enumerate(branches, 1)]
        self.chosen = [choice.leaf for choice in self.branches if not choice.dead_state]
        self.left_out = 0
        # The clients that the recording acted as, and whether the replay is to leave that out.
        self.clients = list(
            dict.fromkeys(
                connection.profile.title for connection in conversation.connections if connection.profile
            )
        )
        self.as_itself = False
        # Paths to leave out, besides those that the conversation ignores.
        self.ignored: tuple[str, ...] = ()
        # A finding's arguments and answers are found anew, so there is nothing to change.
        plain = [branch for branch in branches if not faults_of(branch)]
        self.parts = [*self._calls(), *self._answers(plain)] if plain else []
        through: dict[Round, list[BranchChoice]] = {}
        for branch, choice in zip(branches, self.branches, strict=True):
            for round in branch.rounds:
                through.setdefault(round, []).append(choice)
        for part in self.parts:
            part.where = _where(through[part.round]) if len(branches) > 1 and not part.call else ""

    @property
    def is_of_findings(self) -> bool:
        """Returns whether every chosen branch is a saved finding, so that checks do the replaying."""
        return bool(self.chosen) and all(
            choice.is_finding for choice in self.branches if choice.leaf in self.chosen
        )

    def read(self, posted: Mapping[str, str]) -> None:
        self.id, self.server_id, self.fresh = draft_id(posted), posted.get("server", ""), False
        self.chosen = [choice.leaf for choice in self.branches if f"branch-{choice.leaf}" in posted]
        self.as_itself = "as_itself" in posted
        for part in self.parts:
            part.read(posted)

    def changes(self, restore: Callable[[str], str]) -> Given | None:
        """Returns the arguments and answers that the user changed, or None if a field needs attention.

        `restore` replaces the marks that stand for the server's own credentials.
        """
        conversation, changed_calls, changed_answers = self.conversation, [], {}
        rounds = [round for leaf in self.chosen for round in conversation.path(conversation.round(leaf))]
        calls = [call_of(conversation, round) for round in rounds]
        for part in self.parts:
            if not (part.call in calls if part.call else part.round in rounds):
                continue
            if names := marks_in(restore(dump(part.value or None))):
                part.problem = f"This was redacted. Give a value for: {', '.join(names)}."
            elif part.changed and not part.form.ready:
                part.problem = "Check what you changed here."
            elif part.changed and part.call:
                params = (
                    part.call.params | {"arguments": part.value} if _has_arguments(part.call) else part.value
                )
                changed_calls.append([part.call.params, as_object(params)])
            elif part.changed:
                changed_answers[part.round.id] = as_object(part.value)
        return (
            None
            if any(part.problem for part in self.parts)
            else Given(rounds=changed_answers, calls=changed_calls)
        )

    def _calls(self) -> Iterator[Part]:
        """Yields a part for each distinct call that has or takes arguments."""
        seen: list[Call] = []
        for index, round in enumerate(self.conversation.rounds):
            call = call_of(self.conversation, round)
            if (round.parent_id and not round.edit(ArgumentsEdit)) or call in seen:
                continue
            seen.append(call)
            entry = catalog(self.conversation.connection(round)).entry_for(call)
            schema = entry.schema if entry and _has_arguments(call) else {"type": "object"}
            value = call.params.get("arguments", {}) if _has_arguments(call) else call.params
            if value or schema.get("properties"):
                form = _prefixed(ValueForm, index).initial(schema, value)
                title = f"Round {len(self.conversation.path(round))}"
                yield Part(round, title, "Arguments", clip_json(value, 80), schema, form, value, call)

    def _answers(self, branches: list[Branch]) -> Iterator[Part]:
        """Yields a part for each round that answered something, once even if branches share it."""
        places = {round: index for index, round in enumerate(self.conversation.rounds)}
        shown = 0
        for branch in branches:
            for round, group in groupby(recorded_asks(branch.rounds), lambda entry: entry.answering):
                if round is None or (index := places.pop(round, None)) is None:
                    continue
                recorded = list(group)
                responses = {
                    entry.ask.key: entry.response for entry in recorded if entry.response is not ABSENT
                }
                if shown >= _EDITABLE and not marks_in(dump(responses)):
                    self.left_out += 1
                    continue
                shown += 1
                asks: list[Ask] = [entry.ask for entry in recorded]
                yield Part(
                    round,
                    f"Round {recorded[0].number}",
                    clip(" ".join(map(question, asks)), 120),
                    clip(", ".join(map(answer_brief, responses.values())), 80) or "left out",
                    asks,
                    _prefixed(AnswersForm, index).initial(asks, responses),
                    responses,
                )


def _choice(branch: Branch, number: int) -> BranchChoice:
    leaf = branch.leaf
    if faults := faults_of(branch):
        titles = "; ".join(fault.title for fault in faults)
        return BranchChoice(leaf.id, number, clip(titles, 200), Badge("finding", "bad"), "", False, True)
    dead = state_was_dead(branch.conversation, leaf)
    return BranchChoice(leaf.id, number, branch_label(branch), badge(leaf), short_ending(leaf), dead)


def _where(choices: list[BranchChoice]) -> str:
    """Names the branches that pass through one round, whose numbers are always consecutive."""
    first, last = choices[0], choices[-1]
    if first is last:
        return f"branch {first.number} ({first.badge.text})"
    return f"branches {first.number}–{last.number}"


def _has_arguments(call: Call) -> bool:
    return call.method in ("tools/call", "prompts/get")


@cache
def _prefixed(kind: type[AnswersForm | ValueForm], number: int) -> Any:
    """Returns a subclass of the form with a prefix of its own, so that several can share one <form>."""
    return type(kind.__name__, (kind,), {"prefix": f"{kind.prefix}{number}"})


# Routes.

router = APIRouter(prefix="/conversations/{conversation_id}/replay")


@router.get("")
async def replay_form(
    request: Request, bench: Bench, conversation_id: str, branch: str = "", server: str = ""
) -> Response:
    form = _form(bench, conversation_id)
    form.server_id = server or form.server_id
    form.chosen = [choice.leaf for choice in form.branches if choice.leaf == branch] or form.chosen
    return _form_page(request, bench, form, {})


@router.post("")
async def replay(request: Request, bench: Bench, posted: Posted, conversation_id: str) -> Response:
    form = _form(bench, conversation_id)
    # The fields are validated for Learn just as they are for Replay.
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
    """Removes a placeholder, so that its value has to match exactly again."""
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
    """Starts the replay, unless it has been started before. Returns False if a field needs attention."""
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

    async def work(on_round: RoundListener) -> None:
        def own_rounds(round: Round, frames: list[Frame]) -> None:
            """Passes on only this replay's rounds. Learning begins with another, which the page does not
            show.
            """
            if round.conversation_id == form.id:
                on_round(round, frames)

        await bench.use_current_code(server)
        report = await use_case(bench, wanted, watching(own_rounds))
        if not bench.store.conversations.find(form.id):
            reasons = dict.fromkeys(branch.replayed.verdict.sentence for branch in report.branches)
            raise report.error or InputError(" ".join(("Nothing was replayed.", *reasons)))

    await bench.jobs.begin(form.id, work).settle()
    return True


def _form(bench: Workbench, conversation_id: str) -> ReplayForm:
    """Returns the form for replaying a conversation. For a replay, it offers the original on that replay's
    server.
    """
    named = bench.store.conversations.get(conversation_id)
    form = ReplayForm(original_of(bench.store, named))
    form.ignored = named.ignored if named.id != form.conversation.id else ()
    form.server_id = named.connection(named.rounds[-1]).server_id or form.server_id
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
        running=bool(results and bench.jobs.is_replaying_or_checking(results.job_id)),
        imported=not all(connection.server_id for connection in conversation.connections),
    )
