"""Each try and each rule, where it fires and where it does not."""

from uuid import uuid4

import pytest

from inspector.check.tries import TRIES
from inspector.lint.tries import RULES
from inspector.protocol.model import Server
from tests.check.test_costly_bugs import BUGS
from tests.support.checks import booking, checked, checked_together, fired, one_question, problems, verdicts
from tests.support.records import recording
from tests.support.scripted import asks, done, form, scripted

pytestmark = pytest.mark.anyio

# A fault of the booking tool, the rule that it breaks, and the tries that show it.
FAULTS = [
    ("forgets", "never-finishes", {"good-run"}),
    ("crashes on no", "decline-crashes", {"decline", "cancel"}),
    ("nags", "decline-loops", {"decline", "cancel"}),
    ("needs the answer", "missing-answer-fails", {"left-out"}),
    ("refuses extra keys", "extra-answer-fails", {"extra-key", "early-answer"}),
    ("takes early answers", "early-answer-used", {"early-answer"}),
    ("trusts answers", "invalid-answer-accepted", {"empty-accept", "wrong-type", "out-of-range"}),
    ("has no aisle", "internal-error", {"choice"}),
    (
        "crashes on bad state",
        "internal-error",
        {"state-altered", "other-arguments", "sent-again", "sent-at-once", "used-twice", "second-identity"},
    ),
    ("crashes without state", "internal-error", {"state-missing"}),
    ("unprotected", "state-unprotected", {"state-altered"}),
    ("any arguments", "state-unbound", {"other-arguments"}),
    ("any tool", "state-unbound", {"other-tool"}),
    ("any user", "state-any-user", {"second-identity"}),
    ("reusable", "state-reusable", {"used-twice"}),
    ("one connection", "state-needs-connection", {"new-connection"}),
    ("one instance", "state-needs-instance", {"second-instance"}),
    ("refuses no", "decline-crashes", {"decline", "cancel"}),
    ("wrong code", "capability-error-wrong", {"capability"}),
    ("asks anyway", "capability-undeclared", {"capability"}),
]
# These need stdio, or a server that speaks a legacy revision; their tests are below.
OTHER_TRIES, OTHER_RULES = {"restart", "revision"}, {"state-needs-process", "revision-fails"}
# These are in test_fairness.py.
OTHER_RULES |= {"not-repeatable", "state-unread", "missing-answer-ignored", "decline-ignored"}

# These are in test_requests.py.
OTHER_TRIES |= {"state-expired", "header-mismatch", "meta-missing", "foreign-origin"}
OTHER_RULES |= {
    "state-never-expires",
    "header-mismatch-accepted",
    "meta-missing-accepted",
    "foreign-origin-accepted",
}

# tests/lessons/ has this.
OTHER_RULES |= {"earlier-answer-expected"}

# These are in test_effects.py and test_search.py.
OTHER_TRIES |= {"sent-again", "every-round"}
OTHER_RULES |= {"call-hangs", "effect-before-consent", "effect-after-decline", "effect-repeated"}
OTHER_RULES |= {"effect-every-round"}

# These are in test_costly_bugs.py.
OTHER_TRIES |= {name for name, *_ in BUGS} - {"capability", "empty-accept"}
OTHER_TRIES |= {"client-error", "changed-meanwhile"}
OTHER_RULES |= {rule for _, _, _, rule, *_ in BUGS} | {"stale-confirmation"}


async def booking_report(fault="", user="another", **settings):
    shared = {}
    with booking(fault, shared) as server, booking(fault, shared) as second:
        async with recording(None, server.url) as client:
            # A second instance or identity is a new connection too.
            instance = None if fault == "one connection" else Server("second", second.url)
            identity = instance and Server("other", server.url, (("X-User", user),))
            return await checked(client, second=instance, identity=identity, **settings)


def test_no_try_and_no_rule_is_without_a_test():
    assert {name for *_, tries in FAULTS for name in tries} | OTHER_TRIES == {
        "good-run",
        *TRIES,
    }, "Give a new try a row in FAULTS, or a test of its own and a place in OTHER_TRIES."
    assert {rule for _, rule, _ in FAULTS} | OTHER_RULES == {"capability-undeclared"} | {
        rule.name for rule in RULES
    }


async def test_a_correct_tool_with_single_use_state_passes_every_try():
    report = await booking_report(skipped_tries={"explore"})
    for name in set(TRIES) - OTHER_TRIES:
        assert verdicts(report, name) == {"passed"}, name
    assert fired(report) == {("revision", "revision-fails")}
    assert report.compatibility == {"2026-07-28": "native", "2025-11-25": "fails", "2025-06-18": "fails"}


