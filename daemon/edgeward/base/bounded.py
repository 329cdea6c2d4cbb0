"""A dictionary of bounded size."""

from collections import OrderedDict
from collections.abc import Callable
from typing import TypeVar

Key = TypeVar("Key")
Value = TypeVar("Value")


class BoundedDict(OrderedDict[Key, Value]):
    """Past `limit`, the entry that was set longest ago gives way, and is counted."""

    def __init__(self, limit: int) -> None:
        super().__init__()
        self.limit = limit
        self.evictions = 0

    def __setitem__(self, key: Key, value: Value) -> None:
        super().__setitem__(key, value)
        self.move_to_end(key)
        if len(self) > self.limit:
            self.popitem(last=False)
            self.evictions += 1

    def drop_oldest(self, stale: Callable[[Value], bool]) -> None:
        """Up to the first entry that is not stale. These are not counted."""
        while self and stale(next(iter(self.values()))):
            self.popitem(last=False)
