"""Makes a call go as a real client would. All of it follows from that client's profile."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from typing import Literal, TypeAlias

from inspector.answers.source import Answers, faults
from inspector.errors import InputError
from inspector.limits import Limits
from inspector.lines import counted
from inspector.protocol.capabilities import SWITCHES, declares, declaring, needed_by
from inspector.protocol.drafts import retry, with_edit
from inspector.protocol.model import AnswersEdit, Ask, Connection, Draft, Profile, RawEdit, Round, Server, now
from inspector.protocol.model.profiles import FieldKind
from inspector.protocol.reading import outcome, seconds
from inspector.protocol.revisions import LEGACY, MODERN, URL_REQUIRED
from inspector.protocol.summary import clip
from inspector.protocol.tasks import CANCEL, SWITCH, Task
from inspector.protocol.wire.jsontext import ABSENT, Json, JsonObject, as_list, as_object, spelled
from inspector.store.conversations import Conversations

How: TypeAlias = Literal[
    "shown", "unknown", "text", "empty-accept", "decline", "cancel", "no-roots", "error", "silence"
]

# What the client sends by itself. ABSENT becomes an error.
_UNSEEN: dict[How, Json] = {
    "decline": {"action": "decline"},
    "cancel": {"action": "cancel"},
    "no-roots": {"roots": []},
    "error": ABSENT,
}
_PLAIN_KINDS: tuple[FieldKind, ...] = ("string", "number", "integer", "boolean")


@dataclass(frozen=True)
class Note:
    """One thing that a profile did in a round, or that it does not know."""

    # `stopped`: the client gives the call up. `hidden`: it would not have offered the tool.
    effect: Literal["told", "changed", "refused", "stopped", "hidden", "unknown"]
    # The member of `Facts` that it follows from.
    fact: str
    sentence: str
    remedy: str = ""

    @property
    def text(self) -> str:
        return f"{self.sentence} {self.remedy}".strip()


@dataclass(frozen=True)
class Treatment:
    """What a client does with one ask, the fact that says so, and the form's fields that cause it."""

    how: How
    fact: str = "fields"
    fields: tuple[tuple[str, FieldKind], ...] = ()


def declared_by(server: Server) -> JsonObject:
    """Returns the capabilities to declare: the server's setting, else its profile's, else all of them."""
    known = server.profile.facts.capabilities if server.profile else None
    return next(choice for choice in (server.capabilities, known, declaring(SWITCHES)) if choice is not None)


def legacy_offered_by(profile: Profile | None) -> str | None:
    """Returns the revision that a client begins with, if it never tries `server/discover`."""
    return profile.facts.revision if profile and profile.facts.revision in LEGACY else None


def limits_of(profile: Profile | None, ours: Limits) -> Limits:
    """Returns our limits, with the time for a request cut to the client's if that is shorter."""
    theirs = (profile.facts.request_seconds, profile.facts.call_seconds) if profile else ()
    return replace(ours, request_seconds=min([ours.request_seconds, *filter(None, theirs)]))


def cannot_follow(connection: Connection, task: Task | None) -> bool:
    """Says whether this is a task that the client cannot poll, as it does not declare the extension."""
    return bool(connection.profile and task and not task.core) and not declares(
        connection.capabilities, SWITCH
    )


def field_kinds(ask: Ask) -> dict[str, FieldKind]:
    """Returns the kind of each field of a form. A form without fields gets one entry, of the kind `none`."""
    fields = ask.properties
    return {name: _kind_of(as_object(field)) for name, field in fields.items()} or {"": "none"}


def _kind_of(field: JsonObject) -> FieldKind:
    if field.get("type") == "array":
        return "multi-select" if {"enum", "anyOf"} & as_object(field.get("items")).keys() else "other"
    if field.get("type") == "string" and {"enum", "oneOf"} & field.keys():
        return "enum"
    return next((kind for kind in _PLAIN_KINDS if field.get("type") == kind), "other")


def _with_untitled_options(ask: Ask) -> tuple[tuple[str, FieldKind], ...]:
    def is_untitled(field: JsonObject) -> bool:
        options = (*as_list(field.get("oneOf")), *as_list(as_object(field.get("items")).get("anyOf")))
        return any(as_object(option).get("title") is None for option in options)

    fields = {name: as_object(field) for name, field in ask.properties.items()}
    return tuple((name, _kind_of(field)) for name, field in fields.items() if is_untitled(field))


def undeclared(connection: Connection, ask: Ask) -> str:
    """Names the capability that an ask needs and the connection lacks. It is empty if none is lacking."""
    lacking = (switch for switch in needed_by(ask) if not declares(connection.capabilities, switch))
    if ask.kind == "unknown":
        return clip(ask.method, 60) or "a request with no method"
    return next((SWITCHES[switch].lower().replace("url", "URL") for switch in lacking), "")


