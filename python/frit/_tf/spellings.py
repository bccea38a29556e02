"""Writes some ops out in simpler ones before they are exported.

TensorFlow exports a few common ops through a pipeline that it builds anew for each of them, which takes 12 ms where
other ops take 0.3. And its compiled random floats use other bits than its own kernels do.
"""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import tensorflow as tf

from frit._tf.graphs import Graph, Node, Tensor

# TensorFlow's own kernel makes each from the lowest bits of one 32-bit word.
FRACTION_BITS = {tf.float32.as_datatype_enum: 23, tf.bfloat16.as_datatype_enum: 7, tf.float16.as_datatype_enum: 10}


class _Writer:
    """Adds ops under a node's name, each with the type of its last input."""

    def __init__(self, graph: Graph, node: Node) -> None:
        self._graph, self._node = graph, node

    def __call__(self, op: str, *inputs: Tensor, **attrs: Any) -> Tensor:
        types = {"T": self._graph.dtype(inputs[-1])} if inputs else {}
        return self._graph.add(f"{self._node.name}/{op}", op, inputs, self._node.controls, **(types | attrs))

    def number(self, value: Any, dtype: Any = tf.float32) -> Tensor:
        array = np.array(value, tf.as_dtype(dtype).as_numpy_dtype)
        return self("Const", value=tf.make_tensor_proto(array), dtype=dtype)

    def cast(self, x: Tensor, dtype: Any = tf.float32) -> Tensor:
        return x if self._graph.dtype(x) == dtype else self("Cast", x, SrcT=self._graph.dtype(x), DstT=dtype)

    def sum_by_channel(self, x: Tensor) -> Tensor:
        return self("Sum", x, self.number([0, 1, 2], tf.int32), T=tf.float32)

    def count_by_channel(self, x: Tensor) -> Tensor:
        shape = self("Shape", x, out_type=tf.int64)
        sizes = self("Slice", shape, self.number([0], tf.int32), self.number([3], tf.int32), T=tf.int64, Index=tf.int32)
        return self.cast(self("Prod", sizes, self.number(0, tf.int32), T=tf.int64))


def _relu(op: _Writer, node: Node) -> Sequence[Tensor]:
    return [op("Maximum", node.inputs[0], op.number(0, node.dtypes[0]))]


def _relu_gradient(op: _Writer, node: Node) -> Sequence[Tensor]:
    zero = op.number(0, node.dtypes[0])
    return [op("SelectV2", op("Greater", node.inputs[1], zero), node.inputs[0], zero)]


def _is_plain_training(node: Node) -> bool:
    return bool(node.attr("is_training").b and node.attr("data_format").s == b"NHWC")


def _batch_norm(op: _Writer, node: Node) -> Sequence[Tensor] | None:
    """The two results after the running statistics are the batch's own, for the gradient."""
    if node.attr("data_format").s != b"NHWC":
        return None
    x, (scale, offset, mean, variance) = op.cast(node.inputs[0]), node.inputs[1:]
    running = [mean, variance]
    if is_training := node.attr("is_training").b:
        count = op.count_by_channel(x)
        mean = op("RealDiv", op.sum_by_channel(x), count)
    centred = op("Sub", x, mean)
    if is_training:
        variance = op("RealDiv", op.sum_by_channel(op("Square", centred)), count)
        freedom = op("Maximum", op("Sub", count, op.number(1)), op.number(1))
        latest, share = (
            [mean, op("Mul", variance, op("RealDiv", count, freedom))],
            node.attr("exponential_avg_factor").f,
        )
        running = [
            new if share == 1 else op("AddV2", op("Mul", old, op.number(1 - share)), op("Mul", new, op.number(share)))
            for old, new in zip(running, latest, strict=True)
        ]
    gain = op("Mul", scale, op("Rsqrt", op("AddV2", variance, op.number(node.attr("epsilon").f))))
    y = op.cast(op("AddV2", op("Mul", centred, gain), offset), node.dtypes[0])
    return [y, *running, mean, variance, op.number(0)]


def _batch_norm_gradient(op: _Writer, node: Node) -> Sequence[Tensor] | None:
    if not _is_plain_training(node):
        return None
    upstream, x, (scale, mean, variance) = op.cast(node.inputs[0]), op.cast(node.inputs[1]), node.inputs[2:5]
    inverse = op("Rsqrt", op("AddV2", variance, op.number(node.attr("epsilon").f)))
    centred, count = op("Sub", x, mean), op.count_by_channel(x)
    of_offset = op.sum_by_channel(upstream)
    of_scale = op("Mul", op.sum_by_channel(op("Mul", upstream, centred)), inverse)
    slope = op("RealDiv", op("Mul", of_scale, inverse), count)
    rest = op("Sub", op("Sub", upstream, op("RealDiv", of_offset, count)), op("Mul", centred, slope))
    of_x = op.cast(op("Mul", rest, op("Mul", scale, inverse)), node.dtypes[0])
    return [of_x, of_scale, of_offset, op.number([]), op.number([])]


def _uniform(op: _Writer, node: Node) -> Sequence[Tensor] | None:
    if not (bits := FRACTION_BITS.get(node.dtypes[0])):
        return None
    words = op("StatelessRandomUniformFullIntV2", *node.inputs, dtype=tf.uint32, Tshape=node.attr("Tshape").type)
    fraction = op.cast(op.cast(op("BitwiseAnd", words, op.number(2**bits - 1, tf.uint32)), tf.int32))
    return [op.cast(op("Mul", fraction, op.number(2.0**-bits)), node.dtypes[0])]


_Spelling = Callable[[_Writer, Node], Sequence[Tensor] | None]
_QUICKER: dict[str, _Spelling] = {
    "Relu": _relu,
    "ReluGrad": _relu_gradient,
    "FusedBatchNormV3": _batch_norm,
    "FusedBatchNormGradV3": _batch_norm_gradient,
}


def spell_out(graph: Graph, *, as_xla: bool) -> None:
    """The random numbers stay XLA's if the script asked for XLA."""
    spellings = _QUICKER if as_xla else _QUICKER | {"StatelessRandomUniformV2": _uniform}
    tensors: dict[Tensor, Tensor] = {}
    controls: dict[str, str] = {}
    for node in [*graph.ops()]:
        if node.op in spellings and (results := spellings[node.op](_Writer(graph, node), node)):
            tensors |= {Tensor(node.name, port): result for port, result in enumerate(results)}
            controls[node.name] = results[0].node
    # A result may be an input, which may itself have been replaced.
    for old in tensors:
        while tensors[old] in tensors:
            tensors[old] = tensors[tensors[old]]
    graph.redirect(tensors, controls)
    graph.keep(graph.nodes.keys() - controls.keys())
