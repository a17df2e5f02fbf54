from dataclasses import replace

import pytest

from inspector.app.exporting import export_trace
from inspector.files.foreign.reading import read_recording
from tests.support.records import conversation_of
from tests.support.scripted import asks, done


@pytest.fixture
def forked(mrtr, tmp_path):
    line = conversation_of(asks(state="a"), asks(state="b"), done("Hi Ada"), arguments={"who": "Ada L"})
    tree = replace(line, rounds=(*line.rounds, replace(line.rounds[1], id="other")))
    (tmp_path / "in.json").write_bytes(export_trace([tree]))
    mrtr("import", tmp_path / "in.json")
    return tree


@pytest.mark.parametrize("stored", [True, False])
def test_the_branch_through_a_round(mrtr, forked, tmp_path, stored):
    trace = forked.id if stored else tmp_path / "in.json"

    def exported(*rounds):
        (back,) = read_recording("out", mrtr("export", *(f"{trace}:{each}" for each in rounds)).stdout_bytes)
        return [each.id for each in back.rounds]

    ids = [each.id for each in forked.rounds]
    assert exported(ids[1]) == ids[:3]
    assert exported("other") == [ids[0], "other"]
    assert exported("other", ids[2]) == ids
    assert "has no round nope" in mrtr("export", f"{trace}:nope", code=2).stderr


def test_a_copy_goes_once_and_another_version_is_refused(mrtr, forked, tmp_path):
    file, other = tmp_path / "in.json", tmp_path / "other.json"
    other.write_bytes(file.read_bytes())
    assert mrtr("export", file, other, forked.id).stdout == mrtr("export", file).stdout
    other.write_bytes(file.read_bytes().replace(b"Hi Ada", b"Bye"))
    assert "different versions" in mrtr("export", file, other, code=2).stderr
    assert "id is missing" in mrtr("export", f"{forked.id}:", code=2).stderr


def test_formats_and_more_to_hide(mrtr, forked, tmp_path):
    said = mrtr("export", forked.id, "-o", tmp_path / "r.HTML", "--redact", "who", "--redact", "typo").stderr
    assert "hiding [secret:who]" in said and "number 2 matches no field" in said
    page = (tmp_path / "r.HTML").read_text()
    assert "<!doctype html>" in page and "Ada L" not in page
    assert mrtr("export", forked.id, "--format", "mermaid").stdout.startswith("sequenceDiagram")
    assert "HAR holds HTTP" in mrtr("export", forked.id, "-o", tmp_path / "r.har", code=2).stderr
    assert not (tmp_path / "r.har").exists()
    assert "together" in mrtr("export", forked.id, "--redact", "who", "--no-redact", code=2).stderr
