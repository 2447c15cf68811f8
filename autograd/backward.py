"""The backward pass: the chain rule, applied to each node from the result back to the leaves.

A node may pass its gradient on only when it has received all of it, that is, after every node
that uses it. Newest first is such an order. Nothing here is recursive, so depth is no limit.
"""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Iterable
from operator import attrgetter
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np

from . import floats
from .ops import OPS
from .undo import undone_on_error

if TYPE_CHECKING:
    from .value import Value

# What dots owe to each Vector, which passes it on to all its members at once (see dots.py).
Pending: TypeAlias = defaultdict[Any, list[Any]]

by_creation = attrgetter("_order")
_BUILT_IN = {*OPS.values(), "vector"}


def backward(root: Value) -> None:
    require_finite(root)
    nodes, may_fail = _reset_inner_nodes(root)  # leaves add up over passes, the rest start afresh
    root._grad += 1.0
    pending: Pending = defaultdict(list)
    with np.errstate(all="ignore"), undone_on_error(nodes if may_fail else []):
        for node in reversed(nodes):
            if node._wide:
                node._pass_back(pending)
                continue
            # Zeros are skipped, not multiplied: 0 × inf is nan, and a branch that was not
            # taken must not poison the gradient.
            upstream = node._grad
            if not upstream:
                continue
            a, b = node._first_data, node._second_data
            if b is None:
                (first_local,) = node.op.derivative(floats, a, node._data)
            else:
                first_local, second_local = node.op.derivative(floats, a, b, node._data)
            if first_local and node._first is not None:
                node._first._grad += upstream * first_local
            if node._second is not None and second_local:
                node._second._grad += upstream * second_local


def _reset_inner_nodes(root: Value) -> tuple[list[Any], bool]:
    """`inner_nodes`, with each one's gradient set to zero, and whether one is a user's op.

    This zero is a new object, so holding it also marks a node as seen, at half the cost of a set.
    """
    nodes, wide_ops, zero = [], set(), float("0")
    stack: list[Any] = [root]
    while stack:
        node = stack.pop()
        while node is not None and node.op is not None and node._grad is not zero:
            node._grad = zero
            nodes.append(node)
            if node._wide:
                stack += node._sources()
                wide_ops.add(node.op)
            else:
                stack.append(node._first)
                node = node._second
    nodes.sort(key=by_creation)
    return nodes, not wide_ops <= _BUILT_IN


def inner_nodes(roots: Iterable[Value]) -> list[Any]:
    """The inner nodes and Vectors that the roots were computed from, oldest first."""
    nodes, seen = [], set()
    stack: list[Any] = list(roots)
    while stack:
        node = stack.pop()
        if node is not None and node.op is not None and node not in seen:
            seen.add(node)
            nodes.append(node)
            stack += node._sources() if node._wide else (node._first, node._second)
    nodes.sort(key=by_creation)  # quick, as a depth-first walk has found them almost in order
    return nodes


def non_finite_origin(root: Value) -> Value | None:
    """The Value where the `inf` or `nan` in `root` began, or None if `root` is finite."""
    if math.isfinite(root.forward_data):
        return None
    node = root
    while True:
        edges = zip(node.inputs, node.input_data, node.local_grads, strict=True)
        suspects = [(value, local) for value, number, local in edges if not math.isfinite(number)]
        if not suspects:
            return node
        # Prefer an input that matters: the branch that `where` ignored may be nan as well.
        node = next((value for value, local in suspects if local), suspects[0][0])


def require_finite(root: Value) -> None:
    origin = non_finite_origin(root)
    if origin is not None:
        raise FloatingPointError(
            f"the result is {root.forward_data}, so it has no gradient. " + describe_origin(origin)
        )


def describe_origin(origin: Value) -> str:
    name = f" {origin.label!r}" if origin.label else ""
    if origin.op is None:
        return f"It began at the leaf{name}, which held a number that is not finite."
    numbers = [f"{number:.6g}" for number in origin.input_data]
    shown = ", ".join(numbers[:8]) + (f", ... ({len(numbers)} in all)" if numbers[8:] else "")
    return f"It began at the op {origin.op}{name}, whose inputs {shown} gave {origin.forward_data}."
