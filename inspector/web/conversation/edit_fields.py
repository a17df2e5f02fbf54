"""The parts of Edit & resend that are not made from a schema: state and headers."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property

from inspector.client.sealing import StateKey
from inspector.errors import InputError
from inspector.protocol.curl import SET_BY_HTTP
from inspector.protocol.model import Headers, HeadersEdit, StateEdit
from inspector.protocol.state import Decoded
from inspector.protocol.wire.headers import parse_lines
from inspector.protocol.wire.jsontext import ABSENT, Invalid, Json, as_text, dump, parse, same
from inspector.schema.posting import typed_text

_STATE_MODES = {
    "issued": "As issued",
    "decoded": "Decoded",
    "unsealed": "Decoded, old seal",
    "text": "Text",
    "json": "JSON",
    "dropped": "Leave out",
}
# In these modes the user edits the payload, and not the state as it is sent.
_PAYLOAD_MODES = ("decoded", "unsealed")


@dataclass(frozen=True)
class StateField:
    """The control that edits `requestState`, in one of several modes."""

    key: StateKey
    issued: Json
    mode: str
    text: str = ""

    @classmethod
    def initial(cls, key: StateKey, issued: Json, edit: StateEdit | None, editing: bool) -> "StateField":
        if edit and edit.state is ABSENT:
            return cls(key, issued, "dropped")
        unedited = cls(key, issued, "issued")
        return unedited._showing(edit.state if edit else issued, "decoded") if edit or editing else unedited

    @classmethod
    def posted(cls, key: StateKey, issued: Json, posted: Mapping[str, str]) -> "StateField":
        shown = cls(key, issued, posted.get("state.shown", "issued"), typed_text(posted, "state.text"))
        wanted = posted.get("state.mode", shown.mode)
        if wanted == shown.mode or wanted not in _STATE_MODES:
            return shown
        if shown.mode in _PAYLOAD_MODES and wanted in _PAYLOAD_MODES:
            return replace(shown, mode=wanted)
        if shown.problem and wanted in (*_PAYLOAD_MODES, "text"):
            return shown
        return shown._showing(issued if shown.mode == "dropped" or shown.problem else shown.value, wanted)

    def _showing(self, value: Json, mode: str) -> "StateField":
        """Falls back to a plainer mode when this one cannot hold the value."""
        if mode in ("issued", "dropped"):
            return replace(self, mode=mode, text="")
        if mode in _PAYLOAD_MODES and _has_payload(self._decoded):
            decoded = self.key.decode(value)
            text = dump(decoded.value, 2) if _has_payload(decoded) else ""
            # A new seal differs each time, so sealed state is compared by what it holds.
            if decoded.opened and self._decoded.opened and same(decoded.envelope, self._decoded.envelope):
                return replace(self, mode=mode, text=text)
            field = replace(self, mode="unsealed" if self._decoded.opened else "decoded", text=text)
            if text and same(field.value, value):
                return field
        if mode != "json" and (
            value is ABSENT or (isinstance(value, str) and value.replace("\n", "").isprintable())
        ):
            return replace(self, mode="text", text=as_text(value))
        return replace(self, mode="json", text=dump("" if value is ABSENT else value, 2))

    @cached_property
    def _decoded(self) -> Decoded:
        return self.key.decode(self.issued, seal=self.mode != "unsealed")

    @property
    def modes(self) -> dict[str, str]:
        offered = {"decoded": _has_payload(self._decoded), "unsealed": self._decoded.opened}
        return {mode: label for mode, label in _STATE_MODES.items() if offered.get(mode, True)}

    @property
    def hint(self) -> str:
        old_seal = "The old signature stays, so a server that checks it will refuse."
        if self.mode not in _PAYLOAD_MODES:
            return ""
        if self._decoded.opened:
            new_seal = "It is sealed again with your state key. Its expiry and binding stay."
            return new_seal if self.mode == "decoded" else old_seal
        if self._decoded.sdk:
            return f"{old_seal} {self._decoded.locked}"
        encoded = f"It is encoded again as {self._decoded.encoding}."
        return f"{encoded} {old_seal}" if self._decoded.signed else encoded

    @property
    def problem(self) -> str:
        return self._encoded[1]

    @property
    def value(self) -> Json:
        return self._encoded[0]

    @cached_property
    def _encoded(self) -> tuple[Json, str]:
        """The state to send, and what is wrong with the text. With a problem, it is the issued state."""
        if self.mode not in (*_PAYLOAD_MODES, "json"):
            return {"dropped": ABSENT, "text": self.text}.get(self.mode, self.issued), ""
        if isinstance(parsed := parse(self.text), Invalid):
            return self.issued, f"Not JSON: {parsed.problem}. To send it anyway, use Text."
        if self.mode == "json":
            return parsed, ""
        if self._decoded.sdk and not self._decoded.readable:
            # The key has gone since the form was drawn. The payload must not be sent and stored bare.
            return self.issued, self._decoded.locked
        try:
            return self._decoded.encode(parsed), ""
        except InputError as error:
            return self.issued, str(error)

    @property
    def edit(self) -> StateEdit | None:
        return None if same(self.value, self.issued) else StateEdit(self.value)


def _has_payload(decoded: Decoded) -> bool:
    state = decoded.original
    return isinstance(state, str) and decoded.readable and not same(decoded.value, state)


@dataclass(frozen=True)
class HeadersField:
    """The control that edits a request's headers.

    Only lines that the user changes become an edit. The others are derived again from the message.
    """

    recorded: Headers
    earlier: HeadersEdit | None
    text: str

    @classmethod
    def initial(cls, recorded: Headers, earlier: HeadersEdit | None) -> "HeadersField":
        shown = tuple((name, value) for name, value in recorded if name.lower() not in SET_BY_HTTP)
        return cls(shown, earlier, "\n".join(f"{name}: {value}" for name, value in shown))

    @property
    def problem(self) -> str:
        try:
            parse_lines(self.text.split("\n"))
        except InputError as error:
            return str(error)
        return ""

    @property
    def edit(self) -> HeadersEdit | None:
        typed = self.recorded if self.problem else parse_lines(self.text.split("\n"))
        names = {name.lower() for name, _ in typed}
        changes: dict[str, str | None] = {
            name: None for name, _ in self.recorded if name.lower() not in names
        }
        changes |= {name: value for name, value in typed if (name, value) not in self.recorded}
        changed = {name.lower() for name in changes}
        earlier = self.earlier.changes if self.earlier else {}
        changes |= {name: value for name, value in earlier.items() if name.lower() not in changed}
        return HeadersEdit(changes) if changes else None
