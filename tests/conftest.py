import gc
import os
import signal
import sys
import tempfile
from contextlib import ExitStack
from pathlib import Path
from types import SimpleNamespace

import httpx
import pytest
from click.testing import CliRunner
from hypothesis import HealthCheck, settings

from inspector.cli import main
from inspector.cli.start import OBJECTS_PER_COLLECTION
from inspector.limits import Limits
from inspector.protocol.model import Server
from inspector.store import Store
from inspector.web.app import create_app
from inspector.web.workbench import Workbench
from tests.support import warm
from tests.support.certificates import load_roots_on_demand
from tests.support.oauth import OAuthServer
from tests.support.pages import Driver
from tests.support.processes import running
from tests.support.records import recording
from tests.support.scripted import scripted

# Under nohup or in a background job these are ignored, which the processes that tests signal would inherit.
signal.signal(signal.SIGINT, signal.default_int_handler)
signal.signal(signal.SIGHUP, signal.SIG_DFL)

# As in the program itself: collecting as often as Python does by default costs more than it frees.
gc.set_threshold(OBJECTS_PER_COLLECTION)

load_roots_on_demand()

# No test touches the user's own keyring.
os.environ["PYTHON_KEYRING_BACKEND"] = "keyring.backends.null.Keyring"

# Every property test draws the same examples on every run, however busy the machine is.
settings.register_profile(
    "seeded", derandomize=True, database=None, deadline=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")

TOKEN = "the-token"


@pytest.hookimpl(tryfirst=True)
def pytest_configure(config):
    stack = ExitStack()
    stack.enter_context(warm.parent())
    config.add_cleanup(stack.close)


def pytest_collection_finish():
    # The modules and the tests live to the end, so the collector need not look at them again.
    gc.freeze()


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


@pytest.fixture(scope="session")
def data_dirs(tmp_path_factory):
    return tmp_path_factory.mktemp("data")


@pytest.fixture(autouse=True)
def isolated_data_dir(data_dirs, monkeypatch):
    """No test touches the user's own history."""
    folder = Path(tempfile.mkdtemp(dir=data_dirs))  # pytest's mktemp would list all earlier ones.
    monkeypatch.setenv("MRTR_DATA_DIR", str(folder))
    return folder


@pytest.fixture
def short_pauses(monkeypatch):
    """For long runs of state-only rounds. The back-off has a test of its own."""
    monkeypatch.setattr("inspector.client.runner._LONGEST_PAUSE_SECONDS", 0.001)


@pytest.fixture
def server():
    """A test module that needs other tools or replies has its own."""
    with scripted() as started:
        yield started


@pytest.fixture
async def client(server, tmp_path):
    async with recording(tmp_path, server.url) as client:
        yield client


@pytest.fixture
def store(tmp_path):
    with Store(tmp_path) as store:
        yield store


@pytest.fixture
def mrtr():
    """Runs a command in this process, and checks its exit code."""

    def run(*args, code=0):
        result = CliRunner().invoke(main, [str(each) for each in args], catch_exceptions=False)
        assert result.exit_code == code, result.output
        return result

    return run


@pytest.fixture
def limits():
    return Limits(unattended_rounds=3)


@pytest.fixture
async def bench(tmp_path, limits):
    with Store(tmp_path) as store:
        workbench = Workbench(store, limits)
        async with workbench.sessions:
            yield workbench
            await workbench.watches.close()
            await workbench.jobs.close()
            await workbench.warm.stop()


@pytest.fixture
def app(bench):
    return create_app(bench, TOKEN, "127.0.0.1")


@pytest.fixture
async def stranger(app):
    async with httpx.AsyncClient(
        transport=httpx.ASGITransport(app), base_url="http://127.0.0.1:6280"
    ) as client:
        yield client


@pytest.fixture
async def user(stranger):
    stranger.headers["X-Inspector-Key"] = TOKEN
    stranger.follow_redirects = True
    return stranger


@pytest.fixture
async def driver(bench, user, server):
    return Driver(bench, user, await bench.store.servers.save(Server("mine", server.url)))


@pytest.fixture(autouse=True)
def no_rest(monkeypatch):
    """A check in this process does not wait for clocks to tick. That wait has a test of its own."""
    monkeypatch.setattr("inspector.client.changes.watch.REST_SECONDS", 0)


@pytest.fixture(autouse=True)
def forked_playground(monkeypatch):
    """A built-in server that this process starts is a fork. The browser's main job starts one cold."""
    monkeypatch.setattr("inspector.client.sessions.sys", SimpleNamespace(executable=warm.program()))
