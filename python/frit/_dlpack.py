"""Lends an array's memory through DLPack, which jaxlib does only for the platforms that it knows."""

import ctypes
from typing import Any

import numpy as np

from frit import _library

CPU = 1  # DLPack's number for that kind of device.

# DLPack's codes for the types that NumPy cannot export.
_TYPE_CODES = {
    "bfloat16": 4,
    "float8_e3m4": 7,
    "float8_e4m3": 8,
    "float8_e4m3b11fnuz": 9,
    "float8_e4m3fn": 10,
    "float8_e4m3fnuz": 11,
    "float8_e5m2": 12,
    "float8_e5m2fnuz": 13,
    "float8_e8m0fnu": 14,
}
_TYPE_CODE_OFFSET = 20  # In a DLTensor, after the data pointer, the device and the rank.


class _Unlocked:
    """A view without its read-only flag, which the DLPack of JAX's consumers cannot carry."""

    def __init__(self, view: np.ndarray[Any, Any]) -> None:
        self._view = view
        self.__array_interface__ = {**view.__array_interface__, "data": (view.ctypes.data, False)}


def export(array: Any, *, dl_device: tuple[int, int] | None, copy: bool | None) -> Any:
    """Returns a capsule that keeps the memory alive, and safe from donation."""
    if dl_device is not None and dl_device[0] != CPU:
        raise BufferError(f"Frit's arrays are on the CPU, but DLPack device type {dl_device[0]} was asked for")
    view = np.array(array) if copy else np.asarray(array)
    code = _TYPE_CODES.get(view.dtype.name)
    if code is not None:
        view = view.view(f"u{view.itemsize}")
    capsule = np.asarray(_Unlocked(view)).__dlpack__()
    if code is not None:
        ctypes.c_uint8.from_address(_library.capsule_address(capsule) + _TYPE_CODE_OFFSET).value = code
    return capsule
