"""The interpreter: walks a Plan's instructions forward, then backward, over tiles of examples.

`rows[row × lanes + lane]` is the number in `row` for one example of the tile, and `adjoints`
holds its gradient. `lanes` is a whole number of SIMD vectors, or 1 for a lone example and for
the first stage. Numba checks no bounds: the Plan is trusted, and only `take` reads an index.
"""

from typing import Any

import numpy as np

from ..plan import MATMUL, MOST_OPERANDS, SPREAD, SUM, TAKE, TAKE_SHARED, TO_INPUTS
from . import elementwise, reductions
from .compiling import jit
from .job import (
    CAREFUL,
    FOR_INPUTS,
    INSTRUCTION,
    INSTRUCTION_BYTES,
    PAGE,
    PICKED,
)
from .matrix import backward_matmul, forward_matmul
from .pointers import INT32S, at, view


@jit
def _extent(step: Any, lanes: int, vector: int) -> tuple[int, int]:
    """The part of an elementwise instruction that fills vectors: how many runs, of what length."""
    if step.a_step == 1 and step.b_step == 1 and step.c_step == 1 and step.d_step == 1:
        return 1, (step.count * lanes) & -vector
    return step.count, lanes & -vector


@jit
def _take(job: Any, step: Any, rows: Any, adjoints: Any, lanes: int, used: int, back: bool) -> int:
    """Forward or backward. Returns the first lane with a bad index, or `used` if none has."""
    bases, offsets, failed = at(job.tables, step.a), at(job.tables, step.b), used
    shared = step.code == TAKE_SHARED
    items, item_adjoints = rows, adjoints
    if shared:
        items, item_adjoints = at(job.shared, job.shifts[step.d]), job.shared_adjoints
    for lane in range(lanes):
        index = rows[step.c * lanes + lane]
        if not (0 <= index < step.b_step and index == np.floor(index)):
            failed, index = min(failed, lane), 0
        offset = offsets[int(index)]
        first, spacing = (offset, 1) if shared else (offset * lanes + lane, lanes)
        out = step.out * lanes + lane
        if back:
            for j in range(step.count):
                item_adjoints[first + bases[j] * spacing] += adjoints[out + j * lanes]
            for j in range(step.count if shared else 0):
                if not job.pages[(first + bases[j]) // PAGE]:
                    job.pages[(first + bases[j]) // PAGE] = PICKED
        else:
            for j in range(step.count):
                rows[out + j * lanes] = items[first + bases[j] * spacing]
    return failed


@jit
def forward(job: Any, start: int, stop: int, rows: Any, lanes: int, used: int, vector: int) -> int:
    """Returns the first lane with a bad index, or `used` if none has."""
    failed, position = used, start
    while position < stop:
        address = job.code + position * INSTRUCTION_BYTES
        step, fields = view(address, INSTRUCTION), view(address, INT32S)
        code = step.code
        position += 1
        if lanes == 1 and step.stretch:
            elementwise.forward_stretch(rows, fields, step.stretch)
            position += step.stretch - 1
        elif code < SUM:
            runs, length = _extent(step, lanes, vector)
            if length:
                elementwise.forward_vectors(rows, fields, runs, length, lanes)
            if lanes == 1 and length < step.count:
                elementwise.forward_floats(rows, fields, length)
        elif code == MATMUL:
            forward_matmul(job, step, rows, lanes)
        elif code == SPREAD:
            for i in range(step.count):
                number = job.shared[step.a + i * step.a_step]
                reductions.fill(at(rows, (step.out + i) * lanes), lanes, number)
        elif code == TAKE or code == TAKE_SHARED:  # noqa: SIM109 (Numba compiles `in` slowly)
            failed = min(failed, _take(job, step, rows, rows, lanes, used, False))
        else:
            table, size = at(job.tables, step.a), step.a_step
            reductions.forward_reduce(
                rows, size // 2, code, lanes, step.count, step.out, table, size
            )
    return failed


@jit
def backward(
    job: Any, start: int, stop: int, memory: Any, lanes: int, used: int, vector: int, task: int
) -> None:
    rows, adjoints = memory
    shift, position = MOST_OPERANDS if task & FOR_INPUTS else 0, stop
    while position > start:
        position -= 1
        address = job.code + position * INSTRUCTION_BYTES
        step, fields = view(address, INSTRUCTION), view(address, INT32S)
        code, flags = step.code, (step.flags >> shift) & (TO_INPUTS - 1)
        if lanes == 1 and step.stretch and not task & CAREFUL:
            elementwise.backward_stretch(rows, adjoints, fields, step.stretch, 1 << shift)
            position -= step.stretch - 1
        elif not flags:
            continue
        elif code < SUM:
            runs, length = _extent(step, lanes, vector)
            if length:
                elementwise.backward_vectors(rows, adjoints, fields, flags, runs, length, lanes)
            if lanes == 1 and length < step.count:
                elementwise.backward_floats(rows, adjoints, fields, flags, length)
        elif code == MATMUL:
            backward_matmul(job, step, rows, adjoints, lanes, used, flags, task)
        elif code == SPREAD:
            for i in range(step.count):
                target = at(job.shared_adjoints, step.a + i * step.a_step)
                reductions.add_total(target, at(adjoints, (step.out + i) * lanes), lanes, 1, 0)
        elif code == TAKE or code == TAKE_SHARED:  # noqa: SIM109
            _take(job, step, rows, adjoints, lanes, used, True)
        else:
            table, size = at(job.tables, step.a), step.a_step
            reductions.backward_reduce(
                rows, adjoints, size // 2, flags, code, lanes, step.count, step.out, table, size
            )
