"""Programs for each part of a library's runtime, and a C program that calls a library."""

import re
import subprocess

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

RANDOM = np.random.default_rng(0)


def normal(*shape, dtype="f4"):
    return RANDOM.standard_normal(shape).astype(dtype)


WEIGHTS = [normal(64, 128) / 8, normal(128, 128) / 11, normal(128, 8) / 11]
FILTER = normal(3, 3, 16, 32) / 12


def network(x):
    for weights in WEIGHTS:
        x = jnp.tanh(x @ weights)
    return x


def convolve(x, w, groups=1):
    layout = ("NHWC", "HWIO", "NHWC")
    return lax.conv_general_dilated(x, w, (1, 1), "SAME", dimension_numbers=layout, feature_group_count=groups)


def attend(q, k):
    return jax.nn.dot_product_attention(q, k, k, is_causal=True)


def solve(a, b):
    a = a @ a.conj().T + len(a) * jnp.eye(len(a))
    return jax.scipy.linalg.cho_solve(jax.scipy.linalg.cho_factor(a), b), jnp.linalg.solve(a, b)


def halve_until_small(x):
    return lax.while_loop(lambda x: jnp.abs(x).max() > 0.01, lambda x: x / 2, x)


# Each is a function and its arguments.
PROGRAMS = {
    "one row": (network, normal(64)),
    "packed weights": (network, normal(100, 64)),
    "gradient": (jax.grad(lambda w, x: jnp.tanh(x @ w).sum()), normal(70, 50), normal(90, 70)),
    "matrix and vector": (lambda a, x: (a @ x, x @ a), normal(21, 21), normal(21)),
    "convolutions": (
        lambda x, w: convolve(jax.nn.relu(convolve(x, FILTER)), w, 32),
        normal(2, 12, 12, 16),
        normal(3, 3, 1, 32),
    ),
    "attention": (jax.grad(lambda q, k: attend(q, k).sum(), (0, 1)), normal(1, 96, 2, 32), normal(1, 96, 2, 32)),
    "bytes": (
        lambda x, y: jnp.dot(x, y, preferred_element_type=jnp.int32),
        *(RANDOM.integers(-128, 128, shape, "i1") for shape in ((40, 96), (96, 48))),
    ),
    "bf16": (jnp.matmul, normal(40, 96, dtype=jnp.bfloat16), normal(96, 48, dtype=jnp.bfloat16)),
    "ragged": (lax.ragged_dot, normal(128, 64), normal(4, 64, 64), np.array([30, 0, 58, 40], "i4")),
    "sorts": (lambda x: (jnp.argsort(x), lax.top_k(x, 5)), normal(3, 700)),
    "search": (lambda q, keys: lax.top_k(q @ keys.T, 4), normal(64, 32), normal(20_000, 32)),
    "fft": (jnp.fft.rfft, normal(6, 240)),
    "solves": (solve, normal(150, 150), normal(150, 20)),
    "complex solves": (solve, normal(20, 20) + 1j * normal(20, 20), normal(20, 3) + 0j),
    "loops": (lambda x: lax.scan(lambda h, r: (halve_until_small(h @ WEIGHTS[1] + r), h[0]), x, x), normal(24, 128)),
    "no arguments": (lambda: (jnp.arange(5) > 2, jnp.zeros((0, 3))),),
}

CALLER = """
#include "{name}.h"
#include <stdio.h>
{declarations}
static char scratch[{capitals}_SCRATCH_BYTES + 1];
int main(void) {{
    {reads}
    int error = {name}_run({arrays} scratch + 1);
    if (error)
        return fputs({name}_message(error), stderr), error;
    {writes}
}}
"""


def build_caller(library, name, compiler="cc"):
    """A program that reads the arguments' bytes from its input, and writes the results'."""
    header = (library.parent / f"{name}.h").read_text()
    arrays = {array: kind for kind, array in re.findall(r"(\w+) \*((?:argument|result)\d+)", header)}
    count = {array: f"{name}_{array}_COUNT".upper() for array in arrays}

    def each(line, prefix=""):
        return "\n".join(line.format(a, arrays[a], count[a]) for a in arrays if a.startswith(prefix))

    source = CALLER.format(
        name=name,
        capitals=name.upper(),
        declarations=each("static {1} {0}[{2} + 1];"),
        reads=each("if (fread({0}, sizeof *{0}, {2}, stdin) != {2}) return 99;", "argument"),
        arrays=each("{0},"),
        writes=each("fwrite({0}, sizeof *{0}, {2}, stdout);", "result"),
    )
    program = library.parent / "caller"
    command = [compiler, "-Wall", "-Werror", "-I", library.parent, "-x", "c", "-", "-x", "none", library, "-o", program]
    subprocess.run([*command, f"-Wl,-rpath,{library.parent}", "-lm", "-pthread"], input=source, text=True, check=True)
    return program


def call(command, arguments, like):
    """Returns arrays of the types that `like` has."""
    given = b"".join(np.asarray(array).tobytes() for array in jax.tree.leaves(arguments))
    written, results = subprocess.run(command, input=given, stdout=subprocess.PIPE, check=True, timeout=120).stdout, []
    for array in jax.tree.leaves(like):
        results.append(np.frombuffer(written[: array.nbytes], array.dtype).reshape(array.shape))
        written = written[array.nbytes :]
    assert not written
    return results


def check_close(found, expected):
    for one, right in zip(found, jax.tree.leaves(expected), strict=True):
        share = 1e-2 if right.dtype == jnp.bfloat16 else 1e-4 if jnp.issubdtype(right.dtype, jnp.inexact) else 0
        wide = np.asarray(right).astype("c16")
        np.testing.assert_allclose(one.astype("c16"), wide, rtol=0, atol=share * np.abs(wide).max(initial=0))
