"""Finds the secrets in conversations, by the names that they go under."""

import hashlib
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cache
from itertools import filterfalse, pairwise
from typing import Literal, TypeAlias
from urllib.parse import unquote, unquote_plus

from inspector.protocol.model import (
    AnswersEdit,
    Ask,
    Connection,
    Conversation,
    Frame,
    Headers,
    HeadersEdit,
    Round,
    StateEdit,
    edit_to_json,
)
from inspector.protocol.reading import call_of, outcome, sent
from inspector.protocol.wire.jsontext import (
    Invalid,
    Json,
    JsonObject,
    as_list,
    as_object,
    as_text,
    is_number,
    pairs_of,
    parse,
    spelled,
)
from inspector.secrets.judging import (
    AMBIGUOUS_NAME,
    JWT,
    is_made_up,
    is_wrong_on_purpose,
    names_a_secret,
    secret_fields,
)
from inspector.secrets.marks import ANY_MARK
from inspector.secrets.names import SESSION_NAME, TICKET, header_secrets, named_in
from inspector.strings import decode_base64

# Whose words a part of a message is in: the protocol's, a schema's, or those of the user and the server.
Zone: TypeAlias = Literal["protocol", "schema", "data"]

# Without these a message cannot be read, so a secret that equals one does so by chance.
FIXED_MEMBERS = {"jsonrpc", "method", "resultType", "type", "action", "mode", "role", "format", "level"}
# How far to look into strings: JSON in base64 in JSON, and so on.
LAYERS = 4
BASE64_RUN = re.compile(r"[A-Za-z0-9+/_-]{6,}={0,2}")
_LAYER_DEPTH = 25
_LONGEST_JWT = 16_384
_DATA_MEMBERS = {"arguments", "structuredContent", "data", "requestState"}
_SCHEMA_MEMBERS = {"inputSchema", "outputSchema", "requestedSchema"}
_ONLY_A_MARK = re.compile(rf"(\w+ +)?{ANY_MARK.pattern}")
# “[secret:” in base64, at each of its three offsets.
_ENCODED_MARK = re.compile("W3NlY3Jl|tzZWNyZXQ6|c2VjcmV0")
_IDENTIFIER = re.compile(r"[A-Za-z_./-]{1,60}")
_FLAG = re.compile(r"--(?!no-)[A-Za-z_-]{1,60}")
_WORD = re.compile(r"[a-z]{1,12}")
_WORDS = re.compile(r"[A-Za-z]{1,20}([-_. ][A-Za-z]{1,20}){0,2}|\d{1,7}|" + TICKET.pattern)


@dataclass(frozen=True)
class Secret:
    """A value to hide, with the names under which it was found."""

    # The secret-looking name: the key itself, or that of an object around it.
    label: str
    key: str
    text: str


def zone_of(value: Json, key: str, around: Zone) -> Zone:
    """Returns the zone of the member `key`, given the zone of the object around it."""
    members = as_object(value)
    if around == "schema" or (members.get("type") == "object" and "properties" in members):
        return "schema"
    if around == "data":
        return "protocol" if "jsonrpc" in members else "data"
    describes_a_prompt = key == "arguments" and any(
        "name" in as_object(argument) for argument in as_list(value)
    )
    if describes_a_prompt or key in _SCHEMA_MEMBERS or key.lower().endswith("capabilities"):
        return "schema"
    is_answer = key == "content" and members and not {"type", "text"} <= members.keys()
    return "data" if is_answer or key in _DATA_MEMBERS else "protocol"


def json_in(text: str) -> Json | None:
    """Returns the JSON object or array that a text holds, or None."""
    inner = parse(text, _LAYER_DEPTH) if text.lstrip().startswith(("{", "[")) else None
    return None if isinstance(inner, Invalid) else inner


def text_in_base64(run: str) -> tuple[int, str] | None:
    """Decodes a run of base64, and returns where the encoded part begins and its text.

    It may begin after the start, as a word may be joined to its front.
    """
    if run.isalpha() and run[1:].islower():
        return None
    for start in dict.fromkeys((0, max(run.find("eyJ"), 0))):
        try:
            return start, decode_base64(run[start:]).decode()
        except ValueError:
            continue
    return None


def labels_within(text: str, layers: int = LAYERS) -> set[str]:
    """Returns the labels of the marks in a text, also inside its base64."""
    labels = {found[len("[secret:") :].rstrip("~ ]") for found in ANY_MARK.findall(text)}
    runs = BASE64_RUN.findall(text) if layers and _ENCODED_MARK.search(text) else ()
    inside = (labels_within(decoded[1], layers - 1) for run in runs if (decoded := text_in_base64(run)))
    return labels.union(*inside)


