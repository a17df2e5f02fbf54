"""What a client asks of a server, and what the server asks back."""

from dataclasses import dataclass, field
from typing import Literal, TypeAlias

from inspector.protocol.model.edits import Edit, Edited
from inspector.protocol.model.rounds import BranchId, Round, new_id
from inspector.protocol.wire.jsontext import ABSENT, Json, JsonObject, as_object, as_text

AskKind: TypeAlias = Literal["form", "url", "sampling", "roots", "unknown"]


@dataclass(frozen=True)
class Call:
    """What is asked of a server, without `_meta`, `inputResponses` and `requestState`."""

    method: str
    params: JsonObject

    @property
    def target(self) -> str:
        """The tool or prompt name, or the resource URI."""
        return as_text(self.params.get("uri" if self.method == "resources/read" else "name"))

    @property
    def arguments(self) -> Json:
        return self.params.get("arguments", ABSENT)


@dataclass(frozen=True)
class Ask:
    """An entry of `inputRequests`, or a server's own request. Parts of the wrong type read as empty."""

    key: str
    method: str
    params: JsonObject
    # Set for a server's own request, which is answered by a JSON-RPC response and only once.
    request_id: Json = ABSENT
    # It is answered by `tasks/update`, and only once.
    in_task: bool = False
    # A legacy error's URL. Accepting it sends the call again, and no answer goes with that.
    in_error: bool = False

    @property
    def keyed(self) -> bool:
        """Whether the same ask has this key in every run. Some servers give each task keys of its own."""
        return self.request_id is ABSENT and not self.in_task

    @property
    def kind(self) -> AskKind:
        if self.method == "elicitation/create":
            mode = self.params.get("mode", "form")
            return "form" if mode == "form" else "url" if mode == "url" else "unknown"
        kinds: dict[str, AskKind] = {"sampling/createMessage": "sampling", "roots/list": "roots"}
        return kinds.get(self.method, "unknown")

    @property
    def message(self) -> str:
        return as_text(self.params.get("message"))

    @property
    def schema(self) -> JsonObject:
        return as_object(self.params.get("requestedSchema"))

    @property
    def properties(self) -> JsonObject:
        """The form's fields as the server wrote them, with no `$ref` followed."""
        return as_object(self.schema.get("properties"))


@dataclass(frozen=True)
class Draft(Edited):
    """A round that is yet to be sent. `protocol.drafts` makes the correct one; edits depart from it."""

    call: Call
    # Empty starts a new conversation, which takes the id of this round.
    conversation_id: str = ""
    parent: Round | None = None
    responses: Json = ABSENT
    edits: tuple[Edit, ...] = ()
    id: str = field(default_factory=new_id)
    # For a new conversation. Empty names it after the call.
    name: str = ""
    replays: BranchId | None = None
