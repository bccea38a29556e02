"""The wheel that this Python has installed, on any system."""

import subprocess
import sys

import jax
from command import identity, succeed

import frit
from standalone import PROGRAMS, build_caller, call, check_close

# It computes before it imports frit, so JAX has to find the plugin by itself.
SCRIPT = """
import sys, jax, jax.numpy as jnp

gradient = jax.jit(jax.grad(lambda x: jnp.sum(jnp.maximum(x @ x, 0))))(jnp.arange(4.0).reshape(2, 2))
assert "frit" in gradient.device.client.platform_version, gradient.device
assert gradient.tolist() == [[3, 7], [5, 9]], gradient

import frit

assert frit.__file__.startswith(sys.prefix), frit.__file__
assert frit.stats().native and not frit.stats().interpreted, frit.stats()
"""


def test_jax_runs_on_it_with_no_program_on_the_path(tmp_path):
    subprocess.run([sys.executable, "-c", SCRIPT], cwd=tmp_path, env={"PATH": str(tmp_path)}, check=True)


def test_its_runtime_links_with_the_systems_compiler(tmp_path):
    function, *arguments = PROGRAMS["packed weights"]
    frit.compile_library(function, *arguments, path=tmp_path / "libf.so")
    expected = jax.jit(function)(*arguments)
    check_close(call([build_caller(tmp_path / "libf.so", "f")], arguments, expected), expected)


def test_its_command_makes_a_library(tmp_path):
    succeed("compile", "-", "-o", tmp_path / "libf.a", text=identity("2xi32"))
    array = jax.numpy.array([3, 4])
    check_close(call([build_caller(tmp_path / "libf.a", "f")], array, array), array)
