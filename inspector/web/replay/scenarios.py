"""A scenario's page: its calls, their links, and how its latest replay came out."""

from typing import NamedTuple

from fastapi import Request, Response

from inspector.app.scenarios import calls_of, replay_scenario, save_scenario
from inspector.client.recording import Watcher
from inspector.errors import InputError
from inspector.protocol.model import Conversation
from inspector.protocol.summary import Badge, branch_label, clip, reply_text
from inspector.replay.stored import verdicts_of
from inspector.replay.verdicts import BADGES
from inspector.store import Store
from inspector.store.scenarios import Outcome
from inspector.web import urls
from inspector.web.jobs import watching
from inspector.web.posted import Posted
from inspector.web.rendering import page, see
from inspector.web.replay.varying import Varying, posted_setup, saved_setup, varying
from inspector.web.routing import Router
from inspector.web.workbench import Bench

router = Router(prefix="/scenarios")
_TICKED = "call."


class Result(NamedTuple):
    """How one branch came out, and where to see why."""

    badge: Badge
    sentence: str
    url: str = ""


class Step(NamedTuple):
    """One call of the scenario."""

    id: str
    label: str
    ending: str
    varies: list[Varying]
    results: list[Result]


@router.post("")
async def save(bench: Bench, posted: Posted) -> Response:
    ticked = [name.removeprefix(_TICKED) for name in posted if name.startswith(_TICKED)]
    return see(urls.scenario((await save_scenario(bench.store, ticked, posted.get("name", ""))).id))


@router.get("/{scenario_id}")
async def scenario_page(request: Request, bench: Bench, scenario_id: str) -> Response:
    store, scenario = bench.store, bench.store.scenarios.get(scenario_id)
    calls, latest = calls_of(store, scenario), {each.call: each for each in scenario.latest}
    replays = (store.conversations.find(each.replay) for each in scenario.latest)
    last = next(filter(None, (*replays, *calls)), None)
    recorded_on = store.servers.find(last.connection(last.rounds[-1]).server_id) if last else None
    server_id = server.id if (server := recorded_on or bench.last_server()) else ""
    return page(
        request,
        "replay/scenario.html",
        server=server,
        scenario=scenario,
        steps=[_step(store, each, calls, latest.get(each.id)) for each in calls],
        server_id=server_id,
        setup=saved_setup(store, server_id),
        running=bench.jobs.runs_many(scenario.id),
        export=urls.export_all([each.id for each in calls]),
    )


@router.post("/{scenario_id}/replay")
async def replay(bench: Bench, posted: Posted, scenario_id: str) -> Response:
    scenario = bench.store.scenarios.get(scenario_id)
    if not (server := bench.store.servers.find(posted.get("server", ""))):
        raise InputError("Choose the server to replay on.")
    setup = await posted_setup(bench.store, server.id, posted)

    async def work(watcher: Watcher) -> None:
        await replay_scenario(bench, scenario, server, setup, posted.get("do") == "learn", watching(watcher))

    bench.jobs.begin(scenario.id, work)
    return see(urls.scenario(scenario.id))


@router.post("/{scenario_id}/cancel")
async def cancel(bench: Bench, scenario_id: str) -> Response:
    await bench.jobs.stop(scenario_id)
    return see(urls.scenario(scenario_id))


@router.post("/{scenario_id}/delete")
async def delete(bench: Bench, scenario_id: str) -> Response:
    await bench.jobs.stop(scenario_id)
    await bench.store.scenarios.delete(scenario_id)
    return see("/history")


def _step(store: Store, call: Conversation, calls: list[Conversation], outcome: Outcome | None) -> Step:
    branch, results = call.branch(call.rounds[-1]), []
    if outcome and outcome.replay:
        for verdict in verdicts_of(store, outcome.replay) or ():
            sides = {"a": f"{call.id}:{verdict.recorded_leaf}", "b": f"{outcome.replay}:{verdict.live_leaf}"}
            url = urls.with_query("/compare", **sides) if verdict.live_leaf else ""
            results.append(Result(BADGES[verdict.status], verdict.sentence, url))
    elif outcome:
        results += [
            Result(badge, outcome.sentence) for status, badge in BADGES.items() if status == outcome.status
        ]
    return Step(
        call.id, branch_label(branch), clip(reply_text(branch.leaf), 200), varying(call, calls), results
    )
