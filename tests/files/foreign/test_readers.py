import base64
import json
import random
from contextlib import suppress

import pytest

from inspector.client.configs.reading import is_config
from inspector.errors import InputError
from inspector.files.foreign.reading import read_recording
from inspector.files.traces.files import write_trace
from inspector.protocol.catalog import catalog
from inspector.protocol.reading import outcome, sent
from inspector.protocol.summary import reply_text
from inspector.replay.replay import Replay
from tests.support.foreign import (
    LEGACY,
    URL,
    call,
    entry,
    events,
    every_kind,
    har,
    legacy_entries,
    lines,
    question,
    result,
    rpc,
    sample,
)
from tests.support.records import accept, recording


def read(data):
    return read_recording("saved", data)


def assert_is_the_legacy_call(found):
    first, second, third = found.rounds
    assert [ask.message for each in (first, second) for ask in outcome(each).asks] == ["name?", "city?"]
    assert sent(second).responses == {"request-0": accept(name="Zoë")}
    assert sent(third).responses == {"request-1": accept(city="Oslo")}
    assert (reply_text(third), found.path(third)) == ("Welcome", [first, second, third])
    assert not any(each.guessed for each in found.rounds)
    assert (found.connections[0].revision, found.connections[0].client) == ("2025-06-18", "editor")


@pytest.mark.parametrize("kind", ["network", "protocol"])
def test_a_sample_export_is_one_conversation_of_four_rounds(kind):
    (found,) = read(sample(kind))
    path = found.path(found.rounds[-1])
    assert [outcome(each).status for each in path] == ["input_required"] * 3 + ["complete"]
    assert [(each.guessed, each.edits) for each in found.rounds] == [(False, ())] * 4
    assert "wizard" in repr(catalog(found.connections[0]))
    assert b"FAKE-CUSTOM-789" not in write_trace([found])


@pytest.mark.parametrize("questions_on", ["post", "get", "sse"])
def test_legacy_sessions_in_har_come_apart_though_their_ids_and_times_are_equal(questions_on):
    found = read(har(*legacy_entries(questions_on, "a"), *legacy_entries(questions_on, "b")))
    assert len({each.id for each in found}) == 2
    for each in found:
        assert_is_the_legacy_call(each)


def test_a_protocol_export_holds_the_answers_inside_the_servers_requests():
    def pair(second, seconds, request, response):
        (origin, message), (_, reply) = LEGACY[request], LEGACY[response]
        times = {"timestamp": f"2026-08-01T00:00:0{second}Z", "duration": seconds * 1000}
        return {"direction": "request", "origin": origin, "message": message, "response": reply, **times}

    newest_first = [pair(5, 1, 5, 6), pair(2, 2, 3, 4), pair(1, 6, 2, 7), pair(0, 0, 0, 1)]
    assert_is_the_legacy_call(*read(json.dumps(newest_first).encode()))


def test_har_with_a_redirect_base64_and_other_traffic():
    encoded = entry(2, call(1), url=f"{URL}/", headers={":path": "/mcp/"})
    text = base64.b64encode(events(result(1, "Hello")).encode()).decode()
    encoded["response"]["content"] = {"mimeType": "text/event-stream", "encoding": "base64", "text": text}
    moved = entry(1, call(1), status=307, answered={"Location": "/mcp/"})
    others = (
        entry(0, None, {"page": 1}),
        entry(3, {"event": "click"}),
        entry(4, rpc(1, "eth_call"), rpc(1, result=1)),
    )
    (found,) = read(har(encoded, moved, *others))
    assert ([reply_text(each) for each in found.rounds], found.connections[0].address) == (
        ["Hello"],
        f"{URL}/",
    )


@pytest.mark.parametrize("status", [200.0, "200"])
def test_a_status_in_another_spelling(status):
    (found,) = read(har(entry(0, call(1), result(1, "Hello"), status=status)))
    assert reply_text(found.rounds[0]) == "Hello"


def test_har_with_no_bodies_says_so():
    (found,) = read(har(entry(0, call(1))))
    assert "does not hold the body" in outcome(found.rounds[0]).problem


def test_credentials_are_masked_with_their_echoes_even_when_they_rotate():
    def one(number):
        token = f"planted-token-{number:04}"
        echo = result(number, f"{token} planted-query planted-cookie planted-login planted-crumb")
        url = "http://ada:planted-login@127.0.0.1/mcp?api_key=planted-query"
        headers = {"Authorization": f"Bearer {token}", "Cookie": "sid=planted-cookie", "Referer": url}
        answered = {"Set-Cookie": "next=planted-crumb; Path=/"}
        return entry(number, call(number), echo, url=url, headers=headers, answered=answered)

    found = read(har(*map(one, range(160))))
    assert len(found) == 160
    assert b"planted" not in write_trace(found)
    assert reply_text(found[0].rounds[0]).startswith("[secret:Authorization] [secret:api_key]")


