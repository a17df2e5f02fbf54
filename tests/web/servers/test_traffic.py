import re

import pytest

from inspector.protocol.model import Frame, Http, Server, failure_frame
from inspector.web.servers.entries import process_output

pytestmark = pytest.mark.anyio


@pytest.fixture
async def saved(bench):
    return await bench.store.servers.save(Server("mine", command=("never-started",)))


@pytest.fixture
def traffic(bench, saved):
    return bench.sessions.traffic(saved)


def numbers(page):
    return [int(number) for number in re.findall(r'id="frame-(\d+)-', page.text)]


@pytest.mark.parametrize(
    ("query", "expected"),
    [
        ("", [6, 5, 4, 3, 2, 1]),
        ("kind=sent", [1]),
        ("kind=received", [6, 5, 3, 2]),
        ("kind=notifications", [2]),
        ("kind=stderr", [4]),
        ("kind=problems", [5, 3]),
        ("q=TOOLS/list", [3, 1]),
        ("q=tools+nope", [3]),
        ("q=x-trace", [1]),
        ("q=tools&kind=requests", [1]),
        ("until=2", [2, 1]),
    ],
)
async def test_filters(user, saved, traffic, query, expected):
    for frame in (
        Frame("client", b'{"id":1,"method":"tools/list"}', http=Http("POST", headers=(("X-Trace", "1"),))),
        Frame("server", b'{"method":"notifications/message"}'),
        Frame("server", b'{"id":1,"error":{"code":1,"message":"Nope"}}'),
        Frame("server", b"warming up", stderr=True),
        Frame("server", b"<b>\xff"),
        Frame("server", b'[{"jsonrpc":"2.0","id":2,"result":{}}]'),
    ):
        traffic.add(frame)
    page = await user.get(f"/servers/{saved.id}/traffic?{query}")
    assert numbers(page) == expected


async def test_pages_stay_small_however_much_is_kept(user, saved, traffic):
    large = b'{"id":1,"result":{"text":"' + b"x" * 20_000_000 + b'"}}'
    for body in (*[b'{"method":"tick"}'] * 5000, large):
        traffic.add(Frame("server", body))
    url = f"/servers/{saved.id}/traffic"
    first, opened = await user.get(url), await user.get(f"{url}/5001/view")
    older = await user.get(re.search(r'href="([^"]+)">Older', first.text)[1])
    assert numbers(first) + numbers(older) == list(range(5001, 4801, -1))
    assert max(len(first.content), len(opened.content)) < 100_000
    assert "20,000,000 characters" in opened.text
    assert (await user.get(f"{url}/5001")).content == large
    assert "no longer kept" in (await user.get(f"{url}/1/view")).text


async def test_only_the_latest_process_is_blamed_for_noise(traffic):
    for frame in (Frame("server", b"Hello"), failure_frame("closed", "It exited.")):
        traffic.add(frame)
    assert process_output(traffic).noise == "Hello"
    traffic.add(Frame("server", b"\x1b[32mready", stderr=True))
    assert (process_output(traffic).noise, process_output(traffic).stderr) == ("", "ready")
