"""One trace of a TensorFlow function, and its programs.

An exported program takes the function's arguments and then what it captured. Its results are the function's, and then
the new values of the variables that it assigns. What TensorFlow needs as a constant, such as a shape, is compiled in:
a tensor then has no parameter, and a variable has one that is not read.
"""

import contextlib
import contextvars
import re
from collections.abc import Callable, Hashable, Iterator, Sequence
from typing import Any

import numpy as np
import tensorflow as tf
from numpy.typing import NDArray

from frit._runtime import Buffer, FritError, Program

is_tracing = contextvars.ContextVar("is_tracing", default=False)

_ALIASES = re.compile(r"mhlo\.input_output_alias = \[.*?\]")
_ALIAS = re.compile(r"parameter_number = (\d+) : i64}, output_index = array<i64(?:: (\d+))?>")
_MOVE = re.compile(r"(%\w+) = (?:stablehlo\.reshape|mhlo\.copy) (%\w+)")


class ExportError(FritError):
    """TensorFlow cannot export the function as StableHLO."""


def _export(traced: Any, tensors: Sequence[Any], name: str) -> str:
    try:
        return str(traced.experimental_get_compiler_ir(*tensors)("stablehlo"))
    except (ValueError, tf.errors.OpError) as error:
        reason = str(error).removeprefix("Failed getting HLO text: '").partition("\ttf2xla conversion failed")[0]
        raise ExportError(f"TensorFlow cannot export {name}: {reason.strip()}") from None


def _value_of(tensor: Any) -> Any:
    """What a variable's handle holds now. Any other tensor is its own value."""
    if tensor.dtype != tf.resource:
        return tensor
    return tf.raw_ops.ReadVariableOp(resource=tensor, dtype=tf.as_dtype(tensor._handle_data.shape_and_type[0].dtype))


def _to_numpy(tensor: Any) -> NDArray[Any]:
    """In place, for the types that the buffer protocol has."""
    is_standard = np.dtype(tensor.dtype.as_numpy_dtype).isbuiltin == 1
    return np.asarray(memoryview(tensor) if is_standard else tensor)


def _to_tensor(buffer: Buffer) -> Any:
    """In place, for the types that DLPack has."""
    array = buffer.view()
    if array.size and array.dtype.isbuiltin == 1 and array.dtype.kind in "iuf":
        return tf.experimental.dlpack.from_dlpack(array.__dlpack__())
    return tf.convert_to_tensor(array)


@contextlib.contextmanager
def rewound(earlier: Sequence[tuple[Any, Any]]) -> Iterator[None]:
    """Within it, the variables hold what `Trace.read_variables` found."""
    with contextlib.ExitStack() as restores:
        for handle, then in earlier:
            # TensorFlow never writes over a value that is still held, so one at the same address has not changed.
            if _to_numpy(now := _value_of(handle)).ctypes.data != _to_numpy(then).ctypes.data:
                restores.callback(tf.raw_ops.AssignVariableOp, resource=handle, value=now)
                tf.raw_ops.AssignVariableOp(resource=handle, value=then)
        yield


class Trace:
    """`body` takes tensors of fixed types, and returns any nest."""

    def __init__(self, body: Callable[..., Any], tensors: Sequence[Any], name: str, options: dict[str, Any]) -> None:
        self._name, self._traced = name, tf.function(body, jit_compile=True, **options)
        token = is_tracing.set(True)
        try:
            self.concrete = self._traced.get_concrete_function(*tensors)
        finally:
            is_tracing.reset(token)
        self._captured = list(self.concrete.captured_inputs)
        self._fixed: list[int] | None = None  # The inputs whose values are compiled in.
        self._programs: dict[Hashable, tuple[Program, dict[int, int]]] = {}
        self.is_pure = True  # It draws no random numbers and assigns no variable, as far as it has been exported.

    def _read(self, tensors: Sequence[Any]) -> list[Any]:
        return [_value_of(each) for each in [*tensors, *self._captured]]

    def read_variables(self) -> list[tuple[Any, Any]]:
        """The handle of each variable that the function uses, with its value."""
        return [(each, _value_of(each)) for each in self._captured if each.dtype == tf.resource]

    def _find_fixed(self, tensors: Sequence[Any]) -> list[int]:
        """Exports a function that also returns each input, and sees which of those are not parameters."""

        def probe(*arguments: Any) -> Any:
            inputs = self._read(arguments)
            return inputs, self.concrete(*arguments)

        text = _export(tf.function(probe, jit_compile=True, autograph=False), tensors, self._name)
        main = re.split(r"func\.func", text.partition("@main(")[2])[0]
        sources = dict(reversed(_MOVE.findall(main)))
        returned = re.findall(r"%[\w#]+", main.rpartition("return ")[2])

        def is_parameter(value: str) -> bool:
            return is_parameter(sources[value]) if value in sources else value.startswith("%arg")

        return [i for i in range(len(tensors) + len(self._captured)) if not is_parameter(returned[i])]

    def _compile(self, tensors: Sequence[Any]) -> tuple[Program, dict[int, int]]:
        """Also returns, for each result that is a variable's new value, the parameter that was its old one."""
        text = _export(self._traced, tensors, self._name)
        aliases = _ALIASES.search(text)
        updates = {int(out or 0): int(given) for given, out in _ALIAS.findall(aliases[0] if aliases else "")}
        self.is_pure &= not updates and "stablehlo.rng " not in text
        # TensorFlow's memory cannot be donated, and each alias would cost a copy.
        program = Program.compile(_ALIASES.sub("mhlo.input_output_alias = []", text, count=1).encode(), self._name)
        if self._fixed is None:
            has_all = len(program.parameters) == len(tensors) + len(self._captured)
            has_variables = any(each.dtype == tf.resource for each in self._captured)
            self._fixed = self._find_fixed(tensors) if has_variables or not has_all else []
        return program, updates

    def run(self, tensors: Sequence[Any]) -> list[Any]:
        """Returns the function's tensors, flat."""
        found = self._compile(tensors) if self._fixed is None else None
        arrays, fixed = [_to_numpy(each) for each in self._read(tensors)], self._fixed or []
        # The arguments' shapes are the trace's own, but a variable may change its shape.
        key = *(arrays[i].tobytes() for i in fixed), *(each.shape for each in arrays[len(tensors) :])
        if key not in self._programs:
            self._programs[key] = found or self._compile(tensors)
        program, updates = self._programs[key]
        places = [  # The input that each parameter takes.
            i for i, each in enumerate([*tensors, *self._captured]) if i not in fixed or each.dtype == tf.resource
        ]
        results = [_to_tensor(each) for each in program.run([Buffer.borrow(arrays[i]) for i in places])]
        for result, parameter in updates.items():
            handle = self._captured[places[parameter] - len(tensors)]
            tf.raw_ops.AssignVariableOp(resource=handle, value=results[result])
        return results[: len(results) - len(updates)]

    def pack(self, results: Sequence[Any]) -> Any:
        """Gives the flat results the function's own structure."""
        shape, given = self.concrete.structured_outputs, iter(results)
        leaves = [
            next(given) if tf.is_tensor(leaf) else None for leaf in tf.nest.flatten(shape, expand_composites=True)
        ]
        return tf.nest.pack_sequence_as(shape, leaves, expand_composites=True)
