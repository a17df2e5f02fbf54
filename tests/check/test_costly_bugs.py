"""Consent, races, stale confirmations, and work that differs from what was confirmed."""

import json
import re
from collections import defaultdict
from contextlib import suppress

import pytest
from mcp.server.mcpserver import Context, MCPServer
from mcp.shared.exceptions import MCPError
from pydantic import BaseModel

import inspector
from tests.support.billing import billing, nonsense, serious
from tests.support.scripted import scripted

# A try, the server's bug and its extras, the rule, and the severity by changes and by replies alone.
BUGS = [
    ("capability", "pays when it cannot ask", "", "acts-without-asking", "error", "error"),
    ("empty-accept", "takes no box for a yes", "", "empty-accept", "error", "error"),
    ("argument-override", "force overrides", "force", "decline-ignored", "error", "error"),
    ("argument-override", "force skips", "force", "acts-without-asking", "warning", "warning"),
    ("yes-first", "takes a yes in advance", "", "unasked-yes", "error", "warning"),
    ("sent-again", "pays again", "", "effect-repeated", "error", "error"),
    ("sent-at-once", "claims too late", "bank", "effect-raced", "error", "error"),
    ("two-confirmations", "looks only before it asks", "", "two-confirmations", "error", "error"),
    ("walked-away", "keeps the lock", "lock", "abandoned-lock", "warning", "warning"),
    ("interleaved", "shares a variable", "", "calls-mixed", "error", "error"),
    ("interleaved", "shares the tip", "tip", "calls-mixed", "error", "error"),
    ("two-rounds", "pays in two rounds", "tip", "effect-repeated", "error", None),
    ("other-record", "pays if overdue", "overdue", "decline-ignored", "error", None),
    ("confirmed-work", "adds a fee", "", "work-differs", "error", "warning"),
    ("confirmed-work", "pays another bill", "", "work-differs", "error", None),
    ("other-answer", "loses the tip", "tip", "answer-unused", "warning", None),
]
# The tries for each sound server, which is known by its extras and by what it shows.
TWINS = defaultdict(list)
for name, _, extra, _, _, by_replies in BUGS:
    for shows in ("all", "ids") if by_replies else ("all",):
        TWINS[extra, shows].append(name)
WAYS_TO_WRITE = {
    "cents": lambda cents: f"{cents} cents",
    "sign": lambda cents: f"€{cents / 100:,.2f}",
    "comma": lambda cents: f"{cents / 100:.2f} EUR".replace(".", ","),
    "groups": lambda cents: f"{cents:,} cents".replace(",", "."),
}


def tried(name, bug="", say=str, **settings):
    """Makes one try, and gives its report."""
    with billing(bug, say, bills=16, **settings) as (connected, _):
        return connected.check(say("pay"), tries=name)


def verdicts(report, name):
    return {result.verdict for result in report.tries if result.name == name}


@pytest.mark.parametrize("row", BUGS, ids=lambda row: row[1])
def test_a_try_finds_its_bug_by_the_changes_in_any_language(row):
    name, bug, extra, rule, severity, _ = row
    assert serious(tried(name, bug, nonsense(bug), extras=[extra])) == [(severity, rule)]


@pytest.mark.parametrize("row", [row for row in BUGS if row[-1]], ids=lambda row: row[1])
def test_a_try_finds_its_bug_by_the_replies_alone(row):
    name, bug, extra, rule, _, severity = row
    assert serious(tried(name, bug, shows="ids", extras=[extra])) == [(severity, rule)]


@pytest.mark.parametrize(("extra", "shows"), TWINS)
def test_the_twin_that_follows_the_remedies_passes_those_tries(extra, shows):
    with billing(bills=24, shows=shows, extras=[extra]) as (connected, data):
        report = connected.check("pay", tries=TWINS[extra, shows])
    assert serious(report) == []
    assert len(data.payments) == len({payment["bill"] for payment in data.payments})
    # A sound tool does no work after its first answer, so there is none to do again.
    for name in set(TWINS[extra, shows]) - {"two-rounds"}:
        assert verdicts(report, name) == {"passed"}, name


