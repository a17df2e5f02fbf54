"""The form in which the user writes a server's reply. Nothing is sent."""

from collections.abc import Mapping
from dataclasses import replace

from inspector.protocol.catalog import catalog
from inspector.protocol.drafts import with_departures_noted
from inspector.protocol.messages import draft_body
from inspector.protocol.model import AnswersEdit, Conversation, Draft, Frame, Round, new_id
from inspector.protocol.reading import call_of, outcome, sent
from inspector.protocol.wire.jsontext import ABSENT, Invalid, Json, JsonObject, dump, parse
from inspector.schema.examples import example
from inspector.schema.fields import typed_text
from inspector.serve.mock_replies.tree import CACHE_HINTS, Tree, reply_text, with_reply
from inspector.web.forms.answers import AnswersForm
from inspector.web.posted import draft_id

_QUESTION = {
    "mode": "form",
    "message": "What is your favorite color?",
    "requestedSchema": {"type": "object", "properties": {"color": {"type": "string"}}, "required": ["color"]},
}
_RESULTS: dict[str, JsonObject] = {
    "tools/call": {"content": [{"type": "text", "text": "Done."}]},
    "prompts/get": {"messages": [{"role": "user", "content": {"type": "text", "text": "Done."}}]},
}


class ReplyForm:
    """The form in which the user writes a reply.

    It makes a sibling of `round` that has another reply. With `following` it makes a child, for which the
    user writes both the answers and the reply to them.
    """

    def __init__(self, conversation: Conversation, round: Round, following: bool) -> None:
        self.conversation, self.round, self.following = conversation, round, following
        self.id, self.fresh, self.ready = new_id(), True, False
        self._call = call_of(conversation, round)
        self._asks = outcome(round).asks if following else ()
        self.answers = AnswersForm.initial(self._asks, ABSENT) if self._asks else None
        self.text = self._start("result") if following else reply_text(conversation, round)
        self.starts = {"question": "A question", "error": "An error", "result": "A result"}
        self.starts |= {} if following else {"recorded": "As it was"}

    def read(self, posted: Mapping[str, str]) -> None:
        self.id, self.fresh, self.text = draft_id(posted), False, typed_text(posted, "reply")
        pressed = posted.get("do", "")
        if (start := pressed.removeprefix("start.")) in self.starts:
            self.text, pressed = self._start(start), "redraw"
        # Sending the answers anyway also accepts an invalid reply, if the user was warned of both at once.
        as_it_is = pressed == "as_it_is" or (pressed == "force" and "warned" in posted)
        pressed = "send" if pressed == "as_it_is" else pressed
        if self.answers:
            self.answers = AnswersForm.posted(self._asks, {**posted, "do": pressed})
        answered = not self.answers or self.answers.ready
        self.ready = pressed in ("send", "force") and answered and (as_it_is or not self.problem)

    @property
    def problem(self) -> str:
        parsed = parse(self.text)
        return f"Not JSON: {parsed.problem}." if isinstance(parsed, Invalid) else ""

    @property
    def servable(self) -> bool:
        """Returns whether a mock could serve the written reply at this place in the conversation."""
        rounds = (*self.conversation.path(self.round)[:-1], with_reply(self.round, ""))
        return len(Tree([replace(self.conversation, rounds=rounds)]).named) == len(rounds)

    def written(self) -> Round:
        """Returns the round to store, with the reply that was typed."""
        return with_reply(self._next_request() if self.following else self.round, self.text, self.id)

    def _next_request(self) -> Round:
        responses = self.answers.value if self.answers else ABSENT
        forced = (
            (AnswersEdit(tuple(ask.key for ask in self._asks)),)
            if self.answers and self.answers.forced
            else ()
        )
        draft = with_departures_noted(Draft(self._call, self.conversation.id, self.round, responses, forced))
        connection = self.conversation.connection(self.round)
        request = Frame("client", draft_body(connection, self._next_id(), draft))
        return Round(self.id, self.conversation.id, self.round.id, connection.id, (request,), draft.edits)

    def _next_id(self) -> int:
        used = (sent(round).id for round in self.conversation.path(self.round))
        return max((number for number in used if isinstance(number, int)), default=0) + 1

    def _start(self, name: str) -> str:
        """Returns the text of a reply to start from. `name` is a key of `starts`."""
        if name == "recorded":
            return reply_text(self.conversation, self.round)
        asking = {"color": {"method": "elicitation/create", "params": _QUESTION}}
        read = {"contents": [{"uri": self._call.target, "text": "Done."}], **CACHE_HINTS}
        result = read if self._call.method == "resources/read" else _RESULTS.get(self._call.method, {})
        entry = catalog(self.conversation.connection(self.round)).entry_for(self._call)
        if entry and "outputSchema" in entry.definition:
            result = result | {"structuredContent": example(entry.definition["outputSchema"])}
        bodies: dict[str, JsonObject] = {
            "question": {"result": {"resultType": "input_required", "inputRequests": asking}},
            "error": {"error": {"code": -32603, "message": "Something went wrong."}},
            "result": {"result": {"resultType": "complete"} | result},
        }
        request_id: Json = self._next_id() if self.following else sent(self.round).id
        return dump({"jsonrpc": "2.0", "id": 1 if request_id is ABSENT else request_id} | bodies[name], 2)
