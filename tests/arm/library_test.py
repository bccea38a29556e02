"""Libraries that are compiled for Arm, and run under qemu-user. `make test-arm` builds their runtime."""

from pathlib import Path

import jax
import pytest

import frit
from standalone import PROGRAMS, build_caller, call, check_close

RUNTIME = Path(__file__).parents[2] / "build/arm/libfrit_runtime.a"


@pytest.mark.parametrize("kind", PROGRAMS)
def test_a_library_for_arm_gives_the_results_of_this_processor(kind, tmp_path):
    function, *arguments = PROGRAMS[kind]
    library = tmp_path / ("libf.a" if kind == "gradient" else "libf.so")
    frit.compile_library(function, *arguments, path=library, isa="neon", runtime=RUNTIME)
    caller = build_caller(library, "f", "aarch64-linux-gnu-gcc")
    expected = jax.jit(function)(*arguments)
    check_close(call(["qemu-aarch64", "-L", "/usr/aarch64-linux-gnu", caller], arguments, expected), expected)
