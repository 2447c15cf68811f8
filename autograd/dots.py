"""`dot`: a weighted sum as one node, which is where a network spends its time.

The rule is the op table's, applied to whole arrays. Each side of a dot is a `Vector`, which the
neurons of a layer share (their inputs) and the examples of a batch share (a row of weights).
"""

from __future__ import annotations

import math
import struct
import weakref
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from . import ops
from .backward import Pending
from .blocks import Block
from .context import current_scope, current_tracer
from .floats import to_float
from .storage import Stored
from .value import (
    CHECKPOINT,
    Constant,
    Number,
    Value,
    Wide,
    assignments,
    checkpoint,
    next_order,
)


class Vector(Sequence[Value]):
    """Values in a row, with the numbers that they held when it was made."""

    __slots__ = ("__weakref__", "_bytes", "_grad", "_numbers", "_order", "_stamp", "values")
    # The backward pass visits a Vector like a node, after all the dots that use it.
    _wide = True
    op = "vector"

    def __init__(self, values: tuple[Value, ...] | Block, packed: bytes, stamp: int) -> None:
        self.values = values
        self._bytes = packed
        self._numbers = np.frombuffer(packed)
        self._stamp = stamp
        self._grad = 0.0
        self._order = next_order()

    def __len__(self) -> int:
        return len(self._numbers)

    def __getitem__(self, key: Any) -> Any:
        return self.values[key]

    def __iter__(self) -> Iterator[Value]:
        return iter(self.values)

    def __add__(self, other: Iterable[Any]) -> list[Any]:
        return [*self, *other]

    def __radd__(self, other: Iterable[Any]) -> list[Any]:
        return [*other, *self]

    def __reduce__(self) -> tuple[Any, ...]:
        return vector, (self.values,)

    def _sources(self) -> Sequence[Any]:
        return self.values if type(self.values) is tuple else ()

    def _settle(self, owed: list[Any]) -> NDArray[Any]:
        """For each member: the sum, over its dots, of upstream × the other factor."""
        upstreams = np.array(owed[::2])
        factors = np.frombuffer(b"".join(owed[1::2])).reshape(len(upstreams), len(self))
        totals: NDArray[Any] = upstreams.dot(factors)
        if math.isnan(totals.dot(totals)):  # perhaps from inf × 0, where the zero must win
            totals = np.where(factors == 0, 0.0, upstreams[:, None] * factors).sum(axis=0)
        return totals

    def _pass_back(self, pending: Pending) -> None:
        if owed := pending.pop(self, None):
            totals = self._settle(owed)
            if isinstance(self.values, Block):
                self.values._grad += totals
            else:
                for value, total in zip(self.values, totals.tolist(), strict=True):
                    value._grad += total


def vector(items: Iterable[Number], leaf: type[Value] = Value) -> Vector:
    """A row of Values for several dots to share, which is faster than giving each a list.

    Plain numbers among the items become leaves.
    """
    if type(items) is Vector:
        if items._stamp == assignments[0] or current_tracer.get():
            return items
        items = items.values
    if type(items) is Block and len(items.shape) == 1:
        snapshot: Vector | None = items._snapshot()
        if snapshot is not None and current_tracer.get():  # which has no use for numbers
            return snapshot
        # Anyone may have changed the array in place, so compare it with the last snapshot.
        data = items._data
        packed = (data if data.itemsize == 8 else data.astype(float)).tobytes()
        if snapshot is None or snapshot._bytes != packed:
            snapshot = Vector(items, packed, -1)
            items._snapshot = weakref.ref(snapshot)
        return snapshot
    stamp = assignments[0]
    values: tuple[Any, ...] = tuple(items)
    if not _ORDINARY.issuperset(map(type, values)):
        values = tuple([item if isinstance(item, Value) else leaf(item) for item in values])
        if any(issubclass(kind, Stored) for kind in set(map(type, values))):
            stamp = -1  # these can change without an assignment
    return Vector(values, struct.pack(f"{len(values)}d", *[value._data for value in values]), stamp)


class Dot(Value):
    """The result of `dot`. Its inputs are the weights, the xs, and the bias if there is one."""

    __slots__ = ("_bias", "_result")
    _result: float
    _wide = True
    _first: Vector
    _second: Vector
    _bias: Value | None

    @property
    def inputs(self) -> tuple[Value, ...]:
        bias = () if self._bias is None else (self._bias,)
        return (*self._first, *self._second, *bias)

    def _numbers(self) -> tuple[float, ...]:
        bias = () if self._bias is None else (self._first_data,)
        return (*self._first._numbers.tolist(), *self._second._numbers.tolist(), *bias)

    def _sources(self) -> Sequence[Any]:
        return self._first, self._second, self._bias

    def _owe(self, upstream: float, pending: Pending) -> None:
        pending[self._first] += upstream, self._second._bytes
        pending[self._second] += upstream, self._first._bytes

    def _pass_back(self, pending: Pending) -> None:
        if upstream := self._grad:
            self._owe(upstream, pending)
            if self._bias is not None:
                self._bias._grad += upstream


_ORDINARY = {Value, Constant, Wide, Dot}  # the usual members of a Vector, which need no check


def dot(ws: Iterable[Number], xs: Iterable[Number], bias: Number = 0) -> Value:
    """w1 × x1 + w2 × x2 + ... + bias, as one node.

    >>> dot([Value(2.0), Value(3.0)], [10, 100], bias=1).data
    321.0
    """
    first, second = vector(ws, Constant), vector(xs, Constant)
    if len(first._bytes) != len(second._bytes):
        raise ValueError(f"dot got {len(first)} weights and {len(second)} inputs; they must match")
    node = object.__new__(Dot)
    node._first = first
    node._second = second
    if isinstance(bias, Value):
        node._bias, node._first_data = bias, bias._data
    else:
        node._first_data = number = to_float(bias)
        node._bias = Constant(number) if number else None
    # vdot, unlike dot, overflows without a warning, as Python floats do.
    node._data = node._result = float(np.vdot(first._numbers, second._numbers)) + node._first_data
    node._grad = 0.0
    node._order = order = next_order()
    if not order % CHECKPOINT:
        checkpoint()
    node.op = ops.DOT
    node.label = ""
    node.scope = current_scope.get()
    return node
