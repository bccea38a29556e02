"""Buffers and programs of the C API."""

import ctypes
import weakref
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from frit._library import check, function, make
from frit._runtime import Type, context


class _CompileOptions(ctypes.Structure):
    _fields_ = (("size", ctypes.c_size_t), ("options", ctypes.c_void_p), ("name", ctypes.c_char_p))


class _ProgramFacts(ctypes.Structure):
    _fields_ = (
        ("size", ctypes.c_size_t),
        ("parameter_count", ctypes.c_int),
        ("result_count", ctypes.c_int),
        ("parameters", ctypes.POINTER(Type)),
        ("results", ctypes.POINTER(Type)),
    )


class Buffer:
    """An array on Frit's first device. NumPy sees its bytes in place."""

    def __init__(self, handle: ctypes.c_void_p, lender: object = None) -> None:
        self.handle, self._lender = handle, lender
        weakref.finalize(self, function("buffer_destroy", None), handle).atexit = False

    @classmethod
    def borrow(cls, array: NDArray[Any]) -> "Buffer":
        """Uses the array in place, unless it is not dense."""
        array = np.require(array, requirements=["C", "A"])
        device = ctypes.c_void_p(function("context_device")(context(), 0))
        elements = ctypes.c_void_p(array.ctypes.data)
        return cls(make("buffer_wrap", device, Type.of(array.dtype, array.shape), elements, None, None), array)

    def view(self) -> NDArray[Any]:
        dtype, shape = function("buffer_type", Type)(self.handle).describe()
        size = int(np.prod(shape)) * dtype.itemsize
        memory = (ctypes.c_char * size).from_address(function("buffer_data")(self.handle))
        vars(memory)["buffer"] = self
        return np.frombuffer(memory, dtype).reshape(shape)


class Program:
    """A compiled program, with the dtype and the shape of each of its `parameters` and `results`."""

    def __init__(self, handle: ctypes.c_void_p) -> None:
        self._handle = handle
        weakref.finalize(self, function("program_destroy", None), handle).atexit = False
        facts = _ProgramFacts(ctypes.sizeof(_ProgramFacts))
        function("program_describe", None)(handle, ctypes.byref(facts))
        self.parameters = [each.describe() for each in facts.parameters[: facts.parameter_count]]
        self.results = [each.describe() for each in facts.results[: facts.result_count]]

    @classmethod
    def compile(cls, source: bytes, name: str) -> "Program":
        options = _CompileOptions(ctypes.sizeof(_CompileOptions), None, name.encode())
        return cls(make("program_compile", context(), source, ctypes.c_size_t(len(source)), ctypes.byref(options)))

    def run(self, arguments: Sequence[Buffer]) -> list[Buffer]:
        given = (ctypes.c_void_p * len(arguments))(*(argument.handle for argument in arguments))
        results = (ctypes.c_void_p * len(self.results))()
        check(function("program_run")(self._handle, given, len(given), results, len(results), None))
        return [Buffer(ctypes.c_void_p(result)) for result in results]
