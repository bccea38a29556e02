"""The rewrites and routines for small and thin linear algebra, as JAX spells it."""

import jax
import jax.numpy as jnp
import jax.scipy.linalg as jsl
import numpy as np
import pytest
import scipy.linalg
from jax import lax
from jax._src.lax.linalg import _generic_lu_pivots_to_permutation


@pytest.fixture(autouse=True)
def wide_types():
    with jax.enable_x64():
        yield


def normal(*shape):
    return np.random.default_rng(shape).standard_normal(shape)


def run(function, *arguments, calls):
    """The results, from a program that must have this custom call."""
    compiled = jax.jit(function).lower(*arguments).compile()
    assert calls in compiled.as_text()
    return compiled(*arguments)


def assert_close(actual, expected, tolerance=1e-11):
    np.testing.assert_allclose(actual, expected, rtol=0, atol=tolerance * np.abs(expected).max())


@pytest.mark.parametrize(
    ("solve", "a", "b"),
    [
        (lambda a, _: jnp.linalg.inv(a), normal(37, 3, 3), np.eye(3)),
        (lambda a, _: jax.vmap(jax.vmap(jnp.linalg.inv))(a), normal(4, 4, 4, 4) + 1j, np.eye(4)),
        (jnp.linalg.solve, normal(5, 5, 5), normal(5, 5, 5) ** 2),
        (jax.vmap(jnp.linalg.solve, (0, None)), normal(20, 9, 9), normal(9, 2)),
        (jnp.linalg.solve, normal(2, 2), normal(2)),
    ],
)
def test_a_tiny_solve_is_one_call(solve, a, b):
    assert_close(
        run(solve, a, b, calls="frit.solve"), np.linalg.solve(a, np.broadcast_to(b, (*a.shape[:-2], *b.shape[-2:])))
    )


def test_a_singular_matrix_spoils_only_its_own_inverse():
    a = normal(20, 3, 3)
    a[7] = 1
    finite = np.isfinite(jnp.linalg.inv(a)).all((1, 2))
    np.testing.assert_array_equal(finite, np.arange(20) != 7)


def test_pivots_do_what_they_do_in_jaxs_loop():
    pivots = np.int32([[2, 2, 4, 3], [0, 1, 2, 3], [-1, 9, -7, 0]])
    actual = run(lambda p: lax.linalg.lu_pivots_to_permutation(p, 5), pivots, calls="frit.lu_permutation")
    np.testing.assert_array_equal(actual, jax.jit(lambda p: _generic_lu_pivots_to_permutation(p, 5))(pivots))


def test_solves_with_a_computed_vector():
    a, b = normal(40, 40), normal(40)
    solve = jax.jit(lambda a, b: [jsl.lu_solve(jsl.lu_factor(a), 2 * b + 1, trans) for trans in (0, 1)])
    assert_close(np.array(solve(a, b)), [np.linalg.solve(m, 2 * b + 1) for m in (a, a.T)])


@pytest.mark.parametrize("shape", [(5, 5), (4, 3), (3, 4), (8, 3), (2, 7)])
def test_the_vectors_of_a_batch_have_lapacks_signs(shape):
    a = normal(9, *shape) + (1j * normal(9, *shape) ** 2 if shape[0] > 4 else 0)
    square = a @ a.conj().swapaxes(1, 2) if shape[0] <= shape[1] else a.conj().swapaxes(1, 2) @ a
    (u, _, vt), (q, _), (_, v) = jax.jit(lambda: (jnp.linalg.svd(a), jnp.linalg.qr(a), jnp.linalg.eigh(square)))()
    for i in range(len(a)):
        assert_close(u[i], scipy.linalg.svd(a[i])[0])
        assert_close(vt[i], scipy.linalg.svd(a[i])[2])
        assert_close(q[i], scipy.linalg.qr(a[i], mode="economic")[0])
        assert_close(v[i], scipy.linalg.eigh(square[i], driver="evd")[1])


def test_unused_eigenvectors_are_not_computed():
    a = normal(30, 30) + normal(30, 30).T
    assert_close(run(jnp.linalg.eigvalsh, a, calls=f"mode = {ord('N')}"), np.linalg.eigvalsh(a))


@pytest.mark.parametrize(
    "products",
    [
        lambda a, x, r: (r @ a, a @ x),
        lambda a, x, r: ((a @ x) @ a,),
        lambda a, x, r: (a.T @ (r * (r - a @ x)),),
        lambda a, x, r: ((y := a @ x) + 1, (y - r) @ a),
    ],
)
def test_two_products_read_a_matrix_once(products):
    arguments = normal(1030, 515), normal(515), normal(1030)
    for actual, expected in zip(run(products, *arguments, calls="two_sided"), products(*arguments), strict=True):
        assert_close(actual, expected)


def test_the_gradient_of_a_cholesky_skips_its_zeros():
    def likelihood(k, y):
        factor = jnp.linalg.cholesky(k)
        return (jsl.solve_triangular(factor, y, lower=True) ** 2).sum() / 2 + jnp.log(jnp.diagonal(factor)).sum()

    n = 400
    k, y = normal(n, n) + normal(n, n).T + n * np.eye(n), normal(n)
    inverse = np.linalg.inv(k)
    expected = (inverse - np.outer(inverse @ y, inverse @ y)) / 2
    assert_close(run(jax.grad(likelihood), k, y, calls="frit.triangular_product"), expected)


def test_quotients_by_one_number_are_rounded_correctly():
    x = np.random.default_rng(0).integers(0, 2**64, 1 << 16, np.uint64).view(np.float64)
    x[: 1 << 15] = np.ldexp(normal(1 << 15), np.arange(1 << 15) // 17 - 1018)
    x[(abs(x) < 2.0**-1022) | np.isnan(x)] = -0.0
    x[:4] = 0, -0.0, np.inf, np.nan
    divide = jax.jit(lambda x, c: (x / c, -x / c))
    for c in (3.0, -0.1, np.nextafter(2, 0), np.nextafter(1, 2), 7e80, -7e-80, 1e-300, 1e308, 0.0, np.inf):
        with np.errstate(all="ignore"):
            exact = x / c
        expected = np.where(abs(exact) < 2.0**-1022, np.copysign(0, exact), exact)
        for actual, sign in zip(divide(x, c), (1, -1), strict=True):
            np.testing.assert_array_equal(actual, sign * expected)
            assert (np.signbit(actual) == np.signbit(sign * expected))[expected == 0].all()
