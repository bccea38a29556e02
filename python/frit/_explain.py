"""`frit.explain`: lowers a function with JAX, and has the library compile it, time it and report on it."""

import ctypes
import dataclasses
import html
import inspect
import json
import linecache
import math
import operator
import os
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

from frit import _backends, _library, _lowering

_MOST_CORES = 4096  # As in src/runtime/threads.h.


@dataclasses.dataclass(frozen=True, repr=False)
class Explanation:
    """What Frit made of a function. It prints as a summary, and a notebook shows it as a page.

    Attributes:
        summary: A screenful of text.
        data: What `frit explain --json` gives.
        html: One page that needs no other file and no network.
    """

    summary: str
    data: dict[str, Any]
    html: str

    def save(self, path: str | os.PathLike[str]) -> None:
        """Writes the page."""
        Path(path).expanduser().write_text(self.html, encoding="utf-8")

    def __repr__(self) -> str:
        return self.summary.rstrip()

    def _repr_html_(self) -> str:
        return (
            '<iframe title="Frit" sandbox="allow-scripts allow-downloads" style="width:100%;height:720px;border:0" '
            f'srcdoc="{html.escape(self.html)}"></iframe>'
        )


class _Bytes(ctypes.Structure):
    _fields_ = (("data", ctypes.c_void_p), ("size", ctypes.c_size_t))


_Read = ctypes.CFUNCTYPE(ctypes.c_void_p, ctypes.c_void_p, ctypes.c_char_p)
_Receive = ctypes.CFUNCTYPE(None, ctypes.c_char_p, ctypes.c_char_p)


class _Simulated(ctypes.Structure):
    _fields_ = (("cores", ctypes.c_int), ("bytes_per_second", ctypes.c_double))


class _Call(ctypes.Structure):
    """As in src/pjrt/explain.h."""

    _fields_ = (
        ("program", ctypes.c_char_p),
        ("program_size", ctypes.c_size_t),
        ("options", ctypes.POINTER(ctypes.c_char_p)),
        ("arguments", ctypes.POINTER(_Bytes)),
        ("argument_count", ctypes.c_int64),
        ("lapack", ctypes.c_char_p),
        ("replicas", ctypes.c_int),
        ("partitions", ctypes.c_int),
        ("local_devices", ctypes.c_int),
        ("simulated", _Simulated),
        ("runs", ctypes.c_bool),
        ("cancel", ctypes.c_bool),
        ("read", _Read),
        ("read_context", ctypes.c_void_p),
        ("receive", _Receive),
    )


def explain(
    function: Callable[..., Any],
    /,
    *args: Any,
    run: bool = True,
    cores: int | None = None,
    memory_bandwidth: float | None = None,
    **kwargs: Any,
) -> Explanation:
    """Compiles a function for these arguments, times its kernels, and says what came of it.

    Args:
        function: Anything that `jax.jit` takes or returns, or that `jax.pmap` returns. Its static arguments, shardings,
            donation and compiler options count.
        args: Its arguments, which are left intact even if it donates them. A `jax.ShapeDtypeStruct` stands for random
            elements.
        run: False leaves out the times.
        cores: Also predicts the speed-up on so many cores, and the steps that would limit it.
        memory_bandwidth: Of those cores, in GB a second. By default each has as much as one has here.
        kwargs: Its keyword arguments.
    """
    simulated = _simulated_machine(cores, memory_bandwidth, run)
    _lowering.hide_own_frames()
    jitted, args, kwargs = _as_jitted(function, args, kwargs)
    lowered = _lowering.lower_for_frit(jitted.trace(*args, **kwargs))
    arrays = list(_flat_arguments(jitted, lowered, args, kwargs)) if run else []
    texts = _call_library(lowered, arrays, run, simulated)
    if "error" in texts:
        raise RuntimeError(texts["error"])
    return Explanation(texts["summary"], json.loads(texts["json"]), texts["page"])


def _simulated_machine(cores: int | None, bandwidth: float | None, run: bool) -> _Simulated:
    if cores is not None and not 1 <= operator.index(cores) <= _MOST_CORES:
        raise ValueError(f"cores must be from 1 to {_MOST_CORES}, but is {cores}")
    if bandwidth is not None and not 0 < bandwidth < math.inf:
        raise ValueError(f"memory_bandwidth must be a positive number of GB a second, but is {bandwidth}")
    if bandwidth and not cores:
        raise ValueError("memory_bandwidth is for a prediction, and so needs cores")
    if cores and not run:
        raise ValueError("give cores or run=False, but not both: a prediction takes a run")
    return _Simulated(cores or 0, 1e9 * (bandwidth or 0))


