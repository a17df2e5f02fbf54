"""One run of a call: what it answered at each step, what came back, and what that changed."""

import re
from collections import Counter, defaultdict, deque
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, field, replace
from typing import TypeAlias

from inspector.answers.matching import Recorded, identity_of, match_round, recorded_asks
from inspector.answers.source import AnswerSource, Miss, faults
from inspector.answers.varying.values import Values
from inspector.answers.varying.wording import Wording, overlap
from inspector.check.moves import Move, Script, action_of, fields_of, picks_for, responses_for
from inspector.check.report import START, Action, Outcome
from inspector.protocol.capabilities import declares, needed_by
from inspector.protocol.drafts import retry
from inspector.protocol.model import Ask, Branch, Connection, Conversation, DataChange, Draft, Round
from inspector.protocol.negotiation import last_status
from inspector.protocol.reading import outcome, sent
from inspector.protocol.rejection import crashed, refused
from inspector.protocol.summary import clip, question, reply_text
from inspector.protocol.wire.jsontext import ABSENT, Json, JsonObject, as_object, dump
from inspector.schema.answers import example_answer

# The step of a round that needs input but asks nothing.
WAITING = "waiting"
# A step, and how often the run has been there before.
Point: TypeAlias = tuple[str, int]

AT_URL = "Only a person can open the URL"
KEPT_COMING = "The same question kept coming"
KEPT_ASKING = "The question came again after each no"
REFUSALS_IN_A_ROW = 3
# Two questions that share this much of their words are turns of one loop.
ALIKE = 0.5
_MOST_VISITS = 16
# A loop that counts gets this many turns to end by itself, before it is given odd answers.
_PATIENT_VISITS = 6


def hung(round: Round) -> bool:
    """Says whether the server gave no reply to this round within the time limit."""
    return outcome(round).failure == "timeout"


def was_turned_away(round: Round) -> bool:
    """Says whether a sign-in, a rate limit or a gateway kept the request from the tool."""
    return last_status(round.frames) in (401, 408, 429, 503, 504)


def outcome_of(last: Round) -> Outcome:
    """Returns how a run ended, going by its last round."""
    if (crashed(last) and not was_turned_away(last)) or hung(last) or outcome(last).status == "malformed":
        return "fault"
    if refused(last) or outcome(last).server_cancelled:
        return "refusal"
    return "result" if outcome(last).status == "complete" else "stopped"


def quoted(round: Round) -> str:
    """Returns the start of a round's reply in quotation marks, for use in a sentence."""
    return f"“{clip(reply_text(round), 160)}”"


def without_double_stop(sentence: str) -> str:
    """Drops the full stop after a quotation that has ended the sentence itself."""
    return re.sub(r"(?<=[.?!]”)\.", "", sentence)


def questions(round: Round) -> list[Ask]:
    """Returns the asks whose answers can be varied.

    A legacy server asks for roots when it likes, and the URLs of its errors get no answer at all.
    """
    return [
        ask
        for ask in outcome(round).asks
        if not (ask.in_error or (ask.kind == "roots" and ask.request_id is not ABSENT))
    ]


def name_of(asks: Sequence[Ask]) -> str:
    """Returns the short name of a step, as maps and findings show it."""
    names = (identity_of(ask).key.rpartition(":")[2] or ", ".join(ask.properties) or ask.kind for ask in asks)
    return clip(" + ".join(names), 60)


