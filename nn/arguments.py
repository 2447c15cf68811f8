"""Checks on what modules are given: their settings, and the one example that they are called on."""

import math
import numbers
from collections.abc import Iterable, Mapping, Set
from typing import Any

import numpy as np

import autograd as ag
from autograd import Value


def whole_number(name: str, number: Any, least: int = 1) -> int:
    """`number` as an int, which must be `least` or more."""
    if isinstance(number, bool) or not isinstance(number, numbers.Integral):
        raise TypeError(f"{name} must be a whole number, got {number!r}")
    if int(number) < least:
        raise ValueError(f"{name} must be at least {least}, got {number}")
    return int(number)


def non_negative(name: str, number: Any, below: float = math.inf) -> float:
    """`number` as a float, which must lie in [0, below)."""
    if not isinstance(number, numbers.Real):
        raise TypeError(f"{name} must be a plain number, got {number!r}")
    if not 0 <= float(number) < below:
        limit = "finite" if below == math.inf else f"below {below:g}"
        raise ValueError(f"{name} must be {limit} and not negative, got {number}")
    return float(number)


def is_row(item: Any) -> bool:
    """Whether `item` is a list, an array or the like, and not one number."""
    if isinstance(item, (Value, float, int, np.number, str, bytes, Mapping, Set)):
        return False
    return isinstance(item, Iterable) and getattr(item, "ndim", 1) > 0


def items_of(row: Any) -> list[Any]:
    """The items along the first axis. Looping over a DataFrame would give its column names."""
    return list(row.to_numpy() if hasattr(row, "columns") else row)


def as_value(number: ag.Number) -> Value:
    """A plain number as a leaf, so that it has methods and shows as an input in drawings."""
    return number if isinstance(number, Value) else Value(number)


def unwrapped(item: Any) -> Any:
    """A list of the items in a row, or the number itself. A row of one counts as its item."""
    while is_row(item):
        item = items_of(item)
        if len(item) != 1:
            break
        (item,) = item
    return item


def input_vector(x: Any, width: int, reader: str) -> ag.Vector:
    """`x` as a row of `width` Values for dots to share. One number is a row of one."""
    if type(x) not in (list, tuple, ag.Vector, ag.Block):
        x = items_of(x) if is_row(x) else [x]
    if len(x) and is_row(x[0]):
        raise ValueError(
            f"{reader} takes one example, a flat row of {width} numbers, but got {len(x)} rows. "
            "For many examples use nn.predict(model, X); for an image put nn.Flatten() first"
        )
    inputs = ag.vector(x)
    if len(inputs) != width:
        cure = {
            0: "check the data",
            1: "X has a row for each example, so to predict for one example pass [x]",
        }.get(len(inputs), f"check the data, or build it with nin={len(inputs)}")
        raise ValueError(f"{reader} takes {width} inputs, but got {len(inputs)}; {cure}")
    return inputs
