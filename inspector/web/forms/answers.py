"""The form that answers the asks of a round."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Final, NamedTuple, Self
from urllib.parse import unquote

from inspector.protocol.model import Ask
from inspector.protocol.wire.jsontext import (
    ABSENT,
    Json,
    JsonObject,
    RepeatedKeys,
    as_list,
    as_object,
    as_text,
    dump,
)
from inspector.schema.answers import (
    EXAMPLE_REPLY,
    TEXT,
    answer_problems,
    example_answer,
    offered_tools,
    record,
    tool_use_id,
)
from inspector.schema.fields import DOES_NOT_FIT, JSON, OMIT, Field, Filler, Posted, Reader, Slot, as_json
from inspector.schema.shapes import Node
from inspector.schema.validation import Problem
from inspector.web.content import ContentView, clipped, content_views
from inspector.web.forms.base import Form, object_slot

# How an ask is shown, and the schema of the fields that answer it.

# As browsers split it: a backslash ends the host, and the last @ ends the user name.
_URL = re.compile(r"([A-Za-z][A-Za-z0-9+.-]*://([^/\\?#]*@)?)(\[[^\]/\\?#]*\]|[^/\\?#:]+)(.*)", re.DOTALL)


class UrlView(NamedTuple):
    """The address of a URL ask, split so that its host stands out."""

    before: str
    host: str
    after: str
    # Empty when it must not be a link.
    link: str
    warnings: list[str]


class ToolView(NamedTuple):
    """A tool that a sampling ask offers to the model."""

    name: str
    description: str
    schema: str


class SamplingView(NamedTuple):
    """What a sampling ask would show to the model."""

    system_prompt: str
    settings: list[tuple[str, str]]
    messages: list[tuple[str, list[ContentView]]]
    tools: list[ToolView]


def url_view(ask: Ask) -> UrlView:
    """Splits the address of a URL ask for display, and lists what is suspicious about it."""
    url = as_text(ask.params.get("url"))
    # Invisible characters can reorder or hide parts of what the user reads.
    shown = "".join(char if char.isprintable() else ascii(char)[1:-1] for char in url)
    parts = _URL.fullmatch(url)
    if not parts or shown != url:
        return UrlView(
            shown, "", "", "", ["This is not a plain web address, so it cannot be opened from here."]
        )
    before, user, host, after = parts.groups("")
    scheme = before.partition(":")[0].lower()
    name = unquote(host).lower()
    checks = (
        (scheme == "http", "This address is not https, so the connection is not encrypted."),
        (
            scheme not in ("http", "https"),
            "This address is not https or http, so it cannot be opened from here.",
        ),
        (user, "The part before the @ is a user name, not the host."),
        (
            "xn--" in name or not name.isascii(),
            "The host uses punycode or non-ASCII letters, and may imitate another.",
        ),
    )
    link = url if scheme in ("http", "https") else ""
    return UrlView(before, host, after, link, [warning for applies, warning in checks if applies])


def sampling_view(ask: Ask) -> SamplingView:
    apart = {"systemPrompt": str, "messages": list, "tools": list}
    return SamplingView(
        clipped(as_text(ask.params.get("systemPrompt"))),
        [
            (key, clipped(dump(item)))
            for key, item in ask.params.items()
            if not isinstance(item, apart.get(key, ()))
        ],
        [
            (
                as_text(as_object(message).get("role")) or "no role",
                content_views(as_object(message).get("content", message)),
            )
            for message in as_list(ask.params.get("messages"))
        ],
        [_tool_view(as_object(tool)) for tool in as_list(ask.params.get("tools"))],
    )


def _tool_view(tool: JsonObject) -> ToolView:
    schema = tool.get("inputSchema", ABSENT)
    text = "No input schema." if schema is ABSENT else clipped(dump(schema, indent=2))
    return ToolView(as_text(tool.get("name")) or "no name", clipped(as_text(tool.get("description"))), text)


def body_schema(ask: Ask) -> Json:
    """Returns the schema from which the answer's fields are drawn.

    It only chooses the widgets. `answer_problems` does the validation.
    """
    match ask.kind:
        case "form":
            return ask.schema
        case "sampling":
            return _reply_schema(ask)
        case "roots":
            root = record({"uri": TEXT | {"default": "file:///"}}, {"name": TEXT})
            return record({"roots": {"type": "array", "items": root}})
        case _:
            return {}


def _reply_schema(ask: Ask) -> JsonObject:
    """Returns the schema of a model's reply, with a choice for each tool that the ask offers."""

    def block(kind: str, members: JsonObject, title: str = "") -> JsonObject:
        return record({"type": {"const": kind}} | members) | {"title": title}

    def media(mime_type: str) -> JsonObject:
        return {"data": TEXT | {"contentEncoding": "base64"}, "mimeType": TEXT | {"default": mime_type}}

    def tool_use(name: str, schema: JsonObject) -> JsonObject:
        # The $id makes the references in a tool's schema resolve inside that schema.
        arguments = {"type": "object"} | schema | {"$id": "tool", "title": "input"}
        if not schema.keys() & {"properties", "$ref", "allOf", "anyOf", "oneOf"}:
            arguments["default"] = {}
        members = {"id": TEXT | {"default": tool_use_id(ask)}, "name": {"const": name}, "input": arguments}
        return block("tool_use", members, f"tool use: {name}")

    blocks = [
        block("text", {"text": TEXT | {"default": EXAMPLE_REPLY}}),
        block("image", media("image/png")),
        block("audio", media("audio/wav")),
        *(tool_use(name, schema) for name, schema in offered_tools(ask).items()),
    ]
    several = {"type": "array", "title": "several blocks", "items": {"anyOf": blocks}}
    members = {
        "content": {"anyOf": [*blocks, several]},
        "role": {"enum": ["assistant", "user"]},
        "model": TEXT,
    }
    return record(members, {"stopReason": TEXT})


