"""A connected server and its rounds, for async code. The sync form runs these on a thread of its own."""

from collections.abc import Callable, Generator, Mapping, Sequence
from contextlib import AsyncExitStack, nullcontext
from copy import deepcopy
from dataclasses import dataclass, replace
from typing import Any, Self, Unpack, cast

from inspector.answers.matching import recorded_asks
from inspector.answers.source import Answers, AnswerSource, no_retries, state_only_retries
from inspector.api import answers as responses
from inspector.api.answers import Edits, accepting, acting, draft_after, given, replying
from inspector.api.errors import in_library_words
from inspector.api.options import (
    CallKind,
    CheckOptions,
    ExploreOptions,
    ReplayOptions,
    Settings,
    Target,
    Traces,
    arguments_as_json,
    chosen_kind,
    client_names,
    conversations_in,
    data_access,
    helpers_in,
    leaves_of,
    names_in,
    opened,
    refuse_unknown,
    sources_in,
    subjects_in,
)
from inspector.api.recordings import Conversation, FilePath, RecordedRound, Tree
from inspector.api.reports import CheckReport, ExploreReport, ReplayReport
from inspector.api.watches import AsyncWatch
from inspector.app import replaying
from inspector.app.calling import branch_from, first_call, run_call
from inspector.app.checking import Check, chosen_clients, plan_for, project_settings
from inspector.app.project import Project
from inspector.app.sampling import drafts
from inspector.app.workspace import Workspace
from inspector.check.report import Command, Report
from inspector.client.lists import read_tasks
from inspector.client.model import Model, key_from_environment
from inspector.client.sealing import state_key
from inspector.client.session import Session
from inspector.client.subscription import subscribe
from inspector.errors import InputError, UnreachableError
from inspector.protocol import model
from inspector.protocol.catalog import Kind, catalog
from inspector.protocol.summary import clip
from inspector.store import data_folder, saved_servers


@dataclass(frozen=True)
class _Open:
    """What a server has while it is connected."""

    workspace: Workspace
    server: model.Server
    project: Project


class ServerFacts:
    """What a server offers, and what has been run on it. Reading it sends nothing."""

    def __init__(self) -> None:
        self._connection: model.Connection | None = None
        self._trees: dict[str, Tree] = {}

    @property
    def protocol(self) -> str:
        """The revision in use."""
        return self._connected.revision

    @property
    def address(self) -> str:
        """Its URL or its command line, with secrets hidden."""
        return self._connected.address

    @property
    def tools(self) -> dict[str, dict[str, Any]]:
        """The definition of each tool, by name."""
        return self._listed("tool")

    @property
    def prompts(self) -> dict[str, dict[str, Any]]:
        return self._listed("prompt")

    @property
    def resources(self) -> dict[str, dict[str, Any]]:
        """Resources by URI, and templates by theirs."""
        return self._listed("resource") | self._listed("template")

    @property
    def conversations(self) -> tuple[Conversation, ...]:
        """The conversations of every call, replay and check so far."""
        return tuple(map(Conversation, self._trees.values()))

    def __repr__(self) -> str:
        about = f"{clip(self.address, 80)!r}, {self.protocol}" if self._connection else "not connected"
        return f"<{type(self).__name__} {about}>"

    @property
    def _connected(self) -> model.Connection:
        if self._connection is None:
            raise InputError("This server is not connected yet. Use it in `async with`, or await it.")
        return self._connection

    def _listed(self, kind: Kind) -> dict[str, dict[str, Any]]:
        return {entry.name: deepcopy(entry.definition) for entry in catalog(self._connected).of_kind(kind)}


