"""Declares a feature's routes, and gives each endpoint the arguments that its signature asks for.

A parameter gets the request, what its `Given` reads from that, or the path's or query's value of its name.
"""

import inspect
from collections.abc import Awaitable, Callable
from typing import NamedTuple, TypeVar

import msgspec
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import BaseRoute, Route

from inspector.errors import InputError

_Endpoint = TypeVar("_Endpoint", bound=Callable[..., Awaitable[Response]])


class Given(NamedTuple):
    """In `Annotated`, it says how a parameter is read from the request."""

    read: Callable[[Request], Awaitable[object]]


class Router:
    """The routes of one module, in the order in which they are tried."""

    def __init__(self, prefix: str = "") -> None:
        self.routes: list[BaseRoute] = []
        self._prefix = prefix

    def get(self, path: str) -> Callable[[_Endpoint], _Endpoint]:
        return self._adding("GET", path)

    def post(self, path: str) -> Callable[[_Endpoint], _Endpoint]:
        return self._adding("POST", path)

    def _adding(self, method: str, path: str) -> Callable[[_Endpoint], _Endpoint]:
        def add(endpoint: _Endpoint) -> _Endpoint:
            self.routes.append(_Route(method, self._prefix + path, endpoint))
            return endpoint

        return add


class _Route(Route):
    def __init__(self, method: str, path: str, endpoint: Callable[..., Awaitable[Response]]) -> None:
        super().__init__(path, self._respond, methods=[method])
        self._endpoint = endpoint
        self._parameters = inspect.signature(endpoint).parameters.values()

    async def _respond(self, request: Request) -> Response:
        arguments, unusable = {}, []
        for parameter in self._parameters:
            try:
                arguments[parameter.name] = await _argument(request, parameter)
            except msgspec.ValidationError:
                unusable.append(parameter.name)
        if unusable:
            raise InputError(f"This address has a missing or unusable value for: {', '.join(unusable)}.")
        return await self._endpoint(**arguments)


async def _argument(request: Request, parameter: inspect.Parameter) -> object:
    name, kind = parameter.name, parameter.annotation
    if kind is Request:
        return request
    for note in getattr(kind, "__metadata__", ()):
        if isinstance(note, Given):
            return await note.read(request)
    text = request.path_params.get(name, request.query_params.get(name))
    if text is None and parameter.default is not parameter.empty:
        return parameter.default
    return msgspec.convert(text, kind, strict=False)
