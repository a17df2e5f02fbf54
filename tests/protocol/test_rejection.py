import sys
from dataclasses import replace
from datetime import timedelta

import pytest

from inspector.protocol.drafts import retry
from inspector.protocol.model import PreconditionEdit, RawEdit, StateEdit
from inspector.protocol.reading import outcome
from inspector.protocol.rejection import likely_cause, state_was_dead
from tests.support.processes import running
from tests.support.records import accept, conversation_of, exchange, recording, tool_call
from tests.support.scripted import asks, done, error, form, scripted

pytestmark = pytest.mark.anyio


@pytest.fixture
async def sdk(tmp_path, sdk_wizard_url):
    async with recording(tmp_path, sdk_wizard_url) as sdk:
        yield sdk


def cause(client, round):
    assert outcome(round).status == "error"
    return likely_cause(client.conversation(round), round)


async def test_edited_state(sdk):
    first = await sdk.call("wizard")
    assert "state was edited" in cause(sdk, await sdk.answer(first, StateEdit("v1.AAAA"), name="Ada"))


async def test_edited_arguments(sdk):
    draft = retry(await sdk.call("wizard"), {"name": accept(name="Ada")})
    assert "arguments were changed" in cause(
        sdk, await sdk.send(replace(draft, call=tool_call("wizard", n=1)))
    )


async def test_a_message_that_does_not_parse_is_not_blamed_on_the_state(sdk):
    assert cause(sdk, await sdk.answer(await sdk.call("wizard"), RawEdit('{"n":'))) == ""


async def test_restart(sdk, tmp_path):
    first = await sdk.call("wizard")
    with running(sys.executable, "tests/servers/sdk_wizard.py", "--port", "0") as restarted:
        async with recording(tmp_path, restarted.url) as later:
            assert "probably restarted" in cause(later, await later.answer(first, name="Ada"))


def test_age():
    conversation = conversation_of(asks(state="s"), done("Bad requestState", isError=True))
    first, second = conversation.rounds
    assert likely_cause(conversation, second).endswith("expires early.")
    late = replace(
        second, frames=tuple(replace(each, at=each.at + timedelta(hours=3)) for each in second.frames)
    )
    assert "3 hours old" in likely_cause(replace(conversation, rounds=(first, late)), late)


def test_an_unrelated_failure_has_no_cause():
    conversation = conversation_of(asks(state="s"), done("Disk full", isError=True))
    assert likely_cause(conversation, conversation.rounds[1]) == ""


async def test_a_server_that_says_expired_is_believed(tmp_path):
    with scripted() as server:
        server.on("tools/call", asks("s", q=form("?")), error(-32602, "The requestState has expired."))
        async with recording(tmp_path, server.url) as client:
            assert "too old" in cause(client, await client.answer(await client.call()))


@pytest.mark.parametrize(
    ("transport", "greeted_again", "known"),
    [("stdio", True, True), ("stdio", False, False), ("http", True, False)],
)
def test_only_a_new_stdio_process_is_known_to_be_a_restart(transport, greeted_again, known):
    recorded = conversation_of(asks(state="s"), done("Invalid or expired requestState", isError=True))
    greeting = exchange("server/discover", {}, {})
    later = tuple(replace(each, at=each.at + timedelta(seconds=1)) for each in greeting)
    before = replace(recorded.connections[0], transport=transport, frames=greeting)
    after = replace(before, id="after", frames=later if greeted_again else greeting)
    refused = replace(recorded.rounds[1], connection_id=after.id)
    conversation = replace(recorded, rounds=(recorded.rounds[0], refused), connections=(before, after))
    reply = likely_cause(conversation, refused)
    assert (reply.startswith("The server was restarted"), "probably restarted" in reply) == (known, not known)
    assert state_was_dead(conversation, refused)
    assert not state_was_dead(conversation, replace(refused, edits=(PreconditionEdit("restart"),)))


@pytest.mark.parametrize(
    ("reply", "arguments", "blamed"),
    [
        ("We do not ship to that state.", {}, False),
        ("Invalid state", {"state": "XX"}, False),
        ("Invalid state", {}, True),
        ("The state has expired.", {}, True),
        ("Bad request_state", {"state": "XX"}, True),
    ],
)
def test_not_every_state_is_the_request_state(reply, arguments, blamed):
    conversation = conversation_of(asks(state="s"), done(reply, isError=True), arguments=arguments)
    assert state_was_dead(conversation, conversation.rounds[1]) == blamed


async def test_a_crash_on_edited_state_is_not_called_a_refusal(server, client):
    server.on("tools/call", asks("s", q=form("?")), error(-32603, "Error executing tool echo"))
    crashed = await client.answer(await client.call(), StateEdit("x"))
    assert cause(client, crashed) == "The state was edited, which probably caused this error."


def test_state_from_the_process_of_a_recorded_client():
    conversation = conversation_of(asks(state="s"), done("Bad requestState", isError=True))
    first, second = conversation.rounds
    proxied = replace(conversation.connection(first), transport="stdio", client="Editor")
    own = replace(proxied, id="own", client="")
    second = replace(second, connection_id=own.id)
    branched = replace(conversation, rounds=(first, second), connections=(proxied, own))
    assert likely_cause(branched, second).startswith("Another process issued this state")
