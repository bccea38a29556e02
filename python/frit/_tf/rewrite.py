"""Replaces the clusters of a graph with calls of Frit, and likewise in the functions that the graph calls."""

import collections
import itertools
import re
import weakref
from collections.abc import Callable, Hashable, MutableMapping
from typing import Any

from frit._tf import export, programs, report, support, variables
from frit._tf.bodies import Extractor
from frit._tf.calls import Call
from frit._tf.clusters import Split
from frit._tf.devices import Devices
from frit._tf.graphs import Graph, Library, Node, Tensor, write_function
from frit._tf.programs import Cluster

MARK = "_on_frit"  # It ends the names of the functions that `frit.tensorflow.function` makes.
_SUFFIX = re.compile(r"__frit\d+")
_RUNS_FUNCTIONS = (*variables.CALLS, *variables.LOOPS, *variables.BRANCHES, "ReduceDataset", "ScanDataset")
_KEPT_ATTRS = ("_input_shapes", "_noinline", "_tf_data_function", "shared_rendezvous", "_disable_call_shape_inference")
_MOST_EXCLUSIONS = 8
_serial_numbers = itertools.count()


def new_suffix() -> str:
    return f"__frit{next(_serial_numbers)}"


def without_suffixes(text: str) -> str:
    """With the names that the script knows."""
    return _SUFFIX.sub("", text)


def short_name(function: str) -> str:
    """It may be part of a node's name, or of a file's."""
    return (
        re.sub(r"[^A-Za-z0-9]+", "_", re.sub(rf"^__inference_|({MARK})?_\d+$", "", function)).strip("_") or "function"
    )


