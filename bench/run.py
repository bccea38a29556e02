"""Times the workloads on Frit, on XLA and on a rival, checks Frit's results against XLA's, and prints a Markdown table.

Each side has a process of its own, in turns, so that neither's threads disturb the other. A workload that fails
is named, and the rest still run.
"""

import argparse
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import jax
import numpy as np

import cliffs
import language
import libraries
import models
import networks
import numerics
from workload import Workload

SUITES: dict[str, Sequence[Callable[[], Workload]]] = {
    "networks": networks.WORKLOADS,
    "numerics": numerics.WORKLOADS,
    "models": models.WORKLOADS,
    "language": language.WORKLOADS,
    "cliffs": cliffs.WORKLOADS,
    "libraries": libraries.WORKLOADS,
}
DEFAULT_SUITES = [name for name in SUITES if name != "libraries"]  # That one needs packages of its own.
WORKLOADS = {make.__name__: make for suite in SUITES.values() for make in suite}
# The cliffs are picked because XLA is slow on them, so they would flatter a mean.
MEANS = {
    "networks and numerics": ["networks", "numerics"],
    "models": ["models"],
    "language": ["language"],
    "libraries": ["libraries"],
}
# Settings that pin OpenBLAS to an old processor would slow the rivals.
ENVIRONMENT = {name: value for name, value in os.environ.items() if not name.startswith("OPENBLAS_")}

Figures = dict[str, Any]


class WorkloadError(Exception):
    pass


def time_once(call: Callable[[], object]) -> float:
    start = time.perf_counter()
    call()
    return time.perf_counter() - start


def time_calls(call: Callable[[], object], seconds: float) -> tuple[float, float]:
    """The time of the first call, and the median of those after it."""
    first = time_once(call)
    times: list[float] = []
    while sum(times) < seconds or (len(times) < 3 and sum(times) < 10):
        times.append(time_once(call))
    return first, statistics.median(times)


def check_identity(side: str, on_card: bool) -> None:
    device = jax.devices()[0]
    found = ("frit" if "frit" in device.client.platform_version else "xla", device.device_kind != "cpu")
    if found != (side, on_card):
        sys.exit(f"this side should be {side} on {'a card' if on_card else 'the CPU'}, but is {found[0]} on {device!r}")


def measure(name: str, side: str, options: argparse.Namespace) -> Figures:
    workload = WORKLOADS[name]()
    if side == "rival":
        return {"run": time_calls(workload.prepare_rival(), options.seconds)[1]} if workload.prepare_rival else {}
    jax.config.update("jax_enable_x64", workload.needs_x64)
    frit_devices = os.environ.get("FRIT_DEVICES") or "cpu"
    on_card = not (frit_devices if side == "frit" else options.xla).lower().startswith("cpu")
    check_identity(side, on_card)
    jax.jit(lambda x: x + 1)(1.0)  # Starts the back end.
    lowered = jax.jit(workload.function).lower(*workload.arguments)
    start = time.perf_counter()
    compiled = lowered.compile()
    compile_seconds = time.perf_counter() - start
    arguments = jax.block_until_ready(jax.device_put(workload.arguments))
    first, run = time_calls(lambda: jax.block_until_ready(compiled(*arguments)), options.seconds)
    if on_card:  # The card's own compiler, such as NVRTC, works during the first call.
        compile_seconds += max(first - run, 0)
    np.savez(options.folder / side, *jax.tree.leaves(compiled(*arguments)))
    cost: Any = compiled.cost_analysis()
    flops = cost["flops"] if workload.is_dense else 0
    return {
        "run": run,
        "compile": compile_seconds,
        "flops": flops,
        "rival": workload.rival,
        "tolerance": workload.tolerance,
    }


def measure_apart(name: str, side: str, options: argparse.Namespace, folder: Path) -> Figures:
    command = [sys.executable, __file__, name, f"--side={side}", f"--folder={folder}"]
    command += [f"--seconds={options.seconds}", f"--xla={options.xla}"]
    platform, is_off = ("frit", "") if side == "frit" else (options.xla, "1")
    settings = {"JAX_PLATFORMS": platform, "FRIT_OFF": is_off, "JAX_DEFAULT_MATMUL_PRECISION": "highest"}
    done = subprocess.run(command, env=ENVIRONMENT | settings, stdout=subprocess.PIPE, text=True, check=False)
    if done.returncode:
        raise WorkloadError(f"the {side} side ended with status {done.returncode}")
    figures: Figures = json.loads(done.stdout.splitlines()[-1])
    return figures


def largest_error(folder: Path) -> float:
    """The relative norm of the difference, or for integers the share that differ."""
    with np.load(folder / "frit.npz") as ours, np.load(folder / "xla.npz") as theirs:
        pairs = [(ours[name], theirs[name]) for name in theirs.files]
    errors = [
        np.linalg.norm(a - b) / (np.linalg.norm(b) + 1e-6 * b.size**0.5) if b.dtype.kind in "fc" else np.mean(a != b)
        for a, b in pairs
    ]
    return float(np.max(errors))


