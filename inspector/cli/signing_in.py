"""Signing in from the command line, for every command that meets a 401."""

import shlex
import threading
import webbrowser
from dataclasses import replace

from inspector.cli import prompts
from inspector.cli.terminal import note
from inspector.client.auth import needs_sign_in
from inspector.client.runner import Answers, Run, Runner
from inspector.client.session import Session
from inspector.client.sessions import Sessions
from inspector.errors import SignInRequiredError
from inspector.protocol.model import Draft, Round, Server, new_id
from inspector.protocol.reading import outcome, sent
from inspector.secrets.credentials import address_of

# A server that refuses every token must not keep a person signing in.
_MOST_SIGN_INS = 3


def show_url(url: str, browser: bool = True) -> None:
    note("To sign in, open this URL in a browser on this machine:\n", url)
    if browser:
        # Some browsers do not return until they are closed.
        threading.Thread(target=webbrowser.open, args=(url,), daemon=True).start()


class OfferingSessions(Sessions):
    """Where a sign-in is missing, they offer one to the person at the terminal, and carry on."""

    _offers = 0

    async def get(self, server: Server) -> Session:
        while True:
            try:
                return await super().get(server)
            except SignInRequiredError as error:
                if await self.offer(server):
                    continue
                if reason := (await self.sign_ins.status(server)).reason:
                    raise SignInRequiredError(f"{reason}\n{how_to_sign_in(server)}") from error
                raise

    async def run(self, runner: Runner, server: Server, draft: Draft, answers: Answers) -> Run:
        """As `Runner.run`, but a round that was refused is sent again after the sign-in."""

        async def remembered(round: Round) -> Draft | None:
            nonlocal draft
            following = await answers(round)
            draft = following or draft
            return following

        run = await runner.run(draft, remembered)
        while needs_sign_in(run.last) and _can_be_resent(run.last) and await self.offer(server):
            draft = replace(draft, conversation_id=run.last.conversation_id, id=new_id())
            run = await runner.run(draft, remembered)
        return run

    async def mended(self, server: Server, last: Round) -> bool:
        """For a run that has to start again: whether it lacked a sign-in, which it now has."""
        if not needs_sign_in(last):
            return False
        if not await self.offer(server):
            raise SignInRequiredError(
                f"{outcome(last).problem or last.frames[-1].text}\n{how_to_sign_in(server)}"
            )
        return True

    async def offer(self, server: Server) -> bool:
        """Says whether there is a new sign-in."""
        if self._offers >= _MOST_SIGN_INS or not self.agrees((await self.sign_ins.status(server)).reason):
            return False
        self._offers += 1
        await self.sign_ins.required(server).on_loopback(self.show)
        return True

    def agrees(self, reason: str) -> bool:
        if not prompts.possible():
            return False
        note((f"{reason} Sign in now?".lstrip(), "ask"))
        return prompts.confirms()

    def show(self, url: str) -> None:
        show_url(url)


def how_to_sign_in(server: Server) -> str:
    target = shlex.quote(server.name if server.id else address_of(server))
    return f"Sign in with: mrtr login {target}\nIn CI, use --client-credentials, or give an API key with -H."


def _can_be_resent(round: Round) -> bool:
    return not sent(round).replies and outcome(round).task is None