class Search:
    """Walks through conversations, and gathers in `secrets` every value that has a secret name."""

    def __init__(self, conversations: Iterable[Conversation], fields: Iterable[str] = ()) -> None:
        """`fields` are further names that count as secret."""
        # The texts that name no secret. Most come again in every round.
        self.harmless = set[str]()
        self.secrets: dict[Secret, None] = {}
        # Those of `fields` that name something, in lower case.
        self.fields_met: set[str] = set()
        self._fields = {field.lower() for field in fields}
        # Names that a schema calls secret, for the message at hand.
        self._declared: set[str] = set()
        self._from_server = False
        # What was sent to break a schema, on the way to the round at hand.
        self._wrong = frozenset[str]()
        # By connection and name.
        self._tools: dict[str, dict[str, JsonObject]] = {}
        # The names of the tools and prompts that were listed or called.
        self.names: set[str] = set()
        # The values of arguments and answers, each with the name of its field.
        self.typed: dict[tuple[str, str], None] = {}
        # State that has the form of a JWT. It lets nobody in, and a reader needs it.
        self._signed_states = set[str]()
        for conversation in conversations:
            self._conversation(conversation)

    def _conversation(self, conversation: Conversation) -> None:
        for connection in conversation.connections:
            if connection.id not in self._tools:
                self._connection(connection)
        wrong: dict[str | None, frozenset[str]] = {}
        tool_fields = cache(self._tool_fields)
        for round in conversation.rounds:
            self._note_what_was_sent(round)
            parent = conversation.parent(round)
            asks = outcome(parent).asks if parent else ()
            before = wrong.get(round.parent_id, frozenset())
            self._wrong = wrong[round.id] = before.union(_wrong_answers(round, asks))
            declared = {name for ask in asks for name in _secret_at_any_depth(ask.schema)}
            declared.update(name for ask in asks for name in secret_fields(ask.schema, ask.message))
            taken, returned = tool_fields(round.connection_id, call_of(conversation, round).target)
            declared |= taken
            for frame in round.frames:
                self._frame(frame, declared if frame.sender == "client" else returned)
            self._from_server = True
            for change in round.observed.seen if round.observed else ():
                self._text(str(change))
            self._from_server = False
            for edit in round.edits:
                if isinstance(edit, HeadersEdit):
                    self._headers(tuple((name, value or "") for name, value in edit.changes.items()))
                else:
                    zone: Zone = "data" if isinstance(edit, StateEdit) else "protocol"
                    self._value(edit_to_json(edit).get("value"), "", "", zone, LAYERS)
        self._wrong = frozenset()
        self._text(conversation.name)
        self._text(conversation.notes)

    def _note_what_was_sent(self, round: Round) -> None:
        request = sent(round)
        if request.call.method in ("tools/call", "prompts/get"):
            self.names.add(request.call.target)
        answers = map(as_object, as_object(request.responses).values())
        for value in (request.call.arguments, *(answer.get("content") for answer in answers)):
            self.typed.update(dict.fromkeys(_leaves(value, "")))
        for state in map(as_text, (request.state, outcome(round).state)):
            self._signed_states.update(JWT.findall(state[:_LONGEST_JWT]) if json_in(state) is None else ())

    def _tool_fields(self, connection_id: str, name: str) -> tuple[set[str], set[str]]:
        """Returns the fields that a tool's schemas call secret: in its arguments, and in its result."""
        tool = self._tools[connection_id].get(name, {})
        returned = _secret_at_any_depth(tool.get("outputSchema"))
        return _secret_at_any_depth(tool.get("inputSchema")), set(filterfalse(names_a_secret, returned))

    def _connection(self, connection: Connection) -> None:
        tools = self._tools[connection.id] = {}
        for frame in connection.frames:
            self._frame(frame, set())
            for tool in map(as_object, as_list(as_object(frame.message.get("result")).get("tools"))):
                tools[as_text(tool.get("name"))] = tool
        self.names.update(tools)
        for text in (connection.address, connection.server_name, connection.reason):
            self._text(text)

    def _frame(self, frame: Frame, declared: set[str]) -> None:
        self._from_server = frame.sender != "client"
        self._declared = declared
        if isinstance(frame.json, Invalid):
            self._text(frame.body.decode(errors="surrogateescape"))
        else:
            self._value(frame.json, "", "", "data" if frame.stderr else "protocol", LAYERS)
        self._from_server, self._declared = False, set()
        if frame.http:
            self._text(frame.http.url)
            self._headers(frame.http.headers)

    def _headers(self, headers: Headers) -> None:
        for name, value in headers:
            if not (names_a_secret(name) or SESSION_NAME.fullmatch(name) or self._is_chosen(name)):
                self._text(value)
                continue
            self._add(name, name, value)
            if name.lower() == "set-cookie":
                name, value = "Cookie", value.partition(";")[0]
            for label, text in header_secrets(((name, value),)):
                self._add(label, "", text)

    def _value(self, value: Json, key: str, label: str, zone: Zone, layers: int) -> None:
        """Gathers the secrets in a JSON value. `label` is the secret name that it stands under, if any."""
        zone = zone_of(value, key, zone)
        if isinstance(value, dict):
            if zone == "schema":
                self._presets(value)
            for name, item in pairs_of(value):
                # The key of an ask says something of a form's answer, and nothing of the ask.
                is_ask = key == "inputRequests" or (
                    key == "inputResponses" and isinstance(item, dict) and "action" not in item
                )
                named = zone != "schema" and not is_ask and self._is_secret(name, item, zone)
                entry = secret_entry(value) if zone == "data" and name.lower() == "value" else ""
                self._value(item, name, name if named else entry or label, zone, layers)
        elif isinstance(value, list):
            for before, item in pairwise(("", *value)):
                self._value(item, key, _secret_flag(before, item) or label, zone, layers)
        elif isinstance(value, str) or is_number(value):
            # In a result, {"auth": {"status": "granted"}} holds no secret, and hiding it would hide a change.
            is_plain = (
                self._from_server
                and key != label
                and not self._is_chosen(label)
                and _WORD.fullmatch(spelled(value))
            )
            if (
                label
                and not is_plain
                and (zone == "data" or (zone == "protocol" and key not in FIXED_MEMBERS))
            ):
                self._add(label, key, spelled(value))
            if isinstance(value, str):
                self._text(value, layers)

    def _presets(self, schema: Json) -> None:
        """Gathers the defaults of a schema's secret fields."""
        for name in sorted(secret_fields(schema)):
            if preset := as_text(schema["properties"][name].get("default")):
                self._add(name, "default", preset)

    def _is_secret(self, name: str, value: Json, zone: Zone) -> bool:
        if (zone == "data" or name not in ("name", "id")) and (
            name in self._declared or self._is_chosen(name)
        ):
            return True
        # In a result, {"key": "colour"} is far likelier an entry of a table.
        is_entry = self._from_server and AMBIGUOUS_NAME.fullmatch(name) and _WORDS.fullmatch(spelled(value))
        return names_a_secret(name) and not is_entry

    def _is_chosen(self, name: str) -> bool:
        """Says whether the user named this field as secret, and notes that the name was met."""
        if name.lower() in self._fields:
            self.fields_met.add(name.lower())
        return name.lower() in self._fields

    def _text(self, text: str, layers: int = LAYERS) -> None:
        if text in self.harmless:
            return
        if layers and (inner := json_in(text)) is not None:
            self._value(inner, "", "", "data", layers - 1)
            return
        named = list(named_in(text))
        for name, start, end in named:
            written = text[start:end]
            for form in dict.fromkeys((written, unquote(written), unquote_plus(written))):
                self._add(name, name, form)
        encoded = list(filter(None, map(text_in_base64, BASE64_RUN.findall(text) if layers else ())))
        for _, decoded in encoded:
            self._text(decoded, layers - 1)
        if layers and not (named or encoded):
            self.harmless.add(text)

    def _add(self, label: str, key: str, text: str) -> None:
        """Notes a secret, unless it is blank, hidden already, made up by the inspector, or signed state."""
        if not text.strip() or _ONLY_A_MARK.fullmatch(text) or is_made_up(text) or text in self._wrong:
            return
        if label == "token" and text in self._signed_states:
            return
        if SESSION_NAME.fullmatch(label):
            # Whoever reads the traffic must still be able to tell sessions apart.
            label = "session." + hashlib.sha256(text.encode(errors="replace")).hexdigest()[:4]
        self.secrets[Secret(label, key, text)] = None


