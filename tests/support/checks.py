"""Runs checks, and scripts a correct tool that can be given one fault at a time."""

import json
import secrets
import sys
from contextlib import contextmanager

from inspector.check.check import Check
from inspector.check.plan import Plan
from inspector.protocol.catalog import catalog
from inspector.schema.examples import example
from tests.support.processes import ROOT
from tests.support.scripted import asks, done, error, form, http, scripted, tool

QUESTIONS = {
    "name": form("Name?", name="string"),
    "order": form("Order?", seats={"type": "integer", "minimum": 1, "maximum": 8}, window="boolean"),
}
QUESTIONS["name"]["params"]["requestedSchema"]["required"] = ["name"]
QUESTIONS["order"]["params"]["requestedSchema"]["required"] = ["seats", "window"]
QUESTIONS["order"]["params"]["requestedSchema"]["properties"]["window"]["default"] = True
CRASH = error(-32603, "Internal error")
BAD_STATE = error(-32602, "Invalid state")


def plan_for(client, name="book", other=None, **settings):
    offered = catalog(client.session.connection)
    entry = offered.find("tool", name)
    return Plan(
        entry.call(example(entry.schema)), other_tool=other and offered.find("tool", other), **settings
    )


async def checked(client, name="book", **settings):
    return await Check(client.store, plan_for(client, name, **settings)).run(client.session)


def verdicts(report, name):
    return {result.verdict for result in report.results if result.name == name}


def problems(report):
    return {finding.rule for _, finding in report.findings if finding.severity != "info"}


class Booking:
    """Asks two questions. Its state is an opaque handle that works once, for one tool and its arguments."""

    def __init__(self, server, fault, issued):
        self.server, self.fault, self.issued = server, fault, issued
        self.user = None

    def __call__(self, request):
        params, fault = request.params, self.fault
        if request.headers["Origin"]:
            return http("Forbidden", 403, "text/plain")
        if request.headers["Mcp-Name"] != params["name"] or "_meta" not in params:
            return error(-32602 if "_meta" not in params else -32020, "Bad request", 400)
        self.user = request.headers.get("x-user")
        if self.user == "barred":
            return error(-32602, "Not for you")
        declared = params["_meta"]["io.modelcontextprotocol/clientCapabilities"]
        if "elicitation" not in declared and fault == "wrong code":
            return error(-32602, "Needs forms")
        if "elicitation" not in declared and fault != "asks anyway":
            return error(-32021, "Needs forms", 400, requiredCapabilities={"elicitation": {}})
        answers = params.get("inputResponses", {})
        if "requestState" not in params:
            if fault == "crashes without state" and "order" in answers and params["name"] == "book":
                return CRASH
            early = fault == "takes early answers" and "name" in answers
            return self.ask(params, answers["name"]["content"] if early else {})
        if (known := self.redeem(params)) is None:
            return CRASH if fault == "crashes on bad state" else BAD_STATE
        key = "order" if "name" in known else "name"
        if fault == "refuses extra keys" and answers.keys() - {key}:
            return error(-32602, "Unknown key")
        if fault == "objects in text" and answers.keys() != {key}:
            return done("Error: these are not the answers")
        if key not in answers:
            return error(-32602, "No answer") if fault == "needs the answer" else self.ask(params, known)
        if answers[key]["action"] != "accept":
            reactions = {
                "crashes on no": CRASH,
                "refuses no": error(-32603, "The user declined"),
                "ignores no": done("Booked your seats"),
            }
            return self.ask(params, known) if fault == "nags" else reactions.get(fault, done("Stopped"))
        return self.use(params, known, key, answers[key]["content"])

    def use(self, params, known, key, content):
        valid = isinstance(content.get("name"), str) or (
            content.get("seats") in range(1, 9) and isinstance(content.get("window"), bool)
        )
        if not valid and self.fault != "trusts answers":
            return self.ask(params, known)
        if content.get("window") is False and self.fault == "has no aisle":
            return CRASH
        if key == "name":
            return self.ask(params, content)
        return self.ask(params, {}) if self.fault == "forgets" else done("Booked your seats")

    def ask(self, params, known):
        state, key = secrets.token_hex(32), "order" if "name" in known else "name"
        self.issued[state[:16]] = (state, self.scope(params), known)
        return asks(state, **{key: QUESTIONS[key]})

    def redeem(self, params):
        take = self.issued.get if self.fault == "reusable" else self.issued.pop
        state, scope, known = take(params["requestState"][:16], (None, None, None))
        intact = state == params["requestState"] or self.fault == "unprotected"
        return known if intact and scope == self.scope(params) else None

    def scope(self, params):
        return (
            self.fault == "any tool" or params["name"],
            self.fault == "any arguments" or json.dumps(params["arguments"]),
            self.fault == "one connection" and len(self.server.received("server/discover")),
            self.fault == "any user" or self.user,
            self.fault == "one instance" and self.server.url,
        )


@contextmanager
def booking(fault="", issued=None):
    """Instances that are given the same `issued` share their state."""
    with scripted([tool(name, row={"type": "integer", "default": 1}) for name in ("book", "peek")]) as server:
        server.on("tools/call", Booking(server, fault, {} if issued is None else issued))
        yield server


def one_question(*arguments):
    """The command of tests/servers/one_question.py."""
    return (sys.executable, "-S", str(ROOT / "tests/servers/one_question.py"), *arguments)
