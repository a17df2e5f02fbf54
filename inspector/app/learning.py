"""Replays twice, and keeps what differed from run to run with the recording."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from inspector.app.events import BranchJudged, Event, Listener, unheard
from inspector.app.replaying import BranchResult, ReplayReport, ReplayRequest, original_of, replay
from inspector.app.sources import Source
from inspector.app.workspace import Workspace
from inspector.errors import InputError
from inspector.files.disk import read_file, write_file
from inspector.files.traces.files import is_trace, rewrite_trace
from inspector.protocol.model import Branch, Conversation, Placeholder
from inspector.protocol.summary import clip, placeholder_text
from inspector.replay.learning import Runs, doubts
from inspector.replay.learning import learn as placeholders_from
from inspector.replay.links import in_order_made, sources_of
from inspector.replay.verdicts import Replayed, judge
from inspector.secrets.redaction import hider
from inspector.store import Store


@dataclass(frozen=True)
class Learned:
    """A placeholder that a conversation has gained."""

    trace: str
    call: str
    placeholder: Placeholder
    # The earlier call that gives the value; empty when it is this one's own.
    given_by: str = ""

    def __str__(self) -> str:
        told = (
            f"comes from {clip(self.given_by, 60)}"
            if self.given_by
            else f"varies: {placeholder_text(self.placeholder)}"
        )
        return f"{clip(self.call, 60)}: {self.placeholder.name} {told}"


@dataclass
class LearnReport(ReplayReport):
    """The verdicts of the second replay, judged with what was learned."""

    learned: Sequence[Learned] = ()


async def learn(workspace: Workspace, request: ReplayRequest, listener: Listener = unheard) -> LearnReport:
    """Writes into each source: its trace file, or its stored conversations."""
    store = workspace.store
    request = replace(
        request, sources=[_writable(store, source) for source in request.sources], purpose="learn"
    )

    def all_but_verdicts(event: Event) -> None:
        if not isinstance(event, BranchJudged):
            listener(event)

    first = await replay(workspace, replace(request, id="", attended=False), all_but_verdicts)
    second = first if first.error else await replay(workspace, request, all_but_verdicts)
    if second.error:
        return LearnReport(second.branches, second.error)
    branches, learned = [], []
    for source in request.sources:
        runs = [
            pair for pair in zip(first.branches, second.branches, strict=True) if pair[0].source is source
        ]
        compared = await _compared(workspace, replace(request, sources=[source]), runs, all_but_verdicts)
        varies = placeholders_from(in_order_made(source.conversations), compared)
        taught = [replace(call, varies=varies[call.id]) for call in source.conversations]
        learned += _news(source, taught)
        await _keep(store, source, taught, [result.replayed for _, result in runs])
        for _, result in runs:
            branches.append(replace(result, replayed=_judged_anew(result.replayed, taught, request)))
            listener(BranchJudged(source.name, branches[-1].replayed))
    return LearnReport(branches, learned=learned)


def _writable(store: Store, source: Source) -> Source:
    if source.stored:
        # What is learned belongs to the original, not to a replay of it.
        kept = [original_of(store, each) if each.replay_of else each for each in source.conversations]
        return replace(source, conversations=kept)
    if not (source.is_file and is_trace(source.name, read_file(source.name))):
        raise InputError(
            f"What is learned cannot be written into {source.name}. It takes a whole trace file."
        )
    return source


async def _compared(
    workspace: Workspace,
    request: ReplayRequest,
    runs: Sequence[tuple[BranchResult, BranchResult]],
    listener: Listener,
) -> list[Runs]:
    """Gives each branch's comparisons, for one source. Where two runs leave doubts, it makes a third."""
    (source,) = request.sources
    calls = in_order_made(source.conversations)
    pairs = [(first.replayed.comparison, second.replayed.comparison) for first, second in runs]
    if not (
        doubted := doubts(calls, both := [(first, second) for first, second in pairs if first and second])
    ):
        return list(both)
    unseen = replace(request, id="", attended=False)
    # One more call of each tool that gives such a number puts its counter out of step with the later ones.
    givers = {giver.name: giver for giver, taker in reversed(doubted) if giver is not taker}
    for giver in givers.values():
        start = replace(source, conversations=calls[: calls.index(giver) + 1])
        await replay(workspace, replace(unseen, sources=[start]), listener)
    third = await replay(workspace, unseen, listener)
    return [
        (first, second, *filter(None, [result.replayed.comparison]))
        for (first, second), result in zip(pairs, third.branches, strict=True)
        if first and second
    ]


def _news(source: Source, taught: Sequence[Conversation]) -> list[Learned]:
    had, givers = {each.id: each.varies for each in source.conversations}, sources_of(taught)
    hide = hider(taught)

    def shown(placeholder: Placeholder) -> Placeholder:
        return replace(placeholder, was=hide(placeholder.was), after=tuple(map(hide, placeholder.after)))

    return [
        Learned(
            source.name, conversation.name, shown(placeholder), "" if giver is conversation else giver.name
        )
        for conversation in in_order_made(taught)
        for placeholder in conversation.varies
        if placeholder not in had[conversation.id]
        for giver in [givers.get((placeholder.name, placeholder.was), conversation)]
    ]


async def _keep(
    store: Store, source: Source, taught: Sequence[Conversation], results: Sequence[Replayed]
) -> None:
    changed = [new for old, new in zip(source.conversations, taught, strict=True) if old.varies != new.varies]
    if changed and not source.stored:
        write_file(source.name, rewrite_trace(read_file(source.name), taught))
    # History's copy of a file learns too, as the stored replays are judged against it.
    stored_as = {
        each.original.conversation.id: each.live.conversation.replay_of for each in results if each.live
    }
    for conversation in (each for each in changed if each.id in stored_as):
        await store.history.set_varies(stored_as[conversation.id], conversation.varies)


def _judged_anew(result: Replayed, taught: Sequence[Conversation], request: ReplayRequest) -> Replayed:
    if not (result.live and result.verdict.stop):
        return result
    conversation = next(each for each in taught if each.id == result.original.conversation.id)
    recorded = Branch(conversation, result.original.rounds)
    return judge(recorded, result.live, result.verdict.stop, result.misses).hiding(request.answers.secrets)
