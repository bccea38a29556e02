"""Catches each `tf.function` as it is called eagerly, and has TensorFlow call its rewritten copy."""

import functools
import inspect
import threading
import weakref
from collections.abc import Callable, Hashable, Sequence
from typing import Any

import tensorflow as tf
from tensorflow.python.data.ops import structured_function
from tensorflow.python.eager import context

from frit._library import FritError
from frit._patches import around
from frit._tf import kernel, report, rewrite, support, switch
from frit._tf.calls import EagerCall
from frit._tf.devices import LOCALHOST, Devices
from frit._tf.export import ExportError
from frit._tf.graphs import Library
from frit._tf.programs import Cluster

# What is called from within these is a step of `fit`, `evaluate` or `predict`.
_TRAINERS = ("keras.src.backend.tensorflow.trainer", "tf_keras.src.engine.training")

_clusters: weakref.WeakValueDictionary[Hashable, Cluster] = weakref.WeakValueDictionary()
_lock = threading.RLock()


def _is_within_keras() -> bool:
    frame = inspect.currentframe()
    while frame and frame.f_globals.get("__name__") not in _TRAINERS:
        frame = frame.f_back
    return frame is not None


class _Copy:
    """A function as it runs under some settings."""

    def __init__(self, runtime: Any, name: str, inputs: Sequence[Any], earlier: "_Copy | None") -> None:
        self._runtime = runtime
        self._excluded: dict[str, str] = earlier._excluded if earlier else {}
        self._earlier = earlier  # Another thread may still be running it.
        variables = [each.device for each in inputs if each.dtype == tf.resource]
        devices = Devices(LOCALHOST, runtime.config, variables, runtime.device_name)
        library = Library(runtime.get_function_def)
        self.rewriter = rewrite.Rewriter(library, devices, _clusters, self._excluded, is_enabled=switch.is_on)
        splits = switch.is_on and bool(runtime.optimizer_jit or _is_within_keras())
        self.name, self.call = name.encode(), None
        if not support.has_jit(library.definition(name)):
            self.name = self.rewriter.function(name, splits=splits).encode()
        elif cluster := self.rewriter.compiled(name):
            self.call = EagerCall(cluster)
        self._added = []
        for definition in library.take_added():
            runtime.add_function_def(definition)
            self._added.append(definition.signature.name)

    def remove(self) -> None:
        for name in self._added:
            self._runtime.remove_function(name)
        if self._earlier:
            self._earlier.remove()


_copies: dict[bytes, dict[Hashable, _Copy]] = {}


def _copy_of(runtime: Any, name: bytes, inputs: Sequence[Any]) -> _Copy:
    copies, key = _copies.setdefault(name, {}), (switch.is_on, runtime._optimizer_jit, runtime.device_name)
    copy = copies.get(key)
    if copy is None or copy.rewriter.is_stale:
        with _lock:
            if copies.get(key) is copy:
                copies[key] = _Copy(runtime, name.decode(), inputs, copy)
    return copies[key]


def _call(call: Callable[..., Any], runtime: Any, name: bytes, inputs: Sequence[Any], count: int) -> Any:
    try:
        copy = _copy_of(runtime, name, inputs)
        if copy.call and (results := copy.call(runtime, inputs)) is not None:
            return results or None
        return call(runtime, copy.name, inputs, count)
    except tf.errors.OpError as error:
        error._message = rewrite.without_suffixes(error.message)
        if kernel.INTERRUPTED in error.message:
            raise KeyboardInterrupt from None
        for opening, kind in ("TensorFlow cannot export", ExportError), ("Frit cannot run", FritError):
            if isinstance(error, tf.errors.UnimplementedError) and opening in error.message:
                raise kind(error.message[error.message.index(opening) :]) from None
        raise


def _remove(remove: Callable[..., None], runtime: Any, name: str | bytes) -> None:
    for copy in _copies.pop(name.encode() if isinstance(name, str) else name, {}).values():
        copy.remove()
    remove(runtime, name)


def _report_pipeline(wrap: Callable[..., None], wrapper: Any, /, *args: Any, **kwargs: Any) -> None:
    """An eager dataset takes its function straight to TensorFlow."""
    wrap(wrapper, *args, **kwargs)
    if switch.is_on and tf.executing_eagerly():
        for name, callee in wrapper.function.graph._functions.items():
            if support.has_jit(callee.cached_definition):
                report.decline(rewrite.short_name(name), "tf.data calls it")


@functools.cache
def install() -> None:
    around(context.Context, "call_function")(_call)
    around(context.Context, "remove_function")(_remove)
    around(structured_function.StructuredFunctionWrapper, "__init__")(_report_pipeline)
