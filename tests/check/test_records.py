"""A server with records of several kinds, whose tools give each other ids and note each answer."""

import json
import secrets

import pytest

import inspector
from tests.support.billing import billing, serious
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
