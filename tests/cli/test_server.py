import json

import pytest

from tests.support.processes import raw_stdio


def test_a_command_gets_its_environment_and_folder(mrtr, tmp_path):
    flags = ("--args", '{"variable": "MODE"}', "--env", "MODE=a=b", "--cwd", tmp_path)
    where = json.loads(mrtr("call", "where", *flags, "--", *raw_stdio(), "--json").stdout)
    assert (where["value"], where["cwd"]) == ("a=b", str(tmp_path))


def test_legacy_rounds_are_reported_like_native_ones(mrtr):
    flags = ("--set", "name=Ada", "--protocol", "2025-06-18", "--json")
    result = mrtr("call", "wizard", *flags, "--", *raw_stdio("legacy"), code=1)
    report = json.loads(result.stdout)
    assert (report["status"], report["protocol"]) == ("input_required", "2025-06-18")
    assert report["rounds"][1]["inputResponses"]["request-1"]["content"] == {"name": "Ada"}
    assert report["rounds"][1]["inputRequests"]["request-2"]["params"]["message"] == "Your age?"
    assert "raw_stdio.py legacy  2025-06-18 · stdio · legacy, stateful  You pinned" in result.stderr


def test_a_crash_is_exit_3_with_the_servers_last_words(mrtr):
    assert "the widget is missing" in mrtr("call", "crash", "--", *raw_stdio(), code=3).stderr


@pytest.mark.parametrize(
    ("flags", "said"),
    [
        (("--",), "-- COMMAND"),
        (("-t", "playground", "--", "true"), "Name the server once"),
        (("-H", "A: b", "--", "true"), "use --env"),
        (("-t", "playground", "--env", "A=b"), "use -H"),
        (("--env", "A", "--", "true"), "NAME=VALUE"),
    ],
)
def test_settings_that_do_not_fit_are_wrong_usage(mrtr, flags, said):
    assert said in mrtr("list", *flags, code=2).stderr