class Rewriter:
    """Serves one graph that is about to run. The functions that it makes are in `library.added`.

    Attributes:
        clusters: They must live as long as the graph.
        is_stale: An op that could not be compiled has joined `excluded`, so a new rewrite would do better.
    """

    def __init__(
        self,
        library: Library,
        devices: Devices,
        known: MutableMapping[Hashable, Cluster],
        excluded: dict[str, str],
        *,
        is_enabled: bool,
    ) -> None:
        """`known` has the clusters of earlier graphs. Unless it is enabled, only `MARK` counts."""
        self.library, self._devices, self._is_enabled = library, devices, is_enabled
        self._known, self._excluded = known, excluded
        self._functions: dict[tuple[str, bool], str] = {}
        self.clusters: list[Cluster] = []
        self.is_stale = False

    def function(self, name: str, *, splits: bool) -> str:
        """Returns the name of its copy, or its own if it needs none."""
        if (name, splits) not in self._functions:
            self._functions[name, splits] = name
            original = self.library.definition(name)
            if not original.signature.attr:
                graph = self.library.graph(name).copy()
                has_scope = self._is_enabled and any(node.attr("_XlaCompile").b for node in graph.ops())
                _drop_unused(graph)
                if self.rewrite(graph, short_name(name), splits=splits or has_scope):
                    self._functions[name, splits] = self._define(graph, original)
        return self._functions[name, splits]

    def _define(self, graph: Graph, original: Any) -> str:
        definition = write_function(graph, original.signature.name + new_suffix())
        definition.arg_attr.MergeFrom(original.arg_attr)
        for name in original.attr.keys() & _KEPT_ATTRS:
            definition.attr[name].CopyFrom(original.attr[name])
        self.library.added[definition.signature.name] = definition
        return str(definition.signature.name)

    def rewrite(
        self, graph: Graph, title: str, *, splits: bool, pinned: Callable[[str], bool] = lambda _: False
    ) -> bool:
        """Returns whether it changed. It `splits` only if it is to find clusters that nobody asked for."""
        others = [node for node in graph.ops() if not pinned(node.name)]
        before = {node.name: node for node in graph.ops()}
        tensors: dict[Tensor, Tensor] = {}
        controls: dict[str, str] = {}

        def replace(nodes: list[Node], results: list[Tensor], call: Call) -> None:
            tensors.update(zip(results, call.results, strict=True))
            controls.update((node.name, call.done) for node in nodes)

        if splits:
            self._split(graph, title, pinned, replace)
        for node in others:
            if node.name in controls:
                continue
            if support.must_compile(graph, node):
                if cluster := self.compiled(node.attr("f").func.name, node.proto.device):
                    call = Call(graph, f"{node.name}/{cluster.name}", cluster, node, self._devices.of(node))
                    replace([node], [Tensor(node.name, port) for port in range(len(node.dtypes))], call)
            elif node.functions():
                self._descend(graph, node, splits=splits)
        graph.keep(graph.nodes.keys() - controls.keys())
        graph.redirect(tensors, controls)
        read = {name for node in graph.nodes.values() for name in node.predecessors()}
        graph.keep({name for name, node in graph.nodes.items() if name in read or node.op != "Const"})
        return bool(controls) or any(before[node.name] is not node for node in graph.ops())

    def _split(self, graph: Graph, title: str, pinned: Callable[[str], bool], replace: Callable[..., None]) -> None:
        def given(node: Node) -> str | None:
            if pinned(node.name):
                return "a resource waits for it"
            return self._excluded.get(node.name) or self._devices.obstacle(node)

        split, extractor = Split(graph, given, self._devices.of), Extractor(graph)
        for nodes in split.clusters:
            body, name = extractor.extract(nodes), f"{title}_cluster_{len(self.clusters)}"
            if reason := programs.obstacle(body.graph):
                split.support.left |= {node.name: f"its cluster cannot be called: {reason}" for node in nodes}
                continue
            # A session's runs often share one, as when a training step also fetches a summary.
            key = graph.name, tuple(body.graph.nodes), tuple(body.arguments), tuple(body.results)
            if not (cluster := self._known.get(key)):
                checked = [node.name for node in nodes if node.name in split.support.checked]
                cluster = self._known[key] = Cluster(name, body.graph, checked)
                _log_cluster(cluster.name, nodes)
            cluster.on_failure = _excluder(self, {node.name: node.op for node in nodes})
            self.clusters.append(cluster)
            fallback = self._make_fallback(graph, body)
            call = Call(graph, f"frit/{name}", cluster, fallback, self._devices.of(nodes[0]))
            replace(nodes, body.results, call)
        if report.is_logging():
            for name, reason in split.support.left.items():
                if not support.must_compile(graph, graph.nodes[name]):
                    report.log(f"left to TensorFlow in {title}: {name} ({graph.nodes[name].op}): {reason}")
        if not split.clusters and not report.last_reason:
            report.note(title, "it has no cluster that is worth compiling")

    def _make_fallback(self, graph: Graph, body: Any) -> Node:
        definition = write_function(body.graph, "cluster" + new_suffix())
        # Grappler would otherwise spend seconds on a function that seldom runs. It still gets it at its first call.
        definition.attr["_noinline"].b = definition.attr["_tf_data_function"].b = True
        self.library.added[definition.signature.name] = definition
        signature = definition.signature
        taken, given = ([each.type for each in side] for side in (signature.input_arg, signature.output_arg))
        attrs = {"Tin": taken, "Tout": given, "f": definition.signature.name}
        return graph.nodes.pop(
            graph.add("call", "StatefulPartitionedCall", body.arguments, body.controls, **attrs).node
        )

    def exclude(self, name: str, reason: str) -> None:
        if len(self._excluded) < _MOST_EXCLUSIONS:
            self._excluded[name], self.is_stale = reason, True

    def compiled(self, function: str, device: str = "") -> Cluster | None:
        """The cluster for a function with `jit_compile`, unless it is left to TensorFlow."""
        name, is_marked = short_name(function), f"{MARK}_" in function
        if not (self._is_enabled or is_marked):
            return None
        body = self.library.graph(function)
        if reason := self._devices.obstacle_to_call(device) or programs.obstacle(body):
            if is_marked:
                raise export.ExportError(f"TensorFlow cannot export {name}: {reason}")
            report.decline(name, reason)
            return None
        if not (cluster := self._known.get(function)):
            cluster = self._known[function] = Cluster(name, body, is_strict=is_marked)
            _log_cluster(cluster.name, [*body.ops()])
        self.clusters.append(cluster)
        return cluster

    def _descend(self, graph: Graph, node: Node, *, splits: bool) -> None:
        names = [each.name for each in node.functions()]
        reason = None if node.op in _RUNS_FUNCTIONS else f"{node.op} calls it"
        if reason := reason or self._devices.obstacle_to_call(node.proto.device):
            for body in self.library.reached_from([node]).values() if self._is_enabled else ():
                for call in (each for each in body.ops() if support.must_compile(body, each)):
                    report.decline(short_name(call.attr("f").func.name), reason)
            return
        copies = [self.function(name, splits=splits) for name in names]
        if copies != names:
            graph.nodes[node.name] = changed = node.copy(owns_proto=True)
            for each, name in zip(changed.functions(), copies, strict=True):
                each.name = name


def _drop_unused(graph: Graph) -> None:
    """TensorFlow would not run them."""
    harmless = ("ReadVariableOp", *support.RANDOM)
    effects = [node for node in graph.ops() if node.signature.is_stateful and node.op not in harmless]
    graph.keep(graph.ancestors(node.name for node in graph.results + effects))


def _excluder(rewriter: Rewriter, ops: dict[str, str]) -> Callable[[str], None]:
    """Leaves the op that an error names to TensorFlow, so that the rest of its cluster need not be."""
    owner = weakref.ref(rewriter)

    def exclude(message: str) -> None:
        named = [name for name in re.findall(r"\{\{node (\S+)\}\}", message) if name in ops]
        if named and (alive := owner()):
            alive.exclude(named[-1], "it could not be compiled")

    return exclude


def _log_cluster(name: str, nodes: list[Node]) -> None:
    counts = collections.Counter(node.op for node in nodes)
    report.log(f"cluster {name} has {len(nodes)} ops: {', '.join(f'{n} {op}' for op, n in counts.most_common())}")
