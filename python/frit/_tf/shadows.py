"""A session's *shadow*: the graph that TensorFlow runs in place of the script's.

It gets the script's ops as runs need them, under their own names, so each variable and queue exists once. Each set of
feeds and fetches adds its calls of Frit, and a renamed copy of each op that follows one.
"""

import dataclasses
import threading
from collections.abc import Callable, Hashable, Iterable, Sequence
from typing import Any

import tensorflow as tf
from tensorflow.python.client import pywrap_tf_session as c_api
from tensorflow.python.framework import c_api_util

from frit._tf import races, report, rewrite
from frit._tf.devices import Devices
from frit._tf.graphs import ARGUMENT, RESULT, Graph, Library, Node, Tensor, reach
from frit._tf.programs import Cluster

Signature = tuple[frozenset[Tensor], tuple[Tensor, ...], tuple[str, ...]]  # Feeds, fetches and targets.


@dataclasses.dataclass
class Plan:
    """What to ask of the shadow. The feeds keep their names."""

    fetches: list[Tensor]
    targets: list[str]
    rewriter: rewrite.Rewriter | None = None


def parse(name: str) -> Tensor:
    node, _, port = name.partition(":")
    return Tensor(node, int(port or 0))


def spell(tensor: Tensor) -> str:
    return f"{tensor.node}:{tensor.port}"


