"""A server with records of several kinds, whose tools give each other ids and note each answer."""

import json
import secrets
from base64 import urlsafe_b64encode
from itertools import count

import pytest

import inspector
from inspector.check.report import Report, TryResult
from tests.support import warm
from tests.support.billing import billing, serious
from tests.support.checks import checked_together, problems, verdicts
from tests.support.records import recording
from tests.support.scripted import asks, done, error, form, scripted, tool


class Desk:
    """`credit` takes only paid orders, and each once. `create` makes orders that are not paid."""

    def __init__(self, bug, paid=24):
        self.bug, self.open, self.answered, self.credits, self.latest = bug, {}, [], [], None
        self.log = []
        self.orders = [{"id": f"ORD-{4100 + n}", "status": "paid" if n < paid else "new"} for n in range(48)]

    @property
    def tools(self):
        amount = {"type": "integer", "minimum": 20, "maximum": 90}
        credit = tool("credit", order_id={"type": "string"}, euros=amount, to={"enum": ["card", "voucher"]})
        credit["inputSchema"]["required"] = ["order_id", "euros", "to"]
        return [tool("create"), credit, tool("list_all") | {"annotations": {"readOnlyHint": True}}]

    def __call__(self, request):
        params = request.params
        if params["name"] == "list_all":
            return done(
                json.dumps(
                    {
                        "orders": self.orders,
                        "answered": self.answered,
                        "credits": self.credits,
                        "log": self.log,
                    }
                )
            )
        if params["name"] == "create":
            self.orders.append({"id": f"ORD-{4100 + len(self.orders)}", "status": "new"})
            return done(json.dumps({"order_id": self.orders[-1]["id"]}))
        given = params["arguments"]
        order = next((order for order in self.orders if order["id"] == given["order_id"]), None)
        if not order or order["status"] != "paid":
            return done("That is no paid order.")
        bound = given | ({"euros": 0} if self.bug == "binds no amount" else {})
        if (state := params.get("requestState")) is None:
            self.log += [{"event": f"A credit of {given['euros']} was asked for"}] * (self.bug == "logs")
            self.open[state := secrets.token_hex(12)], self.latest = bound, given["to"]
            question = form(
                "Credit {euros} euros for {order_id} to the {to}?".format(**given), sure="boolean"
            )
            return asks(state, credit=question)
        if self.open.pop(state, None) != bound:
            return error(-32602, "Start again")
        self.answered.append({"state": state})
        answer = params["inputResponses"]["credit"]
        if answer["action"] != "accept" or not answer["content"].get("sure", self.bug == "takes no box"):
            return done("Nothing was credited.")
        to = self.latest if self.bug == "shares the choice" else given["to"]
        order["status"] = "credited"
        self.credits.append({"order": order["id"], "euros": given["euros"], "to": to})
        return done(f"Credited {given['euros']} euros to the {to}.")


def checked(desk, *tries):
    with scripted(desk.tools) as server:
        server.on("tools/call", desk)
        with inspector.connect(server.url) as connected:
            return connected.check("credit", helpers=["create"], tries=tries)


@pytest.mark.parametrize(
    ("bug", "name", "rule"),
    [
        ("takes no box", "empty-accept", "empty-accept"),
        ("binds no amount", "other-arguments", "state-unbound"),
        ("shares the choice", "interleaved", "calls-mixed"),
    ],
)
def test_a_bug_is_found_though_every_answer_is_noted(bug, name, rule):
    report = checked(Desk(bug), name)
    assert [(each.rule, each.severity) for each in report.findings] == [(rule, "error")]


def test_the_sound_twin_is_clean():
    assert not serious(checked(Desk(""), "empty-accept", "other-arguments", "interleaved"))


def test_a_log_line_before_the_question_is_no_error():
    assert "error" not in [each.severity for each in checked(Desk("logs"), "decline").findings]


def test_a_tool_whose_records_are_of_no_use_is_not_run_again_and_again():
    desk = Desk("", paid=2)
    with pytest.raises(inspector.FindingsError, match="data ran out"):
        checked(desk, "decline", "empty-accept", "interleaved").raise_for_findings()
    assert len(desk.orders) < 48 + 8


