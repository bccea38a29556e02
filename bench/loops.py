"""Looks for cliffs: times random programs with loops, conds, updates, vmap and grad on Frit and on XLA, at two sizes.

A program fails if its results differ, if it is much slower on Frit at either size, or if the time of one trip
grows by more there, from the small size to the large.
"""

import argparse
import math
import statistics
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import jax
import numpy as np

from loop_programs import BATCH, WIDTH, Program, write_program
from workload import Array

SIZES = (512, 4096)
MOST_SLOWDOWN = 1.5
NOISE = 2  # The time of a trip must grow by more than this factor to count as growing.
TOLERANCE = 2e-3
SECONDS = 0.02  # Of calls, for each timing.
RETRIES = 2  # Noise can only add time, so a program that looks slow is timed again.

Call = Callable[[], Any]


@dataclass
class Times:
    """In seconds, for each size."""

    frit: list[float]
    xla: list[float]

    def speed_ups(self) -> list[float]:
        return [theirs / ours for ours, theirs in zip(self.frit, self.xla, strict=True)]

    def fault(self) -> str:
        if min(self.speed_ups()) < 1 / MOST_SLOWDOWN:
            return "slower"
        # There are n / 4 trips. If a trip gains more time with n on Frit, then at some size Frit would be behind.
        ours, theirs = (np.divide(seconds, SIZES) for seconds in (self.frit, self.xla))
        return "grows faster" if ours[1] > NOISE * ours[0] and ours[1] - ours[0] > theirs[1] - theirs[0] else ""


def make_arguments(program: Program, n: int) -> list[Array]:
    rng, batch = np.random.default_rng(0), (BATCH,) if program.is_batched else ()
    floats = [rng.random(batch + shape, np.float32) - 0.5 for shape in ((n,), (n, WIDTH), (WIDTH,))]
    return [*floats, rng.integers(0, n, (*batch, n), np.int32)]


def prepare(program: Program, n: int, platforms: list[str]) -> list[Call]:
    names: dict[str, Any] = {}
    exec(program.source, names)
    function = jax.jit(names["main"])

    def prepare_on(platform: str) -> Call:
        arguments = jax.device_put(make_arguments(program, n), jax.devices(platform)[0])
        return lambda: jax.block_until_ready(function(*arguments))

    return [prepare_on(platform) for platform in platforms]


def best_seconds(call: Call) -> float:
    times: list[float] = []
    while sum(times) < SECONDS:
        start = time.perf_counter()
        call()
        times.append(time.perf_counter() - start)
    return min(times)


def agree(ours: Any, theirs: Any) -> bool:
    pairs = zip(jax.tree.leaves(jax.device_get(ours)), jax.tree.leaves(jax.device_get(theirs)), strict=True)
    return all(np.allclose(a, b, rtol=0, atol=TOLERANCE * np.abs(b).max() + 1e-6, equal_nan=True) for a, b in pairs)


def race(program: Program) -> tuple[Times, str]:
    calls = [prepare(program, n, ["frit", "xla"]) for n in SIZES]
    is_right = all(agree(ours(), theirs()) for ours, theirs in calls)
    times = Times([math.inf] * len(SIZES), [math.inf] * len(SIZES))
    for _ in range(1 + RETRIES):
        for size, (ours, theirs) in enumerate(calls):
            times.frit[size] = min(times.frit[size], best_seconds(ours))
            times.xla[size] = min(times.xla[size], best_seconds(theirs))
        if not times.fault():
            break
    jax.clear_caches()
    return times, times.fault() if is_right else "the results differ"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("seeds", nargs="*", type=int, default=range(200), help="the programs; 0 to 199 by default")
    parser.add_argument("--show", action="store_true", help="only print their source")
    options = parser.parse_args()
    if options.show:
        print(*(write_program(seed).source for seed in options.seeds), sep="\n")
        return

    speed_ups, failed = [], []
    for seed in options.seeds:
        times, fault = race(write_program(seed))
        speed_ups += times.speed_ups()
        failed += [seed] if fault else []
        cells = [f"{1e3 * a:9.3f} ms against {1e3 * b:9.3f}" for a, b in zip(times.frit, times.xla, strict=True)]
        print(f"{seed:4}", *cells, fault, sep="  ", flush=True)
    mean = statistics.geometric_mean(speed_ups)
    print(f"Against XLA: {mean:.1f}x by geometric mean, and {min(speed_ups):.2f}x at worst.")
    if failed:
        sys.exit(f"These programs failed: {' '.join(map(str, failed))}")


if __name__ == "__main__":
    main()
