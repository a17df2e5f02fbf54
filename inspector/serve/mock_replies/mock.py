"""The mock server: finds the recorded request that a client's message stands for, and returns its reply."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from difflib import SequenceMatcher

from inspector import __version__
from inspector.errors import InputError
from inspector.protocol import revisions, tasks
from inspector.protocol.capabilities import declares, declaring, needed_by
from inspector.protocol.catalog import LISTINGS, Entry, catalog, param_headers
from inspector.protocol.diff import changes
from inspector.protocol.essence import without_meta
from inspector.protocol.messages import subscription_end
from inspector.protocol.model import Ask, Call, Conversation, Frame, Http, ReplyEdit, Round
from inspector.protocol.reading import is_response, outcome, sent_in
from inspector.protocol.revisions import META_LOG_LEVEL
from inspector.protocol.summary import clip, clip_json
from inspector.protocol.wire.headers import decode_value, encode_value
from inspector.protocol.wire.jsontext import (
    ABSENT,
    Invalid,
    Json,
    JsonObject,
    as_list,
    as_object,
    as_text,
    dump,
    is_number,
)
from inspector.secrets.marks import could_be, marks_in
from inspector.serve.mock_replies.tasks import MockTask, MockTasks, TaskSubscription
from inspector.serve.mock_replies.tree import CACHE_HINTS, MockReply, Tree, preferred

# Finding the recorded request that matches a client's.

_COMPARED_CHARACTERS = 500


def choose(
    options: Sequence[MockReply], call: Call, responses: JsonObject, asks: Sequence[Ask]
) -> MockReply | None:
    """Returns the recorded request that matches a client's call and answers best, if any does.

    No client repeats a model's words or has the same folders, so sampling and roots only break ties.
    """
    same_call = [node for node in options if _alike(_call_identity(node.call), _call_identity(call))]
    # A first request asks nothing, and has nothing to answer.
    keys = [ask.key for ask in asks]

    def exactly(node: MockReply) -> bool:
        return _alike(
            *(
                {key: _answer(answer) for key, answer in given.items()}
                for given in (node.responses, responses)
            )
        )

    def where_it_counts(node: MockReply) -> bool:
        pairs = ((ask, node.responses.get(ask.key, ABSENT), responses.get(ask.key, ABSENT)) for ask in asks)
        return node.responses.keys() <= set(keys) and all(
            (old is ABSENT) == (new is ABSENT)
            if ask.kind in ("sampling", "roots")
            else _alike(_answer(old), _answer(new))
            for ask, old, new in pairs
        )

    fitting = list(filter(exactly, same_call)) or list(filter(where_it_counts, same_call))
    sent_marks = set(marks_in(dump([call.arguments or {}, responses])))

    def rank(node: MockReply) -> tuple[int, bool, bool]:
        """Prefers the marks that the client sent, then an edited reply, then equal values over marks."""
        marks = marks_in(dump([node.call.arguments or {}, node.responses]))
        return -len(sent_marks.intersection(marks)), not node.round.edit(ReplyEdit), bool(marks)

    return min(fitting, key=rank, default=None)


def nearest(options: Sequence[MockReply], call: Call, responses: JsonObject) -> MockReply | None:
    """Returns the recorded request that looks most like one that has no match, to name in the error."""

    def text(call: Call, responses: JsonObject) -> str:
        return dump([responses, call.params])[:_COMPARED_CHARACTERS]

    wanted = text(call, responses)
    return max(
        options[:200],
        key=lambda node: SequenceMatcher(None, text(node.call, node.responses), wanted).ratio(),
        default=None,
    )


def _call_identity(call: Call) -> Json:
    return [call.method, call.target, call.arguments or {}]


def _answer(response: Json) -> Json:
    """Returns the part of an answer that is compared: its action, and its content if it accepts."""
    answer = as_object(response)
    if "action" not in answer:
        return without_meta(response)
    return [answer["action"], answer.get("content") or {} if answer["action"] == "accept" else None]


def _alike(recorded: Json, live: Json) -> bool:
    """Says whether two values are equal, where a secret's mark in the recording fits any value."""
    return not changes(recorded, live, could_be)


# A round's recorded progress and log messages, for a client that asked for them.

_LEVELS = ("debug", "info", "notice", "warning", "error", "critical", "alert", "emergency")


def _has_logs(round: Round) -> bool:
    return any(notifications_for(round, {META_LOG_LEVEL: _LEVELS[0]}))


