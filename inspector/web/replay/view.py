"""Shows a replay's verdicts, and what varies in its recording."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from inspector.answers.matching import Recorded
from inspector.lines import counted
from inspector.protocol.model import Branch, Conversation, Round
from inspector.protocol.reading import outcome
from inspector.protocol.summary import (
    Badge,
    answer_brief,
    branch_label,
    branch_numbers,
    clip,
    placeholder_text,
    question,
)
from inspector.protocol.wire.jsontext import ABSENT, JsonObject
from inspector.replay.comparison import compare_branches
from inspector.replay.learning import looks_learnable
from inspector.replay.links import links_of, sources_of
from inspector.replay.stored import goes_on, planned_source, repeated_by, script_at, stored_plan, verdicts_of
from inspector.replay.verdicts import BADGES, Verdict
from inspector.store import Store
from inspector.web import urls
from inspector.web.workbench import Workbench

# Placeholders and the setup command.


class Varying(NamedTuple):
    """One placeholder, ready to draw."""

    name: str
    text: str
    # Such as "comes from create", or "goes to pay, refund".
    link: str = ""


def varying(conversation: Conversation, scenario: Sequence[Conversation] = ()) -> list[Varying]:
    """Returns the conversation's placeholders, each with the scenario's calls that it links to."""
    sources, found = sources_of(scenario), []
    for placeholder in conversation.varies:
        link, said = (placeholder.name, placeholder.was), ""
        if sources.get(link) is conversation:
            later = (
                other.name for other in scenario if other is not conversation and link in links_of(other)
            )
            said = f"goes to {clip(', '.join(later), 120)}"
        elif link in sources:
            said = f"comes from {clip(sources[link].name, 60)}"
        found.append(Varying(placeholder.name, placeholder_text(placeholder), said))
    return found


class SetupField(NamedTuple):
    """The command that resets the chosen server's data."""

    server_id: str
    command: str
    # By server id: what was typed for the servers that were chosen before.
    others: dict[str, str]


def setup_field(store: Store, server_id: str, posted: Mapping[str, str]) -> SetupField:
    """Returns the setup command for this server, as it was typed or last stored.

    A command belongs to the server that was chosen when it was typed, and is never run for another.
    """
    typed = {name.removeprefix("setup."): text for name, text in posted.items() if name.startswith("setup.")}
    # `setup_for` is empty in a form that was drawn before any server was chosen.
    if "setup" in posted and (posted.get("setup_for") or posted["setup"]):
        typed[posted.get("setup_for") or server_id] = posted["setup"]
    command = typed.pop(server_id, store.settings.get(f"setup/{server_id}"))
    return SetupField(server_id, command.strip(), typed)


async def posted_setup(store: Store, server_id: str, posted: Mapping[str, str]) -> str:
    """Returns the setup command to run for that server, and stores it for the next time."""
    command = setup_field(store, server_id, posted).command
    await store.settings.set(f"setup/{server_id}", command)
    return command


# Verdicts.


class BranchRow(NamedTuple):
    """One branch of the replay."""

    # The branch's number in the original.
    number: int
    label: str
    badge: Badge
    text: str = ""
    # None while the branch is running or queued.
    verdict: Verdict | None = None
    url: str = ""
    compare_url: str = ""
    shown: bool = False


class Gap(NamedTuple):
    """An ask that the recording cannot answer."""

    key: str
    redacted: tuple[str, ...]
    # Key, question and answer of the recorded asks that are most like it.
    nearest: list[tuple[str, str, str]]


class Pause(NamedTuple):
    """What the shown branch is waiting for: the asks that the recording cannot answer."""

    gaps: list[Gap]
    # What the recording does answer in that round.
    known: JsonObject


class ReplayView(NamedTuple):
    """The card above a replay's rounds."""

    # None once it has been deleted.
    original: Conversation | None
    rows: list[BranchRow]
    running: bool
    pause: Pause | None
    # Whether the shown branch differs in ids or times.
    learnable: bool

    @property
    def varies(self) -> list[Varying]:
        return varying(self.original) if self.original else []

    @property
    def finished(self) -> int:
        return sum(row.verdict is not None for row in self.rows)


