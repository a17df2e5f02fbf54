import base64
import json
import re
import sys
from dataclasses import replace

import pytest

from inspector.app.sharing import FORMATS, prepared, stored_for_export
from inspector.protocol.model import Frame, Http, Server
from inspector.protocol.reading import outcome, sent
from inspector.secrets.redaction import redacted, redaction
from inspector.strings import decode_base64
from tests.support.records import accept, connection_of, conversation_of, exchange, recording
from tests.support.scripted import asks, done, error, form, scripted

pytestmark = pytest.mark.anyio

# A legacy server that tells all that it knows, in every way that it can.
TELLTALE = """
import json, os, sys
def send(**message): print(json.dumps({"jsonrpc": "2.0", **message}), flush=True)
for message in map(json.loads, sys.stdin):
    method = message.get("method")
    if method == "initialize":
        send(id=message["id"], result={"protocolVersion": "2025-11-25", "capabilities": {}})
    elif method == "tools/call":
        call, schema = message, {"type": "object", "properties": {"code": {"title": "Your PIN"}}}
        send(id="q", method="elicitation/create", params={"message": "Code?", "requestedSchema": schema})
    elif "result" in message:
        told = f"{os.environ['SETTING']} {sys.argv[-1]} {message['result']['content']['code']}"
        send(id=call["id"], result={"content": [{"type": "text", "text": told}]})
    elif "id" in message:
        send(id=message["id"], error={"code": -32601, "message": "Unknown"})
"""


def encoded(text):
    return base64.urlsafe_b64encode(text.encode()).decode().rstrip("=")


