"""The passes that turn added products, as built-in `sum` and `*` leave them, into dots."""

import numpy as np

from ..ops import ADD, DOT, MULTIPLY, SUBTRACT, SUM
from .edit import Edit
from .graph import (
    ADD_PRODUCTS,
    CONSTANT,
    INPUT,
    MULTIPLY_ADD,
    MULTIPLY_SUBTRACT,
    UNIFORM,
    VECTOR,
    WEIGHT,
    WEIGHTS,
    Graph,
)
from .lists import Array, Lists, follow
from .native import walks

# How good a node is as the matrix of a matrix product. It is no better than its worst input.
STORED, COMPUTED, FIXED, PER_EXAMPLE = range(4)
_RANKS = dict.fromkeys((WEIGHT, WEIGHTS, VECTOR), STORED)
_RANKS |= {CONSTANT: FIXED, INPUT: PER_EXAMPLE, UNIFORM: PER_EXAMPLE}


def _ranks(graph: Graph) -> Array:
    return walks.highest(graph, graph.by_op(_RANKS, COMPUTED))


def _better_first(ranks: Array, a: Array, b: Array) -> tuple[Array, Array]:
    swap = ranks[a] > ranks[b]
    return np.where(swap, b, a), np.where(swap, a, b)


def _free_products(graph: Graph) -> Array:
    """Whether each node is a product that its only user may take over."""
    return graph.are(MULTIPLY) & (graph.uses == 1)  # type: ignore[no-any-return]


def flatten_sums(graph: Graph) -> Graph:
    """Turn (a + b) + c into one sum. Brackets on the right were put there on purpose, and stay."""
    edit, adds = Edit(graph), graph.find(ADD)
    terms = graph.inputs.table(adds, 2)
    continues = (graph.are(ADD) & (graph.uses == 1))[terms[:, 0]]
    if not continues.any():
        return graph
    next_add = np.arange(len(graph))
    next_add[terms[continues, 0]] = adds[continues]
    is_term = np.column_stack([~continues, np.ones_like(continues)])
    last_adds = follow(next_add)[adds].repeat(2)[is_term.ravel()]
    chains = Lists.gathered(last_adds, terms[is_term], len(graph))
    long = (chains.lengths > 2).nonzero()[0]
    edit.replace(long, SUM, chains[long])
    return edit.finish()


def form_dots(graph: Graph) -> Graph:
    """Turn a sum with several products into a bias, dots, and the terms that fit in neither.

    Products with a factor that is the same for every example get a dot of their own, since that
    one can be part of a matrix product.
    """
    edit, sums, free = Edit(graph), graph.find(SUM), _free_products(graph)
    terms = graph.inputs[sums]
    # Two products and a bias may be a neuron. Two products alone are cheaper as they are.
    sums = sums[(terms.lengths >= 3) & (terms.where(free[terms.items]).lengths >= 2)]
    if not len(sums):
        return graph
    terms, ranks = graph.inputs[sums], _ranks(graph)
    zero = graph.are(CONSTANT) & (graph.details == 0)
    products, others = terms.where(free[terms.items]), terms.where(~(free | zero)[terms.items])
    weights, xs = _better_first(ranks, *graph.inputs.table(products.items, 2).T)

    total = edit.add(SUM, others.where(ranks[others.items] != PER_EXAMPLE), sums)
    for part in ranks[weights] != PER_EXAMPLE, ranks[weights] == PER_EXAMPLE:
        sides = [products.holding(factors).where(part) for factors in (weights, xs)]
        vectors = [edit.add(VECTOR, side, sums) for side in sides]
        total = np.where(
            sides[0].lengths, edit.add(DOT, Lists.across(*vectors, total), sums), total
        )
    rest = others.where(ranks[others.items] == PER_EXAMPLE)
    owners = np.append(np.arange(len(sums)), rest.owners)
    edit.replace(sums, SUM, Lists.gathered(owners, np.append(total, rest.items), len(sums)))
    return edit.finish()


def shorten_sums(graph: Graph) -> Graph:
    """A sum of no terms is 0, of one term that term, and of two an addition."""
    edit, sums = Edit(graph), graph.find(SUM)
    none, one, two = (sums[graph.inputs.lengths[sums] == length] for length in range(3))
    edit.redirect(none, edit.add_constants(0.0, none))
    edit.redirect(one, graph.inputs[one].items)
    edit.replace(two, ADD, graph.inputs[two])
    return edit.finish()


def orient_dots(graph: Graph) -> Graph:
    """Fit dots for matrix products: weights first, and a bias that all examples share."""
    edit, dots = Edit(graph), graph.find(DOT)
    if not len(dots):
        return graph
    ranks, (first, second, bias) = _ranks(graph), graph.inputs.table(dots, 3).T
    weights, xs = _better_first(ranks, first, second)
    apart = (ranks[weights] != PER_EXAMPLE) & (ranks[bias] == PER_EXAMPLE)
    turned = (weights != first) & ~apart
    edit.replace(dots[turned], DOT, Lists.across(weights[turned], xs[turned], bias[turned]))
    dots = dots[apart]
    nothing = edit.add_constants(-0.0, dots)  # x + −0.0 is x for every x, even −0.0
    bare = edit.add(DOT, Lists.across(weights[apart], xs[apart], nothing), dots)
    edit.replace(dots, ADD, Lists.across(bare, bias[apart]))
    return edit.finish()


def fuse_products(graph: Graph) -> Graph:
    """Make one node of a × b + c, of c − a × b, and of a × b + c × d."""
    edit, free = Edit(graph), _free_products(graph)
    if not free.any():
        return graph

    def factors(products: Array) -> Array:
        return graph.inputs.table(products, 2).T

    adds = graph.find(ADD)
    left, right = graph.inputs.table(adds, 2).T
    both, one = free[left] & free[right], free[left] ^ free[right]
    edit.replace(
        adds[both], ADD_PRODUCTS, Lists.across(*factors(left[both]), *factors(right[both]))
    )
    product, other = np.where(free[left], (left, right), (right, left))[:, one]
    edit.replace(adds[one], MULTIPLY_ADD, Lists.across(*factors(product), other))

    subtracts = graph.find(SUBTRACT)
    left, right = graph.inputs.table(subtracts, 2).T
    one = free[right]
    edit.replace(subtracts[one], MULTIPLY_SUBTRACT, Lists.across(*factors(right[one]), left[one]))
    return edit.finish()
