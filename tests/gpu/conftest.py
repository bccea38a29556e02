"""These tests run on OpenCL, which PoCL serves on a machine with no card, or on what GPU_KIND names."""

import os
import subprocess
import sys
import textwrap
from pathlib import Path

import pytest

KIND = os.environ.get("GPU_KIND", "opencl")


def make_runner(base, kind):
    """Runs a script, or the Python of a list of arguments, in a new process. KIND in a setting stands for the kind."""
    base = base | {"NVIDIA_TF32_OVERRIDE": "0"}  # So that results can be compared with the CPU's.

    def run(script, *, check=True, **settings):
        prelude = "import frit, jax, jax.numpy as jnp, numpy as np\n"
        arguments = script if isinstance(script, list) else ["-c", prelude + textwrap.dedent(script)]
        environment = base | {name: str(value).replace("KIND", kind) for name, value in settings.items()}
        done = subprocess.run(
            [sys.executable, *arguments], env=environment, capture_output=True, text=True, timeout=900, check=False
        )
        assert not check or done.returncode == 0, done.stderr
        return done

    return run


@pytest.fixture(scope="session")
def run_on_gpu():
    run = make_runner(os.environ | {"FRIT_DEVICES": f"{KIND}:0", "FRIT_CACHE": "off"}, KIND)
    if (start := run("jax.devices()", check=False)).returncode:
        pytest.skip(start.stderr.splitlines()[-1])
    return run


@pytest.fixture(scope="session")
def emulator():
    """The environment in which CUDA is that of tests/gpu/emulator."""
    folder = Path(__file__).parents[2] / "build" / "test" / "cuda_emulator"
    if not (folder / "libcuda.so.1").exists():
        pytest.skip("the target cuda_emulator is not built in build/test")
    inherited = {name: value for name, value in os.environ.items() if not name.startswith("EMULATED_")}
    return inherited | {"LD_LIBRARY_PATH": str(folder), "FRIT_DEVICES": "cuda:0", "FRIT_CACHE": "off"}


@pytest.fixture(scope="session")
def run_on_emulator(emulator):
    """Any misuse of CUDA is fatal."""
    return make_runner(emulator | {"EMULATED_ABORT": "1"}, "cuda")
