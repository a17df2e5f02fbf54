"""Turns the keywords of the library's functions into requests for `app/`."""

import os
import shutil
from collections.abc import AsyncIterator, Awaitable, Callable, Iterable, Mapping, Sequence
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import replace
from difflib import get_close_matches
from pathlib import Path
from typing import Any, Literal, Protocol, TypeAlias, TypedDict, get_args, runtime_checkable

from inspector.answers.source import AnswerSource
from inspector.api.answers import as_json
from inspector.api.recordings import Conversation, FilePath
from inspector.app.calling import kind_of
from inspector.app.checking import DataAccess, listed_subjects, recorded_subjects
from inspector.app.project import FILE_NAME, Project, find_project, read_project
from inspector.app.servers import ServerOptions, signed_in_at
from inspector.app.sources import Source, load_sources
from inspector.app.workspace import Workspace
from inspector.check.plan import Subject
from inspector.client import command_line
from inspector.client.profiles.files import ALL
from inspector.client.session import Session
from inspector.errors import InputError
from inspector.limits import Limits
from inspector.protocol import model
from inspector.protocol.catalog import Catalog, Kind, catalog
from inspector.protocol.model import BUILT_IN_MODES, Server
from inspector.protocol.revisions import REVISIONS
from inspector.protocol.wire.headers import check_header
from inspector.replay.faults import branches_to_replay
from inspector.store import Store, data_folder, saved_servers

# The keywords of `replay`, `check` and `explore`

Traces: TypeAlias = FilePath | Conversation | Iterable[FilePath | Conversation] | Source
CallKind: TypeAlias = Literal["tool", "prompt", "resource"]


class ReplayOptions(TypedDict, total=False):
    """The keywords of `replay`."""

    fields: Mapping[str, Any]
    then: Mapping[str, Sequence[Any]]
    answers: Mapping[str, Any]
    auto: bool
    ignore: str | Sequence[str]
    max_rounds: int
    branch: int | Iterable[int]
    update: bool
    learn: bool
    setup: str
    arguments: Mapping[str, Any]


class ExploreOptions(TypedDict, total=False):
    """The keywords of `explore`, which `check` has too."""

    kind: CallKind
    recording: FilePath | Conversation
    fields: Mapping[str, Any]
    answers: Mapping[str, Any]
    budget: int
    effects: str
    effects_command: str
    setup: str
    seed: int
    workers: int
    covered_by: Traces
    tries: str | Sequence[str]
    skip_tries: str | Sequence[str]
    helpers: str | Sequence[str]


class CheckOptions(ExploreOptions, total=False):
    """The keywords that only `check` has."""

    then: Mapping[str, Sequence[Any]]
    state_lifetime: float
    second: str
    as_headers: Mapping[str, str]
    as_server: str
    clients: bool | str | Sequence[str]


def chosen_kind(said: CallKind | None, offered: Catalog, name: str) -> Kind:
    if said not in (None, *get_args(CallKind)):
        raise InputError(f'kind= takes "tool", "prompt" or "resource", not {said!r}.')
    return said or kind_of(offered, name)


def client_names(clients: bool | str | Sequence[str]) -> list[str]:
    if isinstance(clients, bool):
        return [ALL] if clients else []
    return [clients] if isinstance(clients, str) else list(map(os.fspath, clients))


def arguments_as_json(arguments: Mapping[str, Any] | None) -> dict[str, Any] | None:
    if arguments is not None and not isinstance(arguments, Mapping):
        raise InputError('The arguments must be a dict, such as {"topic": "x"}.')
    copied: dict[str, Any] | None = as_json(arguments, "The arguments")
    return copied


def sources_in(traces: Traces, originals: bool = False) -> list[Source]:
    """Reads the traces that a caller names. With `originals`, a replay stands for the conversation it
    repeats.
    """
    if isinstance(traces, Source):  # The pytest plugin reads a file once for all of its tests.
        return [traces]
    named = [traces] if isinstance(traces, str | os.PathLike | Conversation) else list(traces)
    if not named:
        raise InputError("There is no trace to replay.")
    trees = [trace._tree for trace in named if isinstance(trace, Conversation)]
    held = [Source(tree.recorded.name, [(originals and tree.original) or tree.recorded]) for tree in trees]
    return load_sources([os.fspath(trace) for trace in named if not isinstance(trace, Conversation)]) + held


def leaves_of(sources: Sequence[Source], branch: int | Iterable[int]) -> set[model.Round]:
    """Returns the last rounds of the branches that `branch=` picks by their numbers."""
    numbers = list(branch) if isinstance(branch, Iterable) else [branch]
    leaves = [
        path.leaf for source in sources for call in source.conversations for path in branches_to_replay(call)
    ]
    if not (numbers and all(1 <= number <= len(leaves) for number in numbers)):
        raise InputError(f"branch= takes a number from 1 to {len(leaves)}.")
    return {leaves[number - 1] for number in numbers}


