"""Runs checks, and scripts a correct tool that can be given one fault at a time."""

import json
import secrets
import sys
from contextlib import contextmanager

from inspector.check.clients import ChosenClients
from inspector.check.engine import Engine
from inspector.check.plan import Plan, Subject
from inspector.check.report import Report
from inspector.protocol.model import new_id
from tests.support.processes import ROOT
from tests.support.records import tool_call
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


def engine_for(client, *subjects, **settings):
    """Gives an engine for these tools, which are names or subjects, and its reports."""
    plan = Plan([Subject(tool_call(one)) if isinstance(one, str) else one for one in subjects], **settings)
    reports = [
        Report(subject.call.target, new_id(), command=plan.command, budget=plan.budget, seed=plan.seed)
        for subject in plan.subjects
    ]
    return Engine(client.store, plan, reports, lambda *_: None, ChosenClients()), reports


async def checked_together(client, *subjects, **settings):
    engine, reports = engine_for(client, *subjects, **settings)
    await engine.run(client.session)
    return reports


async def checked(client, subject="book", **settings):
    return (await checked_together(client, subject, **settings))[0]


def verdicts(report, name):
    return {result.verdict for result in report.results if result.name == name}


def problems(report):
    return {fault.finding.rule for fault in report.faults if fault.finding.severity != "info"}


def fired(report):
    """Gives each try with each rule that it showed to be broken."""
    return {(result.name, finding.rule) for result in report.results for finding in result.findings}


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
            reactions = {"crashes on no": CRASH, "refuses no": error(-32603, "The user declined")}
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
    book, peek = (tool(name, row={"type": "integer", "default": 1}) for name in ("book", "peek"))
    book["inputSchema"]["required"] = ["row"]
    with scripted([book, peek | {"annotations": {"readOnlyHint": True}}]) as server:
        server.on("tools/call", Booking(server, fault, {} if issued is None else issued))
        yield server


def one_question(*arguments):
    """The command of tests/servers/one_question.py."""
    return (sys.executable, "-S", str(ROOT / "tests/servers/one_question.py"), *arguments)
