"""Tracing: run the user's function on placeholders, and write down the graph that it built.

Placeholders hold no usable number. Whatever would read one is refused, since its outcome would
be frozen into the program and be silently wrong for other examples.
"""

import inspect
import math
import pickle
import random
import traceback
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from ..blocks import Block
from ..context import TraceError, current_tracer, scope, setting
from ..dots import vector
from ..functions import row_length
from ..ops import Op
from ..value import Constant, Value, as_value, next_order, unary
from .graph import DETACH, INPUT, UNIFORM, Graph
from .picks import Column, Pick
from .recording import Recording
from .writing import write

MAX_NODES = 2_000_000
CURES = (
    "use ag.where to choose, ag.take to index, ag.equal to compare and v.detach() to stop a "
    "gradient, or run eagerly (compiled=False)"
)


def trace(fn: Callable[..., Any], shapes: Sequence[tuple[int, ...]]) -> Graph:
    """The graph of `fn` for one example, whose arguments have the given shapes."""
    before = _random_state()
    recording = Tracer(fn).record(shapes)
    # A coin flip can come out the same twice, so look harder if one may have been made.
    for _ in range(1 if _random_state() == before else 16):
        tracer = Tracer(fn)
        if tracer.record(shapes) != recording:
            raise tracer.objection(
                "gave two different graphs when traced twice",
                "draw random numbers with ag.uniform(), keep a number that must change in a "
                "Value, and make weights and define ops outside the function",
            )
    return write(recording)


def _random_state() -> bytes:
    return pickle.dumps((random.getstate(), np.random.get_state(legacy=False)))


def _is_library(filename: str) -> bool:
    """Whether a file is part of autograd, NumPy or Python itself."""
    standard = filename.startswith(str(Path(random.__file__).parent))
    ours = filename.startswith((str(Path(__file__).parents[1]), *np.__path__, "<frozen"))
    return ours or (standard and "-packages" not in filename)


class Tracer:
    """One run of a function. The eager core calls it in place of anything that needs a number."""

    def __init__(self, fn: Callable[..., Any]) -> None:
        self.fn = fn
        self.start = next_order()
        self.placeholders: dict[Value, tuple[Op, int]] = {}
        self.input_count = self.draws = 0
        self.size = 0
        self.refused: TraceError | None = None
        self.conversion: TraceError | None = None

    def record(self, shapes: Sequence[tuple[int, ...]]) -> Recording:
        self.grow(sum(map(math.prod, shapes)))
        with setting(current_tracer, self), scope("trace"):
            arguments = [self._argument(shape) for shape in shapes]
            self.input_count = len(self.placeholders)
            try:
                result = self.fn(*arguments)
            except LookupError as error:
                # Arrays and dicts report a Value used as an index in words of their own.
                if isinstance(error, KeyError) and error.args and isinstance(error.args[0], Value):
                    raise self.objection("uses a Value as a key", CURES, error) from None
                if self.conversion:
                    raise self.conversion from None
                raise
        if self.refused:  # the function caught it and went on
            raise self.refused
        shape, outputs = self._flatten(result)
        return Recording(self, outputs, shape)

    def _argument(self, shape: tuple[int, ...]) -> Any:
        if shape:
            return [self._argument(shape[1:]) for _ in range(shape[0])]
        return self._placeholder(INPUT, len(self.placeholders))

    def _placeholder(self, op: Op, number: int) -> Value:
        value = Value(math.nan)
        self.placeholders[value] = op, number
        return value

    def _flatten(self, result: Any) -> tuple[tuple[int, ...], list[Value]]:
        if row_length(result) is None:
            try:
                return (), [as_value(result)]
            except TypeError:
                found = f"returned {type(result).__name__}"
                raise self.objection(found, "return a Value, or nested lists of Values") from None
        parts = [self._flatten(item) for item in result]
        shapes = sorted({shape for shape, _ in parts}) or [()]
        if len(shapes) > 1:
            raise ValueError(f"a compiled function must return rows of one shape, got {shapes}")
        return (len(parts), *shapes[0]), [value for _, values in parts for value in values]

    def uniform(self) -> Value:
        self.draws += 1
        return self._placeholder(UNIFORM, self.draws - 1)

    def detach(self, value: Value) -> Value:
        if value.op and value._order < self.start:
            return Constant(value._data)
        return unary(DETACH, value)

    def take(self, items: Any, index: Value) -> Any:
        if isinstance(items, Block):
            flat, width = items.flat, items.size // len(items)
            picks = [Pick(Column(flat, first, width), index) for first in range(width)]
            return np.array(picks, dtype=object).reshape(items.shape[1:]).tolist()
        lengths = set(map(row_length, items))
        if lengths == {None}:
            return Pick(vector(items, Constant), index)
        return [self.take(column, index) for column in zip(*items, strict=True)]

    def grow(self, nodes: int) -> None:
        self.size += nodes
        if self.size > MAX_NODES:
            raise self.objection(
                f"makes more than {MAX_NODES:,} nodes for one example",
                "write weighted sums with ag.dot, and pass the data as arguments, not in a loop",
            )

    def refusal(self, action: str, cure: str) -> TraceError:
        self.refused = self.refused or self.objection(action, cure or CURES)
        return self.refused

    def objection(self, action: str, cure: str, error: Exception | None = None) -> TraceError:
        return TraceError(f"cannot compile a function that {action}; {cure}\n{self._line(error)}")

    def _line(self, error: Exception | None) -> str:
        """The user's line that is running, or else the function's first."""
        frames = traceback.extract_stack()
        entries = [i for i, frame in enumerate(frames) if frame.filename == __file__]
        running = [i for i in entries if frames[i].name == "record"]
        inside = frames[running[-1] :] if running else []
        if error:
            inside = traceback.extract_tb(error.__traceback__)
        users = [frame for frame in inside if not _is_library(frame.filename)]
        code = getattr(inspect.unwrap(self.fn), "__code__", None)
        if not users and code:
            users = [traceback.FrameSummary(code.co_filename, code.co_firstlineno, code.co_name)]
        return "".join(traceback.format_list(users[-1:])).rstrip() or f"  in {self.fn!r}"
