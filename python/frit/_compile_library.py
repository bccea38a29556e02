"""`frit.compile_library`: lowers a function with JAX, and has Frit make a library of it."""

import ctypes
import inspect
import os
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from frit import _backends, _library, _lowering


class _Request(ctypes.Structure):
    """As in src/api/aot/library.h."""

    _fields_ = (
        ("program", ctypes.c_char_p),
        ("program_size", ctypes.c_size_t),
        ("own_runtime", ctypes.c_char_p),
        ("own_runtime_size", ctypes.c_size_t),
        ("arm_runtime", ctypes.c_char_p),
        ("arm_runtime_size", ctypes.c_size_t),
        *((name, ctypes.c_char_p) for name in ("source_name", "path", "name", "isas", "shapes", "runtime")),
    )


def compile_library(
    function: Callable[..., Any],
    /,
    *arguments: Any,
    path: str | os.PathLike[str],
    name: str | None = None,
    isa: str | Sequence[str] | None = None,
    runtime: str | os.PathLike[str] | None = None,
) -> None:
    """Writes a library that runs the function without Python or Frit, and its header beside it.

    Args:
        function: Anything that `jax.jit` takes or returns. The arrays that it closes over go into the library.
        arguments: Arrays, `jax.ShapeDtypeStruct`s or trees of them. Each leaf is an argument in C, used or not.
        path: It ends in `.so` for a shared library (on macOS, also `.dylib`), or in `.a` for a static one.
        name: Of the header and the functions. By default it is `policy`, for `libpolicy.so`.
        isa: "avx2", "avx512", a list of both, or "neon". By default it is this processor's best.
        runtime: For "neon" on x86-64, a `libfrit_runtime.a` for Arm. The wheel has its own.
    """
    _lowering.hide_own_frames()
    lowered = _lowering.lower_for_frit(
        _jit_keeping_arguments(function).trace(*arguments), hoist_constants_as_args=False
    )
    if lowered._lowering.compile_args["mut"]:
        raise ValueError("a library cannot use a jax.Ref; take the array as an argument, and return its new value")
    program, own_runtime = _lowering.serialize(lowered), _library.PATH.with_name("libfrit_runtime.a").read_bytes()
    arm_archive = _library.PATH.with_name("libfrit_runtime_arm.a")  # Only the wheel for x86-64 has it.
    arm_runtime = arm_archive.read_bytes() if arm_archive.exists() else b""
    request = _Request(
        program=program,
        program_size=len(program),
        own_runtime=own_runtime,
        own_runtime_size=len(own_runtime),
        arm_runtime=arm_runtime,
        arm_runtime_size=len(arm_runtime),
        source_name=b"<program>",
        path=_encode(Path(path).expanduser()),
        name=_encode(name),
        isas=_encode(isa if isa is None or isinstance(isa, str) else ",".join(isa)),
        runtime=_encode(runtime),
    )
    write = _library.function("write_library_for_python")
    _library.check(write(ctypes.byref(request), _lowering.options_of(lowered), _encode(_backends.find_lapack())))


def _encode(text: str | os.PathLike[str] | None) -> bytes | None:
    encoded = None if text is None else os.fsencode(text)
    if encoded and b"\0" in encoded:
        raise ValueError(f"{text!r} has a NUL character")
    return encoded


def _jit_keeping_arguments(function: Any) -> Any:
    """JAX would otherwise drop those that are unused. A jitted function keeps its static arguments and its options."""
    import jax

    settings = None if inspect.ismethod(function) else getattr(function, "_jit_info", None)
    if settings is None:
        return jax.jit(function, keep_unused=True)
    return jax.jit(
        function.__wrapped__,
        keep_unused=True,
        static_argnums=settings.static_argnums,
        static_argnames=settings.static_argnames,
        compiler_options=dict(settings.compiler_options_kvs),
    )
