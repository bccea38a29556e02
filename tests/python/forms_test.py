"""Forms of programs that Frit finds by their structure, and computes in a way of their own."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax import lax

import frit


def whole(*shape, dtype=np.float32, seed=0):
    return np.random.default_rng(seed).integers(-3, 4, shape).astype(dtype)


def normal(*shape, dtype=np.float32, seed=0):
    return np.random.default_rng(seed).standard_normal(shape).astype(dtype)


def compile_both_ways(f, *arguments):
    lowered = jax.jit(f).lower(*arguments)
    return lowered.compile(), lowered.compile({"frit_strict": True})


def check_ragged(f, count, *arguments):
    """A strict program keeps the dense form, and whole numbers make the two agree exactly."""
    ragged, dense = compile_both_ways(f, *arguments)
    assert sum("ragged_dot" in step["title"] for step in frit.explain(f, *arguments, run=False).data["steps"]) == count
    jax.tree.map(np.testing.assert_array_equal, ragged(*arguments), dense(*arguments))


def with_gradients(product):
    def f(x, w, sizes):
        y, pull_back = jax.vjp(lambda x, w: product(x, w, sizes), x, w)
        return y, pull_back(jnp.sign(y))

    return f


@pytest.mark.parametrize("dtype", [np.float32, jnp.bfloat16])
@pytest.mark.parametrize("sizes", [[30, 0, 69, 1], [3, 0, 0, 5], [60, 60, 7, 0], [0, 0, 0, 0], [50, -20, 40, 30]])
def test_ragged_dot_and_its_gradients(dtype, sizes):
    x, w = whole(100, 24, dtype=dtype), whole(4, 24, 40, dtype=dtype)
    check_ragged(with_gradients(lax.ragged_dot), 3, x, w, np.int32(sizes))


def test_ragged_dot_under_vmap_and_with_an_algorithm():
    x, w, sizes = whole(2, 20, 8), whole(2, 3, 8, 10), np.int32([[4, 6, 10], [0, 19, 1]])
    check_ragged(jax.vmap(with_gradients(lax.ragged_dot)), 3, x, w, sizes)
    check_ragged(lambda *a: lax.ragged_dot(*a, precision=lax.DotAlgorithmPreset.BF16_BF16_F32), 1, x[0], w[0], sizes[0])


@pytest.mark.parametrize(
    ("lhs", "rhs", "sizes", "dot", "ragged", "groups"),
    [
        ((2, 9, 5), (3, 5, 7), (2, 3), (([2], [1]), ([], [])), 1, [0]),
        ((9, 2, 5), (5, 3, 7), (3,), (([2], [0]), ([], [])), 0, [1]),
        ((5, 9), (9, 7), (3,), (([1], [0]), ([], [])), 1, []),
        ((2, 5, 4, 9), (2, 4, 9, 7), (2, 4, 3), (([2, 3], [1, 2]), ([0], [0])), 3, []),
    ],
)
def test_ragged_dot_general(lhs, rhs, sizes, dot, ragged, groups):
    numbers = lax.RaggedDotDimensionNumbers(dot, [ragged], groups)
    sizes = np.abs(whole(*sizes, dtype=np.int32)) + 1
    check_ragged(lambda *a: lax.ragged_dot_general(*a, numbers), 1, whole(*lhs), whole(*rhs, seed=1), sizes)


def test_one_experts_nan_does_not_reach_anothers_rows():
    w = whole(2, 8, 8)
    w[1] = np.nan
    y = np.asarray(jax.jit(lax.ragged_dot)(whole(10, 8), w, np.int32([6, 3])))
    np.testing.assert_array_equal(np.isnan(y).any(1), [False] * 6 + [True] * 3 + [False])


def test_a_bf16_formula_is_rounded_once_unless_strict():
    x, y = normal(2, 1000, dtype=jnp.bfloat16)
    once, each = compile_both_ways(lambda x, y: (x + y) * x / y, x, y)
    wide_x, wide_y = np.float32(x), np.float32(y)
    np.testing.assert_array_equal(once(x, y), ((wide_x + wide_y) * wide_x / wide_y).astype(jnp.bfloat16))
    np.testing.assert_array_equal(each(x, y), (x + y) * x / y)


def test_a_bf16_value_that_can_be_observed_is_rounded():
    x, y = normal(2, 1000, dtype=jnp.bfloat16)

    def twins(x, y):
        other_x, other_y = lax.optimization_barrier((x, y))
        return x + y, (x + y) * x == (other_x + other_y) * other_x

    assert np.all(jax.jit(twins)(x, y)[1])
    assert not np.any(jax.jit(lambda x, y, product: x * y - product)(x, y, x * y))
    assert jax.jit(lambda x, y: (x * y - (x * y).max()).max())(x, y) == 0
    np.testing.assert_array_equal(jax.jit(lambda x, y: (x * y).astype(np.float32))(x, y), np.float32(x * y))


@pytest.mark.parametrize("dtype", [np.float32, jnp.bfloat16, np.int8])
@pytest.mark.parametrize(
    ("spec", "shape"), [("ik,jk->ij", (333, 400)), ("ki,kj->ij", (2500, 260)), ("bik,bjk->bij", (3, 257, 400))]
)
def test_an_array_times_its_own_transpose(spec, shape, dtype):
    x, sums = whole(*shape, dtype=dtype), np.int32 if dtype == np.int8 else np.float32
    result = jax.jit(lambda x: jnp.einsum(spec, x, x, preferred_element_type=sums))(x)
    np.testing.assert_array_equal(result, np.einsum(spec, np.float32(x), np.float32(x), optimize=True))


def test_a_covariance_is_exactly_symmetric():
    x = normal(450, 700)
    result = np.asarray(jax.jit(jnp.cov)(x))
    np.testing.assert_array_equal(result, result.T)
    np.testing.assert_allclose(result, np.cov(x), atol=1e-5)


@pytest.mark.parametrize("queries", [9, 150])
@pytest.mark.parametrize("select", [lax.approx_max_k, lax.approx_min_k])
@pytest.mark.parametrize("score", [lambda dot, norms: dot, lambda dot, norms: norms - dot])
def test_a_search_selects_what_top_k_would(queries, select, score):
    """There are ties, zeros of both signs, infinities and NaN."""
    q, table, norms = whole(queries, 8), whole(5000, 8, seed=1), -whole(5000, seed=2)
    q[0], q[1] = 0, 1
    table[4000, 0], table[77, 3] = np.nan, np.inf
    norms[:2500], norms[2500:] = -0.0, np.where(norms[2500:] > 0, 0, norms[2500:])

    def fused(q, table, norms):
        return select(score(q @ table.T, norms), 12)

    def apart(q, table, norms):
        return select(lax.optimization_barrier(score(q @ table.T, norms)), 12)

    assert any("search" in step["title"] for step in frit.explain(fused, q, table, norms, run=False).data["steps"])
    jax.tree.map(np.testing.assert_array_equal, jax.jit(fused)(q, table, norms), jax.jit(apart)(q, table, norms))


@pytest.mark.parametrize(("method", "size"), [("bilinear", (70, 45)), ("cubic", (150, 201))])
def test_a_resize_gives_the_values_of_its_dense_products(method, size):
    def resize(x):
        return jax.image.resize(x, (2, *size, 3), method)

    x = normal(2, 100, 130, 3)
    spoilt = x.copy()
    spoilt[1, 5, 5, 2] = np.inf
    for image in (x, spoilt):
        expected = jax.jit(resize)(jax.device_put(image, jax.devices("xla")[0]))
        np.testing.assert_allclose(jax.jit(resize)(image), expected, atol=1e-4)
