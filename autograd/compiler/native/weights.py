"""Passes over all the weights: reading them, and handing over their gradients.

Each thread adds up gradients in `totals` of its own, which are zero between calls. A batch picks
few rows from a large table, so passes visit only the `pages` of the totals that may be other than
zero. A page's entry is 0 if it is unused, PICKED for this call, or else how many from it on are
always used.
"""

from typing import Any

from .compiling import jit
from .job import CHECK, COMMIT, MERGE, PAGE, PICKED, STORAGE, STORAGE_BYTES
from .pointers import FLOAT32S, FLOAT64S, at, view
from .reductions import fill


@jit
def _copy(target: Any, source: Any, count: int) -> None:
    for i in range(count):
        target[i] = source[i]


@jit
def _move(target: Any, source: Any, count: int) -> None:
    for i in range(count):
        target[i] += source[i]
        source[i] = 0


@jit
def _has_nan(numbers: Any, count: int) -> bool:
    found = False
    for i in range(count):
        found |= numbers[i] != numbers[i]
    return found


@jit
def exchange(job: Any, low: int, high: int, back: bool) -> None:
    """Read the weights from `low` to `high` out of their storages, or add to their gradients."""
    first, last = 0, job.storage_count
    while first < last:  # bisect for the storage that holds `low`, as there may be thousands
        middle = (first + last) // 2
        if view(job.storages + middle * STORAGE_BYTES, STORAGE).stop <= low:
            first = middle + 1
        else:
            last = middle
    for i in range(first, job.storage_count):
        storage = view(job.storages + i * STORAGE_BYTES, STORAGE)
        if storage.start >= high:
            break
        start, stop = max(low, storage.start), min(high, storage.stop)
        address = storage.grad if back else storage.data
        address += (start - storage.start) * storage.cell_bytes
        if back and storage.cell_bytes == 4:
            _move(view(address, FLOAT32S), at(job.totals, start), stop - start)
        elif back:
            _move(view(address, FLOAT64S), at(job.totals, start), stop - start)
        elif storage.in_place:
            continue
        elif storage.cell_bytes == 4:
            _copy(at(job.shared, start), view(address, FLOAT32S), stop - start)
        else:
            _copy(at(job.shared, start), view(address, FLOAT64S), stop - start)


@jit
def sweep(job: Any, steps: int, low: int, high: int, threads: int) -> bool:
    """MERGE, CHECK or COMMIT the used pages from row `low` to `high`. False if CHECK met a nan."""
    page, end = low // PAGE, (high + PAGE - 1) // PAGE
    while page < end:
        count = job.pages[page]
        if not count:
            page += 1
            continue
        start, stop = page * PAGE, min((page + abs(count)) * PAGE, high)
        totals, weights = at(job.totals, start), max(min(stop, job.weight_count) - start, 0)
        for thread in range(1, threads if steps & MERGE else 1):
            _move(totals, at(totals, thread * job.shared_size), stop - start)
        if steps & CHECK and _has_nan(totals, weights):
            return False
        if steps & COMMIT:
            exchange(job, start, stop, True)
            fill(at(totals, weights), stop - start - weights, 0.0)
            if count == PICKED:
                job.pages[page] = 0
        page += abs(count)
    return True
