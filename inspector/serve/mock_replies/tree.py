"""Holds the recorded branches that a mock serves, as one tree of rounds of revision 2026-07-28."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime

from inspector.protocol import essence
from inspector.protocol.model import (
    AnswersEdit,
    ArgumentsEdit,
    Ask,
    Call,
    Connection,
    Conversation,
    Frame,
    Http,
    ReplyEdit,
    Round,
    new_id,
    now,
)
from inspector.protocol.reading import call_of, outcome, responses_to, sent
from inspector.protocol.rejection import state_was_dead
from inspector.protocol.revisions import (
    HEADER_MISMATCH,
    INVALID_PARAMS,
    LEGACY,
    MISSING_CAPABILITY,
    OLD_NOT_FOUND,
    UNSUPPORTED_REVISION,
    URL_REQUIRED,
)
from inspector.protocol.wire.jsontext import ABSENT, Json, JsonObject, as_object, canonical, dump

# A recorded round as revision 2026-07-28 would have it.

CACHE_HINTS = {"ttlMs": 0, "cacheScope": "private"}


def _asks_of(round: Round) -> dict[str, Ask]:
    """Returns a round's asks as they are served, by their recorded keys.

    Where a key may differ in each run, the ask's position takes its place.
    """
    got = outcome(round)
    if not (got.once or got.by_error):
        return {ask.key: ask for ask in got.asks}
    return {
        ask.key: replace(
            ask,
            key=f"input-{number}",
            params=essence.without_ids(ask.params),
            request_id=ABSENT,
            in_task=False,
            in_error=False,
        )
        for number, ask in enumerate(got.asks, 1)
    }


def _responses_of(round: Round, parent: Round | None, served: Sequence[Ask]) -> JsonObject:
    """Returns the answers that a round sent, under the keys that the mock serves."""
    recorded = outcome(parent).asks if parent else ()
    keys = {old.key: new.key for old, new in zip(recorded, served, strict=False)}
    responses = responses_to(parent, round) if parent else sent(round).responses
    return {keys.get(key, key): answer for key, answer in as_object(responses).items()}


def _id_of(round: Round) -> Json:
    """Returns a round's request id, or 1 for a round of replies, which has none of its own."""
    return 1 if sent(round).id is ABSENT else sent(round).id


def _response_of(round: Round, connection: Connection, method: str) -> JsonObject:
    """Returns a round's JSON-RPC response as 2026-07-28 would have it. It is empty if there is none."""
    got = outcome(round)
    if (got.once and (got.asks or got.waiting)) or (got.by_error and not round.edit(ReplyEdit)):
        requests = {ask.key: {"method": ask.method, "params": ask.params} for ask in _asks_of(round).values()}
        result = {"resultType": "input_required", "inputRequests": requests}
        return {"jsonrpc": "2.0", "id": _id_of(round), "result": result}
    message = got.reply.message if got.reply else {}
    if got.task and got.status in ("complete", "error"):
        ending = (
            {"result": {"resultType": "complete"} | got.result}
            if got.status == "complete"
            else {"error": got.error}
        )
        return {"jsonrpc": "2.0", "id": sent(round).id} | ending
    if got.status == "complete" and connection.revision in LEGACY and not round.edit(ReplyEdit):
        added = {"resultType": "complete"} | (CACHE_HINTS if method == "resources/read" else {})
        return message | {"result": added | got.result}
    if got.error.get("code") == OLD_NOT_FOUND and not round.edit(ReplyEdit):
        return message | {"error": got.error | {"code": INVALID_PARAMS}}
    return message


# All recorded branches as one tree, in which runs that begin alike share their nodes.

# Only rounds with these edits are served. The others are about things that the mock cannot see, such as the
# recorded state.
_SERVED_EDITS = (AnswersEdit, ArgumentsEdit, ReplyEdit)
# These errors were about the client that was recorded, or are forbidden on 2026-07-28.
_NOT_SERVED_ERRORS = (HEADER_MISMATCH, MISSING_CAPABILITY, UNSUPPORTED_REVISION, URL_REQUIRED)


@dataclass(eq=False)
class MockReply:
    """A node of the mock's tree: a recorded request, and the reply that it gets."""

    # CONVERSATION/ROUND of the first round that went this way.
    name: str
    call: Call
    responses: JsonObject
    round: Round
    response: JsonObject
    asks: tuple[Ask, ...]
    # When a round last went this way.
    latest: datetime
    # The requests that can follow this reply, by what they send and get.
    children: dict[str, "MockReply"] = field(default_factory=dict)
    # For an edited reply: the node that it replaces, whose answers still lead on.
    replaces: "MockReply | None" = None
    # Whether the server refused this request because its state was no longer valid.
    dead_state: bool = False

    @property
    def options(self) -> list["MockReply"]:
        """The requests that can follow this reply, the preferred first."""
        return preferred(self.children.values()) + (self.replaces.options if self.replaces else [])


