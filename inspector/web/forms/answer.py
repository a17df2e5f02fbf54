"""The part of a form that answers one ask."""

from dataclasses import dataclass
from typing import Final, Self

from inspector.protocol.model import Ask
from inspector.protocol.wire.jsontext import ABSENT, Json, RepeatedKeys, dump
from inspector.schema.answers import answer_problems, example_answer
from inspector.schema.fields import JSON, OMIT, Field, Slot
from inspector.schema.filling import Filler, as_json
from inspector.schema.posting import Reader
from inspector.schema.shapes import Node
from inspector.schema.validation import Problem
from inspector.web.content import clipped
from inspector.web.forms.asks import SamplingView, UrlView, body_schema, sampling_view, url_view
from inspector.web.forms.base import object_slot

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
        slot = _body_slot(ask, name)
        if ask.kind == "unknown":
            return cls(ask, name, JSON, filler.fresh(slot), as_json(json_slot(f"{name}-raw", ask.key), {}))
        prefilled = ask.kind in ("sampling", "roots")
        body = filler.holding(slot, example_answer(ask)) if prefilled else filler.fresh(slot)
        return cls(ask, name, ACCEPT, body)

    @classmethod
    def holding(cls, ask: Ask, name: str, response: Json, filler: Filler) -> Self:
        answer = cls.fresh(ask, name, Filler())
        answer.action, body = _taken_apart(ask, response)
        if answer.action == JSON:
            answer.raw = as_json(json_slot(f"{name}-raw", ask.key), response)
        elif body is not ABSENT:
            answer.body = filler.holding(answer.body.slot, body)
        return answer

    @classmethod
    def read(cls, ask: Ask, name: str, reader: Reader) -> Self:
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
        """The field that the chosen action sends."""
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
        """Their paths start at the active field."""
        found = [] if self.value is ABSENT else answer_problems(self.ask, self.value)
        skip = 1 if self.ask.kind == "form" and self.action == ACCEPT else 0
        return [Problem(each.path[skip:], each.message, each.unchecked) for each in found]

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
    """The action and the body that would send this response."""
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
    """Servers go by stopReason, so it follows when the user picks another kind of content."""
    content, reason = reply.member("content"), reply.member("stopReason")
    if not (content and reason and content.switched and content.widget == "group"):
        return
    if reason.text in ("endTurn", "toolUse"):
        reason.text = "toolUse" if content.value.get("type") == "tool_use" else "endTurn"
