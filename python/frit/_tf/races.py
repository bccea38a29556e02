"""Orders the reads and writes of variables that a session's graph leaves unordered, as scripts expect them to run."""

from collections.abc import Container

from frit._tf import variables
from frit._tf.graphs import Graph, Node, Tensor


def _initializer_of(graph: Graph, handle: Tensor) -> Node | None:
    node = graph.nodes.get(f"{handle.node}/Assign")
    return node if node and node.op == "AssignVariableOp" and node.inputs[0] == handle else None


def settle(graph: Graph, pinned: Container[str]) -> None:
    """A variable's initializer comes first, then the reads that wait for nothing, and then the writes.

    TensorFlow starts such a read at once, but a cluster might get to it late. The pinned nodes stay as they are.
    """
    early: dict[Tensor, list[str]] = {}
    for node in graph.ops():
        if node.op == "ReadVariableOp" and graph.nodes[node.inputs[0].node].op == "VarHandleOp":
            initializer = _initializer_of(graph, node.inputs[0])
            if not initializer and not node.controls:
                early.setdefault(node.inputs[0], []).append(node.name)
            elif initializer and node.name not in pinned and node.name not in graph.ancestors([initializer.name]):
                node.controls.append(initializer.name)
    for node in graph.ops():
        for place, handle in variables.handles_of(graph, node):
            if handle in early and node.name not in pinned and variables.use_by(graph, node, place).is_written:
                node.controls += early[handle]
