"""Rules on how a reply travels: its JSON-RPC envelope, its HTTP head and its event."""

from collections.abc import Iterator, Sequence

from inspector.lint.rule import Breach, Rules
from inspector.lint.subjects import MOST_ENTRIES, SeenRound, quoted
from inspector.protocol.model import Frame, Http, RawEdit
from inspector.protocol.reading import Outcome, is_response, sent, sent_in
from inspector.protocol.revisions import PARSE_ERROR
from inspector.protocol.summary import clip
from inspector.protocol.wire.jsontext import ABSENT, Invalid, same

RULES = Rules[SeenRound]()

_SENDING = "basic/transports/streamable-http#sending-messages"


def head_of(reply: Frame | None, frames: Sequence[Frame]) -> Http | None:
    """Returns the status and headers of the HTTP response that brought the reply.

    Other responses may come before it in the frames, such as a redirect or the 202 for an answer.
    """
    if reply is None or reply.event is None:
        return reply.http if reply else None
    heads = (frame.http for frame in reversed(frames) if frame.sender == "server" and frame.http)
    return next((head for head in heads if head.is_event_stream), None)


def _from_server(frames: Sequence[Frame]) -> list[Frame]:
    """Returns the server's frames that have a body. Of a long round, it looks only at both ends."""
    ends = (*frames[:MOST_ENTRIES], *frames[MOST_ENTRIES:][-MOST_ENTRIES:])
    return [frame for frame in ends if frame.sender == "server" and frame.body and not frame.stderr]


def _is_message(frame: Frame) -> bool:
    return "method" in frame.message or is_response(frame.message)


def _event_name(frame: Frame) -> str:
    return dict(frame.event or ()).get("event") or "message"


def _malformed(got: Outcome, frames: Sequence[Frame]) -> Iterator[Breach]:
    for frame in _from_server(frames):
        message = frame.message
        if not _is_message(frame):
            if frame.event is not None and _event_name(frame) == "message" and frame.body.strip():
                what = "an array" if isinstance(frame.json, list) else clip(frame.text, 80)
                yield Breach(f"An event holds no JSON-RPC message, but {what}")
        # A gateway's {"error": ...} is not meant as a message.
        elif frame is got.reply or "method" in message or "id" in message:
            if (version := message.get("jsonrpc", ABSENT)) != "2.0":
                has = "no jsonrpc member" if version is ABSENT else f"the jsonrpc {quoted(version)}"
                yield Breach(f'A message has {has}, where "2.0" is required.', "/jsonrpc")
            if "result" in message and "error" in message:
                yield Breach("The response has both a result and an error member.", "/error")
            if not isinstance(message.get("method", ""), str):
                yield Breach("A message's method is not a string.", "/method")
            elif "method" in message and not isinstance(message.get("params", {}), dict):
                yield Breach(f"The params of {quoted(message['method'])} are not an object.", "/params")


def _wrong_ids(got: Outcome, frames: Sequence[Frame]) -> Iterator[Breach]:
    if (wanted := sent_in(frames).id) is ABSENT or got.task:
        return
    if got.reply:
        head = head_of(got.reply, frames)
        # An HTTP refusal may come before the body is read.
        unread = got.error.get("code") == PARSE_ERROR or (head and head.status >= 400)
        responses = [] if unread else [got.reply]
    else:
        responses = [] if got.waiting else _from_server(frames)
    for message in (frame.message for frame in responses if is_response(frame.message)):
        came = message.get("id", ABSENT)
        if not same(came, wanted) and message.keys() & {"jsonrpc", "id", "result"}:
            has = "no id" if came is ABSENT else f"the id {quoted(came)}"
            kind = " as a string" if came == str(wanted) else ""
            yield Breach(f"The response has {has}{kind}, but the request's is {quoted(wanted)}.", "/id")


def _wrong_content_type(got: Outcome, frames: Sequence[Frame]) -> Iterator[Breach]:
    # Some recordings have no headers.
    if (head := head_of(got.reply, frames)) and head.headers and not head.is_event_stream:
        named = head.header("content-type").partition(";")[0].strip()
        if named.lower() != "application/json":
            has = f"the Content-Type {quoted(named)}" if named else "no Content-Type"
            yield Breach(f"The reply has {has}, so clients do not read it.")