def replay_view(bench: Workbench, replay: Conversation, leaf: Round) -> ReplayView:
    store, running = bench.store, bench.jobs.is_replaying_or_checking(replay.id)
    original = store.conversations.find(replay.replay_of)
    numbers = branch_numbers(original) if original else {}
    verdicts = verdicts_of(store, replay.id, running) or []
    verdicts = [verdict for verdict in verdicts if not bench.jobs.at(verdict.live_leaf)]
    rows = [_judged(verdict, numbers, replay, original, leaf) for verdict in verdicts]
    judged, begun = (
        {verdict.live_leaf for verdict in verdicts},
        {verdict.recorded_leaf for verdict in verdicts},
    )
    for live in replay.branches():
        recorded = repeated_by(original, live.rounds[0])
        under_way = bench.jobs.at(live.leaf.id) or live.leaf.live
        if recorded and under_way and live.leaf.id not in judged:
            begun.add(recorded.leaf.id)
            row = _pending(recorded, numbers, "running")
            rows.append(row._replace(text=f"round {len(live.rounds)}", url=urls.round(live.leaf)))
    for leaf_id in stored_plan(store, replay.id).leaves if running or goes_on(replay) else ():
        if original and leaf_id not in begun:
            rows.append(_pending(original.branch(original.round(leaf_id)), numbers, "queued"))
    rows.sort(key=lambda row: row.number)
    shown = replay.branch(leaf)
    differs = not running and any(
        verdict.live_leaf == leaf.id and verdict.status == "differs" for verdict in verdicts
    )
    recorded = repeated_by(original, shown.rounds[0]) if differs else None
    learnable = recorded is not None and looks_learnable(compare_branches(recorded, shown))
    return ReplayView(original, rows, running, _pause(store, original, shown), learnable)


def _judged(
    verdict: Verdict,
    numbers: dict[str, int],
    replay: Conversation,
    original: Conversation | None,
    leaf: Round,
) -> BranchRow:
    """Returns the row of a branch that has its verdict."""
    notes = f", {counted(len(verdict.notes), 'note')}" if verdict.notes and verdict.status == "passed" else ""
    live, recorded = f"{replay.id}:{verdict.live_leaf}", f"{replay.replay_of}:{verdict.recorded_leaf}"
    check_id = verdict.stop.check_id if verdict.stop else ""
    return BranchRow(
        numbers.get(verdict.recorded_leaf, 0),
        verdict.label,
        BADGES[verdict.status],
        (verdict.sentence.partition("\n")[0] if check_id else verdict.sentence) + notes,
        verdict,
        urls.round_at(replay.id, verdict.live_leaf)
        if verdict.live_leaf
        else check_id and urls.check(check_id),
        urls.with_query("/compare", a=recorded, b=live) if verdict.live_leaf and original else "",
        verdict.live_leaf == leaf.id,
    )


def _pending(recorded: Branch, numbers: dict[str, int], state: str) -> BranchRow:
    """Returns the row of a branch that is running or queued."""
    return BranchRow(numbers[recorded.leaf.id], branch_label(recorded), Badge(state, ""))


def _pause(store: Store, original: Conversation | None, live: Branch) -> Pause | None:
    if not (outcome(live.leaf).asks and (recorded := repeated_by(original, live.rounds[0]))):
        return None
    script = script_at(recorded, live, planned_source(store, live.conversation.id))
    script.draft_after(live.leaf)
    gaps = [
        Gap(
            miss.ask.key,
            miss.lacking if miss.cause == "redacted" else (),
            list(map(_described, miss.nearest)),
        )
        for miss in script.misses
    ]
    return Pause(gaps, script.responses)


def _described(recorded: Recorded) -> tuple[str, str, str]:
    answer = "no answer" if recorded.response is ABSENT else clip(answer_brief(recorded.response), 200)
    return clip(recorded.ask.key, 80), clip(question(recorded.ask), 200), answer
