r"""The nodes that stand for a cluster in a graph.

reads of variables, seed -> FritCall --(if it declines)--> TensorFlow's own call
                                 \                            /
                                  `------->  Merge  <--------'
"""

import zlib
from collections.abc import Sequence
from typing import Any

import numpy as np
import tensorflow as tf
from tensorflow.python.eager import execute

from frit._tf import variables
from frit._tf.graphs import RESOURCE, Graph, Node, Tensor
from frit._tf.programs import Cluster

_INT64 = tf.int64.as_datatype_enum
_SEED_BOUNDS = [2], 0, 2**63 - 1  # The inputs of RandomUniformInt.


class Call:
    """Adds the nodes. `results` are then the function's, and `done` is a node that follows all its effects."""

    def __init__(self, graph: Graph, name: str, cluster: Cluster, fallback: Node, device: str) -> None:
        """`fallback` is not yet in the graph. It makes the same call in TensorFlow, and has its inputs."""
        self._graph, self._name, self._cluster, self._device = graph, name, cluster, device
        self._arguments = arguments = fallback.inputs
        # This puts the nodes that have no other input in the right loop, and keeps the reads behind earlier writes.
        self._start = [self._add("NoOp", controls=dict.fromkeys(fallback.predecessors())).node]
        tensors = [*self._read_variables(), *(arguments[i] for i in cluster.tensors), *self._draw_seed()]
        self._call = self._add(
            "FritCall",
            [*(arguments[i] for i in cluster.handles), *tensors],
            self._start,
            **cluster.attrs,
        )
        found = {port: Tensor(self._call.node, 1 + i) for i, port in enumerate(cluster.results)}
        self.done = self._call.node
        if not cluster.is_strict:
            found = self._fall_back(fallback, found)
        for port, place in cluster.returned_handles.items():
            found[port] = self._add("Identity", [arguments[place]], [self.done], T=RESOURCE)
        self.results = [found[port] for port in range(len(found))]

    def _add(self, op: str, inputs: Sequence[Tensor] = (), controls: Any = (), **attrs: Any) -> Tensor:
        made = self._graph.add(f"{self._name}/{op.lstrip('_')}", op, inputs, controls, **attrs)
        node = self._graph.nodes[made.node]
        if not variables.handles_of(self._graph, node):  # Any other goes where its variables are.
            node.proto.device = self._device
        return made

    def _read_variables(self) -> list[Tensor]:
        """Returns those that are only read. A read shares the variable's memory.

        The others are touched too, so that it is TensorFlow that raises if one has no value.
        """
        cluster, uses = self._cluster, self._cluster.uses
        read = cluster.reads + [i for i in cluster.handles if uses[i].dtype and not uses[i].is_sparse]
        touches = [
            self._add("VariableShape", [self._arguments[i]], self._start) for i in sorted({*cluster.handles} - {*read})
        ]
        if read:
            handles, dtypes = [self._arguments[i] for i in read], [uses[i].dtype for i in read]
            touches.append(self._add("_ReadVariablesOp", handles, self._start, N=len(read), dtypes=dtypes))
        for each in touches:
            self._graph.nodes[each.node].proto.attr["_grappler_do_not_remove"].b = True
        self._start = self._start + [each.node for each in touches]
        return [Tensor(touches[-1].node, port) for port in range(len(cluster.reads))]

    def _draw_seed(self) -> list[Tensor]:
        if self._cluster.seeds is None:
            return []
        seed, seed2 = self._cluster.seeds
        if seed or seed2:  # Two calls of one function must not draw the same numbers.
            seed2 ^= zlib.crc32(self._name.encode())
        bounds = [
            self._add("Const", (), self._start, value=tf.make_tensor_proto(np.array(each, np.int64)), dtype=tf.int64)
            for each in _SEED_BOUNDS
        ]
        return [self._add("RandomUniformInt", bounds, seed=seed, seed2=seed2, T=tf.int64, Tout=tf.int64)]

    def _fall_back(self, fallback: Node, found: dict[int, Tensor]) -> dict[int, Tensor]:
        def unless_declined(tensor: Tensor) -> Tensor:
            return self._add("Switch", [tensor, self._call], T=self._graph.dtype(tensor))

        def either(ours: Tensor, theirs: Tensor) -> Tensor:
            return self._add("Merge", [ours, theirs], N=2, T=self._graph.dtype(ours))

        switch = unless_declined(self._call)
        declined = self._add("Identity", [Tensor(switch.node, 1)], T=tf.bool)
        name = self._graph.fresh_name(f"{self._name}/TensorFlow")
        self._graph.insert(name, fallback.proto, self._arguments, [declined.node])
        finished = either(switch, self._add("Identity", [declined], [name], T=tf.bool))
        self.done = self._add("Identity", [finished], T=tf.bool).node
        return {port: either(unless_declined(ours), Tensor(name, port)) for port, ours in found.items()}


class EagerCall:
    """Runs the same ops one by one. That stays on the caller's thread, and so is quicker than a graph of them."""

    def __init__(self, cluster: Cluster) -> None:
        self._cluster = cluster
        self._attrs = tuple(each for pair in cluster.attrs.items() for each in pair)
        self._read_attrs = "N", len(cluster.reads), "dtypes", [cluster.uses[i].dtype for i in cluster.reads]
        self._seed_bounds = [tf.constant(each, tf.int64) for each in _SEED_BOUNDS] if cluster.seeds else []

    def __call__(self, runtime: Any, arguments: Sequence[Any]) -> list[Any] | None:
        """Returns None if the op declines."""
        cluster = self._cluster
        inputs = [arguments[i] for i in cluster.handles]
        if read := [arguments[i] for i in cluster.reads]:
            inputs += execute.execute(b"_ReadVariablesOp", len(read), read, self._read_attrs, runtime)
        inputs += [arguments[i] for i in cluster.tensors]
        if cluster.seeds:
            attrs = "seed", cluster.seeds[0], "seed2", cluster.seeds[1], "T", _INT64, "Tout", _INT64
            inputs += execute.execute(b"RandomUniformInt", 1, self._seed_bounds, attrs, runtime)
        results: list[Any]
        declined, *results = execute.execute(b"FritCall", 1 + len(cluster.results), inputs, self._attrs, runtime)
        if declined:
            return None
        for port, place in cluster.returned_handles.items():
            results.insert(port, arguments[place])
        return results
