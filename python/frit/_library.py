"""The shared library, which JAX loads too."""

import ctypes
import functools
from pathlib import Path

PATH = Path(__file__).with_name("libfrit.so")


@functools.cache
def load() -> ctypes.CDLL:
    return ctypes.CDLL(str(PATH))
