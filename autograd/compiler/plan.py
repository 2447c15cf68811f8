"""The compiler's second form: instructions over numbered rows, as the interpreter reads them.

A Plan has two stages. The first runs once for each call, on what no example affects; its rows
are single numbers, printed as s[i], and begin with the weights. The second runs for each tile
of examples; its rows, r[i], have one lane for each example, and begin with the inputs.

An instruction writes `count` rows from `out` on. Its code says what its operands mean:

an elementwise op  a, b, c, d: each input's first row, and the step from one row to the next
SPREAD             a: the same for numbers of the first stage, which it copies to every lane
SUM, MAX, DOT      a: a table with `a_step` rows for each result; a dot's are in its inputs' order
TAKE, TAKE_SHARED  result j is row `bases[j] + offsets[i]`, for the number i in row c.
                   a: the table of bases; b: the table of `b_step` offsets
MATMUL             a: a matrix of the first stage and its stride; b: a table of `count` vectors of
                   `b_step` rows, each padded; c: a table of `c_step` biases, one for each row of
                   the matrix. It writes that many rows for each vector.

For TAKE_SHARED and MATMUL, d is the part of the first stage that holds the table or matrix.
"""

from functools import cached_property
from typing import Any

import numpy as np

from .graph import ELEMENTWISE, Graph
from .lists import Array

# An instruction's `flags` say which operands need a gradient: these bits for the first operand,
# shifted by one more for each further operand.
MOST_OPERANDS = 4
TO_WEIGHTS, TO_INPUTS = 1, 1 << MOST_OPERANDS
# The most lanes in a SIMD vector. Tables are padded to it, so that kernels need no remainders.
PADDING = 16

# Up to DOT, an instruction's code is its op's code in a Graph.
SUM, MAX, DOT, SPREAD, TAKE_SHARED, TAKE, MATMUL = range(len(ELEMENTWISE), len(ELEMENTWISE) + 7)

FIELDS = (
    "code", "flags", "count", "out",
    "a", "a_step", "b", "b_step", "c", "c_step", "d", "d_step",
    "stretch",
)  # fmt: skip
INSTRUCTION = np.dtype([(name, np.int32) for name in FIELDS])
_BLANK = np.array([name.endswith("_step") for name in FIELDS], np.int32)


def padded(count: int) -> int:
    return -(-count // PADDING) * PADDING


class Stage:
    def __init__(self, size: int) -> None:
        self.size = size  # in rows
        self._dues, self._fields = [np.zeros(0)], [np.zeros((0, len(FIELDS)), np.int32)]

    def allocate(self, count: int) -> int:
        self.size += count
        return self.size - count

    def add(self, due: Any, code: Any, flags: Any, count: Any, out: Any, *operands: Any) -> None:
        """One instruction or, given arrays, many.

        Instructions run in order of `due`, and then of adding. Nodes get their rows in the order
        that they must run, so an instruction is due at the first row of the nodes that it computes.
        """
        fields = _BLANK[None].repeat(np.size(out), axis=0)
        for column, field in enumerate((code, flags, count, out, *operands)):
            fields[:, column] = field
        self._dues.append(np.full(len(fields), due, float))
        self._fields.append(fields)

    @cached_property
    def instructions(self) -> Array:
        order = np.concatenate(self._dues).argsort(kind="stable")
        steps = np.concatenate(self._fields)[order].view(INSTRUCTION).ravel()
        # A stretch is elementwise instructions that each write the one row after the last.
        # Both of its ends hold its length.
        single = (steps["code"] < SUM) & (steps["count"] == 1)
        joined = np.zeros(len(steps) + 1, bool)
        joined[1:-1] = single[1:] & single[:-1] & (np.diff(steps["out"]) == 1)
        (firsts,), (lasts,) = (single & ~joined[:-1]).nonzero(), (single & ~joined[1:]).nonzero()
        steps["stretch"][firsts] = steps["stretch"][lasts] = lasts + 1 - firsts
        return steps


class Plan:
    outputs: Array
    constants: tuple[Array, Array]  # rows of the first stage, and their numbers

    def __init__(self, graph: Graph) -> None:
        self.graph, self.draw_count = graph, graph.draw_count
        # The first row of each storage's cells, and then of the rest of the first stage.
        self.starts = np.cumsum([0] + [storage.data.size for storage in graph.storages])
        self.weight_count = int(self.starts[-1])
        # Whether each of those parts is read other than as a whole matrix or table.
        self.read_by_row = np.arange(len(self.starts)) == len(graph.storages)
        self.input_rows = padded(graph.input_count + 1)  # the inputs, then zeros; draws follow
        # A stretch looks two rows back, so none may start before row 2.
        self.shared = Stage(max(self.weight_count, 2))
        self.each = Stage(self.input_rows + self.draw_count)
        self._tables: dict[bytes, int] = {}
        self._table_size = 0

    def part(self, rows: Any) -> Any:
        """Which part of the first stage holds each row: a storage, or the rest."""
        return self.starts.searchsorted(rows, "right") - 1

    def table(self, rows: Array) -> int:
        """Where these rows start among the `tables`. Equal tables are kept once."""
        start = self._tables.setdefault(rows.astype(np.int32).tobytes(), self._table_size)
        if start == self._table_size:
            self._table_size += rows.size
        return start

    @cached_property
    def tables(self) -> Array:
        return np.frombuffer(b"".join(self._tables), np.int32)
