"""`ag.Update`: an optimiser's rule for one weight, run over whole arrays in one native call."""

import inspect
import struct
from collections.abc import Callable, Sequence
from functools import cache, cached_property, partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .. import functions
from ..context import refuse_if_tracing
from .graph import CONSTANT, INPUT
from .trace import trace


class Update:
    """Applies `rule(m, weight, grad, *state, *settings) -> (weight, *state)` to every cell.

    Each run is a tuple of equally long, contiguous arrays `(data, grad, *state)` of one dtype.
    The rule is elementwise scalar code, and `m` offers `sqrt` and the like.

    >>> data, grad = np.array([1.0, 2.0]), np.array([10.0, 10.0])
    >>> Update(lambda m, weight, grad, lr: (weight - lr * grad,), [(data, grad)])(0.5)
    True
    >>> data.tolist()
    [-4.0, -3.0]
    """

    def __init__(self, rule: Callable[..., Any], runs: Sequence[Sequence[NDArray[Any]]]) -> None:
        self.rule, self.runs = rule, [tuple(run) for run in runs]
        if not self.runs:
            raise ValueError("an Update needs at least one run of arrays")
        for run in self.runs:
            alike = len({(array.shape, array.dtype) for array in run}) == 1
            plain = all(array.flags.c_contiguous and array.flags.writeable for array in run)
            floating = all(array.dtype in (np.float32, np.float64) for array in run)
            if not (alike and plain and floating and len(run) == len(self.runs[0]) >= 2):
                raise ValueError(
                    "each run needs as many contiguous, writable float arrays of one size and "
                    f"dtype, got {[f'{array.dtype}{list(array.shape)}' for array in run]}"
                )
        self._table = np.array(
            [(run[0].size, run[0].itemsize, *[a.ctypes.data for a in run]) for run in self.runs],
            np.int64,
        )
        self._arrays = len(self.runs[0])
        count = len(inspect.signature(rule).parameters) - 1 - self._arrays
        self._settings = np.zeros(count)
        self._set = partial(struct.Struct(f"{count}d").pack_into, self._settings.data, 0)

    @cached_property
    def _steps(self) -> tuple[Callable[[], float], ...]:
        """Calls that try the update, keep it, and zero the gradients."""
        from .native import threads, update  # loads Numba

        native = _compile_rule(self.rule, self._arrays, len(self._settings))
        cells, size = sum(run[0].size for run in self.runs), sum(run[0].nbytes for run in self.runs)
        pieces = threads.cut(cells, size // threads.THREAD_BYTES, 16)
        shares = threads.Shares(native, pieces)

        def call(step: int) -> Callable[[], float]:
            common = step, self._settings.ctypes.data, len(self.runs), self._table.ctypes.data
            alone = partial(native.call, *common, 0, cells)
            if len(pieces) == 1:
                return alone
            return lambda: shares.run(common) if threads.weights_are_spread[0] else alone()

        return call(update.TRY), call(update.KEEP), call(update.CLEAR)

    def __call__(self, *settings: float) -> bool:
        """Update every cell; or, if any number would not be finite, none, and return False."""
        refuse_if_tracing("steps an optimiser")
        try:
            self._set(*settings)
        except struct.error:
            raise TypeError(
                f"the rule takes {self._settings.size} numbers, got {settings}"
            ) from None
        attempt, keep, _ = self._steps
        return attempt() == 0 and keep() == 0

    def zero_grads(self) -> None:
        """Set the second array of every run to zero."""
        refuse_if_tracing("zeroes gradients")
        self._steps[2]()

    def __reduce__(self) -> tuple[Any, ...]:
        raise TypeError("an Update holds addresses; make a new one for the copied arrays")


@cache
def _compile_rule(rule: Callable[..., Any], arrays: int, settings: int) -> Any:
    from .native import update

    graph = trace(lambda inputs: rule(functions, *inputs), [(arrays + settings,)])
    if graph.shape != (arrays - 1,):
        raise ValueError(f"the rule must return {arrays - 1} Values, got shape {graph.shape}")
    for op, _, _ in graph:
        if not (op.arity or op is INPUT or op is CONSTANT):
            raise ValueError(f"an update rule is elementwise code on its arguments, but uses {op}")
    return update.load(graph, arrays)
