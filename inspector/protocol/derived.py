"""Remembers what was derived from an immutable record, for as long as the record lives."""

from collections.abc import Callable
from functools import wraps
from typing import TypeVar
from weakref import WeakKeyDictionary

Record = TypeVar("Record")
Value = TypeVar("Value")


def derived(compute: Callable[[Record], Value]) -> Callable[[Record], Value]:
    """Caches a function's value for each record, until that record is freed.

    The value must not refer to its record, or neither is ever freed.
    """
    values: WeakKeyDictionary[Record, Value] = WeakKeyDictionary()

    @wraps(compute)
    def remembered(record: Record) -> Value:
        try:
            return values[record]
        except KeyError:
            pass
        value = values[record] = compute(record)
        return value

    return remembered
