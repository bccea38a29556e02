"""Frit, a tensor compiler and runtime that takes XLA's place.

Installing the package is enough: JAX finds Frit and uses it. Import it only for its reports.
"""

from frit._explain import Explanation, explain
from frit._stats import Stats, stats

__all__ = ["Explanation", "Stats", "explain", "stats"]
