"""A round whose reply the user wrote. It is a sibling, so the recording stays as it was."""

from dataclasses import replace

from inspector.protocol.model import Conversation, Frame, Http, ReplyEdit, Round, new_id, now
from inspector.protocol.reading import call_of, outcome, sent
from inspector.protocol.wire.jsontext import dump
from inspector.serve.mock_replies.native import id_of, response_of


def reply_text(conversation: Conversation, round: Round) -> str:
    """What the editor starts with."""
    if round.edit(ReplyEdit) and not outcome(round).reply:
        return round.frames[-1].text
    result = {"resultType": "complete", "content": [{"type": "text", "text": ""}]}
    blank = {"jsonrpc": "2.0", "id": id_of(round), "result": result}
    method = call_of(conversation, round).method
    return dump(response_of(round, conversation.connection(round), method) or blank, 2)


def with_reply(round: Round, text: str, round_id: str = "") -> Round:
    """The text may be malformed on purpose."""
    request = [frame for frame in round.frames if frame.sender == "client"][
        : None if sent(round).replies else 1
    ]
    head = (
        Http(status=200, headers=(("content-type", "application/json"),))
        if request and request[0].http
        else None
    )
    frames = (*request, Frame("server", text.encode(errors="backslashreplace"), http=head))
    # It names the round that it was made from, even an edited one, whose answers then still lead on.
    edits, at = (*round.edits_except(ReplyEdit), ReplyEdit(round.id)), now()
    stamped = tuple(replace(each, at=at) for each in frames)
    return replace(round, id=round_id or new_id(), frames=stamped, edits=edits, live=False, replays=None)
