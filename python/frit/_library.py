"""The shared library, which JAX loads too."""

import ctypes
import functools
import os
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

PATH = Path(__file__).with_name("libfrit.dylib" if sys.platform == "darwin" else "libfrit.so")

_capsule_name = ctypes.PYFUNCTYPE(ctypes.c_char_p, ctypes.py_object)(("PyCapsule_GetName", ctypes.pythonapi))
_capsule_pointer = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)(
    ("PyCapsule_GetPointer", ctypes.pythonapi)
)


class FritError(RuntimeError):
    """Frit refused a program, or a run failed."""

    code = 0  # A frit_code, if the library gave one.


@functools.cache
def load() -> ctypes.CDLL:
    library = ctypes.CDLL(str(PATH))
    for folder in (Path(str(entry)) for entry in sys.path):
        if os.access(folder / "nvidia", os.X_OK):  # The wheels of NVRTC, cuBLAS, cuDNN and NCCL.
            library.frit_add_package_folder(os.fsencode(folder.absolute()))
    return library


@functools.cache
def function(name: str, result: Any = ctypes.c_void_p) -> Callable[..., Any]:
    """A function of the library. Pointers must be passed as ctypes objects."""
    found = load()[f"frit_{name}"]
    found.restype = result
    return found


def check(status: int | None) -> None:
    if status:
        message = function("status_message", ctypes.c_char_p)(ctypes.c_void_p(status)).decode(errors="replace")
        error = FritError(message)
        error.code = function("status_code", ctypes.c_int)(ctypes.c_void_p(status))
        function("status_free", None)(ctypes.c_void_p(status))
        raise error


def make(name: str, *arguments: Any) -> ctypes.c_void_p:
    """Calls a function whose last argument receives a handle."""
    handle = ctypes.c_void_p()
    check(function(name)(*arguments, ctypes.byref(handle)))
    return handle


def capsule_address(capsule: object) -> int:
    """The pointer that a PyCapsule holds."""
    return int(_capsule_pointer(capsule, _capsule_name(capsule)))
