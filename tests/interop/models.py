"""Makes the same calls as a real client, as its profile."""

import sys
from dataclasses import replace

from inspector.client.profiles.files import Profiles
from inspector.client.runner import Runner
from inspector.protocol.drafts import retry
from inspector.protocol.model import Draft, Facts, FactSource
from inspector.protocol.reading import outcome
from inspector.protocol.wire.jsontext import ABSENT
from tests.interop.real_clients import REPLY, ROOTS, VALUES, filled, report_in
from tests.support.processes import ROOT
from tests.support.records import recording, tool_call

QUESTIONS = [sys.executable, str(ROOT / "tests/servers/questions.py")]
SERVERS = {"both eras": QUESTIONS, "legacy only": [*QUESTIONS, "--legacy"]}
FIELDS = [*VALUES, "none"]
CALLS = [
    [],
    *([step] for step in (*FIELDS, "url", "url-with-id", "sampling", "roots")),
    *([step] * count for step in ("string", "wait") for count in (1, 9, 10, 11)),
    ["wait", "string"] * 5,
]


def profile_of(name, **facts):
    profile = Profiles(None).named(name)
    return replace(profile, sources=(*profile.sources, FactSource("run", "this test", "", Facts(**facts))))


async def modelled(profile, server, calls):
    async def answers(round):
        responses = {
            ask.key: {"sampling": REPLY, "roots": ROOTS}.get(ask.kind) or filled(ask.schema)
            for ask in outcome(round).asks
        }
        return retry(round, responses or ABSENT)

    async with recording(None, command=tuple(server), profile=profile) as client:
        runner = Runner(client.store, client.session)
        ends = [
            outcome((await runner.run(Draft(tool_call("ask", steps=each)), answers)).last) for each in calls
        ]
    return [report_in(end.result) if end.status == "complete" else None for end in ends]


def outcomes(calls, reports):
    """By call: what the server saw. Which folder a client calls its root is left out."""

    def plain(answer):
        if answer and "roots" in answer:
            return len(answer["roots"])
        # Consent to a URL comes with empty content, or with none.
        return answer and {name: value for name, value in answer.items() if value != {}}

    return {
        " ".join(steps): report and report | {"answers": list(map(plain, report["answers"]))}
        for steps, report in zip(calls, reports, strict=True)
    }
