"""A round whose reply the user wrote. It is a sibling, so the recording stays as it was."""

from dataclasses import replace

from inspector.mocking.native import response_of
from inspector.model import Conversation, Edit, Frame, Http, Round, new_id
from inspector.protocol.reading import call_of, outcome, sent
from inspector.wire.jsontext import dump


def reply_text(conversation: Conversation, round: Round) -> str:
    """What the editor starts with."""
    if round.edit("reply") and not outcome(round).reply:
        return round.frames[-1].text
    result = {"resultType": "complete", "content": [{"type": "text", "text": ""}]}
    blank = {"jsonrpc": "2.0", "id": sent(round).id or 1, "result": result}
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
    reply = Frame("server", text.encode(errors="backslashreplace"), round.frames[0].at, head)
    # An edit of an edit still names the recorded round.
    edits = round.edits if round.edit("reply") else (*round.edits, Edit("reply", round.id))
    return replace(
        round, id=round_id or new_id(), frames=(*request, reply), edits=edits, live=False, replays=""
    )
