"""A cluster as the op sees it: how its arguments are passed, and a program for each set of shapes."""

from collections.abc import Callable, Sequence
from typing import Any

import tensorflow as tf
from numpy.typing import NDArray

from frit._library import FritError
from frit._tf import checks, export, kernel, report, spellings, variables
from frit._tf.graphs import RESOURCE, Graph, Tensor

# A cluster that nobody asked for is compiled for so many sets of shapes at once, and for more only if they recur.
_EAGER_COMPILES, _RECURRENCES = 8, 20


def obstacle(body: Graph) -> str | None:
    """Why the op cannot stand for a call of this function."""
    if other_op := next((use.other_op for use in variables.argument_uses(body) if use.other_op), None):
        return f"{other_op} takes a resource that is not a variable"
    for tensor in [*map(Tensor, body.arguments), *body.returned()]:
        dtype = body.dtype(tensor)
        if dtype == RESOURCE and variables.source_of(body, tensor).node not in body.arguments:
            return "it returns a resource of its own"
        if dtype != RESOURCE and dtype not in export.TYPES:
            return f"it takes or returns a {tf.as_dtype(dtype).name} tensor"
    return None


class Cluster:
    """The op takes the arguments that are its `handles`, the values of its `reads`, and its `tensors`, in that order.

    Attributes:
        attrs: The op's.
        results: The function's results that the op computes.
        returned_handles: For each other result, the argument that it is.
        seeds: Those of a random op, if it has any.
        is_strict: What cannot be compiled is an error, and is not left to TensorFlow.
        on_failure: If it is set, the cluster was found and not asked for. It is told why a compile has failed.
    """

    def __init__(self, name: str, body: Graph, checked: Sequence[str] = (), *, is_strict: bool = False) -> None:
        self.name, self.is_strict = name, is_strict
        self.on_failure: Callable[[str], None] | None = None
        self._body, self._callees, self._checked = body, body.library.reached_from(body.ops()), [*checked]
        self.uses = uses = variables.argument_uses(body)
        used = [i for i, use in enumerate(uses) if use.is_read or use.is_written]
        self.reads = [i for i in used if uses[i].dtype and not uses[i].is_written and not uses[i].is_sparse]
        self.handles = sorted({*used} - {*self.reads}, key=lambda i: (not uses[i].is_sparse, i))
        self.tensors = [i for i, name in enumerate(body.arguments) if body.dtype(Tensor(name)) != RESOURCE]
        returned = body.returned()
        self.results = [port for port, each in enumerate(returned) if body.dtype(each) != RESOURCE]
        self.returned_handles = {
            port: body.arguments.index(variables.source_of(body, each).node)
            for port, each in enumerate(returned)
            if body.dtype(each) == RESOURCE
        }
        nodes = (node for graph in (body, *self._callees.values()) for node in graph.ops())
        seeds = [node.seeds() for node in nodes if any(each.name == "seed2" for each in node.signature.attr)]
        self.seeds = next((each for each in seeds if any(each)), (0, 0) if seeds else None)
        sparse = sum(uses[i].is_sparse for i in self.handles)
        writes = any(uses[i].is_written or not uses[i].is_sparse for i in self.handles)
        taken = [uses[i].dtype for i in self.reads] + [body.dtype(Tensor(body.arguments[i])) for i in self.tensors]
        self.attrs: dict[str, Any] = {
            "cluster": kernel.add_cluster(self, kernel.Interface(len(self.handles), sparse, writes, bool(seeds))),
            "N": len(self.handles),
            "Tin": taken + [tf.int64.as_datatype_enum] * bool(seeds),
            "Tout": [body.dtype(returned[port]) for port in self.results],
        }
        self._compiles = 0
        self._fixed: list[int] = []

    def compile(self, variant: kernel.Variant) -> None:
        inputs = dict(zip(self.handles + self.reads + self.tensors, variant.inputs, strict=True))
        if self.on_failure and self._compiles >= _EAGER_COMPILES and not variant.has_recurred:
            report.decline(self.name, "its shapes keep changing")
            variant.decline(_RECURRENCES)
        else:
            self._compiles += 1
            try:
                self._compile(variant, inputs)
            except FritError as error:
                self._fail(variant, error)
        for place, argument in enumerate(inputs):
            if argument in self._fixed:
                variant.fix_input(place)

    def _compile(self, variant: kernel.Variant, inputs: dict[int, NDArray[Any]]) -> None:
        graph, count = self._body.copy(), len(self.results)
        graph.results = [each for each in graph.results if all(graph.dtype(t) != RESOURCE for t in each.inputs)]
        if self.on_failure:
            checks.require_matching_sums(graph)
        if self._checked:
            graph.add_results([checks.add_guard(graph, self._checked)])
            graph.keep(graph.ancestors(each.name for each in graph.results))
        callees = {name: each.copy() for name, each in self._callees.items()}
        for each in graph, *callees.values():
            spellings.spell_out(each, as_xla=not self.on_failure)
        exported = export.export(graph, callees, inputs)
        self._fixed = exported.fixed
        for result, argument in exported.updates.items():
            if argument not in self.handles or exported.result_types[result] != export.type_of(inputs[argument]):
                raise export.ExportError("it changes a variable's shape")
        if self._checked:
            variant.set_program(self.name, exported.with_main(f"{self.name}_guard", inputs, [count]), is_guard=True)
        variant.set_program(self.name, exported.with_main(self.name, inputs, [*range(count), *exported.updates]))

    def _fail(self, variant: kernel.Variant, error: FritError) -> None:
        opening = "TensorFlow cannot export" if isinstance(error, export.ExportError) else "Frit cannot run"
        if error.code == kernel.RESOURCE_EXHAUSTED:
            variant.refuse(error.code, str(error))
        elif self.is_strict:
            variant.refuse(kernel.UNIMPLEMENTED, f"{opening} {self.name}: {error}")
        else:
            report.decline(self.name, f"{opening} it: {error}")
            variant.decline()
            if self.on_failure:
                self.on_failure(str(error))
