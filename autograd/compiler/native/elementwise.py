"""Kernels for elementwise instructions. Their arithmetic comes from the op table.

Each op is written out three times: for rows that fill vectors, for rows of single floats, and
for a stretch of instructions on one float each, which is all that a long recurrence offers.
"""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from ...ops import Op
from ..graph import ELEMENTWISE, open_operands
from ..plan import FIELDS
from .emit import Index, Lanes, Variable
from .maths import Maths, kernel


class Step(NamedTuple):
    """An instruction's fields. `starts` and `steps` are those of its operands, then its output."""

    op: Op
    flags: Index
    size: Index
    starts: list[Index]
    steps: list[Any]

    def rows(self, i: Index) -> list[Index]:
        return [start + i * step for start, step in zip(self.starts, self.steps, strict=True)]


def _each_op(m: Maths, instruction: Index) -> Iterator[Step]:
    def field(name: str) -> Index:
        return instruction[FIELDS.index(name)]

    for code in m.switch(field("code"), range(len(ELEMENTWISE))):
        op = ELEMENTWISE[code]
        names = "abcd"[: op.arity]
        starts = [*map(field, names), field("out")]
        steps = [*[field(f"{name}_step") for name in names], 1]
        yield Step(op, field("flags"), field("count"), starts, steps)


def _forward(m: Maths, op: Op, rows: Index, offsets: Sequence[Index]) -> None:
    m.store(rows + offsets[-1], op.forward(m, *[m.load(rows + each) for each in offsets[:-1]]))


def _local(m: Maths, op: Op, position: int, rows: Index, offsets: Sequence[Index]) -> Lanes:
    # This writes the whole rule, and LLVM drops the parts for the other inputs.
    return op.derivative(m, *[m.load(rows + each) for each in offsets])[position]  # type: ignore[no-any-return]


def _vectors(m: Maths, step: Step, runs: Index, length: Index, lanes: Index) -> Iterator[Any]:
    for run in m.loop(0, runs):
        starts = [row * lanes for row in step.rows(run)]
        for lane in m.loop(0, length, m.width):
            yield [start + lane for start in starts]


@kernel
def forward_vectors(m: Maths, rows: Index, instruction: Index, *extent: Index) -> None:
    """`extent` is the number of runs, the floats in each, and the lanes in a row."""
    for step in _each_op(m, instruction):
        for offsets in _vectors(m, step, *extent):
            _forward(m, step.op, rows, offsets)


@kernel
def backward_vectors(
    m: Maths, rows: Index, adjoints: Index, instruction: Index, flags: Index, *extent: Index
) -> None:
    for step in _each_op(m, instruction):
        for offsets in _vectors(m, step, *extent):
            upstream = m.load(adjoints + offsets[-1])
            for position in open_operands(step.op):
                with m.when(flags & (1 << position)):
                    local = _local(m, step.op, position, rows, offsets)
                    m.add_to(adjoints + offsets[position], m.times(upstream, local))


@kernel
def forward_floats(vector: Maths, rows: Index, instruction: Index, first: Index) -> None:
    m = vector.scalar()
    for step in _each_op(m, instruction):
        for i in m.loop(first, step.size):
            _forward(m, step.op, rows, step.rows(i))


@kernel
def backward_floats(
    vector: Maths, rows: Index, adjoints: Index, instruction: Index, flags: Index, first: Index
) -> None:
    m = vector.scalar()
    for step in _each_op(m, instruction):
        for position in open_operands(step.op):
            with m.when(flags & (1 << position)):
                # An operand that all the rows share keeps its total in a register.
                total = Variable(m, m.load(adjoints + step.starts[position]))
                for i in m.loop(first, step.size):
                    offsets = step.rows(i)
                    with m.when(step.steps[position]):
                        total.set(m.load(adjoints + offsets[position]))
                    local = _local(m, step.op, position, rows, offsets)
                    total.set(total.get() + m.times(m.load(adjoints + offsets[-1]), local))
                    m.store(adjoints + offsets[position], total.get())


@kernel
def forward_stretch(vector: Maths, rows: Index, first: Index, count: Index) -> None:
    """The last two results stay in registers: a trip through memory takes longer than most ops.

    Each instruction of a stretch writes the row after the one before.
    """
    m = vector.scalar()
    start = first[FIELDS.index("out")]
    recent = [Variable(m, m.load(rows + (start - back))) for back in (1, 2)]
    for i in m.loop(0, count):
        for step in _each_op(m, first + i * len(FIELDS)):
            inputs = [Variable(m, 0.0) for _ in step.starts[:-1]]
            for operand, row in zip(inputs, step.starts, strict=False):
                for back in m.switch(start + i - row, (1, 2), otherwise=True):
                    operand.set(recent[back - 1].get() if back else m.load(rows + row))
            result = step.op.forward(m, *[operand.get() for operand in inputs])
            m.store(rows + (start + i), result)
            recent[1].set(recent[0].get())
            recent[0].set(result)


@kernel
def backward_stretch(
    vector: Maths, rows: Index, adjoints: Index, last: Index, count: Index, first_flag: Index
) -> None:
    """Like a matrix product, this lets 0 × inf be nan, and a careful pass does not use it."""
    m = vector.scalar()
    for i in m.loop(0, count):
        for step in _each_op(m, last + i * -len(FIELDS)):
            upstream = m.load(adjoints + step.starts[-1])
            for position in open_operands(step.op):
                with m.when(step.flags & (first_flag * (1 << position))):
                    target = adjoints + step.starts[position]
                    local = _local(m, step.op, position, rows, step.starts)
                    m.store(target, m.multiply_add(upstream, local, m.load(target)))
