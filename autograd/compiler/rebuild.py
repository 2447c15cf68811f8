"""Runs a Graph eagerly on one example: slow, but it can say exactly what went wrong."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from .. import functions, ops
from ..blocks import Block, parameters
from ..dots import Dot, dot, vector
from ..value import Constant, Value, Wide
from .graph import CONSTANT, INPUT, PICK, UNIFORM, VECTOR, WEIGHT, WEIGHTS, Graph


def random_draw(seed: Any, example: Any, draw: Any) -> Any:
    """A number in [0, 1) that depends on nothing but its arguments, by SplitMix64's mixer.

    It has 24 bits, so that float32 holds it exactly and never rounds it up to 1.
    """
    counter = (np.uint64(example) << np.uint64(24)) + np.uint64(draw)
    bits = np.uint64(seed) + counter * np.uint64(0x9E3779B97F4A7C15)
    bits = (bits ^ (bits >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return np.int32(bits >> np.uint64(40)) * 2.0**-24


def rebuild(
    graph: Graph, inputs: Sequence[Value], dtype: DTypeLike, seed: int = 0, example: int = 0
) -> tuple[list[Value], Block]:
    """The outputs as Values, with each node rounded to `dtype`, and a copy of the weights."""
    rounded: Any = np.dtype(dtype).type
    values: list[Any] = []
    with np.errstate(all="ignore"):
        arrays = [storage.data for storage in graph.storages]
        weights = parameters(np.concatenate([[], *arrays]).astype(dtype))
        for op, sources, detail in graph:
            operands = [values[source] for source in sources]
            value: Any
            if op is INPUT:
                value = inputs[detail]
            elif op is CONSTANT:
                value = Constant(detail)
            elif op is UNIFORM:
                value = Constant(random_draw(seed, example, detail))
            elif op is WEIGHT:
                value = weights[detail]
            elif op is WEIGHTS:
                value = weights[detail.start : detail.stop : detail.step]
            elif op is VECTOR:
                value = vector(operands)
            elif op is PICK:
                value = functions.take(*operands)
            else:
                value = dot(*operands) if op is ops.DOT else Wide(op, operands)
            if isinstance(value, Value) and op is not WEIGHT:
                value._data = float(rounded(value._data))
                if isinstance(value, (Wide, Dot)):
                    value._result = value._data
            values.append(value)
    return [values[output] for output in graph.outputs], weights
