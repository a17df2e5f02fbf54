"""The pytest plugin: its options, fixtures and hooks. The library loads only when a test needs it."""

import os
from collections.abc import Callable, Generator, Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pytest

if TYPE_CHECKING:
    from inspector.api import Conversation, Server
    from inspector.app.project import Project

_TARGET = "The MCP server to test: a URL, a saved or built-in name, or a command line."
_SETUP = "A shell command that resets the server's data before each trace's test."
_SET = "NAME=VALUE gives a trace's redacted value, or changes that field in its answers."
_CHECK = "Add a test for each tool of the project's mrtr.toml. Each calls its tool for real, many times."
_NO_CONSENT = "Its tests call every tool for real. To agree, pass --mrtr-check, or set mrtr_check = true."
_PROJECT = pytest.StashKey["Project"]()
_NO_TARGET = (
    "No server to test. Pass --mrtr-target, run mrtr init, set mrtr_target in pytest's configuration, "
    "or define a fixture named mrtr_target in a conftest.py of that folder or one above it."
)


def pytest_addoption(parser: pytest.Parser) -> None:
    group = parser.getgroup("mrtr", "MRTR Inspector")
    group.addoption("--mrtr-target", metavar="TARGET", help=_TARGET)
    group.addoption("--mrtr-update", action="store_true", help="Rewrite the traces whose branches differ.")
    group.addoption(
        "--mrtr-learn", action="store_true", help="Write into the traces what varies, such as ids."
    )
    group.addoption("--mrtr-setup", metavar="CMD", help=_SETUP)
    group.addoption("--mrtr-set", metavar="NAME=VALUE", action="append", default=[], help=_SET)
    group.addoption("--mrtr-check", action="store_true", help=_CHECK)
    parser.addini("mrtr_check", _CHECK, type="bool")
    parser.addini("mrtr_target", _TARGET)
    parser.addini("mrtr_setup", _SETUP)


def configured_target(config: pytest.Config) -> "str | Project":
    """Gives the server that an option names, or else the project. It is empty without either."""
    return str(config.getoption("--mrtr-target") or config.getini("mrtr_target")) or project_of(config) or ""


def project_of(config: pytest.Config) -> "Project | None":
    return config.stash.get(_PROJECT, None)


def _may_check(config: pytest.Config) -> bool:
    return bool(config.getoption("--mrtr-check") or config.getini("mrtr_check"))


def pytest_sessionstart(session: pytest.Session) -> None:
    """Reads the project file, if there is one. It starts no server."""
    config = session.config
    here = config.invocation_params.dir
    start = next(
        (folder for folder in (here, *here.parents, config.rootpath) if (folder / "mrtr.toml").exists()), None
    )
    if start or os.environ.get("MRTR_PROJECT"):
        from inspector.app.project import find_project
        from inspector.errors import InspectorError

        try:
            if (project := find_project(start)).file:
                config.stash[_PROJECT] = project
                _collect_the_project(config, project)
        except InspectorError as error:
            raise pytest.UsageError(str(error)) from None
    if config.getoption("--mrtr-check") and not project_of(config):
        raise pytest.UsageError("--mrtr-check needs a project file. Make one with: mrtr init")


def _collect_the_project(config: pytest.Config, project: "Project") -> None:
    """Adds the project's traces and tools to a run that names no path, as `testpaths` may leave them out."""
    here = config.invocation_params.dir
    if config.getoption("file_or_dir") or not (
        config.getoption("--mrtr-check") or project.folder.is_relative_to(here)
    ):
        return
    wanted = [
        project.traces_folder if project.trace_files() else None,
        project.file if _may_check(config) else None,
    ]
    for path in filter(None, wanted):
        if not any(path.is_relative_to(here / argument) for argument in config.args):
            config.args.append(str(path))


def pytest_report_header(config: pytest.Config) -> list[str]:
    project = project_of(config)
    hint = "" if _may_check(config) else "; --mrtr-check adds a test for each tool"
    return [f"mrtr: using {project.name}{hint}"] if project else []


