"""The op `FritCall`, which the library adds to TensorFlow. src/tensorflow/clusters.h describes its side."""

import ctypes
import functools
import itertools
import math
import traceback
import weakref
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray
from tensorflow.python.client import _pywrap_tf_session

from frit import _library, _runtime

CANCELLED, RESOURCE_EXHAUSTED, UNIMPLEMENTED, INTERNAL = 1, 8, 12, 13
INTERRUPTED = "Frit was interrupted while it compiled"


class _Array(ctypes.Structure):
    _fields_ = (("type", _runtime.Type), ("data", ctypes.c_void_p))

    def view(self) -> NDArray[Any]:
        dtype, shape = self.type.describe()
        size = math.prod(shape) * dtype.itemsize
        memory = (ctypes.c_char * size).from_address(self.data) if size else bytearray()
        return np.frombuffer(memory, dtype).reshape(shape)


class Interface(ctypes.Structure):
    _fields_ = (
        ("variables", ctypes.c_int),
        ("sparse_variables", ctypes.c_int),
        ("writes_variables", ctypes.c_bool),
        ("has_seed", ctypes.c_bool),
    )


class Variant:
    """What a cluster does with inputs like these. Both last only while the kernel waits."""

    def __init__(self, address: int, inputs: Any, count: int, has_recurred: bool) -> None:
        self._handle, self._inputs, self.has_recurred = ctypes.c_void_p(address), inputs, has_recurred
        self.inputs = [inputs[i].view() for i in range(count)]

    def fix_input(self, place: int) -> None:
        _library.check(_library.function("tf_fix_input")(self._handle, self._inputs, place))

    def set_program(self, name: str, text: bytes, *, is_guard: bool = False) -> None:
        size, flag = ctypes.c_size_t(len(text)), ctypes.c_bool(is_guard)
        _library.check(_library.function("tf_set_program")(self._handle, name.encode(), text, size, flag))

    def decline(self, patience: int = 2**62) -> None:
        _library.function("tf_decline", None)(self._handle, ctypes.c_int64(patience))

    def refuse(self, code: int, message: str) -> None:
        _library.function("tf_refuse", None)(self._handle, code, message.encode(errors="replace"))


class Compiler(Protocol):
    def compile(self, variant: Variant) -> None: ...


_compilers: weakref.WeakValueDictionary[int, Compiler] = weakref.WeakValueDictionary()
_ids = itertools.count()


def _compile(cluster: int, address: int, inputs: Any, count: int, has_recurred: bool) -> None:
    variant = Variant(address, inputs, count, has_recurred)
    try:
        if compiler := _compilers.get(cluster):
            compiler.compile(variant)
        else:
            variant.decline()
    except KeyboardInterrupt:
        variant.refuse(CANCELLED, INTERRUPTED)
    except Exception:  # noqa: BLE001 (No exception can pass through TensorFlow's executor.)
        variant.refuse(INTERNAL, f"Frit failed to compile a cluster:\n{traceback.format_exc()}")


_callback = ctypes.CFUNCTYPE(
    None, ctypes.c_int64, ctypes.c_void_p, ctypes.POINTER(_Array), ctypes.c_int, ctypes.c_bool
)(_compile)


@functools.cache
def _register() -> None:
    library = ctypes.c_void_p(ctypes.CDLL(_pywrap_tf_session.__file__)._handle)
    _library.check(_library.function("tf_register")(library, _runtime.context(), _callback))


def add_cluster(compiler: Compiler, interface: Interface) -> int:
    """Returns the op's attribute `cluster`, which serves as long as the compiler lives."""
    _register()
    cluster = next(_ids)
    handle = _library.make("tf_create_cluster", ctypes.c_int64(cluster), ctypes.byref(interface))
    weakref.finalize(compiler, _library.function("tf_release_cluster", None), handle).atexit = False
    _compilers[cluster] = compiler
    return cluster
