"""Works out what a check will call, so that the user can agree to it first."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from difflib import get_close_matches
from pathlib import Path
from typing import Any

from inspector.answers.source import AnswerSource
from inspector.answers.varying.shapes import may_vary
from inspector.answers.varying.wording import words_of
from inspector.app.calling import entries_of, why_unlisted
from inspector.app.project import Project
from inspector.check.clients.running import ChosenClients
from inspector.check.plan import BUDGET, Plan, Subject, best_branch, flaws
from inspector.check.report import EVERY_PATH, Command
from inspector.check.tries import TRIES
from inspector.client.changes.probes import named_probe
from inspector.client.configs.resolving import resolve
from inspector.client.profiles.files import ALL, Profiles
from inspector.client.session import Session
from inspector.client.transports.addresses import checked_url
from inspector.errors import InputError, Setting
from inspector.protocol.catalog import Catalog, Entry, Kind, catalog
from inspector.protocol.model import Branch, Call, Conversation, Headers, Profile, Server
from inspector.protocol.reading import call_of, sent
from inspector.protocol.revisions import CALL_METHODS
from inspector.protocol.summary import reply_text
from inspector.protocol.wire.headers import overlay
from inspector.protocol.wire.jsontext import JsonObject, as_object, dump, is_number
from inspector.replay.links import in_order_made, links_of
from inspector.store.servers import Servers

MOST_WORKERS = 32
_LONGEST_LIFETIME = 3600
_OTHER_USER = "Give another user's header, or save this URL a second time and sign in there."


@dataclass(frozen=True)
class DataAccess:
    """How the server's data is read and reset. The commands are the user's own: none comes from a trace."""

    # A tool's name or a resource's URI.
    effects: str = ""
    effects_command: str = ""
    setup: str = ""

    def __post_init__(self) -> None:
        if self.effects and self.effects_command:
            raise InputError("Name one probe for effects: a tool or a resource, or else a command.")


@dataclass(frozen=True)
class CheckSettings:
    """How the subjects are checked."""

    command: Command = "check"
    answers: AnswerSource = field(default_factory=lambda: AnswerSource(examples=True))
    # The most runs of each.
    budget: int = BUDGET
    seed: int = 0
    workers: int = 1
    data: DataAccess = field(default_factory=DataAccess)
    # The URL of a second instance.
    second: str | None = None
    # A second identity: these headers, on top of a saved server with the same URL or of the server itself.
    identity_headers: Headers = ()
    identity_server: Server | None = None
    # The lifetime of the state, in seconds.
    lifetime: float | None = None
    # Whether the server's read-only tools and resources may be called.
    reads: bool = True
    # The user's traces, whose edges are marked. None for no comparison.
    covered_by: Sequence[Conversation] | None = None
    # The names of the only tries to make, and of those to leave out.
    tries: Sequence[str] = ()
    skipped_tries: Sequence[str] = ()
    # It gives each tool's arguments and answers, the tools to leave out, and the accepted findings.
    project: Project = field(default_factory=Project)

    def __post_init__(self) -> None:
        if self.lifetime is not None and not (
            is_number(self.lifetime) and 0 < self.lifetime <= _LONGEST_LIFETIME
        ):
            raise InputError(
                f"The state's lifetime must be above 0, and at most {_LONGEST_LIFETIME:,} seconds."
            )
        if not (isinstance(self.budget, int) and self.budget >= 1):
            raise InputError("The budget must be a whole number, and at least 1.")
        known = [*TRIES, EVERY_PATH]
        for name in (name for name in (*self.tries, *self.skipped_tries) if name not in known):
            (nearest,) = get_close_matches(str(name), known, 1, 0)
            raise InputError(f"There is no try “{name}”. Did you mean “{nearest}”?")
        if not isinstance(self.seed, int):
            raise InputError("The seed must be a whole number.")
        if not (isinstance(self.workers, int) and 1 <= self.workers <= MOST_WORKERS):
            raise InputError(Setting.WORKERS, f" takes a whole number from 1 to {MOST_WORKERS}.")
        if self.workers > 1 and self.data != DataAccess():
            why = "runs in parallel would change each other's data"
            raise InputError(Setting.WORKERS, f" cannot go with a probe or a setup command: {why}.")


def project_settings(project: Project, saved: Servers, **overrides: Any) -> CheckSettings:
    """Gives the project's settings. The members of `CheckSettings` in `overrides` win over them."""
    server = project.server
    members: dict[str, Any] = {
        "budget": project.budget,
        "seed": project.seed,
        "workers": project.workers,
        "data": DataAccess(server.effects or "", server.effects_command or "", project.setup),
        "tries": project.tries,
        "skipped_tries": project.skipped_tries,
    }
    if "tries" in overrides:
        members["skipped_tries"] = [name for name in project.skipped_tries if name not in overrides["tries"]]
    if overrides.get("command", "check") == "check":
        members |= {"second": project.filled(project.second), "lifetime": project.lifetime}
        if not overrides.keys() & {"identity_headers", "identity_server"}:
            members["identity_headers"] = tuple(project.filled(dict(project.identity_headers)).items())
            members["identity_server"] = project.identity_server and saved.named(project.identity_server)
    given = {name: value for name, value in members.items() if value is not None}
    return CheckSettings(**given | overrides, project=project)


