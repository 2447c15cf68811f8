"""Makes a Graph of a Recording."""

from itertools import accumulate
from typing import Any

import numpy as np

from ..backward import by_creation
from ..storage import store
from .graph import CODES, CONSTANT, INPUT, NATIVE, UNIFORM, WEIGHT, WEIGHTS, Graph, bits
from .lists import Array, Lists, integers
from .recording import Recording


def write(recording: Recording) -> Graph:
    """The nodes in their order of creation. Plain leaves move into a Storage."""
    plain, leaves = recording.plain, recording.leaves
    kinds = recording.ops + [CONSTANT] * len(plain)  # each plain number becomes a node
    known = {op: code for code, op in enumerate(dict.fromkeys(NATIVE + kinds))}
    codes = np.fromiter(map(known.__getitem__, kinds), np.int64, len(kinds))
    sources, ends = integers(recording.sources), recording.ends + recording.ends[-1:] * len(plain)
    sources[sources < 0] = np.arange(len(recording.ops), len(kinds))
    outputs, inputs = sources[: ends[0]], Lists(np.diff(ends), sources[ends[0] :])
    times = _times(inputs, integers(recording.orders + [0] * len(plain)))

    # Storages are laid end to end, in the order that they are first used.
    weights, blocks = leaves[WEIGHT], leaves[WEIGHTS]
    by_use = [blocks[i] for i in times[codes == CODES[WEIGHTS]].argsort(kind="stable")]
    distinct = {block: number for number, block in enumerate(dict.fromkeys(by_use))}
    owners = [storage for storage, _ in distinct]
    owners += [leaf.storage for leaf in store(sorted(weights, key=by_creation))]
    storages = list(dict.fromkeys(owners))
    starts = accumulate((storage.data.size for storage in storages), initial=0)
    offsets = dict(zip(storages, starts, strict=False))
    ranges = [(offsets[owner] + cells.start, cells.step, len(cells)) for owner, cells in distinct]

    details = np.zeros(len(codes), np.int64)
    entries: Any
    for op, entries in {
        INPUT: leaves[INPUT],
        UNIFORM: leaves[UNIFORM],
        CONSTANT: bits(leaves[CONSTANT] + plain),
        WEIGHT: [offsets[leaf.storage] + leaf.index for leaf in weights],
        WEIGHTS: [distinct[block] for block in blocks],
    }.items():
        details[codes == CODES[op]] = entries
    rest = recording.shape, recording.input_count, list(known), storages
    graph = Graph(codes, inputs, details, outputs, *rest, integers(ranges).reshape(-1, 3))
    return graph.reordered(times.argsort(kind="stable"))


def _times(inputs: Lists, orders: Array) -> Array:
    """Keys that keep the inner nodes in order, and put each leaf just before its first user."""
    times = np.where(orders, 2 * orders, 2 * orders.max(initial=0) + 1)
    np.minimum.at(times, inputs.items, times[inputs.owners] - 1)
    return times
