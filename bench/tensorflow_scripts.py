"""Times a step of unchanged TensorFlow programs: on TensorFlow's own kernels, on XLA, and under `python -m frit`."""

import argparse
import os
import re
import subprocess
import sys
import tempfile
from pathlib import Path

SCRIPTS = Path(__file__).parents[1] / "tests/frameworks/scripts"
NAMES = ["mnist_cnn", "inception", "keras_fit"]
AUTO_CLUSTERING = {"TF_XLA_FLAGS": "--tf_xla_auto_jit=2 --tf_xla_cpu_global_jit"}


def seconds(name: str, side: str) -> dict[str, float]:
    """For each kind of step that the script has."""
    command = [sys.executable, *(["-m", "frit"] if side == "Frit" else []), str(SCRIPTS / f"{name}.py")]
    variables = {"FRIT_MEMORY_LIMIT": "512M"} if name == "mnist_cnn" else {}
    if name == "keras_fit":
        command.append(f"--jit={int(side != 'TensorFlow')}")
    elif side == "XLA":
        variables |= AUTO_CLUSTERING
    with tempfile.TemporaryDirectory() as folder:
        command.append(f"--folder={folder}")
        done = subprocess.run(command, env=os.environ | variables, capture_output=True, text=True, check=False)
    if done.returncode:
        sys.exit(f"{name} failed on {side}:\n{done.stderr}")
    return {step: float(time) for step, time in re.findall(r"^seconds (\S+) (\S+)$", done.stdout, re.MULTILINE)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", metavar="SCRIPT", help=f"some of {', '.join(NAMES)}")
    print("| Step | TensorFlow ms | XLA ms | Frit ms | Against the better |\n| --- | ---: | ---: | ---: | ---: |")
    for name in parser.parse_args().names or NAMES:
        stock, xla, frit = (seconds(name, side) for side in ("TensorFlow", "XLA", "Frit"))
        for step, ours in frit.items():
            times = " | ".join(f"{1e3 * side[step]:,.1f}" for side in (stock, xla, frit))
            print(f"| {name}, {step} | {times} | {min(stock[step], xla[step]) / ours:.2f}x |", flush=True)


if __name__ == "__main__":
    main()
