"""Frit, a tensor compiler and runtime that takes XLA's place.

Installing the package is enough: JAX finds Frit and uses it. Import it for its reports.
"""

from frit import _cluster
from frit._backends import active
from frit._compile_library import compile_library
from frit._explain import Explanation, explain
from frit._library import FritError
from frit._stats import Stats, stats

__all__ = ["Explanation", "FritError", "Stats", "active", "compile_library", "explain", "stats"]

_cluster.introduce_launcher()
