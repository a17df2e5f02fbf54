import httpx
import pytest

from inspector.limits import Limits
from inspector.store import Store
from inspector.web.app import create_app
from inspector.web.late_routes import add_late_routes
from inspector.web.workbench import Workbench

TOKEN = "the-token"


@pytest.fixture
async def bench(tmp_path):
    with Store(tmp_path) as store:
        workbench = Workbench(store, Limits(unattended_rounds=3))
        async with workbench.sessions:
            yield workbench
            await workbench.jobs.close()


@pytest.fixture
def app(bench):
    created = create_app(bench, TOKEN, "127.0.0.1")
    add_late_routes(created)
    return created


@pytest.fixture
async def stranger(app):
    async with httpx.AsyncClient(
        transport=httpx.ASGITransport(app), base_url="http://127.0.0.1:6280"
    ) as client:
        yield client


@pytest.fixture
async def user(stranger):
    signed_in = await stranger.get("/", params={"token": TOKEN})
    stranger.headers["X-Inspector-Key"] = signed_in.headers["location"].partition("#key=")[2]
    stranger.follow_redirects = True
    return stranger
