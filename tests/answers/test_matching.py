import pytest

from inspector.answers.matching import Recorded, match_round
from inspector.protocol.reading import outcome
from tests.support.records import conversation_of
from tests.support.scripted import asks, form


def asked(key, message):
    return outcome(conversation_of(asks(**{key: form(message, name="string")})).rounds[0]).asks[0]


@pytest.mark.parametrize(
    ("recorded", "live", "ignored", "matches"),
    [
        ("Name?", "Name?", (), True),
        ("Name?", "Who?", (), False),
        ("Name?", "Who?", ("/inputRequests/*/params/message",), True),
        ("Is [secret:Key] yours?", "Is abc yours?", (), True),
        ("Is abc yours?", "Is [secret:Key] yours?", (), True),
        ("Is [secret:Key] yours?", "Is abc mine?", (), False),
    ],
)
def test_under_a_new_key_the_wording_decides(recorded, live, ignored, matches):
    found = match_round([asked("new", live)], [Recorded(asked("old", recorded))], ignored)
    assert list(found) == (["new"] if matches else [])
