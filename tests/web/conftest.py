import pytest

from inspector.protocol.model import Server
from tests.support.pages import FIRST
from tests.support.tab import Tab


@pytest.fixture
async def call(bench, user, server):
    saved = await bench.store.servers.save(Server("mine", server.url))

    async def post(draft=FIRST):
        url = f"/servers/{saved.id}/call?kind=tool&name=echo"
        return await user.post(url, data={"do": "send", "draft": draft})

    return post


@pytest.fixture
def tab(driver):
    return Tab(driver)


@pytest.fixture
async def playground(tab, playground_url):
    """The tab, connected to the playground."""
    await tab.connect(playground_url)
    return tab