def treatment(profile: Profile, connection: Connection, ask: Ask) -> Treatment:
    """Returns what the client does with an ask."""
    facts = profile.facts
    if undeclared(connection, ask):
        lists_none = facts.empty_roots == "always" or (facts.empty_roots and connection.revision in LEGACY)
        if ask.kind == "roots" and lists_none:
            return Treatment("no-roots", "empty_roots")
        return Treatment(facts.undeclared or "error", "capabilities")
    if ask.kind == "url" and facts.needs_elicitation_id and "elicitationId" not in ask.params:
        return Treatment("error", "needs_elicitation_id")
    if ask.kind == "form" and facts.needs_option_titles and (untitled := _with_untitled_options(ask)):
        return Treatment("error", "needs_option_titles", untitled)
    if ask.kind in ("form", "url") and facts.forms:
        return Treatment(facts.forms, "forms")
    if ask.kind == "form":
        kinds, handling = field_kinds(ask).items(), facts.fields or {}
        worst_first: tuple[How, ...] = ("decline", "empty-accept", "text", "unknown")
        for how in worst_first:
            if found := tuple(pair for pair in kinds if handling.get(pair[1], "unknown") == how):
                return Treatment(how, fields=found)
    return Treatment("shown")


def as_sent(treated: Treatment, response: Json) -> Json:
    """Returns what reaches the server when a person gives this response in the client."""
    if treated.how in _UNSEEN:
        return _UNSEEN[treated.how]
    if as_object(response).get("action") != "accept":
        return response
    if treated.how == "empty-accept":
        return response | {"content": {}}
    content = as_object(response.get("content"))
    if treated.how != "text" or not content:
        return response
    typed = {name: _as_typed(content[name]) for name, _ in treated.fields if name in content}
    return response | {"content": content | typed}


def _as_typed(value: Json) -> str:
    return ", ".join(map(spelled, value)) if isinstance(value, list) else spelled(value)


def unseen_retry(profile: Profile, connection: Connection, round: Round) -> Draft | None:
    """Returns the next draft if the client shows none of this round's asks to a person, and else None."""
    asks = outcome(round).asks
    unseen = asks and all(treatment(profile, connection, ask).how in _UNSEEN for ask in asks)
    return retry(round, {}) if unseen else None


def as_drafted(profile: Profile, connection: Connection, draft: Draft) -> Draft:
    """Returns the draft as the client would send it. An answer that is wrong on purpose stays as it is."""
    if draft.parent is None or draft.edit(RawEdit):
        return draft
    kept = edit.keys if (edit := draft.edit(AnswersEdit)) else ()
    responses, invalid = dict(as_object(draft.responses)), []
    for ask in (ask for ask in outcome(draft.parent).asks if ask.key not in kept):
        meant = responses.get(ask.key, ABSENT)
        if (response := as_sent(treatment(profile, connection, ask), meant)) is ABSENT:
            responses.pop(ask.key, None)
        elif response != meant:
            responses[ask.key] = response
            invalid += [ask.key] if faults(ask, response) else []
    if responses == as_object(draft.responses):
        return draft
    # Invalid answers are noted, so that lint does not blame the server for their echo.
    draft = replace(draft, responses=responses)
    return with_edit(draft, AnswersEdit((*kept, *invalid))) if invalid else draft


def retries_in(path: Sequence[Round]) -> list[Round]:
    """Returns the rounds that ended in `input_required`.

    Only they count against a client's limit on retries.
    """
    return [round for round in path if (got := outcome(round)).waiting and not (got.once or got.by_error)]


def giving_up(
    profile: Profile, connection: Connection, path: Sequence[Round], at: datetime | None = None
) -> Note | None:
    """Returns why the client gives the call up after the last of these rounds, or None if it does not.

    `at` is the time at which it would go on.
    """
    if late := _out_of_time(profile, path, at or path[-1].frames[-1].at):
        return late
    got, who = outcome(path[-1]), profile.title
    if cannot_follow(connection, got.task):
        sentence = f"The server answered with a task, which {who} does not declare. It gives the call up."
        return Note("stopped", "capabilities", sentence, "Make a task only for a client that declares tasks.")
    if not got.waiting:
        return None
    if retries_in(path[-1:]) and (no_retry := _why_no_retry(profile, connection, path)):
        return no_retry
    most = profile.facts.max_url_retries
    if got.by_error and most is not None and sum(outcome(round).by_error for round in path) > most:
        times = counted(most, "time")
        sentence = f"{who} calls again at most {times} after error {URL_REQUIRED}, so it gives the call up."
        return Note("stopped", "max_url_retries", sentence, "List every URL in the first error.")
    for ask in got.asks:
        treated = treatment(profile, connection, ask)
        if treated.how == "silence" or (treated.how == "error" and not got.by_reply):
            ends = "It never answers, so the call hangs." if got.by_reply else "It gives the call up."
            note = refusal(who, connection, ask, treated)
            return replace(note, effect="stopped", sentence=f"{note.sentence} {ends}")
    return None