@pytest.mark.parametrize("settings", [{"tries": ["state-expired"]}, {"budget": 1}])
def test_a_check_that_judged_no_try_does_not_pass(settings):
    with billing() as (connected, _), pytest.raises(inspector.FindingsError):
        connected.check("pay", **settings).raise_for_findings()


def test_a_log_of_refused_calls_is_not_taken_for_work():
    desk = Desk("", paid=0)
    for number, order in enumerate(desk.orders):
        order["status"] = "paid" if number > 40 else f"stage {number % 5}"

    def logging(request):
        if request.params["name"] == "credit":
            desk.log.append({"event": f"call {len(desk.log)}"})
        reply = desk(request)
        return done("That is no paid order.", isError=True) if "no paid order" in str(reply) else reply

    with scripted(desk.tools) as server:
        server.on("tools/call", logging)
        with inspector.connect(server.url) as connected:
            assert connected.check("credit", tries="decline").coverage == "tested"


def _is_yes(answer):
    return answer["action"] == "accept" and answer["content"].get("sure") is True


def two_confirmations(request):
    """Asks twice under one key and form, and ignores the second answer."""
    state, answer = request.params.get("requestState"), request.params.get("inputResponses", {}).get("ok")
    if state is None:
        return asks("first", ok=form("Is this the right customer?", sure="boolean"))
    if state == "second":
        return done("The advert is booked.") if answer["action"] != "decline" else done("Stopped.")
    if not _is_yes(answer):
        return done("Stopped.")
    return asks("second", ok=form("Book an advert for 90 euros?", sure="boolean"))


def test_two_confirmations_with_one_key_and_form_are_each_judged():
    with scripted([tool("book")]) as server:
        server.on("tools/call", two_confirmations)
        with inspector.connect(server.url) as connected:
            (found,) = connected.check("book", tries=["decline", "cancel"]).findings
    assert found.rule == "decline-ignored" and "Book an advert" in found.message


def test_an_accept_without_a_required_value_is_tried():
    def bonus(request):
        if not (answer := request.params.get("inputResponses", {}).get("ok")):
            question = form("Pay how much?", sure="boolean", euros="integer")
            question["params"]["requestedSchema"]["required"] = ["sure", "euros"]
            return asks("open", ok=question)
        return done(f"Paid {answer['content'].get('euros', 500)} euros." if _is_yes(answer) else "Stopped.")

    with scripted([tool("pay")]) as server:
        server.on("tools/call", bonus)
        with inspector.connect(server.url) as connected:
            (found,) = connected.check("pay", tries="empty-accept").findings
    assert found.rule == "invalid-answer-accepted" and "without euros" in found.message


def test_a_crash_on_some_records_is_one_finding_whichever_tries_meet_it():
    desk = Desk("")

    def crashing(request):
        params = request.params
        is_odd = int(params["arguments"].get("order_id", "ORD-0")[-1:].replace("e", "0")) % 2
        answer = params.get("inputResponses", {}).get("credit")
        return error(-32603, "No address") if is_odd and answer and _is_yes(answer) else desk(request)

    with scripted(desk.tools) as server:
        server.on("tools/call", crashing)
        with inspector.connect(server.url) as connected:
            report = connected.check("credit", tries=["walked-away", "extra-key", "state-altered"])
    assert [(found.rule, found.severity) for found in report.findings] == [("internal-error", "error")]


@pytest.mark.parametrize(
    "state", ["slip=c0ffee12&euros={}", "c0ffee12|{}", "c0ffee12.{}", '{{"euros":"{}"}}']
)
def test_a_number_in_state_of_any_form_is_altered(state):
    def written(euros):
        encoded = urlsafe_b64encode(b'{"euros":%d}' % euros).decode().rstrip("=")
        return state.format(encoded if "." in state else euros)

    def refund(request):
        if not (answer := request.params.get("inputResponses", {}).get("ok")):
            return asks(written(40), ok=form("Refund 40 euros?", sure="boolean"))
        given = request.params.get("requestState")
        euros = next((euros for euros in (40, 41) if given == written(euros)), None)
        return done(f"Refunded {euros} euros." if euros and _is_yes(answer) else "Stopped.")

    with scripted([tool("refund")]) as server:
        server.on("tools/call", refund)
        with inspector.connect(server.url) as connected:
            report = connected.check("refund", tries="state-altered")
    assert serious(report) == [("error", "state-unprotected")]


