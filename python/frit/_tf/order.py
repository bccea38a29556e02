"""When a graph's nodes can run: in which order, and under which conditions of TensorFlow 1's control flow."""

from collections.abc import Hashable

from frit._tf.graphs import Graph, Node, Tensor

Conditions = frozenset[Hashable]
_FIRST_TRIP = "the first trip"  # Only then is a loop variable's initial value there.


def _kind(node: Node) -> str:
    return node.op.removeprefix("Ref")


def _forward_inputs(graph: Graph, node: Node) -> list[Tensor]:
    return [each for each in node.inputs if _kind(graph.nodes[each.node]) != "NextIteration"]


def _entrance(graph: Graph, exit_node: Node) -> Node:
    node = exit_node
    while _kind(node) != "Enter":
        node = graph.nodes[_forward_inputs(graph, node)[0].node]
    return node


def find_predecessors(graph: Graph) -> dict[str, list[str]]:
    """The nodes that each one waits for, in an order in which they can run. A node on a cycle is left out.

    A loop's back edges are cut. Through them any exit may depend on any entrance, so it is said to.
    """
    frames: dict[bytes, list[str]] = {}
    for node in graph.nodes.values():
        if _kind(node) == "Enter":
            frames.setdefault(node.attr("frame_name").s, []).append(node.name)
    earlier: dict[str, list[str]] = {}
    later: dict[str, list[str]] = {name: [] for name in graph.nodes}
    for name, node in graph.nodes.items():
        earlier[name] = node.predecessors()
        if frames and _kind(node) == "Merge":
            earlier[name] = [each.node for each in _forward_inputs(graph, node)] + node.controls
        elif frames and _kind(node) == "Exit":
            earlier[name] += frames[_entrance(graph, node).attr("frame_name").s]
        for each in earlier[name]:
            later[each].append(name)
    waits = {name: len(each) for name, each in earlier.items()}
    order = [name for name, count in waits.items() if not count]
    for name in order:
        for each in later[name]:
            waits[each] -= 1
            if not waits[each]:
                order.append(each)
    return {name: earlier[name] for name in order}


def find_conditions(graph: Graph, order: list[Node]) -> dict[str, Conditions]:
    """Two nodes with equal conditions run equally often, so they may run as one.

    A condition is a branch of a `Switch`, or a loop's frame, or the name of a node about which nothing more is known.
    An op that waits for a queue is one too, if the same graph fills a queue: what fills it must not wait with it.
    """
    found: dict[str, Conditions] = {}
    fills_queue = any("Enqueue" in node.op or node.op.endswith(("Stage", "InsertMany")) for node in order)

    def of(tensor: Tensor) -> Conditions:
        node = graph.nodes[tensor.node]
        if _kind(node) == "Enter" and not node.attr("is_constant").b:
            return found[node.name] | {_FIRST_TRIP}
        if _kind(node) != "Switch":
            return found[node.name]
        predicate = node.inputs[1]
        while graph.nodes[predicate.node].op == "Identity":
            predicate = graph.nodes[predicate.node].inputs[0]
        return found[node.name] | {(predicate, tensor.port)}

    def of_merge(node: Node) -> Conditions:
        sides = [of(each) - {_FIRST_TRIP} for each in _forward_inputs(graph, node)]
        odd = [each[0] if isinstance(each, tuple) else each for each in sides[0] ^ sides[-1]]
        are_opposite = len(odd) == 2 and odd[0] == odd[1]
        if len(sides) == 1 or (len(sides) == 2 and are_opposite and len(sides[0]) == len(sides[1])):
            return sides[0] & sides[-1]
        return frozenset([node.name])

    for node in order:
        kind = _kind(node)
        if kind == "Merge":
            conditions = of_merge(node)
        elif kind == "Exit":
            entrance = _entrance(graph, node)
            conditions = found[entrance.name] - {entrance.attr("frame_name").s}
        else:
            conditions = frozenset().union(*map(of, node.inputs), *(found[each] for each in node.controls))
        waits = fills_queue and any(word in kind for word in ("Dequeue", "Unstage", "Peek", "TakeMany"))
        if kind == "Enter":
            conditions |= {node.attr("frame_name").s}
        elif waits or kind in ("ControlTrigger", "_SwitchN"):
            conditions |= {node.name}
        found[node.name] = conditions
    return found