def plan_for(session: Session, subjects: Sequence[Subject], settings: CheckSettings) -> Plan:
    """Works out a check. It sends nothing."""
    traces, project = settings.covered_by, settings.project
    return Plan(
        [with_values_of(project, subject, settings.answers) for subject in subjects],
        settings.command,
        settings.answers,
        settings.budget,
        settings.seed,
        settings.workers,
        None if settings.second is None else _second_instance(session.server, settings.second),
        _second_identity(session.server, settings.identity_headers, settings.identity_server),
        settings.lifetime or 0,
        named_probe(settings.data.effects, settings.data.effects_command, catalog(session.connection)),
        settings.data.setup,
        settings.reads,
        None if traces is None else tuple(branch for trace in traces for branch in trace.branches()),
        frozenset(settings.tries) or None,
        frozenset(settings.skipped_tries),
        project.accepted,
        frozenset(project.skipped_tools),
    )


def with_values_of(project: Project, subject: Subject, answers: AnswerSource) -> Subject:
    """Puts the project's arguments and answers under those that the user gave. A recording keeps its own."""
    if subject.recording:
        return subject
    call, tool = subject.call, subject.call.target if subject.call.method == "tools/call" else ""
    if arguments := project.arguments(tool):
        call = Call(call.method, call.params | {"arguments": arguments | as_object(call.arguments)})
    return replace(subject, call=call, answers=answers.over(project.given(tool)))


def listed_subjects(
    offered: Catalog,
    kind: Kind,
    names: Sequence[str],
    arguments: Mapping[str, JsonObject],
    project: Project | None = None,
) -> list[Subject]:
    """Gives those of these names, or all of that kind that the project does not leave out.

    `arguments` are by name.
    """
    entries = [_listed(offered, kind, name) for name in dict.fromkeys(names)] or entries_of(offered, kind)
    if project and entries and kind == "tool" and not names:
        # A mistyped name would get the very tool called that was to be left out.
        for name in (*project.skipped_tools, *project.tools) if project.is_own_server else ():
            if unlisted := why_unlisted(offered, kind, name):
                raise InputError(f"{project.name}: ", *unlisted)
        if not (entries := [entry for entry in entries if entry.name not in project.skipped_tools]):
            raise InputError(f"{project.name} leaves out every tool, so there is nothing to check.")
    if not entries:
        raise InputError(f"The server lists no {kind}, so there is nothing to check.{_failures(offered)}")
    for name in arguments.keys() - {entry.name for entry in entries}:
        _listed(offered, kind, name)
        raise InputError(f"Arguments are given for “{name}”, which is not among those to call.")
    return [Subject.of(entry, arguments.get(entry.name, {})) for entry in entries]


