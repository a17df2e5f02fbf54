import asyncio
import json

import pytest

from inspector.files.foreign.reading import read_recording
from inspector.files.traces.files import write_trace
from tests.support.foreign import call, every_kind, lines, result, rpc, sample
from tests.support.records import accept, recording
from tests.support.scripted import form

KINDS = every_kind() | {"trace": write_trace(read_recording("a", sample("network")))}


def imported(mrtr, path, data):
    path.write_bytes(data)
    return [
        (each["id"], each["new"])
        for each in json.loads(mrtr("import", path, "--json").stdout)["conversations"]
    ]


@pytest.mark.parametrize("kind", KINDS)
def test_a_file_saved_another_way_makes_no_duplicate(mrtr, tmp_path, kind):
    ((first, new),) = imported(mrtr, tmp_path / "first", KINDS[kind])
    assert new
    parts = KINDS[kind].splitlines() if kind == "lines" else [KINDS[kind]]
    text = "\n".join(json.dumps(json.loads(each), indent=4, sort_keys=True) for each in parts)
    for encoding in ("utf-8", "utf-8-sig", "utf-16", "utf-16-be"):
        assert imported(mrtr, tmp_path / encoding, text.replace("\n", "\r\n").encode(encoding)) == [
            (first, False)
        ]


def test_a_log_that_has_grown_adds_only_its_new_calls(mrtr, tmp_path):
    start = KINDS["lines"]
    ((first, _),) = imported(mrtr, tmp_path / "log", start)
    old, new = imported(mrtr, tmp_path / "log", start + lines([call(2), result(2, "Again")]))
    assert (old, new[1]) == ((first, False), True)


def test_one_cut_off_file_keeps_all_out(mrtr, tmp_path):
    (tmp_path / "cut").write_bytes(KINDS["har"][:-30])
    (tmp_path / "whole").write_bytes(KINDS["har"])
    assert "is cut off" in mrtr("import", tmp_path / "whole", tmp_path / "cut", code=2).output
    assert "Nothing is stored" in mrtr("history").output


@pytest.mark.parametrize("revision", ["2026-07-28", "2025-11-25"])
def test_a_har_export_comes_back_with_the_same_rounds(mrtr, tmp_path, sdk_wizard_url, revision):
    async def record():
        async with recording(tmp_path, sdk_wizard_url, protocol=revision) as client:
            first = await client.call("resolve_wizard")
            return client.conversation(await client.answer(await client.answer(first, name="Ada"), age=36))

    ((stored, _),) = imported(mrtr, tmp_path / "first", write_trace([asyncio.run(record())]))
    mrtr("export", stored, "--format", "har", "-o", tmp_path / "again.har")

    def rounds(trace):
        (shown,) = json.loads(mrtr("show", trace, "--json").stdout)["conversations"]
        return [each | {"id": "", "parent": ""} for each in shown["rounds"]]

    assert rounds(tmp_path / "again.har") == rounds(stored)
    assert [each["status"] for each in rounds(stored)] == ["input_required", "input_required", "complete"]


def test_show_marks_guesses_and_takes_one_branch(mrtr, tmp_path):
    asking = {"resultType": "input_required", "inputRequests": {"q": form("Name?")}, "requestState": "s"}
    log = [call(1), rpc(1, result=asking)]
    for number, state in ((2, "changed"), (3, "s")):
        log += [call(number, requestState=state, inputResponses={"q": accept()}), result(number, state)]
    path = tmp_path / "calls.log"
    ((stored, _),) = imported(mrtr, path, lines(log))

    def rounds(trace):
        (shown,) = json.loads(mrtr("show", trace, "--json").stdout)["conversations"]
        return [(each["id"], each["guessed"]) for each in shown["rounds"]]

    root, guess, proved = rounds(path)
    assert (root[1], guess[1], proved[1]) == (False, True, False)
    assert mrtr("show", stored).output.count("guessed") == 1
    assert rounds(f"{stored}:{guess[0]}") == [root, guess]
    assert rounds(f"{path}:{root[0]}") == [root, proved]
    assert "has no round nope" in mrtr("show", f"{path}:nope", code=2).output
    (tmp_path / "calls.log:nope").write_bytes(KINDS["har"])
    assert len(rounds(f"{path}:nope")) == 3
