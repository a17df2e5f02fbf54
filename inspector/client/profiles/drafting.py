"""Drafts a profile from what a real client did. It writes down only what the recording shows."""

import re
from collections.abc import Iterator, Sequence

from inspector.answers.source import faults
from inspector.client.profiles.conduct import field_kinds, retries_in
from inspector.errors import InputError
from inspector.protocol.model import Ask, Branch, Connection, Conversation, Facts, FactSource, Profile
from inspector.protocol.model.profiles import FieldHandling, FieldKind, profile_to_json
from inspector.protocol.reading import outcome, sent
from inspector.protocol.revisions import META_CLIENT, MODERN, REVISIONS
from inspector.protocol.summary import clip
from inspector.protocol.wire.jsontext import Json, JsonObject, as_object, as_text, dump

_HEADING = """\
# A draft, from what this client did in one recording. What is not here is unknown.
# A recording cannot show a limit that was not reached, nor whether a person saw a form that was declined.
"""


def drafted(conversations: Sequence[Conversation], where: str, client: str = "") -> Profile:
    """Returns a profile of the client in a recording. `client` picks one of several by its name."""
    branches = [
        branch
        for conversation in conversations
        for branch in conversation.branches()
        if _is_from_a_client(branch)
    ]
    names = sorted({branch.connection.client for branch in branches})
    if not names:
        raise InputError("This recording has no other client's traffic. Record some with mrtr proxy.")
    if (client and client not in names) or (not client and names[1:]):
        raise InputError(f"Say which client to learn: {clip(', '.join(names), 400)}.")
    branches = [branch for branch in branches if branch.connection.client == (client or names[0])]
    newest = max(branches, key=lambda branch: branch.leaf.frames[-1].at)
    greeting, revision = _initialize_params(newest), newest.connection.revision
    offered = greeting.get("protocolVersion", revision)
    probed = any(frame.message.get("method") == "server/discover" for frame in newest.connection.frames)
    fell_back = probed and revision != MODERN and offered in REVISIONS
    facts = Facts(
        revision=MODERN if probed else offered if offered in REVISIONS else None,
        legacy_revision=offered if fell_back and offered != MODERN else None,
        # A recording that began after the handshake does not show them.
        capabilities=newest.connection.capabilities if greeting or revision == MODERN else None,
        retries_seen=max(len(retries_in(branch.rounds[:-1])) for branch in branches) or None,
        fields=dict(pair for branch in branches for pair in _handling(branch)) or None,
    )
    info = as_object(greeting.get("clientInfo") or _meta(newest).get(META_CLIENT))
    title, version = as_text(info.get("name")) or newest.connection.client, as_text(info.get("version"))
    source = FactSource("run", where, newest.leaf.frames[-1].at.date().isoformat(), facts, version)
    return Profile(
        re.sub(r"[^a-z0-9]+", "-", title.lower()).strip("-") or "client", title, (source,), version
    )


def as_toml(profile: Profile) -> str:
    members = profile_to_json(profile)
    sources, _ = members.pop("sources"), members.pop("name")
    lines = list(_pairs(members))
    for source in sources:
        facts = source.pop("facts")
        lines += ["", "[[sources]]", *_pairs(source), "[sources.facts]", *_pairs(facts)]
    return _HEADING + "\n".join(lines) + "\n"


def _is_from_a_client(branch: Branch) -> bool:
    """Says whether another client sent every round of a branch, and the user sent none from the page."""
    connections: Iterator[Connection] = map(branch.conversation.connection, branch.rounds)
    return all(connection.client for connection in connections)


def _initialize_params(branch: Branch) -> JsonObject:
    messages = (frame.message for frame in branch.connection.frames)
    return next(
        (as_object(message.get("params")) for message in messages if message.get("method") == "initialize"),
        {},
    )


def _meta(branch: Branch) -> JsonObject:
    return as_object(as_object(branch.rounds[0].frames[0].message.get("params")).get("_meta"))


def _handling(branch: Branch) -> Iterator[tuple[FieldKind, FieldHandling]]:
    """Yields how the client handled each kind of field, as far as its accepted forms show."""
    for asking, answering in zip(branch.rounds, branch.rounds[1:], strict=False):
        for ask in (ask for ask in outcome(asking).asks if ask.kind == "form"):
            response = as_object(as_object(sent(answering).responses).get(ask.key))
            if response.get("action") == "accept":
                yield from _handling_of(ask, response)


def _handling_of(ask: Ask, response: JsonObject) -> Iterator[tuple[FieldKind, FieldHandling]]:
    kinds, content = field_kinds(ask), as_object(response.get("content"))
    fields = ask.properties
    # With several kinds in the form, any of them may be the cause.
    if not content and len(set(kinds.values())) == 1 and (not fields or faults(ask, response)):
        yield next(iter(kinds.values())), "empty-accept" if fields else "shown"
    for name in content.keys() & fields.keys():
        if isinstance(content[name], str) and kinds[name] not in ("string", "enum", "other"):
            yield kinds[name], "text"
        # A default may have been filled in unseen.
        elif content[name] != as_object(fields[name]).get("default"):
            yield kinds[name], "shown"


def _pairs(members: JsonObject) -> Iterator[str]:
    """Yields members as TOML's `key = value`. Nulls are left out, as TOML has none."""
    for key, value in members.items():
        if value is not None:
            yield f"{key if re.fullmatch(r'[A-Za-z0-9_-]+', key) else _toml(key)} = {_toml(value)}"


def _toml(value: Json) -> str:
    if isinstance(value, dict):
        return f"{{ {', '.join(_pairs(value))} }}" if value else "{}"
    if isinstance(value, list):
        return f"[{', '.join(_toml(item) for item in value if item is not None)}]"
    if isinstance(value, str):
        return dump(value.encode(errors="replace").decode()).replace("\x7f", "\\u007f")
    return dump(value)