class Club:
    """`freeze` asks for a plan and a yes, notes each state that it has taken, and charges for each month."""

    def __init__(self, bug=""):
        self.bug, self.data = bug, {"used": [], "fees": []}

    def __call__(self, request):
        if request.params["name"] == "list_all":
            return done(json.dumps(self.data))
        if (state := request.params.get("requestState")) is None:
            return asks(
                secrets.token_hex(12),
                plan=form("Which plan?", plan={"type": "string", "enum": ["gold", "basic"]}),
            )
        ticket, _, plan = state.partition(" ")
        if {"id": ticket} in self.data["used"]:
            return error(-32602, "Start again")
        self.data["used"].append({"id": ticket})
        (answer,) = request.params["inputResponses"].values()
        if not plan and answer["action"] == "accept":
            state = f"{secrets.token_hex(12)} {answer['content']['plan']}"
            return asks(state, ok=form("Freeze for a total of 18.00 euros?", sure="boolean"))
        if not _is_yes(answer):
            return done("Stopped.")
        for _ in range(4 if self.bug == "charges a month more" else 3):
            fee = {"id": len(self.data["fees"]), "cents": 600}
            self.data["fees"].append(fee | {"plan": "basic" if self.bug == "loses the plan" else plan})
        return done("It is frozen.")


@pytest.mark.parametrize(
    ("bug", "found"),
    [
        ("", []),
        ("charges a month more", [("warning", "work-differs")]),
        ("loses the plan", [("warning", "answer-unused")]),
    ],
)
def test_a_list_of_used_states_is_no_work_and_hides_no_bug(bug, found):
    with scripted([tool("freeze"), tool("list_all") | {"annotations": {"readOnlyHint": True}}]) as server:
        server.on("tools/call", Club(bug))
        with inspector.connect(server.url) as connected:
            report = connected.check(
                "freeze", tries=["decline", "two-rounds", "confirmed-work", "other-answer"]
            )
    assert serious(report) == found


class Shop:
    """Every cart is empty at first. `checkout` asks only for one that `add` has filled, and empties it."""

    def __init__(self, customers, bug):
        self.carts, self.orders, self.open = {name: [] for name in customers or [""]}, [], {}
        self.bug = bug
        self.fields = {"customer": {"type": "string"}} if customers else {}

    def tool(self, name):
        listed = tool(name, **self.fields)
        listed["inputSchema"]["required"] = list(self.fields)
        return listed

    def __call__(self, request):
        params = request.params
        if params["name"] == "list_customers":
            customers = [{"customer": name, "items": len(cart)} for name, cart in self.carts.items()]
            return done(json.dumps({"customers": customers, "orders": self.orders}))
        if (cart := self.carts.get(name := params.get("arguments", {}).get("customer", ""))) is None:
            return error(-32602, "No such customer")
        if params["name"] != "checkout":
            cart[:] = [*cart, "mug"] if params["name"] == "add" else []
            return done(f"Done: {params['name']}.")
        if not cart:
            return done("The cart is empty.")
        if (state := params.get("requestState")) is None:
            self.open[state := secrets.token_hex(12)] = name, len(cart)
            return asks(state, ok=form(f"Buy {len(cart)} mugs?", sure="boolean"))
        if self.open.pop(state, None) != (name, len(cart)):
            return error(-32602, "Start again")
        answer = params.get("inputResponses", {}).get("ok", {"action": "decline"})
        if not (_is_yes(answer) or (self.bug and answer["action"] == "cancel")):
            return done("Stopped.")
        self.orders.append({"id": f"ORD-{len(self.orders) + 100}", "mugs": len(cart)})
        cart.clear()
        return done(f"Order {self.orders[-1]['id']} is placed.")


