import pytest

from inspector.client.sessions import Sessions
from inspector.limits import Limits


@pytest.fixture
async def sessions(store):
    async with Sessions(Limits(), store.folder) as sessions:
        yield sessions
