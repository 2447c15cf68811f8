"""Writes down the Values behind a traced result, as plain lists that compare quickly."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from .. import ops
from ..blocks import Block
from ..dots import Vector
from ..ops import Op
from ..storage import Stored
from ..value import Constant, Value
from .graph import CONSTANT, INPUT, PICK, UNIFORM, VECTOR, WEIGHT, WEIGHTS, bits
from .picks import PICK_ANY, Column

if TYPE_CHECKING:
    from .trace import Tracer

_LEAVES = INPUT, UNIFORM, CONSTANT, WEIGHT, WEIGHTS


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
        # For each kind of leaf, what tells those nodes apart.
        self.leaves: dict[Op, list[Any]] = {op: [] for op in _LEAVES}
        self._search(tracer, list(outputs))

    def _search(self, tracer: Tracer, queue: list[Any]) -> None:
        found: dict[Any, int] = {None: -1}
        kinds, orders, ends, sources = self.ops, self.orders, self.ends, self.sources
        start, plain, vector = tracer.start, self.plain, Vector.op
        greater, at_least = ops.GREATER, ops.AT_LEAST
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
            elif op is greater or op is at_least:
                # Python runs a > b as b < a if b's class derives from a's, as it does once any
                # thread has stored b. So both are written down as the second.
                op = ops.LESS if op is greater else ops.AT_MOST
                sides = (value._second, value._second_data), (value._first, value._first_data)
                queue += [source for source, _ in sides]
                plain += [number for source, number in sides if source is None]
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
            elif op is PICK_ANY:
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


def _leaf(tracer: Tracer, value: Any) -> tuple[Op, Any]:
    if isinstance(value, Value):
        if value in tracer.placeholders:
            return tracer.placeholders[value]
        made_outside = value._order < tracer.start and type(value) is not Constant
        if made_outside or isinstance(value, Stored):
            return WEIGHT, value
        return CONSTANT, value._data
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
