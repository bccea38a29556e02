"""Sparse products, lookups, sliding windows and special functions, as JAX's libraries spell them."""

import itertools

import jax
import jax.numpy as jnp
import numpy as np
import pytest
import scipy.ndimage
import scipy.sparse
import scipy.special
from jax import lax
from jax.experimental import sparse

rng = np.random.default_rng(0)


@pytest.mark.parametrize("columns", [(), (63,)])
@pytest.mark.parametrize("kind", [sparse.BCOO, sparse.BCSR])
def test_a_padded_sparse_product_and_its_gradient(kind, columns):
    dense = (rng.integers(-3, 4, (700, 600)) * (rng.random((700, 600)) < 0.2)).astype("f")
    entries = scipy.sparse.csr_matrix(dense)
    data = np.pad(entries.data, (0, 7), constant_values=5 if kind is sparse.BCOO else 0)
    if kind is sparse.BCOO:
        order = rng.permutation(len(data))
        places = np.pad(np.argwhere(dense), [(0, 7), (0, 0)], constant_values=700).astype(np.int32)
        parts = data[order], places[order]
    else:
        parts = data, np.pad(entries.indices, (0, 7), constant_values=600), entries.indptr
    x = rng.integers(-3, 4, (600, *columns)).astype("f")

    @jax.jit
    def multiply(parts, x):
        y, transposed = jax.vjp(lambda x: kind(parts, shape=dense.shape) @ x, x)
        return y, transposed(y)[0]

    y, back = multiply(parts, x)
    np.testing.assert_array_equal(y, dense @ x)
    np.testing.assert_array_equal(back, dense.T @ (dense @ x))


@pytest.mark.parametrize("side", ["left", "right"])
def test_searchsorted_orders_zeros_and_nan(side):
    table = np.sort(np.float32([*rng.integers(-40, 40, 200), -np.inf, np.inf, np.nan]))
    queries = np.float32([*rng.integers(-90, 90, 9000) / 2, -0.0, np.nan, np.inf, -np.inf])
    search = jax.jit(lambda t, q: jnp.searchsorted(t, q, side)).lower(table, queries).compile()
    assert " while(" not in search.as_text()
    np.testing.assert_array_equal(search(table, queries), np.searchsorted(table, queries, side))


@pytest.mark.parametrize(
    "slide",
    [
        lambda x: lax.reduce_window(x, 0.0, lax.add, (700,), (1,), "VALID"),
        lambda x: x[jnp.arange(4301)[:, None] + jnp.arange(700)].sum(1),
        lambda x: jax.vmap(lambda i: lax.dynamic_slice(x, (i,), (700,)).sum())(jnp.arange(4301)),
    ],
    ids=["reduce_window", "indices", "vmap"],
)
def test_a_sliding_sum_is_scanned_and_has_only_the_terms_of_its_window(slide):
    x = rng.random(5000, "f")
    x[1000], x[3000] = 1e30, np.nan
    sums = jax.jit(slide).lower(x).compile()
    assert "frit.scan" in sums.as_text()
    np.testing.assert_allclose(sums(x), np.lib.stride_tricks.sliding_window_view(x, 700).sum(1, "d"), rtol=1e-7)


def test_an_infinity_stays_within_its_window_of_a_transposed_convolution():
    x, kernel = rng.integers(1, 4, (1, 30, 2)).astype("f"), rng.integers(1, 4, (100, 2, 1)).astype("f")
    x[0, 11, 0] = np.inf
    expected = np.zeros(29 * 40 + 100, "f")
    for i in range(30):
        expected[40 * i : 40 * i + 100] += (kernel[::-1, :, 0] * x[0, i]).sum(1)
    convolve = jax.jit(lambda x, k: lax.conv_transpose(x, k, (40,), "VALID")).lower(x, kernel).compile()
    assert "lhs_dilate" not in convolve.as_text()
    np.testing.assert_array_equal(convolve(x, kernel).ravel(), expected)


def test_a_wide_moving_maximum():
    x = rng.random((150, 200), "f")
    most = jax.jit(lambda x: lax.reduce_window(x, -np.inf, lax.max, (51, 9), (1, 1), "SAME"))(x)
    np.testing.assert_array_equal(most, scipy.ndimage.maximum_filter(x, (51, 9), mode="nearest"))


@pytest.mark.parametrize("dtype", ["d", "f"])
def test_betainc_is_as_accurate_as_its_logarithms_allow(dtype):
    a, b = np.exp(rng.uniform(-5, 5.5, (2, 5000))).astype(dtype)
    x = np.where(rng.random(5000) < 0.5, rng.random(5000), rng.beta(a, b)).clip(1e-30).astype(dtype)
    with jax.enable_x64(dtype == "d"):
        values = np.asarray(jax.jit(jax.scipy.special.betainc)(a, b, x))
    a, b, x = np.float64([a, b, x])
    expected = scipy.special.betainc(a, b, x)
    logarithms = 10 + abs(scipy.special.gammaln([a, b, a + b])).sum(0) - scipy.special.xlogy(a, x)
    size = np.where(x < (a + 1) / (a + b + 2), expected, 1)
    np.testing.assert_array_less(abs(values - expected), 4 * np.finfo(dtype).eps * logarithms * size + 1e-35)


def test_betainc_has_the_edges_that_jax_gives_it():
    sizes = [-1, 0, 1e-30, 1, 3, np.inf, np.nan]
    arguments = np.float32(list(itertools.product(sizes, sizes, [-0.1, 0, 0.25, 1, 1.1, np.nan]))).T
    ours, theirs = (jax.jit(lax.betainc)(*jax.device_put(list(arguments), jax.devices(n)[0])) for n in ("cpu", "xla"))
    np.testing.assert_allclose(ours, theirs, atol=2e-5)
