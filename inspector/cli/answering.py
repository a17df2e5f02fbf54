"""Where a command's answers come from: `--answer`, `--set`, `--auto`, then a person."""

from collections.abc import Sequence
from contextlib import suppress

from inspector.cli import prompts
from inspector.errors import InputError
from inspector.protocol.drafts import retry, with_edit
from inspector.protocol.model import AnswersEdit, Ask, Draft, Round
from inspector.protocol.reading import outcome
from inspector.protocol.summary import clip, question
from inspector.protocol.wire.jsontext import ABSENT, Invalid, Json, JsonObject, as_text, parse
from inspector.schema.answers import answer_problems, defaults, example_answer, typed
from inspector.schema.shapes import Node


class Answering:
    def __init__(
        self, answers: Sequence[str], fields: Sequence[str], auto: bool, attended: bool = True
    ) -> None:
        """Unless `attended`, `answer` never prompts."""
        pairs = _pairs(answers, "--answer takes KEY=JSON, KEY=accept, KEY=decline or KEY=cancel.")
        self._answers = {key: _response(key, text) for key, text in pairs.items()}
        self._accepted = {key for key, text in pairs.items() if text == "accept"}
        self._fields = _pairs(fields, "--set takes FIELD=VALUE.")
        self._auto = auto
        self._attended = attended
        self._unused = dict.fromkeys(
            [*(f"--answer {key}" for key in self._answers), *(f"--set {name}" for name in self._fields)]
        )
        # Sending these again would change nothing: consent to a URL, and answers that are invalid.
        self._spent: dict[str, Ask] = {}
        # Why the last round was left waiting.
        self.stopped = ""

    @property
    def unused(self) -> list[str]:
        return list(self._unused)

    async def __call__(self, round: Round) -> Draft | None:
        asks = outcome(round).asks
        if not asks:
            return retry(round)
        responses = {ask.key: self._given(ask) for ask in asks}
        for ask in asks:
            if responses[ask.key] is ABSENT and prompts.possible():
                try:
                    responses[ask.key] = prompts.answer(ask, self._set_values(ask))
                except EOFError:
                    break
        if missing := [ask for ask in asks if responses[ask.key] is ABSENT]:
            self.stopped = "\n".join(map(self.how_to_answer, missing))
            return None
        draft = retry(round, responses)
        broken = [ask.key for ask in asks if _faults(ask, responses[ask.key])]
        return with_edit(draft, AnswersEdit(tuple(broken))) if broken else draft

    def begin_call(self) -> None:
        """An answer that one call has used up is good again in the next."""
        self._spent.clear()

    def has_whole_answer(self, ask: Ask) -> bool:
        return ask.key in self._answers and not self._asked_again(ask)

    def answer(self, ask: Ask) -> Json:
        """ABSENT when nothing and nobody answers it."""
        given = self._given(ask)
        return _prompted(ask, self._set_values(ask)) if given is ABSENT and self._attended else given

    def complete(self, ask: Ask, known: JsonObject) -> Json:
        """For a form of which only some fields are known."""
        return example_answer(ask) if self._auto else _prompted(ask, known)

    def set_text(self, *names: str) -> str | None:
        """What `--set` gives for the first of these names that it has."""
        for name in names:
            if name in self._fields:
                self._unused.pop(f"--set {name}", None)
                return self._fields[name]
        return None

    def checked_values(self, ask: Ask) -> JsonObject:
        """The fields of this form that `--set` fills."""
        values = self._set_values(ask)
        for problem in answer_problems(ask, {"action": "accept", "content": values}) if values else ():
            if not problem.unchecked and len(problem.path) > 1 and problem.path[1] in values:
                way_out = f"To send it anyway, use --answer {ask.key}=JSON."
                raise InputError(f"--set {problem.path[1]}: {problem.message} {way_out}")
        return values

    def _given(self, ask: Ask) -> Json:
        if self._asked_again(ask):
            return ABSENT
        response = self._from_flags(ask)
        if response is not ABSENT and (ask.kind == "url" or _faults(ask, response)):
            self._spent[ask.key] = ask
        return response

    def _from_flags(self, ask: Ask) -> Json:
        if ask.key in self._answers:
            self._unused.pop(f"--answer {ask.key}", None)
            if ask.key in self._accepted and ask.kind == "form":
                return self._accepting(ask, self.checked_values(ask))
            if ask.key in self._accepted and ask.kind != "url":
                raise InputError(
                    f"“{ask.key}” is no form or URL to accept. Use --answer {ask.key}=JSON, or --auto."
                )
            return self._answers[ask.key]
        if values := self.checked_values(ask):
            return self._accepting(ask, values)
        return example_answer(ask) if self._auto else ABSENT

    def _accepting(self, ask: Ask, values: JsonObject) -> Json:
        """ABSENT while a required field has no value."""
        example: Json = example_answer(ask) if self._auto else ABSENT
        rest = example["content"] if example else defaults(ask.schema)
        response: JsonObject = {"action": "accept", "content": rest | values}
        return ABSENT if _lacking(ask, response["content"]) else response

    def _asked_again(self, ask: Ask) -> bool:
        spent = self._spent.get(ask.key)
        return spent is not None and ask.kind == spent.kind and (ask.kind == "url" or ask == spent)

    def _set_values(self, ask: Ask) -> JsonObject:
        names = [name for name in _field_names(ask) if name in self._fields]
        for name in names:
            self._unused.pop(f"--set {name}", None)
        return {name: typed(ask.schema, name, self._fields[name]) for name in names}

    def how_to_answer(self, ask: Ask) -> str:
        ways, url = [f"--answer {ask.key}=JSON"], as_text(ask.params.get("url"))
        if self._asked_again(ask):
            waits = f"waits for you to finish at {url}" if ask.kind == "url" else "refused the answer"
            return f"“{ask.key}” was asked again: the server {waits}\n  You can carry on in the page."
        if ask.kind == "url":
            ways = [
                f"a terminal or the page to open {url}",
                f"--answer {ask.key}=accept",
            ]
        elif ask.kind != "unknown":
            ways.append("--auto")
        names = _lacking(ask, defaults(ask.schema) | self._set_values(ask)) or _field_names(ask)[:1]
        if ask.kind == "form" and names:
            ways.insert(0, " ".join(f"--set {name}=VALUE" for name in names))
        elif ask.kind == "form":
            ways[0] = f"--answer {ask.key}=accept (or decline, or cancel)"
        return f"No answer for “{ask.key}”: {clip(question(ask), 300)}\n  Use {', or '.join(ways)}"


def _prompted(ask: Ask, known: JsonObject) -> Json:
    if prompts.possible():
        with suppress(EOFError):
            return prompts.answer(ask, known)
    return ABSENT


def _field_names(ask: Ask) -> list[str]:
    return list(Node.top(ask.schema).shapes[0].properties) if ask.kind == "form" else []


def _lacking(ask: Ask, content: JsonObject) -> list[str]:
    return [name for name in Node.top(ask.schema).shapes[0].required if name not in content]


def _faults(ask: Ask, response: Json) -> bool:
    return any(not problem.unchecked for problem in answer_problems(ask, response))


def _pairs(texts: Sequence[str], usage: str) -> dict[str, str]:
    if not all("=" in text for text in texts):
        raise InputError(usage)
    return dict(text.split("=", 1) for text in texts)


def _response(key: str, text: str) -> Json:
    if text in ("accept", "decline", "cancel"):
        return {"action": text}
    if isinstance(response := parse(text), Invalid):
        raise InputError(
            f"--answer {key}: the value is not JSON ({response.problem}), accept, decline or cancel. "
            "To fill one field of a form, use --set FIELD=VALUE."
        )
    return response
