"""Gives a test its connection."""

import hashlib
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

import pytest
from filelock import FileLock

from inspector.api import InspectorError, Server, connect
from inspector.api.options import SdkServer, Settings, command_in
from inspector.app.project import Project
from inspector.pytest_plugin import USED, configured_target, project_of

# The connections that last until the end of the run, each with its target.
_KEPT = pytest.StashKey[list[tuple[Any, Server]]]()
# The trace whose branches are sharing the project's server.
_REPLAYING = pytest.StashKey[tuple[Path, Server]]()


@contextmanager
def server_for(request: pytest.FixtureRequest, target: Any, shared: bool = False) -> Iterator[Server]:
    """Gives a test a connection of its own, unless it is to be `shared` or the target is one already."""
    with ExitStack() as stack:
        with _failing_plainly():
            if isinstance(target, Server):
                server = target
            elif isinstance(target, Project):
                server = stack.enter_context(_of_project(request, target, shared))
            elif shared:
                server = _kept(request.config, target)
            elif callable(target) and not isinstance(target, SdkServer):
                # The SDK's ASGI app can be started only once, so it keeps running between tests.
                server = stack.enter_context(connect(_kept(request.config, target).address))
            else:
                server = stack.enter_context(_connect(request.config, target))
        earlier = len(server.conversations)
        request.node.stash[USED] = lambda: server.conversations[earlier:]
        yield server


@contextmanager
def _of_project(request: pytest.FixtureRequest, project: Project, shared: bool) -> Iterator[Server]:
    """Connects to the project's server.

    As in `mrtr replay`, a trace's branches share a process and a copy.
    """
    config, path = request.config, request.node.path
    shared = shared and not _must_take_turns(config, project)
    if (kept := config.stash.get(_REPLAYING, None)) and not (shared and kept[0] == path):
        end_replaying(config)
    if not shared:
        with own_connection(config) as server:
            yield server
        return
    if _REPLAYING not in config.stash:
        config.stash[_REPLAYING] = path, (server := _connect(config, project))
        config.add_cleanup(server.close)
    yield config.stash[_REPLAYING][1]


def end_replaying(config: pytest.Config) -> None:
    """Closes the connection that a trace's branches have shared, which may hold the server's port."""
    if kept := config.stash.get(_REPLAYING, None):
        del config.stash[_REPLAYING]
        kept[1].close()


@contextmanager
def own_connection(config: pytest.Config) -> Iterator[Server]:
    """Connects to the configured server. Where xdist's workers would disturb each other, they take turns."""
    target = configured_target(config)
    with ExitStack() as stack:
        if _must_take_turns(config, target):
            run = vars(config)["workerinput"]["testrunuid"]
            stack.enter_context(FileLock(Path(tempfile.gettempdir(), f"mrtr-{run}.lock")))
        yield stack.enter_context(_connect(config, target))


def _must_take_turns(config: pytest.Config, target: str | Project) -> bool:
    """Says whether xdist's workers must use the server one at a time.

    Only a stdio server in a scratch copy shares neither its files nor its port.
    """
    is_isolated = isinstance(target, Project) and target.server.command and target.server.copy
    return hasattr(config, "workerinput") and not is_isolated


def is_last_to_skip(request: pytest.FixtureRequest, number: int, total: int) -> bool:
    """Notes that this test of its file is skipped, and says whether all of them now are."""
    # The notes are files, because other xdist workers run the other tests.
    shared_file(request, f"skipped-{number}").touch()
    return all(shared_file(request, f"skipped-{other}").exists() for other in range(1, total + 1))


def shared_file(request: pytest.FixtureRequest, suffix: str) -> Path:
    """Gives a path that is the same for all tests of this one's file in this run, whichever worker asks."""
    own: Path = request.getfixturevalue("tmp_path_factory").getbasetemp()
    folder = own.parent if hasattr(request.config, "workerinput") else own
    return folder / f"mrtr-{hashlib.sha256(bytes(request.node.path)).hexdigest()}.{suffix}"


@contextmanager
def _failing_plainly() -> Iterator[None]:
    """Turns an error of the inspector into a test failure with no traceback."""
    try:
        yield
    except InspectorError as error:
        raise pytest.fail.Exception(f"mrtr_target: {error}", pytrace=False) from None


def _kept(config: pytest.Config, target: Any) -> Server:
    """Returns the connection to a target that lasts until the end of the run."""
    kept = config.stash.setdefault(_KEPT, [])
    if not (server := next((server for known, server in kept if known is target), None)):
        kept.append((target, server := _connect(config, target)))
        config.add_cleanup(server.close)
    return server


def _connect(config: pytest.Config, target: Any) -> Server:
    """Connects to a target. A command in pytest's configuration runs in that file's folder."""
    project = project_of(config)
    settings: Settings = {"project": project.file} if project and project.file else {}
    if isinstance(target, Project):
        return connect(**settings)
    from_file = (
        config.inipath and target == configured_target(config) and not config.getoption("--mrtr-target")
    )
    if config.inipath and from_file and (command := command_in(target, config.inipath.parent)):
        target, settings["cwd"] = command, config.inipath.parent
    return connect(target, **settings)
