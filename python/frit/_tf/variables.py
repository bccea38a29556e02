"""Follows the handles of variables, through loops and calls, to learn what a graph does with each."""

import dataclasses
import re
from collections.abc import Hashable

from frit._tf.graphs import RESOURCE, RESULT, Graph, Node, Tensor

CALLS = ("PartitionedCall", "StatefulPartitionedCall")
LOOPS = ("While", "StatelessWhile")
BRANCHES = ("If", "StatelessIf", "Case", "StatelessCase")
_PASSES_HANDLES = ("Identity", "IdentityN", "StopGradient", "Snapshot", *LOOPS)
_WRITES = re.compile(r"Assign\w*VariableOp|Resource(Apply|Scatter|StridedSlice)\w+|Rng\w*Skip|Stateful\w+")


@dataclasses.dataclass
class Use:
    dtype: int | None = None  # If some op says it.
    is_read: bool = False
    is_written: bool = False
    is_sparse: bool = False  # It is gathered from or scattered to.
    other_op: str | None = None  # An op that takes it, and is none of those on variables that can be compiled.


def _first_operand(node: Node) -> int:
    """The input that is the first argument of its functions."""
    return int(node.op in BRANCHES)


def source_of(graph: Graph, handle: Tensor) -> Tensor:
    """The first tensor in this graph that is the same handle, and is alive whenever this one is."""
    while True:
        node = graph.nodes[handle.node]
        if node.op in _PASSES_HANDLES:
            handle = node.inputs[handle.port]
        elif node.op in CALLS + BRANCHES:
            bodies = [graph.library.graph(name) for name in graph.library.callees(node)]
            sources = [(body.arguments, source_of(body, body.returned()[handle.port]).node) for body in bodies]
            places = {arguments.index(name) if name in arguments else None for arguments, name in sources}
            if len(places) > 1 or (place := places.pop()) is None:
                return handle
            handle = node.inputs[_first_operand(node) + place]
        else:
            return handle


def origin_of(graph: Graph, handle: Tensor) -> Node:
    """The node that made the handle, or the argument that brought it."""
    while (node := graph.nodes[source_of(graph, handle).node]).op in ("Enter", "Switch"):
        handle = node.inputs[0]
    return node


def identity_of(graph: Graph, handle: Tensor) -> Hashable:
    """It is equal for two handles that are known to name one variable."""
    node = origin_of(graph, handle)
    if node.op == "VarHandleOp" and node.attr("shared_name").s:
        return node.attr("container").s, node.attr("shared_name").s
    return node.name, source_of(graph, handle).port if len(node.dtypes) > 1 else 0


def add_uses(graph: Graph, node: Node, place: int, use: Use) -> None:
    """Adds what a node does with the handle that is this input of it."""
    if node.op in CALLS + LOOPS + BRANCHES:
        for name in graph.library.callees(node):
            inner = argument_uses(graph.library.graph(name))[place - _first_operand(node)]
            for field, value in vars(inner).items():
                setattr(use, field, getattr(use, field) or value)
    elif node.op in ("ReadVariableOp", "ResourceGather", "VariableShape", "VarIsInitializedOp"):
        use.is_read, use.is_sparse = True, use.is_sparse or node.op == "ResourceGather"
        use.dtype = node.attr("dtype").type or use.dtype
    elif _WRITES.fullmatch(node.op):
        use.is_written, use.is_sparse = True, use.is_sparse or node.op.startswith("ResourceScatter")
        if node.op.startswith(("Assign", "Resource")):
            use.dtype = node.attr("dtype").type or node.attr("T").type or use.dtype
    elif node.op not in (*_PASSES_HANDLES, RESULT, "Enter", "Switch"):
        use.other_op = node.op


def handles_of(graph: Graph, node: Node) -> list[tuple[int, Tensor]]:
    return [(place, each) for place, each in enumerate(node.inputs) if graph.dtype(each) == RESOURCE]


def use_by(graph: Graph, node: Node, place: int) -> Use:
    use = Use()
    add_uses(graph, node, place, use)
    return use


def argument_uses(graph: Graph) -> list[Use]:
    """One for each argument. The graph must not change from now on."""
    if graph.uses is None:
        uses = {name: Use() for name in graph.arguments}
        graph.uses = [*uses.values()]
        strays = []
        for node in graph.nodes.values():
            for place, handle in handles_of(graph, node):
                origin = origin_of(graph, handle)
                if origin.name in uses:
                    add_uses(graph, node, place, uses[origin.name])
                elif origin.inputs and use_by(graph, node, place) != Use() and handles_of(graph, origin):
                    strays.append(origin.op)
        # A handle that an op chose at run time might be any of them.
        for use in graph.uses if strays else ():
            use.other_op = strays[0]
    return graph.uses
