r"""Splits a graph into the largest clusters that can each run as one op.

Each node gets a *level*: how often a path to it has left a cluster. Connected nodes with one level, one device and the
same conditions are a cluster. A path that leaves a cluster reaches a higher level, and so never returns to it.

    a -> b -> [string op] -> c       a and b have level 0, and c has level 1.
          \__________________^
"""

from collections.abc import Callable, Hashable

from frit._tf import variables
from frit._tf.graphs import ARGUMENT, RESOURCE, RESULT, VARIANT, Graph, Node, reach
from frit._tf.order import find_conditions, find_predecessors
from frit._tf.support import PRODUCT, STATIC, Support, is_literal

_FEWEST_OPS = 4  # As for XLA.
_FREE = ("Identity", "IdentityN", "NoOp", "Const", "ReadVariableOp", "Reshape", "StopGradient", "ExpandDims", "Squeeze")


class Split:
    """`clusters` lists the nodes of each in order, and `support.left` has the reasons for all other ops."""

    def __init__(self, graph: Graph, given: Callable[[Node], str | None], device_of: Callable[[Node], str]) -> None:
        self._graph = graph
        self._earlier = find_predecessors(graph)
        self._order = order = [graph.nodes[name] for name in self._earlier]
        self._later: dict[str, list[str]] = {name: [] for name in graph.nodes}
        for name, node in graph.nodes.items():
            for each in self._earlier.get(name, node.predecessors()):
                self._later[each].append(name)
        self.support = Support(graph, order, given)
        conditions = find_conditions(graph, order)
        self._groups: dict[str, Hashable] = {
            node.name: (device_of(node), conditions[node.name])
            for node in order
            if node.op not in (ARGUMENT, RESULT) and node.name not in self.support.left and not is_literal(node)
        }
        while True:
            self.clusters = self._connect(self._find_levels())
            if not sum(map(self._leave_lists, self.clusters)):
                break
        self.clusters = [kept for each in self.clusters if (kept := self._keep_if_worthy(self._trim(each)))]

    def _leave(self, name: str, reason: str) -> None:
        del self._groups[name]
        self.support.left[name] = reason

    def _step(self, source: str, target: str) -> int:
        return source in self._groups and self._groups[source] != self._groups.get(target)

    def _find_levels(self) -> dict[str, int]:
        levels: dict[str, int] = {}
        for name, earlier in self._earlier.items():
            levels[name] = max((levels[each] + self._step(each, name) for each in earlier), default=0)
        # Each op then moves to the cluster that first needs it, so that the reads of variables join their writes.
        for name in reversed(levels):
            later = [each for each in self._later[name] if each in levels]
            if name in self._groups and later:
                level = min(levels[each] - self._step(name, each) for each in later)
                if any(levels[each] == level for each in later):
                    levels[name] = level
        return levels

    def _connect(self, levels: dict[str, int]) -> list[list[Node]]:
        keys = {name: (levels[name], group) for name, group in self._groups.items()}

        def neighbours(name: str) -> list[str]:
            return [each for each in self._earlier[name] + self._later[name] if keys.get(each) == keys[name]]

        clusters: list[list[Node]] = []
        homes: dict[str, list[Node]] = {}
        for name in keys:
            if name not in homes:
                clusters.append([])
                homes |= dict.fromkeys(reach([name], neighbours), clusters[-1])
            homes[name].append(self._graph.nodes[name])
        return clusters

    def _leave_lists(self, cluster: list[Node]) -> bool:
        """A tensor list cannot enter or leave a program. Returns whether any would."""
        graph, names = self._graph, {node.name for node in cluster}
        readers = {each for name in names for each in self._later[name]} | names
        crossing = {
            name if name in names else tensor.node
            for name in readers
            for tensor in graph.nodes[name].inputs
            if graph.dtype(tensor) == VARIANT and (name in names) != (tensor.node in names)
        }

        # All ops on a list share its fate.
        def sharers(name: str) -> list[str]:
            near = [each for each in self._later[name] if each in names]
            edges = [(tensor, each) for each in [name, *near] for tensor in graph.nodes[each].inputs]
            ends = [(tensor.node, each) for tensor, each in edges if graph.dtype(tensor) == VARIANT]
            return [end for pair in ends if name in pair for end in pair if end in names]

        for name in sorted(reach(crossing, sharers)):
            self._leave(name, "it shares a tensor list with an op of TensorFlow's")
        return bool(crossing)

    def _trim(self, cluster: list[Node]) -> list[Node]:
        """Leaves out what only passes a tensor through, since a program would have to copy that."""
        names = {node.name for node in cluster}
        for node in cluster:
            if node.op in _FREE and not any(each in names for each in node.predecessors()):
                readers = [self._graph.nodes[each] for each in self._later[node.name] if each not in names]
                is_read_outside = any(tensor.node == node.name for each in readers for tensor in each.inputs)
                if is_read_outside or RESOURCE in node.dtypes:
                    names.remove(node.name)
                    self._leave(node.name, "it only passes a tensor on")
        return [node for node in cluster if node.name in names]

    def _keep_if_worthy(self, cluster: list[Node]) -> list[Node]:
        graph, names = self._graph, {node.name for node in cluster}
        sources = (graph.nodes[each.node] for node in cluster for each in node.inputs if each.node not in names)
        work = [node for node in cluster if node.op not in _FREE and self.support.weights[node.name] != STATIC]
        if any(PRODUCT.fullmatch(node.op) or node.op in variables.LOOPS for node in work):
            return cluster
        if all(each.op == "Const" for each in sources):
            reason = "it depends on no input"
        elif len(work) < _FEWEST_OPS and not any(node.functions() or node.attr("_XlaCompile").b for node in work):
            reason = "its cluster would be too small to gain"
        else:
            return cluster
        for node in cluster:
            self._leave(node.name, reason)
        return []
