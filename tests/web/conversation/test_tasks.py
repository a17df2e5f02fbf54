import asyncio
from dataclasses import replace

import pytest

from inspector.limits import Limits
from inspector.protocol.model import Server
from inspector.store import Store
from inspector.web.conversation.resuming import resume_tasks
from inspector.web.workbench import Workbench
from tests.support.pages import FIRST, ROUND, page_once
from tests.support.processes import raw_stdio
from tests.support.scripted import done, http
from tests.support.tasks import script, task

pytestmark = pytest.mark.anyio


@pytest.fixture
async def interrupted(bench, call, server):
    script(server, task(pollIntervalMs=20))
    await call()
    # The post may return before the server has made the task.
    await asyncio.to_thread(server.received, "tasks/get", 1)
    await bench.jobs.close()
    server.on("tasks/get", task("completed", result=done("Crunched")))
    return bench.store.conversations.get(FIRST)


async def test_of_two_inspectors_one_resumes(bench, user, interrupted, tmp_path):
    with Store(tmp_path) as store:
        other = Workbench(store, Limits())
        async with other.sessions:
            await asyncio.gather(resume_tasks(bench), resume_tasks(other))
            assert sum(len(inspector.jobs.drafts) for inspector in (bench, other)) <= 1
            await page_once(user, ROUND, "Crunched")
    assert len(bench.store.conversations.get(FIRST).rounds) == 2


async def test_no_command_is_started_and_no_import_is_resumed(bench, interrupted):
    (first,), (connection,) = interrupted.rounds, interrupted.connections
    copy = replace(interrupted, id="b" * 10, rounds=(replace(first, id="b" * 10, conversation_id="b" * 10),))
    await bench.store.servers.save(Server("mine", command=tuple(raw_stdio()), id=connection.server_id))
    await resume_tasks(bench)
    assert bench.jobs.drafts == []
    await bench.store.servers.save(Server("mine", connection.address, id=connection.server_id))
    await bench.store.recorder.add([(copy, "fingerprint")])
    await resume_tasks(bench)
    assert bench.jobs.drafts == []


@pytest.mark.parametrize(
    "poll",
    [[], http("Bad gateway", 502, "text/html"), task(pollIntervalMs=86_400_000)],
    ids=["closed", "502", "slow"],
)
async def test_resume_after_polling_broke_or_timed_out(bench, user, call, server, poll):
    script(server, poll)
    await call()
    await page_once(user, ROUND, ">Resume<")
    server.on("tasks/get", task("completed", result=done("Crunched")))
    await asyncio.gather(*(user.post(ROUND + "/resume", data={"draft": each * 10}) for each in "bc"))
    assert ">Resume<" not in await page_once(user, ROUND, "Crunched")
    assert (len(server.received("tools/call")), len(bench.store.conversations.get(FIRST).rounds)) == (1, 2)
