"""Puts a profile's facts into words, and says what the profile changed in each round."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

from inspector.client.profiles.conduct import (
    Note,
    Treatment,
    as_sent,
    giving_up,
    refusal,
    retries_in,
    treatment,
)
from inspector.lines import counted
from inspector.protocol.capabilities import declares
from inspector.protocol.catalog import catalog
from inspector.protocol.model import Ask, Connection, Conversation, FactSource, Profile, Round
from inspector.protocol.reading import outcome, seconds, sent
from inspector.protocol.revisions import MODERN, URL_REQUIRED
from inspector.protocol.summary import clip
from inspector.protocol.tasks import SWITCH
from inspector.protocol.wire.jsontext import ABSENT, Json, JsonObject, as_object

# A profile's facts

CAVEAT = "Each is a model of the client at that version, not the client itself."
_SWITCHES = {
    "elicitation.form": "forms",
    "elicitation.url": "URLs",
    "sampling": "sampling",
    "sampling.tools": "tools in sampling",
    "roots": "roots",
}
_KINDS = {"run": "run", "source": "source code", "docs": "docs", "report": "report"}
_HANDLING = {
    "shown": "shows",
    "text": "sends as a string",
    "empty-accept": "sends an empty accept for",
    "decline": "declines a form with",
}


class FactLine(NamedTuple):
    """One fact. It has no source when it is unknown."""

    label: str
    value: str
    source: FactSource | None


def caveat(profile: Profile) -> str:
    return f"This is a model of {profile.label}, not the client itself."


def capabilities_text(capabilities: JsonObject) -> str:
    declared = (word for switch, word in _SWITCHES.items() if declares(capabilities, switch))
    return ", ".join(declared) or "no kind of question"


def citation(source: FactSource) -> str:
    version = f"version {source.version}" if source.version else "version not given"
    return f"{_KINDS[source.kind]}: {source.where}, {version}, read {source.read}"


def basis(profile: Profile) -> str:
    """Returns "run" if this very version of the client was run, and "read" if its facts were only read."""
    was_run = any(source.kind == "run" and source.version == profile.version for source in profile.sources)
    return "run" if was_run else "read"


def _fields(handling: dict[str, str]) -> str:
    kinds = {how: [kind for kind in handling if handling[kind] == how] for how in _HANDLING}
    told = (f"{_HANDLING[how]} {', '.join(names)}" for how, names in kinds.items() if names)
    return "; ".join(told).replace("none", "a form without fields") or "unknown"


def _seconds(limit: float) -> str:
    return f"{limit:g} s" if limit else "none"


def _either(yes: str) -> Callable[[bool], str]:
    return lambda value: yes if value else "no"


# Each fact's label and wording, and whether it is listed even when it is unknown.
_FACTS: dict[str, tuple[str, Callable[[Any], str], bool]] = {
    "revision": ("revision", str, True),
    "legacy_revision": ("with an older server", str, False),
    "capabilities": ("declares", capabilities_text, True),
    "max_retries": ("rounds that it answers", str, True),
    "retries_seen": ("seen to answer", lambda count: counted(count, "round"), False),
    "max_state_only": ("retries of state alone", str, False),
    "needs_input_requests": ("needs inputRequests", _either("yes, or it does not retry"), False),
    "needs_elicitation_id": ("needs elicitationId", _either("yes, or it refuses a URL"), False),
    "needs_option_titles": ("needs a title on each option", _either("yes, or it refuses the form"), False),
    "retries_on_legacy": (f"retries input_required before {MODERN}", _either("yes"), False),
    "max_url_retries": (
        f"calls again after error {URL_REQUIRED}",
        lambda count: counted(count, "time"),
        False,
    ),
    "asks_for_tasks": ("asks for tasks", _either("yes, wherever a tool allows one"), False),
    "request_seconds": ("limit on a request", _seconds, True),
    "call_seconds": ("limit on a whole call", _seconds, False),
    "fields": ("fields", _fields, True),
    "forms": ("answers every form with", str, False),
    "unattended": ("with no person", str, True),
    "undeclared": ("an undeclared question gets", str, False),
    "empty_roots": (
        "lists no roots, undeclared",
        lambda when: "always" if when == "always" else f"before {MODERN}",
        False,
    ),
    "max_name_length": ("longest name", lambda length: counted(length, "character"), True),
    "long_names": ("longer names are", str, False),
    "schemas": ("tool schemas must fit", str, True),
}


def fact_text(profile: Profile, name: str) -> str:
    known = profile.facts.known
    if name in known:
        return _FACTS[name][1](known[name])
    has_no_rounds = name == "max_retries" and known.get("revision", MODERN) != MODERN
    return "no MRTR" if has_no_rounds else "unknown"


def fact_lines(profile: Profile) -> list[FactLine]:
    """Returns the facts to list for a profile: all that are known, and the main ones that are not."""
    return [
        FactLine(label, fact_text(profile, name), profile.source_of(name))
        for name, (label, _, always) in _FACTS.items()
        if always or name in profile.facts.known
    ]


# Notes on a round

# The shortest limit of any client that is known. An unknown limit is not mentioned for a quicker round.
_SLOW_SECONDS = 60
_OTHER_FIELDS = "Ask with strings, booleans and single choices, and convert them in the server."


def round_notes(conversation: Conversation, round: Round) -> list[Note]:
    """Returns what the profile that a round was sent with changed in it, and what it does not know."""
    connection = conversation.connection(round)
    if connection.profile is None or round.written:
        return []
    return list(notes_on(connection.profile, connection, conversation.path(round)))


def why_given_up(conversation: Conversation, round: Round) -> str:
    """Returns why the client leaves this round waiting, or an empty string if it does not."""
    notes = round_notes(conversation, round) if outcome(round).asks or outcome(round).waiting else []
    return next((note.text for note in notes if note.effect == "stopped"), "")


def notes_on(profile: Profile, connection: Connection, path: Sequence[Round]) -> Iterator[Note]:
    """Yields a profile's notes on the last of these rounds, which need not have been sent with it."""
    round, who = path[-1], profile.title
    if len(path) == 1:
        yield from _on_the_greeting(profile, connection)
        yield from _on_the_tool(profile, connection, round)
    else:
        for ask in outcome(path[-2]).asks:
            response = as_object(sent(round).responses).get(ask.key, ABSENT)
            yield from _on_an_answer(who, connection, ask, treatment(profile, connection, ask), response)
    if stop := giving_up(profile, connection, path):
        yield stop
    else:
        yield from _unknowns(profile, connection, path)


