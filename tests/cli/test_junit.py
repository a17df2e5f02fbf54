"""The JUnit writer."""

from xml.etree.ElementTree import fromstring

from inspector.cli.junit import Case, junit_xml


def test_no_two_tests_of_a_suite_share_a_name():
    cases = [Case("a", name, "passed") for name in ("x", "x #2", "x", "x")] + [Case("b", "x", "passed")]
    names = [each.get("name") for each in fromstring(junit_xml("all", cases)).iter("testcase")]
    assert names == ["x", "x #2", "x #3", "x #4", "x"]
