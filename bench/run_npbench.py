"""Times NPBench's JAX kernels on Frit and on XLA, beside its NumPy and Numba kernels, and prints a Markdown table.

NPBench (github.com/spcl/npbench) is the work of Ziogas, Ben-Nun, Schneider and Hoefler. Name a checkout of it. Each
side runs all the kernels in a process of its own, and Frit's results are checked against XLA's.
"""

import argparse
import importlib
import json
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from run import ENVIRONMENT, check_identity, milliseconds

# Each side's title, and the ending of its modules' names.
SIDES = {"frit": ("Frit", "_jax"), "xla": ("XLA", "_jax"), "numpy": ("NumPy", "_numpy"), "numba": ("Numba", "_numba_n")}
SECONDS, MOST_CALLS, TOLERANCE = 0.3, 30, 1e-3

Kernel = dict[str, Any]


def module_path(kernel: Kernel, ending: str) -> Path:
    return Path("npbench", "benchmarks", kernel["relative_path"], kernel["module_name"] + ending)


def load(kernel: Kernel, ending: str, name: str) -> Any:
    return getattr(importlib.import_module(".".join(module_path(kernel, ending).parts)), name)


def make_values(kernel: Kernel, size: str) -> dict[str, Any]:
    values = dict(kernel["parameters"][size])
    if maker := kernel.get("init"):
        np.random.seed(0)  # noqa: NPY002 (NPBench draws from the global generator)
        made = load(kernel, "", maker["func_name"])(*(values[name] for name in maker["input_args"]))
        values.update(zip(maker["output_args"], made if isinstance(made, tuple) else (made,), strict=False))
    return values


def measure(kernel: Kernel, side: str, size: str) -> tuple[float, Any]:
    """Kernels may write to their arrays, so each call gets copies, which are not timed."""
    values, function = make_values(kernel, size), load(kernel, SIDES[side][1], kernel["func_name"])
    copy: Any = jnp.array if SIDES[side][1] == "_jax" else np.copy
    times: list[float] = []
    while len(times) < 2 or (sum(times[1:]) < SECONDS and len(times) < MOST_CALLS):
        arguments = [
            copy(values[name]) if name in kernel["array_args"] else values[name] for name in kernel["input_args"]
        ]
        jax.block_until_ready(arguments)
        start = time.perf_counter()
        result = jax.block_until_ready(function(*arguments))
        times.append(time.perf_counter() - start)
    return statistics.median(times[1:]), result


def run_side(kernels: dict[str, Kernel], options: argparse.Namespace) -> None:
    sys.path.insert(0, str(options.checkout))
    jax.config.update("jax_enable_x64", True)
    check_identity("frit" if options.side == "frit" else "xla", on_card=False)
    for name, kernel in kernels.items():
        if (options.checkout / module_path(kernel, SIDES[options.side][1] + ".py")).exists():
            seconds, result = measure(kernel, options.side, options.size)
            np.savez(options.folder / f"{name}-{options.side}", seconds, *jax.tree.leaves(result))


def read_figures(folder: Path, name: str) -> dict[str, list[Any]]:
    """For each side that ran the kernel: its time, and then its results."""
    paths = {side: folder / f"{name}-{side}.npz" for side in SIDES}
    return {side: list(np.load(path).values()) for side, path in paths.items() if path.exists()}


def agree(ours: list[Any], theirs: list[Any]) -> bool:
    pairs = [(np.nan_to_num(a * 1.0), np.nan_to_num(b * 1.0)) for a, b in zip(ours, theirs, strict=True)]
    return all(np.linalg.norm(a - b) <= TOLERANCE * np.linalg.norm(b) for a, b in pairs)


def report(names: list[str], folder: Path) -> None:
    print("| Kernel |", *(f"{title} ms |" for title, _ in SIDES.values()), "Against XLA | Against the best |")
    print("| --- |" + " ---: |" * (len(SIDES) + 2))
    to_xla, to_best, failed = {}, {}, []
    for name in names:
        figures = read_figures(folder, name)
        if not ("frit" in figures and "xla" in figures and agree(figures["frit"][1:], figures["xla"][1:])):
            failed.append(name)
            continue
        seconds = {side: float(values[0]) for side, values in figures.items()}
        to_xla[name] = seconds["xla"] / seconds["frit"]
        to_best[name] = min(value for side, value in seconds.items() if side != "frit") / seconds["frit"]
        cells = [milliseconds(seconds[side]) if side in seconds else "" for side in SIDES]
        print("|", " | ".join([name, *cells, f"{to_xla[name]:.2f}x", f"{to_best[name]:.2f}x"]), "|")
    if failed:
        sys.exit(f"These kernels failed: {', '.join(failed)}")
    print()
    for rival, ratios in (("XLA", to_xla), ("the best rival", to_best)):
        worst = min(ratios, key=ratios.__getitem__)
        mean = statistics.geometric_mean(ratios.values())
        print(f"Against {rival}: {mean:.2f}x by geometric mean, and {ratios[worst]:.2f}x on {worst}.")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("checkout", type=Path)
    parser.add_argument("names", nargs="*", help="kernels; by default, all that have a JAX version")
    parser.add_argument("--size", default="S", choices=["S", "M", "L", "paper"])
    parser.add_argument("--side", help=argparse.SUPPRESS)
    parser.add_argument("--folder", type=Path, help=argparse.SUPPRESS)
    options = parser.parse_intermixed_args()
    descriptions = sorted(options.checkout.glob("bench_info/*.json"))
    kernels = {path.stem: json.loads(path.read_bytes())["benchmark"] for path in descriptions}
    kernels = {name: k for name, k in kernels.items() if (options.checkout / module_path(k, "_jax.py")).exists()}
    if not kernels:
        parser.error(f"{options.checkout} is not a checkout of NPBench")
    if unknown := set(options.names) - set(kernels):
        parser.error(f"there is no kernel {unknown.pop()}; there are {', '.join(kernels)}")
    kernels = {name: kernels[name] for name in options.names or kernels}
    if options.side:
        run_side(kernels, options)
        return
    with tempfile.TemporaryDirectory() as folder:
        for side in SIDES:
            settings = {"JAX_PLATFORMS": "cpu", "FRIT_OFF": "" if side == "frit" else "1"}
            command = [sys.executable, *sys.argv, f"--side={side}", f"--folder={folder}"]
            subprocess.run(command, env=ENVIRONMENT | settings, check=True)
        report(list(kernels), Path(folder))


if __name__ == "__main__":
    main()
