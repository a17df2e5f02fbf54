import json

import inspector
from tests.support.scripted import done, scripted


def test_three_rounds_over_http_take_under_200_lines(sdk_wizard_url, tmp_path):
    with inspector.connect(sdk_wizard_url) as server:
        last = server.call("wizard").accept(name="Ada").accept(age=36)
        trace = last.conversation.save(tmp_path / "wizard.mrtr.json")
    assert len(trace.read_text().splitlines()) < 200


def test_a_file_holds_the_tools_that_it_calls_once(mrtr, tmp_path):
    with scripted([f"tool{number}" for number in range(500)], prompts=[{"name": "unused"}]) as server:
        server.on("tools/call", done())
        ids = [
            json.loads(mrtr("call", name, "-t", server.url, "--json").stdout)["id"]
            for name in ("tool7", "tool9")
        ]
    mrtr("export", *reversed(ids), "-o", trace := tmp_path / "two.mrtr.json")
    assert mrtr("show", trace).stdout.startswith("tool7"), "They are shown in the order of a replay."
    text = trace.read_text()
    assert [text.count(word) for word in ('"inputSchema"', "supportedVersions", "unused")] == [2, 1, 0]
    assert [each["new"] for each in json.loads(mrtr("import", trace, "--json").stdout)["conversations"]] == [
        False
    ] * 2
    alone = mrtr("export", f"{trace}:{ids[1]}").stdout
    assert (alone.count('"inputSchema"'), "tool7" in alone) == (1, False)
    # A reader of version 1 would lint the second call without its definition.
    assert [json.loads(each)["version"] for each in (text, alone)] == [2, 1]
    assert mrtr("export", ids[0], "--whole-lists").stdout.count('"inputSchema"') == 500
