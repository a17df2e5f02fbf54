"""Rounds and conversations, recorded by the real runner or made by hand."""

from contextlib import asynccontextmanager
from dataclasses import dataclass, replace

from inspector.client.runner import Runner
from inspector.client.session import Session
from inspector.client.sessions import Sessions
from inspector.limits import Limits
from inspector.protocol.drafts import retry
from inspector.protocol.model import Call, Connection, Conversation, Draft, Frame, Round, Server, new_id
from inspector.protocol.reading import outcome
from inspector.protocol.revisions import MODERN
from inspector.protocol.wire.jsontext import dump
from inspector.store import Store


def tool_call(name="echo", /, **arguments):
    return Call("tools/call", {"name": name, "arguments": arguments})


def accept(**content):
    return {"action": "accept", "content": content}


def exchange(method, params, result, request_id=1):
    """A request's frame and its response's."""
    envelope = {"jsonrpc": "2.0", "id": request_id}
    return (
        Frame("client", dump(envelope | {"method": method, "params": params}).encode()),
        Frame("server", dump(envelope | {"result": result}).encode()),
    )


def connection_of(*frames):
    return Connection(new_id(), "handmade", "http", "http://127.0.0.1/mcp", MODERN, {}, frames)


def conversation_of(*results, name="echo", arguments=None):
    """One branch, with a round for each result."""
    conversation_id, connection, rounds = new_id(), connection_of(), []
    params = {"name": name, "arguments": arguments or {}}
    for number, result in enumerate(results, 1):
        frames = exchange("tools/call", params, result, number)
        rounds.append(
            Round(new_id(), conversation_id, rounds[-1].id if rounds else None, connection.id, frames)
        )
        params = {key: value for key, value in params.items() if key != "requestState"}
        params |= {key: value for key, value in result.items() if key == "requestState"}
    return Conversation(conversation_id, name, tuple(rounds), (connection,))


@dataclass
class Recording:
    store: Store
    session: Session

    async def send(self, draft, on_round=None):
        """Gives the last round, as the store has it."""
        last = (await Runner(self.store, self.session, on_round).run(draft)).last
        return self.conversation(last).round(last.id)

    async def call(self, name="echo", /, **arguments):
        return await self.send(Draft(tool_call(name, **arguments)))

    async def answer(self, round, *edits, **content):
        """Accepts every ask of the round with this content."""
        responses = {ask.key: accept(**content) for ask in outcome(round).asks}
        return await self.send(replace(retry(round, responses), edits=edits))

    def conversation(self, round):
        return self.store.conversations.get(round.conversation_id)


@asynccontextmanager
async def recording(folder, url="", limits=None, **settings):
    """Connects to `url`, and records into `folder`, or memory if it is None. Settings are a `Server`'s."""
    with Store(folder) as store:
        async with Sessions(limits or Limits()) as sessions:
            yield Recording(store, await sessions.get(Server("test", url, **settings)))
