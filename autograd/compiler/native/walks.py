"""The walks over a Graph that NumPy cannot do, because each node waits for the ones before it."""

from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np
from numba import types

from ..graph import Graph
from ..lists import Array, Lists
from .compiling import entry_point


def highest(graph: Graph, scores: Array, gains: Array | int = 0) -> Array:
    """For each node, the highest of its own score and of each input's result plus a gain.

    `gains` has an entry for each input of each node.
    """
    scores = scores.astype(np.int64)
    _run(_highest, graph.inputs, scores, np.full(len(graph.inputs.items), gains, np.int64))
    return scores


def needed(inputs: Lists, order: Array, outputs: Array) -> Array:
    """The nodes of `order` that the outputs depend on. In `order`, inputs come first."""
    marks = np.bincount(outputs, minlength=len(order))
    _run(_mark_inputs, inputs, marks, order)
    return order[marks[order] > 0]


def originals(graph: Graph) -> Array:
    """For each node, the first that applies the same op and detail to the same originals."""
    found, table = np.arange(len(graph)), np.full(2 << len(graph).bit_length(), -1)
    _run(_find_originals, graph.inputs, found, graph.codes, graph.details, table)
    return found


def _highest(starts: Any, lengths: Any, sources: Any, scores: Any, gains: Any) -> None:
    for node in range(len(scores)):
        for edge in range(starts[node], starts[node] + lengths[node]):
            scores[node] = max(scores[node], scores[sources[edge]] + gains[edge])


def _mark_inputs(starts: Any, lengths: Any, sources: Any, marks: Any, order: Any) -> None:
    for position in range(len(order) - 1, -1, -1):
        node = order[position]
        if marks[node]:
            for edge in range(starts[node], starts[node] + lengths[node]):
                marks[sources[edge]] = 1


def _find_originals(
    starts: Any, lengths: Any, sources: Any, found: Any, codes: Any, details: Any, table: Any
) -> None:
    """`table` is a hash table of the originals so far. Numba's dict takes seconds to compile."""
    for node in range(len(found)):
        start, length = starts[node], lengths[node]
        slot = details[node] + codes[node] * MIXER
        for edge in range(start, start + length):
            slot = (slot ^ slot >> 32) * MIXER + found[sources[edge]]
        slot = (slot ^ slot >> 32) * MIXER >> 32
        while True:
            slot = (slot + 1) & (len(table) - 1)
            if table[slot] < 0:
                table[slot] = node
                break
            other = table[slot]
            same = codes[other] == codes[node] and details[other] == details[node]
            same &= lengths[other] == length
            for i in range(length if same else 0):
                same &= found[sources[starts[other] + i]] == found[sources[start + i]]
            if same:
                found[node] = other
                break


MIXER = 0x2545F4914F6CDD1D


def _run(walk: Callable[..., None], inputs: Lists, *rest: Array) -> None:
    _load(walk)(inputs.starts, inputs.lengths, inputs.items, *rest)


@cache
def _load(walk: Callable[..., None]) -> Callable[..., None]:
    return entry_point(walk, types.void(*[types.int64[:]] * walk.__code__.co_argcount)).call
