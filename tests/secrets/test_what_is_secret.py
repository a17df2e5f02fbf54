"""Secrets that a schema declares or that only the server says are hidden, and nothing else is touched."""

import json
import string
from dataclasses import dataclass, replace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from inspector.app.reports import redacted_report
from inspector.app.sharing import FORMATS, export_trace, prepared
from inspector.protocol.reading import outcome, sent
from inspector.secrets.judging import takes_credential
from inspector.secrets.redaction import hider, redacted, redaction
from tests.support.records import conversation_of, exchange
from tests.support.scripted import asks, done

JWT = "eyJhbGciOiJIUzI1NiJ9.eyJzdWIiOiJ1MSJ9.c2lnbmF0dXJl"
SECRETS = st.randoms(use_true_random=True).map(
    lambda chance: "Zq7" + "".join(chance.choices(string.ascii_letters + string.digits, k=9))
)
DECLARATIONS = [
    {"format": "password"},
    {"writeOnly": True},
    {"title": "API key"},
    {"description": "Your password"},
    {"description": "Ihr Kennwort"},
]
# Each takes a schema, a value that fits it and the definitions, and puts one more layer around the first two.
LAYERS = {
    "optional": lambda schema, value, _: ({"anyOf": [schema, {"type": "null"}]}, value),
    "oneOf": lambda schema, value, _: ({"oneOf": [{"type": "integer"}, schema]}, value),
    "allOf": lambda schema, value, _: ({"allOf": [schema]}, value),
    "list": lambda schema, value, _: ({"type": "array", "items": schema}, [value]),
    "tuple": lambda schema, value, _: ({"type": "array", "prefixItems": [schema]}, [value]),
    "map": lambda schema, value, _: ({"type": "object", "additionalProperties": schema}, {"eu": value}),
    "object": lambda schema, value, _: ({"type": "object", "properties": {"part": schema}}, {"part": value}),
    "reference": lambda schema, value, defined: (
        defined.append(schema) or {"$ref": f"#/$defs/{len(defined)}"},
        value,
    ),
}
TELLINGS = [
    "Your password is {}.",
    "The new API key for the shop is `{}`",
    "Sign in with the password {}, then change it.",
    "Your PIN has been reset to {}",
    "Ihr Kennwort lautet {}.",
    "Votre mot de passe est {}",
    "<user><name>ada</name><password>{}</password></user>",
    "<wsse:Password Type='text'>\n  <![CDATA[{}]]>\n</wsse:Password>",
    '<property name="db.password" value="{}"/>',
    "| user | password |\n|--|--|\n| ada | {} |",
    "| **Access token** | `{}` |",
    "+----+\n| id | secret |\n+----+\n| 1 | {} |",
    "user,passwort,role\nbob,,admin\nada,{},admin",
    'name,password\n"Lovelace, Ada",{}',
    'name,password\n"Babbage, Charles",\nada,{}',
    "Use " + JWT + "{} from now on",
]
ORDINARY = [
    "Your password is too short.",
    "The password is case-sensitive, and the token is EXPIRED.",
    "The password for user1234 was changed.",
    "Your password is 12 characters long.",
    "We sent the password to ada@example.com.",
    "The sort key is created_at2, and the next page token is abc123def.",
    "<Key>photos/2020.jpg</Key><token_type>Bearer</token_type>",
    "| field | type |\n|--|--|\n| password | string |",
    "| user | password |\n|--|--|\n| ada1 | required |\n| bob2 | **** |",
    "pass=12 fail=0",
    "Password (8-64 characters)",
    "Your access token is 1500 characters long.",
    '<label name="password">Password</label><input name="password">Sign in</form>',
    "<secret>true</secret>",
]


def listing(conversation, **definition):
    tool = {"name": sent(conversation.rounds[0]).call.target, **definition}
    frames = exchange("tools/list", {}, {"tools": [tool]})
    return replace(conversation, connections=(replace(conversation.connections[0], frames=frames),))


def exported(conversation):
    safe = prepared([conversation]).conversations
    return b"".join(kind.write(safe) for name, kind in FORMATS.items() if name != "har").decode()


