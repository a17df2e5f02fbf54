"""The JUnit writer."""

from xml.etree.ElementTree import fromstring

import pytest

from inspector.cli.reports import Case, junit_xml
from tests.support.scripted import error, scripted


def test_no_two_tests_of_a_suite_share_a_name():
    cases = [Case("a", name, "passed") for name in ("x", "x #2", "x", "x")] + [Case("b", "x", "passed")]
    names = [each.get("name") for each in fromstring(junit_xml("all", cases)).iter("testcase")]
    assert names == ["x", "x #2", "x #3", "x #4", "x"]


@pytest.mark.parametrize("command", ["check", "explore"])
def test_a_secret_answer_stays_out_of_the_report(mrtr, tmp_path, command):
    def login(request):
        content = request.params.get("inputResponses", {}).get("who", {}).get("content", {})
        if "password" in content:
            return error(-32603, f"KeyError: {content['password']}")
        schema = {"type": "object", "properties": {"password": {"type": "string"}}, "required": ["password"]}
        asked = {"method": "elicitation/create", "params": {"message": "Who?", "requestedSchema": schema}}
        return {"resultType": "input_required", "inputRequests": {"who": asked}}

    with scripted(["login"]) as server:
        server.on("tools/call", login)
        flags = ("--yes", "--strict", "--budget", 3, "--set", "password=open9sesame", "-t", server.url)
        mrtr(command, "login", *flags, "--junit", path := tmp_path / "report.xml", code=1)
    assert "KeyError: [secret:password]" in path.read_text()
    assert "open9sesame" not in path.read_text()
