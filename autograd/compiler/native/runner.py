"""The interpreter's entry point: moves weights and examples in, and gradients and results out."""

import math
from functools import cache
from typing import Any

import numba
import numpy as np
from numba import types

from .. import rebuild
from ..plan import PADDING
from .compiling import EntryPoint, entry_point, jit
from .emit import VECTOR_BYTES
from .interpreter import backward, forward
from .job import (
    CAREFUL,
    CHECK,
    COMMIT,
    EXAMPLES,
    FOR_INPUTS,
    FOR_WEIGHTS,
    LOAD,
    MERGE,
    SETUP,
    UNWIND,
    job_type,
)
from .matrix import transpose
from .pointers import at, view
from .reductions import fill
from .weights import exchange, sweep

LONE_EXAMPLES = 2  # up to this many run one by one, not in a mostly empty vector

# `load` fills these in for each precision.
JOB: Any = None
VECTOR = 0

random_draw = jit(rebuild.random_draw)


@jit
def _transpose_columns(job: Any, table: Any, width: int, lanes: int, start: int, stop: int) -> None:
    source = at(table, start), job.examples, width
    transpose(at(job.rows, start * lanes), lanes, source, lanes, stop - start)


@jit
def _load_tile(job: Any, first: int, lanes: int, used: int, example: int, seed: int) -> None:
    """Turn examples into lanes. Spare lanes repeat the last example, and get no gradient."""
    rows, staged, width = job.rows, job.staged, job.input_rows
    # The first `own` numbers of each example may not be staged, but still in the caller's array.
    unstaged, own = at(staged, job.unstaged[0]), job.unstaged[1]
    if lanes == 1:
        for row in range(width):
            rows[row] = unstaged[first * own + row] if row < own else staged[first * width + row]
    else:
        for lane in range(lanes):
            job.examples[lane] = first + min(lane, used - 1)
        whole = own & -PADDING
        _transpose_columns(job, staged, width, lanes, whole, width)
        _transpose_columns(job, unstaged, own, lanes, 0, whole)
        if own > whole:  # this square overlaps the one before, so as not to read past the array
            _transpose_columns(job, unstaged, own, lanes, own - PADDING, own)
    for draw in range(job.draw_count):
        target = at(rows, (width + draw) * lanes)
        for lane in range(lanes):
            target[lane] = random_draw(seed, example + min(lane, used - 1), draw)


@jit
def _save_results(job: Any, task: int, first: int, lanes: int, used: int) -> None:
    """Turn lanes back into examples: their outputs, or the gradients of their inputs."""
    results, width = job.results, job.input_count if task & FOR_INPUTS else job.output_count
    for j in range(width):
        row = (
            at(job.adjoints, j * lanes)
            if task & FOR_INPUTS
            else at(job.rows, job.outputs[j] * lanes)
        )
        for lane in range(used):
            results[(first + lane) * width + j] = row[lane]


def run(
    task: int, example: int, batch: int, seed: int,
    address: int, first: int, stop: int, low: int, high: int, threads: int,
) -> float:  # fmt: skip
    """Do the steps of `task`, for the staged examples from `first` to `stop` and the first stage's
    rows from `low` to `high`. Staged example 0 is number `example` of `batch`.

    Returns their share of the batch's mean result, or nan if one failed or a gradient was nan.
    """
    job = view(address, JOB)
    job.failure[0], job.failure[1] = -1, True  # which example, and whether by a bad index
    rows, adjoints = job.rows, job.adjoints
    if task & LOAD:
        exchange(job, low, high, False)
    if task & SETUP and not forward(job, 0, job.shared_steps, job.shared, 1, 1, VECTOR):
        job.failure[0] = 0
        return math.nan

    mean = 0.0
    while task & EXAMPLES and first < stop:
        used = min(stop - first, job.tile)
        lanes = (used + VECTOR - 1) & -VECTOR
        if used <= LONE_EXAMPLES:
            lanes = used = 1
        _load_tile(job, first, lanes, used, example + first, seed)
        valid = forward(job, job.shared_steps, job.steps, rows, lanes, used, VECTOR)
        if task & (FOR_WEIGHTS | FOR_INPUTS):
            for lane in range(valid):
                result = rows[job.outputs[0] * lanes + lane]
                mean += result / batch
                if not math.isfinite(result):
                    valid, job.failure[1] = lane, False
                    break
        if valid < used:
            job.failure[0] = first + valid
            return math.nan
        if task & (FOR_WEIGHTS | FOR_INPUTS):
            start = 0 if task & FOR_INPUTS else job.input_rows
            fill(at(adjoints, start * lanes), (job.row_count - start) * lanes, 0.0)
            fill(at(adjoints, job.outputs[0] * lanes), used, 1 if task & FOR_INPUTS else 1 / batch)
            backward(job, job.shared_steps, job.steps, (rows, adjoints), lanes, used, VECTOR, task)
        if not task & FOR_WEIGHTS:
            _save_results(job, task, first, lanes, used)
        first += used

    if task & UNWIND:
        backward(job, 0, job.shared_steps, (job.shared, job.totals), 1, 1, VECTOR, task)
    steps = task & (MERGE if task & CAREFUL else MERGE | CHECK)
    if steps and not sweep(job, steps, low, high, threads):
        return math.nan
    if task & COMMIT:
        sweep(job, task & COMMIT, low, high, threads)
    return mean


@cache
def load(dtype: np.dtype[Any]) -> EntryPoint:
    """The interpreter for one precision."""
    known = {"JOB": job_type(numba.from_dtype(dtype)), "VECTOR": VECTOR_BYTES // dtype.itemsize}
    notice = f"glassgrad: compiling the {dtype} interpreter. This happens once and takes seconds."
    return entry_point(run, types.float64(*[types.int64] * 10), known, str(dtype), notice)
