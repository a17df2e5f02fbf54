"""Finds the answer to an ask: one that was given, a recorded one, an example, or a person's."""

import re
from collections import Counter
from collections.abc import Awaitable, Callable, Collection, Iterable, Mapping, Sequence
from copy import copy
from dataclasses import dataclass, field, replace
from difflib import SequenceMatcher
from typing import Literal, TypeAlias

from inspector.answers.matching import Recorded, match_round, recorded_asks
from inspector.errors import InputError, Setting
from inspector.protocol.catalog import catalog
from inspector.protocol.drafts import retry, with_edit
from inspector.protocol.model import AnswersEdit, Ask, Branch, Call, Connection, Conversation, Draft, Round
from inspector.protocol.reading import outcome
from inspector.protocol.state import decode
from inspector.protocol.summary import clip
from inspector.protocol.wire.jsontext import (
    ABSENT,
    Json,
    JsonObject,
    as_object,
    dump,
    same,
    spelled,
    texts_in,
)
from inspector.schema.answers import answer_problems, defaults, example_answer, field_names, typed
from inspector.schema.shapes import Node
from inspector.secrets.judging import is_made_up, is_wrong_on_purpose, looks_secret, secret_fields
from inspector.secrets.marks import mark, marks_in, name_to_give

# What the user gives beforehand: whole answers, values for fields, and changes to a recording.

ACTIONS = ("accept", "decline", "cancel")


class Action(str):
    """One of ACTIONS, given as a whole answer. The content of an accept comes from fields and defaults."""


class FieldText(str):
    """A field's value as it was typed. The field's schema says whether it is a number, a choice or text."""


@dataclass(frozen=True)
class Given:
    """The answers and values that the user supplied beforehand. They take priority over a recording."""

    # By the ask's key: a response, or an `Action`.
    answers: Mapping[str, Json] = field(default_factory=dict)
    # By name: the value for that field in any form, or for the redacted value with that label.
    fields: Mapping[str, Json] = field(default_factory=dict)
    # By name: the values for the later times that a field is asked. The last one stays.
    then: Mapping[str, Sequence[Json]] = field(default_factory=dict)
    # By the id of a recorded round: the responses to send in place of its own.
    rounds: Mapping[str, JsonObject] = field(default_factory=dict)
    # Pairs of a recorded call's params and those to send.
    calls: Sequence[Sequence[Json]] = ()
    # These replace or add to the arguments of the one call that is replayed.
    arguments: JsonObject = field(default_factory=dict)

    def over(self, lower: "Given") -> "Given":
        """Returns these values, and those of `lower` for the names that these lack."""
        return replace(
            self,
            answers={**lower.answers, **self.answers},
            fields={**lower.fields, **self.fields},
            then={**lower.then, **self.then},
        )

    def refuses(self, key: str) -> bool:
        answer = self.answers[key]
        action = answer if isinstance(answer, Action) else as_object(answer).get("action")
        return action in ("decline", "cancel")


# Typos in the given names, and answers that are sent again in vain.

# How often one answer is sent to the same question, when nothing shows that the call has moved on.
_MOST_REPEATS = 3
# How often it is sent to the same form when the message or the state changes. The SDKs' clients give up after
# this many rounds too.
_MOST_IN_A_ROW = 10


def mistyped(wanted: str, given: Iterable[str]) -> str | None:
    """Returns the given name that looks like a typo for `wanted`. `step2` is no typo for `step1`."""
    for name in given:
        ours, theirs = (re.sub(r"[\W_]", "", text).lower() for text in (wanted, name))
        if name == wanted or (ours != theirs and re.sub(r"\d", "", ours) == re.sub(r"\d", "", theirs)):
            continue
        kept = sum(block.size for block in SequenceMatcher(None, ours, theirs).get_matching_blocks())
        wrong = max(len(ours), len(theirs)) - kept
        if ours == theirs or (min(len(ours), len(theirs)) >= 3 and len(ours) >= 4 and wrong <= 1):
            return name
    return None


