"""Grouping: give each node of a Graph a row, and write the instructions for each of its teams."""

from functools import cache
from itertools import groupby
from typing import Any

import numpy as np

from .. import ops
from .graph import (
    CODES,
    CONSTANT,
    COPY,
    ELEMENTWISE,
    INPUT,
    PICK,
    UNIFORM,
    WEIGHT,
    WEIGHTS,
    Graph,
    open_operands,
)
from .lists import Array, changes, split
from .native import walks
from .plan import (
    MATMUL,
    MOST_OPERANDS,
    SPREAD,
    SUM,
    TAKE,
    TAKE_SHARED,
    TO_INPUTS,
    TO_WEIGHTS,
    Plan,
    Stage,
    padded,
)
from .teams import Teams


def group(graph: Graph) -> Plan:
    return _Grouper(graph).plan


class _Grouper:
    def __init__(self, graph: Graph) -> None:
        self.graph, self.inputs, self.teams = graph, graph.inputs, Teams(graph)
        self.plan = plan = Plan(graph)
        self.reach, self.flags = _gradient_paths(graph)
        self.is_block = graph.are(WEIGHTS)
        self._read_by_row(graph.details[graph.find(WEIGHT)])
        self.matrices: dict[bytes, tuple[int, int]] = {}

        # Rows, each in its node's own stage, are given out in the order that nodes run.
        teams, constants = self.teams, graph.find(CONSTANT)
        self.row = graph.details + plan.input_rows * graph.are(UNIFORM)
        self.row[constants] = plan.shared.allocate(len(constants)) + np.arange(len(constants))
        plan.constants = self.row[constants], graph.numbers[constants]
        stages = plan.shared, plan.each
        members = np.split(teams.order, [np.count_nonzero(teams.shared[teams.order])])
        for stage, nodes in zip(stages, members, strict=True):
            self.row[nodes] = stage.allocate(len(nodes)) + np.arange(len(nodes))
        self.copies = np.zeros(plan.shared.size, np.int32)  # in lanes, of the first stage's rows

        for stage, nodes in zip(stages, members, strict=True):
            nodes = nodes[teams.plain[nodes]]
            self._maps(stage, nodes[graph.elementwise[nodes]])
            self._reductions(stage, nodes[graph.are(ops.SUM, ops.MAX, ops.DOT)[nodes]])
            self._takes(stage, nodes[graph.are(PICK)[nodes]])
        for node in teams.long_sums.tolist():
            self._fold(node)
        for dots in teams.matmuls:
            self._matmul(plan.shared if teams.shared[dots[0, 0]] else plan.each, dots)
        plan.outputs = self._rows(plan.each, graph.outputs)

    def _read_by_row(self, rows: Any) -> None:
        self.plan.read_by_row[self.plan.part(rows)] = True

    def _rows(self, stage: Stage, nodes: Array) -> Array:
        """The rows of these nodes in `stage`."""
        rows, shared = self.row[nodes], self.teams.shared[nodes]
        if stage is self.plan.each and shared.any():
            rows[shared] = self._spread(rows[shared])
        return rows  # type: ignore[no-any-return]

    def _spread(self, rows: Array) -> Array:
        """Copies in every lane of these rows of the first stage. Each is made once."""
        new = np.unique(rows[self.copies[rows] == 0])
        if len(new):
            out = self.copies[new] = self.plan.each.allocate(len(new)) + np.arange(len(new))
            flags = np.where(np.isin(new, self.plan.constants[0]), 0, TO_WEIGHTS)
            at, counts, steps = _runs(new[:, None], flags)
            due = -1  # before all else
            self.plan.each.add(due, SPREAD, flags[at], counts, out[at], new[at], *steps.T)
        return self.copies[rows]

    def _vectors(self, stage: Stage, vectors: Array) -> Array:
        """The rows of equally long vectors, as a table."""
        length, stored = self.teams.size[vectors[0]], self.is_block[vectors]
        rows = np.empty((len(vectors), length), np.int64)
        rows[~stored] = self._rows(stage, self.inputs.table(vectors[~stored], length))
        if stored.any():
            ranges = self.graph.ranges[self.graph.details[vectors[stored]]]
            cells = ranges[:, :1] + ranges[:, 1:2] * np.arange(length)
            self._read_by_row(ranges[:, 0])
            rows[stored] = cells if stage is self.plan.shared else self._spread(cells)
        return rows

    def _maps(self, stage: Stage, nodes: Array) -> None:
        """An instruction for each run of a team whose operands are evenly spaced."""
        if not len(nodes):
            return
        inputs = self.inputs[nodes]
        operands = np.zeros((len(nodes), MOST_OPERANDS), np.int64)
        operands[inputs.owners, inputs.slots] = self._rows(stage, inputs.items)
        at, counts, steps = _runs(operands, self.teams.leader[nodes])
        steps[np.arange(MOST_OPERANDS) >= inputs.lengths[at, None]] = 1
        pairs = [field for pair in zip(operands[at].T, steps.T, strict=True) for field in pair]
        flags, out = np.bitwise_or.reduceat(self.flags[nodes], at), self.row[nodes[at]]
        stage.add(out, self.graph.codes[nodes[at]], flags, counts, out, *pairs)

    def _reductions(self, stage: Stage, nodes: Array) -> None:
        """An instruction for each team of sums, maxima or dots."""
        codes, sizes = self.graph.codes[nodes], self.teams.size[nodes]
        order = np.lexsort((sizes, codes))
        for alike in split(nodes[order], changes(codes[order], sizes[order])):
            code, sources = self.graph.codes[alike[0]], self.inputs[alike].items
            if code == CODES[ops.DOT]:
                *vectors, biases = sources.reshape(-1, 3).T
                parts = [self._vectors(stage, side) for side in vectors]
                rows = np.column_stack([*parts, self._rows(stage, biases)])
                flags = self.flags[alike]
            else:
                rows, flags = self._rows(stage, sources).reshape(len(alike), -1), self.reach[alike]
            at, width = changes(self.teams.leader[alike]), rows.shape[1]
            out, counts = self.row[alike[at]], np.diff(at, append=len(alike))
            tables = self.plan.table(rows) + at * width
            stage.add(out, code, np.bitwise_or.reduceat(flags, at), counts, out, tables, width)

    def _takes(self, stage: Stage, nodes: Array) -> None:
        """An instruction for the columns of a table that one index picks from."""
        plan, teams = self.plan, self.teams

        @cache
        def column(items: int) -> tuple[int, tuple[int, int, range | tuple[int, ...]]]:
            """Its first row; and the code, part and offsets of an instruction that reads it."""
            source = plan.shared if teams.shared[items] else stage
            offsets: range | tuple[int, ...]
            if self.is_block[items]:
                cells = self.graph.cells(items)
                first, offsets = cells.start, range(0, len(cells) * cells.step, cells.step)
            else:
                (rows,) = self._vectors(source, np.array([items]))
                first, offsets = rows[0], tuple((rows - rows[0]).tolist())
            if source is not stage:
                return first, (TAKE_SHARED, plan.part(first), offsets)
            if stage is plan.shared:
                self._read_by_row(first)
            return first, (TAKE, 0, offsets)

        table = cache(lambda offsets: plan.table(np.fromiter(offsets, np.int32)))
        items, indices = self.inputs.table(nodes, 2).T
        columns = list(map(column, items.tolist()))
        kinds = list(zip(teams.leader[nodes].tolist(), [kind for _, kind in columns], strict=True))
        index_rows, reach = self._rows(stage, indices), self.reach[nodes]
        for (_, (code, part, offsets)), run in groupby(range(len(nodes)), kinds.__getitem__):
            picks = list(run)
            flags, out = np.bitwise_or.reduce(reach[picks]), self.row[nodes[picks[0]]]
            bases = plan.table(np.array([columns[pick][0] for pick in picks]))
            operands = bases, 0, table(offsets), len(offsets), index_rows[picks[0]], 0, part
            stage.add(out, code, flags, len(picks), out, *operands)

    def _fold(self, node: int) -> None:
        """A long sum or dot of the first stage, as additions of halves, which use SIMD."""
        stage, out, size = self.plan.shared, self.row[node], int(self.teams.size[node])
        sources, flags = self.inputs[np.array([node])].items, self.reach[node]

        def combine(op: ops.Op, a: int, b: int) -> int:
            stage.add(out, CODES[op], flags * 3, size, start := stage.allocate(size), a, 1, b, 1)
            return start

        if self.graph.codes[node] == CODES[ops.DOT]:
            factors = [self._matrix(vector[None])[0] for vector in sources[:2]]
            self._read_by_row(factors)
            start, leftovers = combine(ops.MULTIPLY, *factors), [self.row[sources[2]]]
        else:
            start, leftovers = self._contiguous(self.row[sources]), []
        while size > 16:
            leftovers += [start + size - 1] * (size % 2)
            size //= 2
            start = combine(ops.ADD, start, start + size)
        rest = np.array([*range(start, start + size), *leftovers])
        stage.add(out, SUM, flags, 1, out, self.plan.table(rest), len(rest))

    def _matmul(self, stage: Stage, dots: Array) -> None:
        (count, height), plan, width = dots.shape, self.plan, self.teams.size[dots[0, 0]]
        weights, _, biases = self.inputs.table(dots[0], 3).T
        vectors = np.full((count, padded(width)), plan.input_rows - 1)  # a row of zeros
        vectors[:, :width] = self._vectors(stage, self.inputs.table(dots[:, 0], 2)[:, 1])
        start, stride = self._matrix(weights)
        operands = start, stride, plan.table(vectors), width, plan.table(self.row[biases]), height
        flags, out = np.bitwise_or.reduce(self.flags[dots], None), self.row[dots[0, 0]]
        stage.add(out, MATMUL, flags, count, out, *operands, plan.part(start))

    def _matrix(self, vectors: Array) -> tuple[int, int]:
        """The first row and the stride of a matrix in the first stage with these rows."""
        key, width = vectors.tobytes(), self.teams.size[vectors[0]]
        if key not in self.matrices:
            if self.is_block[vectors].all():  # which may be huge, and are contiguous
                starts, contiguous = self.graph.ranges[self.graph.details[vectors], 0], True
            else:
                rows = self._vectors(self.plan.shared, vectors)
                starts, contiguous = rows[:, 0], (np.diff(rows) == 1).all()
            strides = set(np.diff(starts).tolist()) or {width}
            if contiguous and len(strides) == 1 and min(strides) >= width:
                self.matrices[key] = starts[0], min(strides)
                if self.plan.part(starts[0]) != self.plan.part(starts[-1]):
                    self._read_by_row(starts)
            else:
                rows = self._vectors(self.plan.shared, vectors)
                self.matrices[key] = self._contiguous(rows.ravel()), width
        return self.matrices[key]

    def _contiguous(self, rows: Array) -> int:
        """The start of these rows of the first stage, or of a copy if they are not in a row."""
        if (np.diff(rows) == 1).all():
            return int(rows[0])
        out = self.plan.shared.allocate(len(rows))
        due = rows.max() + 0.5  # straight after the instruction that writes the last of them
        at, counts, steps = _runs(rows[:, None], np.zeros_like(rows))
        self.plan.shared.add(due, CODES[COPY], TO_WEIGHTS, counts, out + at, rows[at], *steps.T)
        return out