# The controls for one ask.

ACCEPT: Final = "accept"

_ELICITATION = {ACCEPT: "Accept", "decline": "Decline", "cancel": "Cancel"}
_ACTIONS = {
    "form": _ELICITATION,
    "url": _ELICITATION,
    "sampling": {ACCEPT: "Reply"},
    "roots": {ACCEPT: "Send roots"},
    "unknown": {},
}
_TITLES = {"sampling": "The server asks for a model's reply.", "roots": "The server asks for your roots."}


@dataclass(eq=False)
class Answer:
    """The controls that answer one ask: an action, and the fields that it sends."""

    ask: Ask
    name: str
    action: str
    # What ACCEPT sends: the content of a form, or the whole result for sampling and roots.
    body: Field
    # The whole response as JSON, for an unknown ask and for a response that the body cannot hold.
    raw: Field | None = None

    @classmethod
    def fresh(cls, ask: Ask, name: str, filler: Filler) -> Self:
        """Returns the controls as they are before anything has been typed."""
        slot = _body_slot(ask, name)
        if ask.kind == "unknown":
            return cls(ask, name, JSON, filler.fresh(slot), as_json(json_slot(f"{name}-raw", ask.key), {}))
        prefilled = ask.kind in ("sampling", "roots")
        body = filler.holding(slot, example_answer(ask)) if prefilled else filler.fresh(slot)
        return cls(ask, name, ACCEPT, body)

    @classmethod
    def holding(cls, ask: Ask, name: str, response: Json, filler: Filler) -> Self:
        """Returns the controls filled in with this response."""
        answer = cls.fresh(ask, name, Filler())
        answer.action, body = _taken_apart(ask, response)
        if answer.action == JSON:
            answer.raw = as_json(json_slot(f"{name}-raw", ask.key), response)
        elif body is not ABSENT:
            answer.body = filler.holding(answer.body.slot, body)
        return answer

    @classmethod
    def read(cls, ask: Ask, name: str, reader: Reader) -> Self:
        """Returns the controls as they were posted."""
        if f"{name}-action" not in reader.posted:
            return cls.fresh(ask, name, reader.filler)
        answer = cls(ask, name, reader.posted[f"{name}-action"], reader.read(_body_slot(ask, name)))
        if f"{name}-raw-as" in reader.posted or ask.kind == "unknown":
            answer.raw = Reader(reader.posted).read(json_slot(f"{name}-raw", ask.key))
        if answer.action not in answer.actions:
            answer.action = OMIT
        if ask.kind == "sampling":
            _match_stop_reason(answer.body)
        return answer

    @property
    def actions(self) -> dict[str, str]:
        return _ACTIONS[self.ask.kind] | ({JSON: "JSON"} if self.raw else {}) | {OMIT: "Leave out"}

    @property
    def active(self) -> Field | None:
        """Returns the field that the chosen action sends, if it sends one."""
        if self.action == JSON:
            return self.raw
        return self.body if self.action == ACCEPT and self.ask.kind != "url" else None

    @property
    def value(self) -> Json:
        sent = self.active.value if self.active else ABSENT
        if self.action in (JSON, OMIT) or self.ask.kind not in ("form", "url"):
            return sent
        return {"action": self.action} | ({} if sent is ABSENT else {"content": sent})

    def problems(self) -> list[Problem]:
        """Returns what is wrong with the answer, with paths that start at the active field."""
        found = [] if self.value is ABSENT else answer_problems(self.ask, self.value)
        skip = 1 if self.ask.kind == "form" and self.action == ACCEPT else 0
        return [Problem(problem.path[skip:], problem.message, problem.unchecked) for problem in found]

    @property
    def title(self) -> str:
        if self.ask.kind == "unknown":
            return f"The inspector has no form for this request ({self.ask.method or 'no method'})."
        return _TITLES.get(self.ask.kind) or clipped(self.ask.message)

    @property
    def url(self) -> UrlView:
        return url_view(self.ask)

    @property
    def sampling(self) -> SamplingView:
        return sampling_view(self.ask)

    @property
    def params(self) -> str:
        return clipped(dump(self.ask.params, indent=2))


