"""What `ag.take` makes while tracing, when its index is not known."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from typing import Any

from ..blocks import Block
from ..dots import Vector
from ..ops import Op
from ..value import Value, Wide
from .graph import PICK


class Pick(Wide):
    """A traced `take`. It refers to all the items, since the index is not known."""

    __slots__ = ("items",)

    def __init__(self, items: Vector | Column, index: Value) -> None:
        Value.__init__(self, math.nan)
        self.op, self.items, self._inputs, self._result = PICK_ANY, items, (index,), math.nan

    @property
    def inputs(self) -> tuple[Value, ...]:
        return (*self._inputs, *self.items)

    def _numbers(self) -> tuple[float, ...]:
        return tuple(value._data for value in self.inputs)

    def _sources(self) -> Sequence[Any]:
        return (*self._inputs, self.items) if isinstance(self.items, Vector) else self._inputs


class Column:
    """Every `step`-th Parameter of a flat block, without making them all."""

    op = None

    def __init__(self, block: Block, first: int, step: int) -> None:
        self.block, self.positions = block, slice(first, None, step)
        self.cells = range(block.start, block.start + block.size)[self.positions]

    def __iter__(self) -> Iterator[Value]:
        yield from self.block[self.positions]


def _pick_slopes(m: Any, index: Value, *items_and_result: Value) -> list[Any]:
    """For ag.grad inside a traced function."""
    return [0.0] + [m.equal(index, position) for position in range(len(items_and_result) - 1)]


PICK_ANY = Op("take", "take", None, PICK.forward, _pick_slopes, "take({all})", ("",))
