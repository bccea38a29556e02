"""Compiles the workloads to libraries, and compares their bits and times with the JIT's. Then times a tiny library."""

import argparse
import ctypes
import re
import statistics
import subprocess
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np

import frit
import networks
import numerics
from scaling import times_in_turns
from workload import Workload, uniform

WORKLOADS = {make.__name__: make for suite in (networks, numerics) for make in suite.WORKLOADS}
CALLS = 10_000_000
CALLER = """
#include "f.h"
#include <stdlib.h>
int main(int count, char **words) {
    static float x[F_ARGUMENT0_COUNT], y[F_RESULT0_COUNT];
    static char scratch[F_SCRATCH_BYTES];
    for (long calls = atol(words[1]); calls--;)
        if (f_run(x, y, scratch))
            return 1;
}
"""


def host_array(leaf: jax.Array) -> np.ndarray:
    """A view of JAX's own memory, so that both sides read arrays with the same alignment."""
    return np.asarray(jax.random.key_data(leaf) if jnp.issubdtype(leaf.dtype, jax.dtypes.prng_key) else leaf)


def compile_c(source: str, folder: Path, *flags: str) -> None:
    command = ["cc", "-O2", "-I.", "-x", "c", "-", f"-Wl,-rpath,{folder}", *flags]
    subprocess.run(command, input=source, text=True, cwd=folder, check=True)


def race(workload: Workload, folder: Path) -> tuple[bool, float, float]:
    """Whether the bits agree, and the seconds of the JIT and of the library, each on all cores."""
    jitted, arguments = jax.jit(workload.function), jax.device_put(workload.arguments)
    expected = [host_array(leaf) for leaf in jax.tree.leaves(jitted(*arguments))]
    results = [host_array(jnp.zeros(array.shape, array.dtype).block_until_ready()) for array in expected]
    arrays = [*map(host_array, jax.tree.leaves(arguments)), *results]
    addresses = (ctypes.c_void_p * len(arrays))(*(array.ctypes.data for array in arrays))
    # ctypes passes at most 1,024 arguments, so they come in a list.
    frit.compile_library(workload.function, *workload.arguments, path=folder / "libf.a")
    listed = "".join(f", arrays[{i}]" for i in range(len(arrays)))
    source = f'#include "f.h"\nint run(f_pool *pool, void **arrays) {{ return f_run_in_pool(pool{listed}); }}'
    compile_c(source, folder, "-shared", "-fPIC", "-o", "run.so", "-L.", "-lf", "-lm")
    library = ctypes.CDLL(str(folder / "run.so"))
    library.f_pool_create.restype = ctypes.c_void_p
    pool = ctypes.c_void_p(library.f_pool_create(0))
    calls: list[Callable[[], object]] = [
        lambda: jax.block_until_ready(jitted(*arguments)),
        lambda: library.run(pool, addresses),
    ]
    jit, own = map(min, times_in_turns(calls, 0.5))
    library.f_pool_destroy(pool)
    return all(a.tobytes() == b.tobytes() for a, b in zip(results, expected, strict=True)), jit, own


def process_seconds(command: list[str | Path], runs: int) -> float:
    def once() -> float:
        start = time.perf_counter()
        subprocess.run(command, check=True)
        return time.perf_counter() - start

    return statistics.median(once() for _ in range(runs))


def time_small(title: str, function: Callable[[jax.Array], jax.Array], x: np.ndarray, folder: Path, calls: int) -> None:
    frit.compile_library(function, x, path=folder / "libf.so")
    compile_c("int main(void) {}", folder, "-o", "empty")
    compile_c(CALLER, folder, "-o", "caller", "-L.", "-lf")
    start = process_seconds([folder / "caller", "1"], 51) - process_seconds([folder / "empty"], 51)
    call = process_seconds([folder / "caller", str(calls)], 3) / calls
    scratch = re.findall(r"SCRATCH_BYTES (\d+)", (folder / "f.h").read_text())[0]
    size = (folder / "libf.so").stat().st_size
    print(f"| {title} | {size / 1e3:.0f} | {scratch} | {1e9 * call:,.0f} | {1e3 * start:.2f} |")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", metavar="WORKLOAD", default=list(WORKLOADS))
    names = parser.parse_args().names
    if unknown := set(names) - set(WORKLOADS):
        parser.error(f"no such workload: {', '.join(sorted(unknown))}")
    print("| Workload | Same bits | JIT ms | Library ms | Ratio |\n| --- | --- | ---: | ---: | ---: |")
    for name in names:
        with tempfile.TemporaryDirectory() as folder:
            is_same, jit, own = race(WORKLOADS[name](), Path(folder))
        print(f"| {name} | {is_same} | {1e3 * jit:.3f} | {1e3 * own:.3f} | {own / jit:.2f} |", flush=True)

    first, second = uniform(64, 256), uniform(256, 16)
    print("\n| Function | File, KB | Scratch bytes | A call, ns | Loading and one call, ms |")
    print("| --- | ---: | ---: | ---: | ---: |")
    with tempfile.TemporaryDirectory() as folder:
        time_small("2x + 1, of 4", lambda x: 2 * x + 1, uniform(4), Path(folder), CALLS)
        for rows in (1, 64):
            title = f"two layers with 82 KB of weights, batch {rows}"
            time_small(
                title, lambda x: jnp.tanh(x @ first) @ second, uniform(rows, 64), Path(folder), CALLS // 20 // rows
            )


if __name__ == "__main__":
    main()