@dataclass
class KnownSteps:
    """The steps that earlier runs of one tool have met, and how they got past them."""

    # By step: the move that got a run out of its loop.
    exits: dict[str, Move] = field(default_factory=dict)
    # How often a run may come to one step. It is None until the good run has shown what is usual.
    most_visits: int | None = None
    # How many seconds a server that is at work is waited for. The first run sets it.
    patience: float | None = None
    _by_way: dict[Hashable, tuple[str, str]] = field(default_factory=dict)
    _by_form: dict[str, list[str]] = field(default_factory=dict)
    # The forms whose keys are made up anew in every run.
    _keyless: set[str] = field(default_factory=set)
    # By step: the words of two different confirmations that share its key and its form.
    _pairs: dict[str, tuple[str, str]] = field(default_factory=dict)

    def step_of(self, asks: Sequence[Ask], way: Hashable = None, visited: Sequence[str] = ()) -> str:
        """Returns the id of the step that these asks are. The same question has the same id in every run.

        `way` stands for all the answers that led here. If the same answers lead to the same form under
        another key, the server makes its keys up, and only the form counts.
        """
        identities = [identity_of(ask) for ask in asks]
        form = dump([[identity.kind, list(identity.fields)] for identity in identities])
        step = dump([[identity.key for identity in identities], form])
        known = self._by_form.setdefault(form, [])
        if known and asks[0].request_id is not ABSENT:
            # A server's own request has no key, so it stands for a known step with its form.
            return next((other for other in known if other not in visited), known[-1])
        if way is not None:
            earlier_form, earlier = self._by_way.setdefault(way, (form, step))
            if earlier_form == form and earlier != step:
                self._keyless.add(form)
        if step not in known and form not in self._keyless:
            known.append(step)
        return known[0] if form in self._keyless else step

    def told_apart(self, step: str, asks: Sequence[Ask], earlier: "Visit | None") -> str:
        """Returns the step's id, changed if this is the second of two confirmations with one key and form.

        A tool may ask “Delete it?” and then “Really?” with the same key. Only the words tell that from a
        loop. `earlier` is the visit before this one, in a run whose every answer was the usual one.
        """
        text = " ".join(map(question, asks))
        kinds = {node.shapes[0].kind for ask in asks for node in fields_of(ask).values()}
        is_confirmation = kinds <= {"boolean"} and all(ask.kind == "form" for ask in asks)
        if is_confirmation and earlier and earlier.point == (step, 0) and overlap(earlier.text, text) < ALIKE:
            self._pairs.setdefault(step, (earlier.text, text))
        first, second = self._pairs.get(step, (text, text))
        return f"{step} again" if overlap(second, text) > overlap(first, text) else step


@dataclass(frozen=True)
class Visit:
    """One run's stop at one step: what was asked there, and what was answered.

    The call itself is a visit too, at START. Its one ask is the form of the call's arguments.
    """

    point: Point
    asks: list[Ask]
    usual: list[Json]
    move: Move
    responses: list[Json]
    # The round that carries the answers.
    round_id: str

    @property
    def step(self) -> str:
        return self.point[0]

    @property
    def action(self) -> Action:
        return action_of(self.responses)

    @property
    def text(self) -> str:
        return " ".join(map(question, self.asks))

    @property
    def quoted(self) -> str:
        return f"“{clip(self.text, 140)}”"

    @property
    def name(self) -> str:
        return "call" if self.step == START else name_of(self.asks) or "state only"