def refusal(who: str, connection: Connection, ask: Ask, treated: Treatment) -> Note:
    """Returns the note that says why the client, named `who`, refuses an ask."""
    if treated.fact == "needs_elicitation_id":
        sentence = (
            f"{who} refuses a URL that has no elicitationId, although {MODERN} has dropped that member."
        )
        return Note("refused", treated.fact, sentence, "Send an elicitationId with the URL all the same.")
    if treated.fact == "needs_option_titles":
        sentence = (
            f"{who} cannot read the form, as an option of “{clip(treated.fields[0][0], 40)}” has no title."
        )
        return Note(
            "refused", treated.fact, sentence, "Give each option a title, or list the values under enum."
        )
    sentence = f"The server asked for {undeclared(connection, ask)}, which {who} does not declare."
    remedy = "Read the client's capabilities first, and offer another way, such as an argument."
    return Note("refused", treated.fact, sentence, remedy)


def _why_no_retry(profile: Profile, connection: Connection, path: Sequence[Round]) -> Note | None:
    """Returns why the client does not retry after the last round's `input_required`, if it does not."""
    facts, who, got, retries = profile.facts, profile.title, outcome(path[-1]), retries_in(path)
    if connection.revision in LEGACY and not facts.retries_on_legacy:
        sentence = f"{who} is on {connection.revision} here, which has no input_required. It does not retry."
        return Note("stopped", "revision", sentence, "On that revision, ask with a request of the server's.")
    if got.state_only and facts.needs_input_requests and got.result.get("inputRequests") is None:
        sentence = f"{who} takes a result that has no inputRequests for the last one. It does not retry."
        return Note(
            "stopped", "needs_input_requests", sentence, "Send an empty inputRequests with the state."
        )
    idle = sum(outcome(retry).state_only for retry in retries)
    if got.state_only and facts.max_state_only is not None and idle > facts.max_state_only:
        most = f"at most {counted(facts.max_state_only, 'round')}" if facts.max_state_only else "no round"
        sentence = f"{who} retries {most} with state alone, so it gives the call up."
        return Note("stopped", "max_state_only", sentence, "Do the work in one request, with progress.")
    if facts.max_retries is not None and len(retries) > facts.max_retries:
        sentence = f"{who} answers at most {counted(facts.max_retries, 'round')}, so it gives the call up."
        return Note(
            "stopped", "max_retries", sentence, "Ask for more in each round, so that fewer are needed."
        )
    return None


def _out_of_time(profile: Profile, path: Sequence[Round], at: datetime) -> Note | None:
    facts, remedy = profile.facts, "Make the call quicker, or return early with something to ask about later."
    if facts.call_seconds and (at - path[0].frames[0].at).total_seconds() >= facts.call_seconds:
        sentence = f"{profile.title} gives a call up after {facts.call_seconds:g} s, typing included."
        return Note("stopped", "call_seconds", sentence, remedy)
    # The clock starts a moment before the first frame is stamped.
    slack = 0.1 if outcome(path[-1]).failure == "timeout" else 0
    if facts.request_seconds and seconds(path[-1]) + slack >= facts.request_seconds:
        sentence = f"{profile.title} gives a request up after {facts.request_seconds:g} s."
        return Note("stopped", "request_seconds", sentence, remedy)
    return None


# The Python SDK's pause between retries of state alone. A longer one would give the server more time than a
# real client does.
_CLIENTS_PAUSE_SECONDS = 0.25


class Acting:
    """Makes one run of rounds go as a client's would, by standing between the runner and its answers.

    On a connection with no profile it changes nothing.
    """

    def __init__(self, connection: Connection, stored: Conversations | None, first: Draft) -> None:
        self._connection, self._profile = connection, connection.profile
        self.longest_pause = _CLIENTS_PAUSE_SECONDS if self._profile else math.inf
        self._path: list[Round] = []
        if self._profile and first.parent and first.call.method != CANCEL:
            parent = first.parent
            self._path = list(stored.branch(parent.conversation_id, parent.id).rounds) if stored else [parent]
            if stop := giving_up(self._profile, connection, self._path, now()):
                raise InputError(f"Nothing was sent. {stop.sentence} To go on, act as no client.")

    def drafted(self, draft: Draft) -> Draft:
        return as_drafted(self._profile, self._connection, draft) if self._profile else draft

    async def following(self, waiting: Round, answers: Answers) -> Draft | None:
        """Returns the draft that answers a waiting round, or None if the client gives up or has no answer."""
        if self._profile is None:
            return await answers(waiting)
        self._path.append(waiting)
        if giving_up(self._profile, self._connection, self._path):
            return None
        return unseen_retry(self._profile, self._connection, waiting) or await answers(waiting)
