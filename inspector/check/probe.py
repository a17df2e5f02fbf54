"""Resets a server's data before a run, and reads it around each round."""

import asyncio

from inspector.check.readings import Difference, Noise, described
from inspector.client.session import Session
from inspector.client.user_commands import read_command, run_setup, waiting_for
from inspector.errors import InputError, UnreachableError
from inspector.protocol.model import Call, Round
from inspector.protocol.reading import outcome, outcome_of
from inspector.protocol.summary import clip, result_text
from inspector.protocol.wire.jsontext import ABSENT, Json, as_text, parse

# Long enough for a clock that counts seconds to tick.
REST_SECONDS = 1.05


class Probe:
    """Reads the server's data, with a call or with the user's command."""

    def __init__(self, source: Call | str) -> None:
        self.source = source
        self.noise = Noise()
        # The data before the first run.
        self.at_rest: Json = ABSENT

    @property
    def name(self) -> str:
        """A command may hold a secret, so reports do not quote it."""
        return self.source.target if isinstance(self.source, Call) else "a command"

    async def rest(self, session: Session) -> None:
        """Learns, once, what changes by itself."""
        if self.at_rest is not ABSENT:
            return
        first = await self.read(session, must_work=True)
        await asyncio.sleep(REST_SECONDS)
        second = await self.read(session)
        self.noise.learn(first, second)
        if left := self.noise.between(second, await self.read(session)):
            raise InputError(
                f"The probe reads something new each time, so it cannot show effects: {described(left)}. "
                "Have it give JSON, or leave that part out."
            )
        self.at_rest = second

    async def read(self, session: Session, must_work: bool = False) -> Json:
        """Later on an error is a reading too: a run may have deleted what the probe reads."""
        if isinstance(self.source, str):
            return _opened(await read_command(self.source, session.limits.request_seconds, session.masker))
        with waiting_for(f"the probe “{clip(self.name, 80)}”", session.limits.request_seconds):
            got, named = outcome_of(await session.ask(self.source)), f"The probe “{clip(self.name, 80)}”"
        if got.lost:
            raise UnreachableError(f"{named} got no reply. {got.problem}")
        if got.waiting or got.task:
            raise InputError(f"{named} asks a question or starts a task. Name one that answers at once.")
        text = result_text(got.result) or as_text(got.error.get("message"))
        if must_work and (got.status != "complete" or got.tool_failed):
            raise InputError(f"{named} failed: {clip(text or got.problem, 300)}")
        return got.result.get("structuredContent") or _opened(text)


class Watch:
    """What the rounds of one run changed. Without a probe it sees nothing."""

    def __init__(self, probe: Probe | None, session: Session) -> None:
        # By round id, for the rounds that changed something.
        self.changed: dict[str, list[Difference]] = {}
        # The rounds whose change put the data back as it was before this run, or before the first.
        self.undoing = set[str]()
        # The ids of all the rounds, in the order in which they were sent.
        self.order: list[str] = []
        self._probe = probe
        self._session = session
        self._first = self._last = ABSENT

    async def begin(self) -> None:
        if self._probe:
            await self._probe.rest(self._session)
            self._first = self._last = await self._probe.read(self._session)

    async def after(self, round: Round) -> None:
        self.order.append(round.id)
        if not self._probe or outcome(round).lost or self._session.failure:
            return
        noise, before = self._probe.noise, self._last
        self._last = await self._probe.read(self._session)
        if noise.between(before, self._last):
            # What the run has added may hold something new that changes by itself.
            noise.learn(self._last, await self._probe.read(self._session))
        if found := noise.between(before, self._last):
            self.changed[round.id] = found
            for earlier in (self._first, self._probe.at_rest):
                if {each.place for each in found}.isdisjoint(
                    each.place for each in noise.between(earlier, self._last)
                ):
                    self.undoing.add(round.id)


async def reset(command: str, session: Session) -> None:
    if command:
        await run_setup(command, session.limits.request_seconds, session.masker)


def _opened(text: str) -> Json:
    return value if isinstance(value := parse(text), dict | list) else text
