"""Logs as clients write them: several servers, echoes, shortened messages, no handshake."""

import json

import pytest

from inspector.app.sharing import export_trace
from inspector.errors import InputError
from inspector.files.foreign.reading import read_recording
from inspector.protocol.reading import outcome
from inspector.protocol.summary import reply_text
from tests.support.records import conversation_of
from tests.support.scripted import done


def request(id, method, **params):
    return json.dumps({"method": method, "params": params, "jsonrpc": "2.0", "id": id})


def response(id, **result):
    return json.dumps({"jsonrpc": "2.0", "id": id, "result": result})


def call(name, id=1):
    return request(id, "tools/call", name=name, arguments={})


def said(text, id=1):
    return response(id, content=[{"type": "text", "text": text}])


def greeting(name):
    hello = response(0, protocolVersion="2025-11-25", capabilities={}, serverInfo={"name": name})
    return [(name, request(0, "initialize", protocolVersion="2025-11-25")), (name, hello)]


def desktop(server, message):
    sender = "client" if '"method"' in message else "server"
    return (
        f"2026-11-03T10:00:00Z [{server}] [info] Message from {sender}: {message} {{ metadata: undefined }}"
    )


def record(server, message):
    return json.dumps({"level": "info", "server": server, "message": message})


def read(lines):
    return read_recording("the.log", "\n".join(lines).encode())


def results(lines):
    return {c.name: (c.connections[0].server_name, reply_text(c.rounds[-1])) for c in read(lines)}


CALLS = [("sky", call("forecast")), ("bank", call("balance")), ("sky", said("Sunny")), ("bank", said("40"))]


@pytest.mark.parametrize("line", [desktop, record, "{}  | {}".format])
def test_two_servers_keep_their_results(line):
    both = [pair for pairs in zip(greeting("sky"), greeting("bank"), strict=True) for pair in pairs]
    found = results(line(*each) for each in (*both, *CALLS))
    assert found == {"forecast": ("sky", "Sunny"), "balance": ("bank", "40")}
    found = results(line(*each) for each in CALLS)
    assert found == {"forecast": ("imported", "Sunny"), "balance": ("imported", "40")}


def test_two_servers_with_nothing_to_tell_them_apart_are_refused():
    with pytest.raises(InputError, match="line 3: two requests with the id 1 are open"):
        read(message for _, message in CALLS)


def test_colours_do_not_part_a_log():
    lines = [desktop(*each) for each in CALLS]
    assert results([f"\x1b[32m{lines[0]}", *lines[1:]])["forecast"] == ("imported", "Sunny")


def test_threads_are_not_servers():
    calls = [("worker-a", call("one")), ("worker-a", said("1")), ("worker-b", call("two", 2))]
    lines = [desktop(*each) for each in (*greeting("notes"), *calls, ("worker-b", said("2", 2)))]
    assert results(lines) == {"one": ("notes", "1"), "two": ("notes", "2")}


def test_what_is_logged_twice_counts_once_and_what_is_sent_twice_counts_twice():
    once = [desktop("notes", call("count")), f"DEBUG got {call('count')}", f"DEBUG sending {said('12')}"]
    once.append(desktop("notes", said("12")))
    assert [reply_text(each.rounds[0]) for each in read(once)] == ["12"]
    assert [reply_text(each.rounds[0]) for each in read(once * 2)] == ["12", "12"]


def test_a_shortened_list_leaves_the_call_whole():
    cut = '{"jsonrpc":"2.0","id":5,"result":{"tools":[{"name":"count","de[523 chars truncated]pe":"x"}}]}}'
    messages = (request(5, "tools/list"), call("count"), cut, said("12"))
    (conversation,) = read(desktop("notes", each) for each in messages)
    assert (len(conversation.rounds[0].frames), reply_text(conversation.rounds[0])) == (2, "12")
    assert conversation.notes.startswith(f"The log shortened the message on line 3: {cut}")


def test_a_shortened_reply_ends_its_round_and_blames_nobody(mrtr, tmp_path):
    cut = '{"jsonrpc":"2.0","id":1,"result":{"content":[{"ty[523 chars truncated]more"}]}}'
    lines = [desktop("notes", each) for each in (call("count"), cut)]
    assert outcome(read(lines)[0].rounds[0]).status == "failed"
    (log := tmp_path / "the.log").write_text("\n".join(lines))
    assert "The log shortened the message on line 2" in mrtr("show", log).stdout
    assert json.loads(mrtr("lint", log, "--json").stdout)["findings"] == []


def test_a_call_that_names_no_revision_is_legacy(mrtr, tmp_path):
    (log := tmp_path / "the.log").write_text(f"{call('count')}\n{said('12')}")
    assert json.loads(mrtr("show", log, "--json").stdout)["conversations"][0]["protocol"] == "2025-11-25"
    assert json.loads(mrtr("lint", log, "--json").stdout)["findings"] == []


def test_a_pasted_trace_opens_or_names_the_character_that_breaks_it():
    trace = export_trace([conversation_of(done("Hello"))]).decode()
    assert reply_text(read(["", "```json", trace, "```"])[0].rounds[0]) == "Hello"
    with pytest.raises(InputError, match=r"no-break space \(U\+00A0\) on line 2, column 1"):
        read([trace.replace("\n ", "\n\u00a0", 1)])
