"""Sends a branch's answers again after a server's code has changed, and says what is different."""

from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property

from inspector.answers.matching import recorded_asks
from inspector.app.calling import run_again_to
from inspector.app.workspace import Workspace
from inspector.client.recording import RoundListener
from inspector.client.runner import Run
from inspector.errors import NotFoundError
from inspector.protocol.drafts import resend
from inspector.protocol.essence import ending
from inspector.protocol.model import Branch, Server
from inspector.protocol.tracebacks import raised_by
from inspector.replay.comparison import Difference, compare_branches


@dataclass(frozen=True)
class Reload:
    """The run that followed one save of a server's code, with the runs that it is compared to."""

    # The last run that came to an end, and the branch whose answers were sent.
    before: Branch
    script: Branch
    after: Branch
    # What the page showed when the code was saved.
    shown: Branch

    @cached_property
    def differences(self) -> list[Difference]:
        return _differences(self.before, self.after) or _differences_in_ending(self.shown, self.after)


class Reloads:
    """The latest reload of each server."""

    def __init__(self, workspace: Workspace) -> None:
        self._workspace = workspace
        self._latest: dict[str, Reload] = {}

    def that_made(self, conversation_id: str) -> Reload | None:
        """Returns the reload that made a conversation, with any changes that have been read
        since it ended.
        """
        for server_id, reload in self._latest.items():
            if reload.after.conversation.id != conversation_id:
                continue
            with suppress(NotFoundError):
                after = self._workspace.store.conversations.branch(conversation_id, reload.after.leaf.id)
                if after.leaf.observed and not reload.after.leaf.observed:
                    self._latest[server_id] = replace(reload, after=after)
            return self._latest[server_id]
        return None

    async def run(self, server: Server, shown: Branch, new_id: str, on_round: RoundListener) -> Run:
        """Runs the answers of the branch `shown` again, in a new conversation with the id `new_id`."""
        before = script = shown
        if last := self.that_made(shown.conversation.id):
            at_its_end = last.after.leaf.id == shown.leaf.id
            if _hung(last.after) and (at_its_end or len(shown.conversation.rounds) == len(last.after.rounds)):
                before, script = last.before, last.script
            elif at_its_end and _extent(shown) < _extent(last.script):
                # The last save broke the call half way. Once that is mended, the later answers are wanted.
                script = last.script
        session, conversation = await self._workspace.connect(server), script.conversation
        first, answers = run_again_to(session, conversation, resend(conversation, script.leaf))
        first = replace(first, conversation_id="", id=new_id, replays=None)
        try:
            return await self._workspace.run(server, first, answers, on_round)
        finally:
            # A run that hangs is ended by the next save, which needs to know of it.
            with suppress(NotFoundError):
                made = self._workspace.store.conversations.get(new_id)
                after = made.branch(made.newest_leaf(made.rounds[0]))
                self._latest[server.id] = Reload(before, script, after, shown)


def _hung(branch: Branch) -> bool:
    return ending(branch, branch).kind == "unfinished"


def _extent(branch: Branch) -> tuple[int, int]:
    """Says how far a call got: how many asks were answered, and in how many rounds."""
    return sum(bool(asked.answering) for asked in recorded_asks(branch.rounds)), len(branch.rounds)


def _differences(before: Branch, after: Branch) -> list[Difference]:
    """Returns how two runs differ. It also compares the server's exceptions, which all get the same reply."""
    differences, number = compare_branches(before, after).differences, len(after.rounds)
    old, new = (raised_by(branch.leaf) for branch in (before, after))
    if old and new and old.exception != new.exception:
        sentence = f"round {number} raises a different exception"
        differences.append(Difference(sentence, number, "", old.exception, new.exception))
    return differences


def _differences_in_ending(shown: Branch, after: Branch) -> list[Difference]:
    """Returns a difference if a run that hung now ends. A comparison alone would pass over that."""
    if not _hung(shown) or _hung(after):
        return []
    number = len(after.rounds)
    return [Difference(f"round {number} no longer hangs", number, "", "no reply", ending(after, shown).words)]
