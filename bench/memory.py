"""Times four large programs on Frit under several memory limits, prints a Markdown table, and draws it."""

import argparse
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import jax

import networks
import numerics
from workload import Workload

MIB = 2**20
# Each with its limits, in MiB.
CASES: dict[str, tuple[Callable[[], Workload], list[int]]] = {
    "mnist_cnn, batch 10,000": (partial(networks.mnist_cnn, batch=10_000), [160, 256, 1024]),
    "inception_v3, batch 64": (partial(networks.inception_v3, batch=64), [2048, 3072, 4096]),
    "transformer, length 2,048": (partial(networks.transformer, length=2048), [384, 768, 1536]),
    "nearest_neighbours, 1,000,000 by 2,000": (
        partial(numerics.nearest_neighbours, points=1_000_000, queries=2000),
        [96, 128, 512],
    ),
}


def measure(workload: Workload, limits: list[int], rounds: int) -> list[tuple[float, float]]:
    """The planned peak in MiB and the best seconds, under each limit and then under none. They are timed in turns."""
    lowered, arguments = jax.jit(workload.function).lower(*workload.arguments), jax.device_put(workload.arguments)
    programs: list[Any] = [lowered.compile({"frit_memory_limit": f"{limit}M"}) for limit in limits]
    programs.append(lowered.compile())
    best = [float("inf")] * len(programs)
    for index, program in list(enumerate(programs)) * rounds:
        start = time.perf_counter()
        jax.block_until_ready(program(*arguments))
        best[index] = min(best[index], time.perf_counter() - start)
    return [(each.memory_analysis().peak_memory_in_bytes / MIB, s) for each, s in zip(programs, best, strict=True)]


def main() -> None:
    from matplotlib import pyplot

    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=2, help="turns for each limit; the best counts")
    parser.add_argument("--chart", type=Path, help="where to draw time against the limit")
    options = parser.parse_args()
    figure, plots = pyplot.subplots(2, 2, figsize=(8, 5), layout="constrained")
    print("| Program | Limit MiB | Peak MiB | Seconds | Against no limit |\n| --- |" + " ---: |" * 4)
    for axes, (name, (make, limits)) in zip(plots.flat, CASES.items(), strict=True):
        figures = measure(make(), limits, options.rounds)
        free_peak, free = figures[-1]
        for row, (limit, (peak, seconds)) in enumerate(zip([*limits, "none"], figures, strict=True)):
            print(
                f"| {'' if row else name} | {limit} | {peak:,.0f} | {seconds:.2f} | {seconds / free:.2f} |", flush=True
            )
        axes.plot(limits, [seconds for _, seconds in figures[:-1]], "o-")
        axes.axhline(free, color="grey", linestyle="--", label=f"no limit, at {free_peak:,.0f} MiB")
        axes.set(
            title=name, xlabel="Limit, MiB", ylabel="Seconds", xticks=limits, ylim=(0, 1.3 * max(s for _, s in figures))
        )
        axes.legend(loc="lower right")
    if options.chart:
        figure.savefig(options.chart, dpi=100)


if __name__ == "__main__":
    main()
