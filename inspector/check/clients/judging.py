"""Decides a cell, from a client's profile, a branch that went its way, and the good run."""

from collections.abc import Sequence
from dataclasses import replace

from inspector.answers.varying.wording import words_of
from inspector.check.baseline import ends_alike
from inspector.check.clients.cells import Cell, ClientStatus
from inspector.check.runs import recorded_run
from inspector.check.tries.clients import compatibility
from inspector.client.profiles.conduct import Note, field_kinds, undeclared
from inspector.client.profiles.notes import notes_on
from inspector.client.profiles.wording import citation
from inspector.protocol.crashes import crashed
from inspector.protocol.model import Ask, Branch, Profile
from inspector.protocol.reading import outcome
from inspector.protocol.summary import clip, reply_text

_ANOTHER_WAY = "Offer another way, such as an argument, and say so in the result."


def cell(
    profile: Profile, status: ClientStatus, why: Note, evidence: str = "", also: Sequence[str] = ()
) -> Cell:
    facts = tuple(dict.fromkeys(filter(None, (why.fact, *also))))
    sources = tuple(dict.fromkeys(citation(each) for each in map(profile.source_of, facts) if each))
    return Cell(profile.name, profile.label, status, why.sentence, why.remedy, evidence, facts, sources)


def notes_along(profile: Profile, branch: Branch) -> list[tuple[int, Note]]:
    """Each with its round's number."""
    paths = (branch.rounds[:number] for number in range(1, len(branch.rounds) + 1))
    return [(len(path), note) for path in paths for note in notes_on(profile, branch.connection, path)]


def judge(profile: Profile, branch: Branch, good: Branch) -> Cell:
    notes = [note for _, note in notes_along(profile, branch)]
    status, why = _verdict(profile, branch, good, notes)
    relied_on = _relied_on(profile, branch) if status in ("works", "degraded") else ()
    return replace(cell(profile, status, why, branch.leaf.id, relied_on), ending=_ending(branch))


def _verdict(profile: Profile, branch: Branch, good: Branch, notes: list[Note]) -> tuple[ClientStatus, Note]:
    def first(*effects: str) -> Note | None:
        return next((note for note in notes if note.effect in effects), None)

    got, altered = outcome(branch.leaf), first("changed", "refused")
    if stop := first("hidden", "stopped"):
        # An answer that never arrives also uses the rounds up.
        return "fails", altered if altered and stop.fact == "max_retries" else stop
    if got.lost and not got.crash:
        return "unknown", Note("unknown", "", "The run did not end.")
    cause = altered or _difference(profile, branch, good)
    finished = finishes(branch, good)
    as_good = finished and ends_alike(recorded_run(branch), recorded_run(good))
    guides = (
        got.status == "complete"
        and compatibility(branch, good, bool(_asks(good)) and not as_good) == "guidance"
    )
    guides |= got.tool_failed and not crashed(branch.leaf) and _names_a_field(branch, good)
    declined = any(note.effect == "refused" and note.fact in ("forms", "fields") for note in notes)
    if not (guides or as_good) and (declined or not finished):
        return "fails", cause
    if doubt := first("unknown"):
        advice = "Record the client with mrtr proxy, and draft a profile with mrtr clients learn."
        return "unknown", Note("unknown", doubt.fact, doubt.sentence, advice)
    if guides or altered or not _asked(good) <= _asked(branch):
        return "degraded", cause
    how = "It gets as far as the URL" if _at_url(branch) else "It gets to the end"
    return "works", Note("told", "", f"{how}, on {branch.connection.revision}.")


def _names_a_field(branch: Branch, good: Branch) -> bool:
    """Whether the reply names something that the good run was asked for, and so tells how to give it."""
    fields = {name for round in good.rounds for ask in outcome(round).asks for name in ask.properties}
    return bool(fields & set(words_of(reply_text(branch.leaf))))


def finishes(branch: Branch, good: Branch) -> bool:
    got = outcome(branch.leaf)
    return (_at_url(branch) and _at_url(good)) or (got.status == "complete" and not got.tool_failed)


def _difference(profile: Profile, branch: Branch, good: Branch) -> Note:
    """What the server saw of this client that it did not see in the good run."""
    for ask in _asks(good):
        if lacking := undeclared(branch.connection, ask):
            return Note("told", "capabilities", f"{profile.title} does not declare {lacking}.", _ANOTHER_WAY)
    if (revision := branch.connection.revision) != good.connection.revision:
        remedy = "Make the tool work without MRTR too: with requests of the server's own, or arguments."
        return Note(
            "told", "revision", f"{profile.title} speaks {revision}, where the call goes another way.", remedy
        )
    return Note("told", "capabilities", f"{profile.title} declares less than the inspector.", _ANOTHER_WAY)


def _ending(branch: Branch) -> str:
    got = outcome(branch.leaf)
    did = "The server still asked" if got.asks else "The call ended"
    return "" if got.state_only else f"{did}: “{clip(reply_text(branch.leaf), 160)}”"


def _relied_on(profile: Profile, branch: Branch) -> list[str]:
    retried = any(outcome(each).waiting and not outcome(each).once for each in branch.rounds)
    used = {
        "revision": True,
        "capabilities": True,
        "max_retries": retried,
        "retries_seen": retried,
        "fields": any(ask.kind == "form" for ask in _asks(branch)),
    }
    return [fact for fact, is_used in used.items() if is_used and fact in profile.facts.known]


def _at_url(branch: Branch) -> bool:
    return any(ask.kind == "url" for ask in outcome(branch.leaf).asks)


def _asks(branch: Branch) -> list[Ask]:
    return [ask for round in branch.rounds for ask in outcome(round).asks]


def _asked(branch: Branch) -> set[tuple[str, str]]:
    """Keys, wording and the split into rounds differ between revisions."""
    return {(ask.kind, name) for ask in _asks(branch) for name in field_kinds(ask)}
