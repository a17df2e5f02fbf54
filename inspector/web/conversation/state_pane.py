"""`requestState` for display: in brief on a card, in full in the State pane."""

from typing import NamedTuple

from inspector.lines import counted
from inspector.protocol.diff import changes
from inspector.protocol.model import Round
from inspector.protocol.reading import outcome, sent
from inspector.protocol.state import decode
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
    signed: bool


class ChangeView(NamedTuple):
    """One difference between the state sent and the state received."""

    pointer: str
    before: str
    after: str


class StatePane(NamedTuple):
    """The state that a round sent and received, and how they differ."""

    sent: StateView | None
    received: StateView | None
    changes: list[ChangeView]
    verdict: str


def state_brief(state: Json, before: Json = ABSENT) -> StateBrief | None:
    if state is ABSENT:
        return None
    text = state if isinstance(state, str) and state.strip() else dump(state)
    decoded = decode(state)
    if decoded.readable and isinstance(decoded.value, dict | list):
        text = clip_json(decoded.value, 70)
    elif len(text) > 32:
        text = f"{text[:16]}…{text[-3:]}"
    change = "" if before is ABSENT else ", unchanged" if same(before, state) else ", changed"
    return StateBrief(text, _about(state) + change)


def state_pane(round: Round) -> StatePane:
    before, after = sent(round).state, outcome(round).state
    found, verdict = [], ""
    if before is not ABSENT and after is not ABSENT:
        old, new = decode(before), decode(after)
        if same(before, after):
            verdict = "The server sent the same state back."
        elif old.readable and new.readable:
            found = changes(old.value, new.value)
            verdict = "" if found else "The payload is the same; only its encoding or signature changed."
        else:
            verdict = "It changed. Opaque state does not show how."
    if len(found) > _SHOWN_CHANGES:
        verdict = f"The first {_SHOWN_CHANGES} of {len(found):,} changes."
    shown = [
        ChangeView(change.pointer, _short(change.before), _short(change.after))
        for change in found[:_SHOWN_CHANGES]
    ]
    return StatePane(_view(before), _view(after), shown, verdict)


def _about(state: Json) -> str:
    length = f", {counted(len(state), 'character')}" if isinstance(state, str) else ""
    return decode(state).encoding + length


def _view(state: Json) -> StateView | None:
    if state is ABSENT:
        return None
    decoded = decode(state)
    exact = state if isinstance(state, str) and state else dump(state)
    payload = dump(decoded.value, 2) if decoded.readable and not same(decoded.value, state) else ""
    return StateView(_cut(exact), _about(state), _cut(payload), decoded.signed)


def _cut(text: str) -> str:
    return (
        text
        if len(text) <= _SHOWN_CHARACTERS
        else f"{text[:_SHOWN_CHARACTERS]}… (the Wire pane has all of it)"
    )


def _short(value: Json) -> str:
    return "" if value is ABSENT else clip_json(value, 200)
