"""All recorded branches as one tree, in which runs that begin alike share their nodes."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from datetime import datetime

from inspector.protocol import essence
from inspector.protocol.model import AnswersEdit, ArgumentsEdit, Ask, Call, Conversation, ReplyEdit, Round
from inspector.protocol.reading import call_of, outcome, sent
from inspector.protocol.rejection import state_was_dead
from inspector.protocol.revisions import (
    HEADER_MISMATCH,
    MISSING_CAPABILITY,
    UNSUPPORTED_REVISION,
    URL_REQUIRED,
)
from inspector.protocol.wire.jsontext import JsonObject, canonical
from inspector.serve.mock_replies.native import asks_of, response_of, responses_of

# The other edits are about things that the mock cannot see, such as the recorded state.
_SERVED_EDITS = (AnswersEdit, ArgumentsEdit, ReplyEdit)
# These were about the client that was recorded, or are forbidden on 2026-07-28.
_NOT_SERVED_ERRORS = (HEADER_MISMATCH, MISSING_CAPABILITY, UNSUPPORTED_REVISION, URL_REQUIRED)


@dataclass(eq=False)
class MockReply:
    """A request, and the reply that it gets."""

    # CONVERSATION/ROUND of the first round that went this way.
    name: str
    call: Call
    responses: JsonObject
    round: Round
    response: JsonObject
    asks: tuple[Ask, ...]
    # When a round last went this way.
    latest: datetime
    children: dict[str, "MockReply"] = field(default_factory=dict)
    # For an edited reply: the node that it replaces, whose answers still lead on.
    replaces: "MockReply | None" = None
    dead_state: bool = False

    @property
    def options(self) -> list["MockReply"]:
        return preferred(self.children.values()) + (self.replaces.options if self.replaces else [])


def preferred(nodes: Iterable[MockReply]) -> list[MockReply]:
    """Where one request has several replies, an edited one wins, then the newest. Dead state comes last."""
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
        above = placed[round.parent_id] if round.parent_id else None
        call = (
            sent(round).call
            if sent(round).makes_a_call
            else above.call
            if above
            else call_of(conversation, round)
        )
        responses = responses_of(round, conversation.parent(round), above.asks if above else ())
        response = response_of(round, conversation.connection(round), call.method)
        asks, edit = tuple(asks_of(round).values()), round.edit(ReplyEdit)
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
    has_reply = outcome(round).reply or outcome(round).by_reply or round.edit(ReplyEdit)
    if outcome(round).error.get("code") in _NOT_SERVED_ERRORS and not (
        outcome(round).by_error or round.edit(ReplyEdit)
    ):
        return False
    if outcome(round).task and outcome(round).failure:
        return False
    return bool(has_reply) and all(isinstance(edit, _SERVED_EDITS) for edit in round.edits)
