"""Programs and arrays as large as Frit promises to take. These need 8 GiB."""

import subprocess
import sysconfig
from pathlib import Path
from shutil import which

import jax
import jax.numpy as jnp
import numpy as np
import pytest

COUNT = 2**31 + 2**20 + 3


@pytest.fixture(scope="module")
def residues():
    """More elements than an int can count. Each is its index modulo 251, but the last, which is 255."""
    return jax.jit(lambda: (jnp.arange(COUNT, dtype=jnp.uint32) % 251).astype(jnp.uint8).at[-1].set(255))()


@pytest.fixture(autouse=True, scope="module")
def wide_indices():
    with jax.enable_x64():
        yield


def tail_of(x):
    return np.asarray(x).reshape(-1)[-1000:]


def test_elementwise_ops_and_views(residues):
    tail = np.append(np.arange(COUNT - 1000, COUNT - 1) % 251, 255).astype(np.uint8)
    np.testing.assert_array_equal(tail_of(residues), tail)
    np.testing.assert_array_equal(tail_of(residues ^ 5), tail ^ 5)
    np.testing.assert_array_equal(np.asarray(jnp.flip(residues))[:1000], tail[::-1])
    np.testing.assert_array_equal(tail_of(jnp.concatenate([residues[:3], residues])), tail)
    turned = jax.jit(lambda x: x[3:].reshape(-1, 2**10).T)(residues)
    np.testing.assert_array_equal(np.asarray(turned)[-1000:, -1], tail)


def test_reductions(residues):
    cycles, rest = divmod(COUNT - 1, 251)
    total = cycles * sum(range(251)) + sum(range(rest)) + 255
    assert jnp.sum(residues, dtype=jnp.int64) == total
    assert jnp.argmax(residues) == COUNT - 1
    assert jax.jit(lambda x: x[3:].reshape(-1, 2**10).sum(0, dtype=jnp.int64))(residues).sum() == total - 3


def test_indices(residues):
    places = np.array([5, 2**31 - 1, 2**31, COUNT - 2])
    np.testing.assert_array_equal(residues[places], places % 251)
    assert jax.lax.dynamic_slice(residues, [COUNT - 1], [1]) == 255
    np.testing.assert_array_equal(np.asarray(residues.at[places].add(1))[places], places % 251 + 1)


def test_a_chain_of_a_million_ops_needs_little_stack(tmp_path):
    count, kind = 1_000_000, "tensor<4xi32>"
    ops = (f"%{i + 1} = stablehlo.{('add', 'xor')[i % 2]} %{i}, %x : {kind}\n" for i in range(count))
    start = f"func.func @main(%x: {kind}) -> {kind} {{ %0 = stablehlo.multiply %x, %x : {kind}\n"
    (tmp_path / "chain.mlir").write_text(start + "".join(ops) + f"return %{count} : {kind} }}")
    np.save(tmp_path / "x.npy", x := np.array([3, -7, 1001, 65537], np.int32))
    program = which("frit", path=Path(sysconfig.get_path("scripts"))) or which("frit")
    subprocess.run(
        ["bash", "-c", 'ulimit -s 512 && "$0" run chain.mlir x.npy -o y.npy', program], cwd=tmp_path, check=True
    )
    expected = x * x
    for _ in range(count // 2):
        expected = (expected + x) ^ x
    np.testing.assert_array_equal(np.load(tmp_path / "y.npy"), expected)
