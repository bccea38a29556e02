"""The shared library, which JAX loads too."""

import ctypes
import functools
from pathlib import Path

PATH = Path(__file__).with_name("libfrit.so")

_capsule_name = ctypes.PYFUNCTYPE(ctypes.c_char_p, ctypes.py_object)(("PyCapsule_GetName", ctypes.pythonapi))
_capsule_pointer = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)(
    ("PyCapsule_GetPointer", ctypes.pythonapi)
)


@functools.cache
def load() -> ctypes.CDLL:
    return ctypes.CDLL(str(PATH))


def capsule_address(capsule: object) -> int:
    """The pointer that a PyCapsule holds."""
    return int(_capsule_pointer(capsule, _capsule_name(capsule)))
