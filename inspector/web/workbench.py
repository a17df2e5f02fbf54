"""What all routes share: the store, the open sessions and the running calls."""

import asyncio
from contextlib import suppress
from functools import cached_property
from typing import TYPE_CHECKING, Annotated

from fastapi import Depends, Request

from inspector.app.watching import Watches
from inspector.app.workspace import Workspace
from inspector.client.runner import cancel_held
from inspector.client.session import Session
from inspector.errors import InputError, InspectorError, SignInRequiredError, StoreError
from inspector.lessons.warm import WarmProcess
from inspector.limits import Limits
from inspector.protocol.model import LESSON_PREFIX, Server, new_id
from inspector.protocol.wire.jsontext import Json
from inspector.store import Store
from inspector.store.keys import ask_keyring_again
from inspector.web.clients.mocks import Mocks
from inspector.web.jobs import Jobs
from inspector.web.servers.tool_changes import note_tools
from inspector.web.sign_in.waiting import Waiting

if TYPE_CHECKING:
    from inspector.app.reloading import Reloads
    from inspector.client.subscription import Subscription
    from inspector.protocol.icons import Image
    from inspector.web.check.form import CheckTarget
    from inspector.web.check.view import Progress
    from inspector.web.lessons.view import LessonRunner
    from inspector.web.replay.results import Results

_TYPED_CALLS = 20
_CHECKS = 20
_WAITING = 50


