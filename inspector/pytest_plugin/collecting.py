"""Collects trace files and project files as tests."""

import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path
from typing import Any

import pytest
from filelock import FileLock

from inspector.answers.source import FieldText
from inspector.api import InspectorError, Server
from inspector.api.errors import KEYWORDS
from inspector.api.reports import BranchVerdict
from inspector.app.checking import listed_subjects
from inspector.app.sources import Source, load_sources
from inspector.errors import Setting, worded
from inspector.protocol.catalog import catalog
from inspector.protocol.summary import branch_label
from inspector.pytest_plugin import USED, configured_target
from inspector.pytest_plugin.servers import (
    end_replaying,
    is_last_to_skip,
    own_connection,
    server_for,
    shared_file,
)
from inspector.replay.faults import branches_to_replay
from inspector.replay.links import in_order_made, sources_of

# A project file: one test for each tool


def tool_tests(file: pytest.File) -> Iterator[pytest.Item]:
    """Makes a test of each tool that the project does not leave out. It connects to list them."""
    try:
        with own_connection(file.config) as server:
            project = server._async._opened.project
            subjects = listed_subjects(catalog(server._connected), "tool", (), {}, project)
    except InspectorError as error:
        raise file.CollectError(str(error)) from None
    # xdist needs every worker to collect the same order.
    tools = sorted(subject.call.target for subject in subjects)
    for tool in tools:
        name = "".join(letter if letter.isprintable() else "_" for letter in tool).replace("::", "_")
        yield ToolTest.from_parent(file, name=name, callobj=_test_of_tool(tool, tools, project.strict))


class ToolTest(pytest.Function):
    """Checks one tool. It is a function to pytest, so that it gets fixtures."""

    def reportinfo(self) -> tuple[Path, int, str]:
        return self.path, 0, f"{self.path.name}: {self.name}"


def _test_of_tool(tool: str, tools: Sequence[str], strict: bool) -> Callable[[pytest.FixtureRequest], None]:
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


# A trace file: one test for each branch

_ADVICE = {
    "learn": "Some differences look like ids or times. Let them vary with --mrtr-learn.",
    "differs": "If that is intended, accept it with --mrtr-update.",
    "unanswered": "Give a value with --mrtr-set NAME=VALUE, or record the trace again.",
}


def branch_tests(file: pytest.File) -> Iterator[pytest.Item]:
    """Makes a test of each branch in a trace file."""
    try:
        trace = _Trace(file.path)
    except InspectorError as error:
        raise file.CollectError(str(error)) from None
    for number, label in enumerate(trace.labels, 1):
        name = "-".join((str(number), *re.findall(r"[A-Za-z0-9_]+", label)))[:80]
        test = BranchTest.from_parent(file, name=name, callobj=_test_of(trace, number))
        trace.numbers[test] = number
        yield test


class BranchTest(pytest.Function):
    """Replays one branch. It is a function to pytest, so that it gets fixtures."""

    def reportinfo(self) -> tuple[Path, int, str]:
        return self.path, 0, f"{self.path.name}: {self.name}"


class _Trace:
    """Gives each test of one file its verdict.

    A scenario's calls need the ones before them, so it is replayed once for all of its chosen tests.
    """

    def __init__(self, path: Path) -> None:
        (self._source,) = load_sources([str(path)])
        calls = self._source.conversations
        branches = {call: branches_to_replay(call) for call in calls}
        in_file = [branch.leaf for call in calls for branch in branches[call]]
        numbers = {leaf: number for number, leaf in enumerate(in_file, 1)}
        self.path = path
        self.labels = [branch_label(branch) for call in calls for branch in branches[call]]
        self.numbers: dict[pytest.Item, int] = {}
        self._is_scenario = bool(sources_of(calls))
        self._in_replay = [numbers[branch.leaf] for call in in_order_made(calls) for branch in branches[call]]
        # By number: the verdicts whose tests have yet to run.
        self._waiting: dict[int, BranchVerdict] = {}

    def verdict(self, request: pytest.FixtureRequest, target: Any, number: int) -> BranchVerdict:
        if number not in self._waiting:
            chosen = self._run_with(request, number)
            # As in `mrtr replay`, the branches share a process. A fixture may want to give each test its own.
            with (
                server_for(request, target, shared=True)
                if target == configured_target(request.config)
                else nullcontext(request.getfixturevalue("mrtr"))
            ) as server:
                self._waiting = dict(zip(chosen, _replay(request, server, self._source, chosen), strict=True))
        verdict = self._waiting.pop(number)
        request.node.stash[USED] = lambda: [verdict.conversation] if verdict.conversation else []
        return verdict

    def _run_with(self, request: pytest.FixtureRequest, number: int) -> list[int]:
        """Gives the numbers of the branches that are replayed with this one, in the order of the replay."""
        if not self._is_scenario:
            return [number]
        selected = {number, *map(self.numbers.get, request.session.items)}
        return [other for other in self._in_replay if other in selected]


