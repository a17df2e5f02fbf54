"""Resumes polling the tasks that an inspector left behind when it stopped."""

from functools import partial

from inspector.answers.source import state_only_retries
from inspector.client.recording import RoundListener
from inspector.client.runner import Run
from inspector.errors import InspectorError
from inspector.flags import with_flags
from inspector.protocol.drafts import retry
from inspector.protocol.model import Draft, Server
from inspector.store.interrupted_tasks import claim
from inspector.web.workbench import Workbench


async def resume_tasks(bench: Workbench) -> None:
    for conversation_id, round_id in await claim(bench.store.database):
        if conversation := bench.store.conversations.find(conversation_id):
            round = conversation.round(round_id)
            connection = conversation.connection(round)
            server = bench.store.servers.find(connection.server_id)
            # A command is started only when a person asks for it.
            if server and server.url and not server.program and not connection.client:
                draft = retry(round)
                bench.jobs.begin(draft.id, partial(_resume, bench, server, draft), draft)


async def _resume(bench: Workbench, server: Server, draft: Draft, on_round: RoundListener) -> Run | None:
    assert draft.parent
    try:
        await bench.connect(server)
    except InspectorError as error:
        bench.jobs.remarks[draft.parent.id] = f"The task could not be resumed: {with_flags(error)}"
        return None
    if bench.store.conversations.get(draft.conversation_id).children(draft.parent.id):
        return None
    return await bench.run(server, draft, state_only_retries, on_round)
