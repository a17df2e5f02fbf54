"""What a conversation's page says about saves: what the last one changed, and whether files are watched."""

from collections.abc import Sequence
from typing import NamedTuple

from inspector.client.diagnosis import ConnectError
from inspector.flags import with_flags
from inspector.protocol.model import Conversation, Round, Server
from inspector.protocol.reading import outcome
from inspector.protocol.summary import clip, clip_json
from inspector.protocol.wire.jsontext import ABSENT, Json
from inspector.web import urls
from inspector.web.conversation.round_form import RoundForm
from inspector.web.servers.entries import why_not_started
from inspector.web.workbench import Workbench

_MOST_CHANGES = 12


class Changed(NamedTuple):
    """One difference from the run before the save."""

    sentence: str
    member: str
    before: str
    after: str


class Reloaded(NamedTuple):
    """The differences by round id, and where both runs stand side by side."""

    changes: dict[str, list[Changed]]
    compare_url: str


class WatchView(NamedTuple):
    """The Watch files switch. `folder` is empty while it is off."""

    folder: str = ""
    restarts: int = 0
    problem: str = ""
    # The rounds on the page began before the last save.
    outdated: bool = False


def reloaded(bench: Workbench, conversation: Conversation, branch: Sequence[Round]) -> Reloaded | None:
    reload = bench.reloads.that_made(conversation.id)
    if not reload or all(round.id != reload.after.leaf.id for round in branch):
        return None
    rounds, changes = reload.after.rounds, dict[str, list[Changed]]()
    differences = reload.differences
    if any(each.pointer.startswith("/result/content") for each in differences):
        # SDKs repeat the text there.
        differences = [
            each for each in differences if not each.pointer.startswith("/result/structuredContent")
        ]
    for each in differences[:_MOST_CHANGES]:
        member = each.pointer.rpartition("/")[2].replace("~1", "/").replace("~0", "~")
        changed = Changed(each.sentence, member, _text(each.before), _text(each.after))
        changes.setdefault(rounds[min(each.round, len(rounds)) - 1].id, []).append(changed)
    return Reloaded(changes, urls.compare(reload.before.leaf, reload.after.leaf))


def watch_view(bench: Workbench, server: Server | None, first: Round) -> WatchView | None:
    if not (server and server.program and bench.runs_code):
        return None
    if not (watch := bench.watches.running.get(server.id)):
        return WatchView()
    failure = bench.failures.get(server.id)
    problem = (
        why_not_started(failure, bench.sessions.traffic(server))
        if isinstance(failure, ConnectError)
        else with_flags(failure or "")
    )
    outdated = bool(watch.restarted_at and first.frames[0].at < watch.restarted_at)
    return WatchView(str(watch.folder), watch.restarts, watch.problem or problem, outdated)


def form_before_save(bench: Workbench, form: RoundForm) -> Round | None:
    """Gives the round whose form stood for this one before the last save. What was typed there moves here."""
    if not (reload := bench.reloads.that_made(form.conversation.id)):
        return None
    script = reload.script
    if form.resending:
        return script.leaf if form.round.id == reload.after.leaf.id else None
    waiting = script.conversation.newest_leaf(script.leaf)
    asked = {ask.key for ask in outcome(waiting).asks}
    return waiting if any(ask.key in asked for ask in outcome(form.round).asks) else None


def _text(value: Json) -> str:
    return "" if value is ABSENT else clip(value, 300) if isinstance(value, str) else clip_json(value, 300)
