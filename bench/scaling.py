"""How Frit scales: `measure` times it on this machine's cores, and `predict` asks its model about more."""

import argparse
import contextlib
import os
import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import jax
import numpy as np

import frit
import inference
import models
import networks
import numerics
from parallel_steps import STEPS
from workload import Workload, uniform

MANY_THREADS = 64
SHORTEST_SECONDS = 0.005
# These have one long chain of steps, or only stream arrays through memory.
SERIAL_OR_STREAMING = {"oscillator_rk4", "softmax_layernorm", "colour_jitter"}


def infer(name: str) -> Workload:
    model, shape = inference.MODELS[name]
    weights: list[np.ndarray] = []
    jax.eval_shape(partial(model, inference.OnJax(weights)), uniform(*shape))
    return Workload(lambda weights, x: model(inference.OnJax(weights), x), (weights, uniform(*shape)))


MEASURED: dict[str, Callable[[], Workload]] = {
    make.__name__: make for suite in (networks, numerics, models) for make in suite.WORKLOADS
}
PREDICTED: dict[str, Callable[[], Workload]] = {
    **{
        make.__name__: partial(make, 64)
        for make in (networks.inception_v3, networks.resnet18_unet, networks.transformer)
    },
    **{name: partial(infer, name) for name in ("bert", "resnet50")},
    **STEPS,
}


def prepare(workload: Workload, *thread_counts: int) -> list[Callable[[], object]]:
    lowered, arguments = jax.jit(workload.function).lower(*workload.arguments), jax.device_put(workload.arguments)
    calls = [lowered.compile({"frit_threads": str(count)}) for count in thread_counts]
    return [partial(lambda call: jax.block_until_ready(call(*arguments)), call) for call in calls]


def times_in_turns(calls: list[Callable[[], object]], seconds: float) -> list[list[float]]:
    """Each gets a few calls at a time, so that all meet the same noise."""
    times: list[list[float]] = [[] for _ in calls]
    while len(times[0]) < 4 or sum(map(sum, times)) < seconds * len(calls):
        for call, own in zip(calls, times, strict=True):
            for _ in range(2):
                start = time.perf_counter()
                call()
                own.append(time.perf_counter() - start)
    return times


@contextlib.contextmanager
def second_process(name: str) -> Iterator[Callable[[], None]]:
    """Gives what starts another process running the workload, again and again."""
    with subprocess.Popen(
        [sys.executable, __file__, "rival", name], stdin=subprocess.PIPE, stdout=subprocess.PIPE
    ) as other:
        assert other.stdin
        assert other.stdout
        other.stdout.readline()
        try:
            yield other.stdin.close
        finally:
            other.kill()


def be_rival(name: str) -> None:
    (call,) = prepare(MEASURED[name](), 2)
    call()
    print("ready", flush=True)
    sys.stdin.read()
    while True:
        call()


def predict(workload: Workload, cores: int) -> dict[str, Any]:
    function = jax.jit(workload.function, compiler_options={"frit_threads": "2"})
    prediction: dict[str, Any] = frit.explain(function, *workload.arguments, cores=cores).data["prediction"]
    return prediction


def measure_all(names: list[str], seconds: float) -> None:
    print(f"| Workload | 1 thread, ms | Gain of 2 | Predicted | {MANY_THREADS} against 2 | Beside another process |")
    print("| --- | ---: | ---: | ---: | ---: | ---: |")
    rows = []
    for name in names or MEASURED:
        workload = MEASURED[name]()
        calls = prepare(workload, 1, 2, MANY_THREADS)
        one, two, many = map(min, times_in_turns(calls, seconds))
        if one < SHORTEST_SECONDS:
            continue
        with second_process(name) as start:
            calls[1]()  # Its memory has gone back to the system meanwhile.
            alone = statistics.mean(times_in_turns(calls[1:2], seconds)[0])
            start()
            crowded = statistics.mean(times_in_turns(calls[1:2], 2 * seconds)[0])
        row = one / two, predict(workload, 2)["speed_up"], many / two, crowded / alone
        print(f"| {name} | {1e3 * one:.1f} | {' | '.join(f'{each:.2f}x' for each in row)} |", flush=True)
        rows += [row] * (name not in SERIAL_OR_STREAMING)
    means = (f"{statistics.geometric_mean(column):.2f}x" for column in zip(*rows, strict=True))
    print(f"| Geometric mean, but for {', '.join(sorted(SERIAL_OR_STREAMING))} | | {' | '.join(means)} |")


def predict_all(names: list[str]) -> None:
    print("| Program | 1 core, ms | Predicted on 16 | On 64 |\n| --- | ---: | ---: | ---: |")
    for name in names or PREDICTED:
        workload = PREDICTED[name]()
        some, many = predict(workload, 16), predict(workload, 64)
        print(
            f"| {name} | {1e3 * some['one_core_seconds']:,.1f} | {some['speed_up']:.1f}x | {many['speed_up']:.1f}x |",
            flush=True,
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=["measure", "predict", "rival"], help="`measure` starts the last itself")
    parser.add_argument("names", nargs="*", metavar="WORKLOAD")
    parser.add_argument("--seconds", type=float, default=1, help="for each figure that is measured")
    options = parser.parse_args()
    if unknown := set(options.names) - set(PREDICTED if options.part == "predict" else MEASURED):
        parser.error(f"no such workload: {', '.join(sorted(unknown))}")
    os.environ["FRIT_THREADS"] = str(MANY_THREADS)
    if options.part == "measure":
        os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[:2])
        measure_all(options.names, options.seconds)
    elif options.part == "predict":
        predict_all(options.names)
    else:
        be_rival(*options.names)


if __name__ == "__main__":
    main()
