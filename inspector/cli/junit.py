"""JUnit XML, as CI systems read it."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import chain, count
from typing import Literal
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from inspector.lines import inert
from inspector.secrets.credentials import masker_for_given

Outcome = Literal["passed", "failure", "error", "skipped"]

# XML cannot hold these either, and `inert` lets them pass.
_NONCHARACTERS = re.compile("[\ufffe\uffff]")


@dataclass(frozen=True)
class Case:
    """One test in the report."""

    suite: str
    name: str
    # `failure`: the server did the wrong thing. `error`: the test could not be run.
    outcome: Outcome
    message: str = ""
    details: str = ""
    seconds: float = 0.0


def junit_xml(name: str, cases: Sequence[Case]) -> bytes:
    root = Element("testsuites", _totals(name, cases))
    suites: dict[str, list[Case]] = {}
    for case in cases:
        suites.setdefault(case.suite, []).append(case)
    for suite_name, members in suites.items():
        suite = SubElement(root, "testsuite", _totals(suite_name, members))
        for case, unique in zip(members, _unique(_text(each.name) for each in members), strict=True):
            facts = {"classname": _text(case.suite), "name": unique, "time": f"{case.seconds:.3f}"}
            element = SubElement(suite, "testcase", facts)
            if case.outcome != "passed":
                SubElement(element, case.outcome, message=_text(case.message)).text = _text(case.details)
            elif case.details:
                SubElement(element, "system-out").text = _text(case.details)
    indent(root)
    return bytes(tostring(root, "utf-8", xml_declaration=True)) + b"\n"


def hiding(secrets: Iterable[tuple[str, str]], cases: Iterable[Case]) -> list[Case]:
    """Takes labels and values that the user gave. A server may echo them, and CI systems publish reports."""
    hide = masker_for_given(secrets).hide_text
    return [
        replace(case, name=hide(case.name), message=hide(case.message), details=hide(case.details))
        for case in cases
    ]


def _unique(names: Iterable[str]) -> Iterator[str]:
    """CI systems merge the tests that share a name."""
    taken = set[str]()
    for name in names:
        numbered = chain([name], (f"{name} #{number}" for number in count(2)))
        taken.add(unique := next(each for each in numbered if each not in taken))
        yield unique


def _totals(name: str, cases: Sequence[Case]) -> dict[str, str]:
    outcomes = [case.outcome for case in cases]
    return {
        "name": _text(name),
        "tests": str(len(cases)),
        "failures": str(outcomes.count("failure")),
        "errors": str(outcomes.count("error")),
        "skipped": str(outcomes.count("skipped")),
        "time": f"{sum(case.seconds for case in cases):.3f}",
    }


def _text(text: str) -> str:
    return _NONCHARACTERS.sub("\ufffd", inert(text))
