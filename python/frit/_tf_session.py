"""Runs a TF1-style graph: what the fetches need is imported into a function, on variables that the session holds."""

import contextlib
from collections.abc import Callable, Container, Hashable, Mapping
from typing import Any, NamedTuple, Self

import numpy as np
import tensorflow as tf
from tensorflow.python.eager import context
from tensorflow.python.framework import stack

from frit._tf_export import ExportError
from frit._tf_function import Function


class _Step(NamedTuple):
    run: Callable[..., Any]
    needs: set[str]  # The variables that must have a value before it,
    assigns: set[str]  # and those that have one after it.


def _needed_ops(fetches: list[Any], fed: set[str]) -> list[Any]:
    """In the graph's order."""
    needed, waiting = set(), [each for each in fetches if each.name not in fed]
    while waiting:
        each = waiting.pop()
        op = each if isinstance(each, tf.Operation) else each.op
        if op in needed:
            continue
        if op.type == "Placeholder":
            raise tf.errors.InvalidArgumentError(None, op, f"the placeholder {op.name} needs a value in feed_dict")
        if op.type in ("Variable", "VariableV2"):
            raise ExportError(f"{op.name} is a {op.type}; call tf.compat.v1.enable_resource_variables() first")
        needed.add(op)
        waiting += [given for given in op.inputs if given.name not in fed]
        waiting += [earlier for earlier in op.control_inputs if f"{earlier.name}:0" not in fed]
    return [op for op in fetches[0].graph.get_operations() if op in needed]


def _graph_def_of(graph: Any, ops: list[Any]) -> Any:
    whole, names = graph.as_graph_def(), {op.name for op in ops}
    part = tf.compat.v1.GraphDef(library=whole.library, versions=whole.versions)
    for op in ops:
        node = part.node.add()
        node.CopyFrom(op.node_def)
        node.input[:] = [name for name in node.input if not name.startswith("^") or name[1:] in names]
        node.attr.pop("_class", None)
        node.device = ""
    return part


def _needs_and_assigns(ops: list[Any], handles: Container[str]) -> tuple[set[str], set[str]]:
    """The variables that these ops use before they assign them, and those that they assign."""
    needs: set[str] = set()
    assigns: set[str] = set()
    for op in ops:
        if op.type == "AssignVariableOp":
            assigns.add(op.inputs[0].name)
        needs |= {given.name for given in op.inputs if given.name in handles} - assigns
    return needs, assigns


class Session:
    """Stands in for `tf.compat.v1.Session`. Each set of fetches and feeds is compiled once for each shape."""

    def __init__(self, *, graph: Any = None) -> None:
        self.graph = tf.compat.v1.get_default_graph() if graph is None else graph
        self._variables: dict[str, Any] = {}
        self._initialized: set[str] = set()
        self._steps: dict[Hashable, _Step] = {}
        self._defaults = contextlib.ExitStack()

    def __enter__(self) -> Self:
        self._defaults.enter_context(self.graph.as_default())
        self._defaults.enter_context(self.as_default())
        return self

    def __exit__(self, *error: object) -> None:
        self._defaults.close()
        self.close()

    def as_default(self) -> Any:
        """Within it, `tensor.eval()` and `op.run()` use this session."""
        return stack.default_session(self)

    def close(self) -> None:
        """Drops the variables and the programs."""
        self._variables, self._initialized, self._steps = {}, set(), {}

    def _handle_for(self, op: Any) -> Any:
        if op.name not in self._variables:
            zeros = tf.zeros(tf.TensorShape(op.get_attr("shape")), op.get_attr("dtype"))
            self._variables[op.name] = tf.Variable(zeros, trainable=False)
        return self._variables[op.name].handle

    def _prepare(self, fetches: list[Any], feeds: list[str]) -> _Step:
        ops = _needed_ops(fetches, set(feeds))
        handles = {op.outputs[0].name: self._handle_for(op) for op in ops if op.type == "VarHandleOp"}
        ops = [op for op in ops if op.type != "VarHandleOp"]
        graph_def, read = _graph_def_of(self.graph, ops), {given.name for op in ops for given in op.inputs}
        wanted = [each.name for each in fetches if each.name not in feeds]

        def run(*values: Any) -> list[Any]:
            given = dict(zip(feeds, values, strict=True))
            inputs = {name: tf.identity(value) for name, value in (given | handles).items() if name in read}
            imported = tf.import_graph_def(graph_def, inputs, wanted, name="graph") if wanted else []
            found = given | dict(zip(wanted, imported, strict=True))
            return [found[each.name] if tf.is_tensor(each) else None for each in fetches]

        return _Step(Function(run, None, {"autograph": False}), *_needs_and_assigns(ops, handles))

    def run(self, fetches: Any, feed_dict: Mapping[Any, Any] | None = None) -> Any:
        """Returns the fetches' nest, with a NumPy value for each tensor and None for each op."""
        wanted = [self.graph.as_graph_element(each) for each in tf.nest.flatten(fetches)]
        feeds = {}
        for key, value in (feed_dict or {}).items():
            tensor = self.graph.as_graph_element(key, allow_operation=False)
            feeds[tensor.name] = np.asarray(value, tensor.dtype.as_numpy_dtype)
            if not tensor.shape.is_compatible_with(feeds[tensor.name].shape):
                raise ValueError(f"{tensor.name} has the shape {tensor.shape}, and is fed {feeds[tensor.name].shape}")
        if not wanted:
            return fetches
        with context.eager_mode():
            key = tuple(each.name for each in wanted), tuple(feeds)
            if key not in self._steps:
                self._steps[key] = self._prepare(wanted, list(feeds))
            step = self._steps[key]
            if missing := step.needs - self._initialized:
                message = f"the variable {min(missing)} has no value; run tf.compat.v1.global_variables_initializer()"
                raise tf.errors.FailedPreconditionError(None, None, message)
            results = step.run(*feeds.values())
            self._initialized |= step.assigns
            return tf.nest.pack_sequence_as(fetches, [None if each is None else each.numpy() for each in results])
