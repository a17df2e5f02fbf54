"""Replays begun on the page: what the user chose, running it, and going on after a pause."""

from dataclasses import dataclass, field

from inspector.answers.choices import Choices
from inspector.answers.matching import Recorded
from inspector.client.recording import Watcher
from inspector.client.runner import Answers
from inspector.client.session import Session
from inspector.errors import InputError
from inspector.flags import with_flags
from inspector.protocol.model import Ask, Branch, Call, Conversation, Draft, Round, Server
from inspector.protocol.reading import outcome
from inspector.protocol.wire.jsontext import ABSENT, Json, JsonObject, as_object, dump, parse, same
from inspector.replay.replay import Replay
from inspector.replay.script import Script
from inspector.store import Store
from inspector.store.rows import from_json
from inspector.web.jobs import Job
from inspector.web.workbench import Workbench


@dataclass
class Plan(Choices):
    """It is stored beside its replay, so a pause can outlast the inspector."""

    # The leaves of the chosen branches.
    leaves: list[str] = field(default_factory=list)
    # By the id of the recorded round that answered: the responses to send in place of its own.
    answers: JsonObject = field(default_factory=dict)
    # Pairs of a call's recorded params and those to send.
    calls: list[list[Json]] = field(default_factory=list)
    # By leaf: why its branch was skipped.
    skipped: dict[str, str] = field(default_factory=dict)

    @classmethod
    def load(cls, store: Store, replay_id: str) -> "Plan":
        return from_json(cls, as_object(parse(store.settings.get(f"conversation/{replay_id}"))))

    async def save(self, store: Store, replay_id: str) -> None:
        await store.settings.set(f"conversation/{replay_id}", dump(vars(self)))

    def call(self, recorded: Call) -> Call:
        changed = (Call(recorded.method, new) for old, new in self.calls if same(old, recorded.params))
        return next(changed, recorded)

    def answer(self, ask: Ask, recorded: Recorded | None) -> Json:
        if recorded and recorded.answering and recorded.answering.id in self.answers:
            return as_object(self.answers[recorded.answering.id]).get(recorded.ask.key, ABSENT)
        return super().answer(ask, recorded)


def start_replay(bench: Workbench, server: Server, original: Conversation, plan: Plan, replay_id: str) -> Job:
    store = bench.store

    async def work(watcher: Watcher) -> None:
        replay = Replay(store, original, plan, watcher=watcher)
        replay.id = replay_id
        await plan.save(store, replay_id)
        try:
            for leaf in plan.leaves:
                # An earlier branch may have ended the server's process.
                session, branch = await bench.connect(server), original.branch(original.round(leaf))
                try:
                    reason = (await replay.branch(session, branch, attended=True)).skipped
                except InputError as error:
                    reason = with_flags(error)
                if reason:
                    plan.skipped[leaf] = reason
                    await plan.save(store, replay_id)
        finally:
            if not store.conversations.find(replay_id):
                await store.settings.set(f"conversation/{replay_id}", "")
        if not store.conversations.find(replay_id):
            raise InputError(" ".join(("Nothing was replayed.", *dict.fromkeys(plan.skipped.values()))))

    return bench.jobs.begin(replay_id, work)


def repeated_by(original: Conversation | None, first: Round) -> Branch | None:
    """The recorded branch that a first round repeats, as it was then."""
    if original is None or first.replays is None or original.id != first.replays.conversation_id:
        return None
    return next((original.branch(each) for each in original.rounds if each.id == first.replays.leaf_id), None)


def flowing_on(
    store: Store, session: Session, conversation: Conversation, answered: Round, rerunning: Answers | None
) -> Answers | None:
    """The recorded answers that follow a person's, in a replay. `rerunning` first leads back there."""
    path = conversation.path(answered)
    branch = repeated_by(store.conversations.find(conversation.replay_of), path[0])
    if branch is None:
        return None
    script = Script(branch, session, Plan.load(store, conversation.id))
    if rerunning is None:
        script.catch_up(path)
        return script
    remaining = sum(bool(outcome(each).asks) for each in path)

    async def answers(round: Round) -> Draft | None:
        nonlocal remaining
        if not remaining:
            return await script(round)
        remaining -= bool(outcome(round).asks)
        script.catch_up([round])
        return await rerunning(round)

    return answers
