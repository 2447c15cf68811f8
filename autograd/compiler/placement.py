"""Where the interpreter finds a Plan's weights, and which of their gradients it must visit.

A call copies the weights into the first stage, which for a small batch takes as long as the
arithmetic. So a storage is read in place if only matrix products and picks read it, it has the
program's precision, and it is larger than a page (see native/weights.py).
"""

import numpy as np

from .lists import Array
from .native.job import PAGE, STORAGE
from .plan import MATMUL, Plan


class Placement:
    """The arrays that tell the interpreter so, for a first stage that lives in `shared`."""

    def __init__(self, plan: Plan, shared: Array) -> None:
        storages, starts = plan.graph.storages, plan.starts
        suitable = [s.data.dtype == shared.dtype and s.data.size > PAGE for s in storages]
        in_place = np.append(np.array(suitable, bool), False) & ~plan.read_by_row
        records = [
            (
                s.data.ctypes.data,
                s.grad.ctypes.data,
                *starts[i : i + 2],
                s.data.itemsize,
                in_place[i],
            )
            for i, s in enumerate(storages)
        ]
        self.storages = np.array(records, np.int64).reshape(-1, len(STORAGE.fields))
        # How far each part's numbers are from where its rows would be.
        distances = (self.storages[:, 0] - shared.ctypes.data) // shared.itemsize
        self.shifts = (np.append(distances, 0) - starts) * in_place

        only_picked = in_place.copy()
        for stage in plan.shared, plan.each:
            only_picked[stage.instructions["d"][stage.instructions["code"] == MATMUL]] = False
        always_used = np.ones(-(-len(shared) // PAGE), bool)
        for part in np.flatnonzero(only_picked):
            always_used[-(-starts[part] // PAGE) : starts[part + 1] // PAGE] = False
        self.pages = _runs_ahead(always_used)


def _runs_ahead(marks: Array) -> Array:
    """For each entry, how many from it on are marked.

    >>> _runs_ahead(np.array([True, True, False, True])).tolist()
    [2, 1, 0, 1]
    """
    positions, gaps = np.arange(len(marks)), np.append(np.flatnonzero(~marks), len(marks))
    return np.array(gaps[gaps.searchsorted(positions)] - positions, np.int32)
