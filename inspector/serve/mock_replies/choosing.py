"""Finds the recorded request that a client's request stands for."""

from collections.abc import Sequence
from difflib import SequenceMatcher

from inspector.protocol.diff import changes
from inspector.protocol.essence import without_meta
from inspector.protocol.model import Ask, Call, ReplyEdit
from inspector.protocol.wire.jsontext import ABSENT, Json, JsonObject, as_object, dump
from inspector.secrets.marks import could_be, marks_in
from inspector.serve.mock_replies.tree import MockReply

_COMPARED_CHARACTERS = 500


def choose(
    options: Sequence[MockReply], call: Call, responses: JsonObject, asks: Sequence[Ask]
) -> MockReply | None:
    """No client repeats a model's words or has the same folders, so those answers only break ties."""
    same_call = [node for node in options if _alike(_what(node.call), _what(call))]
    # A first request asks nothing, and has nothing to answer.
    keys = [ask.key for ask in asks]

    def exactly(node: MockReply) -> bool:
        return _alike(
            *({key: _answer(each) for key, each in given.items()} for given in (node.responses, responses))
        )

    def where_it_counts(node: MockReply) -> bool:
        pairs = ((ask, node.responses.get(ask.key, ABSENT), responses.get(ask.key, ABSENT)) for ask in asks)
        return node.responses.keys() <= set(keys) and all(
            (old is ABSENT) == (new is ABSENT)
            if ask.kind in ("sampling", "roots")
            else _alike(_answer(old), _answer(new))
            for ask, old, new in pairs
        )

    fitting = next(filter(None, (list(filter(fits, same_call)) for fits in (exactly, where_it_counts))), [])
    sent_marks = set(marks_in(dump([call.arguments or {}, responses])))

    def rank(node: MockReply) -> tuple[int, bool, bool]:
        """A mark fits any value, so it comes after an equal one. A client picks a mark by sending it."""
        marks = marks_in(dump([node.call.arguments or {}, node.responses]))
        return -len(sent_marks.intersection(marks)), not node.round.edit(ReplyEdit), bool(marks)

    return min(fitting, key=rank, default=None)


def nearest(options: Sequence[MockReply], call: Call, responses: JsonObject) -> MockReply | None:
    def text(call: Call, responses: JsonObject) -> str:
        return dump([responses, call.params])[:_COMPARED_CHARACTERS]

    wanted = text(call, responses)
    return max(
        options[:200],
        key=lambda node: SequenceMatcher(None, text(node.call, node.responses), wanted).ratio(),
        default=None,
    )


def _what(call: Call) -> Json:
    return [call.method, call.target, call.arguments or {}]


def _answer(response: Json) -> Json:
    answer = as_object(response)
    if "action" not in answer:
        return without_meta(response)
    return [answer["action"], answer.get("content") or {} if answer["action"] == "accept" else None]


def _alike(recorded: Json, live: Json) -> bool:
    return not changes(recorded, live, could_be)
