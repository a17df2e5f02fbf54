"""What every use case works with: a store, the open sessions, and perhaps a person who can sign in."""

import shlex
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import replace
from pathlib import Path
from types import TracebackType
from typing import Protocol, Self

from inspector.answers.source import Answers
from inspector.client.auth import needs_sign_in
from inspector.client.recording import RoundListener
from inspector.client.runner import Run, Runner
from inspector.client.session import Session
from inspector.client.sessions import Sessions
from inspector.errors import InputError, Setting, SignInRequiredError, Words
from inspector.limits import Limits
from inspector.protocol.model import Draft, Round, Server, new_id
from inspector.protocol.reading import outcome, sent
from inspector.secrets.credentials import address_of
from inspector.store import Store

# A server that refuses every token must not keep a person signing in.
_MOST_SIGN_INS = 3


class SignInPrompt(Protocol):
    """A person who can be asked to sign in while a use case waits."""

    def agrees(self, reason: str) -> bool: ...

    def show(self, url: str) -> None: ...


class Workspace:
    """Connects and runs rounds. Where a sign-in is missing, it offers one to `prompt`, and carries on."""

    def __init__(
        self,
        store: Store,
        limits: Limits,
        prompt: SignInPrompt | None = None,
        *,
        sign_ins_in: Path | None = None,
        watch_lists: bool = False,
        waits_for_changes: bool = True,
    ) -> None:
        """Sign-ins are kept beside the store, unless `sign_ins_in` names another data folder."""
        self.store = store
        self.limits = limits
        self.sessions = Sessions(limits, sign_ins_in or store.folder, watch_lists=watch_lists)
        self._prompt = prompt
        self._offers = 0
        # A page shows the next form at once, and each round's changes when they come.
        self._waits_for_changes = waits_for_changes

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(
        self, kind: type[BaseException] | None, error: BaseException | None, trace: TracebackType | None
    ) -> None:
        await self.sessions.__aexit__(kind, error, trace)

    async def connect(self, server: Server) -> Session:
        """Returns the open session with this server, or a new one. A program that has ended starts again."""
        while True:
            try:
                return await self.sessions.get(server)
            except SignInRequiredError as error:
                if await self.offer_sign_in(server):
                    continue
                if reason := (await self.sessions.sign_ins.status(server)).reason:
                    raise SignInRequiredError(f"{reason}\n", *how_to_sign_in(server)) from error
                raise

    async def use_current_code(self, server: Server) -> None:
        """Ends the process of a started server, so that the next call runs the code as it is on disk.

        A test of the server calls this first. It refuses while that would cut another call short.
        """
        if server.program:
            if (session := self.sessions.current(server)) and session.busy:
                raise InputError(
                    f"“{server.name}” has to start anew to run its latest code, but another call is still "
                    "running on it. Wait for that call, or cancel it."
                )
            await self.sessions.drop(server)

    async def run(
        self, server: Server, draft: Draft, answers: Answers, on_round: RoundListener | None = None
    ) -> Run:
        """Runs rounds as `Runner.run` does. A round that lacked a sign-in is sent again after one."""

        async def remembered(round: Round) -> Draft | None:
            nonlocal draft
            following = await answers(round)
            draft = following or draft
            return following

        runner = Runner(self.store, await self.connect(server), on_round)
        send = runner.run if self._waits_for_changes else runner.run_without_waiting
        run = await send(draft, remembered)
        while needs_sign_in(run.last) and _can_be_resent(run.last) and await self.offer_sign_in(server):
            draft = replace(draft, conversation_id=run.last.conversation_id, id=new_id())
            run = await send(draft, remembered)
        return run

    async def signed_in_after(self, server: Server, last: Round) -> bool:
        """Offers a sign-in if a run's last round lacked one, and says whether the run should start again.

        Raises `SignInRequiredError` if one is needed and nobody signs in.
        """
        if not needs_sign_in(last):
            return False
        if not await self.offer_sign_in(server):
            refusal = outcome(last).problem or last.frames[-1].text
            raise SignInRequiredError(f"{refusal}\n", *how_to_sign_in(server))
        return True

    async def run_signed_in(
        self,
        server: Server,
        conversation_ids: Sequence[str],
        attempt: Callable[[Session], Awaitable[Round | None]],
    ) -> None:
        """Runs `attempt`, and runs it anew after each sign-in that it lacked.

        `attempt` returns the round that may have been refused. Before it runs anew, its conversations are
        deleted.
        """
        while True:
            session = await self.connect(server)
            try:
                last = await attempt(session)
            except SignInRequiredError:
                if not await self.offer_sign_in(server):
                    raise
            else:
                if not (last and await self.signed_in_after(server, last)):
                    return
            # The ids, and so the page, stay the same.
            for conversation_id in conversation_ids:
                await self.store.history.discard(conversation_id)

    async def offer_sign_in(self, server: Server) -> bool:
        """Asks the person to sign in, if there is one, and says whether they did."""
        if self._prompt is None or self._offers >= _MOST_SIGN_INS:
            return False
        if not self._prompt.agrees((await self.sessions.sign_ins.status(server)).reason):
            return False
        self._offers += 1
        await self.sessions.sign_ins.required(server).on_loopback(self._prompt.show)
        return True


def how_to_sign_in(server: Server) -> Words:
    target = shlex.quote(server.name if server.id else address_of(server))
    in_ci = ("In CI, use ", Setting.CLIENT_CREDENTIALS, ", or give an API key with ", Setting.HEADERS, ".")
    return (f"Sign in with: mrtr login {target}\n", *in_ci)


def _can_be_resent(round: Round) -> bool:
    return not sent(round).replies and outcome(round).task is None
