import pytest

from tests.support.scripted import scripted, tool


@pytest.fixture
def server():
    with scripted(tools=[tool("echo", region={"type": "string", "x-mcp-header": "Region"})]) as server:
        yield server
