import asyncio
import re
from base64 import b64encode
from threading import Event

import pytest
import trustme

from inspector.protocol.icons import ICON_BYTES, Icon, Image
from inspector.protocol.model import Server
from inspector.protocol.revisions import ACKNOWLEDGED, LISTEN
from tests.servers.sdk_counter import DOT
from tests.support.pages import page_once
from tests.support.records import recording
from tests.support.scripted import http, notification, redirect, scripted, tool
from tests.support.tab import text_of
from tests.support.tasks import core_task, script_core

pytestmark = pytest.mark.anyio

PNG = b"\x89PNG\r\n\x1a\n" + b"\0\0\0\rIHDR" + (16).to_bytes(4) * 2 + bytes(9)


def data(body, media_type="image/svg+xml"):
    return f"data:{media_type};base64,{b64encode(body).decode()}"


def jpeg(side):
    return b"\xff\xd8\xff\xc0\x00\x11\x08" + side.to_bytes(2) * 2 + bytes(40)


def webp(side):
    return b"RIFF0000WEBPVP8X" + bytes(8) + (side - 1).to_bytes(3, "little") * 2 + bytes(40)


@pytest.mark.parametrize(
    ("src", "verdict"),
    [
        (data(DOT), "image/svg+xml"),
        (data(PNG, ""), "image/png"),
        (data(PNG, "binary/octet-stream"), "image/png"),
        (data(jpeg(16), "image/jpg"), "image/jpeg"),
        (data(webp(16), "image/webp"), "image/webp"),
        (data(jpeg(60_000), "image/jpeg"), "It is more than 4,096 pixels"),
        (data(webp(60_000), "image/webp"), "It is more than 4,096 pixels"),
        (data(b"\xff\xd8\xff\xe0", "image/jpeg"), "Its width and height cannot be read"),
        (data(DOT, "image/png"), "It is said to be image/png"),
        (data(b"<html/>"), "Its bytes are not PNG"),
        (data(b"<svg><a:script>1</a:script></svg>"), "It holds script"),
        (data(b'<svg onload="1"/>'), "It holds script"),
        (data(b'<!DOCTYPE svg [<!ENTITY a "b">]><svg/>'), "It holds script"),
        (data(PNG[:16] + b"\x7f" * 8 + bytes(9), "image/png"), "It is more than 4,096 pixels"),
        pytest.param(data(PNG + bytes(ICON_BYTES), "image/png"), "It is larger than", id="large"),
        ("data:image/png;base64,é", "Its data is not base64"),
        *(
            (src, "Only data:")
            for src in ("javascript:1", "file:///a.png", "http://127.0.0.1/a", "https://a:b@127.0.0.1/")
        ),
    ],
)
def test_an_icon_is_judged_by_its_scheme_and_its_bytes(src, verdict):
    got = (icon := Icon(src, "")).embedded()
    assert not icon.origin and (got.media_type if isinstance(got, Image) else got).startswith(verdict)


async def test_icons_are_fetched_only_when_asked_and_without_credentials(bench, user, tmp_path):
    (ca := trustme.CA()).cert_pem.write_to_path(tmp_path / "ca.pem")
    with scripted(ca=ca) as host:
        host.on("/a.png", http(PNG, content_type="image/png"))
        host.on("/moved.png", redirect(f"{host.origin}/a.png"))
        sources = {"near": data(DOT), "far": f"{host.origin}/a.png", "moved": f"{host.origin}/moved.png"}
        with scripted([tool(name) | {"icons": [{"src": src}]} for name, src in sources.items()]) as server:
            settings = Server(
                "mine", server.url, (("Authorization", "Bearer abcdefgh12345678"),), str(tmp_path / "ca.pem")
            )
            await bench.connect(saved := await bench.store.servers.save(settings))
            here = f"/servers/{saved.id}"
            before = (await user.get(here)).text
            await user.post(f"{here}/icons", data={"origin": server.origin})
            assert f"2 icons at {host.origin}" in text_of(before) and not host.requests
            await user.post(f"{here}/icons", data={"origin": host.origin})
            after = (await user.get(here)).text
            images = [await user.get(url) for url in re.findall(r'<img src="([^"]+)"', after)]
    assert [each.content for each in images] == [DOT, PNG] and "redirects are not followed" in after
    assert {each.headers["content-disposition"] for each in images} == {"attachment"}
    assert [each.headers["Authorization"] for each in host.requests] == [None, None]


@pytest.mark.parametrize("protocol", ["auto", "2025-11-25"])
async def test_the_page_shows_a_list_change_until_it_is_stopped(bench, user, playground_url, protocol):
    saved = await bench.store.servers.save(Server("mine", playground_url, protocol=protocol))
    here = f"/servers/{saved.id}/watch"
    assert "Choose a list" in (await user.post(here)).text
    await user.post(here, data={"tools": "on"})
    async with recording(None, playground_url) as other, asyncio.timeout(30):
        for count in (1, 2):
            await other.call("toggle_extra_tool")
            while bench.subscriptions[saved.id].count < count:
                await asyncio.sleep(0.01)
    assert 'Updates so far">2<' in (await user.get(f"/servers/{saved.id}")).text
    await user.post(f"{here}/stop")
    shown = text_of((await user.get(here)).text)
    assert all(each in shown for each in ("added extra_tool", "removed extra_tool", "You stopped watching."))
    assert "Watching" not in shown


async def test_the_page_lists_tasks(server, driver):
    script_core(server)
    server.on("tasks/list", {"tasks": [core_task(statusMessage="<b>Half</b>")]})
    (saved,) = (each for each in driver.store.servers.all() if each.name == "mine")
    assert "&lt;b&gt;Half" in (await driver.user.post(f"/servers/{saved.id}/tasks")).text


async def test_a_watch_goes_on_after_a_restart_until_it_is_stopped(driver, user, server):
    def listen(request):
        return [notification(ACKNOWLEDGED, notifications=request.params["notifications"]), Event()]

    server.on(LISTEN, listen)
    here = f"/servers/{driver.saved.id}"
    await user.post(f"{here}/watch", data={"tools": "on"})
    server.on("tools/list", {"resultType": "complete", "tools": [tool("echo"), tool("new")]})
    assert (await user.post(f"{here}/restart")).is_success
    assert "added new" in await page_once(user, f"{here}/watch", "1 update")
    await user.post(f"{here}/watch/stop")
    await user.post(f"{here}/restart")
    assert "You stopped watching." in (await user.get(f"{here}/watch")).text
    assert len(server.received(LISTEN)) == 2
