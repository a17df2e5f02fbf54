"""Lays a command's answers over the recorded ones."""

from collections.abc import Callable, Iterator

from inspector.answers.choices import Choices
from inspector.answers.matching import Recorded
from inspector.cli.answering import Answering
from inspector.client.session import Session
from inspector.protocol.catalog import catalog
from inspector.protocol.model import Ask, Call
from inspector.protocol.wire.jsontext import ABSENT, Json, JsonObject, as_object, dump, is_number, spelled
from inspector.replay.script import Miss
from inspector.schema.answers import typed
from inspector.schema.shapes import Node
from inspector.secrets.marks import mark, marks_in
from inspector.secrets.names import looks_secret


class CommandChoices(Choices):
    def __init__(self, answering: Answering) -> None:
        self._answering = answering
        self._restore: Callable[[str], str] = str
        self._schema_of: Callable[[Call], Json] = lambda _: {}
        self._lacking: dict[str, list[str]] = {}
        # Labels and values that were given for redacted or secret-looking fields. They are not to be written.
        self.secrets: dict[tuple[str, str], None] = {}

    def begin_branch(self, session: Session) -> None:
        offered = catalog(session.connection)
        self._restore = session.restore
        self._schema_of = lambda call: entry.schema if (entry := offered.entry_for(call)) else {}
        self._answering.begin_call()
        self._lacking.clear()

    def call(self, recorded: Call) -> Call:
        params = dict(recorded.params)
        if isinstance(recorded.arguments, dict):
            params["arguments"] = self._filled(recorded.arguments, "", self._schema_of(recorded))
        return Call(recorded.method, self._filled(params))

    def answer(self, ask: Ask, recorded: Recorded | None) -> Json:
        if recorded and not recorded.answering:
            return ABSENT
        response = self._chosen(ask, recorded)
        was = as_object(as_object(recorded.response if recorded else None).get("content"))
        for name, value in as_object(as_object(response).get("content")).items():
            hidden = self._redacted(was.get(name))
            if hidden or looks_secret(name):
                self._keep_secret(hidden[0] if hidden else name, value)
        return response

    def way_out(self, miss: Miss) -> str:
        if not miss.redacted:
            return self._answering.how_to_answer(miss.ask)
        flags = " ".join(f"--set {name}=VALUE" for name in self._lacking.get(miss.ask.key) or miss.redacted)
        return f"The recorded answer for “{miss.ask.key}” is redacted.\n  Use {flags}"

    def _chosen(self, ask: Ask, recorded: Recorded | None) -> Json:
        if recorded is None or self._answering.has_whole_answer(ask):
            return self._answering.answer(ask)
        response = recorded.response
        if ask.kind != "form" or as_object(response).get("action") != "accept":
            return self._filled(response)
        changed = self._answering.checked_values(ask)
        if not changed and not self._redacted(response):
            return response
        content: JsonObject = self._filled(as_object(response.get("content")) | changed, "", ask.schema)
        lacking = self._lacking[ask.key] = [name for name, value in content.items() if self._redacted(value)]
        if lacking:
            known = {name: value for name, value in content.items() if name not in lacking}
            given = self._answering.complete(ask, known)
            if given is not ABSENT and given["action"] != "accept":
                return given
            supplied = as_object(as_object(given).get("content"))
            content |= {name: supplied[name] for name in lacking if name in supplied}
        return response | {"content": content}

    def _filled(self, value: Json, name: str = "", schema: Json = None) -> Json:
        """`schema` is that of the object that holds the value, or that is the value when it has no name."""
        if not (labels := self._redacted(value)):
            return value
        if isinstance(value, dict):
            if name:
                schema = field.schema if (field := _fields(schema).get(name)) else None
            return {key: self._filled(item, key, schema) for key, item in value.items()}
        if isinstance(value, list):
            return [self._filled(item) for item in value]
        for label in labels:
            whole = value == mark(label)
            text = self._answering.set_text(*([name] if whole else []), label)
            if text is not None:
                self._keep_secret(label, text)
                if whole and name in _fields(schema):
                    return typed(schema, name, text)
                value = value.replace(mark(label), text)
        return value

    def _redacted(self, value: Json) -> tuple[str, ...]:
        return () if value is ABSENT else marks_in(self._restore(dump(value)))

    def _keep_secret(self, label: str, value: Json) -> None:
        self.secrets |= {(label, text): None for text in _texts(value) if text and not marks_in(text)}


def _fields(schema: Json) -> dict[str, Node]:
    return dict(Node.top(schema or {}).shapes[0].properties)


def _texts(value: Json) -> Iterator[str]:
    if isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _texts(item)
    elif isinstance(value, str) or is_number(value):
        yield spelled(value)
