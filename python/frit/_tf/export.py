"""Has TensorFlow write a function as StableHLO, for given inputs.

Its program takes the function's arguments. It returns the function's results, and then the new values of the variables
that it assigns. What TensorFlow needs as a constant, such as a shape, is compiled in: a tensor then has no parameter,
and a variable has one that is not read. To tell which, the function is made to return each of its inputs too.
"""

import contextlib
import dataclasses
import functools
import itertools
import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import tensorflow as tf
from numpy.typing import NDArray
from tensorflow.python.eager import context, record

from frit._library import FritError
from frit._tf import variables
from frit._tf.graphs import RESOURCE, Graph, Library, Tensor, write_function

_NAMES = {
    "bool": "i1",
    "bfloat16": "bf16",
    "complex64": "complex<f32>",
    "complex128": "complex<f64>",
    "float8_e5m2": "f8E5M2",
    "float8_e4m3fn": "f8E4M3FN",
    **{f"float{bits}": f"f{bits}" for bits in (16, 32, 64)},
    **{f"{sign}int{bits}": f"{sign}i{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64)},
}
TYPES = {tf.as_dtype(name).as_datatype_enum for name in _NAMES}  # Those that can enter and leave a program.

_DEVICE = "/job:localhost/replica:0/task:0/device:CPU:0"
_MODULE = re.compile(r"^module .*\{$", re.MULTILINE)
_MAIN = re.compile(r"func\.func @main\((.*)\{$", re.MULTILINE)
_TYPE = re.compile(r"tensor<(?:[^<>]|<[^<>]*>)*>")
_ALIAS = re.compile(r"parameter_number = (\d+) : i64}, output_index = array<i64(?:: (\d+))?>")
_MOVE = re.compile(r"(%\w+) = (?:stablehlo\.reshape|mhlo\.copy) (%\w+)")
_NOISE = re.compile(
    r"^Failed getting HLO text: '|Stack trace for op definition:.*?(?=\[\[|$)|\ttf2xla conversion failed.*", re.DOTALL
)
_serial_numbers = itertools.count()


class ExportError(FritError):
    """TensorFlow cannot export the function as StableHLO."""


@contextlib.contextmanager
def _eagerly() -> Iterator[None]:
    """This may be the script's own thread, in the middle of anything."""
    with context.eager_mode(), record.stop_recording(), context.device(_DEVICE):
        yield


def _definitions(main: Graph, callees: Mapping[str, Graph], suffix: str) -> Iterator[Any]:
    """With new names, since a session's functions may have those of others in the process."""
    for name, graph in {**callees, "frit": main}.items():
        renamed = graph.copy()
        for node in graph.ops():
            if node.op in callees or node.functions():
                node = renamed.nodes[node.name] = node.copy(owns_proto=True)  # noqa: PLW2901
                node.proto.op += suffix if node.op in callees else ""
                for each in node.functions():
                    each.name += suffix
        yield write_function(renamed, name + suffix)


def _stablehlo_of(main: Graph, callees: Mapping[str, Graph], tensors: Sequence[Any]) -> str:
    runtime, suffix = context.context(), f"_export{next(_serial_numbers)}"
    with contextlib.ExitStack() as removals:
        for definition in _definitions(main, callees, suffix):
            runtime.add_function_def(definition)
            removals.callback(runtime.remove_function, definition.signature.name)
        try:
            text = runtime.get_compiler_ir(_DEVICE, None, f"frit{suffix}", [], [*tensors], "stablehlo")
        except (ValueError, tf.errors.OpError) as error:
            raise ExportError(_NOISE.sub("", str(error)).replace(suffix, "").strip()) from None
    return str(text.decode(errors="replace"))


def _return_constant(graph: Graph) -> None:
    """So that it has a result, whatever else it does."""
    graph.add_results([graph.add("frit_zero", "Const", value=tf.make_tensor_proto(0), dtype=tf.int32)])


@functools.cache
def start() -> None:
    """TensorFlow lists the kernels that it can export only once it has exported something."""
    graph = Graph(Library(context.context().get_function_def))
    _return_constant(graph)
    with _eagerly():
        _stablehlo_of(graph, {}, [])


def _to_tensor(array: NDArray[Any]) -> Any:
    """In place, for the types that DLPack has."""
    if array.size and array.dtype.isbuiltin == 1 and array.dtype.kind in "iuf":
        return tf.experimental.dlpack.from_dlpack(array.__dlpack__())
    return tf.convert_to_tensor(array)


def _to_variable(value: Any) -> Any:
    handle = tf.raw_ops.VarHandleOp(dtype=value.dtype, shape=value.shape, shared_name=context.anonymous_name())
    tf.raw_ops.AssignVariableOp(resource=handle, value=value)
    return handle


def _return_inputs(graph: Graph, values: Sequence[Any]) -> None:
    users = [node for node in graph.ops() if variables.handles_of(graph, node)]
    reads = []
    for name, value in zip(graph.arguments, values, strict=True):
        tensor = Tensor(name)
        if graph.dtype(tensor) == RESOURCE:
            tensor = graph.add("frit_input", "ReadVariableOp", [tensor], dtype=value.dtype)
            reads.append(tensor.node)
        graph.add_results([tensor])
    barrier = graph.add("frit_inputs", "NoOp", controls=reads)
    for node in users:
        node.controls.append(barrier.node)


def type_of(array: NDArray[Any]) -> str:
    return f"tensor<{''.join(f'{size}x' for size in array.shape)}{_NAMES[array.dtype.name]}>"


@dataclasses.dataclass
class Exported:
    text: str
    fixed: list[int]  # The arguments whose values are compiled in,
    parameters: list[int]  # and the one that each parameter takes.
    updates: dict[int, int]  # For each result that is a variable's new value, its argument.
    parameter_types: list[str]
    result_types: list[str]

    def with_main(self, name: str, inputs: Mapping[int, NDArray[Any]], results: Sequence[int]) -> bytes:
        """A program that takes these arguments, in this order, and returns only these results."""
        written = {self.updates[each]: place for place, each in enumerate(results) if each in self.updates}
        parameters = [
            f"%in{i}: {type_of(array)}" + (f" {{tf.aliasing_output = {written[i]} : i32}}" if i in written else "")
            for i, array in inputs.items()
        ]
        types = ", ".join(self.result_types[each] for each in results)
        spare = [i for i in self.parameters if i not in inputs]
        main = "\n".join(
            [
                f'module @"{name}" {{',
                f"func.func @main({', '.join(parameters)}) -> ({types}) {{",
                *(f"%in{i} = stablehlo.constant dense<0.0> : tensor<f32>" for i in spare),
                f"%out:{len(self.result_types)} = call @frit_body({', '.join(f'%in{i}' for i in self.parameters)})",
                f"    : ({', '.join(self.parameter_types)}) -> ({', '.join(self.result_types)}) loc(unknown)",
                f"return {', '.join(f'%out#{each}' for each in results)}{' : ' if results else ''}{types}",
                "}",
            ]
        )
        text = self.text.replace("func.func @main(", "func.func private @frit_body(", 1)
        return _MODULE.sub(lambda _: main, text, count=1).encode()


def export(graph: Graph, callees: Mapping[str, Graph], inputs: Mapping[int, NDArray[Any]]) -> Exported:
    """`inputs` has each argument's value, but for handles that are not used. The graph is changed."""
    count, first = len(graph.arguments), len(graph.returned())
    is_variable = [graph.dtype(Tensor(name)) == RESOURCE for name in graph.arguments]
    with _eagerly():
        values = [_to_tensor(inputs[i]) if i in inputs else tf.constant(0.0) for i in range(count)]
        _return_inputs(graph, values)
        _return_constant(graph)
        text = _stablehlo_of(graph, callees, [_to_variable(v) if is_variable[i] else v for i, v in enumerate(values)])
    header, module = _MAIN.search(text), _MODULE.search(text)
    assert header, text
    assert module, text
    main = text[header.end() :].partition("func.func")[0]
    sources = dict(reversed(_MOVE.findall(main)))
    returned = re.findall(r"%[\w#]+", main.rpartition(" return ")[2])

    def is_parameter(value: str) -> bool:
        return is_parameter(sources[value]) if value in sources else value.startswith("%arg")

    fixed = [i for i in range(count) if not is_parameter(returned[first + i])]
    parameters = sorted({*range(count)} - {i for i in fixed if not is_variable[i]})
    taken, _, given = header[1].partition(") -> ")
    updates = {int(result): parameters[int(parameter)] for parameter, result in _ALIAS.findall(module[0])}
    exported = Exported(text, fixed, parameters, updates, _TYPE.findall(taken), _TYPE.findall(given))
    if len(exported.parameter_types) != len(parameters):
        raise ExportError("its parameters are not those that were expected")
    if len(exported.result_types) != first + count + 1 + len(updates):
        raise ExportError("it changes a variable's shape")
    return exported
