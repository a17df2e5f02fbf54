"""A connected server and its rounds, for plain code: the async form, run on a thread of its own."""

import asyncio
import atexit
import threading
from collections.abc import Coroutine, Mapping, Sequence
from concurrent.futures import Future
from typing import Any, Self, TypeVar, Unpack

from inspector.api.answers import Edits
from inspector.api.asynchronous import AsyncRound, AsyncServer, ServerFacts
from inspector.api.options import (
    CallKind,
    CheckOptions,
    ExploreOptions,
    ReplayOptions,
    Settings,
    Target,
    Traces,
)
from inspector.api.recordings import FilePath, RecordedRound
from inspector.api.reports import CheckReport, ExploreReport, ReplayReport
from inspector.api.watches import Watch
from inspector.errors import InputError, InspectorError

Result = TypeVar("Result")


class _Loop:
    """An event loop in the background, so that a caller may have one running itself, as a notebook has."""

    def __init__(self) -> None:
        started: Future[tuple[asyncio.AbstractEventLoop, asyncio.Event]] = Future()

        async def until_stopped() -> None:
            started.set_result((asyncio.get_running_loop(), stop := asyncio.Event()))
            await stop.wait()

        self._thread = threading.Thread(target=asyncio.run, args=(until_stopped(),), name="mrtr", daemon=True)
        self._thread.start()
        self._loop, self._stop = started.result()

    @property
    def running(self) -> bool:
        return self._thread.is_alive()

    def run(self, work: Coroutine[Any, Any, Result]) -> Result:
        __tracebackhide__ = True
        if not self.running:
            work.close()
            raise InputError("The connection is closed.")
        future = asyncio.run_coroutine_threadsafe(work, self._loop)
        try:
            return future.result()
        except InspectorError as error:
            # Its text says it all; the frames of another thread would only bury the caller's line.
            raise error.with_traceback(None) from None
        finally:
            # After Ctrl+C or a test's timeout, this records the round as cancelled.
            future.cancel()

    def stop(self) -> None:
        self._loop.call_soon_threadsafe(self._stop.set)
        self._thread.join()


class Server(ServerFacts):
    """A connection to one server, from `connect`. Close it, or use it in `with`."""

    def __init__(self, target: Target | None, settings: Settings) -> None:
        __tracebackhide__ = True
        self._async, self._loop = AsyncServer(target, settings), _Loop()
        self._trees = self._async._trees
        atexit.register(self.close)
        try:
            self._run(self._async.__aenter__())
        except BaseException:
            self.close()
            raise

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        """Ends the connection, and any process started for it. Rounds can still be read and saved."""
        atexit.unregister(self.close)
        if self._loop.running:
            try:
                self._loop.run(self._async.close())
            finally:
                self._loop.stop()

    def call(
        self,
        name: str,
        arguments: Mapping[str, Any] | None = None,
        *,
        kind: CallKind | None = None,
        step: bool = False,
    ) -> "Round":
        """Calls a tool, a prompt or a resource, and gives the first round that asks or ends the call.

        Rounds that carry only state are retried, unless `step`. `kind` tells namesakes apart.
        """
        __tracebackhide__ = True
        return Round(self._run(self._async.call(name, arguments, kind=kind, step=step)), self)

    def watch(self, *resources: str, lists: str | Sequence[str] = ()) -> Watch:
        """Subscribes to resources by URI, and to lists by name. With neither, it watches every list."""
        __tracebackhide__ = True
        return Watch(self._run(self._async.watch(*resources, lists=lists)), self._run)

    def tasks(self) -> list[dict[str, Any]]:
        """Returns the tasks that `tasks/list` gives. Only 2025-11-25 has that method."""
        __tracebackhide__ = True
        return self._run(self._async.tasks())

    def replay(self, traces: Traces | None = None, **options: Unpack[ReplayOptions]) -> ReplayReport:
        """Runs each branch of these files, folders or conversations again, and compares the two runs.

        With none, it replays the project's traces.
        """
        __tracebackhide__ = True
        return self._run(self._async.replay(traces, **options))

    def check(
        self, name: str, arguments: Mapping[str, Any] | None = None, **options: Unpack[CheckOptions]
    ) -> CheckReport:
        """Finds a good run, then makes many with one thing varied. The tool really runs each time."""
        __tracebackhide__ = True
        return self._run(self._async.check(name, arguments, **options))

    def explore(
        self, name: str, arguments: Mapping[str, Any] | None = None, **options: Unpack[ExploreOptions]
    ) -> ExploreReport:
        """Sends valid input down every path, and maps the flow. The tool really runs each time."""
        __tracebackhide__ = True
        return self._run(self._async.explore(name, arguments, **options))

    def _run(self, work: Coroutine[Any, Any, Result]) -> Result:
        __tracebackhide__ = True
        try:
            return self._loop.run(work)
        finally:
            self._connection = self._async._connection


class Round(RecordedRound):
    """A round that can be answered. Each method gives the next round; a second answer makes a branch."""

    def __init__(self, wrapped: AsyncRound, server: Server) -> None:
        super().__init__(wrapped._tree, wrapped._round)
        self._async, self._server = wrapped, server

    def accept(self, fields: Mapping[str, Any] | None = None, /, **named: Any) -> "Round":
        """Accepts each form with these fields over its defaults, and agrees to each URL."""
        __tracebackhide__ = True
        return self._next(self._async.accept(fields, **named))

    def decline(self) -> "Round":
        """Says no to each form and URL."""
        __tracebackhide__ = True
        return self._next(self._async.decline())

    def cancel(self) -> "Round":
        """Dismisses each form and URL without a choice."""
        __tracebackhide__ = True
        return self._next(self._async.cancel())

    def sample(self, text: str) -> "Round":
        """Answers a sampling request: the model says this."""
        __tracebackhide__ = True
        return self._next(self._async.sample(text))

    def ask_model(self, url: str, model: str, *, key: str = "") -> dict[str, Any]:
        """Returns a model's drafts for the sampling requests, by key. Pass them to `answer` to send them."""
        __tracebackhide__ = True
        return self._server._run(self._async.ask_model(url, model, key=key))

    def roots(self, *folders: FilePath) -> "Round":
        """Answers a request for roots with these URIs or paths."""
        __tracebackhide__ = True
        return self._next(self._async.roots(*folders))

    def answer(
        self, by_key: Mapping[str, Any] | None = None, /, *, validate: bool = True, **edits: Unpack[Edits]
    ) -> "Round":
        """Sends a response for each key: any JSON, or "accept", "decline" or "cancel".

        Without `validate`, answers may be invalid, missing or unasked. The other keywords alter the retry.
        """
        __tracebackhide__ = True
        return self._next(self._async.answer(by_key, validate=validate, **edits))

    def _next(self, work: Coroutine[Any, Any, AsyncRound]) -> "Round":
        __tracebackhide__ = True
        return Round(self._server._run(work), self._server)


def connect(target: Target | None = None, **settings: Unpack[Settings]) -> Server:
    """Connects to a command, a URL, a saved or built-in name, or an ASGI app or `MCPServer`.

    With no target, it connects to the server of the project's `mrtr.toml`, and uses that file's settings.
    """
    __tracebackhide__ = True
    return Server(target, settings)