class Repeats:
    """Counts how often in a row one answer has gone to one form."""

    def __init__(self) -> None:
        self._latest: dict[str, str] = {}
        self._times = Counter[tuple[str, str]]()

    def too_often(self, ask: Ask, response: Json, state: Json) -> int:
        """Returns how often this answer has been sent, if once more would be in vain.

        Otherwise it counts the answer as sent, and returns 0.
        """
        form = dump([ask.key if ask.keyed else "", ask.schema])
        if self._latest.get(form) != (answer := dump(response)):
            self._latest[form] = answer
            self._times = Counter({key: times for key, times in self._times.items() if key[0] != form})
        # Sealed state is new in every round, whether or not anything has changed.
        readable = state is not ABSENT and decode(state).readable
        exactly = form, dump([ask.message, state if readable else None])
        if self._times[exactly] >= _MOST_REPEATS or self._times[form, ""] >= _MOST_IN_A_ROW:
            return self._times[form, ""]
        self._times.update((exactly, (form, "")))
        return 0


# The source of answers, for calls, replays and checks alike.

# Gives the next draft for a round that needs input, or None to stop there.
Answers: TypeAlias = Callable[[Round], Awaitable[Draft | None]]
# Is asked for a response, given the fields that are known already. ABSENT when none comes.
Person: TypeAlias = Callable[[Ask, JsonObject], Json]


@dataclass(frozen=True)
class Miss:
    """An ask that nothing answers."""

    ask: Ask
    # `asked again`: the answer at hand has been sent already, and would change nothing.
    # `repeated`: the given answer has gone to this form `times` times in a row.
    # `mistyped key`, `mistyped field`: what is `lacking` seems to have been given as `typed`.
    cause: Literal[
        "no answer", "no example", "asked again", "repeated", "redacted", "mistyped key", "mistyped field"
    ]
    # The fields, or the redacted values, that lack a value.
    lacking: tuple[str, ...] = ()
    # The recorded asks that are most like it.
    nearest: tuple[Recorded, ...] = ()
    typed: str = ""
    times: int = 0

    @property
    def typo_message(self) -> str:
        """The sentence that tells the user of a mistyped name."""
        wanted = clip(self.lacking[0], 80)
        said = f"The server asks for “{wanted}”, and “{self.typed}” was given. Nothing was answered."
        return f"{said} If that is for another question, give “{wanted}” too."


async def state_only_retries(round: Round) -> Draft | None:
    """Answers nothing, and retries the rounds that ask nothing."""
    return retry(round) if outcome(round).state_only else None


async def no_retries(round: Round) -> Draft | None:
    return None


def faults(ask: Ask, response: Json) -> list[str]:
    """Returns the reasons why a response is not a valid answer to the ask."""
    return [str(problem) for problem in answer_problems(ask, response) if not problem.unchecked]


def answering(round: Round, responses: JsonObject) -> Draft:
    """Returns the retry with these responses.

    Invalid ones are noted as an edit, so that lint does not blame the server for echoing them.
    """
    draft = retry(round, responses or ABSENT)
    asks = (ask for ask in outcome(round).asks if ask.key in responses)
    invalid = tuple(ask.key for ask in asks if faults(ask, responses[ask.key]))
    return with_edit(draft, AnswersEdit(invalid)) if invalid else draft


