"""URL elicitation, and the page that it sends the user to."""

import uuid
from collections import deque

from starlette.requests import Request
from starlette.responses import HTMLResponse
from starlette.routing import Route

from inspector.playground import asks
from inspector.playground.rounds import Call, InputRequired, tool
from inspector.playground.state import State

# The page and the tool meet only here: what happens on the page never passes through the client.
_approved: deque[uuid.UUID] = deque(maxlen=1000)

_PAGE = """<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta name="color-scheme" content="light dark">
<link rel="icon" href="data:,">
<title>MRTR Playground</title>
<style>
body { font: 1rem/1.5 system-ui, sans-serif; max-width: 30rem; margin: 15vh auto; padding: 0 1rem }
button { font: inherit; padding: .4rem 1.2rem }
</style>
"""
_QUESTION = """<h1>Connect an account</h1>
<p>A real server would have you sign in here, out of the client's sight. This account is pretend.</p>
<form method="post"><button>Connect</button></form>
"""
_DONE = """<h1>Account connected</h1>
<p>Close this tab, go back and accept the request.</p>
"""


class _AccountState(State):
    visit: uuid.UUID


@tool("Sends you to a web page, and finishes once you press Connect there.", refusal="Account not connected.")
async def connect_account(call: Call) -> str:
    state = _AccountState(visit=uuid.uuid4()) if call.state is None else _AccountState.from_json(call.state)
    url = f"{call.origin}/connect/{state.visit}"
    ask = asks.visit("Open this page and press Connect.", url)
    if call.state is not None and call.accepted("account", ask) is not None:
        # Accepting only means that the user agreed to open the page.
        if state.visit in _approved:
            return "Account connected."
        ask = asks.visit("Not connected yet. Open this page and press Connect.", url)
    raise InputRequired({"account": ask}, state.to_json())


async def _connect_page(request: Request) -> HTMLResponse:
    visit = request.path_params["visit"]
    if request.method == "POST":
        _approved.append(visit)
    return HTMLResponse(_PAGE + (_DONE if visit in _approved else _QUESTION))


ROUTES = [Route("/connect/{visit:uuid}", _connect_page, methods=["GET", "POST"])]
