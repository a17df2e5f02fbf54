"""Saves and replays scenarios: calls that run together, so that later ones get what earlier ones gave."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from inspector.answers.source import AnswerSource, FieldText, Given
from inspector.app.events import BranchJudged, Event, Listener, RoundGrew
from inspector.app.replaying import ReplayRequest, learn, original_of, replay
from inspector.app.sources import Source
from inspector.app.workspace import Workspace
from inspector.errors import InputError, InspectorError, Setting
from inspector.flags import with_flags
from inspector.protocol.model import Conversation, Round, Server, new_id
from inspector.protocol.reading import call_of, responses_to
from inspector.protocol.wire.jsontext import Json, dump
from inspector.replay.learning import PossibleLink, linked, possible_links
from inspector.replay.links import in_order_made, sources_of
from inspector.secrets.marks import mark, marks_in
from inspector.store import Store
from inspector.store.scenarios import Outcome, Scenario

_FIELDS = "the fields above"


async def save_scenario(store: Store, conversation_ids: Sequence[str], name: str = "") -> Scenario:
    originals = (original_of(store, store.conversations.get(call_id)) for call_id in conversation_ids)
    if not (calls := in_order_made(list({call.id: call for call in originals}.values()))):
        raise InputError("Tick the calls that belong to the scenario.")
    name = name.strip() or " → ".join(call.name for call in calls)
    await store.scenarios.save(scenario := Scenario(new_id(), name, tuple(call.id for call in calls)))
    return scenario


def calls_of(store: Store, scenario: Scenario) -> list[Conversation]:
    """Returns those of a scenario's calls that are still stored."""
    return list(filter(None, map(store.conversations.find, scenario.calls)))


async def link_by_hand(store: Store, scenario: Scenario, chosen: str) -> None:
    """Links the value whose `link_key` is given, so that the later call sends what the earlier one gives."""
    calls = calls_of(store, scenario)
    if not (link := next((link for link in possible_links(calls) if link_key(link) == chosen), None)):
        raise InputError("That value cannot be linked any more. Reload the page.")
    for call_id, varies in linked(link, calls).items():
        await store.history.set_varies(call_id, varies)


def link_key(link: PossibleLink) -> str:
    """Returns the text that identifies a possible link in the page's form."""
    return dump([link.giver.id, link.taker.id, link.sent.was, list(link.sent.lead)])


def redacted_labels(calls: Sequence[Conversation]) -> list[str]:
    """Gives the labels of the redacted arguments and answers, except those that an earlier call gives."""
    givers = {was: giver for (_, was), giver in sources_of(calls).items()}
    labels = (
        label
        for call in calls
        for round in call.rounds
        for label in marks_in(dump([call_of(call, round).params, _answers_in(call, round)]))
        if givers.get(mark(label), call) is call
    )
    return list(dict.fromkeys(labels))


def _answers_in(call: Conversation, round: Round) -> Json:
    asking = call.parent(round)
    return (responses_to(asking, round) or None) if asking else None


async def replay_scenario(
    workspace: Workspace,
    scenario: Scenario,
    server: Server,
    listener: Listener,
    *,
    setup: str,
    secrets: Mapping[str, str],
    learning: bool,
) -> None:
    """Replays a scenario, and stores how each call came out. `secrets` has the redacted values, by label."""
    store, latest = workspace.store, dict[str, Outcome]()
    answers = AnswerSource(Given(fields={label: FieldText(text) for label, text in secrets.items()}))
    sources = [Source(scenario.name, calls_of(store, scenario), stored=True)]
    request = ReplayRequest(server, sources, answers, setup=setup)
    await store.scenarios.save(replace(scenario, latest=(), problem=""))

    def note(event: Event) -> None:
        if isinstance(event, RoundGrew) and (recorded := event.round.replays):
            latest[recorded.conversation_id] = Outcome(recorded.conversation_id, event.round.conversation_id)
        elif isinstance(event, BranchJudged):
            call, verdict = event.result.original.conversation.id, event.result.verdict
            if event.result.live:
                # Learning may go on after the run whose verdicts count.
                latest[call] = Outcome(call, event.result.live.conversation.id)
            latest.setdefault(call, Outcome(call, "", verdict.status, verdict.sentence))
        listener(event)

    problem = "It was stopped."
    try:
        await workspace.use_current_code(server)
        report = await (learn if learning else replay)(workspace, request, note)
        problem = with_flags(report.error or "")
    except InspectorError as error:
        problem = with_flags(tuple(_FIELDS if word is Setting.FIELDS else word for word in error.words))
    finally:
        await store.scenarios.save(replace(scenario, latest=tuple(latest.values()), problem=problem))
