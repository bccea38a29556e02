import os
import subprocess
import sys
import textwrap
from pathlib import Path

import pytest


@pytest.fixture
def run_script():
    """Runs Python with JAX imported, in a new process whose only settings of Frit and JAX are those given."""

    def run(script, *, check=True, **settings):
        inherited = {name: value for name, value in os.environ.items() if not name.startswith(("FRIT_", "JAX_"))}
        source = "import jax, jax.numpy as jnp, numpy as np\n" + textwrap.dedent(script)
        command = [sys.executable, "-c", source]
        done = subprocess.run(
            command, env=inherited | settings, capture_output=True, text=True, timeout=120, check=False
        )
        assert not check or done.returncode == 0, done.stderr
        return done

    return run


@pytest.fixture(scope="session")
def c_build():
    """The folder of CMake's build, with the libraries and the C examples."""
    folder = Path(os.environ.get("C_BUILD") or Path(__file__).parents[2] / "build" / "test")
    if not (folder / "libfrit.a").exists():
        pytest.skip("`make library` has not been run")
    return folder
