"""Which ops of a graph Frit can take, and why it leaves each of the others to TensorFlow."""

import collections
import functools
import re
from collections.abc import Callable
from typing import Any

import tensorflow as tf
from tensorflow.python.framework import kernels

from frit._tf import checks, export, spellings, variables
from frit._tf.graphs import ARGUMENT, REFERENCE, RESOURCE, RESULT, VARIANT, Graph, Node, Tensor
from frit._tf.order import find_predecessors
from frit._tf.variables import BRANCHES, CALLS, LOOPS

RANDOM = ("RandomUniform", "RandomUniformInt", "RandomStandardNormal", "TruncatedNormal")
PRODUCT = re.compile(r"(Batch)?MatMul(V\d)?|Einsum|(Depthwise)?Conv(\d[dD]\w*)?")
_JIT = "_XlaMustCompile"
_SHAPES = ("Shape", "ShapeN", "Size", "Rank", "VariableShape")
_MOST_CONSTANT_BYTES = 1 << 14  # A larger one is passed in, so that it is never spelled out as text.

_DEPENDS_ON_DATA = "its shapes depend on data"
_DIFFERS = "its compiled form gives other values"
_VARYING = re.compile(r"Where|Unique\w*|DynamicPartition|NonMaxSuppression\w*|SparseFillEmptyRows")
# These are taken to give a shape that does not vary, whatever they are given. Only speed depends on that.
_STEADYING = re.compile(r"Sum|Mean|Prod|Max|Min|All|Any|Size|\w*Segment\w+|\w*Scatter\w+|Sparse\w*Dense\w*|\w*Stitch")
_REASONS = {
    r"(Ref)?(Switch|Merge|Enter|Exit|NextIteration)|LoopCond|ControlTrigger": "it is TensorFlow 1's control flow",
    r"TensorArray\w+|Stack\w*V2": "it holds arrays for a loop that TensorFlow runs",
    r"\w*Dataset\w*|\w*Iterator\w*|Optional\w+": "it is part of tf.data",
    r"\w*Queue\w*|\w*Stage|\w*Unstage": "it is part of a queue",
    r"\w*Summary\w*": "it is a summary",
    r"Save\w*|Restore\w*|MergeV2Checkpoints": "it saves or restores",
    r"VarHandleOp|VarIsInitializedOp|Rng\w*Skip|Stateful(?!Partitioned)\w+": "it keeps TensorFlow's own state",
    r"\w*Bincount|ListDiff|Segment\w+": _DEPENDS_ON_DATA,
    r"Resource(Gather|Scatter|StridedSlice)\w*": "it touches only a part of a variable",
    r"CheckNumerics|GatherNd|ScatterNd|TensorScatter\w+|TensorStridedSliceUpdate|SparseToDense|UnravelIndex"
    r"|ReverseSequence|Cholesky|Matrix(Inverse|Solve|TriangularSolve)|TridiagonalSolve": "it checks its values",
    r"Qr|Svd|SelfAdjointEigV2|\w*Multinomial|RandomShuffle|\w*Parameterized\w+|Stateless(RandomUniform|\w*Normal\w*)|Resize\w+"
    r"|\w*Quant\w+|Dequantize|Adjust\w+|ApproxTopK|Empty": _DIFFERS,
    r"Collective\w+|Xla(Send|Recv|AllReduce|ReplicaId)|DeviceIndex|SymbolicGradient": "it needs TensorFlow's runtime",
}
# The inputs that TensorFlow compiles in, by their names in the ops' signatures.
_SHAPE_INPUT = re.compile(
    r"axis|begin|block_shape|(concat_|split_)?dims?|crops|delta|depth|dimension|end|(filter|input)_sizes|k|limit"
    r"|multiples|num(_segments|_elements)?|paddings|perm|reduction_indices|\w*shape|size(_splits)?|start|strides"
)
_ASSEMBLES_SHAPES = ("Pack", "ConcatV2", "Identity", "Reshape", "Cast", "Mul", "AddV2", "Sub", "Maximum", "Minimum")