def json_slot(name: str, label: str) -> Slot:
    return Slot(Node.top({}), name, label)


def _body_slot(ask: Ask, name: str) -> Slot:
    return object_slot(body_schema(ask), name, ask.key)


def _taken_apart(ask: Ask, response: Json) -> tuple[str, Json]:
    """Returns the action and the body that would send this response."""
    if response is ABSENT:
        return OMIT, ABSENT
    if ask.kind == "unknown" or not isinstance(response, dict) or isinstance(response, RepeatedKeys):
        return JSON, ABSENT
    if ask.kind in ("sampling", "roots"):
        return ACCEPT, response
    action = response.get("action")
    keys = {"action", "content"} if action == ACCEPT and ask.kind == "form" else {"action"}
    if action in list(_ELICITATION) and response.keys() == keys:
        return str(action), response.get("content", ABSENT)
    return JSON, ABSENT


def _match_stop_reason(reply: Field) -> None:
    """Updates `stopReason` when the user picks another kind of content, as servers rely on it."""
    content, reason = reply.member("content"), reply.member("stopReason")
    if not (content and reason and content.switched and content.widget == "group"):
        return
    if reason.text in ("endTurn", "toolUse"):
        reason.text = "toolUse" if content.value.get("type") == "tool_use" else "endTurn"


# The form for all the asks of a round.


