"""Drives real clients through calls of tests/servers/questions.py. A call gives its report, or None."""

import asyncio
import json
import shutil
import subprocess
import time
from contextlib import contextmanager

import mcp_types as types
from mcp import Client, StdioServerParameters

from tests.interop.peers import APPS, HERE, NODE

VALUES = {
    "string": "x",
    "number": 1.5,
    "integer": 2,
    "boolean": True,
    "enum": "a",
    "multi-select": ["a"],
}
REPLY = {"role": "assistant", "model": "m", "content": {"type": "text", "text": "Hi"}}
ROOTS = {"roots": [{"uri": "file:///project"}]}
PROGRAMS = {
    "codex": APPS / "@openai/codex-linux-x64/vendor/x86_64-unknown-linux-musl/bin/codex",
    "codex-0.151": APPS / "codex-0.151/vendor/x86_64-unknown-linux-musl/bin/codex",
    "claude-code": APPS / "@anthropic-ai/claude-code-linux-x64/claude",
    "copilot-cli": APPS / "@github/copilot-linux-x64/copilot",
}
COPILOT_MODEL = {
    "COPILOT_OFFLINE": "true",
    "COPILOT_PROVIDER_BASE_URL": "http://127.0.0.1:9",
    "COPILOT_MODEL": "m",
}


def filled(schema):
    """What a person sends for a form, or for a URL when there is no schema."""
    content = {"content": {name: VALUES[name] for name in schema["properties"]}} if schema else {}
    return {"action": "accept"} | content


def report_in(result):
    return None if not result or result.get("isError") else json.loads(result["content"][0]["text"])


def python_sdk(server, calls, handlers, modern):
    async def elicit(context, params):
        return types.ElicitResult(**filled(getattr(params, "requested_schema", None)))

    async def sample(context, params):
        return types.CreateMessageResult(**REPLY)

    async def list_roots(context):
        return types.ListRootsResult(**ROOTS)

    callbacks = {
        "elicitation": {"elicitation_callback": elicit},
        "sampling": {"sampling_callback": sample},
        "roots": {"list_roots_callback": list_roots},
    }
    options = {name: each for handler in handlers for name, each in callbacks[handler].items()}

    async def call(client, steps):
        try:
            result = await client.call_tool("ask", {"steps": steps})
        except Exception:
            return None
        return report_in(result.model_dump(by_alias=True))

    async def run():
        parameters = StdioServerParameters(command=server[0], args=server[1:])
        async with Client(parameters, **options, **({} if modern else {"mode": "legacy"})) as client:
            return [await call(client, steps) for steps in calls]

    return asyncio.run(run())


def typescript_sdk(server, calls, handlers, modern):
    job = {"server": server, "calls": calls, "handlers": handlers, "modern": modern}
    job |= {"values": VALUES, "reply": REPLY, "roots": ROOTS}
    printed = subprocess.check_output([NODE, HERE / "typescript_client.mjs", json.dumps(job)])
    return list(map(report_in, json.loads(printed)))


def offline(home, *command, terminal=None, **variables):
    """Starts an application with no network at all, no account and nothing of this environment."""
    env = {"PATH": "/usr/bin:/bin", "HOME": str(home), **variables}
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    if terminal:
        pipes = dict.fromkeys(("stdin", "stdout", "stderr"), terminal) | {"start_new_session": True}
    return subprocess.Popen(["unshare", "-rn", *map(str, command)], cwd=home, env=env, **pipes)


@contextmanager
def talking(process, with_lengths=False):
    """Gives a function that sends a message, and the messages that come."""

    def send(**message):
        body = json.dumps(message).encode()
        process.stdin.write(
            b"Content-Length: %d\r\n\r\n%s" % (len(body), body) if with_lengths else body + b"\n"
        )
        process.stdin.flush()

    def messages():
        for line in process.stdout:
            if with_lengths:
                process.stdout.readline()
            yield json.loads(process.stdout.read(int(line.split(b":")[1])) if with_lengths else line)
        raise AssertionError("The application ended.")

    with process:
        try:
            yield send, messages()
        finally:
            process.kill()


