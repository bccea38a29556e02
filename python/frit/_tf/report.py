"""Says what runs where. It does not import TensorFlow."""

import ctypes
import os
import sys
import textwrap

from frit import _library

_LONGEST_REASON = 400

last_reason: str | None = None  # Why TensorFlow last got a whole graph or a cluster.
has_declined = False


class Totals(ctypes.Structure):
    _fields_ = (("flops", ctypes.c_int64), ("declined_calls", ctypes.c_int64))


def totals() -> Totals:
    found: Totals = _library.function("tf_totals", Totals)()
    return found


def is_logging(*levels: str) -> bool:
    return os.environ.get("FRIT_LOG", "").strip().lower() in (*levels, "info", "debug")


def log(message: str) -> None:
    if is_logging():
        sys.stderr.write(f"frit: {message}\n")


def note(name: str, reason: str) -> None:
    global last_reason  # noqa: PLW0603
    last_reason = f"TensorFlow runs {name}, because {textwrap.shorten(reason, _LONGEST_REASON)}"


def decline(name: str, reason: str) -> None:
    """TensorFlow runs something that was meant for Frit."""
    global has_declined  # noqa: PLW0603
    has_declined = True
    note(name, reason)
    if is_logging("warning"):
        sys.stderr.write(f"frit: warning: {last_reason}\n")