def recorded_subjects(
    session: Session, recordings: Sequence[Conversation], names: Sequence[str], answers: AnswerSource
) -> list[Subject]:
    """Gives the best branch for each thing that was called, or for those of these names."""
    best: dict[tuple[str, str], Subject] = {}
    for branch in sorted((branch for recording in recordings for branch in recording.branches()), key=flaws):
        call = call_of(branch.conversation, branch.rounds[0])
        if call.method in CALL_METHODS:
            best.setdefault(
                (call.method, call.target), Subject(call, branch, earlier_calls(branch, recordings))
            )
    targets = [target for _, target in best]
    if not targets:
        raise InputError("The recording calls no tool, prompt or resource.")
    for name in names:
        if name not in targets:
            raise InputError(f"The recording has no call of “{name}”. It has: {', '.join(targets)}.")
    answers.begin(session.connection, session.restore)
    answers.expect(subject.recording for subject in best.values() if subject.recording)
    return [
        replace(subject, call=_callable(catalog(session.connection), subject.call, answers))
        for subject in best.values()
        if subject.call.target in names or not names
    ]


def chosen_clients(
    names: Sequence[str], data_folder: Path | None, acting_as: Profile | None
) -> ChosenClients:
    """Gives the clients for a table. `all` stands for every profile, and names none."""
    known = Profiles(data_folder)
    if acting_as and names:
        raise InputError(
            f"The table of clients needs a good run of the inspector's own, not one as {acting_as.title}. "
            "Act as no client."
        )
    return ChosenClients(
        known.several(names), frozenset(known.named(name).name for name in names if name != ALL)
    )


def earlier_calls(branch: Branch, recordings: Sequence[Conversation]) -> tuple[Conversation, ...]:
    """Gives the calls before this one, if it uses a value that one of them gave."""
    ordered = in_order_made(recordings)
    earlier = ordered[: ordered.index(branch.conversation)]
    sent_values = [
        [sent(round).call.arguments or None, sent(round).responses or None] for round in branch.rounds
    ]
    used = {word for word in words_of(dump(sent_values)) if len(word) >= 6 or may_vary(word)}
    for call in earlier:
        last = best_branch(call)
        own = words_of(
            dump([[sent(r).call.arguments or None, sent(r).responses or None] for r in last.rounds])
        )
        if links_of(call).keys() & links_of(branch.conversation).keys() or used & {
            *words_of(reply_text(last.leaf))
        } - {*own}:
            return tuple(earlier)
    return ()


def _second_instance(first: Server, url: str) -> Server:
    checked_url(url)
    if first.command:
        raise InputError(Setting.SECOND, " is for a URL. For a command, a second process is started anyway.")
    return first.at(url)


def _second_identity(first: Server, headers: Headers, saved: Server | None) -> Server | None:
    """`first` is as its session has it. The headers go on top of the saved server's, or else of its own."""
    if not (headers or saved):
        return None
    if first.command:
        raise InputError("A second identity is for a URL: a command has no identities.")
    base = resolve(saved) if saved else first
    # Elsewhere, a refusal would say nothing about identities.
    if base.url != first.url:
        raise InputError(f"“{base.name}” has another address. {_OTHER_USER}")
    second = replace(
        base.signed_in_by(first.live.bearers),
        headers=overlay(base.headers, dict(headers)),
        capabilities=first.capabilities,
        protocol=first.protocol,
    )
    ours, theirs = ({name.lower(): value for name, value in each.headers} for each in (first, second))
    if second.account == first.account and ours == theirs:
        raise InputError(f"The second identity is the same as the first. {_OTHER_USER}")
    return second


def _failures(offered: Catalog) -> str:
    return "".join(f" {problem.sentence}" for problem in offered.problems)


def _listed(offered: Catalog, kind: Kind, name: str) -> Entry:
    if unlisted := why_unlisted(offered, kind, name):
        raise InputError(*unlisted, _failures(offered))
    return next(entry for entry in entries_of(offered, kind) if entry.name == name)


def _callable(offered: Catalog, recorded: Call, answers: AnswerSource) -> Call:
    call = answers.call(recorded)
    if labels := answers.redacted_in(call.params):
        needs = (
            f"The recorded arguments of “{call.target}” are redacted. Give a value for: {', '.join(labels)}."
        )
        raise InputError(f"{needs} Use ", Setting.FIELDS, ".")
    if call.method != "resources/read":
        _listed(offered, "tool" if call.method == "tools/call" else "prompt", call.target)
    return call
