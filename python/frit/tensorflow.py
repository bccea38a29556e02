"""TensorFlow on Frit. `python -m frit script.py` needs none of these names."""

import functools
from collections.abc import Callable, Sequence
from typing import Any

import tensorflow as tf

from frit import _settings
from frit._library import FritError
from frit._tf import functions, rewrite, sessions, switch
from frit._tf.export import ExportError
from frit._tf.sessions import Session

__all__ = ["ExportError", "FritError", "Session", "enable", "function"]


def enable() -> None:
    """From now on, TensorFlow uses Frit wherever it would use XLA, and so do Keras and every new session.

    It does nothing if `FRIT_OFF` is set.
    """
    functions.install()
    sessions.install()
    switch.is_on = not _settings.is_off()


def function(
    func: Callable[..., Any] | None = None,
    input_signature: Sequence[Any] | None = None,
    *,
    jit_compile: bool = True,
    **options: Any,
) -> Any:
    """Makes a `tf.function(jit_compile=True)` that runs on Frit, or raises. It needs no `enable`.

    Args:
        func: A Python function or method, a `tf.function`, a Keras model, or a function of a loaded SavedModel.
        input_signature: A `tf.TensorSpec` for each positional argument, which is converted to it.
        jit_compile: Only True. It is accepted so that a decorator's name is all that has to change.
        options: Passed on to `tf.function`, such as `autograph`.
    """
    if not jit_compile:
        raise ValueError("Frit always compiles; use tf.function for jit_compile=False")
    if func is None:
        return functools.partial(function, input_signature=input_signature, **options)
    functions.install()
    made = tf.function(func, input_signature, jit_compile=True, **options)
    made._name += rewrite.MARK
    return made
