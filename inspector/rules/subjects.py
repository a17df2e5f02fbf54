"""What a rule on rounds may look at."""

from dataclasses import dataclass

from inspector.model import Connection, Conversation, Round
from inspector.protocol.reading import Outcome, outcome


@dataclass(frozen=True)
class Exchange:
    """A round in its place. Findings are remembered, so rules may read its ancestors but no later round."""

    conversation: Conversation
    round: Round

    @property
    def connection(self) -> Connection:
        return self.conversation.connection(self.round)

    @property
    def outcome(self) -> Outcome:
        return outcome(self.round)
