"""Opens and edits the Python SDK's sealed state, from the library, the commands and the page."""

import base64
import json
import sys
from dataclasses import replace

import pytest
from mcp.server.request_state import AESGCMRequestStateCodec

import inspector
from inspector.client.sealing import StateKey, state_key
from inspector.protocol.model import BUILT_IN_MODES, Server, StateEdit
from inspector.secrets.masking import Masker
from tests.support.processes import ROOT, running
from tests.support.tab import Tab, text_of

KEY = "0f" * 16 + "a1" * 16
AGE = {"age": inspector.accept(age=36)}


@pytest.fixture(scope="module")
def url():
    with running(sys.executable, ROOT / "tests/servers/sdk_wizard.py", env={"STATE_KEY": KEY}) as server:
        yield server.url


def sealed(key, payload):
    return AESGCMRequestStateCodec([key]).seal(json.dumps({"exp": 1, "s": json.dumps(payload)}).encode())


@pytest.mark.parametrize(
    ("servers", "given"),
    [
        (KEY, KEY),
        (bytes.fromhex(KEY), KEY),
        (b"\xff" * 32, base64.b64encode(b"\xff" * 32).decode()),
        (KEY + "\n", KEY),
        (KEY, f"{'n' * 32}, {KEY}"),
        ("a long phrase, with spaces and a comma",) * 2,
    ],
)
def test_a_key_is_text_hex_base64_or_one_of_a_list(servers, given):
    opened = StateKey(given).decode(sealed(servers, {"n": 1}))
    assert (opened.value, opened.envelope) == ({"n": 1}, {"exp": 1})
    resealed = AESGCMRequestStateCodec([servers]).unseal(opened.encode({"n": 2}))
    assert json.loads(resealed) == {"exp": 1, "s": '{"n": 2}'}


@pytest.mark.parametrize(
    ("given", "reason"),
    [("", "give the server a fixed key"), ("short", "too short"), ("w" * 32, "does not fit")],
)
def test_state_that_stays_shut_says_why(given, reason):
    shut = StateKey(given).decode(sealed(KEY, {}))
    assert (shut.encoding, shut.readable) == ("sealed by the Python SDK", False)
    assert reason in shut.locked


def test_secrets_are_hidden_and_survive_an_edit():
    payload = {
        "n": 1,
        "pin": 4711,
        "users": [{"password": "first"}, {"password": "second"}],
        "via": "zq81-mine",
    }
    key = StateKey(KEY, Masker([("API_KEY", "zq81-mine")]))
    opened = key.decode(sealed(KEY, payload))
    assert not any(secret in json.dumps(opened.value) for secret in ("4711", "first", "second", "zq81"))

    edited = opened.encode(opened.value | {"users": opened.value["users"][1:]})
    inner = json.loads(AESGCMRequestStateCodec([KEY]).unseal(edited))["s"]
    assert json.loads(inner) == payload | {"users": [{"password": "second"}]}
    with pytest.raises(inspector.InputError, match="Type the whole value"):
        opened.encode({"pin": opened.value["pin"] + "0"})


def test_an_edit_is_accepted_shown_and_replayed(url, tmp_path, mrtr):
    with inspector.connect(url, state_key=KEY) as server:
        second = server.call("wizard").accept(name="Ada")
        assert second.payload == {"name": "Ada"}
        assert second.answer(AGE, payload={"name": "Grace"}).text.startswith("Welcome, Grace!")
        assert second.answer(AGE, payload={"name": "Eve"}, seal=False).error["code"] == -32602
        trace = second.conversation.save(tmp_path / "edit.mrtr.json")
        assert inspector.load(trace, state_key=KEY)[0].rounds[1].payload == {"name": "Ada"}

    shown = " ".join(mrtr("show", trace, "--state-key", KEY).output.split())
    assert 'changed /name: nothing → "Ada"' in shown and 'edited /name: "Ada" → "Grace"' in shown
    assert mrtr("show", trace).output.count("give the server a fixed key") == 1

    def verdicts(**settings):
        with inspector.connect(url, **settings) as server:
            return [branch.status for branch in server.replay(trace).branches]

    assert verdicts(state_key=KEY) == ["passed", "passed"]
    assert verdicts() == ["skipped", "passed"]
    assert "takes the state key" in mrtr("replay", trace, "-t", url).output


def test_without_the_key_the_library_says_how_to_open_it(url):
    with inspector.connect(url) as server:
        first = server.call("wizard")
        with pytest.raises(inspector.InputError, match=r"sealed by the Python SDK.*state_key="):
            first.answer({"name": inspector.accept(name="Ada")}, payload={})


def test_call_gives_the_opened_state(url, mrtr, monkeypatch):
    monkeypatch.setenv("MRTR_STATE_KEY", KEY)
    called = mrtr("call", "wizard", "-t", url, "--set", "name=Ada", "--set", "age=36", "--json")
    opened = json.loads(called.stdout)["rounds"][1]["openedState"]
    assert (opened["payload"], opened["envelope"]["t"]) == ({"name": "Ada"}, "wizard")


def test_the_key_and_the_payload_are_neither_stored_nor_exported(url, tmp_path):
    with inspector.connect(url, state_key=KEY, data_dir=tmp_path) as server:
        second = server.call("wizard").answer(
            {"name": inspector.accept(name="Ada")}, payload={"a": "inner-7"}
        )
        assert second.payload == {"a": "inner-7", "name": "Ada"}
        for suffix in ("mrtr.json", "har", "html", "md"):
            second.conversation.save(tmp_path / f"export.{suffix}", redact=False)
        assert server.replay(tmp_path / "export.mrtr.json").branches[0].status == "passed"
    written = b"".join(path.read_bytes() for path in tmp_path.rglob("*") if path.is_file())
    assert (tmp_path / "inspector.db").exists() and second.state.encode() in written
    assert b"inner-7" not in written and KEY.encode() not in written


def test_check_forges_state_without_the_key(url):
    with inspector.connect(url, state_key=KEY) as server:
        server.check("wizard")
        rounds = server.conversations[-1]._tree.recorded.rounds
    edits = (round.edit(StateEdit) for round in rounds)
    forged = [edit.state for edit in edits if edit and isinstance(edit.state, str)]
    assert forged and not any(StateKey(KEY).decode(state).opened for state in forged)


def test_no_key_is_asked_for_the_playground():
    token = AESGCMRequestStateCodec([KEY]).seal(b"{}")
    for name in BUILT_IN_MODES:
        assert "cannot be opened" in state_key(Server(name, id=name)).decode(token).locked


@pytest.mark.anyio
async def test_the_page_opens_edits_and_tampers(url, driver):
    tab = Tab(driver)
    saved = driver.store.servers.named(await tab.connect(url))
    await tab.call("wizard")
    tab.type("Name", "Ada")
    await tab.press("Send")
    await tab.follow("State")
    assert "give the server a fixed key" in text_of(tab.html)

    await driver.store.servers.save(replace(saved, state_key=KEY))
    await tab.follow("State")
    assert 'Since the last round /name "Ada"' in text_of(tab.html)
    await tab.follow("Edit this state")
    tab.type("requestState", '{"name": "Grace"}')
    tab.type("Age", "36")
    await tab.press("Send")
    assert "Welcome, Grace!" in tab.result(3)
    assert '/name "Ada" "Grace"' in text_of(tab.card(3))

    await tab.edit(3)
    await tab.choose_state("Decoded, old seal")
    assert "Grace" in tab.fields()["state.text"]
    await tab.press("Send")
    assert "accepts only the value it issued" in text_of(tab.card(3))
    assert KEY not in tab.html
