"""Attention by cuDNN, on the emulator, against NumPy."""

import re

import pytest

PRELUDE = """
        def attend(q, k, v, causal=False, xp=jnp, shift=0):
            s = xp.einsum("bqhd,bkhd->bhqk", q, k) * 0.25
            if causal:
                s = xp.where(xp.arange(q.shape[1])[:, None] + shift >= xp.arange(k.shape[1]), s, -xp.inf)
            e = xp.exp(s - s.max(-1, keepdims=True))
            return xp.einsum("bhqk,bkhd->bqhd", e / e.sum(-1, keepdims=True), v)
        def library(q, k, v, causal):
            return jax.nn.dot_product_attention(q, k, v, scale=0.25, is_causal=causal)
        def draw(dtype, *shapes):
            return [np.random.default_rng(i).normal(size=shape).astype(dtype) for i, shape in enumerate(shapes)]
        def check(f, dtype, causal, batch=2, heads=2, groups=1, rows=32, width=16, options=None, **more):
            x = draw(dtype, (batch, rows, heads * groups, 16), (batch, 32, heads, 16), (batch, 32, heads, width))
            ours = jax.jit(lambda *x: f(*x, causal, **more)).lower(*x).compile(options)(*x)
            q, k, v = (a.astype("f8") for a in x)
            right = attend(q, k.repeat(groups, 2), v.repeat(groups, 2), causal, np, **more)
            np.testing.assert_allclose(np.asarray(ours).astype("f8"), right, atol=0.04)
            assert "emulated" in ours.device.device_kind and frit.stats().on_host == 0
"""


@pytest.fixture
def run(run_on_emulator):
    """Returns what the log says of each program's attention."""
    return lambda script, **settings: re.findall(
        r"cuDNN is (used for attention|(?:not used for attention: ).*)",
        run_on_emulator(PRELUDE + script, FRIT_LOG="info", **settings).stderr,
    )


def test_cudnn_computes_attention(run):
    script = """
        check(attend, "f2", False, rows=24, width=24)
        check(attend, "f2", True, batch=1)
        check(library, jnp.bfloat16, True, groups=3)
        check(library, jnp.bfloat16, False, heads=1, groups=2)
    """
    assert run(script) == ["used for attention"] * 4


def test_other_forms_run_as_separate_ops_on_the_card(run):
    script = """
        check(attend, "f4", False)
        check(attend, "f2", True, shift=1)
        x = draw(jnp.bfloat16, *[(1, 64, 1, 16)] * 3)
        jax.jit(jax.grad(lambda *x: library(*x, False).sum())).lower(*x).compile()
    """
    for line, words in zip(run(script), ["not all f16", "not causal", "gradient"], strict=True):
        assert words in line


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ({"EMULATED_FAILING": "cudnnBackendFinalize"}, "no deterministic engine"),
        ({"EMULATED_SHORT_SUMS": "1", "FRIT_WITHOUT": "cublas"}, "did not pass its trial"),
    ],
)
def test_a_cudnn_that_fails_is_not_used(run, settings, words):
    (line,) = run('        check(attend, "f2", True)', **settings)
    assert words in line


def test_the_scores_are_not_stored_and_the_workspace_counts(run):
    """The stand-in asks for 4096 bytes."""
    script = """
        x = [jax.ShapeDtypeStruct((1, 1024, 2, 16), jnp.bfloat16)] * 3
        compiled = jax.jit(lambda *x: library(*x, True)).lower(*x).compile()
        assert 4096 < compiled.memory_analysis().temp_size_in_bytes < 1024 * 1024
    """
    assert run(script) == ["used for attention"]


def test_a_program_that_must_be_fitted_gets_the_separate_ops(run_on_emulator):
    script = """
        x = [jax.ShapeDtypeStruct((1, 256, 1, 16), "f2")] * 3
        def f(q, k, v):
            y = attend(q, k, v).reshape(-1, 1) * jnp.ones(8, "f2")
            return jnp.tanh(y @ y.T) @ y
        jax.jit(f).lower(*x).compile({"frit_memory_limit": "8M"})
        assert frit.stats().on_host == 0
    """
    assert "since the program must be fitted" in run_on_emulator(PRELUDE + script, FRIT_LOG="info").stderr