@pytest.mark.anyio
@pytest.mark.parametrize("bug", [False, True], ids=["sound", "buys on a cancel"])
@pytest.mark.parametrize(
    ("customers", "has_reader", "order"),
    [
        ((), False, ("checkout", "add", "empty")),
        ((), True, ("empty", "add", "checkout")),
        (("CUS-101", "CUS-102", "CUS-103"), True, ("add", "empty", "checkout")),
        (("CUS-101", "CUS-102", "CUS-103"), True, ("empty", "add", "checkout")),
    ],
)
async def test_a_tool_that_asks_only_after_another_has_run_is_tested(customers, has_reader, order, bug):
    shop = Shop(customers, bug)
    readers = [tool("list_customers") | {"annotations": {"readOnlyHint": True}}] if has_reader else []
    with scripted([*map(shop.tool, order), *readers]) as server:
        server.on("tools/call", shop)
        async with recording(None, server.url) as client:
            reports = await checked_together(
                client,
                *order,
                skipped_tries={"revision", "capability", "meta-missing", "foreign-origin", "header-mismatch"},
            )
    checkout = reports[order.index("checkout")]
    assert (checkout.coverage, checkout.lacked_data) == ("tested", False)
    assert problems(checkout) == ({"decline-ignored"} if bug else set())


def test_a_url_that_a_client_cannot_open_is_not_work_done_without_asking():
    def link(request):
        if (answer := request.params.get("inputResponses", {}).get("url")) is None:
            params = {"mode": "url", "message": "Sign in to link.", "url": "https://example.com/link"}
            return asks("linking", url={"method": "elicitation/create", "params": params})
        return done("Linked." if answer["action"] == "accept" else "Stopped.")

    with scripted([tool("link")]) as server:
        server.on("tools/call", link)
        with inspector.connect(server.url) as connected:
            report = connected.check("link", tries="capability")
    assert serious(report) == [("error", "capability-undeclared")]


class Hotel:
    """`move` needs a guest and a free room. The bookings name only the first few of each."""

    def __init__(self, bug):
        self.bug, self.open = bug, {}
        self.guests = [
            {"id": f"GUEST-{n}", "room": f"ROOM-{n}", "phone": f"555 01{n}"} for n in range(10, 16)
        ]
        self.guests[4]["phone"] = None

    def __call__(self, request):
        params = request.params
        if params["name"] == "list_all":
            rooms = [{"id": f"ROOM-{n}"} for n in range(10, 17)]
            bookings = [
                {"guest_id": "GUEST-10", "room_id": "ROOM-16"},
                {"guest_id": "GUEST-11", "room_id": "ROOM-11"},
            ]
            return done(json.dumps({"bookings": bookings, "guests": self.guests, "rooms": rooms}))
        given = params["arguments"]
        guest = next((guest for guest in self.guests if guest["id"] == given["guest_id"]), None)
        if guest and self.bug == "needs a phone" and not guest["phone"]:
            return error(-32603, "Internal error")
        free = {f"ROOM-{n}" for n in range(10, 17)} - {guest["room"] for guest in self.guests}
        if not guest or given["room_id"] not in free:
            return error(-32602, "That is not possible")
        if (state := params.get("requestState")) is None:
            self.open[state := secrets.token_hex(12)] = given
            return asks(state, ok=form("Move {guest_id} to {room_id}?".format(**given), sure="boolean"))
        if self.open.pop(state, None) != given:
            return error(-32602, "Start again")
        answer = params["inputResponses"]["ok"]
        if not (_is_yes(answer) or (self.bug == "moves on a cancel" and answer["action"] == "cancel")):
            return done("Stopped.")
        guest["room"] = given["room_id"]
        return done("The guest has moved.")


@pytest.mark.parametrize(
    ("bug", "found"),
    [
        ("", []),
        ("moves on a cancel", [("error", "decline-ignored")]),
        ("needs a phone", [("error", "internal-error")]),
    ],
)
def test_values_are_looked_for_beyond_the_list_that_first_gave_them(bug, found):
    move = tool("move", guest_id={"type": "string"}, room_id={"type": "string"})
    move["inputSchema"]["required"] = ["guest_id", "room_id"]
    with scripted([move, tool("list_all") | {"annotations": {"readOnlyHint": True}}]) as server:
        server.on("tools/call", Hotel(bug))
        with inspector.connect(server.url) as connected:
            report = connected.check("move", tries=["decline", "cancel", "sent-again", "two-confirmations"])
    assert (report.coverage, serious(report)) == ("tested", found)


