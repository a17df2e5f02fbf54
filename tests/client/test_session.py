import base64
import json
from itertools import count
from threading import Event
from types import SimpleNamespace

import pytest

from inspector.client import switchboard
from inspector.errors import InputError
from inspector.limits import Limits
from inspector.protocol.drafts import resend
from inspector.protocol.model import Draft, HeadersEdit
from inspector.protocol.reading import notifications, outcome
from inspector.protocol.state import decode
from tests.support.records import recording, tool_call
from tests.support.scripted import asks, done, form

pytestmark = pytest.mark.anyio

QUESTION = asks(name=form("Who?"))


def stored_bytes(folder):
    return b"".join(path.read_bytes() for path in folder.iterdir())


async def test_credentials_never_reach_the_database_and_state_is_still_exact(server, tmp_path):
    secrets = ["zq81-bearer-Lm4x", "zq81-custom-w9Rk", "zq81-query-Tt70"]
    state = base64.b64encode(json.dumps({"who": secrets}).encode()).decode()
    server.on(
        "tools/call", asks(state, name=form(f"Is it {secrets}?")), lambda request: done(str(request.headers))
    )
    headers = (("Authorization", f"Bearer {secrets[0]}"), ("X-Custom", secrets[1]))
    async with recording(tmp_path, f"{server.url}?api_key={secrets[2]}", headers=headers) as client:
        first = await client.call(note=secrets[1])
        await client.answer(first, name="Grace Hopper")
        written = stored_bytes(tmp_path)
    assert b"Grace Hopper" in written
    assert b"zq81" not in written
    assert state.encode() not in written
    assert "zq81" not in str(decode(outcome(first).state).value["who"])
    retry = server.received("tools/call")[1]
    assert (retry.params["requestState"], retry.params["arguments"]) == (state, {"note": secrets[1]})
    assert retry.headers["Authorization"] == f"Bearer {secrets[0]}"


async def test_a_login_in_the_url_is_sent_and_not_recorded(server, tmp_path):
    server.on("tools/call", lambda request: done(request.headers["Authorization"]))
    async with recording(tmp_path, server.url.replace("//", "//ada:hunter22@")) as client:
        await client.call()
    login = base64.b64encode(b"ada:hunter22")
    assert server.requests[-1].headers["Authorization"] == f"Basic {login.decode()}"
    assert not any(secret in stored_bytes(tmp_path) for secret in (login, b"hunter22"))


async def test_a_credential_typed_into_an_edit(server, tmp_path):
    server.on("tools/call", QUESTION)
    headers = (("Authorization", "Bearer zq81-configured"),)
    async with recording(tmp_path, server.url, headers=headers) as client:
        edited = await client.answer(await client.call(), HeadersEdit({"Authorization": "Bearer zq81-typed"}))
        again = resend(client.conversation(edited), edited)
        assert (await client.send(again)).edits == edited.edits
    used = [request.headers["Authorization"] for request in server.received("tools/call")]
    assert used == ["Bearer zq81-configured", "Bearer zq81-typed", "Bearer zq81-typed"]
    assert b"zq81" not in stored_bytes(tmp_path)
    async with recording(tmp_path, server.url, headers=headers) as later:
        with pytest.raises(InputError, match="Type it again"):
            await later.send(again)


@pytest.mark.parametrize("changes", [{"A": "b\r\nC: d"}, {"A b": "c"}, {"A": "\ud800"}])
async def test_a_header_that_http_cannot_carry_is_refused(server, client, changes):
    with pytest.raises(InputError, match="header"):
        await client.send(Draft(tool_call(), edits=(HeadersEdit(changes),)))
    assert server.received("tools/call") == []


@pytest.mark.parametrize(
    ("limits", "words"), [({"silence_seconds": 0.05}, "silent"), ({"request_seconds": 0.05}, "in all")]
)
async def test_time_limits(server, client, limits, words):
    server.on("tools/call", [Event()])
    client.session.limits = Limits(**limits)
    got = outcome(await client.call())
    assert got.failure == "timeout"
    assert words in got.problem
    assert "limit of 0.05 s" in got.problem


@pytest.mark.parametrize(("updates", "failure"), [(16, None), (130, "timeout")])
async def test_progress_every_five_seconds_resets_only_the_silence_limit(
    server, client, monkeypatch, updates, failure
):
    gates, clock = [Event() for _ in range(updates + 1)], SimpleNamespace(seconds=0)
    monkeypatch.setattr(switchboard, "time", SimpleNamespace(monotonic=lambda: clock.seconds))

    def five_seconds_pass(round, frames):
        clock.seconds = 5 * (seen := len(notifications(round, "notifications/progress")))
        gates[seen].set()

    def reply(request):
        for number in range(updates):
            yield from (gates[number], request.progress(number))
        yield from (gates[-1], done())

    server.on("tools/call", reply)
    round = await client.send(Draft(tool_call()), five_seconds_pass)
    assert outcome(round).failure == failure
    assert len(notifications(round, "notifications/progress")) >= 16


@pytest.mark.parametrize(("limit", "value"), [("ROUND_FRAMES", 20), ("ROUND_BYTES", 2000)])
async def test_an_endless_stream_is_cut_off(server, client, monkeypatch, limit, value):
    monkeypatch.setattr(switchboard, limit, value)
    server.on("tools/call", lambda request: map(request.progress, count()))
    round = await client.call()
    assert outcome(round).failure == "limit"
    assert 10 < len(round.frames) <= 23
