"""Against a scripted server that is its own authorization server."""

import json
import subprocess
import sys
import time
from dataclasses import replace
from itertools import count

import anyio
import pytest
import trustme

from inspector.client.auth import needs_sign_in
from inspector.errors import UnreachableError
from inspector.protocol.model import HeadersEdit, OAuth, Server
from inspector.protocol.reading import outcome
from tests.support.records import Recording
from tests.support.scripted import SSE_HEAD, asks, done, error, form, http, scripted

pytestmark = pytest.mark.anyio

MACHINE = OAuth("machine", "machine-secret", client_credentials=True)
REFUSAL = error(-32001, "Unauthorized", 401)


def issuing(peer):
    numbers = count(1)
    resource = {"resource": peer.url, "authorization_servers": [peer.origin]}
    peer.on("/.well-known/oauth-protected-resource/mcp", http(resource))
    issuer = {"issuer": peer.origin, "token_endpoint": f"{peer.origin}/token"}
    peer.on("/.well-known/oauth-authorization-server", http(issuer))
    peer.on(
        "/token", lambda _: http({"access_token": f"issued-token-{next(numbers)}", "token_type": "Bearer"})
    )
    return Server("test", peer.url, oauth=MACHINE)


def tokens(requests):
    return [request.headers["Authorization"] for request in requests]


@pytest.fixture
def peer():
    with scripted() as peer:
        yield peer


async def test_echoed_tokens_are_hidden_and_only_they_are_put_back(sessions, store, peer):
    state = "issued-token-1 issued-token-2 [secret:client_secret]"
    peer.on("tools/call", REFUSAL, asks(state, name=form("Who?", name="string")), done())
    client = Recording(store, await sessions.get(issuing(peer)))
    first = await client.call()
    assert outcome(first).waiting and "issued-token" not in repr(first.frames)
    await client.answer(first, name="Ada")
    calls = peer.received("tools/call")
    assert tokens(calls) == ["Bearer issued-token-1", *["Bearer issued-token-2"] * 2]
    assert calls[-1].params["requestState"] == state


async def test_a_server_that_refuses_every_token_gets_two(sessions, store, peer):
    peer.on("tools/call", REFUSAL)
    refused = await Recording(store, await sessions.get(issuing(peer))).call()
    assert len(peer.received("tools/call")) == 2
    assert "refused the sign-in's token" in refused.frames[-1].text


async def test_a_refusal_that_is_a_json_rpc_error_still_asks_for_a_sign_in(sessions, store, peer):
    peer.on("tools/call", REFUSAL)
    refused = await Recording(store, await sessions.get(Server("test", peer.url))).call()
    assert needs_sign_in(refused) and outcome(refused).failure == "sign_in"


async def test_an_edit_of_the_header_is_sent_as_it_is(sessions, store, peer):
    peer.on("tools/call", asks("one", name=form("Who?", name="string")), REFUSAL)
    client = Recording(store, await sessions.get(issuing(peer)))
    await client.answer(await client.call(), HeadersEdit({"Authorization": None}), name="Ada")
    assert tokens(peer.received("tools/call")) == ["Bearer issued-token-1", None]


def greeting(request):
    return request.response({"protocolVersion": request.params["protocolVersion"], "capabilities": {}})


async def test_a_legacy_session_has_the_token_on_get_and_delete(sessions, peer):
    peer.on("initialize", lambda request: http(greeting(request), Mcp_Session_Id="one"))
    peer.on("notifications/initialized", http(status=202))
    peer.on("GET", http(status=401), http(status=405))
    server = replace(issuing(peer), protocol="2025-11-25")
    await sessions.get(server)
    while len(streams := [each for each in peer.received("GET") if each.path == "/mcp"]) < 2:
        await anyio.sleep(0.01)
    await sessions.drop(server)
    assert tokens(streams) == ["Bearer issued-token-1", "Bearer issued-token-2"]
    assert tokens(peer.received("DELETE")) == ["Bearer issued-token-2"]


async def test_http_sse_renews_the_token_of_its_stream(sessions, peer):
    def stream(_):
        yield SSE_HEAD + b"event: endpoint\ndata: /messages\n\n"
        yield f"data: {json.dumps(greeting(peer.received('initialize', 2)[1]))}\n\n".encode()
        yield peer.stopping

    peer.on("initialize", http(status=405))
    peer.on("/messages", http(status=202))
    peer.on("GET", http("Who are you?", 401), stream)
    session = await sessions.get(replace(issuing(peer), protocol="2024-11-05"))
    assert session.connection.transport == "sse"
    assert set(tokens(each for each in peer.requests if each.path == "/messages")) == {
        "Bearer issued-token-2"
    }


