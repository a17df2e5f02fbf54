"""Stored calls that are replayed together, so that later ones get the values that earlier ones gave."""

from collections.abc import Sequence
from dataclasses import replace

from inspector.app.events import BranchJudged, Event, Listener, RoundGrew
from inspector.app.learning import learn
from inspector.app.replaying import ReplayRequest, original_of, replay
from inspector.app.sources import Source
from inspector.app.workspace import Workspace
from inspector.errors import InputError, InspectorError
from inspector.flags import with_flags
from inspector.protocol.model import Conversation, Server, new_id
from inspector.replay.links import in_order_made
from inspector.store import Store
from inspector.store.scenarios import Outcome, Scenario


async def save_scenario(store: Store, conversation_ids: Sequence[str], name: str = "") -> Scenario:
    originals = (original_of(store, store.conversations.get(each)) for each in conversation_ids)
    if not (calls := in_order_made(list({each.id: each for each in originals}.values()))):
        raise InputError("Tick the calls that belong to the scenario.")
    name = name.strip() or " → ".join(each.name for each in calls)
    await store.scenarios.save(scenario := Scenario(new_id(), name, tuple(each.id for each in calls)))
    return scenario


def calls_of(store: Store, scenario: Scenario) -> list[Conversation]:
    """Those that are still stored."""
    return list(filter(None, map(store.conversations.find, scenario.calls)))


async def replay_scenario(
    workspace: Workspace, scenario: Scenario, server: Server, setup: str, learning: bool, listener: Listener
) -> None:
    """Stores with the scenario how each call came out."""
    store, latest = workspace.store, dict[str, Outcome]()
    request = ReplayRequest(
        server, [Source(scenario.name, calls_of(store, scenario), stored=True)], setup=setup
    )
    await store.scenarios.save(replace(scenario, latest=(), problem=""))

    def note(event: Event) -> None:
        if isinstance(event, RoundGrew) and (recorded := event.round.replays):
            latest[recorded.conversation_id] = Outcome(recorded.conversation_id, event.round.conversation_id)
        elif isinstance(event, BranchJudged) and not event.result.live:
            call, verdict = event.result.original.conversation.id, event.result.verdict
            latest.setdefault(call, Outcome(call, "", verdict.status, verdict.sentence))
        listener(event)

    problem = "It was stopped."
    try:
        report = await (learn if learning else replay)(workspace, request, note)
        problem = with_flags(report.error or "")
    except InspectorError as error:
        problem = with_flags(error)
    finally:
        await store.scenarios.save(replace(scenario, latest=tuple(latest.values()), problem=problem))
