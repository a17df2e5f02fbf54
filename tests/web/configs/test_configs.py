import json

import pytest

from inspector.app.sharing import export_trace
from inspector.protocol.model import Server
from tests.support.records import conversation_of
from tests.support.scripted import done

pytestmark = pytest.mark.anyio
URL = "http://127.0.0.1:1/mcp"
CONFIG = json.dumps({"servers": {"a": {"url": f"{URL}?token=hunter2", "headers": {"K": "${input:key}"}}}})


async def test_a_dropped_config_is_previewed_and_may_replace_a_server(bench, user):
    old = await bench.store.servers.save(Server("a", URL))
    files = [("files", ("mcp.json", CONFIG)), ("files", ("t.json", export_trace([conversation_of(done())])))]
    shown = await user.post("/import", files=files)
    assert "save this as a (2)" in shown.text
    assert "1 conversation from" in shown.text
    assert "hunter2" not in shown.text
    assert bench.store.servers.named("a") == old
    form = {"preview": shown.url.params["preview"], "0.clash": "replace"}
    assert "Tick at least one" in (await user.post("/configs/save", data=form)).text
    for _ in range(2):
        await user.post("/configs/save", data=form | {"0.ticked": "on"})
    assert [(each.id, each.url) for each in bench.store.servers.all()[2:]] == [
        (old.id, f"{URL}?token=hunter2")
    ]


async def test_a_value_is_supplied_kept_and_forgotten(bench, user):
    server = await bench.store.servers.save(Server("a", URL + "${input:key}", from_config=True))
    kept = (("input:key", "v"),)
    for form, supplied in [
        ({"value.input:key": "v", "value.unused": "x"}, kept),
        ({"value.input:key": ""}, kept),
        ({"forget": "input:key"}, ()),
    ]:
        await user.post(f"/servers/{server.id}/variables", data=form)
        assert bench.store.servers.get(server.id).supplied == supplied


async def test_what_cannot_be_previewed_says_why(user):
    assert "is empty" in (await user.post("/configs", data={"text": " "})).text
    assert "lists no servers" in (await user.post("/configs", data={"text": "[1]"})).text
    assert "no longer held" in (await user.get("/configs?preview=old")).text
    assert (await user.post("/configs/save", data={"preview": "old"})).status_code == 400
