"""The keywords of the library's methods, and what they become for `app/`."""

import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any, Literal, TypeAlias, TypedDict, get_args

from inspector.answers.source import AnswerSource
from inspector.api.answers import as_json
from inspector.api.recordings import Conversation, FilePath
from inspector.app.calling import kind_of
from inspector.app.check_plans import DataAccess, listed_subjects, recorded_subjects
from inspector.app.project import Project
from inspector.app.sources import Source, load_sources
from inspector.check.plan import Subject
from inspector.client.profiles.files import ALL
from inspector.client.session import Session
from inspector.errors import InputError
from inspector.protocol import model
from inspector.protocol.catalog import Catalog, Kind, catalog
from inspector.replay.faults import branches_to_replay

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


def names_in(names: str | Sequence[str]) -> list[str]:
    return [names] if isinstance(names, str) else list(names)


def arguments_as_json(arguments: Mapping[str, Any] | None) -> dict[str, Any] | None:
    if arguments is not None and not isinstance(arguments, Mapping):
        raise InputError('The arguments must be a dict, such as {"topic": "x"}.')
    copied: dict[str, Any] | None = as_json(arguments, "The arguments")
    return copied


def sources_in(traces: Traces, originals: bool = False) -> list[Source]:
    if isinstance(traces, Source):  # The pytest plugin reads a file once for all of its tests.
        return [traces]
    named = [traces] if isinstance(traces, str | os.PathLike | Conversation) else list(traces)
    if not named:
        raise InputError("There is no trace to replay.")
    trees = [each._tree for each in named if isinstance(each, Conversation)]
    held = [Source(tree.recorded.name, [(originals and tree.original) or tree.recorded]) for tree in trees]
    return load_sources([os.fspath(each) for each in named if not isinstance(each, Conversation)]) + held


def leaves_of(sources: Sequence[Source], branch: int | Iterable[int]) -> set[model.Round]:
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
    """Just one."""
    if "recording" not in options:
        offered, given = catalog(session.connection), arguments_as_json(arguments)
        kind = chosen_kind(options.get("kind"), offered, name)
        return listed_subjects(offered, kind, [name], {} if given is None else {name: given})
    if arguments is not None:
        raise InputError("recording= gives the call, so leave out the arguments.")
    return recorded_subjects(session, conversations_in(options["recording"]), [name], source)[:1]


def conversations_in(traces: Traces) -> list[model.Conversation]:
    return [each for one in sources_in(traces) for each in one.conversations]


def helpers_in(session: Session, name: str, options: ExploreOptions) -> list[Subject]:
    """Gives the other tools that may be called, to make data or to run between the rounds."""
    names = [helper for helper in names_in(options.get("helpers", ())) if helper != name]
    listed = listed_subjects(catalog(session.connection), "tool", names, {}) if names else []
    return [replace(subject, only_helps=True) for subject in listed]


def data_access(options: ExploreOptions, project: Project) -> DataAccess:
    probe = options.get("effects", ""), options.get("effects_command", "")
    if not any(probe):
        probe = project.server.effects or "", project.server.effects_command or ""
    return DataAccess(*probe, options.get("setup", project.setup))
