"""Keeps a replay's plan and verdicts in the store.

A verdict stands for as long as what it was decided from does. It is decided again at the next read when a
person has sent more rounds, ignored a path or changed what varies, or when the replay was imported without
verdicts.
"""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace

from inspector.answers.source import AnswerSource, Given
from inspector.client.auth import needs_sign_in
from inspector.protocol.model import Branch, Conversation, Round
from inspector.protocol.reading import outcome
from inspector.protocol.wire.jsontext import Json, JsonObject
from inspector.replay.links import linked_values
from inspector.replay.script import Script
from inspector.replay.verdicts import Stop, Verdict, ignored_in, judge, was_stopped
from inspector.store import Store
from inspector.store.reports import Leaves
from inspector.store.rows import from_text, to_text

_NOT_BEGUN = Stop("skipped", "The replay was stopped before this branch.")


@dataclass(frozen=True)
class Plan:
    """What a replay set out to do. It is stored, so that a pause can outlast the inspector."""

    # The leaves of the chosen branches.
    leaves: list[str] = field(default_factory=list)
    # `rounds` and `calls` of what was given. Values for fields are not kept, as they may be secrets.
    answers: dict[str, JsonObject] = field(default_factory=dict)
    calls: list[list[Json]] = field(default_factory=list)


async def save_plan(store: Store, replay_id: str, leaves: list[str], given: Given) -> None:
    plan = Plan(leaves, dict(given.rounds), [list(pair) for pair in given.calls])
    await store.reports.save_plan(replay_id, to_text(plan))


def stored_plan(store: Store, replay_id: str) -> Plan:
    return from_text(Plan, store.reports.plan(replay_id) or "{}")


async def save_verdict(store: Store, replay_id: str, verdict: Verdict) -> None:
    await store.reports.save_verdict(replay_id, _leaves(verdict), to_text(verdict))


def repeated_by(original: Conversation | None, first: Round) -> Branch | None:
    """Returns the recorded branch that a replay's first round repeats, up to the leaf that it had then."""
    if original is None or first.replays is None or original.id != first.replays.conversation_id:
        return None
    return next(
        (original.branch(round) for round in original.rounds if round.id == first.replays.leaf_id), None
    )


def planned_source(store: Store, replay_id: str) -> AnswerSource:
    """Returns an answer source with the changed answers and calls of a replay's stored plan."""
    plan = stored_plan(store, replay_id)
    return AnswerSource(Given(rounds=plan.answers, calls=plan.calls))


def script_at(recorded: Branch, live: Branch, source: AnswerSource) -> Script:
    """Returns the script of a replay as it stands before the live branch's last round."""
    values = linked_values(recorded.conversation, live.conversation)
    script = Script(recorded, live.connection, source, live.conversation.ignored, values=values)
    script.catch_up(live.rounds[:-1])
    return script


def verdicts_of(store: Store, replay_id: str, running: bool = False) -> list[Verdict] | None:
    """Returns a replay's verdicts, brought up to date, or None if that conversation is not a replay.

    A branch that is still under way has no verdict. While the replay is `running`, only those that it has
    stored so far are returned.
    """
    if (stored := store.reports.verdicts(replay_id)) is None:
        return None
    known = {leaves: from_text(Verdict, text) for leaves, text in stored.verdicts.items()}
    if stored.current or running:
        return list(known.values())
    replay = store.conversations.get(replay_id)
    original = store.conversations.find(replay.replay_of)
    if original is None:
        verdicts = [verdict for verdict in known.values() if verdict.label]
    else:
        verdicts = list(_brought_up_to_date(store, original, replay, known))
    if not goes_on(replay):
        store.reports.renew_verdicts(
            replay_id, stored, {_leaves(verdict): to_text(verdict) for verdict in verdicts}
        )
    return verdicts


def goes_on(replay: Conversation) -> bool:
    """Says whether some process, this one or another, is waiting for a reply in the replay."""
    return any(map(_under_way, replay.leaves()))


def _brought_up_to_date(
    store: Store, original: Conversation, replay: Conversation, known: dict[Leaves, Verdict]
) -> Iterator[Verdict]:
    """Yields each branch's verdict: the known one if it still stands, and else a new one."""
    begun, newest = set(), {live.rounds[0].replays: live.leaf for live in replay.branches()}
    for live in replay.branches():
        # A run that lacked a sign-in, and was made again with one, says nothing.
        superseded = needs_sign_in(live.leaf) and newest[live.rounds[0].replays] is not live.leaf
        if superseded or not (recorded := repeated_by(original, live.rounds[0])):
            continue
        begun.add(recorded.leaf.id)
        was = known.get((recorded.leaf.id, live.leaf.id)) or known.get((recorded.leaf.id, ""))
        basis = ignored_in(recorded, live), len(live.leaf.frames), original.varies
        if was and (was.ignored, was.frames, was.varies) == basis:
            yield was
        elif was and was.stop and was.stop.cause != "unreachable":
            yield judge(recorded, live, was.stop).verdict
        elif not _under_way(live.leaf):
            stop = _stop_seen_in(recorded, live, planned_source(store, replay.id))
            yield replace(judge(recorded, live, stop).verdict, stop=None)
    waiting = set(stored_plan(store, replay.id).leaves) - begun
    for leaf in (round for round in original.rounds if round.id in waiting):
        told = was.stop if (was := known.get((leaf.id, ""))) else None
        if told or not goes_on(replay):
            yield replace(judge(original.branch(leaf), None, told or _NOT_BEGUN).verdict, stop=told)


def _stop_seen_in(recorded: Branch, live: Branch, source: AnswerSource) -> Stop:
    """Works out why a replay stopped, by asking the script what it would have done at the last round."""
    script, got = script_at(recorded, live, source), outcome(live.leaf)
    if (got.waiting or (got.asks and was_stopped(live.leaf))) and script.draft_after(live.leaf):
        return Stop("unanswered", "needs input") if got.waiting else Stop("skipped", got.problem)
    return script.stop()


def _under_way(leaf: Round) -> bool:
    return outcome(leaf).status == "running"


def _leaves(verdict: Verdict) -> Leaves:
    return verdict.recorded_leaf, verdict.live_leaf