def refuse_unknown(method: str, options: Mapping[str, object], known: type) -> None:
    for name in options.keys() - known.__annotations__.keys():
        raise TypeError(f"{method}() has no keyword {name}=. It takes: {', '.join(known.__annotations__)}.")


def subjects_in(
    session: Session,
    name: str,
    arguments: Mapping[str, Any] | None,
    options: ExploreOptions,
    source: AnswerSource,
) -> list[Subject]:
    """Returns a list with the one subject to check: from `recording=`, or else from the server's lists."""
    if "recording" not in options:
        offered, given = catalog(session.connection), arguments_as_json(arguments)
        kind = chosen_kind(options.get("kind"), offered, name)
        return listed_subjects(offered, kind, [name], {} if given is None else {name: given})
    if arguments is not None:
        raise InputError("recording= gives the call, so leave out the arguments.")
    return recorded_subjects(session, conversations_in(options["recording"]), [name], source)[:1]


def conversations_in(traces: Traces) -> list[model.Conversation]:
    return [conversation for source in sources_in(traces) for conversation in source.conversations]


def helpers_in(session: Session, name: str, options: ExploreOptions) -> list[Subject]:
    """Gives the other tools that may be called, to make data or to run between the rounds."""
    names = [helper for helper in names_in(options.get("helpers", ())) if helper != name]
    listed = listed_subjects(catalog(session.connection), "tool", names, {}) if names else []
    return [replace(subject, only_helps=True) for subject in listed]


def data_access(options: ExploreOptions, project: Project) -> DataAccess:
    """Returns the probe and the setup command: those of the keywords, or else the project's."""
    probe = options.get("effects", ""), options.get("effects_command", "")
    if not any(probe):
        probe = project.server.effects or "", project.server.effects_command or ""
    return DataAccess(*probe, options.get("setup", project.setup))


# The keywords of `connect`

AsgiApp: TypeAlias = Callable[[Any, Any, Any], Awaitable[None]]


@runtime_checkable
class SdkServer(Protocol):
    """The SDK's `MCPServer`, or its low-level `Server`."""

    def streamable_http_app(self) -> AsgiApp: ...


Target: TypeAlias = str | Sequence[FilePath] | SdkServer | AsgiApp


class Settings(TypedDict, total=False):
    """The keywords of `connect`. All but `path` and `project` are the command line's flags."""

    headers: Mapping[str, str]
    ca_file: FilePath
    env: Mapping[str, str]
    cwd: FilePath
    start: str | Sequence[FilePath]
    copy: bool
    changes: bool
    ignore_changes: str | Sequence[str]
    spans: bool
    effects: str
    effects_command: str
    state_key: str
    not_secret: str | Sequence[str]
    protocol: str
    capabilities: Mapping[str, Any]
    as_client: FilePath
    timeout: float
    max_time: float
    max_rounds: int
    client_id: str
    client_secret: str
    private_key: FilePath
    client_credentials: bool
    client_metadata_url: str
    issuer: str
    scope: str | Sequence[str]
    data_dir: FilePath
    path: str
    project: FilePath


@asynccontextmanager
async def opened(
    target: Target | None, settings: Settings
) -> AsyncIterator[tuple[Workspace, Server, Project]]:
    """Gives the workspace, the server's settings and the project for what `connect` was given.

    Nothing is written to disk, unless the settings name a data folder.
    """
    flags, folder = _flags(settings), data_folder(_text(settings.get("data_dir")))
    project = _project_for(target, settings)
    async with AsyncExitStack() as stack:
        if isinstance(target, SdkServer) or callable(target):
            url = await stack.enter_async_context(_in_this_process(target, settings.get("path", "/mcp")))
            # A breakpoint keeps the server silent.
            flags = {"timeout": flags.get("max_time", Limits.request_seconds)} | flags | {"target": url}
        elif target is not None:
            is_command = (command := command_in(target)) and not _is_saved(target, folder)
            flags |= {"command": command} if is_command else {"target": str(target)}
        project = project.with_flags(flags)
        options = project.server
        store = stack.enter_context(Store(folder if settings.get("data_dir") else None))
        if options.names_a_saved_server and options.target not in BUILT_IN_MODES:
            with saved_servers(folder) as saved:
                server = options.server(saved, folder)
        else:
            server = options.server(store.servers, folder)
        limits = options.limits(settings.get("max_rounds", project.max_rounds or Limits.unattended_rounds))
        workspace = Workspace(store, limits, sign_ins_in=folder if signed_in_at(folder, server) else None)
        yield await stack.enter_async_context(workspace), server, project


def _project_for(target: Target | None, settings: Settings) -> Project:
    """Returns the project to use.

    A caller that names a server gets none, unless it also passes `project=`.
    """
    if "project" in settings:
        return read_project(Path(settings["project"]))
    project = find_project() if target is None else Project()
    if target is None and not project.file:
        raise InputError(f"Name a server: there is no {FILE_NAME} in {Path.cwd()} or above it.")
    return project


