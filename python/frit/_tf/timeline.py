"""Adds Frit's kernels to the step statistics of a traced run, as the ops of one more device."""

import contextlib
import ctypes
import time
from collections.abc import Iterator
from typing import Any

from frit import _library
from frit._tf import report, rewrite

_DEVICE, _ALLOCATOR = "/device:FRIT:0", "frit"


class _Event(ctypes.Structure):
    _fields_ = (
        *((name, ctypes.c_char_p) for name in ("program", "kernel", "type", "op")),
        *((name, ctypes.c_int64) for name in ("begun", "ended", "live_bytes")),
        ("thread", ctypes.c_int),
    )


def _add(device: Any, event: _Event, clock_offset: int) -> None:
    program, kernel, op = (each.decode(errors="replace") for each in (event.program, event.kernel, event.op))
    name, micros = f"{program}/{op.rstrip(':')}/{kernel}", max((event.ended - event.begun) // 1000, 1)
    stats = device.node_stats.add(
        node_name=name,
        timeline_label=f"{name} = {kernel.rpartition('.')[0]}()",
        all_start_micros=(event.begun + clock_offset) // 1000,
        op_end_rel_micros=micros,
        all_end_rel_micros=micros,
        thread_id=event.thread,
    )
    size = event.live_bytes
    stats.memory.add(allocator_name=_ALLOCATOR, total_bytes=size, peak_bytes=size, live_bytes=size)
    # The timeline counts the memory of outputs, so the scratch is given as one.
    scratch = stats.output.add().tensor_description.allocation_description
    scratch.allocator_name, scratch.requested_bytes, scratch.allocated_bytes = _ALLOCATOR, size, size


@contextlib.contextmanager
def recording(metadata: Any) -> Iterator[None]:
    """Around a run that fills this `RunMetadata`."""
    try:
        handle = _library.make("tf_start_timeline")
    except _library.FritError as error:
        report.log(f"a trace lacks Frit's kernels: {error}")
        handle = None
    try:
        yield
    finally:
        for stats in (each for device in metadata.step_stats.dev_stats for each in device.node_stats):
            stats.node_name = rewrite.without_suffixes(stats.node_name)
            stats.timeline_label = rewrite.without_suffixes(stats.timeline_label)
        if handle:
            device, offset = metadata.step_stats.dev_stats.add(device=_DEVICE), time.time_ns() - time.monotonic_ns()
            add = ctypes.CFUNCTYPE(None, ctypes.POINTER(_Event))(lambda event: _add(device, event[0], offset))
            _library.function("tf_stop_timeline", None)(handle, add)
