"""The form that makes the next round, or a sibling of a recorded one, from what was typed."""

import secrets
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property

from inspector.client.sealing import StateKey, state_key
from inspector.errors import InputError, InspectorError
from inspector.protocol.catalog import catalog
from inspector.protocol.curl import SET_BY_HTTP
from inspector.protocol.drafts import with_edit
from inspector.protocol.messages import draft_body
from inspector.protocol.model import (
    AnswersEdit,
    Call,
    Connection,
    Conversation,
    Draft,
    Edit,
    Frame,
    Headers,
    HeadersEdit,
    RawEdit,
    Round,
    Server,
    ServerEdit,
    StateEdit,
    new_id,
)
from inspector.protocol.reading import call_of, outcome, sent, sent_in
from inspector.protocol.revisions import (
    CALL_METHODS,
    META_CAPABILITIES,
    META_CLIENT,
    META_LOG_LEVEL,
    META_REVISION,
)
from inspector.protocol.state import Decoded
from inspector.protocol.wire.headers import parse_lines
from inspector.protocol.wire.jsontext import ABSENT, Invalid, Json, as_object, as_text, dump, parse, same
from inspector.schema.fields import typed_text
from inspector.secrets.marks import has_mark
from inspector.web.forms.answers import AnswersForm
from inspector.web.forms.base import ValueForm, following_keys
from inspector.web.posted import draft_id
from inspector.web.workbench import Workbench

# The controls for state and headers.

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
        """Returns the control for the state that the server `issued`, showing an earlier edit if any."""
        if edit and edit.state is ABSENT:
            return cls(key, issued, "dropped")
        unedited = cls(key, issued, "issued")
        return unedited._showing(edit.state if edit else issued, "decoded") if edit or editing else unedited

    @classmethod
    def posted(cls, key: StateKey, issued: Json, posted: Mapping[str, str]) -> "StateField":
        """Reads the control from a post, and converts its text if the user has chosen another mode."""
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
        """Returns the control with this value in this mode, or in a plainer one that can hold it."""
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
        """Returns the state to send, and what is wrong with the text.

        If something is wrong, the state is the one that was issued.
        """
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
    """Returns whether the state is a string that decodes to something else."""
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


# Raw messages.


class Verbatim:
    """Lets a draft carry text that is not JSON, to be sent exactly as it was typed.

    The draft is built with a stand-in for each such text, which `applied` replaces in the finished message.
    """

    def __init__(self) -> None:
        self._texts: dict[str, str] = {}

    def stand_in(self, text: str) -> str:
        self._texts[token := new_id()] = text
        return token

    def applied(self, connection: Connection, draft: Draft) -> Draft:
        if not self._texts:
            return draft
        return with_edit(draft, RawEdit(_replaced(raw_text(connection, draft), self._texts)))


def raw_text(connection: Connection, draft: Draft) -> str:
    """Returns the whole message that a draft would send, indented for editing."""
    # The id is far above those that a session assigns, so that it cannot be mistaken for another request's.
    body = draft_body(connection, 100_000 + secrets.randbelow(900_000), draft)
    message = parse(body)
    return body.decode() if isinstance(message, Invalid) else dump(message, 2)


def _replaced(message: str, texts: Mapping[str, str]) -> str:
    for token, text in texts.items():
        message = message.replace(dump(token), text)
    return message


# The form.

_URI_SCHEMA = {"type": "object", "properties": {"uri": {"type": "string"}}, "required": ["uri"]}
_MADE_FOR_EACH_REQUEST = (
    "progressToken",
    "traceparent",
    META_CAPABILITIES,
    META_CLIENT,
    META_LOG_LEVEL,
    META_REVISION,
)
_SENDING = ("send", "force", "verbatim", "step", "continue")


