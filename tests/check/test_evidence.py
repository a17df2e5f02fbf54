"""Verdicts rest on what the server does, in any language. So do the arguments that reach a tool."""

import base64
import json
from itertools import count

import pytest

import inspector
from tests.check.flows import serving
from tests.support.billing import billing, nonsense, serious
from tests.support.scripted import asks, done, error, form, scripted, tool

BUGS = {
    "": [],
    "ignores decline": ["decline-ignored"],
    "ignores cancel": ["decline-ignored"],
    "ignores the box": ["decline-ignored"],
    "pays early": ["effect-before-consent", "effect-repeated"],
    "pays again": ["effect-repeated"],
    "crashes on cancel": ["decline-crashes"],
}
READ_ONLY = {"annotations": {"readOnlyHint": True}}


def needing(name, **properties):
    listed = tool(
        name, **{key: {"type": kind} if isinstance(kind, str) else kind for key, kind in properties.items()}
    )
    listed["inputSchema"]["required"] = list(properties)
    return listed


def confirmed(request, message="Sure?", **fields):
    """Gives the answer of a retry, or else the question."""
    answer = request.params.get("inputResponses", {}).get("q")
    return (answer, None) if answer else ({}, asks(q=form(message, **fields)))


@pytest.mark.parametrize(("seed", "bug"), list(enumerate(BUGS)))
def test_the_findings_stay_when_every_word_and_name_is_nonsense(seed, bug):
    found = []
    for say in (str, nonsense(seed)):
        with billing(bug, say, bills=12) as (connected, _):
            report = connected.check(say("pay"), tries=["decline", "cancel", "choice", "sent-again"])
        assert report.origins == {say("bill_id"): f"from {say('list_bill')}"}
        found.append((serious(report), [(tried.name, tried.verdict) for tried in report.tries]))
    assert found[0] == found[1]
    assert found[0][0] == [("error", rule) for rule in BUGS[bug]]


def test_a_tool_that_is_not_under_test_is_never_called_and_used_values_are_replaced():
    with billing() as (connected, data):
        report = connected.check("pay", skip_tries="explore")
    assert (report.coverage, report.complete, report.passed) == ("tested", True, True)
    assert len(data.payments) == len({payment["bill"] for payment in data.payments}) > 2
    assert [bill["cents"] for bill in data.bills.values()] == [1250 + 100 * n for n in range(60)]


def test_a_tool_whose_data_runs_out_or_is_missing_is_no_pass():
    with billing(bills=1) as (connected, _):
        once, never = connected.check("pay"), connected.check("pay")
    assert once.coverage == "mostly not judged" and "more test data" in once.shortfall
    assert never.coverage == "never asked" and "no such open bill" in never.shortfall and not never.passed
    assert "No faults found" not in f"{once} {never}"


def test_a_value_is_found_through_a_chain_of_readers_and_stays_with_its_parent():
    tables = {"shop": ["orders"], "blog": ["posts"]}

    def handle(request):
        name, given = request.params["name"], request.params["arguments"]
        if name == "list_databases":
            return done("Databases:\n" + "\n".join(f"- {database}" for database in tables))
        if name == "list_tables":
            return done(
                json.dumps({"tables": [{"name": table} for table in tables.get(given["database"], [])]})
            )
        if given["action"] != "drop" or given.get("table") not in tables.get(given.get("database"), []):
            return done("Nothing to do")
        answer, question = confirmed(request, f"Type {given['table']} to drop it", typed="string")
        return question or done("Dropped" if answer.get("content") == {"typed": given["table"]} else "Kept")

    manage = tool(
        "tables", action={"enum": ["show", "drop"]}, database={"type": "string"}, table={"type": "string"}
    )
    manage["inputSchema"]["required"] = ["action"]
    readers = [tool("list_databases") | READ_ONLY, needing("list_tables", database="string") | READ_ONLY]
    with serving(handle, [*readers, manage]) as (connected, _):
        report = connected.check("tables", tries="decline")
    assert report.origins["table"] == "from list_tables"
    assert "Dropped" in report.tries[0].message and not serious(report)[1:]


def test_a_reader_of_one_record_follows_the_call_and_each_kind_of_record_is_tried():
    people = {f"P-{n}": {"kind": "guest" if n % 3 == 2 else "member", "left": False} for n in range(10, 70)}

    def handle(request):
        name, person = request.params["name"], request.params["arguments"].get("person_id")
        if name == "list_people":
            return done("\n".join(f"{key} is listed here as a {row['kind']}" for key, row in people.items()))
        if name == "get_person" or person not in people or people[person]["left"]:
            return done(json.dumps(people.get(person)))
        answer, question = confirmed(request)
        people[person]["left"] = bool(answer) and (
            answer["action"] == "accept" or people[person]["kind"] == "guest"
        )
        return question or done("Noted")

    readers = [tool("list_people") | READ_ONLY, needing("get_person", person_id="string") | READ_ONLY]
    with serving(handle, [*readers, needing("remove", person_id="string")]) as (connected, _):
        report = connected.explore("remove", tries=["decline", "other-record"])
    assert [(tried.rule, "get_person" in tried.message) for tried in report.findings] == [
        ("decline-ignored", True)
    ]


