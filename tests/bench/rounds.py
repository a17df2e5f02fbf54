"""What recording and linting add to a request."""

import time
from statistics import median

import httpx

import inspector
from inspector.client.runner import Runner
from inspector.lint import round_findings
from inspector.protocol.drafts import retry
from inspector.protocol.model import Draft
from tests.bench.measuring import row, run, scratch
from tests.support.records import accept, recording, tool_call

ROUNDS = 300


def overhead(setting):
    with scratch() as folder:
        ours, bare = run(_taking_turns(folder, setting.url))
    yield row("A recorded and linted round", ours, "ms", ("for a bare POST", bare), 1.4, digits=1)


def exploring(setting):
    """`three_steps` has a choice, a number and a confirmation."""
    seconds = []
    for _ in range(5):
        with scratch() as folder, inspector.connect(setting.url, data_dir=folder) as server:
            began = time.perf_counter()
            report = server.explore("three_steps")
            seconds.append(time.perf_counter() - began)
    assert report.complete and len(report.steps) == 3 and not report.findings
    yield row(f"Explore of a three-step tool ({report.runs} runs)", median(seconds) * 1000, "ms", limit=5000)


async def _taking_turns(folder, url):
    ours, bare = [], []
    async with recording(folder, url) as client, httpx.AsyncClient(trust_env=False) as plain:
        runner = Runner(client.store, client.session)
        for _ in range(ROUNDS):
            first = (await runner.run(Draft(tool_call("wizard")))).last
            began = time.perf_counter()
            round = (await runner.run(retry(first, {"name": accept(name="Ada")}))).last
            conversation = client.conversation(round)
            round_findings(conversation, conversation.round(round.id))
            ours.append(time.perf_counter() - began)
            request, began = round.frames[0], time.perf_counter()
            response = await plain.post(url, content=request.body, headers=request.http.headers)
            assert "inputRequests" in response.json()["result"]
            bare.append(time.perf_counter() - began)
    return median(ours) * 1000, median(bare) * 1000