class AnswerSource:
    """Answers an ask from the first that can: what was given, the recording, an example, a person.

    It is itself the `Answers` of a call that has no recording. Call `begin` before each call.
    """

    def __init__(
        self,
        given: Given | None = None,
        *,
        examples: bool = False,
        person: Person | None = None,
        patient: bool = False,
        model: Callable[[Ask], Awaitable[Json]] | None = None,
    ):
        """Unless `patient`, a given answer is not sent again and again to a server that keeps asking."""
        self.given = given or Given()
        # What was given and has not been asked for.
        self.unused_answers = dict.fromkeys(self.given.answers)
        self.unused_fields = dict.fromkeys((*self.given.fields, *self.given.then))
        # Labels and values that went into redacted or secret-looking fields. They are not to be written.
        self.secrets: dict[tuple[str, str], None] = {}
        # Why the latest round was left waiting.
        self.misses: list[Miss] = []
        self._examples = examples
        self._person = person
        # Takes the place of an example, for the sampling requests of a call that has no recording.
        self._model = model
        self._repeats = None if patient else Repeats()
        # How often each field has been answered in this call.
        self._turns = Counter[str]()
        self._connection: Connection | None = None
        self._restore: Callable[[str], str] = str
        # Sending these again would change nothing: consent to a URL, and answers that are invalid.
        self._spent: dict[str, Ask] = {}
        self._expected: list[Ask] = []
        # The source that this one was made from by `over`. What is used here counts as used there too.
        self._base = self

    def over(self, lower: Given) -> "AnswerSource":
        """Returns a source that falls back on the `lower` values. It shares its secrets with this one."""
        if lower == Given():
            return self
        source = copy(self)
        source.given, source._spent, source._turns = self.given.over(lower), {}, Counter()
        source.unused_answers = dict.fromkeys((*self.unused_answers, *lower.answers))
        source.unused_fields = dict.fromkeys((*self.unused_fields, *lower.fields, *lower.then))
        return source

    def expect(self, recordings: Iterable[Branch]) -> None:
        """Notes the recordings' asks, so that two names that are both asked for are not taken for typos."""
        if self.unused_answers or self.unused_fields:
            self._expected = [
                recorded.ask for branch in recordings for recorded in recorded_asks(branch.rounds)
            ]

    def begin(self, connection: Connection, restore: Callable[[str], str] = str) -> None:
        """Resets the source for a new call. `restore` fills the marks of the server's own credentials."""
        self._connection, self._restore = connection, restore
        self._spent.clear()
        self._turns.clear()
        self._repeats = self._repeats and Repeats()

    async def __call__(self, round: Round) -> Draft | None:
        """Returns the retry that answers a round, or None with the reasons in `misses`."""
        asks = outcome(round).asks
        self.misses = self.typos(asks)
        if self.misses:
            return None
        responses = {ask.key: self._unrecorded(ask) for ask in asks}
        for ask in asks:
            if self._model and ask.kind == "sampling" and ask.key not in self.given.answers:
                responses[ask.key] = await self._model(ask)
        in_vain = {ask.key: self._times_in_vain(ask, responses[ask.key], round) for ask in asks}
        responses |= {key: ABSENT for key, times in in_vain.items() if times}
        for ask in (ask for ask in asks if responses[ask.key] is ABSENT):
            responses[ask.key] = self._from_person(ask, {} if in_vain[ask.key] else self._field_values(ask))
            if responses[ask.key] is ABSENT:
                break
        self.misses = [
            Miss(ask, "repeated", tuple(self._field_values(ask)), times=times) if times else self.miss(ask)
            for ask in asks
            for times in [in_vain[ask.key]]
            if responses[ask.key] is ABSENT
        ]
        self._turns.update(name for ask in asks for name in field_names(ask))
        return None if self.misses else answering(round, responses)

    def typos(self, asks: Sequence[Ask]) -> list[Miss]:
        """Returns a miss for each ask whose given key or field has a typo. Nothing else may answer those."""
        return [miss for ask in asks if (miss := self._typo(ask, asks))]

    def mistyped_refusals(self, asks: Sequence[Ask]) -> list[Miss]:
        """Returns the typos in the keys of given declines and cancels.

        Check and Explore make up answers anyway, so only a no that would turn into a yes stops them.
        """
        keys = (miss for miss in self.typos(asks) if miss.cause == "mistyped key")
        return [miss for miss in keys if self.given.refuses(miss.typed)]

    def call(self, recorded: Call, fresh: JsonObject | None = None) -> Call:
        """Returns the call to make in place of a recorded one.

        `fresh` has its params with this run's values.
        """
        changed = (new for old, new in self.given.calls if same(old, recorded.params))
        call = Call(recorded.method, dict(next(changed, recorded.params if fresh is None else fresh)))
        if self.given.arguments and fresh is not None:
            call.params["arguments"] = as_object(call.arguments) | self.given.arguments
        if isinstance(call.arguments, dict):
            entry = catalog(self._connection).entry_for(call) if self._connection else None
            call.params["arguments"] = self._filled(call.arguments, "", entry.schema if entry else {})
        return Call(call.method, self._filled(call.params))

    def answer(self, ask: Ask, recorded: Recorded | None, hidden: Collection[str] = ()) -> Json:
        """Returns the response to an ask in a replay, given the recorded ask that it matches, if any.

        ABSENT leaves a recorded ask out, and stops at a new one. `hidden` names the fields that the recording
        has redacted somewhere. Where it has not, they keep their recorded values.
        """
        if recorded and not recorded.answering:
            return ABSENT
        if recorded is None or (ask.key in self.given.answers and not self._asked_again(ask)):
            response = self._unrecorded(ask)
            response = self._from_person(ask, self._field_values(ask)) if response is ABSENT else response
        else:
            response = self._from_recording(ask, recorded, hidden)
        self._turns.update(field_names(ask))
        secret = secret_fields(ask.schema, ask.message)
        was = as_object(as_object(recorded.response if recorded else None).get("content"))
        edited = recorded and recorded.answering and recorded.answering.edit(AnswersEdit)
        fields = as_object(as_object(ask.schema).get("properties"))
        for name, value in as_object(as_object(response).get("content")).items():
            if edited and same(value, was.get(name)) and is_wrong_on_purpose(value, fields.get(name)):
                continue
            if (labels := self.redacted_in(was.get(name))) or looks_secret(name) or name in secret:
                self._keep_secret(labels[0] if labels else name, value)
        return response

    def unasked(self, response: Json, schema: Json) -> Json:
        """Returns a recorded answer that is sent without its question, with given values for its marks."""
        if "content" not in as_object(response):
            return self._filled(response)
        return response | {"content": self._filled(response["content"], "", schema)}

    def miss(self, ask: Ask, response: Json = ABSENT, nearest: tuple[Recorded, ...] = ()) -> Miss:
        """Explains why an ask has no response, or what its response still lacks."""
        if labels := self.redacted_in(response):
            content = as_object(as_object(response).get("content")) if ask.kind == "form" else {}
            names = tuple(
                name_to_give(name, value) for name, value in content.items() if self.redacted_in(value)
            )
            return Miss(ask, "redacted", names or labels)
        if self._asked_again(ask):
            return Miss(ask, "asked again", nearest=nearest)
        known = defaults(ask.schema) | self._field_values(ask)
        if (
            self._examples
            and ask.kind == "form"
            and (unmade := _lacking(ask, example_answer(ask)["content"] | self._field_values(ask)))
        ):
            return Miss(ask, "no example", tuple(unmade), nearest)
        return Miss(ask, "no answer", tuple(_lacking(ask, known) or field_names(ask)[:1]), nearest)

    def redacted_in(self, value: Json) -> tuple[str, ...]:
        """Returns the labels of the marks in a value that the server's own settings cannot fill."""
        return () if value is ABSENT else marks_in(self._restore(dump(value)))

    def _typo(self, ask: Ask, beside: Sequence[Ask]) -> Miss | None:
        """Returns a miss if an unused given name looks like a typo for this ask's key or a field of it."""

        def near(wanted: str, unused: Iterable[str], names_of: Callable[[Ask], Iterable[str]]) -> str | None:
            if not mistyped(wanted, unused):
                return None
            groups = (
                {name for other in asks for name in names_of(other)} for asks in (beside, self._expected)
            )
            others = {name for names in groups if wanted in names for name in names}
            return mistyped(wanted, (given for given in unused if given not in others))

        if ask.key in self.given.answers:
            return None
        if name := near(ask.key, self.unused_answers, lambda other: [other.key]):
            return Miss(ask, "mistyped key", (ask.key,), typed=name)
        for wanted in (field_name for field_name in field_names(ask) if field_name not in self.given.fields):
            if name := near(wanted, self.unused_fields, field_names):
                return Miss(ask, "mistyped field", (wanted,), typed=name)
        return None

    def _unrecorded(self, ask: Ask) -> Json:
        """Returns the given or example answer to an ask, unless sending it again would change nothing."""
        if self._asked_again(ask):
            return ABSENT
        response = self._given_or_example(ask)
        if response is not ABSENT and (ask.kind == "url" or faults(ask, response)):
            self._spent[ask.key] = ask
        return response

    def _times_in_vain(self, ask: Ask, response: Json, round: Round) -> int:
        """Returns how often a given answer has been repeated, if it should not be again, and else 0."""
        given = ask.key in self.given.answers or self._field_values(ask)
        if not (self._repeats and given and response is not ABSENT):
            return 0
        return self._repeats.too_often(ask, response, outcome(round).state)

    def _given_or_example(self, ask: Ask) -> Json:
        if ask.key not in self.given.answers:
            if (values := self._checked_values(ask)) or (self._examples and ask.kind == "form"):
                return self._accepting(ask, values)
            return example_answer(ask) if self._examples else ABSENT
        self.unused_answers.pop(ask.key, None)
        self._base.unused_answers.pop(ask.key, None)
        response = self.given.answers[ask.key]
        if not isinstance(response, Action):
            return response
        if response == "accept" and ask.kind == "form":
            return self._accepting(ask, self._checked_values(ask))
        if response == "accept" and ask.kind != "url":
            raise InputError(
                f"“{ask.key}” is not a form or a URL, so it cannot be accepted. Use ", Setting.ANSWERS, "."
            )
        return {"action": str(response)}

    def _accepting(self, ask: Ask, values: JsonObject) -> Json:
        """Returns the accept of a form with these values, or ABSENT while a required field has none."""
        content = (example_answer(ask)["content"] if self._examples else defaults(ask.schema)) | values
        return ABSENT if _lacking(ask, content) else {"action": "accept", "content": content}

    def _from_person(self, ask: Ask, known: JsonObject) -> Json:
        return self._person(ask, known) if self._person else ABSENT

    def _from_recording(self, ask: Ask, recorded: Recorded, hidden: Collection[str]) -> Json:
        """Returns the recorded response, with the given values laid over it and its marks filled."""
        response = recorded.response
        if recorded.answering and recorded.answering.id in self.given.rounds:
            response = self.given.rounds[recorded.answering.id].get(recorded.ask.key, ABSENT)
        if ask.kind != "form" or as_object(response).get("action") != "accept":
            return self._filled(response)
        was = as_object(response.get("content"))
        # These fields keep their recorded values, as a wrong password that was tried on purpose must.
        stay = {name for name in hidden if not (self.redacted_in(was.get(name)) or name in self.given.then)}
        stay |= {name for name, value in was.items() if self._name_to_give(name, value) != name}
        changed = {name: value for name, value in self._checked_values(ask).items() if name not in stay}
        if not changed and not self.redacted_in(response):
            return response
        content: JsonObject = self._filled(was | changed, "", ask.schema)
        if lacking := [name for name, value in content.items() if self.redacted_in(value)]:
            known = {name: value for name, value in content.items() if name not in lacking}
            completed = example_answer(ask) if self._examples else self._from_person(ask, known)
            if completed is not ABSENT and completed["action"] != "accept":
                return completed
            supplied = as_object(as_object(completed).get("content"))
            content |= {name: supplied[name] for name in lacking if name in supplied}
        return response | {"content": content}

    def _filled(self, value: Json, name: str = "", schema: Json = None) -> Json:
        """Puts the given values in place of a value's marks.

        `schema` describes the object that has the member `name`, or the value itself when it has no name.
        """
        if not (labels := self.redacted_in(value)):
            return value
        if isinstance(value, dict):
            if name:
                schema = member.schema if (member := _fields(schema).get(name)) else None
            return {key: self._filled(item, key, schema) for key, item in value.items()}
        if isinstance(value, list):
            return [self._filled(item) for item in value]
        for label in labels:
            whole = value == mark(label)
            own = self._name_to_give(name, value)
            given = self._field(own if whole and own in self.given.fields else label)
            if given is not ABSENT:
                self._keep_secret(label, given)
                if whole:
                    return _value(schema, name, given)
                value = value.replace(mark(label), spelled(given))
        return value

    def _name_to_give(self, name: str, recorded: Json) -> str:
        """Returns the name under which a field's value is given.

        Values that were given in turn for a field fill its numbered marks too.
        """
        own = name_to_give(name, recorded)
        return name if name in self.given.then and own not in self.given.fields else own

    def _field(self, name: str) -> Json:
        """Returns the value that was given for this turn of a field, and notes the name as used."""
        self.unused_fields.pop(name, None)
        self._base.unused_fields.pop(name, None)
        values = (self.given.fields.get(name, ABSENT), *self.given.then.get(name, ()))
        return values[min(self._turns[name], len(values) - 1)]

    def _field_values(self, ask: Ask) -> JsonObject:
        given = {name: self._field(name) for name in field_names(ask)}
        return {name: _value(ask.schema, name, value) for name, value in given.items() if value is not ABSENT}

    def _checked_values(self, ask: Ask) -> JsonObject:
        """Returns the given values for a form's fields. Raises InputError if one breaks the schema."""
        values = self._field_values(ask)
        for problem in answer_problems(ask, {"action": "accept", "content": values}) if values else ():
            if not problem.unchecked and len(problem.path) > 1 and problem.path[1] in values:
                refusal = f"The field “{problem.path[1]}” of “{ask.key}”: {problem.message}"
                raise InputError(f"{refusal} To send it anyway, use ", Setting.ANSWERS, ".")
        return values

    def _asked_again(self, ask: Ask) -> bool:
        spent = self._spent.get(ask.key)
        return spent is not None and ask.kind == spent.kind and (ask.kind == "url" or ask == spent)

    def _keep_secret(self, label: str, value: Json) -> None:
        self.secrets |= {
            (label, text): None
            for text in texts_in(value)
            if text and not (marks_in(text) or is_made_up(text))
        }


