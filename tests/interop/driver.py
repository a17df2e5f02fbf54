"""The client that the conformance suite runs: `python -m tests.interop.driver URL`.

It only chooses what to call. Every byte on the wire is the product's, and the revision is not pinned.
"""

import asyncio
import os
import sys
import tempfile
from pathlib import Path
from threading import Thread

import httpx

from inspector.answers.source import state_only_retries
from inspector.app.workspace import Workspace
from inspector.client.runner import Runner
from inspector.errors import InspectorError
from inspector.limits import Limits
from inspector.protocol.catalog import catalog
from inspector.protocol.drafts import retry
from inspector.protocol.model import Draft, OAuth, Server
from inspector.protocol.reading import outcome
from inspector.protocol.summary import reply_text
from inspector.protocol.wire.jsontext import parse
from inspector.schema.answers import example_answer
from inspector.schema.examples import example
from inspector.store import Store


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


def browse(url):
    """Follows redirects as a browser would, but never away from loopback."""
    with httpx.Client(trust_env=False) as browser:
        request = browser.build_request("GET", url)
        while request:
            assert request.url.host in ("localhost", "127.0.0.1"), f"{request.url.host} is not loopback"
            request = browser.send(request).next_request


class Person:
    """Always agrees to sign in."""

    def agrees(self, reason):
        return True

    def show(self, url):
        Thread(target=browse, args=(url,), daemon=True).start()


def settings(scenario, context):
    """What a user would have been told to enter. The metadata URL is only a name here: nobody fetches it."""
    if scenario == "auth/basic-cimd":
        return OAuth(client_metadata_url="https://conformance-test.local/client-metadata.json")
    return OAuth(
        client_id=context.get("client_id", ""),
        client_secret=context.get("client_secret", ""),
        private_key=context.get("private_key_pem", ""),
        client_credentials=scenario.startswith("auth/client-credentials"),
    )


async def drive(url, scenario, context, store):
    async with Workspace(store, Limits(), Person()) as workspace:
        server = Server("conformance", url, oauth=settings(scenario, context))
        session = await workspace.connect(server)
        assert session.connection.revision == os.environ["MCP_CONFORMANCE_PROTOCOL_VERSION"]
        runner = Runner(store, session)
        # Every call starts before any is answered, so state that leaks from one to another would show.
        planned = calls(catalog(session.connection), scenario, context)
        for round in [
            (await workspace.run(server, Draft(call), state_only_retries)).last for call in planned
        ]:
            if outcome(round).waiting:
                round = (await runner.run(await examples(round), examples)).last
            # A server's error is an answer too: some scenarios list a tool and do not serve it.
            assert outcome(round).status in ("complete", "error"), reply_text(round)


if __name__ == "__main__":
    context = parse(os.environ.get("MCP_CONFORMANCE_CONTEXT", "{}").encode())
    with tempfile.TemporaryDirectory() as folder, Store(Path(folder)) as store:
        try:
            asyncio.run(drive(sys.argv[-1], os.environ["MCP_CONFORMANCE_SCENARIO"], context, store))
        except InspectorError as error:
            sys.exit(f"The inspector refused: {error}")
