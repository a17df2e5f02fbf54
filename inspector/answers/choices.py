"""What the user wants in place of a recording."""

from inspector.answers.matching import Recorded
from inspector.protocol.model import Ask, Call
from inspector.protocol.wire.jsontext import ABSENT, Json


class Choices:
    """What the user wants in place of the recording. This one changes nothing."""

    def call(self, recorded: Call) -> Call:
        return recorded

    def answer(self, ask: Ask, recorded: Recorded | None) -> Json:
        """ABSENT leaves a recorded ask out, and stops at a new one."""
        return recorded.response if recorded else ABSENT
