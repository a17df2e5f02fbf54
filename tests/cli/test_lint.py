import json
from dataclasses import replace

import pytest

from inspector.files.traces.files import write_trace
from tests.lint.cases import NO_CHANNEL
from tests.lint.recordings import call, field, listed
from tests.support.scripted import asks, done, tool


@pytest.fixture
def trace(tmp_path):
    def write(conversation, name="a"):
        path = tmp_path / f"{name}.mrtr.json"
        path.write_bytes(write_trace([conversation]))
        return path

    return write


@pytest.mark.parametrize(
    ("conversation", "code", "strict_code", "summary"),
    [
        (call(done()), 0, 0, "No findings in 1 round."),
        (call(NO_CHANNEL), 0, 0, "0 errors, 0 warnings, 1 info in 1 round."),
        (field("string", "password"), 0, 1, "0 errors, 1 warning, 0 info in 1 round."),
        (call(asks(1), asks(2)), 1, 1, "2 errors, 0 warnings, 0 info in 2 rounds."),
    ],
)
def test_exit_codes(mrtr, trace, conversation, code, strict_code, summary):
    assert mrtr("lint", trace(conversation), code=code).stdout.splitlines()[-1] == summary
    mrtr("lint", trace(conversation), "--strict", "--json", code=strict_code)


def test_a_repeated_finding_is_explained_once(mrtr, trace):
    conversation = call(asks(1), asks(2))
    said = mrtr("lint", trace(conversation), code=1).stdout
    assert (
        f"error state-not-string  round 1 ({conversation.rounds[0].id}) and 1 more  /result/requestState"
        in said
    )
    assert said.count("Serialize the state") == said.count("mrtr#inputrequiredresult") == 1


def test_json_for_a_folder(mrtr, trace, tmp_path):
    faulty, sound = call(asks("s"), asks(1)), call(done())
    twice = replace(listed({"tools": [tool("t")] * 2}), id=sound.connections[0].id)
    paths = trace(faulty), trace(replace(sound, connections=(twice,)), "b")
    found = json.loads(mrtr("lint", tmp_path, "--json", code=1).stdout)["findings"]
    assert [
        (each["rule"], each["severity"], each["round"], each["roundId"], each["trace"]) for each in found
    ] == [
        ("state-not-string", "error", 2, faulty.rounds[1].id, str(paths[0])),
        ("tool-name-repeated", "warning", None, None, str(paths[1])),
    ]


def test_a_stored_id(mrtr, playground_url):
    stored = json.loads(mrtr("call", "wizard", "-t", playground_url, "--json", code=1).stdout)["id"]
    assert mrtr("lint", stored, "--strict").stdout == "No findings in 1 round.\n"


def test_an_unusable_file(mrtr, tmp_path):
    assert "gone.json" in mrtr("lint", tmp_path / "gone.json", code=2).stderr
