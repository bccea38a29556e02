"""The C API's types as NumPy has them, and its context, for the front ends that do not go through JAX."""

import ctypes
import functools
from collections.abc import Sequence
from typing import Any

import ml_dtypes
import numpy as np

from frit._library import function, make

_NUMPY_NAMES = {"i1": "bool", "bf16": "bfloat16", "complex<f32>": "complex64", "complex<f64>": "complex128"}
_PREFIXES = {"ui": "uint", "i": "int", "f": "float"}


class Ints(ctypes.Structure):
    _fields_ = (("at", ctypes.POINTER(ctypes.c_int64)), ("count", ctypes.c_int))

    @classmethod
    def of(cls, values: Sequence[int]) -> "Ints":
        return cls((ctypes.c_int64 * len(values))(*values), len(values))


class Type(ctypes.Structure):
    _fields_ = (("dtype", ctypes.c_int), ("shape", Ints))

    @classmethod
    def of(cls, dtype: np.dtype[Any], shape: Sequence[int]) -> "Type":
        if dtype not in _dtypes():
            raise TypeError(f"Frit has no element type {dtype}")
        return cls(_dtypes().index(dtype), Ints.of(shape))

    def describe(self) -> tuple[np.dtype[Any], tuple[int, ...]]:
        return _dtypes()[self.dtype], tuple(self.shape.at[: self.shape.count])


def _numpy_dtype(name: str) -> np.dtype[Any]:
    if "E" in name:
        name = f"float{name[1]}_{name[2:].lower()}"
        dtype: np.dtype[Any] = np.dtype(getattr(ml_dtypes, name))
        return dtype
    kind = name.rstrip("0123456789")
    return np.dtype(_NUMPY_NAMES.get(name) or _PREFIXES[kind] + name[len(kind) :])


@functools.cache
def _dtypes() -> list[np.dtype[Any]]:
    """By their numbers. The token comes after them."""
    names = iter(map(function("dtype_name", ctypes.c_char_p), range(256)))
    return [_numpy_dtype(name.decode()) for name in iter(lambda: next(names), b"token")]


@functools.cache
def context() -> ctypes.c_void_p:
    return make("context_create", None)
