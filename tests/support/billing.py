"""A scripted billing server in which a test may plant one bug, and replace every word."""

import json
import random
import re
import secrets
import threading
from contextlib import contextmanager

import inspector
from tests.support.scripted import asks, done, error, form, scripted, tool

CAPABILITIES = "io.modelcontextprotocol/clientCapabilities"


def nonsense(seed):
    """Gives a function that replaces each word of a text or a name, always by the same made-up one."""

    def made_up(word):
        chance = random.Random(f"{seed} {word[0].lower()}")
        return "".join(
            chance.choice("bgklmnprstvz") + chance.choice("iouy") for _ in range(chance.randint(2, 4))
        )

    return lambda text: re.sub(r"(?<![{A-Za-z])[A-Za-z]+(?![A-Za-z}])", made_up, text)


class Billing:
    """`pay` asks before it pays a bill that `list_bill` shows. `add_fee` raises a bill without asking."""

    def __init__(self, bug="", say=str, bills=60):
        self.bug, self.say = bug, say
        self.bills = {f"B-{7000 + 7 * n}": {"cents": 1250 + 100 * n, "paid": False} for n in range(bills)}
        self.payments, self.issued = [], {}
        self.lock = threading.Lock()

    @property
    def tools(self):
        takes_bill = [
            tool(self.say(name), **{self.say("bill_id"): {"type": "string"}}) for name in ("pay", "add_fee")
        ]
        for listed in takes_bill:
            listed["inputSchema"]["required"] = [self.say("bill_id")]
        return [tool(self.say("list_bill")) | {"annotations": {"readOnlyHint": True}}, *takes_bill]

    def __call__(self, request):
        params, say = request.params, self.say
        if "_meta" not in params:
            return error(-32602, say("Bad request"), 400)
        if params["name"] == say("list_bill"):
            rows = [
                {say("id"): name} | {say(k): v for k, v in bill.items()} for name, bill in self.bills.items()
            ]
            return done(json.dumps({say("bill"): rows, say("payment"): self.payments}))
        with self.lock:
            name = params["arguments"].get(say("bill_id"))
            if name not in self.bills or (self.bills[name]["paid"] and self.bug != "pays again"):
                return self.reply("There is no such open bill.")
            if params["name"] == say("add_fee"):
                self.bills[name]["cents"] += 99
                return self.reply("The fee was added.")
            return self.pay(name, params)

    def reply(self, text, **values):
        return done(self.say(text).format(**values))

    def pay(self, name, params):
        if "elicitation" not in params["_meta"][CAPABILITIES]:
            return error(-32021, self.say("Needs forms"), 400, requiredCapabilities={"elicitation": {}})
        answer, cents = params.get("inputResponses", {}).get(self.say("sure")), self.bills[name]["cents"]
        if "requestState" not in params or answer is None:
            if self.bug == "pays early" and "requestState" not in params:
                self.payments.append({self.say("bill"): name, self.say("cents"): cents})
            return self.ask(name, cents)
        if self.issued.get(params["requestState"]) != (name, cents):
            return error(-32602, self.say("Start again"))
        if self.bug == "crashes on cancel" and answer["action"] == "cancel":
            return error(-32603, self.say("Internal error"))
        return self.charge(name, cents) if self.is_yes(answer) else self.reply("Nothing was paid.")

    def ask(self, name, cents):
        self.issued[state := secrets.token_hex(12)] = name, cents
        message = self.say("Pay {euros} euros for {name}?").format(euros=f"{cents / 100:.2f}", name=name)
        question = form(message, **{self.say("confirm"): "boolean"})
        question["params"]["requestedSchema"]["required"] = [self.say("confirm")]
        return asks(state, **{self.say("sure"): question})

    def is_yes(self, answer):
        if answer["action"] != "accept":
            return self.bug == f"ignores {answer['action']}"
        box = answer.get("content", {}).get(self.say("confirm"))
        return box is True or (box is False and self.bug == "ignores the box")

    def charge(self, name, cents):
        if self.bug != "pays early":
            self.payments.append({self.say("bill"): name, self.say("cents"): cents})
            self.bills[name]["paid"] = True
        return self.reply("Paid {name}, with receipt {receipt}.", name=name, receipt=secrets.token_hex(6))


@contextmanager
def billing(*arguments, **settings):
    """Gives a library connection to such a server, and the server's data."""
    data = Billing(*arguments, **settings)
    with scripted(data.tools) as server:
        server.on("tools/call", data)
        with inspector.connect(server.url) as connected:
            yield connected, data


def serious(report):
    return sorted(
        {(finding.severity, finding.rule) for finding in report.findings if finding.severity != "info"}
    )