def _as_jitted(
    function: Callable[..., Any], args: tuple[Any, ...], kwargs: dict[str, Any]
) -> tuple[Any, tuple[Any, ...], dict[str, Any]]:
    """What `jax.jit` made or makes of the function, and its arguments.

    Those of a jitted method start with `self`. `jax.pmap` makes a jitted function for each call, with flat arguments.
    """
    import jax

    jitted_type = type(jax.jit(lambda: None))
    if inspect.ismethod(function) and isinstance(function.__func__, jitted_type):
        return function.__func__, (function.__self__, *args), kwargs
    if inspect.isfunction(function) and function.__code__.co_qualname == "pmap.<locals>.wrapped":
        _, jitted, flat, *_ = inspect.getclosurevars(function).nonlocals["infer_params"](*args, **kwargs)
        return jitted, tuple(flat), {}
    return function if isinstance(function, jitted_type) else jax.jit(function), args, kwargs


def _flat_arguments(jitted: Any, lowered: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Iterator[Any]:
    """The program's arguments: whole NumPy arrays, or None for random ones.

    JAX drops those that are static or unused, and adds the refs that the function closes over, and perhaps the arrays.
    """
    import jax
    import numpy as np

    numbers = {number % len(args) for number in jitted._jit_info.static_argnums if number < len(args)}
    names = jitted._jit_info.static_argnames
    dynamic = [x for i, x in enumerate(args) if i not in numbers], {k: x for k, x in kwargs.items() if k not in names}
    facts = lowered._lowering.compile_args
    leaves = [*lowered._lowering.const_args, *jax.tree.leaves(dynamic)]
    kept = [x for i, x in enumerate(leaves) if i in facts["kept_var_idx"]]
    closed_over = facts["mut"].in_mut if facts["mut"] else []
    for given, aval in zip([*kept, *closed_over], facts["global_in_avals"], strict=True):
        x = given[...] if isinstance(given, jax.Ref) else given
        if isinstance(x, jax.ShapeDtypeStruct) or not getattr(x, "is_fully_addressable", True):
            yield None
        elif jax.numpy.issubdtype(aval.dtype, jax.dtypes.prng_key):
            yield np.require(jax.random.key_data(x), requirements=["C", "A"])
        else:
            yield np.require(x, aval.dtype, requirements=["C", "A"])


def _count_devices(lowered: Any) -> dict[str, int]:
    """As a _Call has them. The devices of an abstract mesh are taken to be in this process."""
    attributes = lowered.compiler_ir().operation.attributes
    replicas, partitions = (attributes[f"mhlo.num_{name}"].value for name in ("replicas", "partitions"))
    devices = lowered._lowering._device_list
    is_spread = devices is not None and not devices.is_fully_addressable
    local = max(len(devices.addressable_device_list), 1) if is_spread else replicas * partitions
    return {"replicas": replicas, "partitions": partitions, "local_devices": local}


def _call_library(lowered: Any, arrays: list[Any], run: bool, simulated: _Simulated) -> dict[str, str]:
    program = _lowering.serialize(lowered)
    lapack = _backends.find_lapack()
    texts: dict[str, str] = {}
    sources: list[ctypes.Array[ctypes.c_char]] = []

    def read(_: int, file: bytes) -> int | None:
        text = "".join(linecache.getlines(os.fsdecode(file)))
        sources[:] = [ctypes.create_string_buffer(text.encode(errors="replace"))]
        return ctypes.addressof(sources[0]) if text else None

    def receive(what: bytes, text: bytes) -> None:
        texts[what.decode()] = text.decode(errors="replace")

    call = _Call(
        program=program,
        program_size=len(program),
        options=_lowering.options_of(lowered),
        arguments=(_Bytes * len(arrays))(*(_Bytes() if x is None else _Bytes(x.ctypes.data, x.nbytes) for x in arrays)),
        argument_count=len(arrays),
        lapack=lapack and os.fsencode(lapack),
        **_count_devices(lowered),
        simulated=simulated,
        runs=run,
        read=_Read(read),
        receive=_Receive(receive),
    )
    # Python sees Ctrl-C only on its main thread, and not while that is in C.
    with ThreadPoolExecutor(1) as pool:
        try:
            pool.submit(_library.load().frit_explain_for_python, ctypes.byref(call)).result()
        finally:
            call.cancel = True
    return texts
