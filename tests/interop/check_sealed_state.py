"""Edits state that the TypeScript SDK has signed."""

import pytest

import inspector
from tests.interop.peers import HERE, NODE

KEY = "a key for the tests, of 32 bytes or more"
DEAL = {"deal": "accept"}


def shop(**settings):
    env = {"STATE_KEY": KEY, "SHOP_TOKEN": "zq81-token-of-the-shop"}
    return inspector.connect([NODE, str(HERE / "typescript_signed.mjs")], env=env, **settings)


def test_an_edit_is_signed_again_and_replayed(tmp_path):
    with shop(state_key=KEY) as server:
        quote = server.call("buy")
        assert quote.payload["price"] == 40 and "zq81" not in quote.payload["account"]
        cheap = quote.payload | {"price": 1}
        assert quote.answer(DEAL, payload=cheap).text == "Sold for 1 on our account."
        assert quote.answer(DEAL, payload=cheap, seal=False).error["code"] == -32602
        trace = quote.conversation.save(tmp_path / "edit.mrtr.json")

    for settings, first in (({"state_key": KEY}, "passed"), ({}, "skipped")):
        with shop(**settings) as server:
            assert [branch.status for branch in server.replay(trace).branches] == [first, "passed"]


def test_a_wrong_key_reads_but_does_not_sign():
    with shop(state_key="w" * 32) as server:
        quote = server.call("buy")
        with pytest.raises(inspector.InputError, match="does not fit"):
            quote.answer(DEAL, payload=quote.payload | {"price": 1})
