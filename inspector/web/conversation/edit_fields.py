"""The parts of Edit & resend that are not made from a schema: state and headers."""

from collections.abc import Mapping
from dataclasses import dataclass

from inspector.errors import InputError
from inspector.protocol.curl import SET_BY_HTTP
from inspector.protocol.model import Headers, HeadersEdit, StateEdit
from inspector.protocol.state import decode
from inspector.protocol.wire.headers import parse_lines
from inspector.protocol.wire.jsontext import ABSENT, Invalid, Json, as_text, dump, parse, same
from inspector.schema.posting import typed_text

_STATE_MODES = {
    "issued": "As issued",
    "decoded": "Decoded",
    "text": "Text",
    "json": "JSON",
    "dropped": "Leave out",
}


@dataclass(frozen=True)
class StateField:
    """The control that edits `requestState`, in one of several modes."""

    issued: Json
    mode: str
    text: str = ""

    @classmethod
    def initial(cls, issued: Json, edit: StateEdit | None, editing: bool) -> "StateField":
        if edit and edit.state is ABSENT:
            return cls(issued, "dropped")
        if not (edit or editing):
            return cls(issued, "issued")
        return cls._showing(issued, edit.state if edit else issued, "decoded")

    @classmethod
    def posted(cls, issued: Json, posted: Mapping[str, str]) -> "StateField":
        shown = cls(issued, posted.get("state.shown", "issued"), typed_text(posted, "state.text"))
        wanted = posted.get("state.mode", shown.mode)
        if (
            wanted == shown.mode
            or wanted not in _STATE_MODES
            or (shown.problem and wanted in ("decoded", "text"))
        ):
            return shown
        value = issued if shown.mode == "dropped" or shown.problem else shown.value
        return cls._showing(issued, value, wanted)

    @classmethod
    def _showing(cls, issued: Json, value: Json, mode: str) -> "StateField":
        """Falls back to a plainer mode when this one cannot hold the value."""
        if mode in ("issued", "dropped"):
            return cls(issued, mode)
        if mode == "decoded" and _has_payload(issued) and _has_payload(value):
            field = cls(issued, mode, dump(decode(value).value, 2))
            if same(field.value, value):
                return field
        if mode != "json" and (
            value is ABSENT or (isinstance(value, str) and value.replace("\n", "").isprintable())
        ):
            return cls(issued, "text", as_text(value))
        return cls(issued, "json", dump("" if value is ABSENT else value, 2))

    @property
    def modes(self) -> dict[str, str]:
        return {
            mode: label
            for mode, label in _STATE_MODES.items()
            if mode != "decoded" or _has_payload(self.issued)
        }

    @property
    def hint(self) -> str:
        if self.mode != "decoded":
            return ""
        decoded = decode(self.issued)
        signature = (
            " The old signature stays, so a server that checks it will refuse." if decoded.signed else ""
        )
        return f"It is encoded again as {decoded.encoding}.{signature}"

    @property
    def problem(self) -> str:
        parsed = parse(self.text) if self.mode in ("decoded", "json") else None
        return (
            f"Not JSON: {parsed.problem}. To send it anyway, use Text." if isinstance(parsed, Invalid) else ""
        )

    @property
    def value(self) -> Json:
        if self.mode == "dropped":
            return ABSENT
        if self.mode == "text":
            return self.text
        if self.mode not in ("decoded", "json") or self.problem:
            return self.issued
        return parse(self.text) if self.mode == "json" else decode(self.issued).encode(parse(self.text))

    @property
    def edit(self) -> StateEdit | None:
        return None if same(self.value, self.issued) else StateEdit(self.value)


def _has_payload(state: Json) -> bool:
    if not isinstance(state, str):
        return False
    decoded = decode(state)
    return decoded.readable and not same(decoded.value, state)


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