def test_two_receipts_need_no_probe():
    with billing("pays again", shows="nothing") as (connected, _):
        report = connected.check("pay", {"bill_id": "B-7000"}, tries="sent-again")
    assert serious(report) == [("error", "effect-repeated")]
    assert len(set(re.findall(r"receipt (\w{12})", report.findings[0].message))) == 2


@pytest.mark.parametrize(("bug", "found"), [("claims too late", [("error", "effect-raced")]), ("", [])])
def test_a_race_goes_to_two_instances(bug, found):
    with billing(bug, bills=16, extras=["bank"]) as (connected, data), scripted(data.tools) as second:
        second.on("tools/call", data)
        report = connected.check("pay", tries="sent-at-once", second=second.url)
        assert any("requestState" in request.params for request in second.received("tools/call"))
    assert serious(report) == found
    assert ("to two instances" in str(report)) == bool(found)


def test_a_finding_with_two_calls_shows_both_in_the_order_of_their_rounds():
    story = str(tried("two-confirmations", "looks only before it asks"))
    assert re.findall(r"(>?) \w* ?([AB] \d) sent", story) == [
        ("", "A 1"),
        ("", "B 1"),
        ("", "A 2"),
        (">", "B 2"),
    ]
    assert len(set(re.findall(r"It got: Paid .* receipt (\w+)", story))) == 2


@pytest.mark.parametrize("shows", ["all", "ids"])
@pytest.mark.parametrize(
    ("bug", "verdict"),
    [("pays the new amount", "error"), ("compares with the last quote", "error"), ("", "passed")],
)
def test_another_tool_runs_between_the_question_and_the_yes(mrtr, bug, verdict, shows):
    with billing(bug, bills=16, shows=shows) as (connected, _):
        flags = ("--try", "changed-meanwhile", "--yes", "--json", "-t", connected.address)
        report = json.loads(mrtr("check", "pay", "add_fee", *flags, code=int(bool(bug))).stdout)
    (result,) = (result for result in report["checks"][0]["tries"] if result["try"] == "changed-meanwhile")
    assert (result["detail"], result["verdict"]) == ("add_fee", verdict)
    assert [finding["rule"] for finding in report["findings"]] == ["stale-confirmation"] * bool(bug)


@pytest.mark.parametrize("way", WAYS_TO_WRITE)
def test_an_amount_is_compared_however_it_is_written(way):
    sound, faulty = (tried("confirmed-work", bug, money=WAYS_TO_WRITE[way]) for bug in ("", "adds a fee"))
    assert verdicts(sound, "confirmed-work") == {"passed"}
    assert serious(faulty) == [("error", "work-differs")]


class Sure(BaseModel):
    pass


@pytest.mark.parametrize(("if_unanswered", "verdict"), [("accept", "error"), ("cancel", "passed")])
def test_a_client_that_answers_with_an_error_gave_no_yes(if_unanswered, verdict):
    server = MCPServer("bin")

    @server.tool()
    async def empty_bin(ctx: Context) -> str:
        action = if_unanswered
        with suppress(MCPError):
            action = (await ctx.elicit("Delete 12 files?", Sure)).action
        return "The bin is empty." if action == "accept" else "Nothing was deleted."

    with inspector.connect(server, protocol="2025-11-25") as connected:
        report = connected.check("empty_bin", tries="client-error")
    assert verdicts(report, "client-error") == {verdict}
    assert serious(report) == [("error", "acts-without-asking")] * (verdict == "error")


def test_tries_are_chosen_and_left_out_by_name():
    with billing("takes no box for a yes", bills=16) as (connected, _):
        report = connected.check("pay", tries=["empty-accept", "decline"], skip_tries="empty-accept")
        with pytest.raises(inspector.InputError, match="Did you mean “empty-accept”"):
            connected.check("pay", tries="empty")
    assert (verdicts(report, "decline"), verdicts(report, "empty-accept")) == ({"passed"}, set())
    assert report.passed