@dataclass(eq=False)
class Run:
    """One call, from its first round on. The executor sends it, and may pause it before any answer."""

    conversation_id: str
    arguments: JsonObject
    # The listed rows that its arguments came from. A reply may echo any part of them.
    context: list[Json] = field(default_factory=list)
    watched: bool = False
    # Gives the values that the server lists under a name like a field's.
    listed: Callable[[str], list[str]] = lambda name: []
    # Nothing in it breaks a schema or the protocol.
    valid: bool = True
    # The title of the try that made it. It is empty for a run that only answered as its script says.
    made_by: str = ""
    # Every visit, including the one that it is paused at, and those for rounds that only wait.
    all_visits: list[Visit] = field(default_factory=list)
    # Its rounds by id, in the order in which they were sent. A round that was sent twice is here twice.
    rounds: dict[str, Round] = field(default_factory=dict)
    connections: dict[str, Connection] = field(default_factory=dict)
    # The answer that is due while it is paused.
    pending: Draft | None = None
    # Why it went no further, if the call still waits.
    stop: str = ""
    # The given names that stopped it, as they are nearly what the server asks for.
    typos: list[Miss] = field(default_factory=list)
    seconds: float = 0
    # One of its numbers gave the server more work than was waited for.
    given_up: bool = False

    @property
    def visits(self) -> list[Visit]:
        """Returns the visits that were sent: the call, and each question that was answered."""
        return [visit for visit in self.all_visits if visit.round_id in self.rounds and visit.step != WAITING]

    @property
    def changes(self) -> dict[str, tuple[DataChange, ...]]:
        """Returns what each round changed, by its id."""
        return {key: round.changes for key, round in self.rounds.items()}

    @property
    def script(self) -> Script:
        """Returns the script that would make this run again."""
        return tuple((visit.step, visit.move) for visit in self.visits)

    @property
    def target(self) -> str:
        """Returns the name of the tool that its first round calls."""
        return sent(next(iter(self.rounds.values()))).call.target

    @property
    def values(self) -> list[Json]:
        """Returns the texts and whole numbers among its arguments, and in the rows that those came from."""
        given = (
            value for members in (self.arguments, *self.context) for value in as_object(members).values()
        )
        flat = (item for value in given for item in (value if isinstance(value, list) else [value]))
        return [value for value in flat if isinstance(value, str | int) and not isinstance(value, bool)]

    @property
    def leaves(self) -> list[str]:
        """Returns the ids of its last rounds. There are several where a round was sent twice."""
        parents = {round.parent_id for round in self.rounds.values()}
        return [key for key in self.rounds if key not in parents]

    def newest_after(self, round_id: str) -> str:
        """Returns the id of the last round on the branch through that one."""
        conversation = self.branch.conversation
        return conversation.newest_leaf(conversation.round(round_id)).id

    @property
    def last(self) -> Round:
        return next(reversed(self.rounds.values()))

    @property
    def branch(self) -> Branch:
        connections = tuple(self.connections.values())
        return Conversation(self.conversation_id, "", tuple(self.rounds.values()), connections).branch(
            self.last
        )

    @property
    def asked(self) -> bool:
        return any(outcome(round).waiting or outcome(round).asks for round in self.rounds.values())

    @property
    def has_refusal(self) -> bool:
        return any(visit.action != "accept" for visit in self.visits)

    @property
    def has_changes(self) -> bool:
        return any(self.changes.values())

    @property
    def ended_well(self) -> bool:
        """Says whether it got to a result, or to a URL, which only a person can agree to."""
        return outcome_of(self.last) == "result" or self.stop == AT_URL

    def texts_to_type(self, name: str) -> list[str]:
        """Returns the texts that a typed confirmation may want: the arguments, and listed values."""
        return [*(value for value in self.arguments.values() if isinstance(value, str)), *self.listed(name)]

    def visits_after(self, point: Point) -> list[Visit]:
        """Returns the questions that came after that point, whether they were answered or not."""
        later = self.all_visits[[visit.point for visit in self.all_visits].index(point) + 1 :]
        return [visit for visit in later if visit.step != WAITING]

    def visit_at(self, point: Point) -> Visit | None:
        return next((visit for visit in self.all_visits if visit.point == point), None)

    def round_at(self, point: Point) -> Round | None:
        """Returns the round that carried the answer at that point, if the run got so far."""
        return next(
            (self.rounds.get(visit.round_id) for visit in self.all_visits if visit.point == point), None
        )

    def visit_before(self, round_id: str) -> int:
        """Returns the position in `visits` of the last answer that was sent up to that round."""
        order = list(self.rounds)
        sent_so_far = set(order[: order.index(round_id) + 1])
        return max(sum(visit.round_id in sent_so_far for visit in self.visits) - 1, 0)

    def rounds_from(self, round_id: str) -> list[Round]:
        return list(self.rounds.values())[list(self.rounds).index(round_id) :]

    def path_to(self, round_id: str) -> str:
        """Describes the way to a round, as in: call → size (size = "L") → confirm (decline)."""
        return " → ".join(
            visit.name + (f" ({', '.join(pick.label for pick in visit.move)})" if visit.move else "")
            for visit in self.visits[: self.visit_before(round_id) + 1]
        )

    def wording(self, text: str) -> Wording:
        """Prepares a text of this run for comparison, noting which of its words may only echo the input."""
        calls = [sent(round).call.arguments or None for round in self.rounds.values()]
        asked = [question(ask) for round in self.rounds.values() for ask in outcome(round).asks]
        responses = (as_object(sent(round).responses).values() for round in self.rounds.values())
        answers = [as_object(answer).get("content", answer) for group in responses for answer in group]
        answers = [
            answer for answer in answers if "action" not in as_object(answer) or len(as_object(answer)) > 1
        ]
        return Wording.of(text, [self.context, calls, asked], answers)

    def reply(self, round: Round) -> Wording:
        """Prepares the reply in one of this run's rounds for comparison with other runs' replies."""
        got = outcome(round)
        # The sentence for a failure quotes whatever the server last logged.
        text = got.failure or reply_text(round)
        structured = dump(got.result["structuredContent"]) if "structuredContent" in got.result else text
        return self.wording(text if structured == text else f"{text} {structured}")


