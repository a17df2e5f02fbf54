"""Declares a feature's routes. FastAPI studies a route's parameters when it is first asked for.

Studying them all would be a tenth of the launch, and a visit uses few of them.
"""

import re
from collections.abc import Awaitable, Callable
from functools import cached_property
from typing import TypeVar

from fastapi import Response
from fastapi.routing import APIRoute
from starlette.routing import BaseRoute, Match, compile_path
from starlette.types import Receive, Scope, Send

_Endpoint = TypeVar("_Endpoint", bound=Callable[..., Awaitable[Response]])


class Router:
    """The routes of one module, in the order in which they are tried."""

    def __init__(self, prefix: str = "") -> None:
        self.routes: list[BaseRoute] = []
        self.prefix = prefix

    def get(self, path: str) -> Callable[[_Endpoint], _Endpoint]:
        return self._adding("GET", path)

    def post(self, path: str) -> Callable[[_Endpoint], _Endpoint]:
        return self._adding("POST", path)

    def _adding(self, method: str, path: str) -> Callable[[_Endpoint], _Endpoint]:
        def add(endpoint: _Endpoint) -> _Endpoint:
            self.routes.append(_Route(method, self.prefix + path, endpoint))
            return endpoint

        return add


class _Route(BaseRoute):
    def __init__(self, method: str, path: str, endpoint: Callable[..., Awaitable[Response]]) -> None:
        self.methods = {method}
        self.path = path
        self._endpoint = endpoint

    @cached_property
    def _pattern(self) -> re.Pattern[str]:
        return compile_path(self.path)[0]

    @cached_property
    def _built(self) -> APIRoute:
        return APIRoute(self.path, self._endpoint, methods=self.methods)

    def matches(self, scope: Scope) -> tuple[Match, Scope]:
        return self._built.matches(scope) if self._pattern.match(scope["path"]) else (Match.NONE, {})

    async def handle(self, scope: Scope, receive: Receive, send: Send) -> None:
        await self._built.handle(scope, receive, send)
