import os
import sys
import webbrowser
from pathlib import Path

import httpx
import pytest

from inspector.cli import prompts
from tests.support.certificates import PLAIN_HTTP
from tests.support.processes import running

ANSWERS = ("--set", "name=Ada", "--set", "age=36")


@pytest.fixture(autouse=True)
def opened(monkeypatch, oauth_server):
    """The URLs that the browser was given. Its user agrees to each."""
    urls = []

    def browse(url):
        urls.append(url)
        httpx.get(oauth_server.consent(url), **PLAIN_HTTP)

    monkeypatch.setattr(webbrowser, "open", browse)
    return urls


def test_without_a_terminal_a_missing_sign_in_fails_until_login(mrtr, oauth_server, opened):
    call = ("call", "admin_wizard", "-t", oauth_server.url, *ANSWERS)
    remedy = f"mrtr login {oauth_server.url}\n"
    said = mrtr(*call, code=3).stderr
    assert (said.count("wants a sign-in"), said.count("mrtr login"), remedy in said) == (1, 1, True)
    assert opened == []
    assert "Scopes: wizard\n" in mrtr("login", oauth_server.url).stdout
    said = mrtr(*call, code=3).stderr
    assert (said.count("more scopes"), said.count(remedy)) == (1, 1)
    assert "admin" in mrtr("login", oauth_server.url).stdout
    assert "Welcome, Ada" in mrtr(*call).stdout
    assert "Signed out" in mrtr("logout", oauth_server.url).stdout
    assert "not signed in" in mrtr("logout", oauth_server.url).stdout
    mrtr("list", "-t", oauth_server.url, code=3)


def test_on_a_terminal_commands_sign_in_and_carry_on(mrtr, oauth_server, opened, monkeypatch, tmp_path):
    monkeypatch.setattr(prompts, "possible", lambda: True)
    monkeypatch.setattr(prompts, "read_line", lambda *_: "yes")
    trace, target = tmp_path / "admin.mrtr.json", ("-t", oauth_server.url)
    assert "Welcome, Ada" in mrtr("call", "wizard", *target, *ANSWERS).stdout
    assert "Welcome, Ada" in mrtr("call", "admin_wizard", *target, *ANSWERS).stdout
    assert len(opened) == 2
    mrtr("call", "admin_wizard", *target, *ANSWERS, "--save", trace)
    assert not any(secret in trace.read_text() for secret in oauth_server.secrets())
    mrtr("logout", oauth_server.url)
    mrtr("replay", trace, *target)
    assert len(opened) == 4


def test_client_credentials_take_their_secret_from_the_environment(mrtr, oauth_server, monkeypatch):
    machine = ("-t", oauth_server.url, "--client-id", "machine", "--client-credentials")
    assert "need a client id, and a client secret" in mrtr("list", *machine, code=2).stderr
    monkeypatch.setenv("MRTR_CLIENT_SECRET", "machine-secret")
    assert "Welcome, Ada" in mrtr("call", "wizard", *machine, *ANSWERS).stdout
    assert "Signed in" in mrtr("login", *machine).stdout
    refused = mrtr("call", "admin_wizard", *machine, *ANSWERS, code=3).stderr
    assert all(part in refused for part in ("Round 2  refused", "only for the scopes", "It asks for: admin."))
    assert "invalid_client" in mrtr("login", *machine, "--client-secret", "wrong", code=3).stderr


def test_logout_needs_no_secret_and_leaves_no_token(mrtr, oauth_server):
    machine = ("--client-id", "machine", "--client-secret", "machine-secret", "--client-credentials")

    def stored_tokens():
        stored = b"".join(
            path.read_bytes() for path in Path(os.environ["MRTR_DATA_DIR"]).rglob("oauth.sqlite3")
        )
        return [each for each in oauth_server.secrets() if each.encode() in stored]

    mrtr("list", "-t", oauth_server.url, *machine)
    assert stored_tokens()
    assert "not revoked" in mrtr("logout", oauth_server.url).stderr
    assert stored_tokens() == []


def test_check_stops_when_its_good_run_needs_a_sign_in(mrtr, oauth_server):
    mrtr("login", oauth_server.url)
    said = mrtr("check", "admin_wizard", "-t", oauth_server.url, "--yes", code=3).stderr
    assert "more scopes" in said
    assert said.count("mrtr login") == 1


@pytest.mark.parametrize(
    ("flags", "complaint"),
    [
        (("--client-secret", "lonely"), "needs its client id"),
        (("--client-metadata-url", "http://127.0.0.1/client.json"), "must look like https"),
        (("--client-id", "a", "--private-key", "missing.pem"), "cannot be read"),
        (("--client-id", "a", "--private-key", __file__), "PEM form"),
        (("--client-id", "a", "--client-secret", "${MRTR_NOT_SET}"), "MRTR_NOT_SET, which is not set"),
        (("-H", "Authorization: Bearer mine"), "header of its own"),
    ],
)
def test_bad_settings_are_named(mrtr, oauth_server, flags, complaint):
    assert complaint in mrtr("login", oauth_server.url, *flags, code=2).stderr


def test_logout_revokes_client_credentials_of_any_scope(mrtr, oauth_server):
    machine = ("--client-id", "machine", "--client-secret", "machine-secret")
    for scope in ("wizard", "wizard admin"):
        mrtr("login", oauth_server.url, *machine, "--client-credentials", "--scope", scope)
    assert mrtr("logout", oauth_server.url, *machine).stderr == ""
    assert oauth_server.grants()[-3:] == ["client_credentials", "revoked", "revoked"]


def test_the_proxy_uses_the_saved_sign_in_and_renews_it(mrtr, oauth_server, opened):
    mrtr("login", oauth_server.url)
    with running(sys.executable, "-m", "inspector", "proxy", "-t", oauth_server.url) as proxy:
        for _ in range(2):
            assert "Welcome, Ada" in mrtr("call", "wizard", "-t", proxy.url, *ANSWERS).stdout
            oauth_server.expire()
        assert oauth_server.grants()[-1] == "refresh_token"
        mrtr("list", "-t", proxy.url, "-H", "Authorization: Bearer its-own", code=3)
        for other_url in (proxy.url.partition("?")[0], proxy.url[:-1]):
            assert "403" in mrtr("list", "-t", other_url, code=3).stderr
