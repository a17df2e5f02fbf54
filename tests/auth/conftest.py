import pytest

from inspector.client.sessions import Sessions
from inspector.limits import Limits
from inspector.store import Store


@pytest.fixture
def store(tmp_path):
    with Store(tmp_path) as store:
        yield store


@pytest.fixture
async def sessions(store):
    async with Sessions(Limits(), store.folder) as sessions:
        yield sessions
