"""The decorator that stands in for `tf.function(jit_compile=True)`."""

import functools
from collections.abc import Callable, Hashable, Sequence
from typing import Any

import numpy as np
import tensorflow as tf
from tensorflow.python.eager import record

from frit._runtime import FritError
from frit._tf_export import Trace, is_tracing, rewound


class _Identity:
    """Equal only for the same object, which it keeps alive."""

    def __init__(self, value: object) -> None:
        self.value = value

    def __hash__(self) -> int:
        return id(self.value)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, _Identity) and other.value is self.value


def _is_data(leaf: object) -> bool:
    return isinstance(leaf, (tf.Tensor, np.ndarray, np.generic))


def _key_of(leaf: Any) -> Hashable:
    if _is_data(leaf):
        return leaf.dtype, tuple(leaf.shape)
    if isinstance(leaf, (int, float, complex, str, bytes, tf.DType, type(None))):
        return type(leaf).__name__, repr(leaf)
    return _Identity(leaf)


def _conform(spec: Any, value: Any) -> Any:
    if not isinstance(spec, tf.TensorSpec):
        return tf.nest.map_structure(_conform, spec, value)
    tensor = tf.convert_to_tensor(value, spec.dtype)
    if not spec.is_compatible_with(tensor):
        raise TypeError(f"expected a tensor like {spec}, and got one of shape {tensor.shape}")
    return tensor


class Function:
    """It is traced and compiled once for each structure, shape and Python value of its arguments."""

    def __init__(self, body: Callable[..., Any], signature: Sequence[Any] | None, options: dict[str, Any]) -> None:
        functools.update_wrapper(self, body, updated=())
        self._body, self._signature, self._options = body, signature, options
        self._name = str(getattr(body, "__name__", "the function"))
        self._traces: dict[Hashable, Trace] = {}
        self._instance: Any = None  # The object that a method is bound to.

    def __getstate__(self) -> dict[str, Any]:
        """A copy traces afresh, because a trace holds the original's variables."""
        return vars(self) | {"_traces": {}}

    def __get__(self, instance: Any, owner: type | None = None) -> "Function":
        if instance is None:
            return self
        slot = f"_frit_function_{id(self)}"
        bound: Function | None = vars(instance).get(slot)
        if bound is None or bound._instance is not instance:  # A shallow copy starts with its original's slot.
            bound = Function(self._body.__get__(instance, owner), self._signature, self._options)
            bound._instance, vars(instance)[slot] = instance, bound
        return bound

    def _trace(self, nest: Any, leaves: list[Any], tensors: list[Any]) -> Trace:
        statics, body = [None if _is_data(leaf) else (leaf,) for leaf in leaves], self._body
        structure = tf.nest.map_structure(lambda _: None, nest)

        def flat_body(*given: Any) -> Any:
            rest = iter(given)
            args, kwargs = tf.nest.pack_sequence_as(structure, [each[0] if each else next(rest) for each in statics])
            return body(*args, **kwargs)

        flat_body.__name__ = self._name.strip("<>")  # AutoGraph would take a "<lambda>" for one, and not convert it.
        return Trace(flat_body, tensors, self._name, self._options)

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        if not tf.executing_eagerly():
            if is_tracing.get():
                return self._body(*args, **kwargs)
            raise FritError(
                f"{self._name} is called within a graph, which TensorFlow itself would run; "
                "decorate the outermost function with frit.tensorflow.function, or use frit.tensorflow.Session"
            )
        if self._signature is not None:
            args = (*map(_conform, self._signature, args), *args[len(self._signature) :])
        leaves = tf.nest.flatten((args, kwargs))
        key = repr(tf.nest.map_structure(lambda _: None, (args, kwargs))), *map(_key_of, leaves)
        tensors = [tf.convert_to_tensor(leaf) for leaf in leaves if _is_data(leaf)]
        if key not in self._traces:
            self._traces[key] = self._trace((args, kwargs), leaves, tensors)
        trace = self._traces[key]
        return trace.pack(_run_on_tape(trace, tensors) if record.could_possibly_record() else trace.run(tensors))


def _pull_back(trace: Trace, tensors: list[Any], upstream: list[Any]) -> Any:
    """The gradients of the float arguments, the captured tensors and the variables, by running the trace again."""
    sources = _differentiable(trace, tensors)
    with tf.GradientTape() as tape:
        tape.watch(sources)
        results = _floats(tf.nest.flatten(trace.concrete(*tensors), expand_composites=True))
    found = tape.gradient(results, sources, upstream)
    return [None if each is None else tf.convert_to_tensor(each) for each in found]


def _floats(leaves: Sequence[Any]) -> list[Any]:
    return [each for each in leaves if tf.is_tensor(each) and (each.dtype.is_floating or each.dtype.is_complex)]


def _differentiable(trace: Trace, tensors: Sequence[Any]) -> list[Any]:
    return _floats([*tensors, *trace.concrete.captured_inputs, *trace.concrete.variables])


_backward = Function(_pull_back, None, {"autograph": False})


def _run_on_tape(trace: Trace, tensors: list[Any]) -> list[Any]:
    """Runs the trace as one op of the tapes that are recording."""
    sources = [tf.convert_to_tensor(each) for each in _differentiable(trace, tensors)]
    with record.stop_recording():
        variables, results = trace.read_variables(), trace.run(tensors)

    def gradients(*upstream: Any) -> Any:
        if not trace.is_pure:
            raise FritError(
                "the gradient of a function that assigns a variable or draws random numbers cannot be taken from "
                "outside it; put the GradientTape within the function"
            )
        with rewound(variables):
            return _backward(trace, tensors, list(upstream))

    record.record_operation("Frit", _floats(results), sources, gradients)
    return results


def function(
    func: Callable[..., Any] | None = None,
    input_signature: Sequence[Any] | None = None,
    *,
    jit_compile: bool = True,
    **options: Any,
) -> Any:
    """Decorates a function as `tf.function(jit_compile=True)` does, and runs it on Frit.

    Args:
        func: A Python function or method, a `tf.function`, a Keras model, or a function of a loaded SavedModel.
        input_signature: A `tf.TensorSpec` for each positional argument, which is converted to it.
        jit_compile: Only True. It is accepted so that a decorator's name is all that has to change.
        options: Passed on to `tf.function`, such as `autograph`.
    """
    if not jit_compile:
        raise ValueError("Frit always compiles; use tf.function for jit_compile=False")
    if func is None:
        return functools.partial(function, input_signature=input_signature, **options)
    return Function(func, input_signature, options)