# What a value depends on: only constants and shapes; data, but cheaply; or a product or a random op of its cluster.
STATIC, LIGHT, HEAVY = range(3)


@functools.cache
def _reason_by_name(op: str) -> str | None:
    return next((reason for pattern, reason in _REASONS.items() if re.fullmatch(pattern, op)), None)


@functools.cache
def _constraints(op: str) -> list[dict[str, set[int]]]:
    """For each kernel that TensorFlow can export, the types that its attributes may have."""
    export.start()
    return [
        {each.name: set(each.allowed_values.list.type) for each in kernel.constraint}
        for kernel in kernels.get_registered_kernels_for_op(op).kernel
        if kernel.device_type == "XLA_CPU_JIT"
    ]


def _types_in(value: Any) -> set[int]:
    return {value.type} if value.type else set(value.list.type)


def _can_export(node: Node) -> bool:
    return any(
        all(_types_in(node.attr(name)) <= allowed for name, allowed in kernel.items())
        for kernel in _constraints(node.op)
    )


def is_literal(node: Node) -> bool:
    """Whether it is a constant that every cluster which reads it gets a copy of."""
    if node.op != "Const" or node.controls:
        return False
    return node.attr("value").ByteSize() <= _MOST_CONSTANT_BYTES and node.dtypes[0] not in (RESOURCE, VARIANT)


def has_jit(definition: Any) -> bool:
    return bool(_JIT in definition.attr and definition.attr[_JIT].b)


def must_compile(graph: Graph, node: Node) -> bool:
    """Whether it calls a function that has `jit_compile=True`."""
    return node.op in CALLS and (node.attr(_JIT).b or has_jit(graph.library.definition(node.attr("f").func.name)))


def _reason_by_types(graph: Graph, node: Node) -> str | None:
    is_assert = node.op == "Assert"
    read = [graph.dtype(each) for each in node.inputs if not (is_assert and is_literal(graph.nodes[each.node]))]
    # An identity of a ref shares the variable's memory, and so sees later assignments.
    takes_ref = any(each.is_ref for each in node.signature.input_arg) or node.op in ("Identity", "IdentityN")
    if any(each > REFERENCE for each in (read if takes_ref else []) + node.dtypes):
        return "it works on a ref variable"
    for dtype in read + node.dtypes:
        if dtype % REFERENCE not in export.TYPES and dtype not in (RESOURCE, VARIANT):
            return f"it works on {tf.as_dtype(dtype).name} tensors"
    return None


