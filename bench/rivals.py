"""Times inference on Frit beside the engines that a user would pick for speed, and prints a Markdown table.

All get the same weights, each runs in a process of its own, and each result is checked against PyTorch's in f32. A case
is named by its model, or as in resnet50:bf16.
"""

import argparse
import statistics
import subprocess
import sys
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np

from inference import MODELS, OnJax
from run import ENVIRONMENT, WorkloadError, check_identity, milliseconds, time_calls
from workload import Array

KINDS = {
    "matmul": "f32 bf16 i8",
    "attention": "f32 bf16",
    "bert": "f32 bf16",
    "resnet50": "f32 bf16",
    "mobilenet": "f32",
}
CASES = [f"{model}:{kind}" for model, kinds in KINDS.items() for kind in kinds.split()]
ENGINES = {"frit": "Frit", "xla": "XLA", "torch": "PyTorch", "onnxruntime": "ONNX Runtime", "openvino": "OpenVINO"}
# The engines that cannot run the exported model in a type.
LACKING = {"f32": [], "bf16": ["onnxruntime"], "i8": ["onnxruntime", "openvino"]}
TOLERANCES = {"f32": 1e-3, "bf16": 5e-2, "i8": 0}


def prepare_on_jax(model: Callable[..., Array], x: Array, kind: str) -> Callable[[], Array]:
    convert = partial(np.asarray, dtype=jnp.bfloat16 if kind == "bf16" else None)
    made: list[Array] = []
    jax.eval_shape(partial(model, OnJax(made, convert)), convert(x))
    arguments = jax.device_put((made, convert(x)))
    function = jax.jit(lambda weights, x: model(OnJax(weights), x))
    return lambda: function(*arguments).block_until_ready()


def prepare(engine: str, name: str, kind: str, folder: Path) -> Callable[[], Array]:
    model, shape = MODELS[name]
    x: Array = np.random.default_rng(1000).standard_normal(shape, np.float32)
    x = (x * 30).clip(-127, 127).astype(np.int8) if kind == "i8" else x
    if engine in ("frit", "xla"):
        check_identity(engine, on_card=False)
        return prepare_on_jax(model, x, kind)

    import torch

    from torch_inference import prepare_module

    module, tensor = prepare_module(model, x, is_narrow=kind == "bf16" and engine == "torch")
    if engine in ("torch", "reference"):
        return partial(module, tensor)
    if not (path := folder / "model.onnx").exists():
        torch.onnx.export(module, (tensor,), path, input_names=["x"], dynamo=False, opset_version=20)
    if engine == "onnxruntime":
        import onnxruntime

        session = onnxruntime.InferenceSession(path)
        return lambda: session.run(None, {"x": x})[0]
    import openvino

    request = openvino.Core().compile_model(path, "CPU", {"INFERENCE_PRECISION_HINT": kind}).create_infer_request()
    return lambda: request.infer([x], share_inputs=True, share_outputs=True)[0]


def measure(engine: str, case: str, options: argparse.Namespace) -> float:
    name, kind = case.split(":")
    call = prepare(engine, name, kind, options.folder)
    result = call()
    np.save(options.folder / engine, np.asarray(result.double() if engine == "torch" else result, np.float64))
    return 0 if engine == "reference" else time_calls(call, options.seconds)[1]


def measure_apart(engine: str, case: str, seconds: float, folder: Path) -> float:
    command = [sys.executable, __file__, case, f"--engine={engine}", f"--folder={folder}", f"--seconds={seconds}"]
    settings = {"JAX_PLATFORMS": "frit"} if engine == "frit" else {"JAX_PLATFORMS": "cpu", "FRIT_OFF": "1"}
    done = subprocess.run(command, env=ENVIRONMENT | settings, capture_output=True, text=True, check=False)
    if done.returncode:
        raise WorkloadError(f"{engine} ended with status {done.returncode}\n{done.stderr}")
    found, right = (np.load(folder / f"{side}.npy") for side in (engine, "reference"))
    if not (error := np.linalg.norm(found - right) / np.linalg.norm(right)) <= TOLERANCES[case.split(":")[1]]:
        raise WorkloadError(f"the result of {engine} is off by {error:.1e}")
    return float(done.stdout.splitlines()[-1])


def race(case: str, options: argparse.Namespace) -> dict[str, float]:
    """Each engine's best time."""
    best = {engine: np.inf for engine in ENGINES if engine not in LACKING[case.split(":")[1]]}
    with tempfile.TemporaryDirectory() as folder:
        measure_apart("reference", case, 0, Path(folder))
        for engine in list(best) * options.rounds:
            best[engine] = min(best[engine], measure_apart(engine, case, options.seconds, Path(folder)))
    return best


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", default=CASES, help="models or cases; all by default")
    parser.add_argument("--rounds", type=int, default=1, help="turns for each engine; the best counts")
    parser.add_argument("--seconds", type=float, default=1.0, help="timed seconds in each turn")
    parser.add_argument("--engine", help=argparse.SUPPRESS)
    parser.add_argument("--folder", type=Path, help=argparse.SUPPRESS)
    options = parser.parse_args()
    if unknown := set(options.names) - {*CASES, *KINDS}:
        parser.error(f"there is no case {unknown.pop()}; there are {', '.join(CASES)}")
    if options.engine:
        print(measure(options.engine, options.names[0], options))
        return

    print("| Case |", *(f"{title} ms |" for title in ENGINES.values()), "Speed-up over the best other |")
    print("| --- |" + " ---: |" * (len(ENGINES) + 1))
    cases, ratios = [case for case in CASES if {case, case.split(":")[0]} & set(options.names)], []
    for case in cases:
        try:
            best = race(case, options)
        except WorkloadError as error:
            print(f"| {case} | failed: {error} |", flush=True)
            continue
        ratios.append(min(seconds for engine, seconds in best.items() if engine != "frit") / best["frit"])
        cells = [milliseconds(best[engine]) if engine in best else "" for engine in ENGINES]
        print("|", " | ".join([case, *cells, f"{ratios[-1]:.2f}x"]), "|", flush=True)
    if len(ratios) < len(cases):
        sys.exit(f"{len(cases) - len(ratios)} of the cases failed")
    print(f"\nThe geometric mean is {statistics.geometric_mean(ratios):.2f}x, and the worst {min(ratios):.2f}x.")


if __name__ == "__main__":
    main()
