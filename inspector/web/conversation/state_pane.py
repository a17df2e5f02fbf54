"""`requestState` for display: in brief on a card, in full in the State pane."""

from typing import NamedTuple

from inspector.client.sealing import StateKey, envelope_facts
from inspector.lines import counted
from inspector.protocol.diff import Change
from inspector.protocol.model import Round
from inspector.protocol.reading import outcome, sent
from inspector.protocol.state import Decoded
from inspector.protocol.summary import clip_json
from inspector.protocol.wire.jsontext import ABSENT, Json, dump, same

_SHOWN_CHARACTERS = 20_000
_SHOWN_CHANGES = 50


class StateBrief(NamedTuple):
    """State, in one line of a card."""

    text: str
    about: str


class StateView(NamedTuple):
    """State in full: as it was on the wire, and decoded."""

    exact: str
    about: str
    decoded: str
    envelope: list[tuple[str, str]]
    # What is known of its seal or signature.
    note: str


class ChangeView(NamedTuple):
    """One difference between two states."""

    pointer: str
    before: str
    after: str


class StatePane(NamedTuple):
    """The state that a round sent and received, and how they differ."""

    sent: StateView | None
    received: StateView | None
    changes: list[ChangeView]
    verdict: str


def state_brief(key: StateKey, state: Json, before: Json = ABSENT) -> StateBrief | None:
    if state is ABSENT:
        return None
    text = state if isinstance(state, str) and state.strip() else dump(state)
    decoded = key.decode(state)
    if decoded.readable and (decoded.sdk or isinstance(decoded.value, dict | list)):
        text = clip_json(decoded.value, 70)
    elif len(text) > 32:
        text = f"{text[:16]}…{text[-3:]}"
    change = "" if before is ABSENT else ", unchanged" if same(before, state) else ", changed"
    return StateBrief(text, _about(decoded) + change)


def state_edits(key: StateKey, issued: Json, edited: Json) -> list[ChangeView]:
    """Gives what an edit changed within the state's payload."""
    return _listed([change for change in key.changes(issued, edited) if change.path])


def state_pane(key: StateKey, round: Round) -> StatePane:
    before, after = sent(round).state, outcome(round).state
    found, verdict = [], ""
    if before is not ABSENT and after is not ABSENT:
        old, new = key.decode(before), key.decode(after)
        if same(before, after):
            verdict = "The server sent the same state back."
        elif old.readable and new.readable:
            found = key.changes(before, after)
            around = "seal" if new.sdk else "encoding or signature"
            verdict = "" if found else f"The payload is the same; only its {around} changed."
        elif old.sdk or new.sdk:
            verdict = "It changed. Sealed state does not show how until it is opened."
        else:
            verdict = "It changed. Opaque state does not show how."
    if len(found) > _SHOWN_CHANGES:
        verdict = f"The first {_SHOWN_CHANGES} of {len(found):,} changes."
    return StatePane(_view(key.decode(before)), _view(key.decode(after)), _listed(found), verdict)


def _listed(found: list[Change]) -> list[ChangeView]:
    return [
        ChangeView(change.pointer, _short(change.before), _short(change.after))
        for change in found[:_SHOWN_CHANGES]
    ]


def _about(decoded: Decoded) -> str:
    state = decoded.original
    length = f", {counted(len(state), 'character')}" if isinstance(state, str) else ""
    return decoded.encoding + length


def _view(decoded: Decoded) -> StateView | None:
    if (state := decoded.original) is ABSENT:
        return None
    exact = state if isinstance(state, str) and state else dump(state)
    payload = dump(decoded.value, 2) if decoded.readable and not same(decoded.value, state) else ""
    return StateView(
        _cut(exact),
        _about(decoded),
        _cut(payload),
        envelope_facts(decoded.envelope)[:_SHOWN_CHANGES],
        _seal_note(decoded),
    )


def _seal_note(decoded: Decoded) -> str:
    if decoded.opened:
        return "The signature fits your state key." if decoded.signed else "Opened with your state key."
    return decoded.locked or ("The inspector does not check this signature." if decoded.signed else "")


def _cut(text: str) -> str:
    return (
        text
        if len(text) <= _SHOWN_CHARACTERS
        else f"{text[:_SHOWN_CHARACTERS]}… (the Wire pane has all of it)"
    )


def _short(value: Json) -> str:
    return "" if value is ABSENT else clip_json(value, 200)
