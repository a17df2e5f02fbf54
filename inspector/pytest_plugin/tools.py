"""Collects a project file as tests, one for each tool of its server."""

from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

import pytest

from inspector.api import InspectorError
from inspector.app.check_plans import listed_subjects
from inspector.protocol.catalog import catalog
from inspector.pytest_plugin.servers import end_replaying, is_last_to_skip, own_connection


def tool_tests(file: pytest.File) -> Iterator[pytest.Item]:
    """Makes a test of each tool that the project does not leave out. It connects to list them."""
    try:
        with own_connection(file.config) as server:
            project = server._twin._use.project
            subjects = listed_subjects(catalog(server._connected), "tool", (), {}, project)
    except InspectorError as error:
        raise file.CollectError(str(error)) from None
    # xdist needs every worker to collect the same order.
    tools = sorted(subject.call.target for subject in subjects)
    for tool in tools:
        name = "".join(letter if letter.isprintable() else "_" for letter in tool).replace("::", "_")
        yield ToolTest.from_parent(file, name=name, callobj=_test_of(tool, tools, project.strict))


class ToolTest(pytest.Function):
    """Checks one tool. It is a function to pytest, so that it gets fixtures."""

    def reportinfo(self) -> tuple[Path, int, str]:
        return self.path, 0, f"{self.path.name}: {self.name}"


def _test_of(tool: str, tools: Sequence[str], strict: bool) -> Callable[[pytest.FixtureRequest], None]:
    def check_tool(request: pytest.FixtureRequest) -> None:
        config = request.config
        setup = config.getoption("--mrtr-setup") or config.getini("mrtr_setup")
        end_replaying(config)
        try:
            with own_connection(config) as server:
                report = server.check(tool, kind="tool", helpers=tools, **({"setup": setup} if setup else {}))
        except InspectorError as error:
            raise pytest.fail.Exception(str(error), pytrace=False) from None
        request.node.user_properties += [
            ("mrtr_accepted", f"Accepted in {tool}: {found.rule} ({found.id}). {found.accepted}")
            for found in report.findings
            if found.accepted
        ]
        summary = report._summary
        is_faulty = any(fault.fails(strict) for _, fault in summary.faults)
        if (
            report.coverage in ("read-only", "never asked")
            and not is_faulty
            and summary.outcome(strict) != "unreachable"
        ):
            reason = report.shortfall or "It is read-only, and asked nothing."
            if is_last_to_skip(request, tools.index(tool) + 1, len(tools)):
                pytest.fail(f"No tool asked anything, so nothing was tested. {reason}", pytrace=False)
            pytest.skip(reason)
        if summary.outcome(strict) != "passed":
            advice = (
                f"To accept a finding, add its id and a reason to {request.node.path.name}, under [[accept]]."
            )
            pytest.fail(f"{report}\n{advice * is_faulty}".strip(), pytrace=False)

    return check_tool
