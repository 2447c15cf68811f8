"""Where the interpreter finds a Plan's weights, and which of their gradients it must visit.

A call copies the weights into the first stage, unless only matrix products and picks read them.
Those it reads in place, which for a small batch saves as much time as the arithmetic takes.
"""

import numpy as np

from .lists import Array
from .native.job import PAGE
from .plan import MATMUL, Plan


class Placement:
    """The arrays that tell the interpreter so, for a first stage that lives in `shared`."""

    def __init__(self, plan: Plan, shared: Array) -> None:
        storages, starts = plan.graph.storages, plan.starts
        suitable = [s.data.dtype == shared.dtype and s.data.size > PAGE for s in storages]
        in_place = np.append(np.array(suitable, bool), False) & ~plan.read_by_row
        records = [
            (s.data.ctypes.data, s.grad.ctypes.data, s.data.size, s.data.itemsize, flag)
            for s, flag in zip(storages, in_place, strict=False)
        ]
        self.storages = np.array(records, np.int64).reshape(-1, 5)
        # How far each part's numbers are from where its rows would be.
        distances = (self.storages[:, 0] - shared.ctypes.data) // shared.itemsize
        self.shifts = (np.append(distances, 0) - starts) * in_place

        only_picked = in_place.copy()
        for stage in plan.shared, plan.each:
            only_picked[stage.instructions["d"][stage.instructions["code"] == MATMUL]] = False
        used = np.ones(-(-len(shared) // PAGE), bool)
        for part in np.flatnonzero(only_picked):
            used[-(-starts[part] // PAGE) : starts[part + 1] // PAGE] = False
        pages, unused = np.arange(len(used)), np.append(np.flatnonzero(~used), len(used))
        self.pages = (unused[unused.searchsorted(pages)] - pages).astype(np.int32)
