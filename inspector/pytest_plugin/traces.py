"""Collects a trace file as tests, one for each branch."""

import re
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path
from typing import Any

import pytest
from filelock import FileLock

from inspector.answers.given import FieldText
from inspector.api import InspectorError, Server
from inspector.api.errors import KEYWORDS
from inspector.app.sources import load_trace
from inspector.errors import Setting, worded
from inspector.protocol.summary import branch_label
from inspector.pytest_plugin import configured_target
from inspector.pytest_plugin.servers import is_last_to_skip, server_for, shared_file
from inspector.replay.faults import branches_to_replay

_ADVICE = {
    "learn": "Some differences look like ids or times. Let them vary with --mrtr-learn.",
    "differs": "If that is intended, accept it with --mrtr-update.",
    "unanswered": "Give a value with --mrtr-set NAME=VALUE, or record the trace again.",
}


def branch_tests(file: pytest.File) -> Iterator[pytest.Item]:
    """Makes a test of each branch in a trace file."""
    try:
        branches = [branch for call in load_trace(str(file.path)) for branch in branches_to_replay(call)]
    except InspectorError as error:
        raise file.CollectError(str(error)) from None
    for number, branch in enumerate(branches, 1):
        name = "-".join((str(number), *re.findall(r"[A-Za-z0-9_]+", branch_label(branch))))[:80]
        yield BranchTest.from_parent(file, name=name, callobj=_test_of(file.path, number, len(branches)))


class BranchTest(pytest.Function):
    """Replays one branch. It is a function to pytest, so that it gets fixtures."""

    def reportinfo(self) -> tuple[Path, int, str]:
        return self.path, 0, f"{self.path.name}: {self.name}"


def _test_of(path: Path, number: int, total: int) -> Callable[[pytest.FixtureRequest, Any], None]:
    def replay_branch(request: pytest.FixtureRequest, mrtr_target: Any) -> None:
        # As in `mrtr replay`, the branches share a process. A fixture may want to give each test its own.
        if mrtr_target == configured_target(request.config):
            with server_for(request, mrtr_target, shared=True) as server:
                _replay(request, server, path, number, total)
        else:
            _replay(request, request.getfixturevalue("mrtr"), path, number, total)

    return replay_branch


def _replay(request: pytest.FixtureRequest, server: Server, path: Path, number: int, total: int) -> None:
    config = request.config
    update, learn = config.getoption("--mrtr-update"), config.getoption("--mrtr-learn")
    setup = config.getoption("--mrtr-setup") or config.getini("mrtr_setup")
    try:
        with _turn_to_write(request) if update or learn else nullcontext():
            # Links cross a file's branches, so the whole file is learned, once.
            if learn and _is_first_to_learn(request):
                learned = server.replay(path, learn=True, setup=setup, fields=_fields(config)).learned
                request.node.user_properties += [("mrtr_learned", f"{path.name}, {each}") for each in learned]
            (verdict,) = server.replay(
                path, branch=number, update=update, setup=setup, fields=_fields(config)
            ).branches
    except InspectorError as error:
        said = worded(error.words, KEYWORDS | {Setting.FIELDS: "--mrtr-set NAME=VALUE"})
        raise pytest.fail.Exception(said, pytrace=False) from None
    if verdict.status == "skipped":
        if is_last_to_skip(request, number, total):
            nothing = f"Every branch of {path.name} was skipped, so nothing was tested."
            pytest.fail(f"{nothing} {verdict.message}", pytrace=False)
        pytest.skip(verdict.message)
    if verdict.accepted:
        request.node.user_properties.append(("mrtr_accepted", f"{path.name}: {verdict.message}"))
    if verdict.status == "updated":
        request.node.user_properties.append(("mrtr_updated", str(path)))
    elif verdict.status != "passed":
        advice = _ADVICE.get("learn" if verdict.learnable and not learn else verdict.status, "")
        pytest.fail(f"{verdict}\n{advice}".strip(), pytrace=False)


def _fields(config: pytest.Config) -> dict[str, FieldText]:
    pairs = [text.partition("=") for text in config.getoption("--mrtr-set")]
    if not all(equals for _, equals, _ in pairs):
        pytest.fail("--mrtr-set takes NAME=VALUE.", pytrace=False)
    return {name: FieldText(text) for name, _, text in pairs}


def _turn_to_write(request: pytest.FixtureRequest) -> AbstractContextManager[object]:
    """Under xdist, other workers rewrite other branches of the same file."""
    if not hasattr(request.config, "workerinput"):
        return nullcontext()
    return FileLock(shared_file(request, "lock"))


def _is_first_to_learn(request: pytest.FixtureRequest) -> bool:
    is_first = not (note := shared_file(request, "learned")).exists()
    note.touch()
    return is_first
