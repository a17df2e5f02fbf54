"""The least that a click can take: a bare FastAPI route calls the wizard, and htmx swaps in the next form."""

import sys
from html import escape
from typing import Annotated

import httpx
import uvicorn
from fastapi import FastAPI, Form
from fastapi.responses import HTMLResponse
from fastapi.staticfiles import StaticFiles

from inspector.assets import asset_folder
from inspector.protocol.revisions import META_CAPABILITIES, META_REVISION, MODERN
from inspector.serve.listening import listen

app = FastAPI()
app.mount("/static", StaticFiles(directory=asset_folder("static")))
client = httpx.AsyncClient(trust_env=False)


async def next_form(**params):
    meta = {META_REVISION: MODERN, META_CAPABILITIES: {"elicitation": {"form": {}}}}
    response = await client.post(
        sys.argv[1],
        json={
            "jsonrpc": "2.0",
            "id": 1,
            "method": "tools/call",
            "params": {"name": "wizard", "arguments": {}, "_meta": meta, **params},
        },
        headers={"MCP-Protocol-Version": MODERN, "Mcp-Method": "tools/call", "Mcp-Name": "wizard"},
    )
    result = response.json()["result"]
    (question,) = result["inputRequests"].values()
    return f"""<form hx-post="/" hx-swap="outerHTML"><p>{escape(question["params"]["message"])}</p>
        <input type="hidden" name="state" value="{escape(result["requestState"])}">
        <input name="name" aria-label="name"><button id="send">Send</button></form>"""


@app.get("/", response_class=HTMLResponse)
async def first():
    return (
        f'<!doctype html><script src="/static/vendor/htmx.min.js"></script><main>{await next_form()}</main>'
    )


@app.post("/", response_class=HTMLResponse)
async def answer(name: Annotated[str, Form()], state: Annotated[str, Form()]):
    accepted = {"action": "accept", "content": {"name": name}}
    return await next_form(requestState=state, inputResponses={"name": accepted})


if __name__ == "__main__":
    listener = listen("127.0.0.1", [0])
    print(f"http://127.0.0.1:{listener.getsockname()[1]}/", flush=True)
    uvicorn.Server(uvicorn.Config(app, log_level="error", timeout_graceful_shutdown=1)).run([listener])
