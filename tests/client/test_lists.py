import pytest

from inspector.client.lists import may_be_stale, read_lists
from inspector.protocol.catalog import Entry, catalog
from tests.support.records import connection_of, exchange
from tests.support.scripted import http, tool

pytestmark = pytest.mark.anyio


async def test_reading_again_makes_a_new_record_only_for_a_change(server, client):
    first = client.session.connection
    await read_lists(client.session)
    server.on("tools/list", [], http("<html>", 502, "text/html"), {"tools": [tool("other")]})
    await read_lists(client.session)
    await read_lists(client.session)
    assert client.session.connection is first
    await read_lists(client.session)
    assert [entry.name for entry in catalog(client.session.connection).entries] == ["other"]


@pytest.mark.parametrize(("result", "stale"), [({"ttlMs": 0}, True), ({}, True), ({"ttlMs": 10**7}, False)])
def test_a_list_is_stale_after_its_lifetime(result, stale):
    assert may_be_stale(connection_of(*exchange("tools/list", {}, result))) is stale


def test_a_templates_optional_variables_can_be_left_out():
    template = Entry("template", "db://rows/{id}{?limit,sort}", {})
    assert template.schema["required"] == ["id"]
    assert template.call({"id": "1", "sort": "up"}).target == "db://rows/1?sort=up"