@settings(max_examples=60)
@given(
    SECRETS,
    st.sampled_from(DECLARATIONS),
    st.lists(st.sampled_from(sorted(LAYERS)), max_size=4),
    st.booleans(),
)
def test_a_schema_declares_a_secret_through_any_layers(secret, declaration, layers, is_result):
    schema, value, defined = {"type": "string", **declaration}, secret, []
    for layer in layers:
        schema, value = LAYERS[layer](schema, value, defined)
    whole = {
        "properties": {"login": schema, "user": {"type": "string"}},
        "$defs": {str(number): part for number, part in enumerate(defined, 1)},
    }
    values = {"login": value, "user": "Lovelace"}
    if is_result:
        conversation = listing(
            conversation_of(done(json.dumps(values), structuredContent=values)), outputSchema=whole
        )
    else:
        conversation = listing(conversation_of(done(f"Got {secret}"), arguments=values), inputSchema=whole)
    written = exported(conversation)
    assert (secret in written, "Lovelace" in written) == (False, True)


def test_a_schema_that_refers_to_itself_is_read_once():
    schema = {"properties": {"tree": {"$ref": "#/$defs/T"}}, "$defs": {"T": {"items": {"$ref": "#/$defs/T"}}}}
    assert (
        redaction([listing(conversation_of(done(), arguments={"tree": "oak"}), inputSchema=schema)]).hidden
        == []
    )


@pytest.mark.parametrize("telling", TELLINGS)
@settings(max_examples=3)
@given(secret=SECRETS)
def test_what_only_the_server_says_is_hidden(telling, secret):
    conversation = conversation_of(done(f"Done.\n{telling.format(secret)}\nBye."))
    assert secret not in exported(conversation)
    assert redaction([redacted(conversation)]).hidden == []


@pytest.mark.parametrize(
    "name", ["pass", "new_pw", "kennwort", "contraseña", "motDePasse", "novaSenha", "пароль", "密码"]
)
def test_common_names_of_a_password(name):
    assert b"sesame" not in export_trace([conversation_of(done(), arguments={name: "sesame"})])


@pytest.mark.parametrize("text", ORDINARY)
def test_text_that_only_speaks_of_secrets_stays(text):
    arguments = {"passenger": "Ada", "bypass": "cache", "desenhar": "mapa"}
    conversation = conversation_of(done(text, structuredContent={"pass": 12}), arguments=arguments)
    assert redaction([conversation]).hidden == []


def test_a_mark_in_a_question_does_not_make_it_ask_for_a_secret():
    assert not takes_credential("age", {"type": "integer"}, "Hello, [secret:name]. How old are you?")


def test_state_that_is_a_jwt_stays():
    assert outcome(redacted(conversation_of(asks(state=JWT), done())).rounds[0]).state == JWT


@dataclass
class Report:
    target: str
    rule: str
    sentence: str
    added_later: tuple[str, ...]
    arguments: dict


WORDS = st.sampled_from(["load", "rollout", "flag", "error", "feature_flags", "v2beta2024"])


@settings(max_examples=40)
@given(
    st.lists(WORDS, min_size=2, max_size=3),
    st.sampled_from("_-."),
    st.sampled_from(["Paris", 1200, "ord_3f9a12bc"]),
)
def test_a_secret_that_is_a_word_of_the_tools_name_mangles_nothing_else(words, joint, ordinary):
    name, secret = joint.join(words), words[-1]
    conversation = conversation_of(
        done(f"{name} took {ordinary}"), name=name, arguments={"key": secret, "n": ordinary}
    )
    safe = redacted(conversation)
    assert safe.name == name
    assert sent(safe.rounds[0]).call.params == {
        "name": name,
        "arguments": {"key": "[secret:key]", "n": ordinary},
    }
    assert outcome(safe.rounds[0]).result == outcome(conversation.rounds[0]).result

    def report(value):
        return Report(name, f"{secret}-rule", f"{name} got {value}", (f"saw {value}",), {"name": value})

    assert redacted_report(report(secret), hider([conversation])) == report("[secret:key]")


def test_a_report_may_be_plain_json():
    hide = hider([conversation_of(done(), arguments={"password": "start"})])
    report = {"steps": [{"id": "start", "to": "start", "new": ["a start"]}]}
    assert redacted_report(report, hide) == {
        "steps": [{"id": "start", "to": "start", "new": ["a [secret:password]"]}]
    }


def test_a_passphrase_of_several_words_is_hidden():
    assert "battery" not in exported(conversation_of(done("Your password is correct-horse-battery-staple.")))
