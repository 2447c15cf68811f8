"""`ag.compile` and the `Program` that it returns."""

import concurrent.futures.thread  # noqa: F401 (SciPy loads it, which fails once main has ended)
import math
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ..backward import require_finite
from ..context import draw, is_training, refuse_if_tracing
from ..storage import real_array
from ..value import Value
from .graph import Graph
from .listing import listing
from .rebuild import rebuild
from .trace import trace

if TYPE_CHECKING:
    from .batch import Batch
    from .machine import Machine


class _Checked(NamedTuple):
    call: list[Any]
    graph: Graph
    batch: "Batch"
    random: bool


class Program:
    """A function of one example, run over a batch. Axis 0 of every argument is the example.

    The function is traced on the first call, and again for each new example shape or training
    mode. `print(program)` shows the instructions of the latest call.

    An IndexError from `ag.take`, and the FloatingPointError for a result that has no gradient,
    carry the row of the batch as `.example` and the rest of the message as `.reason`.
    """

    def __init__(self, fn: Callable[..., Any]) -> None:
        if not callable(fn):
            raise TypeError(f"ag.compile needs a function, got {type(fn).__name__}")
        self.fn = fn
        self._traces: dict[tuple[Any, ...], tuple[Graph, Machine]] = {}
        self._latest: _Checked | None = None

    def __call__(self, *arguments: ArrayLike) -> NDArray[Any]:
        """The result for each example, as an array."""
        results, (_, graph, _, _) = self._run("forward", arguments)
        return results.reshape((len(results), *graph.shape) if arguments else graph.shape)  # type: ignore[no-any-return]

    def backward(self, *arguments: ArrayLike) -> float:
        """Add the gradient of the mean result to each leaf's `.grad`, and return that mean."""
        return self._run("backward", arguments)[0]  # type: ignore[no-any-return]

    def input_gradients(self, *arguments: ArrayLike) -> list[NDArray[Any]]:
        """Each example's own gradient, as one array for each argument. No `.grad` changes."""
        arrays = _arrays(arguments)
        gradients, _ = self._run("input_gradients", arrays)
        ends = np.cumsum([math.prod(array.shape[1:]) for array in arrays], dtype=int)
        parts = np.split(gradients, ends, axis=1)
        return [part.reshape(array.shape) for part, array in zip(parts, arrays, strict=False)]

    def _run(self, task: str, arguments: Sequence[Any]) -> tuple[Any, _Checked]:
        refuse_if_tracing("calls a compiled program (call the function itself)")
        call: list[Any] = [task, is_training()]
        for argument in arguments:
            if type(argument) is not np.ndarray:
                return self._run(task, _arrays(arguments))
            call += argument.shape, argument.dtype
        # A training loop makes the same call again and again, and needs it checked only once.
        latest = self._latest
        if latest is None or latest.call != call:
            if any(argument.dtype.kind not in "biuf" for argument in arguments):
                return self._run(task, _arrays(arguments))
            self._latest = latest = self._check(call, task, arguments)
        _, graph, batch, random = latest
        seed = int(draw() * 2**53) if random else 0
        try:
            return batch.run(arguments, seed), latest
        except batch.Failure as failure:
            raise _diagnose(graph, batch.machine.dtype, arguments, seed, *failure.args) from None

    def _check(self, call: list[Any], task: str, arrays: Sequence[NDArray[Any]]) -> _Checked:
        from .batch import Batch  # loads Numba

        graph, machine = self._trace(arrays)
        if task != "forward" and graph.shape:
            raise ValueError(
                "a gradient needs a function that returns one Value, but this returns shape "
                f"{graph.shape}; pick one, or add them with ag.sum"
            )
        if task == "backward" and arrays and not len(arrays[0]):
            raise ValueError("backward needs at least one example, got none")
        return _Checked(call, graph, Batch(machine, task, arrays), machine.plan.draw_count > 0)

    def _trace(self, arrays: Sequence[NDArray[Any]]) -> tuple[Graph, "Machine"]:
        from .group import group
        from .machine import Machine
        from .simplify import simplify

        if any(array.ndim == 0 for array in arrays):
            raise ValueError(
                "an argument is a single number, but axis 0 of each must count the examples; "
                "for one example pass [x]"
            )
        if len(set(map(len, arrays))) > 1:
            counts = " and ".join(str(len(array)) for array in arrays)
            raise ValueError(f"the arguments must hold equally many examples, got {counts}")
        shapes = [array.shape[1:] for array in arrays]
        key = is_training(), *shapes
        if key not in self._traces:
            graph = trace(self.fn, shapes)
            self._traces[key] = graph, Machine(group(simplify(graph)), shapes)
        return self._traces[key]

    def __str__(self) -> str:
        if self._latest is None:
            return "a program that has not been called yet, and so has no instructions"
        machine = self._latest.batch.machine
        return f"in {machine.dtype}, {listing(machine.plan)}"

    def __reduce__(self) -> tuple[Any, ...]:
        return Program, (self.fn,)  # a trace holds addresses, so a copy makes its own


def _arrays(arguments: Sequence[ArrayLike]) -> list[NDArray[Any]]:
    return [real_array(argument, "an argument of a program") for argument in arguments]


def _diagnose(
    graph: Graph,
    dtype: Any,
    arrays: Sequence[NDArray[Any]],
    seed: int,
    example: int,
    bad_index: bool,
) -> Exception:
    """The interpreter knows only which example failed. Eager code can say why."""
    inputs = [Value(number) for array in arrays for number in np.ravel(array[example])]
    try:
        outputs, _ = rebuild(graph, inputs, dtype, seed, example)
        if bad_index:
            raise IndexError(f"an index of ag.take is not a valid one when computed in {dtype}")
        require_finite(outputs[0])
        raise FloatingPointError("the result is not finite: a sum overflowed on the way.")
    except (IndexError, FloatingPointError) as cause:
        narrow = dtype == np.float32 and not bad_index
        reason = f"{cause}{' The program runs in float32.' if narrow else ''}"
        error: Any = type(cause)(f"example {example}: {reason}" if arrays else reason)
    error.example, error.reason = example if arrays else None, reason
    return error  # type: ignore[no-any-return]


def compile(fn: Callable[..., Any]) -> Program:
    """Compile scalar code for one example into a Program that runs over a batch.

    >>> w = Value(3.0)
    >>> program = compile(lambda x, y: (w * x - y) ** 2)
    >>> program([1, 2], [0, 0]).tolist()
    [9.0, 36.0]
    >>> program.backward([1, 2], [0, 0]), w.grad
    (22.5, 15.0)
    """
    return Program(fn)
