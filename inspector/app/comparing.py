"""Compares stored branches, and keeps what comparisons leave out: paths, and words that vary."""

from collections.abc import Sequence
from dataclasses import replace

from inspector.answers.varying.alignment import AlignedWord
from inspector.answers.varying.values import Values
from inspector.app.replaying import check_pointers
from inspector.errors import InputError
from inspector.protocol.model import Branch, Conversation
from inspector.protocol.summary import branch_label
from inspector.protocol.wire.jsontext import ABSENT, Json
from inspector.replay.comparison import Comparison, Difference, Row, Side, compare_branches
from inspector.replay.learning import placeholder_for
from inspector.secrets.redaction import redaction
from inspector.store import Store


class WithoutSecrets:
    """Shows conversations, and comparisons of their branches, with the secrets hidden that an export hides.

    The comparison itself is made with the real values, so a changed password is still a difference.
    """

    def __init__(self, conversations: Sequence[Conversation]) -> None:
        ready = redaction(conversations)
        self._hide, self._has_secrets = ready.hide, bool(ready.hidden)
        self._safe = list(zip(conversations, ready.conversations, strict=True))

    def conversation(self, conversation: Conversation) -> Conversation:
        """Returns the redacted form of one of the conversations, or of a branch of one.

        It goes by identity first, as two of them may be versions with the same id.
        """
        same = (safe for original, safe in self._safe if original is conversation)
        return next(same, None) or next(safe for _, safe in self._safe if safe.id == conversation.id)

    def branch(self, branch: Branch) -> Branch:
        safe = self.conversation(branch.conversation)
        return safe.branch(safe.round(branch.leaf.id))

    def comparison(self, comparison: Comparison) -> Comparison:
        before, after = (side and self.branch(side) for side in (comparison.before, comparison.after))
        if not self._has_secrets:
            return replace(comparison, before=before, after=after)
        if before and after:
            # A row's words are cut and lack their fields' names, so the safe branches give them anew.
            worded = compare_branches(before, after).rows
            rows = tuple(self._row(row, worded) for row in comparison.rows)
        else:
            old, new = (Side(1, branch_label(side)) if side else None for side in (before, after))
            (row,) = comparison.rows
            lone = replace(
                row.differences[0], before=old.text if old else ABSENT, after=new.text if new else ABSENT
            )
            rows = (Row(row.kind, old, new, (lone,)),)
        return replace(comparison, before=before, after=after, rows=rows)

    def _row(self, row: Row, worded: Sequence[Row]) -> Row:
        alike = [other for other in worded if other.kind == row.kind]
        before = row.before and self._side(row.before, [other.before for other in alike])
        after = row.after and self._side(row.after, [other.after for other in alike])
        return Row(
            row.kind,
            before,
            after,
            tuple(map(self._difference, row.differences)),
            tuple(map(self._hide, row.notes)),
            tuple(
                part._replace(recorded=self._hide(part.recorded), live=self._hide(part.live))
                for part in row.parts
            ),
        )

    def _side(self, side: Side, worded: Sequence[Side | None]) -> Side:
        same = (other for other in worded if other and (other.round, other.key) == (side.round, side.key))
        return next(same, None) or Side(side.round, self._hide(side.text), self._hide(side.key))

    def _difference(self, difference: Difference) -> Difference:
        steps = difference.pointer.split("/")
        member = next(step for step in reversed(steps) if not step.isdecimal())

        def hidden(value: Json) -> Json:
            # A short secret is known only under its name.
            return value if value is ABSENT else next(iter(self._hide({member: value}).values()))

        # Text without a pointer is a row's words, which may end inside a secret.
        hide = hidden if difference.pointer else self._hide
        pointer = "/".join(next(iter(self._hide({step: None}))) for step in steps)
        return replace(
            difference, pointer=pointer, before=hide(difference.before), after=hide(difference.after)
        )


def side_named(store: Store, named: str) -> Conversation:
    """Returns one side of a comparison: a conversation for `ID`, or its newest branch through `ID:ROUND`."""
    conversation_id, _, round_id = named.partition(":")
    conversation = store.conversations.get(conversation_id)
    if not round_id:
        return conversation
    return conversation.branch(conversation.newest_leaf(conversation.round(round_id))).alone()


def keepers(store: Store, a: str, b: str) -> list[Conversation]:
    """Returns the conversations whose ignored paths apply to a comparison of `a` and `b`.

    The first is the original, which is the one that gets a newly ignored path.
    """
    sides = [store.conversations.get(side.partition(":")[0]) for side in (a, b)]
    originals = [found for side in sides if (found := store.conversations.find(side.replay_of))]
    # A replay of a replay, which the first release could make, is judged against the one that it repeats.
    return sorted(
        [*originals, *sides],
        key=lambda conversation: not (conversation in sides and conversation in originals),
    )


async def ignore_path(store: Store, a: str, b: str, path: str) -> None:
    check_pointers([path])
    keeper = keepers(store, a, b)[0]
    await store.history.set_ignored(keeper.id, [*keeper.ignored, path])


async def stop_ignoring(store: Store, a: str, b: str, path: str) -> None:
    for keeper in (keeper for keeper in keepers(store, a, b) if path in keeper.ignored):
        await store.history.set_ignored(keeper.id, [ignored for ignored in keeper.ignored if ignored != path])


async def let_vary(store: Store, comparison: Comparison, chosen: AlignedWord) -> None:
    """Makes one word of the recorded branch a placeholder, so that it may differ in each run."""
    parts = [part for row in comparison.rows for part in row.parts]
    words = [word for part in parts for word in comparison.aligned_words(part)]
    # The page shows marks for the secrets among the words that lead up to it.
    alike = (
        [chosen]
        if chosen in words
        else [word for word in words if (word.was, word.now) == (chosen.was, chosen.now)]
    )
    if comparison.recorded is None or not alike:
        raise InputError("That difference is no longer in this comparison.")
    word = alike[0]
    keeper = store.conversations.get(comparison.recorded.conversation.id)
    if not Values(keeper.varies).at(word):
        await store.history.set_varies(
            keeper.id, [*keeper.varies, placeholder_for(word, words, keeper.varies)]
        )


async def make_exact(store: Store, conversation_id: str, name: str) -> None:
    """Removes a placeholder, so that its word is compared exactly again."""
    varies = store.conversations.get(conversation_id).varies
    await store.history.set_varies(
        conversation_id, [placeholder for placeholder in varies if placeholder.name != name]
    )