class RoundForm:
    """The form that answers a round, or edits and resends it.

    `round` is the one whose card holds the form. The draft is its child, unless `resending`.
    The mode is `answer` (answers alone), `edit` (everything, in fields) or `raw` (the whole message).
    """

    def __init__(
        self,
        bench: Workbench,
        conversation: Conversation,
        round: Round,
        resending: bool,
        mode: str = "answer",
    ) -> None:
        self.conversation, self.round, self.resending, self.mode = conversation, round, resending, mode
        self.parent = conversation.parent(round) if resending else round
        self.connection = conversation.connection(round)
        self.server_id = self.connection.server_id
        self.id = new_id()
        self.fresh = True
        self.problem: str | InspectorError = ""
        # The button that was pressed, when the server first wants a sign-in.
        self.sign_in_for = ""
        self.may_discard = False
        self.opens_state = False
        self._pressed = ""
        self._call = call_of(conversation, round)
        if mode == "answer" and not self.connection.server_id and has_mark(dump(self._call.params)):
            # A file's redacted argument needs a field, as it is sent again with every round.
            self.mode = mode = "edit"
        self._asks = outcome(self.parent).asks if self.parent else ()
        # The asks are the server's own requests or a task's: there is no state, and no call to edit.
        self.replying = bool(self.parent and outcome(self.parent).once)
        self.in_task = bool(self.parent and outcome(self.parent).task and not outcome(self.parent).by_reply)
        self.ask_count = len(self._asks)
        self._issued = outcome(self.parent).state if self.parent else ABSENT
        issuer = conversation.connection(self.parent or round).server_id
        self._key = state_key(bench.store.servers.find(issuer), bench.sessions)
        # The round whose answers and edits the form starts from.
        model = round if resending else next(reversed(conversation.children(round.id)), None)
        self._responses = sent(model).responses if model else ABSENT
        earlier = round if resending else replace(round, edits=())
        raw = earlier.edit(RawEdit)
        prefilled = {} if model and self._responses is ABSENT and not raw else self._responses
        self.answers = AnswersForm.initial(self._asks, prefilled) if self._asks else None
        state_edit = earlier.edit(StateEdit)
        if not (self.parent or self.connection.client):
            # No server gave a first round its state or its `_meta`: the user typed them into a raw request.
            self._call = _with_own_meta(self._call, round)
            if sent(round).state is not ABSENT:
                state_edit = state_edit or StateEdit(sent(round).state)
        self.state = StateField.initial(self._key, self._issued, state_edit, editing=False)
        http = None if self.replying else round.frames[0].http
        self.headers = HeadersField.initial(http.headers if http else (), earlier.edit(HeadersEdit))
        self.arguments = ValueForm.initial(*self._arguments()) if mode != "answer" else None
        self.raw = raw.text if raw else ""
        self.mode = "raw" if raw else mode

    def open_state(self) -> None:
        """Opens the state's editor, unless the state is being edited already."""
        self.opens_state = True
        if self.state.mode == "issued":
            self.state = StateField.initial(self._key, self._issued, None, editing=True)

    def read(self, posted: Mapping[str, str]) -> None:
        """Takes in a post: the values of the fields, and the button that was pressed."""
        self.fresh, self.id, self._pressed = False, draft_id(posted), posted.get("do", "")
        self.server_id = posted.get("server", self.server_id)
        self.mode = posted["mode"] if posted.get("mode") in ("edit", "raw") else "answer"
        if self.mode == "raw":
            # The hidden fields keep their values, but are not validated: only the raw message is sent.
            posted = {**posted, "do": "redraw"}
        if self.answers:
            self.answers = AnswersForm.posted(self._asks, following_keys(self.answers.field_keys, posted))
        if self.mode != "answer":
            self.arguments = ValueForm.posted(self._arguments()[0], posted)
            self.state = StateField.posted(self._key, self._issued, posted)
            self.headers = replace(self.headers, text=typed_text(posted, "headers"))
            self.raw = typed_text(posted, "raw")
        if self.replying and posted.get("asks", str(self.ask_count)) != str(self.ask_count):
            self._pressed = "redraw"
            self.problem = "The server has changed what it asks. Check your answers, and send them again."
        elif self.replying and self._pressed == "verbatim":
            self._pressed = "redraw"
            self.problem = "Each answer goes in a message of its own, so this must be JSON."
        if self._pressed == "mode.raw":
            self.raw, self.mode = raw_text(self.connection, self._from_fields()), "raw"
        elif self._pressed == "mode.edit" and self.mode == "raw":
            self._leave_raw()
        elif self._pressed in ("mode.edit", "mode.discard"):
            self.expand()
        elif self._pressed == "mode.state" and self.mode != "raw":
            self.expand()
            self.open_state()

    def _leave_raw(self) -> None:
        """Moves the raw message back into the fields, or notes that they cannot hold it."""
        request = sent_in([Frame("client", self.raw.encode(errors="backslashreplace"))])
        if (request.call.method, request.call.target) != (self._call.method, self._call.target):
            self.problem, self.may_discard = (
                "The fields cannot hold this message, as it is not the same call.",
                True,
            )
            return
        self.mode = "edit"
        self.answers = self.answers and AnswersForm.initial(self._asks, request.responses or {})
        self.arguments = ValueForm.initial(*self._arguments(request.call))
        edit = None if same(request.state, self._issued) else StateEdit(request.state)
        self.state = StateField.initial(self._key, self._issued, edit, editing=False)

    def expand(self) -> None:
        """Switches to the `edit` mode, which also shows the arguments, the state and the headers."""
        self.mode = "edit"
        self.arguments = self.arguments or ValueForm.initial(*self._arguments())

    @property
    def holds_marks(self) -> bool:
        """Returns whether an imported round has `[secret:NAME]` marks in what would be sent.

        Sending replaces marks with the chosen server's credentials, which a stranger's file could abuse.
        """
        carried = (
            self._call.params,
            self._responses or None,
            self._issued or None,
            self.state.text,
            self.raw,
        )
        return not self.connection.server_id and has_mark(dump(carried))

    @property
    def raw_problem(self) -> str:
        parsed = parse(self.raw)
        return f"Not JSON: {parsed.problem}." if self.mode == "raw" and isinstance(parsed, Invalid) else ""

    @property
    def ready(self) -> bool:
        """Returns whether a sending button was pressed, and nothing in the form stands in its way."""
        if self._pressed not in _SENDING or self.headers.problem:
            return False
        if self.mode == "raw":
            return self._pressed == "verbatim" or not self.raw_problem
        forms = [form for form in (self.answers, self.arguments) if form]
        if self._pressed == "verbatim":
            broken = [form for form in forms if form.unparsed is not None]
            forms = [form for form in forms if form not in broken]
            return bool(broken) and not self.state.problem and all(form.ready for form in forms)
        return not self.state.problem and all(form.ready for form in forms)

    def draft(self, server: Server) -> Draft:
        """Returns the round to send to this server, with each of the user's edits noted."""
        draft = self._from_fields()
        edits: list[Edit] = [RawEdit(self.raw)] if self.mode == "raw" else list(draft.edits)
        if self.mode == "raw" and (request := sent_in([Frame("client", self.raw.encode())])).call.method:
            draft = replace(draft, call=request.call, responses=request.responses)
        if header_edit := self.headers.edit:
            edits.append(header_edit)
        before = self.conversation.connection(self.parent or self.round)
        if (
            server.id != before.server_id
            and before.server_name != server.name
            and before.address != server.url
        ):
            edits.append(ServerEdit(server.name))
        return replace(draft, edits=tuple(edits))

    def _from_fields(self) -> Draft:
        verbatim = Verbatim()

        def value_of(form: AnswersForm | ValueForm) -> Json:
            return form.value if form.unparsed is None else verbatim.stand_in(form.unparsed)

        call = self._with_arguments(value_of(self.arguments)) if self.arguments else self._call
        responses = value_of(self.answers) if self.answers else self._responses
        forced = AnswersEdit(tuple(as_object(responses))) if self.answers and self.answers.forced else None
        edits = tuple(edit for edit in (self.state.edit, forced) if edit)
        draft = Draft(call, self.conversation.id, self.parent, responses, edits, self.id)
        return verbatim.applied(self.connection, draft)

    def _arguments(self, call: Call | None = None) -> tuple[Json, Json]:
        """Returns the schema and the value for the form of the call's arguments."""
        call = call or self._call
        if call.method not in CALL_METHODS:
            return {"type": "object"}, call.params
        if call.method == "resources/read":
            return _URI_SCHEMA, {"uri": call.params.get("uri", "")}
        entry = catalog(self.connection).entry_for(call)
        return entry.schema if entry else {"type": "object"}, call.params.get("arguments", {})

    def _with_arguments(self, value: Json) -> Call:
        if self._call.method not in CALL_METHODS and isinstance(value, dict):
            return Call(self._call.method, value)
        if self._call.method == "resources/read":
            return Call(
                self._call.method, self._call.params | (value if isinstance(value, dict) else {"uri": value})
            )
        if value == {} and self._call.arguments is ABSENT:
            return self._call
        return Call(self._call.method, self._call.params | {"arguments": value})


def _with_own_meta(call: Call, round: Round) -> Call:
    """Returns the call with the `_meta` members of its request that the inspector did not add itself."""
    meta = as_object(as_object(round.frames[0].message.get("params")).get("_meta"))
    own = {key: value for key, value in meta.items() if key not in _MADE_FOR_EACH_REQUEST}
    return Call(call.method, call.params | {"_meta": own}) if own else call
