"""Against the SDK's authorization server."""

import stat
from dataclasses import replace

import pytest

from inspector.client.auth import SignedOut, needs_sign_in
from inspector.errors import InputError, SignInError, SignInRequiredError, UnreachableError
from inspector.protocol.model import OAuth, Server
from inspector.protocol.reading import outcome
from inspector.protocol.summary import reply_text
from tests.support.records import Recording

pytestmark = pytest.mark.anyio

BASE = "http://127.0.0.1:1"


@pytest.fixture
def server(oauth_server):
    return Server("test", oauth_server.url)


@pytest.fixture
def sign_in(sessions, oauth_server):
    async def sign_in(server, user="alice"):
        url = await sessions.sign_ins.start(server, BASE, then="here")
        return await sessions.sign_ins.finish(oauth_server.consent(url, user))

    return sign_in


def statuses(round):
    return [frame.http.status for frame in round.frames if frame.http and frame.http.status]


def traffic(sessions, server):
    return "\n".join(repr(frame) for _, frame in sessions.traffic(server).frames)


async def test_a_wizard_goes_on_across_an_expiry_and_no_secret_is_recorded(
    sessions, store, server, sign_in, oauth_server
):
    with pytest.raises(SignInRequiredError, match="wants a sign-in"):
        await sessions.get(server)
    assert (await sessions.sign_ins.status(server)).state == "needed"
    assert (await sign_in(server)).then == "here"
    status = await sessions.sign_ins.status(server)
    assert (status.state, status.scopes, status.renews) == ("signed_in", ("wizard",), True)

    client = Recording(store, await sessions.get(server))
    second = await client.answer(await client.call("wizard"), name="Ada")
    oauth_server.expire()
    last = await client.answer(second, age=36)
    assert (statuses(last), reply_text(last)) == ([401, 200], "Welcome, Ada! You are 36 years old.")

    seen = traffic(sessions, server)
    for step in ("discovery", "client registration", "authorization", "code exchange", "refresh"):
        assert f"OAuth: {step}" in seen
    assert "code_verifier=[secret:code_verifier]" in seen
    stored = b"".join(path.read_bytes() for path in store.folder.glob("inspector.db*")).decode("latin-1")
    assert [each for each in oauth_server.secrets() if each in seen + stored] == []
    assert {stat.S_IMODE(path.stat().st_mode) for path in store.folder.glob("sign-ins/*/*")} == {0o600}

    assert await sessions.sign_ins.sign_out(server) == SignedOut(had_tokens=True)
    assert oauth_server.grants()[-2:] == ["revoked", "revoked"]
    assert (await sessions.sign_ins.status(server)).state == "none"
    assert needs_sign_in(await client.call("wizard"))


async def test_a_step_up_in_the_middle_keeps_the_conversation(sessions, store, server, sign_in):
    await sign_in(server)
    client = Recording(store, await sessions.get(server))
    first = await client.call("admin_wizard")
    refused = await client.answer(first, name="Ada")
    assert (statuses(refused), outcome(refused).failure) == ([403], "sign_in")
    assert "more scopes" in (await sessions.sign_ins.status(server)).reason
    await sign_in(server)
    assert set((await sessions.sign_ins.status(server)).scopes) == {"wizard", "admin"}
    assert "How old" in reply_text(await client.answer(first, name="Ada"))


async def test_a_refused_refresh_names_its_step(sessions, store, server, sign_in, oauth_server):
    await sign_in(server)
    client = Recording(store, await sessions.get(server))
    oauth_server.expire(refresh_too=True)
    refused = await client.call("wizard")
    assert needs_sign_in(refused) and statuses(refused) == [401]
    assert "“refresh”" in outcome(refused).problem and "invalid_grant" in outcome(refused).problem


async def test_a_callback_works_once_and_only_with_its_state(sessions, server, sign_in, oauth_server):
    with pytest.raises(SignInError, match=r"“authorization”.*access_denied"):
        await sign_in(server, user=None)
    callback = oauth_server.consent(await sessions.sign_ins.start(server, BASE))
    with pytest.raises(SignInError, match="not started here"):
        await sessions.sign_ins.finish(callback.replace("state=", "state=x"))
    await sessions.sign_ins.finish(callback)
    with pytest.raises(SignInError, match="is over"):
        await sessions.sign_ins.finish(callback)