@pytest.mark.parametrize(
    "line",
    [
        lambda who, text: text,
        lambda who, text: f"starting {{up}} [{{'a': 1}}]\n\n{{\"level\": 30}}\n{text}",
        lambda who, text: f"{'-->' if who == 'client' else '<--'} {text}",
        lambda who, text: f"2026-08-01T10:00:00.120Z [x] [info] Message from {who}: {text} {{ metadata: 1 }}",
        lambda who, text: json.dumps({"from": who, "ts": 1785578400, "message": json.loads(text)}),
        lambda who, text: json.dumps({"level": "debug", "msg": f"{who}: {text}"}),
        lambda who, text: json.dumps(json.loads(text), indent=2, sort_keys=True),
    ],
)
def test_logs_of_many_shapes(line):
    log = "\n".join(line(who, json.dumps(message)) for who, message in LEGACY)
    assert_is_the_legacy_call(*read(log.encode()))


@pytest.mark.parametrize(("marker", "rounds"), [("<", 1), (">", 2)])
def test_a_marker_tells_whose_error_it_is_when_both_sides_use_the_id(marker, rounds):
    log = (">", call(1)), ("<", question(1, "name")), (marker, rpc(1, error={"code": -1, "message": "No"}))
    (found,) = read("\n".join(f"{lead} {json.dumps(message)}" for lead, message in log).encode())
    assert len(found.rounds) == rounds


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (every_kind()["lines"][:-9] + b"\n" + lines([call(9)]), "saved, line 8: the message is cut off"),
        (sample("protocol")[:-900], r"saved is cut off .* line \d+"),
        (sample("protocol")[1:].replace(b'"duration"', b"duration"), r"saved.* cut off .* line \d+"),
        (every_kind()["har"][:-30], r"saved is cut off .* line \d+"),
        (har(entry(0, call(1)), {}), "saved, at /log/entries/1/request: expected an object"),
        (har(entry(0, call(1)) | {"startedDateTime": "1/8/2026"}), "0/startedDateTime: expected a time"),
        (b"// saved\n" + sample("protocol"), "saved is cut off or is not JSON.* line 1"),
        (har().replace(b"1.2", b"2.0"), "saved, at /log/version: .* newer"),
        (har(entry(0, None, {})), "saved has no call in it"),
        (lines([rpc(1, "tools/list")]), "saved has no call in it"),
        (b'{"name": "left-pad"}', "saved is not a trace file.*Nor is it HAR"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_refusals_name_the_file_and_the_place(data, message):
    with pytest.raises(InputError, match=message):
        read(data)


@pytest.mark.parametrize("cut", [b'{"js', b"--> {", lines([call(9)])[:-9]])
def test_a_log_whose_last_line_is_cut_is_read_with_a_note(cut):
    *whole, last = read(every_kind()["lines"])
    *earlier, noted = read(every_kind()["lines"] + cut)
    assert [found.id for found in earlier] == [found.id for found in whole]
    assert [round.frames for round in noted.rounds] == [round.frames for round in last.rounds]
    assert noted.notes == "The log is cut off in the message on line 9, so that message was left out."


def test_a_log_that_quotes_a_config_is_no_config():
    assert not is_config("a.log", lines([call(1), rpc(1, result={"servers": {"a": {"command": "x"}}})]))
    assert is_config("a.json", json.dumps({"mcpServers": {"a": {"command": json.dumps(call(1))}}}).encode())


def mangled(data, chance):
    if chance.random() < 0.3:
        at = chance.randrange(len(data))
        return (
            data[:at]
            + chance.choice([b"", b"{", b'"', b"\xff", b"\n"])
            + data[at + chance.choice([1, 40, 10**6]) :]
        )
    odd = [None, True, -1, 1e300, 10**400, "", "\ud800", "http://[", "9999-12-31T23:59:59-23:00", [], [1], {}]

    def change(value):
        if chance.random() < 0.01:
            return chance.choice(odd)
        if isinstance(value, str) and value.startswith('{"'):
            return json.dumps(change(json.loads(value)))
        if isinstance(value, dict):
            return {key: change(each) for key, each in value.items() if chance.random() > 0.005}
        return [change(each) for each in value] if isinstance(value, list) else value

    if data.startswith(b'{"jsonrpc"'):
        return "\n".join(json.dumps(change(json.loads(each))) for each in data.splitlines()).encode()
    return json.dumps(change(json.loads(data))).encode()


@pytest.mark.parametrize("kind", every_kind())
def test_a_mangled_file_is_refused_or_gives_what_a_trace_can_hold(kind):
    data, readable = every_kind()[kind], 0
    for seed in range(80):
        found = []
        with suppress(InputError):
            found = read(mangled(data, random.Random(seed)))
        if found:
            readable += 1
            assert len(read_recording("again", write_trace(found))) == len(found)
    assert 0 < readable < 80


@pytest.mark.anyio
async def test_an_imported_log_replays_against_a_server(sdk_wizard_url, tmp_path):
    async with recording(tmp_path, sdk_wizard_url) as client:
        last = await client.answer(await client.answer(await client.call("wizard"), name="Ada"), age=36)
        frames = [frame for round in client.conversation(last).rounds for frame in round.frames]
        (imported,) = read(lines(frame.message for frame in frames if frame.message))
        replayed = await Replay(client.store, imported).branch(client.session, *imported.branches())
    assert (replayed.status, len(replayed.live.rounds)) == ("passed", 3)
    assert reply_text(replayed.live.leaf) == reply_text(last)