class AsyncServer(ServerFacts):
    """A connection to one server, from `connect_async`. Its methods are those of `Server`, to be awaited."""

    def __init__(self, target: Target | None, settings: Settings) -> None:
        super().__init__()
        self._target, self._settings = target, settings
        self._closing = AsyncExitStack()
        self._open: _Open | None = None

    def __await__(self) -> Generator[Any, None, Self]:
        return self.__aenter__().__await__()

    async def __aenter__(self) -> Self:
        if self._open is None:
            try:
                with in_library_words():
                    parts = await self._closing.enter_async_context(opened(self._target, self._settings))
                    self._open = _Open(*parts)
                    await self._session()
            except BaseException:
                await self.close()
                raise
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()

    async def close(self) -> None:
        self._open = None
        await self._closing.aclose()

    async def call(
        self,
        name: str,
        arguments: Mapping[str, Any] | None = None,
        *,
        kind: CallKind | None = None,
        step: bool = False,
    ) -> "AsyncRound":
        with in_library_words(f"Round 1 of {clip(name, 60)}"):
            offered = catalog((await self._session()).connection)
            chosen = chosen_kind(kind, offered, name)
            in_file = self._opened.project.arguments(name) if chosen == "tool" else {}
            call = first_call(offered, chosen, name, in_file | (arguments_as_json(arguments) or {}))
            retries = no_retries if step else state_only_retries
            return await self._run(model.Draft(call), retries, retries)

    async def watch(self, *resources: str, lists: str | Sequence[str] = ()) -> AsyncWatch:
        with in_library_words():
            return AsyncWatch(await subscribe(await self._session(), resources, names_in(lists)))

    async def tasks(self) -> list[dict[str, Any]]:
        with in_library_words():
            return await read_tasks(await self._session())

    async def replay(self, traces: Traces | None = None, **options: Unpack[ReplayOptions]) -> ReplayReport:
        refuse_unknown("replay", options, ReplayOptions)
        with in_library_words():
            traces = self._opened.project.traces_to_replay() if traces is None else traces
            sources = sources_in(traces, originals=True)
            answers = given(options.get("answers"), options.get("fields"), options.get("then"))
            changed = arguments_as_json(options.get("arguments")) or {}
            if options.get("learn") and options.get("update"):
                raise InputError("learn= cannot go with update=. Learn first.")
            request = replaying.ReplayRequest(
                self._opened.server,
                sources,
                AnswerSource(replace(answers, arguments=changed), examples=options.get("auto", False)),
                names_in(options.get("ignore", ())),
                options.get("max_rounds"),
                leaves_of(sources, options["branch"]) if "branch" in options else None,
                setup=options.get("setup", ""),
                purpose="update" if options.get("update") else "test",
                as_recorded=self._opened.project.server.as_client is None,
                project=self._opened.project,
            )
            report = await (replaying.learn if options.get("learn") else replaying.replay)(
                self._opened.workspace, request
            )
            for result in (branch.replayed for branch in report.branches):
                if result.live:
                    tree, original = (
                        self._refreshed_tree(result.live.conversation.id, request.answers),
                        result.original.conversation,
                    )
                    tree.original = replace(original, ignored=(*original.ignored, *tree.recorded.ignored))
            for name, written in replaying.update(request, report).items() if options.get("update") else ():
                if not written:
                    raise InputError(f"{name} was not updated: only this inspector's trace files can be.")
        return ReplayReport(report, self._trees)

    async def check(
        self, name: str, arguments: Mapping[str, Any] | None = None, **options: Unpack[CheckOptions]
    ) -> CheckReport:
        refuse_unknown("check", options, CheckOptions)
        return CheckReport(*await self._check("check", name, arguments, options))

    async def explore(
        self, name: str, arguments: Mapping[str, Any] | None = None, **options: Unpack[ExploreOptions]
    ) -> ExploreReport:
        refuse_unknown("explore", options, ExploreOptions)
        return ExploreReport(*await self._check("explore", name, arguments, cast(CheckOptions, options)))

    async def _check(
        self, command: Command, name: str, arguments: Mapping[str, Any] | None, options: CheckOptions
    ) -> tuple[Report, Tree]:
        """Runs a check or an exploration, and returns its redacted report and its runs."""
        with in_library_words():
            session, server, project = await self._session(), self._opened.server, self._opened.project
            answers = given(options.get("answers"), options.get("fields"), options.get("then"))
            members = {
                "budget": options.get("budget"),
                "seed": options.get("seed"),
                "workers": options.get("workers"),
                "second": options.get("second"),
                "identity_headers": tuple(options.get("as_headers", {}).items()) or None,
                "identity_server": self._saved(options["as_server"]) if "as_server" in options else None,
                "lifetime": options.get("state_lifetime"),
                "tries": names_in(options["tries"]) if "tries" in options else None,
                "skipped_tries": names_in(options["skip_tries"]) if "skip_tries" in options else None,
                "covered_by": conversations_in(options["covered_by"]) if "covered_by" in options else None,
            }
            folder, store = data_folder(self._settings.get("data_dir")), self._opened.workspace.store
            with saved_servers(folder) if project.identity_server else nullcontext(store.servers) as saved:
                settings = project_settings(
                    project,
                    saved,
                    command=command,
                    answers=AnswerSource(answers, examples=True),
                    data=data_access(options, project),
                    **{member: value for member, value in members.items() if value is not None},
                )
            subjects = subjects_in(session, name, arguments, options, settings.answers)
            plan = plan_for(session, [*subjects, *helpers_in(session, name, options)], settings)
            names = client_names(options.get("clients", project.client_names if command == "check" else ()))
            clients = chosen_clients(names, folder, server.profile)
            check = Check(self._opened.workspace, server, plan, clients)
            await check.run()
            report = check.redacted().reports[0]
            if not self._opened.workspace.store.conversations.exists(report.conversation_id):
                raise (UnreachableError if report.unreachable else InputError)(
                    report.obstacle or report.shortfall
                )
            return report, self._refreshed_tree(report.conversation_id, settings.answers)

    @property
    def _opened(self) -> _Open:
        if self._open is None:
            raise InputError(f"The connection to {clip(self.address, 200)} is closed.")
        return self._open

    def _saved(self, name: str) -> model.Server:
        with saved_servers(data_folder(self._settings.get("data_dir"))) as saved:
            return saved.named(name)

    async def _session(self) -> Session:
        session = await self._opened.workspace.connect(self._opened.server)
        self._connection = session.connection
        return session

    async def _run(self, draft: model.Draft, answers: Answers, retries: Answers) -> "AsyncRound":
        last = (await run_call(self._opened.workspace, self._opened.server, draft, answers)).last
        return AsyncRound(self._refreshed_tree(last.conversation_id), last, self, retries)

    def _refreshed_tree(self, conversation_id: str, source: AnswerSource | None = None) -> Tree:
        """Reads a conversation from the store again, into the tree that its rounds share."""
        recorded = self._opened.workspace.store.conversations.get(conversation_id)
        tree = self._trees.setdefault(conversation_id, Tree(recorded))
        tree.recorded = recorded
        tree.key = state_key(self._opened.server, self._opened.workspace.sessions)
        tree.secrets.update(text for _, text in (source.secrets if source else ()))
        return tree