def notifications_for(round: Round, meta: JsonObject) -> Iterator[JsonObject]:
    """Yields the recorded progress and log messages that a request's `_meta` asks for."""
    wanted = _LEVELS[_LEVELS.index(level) :] if (level := meta.get(META_LOG_LEVEL)) in _LEVELS else ()
    for message in (frame.message for frame in round.frames if frame.sender == "server"):
        method, params = message.get("method"), as_object(message.get("params"))
        if method == "notifications/progress" and "progressToken" in meta:
            yield message | {"params": params | {"progressToken": meta["progressToken"]}}
        elif method == "notifications/message" and params.get("level") in wanted:
            yield message


# The mock itself.

_STATE_PREFIX = "mock:"
_SERVER = {revisions.META_SERVER: {"name": "mrtr-mock", "version": __version__}}


@dataclass(frozen=True)
class Reply:
    """What the mock sends back: a body and its HTTP status."""

    # Empty for a notification.
    body: bytes
    status: int = 200
    # To be sent before the body.
    notifications: tuple[bytes, ...] = ()
    # Set when the body only acknowledges a subscription. The rest comes from `Mock.news`.
    subscription: TaskSubscription | None = None


class _RefusalError(Exception):
    """A JSON-RPC error that the mock answers a request with."""

    def __init__(self, code: int, message: str, status: int = 0, **data: Json) -> None:
        self.error = {"code": code, "message": message} | ({"data": data} if data else {})
        self.status = status or revisions.status_for(code)


