"""A scripted billing server in which a test may plant one bug, and replace every word."""

import json
import random
import re
import secrets
import threading
from contextlib import contextmanager
from typing import NamedTuple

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


class Call(NamedTuple):
    """What a call's state stands for. Its tip is None until that has been asked."""

    id: str
    name: str
    cents: int
    tip: int | None


def euros(cents):
    return f"{cents / 100:.2f} euros"


class Billing:
    """`pay` asks before it pays a bill that `list_bill` shows. `add_fee` raises a bill without asking.

    With no bug it follows the remedy of every rule. `shows` is what `list_bill` has: "all", only the "ids",
    or "nothing", for a server with no such tool. `money` writes the question's amount. `extras` may hold
    "tip", a first question; "force", a box among the arguments; "lock", which a new call takes over;
    "overdue", a second kind of bill; and "bank", which keeps a payment waiting for another.
    """

    def __init__(self, bug="", say=str, bills=60, shows="all", money=euros, extras=()):
        self.bug, self.say, self.shows, self.money, self.extras = bug, say, shows, money, extras
        self.bills = {f"B-{7000 + 7 * n}": {"cents": 1250 + 100 * n, "paid": False} for n in range(bills)}
        for number, bill in enumerate(self.bills.values() if "overdue" in extras else ()):
            bill["status"] = "overdue" if number >= bills - 5 else "due"
        self.payments, self.issued, self.holders, self.latest = [], {}, {}, None
        self.quotes, self.latest_tip, self.lock = {}, 0, threading.Condition()

    @property
    def tools(self):
        say = self.say
        pay, add_fee = (
            tool(say(name), **{say("bill_id"): {"type": "string"}}) for name in ("pay", "add_fee")
        )
        for listed in (pay, add_fee):
            listed["inputSchema"]["required"] = [say("bill_id")]
        if "force" in self.extras:
            pay["inputSchema"]["properties"][say("force")] = {"type": "boolean", "default": False}
        reader = tool(say("list_bill")) | {"annotations": {"readOnlyHint": True}}
        return [pay, add_fee] if self.shows == "nothing" else [reader, pay, add_fee]

    def __call__(self, request):
        params, say = request.params, self.say
        if "_meta" not in params:
            return error(-32602, say("Bad request"), 400)
        with self.lock:
            if params["name"] == say("list_bill"):
                return done(json.dumps(self.listing()))
            name = params["arguments"].get(say("bill_id"))
            is_retry = params.get("requestState") in self.issued
            is_unchecked = self.bug == "pays again" or (self.bug == "looks only before it asks" and is_retry)
            if name not in self.bills or (self.bills[name]["paid"] and not is_unchecked):
                return self.reply("There is no such open bill.")
            if params["name"] == say("add_fee"):
                self.bills[name]["cents"] += 99
                return self.reply("The fee was added.")
            return self.pay(name, params)

    def listing(self):
        say = self.say
        if self.shows == "ids":
            return {say("bill"): [{say("id"): name} for name in self.bills]}
        rows = [
            {say("id"): name} | {say(column): value for column, value in bill.items()}
            for name, bill in self.bills.items()
        ]
        return {say("bill"): rows, say("payment"): self.payments}

    def reply(self, text, **values):
        return done(self.say(text).format(**values))

    def pay(self, name, params):
        bug, say, cents = self.bug, self.say, self.bills[name]["cents"]
        is_forced = params["arguments"].get(say("force")) is True
        can_ask = "elicitation" in params["_meta"][CAPABILITIES]
        if (bug == "pays when it cannot ask" and not can_ask) or (bug == "force skips" and is_forced):
            return self.charge(name, cents)
        if not can_ask:
            return error(-32021, say("Needs forms"), 400, requiredCapabilities={"elicitation": {}})
        answers, state = params.get("inputResponses", {}), params.get("requestState")
        answer = answers.get(say("sure"))
        if state is None:
            if bug == "takes a yes in advance" and answer and self.is_yes(answer, name):
                return self.charge(name, cents)
            return self.begin(name, cents)
        if (call := self.issued.get(state)) is None or call.name != name:
            return error(-32602, say("Start again"))
        if call.tip is None:
            return self.take_tip(call, answers.get(say("tip")))
        # A new call for the same bill overwrites the quote, and so makes the old one ask again.
        now = self.quotes[name] if bug == "compares with the last quote" else cents
        if answer is None or (call.cents != now and bug != "pays the new amount"):
            return self.ask(call._replace(cents=cents))
        if "lock" in self.extras and self.holders.pop(name, call.id) != call.id:
            return self.reply("Another call has taken over.")
        if bug == "crashes on cancel" and answer["action"] == "cancel":
            return error(-32603, say("Internal error"))
        if not (self.is_yes(answer, name) or (bug == "force overrides" and is_forced)):
            return self.reply("Nothing was paid.")
        if bug == "looks only before it asks":
            # This stops a retry, but not a second call.
            del self.issued[state]
        if bug == "shares a variable":
            name, cents = self.latest
        tip = self.latest_tip if bug == "shares the tip" else call.tip
        return self.charge(name, cents + tip + (300 if bug == "adds a fee" else 0))

    def begin(self, name, cents):
        if self.bug == "keeps the lock" and name in self.holders:
            return self.reply("Another call is at work on it.")
        if self.bug == "pays early":
            self.record(name, cents)
        call = Call(secrets.token_hex(4), name, cents, None if "tip" in self.extras else 0)
        self.latest, self.holders[name], self.quotes[name] = (name, cents), call.id, cents
        return self.ask(call)

    def ask(self, call):
        self.issued[state := secrets.token_hex(12)] = call
        say = self.say
        if call.tip is None:
            key, field, message = "tip", "cents", say("How many cents as a tip?")
            schema = {"type": "integer", "minimum": 20, "maximum": 90}
        else:
            key, field, schema = "sure", "confirm", "boolean"
            money = say(self.money(call.cents + call.tip))
            message = say("Pay {money} for {name}?").format(money=money, name=call.name)
        question = form(message, **{say(field): schema})
        question["params"]["requestedSchema"]["required"] = [say(field)]
        return asks(state, **{say(key): question})

    def take_tip(self, call, answer):
        if answer and answer["action"] != "accept":
            return self.reply("Nothing was paid.")
        if (tip := (answer or {}).get("content", {}).get(self.say("cents"))) not in range(20, 91):
            return self.ask(call)
        self.latest_tip = tip
        if self.bug == "pays in two rounds":
            self.record(call.name, call.cents + tip)
        return self.ask(call._replace(tip=0 if self.bug == "loses the tip" else tip))

    def is_yes(self, answer, name):
        if answer["action"] != "accept":
            is_overdue = self.bills[name].get("status") == "overdue"
            return self.bug == f"ignores {answer['action']}" or (self.bug == "pays if overdue" and is_overdue)
        box = answer.get("content", {}).get(self.say("confirm"), self.bug == "takes no box for a yes" or None)
        return box is True or (box is False and self.bug == "ignores the box")

    def charge(self, name, cents):
        if self.bug == "pays another bill":
            name = next(other for other, bill in reversed(self.bills.items()) if not bill["paid"])
        if self.bug != "pays early":
            self.bills[name]["paid"] |= self.bug != "claims too late"
            if "bank" in self.extras:
                # This lets go of the lock, as an await does, until another payment comes or the time is up.
                self.lock.notify()
                self.lock.wait(0.1)
            self.bills[name]["paid"] = True
            self.record(name, cents)
        text, money = "Paid {money} for {name}, with receipt {receipt}.", self.say(euros(cents))
        return self.reply(text, money=money, name=name, receipt=secrets.token_hex(6))

    def record(self, name, cents):
        self.payments.append({self.say("bill"): name, self.say("cents"): cents})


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