class Support:
    """`left` has the reason for each op that TensorFlow keeps. `given` is asked first, and may have its own."""

    def __init__(self, graph: Graph, order: list[Node], given: Callable[[Node], str | None]) -> None:
        self._graph, self._given = graph, given
        self.left: dict[str, str] = {}
        self.weights: dict[str, int] = {}
        self.checked: set[str] = set()  # Those that need a guard.
        self._varying: set[str] = set()
        self._seeds = collections.Counter(node.seeds() for node in order if node.op in RANDOM)
        self._read = {
            variables.identity_of(graph, handle)
            for node in order
            for place, handle in variables.handles_of(graph, node)
            if node.op != "VarIsInitializedOp"
            and variables.use_by(graph, node, place).is_read
            and not any(graph.nodes[each].op == "AssignVariableOp" for each in node.controls)
        }
        for node in order:
            self._judge(node)

    def _judge(self, node: Node) -> None:
        is_varying = any(each.node in self._varying for each in node.inputs) or _VARYING.fullmatch(node.op)
        if is_varying and not _STEADYING.fullmatch(node.op):
            self._varying.add(node.name)
        if node.op in (ARGUMENT, RESULT) or is_literal(node):
            self.weights[node.name] = STATIC if node.op == "Const" else LIGHT
        elif reason := self._given(node) or (_DEPENDS_ON_DATA if is_varying else self._reason(node)):
            self._leave(node, reason)
        else:
            self.weights[node.name] = self._weight(node)
            self._take_shapes_from_outside(node)

    def _leave(self, node: Node, reason: str) -> None:
        self.left[node.name], self.weights[node.name] = reason, LIGHT
        self.checked.discard(node.name)

    def _weight(self, node: Node) -> int:
        if node.op in _SHAPES:
            return STATIC
        if node.op in RANDOM or PRODUCT.fullmatch(node.op) or node.functions():
            return HEAVY
        return max((self.weights[each.node] for each in node.inputs), default=STATIC)

    def _reason(self, node: Node) -> str | None:
        graph = self._graph
        if reason := _reason_by_name(node.op) or _reason_by_types(graph, node):
            return reason
        if "_XlaCompile" in node.proto.attr and not node.attr("_XlaCompile").b:
            return "its jit scope turns compiling off"
        if node.op == "Const" and node.attr("value").ByteSize() > _MOST_CONSTANT_BYTES:
            return "it is a large constant, which is passed in"
        if node.op == "Placeholder":
            return "it is a placeholder with no value"
        if node.op in CALLS + LOOPS + BRANCHES:
            return self._reason_within(node)
        if not _can_export(node) or node.functions():
            return "TensorFlow cannot export it"
        return self._reason_by_values(node)

    def _reason_by_values(self, node: Node) -> str | None:
        if node.op in RANDOM and any(node.seeds()) and self._seeds[node.seeds()] > 1:
            return "another op has its seed, and must draw the same numbers"
        if node.op == "StatelessRandomUniformV2" and node.dtypes[0] not in spellings.FRACTION_BITS:
            return _DIFFERS
        if node.op == "AssignVariableOp" and variables.identity_of(self._graph, node.inputs[0]) not in self._read:
            return "it may give a variable its first value"
        if node.op in ("Slice", "StridedSlice") and any(self.weights[each.node] for each in node.inputs[1:]):
            return "its bounds depend on data"
        # What is computed from shapes alone is TensorFlow's own arithmetic on them.
        if (checked := checks.checked_input(node)) and (node.op == "Assert" or self._weight(node) != STATIC):
            if self.weights[checked.node] == HEAVY and node.op != "SparseSoftmaxCrossEntropyWithLogits":
                return "it checks values that are costly to compute"
            self.checked.add(node.name)
        return None

    def _reason_within(self, node: Node) -> str | None:
        if must_compile(self._graph, node):
            return "it is a cluster of its own"
        if any(self._graph.library.definition(each.name).signature.attr for each in node.functions()):
            return "its function has attributes"
        for name in self._graph.library.callees(node):
            if inner := _obstacle_in(self._graph.library.graph(name), self._given):
                return f"it contains {inner}"
        return None

    def _take_shapes_from_outside(self, node: Node) -> None:
        """Otherwise all the data that a shape is computed from would be compiled in."""
        names = [name for name, _, _ in node.places(node.signature.input_arg)]
        waiting = [each for name, each in zip(names, node.inputs, strict=True) if self._is_shape(node, name, each)]
        seen = set()
        while waiting:
            source = self._graph.nodes[waiting.pop().node]
            if source in seen or not self.weights[source.name] or source.name in self.left or source.op == ARGUMENT:
                continue
            seen.add(source)
            if source.op in _ASSEMBLES_SHAPES:
                waiting += source.inputs
            else:
                self._leave(source, "it computes a shape from data")

    def _is_shape(self, node: Node, name: str, tensor: Tensor) -> bool:
        is_integer = tf.as_dtype(self._graph.dtype(tensor)).is_integer
        return bool(_SHAPE_INPUT.fullmatch(name) and (is_integer or node.op == "Range"))


def _obstacle_in(body: Graph, given: Callable[[Node], str | None]) -> str | None:
    """An op that keeps a function from being compiled whole. A guard cannot reach into it."""
    needed = body.ancestors(each.name for each in body.results)
    order = [body.nodes[name] for name in find_predecessors(body) if name in needed]
    support = Support(body, order, given)
    return next((f"{name} ({body.nodes[name].op})" for name in [*support.left, *sorted(support.checked)]), None)
