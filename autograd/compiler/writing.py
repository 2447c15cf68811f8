"""Writes down the Values behind a traced result, and makes a Graph of them."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from itertools import accumulate
from typing import TYPE_CHECKING, Any

import numpy as np

from .. import ops
from ..backward import by_creation
from ..blocks import Block
from ..dots import Vector
from ..ops import Op
from ..storage import Stored, store
from ..value import Constant, Value, Wide
from .graph import CONSTANT, INPUT, NATIVE, PICK, UNIFORM, VECTOR, WEIGHT, WEIGHTS, Graph, bits
from .lists import Lists, integers

if TYPE_CHECKING:
    from .trace import Tracer


class Pick(Wide):
    """A traced `take`. It refers to all the items, since the index is not known."""

    __slots__ = ("items",)

    def __init__(self, items: Vector | Column, index: Value) -> None:
        Value.__init__(self, math.nan)
        self.op, self.items, self._inputs, self._result = _PICK_ANY, items, (index,), math.nan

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


_PICK_ANY = Op("take", "take", None, PICK.forward, _pick_slopes, "take({all})", ("",))


class Recording:
    """The nodes that the outputs depend on, numbered as a search from the outputs meets them.

    Two runs of a function made the same graph if their recordings are equal.
    """

    def __init__(self, tracer: Tracer, outputs: list[Value], shape: tuple[int, ...]) -> None:
        self.shape, self.input_count = shape, tracer.input_count
        # These have an entry for each node.
        self.ops: list[Op] = []
        self.orders: list[int] = []  # of creation; for a leaf, whose age is no matter, 0
        self.ends = [len(outputs)]  # of the outputs, then of each node's inputs, in `sources`
        # Each output and input is a node's number, or −1 for the next of the `plain` numbers.
        self.sources: list[int] = []
        self.plain: list[float] = []
        self.leaves: dict[Op, list[Any]] = {op: [] for op in _LEAVES}
        self._search(tracer, list(outputs))

    def _search(self, tracer: Tracer, queue: list[Any]) -> None:
        found: dict[Any, int] = {None: -1}
        kinds, orders, ends, sources = self.ops, self.orders, self.ends, self.sources
        start, plain, vector = tracer.start, self.plain, Vector.op
        for value in queue:  # which grows meanwhile
            if value in found:
                sources.append(found[value])
                continue
            found[value] = number = len(kinds)
            sources.append(number)
            op = value.op
            if op is None or (op is vector and type(value.values) is not tuple):
                op, leaf = _leaf(tracer, value)
                self.leaves[op].append(leaf)
                order = 0
            elif op is vector:
                op, order = VECTOR, value._order
                queue += value.values
            # A node with no scope was made by another thread, where reading is not guarded.
            elif (order := value._order) < start or value.scope is None:
                raise _from_outside(tracer, value)
            elif not value._wide:
                queue.append(first := value._first)
                if first is None:
                    plain.append(value._first_data)
                if value._second_data is not None:
                    queue.append(second := value._second)
                    if second is None:
                        plain.append(value._second_data)
            elif op is ops.DOT:
                queue += value._first, value._second, value._bias
                if value._bias is None:
                    plain.append(0.0)
            elif op is _PICK_ANY:
                op = PICK
                queue += value.items, *value._inputs
            else:
                queue += value._inputs
            kinds.append(op)
            orders.append(order)
            ends.append(len(queue))

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Recording) and self._content() == other._content()

    def _content(self) -> tuple[Any, ...]:
        numbers = bits(self.leaves[CONSTANT] + self.plain).tobytes()
        leaves = self.leaves | {CONSTANT: numbers, WEIGHT: list(map(id, self.leaves[WEIGHT]))}
        return self.shape, self.ops, self.ends, self.sources, leaves

    def graph(self) -> Graph:
        """The nodes in their order of creation. Plain leaves move into a Storage."""
        kinds = self.ops + [CONSTANT] * len(self.plain)
        known = {op: code for code, op in enumerate(dict.fromkeys(NATIVE + kinds))}
        codes = np.fromiter(map(known.__getitem__, kinds), np.int64, len(kinds))
        sources, ends = integers(self.sources), self.ends + self.ends[-1:] * len(self.plain)
        sources[sources < 0] = np.arange(len(self.ops), len(kinds))
        outputs, inputs = sources[: ends[0]], Lists(np.diff(ends), sources[ends[0] :])

        weights, blocks = self.leaves[WEIGHT], self.leaves[WEIGHTS]
        store(sorted(weights, key=by_creation))
        owners = [storage for storage, _ in blocks] + [leaf.storage for leaf in weights]
        storages = list(dict.fromkeys(owners))
        sizes = (storage.data.size for storage in storages)
        offsets = dict(zip(storages, accumulate(sizes, initial=0), strict=False))
        distinct = {block: number for number, block in enumerate(dict.fromkeys(blocks))}
        ranges = [
            (offsets[owner] + cells.start, cells.step, len(cells)) for owner, cells in distinct
        ]
        details = np.zeros(len(codes), np.int64)
        entries: Any
        for op, entries in {
            INPUT: self.leaves[INPUT],
            UNIFORM: self.leaves[UNIFORM],
            CONSTANT: bits(self.leaves[CONSTANT] + self.plain),
            WEIGHT: [offsets[leaf.storage] + leaf.index for leaf in weights],
            WEIGHTS: [distinct[block] for block in blocks],
        }.items():
            details[codes == known[op]] = entries

        # A leaf goes just before its first user.
        times = 2 * integers(self.orders + [0] * len(self.plain))
        times[times == 0] = times.max(initial=0) + 1
        np.minimum.at(times, inputs.items, times[inputs.owners] - 1)
        return Graph(
            codes, inputs, details, outputs, self.shape, self.input_count,
            list(known), storages, integers(ranges).reshape(-1, 3),
        ).reordered(times.argsort(kind="stable"))  # fmt: skip


_LEAVES = INPUT, UNIFORM, CONSTANT, WEIGHT, WEIGHTS


def _leaf(tracer: Tracer, value: Any) -> tuple[Op, Any]:
    """The op for a node that has no inputs, and what tells it from others with that op."""
    if isinstance(value, Value):
        if value in tracer.placeholders:
            return tracer.placeholders[value]
        made_outside = value._order < tracer.start and type(value) is not Constant
        return (
            (WEIGHT, value)
            if made_outside or isinstance(value, Stored)
            else (CONSTANT, value._data)
        )
    if type(value) is Column:
        return WEIGHTS, (value.block.storage, value.cells)
    block: Block = value.values
    return WEIGHTS, (block.storage, range(block.start, block.start + block.size))


def _from_outside(tracer: Tracer, value: Value) -> Exception:
    name = f" ({value.label})" if value.label else ""
    return tracer.objection(
        f"uses a result of {value.op}{name} that was computed outside it"
        + " by another thread" * (value._order > tracer.start),
        "compute it inside the function, or use v.detach() to keep it fixed",
    )
