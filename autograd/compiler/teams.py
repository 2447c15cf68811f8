"""Which nodes of a Graph can run together as a team, and in what order the teams run.

Nodes at the same depth cannot depend on each other. Among them, dots that share weights or
inputs form a matrix product, and other nodes with the same op, size and index form a team.
"""

from collections import defaultdict

import numpy as np

from ..ops import DOT, SUM
from .graph import CONSTANT, INPUT, PICK, UNIFORM, VECTOR, WEIGHT, WEIGHTS, Graph
from .lists import Array, changes, follow, split
from .native import walks

SMALLEST_MATMUL = 12  # products; below this, plain dots cost less than setting one up
LONG_SUM = 128  # terms; from here, a sum in the first stage is worth folding in halves


class Teams:
    """`order` lists the nodes that compute something. A team's members share their `leader`."""

    def __init__(self, graph: Graph) -> None:
        self.graph, inputs = graph, graph.inputs
        # A node that is the same for every example has a negative depth.
        depths = np.where(graph.are(INPUT, UNIFORM), 0, -len(graph) - 1)
        self.depth = walks.highest(graph, depths, ~graph.are(VECTOR)[inputs.owners])
        self.shared = self.depth < 0

        # A node's size is its number of inputs; that of weights or of a dot, the vector's length.
        self.size = inputs.lengths.copy()
        weights, dots, picks = map(graph.find, (WEIGHTS, DOT, PICK))
        self.size[weights] = graph.ranges[graph.details[weights], 2]
        self.size[dots] = self.size[inputs.table(dots, 1)[:, 0]]

        # Leaves of one kind count as a team too, with a leader that is no node.
        computes = ~graph.are(INPUT, CONSTANT, UNIFORM, WEIGHT, WEIGHTS, VECTOR)
        self.leader = np.where(computes, np.arange(len(graph)), -1 - graph.codes)
        # Members stand in the order of their `place`. Picks from one table stand together.
        place = np.where(graph.are(INPUT, UNIFORM, WEIGHT), graph.details, np.arange(len(graph)))
        place[weights] = len(graph) + graph.ranges[graph.details[weights], 0]
        index = np.zeros(len(graph), np.int64)
        items, index[picks] = inputs.table(picks, 2).T
        place[picks] = place[items]

        self.plain = computes.copy()  # neither part of a matrix product nor a long sum
        self.matmuls = self._find_matmuls(dots)
        for members in self.matmuls:
            self.leader[members], self.plain[members] = members[0, 0], False
            place[members.ravel()] = np.arange(members.size)
        long = self.plain & self.shared & graph.are(SUM, DOT) & (self.size >= LONG_SUM)
        self.long_sums, self.plain = long.nonzero()[0], self.plain & ~long
        nodes, starts = _sorted(self.plain.nonzero()[0], self.depth, graph.codes, self.size, index)
        self.leader[nodes] = nodes[starts].repeat(np.diff(starts, append=len(nodes)))
        self.order = self._in_order(computes.nonzero()[0], place)

    def _in_order(self, nodes: Array, place: Array) -> Array:
        """An op with one input follows its input's order, so that it reads neighbouring rows."""
        graph, inputs = self.graph, self.graph.inputs
        parent, unary = np.arange(len(graph)), graph.elementwise & (inputs.lengths == 1)
        parent[unary] = inputs.items[inputs.starts[unary]]
        origin, leader = follow(parent), self.leader
        return _sorted(nodes, self.depth, leader, leader[parent], leader[origin], place[origin])[0]

    def _find_matmuls(self, dots: Array) -> list[Array]:
        """Tables of dots, with a row for each vector and a column for each row of the matrix."""
        inputs, xs = self.graph.inputs, np.zeros(len(self.graph), np.int64)
        weights, xs[dots] = inputs.table(dots, 2).T
        dots, starts = _sorted(dots[self.shared[weights]], self.depth, xs)
        matrices = split(inputs.table(dots, 3)[:, ::2], starts)  # the weights and the biases
        by_matrix = defaultdict(list)
        for members, matrix in zip(split(dots, starts), matrices, strict=True):
            by_matrix[self.depth[members[0]], matrix.tobytes()].append(members)
        matmuls = []
        for rows in by_matrix.values():
            first, count = rows[0][0], len(rows) * len(rows[0])
            alone = self.shared[first] and count == 1
            if not alone and count * self.size[first] >= SMALLEST_MATMUL:
                members = np.array(rows)
                matmuls.append(members[members[:, 0].argsort()])
        return matmuls


def _sorted(nodes: Array, *keys: Array) -> tuple[Array, Array]:
    """The nodes in the order of their keys, and where each run of equal keys starts."""
    nodes = nodes[np.lexsort([key[nodes] for key in reversed(keys)])]
    return nodes, changes(*[key[nodes] for key in keys])