class AnswersForm(Form):
    """The form for `inputResponses`: an answer for each ask, or all of them as JSON."""

    prefix = "answers"

    def __init__(self, asks: Sequence[Ask], answers: list[Answer], editor: Field | None = None) -> None:
        super().__init__()
        self.asks = asks
        self.answers = answers
        self._editor = editor

    @classmethod
    def initial(cls, asks: Sequence[Ask], responses: Json = ABSENT) -> Self:
        filler = Filler()
        if responses is ABSENT:
            return cls(asks, [Answer.fresh(ask, name, filler) for name, ask in cls._named(asks)])
        if not _one_per_ask(asks, responses):
            return cls._as_json(asks, responses)
        named = cls._named(asks)
        return cls(
            asks, [Answer.holding(ask, name, responses.get(ask.key, ABSENT), filler) for name, ask in named]
        )

    @classmethod
    def posted(cls, asks: Sequence[Ask], posted: Posted) -> Self:
        form = (
            cls._from_json(asks, posted) if f"{cls.prefix}-as" in posted else cls._from_fields(asks, posted)
        )
        form._decide(posted)
        return form

    @classmethod
    def _from_fields(cls, asks: Sequence[Ask], posted: Posted) -> Self:
        reader = Reader(posted, examples=cls._pressed(posted, "examples"))
        form = cls(asks, [Answer.read(ask, name, reader) for name, ask in cls._named(asks)])
        if cls._pressed(posted, "json") and all(root.parses for root in form._roots()):
            return cls._as_json(asks, form.value)
        return form

    @classmethod
    def _from_json(cls, asks: Sequence[Ask], posted: Posted) -> Self:
        editor = Reader(posted).read(cls._slot())
        if cls._pressed(posted, "fields") and editor.parses:
            if editor.value is ABSENT or _one_per_ask(asks, editor.value):
                return cls.initial(asks, editor.value)
            editor.problems.append(DOES_NOT_FIT)
        return cls(asks, [], editor)

    @classmethod
    def _as_json(cls, asks: Sequence[Ask], responses: Json) -> Self:
        return cls(asks, [], as_json(cls._slot(), responses))

    @classmethod
    def _slot(cls) -> Slot:
        return json_slot(cls.prefix, "inputResponses")

    @classmethod
    def _named(cls, asks: Sequence[Ask]) -> list[tuple[str, Ask]]:
        return [(f"{cls.prefix}-{at}", ask) for at, ask in enumerate(asks)]

    @property
    def field_keys(self) -> dict[str, str]:
        """Returns the key of each answer and of each of its fields, by name, for `following_keys`."""
        keys = {}
        for answer in self.answers:
            keys[answer.name] = dump([answer.ask.key])
            slot = answer.body.slot
            for shape in list(slot.shapes.values())[:1]:
                keys |= {member.name: dump([answer.ask.key, member.key]) for member in slot.members(shape)}
        return keys

    def fill_in(self, responses: JsonObject) -> None:
        """Puts these responses into the form. The other asks keep what their fields hold."""
        if self._editor:
            self._editor = as_json(self._slot(), as_object(self.value) | responses)
            return
        pairs = zip(self.answers, self.initial(self.asks, responses).answers, strict=True)
        self.answers = [new if new.ask.key in responses else old for old, new in pairs]

    @property
    def value(self) -> Json:
        """Returns the `inputResponses` object, or ABSENT if the JSON editor is blank or does not parse."""
        if self.editor:
            return self.editor.value
        return {answer.ask.key: value for answer in self.answers if (value := answer.value) is not ABSENT}

    @property
    def editor(self) -> Field | None:
        return self._editor

    def _roots(self) -> list[Field]:
        return [self.editor] if self.editor else [answer.active for answer in self.answers if answer.active]

    def _problems(self) -> Iterator[tuple[Field, Problem]]:
        for answer in self.answers:
            if answer.active:
                yield from ((answer.active, problem) for problem in answer.problems())
        if self.editor and (responses := self.value) is not ABSENT:
            if not isinstance(responses, dict):
                yield self.editor, Problem((), "Must be an object.")
            for ask in self.asks:
                if ask.key in as_object(responses):
                    found = answer_problems(ask, responses[ask.key])
                    yield from ((self.editor, problem.under(ask.key)) for problem in found)


def _one_per_ask(asks: Sequence[Ask], responses: Json) -> bool:
    """Returns whether the fields can hold the responses: each key is an ask's, and none is repeated."""
    plain = isinstance(responses, dict) and not isinstance(responses, RepeatedKeys)
    return plain and responses.keys() <= {ask.key for ask in asks}
