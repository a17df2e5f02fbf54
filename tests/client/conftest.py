import pytest

from tests.support.records import recording
from tests.support.scripted import scripted, tool


@pytest.fixture
def server():
    with scripted(tools=[tool("echo", region={"type": "string", "x-mcp-header": "Region"})]) as server:
        yield server


@pytest.fixture
async def client(server, tmp_path):
    async with recording(tmp_path, server.url) as client:
        yield client
