"""A Plan with the memory to run it, laid out for the interpreter."""

import math
import threading
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..storage import aligned_zeros
from .native import runner
from .native.emit import VECTOR_BYTES, blas_address
from .native.job import JOB, PAGE
from .native.threads import THREADS
from .placement import Placement
from .plan import DOT, MATMUL, PADDING, SUM, TAKE, TAKE_SHARED, Plan, padded

MOST_LANES = 128
CACHE_BYTES = 1_500_000  # for a tile's rows and their gradients: about a core's own cache
SCRATCH_BYTES = 24_000  # at least; this much stays in the fastest cache
CHUNK_BYTES = 1_000_000  # the examples handed over at a time, which bounds memory
CHUNK_CYCLES = 50_000_000  # and their work, which bounds the wait for Ctrl-C


class Job(NamedTuple):
    """One thread's memory, and the address of the record that describes it (see job.py)."""

    address: int
    record: NDArray[Any]
    memory: dict[str, NDArray[Any]]


class Machine:
    def __init__(self, plan: Plan, shapes: Sequence[tuple[int, ...]]) -> None:
        self.plan, self._shapes = plan, shapes
        storages = plan.graph.storages
        precisions = {storage.data.dtype for storage in storages if storage.shape is not None}
        self.dtype = dtype = precisions.pop() if len(precisions) == 1 else np.dtype(np.float64)
        self.native = runner.load(dtype)
        self.lock = threading.Lock()
        self.vector = VECTOR_BYTES // dtype.itemsize

        code = np.concatenate([plan.shared.instructions, plan.each.instructions])
        takes = code[(code["code"] == TAKE) | (code["code"] == TAKE_SHARED)]
        items = int(takes["b_step"].max(initial=0))
        if items > 2 ** (np.finfo(dtype).nmant + 1):
            raise ValueError(f"{dtype} cannot tell {items:,} indices apart; use float64 weights")
        matmuls = set(
            code[code["code"] == MATMUL][["count", "c_step", "b_step", "a_step"]].tolist()
        )
        self._tile = self._choose_tile(matmuls)
        self.cycles = self._estimate_cycles()
        width = max(plan.input_rows, len(plan.outputs))
        chunk = min(CHUNK_BYTES // (width * dtype.itemsize), int(CHUNK_CYCLES / self.cycles))
        self.chunk = max(THREADS, chunk // self._tile) * self._tile
        self._scratch_size = SCRATCH_BYTES // dtype.itemsize
        longest = self._tile
        for count, height, length, _ in matmuls:
            rows, step = max(count, self._tile), padded(length) + PADDING
            self._scratch_size = max(self._scratch_size, rows * step)
            longest = max(longest, rows, height)

        self.shared_size = padded(plan.shared.size) + 2 * PADDING
        shared = aligned_zeros(self.shared_size, dtype)
        with np.errstate(over="ignore"):
            shared.put(*plan.constants)
        placement = Placement(plan, shared)
        self._memory = {
            "code": code,
            "tables": plan.tables,
            "outputs": np.array(plan.outputs, np.int32),
            "counting": np.arange(max(longest, self._scratch_size // PADDING), dtype=np.int32),
            "storages": placement.storages,
            "shifts": placement.shifts,
            "pages": placement.pages,
            "unstaged": np.zeros(2, np.int64),
            "shared": shared,
            "totals": aligned_zeros(THREADS * self.shared_size, dtype),  # each thread's gradients
            "staged": aligned_zeros(self.chunk * plan.input_rows, dtype).reshape(self.chunk, -1),
            "results": aligned_zeros(self.chunk * width, dtype),
        }
        self._jobs: list[Job] = []
        self.totals = self._memory["totals"].reshape(THREADS, -1)
        self.is_clean = True  # whether the totals are all zero
        self.results = self._memory["results"]
        self._unstaged = self._memory["unstaged"].data
        self._staged_address = self._memory["staged"].ctypes.data

    def _choose_tile(self, matmuls: set[tuple[int, ...]]) -> int:
        """Lanes in a tile. A large matrix is read once for each tile, so it asks for more."""
        largest = max((height * stride for _, height, _, stride in matmuls), default=0)
        room = max(CACHE_BYTES // self.dtype.itemsize, 4 * largest)
        pairs = min(room // (2 * self.plan.each.size), MOST_LANES) // (2 * self.vector)
        return pairs * 2 * self.vector or self.vector

    def _estimate_cycles(self) -> float:
        """A rough count of processor cycles for one example's forward pass."""
        steps = self.plan.each.instructions
        code, count = steps["code"], steps["count"].astype(float)
        products = (count * steps["b_step"] * steps["c_step"])[code == MATMUL].sum()
        terms = (count * steps["a_step"])[(code >= SUM) & (code <= DOT)].sum()
        return float(4 * self.plan.each.size + products / 2 + terms) / self.vector

    def visited_bytes(self, examples: int) -> int:
        """About how much of the totals a backward pass uses, if each pick is on its own page."""
        picks = np.count_nonzero(self.plan.each.instructions["code"] == TAKE_SHARED)
        pages = int(np.count_nonzero(self._memory["pages"]) + examples * picks)
        return min(pages * PAGE, self.shared_size) * self.dtype.itemsize

    def _new_job(self) -> Job:
        plan = self.plan
        memory = self._memory | {
            "shared_adjoints": self._memory["totals"][len(self._jobs) * self.shared_size :],
            "rows": aligned_zeros(plan.each.size * self._tile, self.dtype),
            "adjoints": aligned_zeros(plan.each.size * self._tile, self.dtype),
            "scratch": aligned_zeros(self._scratch_size, self.dtype),
            "examples": aligned_zeros(self._tile, np.int32),
            "failure": aligned_zeros(2, np.int32),
        }
        fields = {name: array.ctypes.data for name, array in memory.items()} | {
            "shared_steps": len(plan.shared.instructions),
            "steps": len(memory["code"]),
            "output_count": len(plan.outputs),
            "storage_count": len(memory["storages"]),
            "weight_count": plan.weight_count,
            "shared_size": self.shared_size,
            "input_count": plan.graph.input_count,
            "input_rows": plan.input_rows,
            "draw_count": plan.draw_count,
            "row_count": plan.each.size,
            "tile": self._tile,
            "scratch_size": self._scratch_size,
            "gemm": blas_address("gemm", self.dtype),
            "gemv": blas_address("gemv", self.dtype),
        }
        record = np.array([fields[name] for name in JOB], np.int64)
        return Job(record.ctypes.data, record, memory)

    def jobs(self, count: int) -> list[Job]:
        with self.lock:
            while len(self._jobs) < count:
                self._jobs.append(self._new_job())
        return self._jobs[:count]

    def staged(self, count: int) -> list[NDArray[Any]]:
        """Where to put each argument for `count` examples. NumPy's copy handles every layout."""
        views, column = [], 0
        for shape in self._shapes:
            columns = self._memory["staged"][:count, column : column + math.prod(shape)]
            views.append(columns.reshape(count, *shape))
            column += math.prod(shape)
        return views

    def lend(self, array: NDArray[Any] | None) -> bool:
        """Have the next run read its first argument where it is. Returns whether it can."""
        if array is None or not (array.flags.c_contiguous and array.flags.aligned):
            self._unstaged[1] = 0
            return False
        self._unstaged[0] = (array.ctypes.data - self._staged_address) // array.itemsize
        self._unstaged[1] = array.size // len(array)
        return True
