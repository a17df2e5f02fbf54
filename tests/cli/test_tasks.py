import json
import signal

from tests.support.commands import on_a_terminal
from tests.support.scripted import form, scripted
from tests.support.tasks import asking, script

NAME = form("Name?", name="string")


def test_a_task_in_every_command(mrtr, playground_url, tmp_path):
    target, trace = ("-t", playground_url), tmp_path / "task.json"
    wizard = ("task_wizard", *target, "--args", '{"seconds": 0}')
    called = mrtr("call", *wizard, "--set", "name=Ada", "--set", "age=36", "--json", "--save", trace)
    report = json.loads(called.stdout)
    assert "input_required  Waiting for you" in called.stderr
    assert [list(each.get("inputRequests", ())) for each in report["rounds"]] == [["name"], ["age"], []]
    assert (report["findings"], report["rounds"][-1]["task"]["status"]) == ([], "completed")
    assert "completed · 1 poll" in mrtr("show", trace).stdout
    mrtr("replay", trace, *target)
    for name in ("task.html", "task.mmd", "task.har"):
        mrtr("export", report["id"], "-o", tmp_path / name)
        assert report["rounds"][0]["task"]["taskId"] in (tmp_path / name).read_text()
    mrtr("lint", tmp_path / "task.har")
    checked = json.loads(mrtr("check", *wizard, "--yes", "--strict", "--budget", 12, "--json").stdout)
    verdicts = {tried["try"]: tried["verdict"] for tried in checked["checks"][0]["tries"]}
    assert (checked["findings"], verdicts["decline"], verdicts["cancel"]) == ([], "passed", "passed")


def test_ctrl_c_at_a_prompt_cancels_the_task(mrtr):
    with scripted() as server:
        script(server, asking(k=NAME))
        with on_a_terminal("call", "echo", "-t", server.url) as (process, reply):
            reply("[accept]: ", "")
            process.send_signal(signal.SIGINT)
            assert process.wait() == 130
        assert len(server.received("tasks/cancel")) == 1
    assert "cancelled" in mrtr("history").stdout
