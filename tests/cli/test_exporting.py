import json
from dataclasses import replace

import pytest

from inspector.app.sharing import export_trace
from inspector.files.foreign.reading import read_recording
from tests.support.records import conversation_of
from tests.support.scripted import asks, done, form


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


def test_markdown_has_each_branch_and_keeps_outside_text_as_text(mrtr, forked, tmp_path):
    mrtr("export", forked.id, "-o", file := tmp_path / "x.md")
    assert '**Call:** `echo {"who":"Ada L"}`' in file.read_text()
    assert "## Branch 2, after round 1 of branch 1\n\n### Round 2: input required" in file.read_text()
    (tmp_path / "odd.json").write_bytes(export_trace([conversation_of(done("```\n![x](y)"), name="a`<b>")]))
    written = mrtr("export", tmp_path / "odd.json", "--format", "markdown").stdout
    assert "# `` a`<b> ``" in written
    assert "````text\n```\n![x](y)\n````" in written


def test_an_unknown_suffix_is_named(mrtr, forked, tmp_path):
    file = tmp_path / "x.pdf"
    assert "“.pdf”" in mrtr("export", forked.id, "-o", file, code=2).stderr
    assert not file.exists()
    mrtr("export", forked.id, "-o", file, "--format", "trace")
    assert read_recording("x", file.read_bytes())[0].id == forked.id


@pytest.mark.parametrize(("suffix", "kind"), [("html", "HTML"), ("md", "Markdown"), ("mmd", "Mermaid")])
def test_an_export_for_reading_says_what_to_import(mrtr, forked, tmp_path, suffix, kind):
    mrtr("export", forked.id, "-o", file := tmp_path / f"x.{suffix}")
    refusal = mrtr("import", file, code=2).stderr
    assert kind in refusal
    assert "cannot be imported. Export the conversation as a trace" in refusal


def test_a_refused_question_shows_its_error(mrtr, tmp_path):
    messages = [
        {"id": 6, "method": "tools/call", "params": {"name": "remove"}},
        {"id": 0, **form("Sure?")},
        {"id": 0, "error": {"code": -32601, "message": "Method not found"}},
        {"id": 6, "result": {"content": []}},
    ]
    (log := tmp_path / "a.log").write_text(
        "\n".join(json.dumps({"jsonrpc": "2.0", **each}) for each in messages)
    )
    assert "refused     request-0: −32601 Method not found" in mrtr("show", log).stdout
    for format in ("html", "markdown", "mermaid"):
        assert "32601 Method not found" in mrtr("export", log, "--format", format).stdout


def test_diff_and_history_hide_what_an_export_hides(mrtr, tmp_path):
    for number in (1, 2):
        made = conversation_of(done(), arguments={"db": {"password": f"planted{number}"}})
        named = replace(made, name=f"try planted{number}")
        (tmp_path / f"{number}.json").write_bytes(export_trace([named], redact=False))
    mrtr("import", *(files := (tmp_path / "1.json", tmp_path / "2.json")))
    shown = mrtr("diff", *files, code=1).stdout
    assert '- "[secret:password]"\n      + "[secret:password.2]"' in shown
    others = (mrtr("diff", *files, "--json", code=1), mrtr("history"), mrtr("history", "--json"))
    assert "planted" not in shown + "".join(result.stdout for result in others)
