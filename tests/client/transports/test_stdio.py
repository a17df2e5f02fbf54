import asyncio
import json
import shlex
import sys
import time

import pytest

from inspector.client.connecting import ConnectError
from inspector.client.transports.stdio import ProcessTree
from inspector.limits import ROUND_STDERR_BYTES, Limits
from inspector.lint import round_findings
from inspector.protocol.reading import is_noise, outcome, sent
from inspector.protocol.summary import reply_text
from tests.support.processes import has_ended, raw_stdio
from tests.support.records import recording

pytestmark = pytest.mark.anyio


async def test_the_server_gets_its_folder_and_environment_and_the_value_is_not_recorded(tmp_path):
    settings = {"cwd": str(tmp_path), "env": (("API_KEY", "hunter2-hunter2"),)}
    async with recording(tmp_path, command=raw_stdio(), **settings) as client:
        where = json.loads(reply_text(await client.call("where", variable="API_KEY")))
    assert (where["cwd"], where["value"]) == (str(tmp_path), "[secret:API_KEY]")
    assert has_ended(where["pid"])
    assert not any(b"hunter2" in file.read_bytes() for file in tmp_path.glob("inspector.db*"))


async def test_noise_a_flood_on_stderr_and_a_long_line_do_not_stop_the_reading(tmp_path):
    async with recording(tmp_path, command=raw_stdio()) as client:
        round = await client.call("noisy")
        assert reply_text(round) == "y" * 300_000
        assert [frame.text for frame in round.frames if is_noise(frame)] == ["DEBUG handling the call"]
        assert 0 < sum(len(frame.body) for frame in round.frames if frame.stderr) < 3 * ROUND_STDERR_BYTES
        assert "stdout-noise" in [each.rule for each in round_findings(client.conversation(round), round)]
        following = await client.call("where")
        assert outcome(following).status == "complete"
        assert round_findings(client.conversation(following), following) == []


async def test_a_crash_shows_the_exit_code_and_the_last_stderr(tmp_path):
    async with recording(tmp_path, command=raw_stdio()) as client:
        problem = outcome(await client.call("crash")).problem
    assert "exited with code 7" in problem
    assert "ValueError: the widget is missing" in problem


async def test_a_wrapper_the_server_and_its_child_all_end(tmp_path):
    wrapper = ("sh", "-c", f"{shlex.join(raw_stdio())}; true")
    async with recording(tmp_path, command=wrapper) as client:
        pids = [
            json.loads(reply_text(await client.call("where")))["pid"],
            int(reply_text(await client.call("spawn"))),
        ]
    assert all(map(has_ended, pids))


async def test_a_failed_connection_leaves_no_process(tmp_path, monkeypatch):
    monkeypatch.setattr("inspector.client.transports.stdio._GRACE_SECONDS", 0.1)
    mute = f"import os, time; print(os.getpid(), file=open({str(tmp_path / 'pids')!r}, 'a')); time.sleep(600)"
    wrapper = ("sh", "-c", f"{shlex.join((sys.executable, '-c', mute))}; true")
    with pytest.raises(ConnectError, match="silent"):
        async with recording(tmp_path, limits=Limits(silence_seconds=1), command=wrapper):
            pass
    pids = [int(line) for line in (tmp_path / "pids").read_text().split()]
    assert pids
    assert all(map(has_ended, pids))


@pytest.mark.parametrize(
    ("settings", "said"),
    [
        ({"command": ("no-such-program",)}, "Could not start “no-such-program”: no such file"),
        ({"command": raw_stdio(), "cwd": "/no/such/folder"}, "/no/such/folder does not exist"),
        ({"command": (sys.executable, "-c", "import nothing_here")}, "No module named 'nothing_here'"),
    ],
)
async def test_a_server_that_cannot_start_is_explained(tmp_path, settings, said):
    with pytest.raises(ConnectError, match=said):
        async with recording(tmp_path, **settings):
            pass


