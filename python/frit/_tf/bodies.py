"""Makes a cluster's nodes into a function of their own."""

import dataclasses
from collections.abc import Hashable

from frit._tf import variables
from frit._tf.graphs import RESOURCE, Graph, Node, Tensor
from frit._tf.support import is_literal

# These speak of the graph that a node was in.
_OUTER_ATTRS = ("_class", "_XlaCompile", "_XlaScope", "_XlaSeparateCompiledGradients", "_output_shapes")


@dataclasses.dataclass
class Body:
    """The rest is of the outer graph: what the function takes and waits for, and the tensors that it replaces."""

    graph: Graph
    arguments: list[Tensor] = dataclasses.field(default_factory=list)
    controls: list[str] = dataclasses.field(default_factory=list)
    results: list[Tensor] = dataclasses.field(default_factory=list)


class Extractor:
    def __init__(self, graph: Graph) -> None:
        self._graph = graph
        self._readers: dict[Tensor, list[str]] = {}
        self._writers: dict[Hashable, set[str]] = {}
        graphs = graph, *graph.library.reached_from(graph.ops()).values()
        # Python may write any variable, without its handle.
        self._calls_python = any("PyFunc" in node.op for each in graphs for node in each.ops())
        for node in graph.nodes.values():
            for tensor in node.inputs:
                self._readers.setdefault(tensor, []).append(node.name)
            for place, handle in variables.handles_of(graph, node):
                use = variables.use_by(graph, node, place)
                if use.is_written or use.other_op:
                    self._writers.setdefault(variables.identity_of(graph, handle), set()).add(node.name)

    def _can_read_again(self, node: Node, members: set[str]) -> bool:
        """Whether it reads a variable that only this cluster writes.

        The cluster then reads it for itself. If it held the earlier value, it could not write in place.
        """
        if node.op != "ReadVariableOp":
            return False
        writers = self._writers.get(variables.identity_of(self._graph, node.inputs[0]))
        return bool(writers and writers <= members and not self._calls_python)

    def extract(self, cluster: list[Node]) -> Body:
        outer, members = self._graph, {node.name for node in cluster}
        body = Body(Graph(outer.library))
        sources = dict.fromkeys(outer.nodes[each.node] for node in cluster for each in node.inputs)
        copies = [
            node
            for node in sources
            if node.name not in members and (is_literal(node) or self._can_read_again(node, members))
        ]
        body.controls += [node.name for node in copies if node.op != "Const"]
        inner = body.graph.nodes = {node.name: _detach(node) for node in copies + cluster}
        arguments: dict[Hashable, Tensor] = {}

        def bring(tensor: Tensor) -> Tensor:
            is_handle = outer.dtype(tensor) == RESOURCE
            key = ("handle", variables.identity_of(outer, tensor)) if is_handle else tensor
            if key not in arguments:
                arguments[key] = body.graph.add_argument(f"argument {len(arguments)}", outer.value_dtype(tensor))
                body.arguments.append(tensor)
            elif is_handle and tensor not in body.arguments:
                body.controls.append(tensor.node)
            return arguments[key]

        for node in [*inner.values()]:
            body.controls += [each for each in node.controls if each not in members]
            node.controls = [each for each in node.controls if each in members]
            node.inputs = [each if each.node in inner else bring(each) for each in node.inputs]
        for node in cluster:
            for tensor in (Tensor(node.name, port) for port in range(len(node.dtypes))):
                if any(each not in members for each in self._readers.get(tensor, ())):
                    body.results.append(tensor)
        body.graph.add_results(body.results, (node.name for node in cluster if node.signature.is_stateful))
        _put_reads_first(body.graph, [inner[node.name] for node in copies + cluster])
        return body


def _detach(node: Node) -> Node:
    is_tied = node.proto.device or any(name in node.proto.attr for name in _OUTER_ATTRS)
    node = node.copy(owns_proto=bool(is_tied))
    if is_tied:
        node.proto.device = ""
        for name in _OUTER_ATTRS:
            node.proto.attr.pop(name, None)
    return node


def _put_reads_first(graph: Graph, order: list[Node]) -> None:
    """A read that follows no write comes before every write.

    The graph may leave their order open, as when a run fetches a loss beside a training op.
    """
    reads, writes, late = [], [], set()
    for node in order:
        uses = [variables.use_by(graph, node, place) for place, _ in variables.handles_of(graph, node)]
        if any(use.is_written for use in uses):
            writes.append(node)
            late.add(node.name)
        elif any(each in late for each in node.predecessors()):
            late.add(node.name)
        elif any(use.is_read for use in uses):
            reads.append(node.name)
    if reads and writes:
        barrier = graph.add("frit_reads", "NoOp", controls=reads)
        for node in writes:
            node.controls.append(barrier.node)
