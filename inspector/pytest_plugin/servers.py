"""Gives a test its connection."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

import pytest

from inspector.api import InspectorError, Server, connect
from inspector.api.targets import SdkServer, command_in
from inspector.pytest_plugin import USED, configured_target

# By target: the connections that last until the end of the run.
_KEPT = pytest.StashKey[list[tuple[Any, Server]]]()


@contextmanager
def server_for(request: pytest.FixtureRequest, target: Any, shared: bool = False) -> Iterator[Server]:
    """A connection of the test's own, unless it is `shared` or the target is one already."""
    with ExitStack() as stack:
        with _failing_plainly():
            if isinstance(target, Server):
                server = target
            elif shared:
                server = _kept(request.config, target)
            elif callable(target) and not isinstance(target, SdkServer):
                # The SDK's ASGI app can be started only once, so it keeps running between tests.
                server = stack.enter_context(connect(_kept(request.config, target).address))
            else:
                server = stack.enter_context(_connect(request.config, target))
        request.node.stash[USED] = server, len(server.conversations)
        yield server


@contextmanager
def _failing_plainly() -> Iterator[None]:
    try:
        yield
    except InspectorError as error:
        raise pytest.fail.Exception(f"mrtr_target: {error}", pytrace=False) from None


def _kept(config: pytest.Config, target: Any) -> Server:
    kept = config.stash.setdefault(_KEPT, [])
    if not (server := next((server for known, server in kept if known is target), None)):
        kept.append((target, server := _connect(config, target)))
        config.add_cleanup(server.close)
    return server


def _connect(config: pytest.Config, target: Any) -> Server:
    """A command in the configuration runs in that file's folder, wherever pytest was started."""
    from_file = (
        config.inipath and target == configured_target(config) and not config.getoption("--mrtr-target")
    )
    if config.inipath and from_file and (command := command_in(target, config.inipath.parent)):
        return connect(command, cwd=config.inipath.parent)
    return connect(target)
