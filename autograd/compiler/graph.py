"""The compiler's first form: one example's computation as a flat list of scalar nodes.

The list is kept in arrays, so that a pass handles all the nodes of a kind at once. A Python object
for each node would take several times as long as the traced function does.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache, cached_property
from typing import Any

import numpy as np

from .. import functions
from ..ops import DOT, MAX, OPS, SUM, Op
from ..storage import Storage
from ..value import Value
from .lists import Array, Lists


def _no_rule(*arguments: Any) -> Any:
    raise NotImplementedError("the compiler handles this node itself")


def _marker(name: str) -> Op:
    return Op(name, name, None, _no_rule, _no_rule, name, ())


def _elementwise(
    name: str, arity: int, forward: Callable[..., Any], derivative: Callable[..., Sequence[Any]]
) -> Op:
    return Op(name, name, arity, forward, derivative, name, ())


INPUT = _marker("input")  # detail: which of the example's numbers
CONSTANT = _marker("constant")  # detail: the float's bits, as == cannot tell 0.0 from -0.0
UNIFORM = _marker("uniform")  # detail: which of the example's random draws
WEIGHT = _marker("weight")  # detail: a cell, counted through all of the graph's storages
WEIGHTS = _marker("weights")  # detail: which of the graph's ranges of cells, used as a vector
VECTOR = _marker("vector")  # its inputs in a row. A dot's inputs are two vectors and a bias.
PICK = _marker("take")  # inputs: a vector and an index

COPY = _elementwise("copy", 1, lambda m, a: a, lambda m, a, y: (1.0,))
DETACH = _elementwise("detach", 1, lambda m, a: a, lambda m, a, y: (0.0,))
# Adding a tap changes no number, but gives `a` a gradient with the local derivative `b`.
TAP = _elementwise("tap", 2, lambda m, a, b: -0.0, lambda m, a, b, y: (b, 0.0))
MULTIPLY_ADD = _elementwise(
    "multiply_add", 3, lambda m, a, b, c: c + a * b, lambda m, a, b, c, y: (b, a, 1.0)
)
MULTIPLY_SUBTRACT = _elementwise(
    "multiply_subtract", 3, lambda m, a, b, c: c - a * b, lambda m, a, b, c, y: (-b, -a, 1.0)
)
ADD_PRODUCTS = _elementwise(
    "add_products", 4, lambda m, a, b, c, d: a * b + c * d, lambda m, a, b, c, d, y: (b, a, d, c)
)

ELEMENTWISE = [op for op in OPS.values() if op.arity]
ELEMENTWISE += [COPY, DETACH, TAP, MULTIPLY_ADD, MULTIPLY_SUBTRACT, ADD_PRODUCTS]
# The ops that the compiler knows. It expands any other into these.
NATIVE = [*ELEMENTWISE, SUM, MAX, DOT, PICK, VECTOR, INPUT, CONSTANT, UNIFORM, WEIGHT, WEIGHTS]
CODES = {op: code for code, op in enumerate(NATIVE)}


@cache
def open_operands(op: Op) -> tuple[int, ...]:
    """The positions of an elementwise op's inputs whose derivative is not simply 0."""
    slopes = op.derivative(functions, *[Value(1.0) for _ in range((op.arity or 0) + 1)])
    return tuple(i for i, slope in enumerate(slopes) if isinstance(slope, Value) or slope)


def bits(numbers: Any) -> Array:
    """The details of constants that hold these numbers."""
    return np.asarray(numbers, np.float64).view(np.int64)


@dataclass(frozen=True, eq=False)
class Graph:
    """Node i applies `ops[codes[i]]` to the earlier nodes in list i of `inputs`."""

    codes: Array
    inputs: Lists
    details: Array
    outputs: Array  # the results, flattened from `shape`
    shape: tuple[int, ...]
    input_count: int
    ops: list[Op]  # NATIVE, then any others
    storages: list[Storage]
    ranges: Array  # a row for each: its first cell, step and length

    def __len__(self) -> int:
        return len(self.codes)

    def are(self, *ops: Op) -> Array:
        """Whether each node has one of these ops."""
        return self.by_op(dict.fromkeys(ops, True), False)

    def find(self, op: Op) -> Array:
        """The positions of the nodes that have this op."""
        return (self.codes == CODES[op]).nonzero()[0]  # type: ignore[no-any-return]

    def by_op(self, entries: dict[Op, Any], otherwise: Any) -> Array:
        """For each node, its op's entry."""
        table = np.full(len(self.ops), otherwise)
        for op, entry in entries.items():
            table[CODES[op]] = entry
        return table[self.codes]

    @property
    def elementwise(self) -> Array:
        return self.codes < len(ELEMENTWISE)

    @property
    def numbers(self) -> Array:
        """Each constant's number, and nan for the other nodes."""
        return np.where(self.are(CONSTANT), self.details.view(np.float64), np.nan)

    @cached_property
    def uses(self) -> Array:
        """How often each node is an input or an output."""
        return np.bincount(np.append(self.inputs.items, self.outputs), minlength=len(self))

    @property
    def draw_count(self) -> int:
        return int(self.details[self.find(UNIFORM)].max(initial=-1)) + 1

    def cells(self, weights: int) -> range:
        first, step, length = self.ranges[self.details[weights]].tolist()
        return range(first, first + step * length, step)

    def reordered(self, order: Array) -> "Graph":
        """Only these nodes, in this order."""
        moved, inputs = np.empty(len(self), np.int64), self.inputs[order]
        moved[order] = np.arange(len(order))
        return replace(
            self,
            codes=self.codes[order],
            inputs=inputs.holding(moved[inputs.items]),
            details=self.details[order],
            outputs=moved[self.outputs],
        )

    def __iter__(self) -> Iterator[tuple[Op, list[int], Any]]:
        """Each node's op, inputs and detail. That of a constant is a float, of weights a range."""
        columns = self.codes.tolist(), self.inputs, self.details.tolist(), self.numbers.tolist()
        for position, (code, inputs, detail, number) in enumerate(zip(*columns, strict=True)):
            op = self.ops[code]
            if op is WEIGHTS:
                detail = self.cells(position)
            yield op, inputs, number if op is CONSTANT else detail

    def __str__(self) -> str:
        lines = []
        for position, (op, inputs, detail) in enumerate(self):
            operands = " ".join(f"%{source}" for source in inputs)
            lines.append(f"%{position} = {op} {operands or detail}")
        return "\n".join([*lines, "return " + " ".join(f"%{output}" for output in self.outputs)])