def _value(schema: Json, name: str, given: Json) -> Json:
    """Converts typed text to its field's type. Any other given value stays as it is."""
    if not isinstance(given, FieldText):
        return given
    return typed(schema, name, str(given)) if name in _fields(schema) else str(given)


def _fields(schema: Json) -> dict[str, Node]:
    return dict(Node.top(schema or {}).shapes[0].properties)


def _lacking(ask: Ask, content: JsonObject) -> list[str]:
    return [name for name in Node.top(ask.schema).shapes[0].required if name not in content]


def rerun(conversation: Conversation, last: Draft) -> tuple[Draft, Answers]:
    """Returns the first draft and the answers that run a branch again up to `last`, for fresh state.

    Every round has the call of `last`. The run stops at a question that has no recorded answer.
    """
    branch = conversation.path(last.parent) if last.parent else []
    unused = [
        recorded
        if recorded.answering
        else Recorded(recorded.ask, as_object(last.responses).get(recorded.ask.key, ABSENT))
        for recorded in recorded_asks(branch)
    ]

    async def answers(round: Round) -> Draft | None:
        found = match_round(outcome(round).asks, unused)
        if len(found) < len(outcome(round).asks):
            return None
        responses = {
            key: recorded.response for key, recorded in found.items() if recorded.response is not ABSENT
        }
        if outcome(round).task and found and not responses:
            return None
        return await state_only_retries(round) or retry(round, responses)

    replays = branch[0].replays if branch else None
    return Draft(last.call, conversation.id, id=last.id, replays=replays), answers
