"""Jobs of several processes on this machine, started by whichever mpirun is first on the PATH."""

import os
import re
import shutil
import subprocess
import sys
import textwrap
from pathlib import Path

import pytest

HERE = Path(__file__).parent
PRELUDE = f"""
import os, signal, sys; sys.path.insert(0, {str(HERE)!r})
import frit, pytest
from sharded_cases import *
jax.distributed.initialize()
"""
SETTINGS = {
    "JAX_PLATFORMS": "frit",
    "OMPI_ALLOW_RUN_AS_ROOT": "1",
    "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM": "1",
    "OMPI_MCA_pml": "ob1",
    "OMPI_MCA_btl": "self,tcp",
    "OMPI_MCA_btl_tcp_if_include": "lo",
    "OMPI_MCA_oob_tcp_if_include": "lo",
}

pytestmark = pytest.mark.skipif(not shutil.which("mpirun"), reason="Open MPI is not installed")


def launch(command, **settings):
    inherited = {name: value for name, value in os.environ.items() if not name.startswith(("FRIT_", "JAX_"))}
    environment = inherited | SETTINGS | {"FRIT_TIMEOUT": "100"} | settings
    return subprocess.run(command, env=environment, capture_output=True, text=True, timeout=200, check=False)


def mpirun(count, *arguments, **settings):
    return launch(
        ["mpirun", "--oversubscribe", "--bind-to", "none", "-n", str(count), sys.executable, *arguments], **settings
    )


def run_job(count, script, **settings):
    return mpirun(count, "-c", PRELUDE + textwrap.dedent(script), **settings)


def test_programs_span_processes_and_outlive_refusals_and_a_new_client():
    script = """
        assert (jax.process_count(), jax.device_count(), jax.local_device_count()) == (3, 6, 2)
        for case in CASES:
            case()
        with pytest.raises(jax.errors.JaxRuntimeError, match="the processes differ in the program"):
            on_each(lambda a: lax.psum(a, ALL), rows(1 + jax.process_index() // 2))
        hoard = jnp.zeros(15 << 20 if jax.process_index() == 1 else 1)
        with pytest.raises(jax.errors.JaxRuntimeError, match="RESOURCE_EXHAUSTED: process 1"):
            on_each(lambda a: jnp.tile(lax.psum(a, ALL), 1 << 20), rows(2))
        del hoard
        from jax.extend.backend import clear_backends

        clear_backends()
        groups_are_kept_apart()
        with pytest.raises(jax.errors.JaxRuntimeError, match="own error"):
            on_each(fail_on_the_last_device, rows(3))
        print("done", flush=True)
        jax.distributed.shutdown()
    """
    done = run_job(3, script, FRIT_DEVICES="cpu:2", FRIT_THREADS="1", FRIT_MEMORY_LIMIT="64M")
    assert done.stdout.count("done") == 3, done.stderr


@pytest.mark.parametrize(
    ("fault", "message"),
    [
        ("os.kill(os.getpid(), signal.SIGKILL)", "signal 9"),
        ("os.kill(os.getpid(), signal.SIGSTOP)", "process 0 waited 8 s for process 1"),
        ("raise ValueError", "process 1 has ended, but process 0 still needs it"),
    ],
)
def test_a_process_that_fails_ends_the_job_with_a_message(fault, message):
    script = f"""
        groups_are_kept_apart()
        if jax.process_index() == 1:
            {fault}
        groups_are_kept_apart()
        print("went on")
    """
    done = run_job(2, script, FRIT_TIMEOUT="8")
    assert done.returncode != 0
    assert message in done.stdout + done.stderr
    assert "went on" not in done.stdout


def test_two_processes_train_and_resume_to_the_result_of_one(tmp_path):
    def loss_of(done):
        assert done.returncode == 0, done.stderr
        return float(re.search(r"^Loss: (\S+)$", done.stdout, re.MULTILINE)[1])

    train = [HERE.parents[1] / "examples/unet.py", "--side", "32", "--batch", "8", "--rate", "0.001", "--steps"]
    checkpoint = ["--checkpoint", tmp_path / "unet.npz"]
    loss_of(launch([sys.executable, *train, "1", *checkpoint]))
    resumed = mpirun(2, *train, "3", *checkpoint)
    assert loss_of(resumed) == pytest.approx(loss_of(launch([sys.executable, *train, "3"])), rel=1e-3)
    assert "processes 2, devices 2\nResumed after step 1\n" in resumed.stdout
