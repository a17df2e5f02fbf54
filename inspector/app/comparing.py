"""Compares stored branches, and keeps what comparisons leave out: paths, and words that vary."""

from inspector.answers.varying.spots import Spot
from inspector.answers.varying.values import Values
from inspector.app.replaying import check_pointers
from inspector.errors import InputError
from inspector.protocol.model import Conversation
from inspector.replay.comparison import Comparison
from inspector.replay.learning import placeholder_for
from inspector.store import Store


def side_named(store: Store, named: str) -> Conversation:
    """`ID` is a whole conversation, and `ID:ROUND` the newest branch through that round."""
    conversation_id, _, round_id = named.partition(":")
    conversation = store.conversations.get(conversation_id)
    if not round_id:
        return conversation
    return conversation.branch(conversation.newest_leaf(conversation.round(round_id))).alone()


def keepers(store: Store, a: str, b: str) -> list[Conversation]:
    """The conversations whose ignored paths count. New ones go to the first, which is the original."""
    sides = [store.conversations.get(each.partition(":")[0]) for each in (a, b)]
    originals = [found for each in sides if (found := store.conversations.find(each.replay_of))]
    # A replay of a replay, which the first release could make, is judged against the one that it repeats.
    return sorted([*originals, *sides], key=lambda each: not (each in sides and each in originals))


async def ignore_path(store: Store, a: str, b: str, path: str) -> None:
    check_pointers([path])
    keeper = keepers(store, a, b)[0]
    await store.history.set_ignored(keeper.id, [*keeper.ignored, path])


async def stop_ignoring(store: Store, a: str, b: str, path: str) -> None:
    for keeper in (keeper for keeper in keepers(store, a, b) if path in keeper.ignored):
        await store.history.set_ignored(keeper.id, [each for each in keeper.ignored if each != path])


async def let_vary(store: Store, comparison: Comparison, spot: Spot) -> None:
    """Makes just that word of the recorded branch a placeholder."""
    parts = [part for row in comparison.rows for part in row.parts]
    words = [each for part in parts for each in comparison.spots(part)]
    if comparison.recorded is None or spot not in words:
        raise InputError("That difference is no longer in this comparison.")
    keeper = store.conversations.get(comparison.recorded.conversation.id)
    if not Values(keeper.varies).at(spot):
        await store.history.set_varies(
            keeper.id, [*keeper.varies, placeholder_for(spot, words, keeper.varies)]
        )


async def make_exact(store: Store, conversation_id: str, name: str) -> None:
    varies = store.conversations.get(conversation_id).varies
    await store.history.set_varies(conversation_id, [each for each in varies if each.name != name])
