import re
import sqlite3
from contextlib import closing

from playwright.sync_api import expect

from tests.support.inspector import add_server, answer, call, card, field, press, signed_in


def consent(page, button="Continue as alice", press="Sign in"):
    page.get_by_role("button", name=press, exact=True).click()
    page.get_by_role("button", name=button).click()
    expect(page.locator("#app")).to_be_visible()


def database_text(inspector):
    with closing(sqlite3.connect(inspector.folder / "inspector.db")) as db:
        tables = [name for (name,) in db.execute("SELECT name FROM sqlite_master WHERE type = 'table'")]
        return repr([db.execute(f'SELECT * FROM "{name}"').fetchall() for name in tables])


def test_a_wizard_is_finished_across_a_token_expiry_and_a_step_up(
    page, at_server_form, inspector, oauth_server
):
    add_server(page, oauth_server.url)
    server_page, sign_in = page.url, page.get_by_role("region", name="Sign-in")
    consent(page, "Deny")
    expect(sign_in.get_by_role("alert")).to_contain_text("the step “authorization”")
    consent(page)
    expect(sign_in).to_contain_text(re.compile(f"signed in.*{oauth_server.issuer}.*wizard.*UTC", re.DOTALL))

    call(page, "wizard")
    answer(page, name="Ada")
    oauth_server.expire()
    answer(page, age="36")
    expect(card(page, 3)).to_contain_text("Welcome, Ada! You are 36 years old.")
    assert oauth_server.grants()[-1] == "refresh_token"

    call(page, "admin_wizard")
    answer(page, name="Grace")
    expect(card(page, 2)).to_contain_text("more scopes")
    consent(page)
    expect(card(page, 2)).to_contain_text("Hello, Grace.")
    oauth_server.expire(refresh_too=True)
    answer(page, age="85")
    consent(page)
    expect(card(page, 3)).to_contain_text("Welcome, Grace! You are 85 years old.")

    seen = [database_text(inspector), page.content()]
    press(page, "Export", "link")
    with page.expect_download() as download:
        page.get_by_role("button", name="Download").click()
    seen.append(download.value.path().read_text())
    assert all("Welcome, Grace!" in text for text in seen)
    page.goto(f"{server_page}/traffic")
    for label in ("OAuth step", "OAuth request", "OAuth response"):
        expect(page.get_by_text(label, exact=True).first).to_be_visible()
    with signed_in(inspector) as user:
        with_tokens = user.get(f"{server_page}/traffic?q=refresh_token").text
        rows = re.findall(r'hx-get="([^"]+/view)"', with_tokens)
        seen += [page.content(), *(user.get(row).text for row in rows)]
    assert any("[secret:refresh_token]" in text for text in seen)
    assert [secret for secret in oauth_server.secrets() for text in seen if secret in text] == []


def test_answers_that_were_typed_while_signed_out_are_sent_after_the_sign_in(page, connect, oauth_server):
    # Signing out forgets the registered client too, to which the other wizard binds its state.
    connect(oauth_server.unbound_url)
    server_page = page.url
    consent(page)
    call(page, "wizard")
    conversation_page = page.url
    page.goto(server_page)
    press(page, "Sign out")
    expect(page.get_by_role("region", name="Sign-in")).to_contain_text("sign-in needed")

    page.goto(conversation_page)
    answer(page, name="Ada")
    consent(page, "Deny", "Sign in and send")
    expect(card(page, 1)).to_contain_text("the step “authorization”")
    expect(field(page.locator("main"), "name")).to_have_value("Ada")
    consent(page, press="Sign in and send")
    expect(card(page, 2)).to_contain_text("Hello, Ada.")