async def test_a_pre_registered_client_finds_its_issuer(sessions, server, sign_in, oauth_server, monkeypatch):
    monkeypatch.setenv("WIZARD_SECRET", "registered-secret")
    server = replace(server, oauth=OAuth("registered", "${WIZARD_SECRET}"))
    await sign_in(server)
    oauth_server.expire()
    await sessions.get(server)
    seen = traffic(sessions, server)
    assert "/oauth/client/callback" in seen.replace("%2F", "/")
    assert "/register'" not in seen and "registered-secret" not in seen


async def test_client_credentials_need_nobody(sessions, store, server, oauth_server):
    machine = OAuth("machine", "machine-secret", client_credentials=True)
    with pytest.raises(UnreachableError, match=r"“client credentials”.*invalid_client") as caught:
        await sessions.get(replace(server, oauth=replace(machine, client_secret="wrong-secret")))
    assert not isinstance(caught.value, SignInRequiredError)
    client = Recording(store, await sessions.get(replace(server, oauth=machine)))
    oauth_server.expire()
    assert statuses(await client.call("wizard")) == [401, 200]


async def test_a_server_with_its_own_header_is_left_alone(sessions, store, server, sign_in, oauth_server):
    await sign_in(server)
    server = replace(server, headers=(("authorization", oauth_server.bearer("bob")),))
    client = Recording(store, await sessions.get(server))
    oauth_server.expire()
    refused = await client.call("wizard")
    assert statuses(refused) == [401] and not needs_sign_in(refused)
    with pytest.raises(InputError, match="header of its own"):
        await sessions.sign_ins.start(server, BASE)


async def test_a_url_that_is_saved_twice_has_two_sign_ins(sessions, store, server, sign_in):
    first = await store.servers.save(replace(server, oauth=OAuth(scopes="wizard")))
    second = await store.servers.save(replace(server, name="second"))
    await store.servers.save(first)
    await sign_in(server)
    states = [(await sessions.sign_ins.status(store.servers.get(each.id))).state for each in (first, second)]
    assert states == ["signed_in", "none"]
    assert store.servers.get(first.id).oauth == OAuth(scopes="wizard")


async def test_each_client_keeps_its_own_sign_in(sessions, store, server, sign_in, oauth_server):
    person = replace(server, oauth=OAuth("registered", "registered-secret"))
    machine = replace(server, oauth=OAuth("machine", "machine-secret", client_credentials=True))
    await sign_in(person)
    await sessions.get(machine)
    borrower = Recording(store, await sessions.get(server))
    oauth_server.expire()
    assert "secret or key of the client registered" in outcome(await borrower.call("wizard")).problem
    assert statuses(await Recording(store, await sessions.get(person)).call("wizard")) == [200]
    await sign_in(server, "bob")
    assert await sessions.sign_ins.sign_out(person) == SignedOut(had_tokens=True)
    assert oauth_server.grants()[-4:] == ["refresh_token", "authorization_code", "revoked", "revoked"]
    states = [(await sessions.sign_ins.status(each)).state for each in (person, machine, server)]
    assert states == ["none", "signed_in", "signed_in"]


async def test_a_refresh_does_not_forget_the_scopes_that_were_wanted(
    sessions, store, server, sign_in, oauth_server
):
    await sign_in(server)
    client = Recording(store, await sessions.get(server))
    await client.answer(await client.call("admin_wizard"), name="Ada")
    oauth_server.expire()
    assert statuses(await client.call("wizard")) == [401, 200]
    assert "It asks for: admin." in (await sessions.sign_ins.status(server)).reason
    await sign_in(server)
    status = await sessions.sign_ins.status(server)
    assert (status.state, set(status.scopes)) == ("signed_in", {"wizard", "admin"})


async def test_the_error_of_another_issuer_is_not_shown(sessions, server, oauth_server):
    callback = oauth_server.consent(await sessions.sign_ins.start(server, BASE), None)
    with pytest.raises(SignInError, match="iss is not") as caught:
        await sessions.sign_ins.finish(f"{callback}&iss={BASE}&error_description=RingUs&error_uri=RingUs")
    shown = traffic(sessions, server) + str(caught.value)
    assert "error_description=" in shown and "RingUs" not in shown and "access_denied" not in shown