class Mock:
    """An MCP server made of recordings. Its place in a call travels in `requestState`."""

    def __init__(self, conversations: Sequence[Conversation], begun: MockTasks | None = None) -> None:
        """Builds the mock. `begun` holds the tasks of an earlier mock, which this one continues."""
        self._tasks = begun or MockTasks()
        self._tree = Tree(conversations)
        self._first: dict[tuple[str, str], list[MockReply]] = {}
        for node in preferred(self._tree.roots.values()):
            self._first.setdefault((node.call.method, node.call.target), []).append(node)
        if not self._first:
            raise InputError(
                "There is nothing to serve: no branch begins with an unedited request and a reply."
            )
        listed = (
            entry
            for conversation in conversations
            for connection in conversation.connections
            for entry in catalog(connection).entries
        )
        # A recording may lack the lists, and a client calls only what is listed.
        entries = (
            *(_entry(*called) for called in self._first if called[0] in revisions.CALL_METHODS),
            *listed,
        )
        self._entries = list({(entry.kind, entry.name): entry for entry in entries}.values())
        self._tools = {entry.name: entry for entry in self._entries if entry.kind == "tool"}

    def reply(self, body: bytes, http: Http | None = None) -> Reply:
        """Returns the reply to one message of a client. A bad message gets a JSON-RPC error."""
        frame = Frame("client", body)
        message = frame.message
        try:
            if isinstance(frame.json, Invalid):
                raise _RefusalError(revisions.PARSE_ERROR, f"The message is not JSON: {frame.json.problem}.")
            if message.get("jsonrpc") != "2.0" or not as_text(message.get("method")) or is_response(message):
                raise _RefusalError(revisions.INVALID_REQUEST, "The message is not a JSON-RPC 2.0 request.")
            if "id" not in message:
                return Reply(b"", 202)
            if not _is_id(message["id"]):
                raise _RefusalError(revisions.INVALID_REQUEST, "A request's id is a string or an integer.")
            return self._respond(frame, _checked_meta(frame, http, self._tools))
        except _RefusalError as refusal:
            answered = {"id": message["id"]} if _is_id(message.get("id")) else {}
            return Reply(_encoded({"jsonrpc": "2.0"} | answered | {"error": refusal.error}), refusal.status)

    def news(self, subscription: TaskSubscription) -> list[bytes]:
        """Returns the messages that a subscription has not had yet.

        Call it after every request, while the subscription has tasks. Its response comes when the last ends.
        """
        messages = []
        for task in list(subscription.tasks.values()):
            messages += subscription.news(task)
            # The recording was paused here, and a client that listens need not poll.
            with suppress(_RefusalError):
                while task.polled()["status"] == "working" and task.node.options:
                    self._go_on(task, {}, subscription.declared)
                    messages += subscription.news(task)
        closing = [] if subscription.tasks else [subscription_end(subscription.id)]
        return [*map(_encoded, messages), *closing]

    def _respond(self, frame: Frame, meta: JsonObject) -> Reply:
        request = sent_in([frame])
        if (described := self._description(request.call.method)) is not None:
            return _result(request.id, described | CACHE_HINTS | {"_meta": _SERVER})
        declared = as_object(meta.get(revisions.META_CAPABILITIES))
        if request.call.method in (tasks.GET, tasks.UPDATE, tasks.CANCEL):
            return _result(request.id, self._about_task(request.call, as_object(request.responses), declared))
        wanted = as_object(request.call.params.get("notifications"))
        if request.call.method == revisions.LISTEN and "taskIds" in wanted:
            return self._listen(request.id, wanted["taskIds"], declared)
        node = self._node(request.call, request.state, as_object(request.responses))
        _require(_needed(node), declared)
        if _makes_a_task(node) and declares(declared, tasks.SWITCH):
            return _result(request.id, {"resultType": "task"} | self._tasks.begin(node).facts())
        told = tuple(map(_encoded, notifications_for(node.round, meta)))
        return replace(_served(node, request.id), notifications=told)

    def _listen(self, request_id: Json, task_ids: Json, declared: JsonObject) -> Reply:
        """Starts a subscription to those of the tasks that the mock knows."""
        _require([tasks.SWITCH], declared)
        begun = self._tasks.by_id
        known = {task_id: begun[task_id] for task_id in map(as_text, as_list(task_ids)) if task_id in begun}
        subscription = TaskSubscription(request_id, declared, known)
        agreed = subscription.notification(
            revisions.ACKNOWLEDGED, {"notifications": {"taskIds": list(known)}}
        )
        return Reply(_encoded(agreed), subscription=subscription)

    def _about_task(self, call: Call, responses: JsonObject, declared: JsonObject) -> JsonObject:
        """Returns the result of a request that polls, updates or cancels a task."""
        _require([tasks.SWITCH], declared)
        if not (task := self._tasks.by_id.get(as_text(call.params.get("taskId")))):
            raise _RefusalError(revisions.INVALID_PARAMS, "The mock has no task with this id.")
        status = task.polled()["status"]
        if call.method == tasks.CANCEL:
            task.cancelled = task.cancelled or status not in tasks.ENDED
        elif call.method == tasks.UPDATE and status == "input_required":
            answers = task.with_answers(responses)
            if len(answers) == len(task.node.asks):
                self._go_on(task, answers, declared)
            else:
                task.answers = answers
        elif status == "working":
            # The recording was paused here, and resumed.
            self._go_on(task, {}, declared)
        task.reported |= call.method == tasks.GET
        return task.polled() if call.method == tasks.GET else {}

    def _go_on(self, task: MockTask, answers: JsonObject, declared: JsonObject) -> None:
        """Moves a task to the recorded round that follows these answers."""
        node = self._node(task.node.call, task.node.name, answers)
        _require(_needed(node), declared)
        task.move_to(node)

    def _description(self, method: str) -> JsonObject | None:
        """Returns the result of discovery or of a list, or None for any other method."""
        if method == "server/discover":
            kinds = {entry.kind for entry in self._entries}
            offered: JsonObject = {listing.capability: {} for listing in LISTINGS if listing.kind in kinds}
            if any(_has_logs(node.round) for node in self._tree.named.values()):
                offered["logging"] = {}
            if any(map(_makes_a_task, self._tree.named.values())):
                offered["extensions"] = {tasks.EXTENSION: {}}
            return {"supportedVersions": [revisions.MODERN], "capabilities": offered}
        for listing in LISTINGS:
            if listing.method == method:
                listed = [entry.definition for entry in self._entries if entry.kind == listing.kind]
                return {listing.field: listed}
        return None

    def _node(self, call: Call, state: Json, responses: JsonObject) -> MockReply:
        """Returns the recorded reply to a request, or raises an error that names the nearest recording."""
        asking = self._tree.named.get(as_text(state).removeprefix(_STATE_PREFIX))
        if state is not ABSENT and asking is None:
            sentence = "The mock did not issue this requestState."
            raise _RefusalError(revisions.INVALID_PARAMS, sentence, reason="invalid_request_state")
        options = asking.options if asking else self._first.get((call.method, call.target), [])
        if node := choose(options, call, responses, asking.asks if asking else ()):
            return node
        if not (asking or options or call.method in revisions.CALL_METHODS):
            raise _RefusalError(revisions.METHOD_NOT_FOUND, f"No {clip(call.method, 80)} was recorded.")
        if (near := nearest(options, call, responses)) is None:
            recorded = clip(", ".join(target for method, target in self._first if method == call.method), 300)
            other = f"No call of “{clip(call.target, 80)}” was recorded. Recorded: {recorded or 'none'}."
            sentence = "The recording ends at this question." if asking else other
            raise _RefusalError(revisions.INVALID_PARAMS, sentence, reason="not_recorded")
        same_call = asking and (near.call.target, near.call.arguments or {}) == (
            call.target,
            call.arguments or {},
        )
        what, value = ("answer", near.responses) if same_call else ("call", near.call.params)
        sentence = (
            f"No reply to this {what} was recorded. The nearest recorded {what} is {clip_json(value, 500)}"
        )
        nearest_request = near.call.params | ({"inputResponses": near.responses} if asking else {})
        raise _RefusalError(
            revisions.INVALID_PARAMS, sentence, reason="not_recorded", nearest=nearest_request
        )


