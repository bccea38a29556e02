"""These tests run on OpenCL, which PoCL serves on a machine with no card, or on what GPU_KIND names."""

import os
import subprocess
import sys
import textwrap

import pytest

KIND = os.environ.get("GPU_KIND", "opencl")


@pytest.fixture(scope="session")
def run_on_gpu():
    """Runs a script, or the Python of a list of arguments, in a new process. KIND in a setting stands for the kind."""
    base = os.environ | {"FRIT_DEVICES": f"{KIND}:0", "FRIT_CACHE": "off"}

    def run(script, *, check=True, **settings):
        prelude = "import frit, jax, jax.numpy as jnp, numpy as np\n"
        arguments = script if isinstance(script, list) else ["-c", prelude + textwrap.dedent(script)]
        environment = base | {name: str(value).replace("KIND", KIND) for name, value in settings.items()}
        done = subprocess.run(
            [sys.executable, *arguments], env=environment, capture_output=True, text=True, timeout=900, check=False
        )
        assert not check or done.returncode == 0, done.stderr
        return done

    if (start := run("jax.devices()", check=False)).returncode:
        pytest.skip(start.stderr.splitlines()[-1])
    return run
