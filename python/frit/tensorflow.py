"""TensorFlow on Frit. TensorFlow traces a function and exports it as StableHLO, and Frit compiles and runs that."""

from frit._runtime import FritError
from frit._tf_export import ExportError
from frit._tf_function import function
from frit._tf_session import Session

__all__ = ["ExportError", "FritError", "Session", "function"]
