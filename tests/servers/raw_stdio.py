"""A stdio server with no SDK, so that it starts at once and can misbehave.

    python raw_stdio.py [modern|legacy|deaf|fragile|slow]

`legacy` refuses server/discover, `deaf` ignores it, `fragile` dies of it, and `slow` holds its answer
back until `initialize` comes. The tools are the methods of `Server` whose names begin with `tool_`.
"""

import json
import os
import subprocess
import sys
import time
from itertools import count

MANNER = sys.argv[1] if sys.argv[1:] else "modern"
SUBSCRIPTION = "io.modelcontextprotocol/subscriptionId"


def write(**message):
    print(json.dumps({"jsonrpc": "2.0", **message}), flush=True)


def form(field, kind="string"):
    schema = {"type": "object", "properties": {field: {"type": kind}}, "required": [field]}
    return {"message": f"Your {field}?", "requestedSchema": schema}


class Server:
    def __init__(self):
        self.ids = count(1)
        self.heard = []
        self.listening = []
        self.probe = None

    def serve(self):
        print(f"started as {os.getpid()}", file=sys.stderr, flush=True)
        while True:
            self.handle(self.read())

    def read(self):
        if not (line := sys.stdin.readline()):
            sys.exit()
        self.heard.append(message := json.loads(line))
        return message

    def handle(self, message):
        method, params = message.get("method"), message.get("params", {})
        if "id" not in message or not method:
            return
        if method == "server/discover" and MANNER != "modern":
            self.refuse_probe(message)
        elif method == "server/discover":
            self.discovered(message)
        elif method == "initialize" and MANNER == "slow":
            self.discovered(self.probe)
        elif method == "initialize":
            greeting = {"protocolVersion": params["protocolVersion"], "capabilities": {"tools": {}}}
            self.finish(message, serverInfo={"name": "raw", "version": "1"}, **greeting)
        elif method == "tools/list":
            names = [name.removeprefix("tool_") for name in dir(self) if name.startswith("tool_")]
            self.finish(message, tools=[{"name": name, "inputSchema": {"type": "object"}} for name in names])
        elif method == "tools/call":
            text = getattr(self, f"tool_{params['name']}")(**params.get("arguments", {}))
            self.finish(message, content=[{"type": "text", "text": str(text)}])
        elif method == "subscriptions/listen":
            self.listening.append(message["id"])
            agreed = {"notifications": params["notifications"], "_meta": {SUBSCRIPTION: message["id"]}}
            write(method="notifications/subscriptions/acknowledged", params=agreed)
        else:
            write(id=message["id"], error={"code": -32601, "message": "Method not found"})

    def refuse_probe(self, message):
        self.probe = message
        if MANNER == "fragile":
            sys.exit("a request came before initialize")
        if MANNER == "legacy":
            write(id=message["id"], error={"code": -32601, "message": "Method not found"})

    def discovered(self, message):
        self.finish(message, supportedVersions=["2026-07-28"], capabilities={"tools": {}})

    def finish(self, message, **result):
        modern = {"resultType": "complete", "ttlMs": 0, "cacheScope": "private"}
        write(id=message["id"], result=(modern if MANNER in ("modern", "slow") else {}) | result)

    def ask(self, *requests):
        """Sends requests of its own, all at once, and gives the responses in the same order."""
        ids = [next(self.ids) for _ in requests]
        lines = (
            json.dumps({"jsonrpc": "2.0", "id": id, "method": method, "params": params})
            for id, (method, params) in zip(ids, requests, strict=True)
        )
        print("\n".join(lines), flush=True)
        responses = {}
        while len(responses) < len(ids):
            message = self.read()
            if "method" not in message and message["id"] in ids:
                responses[message["id"]] = message
            else:
                self.handle(message)
        return [responses[id].get("result", responses[id].get("error")) for id in ids]

    def tool_wizard(self):
        known = {}
        for field, kind in (("name", "string"), ("age", "integer")):
            (answer,) = self.ask(("elicitation/create", form(field, kind)))
            if answer.get("action") != "accept":
                return "Wizard stopped."
            known |= answer["content"]
        return f"Welcome, {known['name']}! You are {known['age']} years old."

    def tool_pair(self):
        return json.dumps(self.ask(("elicitation/create", form("name")), ("roots/list", {})))

    def tool_withdraw(self):
        """Takes its question back, and finishes when the next request comes."""
        write(id="w", method="elicitation/create", params=form("name"))
        self.handle(self.read())
        write(method="notifications/cancelled", params={"requestId": "w"})
        self.handle(self.read())

    def tool_late(self):
        """Asks while a newer call is running, which then ends."""
        newer = self.read()
        write(id="l", method="elicitation/create", params=form("name"))
        self.finish(newer, content=[])
        return json.dumps(self.read()["result"])

    def tool_patient(self):
        """Finishes when the next line comes, whatever that is."""
        return sys.stdin.readline().strip()

    def tool_ping(self):
        return json.dumps(self.ask(("ping", {})))

    def tool_heard(self):
        return json.dumps([message.get("method") for message in self.heard])

    def tool_noisy(self):
        print("DEBUG handling the call", flush=True)
        print(("x" * 99 + "\n") * 20_000, file=sys.stderr, flush=True)
        return "y" * 300_000

    def tool_crash(self):
        print("ValueError: the widget is missing", file=sys.stderr, flush=True)
        os._exit(7)

    def tool_stray(self, message):
        """Writes this first."""
        write(**message)

    def tool_end_subscriptions(self, cancel=False, respond=False):
        for each in self.listening:
            if cancel:
                write(method="notifications/cancelled", params={"requestId": each})
            if respond:
                write(id=each, result={"resultType": "complete", "_meta": {SUBSCRIPTION: each}})

    def tool_logs_late(self):
        """Fails, and only then says why."""
        write(id=self.heard[-1]["id"], result={"resultType": "complete", "content": [], "isError": True})
        print("System.Exception: late", file=sys.stderr, flush=True)
        self.serve()

    def tool_misaddressed(self):
        write(id=str(self.heard[-1]["id"]), result={"resultType": "complete", "content": []})
        self.serve()

    def tool_flood(self, count):
        for _ in range(count):
            write(method="notifications/message", params={"level": "info", "data": "again"})

    def tool_panic(self):
        sys.exit("thread 'main' panicked at src/main.rs:4:5:\nno seats")

    def tool_where(self, variable="PATH"):
        return json.dumps({"pid": os.getpid(), "cwd": os.getcwd(), "value": os.environ.get(variable)})  # noqa: PTH109

    def tool_spawn(self, detached=False):
        """Starts a child that ignores the end of its input."""
        return subprocess.Popen(
            [sys.executable, "-c", "import time; time.sleep(600)"], start_new_session=detached
        ).pid

    def tool_hang(self):
        print("hanging", file=sys.stderr, flush=True)
        time.sleep(600)


if __name__ == "__main__":
    Server().serve()