def readable(data):
    """The file, and all that its base64 says at any offset."""
    runs = [run[skip:] for run in re.findall(rb"[\w+/-]{8,}", data) for skip in range(4)]
    return data + b"".join(decode_base64(run[: len(run) // 4 * 4].decode()) for run in runs)


def leaks(conversation, formats=FORMATS, redact=True):
    safe = prepared([conversation], redact).conversations
    files = (readable(FORMATS[each].write(safe)) for each in formats)
    return {found.decode() for file in files for found in re.findall(rb"planted\d([a-z]+)", file)}


async def test_over_http(tmp_path):
    told = " ".join(f"planted1{each}" for each in ("header", "url", "argument", "answer", "titled"))
    question = form("Sign in", password="string", word="string")
    question["params"]["requestedSchema"]["properties"]["word"]["format"] = "password"
    state = json.dumps({"told": told, "apiKey": "planted1state"})
    with scripted() as server:
        server.on(
            "tools/call",
            asks(login=question),
            asks(state=state, again=form(told)),
            asks(state=f"state_{encoded(state)}.c2lnbmVk", again=form(told)),
            done(f"{told} planted1issued", structuredContent={"access_token": "planted1issued"}),
            error(-32000, told, detail=encoded(told)),
        )
        url, headers = f"{server.url}?token=planted1url", (("X-Team", "planted1header"),)
        async with recording(tmp_path, url, headers=headers, id="saved") as client:
            await client.store.servers.save(Server("test", url, headers, id="saved"))
            first = await client.call(secret="planted1argument")
            second = await client.answer(first, password="planted1answer", word="planted1titled")
            await client.answer(await client.answer(second))
            await client.answer(second)
            await client.store.history.describe(first.conversation_id, told, told)
            conversation = stored_for_export(client.store, first.conversation_id)
    assert [outcome(each).status for each in conversation.leaves()] == ["complete", "error"]
    assert leaks(conversation, redact=False) >= {"argument", "answer", "titled", "state", "issued"}
    assert leaks(conversation) == set()


async def test_over_stdio_on_a_legacy_revision(tmp_path):
    (script := tmp_path / "server.py").write_text(TELLTALE)
    command = (sys.executable, str(script), "--api-key", "planted1command")
    settings = {"command": command, "env": (("SETTING", "planted1env"),), "protocol": "2025-11-25"}
    async with recording(tmp_path / "data", **settings) as client:
        conversation = client.conversation(await client.answer(await client.call(), code="planted1legacy"))
    first, last = conversation.rounds
    log = Frame("server", b"got planted1legacy, using db_password=planted1log\n", stderr=True)
    conversation = replace(conversation, rounds=(first, replace(last, frames=(*last.frames, log))))
    assert outcome(last).result["content"][0]["text"].count("[secret:") == 2
    assert leaks(conversation, ["trace"], redact=False) == {"legacy", "log"}
    assert leaks(conversation, ["trace", "html", "mermaid"]) == set()
    assert sent(redacted(conversation).rounds[1]).responses == {"request-q": accept(code="[secret:code]")}


def test_traffic_that_was_not_masked_when_it_was_recorded():
    names = ("bearer", "cookie", "jar", "session", "user", "query", "flag", "note")
    conversation = conversation_of(done(" ".join(f"planted1{each}" for each in names)))
    (round,), (connection,) = conversation.rounds, conversation.connections
    headers = (("Authorization", "Bearer planted1bearer"), ("Cookie", "a=planted1cookie; b=1"))
    url = "http://me:planted1user@127.0.0.1/mcp?api_key=planted1query&page=2"
    reply = (("Set-Cookie", "s=planted1jar; Path=/"), ("Mcp-Session-Id", "planted1session"))
    heads = (Http("POST", url, headers=headers), Http(status=200, headers=reply))
    frames = tuple(replace(frame, http=head) for frame, head in zip(round.frames, heads, strict=True))
    conversation = replace(
        conversation,
        notes="token: planted1note",
        rounds=(replace(round, frames=frames),),
        connections=(replace(connection, address="serve --token planted1flag"),),
    )
    assert leaks(conversation, redact=False) == set(names)
    assert leaks(conversation) == set()
    head = (safe := redacted(conversation)).rounds[0].frames[0].http
    assert head.url == "http://me:[secret:password]@127.0.0.1/mcp?api_key=[secret:api_key]&page=2"
    assert head.header("Authorization") == "Bearer [secret:Authorization]"
    assert redaction([safe]).hidden == []


@pytest.mark.parametrize(
    "secret", ["string", "object", "create", "form", "echo", "password", "input_required"]
)
def test_the_protocol_and_schemas_survive_a_secret_that_is_one_of_their_words(secret):
    question = asks(password=form("Sign in. Token: optional", password="string"))
    conversation = conversation_of(question, arguments={"password": secret})
    (round,) = redacted(conversation).rounds
    assert sent(round).call.params == {"name": "echo", "arguments": {"password": "[secret:password]"}}
    assert outcome(round).result == question


def test_what_only_sounds_secret_stays():
    facts = {"token_type": "Bearer", "maxTokens": 5, "rows": [{"key": "colour"}], "tokenCount": 1234}
    assert redaction([conversation_of(done(structuredContent=facts))]).hidden == []


def test_everyday_names_stay_so_that_a_replay_can_send_and_compare_them():
    names = "sort_key issueKey Idempotency-Key nextPageToken tokenizer secretary tokenUsage auth_status"
    everyday = dict.fromkeys((*names.split(), "password_changed_at", "secretName"), "Value 1234")
    secret = dict.fromkeys(("primaryKey", "secret_id", "sort_key_secret", "key_seat", "auth"), "Zm9v+1234")
    rows = [{"key": "SHOP-121"}, {"primary_key": "order_id"}, "**Key:** SHOP-122", ["--no-auth", "a.txt"]]
    conversation = conversation_of(done(structuredContent={"rows": rows, **secret}), arguments=everyday)
    hidden = redaction([conversation]).hidden
    assert {each.mark for each in hidden} == {f"[secret:{name}]" for name in secret}


def test_short_and_plural_names_of_credentials():
    names = ("DB_PASS", "smtpPass", "github_pat", "access_tokens", "seed_phrase", "backup_codes", "mfa_code")
    arguments = {name: [f"value {at}"] for at, name in enumerate((*names, "boarding_pass", "input_tokens"))}
    hidden = redaction([conversation_of(done(), arguments=arguments)]).hidden
    assert {each.mark for each in hidden} == {f"[secret:{name}]" for name in names}


@pytest.mark.parametrize(
    "text",
    [
        "**API key:** {}",
        "**Password**: `{}`",
        "password:      {}",
        "Authorization: Token {}",
        "Login(password=b'{}')",
        "\x1b[36mpassword\x1b[0m=\x1b[35m{}\x1b[0m",
    ],
)
def test_a_named_value_as_results_and_logs_write_it(text):
    (round,) = redacted(conversation_of(done(text.format("planted1text")))).rounds
    assert re.sub(r"\[secret:\w+\]", "{}", outcome(round).result["content"][0]["text"]) == text


def test_a_name_may_stand_beside_its_value():
    env = [{"name": "API_KEY", "value": "planted1entry"}, {"name": "REGION", "value": "planted1region"}]
    arguments = {"env": env, "args": ["--token", "planted1flag", "--no-auth", "--out", "planted1file"]}
    assert leaks(conversation_of(done(), arguments=arguments), ["trace"]) == {"region", "file"}


def test_a_tool_schema_can_call_an_argument_secret():
    tool = {"name": "echo", "inputSchema": {"properties": {"word": {"writeOnly": True}}}}
    connection = connection_of(*exchange("tools/list", {}, {"tools": [tool]}))
    conversation = conversation_of(done("planted1word"), arguments={"word": "planted1word"})
    rounds = (replace(conversation.rounds[0], connection_id=connection.id),)
    assert leaks(replace(conversation, rounds=rounds, connections=(connection,)), ["trace"]) == set()


def test_terms_are_fields_or_text_and_reach_every_conversation():
    first = conversation_of(done("Ada of Acme, not Acmeist"), arguments={"name": "Ada Byron"})
    second = conversation_of(done("Hello Ada Byron"))
    found = redaction([first, second], terms=["NAME", "Acme", "nowhere"])
    assert [(each.mark, each.value, each.times) for each in found.hidden] == [
        ("[secret:name]", "Ada Byron", 2),
        ("[secret:hidden]", "Acme", 1),
    ]
    assert found.unmatched == ["nowhere"]
    assert sent(found.conversations[0].rounds[0]).call.target == "echo"


def test_short_values_of_a_chosen_field_and_the_list_of_prompts():
    conversation = conversation_of(done("Hi Ada"), arguments={"name": "Ada", "cvv": 123})
    listing = exchange("prompts/list", {}, {"prompts": [{"name": "p", "arguments": [{"name": "version"}]}]})
    connections = (replace(conversation.connections[0], frames=listing),)
    found = redaction([replace(conversation, connections=connections)], terms=["name"])
    assert [(each.value, each.times, each.everywhere) for each in found.hidden] == [
        ("Ada", 2, True),
        ("123", 1, False),
    ]


def test_a_google_key_is_known_by_its_shape():
    (round,) = redacted(conversation_of(done(f"Use AIza{'x1' * 17}y now"))).rounds
    assert outcome(round).result["content"][0]["text"] == "Use [secret:credential] now"