@pytest.fixture(scope="session")
def mrtr_target(pytestconfig: pytest.Config) -> Any:
    """The server to test. Override it to give whatever `inspector.connect` takes, or a connected server."""
    if not (target := configured_target(pytestconfig)):
        pytest.fail(_NO_TARGET, pytrace=False)
    return target


@pytest.fixture
def mrtr(request: pytest.FixtureRequest, mrtr_target: Any) -> Iterator["Server"]:
    """A connected server. If the test fails, its rounds are shown and saved as a trace."""
    from inspector.pytest_plugin.servers import server_for

    with server_for(request, mrtr_target) as server:
        yield server


class TraceFile(pytest.File):
    """A `*.mrtr.json` file, whose branches are tests."""

    def collect(self) -> Iterator[pytest.Item]:
        # pytest has no public way to ask whether a conftest.py overrides a fixture. It knows only by now:
        # while it lists a folder's files, it has yet to read the fixtures of that folder.
        place: Any = self if pytest.version_tuple >= (8, 1) else self.nodeid
        overridden = len(self.session._fixturemanager.getfixturedefs("mrtr_target", place) or ()) > 1
        if not (overridden or configured_target(self.config)):
            pytest.skip(_NO_TARGET)
        from inspector.pytest_plugin.collecting import branch_tests

        return branch_tests(self)


class ProjectFile(pytest.File):
    """The project's `mrtr.toml`, whose server's tools are tests."""

    def collect(self) -> Iterator[pytest.Item]:
        if not _may_check(self.config):
            pytest.skip(_NO_CONSENT)
        from inspector.pytest_plugin.collecting import tool_tests

        return tool_tests(self)


def pytest_collect_file(file_path: Path, parent: pytest.Collector) -> pytest.Collector | None:
    if (project := project_of(parent.config)) and file_path == project.file:
        is_wanted = _may_check(parent.config) or parent.session.isinitpath(file_path)
        return ProjectFile.from_parent(parent, path=file_path) if is_wanted else None
    return TraceFile.from_parent(parent, path=file_path) if file_path.name.endswith(".mrtr.json") else None


def pytest_terminal_summary(terminalreporter: "pytest.TerminalReporter") -> None:
    reports = [*terminalreporter.stats.get("passed", ()), *terminalreporter.stats.get("failed", ())]
    reports += [report for report in terminalreporter.stats.get("skipped", ()) if report.when == "call"]
    properties = [pair for report in reports for pair in report.user_properties]
    for path in sorted({value for name, value in properties if name == "mrtr_updated"}):
        terminalreporter.write_line(f"Updated {path}")
    for learned in (value for name, value in properties if name == "mrtr_learned"):
        terminalreporter.write_line(f"Learned in {learned}")
    for accepted in dict.fromkeys(value for name, value in properties if name == "mrtr_accepted"):
        terminalreporter.write_line(accepted)
    skipped = [report for report in terminalreporter.stats.get("skipped", ()) if report.when == "collect"]
    if unplayed := sorted({report.nodeid for report in skipped if _NO_TARGET in report.longrepr[2]}):
        more = f" and {len(unplayed) - 3} more" if unplayed[3:] else ""
        terminalreporter.write_line(
            f"Not replayed: {', '.join(unplayed[:3])}{more}. {_NO_TARGET}", yellow=True
        )


# Gives the conversations that a test has had.
USED = pytest.StashKey[Callable[[], Sequence["Conversation"]]]()


# The newer kind of wrapper would keep an older pytest from starting at all.
@pytest.hookimpl(hookwrapper=True)
def pytest_runtest_makereport(item: pytest.Item) -> Generator[None, Any, None]:
    report: pytest.TestReport = (yield).get_result()
    if report.failed and report.when != "teardown" and USED in item.stash:
        from inspector.pytest_plugin.failures import explain

        explain(item, report, item.stash[USED]())
    elif report.when == "teardown" and USED in item.stash:
        del item.stash[USED]