def _gradient_paths(graph: Graph) -> tuple[Array, Array]:
    """Whether each node's gradient leads to weights, inputs or both; and its operands' as flags."""
    inputs, masks = graph.inputs, {op: sum(1 << i for i in open_operands(op)) for op in ELEMENTWISE}
    slots = np.minimum(inputs.slots, MOST_OPERANDS - 1)
    is_open = graph.by_op(masks | {PICK: 1}, TO_INPUTS - 1)[inputs.owners] >> slots & 1
    reach = TO_WEIGHTS * walks.highest(graph, graph.are(WEIGHT, WEIGHTS), is_open - 1)
    reach += TO_INPUTS * walks.highest(graph, graph.are(INPUT), is_open - 1)
    flags = np.bincount(inputs.owners, reach[inputs.items] * is_open << slots, len(graph))
    return reach, flags.astype(np.int64)


def _runs(operands: Array, kinds: Array) -> tuple[Array, Array, Array]:
    """Split rows of operands into evenly spaced runs of one kind: starts, lengths and steps.

    Two rows alone make no run: as single rows, they can join a stretch of scalar instructions.
    """
    steps = np.diff(operands, axis=0, append=operands[:1])
    even = np.zeros(len(operands) + 3, bool)  # entry i + 1: rows i − 2 to i are evenly spaced
    alike = kinds[1:] == kinds[:-1]
    even[3:-2] = (steps[:-2] == steps[1:-1]).all(axis=1) & alike[1:] & alike[:-1]
    # A row joins the one before if it ends three even rows, or is the middle of three whose
    # first is not already taken.
    (at,) = (~(even[1:-2] | even[2:-1] & ~even[:-3])).nonzero()
    counts = np.diff(at, append=len(operands))
    return at, counts, np.where(counts[:, None] > 1, steps[at], 1)
