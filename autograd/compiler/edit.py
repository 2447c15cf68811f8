"""How a pass changes a Graph: it adds nodes, and says which old nodes they stand in for."""

from dataclasses import replace

import numpy as np

from ..ops import Op
from .graph import CODES, CONSTANT, Graph, bits
from .lists import Array, Lists, follow
from .native import walks


class Edit:
    """Each call handles many nodes at once, and takes an entry for each."""

    def __init__(self, graph: Graph) -> None:
        self.graph, self.size = graph, len(graph)
        self._codes, self._inputs, self._details = [graph.codes], [graph.inputs], [graph.details]
        self._places = [np.arange(len(graph))]
        self._replaced: list[tuple[Array, Array]] = []

    def add(self, op: Op | Array, inputs: Lists, places: Array, details: Array | int = 0) -> Array:
        """New nodes, which will follow the old nodes at `places`. Returns their positions."""
        count = len(places)
        self._codes.append(np.full(count, CODES[op] if isinstance(op, Op) else op))
        self._inputs.append(inputs)
        self._details.append(np.full(count, details))
        self._places.append(places)
        self.size += count
        return np.arange(self.size - count, self.size)

    def add_constants(self, numbers: Array | float, places: Array) -> Array:
        return self.add(CONSTANT, Lists(np.zeros_like(places), places[:0]), places, bits(numbers))

    def redirect(self, old: Array, new: Array) -> None:
        """Whatever used an old node uses the new one instead."""
        if len(old):
            self._replaced.append((old, new))

    def replace(self, old: Array, op: Op, inputs: Lists) -> None:
        self.redirect(old, self.add(op, inputs, old))

    def finish(self) -> Graph:
        """The edited graph, without the nodes that no output depends on any more."""
        if not self._replaced:
            return self.graph
        stand_ins = np.arange(self.size)
        for old, new in self._replaced:
            stand_ins[old] = new
        stand_ins = follow(stand_ins)
        inputs, outputs = Lists.joined(self._inputs), stand_ins[self.graph.outputs]
        inputs = inputs.holding(stand_ins[inputs.items])
        order = np.concatenate(self._places).argsort(kind="stable")
        codes, details = np.concatenate(self._codes), np.concatenate(self._details)
        graph = replace(self.graph, codes=codes, inputs=inputs, details=details, outputs=outputs)
        return graph.reordered(walks.needed(inputs, order, outputs))
