"""The backward pass in two more forms, which leave `.grad` alone: step by step, and as a graph."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import Any, Literal, NamedTuple, overload

import numpy as np

from . import floats, functions, ops
from .backward import Pending, inner_nodes, require_finite
from .blocks import Block
from .context import is_tracing, refuse_if_tracing
from .dots import Dot, Vector
from .storage import Stored
from .value import Value, unary


class Step(NamedTuple):
    """The chain rule on one edge, from `node` to its input number `position`."""

    node: Value
    input: Value
    upstream: float  # the gradient of `node`
    local: float  # the derivative of `node` with respect to `input`
    contribution: float  # their product
    total: float  # all that `input` has received in this pass so far
    position: int


def topological_order(root: Value) -> list[Value]:
    """The inner nodes that `root` was computed from, and `root` itself, in the order made.

    Leaves are not listed; they are among the nodes' `.inputs`.
    """
    _require_value(root)
    return [node for node in inner_nodes([root]) if isinstance(node, Value)]


def _require_value(root: object) -> None:
    if not isinstance(root, Value):
        cure = "call it on an example" if callable(root) else "pick one, or add them with ag.sum"
        raise TypeError(f"expected one Value, got {type(root).__name__}; {cure}")


def backward_steps(root: Value) -> Iterator[Step]:
    """One Step for each edge, in the order that the backward pass takes them.

    >>> a = Value(3.0)
    >>> [(step.local, step.total) for step in backward_steps(a * a)]
    [(3.0, 3.0), (3.0, 6.0)]
    """
    totals = {root: 1.0}
    for node in reversed(topological_order(root)):
        upstream = totals[node]
        for position, (value, local) in enumerate(zip(node.inputs, node.local_grads, strict=True)):
            contribution = floats.times(upstream, local)
            totals[value] = total = totals.get(value, 0.0) + contribution
            yield Step(node, value, upstream, local, contribution, total, position)


@overload
def grad(output: Value, inputs: Iterable[Value], create_graph: Literal[True]) -> list[Value]: ...
@overload
def grad(
    output: Value, inputs: Iterable[Value], create_graph: Literal[False] = False
) -> list[float]: ...
def grad(output: Value, inputs: Iterable[Value], create_graph: bool = False) -> list[Any]:
    """The gradient of `output` for each input: floats, or Values to differentiate again.

    >>> x = Value(3.0)
    >>> (slope,) = grad(x**3, [x], create_graph=True)
    >>> slope.data, grad(slope, [x])
    (27.0, [18.0])
    """
    if isinstance(inputs, Value):
        raise TypeError("ag.grad takes a list of inputs: write ag.grad(output, [x])")
    wanted = list(inputs)
    for value in wanted:
        if not isinstance(value, Value):
            hint = "; use block.flat" if isinstance(value, Block) else ""
            raise TypeError(f"ag.grad needs Values as inputs, got {type(value).__name__}{hint}")
    if not create_graph:
        refuse_if_tracing("calls ag.grad for floats", "pass create_graph=True")
    _require_value(output)
    if not is_tracing():
        require_finite(output)
    return _as_graphs(output, wanted) if create_graph else _as_numbers(output, wanted)


def _as_numbers(output: Value, wanted: list[Value]) -> list[float]:
    """`backward`, with the totals in a dict."""
    totals: dict[Any, float] = defaultdict(float, {output: 1.0})
    pending: Pending = defaultdict(list)
    storages = {value.storage for value in wanted if isinstance(value, Stored)}
    cells = {storage: np.zeros(storage.data.size) for storage in storages}
    with np.errstate(all="ignore"):
        for node in reversed(inner_nodes([output])):
            if isinstance(node, Vector):
                members, owed = node.values, pending.pop(node, None)
                if owed and not isinstance(members, Block):
                    for value, total in zip(members, node._settle(owed).tolist(), strict=True):
                        totals[value] += total
                elif owed and isinstance(members, Block) and members.storage in cells:
                    cells[members.storage][members.start :][: members.size] += node._settle(owed)
            elif upstream := totals[node]:
                if isinstance(node, Dot):
                    node._owe(upstream, pending)
                    totals[node._bias] += upstream
                else:
                    for value, local in zip(node.inputs, node.local_grads, strict=True):
                        totals[value] += floats.times(upstream, local)
    in_blocks = {storage: array.tolist() for storage, array in cells.items()}
    return [
        totals.get(value, 0.0)
        + (in_blocks[value.storage][value.index] if isinstance(value, Stored) else 0.0)
        for value in wanted
    ]


def _as_graphs(output: Value, wanted: list[Value]) -> list[Value]:
    """The chain rule on Values, along the edges that lead to a wanted input."""
    nodes, needed = topological_order(output), set(wanted)
    for node in nodes:
        if not needed.isdisjoint(node.inputs):
            needed.add(node)
    totals: dict[Value, Any] = {output: 1.0}
    for node in reversed(nodes):
        if node in needed and node in totals:
            for value, local in zip(node.inputs, _local_graphs(node), strict=True):
                if value in needed and (isinstance(local, Value) or local):
                    share = _times(totals[node], local)
                    totals[value] = totals[value] + share if value in totals else share
    gradients = [totals.get(value, 0.0) for value in wanted]
    return [each if isinstance(each, Value) else Value(each) for each in gradients]


def _times(upstream: Any, local: Any) -> Any:
    """Their product as a node. A Value that is zero still counts: it has a derivative too."""
    if not isinstance(local, Value) and local == 1:
        return upstream
    return functions.times(upstream, local)


def _local_graphs(node: Value) -> Iterable[Any]:
    """The node's derivative rule, run on Values that hold the numbers of the forward pass."""
    assert node.op is not None
    values = map(_as_it_was, (*node.inputs, node), (*node._numbers(), node._result))
    return node.op.derivative(functions, *values)


def _as_it_was(value: Value, number: float) -> Value:
    # Unlike ==, hex holds for nan. Traced code changes no number, and those it holds mean nothing.
    if value._data.hex() == number.hex() or is_tracing():
        return value
    earlier = unary(ops.EARLIER, value)
    earlier._data = earlier._first_data = number
    return earlier
