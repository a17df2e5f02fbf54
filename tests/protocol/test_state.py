import base64
import random

import pytest
from hypothesis import given
from hypothesis import strategies as st
from mcp.server.request_state import AESGCMRequestStateCodec

from inspector.protocol.state import decode
from inspector.protocol.wire.jsontext import dump, parse


def b64(text):
    return base64.b64encode(text.encode()).decode()


def b64url(text):
    return base64.urlsafe_b64encode(text.encode()).decode().rstrip("=")


JWT_HEADER = b64url('{"alg":"HS256"}')
SIGNATURE = "q83vEjRWeJq83vEjRWeJ-w"


@pytest.mark.parametrize(
    "layout", ['{"n":"%s","m":1.50}', '{"n": "%s", "m": 1.50}', '{\n  "n": "%s",\n  "m": 1.50\n}']
)
@pytest.mark.parametrize(
    ("wrap", "encoding", "signed"),
    [
        (str, "JSON", False),
        (b64, "base64 JSON", False),
        (b64url, "base64 JSON", False),
        (lambda text: f"v2.{b64url(text)}", "base64 JSON", False),
        (lambda text: f"{JWT_HEADER}.{b64url(text)}.{SIGNATURE}", "JWT", True),
        (lambda text: f"{JWT_HEADER}.{b64url(text)}.", "JWT", False),
        (lambda text: f"v1.{b64url(text)}.{SIGNATURE}", "signed payload", True),
        (lambda text: f"{b64(text)}.0a1b2c3d4e5f", "signed payload", True),
        (lambda text: f"{text}.0a1b2c3d4e5f", "signed payload", True),
    ],
)
def test_an_edit_is_encoded_as_the_server_would(layout, wrap, encoding, signed):
    name = next(name for name in ("???", "????") if len(layout % name) % 3)
    decoded = decode(wrap(layout % name))
    assert (decoded.encoding, decoded.signed, decoded.readable) == (encoding, signed, True)
    assert decoded.value == {"n": name, "m": 1.5}
    for edited in ("a, b: ~~~", "é???", "é????"):
        assert decoded.encode(decoded.value | {"n": edited}) == wrap(layout % edited)


def test_ascii_escapes_are_kept():
    assert decode(r'["\u00e9"]').encode(["😀"]) == r'["\ud83d\ude00"]'


@pytest.mark.parametrize(
    ("state", "encoding", "value"),
    [
        ("step-1", "text", "step-1"),
        ("awaitingName", "text", "awaitingName"),
        ("", "text", ""),
        ("one\ntwo", "text", "one\ntwo"),
        (b64("step=2"), "base64 text", "step=2"),
        (f"{b64url('step=2')}.{SIGNATURE}", "signed payload", "step=2"),
        ({"a": 1}, "object, not a string", {"a": 1}),
        (None, "null, not a string", None),
    ],
)
def test_other_readable_state(state, encoding, value):
    decoded = decode(state)
    assert (decoded.encoding, decoded.value, decoded.readable) == (encoding, value, True)
    assert decode(decoded.encode("step=3")).value == "step=3"


def test_encrypted_state_and_random_handles_are_opaque():
    random_bytes = random.Random(1).randbytes
    sealed = AESGCMRequestStateCodec([bytes(32)]).seal(b'{"name":"Ada"}')
    alike = [
        f"v1.{base64.urlsafe_b64encode(random_bytes(32 + n % 9)).decode().rstrip('=')}" for n in range(5000)
    ]
    for state in (sealed, *alike, "3f2b8c1e-9d4a-4e7b-a1c5-6f0e2d8b7a93", random_bytes(16).hex()):
        assert (decode(state).encoding, decode(state).readable) == ("opaque", False), state


@given(
    st.text() | st.text("eyJ9.=+-A"), st.sampled_from([str, b64, b64url, ' {"a" :1e3, "a":"%r"}\n'.__mod__])
)
def test_an_unchanged_value_gives_the_exact_original(text, wrap):
    decoded = decode(wrap(text))
    assert decoded.encode(parse(dump(decoded.value, 2))) == wrap(text)
