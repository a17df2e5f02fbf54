"""After a server's code has changed: sends a branch's answers again, and says what is different."""

from dataclasses import dataclass, replace

from inspector.app.calling import run_again_to
from inspector.app.workspace import Workspace
from inspector.client.recording import Watcher
from inspector.client.runner import Run
from inspector.protocol.drafts import resend
from inspector.protocol.model import Branch, Server
from inspector.replay.comparison import Difference, compare_branches


@dataclass(frozen=True)
class Reload:
    """One run after a save."""

    # What was on the page, and the branch whose answers were sent.
    before: Branch
    script: Branch
    after: Branch
    differences: list[Difference]


class Reloads:
    """The latest reload of each server."""

    def __init__(self, workspace: Workspace) -> None:
        self._workspace = workspace
        self._latest: dict[str, Reload] = {}

    def that_made(self, conversation_id: str) -> Reload | None:
        made = (each for each in self._latest.values() if each.after.conversation.id == conversation_id)
        return next(made, None)

    async def run(self, server: Server, before: Branch, new_id: str, watcher: Watcher) -> Run:
        """Makes a new conversation, which goes as far as `before` did."""
        script, last = before, self.that_made(before.conversation.id)
        if last and last.after.leaf.id == before.leaf.id and len(before.rounds) < len(last.script.rounds):
            # The last save broke the call half way. Once that is mended, the later answers are wanted again.
            script = last.script
        session, conversation = await self._workspace.connect(server), script.conversation
        first, answers = run_again_to(session, conversation, resend(conversation, script.leaf))
        first = replace(first, conversation_id="", id=new_id, replays=None)
        run = await self._workspace.run(server, first, answers, watcher)
        after = self._workspace.store.conversations.branch(new_id, run.last.id)
        self._latest[server.id] = Reload(before, script, after, compare_branches(before, after).differences)
        return run