async def test_the_ca_file_applies_and_loopback_goes_direct(sessions, tmp_path, monkeypatch, peer):
    authority = trustme.CA()
    authority.cert_pem.write_to_path(tmp_path / "ca.pem")
    monkeypatch.setenv("HTTPS_PROXY", peer.origin)
    monkeypatch.delenv("NO_PROXY", raising=False)
    monkeypatch.delenv("no_proxy", raising=False)
    with scripted(ca=authority) as secure:
        await sessions.get(replace(issuing(secure), ca_file=str(tmp_path / "ca.pem")))
        assert (tokens(secure.received("tools/list")), peer.requests) == (["Bearer issued-token-1"], [])


def test_a_server_with_no_sign_in_does_not_load_the_sdk(peer):
    script = "import sys, inspector.cli as cli; cli.main(standalone_mode=False); print('mcp' in sys.modules)"
    printed = subprocess.check_output((sys.executable, "-c", script, "list", "-t", peer.url), text=True)
    assert "echo" in printed and printed.endswith("False\n")


async def test_refused_client_credentials_never_call_anonymously(sessions, peer):
    server = issuing(peer)
    peer.on("/token", http({"error": "invalid_client"}, 401))
    with pytest.raises(UnreachableError, match=r"“client credentials”.*invalid_client"):
        await sessions.get(server)
    assert not any(each.method == "tools/list" for each in peer.requests)
    issuing(peer)
    await sessions.get(replace(server, oauth=replace(MACHINE, client_secret="mended")))
    assert tokens(peer.received("tools/list")) == ["Bearer issued-token-1"]


async def test_client_credentials_take_the_origin_as_the_resource(sessions, peer):
    server = issuing(peer)
    resource = {"resource": peer.origin, "authorization_servers": [peer.origin]}
    peer.on("/.well-known/oauth-protected-resource/mcp", http(resource))
    await sessions.get(server)
    assert tokens(peer.received("tools/list")) == ["Bearer issued-token-1"]


async def test_every_line_of_a_challenge_is_read(sessions, store, peer):
    lines = {
        "WWW-Authenticate": 'Basic realm="x"',
        "www-authenticate": "Bearer error=insufficient_scope, scope=write",
    }
    peer.on("tools/call", http("No", 403, **lines))
    refused = await Recording(store, await sessions.get(Server("test", peer.url))).call()
    assert needs_sign_in(refused) and "It asks for: write." in refused.frames[-1].text


async def signed_in_person(sessions, peer):
    server = replace(issuing(peer), oauth=OAuth("public"))
    endpoints = {
        f"{name}_endpoint": f"{peer.origin}/{name}" for name in ("token", "authorization", "revocation")
    }
    issuer = {"issuer": peer.origin, "code_challenge_methods_supported": ["S256"], **endpoints}
    peer.on("/.well-known/oauth-authorization-server", http(issuer))
    peer.on(
        "/token", http({"access_token": "first-token", "refresh_token": "lasting-token", "expires_in": 600})
    )
    state = (await sessions.sign_ins.start(server, peer.origin)).rpartition("state=")[2]
    await sessions.sign_ins.finish(f"{peer.origin}/oauth/client/callback?code=one-code&state={state}")
    return server


async def test_no_sign_in_is_needed_once_the_issuer_is_back(sessions, store, peer, monkeypatch):
    server = await signed_in_person(sessions, peer)
    client, now = Recording(store, await sessions.get(server)), time.time
    peer.on("tools/call", REFUSAL, done())
    peer.on("/token", http("Down", 503))
    assert outcome(await client.call()).failure == "unreachable"
    peer.on("/token", http({"access_token": "second-token"}))
    monkeypatch.setattr(time, "time", lambda: now() + 700)
    assert outcome(await client.call()).status == "complete"
    assert (await sessions.sign_ins.status(server)).state == "signed_in"


async def test_a_revocation_that_fails_for_one_token_is_told(sessions, peer):
    server = await signed_in_person(sessions, peer)
    peer.on("/revocation", http({}), http({"error": "unsupported_token_type"}, 400))
    warning = (await sessions.sign_ins.sign_out(server)).warning
    assert "not revoked" in warning and "unsupported_token_type" in warning
