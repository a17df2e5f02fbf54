"""Calls a `Mock` as a client would."""

import json

from inspector.protocol.revisions import META_CAPABILITIES, META_REVISION, MODERN

META = {META_REVISION: MODERN, META_CAPABILITIES: {"elicitation": {}, "roots": {}}}


def send(mock, method="tools/call", http=None, **params):
    message = {"jsonrpc": "2.0", "id": "mine", "method": method, "params": {"_meta": META} | params}
    response = json.loads(mock.reply(json.dumps(message).encode(), http).body)
    assert response["id"] == "mine"
    return response.get("result") or response["error"]


def go_on(mock, result, tool="echo", **responses):
    return send(mock, name=tool, requestState=result["requestState"], inputResponses=responses)


def text(result):
    return result["content"][0]["text"]
