"""Takes back a backward pass that a user's own derivative rule has stopped halfway."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any


@contextmanager
def undone_on_error(nodes: list[Any]) -> Iterator[None]:
    """After an error, each leaf below these inner nodes has the gradient that it had before."""
    leaves, blocks = {}, []
    for node in nodes:
        for source in node._sources() if node._wide else (node._first, node._second):
            if source is not None and source.op is None:
                leaves[source] = source._grad
        if node.op == "vector" and type(node.values) is not tuple:
            blocks.append((node.values._grad, node.values._grad.copy()))
    try:
        yield
    except BaseException:
        for leaf, grad in leaves.items():
            leaf._grad = grad
        for array, grads in blocks:
            array[:] = grads
        raise
