"""Exports with symbolic shapes, in the command, the C library and libraries of their own."""

import ctypes
import re
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from c_programs import Buffer, Program
from command import frit, refusal, succeed
from jax import export, lax

from frit import FritError

W = np.random.default_rng(0).standard_normal((4, 4), "f4")


def save(path, function, *shapes, constraints=()):
    scope = export.SymbolicScope(constraints)
    specs = [jax.ShapeDtypeStruct(export.symbolic_shape(shape, scope=scope), jnp.float32) for shape in shapes]
    exported = export.export(jax.jit(function))(*specs)
    path.write_bytes(exported.serialize())
    return exported


def numbers(*shape):
    return np.random.default_rng(1).standard_normal(shape, "f4")


def save_arrays(folder, *arrays):
    np.savez(folder / "in.npz", *arrays)
    return folder / "in.npz"


def in_a_loop(x):
    return lax.fori_loop(0, 3, lambda i, y: y + jnp.arange(x.shape[0]).sum() * y.reshape(-1)[i], x)


FUNCTIONS = {
    "network": lambda x: jax.nn.softmax(jnp.tanh(x @ W), axis=0).mean(0),
    "gradient": jax.grad(lambda x: jnp.sum(jnp.sin(x @ x.T))),
    "views": lambda x: jnp.pad(jnp.concatenate([x, x[::-1]]).reshape(-1, 2)[1:], 1).T,
    "only a size": lambda x: jax.jit(lambda: jnp.arange(x.shape[0]).sum())() + x[0],
    "loop": in_a_loop,
    "scan": lambda x: lax.scan(lambda h, row: (jnp.tanh(h @ W + row), h), x[0], x)[1],
    "branch": lambda x: lax.cond(x[0, 0] > 0, lambda: jnp.ones_like(x), lambda: jnp.tile(x[:1], (x.shape[0], 1))),
    "running sums": lambda x: jnp.cumsum(x, 0),
    "gather and scatter": lambda x: x.at[jnp.argsort(x[:, 0])].add(x[jnp.arange(x.shape[0]) // 2]),
    "top-k": lambda x: lax.top_k(x.T, 2)[0] + jnp.argmax(x),
    "windows": lambda x: lax.reduce_window(x, -jnp.inf, lax.max, (2, 2), (2, 1), "SAME"),
    "convolution": lambda x: lax.conv(x.T[None], W[..., None].repeat(3, 2), (2,), "SAME"),
    "random": lambda x: x + jax.random.normal(jax.random.key(0), x.shape),
    "random by rbg": lambda x: x + jax.random.uniform(jax.random.key(0, impl="rbg"), x.shape),
    "solve": lambda x: jnp.linalg.solve(x @ x.T + jnp.eye(x.shape[0]), x),
    "fft": lambda x: jnp.abs(jnp.fft.fft(x)),
}


@pytest.mark.parametrize("kind", FUNCTIONS)
def test_the_command_runs_an_export_at_the_shapes_of_its_inputs(kind, tmp_path):
    save(tmp_path / "f.export", FUNCTIONS[kind], "rows, 4", constraints=["rows >= 3"])
    for x in (numbers(3, 4), numbers(10, 4)):
        succeed("run", tmp_path / "f.export", save_arrays(tmp_path, x), "-o", tmp_path / "out.npy")
        np.testing.assert_allclose(np.load(tmp_path / "out.npy"), jax.jit(FUNCTIONS[kind])(x), rtol=1e-4, atol=1e-5)


@pytest.mark.parametrize(
    ("arrays", "words"),
    [
        ([numbers(4, 3), numbers(9)], r"Division had remainder|inconsistency"),
        ([numbers(1, 3), numbers(2)], "rows >= 2"),
        ([numbers(4, 5), numbers(8)], r"argument 0 should be f32\[\?,3\], but is f32\[4,5\]"),
        ([numbers(4), numbers(8)], r"should be f32\[\?,3\], but is f32\[4\]"),
        ([numbers(4, 3).astype("f8"), numbers(8)], "astype"),
        ([numbers(4, 3)], r"argument 1 should be f32\[\?\]; its size is symbolic"),
    ],
)
def test_inputs_are_checked_against_the_export(tmp_path, arrays, words):
    save(tmp_path / "f.export", lambda x, y: x.sum() + y, "rows, 3", "2*rows", constraints=["rows >= 2"])
    assert re.search(words, refusal("run", tmp_path / "f.export", save_arrays(tmp_path, *arrays), "--random"))


def test_every_command_takes_symbolic_shapes(tmp_path):
    exported = save(tmp_path / "f.export", lambda x: x.sum(0), "rows, 2")
    (tmp_path / "f.mlir").write_text(exported.mlir_module())
    assert "compiled when it runs" in succeed("compile", tmp_path / "f.export", "-o", tmp_path / "f.frit")
    for rows, name in [(3, "f.frit"), (5, "f.frit"), (7, "f.mlir")]:
        inputs = save_arrays(tmp_path, np.ones((rows, 2), "f4"))
        assert f'"values":[{rows}' in frit(
            "run", tmp_path / name, "-", "--json", text=inputs.read_bytes()
        ).stdout.decode().replace(" ", "")
    assert "f32[7,2]" in succeed("explain", tmp_path / "f.export", inputs, "--no-run")
    assert "runs" in succeed("bench", tmp_path / "f.export", inputs, "--runs", 2)
    assert "only its export has" in refusal("compile", tmp_path / "f.mlir", "-o", tmp_path / "libf.so")


def test_the_c_library_keeps_the_latest_shapes(run_script, tmp_path):
    save(tmp_path / "f.export", jnp.sin, "rows")
    script = f"""
        import sys
        sys.path.insert(0, {str(Path(__file__).parent)!r})
        from c_programs import Buffer, Program
        program = Program.compile(open({str(tmp_path / "f.export")!r}, "rb").read(), "f")
        for counts in range(1, 33), [*range(1, 33), 1], [33], [1], [2]:
            for rows in counts:
                program.run([Buffer.borrow(np.ones(rows, "f4"))])
            print("next", file=sys.stderr)
    """
    log = run_script(script, FRIT_LOG="info").stderr
    assert [part.count("compiled") for part in log.split("next")] == [32, 0, 1, 0, 1, 0]


def test_the_c_library_binds_shapes_on_many_threads(tmp_path):
    exported = save(tmp_path / "f.export", lambda x: jnp.cumsum(x, 0), "rows, 2", constraints=["rows <= 99"])
    program = Program.compile(bytes(exported.serialize()), "f")
    assert program.parameters == program.results == [(np.dtype("f4"), (-1, 2))]

    def run(rows):
        return program.run([Buffer.borrow(np.ones((rows, 2), "f4"))])[0].view()[-1, 0]

    counts = [1 + i // 2 * 7 % 90 for i in range(400)]
    with ThreadPoolExecutor(4) as callers:
        assert list(callers.map(run, counts)) == counts
    for arguments, words in [([numbers(100, 2)], "rows <= 99"), ([numbers(3, 3)], r"f32\[\?,2\]"), ([], "takes 1")]:
        with pytest.raises(FritError, match=words):
            program.run([Buffer.borrow(array) for array in arguments])


def test_a_library_has_an_entry_point_for_each_shape(tmp_path):
    def function(unused, x, y):
        return x.sum(0) + y.sum()

    save(tmp_path / "f.export", function, "3", "rows, steps", "2*rows*steps - 1")
    succeed("compile", tmp_path / "f.export", "--shape", "rows=1,8 steps=2,3", "-o", tmp_path / "libf.so")
    library, header = ctypes.CDLL(str(tmp_path / "libf.so")), (tmp_path / "f.h").read_text()
    for rows, steps in [(1, 2), (8, 2), (1, 3), (8, 3)]:
        name = f"f_rows{rows}_steps{steps}"
        scratch = np.empty(int(re.search(rf"{name.upper()}_SCRATCH_BYTES (\d+)", header)[1]), "u1")
        x, y, out = numbers(rows, steps), numbers(2 * rows * steps - 1), np.empty(steps, "f4")
        assert (
            library[f"{name}_run"](*(ctypes.c_void_p(array.ctypes.data) for array in (numbers(3), x, y, out, scratch)))
            == 0
        )
        np.testing.assert_allclose(out, x.sum(0) + y.sum(), rtol=1e-5)


@pytest.mark.parametrize(
    ("choice", "words"),
    [
        ([], "as in --shape rows=1,8"),
        (["--shape", "rows=1 columns=2"], "no argument of the export has the symbolic size columns"),
        (["--shape", "rows=1,1"], "expected each name once"),
        (["--shape", "rows=-1"], "expected each name once"),
        (["--shape", "rows"], "expected each name once"),
        (["--shape", "rows=0"], "Expected value >= 1"),
        (["--shape", "rows=" + ",".join(map(str, range(1, 99)))], "at most 64 entry points"),
    ],
)
def test_a_bad_choice_of_shapes_is_refused(tmp_path, choice, words):
    save(tmp_path / "f.export", jnp.sin, "rows, 2")
    assert words in refusal("compile", tmp_path / "f.export", *choice, "-o", tmp_path / "libf.so")
