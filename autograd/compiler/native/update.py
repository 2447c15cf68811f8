"""The native loop behind `ag.Update`."""

from functools import partial
from typing import Any

from numba import types

from ..graph import CONSTANT, INPUT, Graph
from .compiling import EntryPoint, entry_point
from .emit import Index, Lanes, Variable
from .maths import Maths, kernel
from .pointers import FLOAT32S, FLOAT64S, INT64S, at, local, view
from .reductions import fill

TRY, KEEP, CLEAR = range(3)

# `load` fills these in for each rule.
rule: Any = None
ROW_BYTES = 0


def _write_rule(graph: Graph, arrays: int, vector: Maths, verdict: Index, *rest: Index) -> None:
    """If `keep`, update a run. If not, only try: store nan in `verdict` if that would go wrong."""
    run, first, size, keep, numbers = rest
    starts = [vector.pointer(run[2 + i]) + first for i in range(arrays)]
    settings = [vector.from_double(numbers + i) for i in range(graph.input_count - arrays)]

    def compute(m: Maths, position: Index) -> tuple[Lanes, list[Lanes]]:
        inputs = [m.load(start + position) for start in starts] + list(map(m.lanes, settings))
        values: list[Lanes] = []
        for op, sources, detail in graph:
            if op is INPUT:
                values.append(inputs[detail])
            elif op is CONSTANT:
                values.append(m.lanes(detail))
            else:
                values.append(m.lanes(op.forward(m, *[values[source] for source in sources])))
        return inputs[1], [values[output] for output in graph.outputs]

    with vector.when(keep):
        for m, position in vector.across(size):
            _, (weight, *state) = compute(m, position)
            m.store(starts[0] + position, weight)
            # A running mean of zeros would get stuck among the subnormal numbers, which are slow.
            for start, number in zip(starts[2:], state, strict=True):
                m.store(start + position, m.where(abs(number) < m.info.tiny, 0.0, number))
    with vector.when(keep.compare("==", 0)):
        # x × 0 is 0 for a finite x, and nan for any other.
        totals = {vector.width: Variable(vector, 0.0), 1: Variable(vector.scalar(), 0.0)}
        for m, position in vector.across(size):
            grad, results = compute(m, position)
            zeros = sum((result * 0.0 for result in results), grad * 0.0)
            totals[m.width].set(totals[m.width].get() + zeros)
        vector.scalar().add_to(verdict, vector.total(totals[vector.width].get()) + totals[1].get())


def update(step: int, numbers: int, count: int, table: int, low: int, high: int) -> float:
    """Do a step for the cells from `low` to `high`. Returns nan if a TRY went wrong, else 0.

    `table` has a row for each run: its size, its bytes a cell, and its arrays' addresses.
    """
    singles, doubles, offset = local(FLOAT32S), local(FLOAT64S), 0
    for i in range(count):
        run = view(table + i * ROW_BYTES, INT64S)
        start = max(low - offset, 0)
        size = max(min(high - offset, run[0]) - start, 0)
        if step == CLEAR and run[1] == 4:
            fill(at(view(run[3], FLOAT32S), start), size, 0.0)
        elif step == CLEAR:
            fill(at(view(run[3], FLOAT64S), start), size, 0.0)
        elif run[1] == 4:
            rule(singles, run, start, size, step == KEEP, view(numbers, FLOAT64S))
        else:
            rule(doubles, run, start, size, step == KEEP, view(numbers, FLOAT64S))
        offset += run[0]
    return singles[0] + doubles[0]  # type: ignore[no-any-return]


def load(graph: Graph, arrays: int) -> EntryPoint:
    known = {"rule": kernel(partial(_write_rule, graph, arrays)), "ROW_BYTES": 8 * (2 + arrays)}
    key = f"{graph} {graph.input_count} {arrays}"
    return entry_point(update, types.float64(*[types.int64] * 6), known, key)