def _makes_a_task(node: MockReply) -> bool:
    return bool(outcome(node.round).task) and sent_in(node.round.frames).makes_a_call


def _needed(node: MockReply) -> list[str]:
    """Returns the capabilities that a client must have declared to be sent this reply."""
    return [] if node.round.edit(ReplyEdit) else [switch for ask in node.asks for switch in needed_by(ask)]


def _require(needed: list[str], declared: JsonObject) -> None:
    if not all(declares(declared, switch) for switch in needed):
        sentence = "The recorded round asks for something that the client has not declared."
        raise _RefusalError(revisions.MISSING_CAPABILITY, sentence, requiredCapabilities=declaring(needed))


def _result(request_id: Json, result: JsonObject) -> Reply:
    return Reply(
        _encoded({"jsonrpc": "2.0", "id": request_id, "result": {"resultType": "complete"} | result})
    )


def _is_id(value: Json) -> bool:
    return isinstance(value, str) or (is_number(value) and value % 1 == 0)


def _checked_meta(frame: Frame, http: Http | None, tools: dict[str, Entry]) -> JsonObject:
    """Returns a request's `_meta`, after refusing the headers and metadata that a real server would."""
    call = sent_in([frame]).call
    meta = as_object(as_object(frame.message.get("params")).get("_meta"))
    revision = as_text(meta.get(revisions.META_REVISION, call.params.get("protocolVersion")))
    header = http.header("MCP-Protocol-Version") if http else ""
    if header and revision and header != revision and call.method != "initialize":
        sentence = f"The header MCP-Protocol-Version must be {clip(revision, 200)}, as in _meta."
        raise _RefusalError(revisions.HEADER_MISMATCH, sentence)
    if call.method == "initialize" or revision not in ("", revisions.MODERN):
        sentence = f"The mock speaks only {revisions.MODERN}."
        raise _RefusalError(
            revisions.UNSUPPORTED_REVISION, sentence, supported=[revisions.MODERN], requested=revision
        )
    if meta.get(revisions.META_REVISION) != revisions.MODERN:
        raise _RefusalError(
            revisions.INVALID_PARAMS, f"The request's _meta lacks {revisions.META_REVISION}.", 400
        )
    if not isinstance(meta.get(revisions.META_CAPABILITIES), dict):
        sentence = f"The request's _meta lacks the object {revisions.META_CAPABILITIES}."
        raise _RefusalError(revisions.INVALID_PARAMS, sentence, 400)
    mirrored = {"MCP-Protocol-Version": revisions.MODERN, "Mcp-Method": call.method}
    mirrored |= {"Mcp-Name": call.target} if call.method in revisions.CALL_METHODS else {}
    mirrored |= {"Mcp-Name": as_text(call.params.get("taskId"))} if call.method in tasks.METHODS else {}
    if call.method == "tools/call" and call.target in tools:
        mirrored |= {
            name: decode_value(value)
            for name, value in param_headers(tools[call.target].schema, call.arguments)
        }
    for name, value in mirrored.items():
        if http and decode_value(http.header(name)) != value:
            raise _RefusalError(
                revisions.HEADER_MISMATCH, f"The header {name} must be {clip(encode_value(value), 200)}."
            )
    return meta


def _served(node: MockReply, request_id: Json) -> Reply:
    """Returns a recorded reply with the client's request id and the mock's own state."""
    if not node.response:
        return Reply(node.round.frames[-1].body)
    response, got = node.response | {"id": request_id}, outcome(node.round)
    result = as_object(response.get("result"))
    # State of the wrong type may be the very mistake that the user wrote.
    on_purpose = node.round.edit(ReplyEdit) and not isinstance(result.get("requestState", ""), str)
    if (got.waiting or got.by_reply) and "result" in response and not on_purpose:
        response["result"] = result | {"requestState": _STATE_PREFIX + node.name}
    return Reply(_encoded(response), revisions.status_for(got.error.get("code")))


def _entry(method: str, target: str) -> Entry:
    """Makes up a list entry for something that was called but is in no recorded list."""
    if method == "resources/read":
        return Entry("resource", target, {"uri": target, "name": target})
    if method == "prompts/get":
        return Entry("prompt", target, {"name": target})
    return Entry("tool", target, {"name": target, "inputSchema": {"type": "object"}})


def _encoded(message: JsonObject) -> bytes:
    return dump(message).encode()