def command_in(target: object, folder: Path | None = None) -> tuple[str, ...]:
    """Returns a target's words if it is a command, and nothing for a URL or a name.

    A string is a command when its first word is a program.
    """
    if isinstance(target, str):
        try:
            words = tuple(command_line.split(target, literal_operators=True))
        except InputError:
            return ()
        if not words or target in BUILT_IN_MODES:
            return ()
        program = str(folder / words[0]) if folder and Path(words[0]).name != words[0] else words[0]
        return words if shutil.which(program) else ()
    if (
        isinstance(target, Sequence)
        and target
        and all(isinstance(word, str | os.PathLike) for word in target)
    ):
        return tuple(map(os.fspath, target))
    raise InputError(
        "A server is a command as a list of strings, a URL, a name, an ASGI app or an MCPServer. "
        f"This is none of them: {target!r:.200}"
    )


def _is_saved(target: object, folder: Path) -> bool:
    """Says whether a target is a saved server's name, which may also be that of a program, such as git.

    With arguments, it is the program that is meant.
    """
    if not isinstance(target, str) or " " in target:
        return False
    with saved_servers(folder) as saved:
        return any(server.name == target for server in saved.all())


def _in_this_process(target: SdkServer | AsgiApp, path: str) -> Any:
    from inspector.serve.listening import hosting  # Only this kind of target needs uvicorn.

    return hosting(target.streamable_http_app() if isinstance(target, SdkServer) else target, path)


def _flags(settings: Settings) -> dict[str, Any]:
    """Gives the members of `ServerOptions` that these keywords set."""
    for name in settings.keys() - Settings.__annotations__.keys():
        close = "".join(
            f" Did you mean {match}=?" for match in get_close_matches(name, Settings.__annotations__, 1)
        )
        raise TypeError(f"connect() has no keyword {name}=.{close}")
    for name, value in settings.items():
        if name in ("timeout", "max_time", "max_rounds") and not (
            isinstance(value, int | float) and value > 0
        ):
            raise InputError(f"{name}= takes a number above 0, not {value!r}.")
        if name in ("headers", "env") and not _maps_text_to_text(value):
            raise InputError(f"{name}= takes a dict of names to strings.")
        if name == "state_key" and not isinstance(value, str | None):
            raise InputError("state_key= takes a string.")
    if settings.get("protocol", "auto") not in ("auto", *REVISIONS):
        raise InputError(f"protocol= takes auto or one of {', '.join(REVISIONS)}.")
    for name, text in settings.get("headers", {}).items():
        check_header(name, text)
    options = ServerOptions(
        headers=tuple(settings.get("headers", {}).items()),
        ca_file=_text(settings.get("ca_file")),
        env=dict(settings.get("env", {})),
        cwd=_text(settings.get("cwd")),
        not_secret=names_in(settings.get("not_secret", ())),
        protocol=settings.get("protocol"),
        capabilities=as_json(settings.get("capabilities"), "The capabilities"),
        as_client=_text(settings.get("as_client")),
        timeout=settings.get("timeout", Limits.silence_seconds),
        max_time=settings.get("max_time", Limits.request_seconds),
        client_id=settings.get("client_id"),
        client_secret=settings.get("client_secret"),
        private_key=_text(settings.get("private_key")),
        issuer=settings.get("issuer"),
        scopes=names_in(settings.get("scope", ())),
        client_metadata_url=settings.get("client_metadata_url"),
        client_credentials=settings.get("client_credentials", False),
        start=_words(settings.get("start") or ()),
        copy=bool(settings.get("copy")),
        changes=bool(settings.get("changes")),
        effects=settings.get("effects"),
        effects_command=settings.get("effects_command"),
        spans=bool(settings.get("spans")),
        state_key=settings.get("state_key"),
        ignored_changes=names_in(settings.get("ignore_changes", ())),
    )
    renamed = {"scope": "scopes", "ignore_changes": "ignored_changes"}
    given = {renamed.get(name, name) for name, value in settings.items() if value is not None} - {"project"}
    return {name: value for name, value in vars(options).items() if name in given}


def _words(command: str | Sequence[FilePath]) -> tuple[str, ...]:
    if isinstance(command, str):
        return tuple(command_line.split(command))
    if not (isinstance(command, Sequence) and all(isinstance(word, str | os.PathLike) for word in command)):
        raise InputError("start= takes a command line, or a list of its words.")
    return tuple(os.fspath(word) for word in command)


def _maps_text_to_text(value: object) -> bool:
    return isinstance(value, Mapping) and all(
        isinstance(text, str) for pair in value.items() for text in pair
    )


def names_in(names: str | Sequence[str]) -> tuple[str, ...]:
    """Returns the names of a keyword that takes one name or several."""
    return (names,) if isinstance(names, str) else tuple(names)


def _text(path: FilePath | None) -> str | None:
    return None if path is None else os.fspath(path)