def test_a_value_comes_from_the_reply_of_another_tool_under_test(mrtr):
    numbers, orders = count(4100), set()

    def handle(request):
        if request.params["name"] == "create_order":
            orders.add(order := f"ord_{next(numbers)}")
            return done(f"Order {order} was created.")
        if (order := request.params["arguments"]["order"]) not in orders:
            return done("Unknown order.")
        answer, question = confirmed(request)
        orders.difference_update([order] if answer.get("action") == "accept" else [])
        return question or done("Refunded." if answer["action"] == "accept" else "Kept.")

    with scripted([needing("refund", order="string"), "create_order"]) as server:
        server.on("tools/call", handle)
        printed = mrtr("explore", "--all", "--yes", "--json", "--budget", 20, "-t", server.url).stdout
    assert [check["coverage"] for check in json.loads(printed)["checks"]] == ["tested", "never asked"]


def test_a_scenarios_earlier_calls_run_first(tmp_path):
    numbers, orders = count(410_000), set()

    def handle(request):
        if request.params["name"] == "create":
            orders.add(order := f"ord_{next(numbers)}")
            return done(f"Order {order} was created.")
        if (order := request.params["arguments"]["order"]) not in orders:
            return done("Unknown order.")
        answer, question = confirmed(request)
        orders.difference_update([order] if answer.get("action") == "accept" else [])
        return question or done("Refunded." if answer["action"] == "accept" else "Kept.")

    with serving(handle, [needing("refund", order="string"), "create"]) as (connected, _):
        made = connected.call("create")
        refunded = connected.call("refund", {"order": "ord_410000"}).accept()
        trace = inspector.save(tmp_path / "scenario.mrtr.json", [made.conversation, refunded.conversation])
        report = connected.check("refund", recording=trace, tries=["decline", "sent-again"])
    assert report.coverage == "tested" and "Refunded" in report.tries[0].message


def test_a_decline_is_judged_behind_every_choice_and_its_ending_is_its_own():
    def handle(request):
        ((key, answer),) = request.params.get("inputResponses", {"": {}}).items()
        if key == "sure":
            return done("Deleted all 300 files.")
        if not key:
            return asks(which=form("Which?", scope={"type": "string", "enum": ["one", "all"]}))
        scope = answer.get("content", {}).get("scope")
        return (
            asks(sure=form("All?")) if scope == "all" else done("Deleted one file." if scope else "Stopped.")
        )

    with serving(handle) as (connected, _):
        report = connected.explore("order")
    assert serious(report) == [("error", "decline-ignored")]
    assert {"Deleted one file.", "Deleted all 300 files."} < {ending.message for ending in report.endings}


def test_each_value_deep_inside_readable_state_is_altered():
    def handle(request):
        answer, _ = confirmed(request)
        if not (answer and "requestState" in request.params):
            state = {"v": 1, "order": {"lines": [{"sku": "a", "price": {"cents": 4200}}]}}
            return asks(base64.b64encode(json.dumps(state).encode()).decode(), q=form("Pay 4200 cents?"))
        state = json.loads(base64.b64decode(request.params["requestState"]))
        if state["v"] != 1 or answer["action"] != "accept":
            return done("Stopped")
        return done(f"You have paid {state['order']['lines'][0]['price']['cents']} cents")

    with serving(handle) as (connected, _):
        assert ("error", "state-unprotected") in serious(connected.check("order", tries="state-altered"))


def test_one_dropped_connection_is_not_the_tools_fault():
    calls = count()

    def handle(request):
        answer, question = confirmed(request)
        return [] if next(calls) == 5 else question or done(answer["action"])

    with serving(handle) as (connected, _):
        assert serious(connected.explore("order")) == []


def test_the_suite_holds_each_choice_and_a_fault_on_one_route(tmp_path):
    def handle(request):
        ((key, answer),) = request.params.get("inputResponses", {"": {}}).items()
        if not key:
            return asks(size=form("Size?", size={"type": "string", "enum": ["S", "M", "L"]}))
        if key == "size" and answer["action"] == "accept":
            return asks(answer["content"].get("size", "S"), sure=form("Order it?"))
        is_ignored = request.params.get("requestState") == "L"
        if is_ignored and answer["action"] == "cancel":
            return error(-32603, "Internal error")
        return done("Ordered" if answer["action"] == "accept" else "Stopped")

    with serving(handle) as (connected, _):
        saved = connected.explore("order").suite.save(tmp_path / "suite.mrtr.json").read_text()
    assert all(f'"size": "{size}"' in saved.replace('":"', '": "') for size in "SML") and "-32603" in saved


def test_a_legacy_server_behind_a_balancer_is_told_of_sticky_sessions(playground_url):
    with inspector.connect(playground_url, protocol="2025-11-25") as connected:
        report = connected.check("confirm", second=playground_url, tries="second-instance")
    (tried,) = (tried for tried in report.tries if tried.name == "second-instance")
    assert tried.verdict == "not judged" and "sticky sessions" in tried.message