@pytest.mark.parametrize(("fault", "rule", "tries"), FAULTS, ids=[fault for fault, *_ in FAULTS])
async def test_a_fault_is_found_by_its_tries_and_by_no_other_of_their_phases(fault, rule, tries):
    phases = {TRIES[name].phase for name in tries - {"good-run"}}
    report = await booking_report(fault, tries={name for name in TRIES if TRIES[name].phase in phases})
    of_check = {rule} | {each.name for each in RULES} - {"revision-fails"}
    assert {each for each in fired(report) if each[1] in of_check} == {(name, rule) for name in tries}
    assert all(fault.evidence for fault in report.faults if fault.finding.rule == rule)


async def test_a_second_identity_that_may_not_use_the_tool_shows_nothing():
    assert verdicts(await booking_report(user="barred", tries={"second-identity"}), "second-identity") == {
        "not judged"
    }


@pytest.mark.parametrize(("name", "verdict"), [("portable", "passed"), ("in_memory", "warning")])
async def test_state_after_a_restart_and_in_a_second_process(name, verdict):
    async with recording(None, command=one_question()) as client:
        report = await checked(client, name, tries={"restart", "second-instance"})
    assert verdicts(report, "restart") == verdicts(report, "second-instance") == {verdict}
    assert (("restart", "state-needs-process") in fired(report)) == (name == "in_memory")


async def test_a_legacy_server_gets_the_tries_that_need_no_retry():
    async with recording(None, command=one_question("legacy")) as client:
        report = await checked(client, "portable")
    expected = [
        *((name, "passed") for name in ("good-run", "repeat", "decline", "cancel", "empty-accept")),
        *((name, "passed") for name in ("capability", "two-confirmations", "walked-away", "interleaved")),
        ("wrong-type", "passed"),
        ("revision", "info"),
        ("revision", "passed"),
        ("other-answer", "not judged"),
        ("explore", "passed"),
    ]
    # These need a retry, or something else that this tool lacks.
    absent = {name for name in TRIES if TRIES[name].phase in ("state", "requests")}
    absent |= {"left-out", "extra-key", "early-answer", "yes-first", "sent-again", "sent-at-once"}
    absent |= {"out-of-range", "client-error", "argument-override", "confirmed-work", "changed-meanwhile"}
    absent |= {"two-rounds", "choice", "other-record", "every-round"}
    # A try that is named in neither may be made too, but has to pass.
    named = absent | {name for name, _ in expected}
    results = [(result.name, result.verdict) for result in report.results]
    assert [(name, verdict) for name, verdict in results if name in named or verdict != "passed"] == expected
    assert report.compatibility == {"2026-07-28": "fails", "2025-11-25": "bridged", "2025-06-18": "bridged"}


async def test_the_playgrounds_sealed_state_gets_no_error_or_warning(playground_url):
    async with recording(None, playground_url) as client:
        report = (await checked_together(client, "transfer", "confirm", skipped_tries={"explore"}))[0]
    assert problems(report) == set()
    for name in ("decline", "state-altered", "other-arguments", "other-tool", "new-connection", "capability"):
        assert verdicts(report, name) == {"passed"}, name


async def test_a_resolve_tool_gets_no_error_or_warning(sdk_wizard_url):
    async with recording(None, sdk_wizard_url) as client:
        report = await checked(client, "resolve_wizard", skipped_tries={"explore"})
    assert problems(report) == set()
    for name in ("decline", "left-out", "wrong-type", "state-altered", "capability", "revision"):
        assert verdicts(report, name) == {"passed"}, name


async def test_rounds_written_by_hand_on_the_sdk_ask_without_the_capability(sdk_wizard_url):
    async with recording(None, sdk_wizard_url) as client:
        report = await checked(client, "wizard", tries={"capability"})
    assert ("capability", "capability-undeclared") in fired(report)


async def test_a_refusal_in_plain_text_is_no_pass():
    report = await booking_report("objects in text", tries={"extra-key", "early-answer"})
    assert ("extra-key", "extra-answer-fails") in fired(report)
    assert "early-answer-used" not in {rule for _, rule in fired(report)}


async def test_a_no_that_is_ignored_shows_through_a_fresh_id():
    def delete(request):
        question = asks(sure=form("Really delete?", confirm={"type": "boolean", "default": True}))
        return done(f"Deleted. Job {uuid4()}") if "inputResponses" in request.params else question

    with scripted(["book"]) as server:
        server.on("tools/call", delete)
        async with recording(None, server.url) as client:
            found = fired(await checked(client, tries={"decline", "cancel", "choice"}))
    assert {(name, "decline-ignored") for name in ("decline", "cancel", "choice")} <= found