def race(name: str, options: argparse.Namespace) -> dict[str, Figures]:
    best: dict[str, Figures] = {"frit": {}, "xla": {}, "rival": {}}
    with tempfile.TemporaryDirectory() as folder:
        for side in list(best) * options.rounds:
            if side != "rival" or (best["frit"]["rival"] and not options.no_rivals):
                figures = measure_apart(name, side, options, Path(folder))
                best[side] = figures | {key: min(value, figures[key]) for key, value in best[side].items()}
        if not (error := largest_error(Path(folder))) <= best["frit"]["tolerance"]:
            raise WorkloadError(f"Frit's results differ from XLA's by {error:.1e}")
    return best


def milliseconds(seconds: float) -> str:
    return f"{1e3 * seconds:,.0f}" if seconds >= 0.1 else f"{1e3 * seconds:.3g}"


def table_row(name: str, sides: dict[str, Figures], peak: float | None) -> str:
    frit, xla, rival = sides["frit"], sides["xla"], sides["rival"]
    cells = [name, milliseconds(frit["run"]), milliseconds(xla["run"]), f"{xla['run'] / frit['run']:.1f}x"]
    cells += [f"{milliseconds(rival['run'])} ({frit['rival']})" if rival else ""]
    cells += [f"{frit['flops'] / frit['run'] / 1e9 / peak:.0%}" if frit["flops"] and peak else ""]
    cells += [milliseconds(frit["compile"]), milliseconds(xla["compile"])]
    return "| " + " | ".join(cells) + " |"


def print_means(results: dict[str, dict[str, Figures]]) -> None:
    for title, suites in MEANS.items():
        members = [results[make.__name__] for suite in suites for make in SUITES[suite] if make.__name__ in results]
        if members:
            run, build = (
                statistics.geometric_mean(sides["xla"][key] / sides["frit"][key] for sides in members)
                for key in ("run", "compile")
            )
            print(f"Geometric means against XLA, for {title}: {run:.1f}x to run, and {build:.0f}x to compile.")


def draw_chart(results: dict[str, dict[str, Figures]], path: Path) -> None:
    from matplotlib import pyplot

    figure, axes = pyplot.subplots(figsize=(8, 1 + 0.32 * len(results)), layout="constrained")
    for side, label, shift in (("xla", "over XLA", -0.2), ("rival", "over PyTorch or NumPy", 0.2)):
        ratios = {
            row + shift: sides[side]["run"] / sides["frit"]["run"]
            for row, sides in enumerate(results.values())
            if sides[side]
        }
        bars = axes.barh(list(ratios), [ratio - 1 for ratio in ratios.values()], 0.4, left=1, label=label)
        axes.bar_label(bars, [f"{ratio:.1f}x" for ratio in ratios.values()], padding=2, fontsize=7)
    axes.set(
        xscale="log",
        xlabel="Frit's speed-up",
        yticks=range(len(results)),
        yticklabels=list(results),
        ylim=(len(results) - 0.4, -0.6),
    )
    axes.xaxis.set_major_formatter("{x:g}x")
    axes.legend()
    figure.savefig(path, dpi=100)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "names", nargs="*", default=DEFAULT_SUITES, help="workloads or suites; all but libraries by default"
    )
    parser.add_argument("--rounds", type=int, default=1, help="turns for each side; the best counts")
    parser.add_argument("--seconds", type=float, default=1.0, help="timed seconds in each turn")
    parser.add_argument("--peak", type=float, help="the machine's GFLOP/s, for the dense workloads' share of it")
    parser.add_argument("--chart", type=Path, help="where to draw the speed-ups")
    parser.add_argument("--xla", default="cpu", help="XLA's platform (%(default)s)")
    parser.add_argument("--no-rivals", action="store_true", help="leave out PyTorch and NumPy")
    parser.add_argument("--list", action="store_true", help="only print the workloads' names")
    parser.add_argument("--side", help=argparse.SUPPRESS)
    parser.add_argument("--folder", type=Path, help=argparse.SUPPRESS)
    options = parser.parse_args()
    names = [
        name for wanted in options.names for name in [make.__name__ for make in SUITES.get(wanted, [])] or [wanted]
    ]
    if unknown := set(names) - set(WORKLOADS):
        parser.error(f"there is no workload {unknown.pop()}; there are {', '.join([*SUITES, *WORKLOADS])}")
    if options.side:
        print(json.dumps(measure(names[0], options.side, options)))
        return
    if options.list:
        print(*names, sep="\n")
        return

    print("| Workload | Frit ms | XLA ms | Speed-up | Rival ms | Share of peak | Frit compile ms | XLA compile ms |")
    print("| --- |" + " ---: |" * 7)
    results = {}
    for name in names:
        try:
            results[name] = race(name, options)
        except WorkloadError as error:
            print(f"| {name} | failed: {error} |", flush=True)
        else:
            print(table_row(name, results[name], options.peak), flush=True)
    if failed := [name for name in names if name not in results]:
        sys.exit(f"These workloads failed: {', '.join(failed)}")
    print()
    print_means(results)
    if options.chart:
        draw_chart(results, options.chart)


if __name__ == "__main__":
    main()
