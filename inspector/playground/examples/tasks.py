"""The wizard inside a task. The SDK has no tasks, so the extension's three methods are here too."""

import secrets
import time
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import Any

import mcp_types as types
from mcp.server.context import ServerRequestContext
from mcp.server.lowlevel import Server
from mcp.shared.exceptions import MCPError

from inspector.playground import schemas
from inspector.playground.examples.basics import NAME_FORM, age_form, wizard
from inspector.playground.rounds import Call, Verbatim, is_modern, require_declared, tool
from inspector.playground.state import expect_none

Context = ServerRequestContext[Any]

_EXTENSION = "io.modelcontextprotocol/tasks"
_LIFETIME_SECONDS = 3600


def _now() -> str:
    return datetime.now(UTC).isoformat()


@dataclass
class _Task:
    seconds: float
    id: str = field(default_factory=lambda: secrets.token_hex(16))
    created: str = field(default_factory=_now)
    updated: str = field(default_factory=_now)
    changed: float = field(default_factory=time.monotonic)
    name: str = ""
    ending: str = ""
    cancelled: bool = False

    def question(self) -> tuple[str, types.ElicitRequest]:
        return ("age", age_form(self.name)) if self.name else ("name", NAME_FORM)

    def status(self) -> dict[str, Any]:
        if self.cancelled:
            return {"status": "cancelled"}
        if time.monotonic() < self.changed + self.seconds:
            doing = "Writing a greeting" if self.ending else "Preparing a question"
            return {"status": "working", "statusMessage": doing}
        if self.ending:
            return {"status": "completed", "result": {"content": [{"type": "text", "text": self.ending}]}}
        key, form = self.question()
        requests = {key: form.model_dump(by_alias=True, exclude_none=True)}
        return {"status": "input_required", "statusMessage": "Waiting for you", "inputRequests": requests}

    def facts(self) -> dict[str, Any]:
        times = {"createdAt": self.created, "lastUpdatedAt": self.updated, "ttlMs": _LIFETIME_SECONDS * 1000}
        return {"taskId": self.id, **times, "pollIntervalMs": max(int(min(self.seconds, 4) * 250), 20)}

    def take(self, responses: types.InputResponses) -> None:
        key, form = self.question()
        response = responses.get(key)
        if self.status()["status"] != "input_required" or not isinstance(response, types.ElicitResult):
            return
        assert isinstance(form.params, types.ElicitRequestFormParams)
        given = response.content or {}
        if response.action != "accept":
            self.ending = wizard.refusal
        elif problem := schemas.problem(form.params.requested_schema, given):
            raise MCPError(types.INVALID_PARAMS, f"Invalid answer: {problem}")
        elif self.name:
            self.ending = f"Welcome, {self.name}! You are {given['age']} years old."
        else:
            self.name = str(given["name"])
        self.updated, self.changed = _now(), time.monotonic()


_tasks: dict[str, _Task] = {}


def _declared(context: Context) -> bool:
    capabilities = context.session.client_capabilities or types.ClientCapabilities()
    return is_modern(context) and _EXTENSION in (capabilities.extensions or {})


@tool(
    "The wizard as a task that is polled. A client without tasks gets ordinary rounds.",
    {
        "seconds": {
            "type": "number",
            "description": "How long each step takes",
            "minimum": 0,
            "maximum": 600,
            "default": 1,
        }
    },
    refusal=wizard.refusal,
)
async def task_wizard(call: Call) -> str | types.CallToolResult:
    if not _declared(call.context):
        return await wizard.run(call)
    expect_none(call.state)
    require_declared(call.context, [NAME_FORM])
    for old in [task for task in _tasks.values() if task.changed + _LIFETIME_SECONDS < time.monotonic()]:
        del _tasks[old.id]
    task = _Task(call.arguments["seconds"])
    _tasks[task.id] = task
    raise Verbatim({"resultType": "task", "status": "working"} | task.facts())


class _Params(types.RequestParams):
    task_id: str
    input_responses: types.InputResponses | None = None


def _find(context: Context, params: _Params) -> _Task:
    if not _declared(context):
        needed: dict[str, Any] = {"requiredCapabilities": {"extensions": {_EXTENSION: {}}}}
        raise MCPError(types.MISSING_REQUIRED_CLIENT_CAPABILITY, "The client did not declare tasks", needed)
    if params.task_id not in _tasks:
        raise MCPError(types.INVALID_PARAMS, "Unknown task. It may have expired, or the server restarted.")
    return _tasks[params.task_id]


async def _get(context: Context, params: _Params) -> types.EmptyResult:
    task = _find(context, params)
    raise Verbatim({"resultType": "complete"} | task.facts() | task.status())


async def _update(context: Context, params: _Params) -> types.EmptyResult:
    _find(context, params).take(params.input_responses or {})
    raise Verbatim({"resultType": "complete"})


async def _cancel(context: Context, params: _Params) -> types.EmptyResult:
    task = _find(context, params)
    task.cancelled = task.status()["status"] != "completed"
    raise Verbatim({"resultType": "complete"})


def add_methods(server: Server[Any]) -> None:
    server.extensions[_EXTENSION] = {}
    for name, handler in (("get", _get), ("update", _update), ("cancel", _cancel)):
        server.add_request_handler(f"tasks/{name}", _Params, handler)
