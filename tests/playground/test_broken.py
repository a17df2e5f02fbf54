"""Each tool of the broken playground gets the finding that the manual names for it."""

import sys

import pytest

import inspector
from inspector.check.tries import TRIES
from inspector.lint import round_findings
from inspector.playground.broken import BROKEN, behavior, costly, shop
from inspector.protocol.model import Server
from inspector.protocol.summary import reply_text
from tests.support.checks import checked, checked_together, problems
from tests.support.processes import running
from tests.support.records import recording

pytestmark = [pytest.mark.anyio, pytest.mark.usefixtures("short_pauses")]

COMMAND = (sys.executable, "-m", "inspector.playground", "--mode", "broken")
# The rule that each tool breaks.
FINDINGS = {
    "forgetful_wizard": "never-finishes",
    "crashes_on_decline": "decline-crashes",
    "nags_after_decline": "decline-loops",
    "ignores_decline": "decline-ignored",
    "trusts_answers": "invalid-answer-accepted",
    "price_in_state": "state-unprotected",
    "unbound_state": "state-unbound",
    "state_in_memory": "state-needs-instance",
    "ignores_capabilities": "capability-undeclared",
    "fails_without_answer": "missing-answer-fails",
    "deep_fault": "internal-error",
    "acts_before_consent": "effect-before-consent",
    "charges_after_decline": "effect-after-decline",
    "double_charge": "effect-repeated",
    "pays_unasked": "acts-without-asking",
    "empty_means_yes": "empty-accept",
    "yes_in_advance": "unasked-yes",
    "double_click": "effect-raced",
    "redeems_twice": "two-confirmations",
    "shared_variable": "calls-mixed",
    "keeps_the_lock": "abandoned-lock",
    "stale_price": "stale-confirmation",
    "hidden_fee": "work-differs",
    "loses_the_tip": "answer-unused",
    "no_result_type": "result-type-missing",
    "unknown_result_type": "result-type-unknown",
    "asks_nothing": "input-required-empty",
    "asks_when_complete": "asks-on-complete",
    "interim_in_text": "interim-result-wrapped",
    "state_not_string": "state-not-string",
    "requests_in_list": "input-requests-not-map",
    "illegal_method": "ask-method-illegal",
    "nested_form": "form-schema-not-flat",
    "bad_default": "form-default-invalid",
    "asks_for_password": "form-asks-secret",
    "unsafe_url": "url-not-https",
    "secret_in_state": "state-holds-secret",
    "wrong_output": "output-schema-broken",
    "too_many_rounds": "too-many-rounds",
}
NEED_CHECK = [tool.listing.name for tool in behavior.TOOLS]
COSTLY = [tool.listing.name for tool in costly.TOOLS]
NEED_EXPLORE = [tool.listing.name for tool in shop.TOOLS]
COSTLY_TRIES = {name for name in TRIES if TRIES[name].phase in ("consent", "timing", "work")}
# The tools of behavior.py keep no data, so timing cannot matter to them.
SKIPPED = {"explore", "revision", *(name for name in TRIES if TRIES[name].phase in ("timing", "requests"))}
# Lint sees these loops too.
ALSO = {"nags_after_decline": {"asked-again-after-decline"}, "forgetful_wizard": {"asked-again-after-answer"}}
ALSO["forgetful_wizard"] |= {"too-many-rounds"}


@pytest.fixture(scope="module")
def url():
    with running(*COMMAND) as server:
        yield server.url
        assert (server.stop(), server.stderr()) == (0, "")


@pytest.fixture
async def client(url):
    async with recording(None, url) as client:
        yield client


def test_every_tool_has_a_finding_to_expect():
    assert list(FINDINGS) == [tool.listing.name for tool in BROKEN.tools if tool is not costly.raise_price]


@pytest.mark.parametrize(
    "name", [name for name in FINDINGS if name not in NEED_CHECK + NEED_EXPLORE + COSTLY]
)
async def test_lint_sees_the_mistake_in_one_call(client, name):
    last = await client.call(name)
    conversation = client.conversation(last)
    found = {each.rule for round in conversation.rounds for each in round_findings(conversation, round)}
    assert FINDINGS[name] in found


@pytest.mark.parametrize("name", [name for name in NEED_CHECK if name != "state_in_memory"])
async def test_check_finds_the_mistake_and_no_other(client, name):
    assert problems(await checked(client, name, skipped_tries=SKIPPED, reads=False)) - ALSO.get(
        name, set()
    ) == {FINDINGS[name]}


@pytest.mark.parametrize("name", NEED_EXPLORE)
def test_explore_finds_the_mistake_and_no_other(url, name):
    with inspector.connect(url) as server:
        report = server.explore(name, effects="shop://ledger")
    assert [finding.rule for finding in report.findings] == [FINDINGS[name], *ALSO.get(name, ())]


@pytest.mark.parametrize("name", [name for name in COSTLY if name in FINDINGS])
async def test_check_finds_the_costly_mistake_and_no_other(client, name):
    peers = ["raise_price"] if name == "stale_price" else []
    report, *_ = await checked_together(client, name, *peers, tries=COSTLY_TRIES)
    assert (problems(report), report.coverage, report.lacked_data) == ({FINDINGS[name]}, "tested", False)


async def test_state_in_memory_fails_on_a_second_instance(client):
    with running(*COMMAND) as second:
        report = await checked(
            client, "state_in_memory", second=Server("second", second.url), tries={"second-instance"}
        )
    assert problems(report) == {FINDINGS["state_in_memory"]}


async def test_a_legacy_client_is_told_which_revision_shows_the_mistake(url):
    async with recording(None, url, protocol="2025-11-25") as client:
        assert "2026-07-28" in reply_text(await client.call("asks_nothing"))
