"""Parameter blocks: an array of weights that reads as nested lists of Values.

A `Parameter` object is made only when someone asks for it, so a layer with millions of weights
costs one array.
"""

from __future__ import annotations

import math
import operator
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from .context import refuse_if_tracing
from .storage import Parameter, Storage, cell, real_array


def parameters(array: ArrayLike, label: str = "") -> Block:
    """Copy `array` into a block of Parameters. float32 stays float32; the rest become float64.

    >>> w = parameters([[1.0, 2.0], [3.0, 4.0]], label="w")
    >>> (w[1][0] * 5).backward()
    >>> w[1][0]
    Parameter(data=3.0, grad=5.0, label='w[1,0]')
    >>> w.grad.tolist()
    [[0.0, 0.0], [5.0, 0.0]]
    """
    data = real_array(array, "a parameter block")
    if data.ndim == 0:
        raise ValueError("ag.parameters needs an array; for one weight use ag.Parameter(number)")
    if data.dtype != np.float32:
        data = data.astype(np.float64, copy=False)
    return Block(Storage(data, data.shape, label), 0, data.shape, {})


class Block(Sequence[Any]):
    """The cells of `storage` from `start` on, nested like an array of `shape`.

    Indexing gives a Parameter, or a smaller Block that shares the same cells.
    """

    def __init__(
        self, storage: Storage, start: int, shape: tuple[int, ...], made: dict[int, Parameter]
    ) -> None:
        self.storage = storage
        self.start = start
        self.shape = shape
        self.size = math.prod(shape)
        self._made = made  # shared by all views, so that each cell has one Parameter
        self._rows: dict[int, Block] = {}
        self._items: list[Any] | None = None  # all of them, once a loop has made them
        self._data = storage.data[start : start + self.size].reshape(shape)
        self._grad = storage.grad[start : start + self.size].reshape(shape)
        self._snapshot: Callable[[], Any] = _nothing  # a weak reference, set by `vector`

    @property
    def data(self) -> NDArray[Any]:
        """The weights, as an array that can be changed in place or assigned to."""
        refuse_if_tracing("uses a block's .data")
        return self._data

    @data.setter
    def data(self, array: ArrayLike) -> None:
        self._assign(self.data, array)

    @property
    def grad(self) -> NDArray[Any]:
        """The gradients, shaped like `data`."""
        refuse_if_tracing("uses a block's .grad")
        return self._grad

    @grad.setter
    def grad(self, array: ArrayLike) -> None:
        self._assign(self.grad, array)

    def _assign(self, target: NDArray[Any], array: ArrayLike) -> None:
        source = real_array(array, "a parameter block")
        if source.ndim and source.shape != self.shape:
            raise ValueError(f"the block has shape {self.shape}, but got shape {source.shape}")
        target[...] = source

    @property
    def flat(self) -> Block:
        """The same Parameters in one row."""
        return self.reshape(self.size)

    def reshape(self, *shape: int) -> Block:
        """The same Parameters, nested another way."""
        return Block(self.storage, self.start, self._data.reshape(shape).shape, self._made)

    def __len__(self) -> int:
        return self.shape[0]

    def __iter__(self) -> Iterator[Any]:
        return self._walk() if self._items is None else iter(self._items)

    def _walk(self) -> Iterator[Any]:
        yield from map(self._item, range(len(self)))
        self._items = list(map(self._item, range(len(self))))

    def __getitem__(self, key: Any) -> Any:
        if isinstance(key, tuple):
            if not key:
                return self
            items = self[key[0]]
            if isinstance(key[0], slice):
                return [item[key[1:]] for item in items] if key[1:] else items
            return items[key[1:]] if key[1:] else items
        if isinstance(key, slice):
            picked = range(len(self))[key]
            if picked.step != 1:
                return [self._item(position) for position in picked]
            start = self.start + picked.start * math.prod(self.shape[1:])
            return Block(self.storage, start, (len(picked), *self.shape[1:]), self._made)
        position = operator.index(key)
        if not -len(self) <= position < len(self):
            raise IndexError(f"index {position} is outside a block of length {len(self)}")
        return self._item(position % len(self))

    def _item(self, position: int) -> Any:
        if len(self.shape) > 1:
            if position not in self._rows:
                start = self.start + position * (self.size // len(self))
                self._rows[position] = Block(self.storage, start, self.shape[1:], self._made)
            return self._rows[position]
        index = self.start + position
        if index not in self._made:
            self._made.setdefault(index, cell(Parameter, self.storage, index, self._label(index)))
        return self._made[index]

    def _label(self, index: int) -> str:
        if not self.storage.label:
            return ""
        positions = []
        for length in reversed(self.storage.shape or ()):
            index, position = divmod(index, length)
            positions.append(str(position))
        return f"{self.storage.label}[{','.join(reversed(positions))}]"

    def __add__(self, other: Iterable[Any]) -> list[Any]:
        return [*self, *other]

    def __radd__(self, other: Iterable[Any]) -> list[Any]:
        return [*other, *self]

    def __reduce__(self) -> tuple[Any, ...]:
        return Block, (self.storage, self.start, self.shape, self._made)

    def __repr__(self) -> str:
        return f"Block(shape={self.shape}, dtype={self._data.dtype})"


def _nothing() -> None:
    return None
