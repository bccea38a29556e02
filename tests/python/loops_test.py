"""Loops that Frit cuts into parts, turns, shares among threads or empties of calls, against NumPy."""

import jax
import jax.numpy as jnp
import jax.scipy.linalg as jsl
import numpy as np
import pytest
import scipy.linalg
from jax import lax

import frit


@pytest.fixture(autouse=True)
def with_wide_types():
    with jax.enable_x64():
        yield


def random(*shape):
    return np.random.default_rng(shape).standard_normal(shape)


def steps_of(function, *arguments):
    return frit.explain(function, *arguments, run=False).data["steps"]


def test_tiny_factorizations_in_a_loop_call_no_routine():
    def factor(a, b):
        lower = jnp.linalg.cholesky(a @ a.T)
        return *lax.linalg.lu(a), jnp.linalg.solve(a, b), lower, jsl.solve_triangular(lower, b, trans="T", lower=True)

    each = jax.jit(lambda a, b: lax.map(lambda pair: factor(*pair), (a, b)))
    a, b = random(20, 4, 4), random(20, 4, 2)
    a[0, :, 1] = 0
    a[1, :, 0] = [1, -2, 2, 0]
    assert "library" not in {step["kind"] for step in steps_of(each, a, b)}
    lu, pivots, permutation, x, lower, y = map(np.asarray, each(a, b))
    assert not np.isfinite(x[0]).all()
    for i in range(len(a)):
        expected, expected_pivots, _ = scipy.linalg.lapack.dgetrf(a[i])
        np.testing.assert_allclose(lu[i], expected, atol=1e-12)
        np.testing.assert_array_equal(pivots[i], expected_pivots)
        np.testing.assert_allclose((np.tril(lu[i], -1) + np.eye(4)) @ np.triu(lu[i]), a[i][permutation[i]], atol=1e-12)
    np.testing.assert_allclose(a[1:] @ x[1:], b[1:], atol=1e-10)
    np.testing.assert_allclose(lower[1:], np.linalg.cholesky(a[1:] @ a[1:].swapaxes(1, 2)), atol=1e-8)
    np.testing.assert_allclose(lower[1:].swapaxes(1, 2) @ y[1:], b[1:], atol=1e-8)


@pytest.mark.parametrize("order", [3, 6])
def test_each_member_of_a_vmapped_newton_iteration_takes_its_own_steps(order):
    def residual(x, p):
        return x**3 + x + 0.1 * jnp.roll(x, 1, -1) - p

    def solve(p):
        def step(state):
            x, count = state
            return x - jnp.linalg.solve(jax.jacfwd(residual)(x, p), residual(x, p)), count + 1

        return lax.while_loop(lambda state: abs(residual(state[0], p)).max() > 1e-10, step, (p, 0))

    p = random(1001, order) * np.linspace(0, 30, 1001)[:, None]
    together = jax.jit(jax.vmap(solve))
    assert sum(step["kind"] in ("loop", "small loop") for step in steps_of(together, p)) > 1
    x, counts = map(np.asarray, together(p))
    assert abs(x**3 + x + 0.1 * np.roll(x, 1, -1) - p).max() < 2e-10
    assert counts[0] == 0
    np.testing.assert_array_equal(counts[::100], [jax.jit(solve)(row)[1] for row in p[::100]])


def test_a_scan_and_its_gradient_keep_the_stacks_of_one_part():
    def loss(rate, starts):
        return lax.scan(lambda x, _: (x + 0.01 * jnp.sin(rate * x), None), starts, length=100)[0].sum()

    starts = random(8192)
    gradient = jax.jit(jax.grad(loss, (0, 1)))
    compiled = gradient.lower(1.5, starts).compile({"frit_threads": 2})
    assert compiled.memory_analysis().temp_size_in_bytes < 100 * starts.nbytes
    x, by_rate, by_start = starts, 0, 1
    for _ in range(100):
        slope = 0.01 * np.cos(1.5 * x)
        x, by_rate, by_start = (
            x + 0.01 * np.sin(1.5 * x),
            by_rate + slope * (x + 1.5 * by_rate),
            by_start * (1 + 1.5 * slope),
        )
    for actual, expected in zip(compiled(1.5, starts), (by_rate.sum(), by_start), strict=True):
        np.testing.assert_allclose(actual, expected, rtol=1e-9)


def test_invariant_loops_scatters_and_branches_leave_the_loop():
    def iterate(x, a, rows):
        def step(i, x):
            dense = jnp.zeros((40, 40)).at[rows, rows[::-1]].add(1.0)
            scale = lax.fori_loop(0, 3, lambda _, s: jnp.cos(s), a[0].cumsum())
            return lax.cond(i % 2, lambda: jnp.linalg.solve(a, x), lambda: jnp.tanh(dense @ x) * scale)

        return lax.fori_loop(0, 400, step, x)

    arguments = random(40), random(40, 40) + 9 * np.eye(40), np.arange(30) % 7
    inner = " ".join(step["title"] for step in steps_of(iterate, *arguments) if step["within"] is not None)
    assert "tanh" in inner
    assert not any(name in inner for name in ("scatter", "cosine", "scan", "getrf"))
    x, a, rows = arguments
    dense = np.zeros((40, 40))
    np.add.at(dense, (rows, rows[::-1]), 1)
    for _ in range(200):
        x = np.linalg.solve(a, np.tanh(dense @ x) * np.cos(np.cos(np.cos(a[0].cumsum()))))
    np.testing.assert_allclose(jax.jit(iterate)(*arguments), x, rtol=1e-6)
