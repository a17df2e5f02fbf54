"""A scenario's page: its calls, their links, and how its latest replay came out."""

from collections.abc import Mapping
from typing import NamedTuple

from fastapi import APIRouter, Request, Response

from inspector.app.scenarios import (
    calls_of,
    link_by_hand,
    link_key,
    redacted_labels,
    replay_scenario,
    save_scenario,
)
from inspector.client.recording import RoundListener
from inspector.errors import InputError
from inspector.protocol.model import Conversation
from inspector.protocol.summary import Badge, branch_label, branch_numbers, clip, reply_text
from inspector.replay.learning import PossibleLink, possible_links
from inspector.replay.stored import verdicts_of
from inspector.replay.verdicts import BADGES
from inspector.store import Store
from inspector.store.scenarios import Outcome, Scenario
from inspector.web import urls
from inspector.web.jobs import watching
from inspector.web.posted import Posted, ticked
from inspector.web.rendering import page, see
from inspector.web.replay.view import Varying, posted_setup, setup_field, varying
from inspector.web.workbench import Bench, Workbench

router = APIRouter(prefix="/scenarios")
_SECRET = "secret."
_MOST_OFFERS = 12


class Result(NamedTuple):
    """How one branch came out, and where to see why."""

    badge: Badge
    sentence: str
    url: str = ""
    # The branch's number and label, where the call has several.
    branch: str = ""


class Offer(NamedTuple):
    """A value that a call sent and an earlier reply held, which the user can link."""

    key: str
    name: str
    value: str
    # The earlier call's number and name.
    giver: str


class Step(NamedTuple):
    """One call of the scenario."""

    id: str
    label: str
    ending: str
    varies: list[Varying]
    results: list[Result]
    # What it sends that can be linked by hand.
    offers: list[Offer]


@router.post("")
async def save(bench: Bench, posted: Posted) -> Response:
    scenario = await save_scenario(bench.store, ticked(posted, "call."), posted.get("name", ""))
    return see(urls.scenario(scenario.id))


@router.get("/{scenario_id}")
async def scenario_page(request: Request, bench: Bench, scenario_id: str) -> Response:
    return _page(request, bench, bench.store.scenarios.get(scenario_id), {})


def _page(request: Request, bench: Workbench, scenario: Scenario, posted: Mapping[str, str]) -> Response:
    store, running = bench.store, bench.jobs.is_replaying_or_checking(scenario.id)
    calls, latest = calls_of(store, scenario), {outcome.call: outcome for outcome in scenario.latest}
    replays = (store.conversations.find(outcome.replay) for outcome in scenario.latest)
    last = next(filter(None, (*replays, *calls)), None)
    recorded_on = store.servers.find(last.connection(last.rounds[-1]).server_id) if last else None
    server = store.servers.find(posted.get("server", "")) or recorded_on or bench.last_server()
    server_id, links = server.id if server else "", [] if running else possible_links(calls)
    return page(
        request,
        "replay/scenario.html",
        server=server,
        scenario=scenario,
        steps=[_step(store, call, calls, latest.get(call.id), links) for call in calls],
        server_id=server_id,
        setup=setup_field(store, server_id, posted),
        secrets={label: posted.get(_SECRET + label, "") for label in redacted_labels(calls)},
        running=running,
        export=urls.export_all([call.id for call in calls]),
    )


@router.post("/{scenario_id}/replay")
async def replay(request: Request, bench: Bench, posted: Posted, scenario_id: str) -> Response:
    scenario = bench.store.scenarios.get(scenario_id)
    if posted.get("do") == "redraw":
        return _page(request, bench, scenario, posted)
    if not (server := bench.store.servers.find(posted.get("server", ""))):
        raise InputError("Choose the server to replay on.")
    setup = await posted_setup(bench.store, server.id, posted)
    typed = {name.removeprefix(_SECRET): text for name, text in posted.items() if name.startswith(_SECRET)}
    secrets, learning = {label: text for label, text in typed.items() if text}, posted.get("do") == "learn"

    async def work(on_round: RoundListener) -> None:
        listener = watching(on_round)
        await replay_scenario(
            bench, scenario, server, listener, setup=setup, secrets=secrets, learning=learning
        )

    bench.jobs.begin(scenario.id, work)
    # It is drawn from the post, so that the typed values are there for the next replay.
    return _page(request, bench, scenario, posted)


@router.post("/{scenario_id}/link")
async def link(bench: Bench, posted: Posted, scenario_id: str) -> Response:
    await link_by_hand(bench.store, bench.store.scenarios.get(scenario_id), posted.get("link", ""))
    return see(urls.scenario(scenario_id))


@router.post("/{scenario_id}/cancel")
async def cancel(bench: Bench, scenario_id: str) -> Response:
    await bench.jobs.stop(scenario_id)
    return see(urls.scenario(scenario_id))


@router.post("/{scenario_id}/delete")
async def delete(bench: Bench, scenario_id: str) -> Response:
    await bench.jobs.stop(scenario_id)
    await bench.store.scenarios.delete(scenario_id)
    return see("/history")


def _step(
    store: Store,
    call: Conversation,
    calls: list[Conversation],
    outcome: Outcome | None,
    links: list[PossibleLink],
) -> Step:
    branch = call.branch(call.rounds[-1])
    offers = [
        Offer(
            link_key(link),
            link.sent.lead[-1],
            link.sent.was,
            f"{calls.index(link.giver) + 1}, {link.giver.name}",
        )
        for link in links
        if link.taker is call
    ]
    label = branch_label(branch) if len(call.leaves()) == 1 else call.name
    ending = clip(reply_text(branch.leaf), 200)
    results = _results(store, call, outcome) if outcome else []
    return Step(call.id, label, ending, varying(call, calls), results, offers[-_MOST_OFFERS:])


def _results(store: Store, call: Conversation, outcome: Outcome) -> list[Result]:
    if not outcome.replay:
        return [
            Result(badge, outcome.sentence) for status, badge in BADGES.items() if status == outcome.status
        ]
    numbers, results = branch_numbers(call), []
    verdicts = verdicts_of(store, outcome.replay) or []
    for verdict in sorted(verdicts, key=lambda verdict: numbers.get(verdict.recorded_leaf, 0)):
        sides = {"a": f"{call.id}:{verdict.recorded_leaf}", "b": f"{outcome.replay}:{verdict.live_leaf}"}
        url = urls.with_query("/compare", **sides) if verdict.live_leaf else ""
        named = f"{numbers.get(verdict.recorded_leaf, '')} {verdict.label}" if len(call.leaves()) > 1 else ""
        results.append(Result(BADGES[verdict.status], verdict.sentence, url, named))
    return results
