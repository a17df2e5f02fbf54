import base64
import json
from urllib.parse import quote_plus

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from inspector.protocol.model import Frame, Http, Server
from inspector.secrets.credentials import masker_for
from inspector.secrets.judging import looks_secret
from inspector.secrets.masking import Masker
from inspector.secrets.names import header_secrets, mask_url
from inspector.strings import decode_base64

TOKEN = "zq81+Lm/xT4~w9Rk2"
masker = Masker(header_secrets((("Authorization", f"Bearer {TOKEN}"),)))


@pytest.mark.parametrize(
    "body",
    [
        f'{{"echo":"{TOKEN}"}}',
        f'{{"cut off":"{TOKEN}',
        f"[error] bad token {TOKEN}",
        f"<p>{quote_plus(TOKEN)}</p>",
        '"{}"'.format(TOKEN.replace("/", r"\/")),
        '"{}"'.format(TOKEN.replace("+", r"\u002B")),
    ],
)
def test_an_echo_is_hidden_and_can_be_put_back(body):
    hidden = masker.hide(body.encode())
    assert b"zq81" not in hidden
    assert masker.restore(hidden) == body.encode()


@settings(max_examples=300)
@given(
    st.text("ab {?é", max_size=7),
    st.text("ab }?é", max_size=7),
    st.sampled_from([base64.b64encode, base64.urlsafe_b64encode]),
    st.sampled_from(["", "="]),
    st.sampled_from(["", "v1.", "state", "s:", "\n"]),
)
def test_an_echo_inside_base64(before, after, encode, stripped, prefix):
    state = prefix + encode(f"{before}{TOKEN}{after}".encode()).decode().rstrip(stripped)
    body = json.dumps({"requestState": state}).encode()
    hidden = masker.hide(body)
    payload = decode_base64(json.loads(hidden)["requestState"].removeprefix(prefix) + "==").decode()
    assert payload.startswith(f"{before}[secret:Authorization")
    assert payload.endswith(f"]{after}")
    assert masker.restore(hidden) == body


def test_json_stays_valid_when_a_number_is_a_secret():
    hidden = Masker([("X-Pin", "12345678")]).hide(b"[12345678,123456789]")
    assert json.loads(hidden) == ["[secret:X-Pin]", 123456789]


def test_a_short_secret_is_hidden_only_as_a_whole_word():
    assert Masker([("token", "test")]).hide_text("latest test") == "latest [secret:token]"


def test_the_password_of_a_basic_login_is_hidden():
    login = base64.b64encode(b"ada:hunter22").decode()
    basic = Masker(header_secrets((("Authorization", f"Basic {login}"),)))
    assert basic.hide_text(f"{login} hunter22") == "[secret:Authorization] [secret:Authorization.password]"


def test_every_part_of_a_frame_is_covered():
    head = Http(url=f"http://127.0.0.1/{TOKEN}", headers=(("X-Echo", TOKEN), ("Set-Cookie", "id=zq81")))
    assert "zq81" not in repr(
        masker.hide_frame(Frame("server", TOKEN.encode(), http=head, event=(("id", TOKEN),)))
    )


def test_urls():
    assert (
        mask_url("http://ada:pw@127.0.0.1/mcp?apiKey=abc&page=2")
        == "http://ada:[secret:password]@127.0.0.1/mcp?apiKey=[secret:apiKey]&page=2"
    )


def test_names_that_look_secret():
    assert all(map(looks_secret, ["X-Api-Key", "password", "accessToken", "userPin"]))
    assert not any(map(looks_secret, ["progressToken", "maxTokens", "author", "keyword", "shipping"]))


def test_a_password_inside_a_setting_never_fills_a_redacted_answer():
    login = ("Authorization", "Basic " + base64.b64encode(b"ada:planted1basic").decode())
    command, env = (
        ("serve", "db://a:planted1command@h"),
        (("DB", "db://a:planted1env@h?token=planted1query"),),
    )
    masker = masker_for(Server("test", headers=(login,), command=command, env=env))
    assert "planted" not in masker.hide_text("planted1basic planted1command planted1env planted1query")
    assert "planted" not in masker.restore_text("[secret:password] [secret:token]")