class AsyncRound(RecordedRound):
    """A round that can be answered. Its methods are those of `Round`, to be awaited."""

    def __init__(self, tree: Tree, round: model.Round, server: AsyncServer, retries: Answers) -> None:
        super().__init__(tree, tree.recorded.round(round.id))
        self._server, self._retries = server, retries

    async def accept(self, fields: Mapping[str, Any] | None = None, /, **named: Any) -> "AsyncRound":
        return await self._send(lambda asks: accepting(asks, {**(fields or {}), **named}))

    async def decline(self) -> "AsyncRound":
        return await self._send(lambda asks: acting(asks, "decline"))

    async def cancel(self) -> "AsyncRound":
        return await self._send(lambda asks: acting(asks, "cancel"))

    async def sample(self, text: str) -> "AsyncRound":
        return await self._send(lambda asks: replying(asks, "sampling", "sample", responses.sample(text)))

    async def ask_model(self, url: str, model: str, *, key: str = "") -> dict[str, Any]:
        with in_library_words(self._place):
            return await drafts(
                Model(url, model, key or key_from_environment()),
                self._outcome.asks,
                self._server._opened.workspace.limits,
            )

    async def roots(self, *folders: FilePath) -> "AsyncRound":
        return await self._send(lambda asks: replying(asks, "roots", "roots", responses.roots(*folders)))

    async def answer(
        self, by_key: Mapping[str, Any] | None = None, /, *, validate: bool = True, **edits: Unpack[Edits]
    ) -> "AsyncRound":
        return await self._send(lambda _: by_key or {}, validate, edits)

    async def _send(
        self,
        responses_to: Callable[[tuple[model.Ask, ...]], Mapping[str, Any]],
        validate: bool = True,
        edits: Edits | None = None,
    ) -> "AsyncRound":
        """Answers this round with what `responses_to` makes of its asks, and returns the next round."""
        if not self._outcome.waiting:
            raise InputError(f"{self._place} asks nothing: {self._what_it_did}")
        with in_library_words(self._place):
            session = await self._server._session()
            conversation = self._server._refreshed_tree(self._round.conversation_id).recorded
            parent = conversation.round(self._round.id)
            draft = draft_after(
                conversation,
                self._round,
                responses_to(self._outcome.asks),
                validate,
                edits or {},
                self._tree.key,
            )
            last = await self._server._run(
                *branch_from(session, conversation, draft, self._retries), self._retries
            )
            # Where a server takes only one answer, the branch ran again from round 1, and may have strayed.
            due = len(recorded_asks(conversation.path(parent)))
            asks = recorded_asks(self._tree.recorded.path(last._round))
            if sum(bool(asked.answering) for asked in asks) < due:
                raise InputError(
                    "The server takes one answer to it, so the call was run again, and that did not lead "
                    f"back here. In round {last.number} {last._what_it_did}"
                )
        return last


def connect_async(target: Target | None = None, **settings: Unpack[Settings]) -> AsyncServer:
    """Connects as `connect` does, for use in `async with`.

    It runs on the caller's event loop, as does a server in this process.
    """
    return AsyncServer(target, settings)
