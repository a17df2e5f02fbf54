"""One pass of `mrtr replay` over all its recordings."""

import time
from collections.abc import Sequence
from dataclasses import dataclass, replace

from inspector.cli.choosing import CommandChoices
from inspector.cli.files import write_file
from inspector.cli.replay.verdicts import Verdict, details, heading, verdict_of
from inspector.cli.reports import note_connection
from inspector.cli.server import ServerOptions
from inspector.cli.signing_in import OfferingSessions
from inspector.cli.sources import Source
from inspector.cli.terminal import note, say
from inspector.errors import InputError, UnreachableError
from inspector.files.exporting import export_trace
from inspector.files.importing import import_files
from inspector.files.traces.files import write_trace
from inspector.flags import with_flags
from inspector.limits import Limits
from inspector.protocol.model import Branch, Conversation
from inspector.protocol.summary import branch_label, branches_in_order
from inspector.replay.replay import Replay, Replayed
from inspector.replay.updating import can_be_accepted, hidden_before, updated
from inspector.store import Store


@dataclass
class _Test:
    source: Source
    replay: Replay
    branch: Branch
    result: Replayed | None = None
    verdict: Verdict | None = None


class Suite:
    def __init__(self, store: Store, options: ServerOptions, choices: CommandChoices, quiet: bool) -> None:
        self._store = store
        self._options = options
        self._server = options.server(store)
        self._choices = choices
        self._quiet = quiet
        self._tests: list[_Test] = []
        # Why the server could not be reached; the branches from there on were not run.
        self.error = ""

    @property
    def verdicts(self) -> list[Verdict]:
        return [
            test.verdict or Verdict(test.source.name, branch_label(test.branch), "broken", self.error)
            for test in self._tests
        ]

    async def run(self, sources: Sequence[Source], ignored: Sequence[str], max_rounds: int | None) -> None:
        for source in sources:
            for conversation in source.conversations:
                replay = Replay(self._store, await self._stored(source, conversation), self._choices, ignored)
                self._tests += [_Test(source, replay, branch) for branch in branches_in_order(conversation)]
        longest = max(len(test.branch.rounds) for test in self._tests)
        async with OfferingSessions(
            self._options.limits(max_rounds or longest + Limits.unattended_rounds), self._store.folder
        ) as sessions:
            try:
                await self._check(sessions)
                for number, test in enumerate(self._tests, 1):
                    note((f"[{number}/{len(self._tests)}] {branch_label(test.branch)}", "faint"))
                    await self._run(sessions, test)
            except UnreachableError as error:
                self.error = with_flags(error)
                note(("Error: ", "bad"), self.error)

    def update(self, source: Source, ignored: Sequence[str]) -> None:
        tests = [test for test in self._tests if test.source is source]
        accepted = [test for test in tests if test.result and can_be_accepted(test.result)]
        if not accepted and all(set(ignored) <= set(each.ignored) for each in source.conversations):
            return
        if not source.is_trace_file:
            note(
                (
                    f"{source.name} was not updated: --update rewrites only this inspector's trace files.",
                    "ask",
                )
            )
            return
        conversations = [
            updated(each, [test.result for test in tests if test.result and test.branch.conversation is each])
            for each in source.conversations
        ]
        conversations = [
            replace(each, ignored=tuple(dict.fromkeys((*each.ignored, *ignored)))) for each in conversations
        ]
        labels, values = set[str](), {text for _, text in self._choices.secrets}
        for found in (hidden_before(test.result) for test in accepted if test.result):
            labels, values = labels | found[0], values | found[1]
        write_file(source.name, export_trace(conversations, also=sorted(values), fields=sorted(labels)))
        for test in accepted:
            test.verdict = test.verdict and replace(test.verdict, status="updated")
        note(f"Updated {source.name}")

    async def _stored(self, source: Source, conversation: Conversation) -> Conversation:
        """Under the id that it has in the history, which the replay links to."""
        if source.name == conversation.id and self._store.conversations.find(conversation.id):
            return conversation
        (imported,) = await import_files(self._store, [(source.name, write_trace([conversation]))])
        return replace(conversation, id=imported.id)

    async def _check(self, sessions: OfferingSessions) -> None:
        session = await sessions.get(self._server)
        note_connection(session.connection)
        self._choices.begin_branch(session)
        for test in self._tests:
            try:
                test.replay.check(session, [test.branch])
            except InputError as error:
                raise InputError(f"{test.source.name}: {error} Use --set NAME=VALUE.") from error

    async def _run(self, sessions: OfferingSessions, test: _Test) -> None:
        session = await sessions.get(self._server)
        self._choices.begin_branch(session)
        began = time.monotonic()
        test.result = await test.replay.branch(session, test.branch)
        if test.result.live and await sessions.mended(self._server, test.result.live.leaf):
            await self._run(sessions, test)
            return
        test.verdict = verdict_of(test.source.name, test.result, self._choices, time.monotonic() - began)
        if not self._quiet:
            for line in (heading(test.verdict), *details(test.verdict)):
                say(*line)
