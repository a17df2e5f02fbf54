"""A stdio server with no SDK, whose tools differ in whether their state outlives the process.

With the argument `legacy` it speaks only 2025-11-25, and asks with a request of its own.
With `legacy roots`, its first call asks for roots instead, and ends without waiting for them.
"""

import json
import os
import sys
import time

LEGACY = "legacy" in sys.argv
STATES = {"portable": "asked", "in_memory": f"asked-{os.getpid()}"}
SCHEMA = {"type": "object", "properties": {"name": {"type": "string"}}, "required": ["name"]}
QUESTION = {"method": "elicitation/create", "params": {"message": "Name?", "requestedSchema": SCHEMA}}
CACHE = {"resultType": "complete", "ttlMs": 0, "cacheScope": "private"}
declared = {}
# The legacy calls that wait, by the id of their question.
waiting = {}


def write(**message):
    print(json.dumps({"jsonrpc": "2.0", **message}), flush=True)


def error(code, message):
    return {"error": {"code": code, "message": message}}


def call(params, answer=None):
    if "roots" in sys.argv:
        if not declared.get("asked"):
            declared["asked"] = True
            write(id="roots", method="roots/list")
            time.sleep(0.1)
        return {"result": {"content": [{"type": "text", "text": "Hello"}]}}
    state = STATES[params["name"]]
    if not (declared if LEGACY else params["_meta"]["io.modelcontextprotocol/clientCapabilities"]).get(
        "elicitation"
    ):
        return error(-32021, "Needs forms")
    if params.get("requestState", state) != state:
        return error(-32602, "Invalid state")
    if LEGACY and answer is None:
        return None
    if "requestState" in params:
        answer = params.get("inputResponses", {}).get("name")
    if answer and answer["action"] != "accept":
        text = "Stopped"
    elif answer and isinstance(answer["content"].get("name"), str):
        text = "Hello"
    elif LEGACY:
        return error(-32602, "Invalid name")
    else:
        requests = {"name": QUESTION}
        return {"result": {"resultType": "input_required", "inputRequests": requests, "requestState": state}}
    return {"result": {"resultType": "complete", "content": [{"type": "text", "text": text}]}}


def reply(method, params):
    offered = {"capabilities": {"tools": {}}}
    if method == "server/discover" and not LEGACY:
        return {"result": CACHE | offered | {"supportedVersions": ["2026-07-28"]}}
    if method == "initialize" and LEGACY:
        declared.update(params["capabilities"])
        greeting = {
            "protocolVersion": params["protocolVersion"],
            "serverInfo": {"name": "one", "version": "1"},
        }
        return {"result": offered | greeting}
    if method == "tools/list":
        return {
            "result": CACHE
            | {"tools": [{"name": name, "inputSchema": {"type": "object"}} for name in STATES]}
        }
    return call(params) if method == "tools/call" else error(-32601, "Method not found")


if __name__ == "__main__":
    while line := sys.stdin.readline():
        if {"id", "method"} <= (message := json.loads(line)).keys():
            if response := reply(message["method"], message.get("params", {})):
                write(id=message["id"], **response)
            else:
                waiting[question := f"question {message['id']}"] = message
                write(id=question, **QUESTION)
        elif asked := waiting.pop(message.get("id"), None):
            write(id=asked["id"], **call(asked["params"], message.get("result", {})))