def secret_entry(members: Json) -> str:
    """Returns the secret name in {"name": "API_KEY", "value": …}, as variables are often listed."""
    names = (as_text(item) for key, item in pairs_of(members) if key.lower() in ("name", "key"))
    return next((name for name in names if _IDENTIFIER.fullmatch(name) and names_a_secret(name)), "")


def _secret_flag(before: Json, item: Json) -> str:
    """Returns the secret name in ["--api-key", …], if `item` is the value of such a flag."""
    flag = as_text(before)
    is_flag = _FLAG.fullmatch(flag) and names_a_secret(flag)
    return flag[2:] if is_flag and not as_text(item).startswith("-") else ""


def _wrong_answers(round: Round, asks: Iterable[Ask]) -> Iterator[str]:
    """Yields the values that a round sent on purpose to break a form's schema."""
    edit = round.edit(AnswersEdit)
    for ask in (asked for asked in asks if edit and asked.key in edit.keys):
        fields = as_object(as_object(ask.schema).get("properties"))
        content = as_object(as_object(as_object(sent(round).responses).get(ask.key)).get("content"))
        yield from (
            spelled(value) for name, value in content.items() if is_wrong_on_purpose(value, fields.get(name))
        )


def _leaves(value: Json, key: str) -> Iterator[tuple[str, str]]:
    """Yields each text and number in the value, with the name of the member that holds it."""
    if isinstance(value, dict):
        for name, item in pairs_of(value):
            yield from _leaves(item, name) if name not in ("type", "mimeType") else ()
    elif isinstance(value, list):
        for item in value:
            yield from _leaves(item, key)
    elif is_number(value) or as_text(value).strip():
        yield key, spelled(value)


def _secret_at_any_depth(schema: Json, root: Json = None) -> set[str]:
    """Returns the names of the secret fields in a schema and in all the schemas inside it."""
    root = root or schema
    inner = schema.values() if isinstance(schema, dict) else as_list(schema)
    return secret_fields(schema, root=root).union(*(_secret_at_any_depth(part, root) for part in inner))