def _on_the_greeting(profile: Profile, connection: Connection) -> Iterator[Note]:
    facts, who = profile.facts, profile.title
    if facts.revision is None:
        yield Note("unknown", "revision", f"Which revision {who} speaks is not known.")
    elif facts.revision == connection.revision != MODERN:
        yield Note("told", "revision", f"{who} speaks {facts.revision}, which has no MRTR.")
    if facts.capabilities is None:
        yield Note("unknown", "capabilities", f"What {who} declares is not known.")
    elif facts.capabilities == connection.capabilities:
        yield Note("told", "capabilities", f"{who} declares {capabilities_text(facts.capabilities)}.")


def _on_the_tool(profile: Profile, connection: Connection, first: Round) -> Iterator[Note]:
    facts, who, call = profile.facts, profile.title, sent(first).call
    if call.method != "tools/call":
        return
    # The user names the server, and that name has at least one character.
    if facts.max_name_length and len(call.target) >= facts.max_name_length:
        limit = f"With the server's name, a tool's may have {facts.max_name_length} characters in {who}."
        if facts.long_names == "dropped":
            yield Note("hidden", "max_name_length", f"{limit} It drops this one.", "Shorten the tool's name.")
        elif facts.long_names == "shortened":
            yield Note("told", "max_name_length", f"{limit} Its model sees a shortened one.")
        else:
            yield Note("unknown", "long_names", f"{limit} What it does with this one is not known.")
    if facts.schemas and (tool := catalog(connection).entry_for(call)):
        from jsonschema import Draft7Validator  # Slow to load, and few profiles need it.

        if not Draft7Validator(Draft7Validator.META_SCHEMA).is_valid(tool.schema):
            sentence = f"{who} drops this tool, as its inputSchema is not valid in draft-07."
            yield Note("hidden", "schemas", sentence, "Keep to the JSON Schema that draft-07 also allows.")