def _named_events(_: Outcome, frames: Sequence[Frame]) -> Iterator[Breach]:
    for frame in _from_server(frames):
        if _event_name(frame) != "message" and _is_message(frame) and "jsonrpc" in frame.message:
            yield Breach(
                f"A message came in an event named {quoted(_event_name(frame))}, which clients skip."
            )


def _wrong_status(got: Outcome, frames: Sequence[Frame]) -> Iterator[Breach]:
    head = head_of(got.reply, frames)
    if head and got.result and (head.status >= 300 or head.status == 202):
        yield Breach(f"The result came with HTTP {head.status}, so clients do not read it.")


def _no_response(got: Outcome, frames: Sequence[Frame]) -> Iterator[Breach]:
    last = frames[-1]
    accepted = last.http and 200 <= last.http.status < 300
    if not (last.http and accepted and got.lost and got.status == "malformed") or is_response(last.message):
        return
    if not last.body:
        body = "no body"
    elif isinstance(last.json, Invalid):
        body = f"a body that is not JSON ({last.json.problem})"
    else:
        body = "JSON that is not one object with a result or an error"
    if sent_in(frames).id is not ABSENT:
        yield Breach(
            f"The server answered HTTP {last.http.status} with {body}.", "/result" if last.message else ""
        )


def breaches(got: Outcome, frames: Sequence[Frame]) -> Iterator[Breach]:
    """Applies this module's checks to a reply that belongs to no round, such as that of a list."""
    for check in (_malformed, _wrong_ids, _wrong_content_type, _named_events, _wrong_status):
        yield from check(got, frames)


@RULES.add(
    "message-malformed",
    "error",
    about="A message is not JSON-RPC 2.0, or an event holds no message.",
    remedy='Give every message "jsonrpc": "2.0", and a response either result or error.',
    clause="basic/index#messages",
)
def message_malformed(seen: SeenRound) -> Iterator[Breach]:
    yield from dict.fromkeys(_malformed(seen.outcome, seen.round.frames))


@RULES.add(
    "response-id-wrong",
    "error",
    about="A response does not have its request's id.",
    remedy="Copy the request's id into the response, with its JSON type. Do so for errors too.",
    clause="basic/index#responses",
)
def response_id_wrong(seen: SeenRound) -> Iterator[Breach]:
    # An edit may have made the id unreadable.
    if not (seen.round.edit(RawEdit) or sent(seen.round).replies):
        yield from dict.fromkeys(_wrong_ids(seen.outcome, seen.round.frames))


@RULES.add(
    "response-missing",
    "error",
    about="A request gets an HTTP success whose body is no JSON-RPC response.",
    remedy="Answer each request with one JSON object, or with an event stream. 202 is for notifications.",
    clause=_SENDING,
)
def response_missing(seen: SeenRound) -> Iterator[Breach]:
    # Another client's recording may lack the body, and on HTTP+SSE the reply comes elsewhere.
    if seen.connection.transport == "http" and not (seen.connection.client or seen.round.edit(RawEdit)):
        yield from _no_response(seen.outcome, seen.round.frames)


@RULES.add(
    "reply-content-type",
    "error",
    about="A reply's Content-Type is neither application/json nor text/event-stream.",
    remedy="Send a JSON reply with Content-Type: application/json.",
    clause=_SENDING,
)
def reply_content_type(seen: SeenRound) -> Iterator[Breach]:
    return _wrong_content_type(seen.outcome, seen.round.frames)


@RULES.add(
    "reply-event-named",
    "error",
    about='A message comes in an event with a name other than "message", which the SDKs\' clients skip.',
    remedy='Leave out the line "event:", or name the event "message".',
    clause="basic/transports/streamable-http#receiving-messages",
)
def reply_event_named(seen: SeenRound) -> Iterator[Breach]:
    yield from dict.fromkeys(_named_events(seen.outcome, seen.round.frames))


@RULES.add(
    "result-status",
    "error",
    about="A result comes with HTTP 202, or with a status that is no success, so the SDKs' clients fail.",
    remedy="Send every result with HTTP 200, even one that has isError.",
    clause=_SENDING,
)
def result_status(seen: SeenRound) -> Iterator[Breach]:
    return _wrong_status(seen.outcome, seen.round.frames)
