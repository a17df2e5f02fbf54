"""Few runs that together hold every value of each slot, and every pair of the weighty ones."""

from collections.abc import Callable, Iterator, Sequence
from itertools import combinations, product
from random import Random
from typing import TypeVar

Item = TypeVar("Item")

# Past this many values for one slot, pairs would be too many to hold.
_MOST_PAIRED = 12


def mixes(
    slots: Sequence[Sequence[Item]], paired: Callable[[Item], bool], random: Random
) -> Iterator[list[Item]]:
    """Each has one item for every slot."""
    places = [[(at, nth) for nth in range(len(items))] for at, items in enumerate(slots)]
    weighty = [[(at, nth) for at, nth in each if paired(slots[at][nth])][:_MOST_PAIRED] for each in places]
    left = {(place, place) for each in places for place in each}
    left |= {pair for one, other in combinations(weighty, 2) for pair in product(one, other)}
    while left:
        chosen = {place[0]: place for place in random.choice(sorted(left))}
        for at in random.sample(range(len(slots)), len(slots)):
            if at not in chosen:
                gains = {
                    place: sum(
                        (min(place, other), max(place, other)) in left for other in (place, *chosen.values())
                    )
                    for place in random.sample(places[at], len(places[at]))
                }
                chosen[at] = max(gains, key=gains.__getitem__)
        left -= set(product(chosen.values(), repeat=2))
        yield [slots[at][nth] for at, nth in sorted(chosen.values())]