class Shadow:
    def __init__(self, graph: Any, source: Any, local: tf.DeviceSpec | None, config: Any) -> None:
        """`graph` is empty, and `source` is the script's. `local` is the session's task, if it is in this process."""
        self._graph, self._source, self._local, self._config = graph, source, local, config
        self._present: dict[str, Any] = {}  # Each node's TF_Operation.
        self._functions: dict[str, Any] = {}
        self._plans: dict[Signature, Plan] = {}
        self._kept: list[Plan] = []  # The graph calls their clusters for as long as it lives.
        self._clusters: dict[Hashable, Cluster] = {}
        self._excluded: dict[Signature, dict[str, str]] = {}
        self._lock = threading.Lock()

    def operation(self, name: str) -> Any:
        return self._present[name]

    def plan(self, signature: Signature) -> Plan:
        plan = self._plans.get(signature)
        if plan is None or (plan.rewriter and plan.rewriter.is_stale):
            with self._lock:
                if self._plans.get(signature) is plan:
                    self._kept.append(self._make_plan(signature))
                    self._plans[signature] = self._kept[-1]
        return self._plans[signature]

    def copy_all(self, reason: str) -> None:
        """Then anything can be asked of the shadow, by the script's own names. TensorFlow runs all of it."""
        report.decline("a session's graph", reason)
        with self._lock:
            self._extend(self._new_functions(), (op.name for op in self._source.get_operations()))

    def drop_programs(self) -> None:
        self._plans, self._kept, self._clusters = {}, [], {}

    def _proto(self, name: str) -> Any:
        return self._source.get_operation_by_name(name).node_def

    def _new_functions(self) -> Any:
        """Returns a `GraphDef` with the script's functions, if there are any that the shadow lacks."""
        addition = tf.compat.v1.GraphDef(versions=self._source.graph_def_versions)
        if self._source._functions.keys() != self._functions.keys():
            self._source._copy_functions_to_graph_def(addition, 0)
            self._functions = {each.signature.name: each for each in addition.library.function}
        return addition

    def _read(self, signature: Signature) -> Graph:
        """What the run needs. A feed is an argument that has the tensor's name."""
        feeds, fetches, targets = signature
        graph = Graph(Library(lambda name: self._functions[name]))
        for name in sorted(map(spell, feeds)):
            graph.add_argument(name, self._source.get_tensor_by_name(name).dtype.base_dtype)

        def edges(name: str) -> list[str]:
            if name in graph.nodes:
                return []
            node = graph.insert(name, self._proto(name))
            node.inputs = [fed(parse(each)) for each in node.proto.input if each[0] != "^"]
            node.controls = [after(each[1:]) for each in node.proto.input if each[0] == "^"]
            return node.predecessors()

        def fed(tensor: Tensor) -> Tensor:
            return Tensor(spell(tensor)) if tensor in feeds else tensor

        def after(name: str) -> str:
            return f"{name}:0" if Tensor(name) in feeds and self._proto(name).op == "Placeholder" else name

        reach([fed(each).node for each in fetches] + [*map(after, targets)], edges)
        graph.add_results(map(fed, fetches), map(after, targets))
        return graph

    def _make_plan(self, signature: Signature) -> Plan:
        feeds, fetches, targets = signature
        addition = self._new_functions()
        if not self._local:
            report.decline("a session's graph", "its target is another process")
            self._extend(addition, [*(each.node for each in (*feeds, *fetches)), *targets])
            return Plan([*fetches], [*targets])
        graph = self._read(signature)
        before = {name: (node.proto, [*node.inputs], [*node.controls]) for name, node in graph.nodes.items()}
        devices = Devices(
            self._local, self._config, (node.proto.device for node in graph.ops() if node.op == "VarHandleOp")
        )
        excluded = self._excluded.setdefault(signature, {})
        rewriter = rewrite.Rewriter(graph.library, devices, self._clusters, excluded, is_enabled=True)
        # A copy of an op that makes a resource would make another.
        pinned = graph.ancestors(
            each for node in graph.ops() if "shared_name" in node.proto.attr for each in node.predecessors()
        )
        races.settle(graph, pinned)
        rewriter.rewrite(graph, f"run_{len(self._kept)}", splits=True, pinned=pinned.__contains__)

        def is_changed(node: Node) -> bool:
            proto, *edges = before.get(node.name, (None,))
            return proto is not node.proto or edges != [node.inputs, node.controls]

        names = _new_names(graph, is_changed)

        def source(tensor: Tensor) -> Tensor:
            is_fed = graph.nodes[tensor.node].op == ARGUMENT
            return parse(tensor.node) if is_fed else Tensor(names.get(tensor.node, tensor.node), tensor.port)

        for name, new_name in names.items():
            node = graph.nodes[name]
            controls = [f"^{source(Tensor(each)).node}" for each in node.controls]
            node.write(addition.node.add(), new_name, [*(spell(source(each)) for each in node.inputs), *controls])
        addition.library.function.extend(graph.library.take_added())
        self._extend(addition, [*(each.node for each in feeds), *(n.name for n in graph.ops() if n.name not in names)])
        ran = [source(Tensor(name)).node for each in graph.results for name in each.controls]
        return Plan([*map(source, graph.returned())], ran, rewriter)

    def _extend(self, addition: Any, originals: Iterable[str]) -> None:
        """Adds these nodes and functions, and these ops of the script's with all that they depend on."""

        def take(name: str) -> Sequence[str]:
            if name in self._present:
                return ()
            addition.node.append(self._proto(name))
            return [parse(each.lstrip("^")).node for each in addition.node[-1].input]

        reach(dict.fromkeys(originals), take)
        scoped_options = c_api_util.ScopedTFImportGraphDefOptions()
        options = scoped_options.options
        c_api.TF_ImportGraphDefOptionsSetValidateColocationConstraints(options, False)
        c_api.TF_ImportGraphDefOptionsSetPropagateDeviceSpec(options, True)
        for node in addition.node:
            node.attr.pop("_XlaCompile", None)
            c_api.TF_ImportGraphDefOptionsAddReturnOperation(options, node.name)
        for name in {each for node in addition.node for each in node.input}:
            tensor = parse(name.lstrip("^"))
            if tensor.node in self._present and name[0] == "^":
                c_api.TF_ImportGraphDefOptionsRemapControlDependency(options, tensor.node, self.operation(tensor.node))
            elif tensor.node in self._present:
                c_api.TF_ImportGraphDefOptionsAddInputMapping(options, *tensor, self.output(tensor))
        with c_api_util.tf_buffer(addition.SerializeToString()) as serialized, self._graph._c_graph.get() as c_graph:
            made = c_api_util.ScopedTFImportGraphDefResults(
                c_api.TF_GraphImportGraphDefWithResults(c_graph, serialized, options)
            )
        operations = c_api.TF_ImportGraphDefResultsReturnOperations(made.results)
        self._present.update(zip((node.name for node in addition.node), operations, strict=True))

    def output(self, tensor: Tensor) -> Any:
        return c_api_util.tf_output(self.operation(tensor.node), tensor.port)


def _new_names(graph: Graph, is_changed: Callable[[Node], bool]) -> dict[str, str]:
    """For the ops that have changed, and for all that follow them."""
    later: dict[str, list[str]] = {name: [] for name in graph.nodes}
    for node in graph.nodes.values():
        for each in node.predecessors() if node.op != RESULT else ():
            later[each].append(node.name)
    renamed = reach((node.name for node in graph.ops() if is_changed(node)), later.__getitem__)
    suffix = rewrite.new_suffix()
    return {name: name + suffix for name in graph.nodes if name in renamed}
