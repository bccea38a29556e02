"""Where TensorFlow's own kernel would raise, its compiled form goes on: a gather clamps, and an assert does nothing.

A script that did not ask for `jit_compile` keeps its errors. Its cluster gets a *guard*, a small program that runs
first and makes the same checks. If one fails, TensorFlow runs the cluster, and raises what it always does.
"""

import functools
import re
from typing import Any

import numpy as np
import tensorflow as tf

from frit._tf.graphs import Graph, Node, Tensor

_DIVISIONS = ("Div", "FloorDiv", "FloorMod", "Mod", "TruncateDiv", "TruncateMod")
_SEGMENTS = ("UnsortedSegmentSum", "UnsortedSegmentProd", "UnsortedSegmentMax", "UnsortedSegmentMin")


def checked_input(node: Node) -> Tensor | None:
    """The one whose values TensorFlow checks."""
    if node.op == "Assert":
        return node.inputs[0]
    if node.op in ("Gather", "GatherV2", "SparseSoftmaxCrossEntropyWithLogits", *_SEGMENTS):
        return node.inputs[1]
    if node.op in (*_DIVISIONS, "Pow") and tf.as_dtype(node.dtypes[0]).is_integer:
        return node.inputs[1]
    return None


def _add(graph: Graph, op: str, *inputs: Tensor, **attrs: Any) -> Tensor:
    return graph.add(f"frit_check/{op}", op, inputs, **attrs)


def _number(graph: Graph, value: object) -> Tensor:
    return _add(graph, "Const", value=tf.make_tensor_proto(np.array(value, np.int64)), dtype=tf.int64)


def _size(graph: Graph, tensor: Tensor, axis: Tensor) -> Tensor:
    """It has the axis's shape. One that is negative counts from the end."""
    shape = _add(graph, "Shape", tensor, T=graph.dtype(tensor), out_type=tf.int64)
    axis = _add(graph, "FloorMod", axis, _add(graph, "Size", shape, T=tf.int64, out_type=tf.int64), T=tf.int64)
    return _add(graph, "Gather", shape, axis, Tparams=tf.int64, Tindices=tf.int64)


def _passes(graph: Graph, node: Node) -> Tensor:
    """For each element of the checked input."""
    add, number = functools.partial(_add, graph), functools.partial(_number, graph)

    def wide(tensor: Tensor) -> Tensor:
        return add("Cast", tensor, SrcT=graph.dtype(tensor), DstT=tf.int64)

    def compare(op: str, bound: Tensor) -> Tensor:
        return add(op, wide(node.inputs[1]), bound, T=tf.int64)

    if node.op == "Assert":
        return node.inputs[0]
    if node.op in _DIVISIONS:
        return compare("NotEqual", number(0))
    if node.op == "Pow":
        return compare("GreaterEqual", number(0))
    if node.op in _SEGMENTS:
        return compare("Less", wide(node.inputs[2]))
    axis = wide(node.inputs[2]) if node.op == "GatherV2" else number(0 if node.op == "Gather" else 1)
    size = _size(graph, node.inputs[0], axis)
    return add("LogicalAnd", compare("GreaterEqual", number(0)), compare("Less", size))


def add_guard(graph: Graph, names: list[str]) -> Tensor:
    """Returns whether all these nodes' checks pass. The asserts among them are left with nothing to do."""
    add, number = functools.partial(_add, graph), functools.partial(_number, graph)
    each_passes = []
    for node in [graph.nodes[name] for name in names]:
        flat = add("Reshape", _passes(graph, node), number([-1]), T=tf.bool, Tshape=tf.int64)
        each_passes.append(add("All", flat, number(0), Tidx=tf.int64))
        if node.op == "Assert":
            del graph.nodes[node.name]
            graph.add(node.name, "NoOp", controls=node.controls)
    return add("All", add("Pack", *each_passes, N=len(each_passes), T=tf.bool), number(0), Tidx=tf.int64)


def _summed_axes(node: Node) -> list[list[int]]:
    """Of each operand of a product."""
    if node.op.startswith("BatchMatMul"):
        return [[-2 if node.attr("adj_x").b else -1], [-1 if node.attr("adj_y").b else -2]]
    if node.op != "Einsum" or len(node.inputs) != 2:
        return [[], []]
    first, second, result = re.split(",|->", node.attr("equation").s.decode().replace("...", "."))
    summed = sorted({*first} & {*second} - {*result, "."})
    return [
        [each.index(label) - len(each) * ("." in each[: each.index(label)]) for label in summed]
        for each in (first, second)
    ]


def require_matching_sums(graph: Graph) -> None:
    """Makes the export fail if a product's operands differ in length. It would sum each of them by itself."""
    for node in [*graph.ops()]:
        if (axes := _summed_axes(node))[0]:
            first, second = (_size(graph, x, _number(graph, each)) for x, each in zip(node.inputs, axes, strict=True))
            filled = _add(graph, "Fill", first, _number(graph, 0), T=tf.int64, index_type=tf.int64)
            graph.add_results(targets=[_add(graph, "Reshape", filled, second, T=tf.int64, Tshape=tf.int64).node])
