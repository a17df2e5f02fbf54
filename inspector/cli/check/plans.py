"""What `mrtr check` will call, and the user's consent to it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from difflib import get_close_matches

from inspector.check.check import BUDGET, Plan, other_tool_for
from inspector.check.identity import second_identity
from inspector.cli import prompts
from inspector.cli.choosing import CommandChoices
from inspector.cli.terminal import Part, note
from inspector.client.session import Session
from inspector.errors import InputError
from inspector.protocol.catalog import Catalog, Entry, Kind, catalog
from inspector.protocol.model import Branch, Call, Conversation, Headers, Server
from inspector.protocol.reading import call_of, outcome, sent
from inspector.protocol.summary import clip
from inspector.protocol.wire.jsontext import JsonObject, as_list, as_object, dump
from inspector.schema.examples import example
from inspector.secrets.marks import marks_in


@dataclass(frozen=True)
class Wanted:
    """With neither names nor recordings, everything of that kind."""

    names: Sequence[str]
    kind: Kind
    arguments: JsonObject | None
    recordings: Sequence[Conversation]
    second: str | None
    budget: int | None
    identity_headers: Headers
    identity_server: str | None


def plans_for(wanted: Wanted, session: Session, choices: CommandChoices, saved: Server | None) -> list[Plan]:
    """`saved` is the server that `identity_server` names."""
    identity = second_identity(session.server, wanted.identity_headers, saved)
    offered = catalog(session.connection)
    calls: list[tuple[Call, Branch | None]]
    if wanted.recordings:
        calls = [
            (_recorded_call(each, session, choices), each)
            for each in _good_branches(wanted.recordings, wanted.names)
        ]
    else:
        calls = [(_call(entry, wanted.arguments), None) for entry in _entries(offered, wanted)]
    tools = [call.target for call, _ in calls if call.method == "tools/call"]
    second = session.server.at(wanted.second) if wanted.second else None
    plans = []
    for call, recording in calls:
        other = other_tool_for(call, offered, tools) if call.method == "tools/call" else None
        plan = Plan(call, recording, choices, other, second, wanted.budget or BUDGET, identity)
        # The live server may ask more than the recorded one did, and the number that is shown must hold.
        plans.append(plan if wanted.budget else replace(plan, budget=plan.runs))
    return plans


def ask_consent(plans: Sequence[Plan], offered: Catalog, given: bool) -> None:
    total = sum(plan.budget for plan in plans)
    note((f"This check makes real calls: at most {total} run{'s' * (total != 1)}.", "strong"))
    for plan in plans:
        arguments = as_object(plan.call.arguments)
        shown = f" with {clip(', '.join(arguments), 60)}" if arguments else ""
        note(f"  {clip(plan.call.target, 80)}{shown}: at most {plan.budget}; ", _hint(plan.call, offered))
    for other in {plan.other_tool.name: plan.other_tool for plan in plans if plan.other_tool}.values():
        also = f"  State is also sent to the tool {clip(other.name, 80)}: "
        note(also, _hint(other.call({}), offered))
    if plans[0].second:
        note(f"  Retries also go to {plans[0].second.url}, with the same headers.")
    if plans[0].identity:
        note("  Some of the runs are made as the second identity.")
    if given:
        return
    if not prompts.possible():
        raise InputError("Nothing was called. To agree to these calls, add --yes.")
    if not _agrees():
        raise InputError("Nothing was called, as you did not agree.")


def _agrees() -> bool:
    try:
        return prompts.read_line("Go ahead? [y/N] ").strip().lower() in ("y", "yes")
    except EOFError:
        return False


def _hint(call: Call, offered: Catalog) -> Part:
    if call.method != "tools/call":
        return "a prompt" if call.method == "prompts/get" else "a resource"
    entry = offered.entry_for(call)
    hints = as_object(entry.definition.get("annotations")) if entry else {}
    if hints.get("readOnlyHint") is True:
        return "marked read-only"
    if hints.get("destructiveHint") is False:
        return "marked as changing things, but not destructive", "ask"
    if hints.get("destructiveHint") is True:
        return "marked DESTRUCTIVE", "bad"
    return "may be DESTRUCTIVE, as no hint says otherwise", "bad"


def _entries(offered: Catalog, wanted: Wanted) -> list[Entry]:
    if wanted.names:
        return [_named(offered, wanted.kind, name) for name in dict.fromkeys(wanted.names)]
    if listed := _listed(offered, wanted.kind):
        return listed
    raise InputError(f"The server lists no {wanted.kind}, so there is nothing to check.{_failures(offered)}")


def _listed(offered: Catalog, kind: Kind) -> list[Entry]:
    return offered.of_kind(kind) + (offered.of_kind("template") if kind == "resource" else [])


def _failures(offered: Catalog) -> str:
    return "".join(f" {problem.sentence}" for problem in offered.problems)


def _named(offered: Catalog, kind: Kind, name: str) -> Entry:
    listed = {entry.name: entry for entry in _listed(offered, kind)}
    if name in listed:
        return listed[name]
    flags: dict[Kind, str] = {"tool": "use neither --prompt nor --resource", "prompt": "use --prompt"}
    hints = [
        f"For the {entry.kind}, {flags.get(entry.kind, 'use --resource')}."
        for entry in offered.entries
        if entry.name == name
    ]
    hints += [f"Did you mean “{each}”?" for each in get_close_matches(name, listed, 1)]
    hints.append("“mrtr list” shows what it has.")
    raise InputError(f"The server lists no {kind} “{name}”. {hints[0]}{_failures(offered)}")


def _call(entry: Entry, arguments: JsonObject | None) -> Call:
    required = as_list(entry.schema.get("required"))
    if arguments is None:
        made_up = as_object(example(entry.schema))
        # Only `required` at the top is plain; under a reference or a combination, all are kept.
        plain = not entry.schema.keys() & {"$ref", "allOf", "anyOf", "oneOf"}
        return entry.call({name: value for name, value in made_up.items() if name in required or not plain})
    if entry.kind == "resource" and arguments:
        raise InputError("A resource takes --args only when NAME is a template.")
    if entry.kind == "template" and not set(required) <= set(arguments) <= set(entry.schema["properties"]):
        raise InputError(f"This template needs --args with: {', '.join(entry.schema['properties'])}.")
    return entry.call(arguments)


def _good_branches(recordings: Sequence[Conversation], names: Sequence[str]) -> list[Branch]:
    """The best branch for each thing that was called."""
    best: dict[tuple[str, str], Branch] = {}
    for branch in sorted((each for one in recordings for each in one.branches()), key=_flaws):
        call = call_of(branch.conversation, branch.rounds[0])
        if call.method in ("tools/call", "prompts/get", "resources/read"):
            best.setdefault((call.method, call.target), branch)
    targets = [target for _, target in best]
    if not targets:
        raise InputError("The recording calls no tool, prompt or resource.")
    for name in names:
        if name not in targets:
            raise InputError(f"The recording has no call of “{name}”. It has: {', '.join(targets)}.")
    return [branch for (_, target), branch in best.items() if target in names or not names]


def _flaws(branch: Branch) -> tuple[bool, bool, bool]:
    got = outcome(branch.leaf)
    answers = (each for round in branch.rounds for each in as_object(sent(round).responses).values())
    return (
        got.status != "complete" or got.tool_failed,
        any(round.edits for round in branch.rounds),
        any(as_object(each).get("action") in ("decline", "cancel") for each in answers),
    )


def _recorded_call(branch: Branch, session: Session, choices: CommandChoices) -> Call:
    choices.begin_branch(session)
    call = choices.call(call_of(branch.conversation, branch.rounds[0]))
    if redacted := marks_in(session.restore(dump(call.params))):
        flags = " ".join(f"--set {name}=VALUE" for name in redacted)
        raise InputError(f"The recorded arguments of “{call.target}” are redacted. Use {flags}")
    if call.method != "resources/read":
        _named(catalog(session.connection), "tool" if call.method == "tools/call" else "prompt", call.target)
    return call
