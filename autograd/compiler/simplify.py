"""Passes from a Graph to a cheaper Graph with the same results and gradients, to rounding."""

from collections.abc import Callable
from functools import reduce

import numpy as np

from .. import floats, functions, ops
from ..context import TraceError
from ..ops import Op
from ..value import Value, Wide, as_value
from .edit import Edit
from .graph import CONSTANT, INPUT, NATIVE, TAP, UNIFORM, Graph
from .lists import Lists
from .native import walks
from .sums import flatten_sums, form_dots, fuse_products, orient_dots, shorten_sums
from .trace import trace

# The chain rule through these ops' forward rules gives exactly their derivative rules.
TRANSPARENT = {ops.MEAN, ops.LOGSUMEXP}


def expand_ops(graph: Graph, with_derivatives: bool = True) -> Graph:
    """Replace each op that has no instruction, such as a user's own, by its traced rules."""
    edit, draws, counts = Edit(graph), graph.draw_count, graph.inputs.lengths
    foreign = (graph.codes >= len(NATIVE)).nonzero()[0]
    kinds = zip(graph.codes[foreign].tolist(), counts[foreign].tolist(), strict=True)
    for code, count in dict.fromkeys(kinds):
        users = foreign[(graph.codes[foreign] == code) & (counts[foreign] == count)]
        # Ops inside a rule need no derivative, which also lets a rule use its own op.
        rules = expand_ops(_trace_rules(graph.ops[code], count, with_derivatives), False)

        # Each user gets a copy of the rules, which reads its inputs and draws its own numbers.
        copies = edit.size + np.arange(len(users) * len(rules)).reshape(len(users), -1)
        arguments = rules.find(INPUT)
        copies[:, arguments] = graph.inputs.table(users, count)[:, rules.details[arguments]]
        first_draws = draws + rules.draw_count * np.arange(len(users))
        details = rules.details + np.outer(first_draws, rules.are(UNIFORM))
        draws += rules.draw_count * len(users)
        lengths = np.tile(rules.inputs.lengths, len(users))
        inputs = Lists(lengths, copies[:, rules.inputs.items].ravel())
        edit.add(
            np.tile(rules.codes, len(users)), inputs, users.repeat(len(rules)), details.ravel()
        )
        edit.redirect(users, copies[:, rules.outputs[0]])
    return edit.finish()


def _trace_rules(op: Op, count: int, with_derivative: bool) -> Graph:
    def rules(inputs: list[Value]) -> Value:
        result = as_value(op.forward(functions, *inputs))
        if op in TRANSPARENT or not with_derivative:
            return result
        result = result.detach()
        slopes = op.derivative(functions, *inputs, result)
        taps = [Wide(TAP, edge) for edge in zip(inputs, slopes, strict=True)]
        return reduce(Value.__add__, taps, result)

    graph = trace(rules, [(count,)])
    if graph.storages:
        raise TraceError(f"{op} uses a Value that is not one of its inputs; pass it as an input")
    return graph


def fold_constants(graph: Graph) -> Graph:
    """Compute now what elementwise ops make of constants alone."""
    unknown = walks.highest(graph, ~(graph.elementwise | graph.are(CONSTANT)))
    known = ((unknown == 0) & graph.elementwise).nonzero()[0]
    if not len(known):
        return graph
    edit, numbers = Edit(graph), graph.numbers.tolist()
    for node, inputs in zip(known.tolist(), graph.inputs[known], strict=True):
        op = graph.ops[graph.codes[node]]
        numbers[node] = op.forward(floats, *[numbers[source] for source in inputs])
    edit.redirect(known, edit.add_constants(np.array(numbers)[known], known))
    return edit.finish()


def multiply_powers(graph: Graph) -> Graph:
    """Turn squares, cubes and fourth powers into products."""
    edit, powers = Edit(graph), graph.find(ops.POWER)
    if not len(powers):
        return graph
    bases, exponents = graph.inputs.table(powers, 2).T
    products, exponents = bases, graph.numbers[exponents]
    for exponent in 2, 3, 4:
        products = edit.add(ops.MULTIPLY, Lists.across(products, bases), powers)
        edit.redirect(powers[exponents == exponent], products[exponents == exponent])
    return edit.finish()


def merge_repeats(graph: Graph) -> Graph:
    """Compute equal nodes once."""
    edit, originals = Edit(graph), walks.originals(graph)
    repeats = (originals != np.arange(len(graph))).nonzero()[0]
    edit.redirect(repeats, originals[repeats])
    return edit.finish()


# Repeats are merged last, or a product shared by two sums would join neither.
PASSES: list[Callable[[Graph], Graph]] = [
    expand_ops,
    flatten_sums,
    form_dots,
    shorten_sums,
    orient_dots,
    fuse_products,
    fold_constants,
    multiply_powers,
    merge_repeats,
]


def simplify(graph: Graph) -> Graph:
    for rewrite in PASSES:
        graph = rewrite(graph)
    return graph
