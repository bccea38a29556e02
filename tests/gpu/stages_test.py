"""The prologues and epilogues of Frit's own product kernel. Sums are of integers, and so exact in any order."""

import re

PRELUDE = """
        from jax import lax
        bf16, random = jnp.bfloat16, np.random.default_rng(0)
        def whole(*shape, dtype="f4"):
            return random.integers(-9, 9, shape).astype(dtype)
        def check(name, f, *arguments, **options):
            f.__name__ = name
            with jax.default_device(jax.devices("xla")[0]):
                expected = jax.tree.leaves(jax.jit(lambda *a: f(*a))(*arguments))
            found = jax.tree.leaves(jax.jit(f, **options)(*map(jnp.asarray, arguments)))
            for ours, theirs in zip(found, expected, strict=True):
                np.testing.assert_array_equal(np.asarray(ours).astype("f8"), np.asarray(theirs).astype("f8"), name)
            assert frit.stats().on_host == 0
        def convolve(x, w):
            return lax.conv_general_dilated(x, w, (1, 1), "SAME", dimension_numbers=("NHWC", "HWIO", "NHWC"))
        check("layer", lambda x, q, s, b, r: jnp.maximum(x @ (q * s) + b, 0) + r,
              whole(70, 33), whole(33, 40, dtype="i1"), whole(40), whole(40), whole(70, 40), donate_argnums=4)
"""
CASES = """
        check("split", lambda x, w, b: (p := x.astype("f4") @ w, (p + b).astype(bf16)),
              whole(20, 600, dtype="i2"), whole(600, 24), whole(24))
        check("update", lambda x, w, y, i: lax.dynamic_update_slice(y, x @ w + 1, (i, 3)),
              whole(20, 30), whole(30, 24), whole(90, 40), np.int32(7), donate_argnums=2)
        check("narrow", lambda x, w: jnp.maximum(x.astype(bf16) @ w, 0), whole(20, 30), whole(30, 24, dtype=bf16))
        check("image", lambda x, w, b: jnp.maximum(convolve(x, w + 1) + b, 0),
              whole(1, 7, 8, 5), whole(3, 3, 5, 20), whole(20))
        check("tables", lambda x, w: jnp.rint(jnp.sin(jnp.rint(9 * jnp.sin(x)) @ jnp.rint(9 * jnp.cos(w))) * 2),
              whole(20, 30), whole(30, 24))
        check("reloaded", lambda x, w: jnp.floor(1 / (x + 9.5)) @ w, whole(20, 30), whole(30, 200))
"""


def steps_of(dumps, name):
    """The stages that the plan names, and how many kernels there are."""
    (dump,) = dumps.glob(f"*jit_{name}")
    plan = (dump / "plan.txt").read_text()
    kernels = next(dump.glob("**/kernels.cu")).read_text()
    return re.findall(r"prologue|epilogue", plan), len(re.findall(r"^KERNEL", kernels, re.MULTILINE))


def test_a_layer_is_one_kernel(run_on_gpu, tmp_path):
    run_on_gpu(PRELUDE, FRIT_DUMP=tmp_path, FRIT_WITHOUT="cublas")
    assert steps_of(tmp_path, "layer") == (["prologue", "epilogue"], 1)


def test_each_kind_of_stage(run_on_emulator, tmp_path):
    run_on_emulator(PRELUDE + CASES, FRIT_DUMP=tmp_path, FRIT_WITHOUT="cublas,cudnn")
    both = ["prologue", "epilogue"]
    expected = {"layer": (both, 1), "split": (both, 2), "update": (["epilogue"], 1), "narrow": (both, 1)}
    expected |= {"image": (both, 1), "tables": (["prologue", *both], 1), "reloaded": ([], 2)}
    assert {name: steps_of(tmp_path, name) for name in expected} == expected


def test_cublas_keeps_its_products(run_on_emulator, tmp_path):
    assert "cuBLAS ran, for a tensor<70x40xf32>" in run_on_emulator(PRELUDE, FRIT_DUMP=tmp_path, FRIT_LOG="info").stderr
    assert steps_of(tmp_path, "layer") == ([], 3)