@pytest.mark.parametrize(
    ("manner", "revision", "reason"),
    [
        ("legacy", "2025-11-25", "the error -32601"),
        ("deaf", "2025-11-25", "no usable answer"),
        ("fragile", "2025-11-25", "broke the connection"),
        ("slow", "2026-07-28", "lists this revision"),
    ],
)
async def test_the_probe_falls_back_unless_its_answer_is_only_late(
    tmp_path, monkeypatch, manner, revision, reason
):
    if manner in ("deaf", "slow"):
        monkeypatch.setattr("inspector.client.connecting.PROBE_SECONDS", 0.1)
    async with recording(tmp_path, command=raw_stdio(manner)) as client:
        assert client.session.connection.revision == revision
        assert reason in client.session.connection.reason
        assert outcome(await client.call("where")).status == "complete"


async def test_a_pinned_legacy_revision_is_not_probed(tmp_path):
    async with recording(tmp_path, command=raw_stdio("fragile"), protocol="2025-03-26") as client:
        methods = json.loads(reply_text(await client.call("heard")))
        assert client.session.connection.revision == "2025-03-26"
    assert methods == ["initialize", "notifications/initialized", "tools/list", "tools/call"]


@pytest.mark.parametrize("manner", ["legacy", "modern"])
async def test_the_servers_own_requests_are_answered_in_either_era(tmp_path, manner):
    async with recording(tmp_path, command=raw_stdio(manner)) as client:
        assert reply_text(await client.call("ping")) == "[{}]"
        last = await client.answer(await client.answer(await client.call("wizard"), name="Ada"), age=36)
    assert reply_text(last) == "Welcome, Ada! You are 36 years old."


async def test_the_clock_stands_still_while_a_person_answers(tmp_path, monkeypatch):
    now, an_hour = time.monotonic, 3600
    async with recording(tmp_path, command=raw_stdio("legacy")) as client:
        client.session.limits = Limits(silence_seconds=60, request_seconds=60)
        first = await client.call("wizard")
        # The person takes longer than both limits. The loop reads this clock too, so its timers are due.
        monkeypatch.setattr(time, "monotonic", lambda: now() + an_hour)
        await asyncio.sleep(0.05)
        assert reply_text(await client.answer(first, name="Ada")) == "Your age?"


async def test_a_detached_child_does_not_outlive_a_crash(tmp_path, monkeypatch):
    counted = asyncio.Event()
    remember = ProcessTree.remember_descendants
    monkeypatch.setattr("inspector.client.transports.stdio._LIST_CHILDREN_SECONDS", 0.02)
    monkeypatch.setattr(ProcessTree, "remember_descendants", lambda tree: (remember(tree), counted.set()))
    async with recording(tmp_path, command=raw_stdio()) as client:
        pid = int(reply_text(await client.call("spawn", detached=True)))
        counted.clear()
        await counted.wait()
        await client.call("crash")
    assert has_ended(pid)


def rules(client, round):
    return [each.rule for each in round_findings(client.conversation(round), round)]


async def test_a_message_for_no_request_is_shown_on_the_running_call():
    async with recording(None, command=raw_stdio()) as client:
        earlier = sent(await client.call("where")).id
        for method, params, expected in (
            ("progress", {"progressToken": "own", "progress": 1}, ["progress-token-unknown"]),
            ("progress", {"progressToken": earlier, "progress": 1}, []),
            ("cancelled", {"requestId": 999}, ["server-cancels"]),
            ("tools/list_changed", {}, ["notification-unsubscribed"]),
        ):
            message = {"method": f"notifications/{method}", "params": params}
            assert rules(client, await client.call("stray", message=message)) == expected


async def test_a_response_with_another_id_is_not_taken_for_silence():
    async with recording(None, command=raw_stdio()) as client:
        client.session.limits = Limits(silence_seconds=0.3)
        round = await client.call("misaddressed")
        assert outcome(round).problem.startswith("No response with the request's id came")
        assert rules(client, round) == ["response-id-wrong"]


async def test_a_log_that_comes_just_after_a_failure_stays_with_its_round(monkeypatch):
    monkeypatch.setattr("inspector.client.transports.stdio._LOG_SECONDS", 0.4)
    async with recording(None, command=raw_stdio()) as client:
        round = await client.call("logs_late")
    assert outcome(round).tool_failed
    assert any("System.Exception: late" in frame.text for frame in round.frames)


async def test_a_long_stack_trace_keeps_its_error():
    trace = "Unhandled exception. System.Exception: No settings" + "\n   at System.Host.Run()" * 40
    with pytest.raises(ConnectError, match="No settings"):
        async with recording(None, command=(sys.executable, "-c", f"raise SystemExit({trace!r})")):
            pass