def _test_of(trace: _Trace, number: int) -> Callable[[pytest.FixtureRequest, Any], None]:
    def replay_branch(request: pytest.FixtureRequest, mrtr_target: Any) -> None:
        _report(request, trace.verdict(request, mrtr_target, number), trace.path, number, len(trace.labels))

    return replay_branch


def _replay(
    request: pytest.FixtureRequest, server: Server, source: Source, numbers: list[int]
) -> tuple[BranchVerdict, ...]:
    """Replays these branches of a trace, with `--mrtr-learn` and `--mrtr-update` if they were given."""
    config, path = request.config, request.node.path
    update, learn = config.getoption("--mrtr-update"), config.getoption("--mrtr-learn")
    setup = config.getoption("--mrtr-setup") or config.getini("mrtr_setup")
    try:
        with _turn_to_write(request) if update or learn else nullcontext():
            # Links cross a file's branches, so the whole file is learned, once.
            if learn and _is_first_to_learn(request):
                learned = server.replay(path, learn=True, setup=setup, fields=_fields(config)).learned
                request.node.user_properties += [("mrtr_learned", f"{path.name}, {line}") for line in learned]
            # A file that may have been rewritten is read again.
            trace = path if update or learn else source
            report = server.replay(trace, branch=numbers, update=update, setup=setup, fields=_fields(config))
    except InspectorError as error:
        said = worded(error.words, KEYWORDS | {Setting.FIELDS: "--mrtr-set NAME=VALUE"})
        raise pytest.fail.Exception(said, pytrace=False) from None
    if any(verdict.status == "updated" for verdict in report.branches):
        request.node.user_properties.append(("mrtr_updated", str(path)))
    return report.branches


def _report(
    request: pytest.FixtureRequest, verdict: BranchVerdict, path: Path, number: int, total: int
) -> None:
    """Passes, skips or fails the current test, as its branch's verdict says."""
    if verdict.status == "skipped":
        if is_last_to_skip(request, number, total):
            nothing = f"Every branch of {path.name} was skipped, so nothing was tested."
            pytest.fail(f"{nothing} {verdict.message}", pytrace=False)
        pytest.skip(verdict.message)
    if verdict.accepted:
        request.node.user_properties.append(("mrtr_accepted", f"{path.name}: {verdict.message}"))
    if verdict.status not in ("passed", "updated"):
        learn = request.config.getoption("--mrtr-learn")
        advice = _ADVICE.get("learn" if verdict.learnable and not learn else verdict.status, "")
        pytest.fail(f"{verdict}\n{advice}".strip(), pytrace=False)


def _fields(config: pytest.Config) -> dict[str, FieldText]:
    pairs = [text.partition("=") for text in config.getoption("--mrtr-set")]
    if not all(equals for _, equals, _ in pairs):
        pytest.fail("--mrtr-set takes NAME=VALUE.", pytrace=False)
    return {name: FieldText(text) for name, _, text in pairs}


def _turn_to_write(request: pytest.FixtureRequest) -> AbstractContextManager[object]:
    """Returns a lock on the test's trace file, as other xdist workers rewrite other branches of it."""
    if not hasattr(request.config, "workerinput"):
        return nullcontext()
    return FileLock(shared_file(request, "lock"))


def _is_first_to_learn(request: pytest.FixtureRequest) -> bool:
    """Says whether no other test of this file has learned in this run, and notes that one now has."""
    is_first = not (note := shared_file(request, "learned")).exists()
    note.touch()
    return is_first
