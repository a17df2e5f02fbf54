"""One run of a call: it follows a script, and then finds its own way to an end."""

import asyncio
import time
from collections import Counter, defaultdict, deque
from dataclasses import dataclass, field, replace

from inspector.answers.matching import Recorded, match_round, recorded_asks
from inspector.answers.source import AnswerSource, Miss, faults
from inspector.check.confirmations import consenting
from inspector.check.probe import Probe, Watch, reset
from inspector.check.tries import SECOND_USE
from inspector.client.runner import Runner
from inspector.client.session import Session
from inspector.errors import InputError
from inspector.explore.moves import Move, Script, picks_for, responses_for
from inspector.explore.recognising import Steps, questions
from inspector.explore.report import START
from inspector.lint.flow import boxes_for_more
from inspector.protocol.capabilities import declares, needed_by
from inspector.protocol.catalog import catalog
from inspector.protocol.drafts import retry
from inspector.protocol.model import Ask, Branch, Call, Connection, Conversation, Draft, Frame, Round
from inspector.protocol.reading import notifications, outcome
from inspector.protocol.wire.jsontext import ABSENT, Json, as_object
from inspector.schema.answers import example_answer

BUDGET = 300
PATIENCE_SECONDS = 2.0
_MOST_VISITS = 16
# A loop that counts gets this many turns to end by itself, before it is given odd answers.
_PATIENT_VISITS = 6


@dataclass(frozen=True)
class Plan:
    """What the user consents to."""

    call: Call
    # Its answers are the usual ones. Elsewhere `answers` and examples are.
    recording: Branch | None = None
    answers: AnswerSource = field(default_factory=lambda: AnswerSource(examples=True))
    budget: int = BUDGET
    seed: int = 0
    workers: int = 1
    probe: Probe | None = None
    # The command that resets the server's data.
    setup: str = ""
    # The user's own branches, which the map is compared with. None for no comparison.
    covering: tuple[Branch, ...] | None = None


@dataclass(frozen=True)
class Hop:
    """A run at one step."""

    step: str
    asks: list[Ask]
    usual: list[Json]
    move: Move
    responses: list[Json]
    # The position in the branch of the round that carries the answers.
    at: int


@dataclass(frozen=True)
class Walk:
    """A run that is over."""

    hops: list[Hop]
    branch: Branch
    watch: Watch
    # Why it went no further, if the call still waits.
    stop: str
    seconds: float
    # One of its numbers gave the server more work than was waited for.
    given_up: bool
    # It stopped, as the key of a refusal seems to be mistyped.
    slips: list[Miss]

    @property
    def script(self) -> Script:
        return tuple((hop.step, hop.move) for hop in self.hops)

    def hop_of(self, round_id: str) -> int:
        """The position of the last answer before that round."""
        at = next(at for at, round in enumerate(self.branch.rounds) if round.id == round_id)
        return max(number for number, hop in enumerate(self.hops) if hop.at <= at)


@dataclass
class Lore:
    """What earlier runs have taught the later ones."""

    steps: Steps = field(default_factory=Steps)
    # By step: the move that got a run out of its loop.
    exits: dict[str, Move] = field(default_factory=dict)
    # How many seconds a server that is at work is waited for. The first run sets it.
    patience: float | None = None