class Workbench(Workspace):
    """The page's workspace. It adds what outlives a browser request: running calls, mocks, failures."""

    def __init__(self, store: Store, limits: Limits) -> None:
        super().__init__(store, limits, watch_lists=True, waits_for_changes=False)
        self.jobs = Jobs(self)
        self.mocks = Mocks(store)
        self.watches = Watches(self)
        self.warm = WarmProcess()
        # Whether code may be saved and run from the page.
        self.runs_code = True
        # The model's URL that the command line gave. MRTR_MODEL_KEY is sent to no other.
        self.model_url = ""
        # By the lesson's name.
        self.lesson_runners: dict[str, LessonRunner] = {}
        # Held from looking for a written reply until it is stored, so that a double click saves once.
        self.saving_reply = asyncio.Lock()
        # By server id: why the last try to connect failed.
        self.failures: dict[str, InspectorError] = {}
        # By server id: why the last sign-in failed.
        self.sign_in_failures: dict[str, InspectorError] = {}
        # By ticket: what follows a sign-in.
        self.waiting: dict[str, Waiting] = {}
        # Calls that wait for consent to be checked. Arguments may be long or secret, so no URL holds them.
        self.typed_calls: dict[str, CheckTarget] = {}
        # By id: the latest checks that were started here.
        self.checks: dict[str, Progress] = {}
        # By a conversation's id, or a server's id and a file: the results of the latest replay.
        self.results: dict[str, Results] = {}
        # By key: what the page that follows a redirect has to say, and in which tone.
        self.notices: dict[str, tuple[str, str]] = {}
        # By server id, kind and name: the schema and the arguments of the last call. They may be secret.
        self.last_arguments: dict[tuple[str, str, str], tuple[Json, Json]] = {}
        # By server id: its latest subscription to resources and lists, which each new session resumes.
        self.subscriptions: dict[str, Subscription] = {}
        # By server id and key: the icons that the user had fetched, or why one cannot be shown.
        self.icons: dict[tuple[str, str], Image | str] = {}
        self._run = new_id()
        self._connects = 0
        # By server id: the session and the connection whose tools were last noted.
        self._noted: dict[str, tuple[Session, str]] = {}

    @cached_property
    def reloads(self) -> "Reloads":
        from inspector.app.reloading import Reloads  # Not needed for the first page.

        return Reloads(self)

    def require_running_code(self) -> None:
        """Raises InputError if the page may not run code."""
        if not self.runs_code:
            raise InputError(
                "Other machines can reach this page, so it does not run code. "
                "To allow that, start it with --allow-code."
            )

    async def connect(self, server: Server) -> Session:
        """Returns the server's session, connecting if needed, and keeps any failure for the page to show.

        If a sign-in is needed, a replay or a check waits for it. Otherwise the error is raised, and the page
        offers the sign-in.
        """
        if server.id.startswith(LESSON_PREFIX):
            self.require_running_code()
        if session := self.sessions.current(server):
            return await self._connected(server, session)
        if server.live.locked:
            ask_keyring_again()
            server = self.store.servers.get(server.id)
        try:
            session = await self.sessions.get(server)
        except InspectorError as error:
            self.failures[server.id] = error
            if not (isinstance(error, SignInRequiredError) and await self.offer_sign_in(server)):
                raise
            return await self.connect(server)
        finally:
            self._connects += 1
        self.failures.pop(server.id, None)
        return await self._connected(server, session)

    async def _connected(self, server: Server, session: Session) -> Session:
        if watch := self.subscriptions.get(server.id):
            await watch.resume(session)
        await self.note_tools(server)
        return session

    async def offer_sign_in(self, server: Server) -> bool:
        """Pauses a replay or a check until a person signs in, which every page offers meanwhile."""
        return await self.jobs.pause_for_sign_in(server)

    async def note_tools(self, server: Server) -> None:
        """Keeps the server's tool list, if it has been read again since the last time."""
        session, noted = self.sessions.current(server), self._noted.get(server.id)
        if session and server.id and noted != (session, session.connection.id):
            self._noted[server.id] = session, session.connection.id
            reconnected = not noted or noted[0] is not session
            # A full disk must not keep anyone from connecting.
            with suppress(StoreError):
                await note_tools(self.store.settings, server.id, session.connection, reconnected)

    async def cancel(self, conversation_id: str, round_ids: set[str]) -> None:
        """Ends the calls that are at one of these rounds, running or waiting for a reply."""
        await self.jobs.cancel(conversation_id, round_ids)
        for round_id in round_ids:
            if session := self.sessions.holding(round_id):
                await cancel_held(session, round_id)

    def keep_for_consent(self, target: "CheckTarget") -> str:
        """Keeps a typed call until the user agrees to check it, and returns its key."""
        key = new_id()
        self.typed_calls = dict([*self.typed_calls.items(), (key, target)][-_TYPED_CALLS:])
        return key

    def keep_progress(self, check_id: str, progress: "Progress") -> None:
        self.checks = dict([*self.checks.items(), (check_id, progress)][-_CHECKS:])

    def keep_waiting(self, waiting: Waiting) -> str:
        """Keeps what is to follow a sign-in, and returns the ticket that finds it again."""
        ticket = new_id()
        self.waiting = dict([*self.waiting.items(), (ticket, waiting)][-_WAITING:])
        return ticket

    def with_notice(self, url: str, notice: str, tone: str = "bad") -> str:
        """Returns the URL with a key that makes its page show this notice.

        The URL does not hold the text itself, so that no link can put words on the page.
        """
        if not notice:
            return url
        self.notices[key := new_id()] = notice, tone
        return f"{url}{'&' if '?' in url else '?'}notice={key}"

    def last_server(self) -> Server | None:
        return self.store.servers.find(self.store.settings.get("server"))

    def stamp(self) -> str:
        """Returns a string that changes whenever any page might look different."""
        versions = (self.store.database.version(), self.jobs.version, self.sessions.version, self._connects)
        update_count = sum(watch.count + bool(watch.ending) for watch in self.subscriptions.values())
        return ".".join(
            map(str, (self._run, *versions, update_count, self.mocks.version, self.watches.version))
        )


async def _workbench(request: Request) -> Workbench:
    workbench: Workbench = request.app.state.workbench
    return workbench


Bench = Annotated[Workbench, Depends(_workbench)]
