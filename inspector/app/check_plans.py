"""Works out what a check will call, so that the user can agree to it first."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace

from inspector.answers.source import AnswerSource
from inspector.app.calling import entries_of, first_call, why_unlisted
from inspector.app.probing import DataAccess
from inspector.check.identity import second_identity
from inspector.check.plan import BUDGET, Plan, other_tool_for
from inspector.client.session import Session
from inspector.client.transports.addresses import checked_url
from inspector.errors import InputError, Setting, Words
from inspector.protocol.catalog import Catalog, Entry, Kind, catalog
from inspector.protocol.model import Branch, Call, Conversation, Headers, Server
from inspector.protocol.reading import call_of, outcome, sent
from inspector.protocol.revisions import CALL_METHODS
from inspector.protocol.wire.jsontext import ABSENT, JsonObject, as_object, is_number
from inspector.schema.examples import valid_example

_LONGEST_LIFETIME = 3600


@dataclass(frozen=True)
class Subject:
    """One call to check, with the branch whose answers make its good run, if there is one."""

    call: Call
    recording: Branch | None = None


@dataclass(frozen=True)
class CheckSettings:
    """How the subjects are checked."""

    answers: AnswerSource = field(default_factory=lambda: AnswerSource(examples=True))
    # The most runs of each. None allows those that a recording calls for, or else BUDGET.
    budget: int | None = None
    # The URL of a second instance.
    second: str | None = None
    # A second identity: these headers, on top of a saved server with the same URL or of the server itself.
    identity_headers: Headers = ()
    identity_server: Server | None = None
    calls_other_tool: bool = True
    data: DataAccess = field(default_factory=DataAccess)
    # Of the state, in seconds.
    lifetime: float | None = None

    def __post_init__(self) -> None:
        if self.lifetime is not None and not (
            is_number(self.lifetime) and 0 < self.lifetime <= _LONGEST_LIFETIME
        ):
            raise InputError(
                f"The state's lifetime must be above 0, and at most {_LONGEST_LIFETIME:,} seconds."
            )
        if self.budget is not None and not (isinstance(self.budget, int) and self.budget >= 1):
            raise InputError("The budget must be a whole number, and at least 1.")


def listed_subjects(
    offered: Catalog,
    kind: Kind,
    names: Sequence[str],
    arguments: Mapping[str, JsonObject],
    left_out: Callable[[Words], None] | None = None,
) -> list[Subject]:
    """Without names, everything of that kind. `arguments` are by name; the rest get examples.

    `left_out` is told of each that has no valid example. For one that was named, that is an error.
    """
    entries = [_listed(offered, kind, name) for name in dict.fromkeys(names)] or entries_of(offered, kind)
    if not entries:
        raise InputError(f"The server lists no {kind}, so there is nothing to check.{_failures(offered)}")
    for name in arguments.keys() - {entry.name for entry in entries}:
        _listed(offered, kind, name)
        raise InputError(f"Arguments are given for “{name}”, which is not among those to call.")
    subjects, lacking = [], []
    for entry in entries:
        if entry.name in arguments:
            subjects.append(Subject(first_call(offered, kind, entry.name, arguments[entry.name])))
        elif (example := valid_example(entry.schema, only_required=True)) is not ABSENT:
            subjects.append(Subject(entry.call(as_object(example))))
        else:
            cause = f"No example fits the schema of “{entry.name}”, so it is not called. Check it with "
            lacking.append((cause, Setting.ARGUMENTS, "."))
    for words in lacking:
        if names or not (left_out and subjects):
            raise InputError(*words)
        left_out(words)
    return subjects


def recorded_subjects(
    session: Session, recordings: Sequence[Conversation], names: Sequence[str], answers: AnswerSource
) -> list[Subject]:
    """The best branch for each thing that was called, or for those of these names."""
    best: dict[tuple[str, str], Subject] = {}
    for branch in sorted((each for one in recordings for each in one.branches()), key=_flaws):
        call = call_of(branch.conversation, branch.rounds[0])
        if call.method in CALL_METHODS:
            best.setdefault((call.method, call.target), Subject(call, branch))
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


def plans_for(session: Session, subjects: Sequence[Subject], settings: CheckSettings) -> list[Plan]:
    """Sends nothing. Each plan's budget is the most runs that it will make."""
    identity = second_identity(session.server, settings.identity_headers, settings.identity_server)
    second = None if settings.second is None else second_instance(session.server, settings.second)
    offered, plans = catalog(session.connection), list[Plan]()
    tools = [subject.call.target for subject in subjects if subject.call.method == "tools/call"]
    probe = settings.data.probe(offered)
    for subject in subjects:
        plan = Plan(
            subject.call,
            subject.recording,
            settings.answers,
            other_tool_for(subject.call, offered, tools) if settings.calls_other_tool else None,
            second,
            settings.budget or BUDGET,
            identity,
            lints_lists=not plans,
            probe=probe,
            setup=settings.data.setup,
            lifetime=settings.lifetime or 0,
        )
        # The live server may ask more than the recorded one did, and the number that is shown must hold.
        plans.append(plan if settings.budget else replace(plan, budget=plan.runs))
    return plans


def second_instance(first: Server, url: str) -> Server:
    checked_url(url)
    if first.command:
        raise InputError(Setting.SECOND, " is for a URL. For a command, a second process is started anyway.")
    return first.at(url)


def _failures(offered: Catalog) -> str:
    return "".join(f" {problem.sentence}" for problem in offered.problems)


def _listed(offered: Catalog, kind: Kind, name: str) -> Entry:
    if unlisted := why_unlisted(offered, kind, name):
        raise InputError(*unlisted, _failures(offered))
    return next(entry for entry in entries_of(offered, kind) if entry.name == name)


def _flaws(branch: Branch) -> tuple[bool, bool, bool]:
    got = outcome(branch.leaf)
    responses = (each for round in branch.rounds for each in as_object(sent(round).responses).values())
    return (
        got.status != "complete" or got.tool_failed,
        any(round.edits for round in branch.rounds),
        any(as_object(response).get("action") in ("decline", "cancel") for response in responses),
    )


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
