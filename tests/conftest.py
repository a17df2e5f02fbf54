import signal
import sys

import pytest
from hypothesis import HealthCheck, settings

from tests.support.oauth import OAuthServer
from tests.support.processes import running

# Under nohup or in a background job these are ignored, which the processes that tests signal would inherit.
signal.signal(signal.SIGINT, signal.default_int_handler)
signal.signal(signal.SIGHUP, signal.SIG_DFL)

# Every property test draws the same examples on every run, however busy the machine is.
settings.register_profile(
    "seeded", derandomize=True, database=None, deadline=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def anyio_backend():
    return "asyncio"


@pytest.fixture(scope="session")
def playground_url():
    with running(sys.executable, "-m", "inspector.playground", "--port", "0", "--exit-with-parent") as server:
        yield server.url


@pytest.fixture(scope="session")
def sdk_wizard_url():
    with running(sys.executable, "tests/servers/sdk_wizard.py", "--port", "0") as server:
        yield server.url


@pytest.fixture(scope="session")
def oauth_server():
    with running(sys.executable, "tests/servers/oauth_server.py") as server:
        yield OAuthServer(server.url)


@pytest.fixture(autouse=True)
def isolated_data_dir(tmp_path_factory, monkeypatch):
    """No test touches the user's own history."""
    folder = tmp_path_factory.mktemp("data")
    monkeypatch.setenv("MRTR_DATA_DIR", str(folder))
    return folder