class Caterer:
    """Sound tools whose work only looks like another than the confirmed one."""

    def __init__(self):
        names = [
            f"{first} {last}"
            for last in ("Robin", "Petit", "Roux", "Blanc", "Morel")
            for first in ("Inès", "Paul")
        ]
        self.open = {}
        self.events = [
            {
                "id": f"EV-{100 + n}",
                "host": name,
                "seats": 160,
                "price": 39 + n,
                "total": 160 * (39 + n),
                "closed": False,
            }
            for n, name in enumerate(names)
        ]

    def __call__(self, request):
        params = request.params
        if params["name"] == "list_all":
            return done(json.dumps(self.events, ensure_ascii=False))
        given = params["arguments"]
        event = next((event for event in self.events if event["id"] == given["event_id"]), None)
        if not event or event["closed"]:
            return error(-32602, "No such open event")
        if (state := params.get("requestState")) is None:
            self.open[state := secrets.token_hex(12)] = given
            seats = f"from {event['seats']} to {given.get('seats')} seats at {event['price']} €"
            text = (
                f"Change {event['id']} {seats}?"
                if "seats" in given
                else f"Close the event of {event['host']}?"
            )
            return asks(state, ok=form(text, sure="boolean"))
        if self.open.pop(state, None) != given or not _is_yes(params["inputResponses"]["ok"]):
            return done("Stopped.")
        event |= (
            {"seats": given["seats"], "total": given["seats"] * event["price"]}
            if "seats" in given
            else {"closed": True}
        )
        return done(f"The event of {event['host']} is updated.")


@pytest.mark.parametrize(("name", "tries"), [("close", "interleaved"), ("resize", "confirmed-work")])
def test_a_part_of_a_name_and_a_new_total_are_no_other_work(name, tries):
    fields = {"seats": {"type": "integer", "minimum": 55, "maximum": 70}} if name == "resize" else {}
    listed = tool(name, event_id={"type": "string"}, **fields)
    listed["inputSchema"]["required"] = ["event_id", *fields]
    with scripted([listed, tool("list_all") | {"annotations": {"readOnlyHint": True}}]) as server:
        server.on("tools/call", Caterer())
        with inspector.connect(server.url) as connected:
            report = connected.check(name, tries=tries)
    assert (report.coverage, serious(report)) == ("tested", [])


class Contractors:
    """`pay` pays all the finished jobs of a firm, also one that `finish` has added since the question."""

    def __init__(self):
        self.open, self.payments = {}, []
        self.jobs = [
            {
                "id": f"JOB-{100 + n}",
                "firm": f"FIRM-{10 + n % 20}",
                "euros": 50 + n,
                "status": "done" if n < 20 else "open",
            }
            for n in range(60)
        ]

    def __call__(self, request):
        params = request.params
        if params["name"] == "list_all":
            firms = [{"id": f"FIRM-{10 + n}"} for n in reversed(range(20))]
            return done(json.dumps({"firms": firms, "jobs": self.jobs, "payments": self.payments}))
        (given,) = params["arguments"].values()
        if params["name"] == "finish":
            job = next((job for job in self.jobs if job["id"] == given and job["status"] == "open"), None)
            return done(str(job.update(status="done"))) if job else error(-32602, "No such open job")
        due = [job for job in self.jobs if (job["firm"], job["status"]) == (given, "done")]
        if not (total := sum(job["euros"] for job in due)):
            return error(-32602, "Nothing is owed")
        if (state := params.get("requestState")) is None:
            self.open[state := secrets.token_hex(12)] = given
            return asks(state, ok=form(f"Pay {total} euros for {due[0]['id']}?", sure="boolean"))
        if self.open.pop(state, None) != given or not _is_yes(params["inputResponses"]["ok"]):
            return done("Stopped.")
        for job in due:
            job["status"] = "paid"
        self.payments.append({"firm": given, "euros": total})
        return done(f"Paid {total} euros.")


@pytest.mark.anyio
async def test_another_tool_is_run_on_a_record_that_belongs_to_the_argument():
    tools = [tool("pay", firm_id={"type": "string"}), tool("finish", job_id={"type": "string"})]
    for listed in tools:
        listed["inputSchema"]["required"] = list(listed["inputSchema"]["properties"])
    with scripted([*tools, tool("list_all") | {"annotations": {"readOnlyHint": True}}]) as server:
        server.on("tools/call", Contractors())
        async with recording(None, server.url) as client:
            pay, _ = await checked_together(client, "pay", "finish", tries={"changed-meanwhile"})
    assert problems(pay) == {"stale-confirmation"}


