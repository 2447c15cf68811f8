"""Feeds a batch to a Machine: a chunk at a time, so that memory is bounded, and on threads."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .machine import Machine
from .native.job import (
    CAREFUL,
    CHECK,
    COMMIT,
    EXAMPLES,
    FOR_INPUTS,
    FOR_WEIGHTS,
    LOAD,
    MERGE,
    PAGE,
    SETUP,
    UNWIND,
)
from .native.threads import THREAD_BYTES, THREADS, Shares, cut, weights_are_spread
from .plan import PADDING

THREAD_CYCLES = 15_000  # the work that pays for one more thread
LARGE_WEIGHTS = 1_000_000  # bytes
LARGE_BATCH = 30_000  # bytes; from here, the first argument is worth reading in place
WIDE_EXAMPLE = 8 * PADDING  # bytes; it must have this many, to be read in whole vectors
LONG_RUN = 16_384  # examples whose gradients are added up in the program's own precision
TASKS = {"forward": 0, "backward": FOR_WEIGHTS, "input_gradients": FOR_INPUTS}

Arrays = Sequence[NDArray[Any]]


class Batch:
    """All that can be settled once for a task and batches like `arrays`, to keep a call short."""

    class Failure(Exception):
        """Its args are the first example that failed, and whether a bad index was the cause."""

    def __init__(self, machine: Machine, task: str, arrays: Arrays) -> None:
        self.machine, self.task = machine, TASKS[task]
        self.count = len(arrays[0]) if arrays else 1
        self.size = size = min(self.count, machine.chunk)
        self.long_run = math.ceil(LONG_RUN / machine.chunk) * machine.chunk
        self.narrows = any(a.dtype.kind == "f" and a.dtype > machine.dtype for a in arrays)
        self.staged = machine.staged(size)
        self.lends = any(
            first.dtype == machine.dtype
            and first.nbytes >= max(LARGE_BATCH, self.count * WIDE_EXAMPLE)
            for first in arrays[:1]
        )

        # Each extra thread has its own gradients, which cost a pass over the weights to add up.
        visited = machine.visited_bytes(self.count)
        price = THREAD_CYCLES + (visited / 3 if self.task == FOR_WEIGHTS else 0)
        work = size * machine.cycles * (3 if self.task else 1)
        pieces = cut(size, int(work / price), machine.vector)
        self.jobs = machine.jobs(threads := len(pieces))
        self.by_examples = self._shares(pieces, [(0, machine.shared_size)] * threads)
        self.alone = self._shares([(0, size)], [(0, machine.shared_size)])
        rows = cut(machine.shared_size, _cores_for(visited, threads), PAGE)
        self.by_weights = self._shares([(0, 0)] * len(rows), rows)
        self.spreads_weights = _cores_for(machine.shared_size * machine.dtype.itemsize, threads) > 1
        rest = self.count % machine.chunk
        last = [(min(start, rest), min(stop, rest)) for start, stop in pieces]
        self.last_chunk = self._shares(last, [(0, 0)] * threads) if rest < self.count else None

        self.in_one_call = not size or (threads == len(rows) == 1 and self.count == size)
        self.all_steps = self.task | LOAD | SETUP | EXAMPLES
        if self.task == FOR_WEIGHTS:
            self.all_steps |= UNWIND | CHECK | COMMIT

    def _shares(self, examples: list[tuple[int, int]], rows: list[tuple[int, int]]) -> Shares:
        pieces = zip(self.machine.jobs(len(rows)), examples, rows, strict=True)
        private = [(job.address, *these, *those, len(self.jobs)) for job, these, those in pieces]
        return Shares(self.machine.native, private)

    def run(self, arrays: Arrays, seed: int, careful: int = 0) -> Any:
        """The mean result for `backward`, and otherwise an array with a row for each example."""
        machine, out = self.machine, None
        if self.task != FOR_WEIGHTS:
            width = machine.plan.graph.input_count if self.task else len(machine.plan.outputs)
            out = np.empty((self.count, width), machine.dtype)
        elif self.staged:  # a penalty, which has no examples, does not settle this
            weights_are_spread[0] = self.spreads_weights
        with machine.lock:
            if not machine.is_clean:  # the last call failed, or was interrupted
                machine.totals[:] = 0
            machine.is_clean = out is not None
            if self.in_one_call:
                common = self.all_steps | careful, 0, self.count, seed
                mean = self._run_chunk(self.alone, self.staged, arrays, common, out)
            else:
                mean = self._run_steps(self.task | careful, arrays, seed, out)
            machine.is_clean = mean == mean
        # The fastest kernels let 0 × inf become nan, where the chain rule lets the zero win. So a
        # pass that ends with a nan is thrown away and redone with care.
        if self.task and not careful and (mean != mean if out is None else np.isnan(out).any()):
            return self.run(arrays, seed, CAREFUL)
        return mean if out is None else out

    def _run_steps(self, task: int, arrays: Arrays, seed: int, out: Any) -> float:
        first_stage = len(self.machine.plan.shared.instructions)
        self.by_weights.run((LOAD, 0, 0, 0))
        if first_stage and math.isnan(self.alone.run((SETUP, 0, 0, 0))):
            raise self.Failure(0, True)
        if out is not None:
            return self._run_examples(task, arrays, range(self.count), seed, out)
        if self.count <= self.long_run:
            mean = self._run_examples(task, arrays, range(self.count), seed, None)
        else:
            mean = self._run_many(task, arrays, seed)
        last = task | MERGE | CHECK
        if first_stage:
            self.by_weights.run((MERGE, 0, 0, 0))
            self.alone.run((task | UNWIND, 0, 0, 0))
            last = task | CHECK
        if math.isnan(self.by_weights.run((last, 0, 0, 0))):
            return math.nan
        self.by_weights.run((COMMIT, 0, 0, 0))
        return mean

    def _run_many(self, task: int, arrays: Arrays, seed: int) -> float:
        """Add up gradients in float64, since a float32 total of millions of terms would drift."""
        totals = self.machine.totals[: len(self.jobs)]
        mean, exact = 0.0, np.zeros(totals.shape)
        with np.errstate(all="ignore"):
            for start in range(0, self.count, self.long_run):
                examples = range(start, min(start + self.long_run, self.count))
                mean += self._run_examples(task, arrays, examples, seed, None)
                exact += totals
                totals[:] = 0
            totals[:] = exact
        return mean

    def _run_examples(
        self, task: int, arrays: Arrays, examples: range, seed: int, out: Any
    ) -> float:
        mean, steps = 0.0, task | EXAMPLES
        for start in examples[:: self.size]:
            shares, staged = self.by_examples, self.staged
            if self.last_chunk and start + self.size > self.count:
                shares, staged = self.last_chunk, self.machine.staged(self.count - start)
            chunk = [array[start : start + self.size] for array in arrays]
            mean += self._run_chunk(shares, staged, chunk, (steps, start, self.count, seed), out)
        return mean

    def _run_chunk(
        self, shares: Shares, staged: Arrays, chunk: Arrays, common: tuple[int, ...], out: Any
    ) -> float:
        if self.machine.lend(chunk[0] if self.lends else None):
            staged, chunk = staged[1:], chunk[1:]
        if self.narrows:
            with np.errstate(over="ignore"):
                for target, array in zip(staged, chunk, strict=True):
                    target[...] = array
        else:
            for position, target in enumerate(staged):
                target[...] = chunk[position]
        mean, start = shares.run(common), common[1]
        if mean != mean:
            for job in self.jobs:
                example, bad_index = job.memory["failure"].tolist()
                if example >= 0:
                    raise self.Failure(start + example, bad_index)
        if out is not None:
            target = out[start : start + self.size]
            target[:] = self.machine.results[: target.size].reshape(target.shape)
        return mean


def _cores_for(weight_bytes: int, busy: int) -> int:
    """Weights that fit in one core's cache are best left there, unless others need them anyway."""
    return min(busy if weight_bytes < LARGE_WEIGHTS else THREADS, weight_bytes // THREAD_BYTES)