def codex(home, server, calls, policy="on-request", name="codex"):
    """Through its app server, which lies under the terminal's forms."""
    program = PROGRAMS[name]
    settings = f"[mcp_servers.q]\ncommand = {json.dumps(server[0])}\nargs = {json.dumps(server[1:])}\n"
    (home / "config.toml").write_text(settings)
    with talking(offline(home, program, "app-server", CODEX_HOME=str(home))) as (send, messages):

        def request(method, **params):
            send(id=method, method=method, params=params)
            while (message := next(messages)).get("id") != method:
                if message.get("method") == "mcpServer/elicitation/request":
                    send(id=message["id"], result=filled(message["params"].get("requestedSchema")))
            return message.get("result")

        request("initialize", clientInfo={"name": "test", "version": "1"})
        send(method="initialized")
        thread = request("thread/start", approvalPolicy=policy)["thread"]["id"]
        where = {"threadId": thread, "server": "q", "tool": "ask"}
        return [
            report_in(request("mcpServer/tool/call", **where, arguments={"steps": each})) for each in calls
        ]


def claude_code(home, server, calls):
    """Through the control requests of its SDK, which lie under the terminal's forms."""
    program = PROGRAMS["claude-code"]
    servers = json.dumps({"mcpServers": {"q": {"command": server[0], "args": server[1:]}}})
    streams = ("--input-format", "stream-json", "--output-format", "stream-json", "--verbose")
    command = (program, "-p", *streams, "--strict-mcp-config", "--mcp-config", servers)
    with talking(offline(home, *command)) as (send, messages):

        def request(subtype, **params):
            send(type="control_request", request_id=subtype, request={"subtype": subtype} | params)
            while (message := next(messages))["type"] != "control_response":
                if message["type"] == "control_request":
                    answer = filled(message["request"].get("requested_schema"))
                    reply = {"subtype": "success", "request_id": message["request_id"], "response": answer}
                    send(type="control_response", response=reply)
            return message["response"].get("response")

        request("initialize")
        while request("mcp_status")["mcpServers"][0]["status"] == "pending":
            time.sleep(0.05)
        return [
            report_in(request("mcp_call", tool="mcp__q__ask", arguments={"steps": each})) for each in calls
        ]


def copilot_cli(home, server, calls):
    """Through its headless server. It starts only when a model is named, but none is called."""
    program = PROGRAMS["copilot-cli"]
    process, session = (
        offline(home, program, "--headless", "--stdio", "--no-auto-update", **COPILOT_MODEL),
        {},
    )
    with talking(process, with_lengths=True) as (send, messages):

        def request(method, **params):
            send(jsonrpc="2.0", id=method, method=method, params=session | params)
            while (message := next(messages)).get("id") != method:
                event = message.get("params", {}).get("event", {})
                if event.get("type") == "elicitation.requested":
                    asked = event["data"]
                    answer = {"requestId": asked["requestId"], "result": filled(asked.get("requestedSchema"))}
                    handle = "session.ui.handlePendingElicitation"
                    send(jsonrpc="2.0", id=asked["requestId"], method=handle, params=session | answer)
            return message["result"]

        servers = {"q": {"type": "local", "tools": ["*"], "command": server[0], "args": server[1:]}}
        session["sessionId"] = request("session.create", requestElicitation=True, mcpServers=servers)[
            "sessionId"
        ]
        request("session.permissions.setApproveAll", enabled=True)
        request("session.tools.initializeAndValidate")
        results = [
            request("session.tools.execute", name="q-ask", arguments={"steps": each}) for each in calls
        ]
    return [
        json.loads(each["textResultForLlm"]) if each["resultType"] == "success" else None for each in results
    ]


def gemini_cli(home, server):
    """Only connects: a call would take a model. Its `mcp list` has another client, so this begins a chat."""
    servers = {"q": {"command": server[0], "args": server[1:]}}
    (home / ".gemini").mkdir()
    settings = {"security": {"folderTrust": {"enabled": False}}, "mcpServers": servers}
    (home / ".gemini/settings.json").write_text(json.dumps(settings))
    (home / "replies").touch()
    program = (shutil.which(NODE), APPS / "@google/gemini-cli/bundle/gemini.js")
    offline(home, *program, "-p", "Hi", "--fake-responses", "replies", GEMINI_API_KEY="unused").communicate()


def opencode(home, server):
    """Only connects: a call would take a model."""
    (home / "opencode.json").write_text(json.dumps({"mcp": {"q": {"type": "local", "command": server}}}))
    offline(home, APPS / "opencode-linux-x64/bin/opencode", "mcp", "list").communicate()
