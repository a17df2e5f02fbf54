"""The client that the conformance suite runs: `python -m tests.interop.driver URL`.

It only chooses what to call. Every byte on the wire is the product's, and the revision is not pinned.
"""

import asyncio
import os
import sys
import tempfile
from pathlib import Path

from inspector.client.runner import Runner
from inspector.client.sessions import Sessions
from inspector.limits import Limits
from inspector.model import Draft, Server
from inspector.protocol.catalog import catalog
from inspector.protocol.drafts import retry
from inspector.protocol.reading import outcome
from inspector.protocol.summary import heard
from inspector.schema.answers import example_answer
from inspector.schema.examples import example
from inspector.store import Store
from inspector.wire.jsontext import parse


def calls(offered, scenario, context):
    """Those that the scenario dictates, or else one for everything that the server lists."""
    if "toolCalls" in context:
        return [offered.find("tool", each["name"]).call(each["arguments"]) for each in context["toolCalls"]]
    if scenario == "json-schema-2020-12-preservation":
        listed = offered.find("tool", "json_schema_2020_12_tool")
        return [offered.find("tool", "json_schema_echo").call({"schema": listed.schema})]
    return [entry.call(example(entry.schema)) for entry in offered.entries]


async def examples(round):
    return retry(round, {ask.key: example_answer(ask) for ask in outcome(round).asks})


async def drive(url, scenario, context, store):
    async with Sessions(Limits()) as sessions:
        session = await sessions.get(Server("conformance", url))
        assert session.connection.revision == os.environ["MCP_CONFORMANCE_PROTOCOL_VERSION"]
        runner = Runner(store, session)
        # Every call starts before any is answered, so state that leaks from one to another would show.
        planned = calls(catalog(session.connection), scenario, context)
        for round in [(await runner.run(Draft(call))).last for call in planned]:
            if outcome(round).waiting:
                round = (await runner.run(await examples(round), examples)).last
            # A server's error is an answer too: some scenarios list a tool and do not serve it.
            assert outcome(round).status in ("complete", "error"), heard(round)


if __name__ == "__main__":
    context = parse(os.environ.get("MCP_CONFORMANCE_CONTEXT", "{}").encode())
    with tempfile.TemporaryDirectory() as folder, Store(Path(folder)) as store:
        asyncio.run(drive(sys.argv[-1], os.environ["MCP_CONFORMANCE_SCENARIO"], context, store))