def preferred(nodes: Iterable[MockReply]) -> list[MockReply]:
    """Sorts replies by preference: an edited one first, then the newest, and a refusal of old state last."""
    last_first = list(nodes)[::-1]
    return sorted(
        last_first,
        key=lambda node: (bool(node.round.edit(ReplyEdit)), not node.dead_state, node.latest),
        reverse=True,
    )


class Tree:
    """The recorded rounds that can be served, by first request and by name."""

    def __init__(self, conversations: Iterable[Conversation]) -> None:
        self.roots: dict[str, MockReply] = {}
        self.named: dict[str, MockReply] = {}
        # Where runs merge, the first one's keys are served, and a native run's are the server's own.
        for conversation in sorted(
            conversations, key=lambda recorded: recorded.connections[0].revision, reverse=True
        ):
            placed: dict[str, MockReply] = {}
            for round in conversation.rounds:
                if _can_be_served(round) and (round.parent_id is None or round.parent_id in placed):
                    placed[round.id] = self._place(conversation, round, placed)

    def _place(self, conversation: Conversation, round: Round, placed: dict[str, MockReply]) -> MockReply:
        """Returns the node for a round, which is added unless an earlier run went the same way."""
        above = placed[round.parent_id] if round.parent_id else None
        if sent(round).makes_a_call:
            call = sent(round).call
        else:
            call = above.call if above else call_of(conversation, round)
        responses = _responses_of(round, conversation.parent(round), above.asks if above else ())
        response = _response_of(round, conversation.connection(round), call.method)
        asks, edit = tuple(_asks_of(round).values()), round.edit(ReplyEdit)
        waits = bool(asks) or outcome(round).waiting
        said = [essence.of_ask(ask) for ask in asks] if waits and not edit else round.id
        siblings = above.children if above else self.roots
        identity = canonical([call.method, call.params, responses, said])
        if identity not in siblings:
            name = f"{conversation.id}/{round.id}"
            # Two files may hold different versions of one conversation.
            name += f"/{len(self.named)}" if name in self.named else ""
            node = MockReply(
                name,
                call,
                responses,
                round,
                response,
                asks,
                round.frames[0].at,
                replaces=placed.get(edit.round_id) if edit else None,
                dead_state=state_was_dead(conversation, round),
            )
            siblings[identity] = self.named[name] = node
        node = siblings[identity]
        node.latest = max(node.latest, round.frames[0].at)
        return node


def _can_be_served(round: Round) -> bool:
    """Says whether a round has a reply that would also be right for another client."""
    has_reply = outcome(round).reply or outcome(round).by_reply or round.edit(ReplyEdit)
    if outcome(round).error.get("code") in _NOT_SERVED_ERRORS and not (
        outcome(round).by_error or round.edit(ReplyEdit)
    ):
        return False
    if outcome(round).task and outcome(round).failure:
        return False
    return bool(has_reply) and all(isinstance(edit, _SERVED_EDITS) for edit in round.edits)


# A round whose reply the user wrote. It is a sibling, so the recording stays as it was.


def reply_text(conversation: Conversation, round: Round) -> str:
    """Returns a round's reply as text, for the editor to start with."""
    if round.edit(ReplyEdit) and not outcome(round).reply:
        return round.frames[-1].text
    result = {"resultType": "complete", "content": [{"type": "text", "text": ""}]}
    blank = {"jsonrpc": "2.0", "id": _id_of(round), "result": result}
    method = call_of(conversation, round).method
    return dump(_response_of(round, conversation.connection(round), method) or blank, 2)


def with_reply(round: Round, text: str, round_id: str = "") -> Round:
    """Returns a sibling of a round that has `text` as its reply. The text may be malformed on purpose."""
    request = [frame for frame in round.frames if frame.sender == "client"]
    if not sent(round).replies:
        request = request[:1]
    head = (
        Http(status=200, headers=(("content-type", "application/json"),))
        if request and request[0].http
        else None
    )
    frames = (*request, Frame("server", text.encode(errors="backslashreplace"), http=head))
    # It names the round that it was made from, even an edited one, whose answers then still lead on.
    edits, at = (*round.edits_except(ReplyEdit), ReplyEdit(round.id)), now()
    stamped = tuple(replace(frame, at=at) for frame in frames)
    return replace(round, id=round_id or new_id(), frames=stamped, edits=edits, live=False, replays=None)
