import sys

import pytest

from tests.support.processes import running


def _serve(mode):
    with running(sys.executable, "-m", "inspector.playground", "--mode", mode) as server:
        yield server.url
        assert (server.stop(), server.stderr()) == (0, "")


@pytest.fixture(scope="session")
def stateless_url():
    yield from _serve("stateless")


@pytest.fixture(scope="session")
def stateful_url():
    yield from _serve("stateful")