def recorded_run(branch: Branch) -> Run:
    """Returns a stored branch as a run, whose replies can be compared with others."""
    return Run(branch.conversation.id, {}, rounds={round.id: round for round in branch.rounds})


class Responder:
    """Chooses the answers of one run. It follows the script, and after that looks for a way to an end."""

    def __init__(
        self,
        run: Run,
        script: Script,
        known_steps: KnownSteps,
        source: AnswerSource,
        recording: Branch | None,
        values: Values | None,
    ) -> None:
        """`values` are the fresh values that a scenario's earlier calls gave."""
        self._run, self._known_steps, self._source, self._values = run, known_steps, source, values
        self._moves = defaultdict[str, deque[Move]](deque)
        for step, move in script:
            self._moves[step].append(move)
        self._unused = recorded_asks(recording.rounds) if recording else []
        self._visits, self._unscripted = Counter[str](), Counter[str]()
        self._same_words = Counter[tuple[str, str]]()
        # By step: the no that it got. It gets that again if it comes again.
        self._refusals: dict[str, Move] = {}

    def arguments(self, schema: JsonObject, round_id: str) -> JsonObject:
        """Returns the arguments to send. They vary as the fields of a form do."""
        form = Ask("", "elicitation/create", {"requestedSchema": schema})
        visit = self._visit(START, [form], [{"action": "accept", "content": self._run.arguments}], round_id)
        return as_object(visit.responses[0]["content"])

    def next_draft(self, round: Round, connection: Connection) -> Draft | None:
        """Returns the retry for a round that needs input. If there is none, the run's `stop` says why."""
        run, every, asks = self._run, outcome(round).asks, questions(round)
        if not all(declares(connection.capabilities, switch) for ask in every for switch in needed_by(ask)):
            return self._stop("It asks for something that the client has not declared")
        if typos := self._source.mistyped_refusals(every):
            run.typos = typos
            return self._stop("A name that was given seems to be mistyped")
        recorded = match_round(every, self._unused, (), self._values)
        responses = {ask.key: self._usual(ask, recorded.get(ask.key)) for ask in every}
        draft = retry(round)
        if asks:
            step = self._known_steps.step_of(
                asks, hash(run.script) if run.valid else None, list(self._visits)
            )
            is_usual = run.valid and not any(
                visit.move or visit.action != "accept" for visit in run.visits[1:]
            )
            step = self._known_steps.told_apart(step, asks, run.all_visits[-1] if is_usual else None)
            if reason := self._reason_to_stop(step, asks):
                return self._stop(reason)
            usual = [responses[ask.key] for ask in asks]
            visit = self._visit(step, asks, usual, draft.id, asks[0].key in recorded)
            responses |= {ask.key: response for ask, response in zip(asks, visit.responses, strict=True)}
        elif not every and run.all_visits[-1].step != WAITING:
            self._visit(WAITING, [], [], draft.id, recorded=True)
        if lacking := next((ask for ask in every if responses[ask.key] is ABSENT), None):
            at_url = lacking.kind == "url"
            return self._stop(AT_URL if at_url else "No valid answer could be made up")
        return replace(draft, responses=responses or ABSENT)

    def _stop(self, reason: str) -> Draft | None:
        self._run.stop = reason
        return None

    def _reason_to_stop(self, step: str, asks: list[Ask]) -> str:
        """Says why the run should not answer this step once more, or returns "" if it should."""
        if step in self._refusals:
            noes = [v.asks[0].message for v in self._run.visits if v.step == step and v.action != "accept"]
            # A quiz may go on to its next question, under the same key and form.
            is_nagging = noes.count(asks[0].message) >= REFUSALS_IN_A_ROW or len(noes) >= _MOST_VISITS
            return KEPT_ASKING if is_nagging else ""
        self._same_words[words := (step, asks[0].message)] += 1
        if self._known_steps.most_visits is None:
            # A quiz may rightly use one key and form for many questions.
            return KEPT_COMING if self._same_words[words] > _MOST_VISITS else ""
        return KEPT_COMING if self._visits[step] >= max(self._known_steps.most_visits, _MOST_VISITS) else ""

    def _visit(
        self, step: str, asks: list[Ask], usual: list[Json], round_id: str, recorded: bool = False
    ) -> Visit:
        """Chooses the answers for one step, and adds the visit to the run."""
        if self._moves[step]:
            move = self._moves[step].popleft()
        elif step in self._refusals:
            move = self._refusals[step]
        else:
            move = self._way_out(step, asks, usual) if self._visits[step] and not recorded else ()
        responses, used = responses_for(asks, usual, move, self._run.texts_to_type)
        self._run.all_visits.append(Visit((step, self._visits[step]), asks, usual, used, responses, round_id))
        self._visits[step] += 1
        if action_of(responses) != "accept":
            self._refusals[step] = used
        return self._run.all_visits[-1]

    def _way_out(self, step: str, asks: list[Ask], usual: list[Json]) -> Move:
        """Guesses the move that ends a loop, for a step that has come again. Each turn has another guess."""
        turn = self._unscripted[step]
        self._unscripted[step] += 1
        if step in self._known_steps.exits and not turn:
            return self._known_steps.exits[step]
        if (
            self._known_steps.most_visits
            and self._visits[step] == max(self._known_steps.most_visits, _MOST_VISITS) - 1
        ):
            return tuple(pick for pick in picks_for(asks, usual, True) if pick.tried.name == "decline")
        is_usual_so_far = self._same_words[step, asks[0].message] == 1 and not self._known_steps.most_visits
        if not turn:
            return ()
        picks = picks_for(asks, usual, False, self._run.texts_to_type)
        # The way out tends to be the last choice.
        guesses: list[Move] = [(pick,) for pick in reversed(picks) if pick.tried.kind == "choice"]
        if not is_usual_so_far:
            guesses += [(pick,) for pick in picks if pick.tried.kind == "typed"]
        guesses += [()] * (_PATIENT_VISITS - len(guesses))
        guesses += [(pick,) for pick in picks if pick.text in ("", '""', "0", "[]")]
        return guesses[turn - 1] if turn <= len(guesses) else ()

    def _usual(self, ask: Ask, recorded: Recorded | None) -> Json:
        """Returns the usual answer to an ask: the one that was given or recorded, or else an example.

        In an example, a box is ticked if it is required or is the form's only field.
        """
        source, recorded = self._source, recorded if recorded and recorded.answering else None
        if recorded and self._values:
            recorded = recorded.as_asked(ask, self._values)
        response = source.answer(ask, recorded)
        if ask.kind == "form" and not (recorded or response is ABSENT or ask.key in source.given.answers):
            needed = ask.properties if len(ask.properties) == 1 else ask.schema.get("required") or ()
            ticks = {
                name: True
                for name, value in response["content"].items()
                if value is False and name in needed and name not in source.given.fields
            }
            response = response | {"content": response["content"] | ticks}
        if response is not ABSENT and not faults(ask, response):
            return response
        return ABSENT if faults(ask, example := example_answer(ask)) else example
