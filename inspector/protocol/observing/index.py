"""Finds open calls and waiting rounds without looking through all of them."""

from collections import OrderedDict
from collections.abc import Hashable, Iterator
from typing import Generic, TypeVar

_Item = TypeVar("_Item", bound=Hashable)


class Index(Generic[_Item]):
    """Items under any number of keys, in the order in which they were filed."""

    def __init__(self) -> None:
        self._items: dict[Hashable, OrderedDict[_Item, None]] = {}
        self._keys: dict[_Item, set[Hashable]] = {}

    def __iter__(self) -> Iterator[_Item]:
        return iter(self._keys)

    def __contains__(self, item: object) -> bool:
        return item in self._keys

    def __len__(self) -> int:
        return len(self._keys)

    def file(self, item: _Item, *keys: Hashable) -> None:
        self._keys.setdefault(item, set()).update(keys)
        for key in keys:
            self._items.setdefault(key, OrderedDict())[item] = None

    def unfile(self, item: _Item, key: Hashable) -> None:
        self._keys[item].remove(key)
        del self._items[key][item]
        if not self._items[key]:
            del self._items[key]

    def remove(self, item: _Item) -> None:
        for key in list(self._keys[item]):
            self.unfile(item, key)
        del self._keys[item]

    def under(self, key: Hashable) -> Iterator[_Item]:
        return iter(self._items.get(key, ()))

    def newest_first(self, key: Hashable) -> Iterator[_Item]:
        return reversed(self._items.get(key, {}))

    def oldest(self, key: Hashable) -> _Item | None:
        return next(self.under(key), None)

    def newest(self, key: Hashable) -> _Item | None:
        return next(self.newest_first(key), None)
