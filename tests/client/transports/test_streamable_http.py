import json
from threading import Event

import pytest
import trustme

from inspector.client.connecting import ConnectError
from inspector.client.transports import http_client
from inspector.client.transports.addresses import trust
from inspector.errors import InputError
from inspector.protocol.model import Draft, HeadersEdit
from inspector.protocol.reading import outcome
from inspector.protocol.summary import reply_text
from tests.support.records import recording, tool_call
from tests.support.scripted import SSE_HEAD, done, http, redirect, scripted

pytestmark = pytest.mark.anyio


@pytest.fixture
def call_with(tmp_path):
    async def call(*replies, edits=()):
        with scripted() as server:
            server.on("tools/call", *replies)
            async with recording(tmp_path, server.url, headers=(("X-Api-Key", "zq81-key"),)) as client:
                return await client.send(Draft(tool_call(), edits=edits))

    return call


@pytest.mark.parametrize("end", ["\r", "\n", "\r\n"])
async def test_sse_one_byte_at_a_time(call_with, end):
    def reply(request):
        lines = json.dumps(request.response(done("é\u2028b")), ensure_ascii=False, indent=1).split("\n")
        stream = end.join([": hello", "", "data:", "", *(f"data: {line}" for line in lines), "", ""])
        return [SSE_HEAD, *(bytes([byte]) for byte in stream.encode())]

    assert reply_text(await call_with(reply)) == "é\u2028b"


async def test_a_stream_that_stays_open_after_the_response(call_with):
    assert outcome(await call_with([done(), Event()])).status == "complete"


@pytest.mark.parametrize(
    ("reply", "words"),
    [
        (lambda request: [request.progress(1)], ["ended with no response", "HTTP 200"]),
        ([SSE_HEAD, b'data: {"id"'], ["before the blank line", '{"id"']),
        (http("<h1>Bad gateway</h1>", 502, "text/html"), ["HTTP 502 text/html", "<h1>Bad gateway</h1>"]),
        (http(status=202), ["No JSON-RPC response", "HTTP 202"]),
        (http(b"\xff"), ["not UTF-8"]),
        (http("[" * 201 + "]" * 201), ["limit of 200 levels"]),
        (http('{"half":"of it"}')[:-5], ["in the middle of the response", '{"half"']),
        (http("plain", Content_Encoding="gzip"), ["in the middle of the response"]),
        ([], ["before a response came"]),
        (redirect("/mcp"), ["limit of 5 times"]),
        (redirect("http://["), ["redirect"]),
        (redirect("mailto:x"), ["redirect"]),
        ([SSE_HEAD, b"data: " + b"x " * 147 + b"zq81-key"], ["x x …"]),
    ],
    ids=range(13),
)
async def test_no_response_says_what_came_instead(call_with, reply, words):
    round = await call_with(reply)
    assert not round.live
    assert outcome(round).status in ("failed", "malformed")
    for each in words:
        assert each in outcome(round).problem


@pytest.mark.parametrize("reply", [done("x" * 2000), [done("x" * 2000)], [SSE_HEAD, b"x" * 2000, Event()]])
async def test_the_limit_on_one_message(call_with, monkeypatch, reply):
    monkeypatch.setattr(http_client, "MESSAGE_BYTES", 1000)
    assert outcome(await call_with(reply)).failure == "limit"


@pytest.mark.parametrize("changes", [{"Content-Length": "1"}, {"Content-Length": "9999"}, {"A": " b"}])
async def test_an_edit_that_breaks_http_itself(call_with, changes):
    round = await call_with(done(), edits=(HeadersEdit(changes),))
    assert "cannot be sent as HTTP" in outcome(round).problem


@pytest.mark.parametrize("status", [307, 308])
async def test_a_redirect_within_the_origin_is_followed_and_recorded(tmp_path, status):
    with scripted() as server:
        server.on("/rpc", redirect("/rpc/", status))
        server.on("tools/call", done())
        async with recording(tmp_path, f"{server.origin}/rpc") as client:
            round = await client.call()
    assert [frame.http.url or frame.http.status for frame in round.frames] == [
        f"{server.origin}/rpc",
        status,
        f"{server.origin}/rpc/",
        200,
    ]
    assert server.requests[-1].body == server.requests[-2].body


async def test_credentials_never_go_to_another_origin(call_with):
    with scripted() as other:
        round = await call_with(redirect(other.url))
    assert other.requests == []
    assert f"redirects to {other.url}, which was not followed" in outcome(round).problem


async def test_loopback_goes_direct(call_with, monkeypatch):
    with scripted() as proxy:
        for name in ("NO_PROXY", "no_proxy"):
            monkeypatch.delenv(name, raising=False)
        for name in ("HTTP_PROXY", "http_proxy", "ALL_PROXY"):
            monkeypatch.setenv(name, proxy.origin)
        assert reply_text(await call_with(done("direct"))) == "direct"
    assert proxy.requests == []


async def test_https_to_a_plain_server_advises_http(tmp_path):
    with scripted() as server, pytest.raises(ConnectError, match=r"(?s)TLS failed.*use http:// in the URL"):
        async with recording(tmp_path, server.url.replace("http:", "https:")):
            pass


async def test_a_private_authority(tmp_path):
    ca = trustme.CA()
    ca.cert_pem.write_to_path(tmp_path / "ca.pem")
    with scripted(ca=ca) as server:
        server.on("tools/call", done("private"))
        async with recording(tmp_path, server.url, ca_file=str(tmp_path / "ca.pem")) as client:
            assert reply_text(await client.call()) == "private"
        with pytest.raises(ConnectError, match=r"(?s)not trusted.*CA file"):
            async with recording(tmp_path, server.url):
                pass


def test_an_unusable_ca_file(tmp_path):
    with pytest.raises(InputError, match="cannot be read"):
        trust(str(tmp_path / "ca.pem"))
    (tmp_path / "ca.pem").write_text("no certificate")
    with pytest.raises(InputError, match="no PEM certificate"):
        trust(str(tmp_path / "ca.pem"))