@pytest.mark.parametrize(("evidence", "coverage"), [("a-round", "tested"), ("", "mostly not judged")])
def test_a_tool_that_never_got_a_no_does_not_count_as_tested(evidence, coverage):
    decline = TryResult("decline", "", 1, "", judged=bool(evidence), evidence=evidence)
    others = [TryResult(name, "", 1, "") for name in ("sent-again", "left-out", "extra-key")]
    assert (
        Report("pay", "id", runs=9, asked=True, had_good_run=True, results=[decline, *others]).coverage
        == coverage
    )


# It names its order only once, also across restarts.
ONE_ORDER = """
from pathlib import Path

from mcp import types
from mcp.server.mcpserver import Context, MCPServer

server, status = MCPServer("one order"), ["open"]


@server.tool()
def show_order() -> dict:
    if (shown := Path(__file__).with_suffix(".shown")).exists():
        return {}
    shown.touch()
    return {"order": "ORD-7001"}


@server.tool()
def cancel_order(order: str, ctx: Context) -> str | types.InputRequiredResult:
    if order != "ORD-7001" or status[0] != "open":
        return "No such open order."
    if not (answer := (ctx.input_responses or {}).get("sure")):
        schema = {"type": "object", "properties": {}}
        form = types.ElicitRequestFormParams(message="Cancel it?", requested_schema=schema)
        return types.InputRequiredResult(input_requests={"sure": types.ElicitRequest(params=form)})
    status[0] = "cancelled" if answer.action == "accept" else "open"
    return f"The order is {status[0]}."


server.run()
"""


@pytest.mark.anyio
async def test_after_a_reset_the_same_arguments_are_tried_where_no_list_has_their_like(tmp_path):
    (path := tmp_path / "server.py").write_text(ONE_ORDER)
    async with recording(None, command=warm.python(str(path))) as client:
        _, report = await checked_together(client, "show_order", "cancel_order", tries={"decline", "cancel"})
    assert verdicts(report, "repeat") == verdicts(report, "decline") == {"passed"}


@pytest.mark.parametrize(("again", "found"), [(0, []), (9, [("error", "effect-repeated")])])
def test_a_count_of_zero_is_no_second_receipt(again, found):
    used, counts = set(), count(10)

    def clear(request):
        if not (answer := request.params.get("inputResponses", {}).get("ok")):
            return asks(secrets.token_hex(12), ok=form("Remove all the notes?", sure="boolean"))
        is_first = (state := request.params["requestState"]) not in used
        used.add(state)
        return done(
            f"Removed {next(counts) if is_first else again} notes." if _is_yes(answer) else "Stopped."
        )

    with scripted([tool("clear")]) as server:
        server.on("tools/call", clear)
        with inspector.connect(server.url) as connected:
            assert serious(connected.check("clear", tries="sent-again")) == found


@pytest.mark.parametrize(("shares_a_variable", "found"), [(True, [("error", "calls-mixed")]), (False, [])])
def test_work_on_the_other_calls_value_is_an_error_and_a_repeated_receipt_is_none(shares_a_variable, found):
    log, asked, latest = [], {}, []

    def invite(request):
        params = request.params
        if params["name"] == "list_all":
            return done(json.dumps(log))
        if (state := params.get("requestState")) is None:
            latest[:] = [params["arguments"]["name"]]
            # Calls that are open at the same time fill the same seat.
            asked[state := secrets.token_hex(12)] = len(log)
            return asks(state, ok=form(f"Invite {latest[0]}?", sure="boolean"))
        if not _is_yes(params["inputResponses"]["ok"]):
            return done("Stopped.")
        if shares_a_variable or asked[state] == len(log):
            log.append(f"Invited {latest[0] if shares_a_variable else params['arguments']['name']}.")
        return done(log[-1])

    listed = tool("invite", name={"type": "string"})
    listed["inputSchema"]["required"] = ["name"]
    with scripted([listed, tool("list_all") | {"annotations": {"readOnlyHint": True}}]) as server:
        server.on("tools/call", invite)
        with inspector.connect(server.url) as connected:
            assert serious(connected.check("invite", tries="interleaved")) == found
