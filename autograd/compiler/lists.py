"""Many lists of integers in two arrays, so that NumPy can work on all of them at once."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray

Array: TypeAlias = NDArray[Any]


@dataclass(frozen=True, eq=False)
class Lists:
    """The lists' `items` end to end, and how many each has.

    >>> lists = Lists(np.array([2, 0, 1]), np.array([5, 6, 7]))
    >>> list(lists), list(lists[np.array([2, 0])]), list(lists.where(lists.items > 5))
    ([[5, 6], [], [7]], [[7], [5, 6]], [[6], [], [7]])
    """

    lengths: Array
    items: Array

    @staticmethod
    def across(*columns: Array) -> "Lists":
        """List i holds item i of each column."""
        return Lists(np.full(len(columns[0]), len(columns)), np.array(columns).T.ravel())

    @staticmethod
    def gathered(owners: Array, items: Array, count: int) -> "Lists":
        """`count` lists, with each item in the one that its owner names."""
        return Lists(np.bincount(owners, minlength=count), items[owners.argsort(kind="stable")])

    @staticmethod
    def joined(parts: Sequence["Lists"]) -> "Lists":
        lengths, items = zip(*[(part.lengths, part.items) for part in parts], strict=True)
        return Lists(np.concatenate(lengths), np.concatenate(items))

    @cached_property
    def starts(self) -> Array:
        """Where each list starts among the items."""
        return self.lengths.cumsum() - self.lengths  # type: ignore[no-any-return]

    @cached_property
    def owners(self) -> Array:
        """Which list each item is in."""
        return np.arange(len(self.lengths)).repeat(self.lengths)

    @cached_property
    def slots(self) -> Array:
        """Each item's place in its list."""
        return np.arange(len(self.items)) - self.starts[self.owners]

    def __getitem__(self, which: Array) -> "Lists":
        lengths = self.lengths[which]
        shifts = (self.starts[which] + lengths - lengths.cumsum()).repeat(lengths)
        return Lists(lengths, self.items[np.arange(len(shifts)) + shifts])

    def __iter__(self) -> Any:
        items = self.items.tolist()
        for start, length in zip(self.starts.tolist(), self.lengths.tolist(), strict=True):
            yield items[start : start + length]

    def table(self, which: Array, width: int) -> Array:
        """The first `width` items of these lists, each list as a row."""
        return self.items[self.starts[which, None] + np.arange(width)]

    def holding(self, items: Array) -> "Lists":
        """Lists of the same lengths, with other items."""
        return Lists(self.lengths, items)

    def where(self, keep: Array) -> "Lists":
        """The same lists with only some of their items."""
        return Lists(np.bincount(self.owners[keep], minlength=len(self.lengths)), self.items[keep])


def integers(items: ArrayLike) -> Array:
    return np.asarray(items, np.int64)


def follow(links: Array) -> Array:
    """Where each chain of links ends: at an entry that links to itself.

    >>> follow(np.array([1, 2, 2, 0, 4])).tolist()
    [2, 2, 2, 2, 4]
    """
    while ((further := links[links]) != links).any():
        links = further
    return links


def changes(*columns: Array) -> Array:
    """The positions at which a run of equal rows starts.

    >>> changes(np.array([7, 7, 7, 8]), np.array([0, 1, 1, 1])).tolist()
    [0, 1, 3]
    """
    new = np.arange(len(columns[0])) == 0
    for column in columns:
        new[1:] |= column[1:] != column[:-1]
    return np.flatnonzero(new)


def split(items: Array, starts: Array) -> list[Array]:
    """The pieces of `items` from each start to the next."""
    bounds = starts.tolist()
    return [items[start:stop] for start, stop in zip(bounds, [*bounds[1:], None], strict=False)]
