"""A stdio server that asks whatever it is told to, on any revision, and reports what the client did.

Its tool `ask` takes `steps`: for each round, a field's kind, "none", "url", "url-with-id", "sampling",
"roots", or "wait" for state alone. It ignores what the client declared.
With --legacy it knows no server/discover. With --log FILE it copies its input there.
With --unasked FILE it sends the steps in that file outside any call, once the file exists.
"""

import json
import sys
import time
from pathlib import Path

MODERN = "2026-07-28"
FIELDS = {
    "string": {"type": "string"},
    "number": {"type": "number"},
    "integer": {"type": "integer"},
    "boolean": {"type": "boolean"},
    "enum": {"type": "string", "enum": ["a", "b"]},
    "multi-select": {"type": "array", "items": {"type": "string", "enum": ["a", "b"]}},
}
STEPS = {"type": "object", "properties": {"steps": {"type": "array", "items": {"type": "string"}}}}
OFFER = {"capabilities": {"tools": {}}}
CACHING = {"ttlMs": 0, "cacheScope": "private"}


def request_for(step, modern):
    if step == "roots":
        return {"method": "roots/list", "params": {}}
    if step == "sampling":
        said = {"role": "user", "content": {"type": "text", "text": "Hello"}}
        return {"method": "sampling/createMessage", "params": {"messages": [said], "maxTokens": 9}}
    if step.startswith("url"):
        params = {"mode": "url", "url": "https://example.com/"}
        params |= {} if modern and step == "url" else {"elicitationId": "1"}
    else:
        fields = {step: FIELDS[step]} if step in FIELDS else {}
        params = {"requestedSchema": {"type": "object", "properties": fields, "required": list(fields)}}
    return {"method": "elicitation/create", "params": params | {"message": f"Give {step}"}}


def send(**message):
    print(json.dumps({"jsonrpc": "2.0"} | message), flush=True)


def messages():
    for line in sys.stdin:
        if "--log" in sys.argv:
            with Path(sys.argv[sys.argv.index("--log") + 1]).open("a") as log:
                log.write(line)
        yield json.loads(line)


def report(revision, capabilities, answers):
    seen = {"revision": revision, "capabilities": capabilities, "answers": answers}
    return {"content": [{"type": "text", "text": json.dumps(seen)}]}


def in_rounds(params):
    steps, answers = params["arguments"].get("steps", []), []
    if "requestState" in params:
        answers = [*json.loads(params["requestState"]), params.get("inputResponses", {}).get("q")]
    if len(answers) == len(steps):
        return report(MODERN, params["_meta"]["io.modelcontextprotocol/clientCapabilities"], answers)
    step = steps[len(answers)]
    asks = {} if step == "wait" else {"inputRequests": {"q": request_for(step, modern=True)}}
    return {"resultType": "input_required", "requestState": json.dumps(answers)} | asks


def in_one_call(params, greeting, incoming):
    answers = []
    for number, step in enumerate(params["arguments"].get("steps", [])):
        reply = {"result": None}
        if step != "wait":
            send(id=f"q{number}", **request_for(step, modern=False))
            reply = next((each for each in incoming if "method" not in each), {})
        if "result" not in reply:
            return {"content": [{"type": "text", "text": "The client did not answer."}], "isError": True}
        answers.append(reply["result"])
    return report(greeting["protocolVersion"], greeting["capabilities"], answers)


def ask_outside_a_call(greeting, incoming):
    steps = Path(sys.argv[sys.argv.index("--unasked") + 1])
    while not (steps.exists() and steps.read_text()):
        time.sleep(0.05)
    in_one_call({"arguments": {"steps": steps.read_text().split()}}, greeting, incoming)


def main():
    greeting, incoming = None, messages()
    for message in incoming:
        method, params = message.get("method"), message.get("params", {})
        if method is None or "id" not in message:
            continue
        if method == "initialize":
            greeting, info = params, {"name": "questions", "version": "1"}
            result = OFFER | {"protocolVersion": params["protocolVersion"], "serverInfo": info}
        elif method == "server/discover" and "--legacy" not in sys.argv:
            result = OFFER | CACHING | {"supportedVersions": [MODERN]}
        elif method == "tools/list":
            result = {"tools": [{"name": "ask", "inputSchema": STEPS}]} | ({} if greeting else CACHING)
        elif method == "tools/call":
            result = in_one_call(params, greeting, incoming) if greeting else in_rounds(params)
        elif method == "ping":
            result = {}
        else:
            send(id=message["id"], error={"code": -32601, "message": "Method not found"})
            continue
        send(id=message["id"], result=result if greeting else {"resultType": "complete"} | result)
        if method == "tools/list" and "--unasked" in sys.argv:
            ask_outside_a_call(greeting, incoming)


if __name__ == "__main__":
    main()