def _on_an_answer(
    who: str, connection: Connection, ask: Ask, treated: Treatment, response: Json
) -> Iterator[Note]:
    if as_sent(treated, response) != response:
        return
    accepted = as_object(response).get("action") == "accept"
    content = as_object(as_object(response).get("content"))
    if treated.how == "error":
        note = refusal(who, connection, ask, treated)
        yield Note("refused", note.fact, f"{note.sentence} It replied with an error.", note.remedy)
    elif treated.how == "decline" and treated.fields:
        sentence = f"{who} cannot show {_named(treated)}, so a person can only decline or cancel the form."
        yield Note("refused", treated.fact, sentence, _OTHER_FIELDS)
    elif treated.how in ("decline", "cancel"):
        sentence = f"{who} showed the question to nobody, and sent {treated.how}."
        yield Note("refused", treated.fact, sentence, "Let an argument give the answer, and say so on a no.")
    elif treated.how == "no-roots":
        sentence = f"{who} does not declare roots, and sent an empty list."
        yield Note("changed", treated.fact, sentence, "Let an argument name the folder.")
    elif treated.how == "empty-accept" and accepted:
        sentence = f"{who} cannot show {_named(treated)}. It offers only yes or no, and a yes has no content."
        yield Note("changed", treated.fact, sentence, _OTHER_FIELDS)
    elif treated.how == "text" and any(name in content for name, _ in treated.fields):
        yield Note("changed", treated.fact, f"{who} sends a string for {_named(treated)}.", _OTHER_FIELDS)


def _unknowns(profile: Profile, connection: Connection, path: Sequence[Round]) -> Iterator[Note]:
    """Yields a note for each thing in the last round that the client is not known to handle."""
    facts, who, got, retries = profile.facts, profile.title, outcome(path[-1]), retries_in(path)
    first_unproved = len(retries) == (facts.retries_seen or 0) + 1 and path[-1] is retries[-1]
    if facts.max_retries is None and first_unproved:
        sentence = f"Whether {who} answers {counted(len(retries), 'round')} is not known."
        yield Note("unknown", "max_retries", sentence)
    makes_a_task = len(path) == 1 and got.task and got.task.core
    if makes_a_task and facts.asks_for_tasks is None and not declares(connection.capabilities, SWITCH):
        yield Note("unknown", "", f"Whether {who} asks for the task that this tool requires is not known.")
    if got.by_error and facts.max_url_retries is None:
        sentence = f"Whether {who} shows the URL of error {URL_REQUIRED} and calls again is not known."
        yield Note("unknown", "", sentence)
    for ask in got.asks:
        if (treated := treatment(profile, connection, ask)).how == "unknown":
            yield Note("unknown", "fields", f"Whether {who} shows {_named(treated)} is not known.")
    if facts.request_seconds is None and not facts.call_seconds and seconds(path[-1]) >= _SLOW_SECONDS:
        yield Note("unknown", "request_seconds", f"Whether {who} waits this long is not known.")


def _named(treated: Treatment) -> str:
    named = [
        "a form without fields" if kind == "none" else f"“{clip(name, 40)}” ({kind})"
        for name, kind in treated.fields
    ]
    return ", ".join(named[:3]) + (f" and {len(named) - 3} more" if named[3:] else "")
