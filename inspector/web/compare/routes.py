"""Comparing two branches, and the paths that comparisons ignore."""

from fastapi import Request, Response

from inspector.errors import InputError
from inspector.protocol.model import Conversation
from inspector.protocol.wire.jsontext import as_text, dump, parse
from inspector.replay.pairing import compare
from inspector.replay.stored import repeated_by
from inspector.store import Store
from inspector.web import urls
from inspector.web.compare.view import pairs, picker, row_views
from inspector.web.posted import Posted
from inspector.web.rendering import page, see
from inspector.web.routing import Router
from inspector.web.workbench import Bench

router = Router(prefix="/compare")


@router.get("")
async def side_by_side(request: Request, bench: Bench, a: str, b: str = "") -> Response:
    store = bench.store
    if not b:
        return see(_with_counterpart(store, a))
    first, second = _side(store, a), _side(store, b)
    ignored = list(dict.fromkeys(path for each in _keepers(store, a, b) for path in each.ignored))
    comparisons = compare([first], [second], ignored)
    shown = min(comparisons, key=lambda each: (not (each.before and each.after), not each.differences))
    others = [*store.history.replays_of(first.id), *store.history.page().conversations]
    return page(
        request,
        "compare/page.html",
        server=store.servers.find(second.connection(second.rounds[-1]).server_id),
        conversation_id=second.id,
        a=a,
        b=b,
        names=(first.name, second.name),
        comparison=shown,
        pairs=pairs(comparisons, shown) if len(comparisons) > 1 and ":" not in a + b else [],
        pickers=[
            picker(branch, store.conversations.get(branch.conversation.id), others)
            for branch in (shown.before, shown.after)
            if branch
        ],
        rows=row_views(shown),
        ignored=[(path, dump(path)) for path in ignored],
        keeper=_keepers(store, a, b)[0].name,
    )


@router.post("/ignored")
async def ignore(bench: Bench, posted: Posted, a: str, b: str) -> Response:
    store, keepers = bench.store, _keepers(bench.store, a, b)
    if "restore" in posted:
        path = as_text(parse(posted["restore"]))
        for keeper in (each for each in keepers if path in each.ignored):
            await store.history.set_ignored(keeper.id, [each for each in keeper.ignored if each != path])
    elif (path := as_text(parse(posted.get("ignore", "")))).startswith("/"):
        await store.history.set_ignored(keepers[0].id, [*keepers[0].ignored, path])
    else:
        raise InputError("A path to ignore is a JSON pointer, such as /result/content/0/text.")
    return see(urls.with_query("/compare", a=a, b=b))


def _side(store: Store, named: str) -> Conversation:
    """`ID` is a whole conversation, and `ID:ROUND` the newest branch through that round."""
    conversation_id, _, round_id = named.partition(":")
    conversation = store.conversations.get(conversation_id)
    if not round_id:
        return conversation
    return conversation.branch(conversation.newest_leaf(conversation.round(round_id))).alone()


def _keepers(store: Store, a: str, b: str) -> list[Conversation]:
    """The conversations whose ignored paths count. New ones go to the first, which is the original."""
    sides = [store.conversations.get(each.partition(":")[0]) for each in (a, b)]
    originals = [found for each in sides if (found := store.conversations.find(each.replay_of))]
    # A replay of a replay, which the first release could make, is judged against the one that it repeats.
    return sorted([*originals, *sides], key=lambda each: not (each in sides and each in originals))


def _with_counterpart(store: Store, named: str) -> str:
    """A replay goes with its original; another branch with its neighbour, or with its latest replay."""
    side = _side(store, named)
    branch, conversation = side.branches()[-1], store.conversations.get(side.id)
    if recorded := repeated_by(store.conversations.find(side.replay_of), branch.rounds[0]):
        return urls.compare(recorded.leaf, branch.leaf)
    if others := [leaf for leaf in conversation.leaves() if leaf.id != branch.leaf.id]:
        return urls.compare(others[0], branch.leaf)
    if replays := store.history.replays_of(side.id, 1):
        return urls.with_query("/compare", a=named, b=replays[0].id)
    namesakes = (each.id for each in store.history.page().conversations if each.name == side.name)
    return urls.with_query(
        "/compare", a=next((each for each in namesakes if each != side.id), named), b=named
    )