class Walker:
    """Makes one run. It stores nothing, as only the end shows whether the run is worth keeping."""

    def __init__(self, plan: Plan, lore: Lore, session: Session, script: Script, resend: int | None) -> None:
        """With `resend`, the round at that position is sent twice, and the run ends there."""
        self._plan, self._lore, self._session, self._resend = plan, lore, session, resend
        self._moves = defaultdict[str, deque[Move]](deque)
        for step, move in script:
            self._moves[step].append(move)
        self._unused = recorded_asks(plan.recording.rounds) if plan.recording else []
        self._visits, self._unscripted = Counter[str](), Counter[str]()
        self._hops: list[Hop] = []
        self._rounds: dict[str, Round] = {}
        self._connections: dict[str, Connection] = {}
        self._depth = 0
        self._stop = ""
        self._slips: list[Miss] = []

    async def walk(self, conversation_id: str, first_id: str) -> Walk:
        session, watch = self._session, Watch(self._plan.probe, self._session)
        await reset(self._plan.setup, session)
        await watch.begin()
        self._plan.answers.begin(session.connection, session.restore)
        runner, began = Runner(None, session, self._note, between=watch.after), time.monotonic()
        first = self._sent(Draft(self._call(), conversation_id, id=first_id))
        running = asyncio.create_task(self._run(runner, first))
        try:
            given_up = not await self._ends_in_time(running)
        finally:
            running.cancel()
            await asyncio.wait([running])
            seconds = time.monotonic() - began
            # Before it is abandoned, which would make a question that stays open look like a failure.
            rounds = tuple(replace(each, live=False) if each.live else each for each in self._rounds.values())
            if rounds:
                await runner.abandon(self._rounds[rounds[-1].id])
        if not given_up:
            running.result()
        if self._lore.patience is None:
            self._lore.patience = PATIENCE_SECONDS + 2 * seconds
        branch = Conversation(conversation_id, "", rounds, tuple(self._connections.values())).branch(
            rounds[-1]
        )
        return Walk(self._hops, branch, watch, self._stop, seconds, given_up, self._slips)

    async def _run(self, runner: Runner, first: Draft) -> None:
        try:
            if (await runner.run(first, self._next)).capped:
                self._stop = "It still needed input at the limit on rounds"
        except InputError:
            # The server may end the call, or take its own request back, before the answer is sent.
            if not (self._hops[-1].at == self._depth and self._hops[-1].asks[0].request_id is not ABSENT):
                raise

    async def _ends_in_time(self, running: asyncio.Task[None]) -> bool:
        """A large number may ask for hours of honest work. A silent server is waited for: it may hang."""
        while not (await asyncio.wait([running], timeout=self._lore.patience))[0]:
            numbers = any(pick.tried.kind == "number" for hop in self._hops for pick in hop.move)
            latest = list(self._rounds.values())[-2:]
            if numbers and latest and (_is_working(latest[-1]) or outcome(latest[0]).state_only):
                return False
        return True

    def _note(self, round: Round, _: list[Frame]) -> None:
        self._rounds[round.id] = round
        self._connections.setdefault(round.connection_id, self._session.connection)

    def _sent(self, draft: Draft) -> Draft:
        return replace(draft, edits=(SECOND_USE,)) if self._depth == self._resend else draft

    def _call(self) -> Call:
        """The arguments vary as the fields of a form do."""
        call = self._plan.call
        entry = catalog(self._session.connection).entry_for(call) if call.method != "resources/read" else None
        form = Ask("", "elicitation/create", {"requestedSchema": entry.schema if entry else {}})
        hop = self._hop(START, [form], [{"action": "accept", "content": as_object(call.arguments)}])
        return (
            Call(call.method, call.params | {"arguments": hop.responses[0]["content"]}) if hop.move else call
        )

    async def _next(self, round: Round) -> Draft | None:
        if self._depth == self._resend:
            return None
        self._depth += 1
        every, asks = outcome(round).asks, questions(round)
        declared = self._session.connection.capabilities
        if not all(declares(declared, switch) for ask in every for switch in needed_by(ask)):
            self._stop = "It asks for something that the client has not declared"
            return None
        self._slips = self._plan.answers.slipped_refusals(every)
        if self._slips:
            self._stop = "A name that was given seems to be mistyped"
            return None
        recorded = match_round(every, self._unused)
        responses = {ask.key: self._usual(ask, recorded.get(ask.key)) for ask in every}
        if asks:
            step = self._lore.steps.identity(asks, hash(tuple((hop.step, hop.move) for hop in self._hops)))
            if self._visits[step] >= _MOST_VISITS:
                self._stop = "The same question kept coming"
                return None
            hop = self._hop(step, asks, [responses[ask.key] for ask in asks], asks[0].key in recorded)
            responses |= {ask.key: response for ask, response in zip(asks, hop.responses, strict=True)}
        if lacking := next((ask for ask in every if responses[ask.key] is ABSENT), None):
            at_url = lacking.kind == "url"
            self._stop = "Only a person can open the URL" if at_url else "No valid answer could be made up"
            return None
        return self._sent(retry(round, responses or ABSENT))

    def _hop(self, step: str, asks: list[Ask], usual: list[Json], recorded: bool = False) -> Hop:
        if self._moves[step]:
            move = self._moves[step].popleft()
        else:
            move = self._way_out(step, asks, usual) if self._visits[step] and not recorded else ()
        self._visits[step] += 1
        responses, used = responses_for(asks, usual, move)
        self._hops.append(Hop(step, asks, usual, used, responses, self._depth))
        return self._hops[-1]

    def _way_out(self, step: str, asks: list[Ask], usual: list[Json]) -> Move:
        """For a step that has come again: each time another guess at what ends the loop."""
        turn = self._unscripted[step]
        self._unscripted[step] += 1
        if step in self._lore.exits and not turn:
            return self._lore.exits[step]
        if self._visits[step] == _MOST_VISITS - 1:
            return tuple(each for each in picks_for(asks, usual, True) if each.tried.name == "decline")
        if not turn:
            return ()
        picks = picks_for(asks, usual, False)
        # "Done" tends to be the last choice.
        guesses: list[Move] = [(each,) for each in reversed(picks) if each.tried.kind == "choice"]
        guesses += [()] * (_PATIENT_VISITS - len(guesses))
        guesses += [(each,) for each in picks if each.text in ("", '""', "0", "[]")]
        return guesses[turn - 1] if turn <= len(guesses) else ()

    def _usual(self, ask: Ask, recorded: Recorded | None) -> Json:
        """What was given or recorded. Else an example that confirms, and that asks for no more."""
        source, recorded = self._plan.answers, recorded if recorded and recorded.answering else None
        response = source.answer(ask, recorded)
        if ask.kind == "form" and not (recorded or response is ABSENT or ask.key in source.given.answers):
            no_more = {name: False for name in boxes_for_more(ask) if name not in source.given.fields}
            response = response | {
                "content": consenting(ask, response["content"] | no_more, source.given.fields)
            }
        if response is not ABSENT and not faults(ask, response):
            return response
        return ABSENT if faults(ask, example := example_answer(ask)) else example


def _is_working(round: Round) -> bool:
    return bool(outcome(round).task or notifications(round, "notifications/progress"))
